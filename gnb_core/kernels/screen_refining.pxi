# Refining: working out in float64 the few costs for which the screen's are too coarse.

cdef enum:
    # Efforts are counted in the time to screen one row for one class in float32.
    REFINING_EFFORT = 8  # one row's float64 cost for one class
    ROW_EFFORT = 4  # for each class, when a whole row is left to float64


cdef inline int count_rows(unsigned int rows) noexcept nogil:
    cdef int n = 0
    while rows:
        n, rows = n + 1, rows & (rows - 1)
    return n


cdef inline double weighted_distance(
    const double* row, const double* mean, const double* weight, Py_ssize_t width
) noexcept nogil:
    # Several sums at once hide the time that each addition takes.
    cdef vec[TILE_VECTORS] totals
    cdef Py_ssize_t j, at, whole = width & -TILE_ROWS
    cdef int v
    for v in range(TILE_VECTORS):
        totals[v] = zero()
    for j from 0 <= j < whole by TILE_ROWS:
        for v in range(TILE_VECTORS):
            at = j + v * LANES
            totals[v] = add_term(totals[v], load(row + at), load(mean + at), load(weight + at))
    for at from whole <= at < width by LANES:
        totals[0] = add_term(totals[0], load(row + at), load(mean + at), load(weight + at))
    for v in range(1, TILE_VECTORS):
        totals[0] = totals[0] + totals[v]
    return lane_sum(totals[0])


cdef inline Py_ssize_t choose(
    Choice* chosen, Py_ssize_t n, Py_ssize_t k, unsigned int rows
) noexcept nogil:
    """Add class k to the n chosen if it has any rows, without a branch. Returns the new n."""
    chosen[n] = Choice(k, rows)
    return n + (rows != 0)


cdef Py_ssize_t refine(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    Group* group, Py_ssize_t n_chosen,
) noexcept nogil:
    """Write to `work.refined` how far the chosen costs exceed the screen's least, and count them."""
    cdef Py_ssize_t c, i, k, n = 0, width = model.gaussians.width
    cdef double[2 * LANES] origins
    cdef unsigned int rows
    for i in range(2):
        store(origins + i * LANES, norms.squares[2 * group.v + i] + half_of(group.ranks.least, i))
    for c in range(n_chosen):
        k, rows = work.chosen[c].k, work.chosen[c].rows
        while rows:
            i = lowest_bit(rows)
            if not group.read >> i & 1:
                read_row(table, group.row + i, work.group_rows + i * width)
                group.read |= 1 << i
            work.refined[n] = model.base[k] - origins[i] + weighted_distance(
                work.group_rows + i * width, model.gaussians.mean + k * width,
                model.weight + k * width, width)
            n, rows = n + 1, rows & (rows - 1)
    return n


cdef Py_ssize_t settle_labels(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    Group* group,
) noexcept nogil:
    """Refine the classes that could win the contested rows, and return the effort that took."""
    cdef Py_ssize_t c, i, k, n = 0, n_chosen = 0, n_classes = model.gaussians.n_classes
    cdef unsigned int rows, contested = contested_rows(&group.ranks) & ~group.doubtful
    cdef double[FLOAT_LANES] least, second
    cdef float[FLOAT_LANES] winners
    rank_group(model, work, norms, group, True)
    for k in range(n_classes):
        n_chosen = choose(work.chosen, n_chosen, k, contested & ~lanes_less_floats(
            group.ranks.upper, work.group_costs[k] - work.group_errors[k]))
    for c in range(n_chosen):
        n += count_rows(work.chosen[c].rows)
    group.doubtful |= contested
    if REFINING_EFFORT * n > ROW_EFFORT * count_rows(contested) * n_classes:
        return 0
    refine(table, model, work, norms, group, n_chosen)

    memcpy(winners, &group.ranks.winner, sizeof(winners))
    for i in range(FLOAT_LANES):
        least[i] = second[i] = INFINITY
    n = 0
    for c in range(n_chosen):
        rows = work.chosen[c].rows
        while rows:
            i = lowest_bit(rows)
            winners[i] = work.chosen[c].k if work.refined[n] < least[i] else winners[i]
            second[i] = min(max(work.refined[n], least[i]), second[i])
            least[i] = min(work.refined[n], least[i])
            n, rows = n + 1, rows & (rows - 1)
    memcpy(&group.ranks.winner, winners, sizeof(winners))
    for i in range(FLOAT_LANES):
        if second[i] - least[i] > 2 * SCREEN_FLOOR and fabs(least[i]) < SCREEN_REACH:
            group.doubtful &= ~(1 << i)
    return REFINING_EFFORT * n
