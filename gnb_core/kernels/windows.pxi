# Where a small window of a Table lies in memory, and fetching it ahead of time.

cdef enum:
    CACHE_LINE = 64
    PIECE = 4 * CACHE_LINE

cdef struct Window:
    Py_ssize_t row
    Py_ssize_t n_rows
    Py_ssize_t feature
    Py_ssize_t n_features

# The pieces of memory that hold the next window. The arithmetic on this one asks for
# them one by one, so that it overlaps with the wait for memory.
cdef struct Lookahead:
    const char** next
    const char** end


cdef inline Column column_of(const Table* table, Py_ssize_t feature) noexcept nogil:
    if table.columns != NULL:
        return table.columns[feature]
    cdef Column column = table.first
    column.data += feature * table.feature_stride
    return column


cdef inline const char* corner_of(const Table* table, Window window) noexcept nogil:
    return column_of(table, window.feature).data + window.row * table.first.stride


cdef inline bint is_one_run(const Table* table, Window window) noexcept nogil:
    """Whether each row of the window starts where the one before ends."""
    return table.first.stride == window.n_features * table.feature_stride


cdef inline void fetch_piece(Lookahead* ahead) noexcept nogil:
    cdef int line
    if ahead.next != ahead.end:
        for line in range(PIECE // CACHE_LINE):
            prefetch(ahead.next[0] + line * CACHE_LINE)
        ahead.next += 1


cdef inline const char** list_pieces(
    const char* start, Py_ssize_t stride, Py_ssize_t n, const char** out
) noexcept nogil:
    """List the pieces that hold n values, unless those lie too far apart to be worth it."""
    # The first cache line is mostly there already, shared with the values before.
    cdef const char* piece = start + CACHE_LINE - 1
    if 0 < stride <= 2 * sizeof(double):
        while piece < start + n * stride + CACHE_LINE - 1:
            out[0] = piece
            out, piece = out + 1, piece + PIECE
    return out


cdef inline Lookahead look_ahead(
    const Table* table, Window window, double* scratch
) noexcept nogil:
    """List the window's pieces in `scratch`, which has room for the window."""
    cdef const char** end = <const char**>scratch
    cdef Column column
    cdef Py_ssize_t i
    if window.n_rows <= 0:
        pass
    elif not is_row_major(table):
        for i in range(window.n_features):
            column = column_of(table, window.feature + i)
            end = list_pieces(
                column.data + window.row * column.stride, column.stride, window.n_rows, end)
    elif is_one_run(table, window):
        end = list_pieces(corner_of(table, window), table.feature_stride,
                          window.n_rows * window.n_features, end)
    else:
        for i in range(window.n_rows):
            end = list_pieces(corner_of(table, window) + i * table.first.stride,
                              table.feature_stride, window.n_features, end)
    return Lookahead(<const char**>scratch, end)
