# Double-double arithmetic: a number as the unevaluated sum of two doubles, good to
# about 1e-32. It relies on the build's -ffp-contract=off.
#
# For sums and products that carry their rounding errors along, see Ogita, Rump and Oishi,
# "Accurate Sum and Dot Product", SIAM Journal on Scientific Computing 26(6), 2005.
#
# Uses: vectors.pxi

cdef struct Pair:
    vec high
    vec low


cdef inline Pair pair(vec high, vec low) noexcept nogil:
    cdef Pair result
    result.high = high
    result.low = low
    return result


cdef inline Pair exact_sum(vec a, vec b) noexcept nogil:
    cdef vec total = a + b
    cdef vec from_b = total - a
    return pair(total, (a - (total - from_b)) + (b - from_b))


cdef inline Pair pair_sum(Pair a, Pair b) noexcept nogil:
    cdef Pair total = exact_sum(a.high, b.high)
    return exact_sum(total.high, total.low + (a.low + b.low))


cdef inline Pair pair_difference(Pair a, Pair b) noexcept nogil:
    return pair_sum(a, pair(-b.high, -b.low))


cdef inline Pair plus(Pair a, vec b) noexcept nogil:
    cdef Pair total = exact_sum(a.high, b)
    return exact_sum(total.high, total.low + a.low)


cdef inline Pair accumulated(Pair total, Pair term) noexcept nogil:
    """A quicker `pair_sum` for running totals. After n terms, it errs by (n * 1e-16)**2."""
    cdef Pair step = exact_sum(total.high, term.high)
    return pair(step.high, total.low + (step.low + term.low))


cdef inline Pair scaled(Pair a, vec power_of_two) noexcept nogil:
    return pair(a.high * power_of_two, a.low * power_of_two)


cdef inline Pair times(Pair a, vec b) noexcept nogil:
    cdef vec high = a.high * b
    return pair(high, multiply_add(a.low, b, fused(a.high, b, -high)))


cdef inline Pair pair_product(Pair a, Pair b) noexcept nogil:
    cdef Pair product = times(a, b.high)
    return pair(product.high, multiply_add(a.high, b.low, product.low))


cdef inline Pair pair_quotient(Pair a, vec b) noexcept nogil:
    cdef vec high = a.high / b
    return pair(high, (fused(-high, b, a.high) + a.low) / b)


cdef inline vec rounded(Pair x) noexcept nogil:
    """The nearest double. A sum that overflowed stays infinite, though its low part is NaN."""
    return x.high + if_present(x.low, x.low)


cdef inline double rounded_lane_sum(Pair x) noexcept nogil:
    cdef int step
    for step in range(log2_lanes()):
        x = pair_sum(
            pair(even_part(x.high, x.high, step), even_part(x.low, x.low, step)),
            pair(odd_part(x.high, x.high, step), odd_part(x.low, x.low, step)),
        )
    return first_lane(x.high + x.low)
