# Vector operations. Cython takes `vec` for a double and emits plain operators,
# which the C compiler applies to every lane. Only it knows LANES, and `range` needs a step
# that Cython knows. So loops count vectors, or are written with `while`.
#
# Uses: tables.pxd

cdef extern from "common/simd.h" nogil:
    ctypedef double vec
    ctypedef uint64_t bits
    enum:
        LANES
        REGISTERS
        MULTIPLY_ADD_ROUNDINGS
    vec load(const double*)
    vec load_pairs(const double*, Py_ssize_t stride)
    void store(double*, vec)
    Py_ssize_t opaque(Py_ssize_t)
    vec held(vec)
    vec load_first(const char*, Py_ssize_t n)
    void store_first(double*, vec, Py_ssize_t n)
    vec splat(double)
    bits splat_bits(uint64_t)
    bits to_bits(vec)
    vec from_bits(bits)
    vec if_less(vec a, vec b, vec yes, vec no)
    vec if_equal(vec a, vec b, vec yes, vec no)
    unsigned int lanes_less(vec, vec)
    int lowest_bit(uint64_t)
    unsigned int without_lowest_bit(unsigned int)
    vec minimum(vec, vec)
    vec maximum(vec, vec)
    vec square_root(vec)
    vec fused(vec, vec, vec)
    vec multiply_add(vec, vec, vec)
    vec even_part(vec, vec, int step)
    vec odd_part(vec, vec, int step)
    vec interleaved(vec, vec, int half)
    void prefetch(const void*)
    void prefetch_to_l1(const void*)

cdef double[PAD] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]

cdef enum:
    # exp(-deficit) counts as 0 from here on, which keeps slow subnormals out.
    VANISHING_DEFICIT = 700


cdef inline vec zero() noexcept nogil:
    return splat(0.0)


cdef inline vec magnitude(vec x) noexcept nogil:
    return from_bits(to_bits(x) & ~to_bits(splat(-0.0)))


cdef inline vec if_present(vec x, vec value) noexcept nogil:
    """`value` where x is not NaN, and 0 where it is."""
    return if_equal(x, x, value, zero())


cdef inline vec first_lanes(vec x, Py_ssize_t n) noexcept nogil:
    """x with every lane from the n-th on set to 0."""
    return if_less(load(LANE_NUMBERS), splat(n), x, zero())


cdef inline double first_lane(vec x) noexcept nogil:
    cdef double[LANES] lanes
    store(lanes, x)
    return lanes[0]


cdef inline int log2_lanes() noexcept nogil:
    return (LANES > 1) + (LANES > 2) + (LANES > 4)


cdef inline Py_ssize_t vectors_for(Py_ssize_t n) noexcept nogil:
    """How many vectors it takes to hold n numbers."""
    return (n + LANES - 1) >> log2_lanes()


cdef inline vec sum_in_each_lane(vec x) noexcept nogil:
    cdef int step
    for step in range(log2_lanes()):
        x = even_part(x, x, step) + odd_part(x, x, step)
    return x


cdef inline vec min_in_each_lane(vec x) noexcept nogil:
    cdef int step
    for step in range(log2_lanes()):
        x = minimum(even_part(x, x, step), odd_part(x, x, step))
    return x


cdef inline double lane_sum(vec x) noexcept nogil:
    return first_lane(sum_in_each_lane(x))


cdef inline double lane_min(vec x) noexcept nogil:
    return first_lane(min_in_each_lane(x))


cdef inline double lane_max(vec x) noexcept nogil:
    return -lane_min(-x)


cdef inline vec fold_square(vec* square, bint multiply) noexcept nogil:
    """One vector with the sum or product of each of LANES vectors, which are overwritten."""
    cdef vec even, odd
    cdef int step, i
    for step in range(log2_lanes()):
        for i in range(LANES // 2):
            if i < LANES >> (step + 1):
                even = even_part(square[2 * i], square[2 * i + 1], step)
                odd = odd_part(square[2 * i], square[2 * i + 1], step)
                square[i] = even * odd if multiply else even + odd
    return square[0]


cdef inline void transpose_square(vec* square) noexcept nogil:
    """Transpose LANES vectors in registers."""
    cdef vec[LANES] mixed
    cdef int step, i
    for step in range(log2_lanes()):
        for i in range(LANES // 2):
            mixed[i] = even_part(square[2 * i], square[2 * i + 1], step)
            mixed[LANES // 2 + i] = odd_part(square[2 * i], square[2 * i + 1], step)
        for i in range(LANES):
            square[i] = mixed[i]


cdef inline vec exponent_of(vec x) noexcept nogil:
    """floor(log2(x)) for a positive normal x."""
    cdef vec two_to_52 = splat(4503599627370496.0)
    # The last bits of 2**52 count whole numbers, so the exponent's field can be put there.
    return from_bits((to_bits(x) >> 52) | to_bits(two_to_52)) - (two_to_52 + 1023.0)


cdef inline bits fraction_bits(vec x) noexcept nogil:
    return to_bits(x) & ~to_bits(splat(INFINITY))  # whose bits are just the exponent's


cdef inline vec mantissa_of(vec x) noexcept nogil:
    """A positive normal x, scaled by a power of two into [1, 2)."""
    return from_bits(fraction_bits(x) | to_bits(splat(1.0)))


cdef inline vec exp_minus(vec deficit) noexcept nogil:
    """exp(-deficit) for deficit > -700, within 1e-13 relative and exactly 1 at 0."""
    # Adding 1.5 * 2**52 rounds to a whole number and leaves it in the low bits.
    cdef vec rounder = splat(6755399441055744.0)
    cdef vec power = multiply_add(deficit, splat(-M_LOG2E), rounder)
    cdef vec r = multiply_add(rounder - power, splat(M_LN2), -deficit)
    # 1 + r * (the Chebyshev interpolant of expm1(r) / r on |r| <= ln(2) / 2)
    # Its even and odd terms are summed apart, which nearly halves the chain of dependent steps.
    cdef vec square = r * r
    cdef vec odd = multiply_add(splat(2.7625102005388108e-06), square, splat(0.0001984120875699232))
    cdef vec even = multiply_add(
        splat(2.4876164022625967e-05), square, splat(0.0013888821677630362))
    odd = multiply_add(odd, square, splat(0.008333333353717156))
    even = multiply_add(even, square, splat(0.041666666890957))
    odd = multiply_add(odd, square, splat(0.16666666666648303))
    even = multiply_add(even, square, splat(0.49999999999797934))
    cdef vec series = multiply_add(multiply_add(odd, r, even), square, r + 1.0)
    series = from_bits(to_bits(series) + (to_bits(power) << 52))  # adds to its exponent
    return if_less(deficit, splat(VANISHING_DEFICIT), series, zero())


cdef inline vec log_from(vec x, vec power, vec rise, bint has_rise) noexcept nogil:
    """log(x / 2**power), where `rise` may give x / 2**power - 1 with more digits."""
    # x = m * 2**n, sqrt(1/2) <= m < sqrt(2). Adding to the bits makes the exponent step there.
    cdef bits lowest = to_bits(splat(M_SQRT2 / 2))
    cdef vec moved = from_bits(to_bits(x) + (to_bits(splat(1.0)) - lowest))
    cdef vec m = from_bits(fraction_bits(moved) + lowest)
    cdef vec exponent = exponent_of(moved) - power
    rise = if_equal(exponent, zero(), rise, m - 1.0) if has_rise else m - 1.0
    # log(m) = 2 * (z + z**3 / 3 + z**5 / 5 + ...), with |z| < 0.172
    cdef vec z = rise / (m + 1.0)
    # As in `exp_minus`, the terms take turns between two sums.
    cdef vec square = z * z, odd = splat(2.0 / 19), even = splat(2.0 / 17)
    cdef int term
    for term in range(1, 5):
        odd = multiply_add(odd, square * square, splat(2.0 / (19 - 4 * term)))
        even = multiply_add(even, square * square, splat(2.0 / (17 - 4 * term)))
    return multiply_add(exponent, splat(M_LN2), multiply_add(odd, square, even) * z)


cdef inline vec log_over(vec x, vec power) noexcept nogil:
    """log(x / 2**power) for a positive normal x, however far apart the two are."""
    return log_from(x, power, zero(), False)
