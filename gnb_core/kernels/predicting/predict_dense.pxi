# Predicting dense rows: the route that each row takes.
#
#   predict
#   |- screen_tile          with a screen: whole tiles in int16 or float32     screen.pxi
#   |    the rows that it leaves in doubt go to predict_band, or if few to predict_doubtful_row
#   |- predict_band         whole tiles in float64, rows along the lanes       band_*.pxi
#   |    '- predict_doubtful_row, where the error bound is too wide
#   |         |- predict_entries   if the row is mostly zeros                  predict_sparse.pxi
#   |         '- predict_values    otherwise, or if that is too coarse
#   '- predict_values       the rows left over, features along the lanes       predict_row.pxi
#        '- find_exact_deficits, where the error bound is too wide             careful.pxi
#
# Sparse input starts at `predict_sparse`, which tries `predict_entries` and then `predict_values`.
#
# Uses: tables.pxd, scoring.pxd, workspace.pxi, bounds.pxi, calibration.pxi, levels.pxi,
#   predict_row.pxi, predict_sparse.pxi, band_costs.pxi, band_results.pxi, screen_costs.pxi,
#   shared_costs.pxi, screen_ranks.pxi, screen.pxi


cdef bint predict_doubtful_row(
    const Table* table, Py_ssize_t row, const Coefficients* model, const Workspace* work,
    const Output* out,
) noexcept nogil:
    cdef RowCodes codes = RowCodes(table, row)
    cdef Py_ssize_t n_entries
    read_clamped_row(table, row, model, work.row)
    if model.sparse != NULL:
        n_entries = list_nonzeros(model, work)
        if n_entries >= 0 and predict_entries(model, work, n_entries, codes, out, row):
            return True
    return predict_values(model, work, codes, out, row, NULL)


cdef bint predict_band(
    const Table* table, Span rows, Py_ssize_t last_row, const Coefficients* model,
    const Workspace* work, const Output* out, const double* known_costs,
) noexcept nogil:
    cdef Py_ssize_t i, n_rows = rows.stop - rows.start
    cdef Band band = Band(rows.start, n_rows, height_of(n_rows), model.gaussians.n_classes,
                          work.band_costs)
    cdef double[MOST_BAND_ROWS] doubtful
    cdef bint doubt
    if known_costs != NULL:
        memcpy(band.costs, known_costs, band.n_classes * band.height * sizeof(double))
    else:
        find_band_costs(table, rows, model, work)
    if model.levels.n_features:
        add_band_levels(model, table, band, (
            work.values if known_costs == NULL and table.n_features <= CHUNK else NULL))
    # Constant arguments give each case a loop of its own.
    if out.mode == LABEL:
        doubt = finish_band(model, work, out[0], band, last_row, doubtful, LABEL)
    elif out.mode == PROBA:
        doubt = finish_band(model, work, out[0], band, last_row, doubtful, PROBA)
    else:
        doubt = finish_band(model, work, out[0], band, last_row, doubtful, out.mode)
    for i in range(n_rows if doubt else 0):
        if doubtful[i] and not predict_doubtful_row(table, rows.start + i, model, work, out):
            return False
    return True


cdef bint redo_doubtful_rows(
    const Table* table, Span rows, unsigned int doubtful, const Coefficients* model,
    const Workspace* work, const Output* out,
) noexcept nogil:
    """Predict in float64 those of a tile's rows whose bit the screen set in `doubtful`."""
    cdef Py_ssize_t i, n_doubtful = n_rows_in(doubtful)
    if n_doubtful >= LEAST_TILE_ROWS:
        return predict_band(table, rows, rows.stop, model, work, out, NULL)
    for i in range(TILE_ROWS if n_doubtful else 0):
        if doubtful >> i & 1 and not predict_doubtful_row(table, rows.start + i, model, work, out):
            return False
    return True


cdef inline Workspace tile_workspace(
    const Coefficients* model, Py_ssize_t n_rows, const Output* out, double* scratch
) noexcept nogil:
    cdef Workspace work = carve_workspace(
        &model.gaussians, BY_TILE if model.screen == NULL else BY_SCREEN, n_rows, scratch)
    work.has_label_lines = (
        out.mode == LABEL and is_calibrated(model) and find_label_lines(model, work.label_lines))
    return work


cdef bint screen_pays(
    const Table* table, Py_ssize_t row, const Coefficients* model, const Output* out,
    double* scratch,
) noexcept nogil:
    """Whether the screen saves time on the tile that starts here. It may leave `out` half done."""
    cdef Workspace work = tile_workspace(model, SCREEN_ROWS, out, scratch)
    cdef uint64_t doubtful
    return screen_tile(table, row, model, &work, out, &doubtful, True)


cdef bint predict_tiles(
    const Table* table, Span* rows, const Coefficients* model, const Output* out, double* scratch
) noexcept nogil:
    """Predict as many of the rows as fill tiles, and take them off the span."""
    cdef Workspace work = tile_workspace(model, table.n_rows, out, scratch)
    cdef Coefficients screened = model[0]
    cdef uint64_t doubtful  # a bit for each row
    cdef uint64_t one_tile = (<uint64_t>1 << TILE_ROWS) - 1
    cdef int _half
    cdef Span band
    # Once a screen costs more than it saves, the rest of the span takes the next finer one, if any.
    while screened.screen != NULL and rows.stop - rows.start >= SCREEN_ROWS:
        if not screen_tile(table, rows.start, &screened, &work, out, &doubtful, False):
            screened.screen = screened.screen.finer
        for _half in range(2):
            band = Span(rows.start, rows.start + TILE_ROWS)
            if not redo_doubtful_rows(table, band, doubtful & one_tile, model, &work, out):
                return False
            rows.start, doubtful = band.stop, doubtful >> TILE_ROWS
    while suits_tile(model, rows.stop - rows.start):
        band = next_band(table, model, rows[0])
        if not predict_band(table, band, rows.stop, model, &work, out,
                            shared_costs_at(model, rows.start)):
            return False
        rows.start = band.stop
    return True


cdef bint predict_rows(
    const Table* table, Span rows, const Coefficients* model, const Output* out, double* scratch
) noexcept nogil:
    cdef Py_ssize_t row, n_rows = rows.stop - rows.start, stride = padded(model.gaussians.n_classes)
    cdef Workspace work = carve_workspace(&model.gaussians, BY_ROW, n_rows, scratch)
    cdef const double* costs = shared_costs_at(model, rows.start)
    read_clamped_rows(table, rows, model, work.row)
    if costs == NULL:
        find_row_costs(model, work.row, n_rows, work.row_costs, stride)
        costs = work.row_costs
    for row in range(rows.start, rows.stop):
        if not predict_values(model, &work, RowCodes(table, row), out, row, costs):
            return False
        work.row, costs = work.row + model.gaussians.width, costs + stride
    return True


cdef bint predict(
    const Table* table, Span rows, const Coefficients* model, const Output* out,
    double* scratch,
) noexcept nogil:
    """Predict a span of rows, unless one holds a value that is not allowed."""
    if suits_tile(model, rows.stop - rows.start):
        if not predict_tiles(table, &rows, model, out, scratch):
            return False
    if rows.stop - rows.start != 1:
        return rows.start == rows.stop or predict_rows(table, rows, model, out, scratch)
    cdef Workspace work = carve_workspace(&model.gaussians, BY_ROW, 1, scratch)
    read_clamped_row(table, rows.start, model, work.row)
    return predict_values(model, &work, RowCodes(table, rows.start), out, rows.start,
                          shared_costs_at(model, rows.start))
