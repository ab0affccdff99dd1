# Predicting rows that are too few for a tile, with features and then classes along the lanes.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, pairs.pxi, reading.pxi, workspace.pxi,
#   error_bounds.pxi, coefficients.pxi, levels.pxi, careful.pxi, results.pxi

cdef enum:
    # Rows share each load of the coefficients, which is slow once those outgrow the L1 cache.
    ROWS_AT_ONCE = 2


cdef inline vec add_term(vec total, vec x, vec mean, vec half_precision) noexcept nogil:
    # The subtraction comes first: an expanded square would lose the digits of data that
    # lies far from zero.
    return multiply_add((x - mean) * half_precision, x - mean, total)


cdef inline void span_costs(
    const Coefficients* model, const double* rows, int n_rows, Span features,
    Py_ssize_t first_class, Py_ssize_t n_classes, bint has_gaps, vec* out,
) noexcept nogil:
    """Write what a span of features costs up to LANES classes, in each of the padded rows."""
    cdef vec[ROWS_AT_ONCE * LANES] totals
    cdef Py_ssize_t at, j = features.start, width = model.gaussians.width
    cdef vec[ROWS_AT_ONCE] x
    cdef vec mean, half_precision, total
    cdef int c, i
    for c in range(n_rows * LANES):
        totals[c] = zero()
    while j < features.stop:
        at = first_class * width + j
        for i in range(n_rows):
            x[i] = load(rows + i * width + j)
        for c in range(LANES):
            if c < n_classes:
                mean = load(model.gaussians.mean + at)
                half_precision = load(model.half_precision + at)
                # `opaque` keeps C from setting up a pointer for each class, which is slow.
                at = opaque(at + width)
                for i in range(n_rows):
                    total = add_term(totals[i * LANES + c], x[i], mean, half_precision)
                    totals[i * LANES + c] = (
                        if_equal(x[i], x[i], total, totals[i * LANES + c]) if has_gaps else total)
        j += LANES
    for i in range(n_rows):
        out[i] = fold_square(totals + i * LANES, False)


cdef inline void class_vector_costs(
    const Coefficients* model, const double* rows, int n_rows, Py_ssize_t k, const double* base,
    bint has_gaps, double* costs, Py_ssize_t stride,
) noexcept nogil:
    """Write the costs of LANES classes from k on, with `stride` from one row's to the next's."""
    cdef Py_ssize_t j = 0, n_features = model.gaussians.n_features, step = CHUNK * LANES
    cdef Py_ssize_t n_classes = model.gaussians.n_classes - k
    cdef Span features
    cdef Pair[ROWS_AT_ONCE] totals
    cdef vec[ROWS_AT_ONCE] parts
    cdef Pair part
    cdef int i
    for i in range(n_rows):
        totals[i] = pair(zero(), zero())
    while j < n_features:
        features = Span(j, min(j + step, n_features))
        # A constant takes the branches out of the loop.
        if n_classes >= LANES:
            span_costs(model, rows, n_rows, features, k, LANES, has_gaps, parts)
        else:
            span_costs(model, rows, n_rows, features, k, n_classes, has_gaps, parts)
        for i in range(n_rows):
            part = pair(parts[i], zero())
            totals[i] = accumulated(totals[i], part) if j else part
        j += step
    for i in range(n_rows):
        store(costs + i * stride + k,
              load(base + k) + (rounded(totals[i]) if n_features > step else totals[i].high))


cdef inline void row_costs(
    const Coefficients* model, const double* row, const double* base, double* costs, bint has_gaps
) noexcept nogil:
    cdef Py_ssize_t k_vector
    for k_vector in range(vectors_for(model.gaussians.n_classes)):
        class_vector_costs(model, row, 1, k_vector * LANES, base, has_gaps, costs, 0)


cdef void find_row_costs(
    const Coefficients* given, const double* rows, Py_ssize_t n_rows, double* costs,
    Py_ssize_t stride,
) noexcept nogil:
    """`row_costs` for each of some rows, with the same bits, in one pass over the model."""
    cdef Coefficients model = given[0]  # stays in registers across the stores
    cdef Py_ssize_t i, k, k_vector, width = model.gaussians.width
    for k_vector in range(vectors_for(model.gaussians.n_classes)):
        i, k = 0, k_vector * LANES
        while i + ROWS_AT_ONCE <= n_rows:
            class_vector_costs(&model, rows + i * width, ROWS_AT_ONCE, k, model.base, False,
                               costs + i * stride, stride)
            i += ROWS_AT_ONCE
        for i in range(i, n_rows):
            class_vector_costs(
                &model, rows + i * width, 1, k, model.base, False, costs + i * stride, stride)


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
