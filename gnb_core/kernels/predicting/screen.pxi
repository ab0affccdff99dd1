# Screening a tile: its costs, and then the results of one group of rows after another.
#
# Uses: tables.pxd, scoring.pxd, floats.pxi, workspace.pxi, calibration.pxi, screen_costs.pxi,
#   shared_costs.pxi, screen_ranks.pxi, screen_refining.pxi, screen_labels.pxi,
#   screen_probabilities.pxi

# What each screen saves over the next finer one, in the efforts of screen_refining.pxi.
cdef double INT16_SAVING = 0.5 if PAIR_INSTRUCTIONS == 1 else 0.35
cdef double FLOAT32_SAVING = 1
# Once refining has taken this effort per cost of a tile, float64 does its other rows sooner.
cdef double HOPELESS_EFFORT = 2
# Standardising the rows takes up what float32 saves on so many classes.
cdef double STANDARDISING_CLASSES = 6
# With fewer features a screen saves less, while refining takes hardly less time.
cdef double FULL_SAVING_FEATURES = 40


cdef inline double saving_of(const Coefficients* model) noexcept nogil:
    """The effort that the model's screen saves on one tile."""
    cdef double n_classes = model.gaussians.n_classes
    cdef double per_row = (INT16_SAVING * n_classes if model.screen.int16_pairs != NULL
                           else FLOAT32_SAVING * (n_classes - STANDARDISING_CLASSES))
    return SCREEN_ROWS * per_row * min(model.gaussians.n_features / FULL_SAVING_FEATURES, 1.0)


cdef bint screen_tile(
    const Table* table, Py_ssize_t row, const Coefficients* model, const Workspace* work,
    const Output* out, uint64_t* doubtful, bint is_trial,
) noexcept nogil:
    """Write the results of SCREEN_ROWS rows, and set a bit of `doubtful` for each that needs more.

    Returns false if that leaves more work than the screen saved. A trial stops right there.
    """
    cdef Py_ssize_t effort = 0, n_classes = model.gaussians.n_classes
    cdef double saving = saving_of(model)
    cdef Norms norms
    cdef RowGroup group
    cdef int v
    if model.shared_costs != NULL:
        memcpy(work.screen_sums, shared_costs_at(model, row),
               n_classes * SCREEN_ROWS * sizeof(float))
        memcpy(&norms, shared_costs_at(model, row + TILE_ROWS), sizeof(Norms))
    else:
        find_screen_costs(table, row, Span(0, n_classes), model, work, &norms)
    doubtful[0] = 0
    for v in range(TILE_VECTORS):
        group.row, group.v = row + v * FLOAT_LANES, v
        rank_group(model, work, &norms, &group, out.mode != LABEL or is_calibrated(model))
        if is_calibrated(model):
            calibrate_group(model, work, &group)
        if out.mode == LABEL:
            effort += write_labels(table, model, work, &norms, &group, out)
        elif effort > HOPELESS_EFFORT * SCREEN_ROWS * n_classes:
            group.doubtful = ALL_ROWS
        else:
            effort += write_probabilities(table, model, work, &norms, &group, out)
        doubtful[0] |= <uint64_t>group.doubtful << (v * FLOAT_LANES)
        effort += n_rows_in(group.doubtful) * n_classes * ROW_EFFORT
        if is_trial and effort > saving:
            break
    return effort <= saving
