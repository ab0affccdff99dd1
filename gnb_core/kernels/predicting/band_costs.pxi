# The costs of a band of rows, with rows along the lanes.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, floats.pxi, pairs.pxi, reading.pxi, workspace.pxi,
#   bounds.pxi, predict_row.pxi

cdef enum:
    # As many classes as leave registers for a tile's values and two coefficients.
    CLASS_BLOCK = REGISTERS // 8
    # A table of so few values is likely to be in a cache, and is not fetched ahead.
    MOST_CACHED_VALUES = 1 << 19
    # With fewer classes the sums end too soon, so the next window is fetched while reading too.
    LEAST_CLASSES_TO_HIDE_FETCHING = 6
    # Wider rows are long enough for the CPU to follow each of them.
    WIDEST_ROW_FETCHED_WHOLE = 512

# The costs are in float64, or else they are the screen's; see screen_costs.pxi.
ctypedef fused cost_vector:
    vec
    floats
    ints

# One window of a band, and the coefficients from its first feature on.
cdef struct Sweep:
    const void* values  # (n_features, n_tiles, TILE_VECTORS) vectors
    Py_ssize_t n_tiles  # 1 for the screen
    Py_ssize_t n_features
    const void* first  # (n_classes, width): means, or the screen's quadratic ones or pairs
    const void* second  # the same: half precisions, or the screen's linear coefficients
    const double* log_term  # the same; only with gaps
    const floats* row_steps  # (TILE_VECTORS,); only for pairs
    const float* class_steps  # (n_classes,); the same
    Py_ssize_t n_classes
    Py_ssize_t width
    const void* base  # what the costs start from; NULL to add to them
    void* costs  # (n_classes, n_tiles, TILE_VECTORS) vectors
    Lookahead ahead
    Py_ssize_t fetch_period  # steps from one piece to the next; 0 without any


cdef inline cost_vector broadcast(
    const cost_vector* _kind, const void* numbers, Py_ssize_t at
) noexcept nogil:
    if cost_vector is vec:
        return splat((<const double*>numbers)[at])
    elif cost_vector is floats:
        return splat_floats((<const float*>numbers)[at])
    else:
        return splat_ints((<const uint32_t*>numbers)[at])


cdef inline cost_vector no_cost(const cost_vector* _kind) noexcept nogil:
    if cost_vector is vec:
        return zero()
    elif cost_vector is floats:
        return zero_floats()
    else:
        return splat_ints(0)


cdef inline cost_vector add_tile_term(
    cost_vector total, cost_vector x, cost_vector first, cost_vector second, const double* log_term
) noexcept nogil:
    if cost_vector is ints:
        return add_pairs(total, x, first)
    elif cost_vector is floats:
        return multiply_add_floats(multiply_add_floats(first, x, second), x, total)
    elif log_term != NULL:
        return total + if_present(x, add_term(splat(log_term[0]), x, first, second))
    else:
        return add_term(total, x, first, second)


cdef inline void add_total(
    const cost_vector* kind, const Sweep* sweep, Py_ssize_t k, Py_ssize_t v, cost_vector total
) noexcept nogil:
    cdef Py_ssize_t at = k * sweep.n_tiles * TILE_VECTORS + v
    if cost_vector is ints:
        add_total(<floats*>NULL, sweep, k, v, <floats>(
            ints_to_floats(total) * sweep.row_steps[v] * splat_floats(sweep.class_steps[k])))
    elif sweep.base == NULL:
        (<cost_vector*>sweep.costs)[at] += total
    else:
        (<cost_vector*>sweep.costs)[at] = total + broadcast(kind, sweep.base, k)


cdef inline void sweep_block(
    const cost_vector* kind, Sweep* given, Py_ssize_t first_class, int n_classes, int n_vectors,
    bint is_one_tile, bint has_gaps,
) noexcept nogil:
    """Add the window's features to the costs of a few classes, a tile's being held in registers."""
    cdef cost_vector[CLASS_BLOCK * TILE_VECTORS] totals
    cdef Sweep sweep = given[0]  # stays in registers across the stores
    cdef const cost_vector* values
    cdef cost_vector[TILE_VECTORS] x
    cdef cost_vector first, second
    cdef Py_ssize_t j, at, tile, wait = 1
    cdef double log_term = 0
    cdef int c, v
    if is_one_tile:
        sweep.n_tiles = 1  # a constant lets the compiler drop the loop
    for tile in range(sweep.n_tiles):
        values = <const cost_vector*>sweep.values + tile * TILE_VECTORS
        for c in range(n_classes * TILE_VECTORS):
            totals[c] = no_cost(kind)
        for j in range(sweep.n_features):
            wait -= 1
            if wait == 0:
                fetch_piece(&sweep.ahead)
                wait = sweep.fetch_period
            for v in range(n_vectors):
                if cost_vector is vec:
                    x[v] = held(values[v])
                else:
                    x[v] = values[v]
            for c in range(n_classes):
                at = (first_class + c) * sweep.width + j
                first, second = broadcast(kind, sweep.first, at), broadcast(kind, sweep.second, at)
                if has_gaps:
                    log_term = sweep.log_term[at]
                for v in range(n_vectors):
                    totals[c * TILE_VECTORS + v] = add_tile_term(
                        totals[c * TILE_VECTORS + v], x[v], first, second,
                        &log_term if has_gaps else NULL)
            values += sweep.n_tiles * TILE_VECTORS
        for c in range(n_classes):
            for v in range(TILE_VECTORS):
                add_total(kind, &sweep, first_class + c, tile * TILE_VECTORS + v,
                          totals[c * TILE_VECTORS + v])
    given.ahead.next = sweep.ahead.next


cdef inline void pace_fetching(Sweep* sweep, Py_ssize_t n_features) noexcept nogil:
    """Spread the pieces of `sweep.ahead` over the sweeps of so many features."""
    cdef Py_ssize_t n_blocks = sweep.n_tiles * ((sweep.n_classes + CLASS_BLOCK - 1) // CLASS_BLOCK)
    cdef Py_ssize_t n_pieces = sweep.ahead.end - sweep.ahead.next
    sweep.fetch_period = max(1, n_blocks * n_features // n_pieces) if n_pieces else 0


cdef inline void sweep_classes(
    const cost_vector* kind, Sweep* sweep, int n_vectors, bint is_one_tile, bint has_gaps
) noexcept nogil:
    cdef Py_ssize_t k = 0
    while k + CLASS_BLOCK <= sweep.n_classes:
        sweep_block(kind, sweep, k, CLASS_BLOCK, n_vectors, is_one_tile, has_gaps)
        k += CLASS_BLOCK
    if CLASS_BLOCK > 2 and k + 2 <= sweep.n_classes:
        sweep_block(kind, sweep, k, 2, n_vectors, is_one_tile, has_gaps)
        k += 2
    if k < sweep.n_classes:
        sweep_block(kind, sweep, k, 1, n_vectors, is_one_tile, has_gaps)


cdef inline Py_ssize_t even_chunk(Py_ssize_t n_features) noexcept nogil:
    """Features per window: up to CHUNK, shared evenly, as a short one prefetches little."""
    if n_features <= CHUNK:
        return n_features
    return padded((n_features - 1) // ((n_features - 1) // CHUNK + 1) + 1)


cdef inline Window next_window(
    const Table* table, Window window, Py_ssize_t step, Py_ssize_t height
) noexcept nogil:
    """What to fetch while working on this window."""
    cdef Py_ssize_t first, last, width = table.n_features
    if is_row_major(table) and step < width <= WIDEST_ROW_FETCHED_WHOLE:
        # Memory is quickest in order, so each window fetches its share of the next band's rows.
        first = window.row + height + height * window.feature // width
        last = window.row + height + height * (window.feature + window.n_features) // width
        return Window(first, min(last, table.n_rows) - first, 0, width)
    window.feature += step
    if window.feature >= table.n_features:
        window.row, window.feature = window.row + height, 0
    window.n_rows = min(table.n_rows - window.row, height)
    window.n_features = min(table.n_features - window.feature, step)
    return window


cdef inline void turn_rows(
    RowView rows, Window window, const double* bounds, Py_ssize_t width, double* values,
    Lookahead* ahead,
) noexcept nogil:
    """Transpose rows into lanes: two features at a time, for a cache line's worth of rows.

    The loop waits for its loads and stores, so clamping costs least here.
    """
    cdef Py_ssize_t j, i = 0, height = height_of(window.n_rows)
    cdef Py_ssize_t next_row = rows.stride if LANES > 1 else 1  # one lane loads no pair of features
    cdef vec[TILE_VECTORS] first, second
    cdef vec even_rows, odd_rows
    cdef const double* at
    cdef double* out
    cdef int v, n_vectors = min(PAD // LANES, <int>TILE_VECTORS)
    while i < window.n_rows:
        out = values + i
        for j in range(0, window.n_features, 2):
            if j % PAD == 0:
                fetch_piece(ahead)
            for v in range(n_vectors):
                at = rows.data + (i + v * LANES) * rows.stride + j
                even_rows = load_pairs(at, 2 * rows.stride)
                odd_rows = load_pairs(at + next_row, 2 * rows.stride)
                first[v] = clamped_feature(
                    bounds, width, window.feature + j, even_part(even_rows, odd_rows, 0))
                second[v] = clamped_feature(
                    bounds, width, window.feature + j + 1, odd_part(even_rows, odd_rows, 0))
            for v in range(n_vectors):
                store(out + v * LANES, first[v])
            for v in range(n_vectors):
                store(out + height + v * LANES, second[v])
            out += 2 * height
        i += n_vectors * LANES


cdef void read_window(
    const Table* table, Window window, const Coefficients* model, const Workspace* work,
    Lookahead* ahead,
) noexcept nogil:
    """Write the window to `work.values`, with zeros for the rows that its last tile lacks."""
    cdef Py_ssize_t i, j, v, height = height_of(window.n_rows)
    if not is_row_major(table):
        copy_columns(table, window, work.values, height)
        if model.bounds != NULL:
            clamp_window(model, window, work.values)
    elif model.bounds == NULL:  # a constant NULL gives a loop without the clamp
        turn_rows(view_rows(table, window, work.reading), window, NULL, 0, work.values, ahead)
    else:
        turn_rows(view_rows(table, window, work.reading), window, model.bounds,
                  model.gaussians.width, work.values, ahead)
    for j in range(window.n_features if window.n_rows < height else 0):
        for v in range(TILE_VECTORS):
            i = height - TILE_ROWS + v * LANES
            store(work.values + j * height + i,
                  first_lanes(load(work.values + j * height + i), window.n_rows - i))


cdef void carry_costs(const Workspace* work, Py_ssize_t n, bint first, bint last) noexcept nogil:
    """Move a band's n costs into double-double totals, and after the last window move them back."""
    cdef Py_ssize_t i, i_vector
    cdef Pair total
    for i_vector in range(vectors_for(n)):
        i = i_vector * LANES
        total = pair(load(work.band_costs + i), zero())
        if not first:
            total = accumulated(pair(load(work.carried + i), load(work.carried + n + i)), total)
        store(work.carried + i, total.high)
        store(work.carried + n + i, total.low)
        store(work.band_costs + i, rounded(total) if last else zero())


cdef void find_band_costs(
    const Table* table, Span rows, const Coefficients* model, const Workspace* work
) noexcept nogil:
    """Fill in `work.band_costs`, without levels. Gaps give NaN, unless the model has `gaps`."""
    cdef Py_ssize_t j = 0, n_windows = 0, step = even_chunk(table.n_features)
    cdef Py_ssize_t height = height_of(rows.stop - rows.start)
    cdef bint is_last = False, has_gaps = False
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    cdef Window window
    cdef Sweep sweep
    sweep.values, sweep.costs, sweep.ahead = work.values, work.band_costs, nothing
    sweep.n_classes, sweep.width = model.gaussians.n_classes, model.gaussians.width
    sweep.n_tiles = height // TILE_ROWS
    while not is_last:
        window = Window(rows.start, rows.stop - rows.start, j, min(table.n_features - j, step))
        if table.n_rows * table.n_features > MOST_CACHED_VALUES:
            sweep.ahead = look_ahead(table, next_window(table, window, step, height), work.pieces)
        if table.n_features:
            read_window(table, window, model, work, (
                &sweep.ahead if sweep.n_classes < LEAST_CLASSES_TO_HIDE_FETCHING else &nothing))
        if model.gaps != NULL and not has_gaps:
            has_gaps = may_hold_nan(work.values, window.n_features * height, TILE_VECTORS)
            if has_gaps and j > 0:
                j = n_windows = 0  # the windows so far started from the wrong base
                continue

        pace_fetching(&sweep, window.n_features)
        sweep.n_features = window.n_features
        sweep.first, sweep.second = model.gaussians.mean + j, model.half_precision + j
        sweep.base = NULL if j > 0 else model.gaps.base if has_gaps else model.base
        # Constant arguments give each case a loop of its own.
        if has_gaps:
            sweep.log_term = model.gaps.log_term + j
            sweep_classes(<vec*>NULL, &sweep, TILE_VECTORS, False, True)
        elif window.n_rows <= TILE_ROWS // 2:
            sweep_classes(<vec*>NULL, &sweep, TILE_VECTORS // 2, True, False)
        elif sweep.n_tiles == 1:
            sweep_classes(<vec*>NULL, &sweep, TILE_VECTORS, True, False)
        else:
            sweep_classes(<vec*>NULL, &sweep, TILE_VECTORS, False, False)

        j, n_windows = j + step, n_windows + 1
        is_last = j >= table.n_features
        if needs_carry(&model.gaussians) and (is_last or n_windows % CHUNKS_PER_CARRY == 0):
            carry_costs(work, sweep.n_classes * height, n_windows <= CHUNKS_PER_CARRY, is_last)
