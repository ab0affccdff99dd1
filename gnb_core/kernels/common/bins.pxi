# Finding the bins of a column's values.
#
# Uses: tables.pxd, vectors.pxi, reading.pxi

cdef enum:
    BINNED_AT_ONCE = 1024  # rows
    # Up to here, comparing vectors of rows with each edge beats a binary search for each row.
    MOST_COMPARED_EDGES = 16 * LANES
    COMPARED_VECTORS = 4
    COMPARED_ROWS = COMPARED_VECTORS * LANES


cdef inline void count_edges_below(
    const double* values, const double* edges, Py_ssize_t n_edges, int32_t* codes
) noexcept nogil:
    """`bin_of` for COMPARED_ROWS values."""
    cdef vec[COMPARED_VECTORS] x, below
    cdef double[COMPARED_ROWS] counts
    cdef Py_ssize_t i, v
    for v in range(COMPARED_VECTORS):
        x[v] = load(values + v * LANES)
        below[v] = if_equal(x[v], x[v], zero(), splat(-1.0))
    for i in range(n_edges):
        for v in range(COMPARED_VECTORS):
            below[v] = below[v] + if_less(splat(edges[i]), x[v], splat(1.0), zero())
    for v in range(COMPARED_VECTORS):
        store(counts + v * LANES, below[v])
    for i in range(COMPARED_ROWS):
        codes[i] = <int32_t>counts[i]


cdef void find_bins(
    const Table* table, const BinEdges* bins, Py_ssize_t j, Span rows, int32_t* codes
) noexcept nogil:
    """Write the codes of binned feature j in these rows."""
    cdef double[BINNED_AT_ONCE + PAD] values
    cdef BinEdges local = bins[0]  # stays in registers across the stores
    cdef Py_ssize_t i, n, first, n_edges = bins.starts[j + 1] - bins.starts[j]
    while rows.start < rows.stop:
        first, n = 0, min(rows.stop - rows.start, <Py_ssize_t>BINNED_AT_ONCE)
        copy_column(column_of(table, local.features[j]), Window(rows.start, n, 0, 1), values)
        while n_edges <= MOST_COMPARED_EDGES and n - first >= COMPARED_ROWS:
            count_edges_below(values + first, local.edges + local.starts[j], n_edges, codes + first)
            first += COMPARED_ROWS
        for i in range(first, n):
            codes[i] = bin_of(&local, j, values[i])
        rows.start, codes = rows.start + n, codes + n
