# Reading a small window of a Table as doubles, whatever its type and layout.

cdef struct Lines:
    const double* data
    Py_ssize_t stride


cdef inline void copy_column(Column column, Window window, double* out) noexcept nogil:
    cdef Py_ssize_t i, first_bit = column.first_bit + window.row
    if column.kind == BIT:
        for i in range(window.n_rows):
            out[i] = bit_at(<const uint8_t*>column.data, first_bit + i)
    else:
        widen(column.kind, column.data + window.row * column.stride, column.stride,
              window.n_rows, out)
    if column.valid != NULL:
        blank_nulls(column.valid, first_bit, window.n_rows, out)


cdef inline void copy_columns(
    const Table* table, Window window, double* out, Py_ssize_t stride, Lookahead* ahead
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(window.n_features):
        if j % 2 == 0:
            fetch_piece(ahead)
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
    cdef Py_ssize_t overrun = window.feature + padded(window.n_features) - table.n_features
    return (
        table.first.kind == FLOAT64 and table.feature_stride == sizeof(double)
        and (<size_t>corner_of(table, window) | <size_t>stride) % sizeof(double) == 0
        and spare_rows >= 0 and (overrun <= 0 or 8 * overrun <= spare_rows * stride))


cdef inline Lines view_rows(const Table* table, Window window, double* scratch) noexcept nogil:
    """The window of a row-major table: in place if it can be, or else in `scratch`.

    The caller may read whole vectors past the last row and feature, and ignores
    what it finds there.
    """
    cdef const char* corner = corner_of(table, window)
    cdef Py_ssize_t i, stride = table.first.stride
    if is_usable_in_place(table, window):
        return Lines(<const double*>corner, stride // 8)
    if is_one_run(table, window):
        widen(table.first.kind, corner, table.feature_stride,
              window.n_rows * window.n_features, scratch)
        return Lines(scratch, window.n_features)
    for i in range(window.n_rows):
        widen(table.first.kind, corner + i * stride, table.feature_stride,
              window.n_features, scratch + i * padded(window.n_features))
    return Lines(scratch, padded(window.n_features))


cdef inline void transpose(
    const double** lines, Py_ssize_t length, double* out, Py_ssize_t stride, Lookahead* ahead
) noexcept nogil:
    """Transpose LANES lines in whole squares, so both sides need room for the overhang."""
    cdef vec[LANES] square
    cdef Py_ssize_t at, i
    for at from 0 <= at < length by LANES:
        if at % max(<int>LANES, 64 // LANES) == 0:
            fetch_piece(ahead)
        for i in range(LANES):
            square[i] = load(lines[i] + at)
        transpose_square(square)
        for i in range(LANES):
            store(out + (at + i) * stride, square[i])


cdef inline void read_columns(
    const Table* table, Window window, double* out, Py_ssize_t stride, double* scratch,
    Lookahead* ahead,
) noexcept nogil:
    """Write the window to `out`, one feature every `stride` doubles."""
    cdef (const double*)[LANES] lines
    cdef Py_ssize_t first, i
    if not is_row_major(table):
        copy_columns(table, window, out, stride, ahead)
        return
    cdef Lines rows = view_rows(table, window, scratch)
    for first from 0 <= first < window.n_rows by LANES:
        for i in range(LANES):
            lines[i] = rows.data + (first + i) * rows.stride
        transpose(lines, window.n_features, out + first, stride, ahead)


cdef inline Lines read_rows(
    const Table* table, Window window, double* scratch, Lookahead* ahead
) noexcept nogil:
    """The window row by row. `scratch` has room for two padded windows."""
    cdef Py_ssize_t height = padded(window.n_rows), width = padded(window.n_features)
    cdef double* spare = scratch + height * width
    cdef (const double*)[LANES] lines
    cdef Py_ssize_t first, j
    if is_row_major(table):
        return view_rows(table, window, scratch)
    for first from 0 <= first < window.n_features by LANES:
        for j in range(LANES):
            lines[j] = spare + j * height
            if first + j < window.n_features:
                lines[j] = view_column(
                    column_of(table, window.feature + first + j), window, spare + j * height)
        transpose(lines, window.n_rows, scratch + first, width, ahead)
    return Lines(scratch, width)


cdef inline void copy_row(const Table* table, Window window, double* out) noexcept nogil:
    """Write a window of one row to `out`."""
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    if table.columns == NULL:
        widen(table.first.kind, corner_of(table, window), table.feature_stride,
              window.n_features, out)
    else:
        copy_columns(table, window, out, 1, &nothing)


cdef inline const double* view_row(
    const Table* table, Window window, double* scratch
) noexcept nogil:
    """A window of one row, in whole vectors: in place, or else in `scratch`."""
    if table.columns == NULL and is_usable_in_place(table, window):
        return <const double*>corner_of(table, window)
    copy_row(table, window, scratch)
    return scratch


cdef inline void read_row(const Table* table, Py_ssize_t row, double* out) noexcept nogil:
    """Write one row to `out`, zero-padded."""
    cdef Py_ssize_t j, n = table.n_features
    cdef const char* start
    if n == 0:
        return
    memset(out + padded(n) - PAD, 0, PAD * sizeof(double))
    if table.columns != NULL or table.first.kind != FLOAT64 or table.feature_stride != 8:
        copy_row(table, Window(row, 1, 0, n), out)
        return
    # In whole vectors: loading one that was stored lane by lane makes the CPU wait.
    start = table.first.data + row * table.first.stride
    for j from 0 <= j < n by LANES:
        store(out + j, load_first(start + j * sizeof(double), n - j))


cdef bint is_acceptable(const double* row, Py_ssize_t n, bint skip_gaps) noexcept nogil:
    """Whether the row holds no infinity, and no NaN unless gaps are skipped."""
    cdef Py_ssize_t j
    cdef bint refused = False
    for j in range(n):
        refused |= (fabs(row[j]) > DBL_MAX) | ((row[j] != row[j]) & (not skip_gaps))
    return not refused
