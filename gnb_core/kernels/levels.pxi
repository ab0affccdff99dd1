# Looking up what the levels of categorical features cost. A level's costs lie side by side,
# so one load fetches them for LANES classes.

cdef enum:
    # How many rows ahead to fetch codes, to cover the wait for memory.
    CODES_AHEAD = 256


cdef inline RowCodes codes_of(
    const Coefficients* model, const Table* table, Py_ssize_t row
) noexcept nogil:
    if model.levels.n_features == 0:
        return RowCodes(NULL, 0)
    return RowCodes(table.codes + row, table.code_stride)


cdef inline void locate_levels(
    const Coefficients* model, RowCodes codes, Py_ssize_t feature, Py_ssize_t first_class,
    Py_ssize_t n_rows, size_t* places,
) noexcept nogil:
    """Where in the table each of some successive rows finds its costs, from `first_class` on."""
    cdef const Py_ssize_t* starts = model.levels.starts
    cdef const int32_t* column = codes.first + feature * codes.stride
    cdef uint32_t code, n_classes = model.gaussians.n_classes
    cdef uint32_t n_levels = starts[feature + 1] - starts[feature]
    cdef size_t first = starts[feature] * <size_t>n_classes + first_class
    cdef size_t zeros = starts[model.levels.n_features] * <size_t>n_classes
    cdef Py_ssize_t i
    for i in range(n_rows):
        code = column[i]
        places[i] = first + <size_t>code * n_classes if code < n_levels else zeros


cdef inline vec level_costs(
    const Coefficients* model, RowCodes codes, Py_ssize_t feature, Py_ssize_t first_class
) noexcept nogil:
    """What one row's level costs LANES classes. Lanes past the last class get finite junk."""
    cdef size_t place
    locate_levels(model, codes, feature, first_class, 1, &place)
    return load(model.levels.costs + place)


cdef void add_row_levels(const Coefficients* model, RowCodes codes, double* costs) noexcept nogil:
    cdef Py_ssize_t first, j, k, k_vector, n_features = model.levels.n_features
    cdef vec total
    for k_vector in range(vectors_for(model.gaussians.n_classes)):
        k = k_vector * LANES
        first = 0
        while first < n_features:
            total = zero()
            for j in range(first, min(first + CHUNK, n_features)):
                total = total + level_costs(model, codes, j, k)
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
        for k_vector in range(vectors_for(n_classes)):
            k = k_vector * LANES
            for j in range(n_features):
                prefetch(codes.first + (first + j) * codes.stride + CODES_AHEAD)
                locate_levels(model, codes, first + j, k, n_rows, places + j * TILE_ROWS)
            for row_vector in range(vectors_for(n_rows)):
                row = row_vector * LANES
                add_located_costs(model.levels.costs, places + row, n_features, n_classes - k,
                                  costs + k * TILE_ROWS + row)
        first += CHUNK


cdef double levels_excess(
    const Coefficients* model, RowCodes codes, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    """What a row's levels cost class a more than class b."""
    cdef Pair total = pair(zero(), zero())
    cdef Py_ssize_t j
    for j in range(model.levels.n_features):
        total = accumulated(
            total, exact_sum(level_costs(model, codes, j, a), -level_costs(model, codes, j, b)))
    return first_lane(rounded(total))
