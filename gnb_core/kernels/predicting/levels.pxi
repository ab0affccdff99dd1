# Looking up what the levels of categorical and binned features cost. A level's costs lie side by
# side, so one load fetches them for LANES classes.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, pairs.pxi, reading.pxi, bins.pxi, workspace.pxi

cdef enum:
    # How many rows ahead to fetch codes, to cover the wait for memory.
    CODES_AHEAD = 256


cdef inline void locate_codes(
    const Coefficients* model, Py_ssize_t feature, const int32_t* codes, Py_ssize_t n_rows,
    uint64_t* places,
) noexcept nogil:
    """Where in the table each of a feature's codes finds its costs."""
    cdef const LevelTable* levels = &model.levels
    cdef uint32_t level, n_classes = model.gaussians.n_classes
    cdef uint32_t n_levels = levels.starts[feature + 1] - levels.starts[feature]
    cdef uint32_t first = levels.starts[feature], zeros = levels.starts[levels.n_features]
    cdef Py_ssize_t i
    for i in range(n_rows):
        level = <uint32_t>codes[i] + 1
        places[i] = <uint64_t>(first + level if level < n_levels else zeros) * n_classes


cdef inline Py_ssize_t first_binned(const Coefficients* model) noexcept nogil:
    return model.levels.n_features - model.levels.bins.n_features


cdef inline void locate_levels(
    const Coefficients* model, RowCodes codes, Py_ssize_t feature, Py_ssize_t n_rows,
    uint64_t* places,
) noexcept nogil:
    """`locate_codes` for the levels or bins of up to a band's rows."""
    cdef Py_ssize_t binned = feature - first_binned(model)
    cdef int32_t[MOST_BAND_ROWS] bins
    cdef const int32_t* column = bins
    if binned >= 0:
        find_bins(
            codes.table, &model.levels.bins, binned, Span(codes.row, codes.row + n_rows), bins)
    else:
        column = codes.table.codes + feature * codes.table.code_stride + codes.row
        prefetch(column + CODES_AHEAD)
    locate_codes(model, feature, column, n_rows, places)


cdef inline void locate_bins(
    const Coefficients* model, Py_ssize_t feature, const double* values, Py_ssize_t height,
    uint64_t* places,
) noexcept nogil:
    """The places of a binned feature's values, by comparing whole tiles with each edge."""
    cdef const BinEdges* bins = &model.levels.bins
    cdef const Py_ssize_t* starts = bins.starts + feature - first_binned(model)
    cdef const double* edges = bins.edges + starts[0]
    cdef Py_ssize_t e, i = 0, n_edges = starts[1] - starts[0]
    cdef bits step = splat_bits(model.gaussians.n_classes)
    cdef bits of_gap = splat_bits(model.levels.starts[feature] * model.gaussians.n_classes)
    cdef vec[TILE_VECTORS] x
    cdef bits[TILE_VECTORS] place
    cdef int v
    while i < height:
        for v in range(TILE_VECTORS):
            x[v] = load(values + i + v * LANES)
            place[v] = of_gap + to_bits(if_present(x[v], from_bits(step)))
        for e in range(n_edges):
            for v in range(TILE_VECTORS):
                place[v] += to_bits(if_less(splat(edges[e]), x[v], from_bits(step), zero()))
        for v in range(TILE_VECTORS):
            store(<double*>places + i + v * LANES, from_bits(place[v]))
        i += TILE_ROWS


cdef inline void locate_band(
    const Coefficients* model, const Table* table, Band band, const double* values,
    Py_ssize_t feature, uint64_t* places,
) noexcept nogil:
    """A feature's places for the band's whole height."""
    cdef const BinEdges* bins = &model.levels.bins
    cdef Py_ssize_t i, binned = feature - first_binned(model)
    cdef double[MOST_BAND_ROWS] column
    if binned < 0 or bins.starts[binned + 1] - bins.starts[binned] > MOST_COMPARED_EDGES:
        locate_levels(model, RowCodes(table, band.row), feature, band.n_rows, places)
        for i in range(band.n_rows, band.height):
            places[i] = 0
        return
    if values != NULL:
        values += bins.features[binned] * band.height
    else:  # whatever lies past the rows gets a valid place too
        values = column
        copy_column(
            column_of(table, bins.features[binned]), Window(band.row, band.n_rows, 0, 1), column)
    locate_bins(model, feature, values, band.height, places)


cdef void add_row_levels(const Coefficients* model, RowCodes codes, double* costs) noexcept nogil:
    """Add to one row's costs. Lanes past the last class get finite junk."""
    cdef Py_ssize_t j, k, k_vector, n_features, first = 0
    cdef uint64_t[CHUNK] places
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
    const double* table, const uint64_t* places, Py_ssize_t n_features, Py_ssize_t n_classes,
    Py_ssize_t height, double* costs,
) noexcept nogil:
    """Add the costs at LANES rows' places to a band's costs, for up to LANES classes."""
    cdef vec[LANES] square
    cdef Py_ssize_t j
    cdef int i
    for i in range(LANES):
        square[i] = zero()
    for j in range(n_features):
        for i in range(LANES):
            square[i] = square[i] + load(table + places[j * height + i])
    transpose_square(square)
    for i in range(LANES):
        if i < n_classes:
            store(costs + i * height, load(costs + i * height) + square[i])


cdef void add_band_levels(
    const Coefficients* model, const Table* table, Band band, const double* values
) noexcept nogil:
    """Add to the costs. `values` has all the band's numbers, feature by feature, or is NULL."""
    cdef Py_ssize_t j, k, k_vector, row, row_vector, n_features, first = 0
    cdef uint64_t[BAND_NUMBERS] places
    cdef const double* costs = model.levels.costs
    while first < model.levels.n_features:
        n_features = min(model.levels.n_features - first, <Py_ssize_t>CHUNK)
        for j in range(n_features):
            locate_band(model, table, band, values, first + j, places + j * band.height)
        for k_vector in range(vectors_for(band.n_classes)):
            k = k_vector * LANES
            for row_vector in range(vectors_for(band.n_rows)):
                row = row_vector * LANES
                add_located_costs(costs + k, places + row, n_features, band.n_classes - k,
                                  band.height, band.costs + k * band.height + row)
        first += CHUNK


cdef double levels_excess(
    const Coefficients* model, RowCodes codes, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    """What a row's levels cost class a more than class b."""
    cdef const double* costs = model.levels.costs
    cdef Pair total = pair(zero(), zero())
    cdef Py_ssize_t j
    cdef uint64_t place
    for j in range(model.levels.n_features):
        locate_levels(model, codes, j, 1, &place)
        total = accumulated(total, exact_sum(splat(costs[place + a]), splat(-costs[place + b])))
    return first_lane(rounded(total))
