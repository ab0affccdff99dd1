# Refining: working out in float64 the few costs for which the screen's are too coarse.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, floats.pxi, workspace.pxi, bounds.pxi,
#   predict_row.pxi, screen_costs.pxi, screen_ranks.pxi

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


cdef inline double quadratic_cost(
    const double* row, const double* mean, const double* half_precision, Py_ssize_t width
) noexcept nogil:
    # Several sums at once hide the time that each addition takes.
    cdef vec[TILE_VECTORS] totals
    cdef Py_ssize_t j, at, whole = round_down(width, TILE_ROWS)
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
            rows = without_lowest_bit(rows)


cdef void refine(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    const RowGroup* group, const Choice* choice,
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
        refined, rows = refined + choice.lengths[i], without_lowest_bit(rows)
