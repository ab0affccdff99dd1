# From the screen's costs to labels, for a group of rows with one in each float32 lane.
#
# Each cost has an interval that its error bound gives. A label is sure if only one class's interval
# reaches down to the lowest upper end. Rounding the ends cannot swap them, so it needs no margin.

cdef enum:
    ALL_ROWS = (1 << FLOAT_LANES) - 1

cdef struct Ranks:
    floats least  # of the costs
    floats upper  # the lowest upper end of a cost's interval
    floats lower  # the lowest lower end
    floats second_lower
    floats winner  # the class of `lower`
    floats n_ranked  # so far, which is the next class's number

# FLOAT_LANES rows of a tile. A set of them is an integer with a bit for each.
cdef struct Group:
    Py_ssize_t row  # the first
    int v  # its place in the tile
    Ranks ranks
    unsigned int doubtful  # the rows that are left to float64


cdef inline Ranks no_ranks() noexcept nogil:
    cdef floats nothing = splat_floats(INFINITY)
    return Ranks(nothing, nothing, nothing, nothing, zero_floats(), zero_floats())


cdef inline void rank_class(Ranks* ranks, floats cost, floats error) noexcept nogil:
    cdef floats lower = cost - error
    ranks.least = minimum_floats(cost, ranks.least)
    ranks.upper = minimum_floats(cost + error, ranks.upper)
    ranks.winner = if_less_floats(lower, ranks.lower, ranks.n_ranked, ranks.winner)
    ranks.n_ranked += splat_floats(1)
    ranks.second_lower = minimum_floats(maximum_floats(lower, ranks.lower), ranks.second_lower)
    ranks.lower = minimum_floats(lower, ranks.lower)


cdef inline unsigned int contested_rows(const Ranks* ranks) noexcept nogil:
    """The rows that more than one class could win."""
    return ALL_ROWS & ~lanes_less_floats(ranks.upper, ranks.second_lower)


cdef inline unsigned int rows_out_of_reach(floats squares, floats least) noexcept nogil:
    """A NaN or an infinity is out of reach too."""
    return ALL_ROWS & ~lanes_less_floats(
        squares + maximum_floats(-least, least), splat_floats(SCREEN_REACH))


cdef inline void rank_group(
    const Coefficients* model, const Workspace* work, const Norms* norms, Group* group, bint keep
) noexcept nogil:
    """Rank the classes, and if asked `keep` their costs and bounds in the workspace."""
    cdef floats squares = squares_of(norms, group.v), cost, error
    cdef floats linear = root_of(squares) + splat_floats(LEAST_NORM)
    cdef floats quadratic = root_of(norms.fourths[group.v])
    cdef const floats* sums = work.screen_sums + group.v
    cdef const ScreenClass* classes = model.screen.classes
    cdef floats* costs = work.group_costs
    cdef floats* errors = work.group_errors
    cdef Ranks ranks = no_ranks()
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
    const Coefficients* model, const Workspace* work, Group* group
) noexcept nogil:
    """Pass the kept costs and bounds through the calibration curve, and rank them again."""
    cdef vec[2] least, least_error, cost, error
    cdef Ranks ranks = no_ranks()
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
    # An upper end beyond float32 may have been cut short.
    group.doubtful |= ALL_ROWS & ~lanes_less_floats(ranks.upper, splat_floats(FLT_MAX / 2))


# Refining: working out in float64 the few costs for which the screen's are too coarse.

cdef enum:
    # Efforts are counted in the time to screen one row for one class in float32.
    REFINING_EFFORT = 8  # one row's float64 cost for one class
    ROW_EFFORT = 4  # for each class, when a whole row is left to float64
    # Ranking a group again and listing its classes takes as long as screening so many terms.
    SETTLING_TERMS = 4096

# The costs of a group that are to be refined.
cdef struct Choice:
    Py_ssize_t size  # how many in all
    unsigned int rows  # those that have any
    (int32_t*)[FLOAT_LANES] classes  # for each row
    int32_t[FLOAT_LANES] lengths  # of those lists


cdef inline int count_rows(unsigned int rows) noexcept nogil:
    cdef int n = 0
    while rows:
        n, rows = n + 1, rows & (rows - 1)
    return n


cdef inline double quadratic_cost(
    const double* row, const double* mean, const double* half_precision, Py_ssize_t width
) noexcept nogil:
    # Several sums at once hide the time that each addition takes.
    cdef vec[TILE_VECTORS] totals
    cdef Py_ssize_t j, at, whole = width & -TILE_ROWS
    cdef int v
    for v in range(TILE_VECTORS):
        totals[v] = zero()
    j = 0
    while j < whole:
        for v in range(TILE_VECTORS):
            at = j + v * LANES
            totals[v] = add_term(
                totals[v], load(row + at), load(mean + at), load(half_precision + at))
        j += TILE_ROWS
    at = whole
    while at < width:
        totals[0] = add_term(totals[0], load(row + at), load(mean + at), load(half_precision + at))
        at += LANES
    for v in range(1, TILE_VECTORS):
        totals[0] = totals[0] + totals[v]
    return lane_sum(totals[0])


cdef inline Py_ssize_t mark(
    Mark* marks, Py_ssize_t n, Py_ssize_t k, unsigned int rows
) noexcept nogil:
    """Add class k to the n marks if it has any rows, without a branch. Returns the new n."""
    marks[n] = Mark(k, rows)
    return n + (rows != 0)


cdef inline void list_by_row(
    const Workspace* work, Py_ssize_t n_classes, Py_ssize_t n_marks, Choice* choice
) noexcept nogil:
    """Turn `work.marks` into a list of classes for each row."""
    cdef Py_ssize_t i, m
    cdef unsigned int rows
    memset(choice, 0, sizeof(Choice))
    for i in range(FLOAT_LANES):
        choice.classes[i] = work.chosen + i * n_classes
    for m in range(n_marks):
        rows = work.marks[m].rows
        choice.rows |= rows
        while rows:
            i = lowest_bit(rows)
            choice.classes[i][choice.lengths[i]] = work.marks[m].k
            choice.lengths[i] += 1
            choice.size += 1
            rows &= rows - 1


cdef void refine(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    const Group* group, const Choice* choice,
) noexcept nogil:
    """Write to `work.refined`, row by row, how far the chosen costs exceed the screen's least."""
    cdef Py_ssize_t c, i, k, width = model.gaussians.width
    cdef double* refined = work.refined
    cdef double[2 * LANES] origins
    cdef unsigned int rows = choice.rows
    # The screen's costs leave out |z|**2.
    for i in range(2):
        store(origins + i * LANES, norms.squares[2 * group.v + i] + half_of(group.ranks.least, i))
    while rows:
        i = lowest_bit(rows)
        read_clamped_row(table, group.row + i, model, work.row)
        for c in range(choice.lengths[i]):
            k = choice.classes[i][c]
            refined[c] = model.base[k] - origins[i] + quadratic_cost(
                work.row, model.gaussians.mean + k * width, model.half_precision + k * width, width)
        refined, rows = refined + choice.lengths[i], rows & (rows - 1)


cdef Py_ssize_t settle_labels(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    Group* group,
) noexcept nogil:
    """Refine the classes that could win the contested rows, and return the effort that took."""
    cdef Py_ssize_t c, i, k, n_marks = 0, n_classes = model.gaussians.n_classes
    cdef unsigned int contested = contested_rows(&group.ranks) & ~group.doubtful
    cdef const double* refined = work.refined
    cdef double least, second
    cdef float[FLOAT_LANES] winners
    cdef Choice choice
    rank_group(model, work, norms, group, True)  # again, as most groups need not keep their costs
    for k in range(n_classes):
        n_marks = mark(work.marks, n_marks, k, contested & ~lanes_less_floats(
            group.ranks.upper, work.group_costs[k] - work.group_errors[k]))
    list_by_row(work, n_classes, n_marks, &choice)
    group.doubtful |= contested  # until they are settled
    if REFINING_EFFORT * choice.size > ROW_EFFORT * count_rows(contested) * n_classes:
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
            group.doubtful &= ~(1 << i)
    memcpy(&group.ranks.winner, winners, sizeof(winners))
    return REFINING_EFFORT * choice.size + SETTLING_TERMS // model.gaussians.n_features


# Screening a tile: its costs, and then the results of one group of rows after another.

# What each screen saves over the next finer way, as a share of the effort of screening in float32.
cdef double INT16_SAVING = 0.5 if PAIR_INSTRUCTIONS == 1 else 0.35
cdef double FLOAT32_SAVING = 1
# Once refining a tile has taken this much of that effort, float64 would do its other rows sooner.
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


cdef inline Py_ssize_t write_labels(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    Group* group, const Output* out,
) noexcept nogil:
    """Write a group's labels, and return the effort that refining took."""
    cdef float[FLOAT_LANES] winners
    cdef Output local = out[0]  # stays in registers across the stores below
    cdef Py_ssize_t i, effort = 0
    if is_calibrated(model):  # which rules out refining; see `write_probabilities`
        group.doubtful |= contested_rows(&group.ranks)
    elif contested_rows(&group.ranks) & ~group.doubtful:
        effort = settle_labels(table, model, work, norms, group)
    memcpy(winners, &group.ranks.winner, sizeof(winners))
    for i in range(FLOAT_LANES):
        write_label(&local, group.row + i, <Py_ssize_t>winners[i])
    return effort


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
    cdef Group group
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
        effort += count_rows(group.doubtful) * n_classes * ROW_EFFORT
        if is_trial and effort > saving:
            break
    return effort <= saving
