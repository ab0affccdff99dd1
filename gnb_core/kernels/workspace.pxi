# The sizes in which predictions are worked out, and the scratch memory for them.

cdef enum:
    TILE_VECTORS = 4
    TILE_ROWS = TILE_VECTORS * LANES
    # Fewer rows than this are always quicker without a tile.
    LEAST_TILE_ROWS = TILE_ROWS // 4 + 1
    # Without one, a row's result takes about as long as the terms of so many features.
    ROW_OVERHEAD_IN_FEATURES = 4 * LANES
    # Costs are summed this many features at a time, which shortens the chain of roundings
    # and keeps a tile in the first-level cache.
    CHUNK = 64
    # After so many chunks, a sum moves to a double-double total, so that the chain ends.
    CHUNKS_PER_CARRY = 32

# Where to find a row's levels and bins.
cdef struct RowCodes:
    const Table* table
    Py_ssize_t row

# One row, as the careful path sees it.
cdef struct Query:
    const double* values  # zero-padded
    RowCodes codes
    const double* base  # `Coefficients.base`, less the share of the row's gaps

# One value of a row that is mostly zeros.
cdef struct Entry:
    double value
    int32_t feature
    bint is_distant

cdef struct Line:
    double slope
    double intercept

# A class, and a bit for each row of a group in which the screen's cost will not do.
cdef struct Mark:
    int32_t k
    uint32_t rows

cdef struct Workspace:
    double* row  # (n_rows, width)
    double* row_costs  # (n_rows, n_classes padded); only for several rows
    double* costs  # (n_classes padded,)
    double* base  # the same
    double* spare  # the same
    # For sparse rows and tiles:
    Entry* entries  # (width,)
    # For tiles:
    double* values  # (CHUNK, TILE_ROWS)
    double* reading  # the same, for `read_columns`
    double* pieces  # the same, for `look_ahead`
    double* tile_costs  # (n_classes padded, TILE_ROWS)
    double* carried  # two of the same, high and low; only for wide models
    double* staging  # (LANES, n_classes) and an overhang
    Line* label_lines  # (n_classes,)
    bint has_label_lines
    # For the screen, whose tiles have twice the rows. A group is one vector of them.
    floats* standard  # (CHUNK, TILE_VECTORS)
    floats* screen_sums  # (n_classes, TILE_VECTORS)
    floats* block_sums  # the same, over one SCREEN_BLOCK of features
    floats* group_costs  # (n_classes padded + PAD,); for probabilities, then the likelihoods
    floats* group_errors  # the same: the bounds on their errors
    Mark* marks  # (n_classes,)
    int32_t* chosen  # (FLOAT_LANES, n_classes)
    double* refined  # the same: the costs of the chosen, one after another
    Py_ssize_t size  # in doubles


cdef inline bint needs_carry(const Gaussians* gaussians) noexcept nogil:
    return gaussians.n_features > CHUNK * CHUNKS_PER_CARRY


cdef inline Py_ssize_t most_untiled_rows(const Gaussians* gaussians) noexcept nogil:
    """The wider a row, the less its own overhead counts against a tile's empty lanes."""
    cdef Py_ssize_t n_features = gaussians.n_features, least = LEAST_TILE_ROWS - 1
    if needs_carry(gaussians):
        return least  # as they are all copied
    return max(least, TILE_ROWS * n_features // (n_features + ROW_OVERHEAD_IN_FEATURES))


cdef inline double* take(
    Workspace* work, double* scratch, bint is_wanted, Py_ssize_t n
) noexcept nogil:
    cdef size_t start = <size_t>scratch + work.size * sizeof(double)
    work.size += n if is_wanted else 0
    return <double*>start


cdef inline Workspace carve_for_rows(
    const Gaussians* gaussians, Route route, Py_ssize_t n_rows, double* scratch
) noexcept nogil:
    """Share out `scratch`, which may be NULL if only the size is wanted."""
    cdef Py_ssize_t n_classes = padded(gaussians.n_classes), width = gaussians.width
    cdef Py_ssize_t chunk = min(width, <Py_ssize_t>CHUNK) * TILE_ROWS
    cdef bint tiled = route >= BY_TILE, screened = route >= BY_SCREEN
    cdef Workspace work
    work.size, work.has_label_lines = 0, False
    work.row = take(&work, scratch, True, n_rows * width)
    work.row_costs = take(&work, scratch, n_rows > 1, n_rows * n_classes)
    work.costs = take(&work, scratch, True, n_classes)
    work.base = take(&work, scratch, True, n_classes)
    work.spare = take(&work, scratch, True, n_classes)
    work.entries = <Entry*>take(
        &work, scratch, route >= BY_ENTRY, width * sizeof(Entry) // sizeof(double))
    work.values = take(&work, scratch, tiled, chunk)
    work.reading = take(&work, scratch, tiled, chunk)
    work.pieces = take(&work, scratch, tiled, chunk)
    work.tile_costs = take(&work, scratch, tiled, n_classes * TILE_ROWS)
    work.carried = take(&work, scratch, tiled and needs_carry(gaussians), 2 * n_classes * TILE_ROWS)
    work.staging = take(&work, scratch, tiled, n_classes * LANES + PAD)
    work.label_lines = <Line*>take(
        &work, scratch, tiled, n_classes * sizeof(Line) // sizeof(double))
    work.standard = <floats*>take(&work, scratch, screened, chunk)
    work.screen_sums = <floats*>take(&work, scratch, screened, n_classes * TILE_ROWS)
    work.block_sums = <floats*>take(&work, scratch, screened, n_classes * TILE_ROWS)
    work.group_costs = <floats*>take(&work, scratch, screened, (n_classes + PAD) * LANES)
    work.group_errors = <floats*>take(&work, scratch, screened, (n_classes + PAD) * LANES)
    work.marks = <Mark*>take(&work, scratch, screened, n_classes)
    work.chosen = <int32_t*>take(&work, scratch, screened, n_classes * LANES)  # two to a double
    work.refined = take(&work, scratch, screened, n_classes * FLOAT_LANES)
    return work


cdef inline Workspace carve_workspace(
    const Gaussians* gaussians, Route route, double* scratch
) noexcept nogil:
    return carve_for_rows(gaussians, route, 1, scratch)


cdef Py_ssize_t route_scratch(const Gaussians* gaussians, Route route) noexcept nogil:
    """The rows that tiles leave over use the same memory after them."""
    cdef Py_ssize_t n_rows = most_untiled_rows(gaussians) if route >= BY_TILE else 1
    return max(carve_workspace(gaussians, route, NULL).size,
               carve_for_rows(gaussians, BY_ROW, n_rows, NULL).size)


cdef Py_ssize_t predict_scratch(const Gaussians* gaussians, Py_ssize_t n_rows) noexcept nogil:
    """What `predict` needs without a screen."""
    if n_rows < LEAST_TILE_ROWS:
        return carve_for_rows(gaussians, BY_ROW, n_rows, NULL).size
    return route_scratch(gaussians, BY_TILE)
