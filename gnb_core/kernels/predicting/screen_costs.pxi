# The screen's costs: float32 estimates, twice as quick as float64, with bounds on their errors.
#
# Each feature is standardised in float64 first, as z = (x - centre) * scale. With
# r = half_precision / scale**2 and m = (mean - centre) * scale, a term of the cost is
#   r * (z - m)**2  =  z**2  +  ((r - 1) * z - 2 * r * m) * z  +  r * m**2.
# All classes share the first part, and the last joins the base. Only the middle is left to
# float32, and it is small where classes are alike, which is where errors matter.
#
# If feature j's middle part, (a z + b) z, passes through n_j roundings, the Cauchy-Schwarz
# inequality bounds a cost's error by  FLOAT_ROUNDOFF * (|n a| |z**2| + |n b| |z|).
# The same sums can be had sooner, with wider bounds, in int16; see below.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, floats.pxi, reading.pxi, workspace.pxi,
#   calibration.pxi, coefficients.pxi, band_costs.pxi

cdef enum:
    SCREEN_ROWS = 2 * TILE_ROWS
    HALF_TILE_VECTORS = TILE_VECTORS // 2  # of floats, for a float64 tile's rows
    # Below these, standardising and ranking take more time than float32 saves.
    LEAST_SCREEN_CLASSES = 8
    LEAST_SCREEN_FEATURES = 2
    LEAST_INT16_FEATURES = 8
    LEAST_CALIBRATED_FEATURES = 32  # the curve stays in float64
    # Classes times features. Below it, only float32 exponentials gain, and only with AVX-512.
    LEAST_SCREEN_TERMS = 128
    # The sums are quicker than in float64, so it takes more classes for them to hide the fetching.
    LEAST_SCREENED_CLASSES_TO_HIDE_FETCHING = 13
    # Beyond this, the float64 sums over the features could err by more than SCREEN_FLOOR.
    MOST_SCREEN_FEATURES = 4096
    # The roundings of z (twice), a coefficient, the inner multiply-add, the outer product if it is
    # not fused, and adding the base.
    TERM_ROUNDINGS = 3 + 2 * MULTIPLY_ADD_ROUNDINGS
    # Terms add up to segments, segments to blocks of so many features, and blocks to the whole.
    SCREEN_BLOCK = 2 * CHUNK

# With a margin for the roundings of the bound itself, and for errors of second order.
cdef double FLOAT_ROUNDOFF = 1.001 * FLT_EPSILON / 2
# A row is left to float64 if |z|**2 and the size of its least cost add up to more than this.
cdef double SCREEN_REACH = 4e6
# Covers every float64 rounding within that reach.
cdef double SCREEN_FLOOR = 5e-7
# Within that reach, coefficients below this cannot overflow float32.
cdef double LARGEST_SCREEN_COEFFICIENT = 1e24
# Added to a row's norms, this covers squares that underflow in float32.
cdef double LEAST_NORM = 1e-12

# For each row of a screened tile.
cdef struct Norms:
    vec[2 * TILE_VECTORS] squares  # |z|**2
    floats[TILE_VECTORS] fourths  # |z**2|**2, or in int16 |u|**2


cdef bint suits_screen(const Coefficients* model, Mode mode, bint in_int16) noexcept nogil:
    cdef Py_ssize_t n_classes = model.gaussians.n_classes, n_features = model.gaussians.n_features
    cdef Py_ssize_t least_features = (
        LEAST_CALIBRATED_FEATURES if is_calibrated(model)
        else LEAST_INT16_FEATURES if in_int16 else LEAST_SCREEN_FEATURES)
    return (
        LANES > 1 and (PAIR_INSTRUCTIONS > 0 or not in_int16)
        and not model.joint and model.levels.n_features == 0
        and n_classes >= LEAST_SCREEN_CLASSES
        and least_features <= n_features <= MOST_SCREEN_FEATURES
        and (n_classes * n_features >= LEAST_SCREEN_TERMS or (mode == PROBA and LANES == PAD)))


cdef void find_standard(const Coefficients* model, Screen* out) noexcept nogil:
    """Centre on the average mean, and scale to the average variance, of the classes in play."""
    cdef const Gaussians* gaussians = &model.gaussians
    cdef Py_ssize_t j, j_vector, k, at
    cdef double n_in_play = 0
    cdef vec share
    for k in range(gaussians.n_classes):
        n_in_play += can_win(gaussians, k)
    for k in range(gaussians.n_classes):
        for j_vector in range(vectors_for(gaussians.width if can_win(gaussians, k) else 0)):
            j = j_vector * LANES
            at = k * gaussians.width + j
            share = if_less(zero(), load(model.half_precision + at), splat(1 / n_in_play), zero())
            store(out.centre + j, load(out.centre + j) + share * load(gaussians.mean + at))
            store(out.scale + j, load(out.scale + j) + share * load(gaussians.variance + at))
    for j in range(gaussians.n_features):
        out.scale_squared[j] = 0.5 / out.scale[j] if out.scale[j] > 0 else 0
        out.scale[j] = sqrt(out.scale_squared[j])


cdef inline Py_ssize_t roundings_of(
    Py_ssize_t j, Py_ssize_t n_features, Py_ssize_t segment
) noexcept nogil:
    """Feature j's term is rounded again with each later term, segment and block of its sum."""
    cdef Py_ssize_t last = n_features - 1
    cdef Py_ssize_t last_in_segment = min(round_down(j, segment) + segment - 1, last)
    cdef Py_ssize_t last_in_block = min(round_down(j, SCREEN_BLOCK) + SCREEN_BLOCK - 1, last)
    return (TERM_ROUNDINGS + (last_in_segment - j + 1)
            + (last_in_block // segment - j // segment + 1)
            + (last // SCREEN_BLOCK - j // SCREEN_BLOCK + (j >= SCREEN_BLOCK)))


cdef bint prepare_screen(const Coefficients* model, Screen* out) noexcept nogil:
    """Fill in `out`, whose arrays are zeroed, and say if it is worth using.

    It is not if most classes are so narrow in some feature that their bounds tell nothing.
    """
    cdef const Gaussians* gaussians = &model.gaussians
    cdef Py_ssize_t j, j_vector, k, n_coarse = 0
    cdef Py_ssize_t width = gaussians.width, n_classes = gaussians.n_classes
    cdef Py_ssize_t segment, place, n_segments = (width - 1) // out.segment + 1
    cdef vec ratio, mean, a, b, roundings, constant, a_norm, b_norm
    cdef double[CHUNK] segment_a, segment_b
    cdef double lost, base
    find_standard(model, out)
    for k in range(n_classes):
        constant = a_norm = b_norm = zero()
        lost = 0
        for j_vector in range(vectors_for(width)):
            j = j_vector * LANES
            ratio = load(model.half_precision + k * width + j)
            ratio = if_less(zero(), ratio, ratio / load(out.scale_squared + j), splat(1.0))
            mean = if_less(zero(), load(model.half_precision + k * width + j), load(out.scale + j)
                           * (load(gaussians.mean + k * width + j) - load(out.centre + j)), zero())
            a, b = ratio - 1.0, -2.0 * ratio * mean
            constant = constant + ratio * mean * mean
            segment, place = j // out.segment * n_classes + k, j % out.segment
            if out.int16_pairs != NULL:
                store(segment_a + place, a)
                store(segment_b + place, b)
                if place + LANES == out.segment or j + LANES == width:
                    lost += round_class_segment(
                        segment_a, segment_b, place + LANES, n_segments,
                        out.int16_pairs + segment * out.segment, out.steps + segment) ** 2
                continue
            store_floats(out.quadratic + segment * out.segment + place, a)
            store_floats(out.linear + segment * out.segment + place, b)
            roundings = splat(roundings_of(j, gaussians.n_features, out.segment))
            roundings -= load(LANE_NUMBERS)
            a_norm = multiply_add(roundings * a, roundings * a, a_norm)
            b_norm = multiply_add(roundings * b, roundings * b, b_norm)
        base = model.base[k] + lane_sum(constant) if can_win(gaussians, k) else 0
        if not sqrt(lane_sum(a_norm + b_norm) + lost) + fabs(base) < LARGEST_SCREEN_COEFFICIENT:
            return False
        out.classes[k] = ScreenClass(
            base if can_win(gaussians, k) else INFINITY,
            FLOAT_ROUNDOFF * sqrt(lane_sum(a_norm)) + sqrt(lost),
            FLOAT_ROUNDOFF * sqrt(lane_sum(b_norm)), SCREEN_FLOOR + 2 * FLOAT_ROUNDOFF * fabs(base))
        n_coarse += out.classes[k].quadratic_error > 1
    return 2 * n_coarse <= n_classes


cdef inline void standardise(
    const Screen* screen, const Workspace* work, Window window, int half, Norms* norms
) noexcept nogil:
    """Turn `work.values` into one half of the rows of `work.standard`, and of the `norms`."""
    cdef vec[TILE_VECTORS] z, squares
    cdef floats[HALF_TILE_VECTORS] fourths
    cdef const double* values = work.values
    cdef const double* centre = screen.centre + window.feature
    cdef const double* scale = screen.scale + window.feature
    cdef floats* out = work.standard + half * HALF_TILE_VECTORS
    cdef floats both
    cdef Py_ssize_t j
    cdef int v
    for v in range(TILE_VECTORS):
        squares[v], fourths[v // 2] = zero(), splat_floats(LEAST_NORM * LEAST_NORM)
    for j in range(window.n_features):
        for v in range(TILE_VECTORS):
            z[v] = (load(values + j * TILE_ROWS + v * LANES) - centre[j]) * scale[j]
            squares[v] = multiply_add(z[v], z[v], squares[v])
        for v in range(HALF_TILE_VECTORS):
            both = joined(z[2 * v], z[2 * v + 1])
            out[j * TILE_VECTORS + v] = both
            fourths[v] = multiply_add_floats(both * both, both * both, fourths[v])
    for v in range(TILE_VECTORS):
        norms.squares[half * TILE_VECTORS + v] = squares[v]
        norms.fourths[(half * TILE_VECTORS + v) // 2] = fourths[v // 2]


cdef inline floats squares_of(const Norms* norms, int v) noexcept nogil:
    return joined(norms.squares[2 * v], norms.squares[2 * v + 1])


cdef void sweep_screen(const cost_vector* kind, Sweep* sweep) noexcept nogil:
    """Not inlined: inside its caller, GCC keeps some totals in memory, at half the speed."""
    if cost_vector is not vec:
        sweep_classes(kind, sweep, TILE_VECTORS, True, False)


cdef void find_screen_costs(
    const Table* table, Py_ssize_t row, Span classes, const Coefficients* model,
    const Workspace* work, Norms* norms,
) noexcept nogil:
    """Sum the terms' middle parts (see the top) of SCREEN_ROWS rows into `work.screen_sums`."""
    cdef const Screen* screen = model.screen
    cdef Py_ssize_t i, j, at, first, n_classes = classes.stop - classes.start
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    cdef Window window, half_window
    cdef floats[TILE_VECTORS] row_steps
    cdef Norms part
    cdef Sweep sweep
    cdef Lookahead* while_reading = (
        &sweep.ahead if n_classes < LEAST_SCREENED_CLASSES_TO_HIDE_FETCHING else &nothing)
    cdef int half, v
    memset(norms, 0, sizeof(Norms))
    sweep.n_classes, sweep.width, sweep.n_tiles = n_classes, screen.segment, 1
    j = 0
    while j < table.n_features:
        window = Window(row, SCREEN_ROWS, j, min(table.n_features - j, <Py_ssize_t>CHUNK))
        sweep.ahead = look_ahead(table, next_window(table, window, CHUNK, SCREEN_ROWS), work.pieces)
        for half in range(2):
            half_window = Window(row + half * TILE_ROWS, TILE_ROWS, j, window.n_features)
            read_window(table, half_window, model, work, while_reading)
            standardise(screen, work, half_window, half, &part)
        for v in range(TILE_VECTORS):
            if screen.int16_pairs != NULL:
                part.fourths[v] += squares_of(&part, v)
            norms.fourths[v] += part.fourths[v]
        for v in range(2 * TILE_VECTORS):
            norms.squares[v] += part.squares[v]
        pace_fetching(&sweep, window.n_features)
        first = 0
        while first < window.n_features:
            sweep.costs = work.screen_sums if j < SCREEN_BLOCK else work.block_sums
            sweep.base = NULL if (j + first) % SCREEN_BLOCK else screen.zeros
            sweep.values = work.standard + first * TILE_VECTORS
            sweep.n_features = min(window.n_features - first, screen.segment)
            at = (j + first) * model.gaussians.n_classes + classes.start * screen.segment
            if screen.int16_pairs != NULL:  # the window is one segment
                round_rows(work.standard, window.n_features, part.fourths, row_steps)
                sweep.first = sweep.second = screen.int16_pairs + at
                sweep.row_steps, sweep.class_steps = row_steps, screen.steps + at // CHUNK
                sweep_screen(<ints*>NULL, &sweep)
            else:
                sweep.first, sweep.second = screen.quadratic + at, screen.linear + at
                sweep_screen(<floats*>NULL, &sweep)
            first += screen.segment
        if j >= SCREEN_BLOCK and ((j + CHUNK) % SCREEN_BLOCK == 0 or j + CHUNK >= table.n_features):
            for i in range(n_classes * TILE_VECTORS):
                work.screen_sums[i] += work.block_sums[i]
        j += CHUNK


# The screen's sums in int16: quicker again than float32, and about a hundred times as coarse.
#
# Over a segment of features, the middle parts add up to the dot product of the
# row's u = (z**2, z) and the class's c = (a, b). Each is rounded to whole steps of its own,
#   u = s U + d,   c = t C + e,
# and one instruction multiplies a feature's two pairs. The steps give U and C fixed norms, so by
# the Cauchy-Schwarz inequality U.C fits in an int32, and is exact. What is lost is
#   |u.c - s t U.C|  =  |d.(t C) + u.e|  <=  s/2 |t C|_1 + |u| |e|.
# As s = |u| / ROW_NORM, that is |u| times a number that the class knows. By the same inequality,
# all segments together lose at most the norm of those numbers times |u| for the whole row.

cdef enum:
    # In steps. Rounding adds less than 6 to each, which leaves their product below 2**31.
    ROW_NORM = 32700
    CLASS_NORM = 65500
    MOST_STEPS = 32767
    # The roundings of z (twice), z**2, 1 / s and their product; of U.C, its products with s and t,
    # and adding the base.
    INT16_ROUNDINGS = 9


cdef double round_class_segment(
    const double* a, const double* b, Py_ssize_t n, Py_ssize_t n_segments, uint32_t* pairs,
    float* step,
) noexcept nogil:
    """Round n of a class's pairs to a `step`. Returns what they can lose, for a |u| of 1."""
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
        pairs[j] = <uint32_t><int32_t>whole_a << 16 | <uint16_t><int32_t>whole_b  # side by side
        n_steps += fabs(whole_a) + fabs(whole_b)
        lost += (a[j] - t * whole_a) ** 2 + (b[j] - t * whole_b) ** 2
    # The first part has the same margin as FLOAT_ROUNDOFF.
    return 1.001 * (0.5 * t * n_steps / <double>ROW_NORM + sqrt(lost)) + FLOAT_ROUNDOFF * (
        INT16_ROUNDINGS + n_segments) * t * CLASS_NORM


cdef inline void round_rows(
    floats* standard, Py_ssize_t n_features, const floats* squared_norms, floats* steps
) noexcept nogil:
    """Replace a segment's z by the pairs U, given each row's |u|**2, and fill in the rows' steps.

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
            # The rounder leaves each whole number in the low 16 bits; z**2's moves to the high.
            both = (float_bits(multiply_add_floats(z * z, per_step[v], rounder)) << 16
                    | float_bits(multiply_add_floats(z, per_step[v], rounder)) & 0xffff)
            standard[j * TILE_VECTORS + v] = from_float_bits(both)
