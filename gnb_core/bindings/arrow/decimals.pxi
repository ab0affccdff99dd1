# Arrow's decimals, which are an integer and a scale, as the nearest doubles.

from libc.math cimport NAN
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t

from fastgnb._core.keys cimport word_at

cdef extern from "Python.h":
    bint PY_LITTLE_ENDIAN

cdef enum:
    # Doubles hold the powers of ten exactly up to this one.
    LARGEST_EXACT_SCALE = 22
    # Up to here, no step of `long_product` overflows or underflows.
    LARGEST_SCALE = 200

cdef struct Scaling:
    bint is_unsigned
    int64_t largest_divided  # up to this integer, one division gives the answer
    double divisor
    double head  # 1 / divisor to 26 bits
    double tail  # the rest of it


cdef Scaling scaling_of(scale, bint is_unsigned, bint is_duration) except *:
    """How to multiply by 10**-scale. A duration takes one plain division, as in NumPy."""
    cdef Scaling scaling = Scaling(is_unsigned, -1, NAN, NAN, NAN)
    if abs(scale) > LARGEST_SCALE:
        return scaling
    above, below = int("1" + "0" * -scale), int("1" + "0" * scale)
    scaling.divisor, scaling.head = below, leading_half(above / below)
    head_above, head_below = float(scaling.head).as_integer_ratio()
    scaling.tail = (above * head_below - head_above * below) / (below * head_below)
    if 0 <= scale <= LARGEST_EXACT_SCALE:
        scaling.largest_divided = INT64_MAX if scale == 0 or is_duration else <int64_t>1 << 53
    return scaling


cdef inline double leading_half(double value) noexcept nogil:
    """Its first 26 bits, by Veltkamp's splitting. The product of two such numbers is exact."""
    cdef double shifted = value * (2.0**27 + 1)
    return shifted - (shifted - value)


cdef inline int64_t nth_word(const char* item, Py_ssize_t n, Py_ssize_t last) noexcept nogil:
    """Of a long integer, counting from the least significant."""
    return word_at(item + 8 * (n if PY_LITTLE_ENDIAN else last - n), 8)


cdef inline void append_digit(double* high, double* low, uint32_t digit) noexcept nogil:
    """To an integer in base 2**32, which is held as the sum of two doubles."""
    cdef double shifted = high[0] * 2.0**32
    high[0] = shifted + digit
    low[0] = low[0] * 2.0**32 + (digit - (high[0] - shifted))


cdef inline double nearest_double(
    const char* item, Py_ssize_t size, const Scaling* scaling
) noexcept nogil:
    """For an integer of 4, 8, 16 or 32 bytes; or NaN, if it lies too near a tie to tell."""
    cdef Py_ssize_t i, last = size // 8 - 1
    cdef int64_t word = <int32_t>word_at(item, 4) if size == 4 else nth_word(item, 0, last)
    cdef int64_t beyond = scaling.is_unsigned and word < 0
    for i in range(last):
        beyond |= nth_word(item, i + 1, last) ^ (word >> 63)
    if beyond == 0 and -scaling.largest_divided <= word <= scaling.largest_divided:
        return word / scaling.divisor
    return long_product(item, last, word if last <= 0 else nth_word(item, last, last), scaling)


cdef double long_product(
    const char* item, Py_ssize_t last, int64_t word, const Scaling* scaling
) noexcept nogil:
    """The integer whose most significant word is given, times 1 / divisor."""
    cdef Py_ssize_t i
    cdef int64_t first = <uint32_t>(word >> 32) if scaling.is_unsigned else word >> 32
    cdef double high = first, low = 0
    append_digit(&high, &low, <uint32_t>word)
    for i in range(last):
        word = nth_word(item, last - 1 - i, last)
        append_digit(&high, &low, <uint32_t>(word >> 32))
        append_digit(&high, &low, <uint32_t>word)
    # `exact + rest` is off by under 2**-75 of itself, so the truth lies within the margin.
    cdef double head = leading_half(high), exact = head * scaling.head
    cdef double rest = head * scaling.tail + (high - head + low) * (scaling.head + scaling.tail)
    cdef double margin = exact / 2.0**73, nearest = exact + (rest + margin)
    return nearest if nearest == exact + (rest - margin) else NAN
