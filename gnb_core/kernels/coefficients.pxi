# From Gaussians to the coefficients of the cost; see `Coefficients`.
#
# For posteriors, every term of a cost is made non-negative by dropping what all
# classes share. The rounding error of a cost is then a small multiple of the cost.


cdef inline bint can_win(const Gaussians* gaussians, Py_ssize_t k) noexcept nogil:
    return gaussians.count[k] > 0 and gaussians.prior[k] > 0


cdef bint survey_features(
    const Gaussians* gaussians, bint joint, double* used, double* narrowest
) noexcept nogil:
    """Mark the features that enter the cost, and find their least variances.

    Returns whether those features' variances are all within the usable range.
    """
    cdef Py_ssize_t j, k, first = -1, width = gaussians.width
    cdef vec one = splat(1.0), faults = zero(), variance, marked
    for k in range(gaussians.n_classes):
        if gaussians.count[k] == 0:
            continue
        if first < 0:
            first = k
            memset(used, 0, width * sizeof(double))
            memcpy(narrowest, gaussians.variance + k * width, width * sizeof(double))
        for j from 0 <= j < width by LANES:
            variance = load(gaussians.variance + k * width + j)
            marked = if_equal(variance, load(narrowest + j), load(used + j), one)
            store(used + j, if_equal(load(gaussians.mean + k * width + j),
                                     load(gaussians.mean + first * width + j), marked, one))
            store(narrowest + j, minimum(variance, load(narrowest + j)))
            faults = if_less(variance, splat(DBL_MAX / 4), faults, one)
    if first < 0:
        return False
    for j from 0 <= j < width by LANES:
        variance = load(narrowest + j)
        # Variances that underflowed only seem equal.
        marked = one if joint else if_less(variance, splat(DBL_MIN), one, zero())
        marked = if_equal(variance, zero(), load(used + j), maximum(marked, load(used + j)))
        store(used + j, marked)
        faults = faults + if_less(variance, splat(DBL_MIN), marked, zero())
    return lane_sum(faults) == 0


cdef bint prepare(Coefficients* out, bint joint, double* scratch) noexcept nogil:
    """Fill in the coefficients of `out.gaussians`, if they can predict.

    `scratch` holds two padded rows and a number for each class.
    """
    cdef const Gaussians* gaussians = &out.gaussians
    cdef Py_ssize_t j, k, at, width = gaussians.width
    cdef double* used = scratch
    cdef double* narrowest = scratch + width
    cdef double* exponents = scratch + 2 * width
    cdef double log2_of_two_pi = 2.651496129472319, least_exponent = INFINITY
    cdef double least_base = INFINITY
    cdef vec marked, variance, product, exponent, power
    if not survey_features(gaussians, joint, used, narrowest):
        return False

    for k in range(padded(gaussians.n_classes)):
        out.base[k] = INFINITY
    for k in range(gaussians.n_classes):
        # The variances' logs add up as the log of their product, whose exponent is
        # kept apart: that is exact, and takes one logarithm for each class.
        product, exponent = splat(1.0), zero()
        for j from 0 <= j < width by LANES:
            at = k * width + j
            marked = load(used + j) if can_win(gaussians, k) else zero()
            variance = if_equal(marked, zero(), splat(1.0), load(gaussians.variance + at))
            store(out.scale + at, square_root(0.5 * marked / variance))
            if out.log_term != NULL:
                power = splat(-log2_of_two_pi) if joint else exponent_of(load(narrowest + j))
                store(out.log_term + at, 0.5 * marked * log_over(variance, power))
            else:
                product = product * variance
                exponent = exponent + exponent_of(product)
                product = mantissa_of(product)
        if can_win(gaussians, k):
            out.base[k] = 0.5 * lane_sum(log_over(product, zero())) - log(gaussians.prior[k])
            exponents[k] = lane_sum(exponent)
            least_exponent = min(least_exponent, exponents[k])
            least_base = min(least_base, out.base[k])
    if least_base == INFINITY:
        return False

    if joint:
        least_base = least_exponent = 0
        if out.log_term == NULL:
            for j from 0 <= j < width by LANES:
                least_exponent -= lane_sum(load(used + j))
            least_exponent *= log2_of_two_pi
    for k in range(gaussians.n_classes):
        if can_win(gaussians, k):
            out.base[k] += 0.5 * M_LN2 * (exponents[k] - least_exponent) - least_base
    return True
