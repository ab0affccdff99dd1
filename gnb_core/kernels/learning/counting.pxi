# Categorical and binned features: the weight in each cell (a level and a label), and its logarithm.
#
# Uses: tables.pxd, learning.pxd, vectors.pxi

cdef enum:
    COUNTED_AT_ONCE = 1024  # rows
    # Up to here, comparing vectors of rows with each cell beats adding row by row.
    MOST_COMPARED_CELLS = 2 * LANES + 2
    # A cell gets up to so many separate sums, if each has so many rows; see `histogram`.
    MOST_TURNS = 16
    ROWS_FOR_A_TURN = 64


cdef inline void find_cells(
    const CodedRows* coded, Py_ssize_t first, Py_ssize_t n, uint32_t* cells
) noexcept nogil:
    """Number the cells by level, and then by label."""
    cdef uint32_t n_labels = coded.n_labels
    cdef const int32_t* labels = coded.labels + first
    cdef const int32_t* codes = coded.codes
    cdef Py_ssize_t i
    if codes == NULL:
        memcpy(cells, labels, n * sizeof(int32_t))
        return
    for i in range(n):
        cells[i] = (codes[first + i] + 1) * n_labels + labels[i]


cdef inline void count_by_comparing(
    const uint32_t* cells, uint32_t n, uint32_t n_cells, double* sums
) noexcept nogil:
    cdef uint32_t count, cell = 0, n_counted = 0
    cdef Py_ssize_t i
    while n_counted < n and cell < n_cells:
        count = 0
        for i in range(n):
            count += cells[i] == cell
        sums[cell] += count
        cell, n_counted = cell + 1, n_counted + count


cdef void histogram(const CodedRows* coded, Span rows, double* out) noexcept nogil:
    """Write the rows' weight in each cell, as plain sums. For features with few cells."""
    cdef double[MOST_HISTOGRAM_CELLS] sums
    cdef uint32_t[COUNTED_AT_ONCE] cells
    cdef Py_ssize_t i, n, first, cell, n_cells = coded.n_levels * coded.n_labels
    cdef const double* weights = coded.weights
    cdef bint compares = weights == NULL and n_cells <= MOST_COMPARED_CELLS
    # Rows take turns among several sums, so that none waits for the one before.
    cdef uint32_t turn, n_turns = 1
    while not compares and n_turns < MOST_TURNS and 2 * n_turns * n_cells <= min(
        <Py_ssize_t>MOST_HISTOGRAM_CELLS, (rows.stop - rows.start) // ROWS_FOR_A_TURN
    ):
        n_turns *= 2
    memset(sums, 0, n_cells * n_turns * sizeof(double))
    while rows.start < rows.stop:
        first, n = rows.start, min(rows.stop - rows.start, <Py_ssize_t>COUNTED_AT_ONCE)
        rows.start += n
        find_cells(coded, first, n, cells)
        if compares:
            count_by_comparing(cells, n, n_cells, sums)
            continue
        for turn in range(<uint32_t>n):
            cells[turn] = cells[turn] * n_turns + (turn & (n_turns - 1))  # turn % n_turns
        for i in range(n):
            sums[cells[i]] += weights[first + i] if weights != NULL else 1
    for cell in range(n_cells):
        out[cell] = 0
        for turn in range(n_turns):
            out[cell] += sums[cell * n_turns + turn]


cdef void to_shares_and_costs(
    double* parts, double* wholes, Py_ssize_t n, double weight
) noexcept nogil:
    """Replace each part by part / whole, and each whole by -weight log(part / whole).

    This works in whole vectors, so zeros in the padding stay zeros. No quotient can overflow.
    """
    cdef vec part, whole, x, y, least = splat(DBL_MIN)
    cdef Py_ssize_t i, i_vector
    for i_vector in range(vectors_for(n)):
        i = i_vector * LANES
        part, whole = load(parts + i), load(wholes + i)
        store(parts + i, part / if_less(zero(), whole, whole, least))
        y = maximum(part, least)
        x = maximum(whole, y)
        store(wholes + i, weight * log_over(
            mantissa_of(x) / mantissa_of(y), exponent_of(y) - exponent_of(x)))
