# Predicting one row, with features and then classes along the lanes.


cdef inline vec add_term(vec total, vec x, vec mean, vec half_precision) noexcept nogil:
    # The subtraction comes first: an expanded square would lose the digits of data that
    # lies far from zero.
    return multiply_add((x - mean) * half_precision, x - mean, total)


cdef inline vec span_costs(
    const Coefficients* model, const double* row, Span features, Py_ssize_t first_class,
    Py_ssize_t n_classes, bint has_gaps,
) noexcept nogil:
    """What a span of features costs up to LANES classes."""
    cdef vec[LANES] totals
    cdef Py_ssize_t j, at, width = model.gaussians.width
    cdef vec x, total
    cdef int c
    for c in range(LANES):
        totals[c] = zero()
    j = features.start
    while j < features.stop:
        x = load(row + j)
        at = first_class * width + j
        for c in range(LANES):
            if c < n_classes:
                total = add_term(
                    totals[c], x, load(model.gaussians.mean + at), load(model.half_precision + at))
                # Setting up a pointer for each class would take longer than a short row's terms.
                at = opaque(at + width)
                totals[c] = if_equal(x, x, total, totals[c]) if has_gaps else total
        j += LANES
    return fold_square(totals, False)


cdef inline void row_costs(
    const Coefficients* model, const double* row, const double* base, double* costs, bint has_gaps
) noexcept nogil:
    cdef Py_ssize_t j, k, k_vector, n_classes = model.gaussians.n_classes
    cdef Py_ssize_t n_features = model.gaussians.n_features, step = CHUNK * LANES
    cdef Pair total
    cdef vec part
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        total = pair(zero(), zero())
        j = 0
        while j < n_features:
            part = span_costs(model, row, Span(j, min(j + step, n_features)), k,
                              n_classes - k, has_gaps)
            total = accumulated(total, pair(part, zero())) if j else pair(part, zero())
            j += step
        store(costs + k, load(base + k) + (rounded(total) if n_features > step else total.high))


cdef inline bint may_hold_nan(const double* values, Py_ssize_t n, int n_sums) noexcept nogil:
    """True if any of n values is NaN, and maybe if some are huge. Steps by `n_sums` vectors."""
    cdef vec[TILE_VECTORS] sums
    cdef Py_ssize_t i
    cdef int v
    for v in range(n_sums):
        sums[v] = zero()
    i = 0
    while i < n:
        for v in range(n_sums):
            sums[v] = sums[v] + load(values + i + v * LANES)
        i += n_sums * LANES
    for v in range(1, n_sums):
        sums[0] = sums[0] + sums[v]
    return lanes_less(zero(), if_equal(sums[0], sums[0], zero(), splat(1.0))) != 0


cdef bint predict_values(
    const Coefficients* model, const Workspace* work, RowCodes codes, const Output* out,
    Py_ssize_t row, const double* known_costs,
) noexcept nogil:
    """Predict from `work.row`, unless it holds a value that is not allowed."""
    cdef Py_ssize_t n_features = model.gaussians.n_features
    cdef Query query = Query(work.row, codes, model.base)
    if model.skip_gaps and may_hold_nan(work.row, n_features, 1):
        find_bases_with_gaps(model, work.row, work.base, work.spare)
        query.base = work.base
        row_costs(model, work.row, work.base, work.costs, True)
    elif known_costs != NULL:
        memcpy(work.costs, known_costs, vectors_for(model.gaussians.n_classes) * sizeof(vec))
    else:
        row_costs(model, work.row, model.base, work.costs, False)
    if model.levels.n_features:
        add_row_levels(model, codes, work.costs)

    cdef vec least = least_cost(work.costs, model.gaussians.n_classes)
    if needs_care(model, work.costs, first_lane(least), out.mode):
        if not is_acceptable(work.row, n_features, model.skip_gaps):
            return False
        if not model.joint:
            find_exact_deficits(model, &query, work.costs, first_lane(least), out.mode, work.spare)
            least = zero()
    write_row(model, out, row, work.costs, least)
    return True
