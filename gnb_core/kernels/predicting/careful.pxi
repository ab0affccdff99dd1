# The careful path, for the rare row whose costs are too large for their rounding
# errors to be harmless. It takes the differences between classes feature by
# feature, in double-double, so that what two classes share cancels exactly.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, pairs.pxi, workspace.pxi, bounds.pxi,
#   error_bounds.pxi, coefficients.pxi, levels.pxi

cdef enum:
    # A sum that overflows is tried again, with its terms scaled down by so many bits.
    SHRINK_BITS = 256
    # No term exceeds 2**3072 times a feature's weight, so the last try cannot overflow.
    MOST_SHRINKS = 10

# Double-double sums of ordinary terms that differ by less than this are equal.
cdef double PAIR_NOISE = 1e-24


cdef double shrunk_excess(
    const Gaussians* gaussians, const double* row, Py_ssize_t n, Py_ssize_t a, Py_ssize_t b,
    int n_shrinks, double* terms,
) noexcept nogil:
    """What n values cost class a more than class b, times 2**(-SHRINK_BITS * n_shrinks).

    Unless `terms` is NULL, it gets each value's part, in whole vectors.
    """
    # With distances d from the narrower Gaussian (n) and the wider one (w):
    #   dn**2 / vn - dw**2 / vw = (dn + dw) (mw - mn) / vw + dn**2 ((vw - vn) / vw) / vn
    # Equal means zero the first term and equal variances the second, however far x is.
    cdef Py_ssize_t j, j_vector, row_a = a * gaussians.width, row_b = b * gaussians.width
    cdef vec x, weight, ma, mb, va, vb, narrow_mean, wide_mean, narrow, wide, half = splat(0.5)
    cdef Pair distance, reach, middle, term, total = pair(zero(), zero())
    cdef vec step = splat(ldexp(1, -SHRINK_BITS))
    cdef int _shrink
    for j_vector in range(vectors_for(n)):
        j = j_vector * LANES
        weight = feature_weights(gaussians, j)
        x = if_equal(weight, zero(), splat(NAN), load(row + j))
        ma = load(gaussians.mean + row_a + j)
        mb = load(gaussians.mean + row_b + j)
        va = maximum(load(gaussians.variance + row_a + j), splat(DBL_MIN))
        vb = maximum(load(gaussians.variance + row_b + j), splat(DBL_MIN))
        narrow, wide = minimum(va, vb), maximum(va, vb)
        narrow_mean, wide_mean = if_less(va, vb, ma, mb), if_less(va, vb, mb, ma)

        distance = exact_sum(x, -narrow_mean)
        reach = scaled(distance, half)
        middle = pair_sum(reach, scaled(exact_sum(x, -wide_mean), half))
        for _shrink in range(n_shrinks):
            reach, middle = scaled(reach, step), scaled(middle, step)
        reach = pair_product(reach, pair_quotient(exact_sum(wide, -narrow), wide))
        term = pair_sum(
            pair_quotient(pair_product(middle, exact_sum(wide_mean, -narrow_mean)), wide),
            pair_product(pair_quotient(reach, narrow), distance))
        term = times(term, if_less(va, vb, weight, -weight))
        term = pair(if_present(x, term.high), if_present(x, term.low))
        total = pair_sum(total, term)
        if terms != NULL:
            store(terms + j, term.high + term.low)
    return rounded_lane_sum(total)


cdef double values_excess(
    const Gaussians* gaussians, const double* row, Py_ssize_t n, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    """What n values cost class a more than class b; infinite if that overflows."""
    cdef double difference = 0
    cdef int n_shrinks
    for n_shrinks in range(MOST_SHRINKS + 1):
        difference = shrunk_excess(gaussians, row, n, a, b, n_shrinks, NULL)
        if isfinite(difference):
            break
    return ldexp(difference, SHRINK_BITS * n_shrinks)


cdef double split_excess(
    const Gaussians* gaussians, const double* row, Py_ssize_t a, Py_ssize_t b, double* out
) noexcept nogil:
    """Write each feature's `values_excess`, and return that of the padded row."""
    cdef Py_ssize_t j, first
    cdef double[LANES] alone
    cdef Gaussians shifted = gaussians[0]
    cdef double total = shrunk_excess(gaussians, row, gaussians.n_features, a, b, 0, out)
    if isfinite(total):
        return total
    # Something overflowed, so each feature is scaled down only as far as it needs.
    for j in range(gaussians.n_features):
        # The other features in its vector count as gaps.
        first = round_down(j, LANES)
        store(alone, if_equal(load(LANE_NUMBERS), splat(j - first), splat(row[j]), splat(NAN)))
        shifted.mean, shifted.variance = gaussians.mean + first, gaussians.variance + first
        if gaussians.feature_weight != NULL:
            shifted.feature_weight = gaussians.feature_weight + first
        out[j] = values_excess(&shifted, alone, 1, a, b)
    return values_excess(gaussians, row, gaussians.n_features, a, b)


cdef double feature_excesses(
    const Table* table, Py_ssize_t row, const Coefficients* model, Py_ssize_t a, Py_ssize_t b,
    double* out, double* scratch,
) noexcept nogil:
    """Write what each Gaussian of a row costs class a more than class b, and return their sum.

    The model needs its `gaps`, which have the variances' part. `scratch` holds a padded row.
    """
    cdef const double* logs = model.gaps.log_term
    cdef Py_ssize_t j, j_vector, width = model.gaussians.width
    cdef vec log_ratio, log_ratios = zero()
    read_clamped_row(table, row, model, scratch)
    cdef double total = split_excess(&model.gaussians, scratch, a, b, out)
    for j_vector in range(vectors_for(model.gaussians.n_features)):
        j = j_vector * LANES
        log_ratio = if_present(
            load(scratch + j), load(logs + a * width + j) - load(logs + b * width + j))
        store(out + j, load(out + j) + log_ratio)
        log_ratios = log_ratios + log_ratio
    return total + lane_sum(log_ratios)


cdef double excess(
    const Coefficients* model, const Query* query, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    """The cost of class a minus that of class b."""
    cdef double difference = query.base[a] - query.base[b] + levels_excess(
        model, query.codes, a, b)
    if fabs(difference) <= tie_margin(model):
        difference = 0
    difference += values_excess(&model.gaussians, query.values, model.gaussians.n_features, a, b)
    return difference if fabs(difference) > PAIR_NOISE else 0


cdef inline bint contends(
    const Coefficients* model, const double* costs, double least, Py_ssize_t k, Mode mode
) noexcept nogil:
    return model.base[k] < INFINITY and (
        costs[k] == least
        or first_lane(is_doubtful(model, splat(least), splat(costs[k]), mode)) > 0)


cdef void find_exact_deficits(
    const Coefficients* model, const Query* query, double* costs, double least, Mode mode,
    double* deficits,
) noexcept nogil:
    """Replace the costs by each class's deficit, exact where in doubt."""
    cdef Py_ssize_t k, favourite = 0, n_classes = model.gaussians.n_classes
    while favourite < n_classes - 1 and (
        costs[favourite] > least or model.base[favourite] == INFINITY
    ):
        favourite += 1
    cdef Py_ssize_t winner = favourite
    for k in range(n_classes):
        if k != favourite and contends(model, costs, least, k, mode):
            deficits[k] = excess(model, query, k, winner)
            if deficits[k] < 0:
                winner = k
    for k in range(n_classes):
        if k == winner:
            costs[k] = 0
        elif model.base[k] == INFINITY:
            costs[k] = INFINITY
        elif not contends(model, costs, least, k, mode):
            costs[k] -= least
        else:
            costs[k] = (
                deficits[k] if winner == favourite else max(excess(model, query, k, winner), 0.0))
