# The sizes in which predictions are worked out, and the scratch memory for them.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, floats.pxi

cdef enum:
    TILE_VECTORS = 4
    TILE_ROWS = TILE_VECTORS * LANES
    # Fewer rows than this are always quicker without a tile.
    LEAST_TILE_ROWS = TILE_ROWS // 4 + 1
    # Without a tile, a row's result takes about as long as the terms of so many features.
    ROW_OVERHEAD_IN_FEATURES = 4 * LANES
    # Costs are summed this many features at a time, which shortens the chain of roundings
    # and keeps a tile in the first-level cache.
    CHUNK = 64
    # After so many chunks, a sum moves to a double-double total, so that the chain ends.
    CHUNKS_PER_CARRY = 32
    # A band is some tiles that go through each step together. That shares the step's set-up, and
    # gives the CPU other work while one tile waits for a result. It has as many tiles as keep its
    # values and costs within the first-level cache.
    BAND_NUMBERS = 2048
    MOST_BAND_ROWS = 128
    # A short call gains more from smaller bands, whose scratch fits on the stack.
    SHORT_BAND_NUMBERS = 640
    MOST_SHORT_CALL_ROWS = 200

# Where to find a row's levels and bins.
cdef struct RowCodes:
    const Table* table
    Py_ssize_t row

# One row, as the careful path sees it.
cdef struct Query:
    const double* values  # zero-padded
    RowCodes codes
    const double* base  # `Coefficients.base`, less the share of the row's gaps

cdef struct Band:
    Py_ssize_t row  # the first
    Py_ssize_t n_rows
    Py_ssize_t height  # the same, rounded up to whole tiles
    Py_ssize_t n_classes
    double* costs  # (n_classes, height)

# One value of a row that is mostly zeros.
cdef struct Entry:
    double value
    int32_t feature
    bint is_distant  # see DISTANT_COST

# See `find_label_lines`.
cdef struct LabelLine:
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
    # For bands, whose height is their rows in whole tiles:
    double* values  # (CHUNK, height)
    double* reading  # the same, for `view_rows`
    double* pieces  # half of that, for `look_ahead`
    double* band_costs  # (n_classes padded, height)
    double* carried  # two of the same, high and low; only for wide models
    LabelLine* label_lines  # (n_classes,)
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
        return least  # untiled rows are copied whole, which would take too much scratch
    return max(least, TILE_ROWS * n_features // (n_features + ROW_OVERHEAD_IN_FEATURES))


cdef inline Py_ssize_t height_of(Py_ssize_t n_rows) noexcept nogil:
    return round_down(n_rows + TILE_ROWS - 1, TILE_ROWS)


cdef inline Py_ssize_t band_rows(
    const Gaussians* gaussians, Py_ssize_t n_coded, Py_ssize_t n_rows
) noexcept nogil:
    """The height of the bands in a call on n rows, with so many categorical and binned features."""
    if n_rows <= TILE_ROWS:
        return TILE_ROWS
    cdef Py_ssize_t room = BAND_NUMBERS if n_rows > MOST_SHORT_CALL_ROWS else SHORT_BAND_NUMBERS
    cdef Py_ssize_t fitting = round_down(
        room // (gaussians.width + gaussians.n_classes + n_coded), TILE_ROWS)
    return max(min(fitting, height_of(n_rows), <Py_ssize_t>MOST_BAND_ROWS), <Py_ssize_t>TILE_ROWS)


cdef inline bint suits_tile(const Coefficients* model, Py_ssize_t n_rows) noexcept nogil:
    """Whether a tile is quicker. Only tiles use `model.gaps` and `model.sparse`."""
    return n_rows >= LEAST_TILE_ROWS and (
        n_rows >= TILE_ROWS or model.gaps != NULL or model.sparse != NULL
        or n_rows > most_untiled_rows(&model.gaussians))


cdef inline Span next_band(const Table* table, const Coefficients* model, Span rows) noexcept nogil:
    """The first band of these rows. It leaves out a last few that do not suit a tile."""
    cdef Py_ssize_t n_rows = min(
        rows.stop - rows.start, band_rows(&model.gaussians, model.levels.n_features, table.n_rows))
    if not suits_tile(model, n_rows % TILE_ROWS):
        n_rows = round_down(n_rows, TILE_ROWS)
    return Span(rows.start, rows.start + n_rows)


cdef inline double* take(
    Workspace* work, double* scratch, bint is_wanted, Py_ssize_t n
) noexcept nogil:
    cdef size_t start = <size_t>scratch + work.size * sizeof(double)
    work.size += n if is_wanted else 0
    return <double*>start


cdef inline Workspace carve_workspace(
    const Gaussians* gaussians, Route route, Py_ssize_t n_rows, double* scratch
) noexcept nogil:
    """Share out `scratch` for a call on so many rows. It is NULL if only the size is wanted."""
    cdef Py_ssize_t n_classes = padded(gaussians.n_classes), width = gaussians.width
    cdef bint tiled = route >= BY_TILE, screened = route >= BY_SCREEN
    cdef Py_ssize_t height = band_rows(gaussians, 0, n_rows) if tiled else 0
    cdef Py_ssize_t chunk = min(width, <Py_ssize_t>CHUNK) * height
    cdef Workspace work
    n_rows = 1 if tiled else n_rows  # beside a band, `work.row` holds only one doubtful row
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
    work.pieces = take(&work, scratch, tiled, chunk // 2)
    work.band_costs = take(&work, scratch, tiled, n_classes * height)
    work.carried = take(&work, scratch, tiled and needs_carry(gaussians), 2 * n_classes * TILE_ROWS)
    work.label_lines = <LabelLine*>take(
        &work, scratch, tiled, n_classes * sizeof(LabelLine) // sizeof(double))
    work.standard = <floats*>take(&work, scratch, screened, chunk)
    work.screen_sums = <floats*>take(&work, scratch, screened, n_classes * TILE_ROWS)
    work.block_sums = <floats*>take(&work, scratch, screened, n_classes * TILE_ROWS)
    work.group_costs = <floats*>take(&work, scratch, screened, (n_classes + PAD) * LANES)
    work.group_errors = <floats*>take(&work, scratch, screened, (n_classes + PAD) * LANES)
    work.marks = <Mark*>take(&work, scratch, screened, n_classes)
    work.chosen = <int32_t*>take(&work, scratch, screened, n_classes * LANES)  # two to a double
    work.refined = take(&work, scratch, screened, n_classes * FLOAT_LANES)
    return work


cdef Py_ssize_t predict_scratch(
    const Gaussians* gaussians, Route route, Py_ssize_t n_rows
) noexcept nogil:
    """The doubles of scratch for a call that takes this route, or one before it."""
    if route == BY_ENTRY:
        return carve_workspace(gaussians, BY_ENTRY, 1, NULL).size
    if n_rows < LEAST_TILE_ROWS:
        return carve_workspace(gaussians, BY_ROW, n_rows, NULL).size
    # The rows that tiles leave over use the same memory after them.
    return max(carve_workspace(gaussians, route, n_rows, NULL).size,
               carve_workspace(gaussians, BY_ROW, most_untiled_rows(gaussians), NULL).size)
