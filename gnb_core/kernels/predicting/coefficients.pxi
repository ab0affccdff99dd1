# From Gaussians to the coefficients of the cost; see `Coefficients`.
#
# For posteriors, every term of a cost is made non-negative by dropping what all
# classes share. The rounding error of a cost is then a small multiple of the cost.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, pairs.pxi, calibration.pxi, error_bounds.pxi

cdef double LOG2_OF_TWO_PI = 2.651496129472319
# So that a variance times a mantissa stays finite.
cdef double WIDEST_VARIANCE = DBL_MAX / 4

# Products of variances for LANES classes, lane by lane, with their exponents kept apart. That is
# exact, and turns the sum of a class's logarithms into one logarithm.
cdef struct Products:
    vec[LANES] mantissas
    vec[LANES] exponents


cdef inline bint can_win(const Gaussians* gaussians, Py_ssize_t k) noexcept nogil:
    return gaussians.count[k] > 0 and gaussians.prior[k] > 0


cdef inline vec feature_weights(const Gaussians* gaussians, Py_ssize_t j) noexcept nogil:
    if gaussians.feature_weight == NULL:
        return splat(1.0)
    return load(gaussians.feature_weight + j)


cdef inline double feature_weight(const Gaussians* gaussians, Py_ssize_t j) noexcept nogil:
    return 1 if gaussians.feature_weight == NULL else gaussians.feature_weight[j]


cdef inline void start_product(Products* products, int c) noexcept nogil:
    products.mantissas[c], products.exponents[c] = splat(1.0), zero()


cdef inline void multiply_into(Products* products, int c, vec factor) noexcept nogil:
    factor = products.mantissas[c] * factor
    products.mantissas[c] = mantissa_of(factor)
    products.exponents[c] = products.exponents[c] + exponent_of(factor)


cdef inline vec minus_log_priors(const Gaussians* gaussians, Py_ssize_t first) noexcept nogil:
    """-log(prior) for LANES classes; infinite for those that cannot win or do not exist."""
    cdef vec priors = first_lanes(
        if_less(zero(), load(gaussians.count + first), load(gaussians.prior + first), zero()),
        gaussians.n_classes - first)
    cdef vec lift = splat(ldexp(1, 64))  # makes a subnormal prior normal
    cdef vec costs = -log_over(priors * lift, exponent_of(lift))
    if gaussians.class_cost != NULL:
        costs = costs + load(gaussians.class_cost + first)
    return if_less(zero(), priors, costs, splat(INFINITY))


cdef inline void start_bases(
    const Gaussians* gaussians, Py_ssize_t first, Products* products, double* base,
    double* exponents,
) noexcept nogil:
    """Write LANES classes' bases, apart from their products' exponents, and those exponents."""
    cdef vec logs = 0.5 * log_over(fold_square(products.mantissas, True), zero())
    cdef vec priors = minus_log_priors(gaussians, first)
    store(base + first, if_less(priors, splat(INFINITY), priors + logs, priors))
    store(exponents + first, fold_square(products.exponents, False))


cdef inline bint finish_bases(
    const Coefficients* model, double* base, const double* exponents, double n_gaussians
) noexcept nogil:
    """Add the exponents to the bases, drop what all share, and say if any class can win."""
    cdef Py_ssize_t k, k_vector, n_classes = model.gaussians.n_classes
    cdef vec least_base = splat(INFINITY), least_exponent = least_base
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        least_base = minimum(load(base + k), least_base)
        least_exponent = if_less(load(base + k), splat(INFINITY),
                                 minimum(load(exponents + k), least_exponent), least_exponent)
    cdef double shared_base = lane_min(least_base), shared_exponent = lane_min(least_exponent)
    if shared_base == INFINITY:
        return False
    if model.joint:
        shared_base, shared_exponent = 0, -n_gaussians * LOG2_OF_TWO_PI
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        store(base + k, load(base + k) + (
            (load(exponents + k) - shared_exponent) * (0.5 * M_LN2) - shared_base))
    return True


cdef inline double mark_used_features(const Coefficients* model, double* used) noexcept nogil:
    """Write the weight of each feature that enters the cost, and 0 for the rest; and count them."""
    cdef const Gaussians* gaussians = &model.gaussians
    cdef Py_ssize_t j, j_vector, k, first = -1, width = gaussians.width
    cdef vec one = splat(1.0), n_used = zero(), variance, marked
    for k in range(gaussians.n_classes):
        if gaussians.count[k] == 0:
            continue
        first = k if first < 0 else first
        n_used = zero()
        for j_vector in range(vectors_for(width)):
            j = j_vector * LANES
            variance = load(gaussians.variance + k * width + j)
            if k == first:
                # Variances that underflowed only seem equal.
                marked = one if model.joint else if_less(variance, splat(DBL_MIN), one, zero())
                marked = if_equal(variance, zero(), zero(), marked)
            else:
                marked = if_equal(
                    variance, load(gaussians.variance + first * width + j), load(used + j), one)
                marked = if_equal(load(gaussians.mean + k * width + j),
                                  load(gaussians.mean + first * width + j), marked, one)
            store(used + j, marked)
            n_used = n_used + marked
        if lane_sum(n_used) == gaussians.n_features:
            break
    for j_vector in range(vectors_for(width if gaussians.feature_weight != NULL else 0)):
        j = j_vector * LANES
        store(used + j, load(used + j) * feature_weights(gaussians, j))
    return lane_sum(n_used)


cdef bint prepare(Coefficients* out, double* scratch) noexcept nogil:
    """Fill in the coefficients of `out.gaussians`, and say if they can predict.

    `scratch` holds a padded row and a padded number for each class. With feature weights,
    `out.weighted` has room for its arrays.
    """
    cdef Gaussians gaussians = out.gaussians
    cdef Py_ssize_t first, first_vector, j, j_vector, k, width = gaussians.width
    cdef double* used = scratch
    cdef double* exponents = scratch + width
    cdef double* half_precision = out.half_precision
    cdef vec variance, half, one = splat(1.0), narrowest = one, too_wide = zero()
    cdef double n_used = mark_used_features(out, used)
    cdef Products products
    cdef int c
    out.relative_error = relative_error_of(out)
    if is_calibrated(out):
        out.deficit_ratio = deficit_ratio_for(out.calibration.scale)

    for first_vector in range(vectors_for(gaussians.n_classes)):
        first = first_vector * LANES
        for c in range(LANES):
            k = first + c
            start_product(&products, c)
            if k >= gaussians.n_classes:
                continue
            if gaussians.count[k] == 0:
                memset(half_precision + k * width, 0, width * sizeof(double))
                continue
            half = splat(0.5 if gaussians.prior[k] > 0 else 0)
            for j_vector in range(vectors_for(width)):
                j = j_vector * LANES
                variance = load(gaussians.variance + k * width + j)
                too_wide = if_less(variance, splat(WIDEST_VARIANCE), too_wide, one)
                variance = if_equal(load(used + j), zero(), one, variance)
                narrowest = minimum(variance, narrowest)
                store(half_precision + k * width + j,
                      minimum(half * load(used + j) / variance, splat(DBL_MAX)))
                multiply_into(&products, c, variance)
        start_bases(&gaussians, first, &products, out.base, exponents)
    if lane_min(narrowest) < DBL_MIN or lane_sum(too_wide) > 0:
        return False
    if gaussians.feature_weight == NULL:
        return finish_bases(out, out.base, exponents, n_used)
    prepare_gaps(out, &out.weighted, used)
    return sum_log_terms(out, NULL, out.base)


cdef bint sum_log_terms(const Coefficients* model, const double* row, double* base) noexcept nogil:
    """Write the bases under feature weights, which a product of variances cannot carry.

    The features that are NaN in any `row` are left out. Returns whether some class can win.
    """
    cdef Py_ssize_t j, j_vector, k, width = model.gaussians.width
    cdef double least = INFINITY
    cdef vec term
    cdef Pair total
    for k in range(padded(model.gaussians.n_classes)):
        base[k] = model.weighted.base[k] if k < model.gaussians.n_classes else INFINITY
        total = pair(zero(), zero())
        for j_vector in range(vectors_for(model.gaussians.n_features if base[k] < INFINITY else 0)):
            j = j_vector * LANES
            term = load(model.weighted.log_term + k * width + j)
            total = plus(total, term if row == NULL else if_present(load(row + j), term))
        base[k] += lane_sum(rounded(total))
        least = min(least, base[k])
    for k in range(0 if model.joint else model.gaussians.n_classes):
        base[k] -= least
    return least < INFINITY


cdef void find_bases_with_gaps(
    const Coefficients* model, const double* row, double* base, double* exponents
) noexcept nogil:
    """Write the bases that the model would have without the features that are NaN in the row."""
    cdef const Gaussians* gaussians = &model.gaussians
    cdef Py_ssize_t first, first_vector, j, j_vector, k = 0, width = gaussians.width
    cdef vec counts, n_used = zero(), one = splat(1.0)
    cdef Products products
    cdef int c
    if gaussians.feature_weight != NULL:
        sum_log_terms(model, row, base)
        return
    while not can_win(gaussians, k):
        k += 1
    cdef const double* used = model.half_precision + k * width  # positive for the features in use
    for first_vector in range(vectors_for(gaussians.n_classes)):
        first = first_vector * LANES
        for c in range(LANES):
            start_product(&products, c)
        n_used = zero()
        for j_vector in range(vectors_for(gaussians.n_features)):
            j = j_vector * LANES
            counts = if_less(zero(), if_present(load(row + j), load(used + j)), one, zero())
            n_used = n_used + counts
            for c in range(LANES):
                if first + c < gaussians.n_classes:
                    multiply_into(&products, c, if_less(
                        zero(), counts, load(gaussians.variance + (first + c) * width + j), one))
        start_bases(gaussians, first, &products, base, exponents)
    finish_bases(model, base, exponents, lane_sum(n_used))


cdef void prepare_gaps(
    const Coefficients* model, GapCoefficients* out, double* narrowest
) noexcept nogil:
    """Fill in the arrays of `out`. `narrowest` is scratch for a padded row."""
    cdef const Gaussians* gaussians = &model.gaussians
    cdef Py_ssize_t j, j_vector, k, k_vector, at, width = gaussians.width
    cdef vec power, log_term
    for k_vector in range(vectors_for(gaussians.n_classes)):
        k = k_vector * LANES
        store(out.base + k, minus_log_priors(gaussians, k))
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        store(narrowest + j, splat(DBL_MAX))
    for k in range(gaussians.n_classes):
        for j_vector in range(vectors_for(width if can_win(gaussians, k) else 0)):
            j = j_vector * LANES
            store(narrowest + j,
                  minimum(load(gaussians.variance + k * width + j), load(narrowest + j)))
    for k in range(gaussians.n_classes):
        for j_vector in range(vectors_for(width)):
            j = j_vector * LANES
            at = k * width + j
            power = splat(-LOG2_OF_TWO_PI) if model.joint else exponent_of(load(narrowest + j))
            log_term = 0.5 * feature_weights(gaussians, j) * log_over(
                load(gaussians.variance + at), power)
            store(out.log_term + at,
                  if_less(zero(), load(model.half_precision + at), log_term, zero()))
