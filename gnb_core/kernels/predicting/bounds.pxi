# Reading a value outside a model's bounds as the nearer bound.
#
# Bins need none of this: the scorer moves the edges that lie outside the bounds out of reach.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, reading.pxi, workspace.pxi


cdef inline vec clamped(vec x, vec low, vec high) noexcept nogil:
    """NaN and infinities stay as they are, so that they still show in the sums."""
    return minimum(high, maximum(low, x)) + if_equal(magnitude(x), splat(INFINITY), x, zero())


cdef inline vec clamped_feature(
    const double* bounds, Py_ssize_t width, Py_ssize_t j, vec x
) noexcept nogil:
    """Values of feature j, given `Coefficients.bounds`."""
    return x if bounds == NULL else clamped(x, splat(bounds[j]), splat(bounds[width + j]))


cdef inline double clamped_value(const Coefficients* model, Py_ssize_t j, double x) noexcept nogil:
    return first_lane(clamped_feature(model.bounds, model.gaussians.width, j, splat(x)))


cdef inline void clamp_row(const Coefficients* model, double* row) noexcept nogil:
    cdef const double* lows = model.bounds
    cdef Py_ssize_t j, j_vector, width = model.gaussians.width
    for j_vector in range(vectors_for(model.gaussians.n_features) if lows != NULL else 0):
        j = j_vector * LANES
        store(row + j, clamped(load(row + j), load(lows + j), load(lows + width + j)))


cdef inline void read_clamped_row(
    const Table* table, Py_ssize_t row, const Coefficients* model, double* out
) noexcept nogil:
    copy_padded_row(table, row, out)
    clamp_row(model, out)


cdef inline void read_clamped_rows(
    const Table* table, Span rows, const Coefficients* model, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows.stop - rows.start):
        read_clamped_row(table, rows.start + i, model, out + i * model.gaussians.width)


cdef void clamp_window(const Coefficients* model, Window window, double* values) noexcept nogil:
    """Clamp a band's values, which lie feature by feature."""
    cdef Py_ssize_t j, _vector, n_vectors = height_of(window.n_rows) // LANES
    cdef vec low, high
    for j in range(window.feature, window.feature + window.n_features):
        low, high = splat(model.bounds[j]), splat(model.bounds[model.gaussians.width + j])
        for _vector in range(n_vectors):
            store(values, clamped(load(values), low, high))
            values += LANES
