# Reading a small window of a Table as doubles, whatever its type and layout.
#
# Uses: tables.pxd, vectors.pxi

ctypedef fused number:
    double
    float
    int64_t
    int32_t
    int16_t
    int8_t
    uint64_t
    uint32_t
    uint16_t
    uint8_t


cdef inline void widen_as(
    const number* _kind, const char* source, Py_ssize_t stride, Py_ssize_t n, double* out
) noexcept nogil:
    cdef number value
    cdef double[LANES] lanes
    cdef Py_ssize_t lane, i = 0
    # memcpy, since arrays may be unaligned. A constant stride lets the loop vectorise.
    if stride == sizeof(number) and number is not double:
        for i in range(n):
            memcpy(&value, source + i * sizeof(number), sizeof(number))
            out[i] = value
        return
    while i + LANES <= n and stride == sizeof(number):
        memcpy(out + i, source + i * stride, sizeof(vec))
        i += LANES
    while i + LANES <= n:
        for lane in range(LANES):
            memcpy(&value, source + (i + lane) * stride, sizeof(number))
            lanes[lane] = value
        store(out + i, load(lanes))
        i += LANES
    for i in range(i, n):
        memcpy(&value, source + i * stride, sizeof(number))
        out[i] = value


cdef inline void widen(
    Kind kind, const char* source, Py_ssize_t stride, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if kind == FLOAT64:
        widen_as(<double*>NULL, source, stride, n, out)
    elif kind == FLOAT32:
        widen_as(<float*>NULL, source, stride, n, out)
    elif kind == INT64:
        widen_as(<int64_t*>NULL, source, stride, n, out)
    elif kind == INT32:
        widen_as(<int32_t*>NULL, source, stride, n, out)
    elif kind == INT16:
        widen_as(<int16_t*>NULL, source, stride, n, out)
    elif kind == INT8:
        widen_as(<int8_t*>NULL, source, stride, n, out)
    elif kind == UINT64:
        widen_as(<uint64_t*>NULL, source, stride, n, out)
    elif kind == UINT32:
        widen_as(<uint32_t*>NULL, source, stride, n, out)
    elif kind == UINT16:
        widen_as(<uint16_t*>NULL, source, stride, n, out)
    else:
        widen_as(<uint8_t*>NULL, source, stride, n, out)
        # NumPy takes any byte but 0 for true.
        for i in range(n if kind == BOOL else 0):
            out[i] = min(out[i], 1.0)


cdef void blank_nulls(
    const uint8_t* valid, Py_ssize_t first_bit, Py_ssize_t n, double* out
) noexcept nogil:
    """Add NaN to the values whose bit is clear, and 0 to the rest, without a branch."""
    cdef double[2] addends = [NAN, 0.0]
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += addends[bit_at(valid, first_bit + i)]


# Where a window lies in memory, and fetching it ahead of time.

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


cdef inline bint is_contiguous(const Table* table, Window window) noexcept nogil:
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
    """List the window's pieces in `scratch`, which has room for one for every four values."""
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
    elif is_contiguous(table, window):
        end = list_pieces(corner_of(table, window), table.feature_stride,
                          window.n_rows * window.n_features, end)
    else:
        for i in range(window.n_rows):
            end = list_pieces(corner_of(table, window) + i * table.first.stride,
                              table.feature_stride, window.n_features, end)
    return Lookahead(<const char**>scratch, end)


# Reading a window by rows or by columns.

cdef struct RowView:
    const double* data
    Py_ssize_t stride


cdef inline void copy_column(Column column, Window window, double* out) noexcept nogil:
    cdef Py_ssize_t i, first_bit = column.first_bit + window.row
    if column.kind == BIT:
        for i in range(window.n_rows):
            out[i] = bit_at(column.data, first_bit + i)
    else:
        widen(column.kind, column.data + window.row * column.stride, column.stride,
              window.n_rows, out)
    if column.valid != NULL:
        blank_nulls(column.valid, first_bit, window.n_rows, out)


cdef inline void copy_columns(
    const Table* table, Window window, double* out, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(window.n_features):
        copy_column(column_of(table, window.feature + j), window, out + j * stride)


cdef inline const double* view_column(
    Column column, Window window, double* scratch
) noexcept nogil:
    """The window's rows of a column, in whole vectors: in place, or else in `scratch`."""
    if (
        column.kind == FLOAT64 and column.stride == sizeof(double) and column.valid == NULL
        and <size_t>column.data % sizeof(double) == 0 and window.n_rows % LANES == 0
    ):
        return <const double*>column.data + window.row
    copy_column(column, window, scratch)
    return scratch


cdef inline bint is_usable_in_place(const Table* table, Window window) noexcept nogil:
    """Whether an array's window holds doubles, with room to read whole vectors past its ends."""
    cdef Py_ssize_t stride = table.first.stride
    cdef Py_ssize_t spare_rows = table.n_rows - window.row - padded(window.n_rows)
    # Padding may read so many values past a row's end, so the spare rows must cover them.
    cdef Py_ssize_t overrun = window.feature + padded(window.n_features) - table.n_features
    return (
        table.first.kind == FLOAT64 and table.feature_stride == sizeof(double)
        and <size_t>corner_of(table, window) % sizeof(double) == 0 and stride % 8 == 0
        and spare_rows >= 0 and (overrun <= 0 or 8 * overrun <= spare_rows * stride))


cdef inline RowView view_rows(const Table* table, Window window, double* scratch) noexcept nogil:
    """The window of a row-major table: in place if it can be, or else in `scratch`.

    The caller may read whole vectors past the last row and feature, and ignores
    what it finds there.
    """
    cdef const char* corner = corner_of(table, window)
    cdef Py_ssize_t i, stride = table.first.stride
    if is_usable_in_place(table, window):
        return RowView(<const double*>corner, stride // 8)
    if is_contiguous(table, window):
        widen(table.first.kind, corner, table.feature_stride,
              window.n_rows * window.n_features, scratch)
        return RowView(scratch, window.n_features)
    for i in range(window.n_rows):
        widen(table.first.kind, corner + i * stride, table.feature_stride,
              window.n_features, scratch + i * padded(window.n_features))
    return RowView(scratch, padded(window.n_features))


cdef inline void transpose(
    const double** lines, Py_ssize_t length, double* out, Py_ssize_t stride, Lookahead* ahead
) noexcept nogil:
    """Transpose LANES lines in whole squares, so both sides need room for the overhang."""
    cdef vec[LANES] square
    cdef Py_ssize_t at, at_vector, i
    for at_vector in range(vectors_for(length)):
        at = at_vector * LANES
        if at % max(<int>LANES, 64 // LANES) == 0:
            fetch_piece(ahead)
        for i in range(LANES):
            square[i] = load(lines[i] + at)
        transpose_square(square)
        for i in range(LANES):
            store(out + (at + i) * stride, square[i])


cdef inline RowView read_rows(
    const Table* table, Window window, double* scratch, Lookahead* ahead
) noexcept nogil:
    """The window row by row. `scratch` has room for two padded windows."""
    cdef Py_ssize_t height = padded(window.n_rows), width = padded(window.n_features)
    cdef double* spare = scratch + height * width
    cdef (const double*)[LANES] lines
    cdef Py_ssize_t first, first_vector, j
    if is_row_major(table):
        return view_rows(table, window, scratch)
    for first_vector in range(vectors_for(window.n_features)):
        first = first_vector * LANES
        for j in range(LANES):
            lines[j] = spare + j * height
            if first + j < window.n_features:
                lines[j] = view_column(
                    column_of(table, window.feature + first + j), window, spare + j * height)
        transpose(lines, window.n_rows, scratch + first, width, ahead)
    return RowView(scratch, width)


cdef inline void copy_row(const Table* table, Window window, double* out) noexcept nogil:
    """Write a window of one row to `out`."""
    if table.columns == NULL:
        widen(table.first.kind, corner_of(table, window), table.feature_stride,
              window.n_features, out)
    else:
        copy_columns(table, window, out, 1)


cdef inline const double* view_row(
    const Table* table, Window window, double* scratch
) noexcept nogil:
    """A window of one row, in whole vectors: in place, or else in `scratch`."""
    if table.columns == NULL and is_usable_in_place(table, window):
        return <const double*>corner_of(table, window)
    copy_row(table, window, scratch)
    return scratch


cdef inline void copy_padded_row(const Table* table, Py_ssize_t row, double* out) noexcept nogil:
    """Write one row to `out`, zero-padded."""
    cdef Py_ssize_t j, j_vector, n = table.n_features
    cdef const char* start
    if n == 0:
        return
    memset(out + padded(n) - PAD, 0, PAD * sizeof(double))
    if table.columns != NULL or table.first.kind != FLOAT64 or table.feature_stride != 8:
        copy_row(table, Window(row, 1, 0, n), out)
        return
    # In whole vectors: loading one that was stored lane by lane makes the CPU wait.
    start = table.first.data + row * table.first.stride
    for j_vector in range(vectors_for(n)):
        j = j_vector * LANES
        store(out + j, load_first(start + j * sizeof(double), n - j))


cdef bint is_acceptable(const double* row, Py_ssize_t n, bint skip_gaps) noexcept nogil:
    """Whether the row holds no infinity, and no NaN unless gaps are skipped."""
    cdef Py_ssize_t j
    cdef bint refused = False
    for j in range(n):
        refused |= (fabs(row[j]) > DBL_MAX) | ((row[j] != row[j]) & (not skip_gaps))
    return not refused
