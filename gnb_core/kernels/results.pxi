# From costs to results, by the log-sum-exp with the least cost taken out:
#   total = sum(exp(least - cost)),  p = exp(least - cost) / total,  log P(x) = log(total) - least
#
# Blanchard, Higham and Higham, "Accurately computing the log-sum-exp and softmax functions", IMA
# Journal of Numerical Analysis 41(4), 2021, find that this shift costs no accuracy, and that
# dividing by the total is more accurate than subtracting its logarithm.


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


cdef inline void write_lanes(
    const Output* out, Py_ssize_t start, vec values, Py_ssize_t n
) noexcept nogil:
    """Write the first n lanes, or all if there are fewer."""
    if out.item_size == sizeof(double):
        store_first(<double*>out.data + start, values, n)
    elif n >= LANES:
        store_floats(<float*>out.data + start, values)
    else:
        store_first_floats(<float*>out.data + start, joined(values, values), n)


cdef inline void write_values(
    const Output* out, Py_ssize_t start, const double* values, Py_ssize_t n
) noexcept nogil:
    cdef Output local = out[0]  # stays in registers across the stores
    cdef Py_ssize_t i, i_vector
    for i_vector in range(vectors_for(n)):
        i = i_vector * LANES
        write_lanes(&local, start + i, load(values + i), n - i)


cdef inline vec likelihood_of(double* cost, vec least, Mode mode) noexcept nogil:
    """A class's likelihood over the winner's, which replaces its cost for PROBA."""
    cdef vec likelihood = exp_minus(load(cost) - least)
    if mode == PROBA:
        store(cost, likelihood)
    return likelihood


cdef inline vec normaliser(vec total, Mode mode) noexcept nogil:
    return splat(1.0) / total if mode == PROBA else log_over(total, zero())


cdef inline vec result_of(vec value, vec least, vec norm, Mode mode) noexcept nogil:
    if mode == PROBA:
        return value * norm
    return (least - value) - norm if mode == LOG_PROBA else -value


cdef inline vec least_cost(const double* costs, Py_ssize_t n_classes) noexcept nogil:
    """The least cost, in each lane; infinite if the row holds a NaN or an infinity."""
    cdef vec least = splat(INFINITY)
    cdef Py_ssize_t k, k_vector
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        least = minimum(load(costs + k), least)
    return min_in_each_lane(least)


cdef inline void write_row(
    const Coefficients* model, const Output* out, Py_ssize_t row, double* costs, vec least
) noexcept nogil:
    """Write one row's result. Its costs lie along the lanes, and are overwritten."""
    cdef vec total = zero(), norm = zero()
    cdef Py_ssize_t k, k_vector, n_classes = model.gaussians.n_classes
    if is_calibrated(model):
        for k_vector in range(vectors_for(n_classes)):
            k = k_vector * LANES
            store(costs + k, calibrated_cost(
                model, load(costs + k) - least,
                calibrated_base(load(model.base + k), load(model.calibration.bias + k))))
        least = least_cost(costs, n_classes)
    if out.mode == LABEL:
        k = 0
        while k < n_classes - 1 and costs[k] != first_lane(least):
            k += 1
        write_label(out, row, k)
        return
    if out.mode != JOINT:
        for k_vector in range(vectors_for(n_classes)):
            k = k_vector * LANES
            total = total + likelihood_of(costs + k, least, out.mode)
        norm = normaliser(sum_in_each_lane(total), out.mode)
    if out.mode == EVIDENCE:
        write_lanes(out, row, norm - least, 1)
        return
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        write_lanes(out, row * n_classes + k, result_of(load(costs + k), least, norm, out.mode),
                    n_classes - k)


# From a tile's costs to its results, with rows along the lanes.

cdef struct Ranking:
    vec[TILE_VECTORS] least
    vec[TILE_VECTORS] second
    vec[TILE_VECTORS] winner  # the first class with the least cost; only for LABEL


cdef inline void rank_tile(
    const double* costs, Py_ssize_t n_classes, Ranking* ranks, Mode mode
) noexcept nogil:
    cdef Py_ssize_t k
    cdef vec cost
    cdef int v
    for v in range(TILE_VECTORS):
        ranks.least[v] = ranks.second[v] = splat(INFINITY)
        ranks.winner[v] = zero()
    for k in range(n_classes):
        for v in range(TILE_VECTORS):
            cost = load(costs + k * TILE_ROWS + v * LANES)
            if mode == LABEL:
                ranks.winner[v] = if_less(cost, ranks.least[v], splat(k), ranks.winner[v])
            ranks.second[v] = minimum(maximum(cost, ranks.least[v]), ranks.second[v])
            ranks.least[v] = minimum(cost, ranks.least[v])


cdef inline void calibrate_tile(
    const Coefficients* model, const Workspace* work, const vec* least, Mode mode
) noexcept nogil:
    """Replace the costs by calibrated ones; for LABEL, by any numbers in the same order."""
    cdef Coefficients local = model[0]  # stays in registers across the stores below
    cdef Py_ssize_t k
    cdef double* at
    cdef vec base
    cdef int v
    for k in range(local.gaussians.n_classes):
        at = work.tile_costs + k * TILE_ROWS
        if mode == LABEL and work.has_label_lines:
            for v in range(TILE_VECTORS):
                store(at + v * LANES, on_line(work.label_lines[k], load(at + v * LANES) - least[v]))
        else:
            base = calibrated_base(splat(local.base[k]), splat(local.calibration.bias[k]))
            for v in range(TILE_VECTORS):
                store(at + v * LANES,
                      calibrated_cost(&local, load(at + v * LANES) - least[v], base))


cdef inline void prefetch_results(const Output* out, Py_ssize_t at) noexcept nogil:
    """Asked for during the exponentials, the output's cache lines are there for the stores."""
    prefetch(out.data + at * out.item_size)


cdef inline void write_transposed(
    const Output* out, const double* results, Py_ssize_t stride, Py_ssize_t n_classes, Span rows,
    Py_ssize_t last_row, double* scratch,
) noexcept nogil:
    """Write results that have `stride` from class to class. Rows before `last_row` are ours."""
    cdef vec[LANES] square
    cdef Py_ssize_t row, k, i
    cdef double* target
    cdef bint in_place
    row = rows.start
    while row < rows.stop:
        in_place = out.item_size == sizeof(double) and row + 2 * LANES <= last_row
        target = <double*>out.data + row * n_classes if in_place else scratch
        # The last classes go first: their overhang is then overwritten by the next row.
        k = (n_classes - 1) & -LANES
        while k >= 0:
            for i in range(LANES):
                square[i] = load(results + (k + i) * stride + row - rows.start)
            transpose_square(square)
            for i in range(LANES):
                store(target + i * n_classes + k, square[i])
            k -= LANES
        if not in_place:
            write_values(out, row * n_classes, scratch,
                         min(rows.stop - row, <Py_ssize_t>LANES) * n_classes)
        row += LANES


cdef inline void write_tile_results(
    const Output* out, double* costs, Py_ssize_t n_classes, const Ranking* ranks, Span rows,
    Py_ssize_t last_row, double* scratch, Mode mode,
) noexcept nogil:
    cdef vec[TILE_VECTORS] total
    cdef double[TILE_ROWS] by_row
    cdef Output local = out[0]  # stays in registers across the stores below
    cdef Py_ssize_t i, k
    cdef double* at
    cdef int v
    if mode == LABEL:
        for v in range(TILE_VECTORS):
            store(by_row + v * LANES, ranks.winner[v])
        for i in range(rows.stop - rows.start):
            write_label(&local, rows.start + i, <Py_ssize_t>by_row[i])
        return
    for v in range(TILE_VECTORS):
        total[v] = zero()
    if mode != JOINT:
        for k in range(n_classes):
            for v in range(TILE_VECTORS):
                if mode != EVIDENCE:
                    prefetch_results(&local, rows.start * n_classes + k * TILE_ROWS + v * LANES)
                total[v] += likelihood_of(costs + k * TILE_ROWS + v * LANES, ranks.least[v], mode)
        for v in range(TILE_VECTORS):
            total[v] = normaliser(total[v], mode)
    if mode == EVIDENCE:
        for v in range(TILE_VECTORS):
            store(by_row + v * LANES, total[v] - ranks.least[v])
        write_values(&local, rows.start, by_row, rows.stop - rows.start)
        return
    for k in range(n_classes):
        for v in range(TILE_VECTORS):
            at = costs + k * TILE_ROWS + v * LANES
            store(at, result_of(load(at), ranks.least[v], total[v], mode))
    write_transposed(&local, costs, TILE_ROWS, n_classes, rows, last_row, scratch)


cdef inline bint finish_tile(
    const Coefficients* model, const Workspace* work, const Output* out, Span rows,
    Py_ssize_t last_row, double* doubtful, Mode mode,
) noexcept nogil:
    """Write a tile's quick results. Marks the doubtful rows, and says if there are any."""
    cdef Py_ssize_t n_classes = model.gaussians.n_classes
    cdef vec doubt, any_doubt = zero()
    cdef Ranking ranks
    cdef int v
    rank_tile(work.tile_costs, n_classes, &ranks, mode)
    for v in range(TILE_VECTORS):
        doubt = is_doubtful(model, ranks.least[v], ranks.second[v], mode)
        store(doubtful + v * LANES, doubt)
        any_doubt = any_doubt + doubt
    if is_calibrated(model):
        calibrate_tile(model, work, ranks.least, mode)
        rank_tile(work.tile_costs, n_classes, &ranks, mode)
    write_tile_results(out, work.tile_costs, n_classes, &ranks, rows, last_row, work.staging, mode)
    return lane_sum(any_doubt) > 0
