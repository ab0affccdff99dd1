# Vectors of float32 and of 32-bit integers, for the screen.
#
# Uses: vectors.pxi

cdef extern from "common/simd_floats.h" nogil:
    ctypedef float floats
    ctypedef uint32_t ints
    enum:
        FLOAT_LANES
        PAIR_INSTRUCTIONS
    floats splat_floats(float)
    ints splat_ints(uint32_t)
    ints float_bits(floats)
    floats from_float_bits(ints)
    floats ints_to_floats(ints)
    floats if_less_floats(floats a, floats b, floats yes, floats no)
    unsigned int lanes_less_floats(floats, floats)
    floats minimum_floats(floats, floats)
    floats maximum_floats(floats, floats)
    floats multiply_add_floats(floats, floats, floats)
    floats even_floats(floats, floats)
    floats odd_floats(floats, floats)
    ints add_pairs(ints total, ints, ints)
    void store_first_floats(float*, floats, Py_ssize_t n)  # n is at most FLOAT_LANES
    vec load_floats(const float*)
    void store_floats(float*, vec)
    floats joined(vec low, vec high)

cdef enum:
    # exp(-deficit) would be a subnormal float32 from here on.
    VANISHING_FLOAT_DEFICIT = 87

# Adding this to a small float32 rounds it to a whole number, and leaves that in the low bits.
cdef float FLOAT_ROUNDER = 1.5 * 2 ** 23


cdef inline floats zero_floats() noexcept nogil:
    return splat_floats(0)


cdef inline vec half_of(floats x, int half) noexcept nogil:
    """The first LANES lanes or the last, as doubles."""
    cdef float[FLOAT_LANES] lanes
    memcpy(lanes, &x, sizeof(x))
    return load_floats(lanes + half * (FLOAT_LANES - LANES))  # without vectors, the one lane


cdef inline floats root_of(floats x) noexcept nogil:
    return joined(square_root(half_of(x, 0)), square_root(half_of(x, 1)))


cdef inline void transpose_floats(const floats* square, floats* out) noexcept nogil:
    """Transpose FLOAT_LANES vectors. Neighbours are paired up, and pairs move as doubles."""
    cdef vec[LANES] pairs
    cdef floats both
    cdef int i, parity
    for parity in range(2):
        for i in range(LANES):
            both = (odd_floats(square[2 * i], square[2 * i + 1]) if parity
                    else even_floats(square[2 * i], square[2 * i + 1]))
            memcpy(pairs + i, &both, sizeof(both))
        transpose_square(pairs)
        for i in range(LANES):
            memcpy(out + 2 * i + parity, pairs + i, sizeof(both))


cdef inline floats exp_minus_floats(floats deficit) noexcept nogil:
    """`exp_minus` in float32, within 2e-7 relative."""
    cdef floats rounder = splat_floats(FLOAT_ROUNDER + 127)
    cdef floats power = multiply_add_floats(deficit, splat_floats(-M_LOG2E), rounder)
    # The first part of ln(2) has so few bits that its product is exact.
    cdef floats r = multiply_add_floats(rounder - power, splat_floats(0.693359375), -deficit)
    r = multiply_add_floats(rounder - power, splat_floats(M_LN2 - 0.693359375), r)
    # 1 + r * (the Chebyshev interpolant of expm1(r) / r on |r| <= ln(2) / 2)
    cdef floats series = multiply_add_floats(
        splat_floats(0.0013933641), r, splat_floats(0.00836914849))
    series = multiply_add_floats(series, r, splat_floats(0.041666465))
    series = multiply_add_floats(series, r, splat_floats(0.166665053))
    series = multiply_add_floats(series, r, splat_floats(0.500000001))
    series = multiply_add_floats(series, r, splat_floats(1))
    series = multiply_add_floats(series, r, splat_floats(1))
    series = series * from_float_bits(float_bits(power) << 23)
    return if_less_floats(deficit, splat_floats(VANISHING_FLOAT_DEFICIT), series, zero_floats())
