# From a band's costs to its results, with rows along the lanes.
#
# Each step is a loop of its own over the band, so that the CPU can overlap its rounds.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, workspace.pxi, calibration.pxi, error_bounds.pxi,
#   results.pxi

cdef struct BandRanks:
    double[MOST_BAND_ROWS] least
    double[MOST_BAND_ROWS] second  # only in a full ranking
    double[MOST_BAND_ROWS] winner  # the same: the first class with the least cost


cdef inline vec rank_band(Band band, BandRanks* ranks, bint in_full) noexcept nogil:
    """Fill in `ranks`, and return the greatest of the least costs in each lane."""
    cdef vec[TILE_VECTORS] least, second, winner
    cdef vec cost, greatest = zero()
    cdef Py_ssize_t k, i = 0
    cdef int v
    while i < band.height:
        for v in range(TILE_VECTORS):
            least[v], second[v], winner[v] = splat(INFINITY), splat(INFINITY), zero()
        for k in range(band.n_classes):
            for v in range(TILE_VECTORS):
                cost = load(band.costs + k * band.height + i + v * LANES)
                winner[v] = if_less(cost, least[v], splat(k), winner[v])
                second[v] = minimum(maximum(cost, least[v]), second[v])
                least[v] = minimum(cost, least[v])
        for v in range(TILE_VECTORS):
            greatest = maximum(least[v], greatest)
            store(ranks.least + i + v * LANES, least[v])
            if in_full:
                store(ranks.second + i + v * LANES, second[v])
                store(ranks.winner + i + v * LANES, winner[v])
        i += TILE_ROWS
    return greatest


cdef inline bint rank_and_doubt(
    const Coefficients* given, Band band, BandRanks* ranks, double* doubtful, Mode mode
) noexcept nogil:
    """Rank the band, and say if any row is doubtful. If so, `doubtful` marks them."""
    cdef Coefficients model = given[0]  # stays in registers across the stores below
    cdef vec doubt, any_doubt = zero()
    cdef Py_ssize_t i, i_vector
    # Mostly the least costs are so small that it does not matter how close the others are.
    if mode != LABEL and lane_max(safe_deficit(&model, rank_band(band, ranks, False), mode)) < 0:
        return False
    rank_band(band, ranks, True)
    for i_vector in range(vectors_for(band.n_rows)):
        i = i_vector * LANES
        doubt = is_doubtful(&model, load(ranks.least + i), load(ranks.second + i), mode)
        store(doubtful + i, doubt)
        any_doubt = maximum(doubt, any_doubt)
    return lane_max(any_doubt) > 0


cdef inline void calibrate_band(
    const Coefficients* given, const Workspace* work, Band band, const double* least, Mode mode
) noexcept nogil:
    """Replace the costs by calibrated ones; for LABEL, by any numbers in the same order."""
    cdef Coefficients model = given[0]  # stays in registers across the stores below
    cdef bint has_lines = mode == LABEL and work.has_label_lines
    cdef Py_ssize_t i, i_vector, k
    cdef double* costs
    cdef vec base, deficit
    for k in range(band.n_classes):
        costs = band.costs + k * band.height
        base = calibrated_base(splat(model.base[k]), splat(model.calibration.bias[k]))
        for i_vector in range(vectors_for(band.n_rows)):
            i = i_vector * LANES
            deficit = load(costs + i) - load(least + i)
            store(costs + i, on_line(work.label_lines[k], deficit) if has_lines
                  else calibrated_cost(&model, deficit, base))


cdef inline void prefetch_results(const Output* out, Py_ssize_t at) noexcept nogil:
    """Fetch the output's cache lines during the exponentials, so that the stores need not wait."""
    prefetch(out.data + at * out.item_size)


cdef inline void find_norms(
    const Output* out, Band band, const double* least, double* norms, Mode mode
) noexcept nogil:
    """Write each row's `normaliser`. For PROBA, the costs become likelihoods."""
    cdef vec[TILE_VECTORS] total
    cdef Py_ssize_t k, at, i = 0, result = band.row * band.n_classes
    cdef int v
    while i < band.height:
        for v in range(TILE_VECTORS):
            total[v] = zero()
        for k in range(band.n_classes):
            for v in range(TILE_VECTORS):
                at = i + v * LANES
                if mode != EVIDENCE and v * LANES % PAD == 0:
                    prefetch_results(out, result + v * LANES)
                total[v] += likelihood_of(band.costs + k * band.height + at, load(least + at), mode)
            result += TILE_ROWS
        for v in range(TILE_VECTORS):
            store(norms + i + v * LANES, normaliser(total[v], mode))
        i += TILE_ROWS


cdef inline void write_transposed(
    const Output* out, Band band, Span vectors, bint may_overhang, const double* least,
    const double* norms, Mode mode,
) noexcept nogil:
    """Write the results of some of the band's vectors of rows."""
    cdef vec[LANES] square
    # The last classes go first: their overhang is then overwritten by the next row.
    cdef Py_ssize_t i, i_vector, at, k = round_down(band.n_classes - 1, LANES)
    cdef int lane
    while k >= 0 and vectors.start < vectors.stop:
        for i_vector in range(vectors.start, vectors.stop):
            i = i_vector * LANES
            for lane in range(LANES):
                at = min(k + lane, band.n_classes - 1) * band.height + i
                square[lane] = result_of(
                    load(band.costs + at), load(least + i), load(norms + i), mode)
            transpose_square(square)
            for lane in range(LANES):
                at = (band.row + i + lane) * band.n_classes + k
                if may_overhang:
                    write_lanes(out, at, square[lane], LANES)
                elif i + lane < band.n_rows:
                    write_lanes(out, at, square[lane], band.n_classes - k)
        k -= LANES


cdef inline void write_band(
    const Output* out, Band band, Py_ssize_t last_row, const double* least, Mode mode
) noexcept nogil:
    """Write any results but labels. The rows before `last_row` may be overwritten."""
    cdef double[MOST_BAND_ROWS] norms
    cdef Py_ssize_t i, i_vector, n_vectors = vectors_for(band.n_rows)
    # Whole vectors of classes run over into later rows. The last rows have no room for that.
    cdef Py_ssize_t n_with_room = min(n_vectors, max((last_row - band.row) // LANES - 1, 0))
    if mode != JOINT:
        find_norms(out, band, least, norms, mode)
    if mode == EVIDENCE:
        for i_vector in range(n_vectors):
            i = i_vector * LANES
            write_lanes(out, band.row + i, load(norms + i) - load(least + i), band.n_rows - i)
        return
    # Long rows of results would evict each other from the cache, so few are written at a time.
    cdef Py_ssize_t step = 1 if band.n_classes > CHUNK else n_with_room
    i = 0
    while i < n_with_room:
        write_transposed(out, band, Span(i, i + step), True, least, norms, mode)
        i += step
    write_transposed(out, band, Span(n_with_room, n_vectors), False, least, norms, mode)


cdef inline vec calibrated_lead(const Coefficients* model, vec lead, vec bias) noexcept nogil:
    """The curve bends only the cost of the class that trails."""
    cdef vec bent = calibrated_cost(model, magnitude(lead), zero())
    return if_less(lead, zero(), -bent, bent) + bias


cdef inline void write_band_of_two(
    const Coefficients* given, const Output* out, Band band, Mode mode
) noexcept nogil:
    """The posteriors of two classes follow from the first one's lead, with one exponential."""
    cdef Coefficients model = given[0]  # stays in registers across the stores below
    cdef double* leads = band.costs
    cdef double* likelihoods = band.costs + band.height  # of the class that trails
    cdef vec lead, bias, norm, winner, loser, first, second
    cdef Py_ssize_t i, i_vector, n_vectors = vectors_for(band.n_rows)
    for i_vector in range(n_vectors):
        i = i_vector * LANES
        store(leads + i, load(band.costs + band.height + i) - load(band.costs + i))
    if is_calibrated(&model):
        bias = (calibrated_base(splat(model.base[1]), splat(model.calibration.bias[1]))
                - calibrated_base(splat(model.base[0]), splat(model.calibration.bias[0])))
        for i_vector in range(n_vectors):
            i = i_vector * LANES
            store(leads + i, calibrated_lead(&model, load(leads + i), bias))
    for i_vector in range(n_vectors):
        i = i_vector * LANES
        prefetch_results(out, 2 * (band.row + i))
        store(likelihoods + i, exp_minus(magnitude(load(leads + i))))
    for i_vector in range(n_vectors):
        i = i_vector * LANES
        lead, norm = load(leads + i), normaliser(load(likelihoods + i) + 1.0, mode)
        winner = norm if mode == PROBA else zero() - norm
        loser = load(likelihoods + i) * norm if mode == PROBA else winner - magnitude(lead)
        first, second = if_less(lead, zero(), loser, winner), if_less(lead, zero(), winner, loser)
        write_lanes(out, 2 * (band.row + i), interleaved(first, second, 0), 2 * (band.n_rows - i))
        if 2 * (band.n_rows - i) > LANES:
            write_lanes(out, 2 * (band.row + i) + LANES, interleaved(first, second, 1),
                        2 * (band.n_rows - i) - LANES)


cdef inline bint finish_band(
    const Coefficients* model, const Workspace* work, Output out, Band band, Py_ssize_t last_row,
    double* doubtful, Mode mode,
) noexcept nogil:
    """Write a band's quick results. Says if any rows are doubtful, and then marks them."""
    cdef BandRanks ranks
    cdef Py_ssize_t i
    cdef bint doubt = rank_and_doubt(model, band, &ranks, doubtful, mode)
    if band.n_classes == 2 and (mode == PROBA or mode == LOG_PROBA):
        write_band_of_two(model, &out, band, mode)
        return doubt
    if is_calibrated(model):
        calibrate_band(model, work, band, ranks.least, mode)
        rank_band(band, &ranks, mode == LABEL)
    if mode == LABEL:
        for i in range(band.n_rows):
            write_label(&out, band.row + i, <Py_ssize_t>ranks.winner[i])
    else:
        write_band(&out, band, last_row, ranks.least, mode)
    return doubt
