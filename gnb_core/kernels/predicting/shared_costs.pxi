# Sharing out the classes of a large model, when there are too few rows to keep the threads busy.
#
# Threads first fill an array with the quick costs, each for a span of classes. `predict` then takes
# its costs from there, as `Coefficients.shared_costs`. They have the bits that it would work out.
#
# Each row has room for a padded double per class. A screened tile's float32 sums fill half of its
# room, and its `Norms` start the other half, where even PAD classes leave enough.
#
# Uses: tables.pxd, scoring.pxd, floats.pxi, workspace.pxi, bounds.pxi, predict_row.pxi,
#   band_costs.pxi, screen_costs.pxi


cdef inline const double* shared_costs_at(const Coefficients* model, Py_ssize_t row) noexcept nogil:
    """The costs of the band or single row that starts here, in its own layout; or NULL."""
    if model.shared_costs == NULL:
        return NULL
    return model.shared_costs + row * padded(model.gaussians.n_classes)


cdef void share_costs(
    const Table* table, Span rows, Span classes, const Coefficients* model, double* shared,
    double* scratch,
) noexcept nogil:
    """Write some classes' costs for rows, cut up as by `predict`; with a screen, for one tile."""
    cdef Py_ssize_t stride = padded(model.gaussians.n_classes), first = classes.start
    cdef Py_ssize_t n = classes.stop - first, skipped = first * model.gaussians.width
    cdef Coefficients part = model[0]
    cdef GapCoefficients gaps
    cdef Workspace work
    cdef Norms norms
    cdef Span band
    part.gaussians.n_classes, part.base = n, model.base + first
    part.gaussians.mean = model.gaussians.mean + skipped
    part.half_precision = model.half_precision + skipped
    if model.gaps != NULL:
        gaps = GapCoefficients(model.gaps.log_term + skipped, model.gaps.base + first)
        part.gaps = &gaps

    if model.screen != NULL and rows.stop - rows.start == SCREEN_ROWS:
        work = carve_workspace(&part.gaussians, BY_SCREEN, TILE_ROWS, scratch)
        work.screen_sums = <floats*>(shared + rows.start * stride) + first * TILE_VECTORS
        find_screen_costs(table, rows.start, classes, model, &work, &norms)
        if first == 0:
            memcpy(shared + (rows.start + TILE_ROWS) * stride, &norms, sizeof(Norms))
        return
    work = carve_workspace(&part.gaussians, BY_TILE, table.n_rows, scratch)
    while suits_tile(model, rows.stop - rows.start):
        band = next_band(table, model, rows)
        work.band_costs = shared + band.start * stride + first * height_of(band.stop - band.start)
        find_band_costs(table, band, &part, &work)
        rows.start = band.stop
    if rows.start < rows.stop:
        work = carve_workspace(&part.gaussians, BY_ROW, rows.stop - rows.start, scratch)
        read_clamped_rows(table, rows, model, work.row)
        find_row_costs(
            &part, work.row, rows.stop - rows.start, shared + rows.start * stride + first, stride)
