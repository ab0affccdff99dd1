# Reading a value outside a model's bounds as the nearer bound.
#
# Bins need none of this: the scorer moves the edges that lie outside the bounds out of reach.


cdef inline vec clamped(vec x, vec low, vec high) noexcept nogil:
    """NaN and infinities stay as they are, so that they still show in the sums."""
    return if_less(magnitude(x), splat(INFINITY), minimum(maximum(x, low), high), x)


cdef inline double clamped_value(const Coefficients* model, Py_ssize_t j, double x) noexcept nogil:
    if model.bounds == NULL:
        return x
    return first_lane(
        clamped(splat(x), splat(model.bounds[j]), splat(model.bounds[model.gaussians.width + j])))


cdef inline void clamp_row(const Coefficients* model, double* row) noexcept nogil:
    cdef const double* lows = model.bounds
    cdef Py_ssize_t j, j_vector, width = model.gaussians.width
    for j_vector in range(vectors_for(model.gaussians.n_features) if lows != NULL else 0):
        j = j_vector * LANES
        store(row + j, clamped(load(row + j), load(lows + j), load(lows + width + j)))


cdef inline void read_clamped_row(
    const Table* table, Py_ssize_t row, const Coefficients* model, double* out
) noexcept nogil:
    read_row(table, row, out)
    clamp_row(model, out)


cdef inline void read_clamped_rows(
    const Table* table, Span rows, const Coefficients* model, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows.stop - rows.start):
        read_clamped_row(table, rows.start + i, model, out + i * model.gaussians.width)


cdef void clamp_window(const Coefficients* model, Window window, double* values) noexcept nogil:
    """Clamp a band's values, which lie feature by feature."""
    cdef Py_ssize_t j, _tile, n_tiles = height_of(window.n_rows) // TILE_ROWS
    cdef vec low, high
    cdef int v
    for j in range(window.feature, window.feature + window.n_features):
        low, high = splat(model.bounds[j]), splat(model.bounds[model.gaussians.width + j])
        for _tile in range(n_tiles):
            for v in range(TILE_VECTORS):
                store(values + v * LANES, clamped(load(values + v * LANES), low, high))
            values += TILE_ROWS
