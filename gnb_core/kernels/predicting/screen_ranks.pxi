# Ranking the screen's costs, for a group of rows with one in each float32 lane.
#
# Each cost has an interval that its error bound gives. A label is sure if only one class's interval
# reaches down to the lowest upper end. Rounding the ends cannot swap them, so it needs no margin.
#
# Uses: scoring.pxd, vectors.pxi, floats.pxi, workspace.pxi, calibration.pxi, screen_costs.pxi

# A set of a group's rows is an integer with a bit for each, as `lanes_less_floats` gives.
cdef enum:
    ALL_ROWS = (1 << FLOAT_LANES) - 1

cdef struct GroupRanks:
    floats least  # of the costs
    floats upper  # the lowest upper end of a cost's interval
    floats lower  # the lowest lower end
    floats second_lower
    floats winner  # the class of `lower`
    floats n_ranked  # so far, which is the next class's number

# FLOAT_LANES rows of a tile.
cdef struct RowGroup:
    Py_ssize_t row  # the first
    int v  # its place in the tile
    GroupRanks ranks
    unsigned int doubtful  # the rows that are left to float64


cdef inline unsigned int rows_not_in(unsigned int rows) noexcept nogil:
    return ALL_ROWS & ~rows


cdef inline int n_rows_in(unsigned int rows) noexcept nogil:
    cdef int n = 0
    while rows:
        n, rows = n + 1, without_lowest_bit(rows)
    return n


cdef inline GroupRanks no_ranks() noexcept nogil:
    cdef floats nothing = splat_floats(INFINITY)
    return GroupRanks(nothing, nothing, nothing, nothing, zero_floats(), zero_floats())


cdef inline void rank_class(GroupRanks* ranks, floats cost, floats error) noexcept nogil:
    cdef floats lower = cost - error
    ranks.least = minimum_floats(cost, ranks.least)
    ranks.upper = minimum_floats(cost + error, ranks.upper)
    ranks.winner = if_less_floats(lower, ranks.lower, ranks.n_ranked, ranks.winner)
    ranks.n_ranked += splat_floats(1)
    ranks.second_lower = minimum_floats(maximum_floats(lower, ranks.lower), ranks.second_lower)
    ranks.lower = minimum_floats(lower, ranks.lower)


cdef inline unsigned int contested_rows(const GroupRanks* ranks) noexcept nogil:
    """The rows that more than one class could win."""
    return rows_not_in(lanes_less_floats(ranks.upper, ranks.second_lower))


cdef inline unsigned int rows_out_of_reach(floats squares, floats least) noexcept nogil:
    """A NaN or an infinity is out of reach too."""
    return rows_not_in(lanes_less_floats(
        squares + maximum_floats(-least, least), splat_floats(SCREEN_REACH)))


cdef inline void rank_group(
    const Coefficients* model, const Workspace* work, const Norms* norms, RowGroup* group, bint keep
) noexcept nogil:
    """Rank the classes, and if asked `keep` their costs and bounds in the workspace."""
    cdef floats squares = squares_of(norms, group.v), cost, error
    cdef floats linear = root_of(squares) + splat_floats(LEAST_NORM)
    cdef floats quadratic = root_of(norms.fourths[group.v])
    cdef const floats* sums = work.screen_sums + group.v
    cdef const ScreenClass* classes = model.screen.classes
    cdef floats* costs = work.group_costs
    cdef floats* errors = work.group_errors
    cdef GroupRanks ranks = no_ranks()
    cdef Py_ssize_t k
    for k in range(model.gaussians.n_classes):
        error = multiply_add_floats(
            linear, splat_floats(classes[k].linear_error), splat_floats(classes[k].fixed_error))
        error = multiply_add_floats(quadratic, splat_floats(classes[k].quadratic_error), error)
        cost = sums[k * TILE_VECTORS] + splat_floats(classes[k].base)
        rank_class(&ranks, cost, error)
        if keep:
            costs[k], errors[k] = cost, error
    group.ranks, group.doubtful = ranks, rows_out_of_reach(squares, ranks.least)


cdef inline void calibrate_class(
    const Coefficients* model, const Workspace* work, Py_ssize_t k, vec* cost, vec* error
) noexcept nogil:
    """Turn a deficit and its bound into a calibrated cost and its bound."""
    if work.has_label_lines:
        cost[0] = on_line(work.label_lines[k], cost[0])
        error[0] *= work.label_lines[k].slope
    else:
        error[0] = error[0] * model.calibration.power / (
            maximum(cost[0] - error[0], zero()) + model.calibration.scale)
        cost[0] = calibrated_cost(
            model, cost[0], calibrated_base(splat(model.base[k]), splat(model.calibration.bias[k])))
    # Both are about to be rounded to float32, where they must stay finite.
    cost[0] = minimum(cost[0], splat(FLT_MAX))
    error[0] = minimum(
        error[0] + (error[0] + magnitude(cost[0])) * FLOAT_ROUNDOFF + SCREEN_FLOOR, splat(FLT_MAX))


cdef void calibrate_group(
    const Coefficients* model, const Workspace* work, RowGroup* group
) noexcept nogil:
    """Pass the kept costs and bounds through the calibration curve, and rank them again."""
    cdef vec[2] least, least_error, cost, error
    cdef GroupRanks ranks = no_ranks()
    cdef Py_ssize_t k
    cdef int half
    # A deficit also has the error of the least cost, which lies between the lowest ends.
    for half in range(2):
        least[half] = half_of(group.ranks.least, half)
        least_error[half] = 2 * FLOAT_ROUNDOFF * magnitude(least[half]) + half_of(maximum_floats(
            group.ranks.upper - group.ranks.least, group.ranks.least - group.ranks.lower), half)
    for k in range(model.gaussians.n_classes):
        for half in range(2):
            cost[half] = half_of(work.group_costs[k], half) - least[half]
            error[half] = half_of(work.group_errors[k], half) + least_error[half]
            calibrate_class(model, work, k, cost + half, error + half)
        work.group_costs[k] = joined(cost[0], cost[1])
        work.group_errors[k] = joined(error[0], error[1])
        rank_class(&ranks, work.group_costs[k], work.group_errors[k])
    group.ranks = ranks
    # `calibrate_class` caps costs at FLT_MAX, so an upper end near that may be too low.
    group.doubtful |= rows_not_in(lanes_less_floats(ranks.upper, splat_floats(FLT_MAX / 2)))
