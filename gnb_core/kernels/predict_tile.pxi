# Predicting a batch, a tile of rows at a time, with rows along the lanes.

cdef enum:
    TILE_VECTORS = 4
    TILE_ROWS = TILE_VECTORS * LANES
    # As many classes as leave registers for a tile's values and two coefficients.
    CLASS_BLOCK = REGISTERS // 8
    # Fewer rows than this are quicker one by one.
    LEAST_TILE_ROWS = TILE_ROWS // 4 + 1
    LOOKAHEAD_VALUES = 2048

cdef struct Tile:
    double* values  # (CHUNK, TILE_ROWS)
    double* costs  # (n_classes padded, TILE_ROWS)
    Lookahead ahead
    Py_ssize_t fetch_period  # steps from one piece to the next


cdef inline void add_block_costs(
    const Coefficients* model, Tile* tile, Window window, Py_ssize_t first_class,
    int n_classes, int n_vectors, bint skip_gaps,
) noexcept nogil:
    """Add the window's features to the costs of a few classes, held in registers."""
    cdef vec[CLASS_BLOCK][TILE_VECTORS] totals
    cdef vec mean, scale, before, log_term = zero()
    cdef Py_ssize_t j, at, wait = 1, width = model.gaussians.width
    cdef Lookahead ahead = tile.ahead
    cdef double* costs
    cdef int c, v
    for c in range(n_classes):
        for v in range(TILE_VECTORS):
            totals[c][v] = zero()
    for j in range(window.n_features):
        wait -= 1
        if wait == 0:
            fetch_piece(&ahead)
            wait = tile.fetch_period
        for c in range(n_classes):
            at = (first_class + c) * width + window.feature + j
            mean, scale = splat(model.gaussians.mean[at]), splat(model.scale[at])
            if skip_gaps:
                log_term = splat(model.log_term[at])
            for v in range(n_vectors):
                totals[c][v] = add_term(
                    totals[c][v], load(tile.values + j * TILE_ROWS + v * LANES),
                    mean, scale, log_term, skip_gaps)
    tile.ahead = ahead
    for c in range(n_classes):
        for v in range(TILE_VECTORS):
            costs = tile.costs + (first_class + c) * TILE_ROWS + v * LANES
            before = load(costs) if window.feature else splat(model.base[first_class + c])
            store(costs, before + totals[c][v])


cdef inline void add_tile_costs(
    const Coefficients* model, Tile* tile, Window window, int n_vectors, bint skip_gaps
) noexcept nogil:
    cdef Py_ssize_t k = 0, n_classes = model.gaussians.n_classes
    cdef Py_ssize_t n_blocks = (n_classes + CLASS_BLOCK - 1) // CLASS_BLOCK
    tile.fetch_period = max(
        1, n_blocks * window.n_features // max(1, tile.ahead.end - tile.ahead.next))
    while k + CLASS_BLOCK <= n_classes:
        add_block_costs(model, tile, window, k, CLASS_BLOCK, n_vectors, skip_gaps)
        k += CLASS_BLOCK
    if CLASS_BLOCK > 2 and k + 2 <= n_classes:
        add_block_costs(model, tile, window, k, 2, n_vectors, skip_gaps)
        k += 2
    if k < n_classes:
        add_block_costs(model, tile, window, k, 1, n_vectors, skip_gaps)


cdef inline void write_tile(
    const Output* out, const double* results, Py_ssize_t n_classes, Span rows,
    Py_ssize_t last_row, double* scratch,
) noexcept nogil:
    """Transpose a tile's results into the output. Rows before `last_row` are ours."""
    cdef vec[LANES] square
    cdef Py_ssize_t row, k, i
    cdef double* target
    cdef bint in_place
    for row from rows.start <= row < rows.stop by LANES:
        in_place = out.item_size == sizeof(double) and row + 2 * LANES <= last_row
        target = <double*>out.data + row * n_classes if in_place else scratch
        # The last classes go first: their overhang is then overwritten by the next row.
        k = (n_classes - 1) & -LANES
        while k >= 0:
            for i in range(LANES):
                square[i] = load(results + (k + i) * TILE_ROWS + row - rows.start)
            transpose_square(square)
            for i in range(LANES):
                store(target + i * n_classes + k, square[i])
            k -= LANES
        if not in_place:
            write_values(out, row * n_classes, scratch,
                         min(rows.stop - row, <Py_ssize_t>LANES) * n_classes)


cdef inline bint finish_tile(
    const Coefficients* model, double* costs, const Output* out, Span rows,
    Py_ssize_t last_row, double* doubtful, double* scratch, Mode mode,
) noexcept nogil:
    """Write a tile's quick results. Marks the doubtful rows, and says if there are any."""
    cdef vec[TILE_VECTORS] least, second, winner, total
    cdef vec cost, doubt, any_doubt = zero()
    cdef double[TILE_ROWS] winners
    cdef Py_ssize_t i, k, n_classes = model.gaussians.n_classes
    cdef Output local = out[0]  # stays in registers across the stores below
    cdef double* at
    cdef int v
    for v in range(TILE_VECTORS):
        least[v] = second[v] = splat(INFINITY)
        winner[v] = total[v] = zero()
    for k in range(n_classes):
        for v in range(TILE_VECTORS):
            cost = load(costs + k * TILE_ROWS + v * LANES)
            if mode == LABEL:
                winner[v] = if_less(cost, least[v], splat(k), winner[v])
            second[v] = minimum(maximum(cost, least[v]), second[v])
            least[v] = minimum(cost, least[v])
    for v in range(TILE_VECTORS):
        doubt = is_doubtful(least[v], second[v], relative_error(&model.gaussians), mode)
        store(doubtful + v * LANES, doubt)
        any_doubt = any_doubt + doubt

    if mode == LABEL:
        for v in range(TILE_VECTORS):
            store(winners + v * LANES, winner[v])
        for i in range(rows.stop - rows.start):
            write_label(&local, rows.start + i, <Py_ssize_t>winners[i])
        return lane_sum(any_doubt) > 0
    if mode != JOINT:
        for k in range(n_classes):
            for v in range(TILE_VECTORS):
                total[v] = total[v] + weigh(costs + k * TILE_ROWS + v * LANES, least[v], mode)
        for v in range(TILE_VECTORS):
            total[v] = normaliser(total[v], mode)
    for k in range(n_classes):
        for v in range(TILE_VECTORS):
            at = costs + k * TILE_ROWS + v * LANES
            store(at, result_of(load(at), least[v], total[v], mode))
    write_tile(&local, costs, n_classes, rows, last_row, scratch)
    return lane_sum(any_doubt) > 0


cdef inline Py_ssize_t chunk_size(const Gaussians* gaussians) noexcept nogil:
    return min(gaussians.width, <Py_ssize_t>CHUNK) * TILE_ROWS


cdef inline Py_ssize_t row_scratch(const Gaussians* gaussians) noexcept nogil:
    return gaussians.width + padded(gaussians.n_classes)


cdef Py_ssize_t predict_scratch(const Gaussians* gaussians, Py_ssize_t n_rows) noexcept nogil:
    if n_rows < LEAST_TILE_ROWS:
        return row_scratch(gaussians)
    return (row_scratch(gaussians) + 3 * chunk_size(gaussians)
            + (TILE_ROWS + PAD) * padded(gaussians.n_classes) + PAD)


cdef inline Py_ssize_t even_chunk(Py_ssize_t n_features) noexcept nogil:
    """Up to CHUNK features. A short last window would leave no time to fetch the next."""
    if n_features <= CHUNK:
        return n_features
    return padded((n_features - 1) // ((n_features - 1) // CHUNK + 1) + 1)


cdef inline Window upcoming(const Table* table, Window window, Py_ssize_t step) noexcept nogil:
    """What to fetch while working on this window."""
    window.feature += step
    if window.feature >= table.n_features:
        # The narrower a tile, the sooner it is done, and the further ahead we must look.
        window.row += TILE_ROWS * (1 + LOOKAHEAD_VALUES // (TILE_ROWS * padded(table.n_features)))
        window.feature = 0
    window.n_rows = min(table.n_rows - window.row, <Py_ssize_t>TILE_ROWS)
    window.n_features = min(table.n_features - window.feature, step)
    return window


cdef inline bint predict_tile(
    const Table* table, Span rows, Py_ssize_t last_row, const Coefficients* model,
    const Output* out, double* scratch,
) noexcept nogil:
    cdef Py_ssize_t i, j, chunk = chunk_size(&model.gaussians)
    cdef Py_ssize_t step = even_chunk(table.n_features)
    cdef double[TILE_ROWS] doubtful
    cdef bint doubt
    cdef Window window
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    cdef Tile tile
    tile.values = scratch + row_scratch(&model.gaussians)
    tile.costs = tile.values + 3 * chunk
    cdef double* staging = tile.costs + TILE_ROWS * padded(model.gaussians.n_classes)

    for j from 0 <= j < table.n_features by step:
        window = Window(rows.start, rows.stop - rows.start, j, min(table.n_features - j, step))
        tile.ahead = look_ahead(table, upcoming(table, window, step), tile.values + 2 * chunk)
        # With few classes, the costs alone take too little time to hide the fetching.
        read_columns(table, window, tile.values, TILE_ROWS, tile.values + chunk,
                     &tile.ahead if model.gaussians.n_classes < 6 else &nothing)
        if window.n_rows < TILE_ROWS:
            # What lies in the spare lanes could be subnormal, and so slow.
            for i from 0 <= i < window.n_features * TILE_ROWS by LANES:
                store(tile.values + i,
                      first_lanes(load(tile.values + i), window.n_rows - i % TILE_ROWS))
        # Here and below, constant arguments give each case a loop of its own.
        if model.log_term != NULL:
            add_tile_costs(model, &tile, window, TILE_VECTORS, True)
        elif window.n_rows <= TILE_ROWS // 2:
            add_tile_costs(model, &tile, window, TILE_VECTORS // 2, False)
        else:
            add_tile_costs(model, &tile, window, TILE_VECTORS, False)

    if out.mode == LABEL:
        doubt = finish_tile(model, tile.costs, out, rows, last_row, doubtful, staging, LABEL)
    elif out.mode == PROBA:
        doubt = finish_tile(model, tile.costs, out, rows, last_row, doubtful, staging, PROBA)
    else:
        doubt = finish_tile(
            model, tile.costs, out, rows, last_row, doubtful, staging, out.mode)
    if doubt:
        for i in range(rows.stop - rows.start):
            if doubtful[i] and not predict_row(table, rows.start + i, model, out, scratch):
                return False
    return True


cdef bint predict(
    const Table* table, Span rows, const Coefficients* model, const Output* out,
    double* scratch,
) noexcept nogil:
    """Predict a span of rows, unless one holds a value that is not allowed."""
    cdef Py_ssize_t stop, row = rows.start
    while rows.stop - row >= LEAST_TILE_ROWS:
        stop = min(row + TILE_ROWS, rows.stop)
        if not predict_tile(table, Span(row, stop), rows.stop, model, out, scratch):
            return False
        row = stop
    while row < rows.stop:
        if not predict_row(table, row, model, out, scratch):
            return False
        row += 1
    return True
