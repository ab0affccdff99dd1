# From a ranked group's costs to labels.
#
# Uses: tables.pxd, scoring.pxd, floats.pxi, workspace.pxi, calibration.pxi, results.pxi,
#   screen_costs.pxi, screen_ranks.pxi, screen_refining.pxi


cdef Py_ssize_t settle_labels(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    RowGroup* group,
) noexcept nogil:
    """Refine the classes that could win the contested rows, and return the effort that took."""
    cdef Py_ssize_t c, i, k, n_marks = 0, n_classes = model.gaussians.n_classes
    cdef unsigned int contested = contested_rows(&group.ranks) & rows_not_in(group.doubtful)
    cdef const double* refined = work.refined
    cdef double least, second
    cdef float[FLOAT_LANES] winners
    cdef Choice choice
    rank_group(model, work, norms, group, True)  # again, as most groups need not keep their costs
    for k in range(n_classes):
        n_marks = mark(work.marks, n_marks, k, contested & rows_not_in(lanes_less_floats(
            group.ranks.upper, work.group_costs[k] - work.group_errors[k])))
    list_by_row(work, n_classes, n_marks, &choice)
    group.doubtful |= contested  # until they are settled
    if REFINING_EFFORT * choice.size > ROW_EFFORT * n_rows_in(contested) * n_classes:
        return 0
    refine(table, model, work, norms, group, &choice)

    memcpy(winners, &group.ranks.winner, sizeof(winners))
    for i in range(FLOAT_LANES):
        least = second = INFINITY
        for c in range(choice.lengths[i]):
            winners[i] = choice.classes[i][c] if refined[c] < least else winners[i]
            least, second = min(refined[c], least), min(max(refined[c], least), second)
        refined += choice.lengths[i]
        if fabs(least) < SCREEN_REACH and second - least > 2 * SCREEN_FLOOR:
            group.doubtful &= rows_not_in(1 << i)
    memcpy(&group.ranks.winner, winners, sizeof(winners))
    return REFINING_EFFORT * choice.size + SETTLING_TERMS // model.gaussians.n_features


cdef inline Py_ssize_t write_labels(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    RowGroup* group, const Output* out,
) noexcept nogil:
    """Write a group's labels, and return the effort that refining took."""
    cdef float[FLOAT_LANES] winners
    cdef Output local = out[0]  # stays in registers across the stores below
    cdef Py_ssize_t i, effort = 0
    if is_calibrated(model):  # a calibrated cost depends on the least, so cannot be refined alone
        group.doubtful |= contested_rows(&group.ranks)
    elif contested_rows(&group.ranks) & rows_not_in(group.doubtful):
        effort = settle_labels(table, model, work, norms, group)
    memcpy(winners, &group.ranks.winner, sizeof(winners))
    for i in range(FLOAT_LANES):
        write_label(&local, group.row + i, <Py_ssize_t>winners[i])
    return effort
