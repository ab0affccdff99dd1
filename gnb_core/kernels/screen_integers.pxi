# The screen's sums in int16: quicker again than float32, and about a hundred times as coarse.
#
# Over a run of features, the middle parts of screen_costs.pxi add up to the dot product of the
# row's u = (z**2, z) and the class's c = (a, b). Each is rounded to whole steps of its own,
#   u = s U + d,   c = t C + e,
# and one instruction multiplies a feature's two pairs. The steps give U and C fixed norms, so by
# the Cauchy-Schwarz inequality U.C fits in an int32, and is exact. What is lost is
#   |u.c - s t U.C|  =  |d.(t C) + u.e|  <=  s/2 |t C|_1 + |u| |e|.
# As s = |u| / ROW_NORM, that is |u| times a number that the class knows. By the same inequality,
# all runs together lose at most the norm of those numbers times |u| for the whole row.

cdef enum:
    # In steps. Rounding adds less than 6 to each, which leaves their product below 2**31.
    ROW_NORM = 32700
    CLASS_NORM = 65500
    MOST_STEPS = 32767
    # Those of z (twice), z**2, 1 / s and their product; of U.C, its products with s and t, and
    # adding the base.
    INT16_ROUNDINGS = 9


cdef double round_class_run(
    const double* a, const double* b, Py_ssize_t n, Py_ssize_t n_runs, uint32_t* pairs, float* step
) noexcept nogil:
    """Round n of a class's pairs to a `step`. Returns what that run can lose, for a |u| of 1."""
    cdef double whole_a, whole_b, squares = 0, largest = 0, n_steps = 0, lost = 0
    cdef Py_ssize_t j
    for j in range(n):
        squares += a[j] * a[j] + b[j] * b[j]
        largest = max(fabs(a[j]), fabs(b[j]), largest)
    if not squares < LARGEST_SCREEN_COEFFICIENT * LARGEST_SCREEN_COEFFICIENT:
        return INFINITY
    step[0] = max((sqrt(squares) + LEAST_NORM) / <double>CLASS_NORM, largest / <double>MOST_STEPS)
    cdef double t = step[0], per_step = 1 / t
    for j in range(n):
        whole_a, whole_b = rint(a[j] * per_step), rint(b[j] * per_step)
        pairs[j] = <uint32_t><int32_t>whole_a << 16 | <uint16_t><int32_t>whole_b
        n_steps += fabs(whole_a) + fabs(whole_b)
        lost += (a[j] - t * whole_a) ** 2 + (b[j] - t * whole_b) ** 2
    # The first part has the same margin as FLOAT_ROUNDOFF.
    return 1.001 * (0.5 * t * n_steps / <double>ROW_NORM + sqrt(lost)) + FLOAT_ROUNDOFF * (
        INT16_ROUNDINGS + n_runs) * t * CLASS_NORM


cdef inline void round_rows(
    floats* standard, Py_ssize_t n_features, const floats* squared_norms, floats* steps
) noexcept nogil:
    """Replace a run's z by the pairs U, given each row's |u|**2, and fill in the rows' steps.

    A row that is out of reach gets meaningless pairs, whose sums wrap around.
    """
    cdef floats[TILE_VECTORS] per_step
    cdef floats z, rounder = splat_floats(FLOAT_ROUNDER)
    cdef ints both
    cdef Py_ssize_t j
    cdef int v
    for v in range(TILE_VECTORS):
        steps[v] = root_of(squared_norms[v]) * splat_floats(1 / <double>ROW_NORM)
        per_step[v] = splat_floats(1) / steps[v]
    for j in range(n_features):
        for v in range(TILE_VECTORS):
            z = standard[j * TILE_VECTORS + v]
            both = (float_bits(multiply_add_floats(z * z, per_step[v], rounder)) << 16
                    | float_bits(multiply_add_floats(z, per_step[v], rounder)) & 0xffff)
            standard[j * TILE_VECTORS + v] = from_float_bits(both)
