# Looking up what the levels of categorical and binned features cost. A level's costs lie side by
# side, so one load fetches them for LANES classes.

cdef enum:
    # How many rows ahead to fetch codes, to cover the wait for memory.
    CODES_AHEAD = 256


cdef inline void locate_levels(
    const Coefficients* model, RowCodes codes, Py_ssize_t feature, Py_ssize_t n_rows,
    size_t* places,
) noexcept nogil:
    """Where in the table each of up to TILE_ROWS successive rows finds its costs."""
    cdef const LevelTable* levels = &model.levels
    cdef Py_ssize_t i, binned = feature - (levels.n_features - levels.bins.n_features)
    cdef int32_t[TILE_ROWS] bins
    cdef const int32_t* column = bins
    if binned >= 0:
        find_bins(codes.table, &levels.bins, binned, Span(codes.row, codes.row + n_rows), bins)
    else:
        column = codes.table.codes + feature * codes.table.code_stride + codes.row
        prefetch(column + CODES_AHEAD)
    cdef uint32_t level, n_classes = model.gaussians.n_classes
    cdef uint32_t n_levels = levels.starts[feature + 1] - levels.starts[feature]
    cdef size_t first = levels.starts[feature] * <size_t>n_classes
    cdef size_t zeros = levels.starts[levels.n_features] * <size_t>n_classes
    for i in range(n_rows):
        level = <uint32_t>column[i] + 1
        places[i] = first + <size_t>level * n_classes if level < n_levels else zeros


cdef void add_row_levels(const Coefficients* model, RowCodes codes, double* costs) noexcept nogil:
    """Add to one row's costs. Lanes past the last class get finite junk."""
    cdef Py_ssize_t j, k, k_vector, n_features, first = 0
    cdef size_t[CHUNK] places
    cdef vec total
    while first < model.levels.n_features:
        n_features = min(model.levels.n_features - first, <Py_ssize_t>CHUNK)
        for j in range(n_features):
            locate_levels(model, codes, first + j, 1, places + j)
        for k_vector in range(vectors_for(model.gaussians.n_classes)):
            k, total = k_vector * LANES, zero()
            for j in range(n_features):
                total = total + load(model.levels.costs + places[j] + k)
            store(costs + k, load(costs + k) + total)
        first += CHUNK


cdef inline void add_located_costs(
    const double* table, const size_t* places, Py_ssize_t n_features, Py_ssize_t n_classes,
    double* costs,
) noexcept nogil:
    """Add the costs at LANES rows' places to a tile's costs, for up to LANES classes."""
    cdef vec[LANES] square
    cdef Py_ssize_t j
    cdef int i
    for i in range(LANES):
        square[i] = zero()
    for j in range(n_features):
        for i in range(LANES):
            square[i] = square[i] + load(table + places[j * TILE_ROWS + i])
    transpose_square(square)
    for i in range(LANES):
        if i < n_classes:
            store(costs + i * TILE_ROWS, load(costs + i * TILE_ROWS) + square[i])


cdef void add_tile_levels(
    const Coefficients* model, RowCodes codes, Py_ssize_t n_rows, double* costs
) noexcept nogil:
    """Add to the costs of a tile, whose first row has these codes."""
    cdef Py_ssize_t first, j, k, k_vector, row, row_vector, n_features
    cdef Py_ssize_t n_classes = model.gaussians.n_classes
    cdef size_t[CHUNK * TILE_ROWS] places
    first = 0
    while first < model.levels.n_features:
        n_features = min(model.levels.n_features - first, <Py_ssize_t>CHUNK)
        if n_rows < TILE_ROWS:
            memset(places, 0, n_features * TILE_ROWS * sizeof(size_t))
        for j in range(n_features):
            locate_levels(model, codes, first + j, n_rows, places + j * TILE_ROWS)
        for k_vector in range(vectors_for(n_classes)):
            k = k_vector * LANES
            for row_vector in range(vectors_for(n_rows)):
                row = row_vector * LANES
                add_located_costs(model.levels.costs + k, places + row, n_features, n_classes - k,
                                  costs + k * TILE_ROWS + row)
        first += CHUNK


cdef double levels_excess(
    const Coefficients* model, RowCodes codes, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    """What a row's levels cost class a more than class b."""
    cdef const double* costs = model.levels.costs
    cdef Pair total = pair(zero(), zero())
    cdef Py_ssize_t j
    cdef size_t place
    for j in range(model.levels.n_features):
        locate_levels(model, codes, j, 1, &place)
        total = accumulated(total, exact_sum(splat(costs[place + a]), splat(-costs[place + b])))
    return first_lane(rounded(total))
