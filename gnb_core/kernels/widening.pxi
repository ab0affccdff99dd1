# Turning stored numbers and nulls into doubles.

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


cdef inline bint bit_at(const uint8_t* bitmap, Py_ssize_t i) noexcept nogil:
    return (bitmap[i >> 3] >> (i & 7)) & 1


cdef void blank_nulls(
    const uint8_t* valid, Py_ssize_t first_bit, Py_ssize_t n, double* out
) noexcept nogil:
    """Write NaN over the values whose bit is clear."""
    cdef double[2] poison = [NAN, 0.0]
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += poison[bit_at(valid, first_bit + i)]
