# Input as the kernels read it. The runtime and the kernels share these declarations.

from libc.stdint cimport int32_t, uint8_t

cdef enum:
    # Rows of model arrays are zero-padded to a multiple of the widest vector.
    PAD = 8
    # Tasks start at multiples of this many rows, so a row is in the same tile on any thread count.
    ROW_BLOCK = 32

cdef enum Kind:
    FLOAT64, FLOAT32, INT64, INT32, INT16, INT8, UINT64, UINT32, UINT16, UINT8, BIT, BOOL

cdef struct Column:
    const char* data
    Py_ssize_t stride  # bytes from one row to the next
    Kind kind
    const uint8_t* valid  # Arrow's bitmap of non-null values, or NULL
    Py_ssize_t first_bit  # where row 0 lies in `valid`, and in `data` for BIT

# Dense input, read in place: a strided array, or separate columns.
cdef struct Table:
    Py_ssize_t n_rows
    Py_ssize_t n_features
    Column first  # an array's first column
    Py_ssize_t feature_stride  # bytes from one of an array's columns to the next
    const Column* columns  # NULL for an array
    # The categorical features, if any. Feature j has level `codes[j * code_stride + i]` in row i.
    const int32_t* codes
    Py_ssize_t code_stride

# Compressed sparse rows, with checked, ascending and distinct columns.
cdef struct SparseTable:
    const Py_ssize_t* starts
    const Py_ssize_t* columns
    const double* values

cdef struct Span:
    Py_ssize_t start
    Py_ssize_t stop

# The numeric features whose values also count as levels.
cdef struct BinEdges:
    Py_ssize_t n_features
    const Py_ssize_t* features  # their positions among the numeric ones
    const Py_ssize_t* starts  # (n_features + 1,): where each one's edges begin
    const double* edges  # rising, and then one number that may be read


cdef inline int32_t bin_of(const BinEdges* bins, Py_ssize_t j, double value) noexcept nogil:
    """How many of binned feature j's edges lie below the value; or -1 for a gap."""
    cdef const double* edges = bins.edges + bins.starts[j]
    cdef Py_ssize_t half, below = 0, n = bins.starts[j + 1] - bins.starts[j]
    while n > 1:
        half = n // 2
        below += half * (edges[below + half - 1] < value)
        n -= half
    return below + n * (edges[below] < value) if value == value else -1


cdef inline Py_ssize_t round_down(Py_ssize_t n, Py_ssize_t power_of_two) noexcept nogil:
    return n & -power_of_two


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return round_down(n + PAD - 1, PAD)


cdef inline Py_ssize_t size_of(Kind kind) noexcept nogil:
    if kind == FLOAT64 or kind == INT64 or kind == UINT64:
        return 8
    if kind == FLOAT32 or kind == INT32 or kind == UINT32:
        return 4
    return 2 if kind == INT16 or kind == UINT16 else 1


cdef inline bint bit_at(const void* bits, Py_ssize_t i) noexcept nogil:
    return (<const uint8_t*>bits)[i >> 3] >> (i & 7) & 1


cdef inline bint is_row_major(const Table* table) noexcept nogil:
    """Whether the table is best read along its rows."""
    cdef Py_ssize_t down = table.first.stride, across = table.feature_stride
    if table.columns != NULL:
        return False
    return table.n_rows == 1 or max(across, -across) <= max(down, -down)
