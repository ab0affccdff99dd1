# Predicting rows that are mostly zeros, in time that follows their other entries.
#
# Such a row costs what a row of zeros does, and for each entry
#   half_precision * ((x - mean)**2 - mean**2) = half_precision * x * (x - 2 * mean)
# more. A class that never saw a feature makes these terms huge, and they often cancel or tie.
# So they are all taken in double-double, with classes along the lanes.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, pairs.pxi, workspace.pxi, bounds.pxi, calibration.pxi,
#   error_bounds.pxi, coefficients.pxi, levels.pxi, results.pxi, predict_row.pxi

# A feature whose zero costs some class this much stays out of the row of zeros, where it would
# use up the digits. Such a feature is *distant*, and every row has an entry for it. So is a feature
# whose bounds rule out 0.
cdef double DISTANT_COST = 1e14
# Joint log probabilities are promised to 1e-12 of their terms.
cdef double JOINT_TOLERANCE = 5e-13

cdef enum:
    # A dense row is mostly zeros if at most one value in so many is not.
    LEAST_SPARSITY = 4
    # The roundings of low parts within one term.
    PAIR_ROUNDINGS = 8


cdef bint has_zero_means(const Coefficients* model) noexcept nogil:
    """Whether some class has a mean of exactly 0, as when a rare feature never came up in it."""
    cdef vec found = zero()
    cdef Py_ssize_t at, at_vector
    for at_vector in range(vectors_for(model.gaussians.n_classes * model.gaussians.width)):
        at = at_vector * LANES
        found = if_equal(load(model.gaussians.mean + at), zero(),
                         maximum(load(model.half_precision + at), found), found)
    return lane_max(found) > 0


cdef void prepare_sparse(const Coefficients* model, SparseCoefficients* out) noexcept nogil:
    """Fill in `out`, whose arrays are zeroed."""
    cdef const Gaussians* gaussians = &model.gaussians
    cdef Py_ssize_t j, k, k_vector, stride = padded(gaussians.n_classes)
    cdef double* mean
    cdef double* high
    cdef double* low
    cdef vec half, largest
    cdef Pair total, half_precision
    for j in range(gaussians.n_features):
        mean = out.by_feature + (N_SPARSE_PLANES * j + SPARSE_MEAN) * stride
        high, low = mean + SPARSE_HALF_PRECISION * stride, mean + SPARSE_HALF_PRECISION_LOW * stride
        for k in range(gaussians.n_classes):
            if model.half_precision[k * gaussians.width + j] > 0:
                mean[k] = gaussians.mean[k * gaussians.width + j]
                high[k] = gaussians.variance[k * gaussians.width + j]
        largest = zero()
        for k_vector in range(vectors_for(stride)):
            k = k_vector * LANES
            half = if_less(zero(), load(high + k), splat(feature_weight(gaussians, j) / 2), zero())
            half_precision = pair_quotient(
                pair(half, zero()), maximum(load(high + k), splat(DBL_MIN)))
            store(high + k, half_precision.high)
            store(low + k, half_precision.low)
            largest = maximum(half_precision.high * load(mean + k) * load(mean + k), largest)
        if lane_max(largest) > DISTANT_COST or clamped_value(model, j, 0) != 0:
            out.distant[out.n_distant] = j
            out.n_distant += 1
            continue
        for k_vector in range(vectors_for(stride)):
            k = k_vector * LANES
            half_precision = pair(load(high + k), load(low + k))
            total = pair_sum(pair(load(out.zero_row + k), load(out.zero_row + stride + k)),
                             times(times(half_precision, load(mean + k)), load(mean + k)))
            store(out.zero_row + k, total.high)
            store(out.zero_row + stride + k, total.low)
    for k in range(gaussians.n_classes):
        out.largest_zero_row = max(out.largest_zero_row, out.zero_row[k])


cdef inline double sum_entries(
    const Coefficients* model, const Workspace* work, Py_ssize_t n_entries
) noexcept nogil:
    """Add the entries to the bases in `work.costs`, with the low parts going to `work.spare`.

    Returns the size of the logarithms that gaps took out of the bases.
    """
    cdef const SparseCoefficients* sparse = model.sparse
    cdef Py_ssize_t i, k, k_vector, plane, stride = padded(model.gaussians.n_classes)
    cdef vec x, mean, weight, log_term, logs, most_logs = zero()
    cdef const double* at
    cdef Pair total, half_precision, term
    cdef Entry entry
    for k_vector in range(vectors_for(model.gaussians.n_classes)):
        k = k_vector * LANES
        total = pair(load(sparse.zero_row + k), load(sparse.zero_row + stride + k))
        logs = zero()
        for i in range(n_entries):
            entry = work.entries[i]
            at = sparse.by_feature + N_SPARSE_PLANES * stride * entry.feature + k
            # The entries lie all over the model, so ask early for the next classes' lines.
            for plane in range(N_SPARSE_PLANES):
                prefetch(at + plane * stride + PAD)
            x, mean = splat(entry.value), load(at + SPARSE_MEAN * stride)
            half_precision = pair(load(at + SPARSE_HALF_PRECISION * stride),
                                  load(at + SPARSE_HALF_PRECISION_LOW * stride))
            if entry.value != entry.value and model.skip_gaps:
                # A gap costs what the mean does, less weight * log(2 pi variance) / 2.
                weight = splat(feature_weight(&model.gaussians, entry.feature))
                log_term = 0.5 * weight * log_over(
                    half_precision.high / weight, splat(LOG2_OF_TWO_PI - 1))
                log_term = if_less(zero(), half_precision.high, log_term, zero())
                x, total = mean, accumulated(total, pair(log_term, zero()))
                logs = logs + magnitude(log_term) + 1.0
            if entry.is_distant:
                term = pair_product(
                    pair_product(half_precision, exact_sum(x, -mean)), exact_sum(x, -mean))
            else:
                term = pair_product(times(half_precision, x), exact_sum(x, -2.0 * mean))
            total = accumulated(total, term)
        total = plus(total, load(work.costs + k))
        # What cannot win stays infinite, and what overflowed becomes NaN.
        store(work.spare + k, if_less(load(work.costs + k), splat(INFINITY), total.low, zero()))
        store(work.costs + k,
              if_less(load(work.costs + k), splat(INFINITY), total.high, splat(INFINITY)))
        most_logs = maximum(logs, most_logs)
    return lane_max(most_logs)


cdef inline void subtract_least(
    double* high, const double* low, Py_ssize_t n_classes, double least, double margin
) noexcept nogil:
    """Replace the high parts by each class's deficit. Deficits below `margin` are ties."""
    cdef vec least_low = splat(INFINITY), deficit
    cdef Py_ssize_t k, k_vector
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        least_low = if_equal(
            load(high + k), splat(least), minimum(load(low + k), least_low), least_low)
    least_low = splat(lane_min(least_low))
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        deficit = (load(high + k) - least) + (load(low + k) - least_low)
        store(high + k, if_less(deficit, splat(margin), zero(), deficit))


cdef bint predict_entries(
    const Coefficients* model, const Workspace* work, Py_ssize_t n_entries, RowCodes codes,
    const Output* out, Py_ssize_t row,
) noexcept nogil:
    """Predict from `work.entries`, unless one is not finite or even double-double is too coarse."""
    cdef Py_ssize_t k, k_vector, n_classes = model.gaussians.n_classes
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        store(work.costs + k, load(model.base + k))
    if model.levels.n_features:
        add_row_levels(model, codes, work.costs)
    cdef double logs = sum_entries(model, work, n_entries)
    cdef double least = first_lane(least_cost(work.costs, n_classes))
    if may_hold_nan(work.spare, n_classes, 1):
        return False

    # No partial sum of a class that matters exceeds `size`.
    cdef double size = 2 * model.sparse.largest_zero_row + fabs(least)
    cdef double chain = n_entries + PAIR_ROUNDINGS
    cdef double error = 4 * ROUNDOFF * logs + (
        (chain * chain + 3.0 * model.gaussians.n_features) * ROUNDOFF * ROUNDOFF * size)
    if model.joint:
        for k in range(n_classes):
            if not error <= JOINT_TOLERANCE * fabs(work.costs[k]):
                return False
        write_row(model, out, row, work.costs, splat(least))
        return True
    if not error < DEFICIT_TOLERANCE:
        return False
    subtract_least(work.costs, work.spare, n_classes, least, error + tie_margin(model))
    if is_calibrated(model) and is_too_steep(model, work.costs, error):
        return False
    write_row(model, out, row, work.costs, zero())
    return True


cdef bint is_too_steep(
    const Coefficients* model, const double* deficits, double error
) noexcept nogil:
    """Whether the calibration could magnify a deficit's error too much. Ties count as exact."""
    cdef double needed = first_lane(calibrated_safe_deficit(model, splat(error)))
    cdef Py_ssize_t k
    for k in range(model.gaussians.n_classes if needed > 0 else 0):
        if 0 < deficits[k] < needed:
            return True
    return False


cdef inline Py_ssize_t list_entries(
    const SparseCoefficients* sparse, const SparseTable* table, Py_ssize_t row, Entry* entries
) noexcept nogil:
    """List a row's stored values, and a zero for each distant feature that it lacks."""
    cdef Py_ssize_t at = table.starts[row], stop = table.starts[row + 1], i = 0, n = 0
    while at < stop or i < sparse.n_distant:
        if at < stop and (i == sparse.n_distant or table.columns[at] <= sparse.distant[i]):
            entries[n] = Entry(table.values[at], table.columns[at], False)
            at += 1
        else:
            entries[n] = Entry(0, sparse.distant[i], False)
        if i < sparse.n_distant and sparse.distant[i] == entries[n].feature:
            entries[n].is_distant = True
            i += 1
        n += 1
    return n


cdef inline Py_ssize_t list_nonzeros(
    const Coefficients* model, const Workspace* work
) noexcept nogil:
    """`list_entries` for the dense `work.row`; or -1, if it is not mostly zeros."""
    cdef const SparseCoefficients* sparse = model.sparse
    cdef Py_ssize_t j, first, first_vector, n = sparse.n_distant
    cdef Py_ssize_t most = model.gaussians.n_features // LEAST_SPARSITY
    cdef unsigned int nonzero
    cdef vec x
    for j in range(sparse.n_distant):
        work.entries[j] = Entry(work.row[sparse.distant[j]], sparse.distant[j], True)
        work.row[sparse.distant[j]] = 0
    for first_vector in range(vectors_for(model.gaussians.n_features)):
        first = first_vector * LANES
        x = load(work.row + first)
        nonzero = lanes_less(zero(), if_equal(x, zero(), x, splat(1.0)))
        while nonzero and n <= most:
            j = first + lowest_bit(nonzero)
            work.entries[n] = Entry(work.row[j], j, False)
            n, nonzero = n + 1, without_lowest_bit(nonzero)
    for j in range(sparse.n_distant):
        work.row[sparse.distant[j]] = work.entries[j].value
    return n if n <= most else -1


cdef bint predict_sparse(
    const SparseTable* table, const Table* coded, Span rows, const Coefficients* model,
    const Output* out, double* scratch,
) noexcept nogil:
    """Predict a span of rows, whose categorical features, if any, are those of `coded`."""
    cdef Workspace work = carve_workspace(&model.gaussians, BY_ENTRY, 1, scratch)
    cdef Py_ssize_t i, row, n_entries
    cdef RowCodes codes
    for row in range(rows.start, rows.stop):
        codes = RowCodes(coded, row)
        n_entries = list_entries(model.sparse, table, row, work.entries)
        for i in range(n_entries if model.bounds != NULL else 0):
            work.entries[i].value = clamped_value(
                model, work.entries[i].feature, work.entries[i].value)
        if predict_entries(model, &work, n_entries, codes, out, row):
            continue
        memset(work.row, 0, model.gaussians.width * sizeof(double))
        for i in range(n_entries):
            work.row[work.entries[i].feature] = work.entries[i].value
        if not predict_values(model, &work, codes, out, row, NULL):
            return False
    return True
