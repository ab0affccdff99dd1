# Predicting one row, with features and then classes along the lanes.


cdef inline vec add_term(
    vec total, vec x, vec mean, vec scale, vec log_term, bint skip_gaps
) noexcept nogil:
    # The subtraction comes first: folded into the product, it would lose the digits
    # of data that lies far from zero.
    cdef vec z = (x - mean) * scale
    if skip_gaps:
        return total + if_present(x, multiply_add(z, z, log_term))
    return multiply_add(z, z, total)


cdef inline void add_row_costs(
    const Coefficients* model, const double* row, Span features, Py_ssize_t first_class,
    int n_classes, double* costs, bint skip_gaps,
) noexcept nogil:
    """Add a span of features to the costs of up to LANES classes."""
    cdef vec[LANES] totals
    cdef Py_ssize_t j, at, width = model.gaussians.width
    cdef int c, step
    for c in range(LANES):
        totals[c] = zero()
    for j from features.start <= j < features.stop by LANES:
        for c in range(LANES):
            if c < n_classes:
                at = (first_class + c) * width + j
                totals[c] = add_term(
                    totals[c], load(row + j), load(model.gaussians.mean + at),
                    load(model.scale + at),
                    load(model.log_term + at) if skip_gaps else zero(), skip_gaps)
    # Add neighbouring lanes until one vector holds every class's sum.
    for step in range(log2_lanes()):
        for c in range(LANES // 2):
            if c < LANES >> (step + 1):
                totals[c] = (even_part(totals[2 * c], totals[2 * c + 1], step)
                             + odd_part(totals[2 * c], totals[2 * c + 1], step))
    store(costs + first_class, load(costs + first_class) + totals[0])


cdef inline void row_costs(
    const Coefficients* model, const double* row, double* costs, bint skip_gaps
) noexcept nogil:
    cdef Py_ssize_t j, k, n_classes = model.gaussians.n_classes
    cdef Py_ssize_t n_features = model.gaussians.n_features
    for k from 0 <= k < n_classes by LANES:
        store(costs + k, load(model.base + k))
        for j from 0 <= j < n_features by CHUNK * LANES:
            add_row_costs(model, row, Span(j, min(j + CHUNK * LANES, n_features)), k,
                          min(n_classes - k, <Py_ssize_t>LANES), costs, skip_gaps)


cdef inline double least_cost(const double* costs, Py_ssize_t n_classes) noexcept nogil:
    """The least cost; infinite if the row holds a NaN or an infinity."""
    cdef vec least = splat(INFINITY)
    cdef Py_ssize_t k
    for k from 0 <= k < n_classes by LANES:
        least = minimum(load(costs + k), least)
    return lane_min(least)


cdef inline bint needs_care(
    const Coefficients* model, const double* costs, double least, Mode mode
) noexcept nogil:
    cdef double relative = relative_error(&model.gaussians)
    cdef vec n_rivals = zero(), cost
    cdef Py_ssize_t k
    if first_lane(safe_gap(splat(least), relative, mode)) < 0:
        return False
    for k from 0 <= k < model.gaussians.n_classes by LANES:
        cost = load(costs + k)
        n_rivals = n_rivals + if_equal(
            cost, splat(least), splat(1.0), is_doubtful(splat(least), cost, relative, mode))
    return least == INFINITY or lane_sum(n_rivals) > 1


cdef inline void write_label(const Output* out, Py_ssize_t row, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t size = out.item_size
    cdef char* target = out.data + row * size
    cdef const char* label = out.labels + k * size
    # Copies of a constant size are single moves.
    if size == 8:
        memcpy(target, label, 8)
    elif size == 4:
        memcpy(target, label, 4)
    elif size == 1:
        memcpy(target, label, 1)
    else:
        memcpy(target, label, size)


cdef inline void write_values(
    const Output* out, Py_ssize_t start, const double* values, Py_ssize_t n
) noexcept nogil:
    cdef float* singles
    cdef Py_ssize_t i
    if out.item_size == sizeof(double):
        memcpy(<double*>out.data + start, values, n * sizeof(double))
    else:
        singles = <float*>out.data + start
        for i in range(n):
            singles[i] = <float>values[i]


cdef inline vec weigh(double* cost, vec least, Mode mode) noexcept nogil:
    """A class's likelihood over the winner's, which replaces its cost for PROBA."""
    cdef vec likelihood = exp_minus(load(cost) - least)
    if mode == PROBA:
        store(cost, likelihood)
    return likelihood


cdef inline vec normaliser(vec total, Mode mode) noexcept nogil:
    return splat(1.0) / total if mode == PROBA else log_over(total, zero())


cdef inline vec result_of(vec weighed, vec least, vec norm, Mode mode) noexcept nogil:
    if mode == PROBA:
        return weighed * norm
    return (least - weighed) - norm if mode == LOG_PROBA else -weighed


cdef inline void write_row(
    const Output* out, Py_ssize_t row, double* costs, double least, Py_ssize_t n_classes
) noexcept nogil:
    cdef vec total = zero(), norm = zero()
    cdef Py_ssize_t k = 0
    if out.mode == LABEL:
        while k < n_classes - 1 and costs[k] != least:
            k += 1
        write_label(out, row, k)
        return
    if out.mode != JOINT:
        for k from 0 <= k < n_classes by LANES:
            total = total + weigh(costs + k, splat(least), out.mode)
        norm = normaliser(splat(lane_sum(total)), out.mode)
    for k from 0 <= k < n_classes by LANES:
        store(costs + k, result_of(load(costs + k), splat(least), norm, out.mode))
    write_values(out, row * n_classes, costs, n_classes)


cdef inline bint finish_row(
    const Coefficients* model, const Query* query, double* costs, const Output* out,
    Py_ssize_t row,
) noexcept nogil:
    """Turn a row's quick costs into its result, by the careful path if need be."""
    cdef double least = least_cost(costs, model.gaussians.n_classes)
    if needs_care(model, costs, least, out.mode):
        if not is_acceptable(query.values, query.n_values, model.log_term != NULL):
            return False
        if out.mode != JOINT:
            settle(model, query, costs, least, out.mode)
            least = 0
    write_row(out, row, costs, least, model.gaussians.n_classes)
    return True


cdef bint predict_row(
    const Table* table, Py_ssize_t row, const Coefficients* model, const Output* out,
    double* scratch,
) noexcept nogil:
    cdef double* costs = scratch + model.gaussians.width
    cdef Query query = Query(scratch, table.n_features, NULL, model.base)
    read_row(table, row, scratch)
    if model.log_term != NULL:
        row_costs(model, scratch, costs, True)
    else:
        row_costs(model, scratch, costs, False)
    return finish_row(model, &query, costs, out, row)
