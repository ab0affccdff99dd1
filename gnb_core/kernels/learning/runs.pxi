# Runs: each class sums a few hundred of its rows before it merges them into its moments.
#
# This is the shifted-data algorithm of Chan, Golub and LeVeque (1983); see moments.pxi.
# With deviations d = x - pivot and weights w that add up to W:
#
#   mean     = pivot + sum(w d) / W
#   variance = sum(w d**2) / W - (sum(w d) / W)**2
#
# The pivot is the run's first row, and a run holds at most RUN_ROWS rows and
# RUN_ROWS times the pivot's weight. So the pivot lies within sqrt(RUN_ROWS) standard
# deviations of the run's mean, and the subtraction loses at most RUN_ROWS**2 roundings.
#
# Uses: tables.pxd, learning.pxd, vectors.pxi, pairs.pxi, reading.pxi, moments.pxi

cdef enum:
    RUN_ROWS = 256
    # 2**-exponent must be finite, also for a subnormal weight.
    LEAST_WEIGHT_EXPONENT = -1000

# A row with less than this share of the first row's weight gives no pivot: squares could underflow.
cdef double LIGHTEST_PIVOT = 1e-9

# In memory, a run is followed by a `RunSums` for each vector of features.
cdef struct Run:
    Py_ssize_t k  # the class
    Py_ssize_t rows_left  # 0 when the next row starts a new run
    double unit  # the power of two that brings the first row's weight near 1
    double weight  # times `unit`; counted only for weighted rows
    double weight_limit
    bint started
    bint lacks_pivots  # some feature has had only gaps so far

cdef struct RunSums:
    vec pivot
    vec deviations
    vec squares
    vec weight  # of the rows without a gap here; has no room unless gaps are skipped

# The features that a run covers.
cdef struct Panel:
    MomentArrays* moments
    Py_ssize_t first
    Py_ssize_t n_features


cdef inline Py_ssize_t run_bytes(Py_ssize_t n_features, bint skip_gaps) noexcept nogil:
    return CACHE_LINE + padded(n_features) // LANES * sums_bytes(skip_gaps)


cdef inline Py_ssize_t sums_bytes(bint skip_gaps) noexcept nogil:
    return sizeof(RunSums) if skip_gaps else sizeof(RunSums) - sizeof(vec)


cdef inline RunSums* first_sums(Run* run) noexcept nogil:
    return <RunSums*>(<char*>run + CACHE_LINE)


cdef inline RunSums* nth_sums(RunSums* sums, Py_ssize_t n, bint skip_gaps) noexcept nogil:
    return <RunSums*>(<char*>sums + n * sums_bytes(skip_gaps))


cdef inline Run new_run(Py_ssize_t k) noexcept nogil:
    return Run(k, 0, 1, 0, 0, False, False)


cdef void end_run(const Panel* panel, Run* run, bint weighted, bint skip_gaps) noexcept nogil:
    """Merge the run into its class's moments."""
    if not run.started:
        return
    run.started = False
    cdef double total = run.weight if weighted else RUN_ROWS - run.rows_left
    cdef RunSums* sums = first_sums(run)
    cdef double* planes = planes_of(panel.moments, run.k) + panel.first
    cdef vec weight, shift
    cdef Moment moment
    cdef Py_ssize_t j, j_vector, width = panel.moments.width
    for j_vector in range(vectors_for(panel.n_features)):
        j = j_vector * LANES
        weight = first_lanes(sums.weight if skip_gaps else splat(total), panel.n_features - j)
        shift = if_equal(weight, zero(), zero(), sums.deviations / weight)
        moment.weight = pair(weight * (1 / run.unit), zero())
        moment.mean = exact_sum(if_equal(weight, zero(), zero(), sums.pivot), shift)
        moment.variance = if_equal(weight, zero(), zero(), maximum(
            underflow_floor(sums.squares), sums.squares / weight - shift * shift))
        if lanes_less(zero(), load(planes + WEIGHT * width + j)):
            merge_into(planes + j, width, moment)
        else:  # a small batch's runs are mostly the first of their class
            store_moment(planes + j, width, moment)
        sums = nth_sums(sums, 1, skip_gaps)


cdef void restart_run(
    const Panel* panel, Run* run, const double* row, double weight, bint weighted,
    bint skip_gaps,
) noexcept nogil:
    """End the run, and start an empty one with this row as its pivot."""
    cdef RunSums* sums = first_sums(run)
    cdef double unit = 1
    cdef int exponent
    cdef Py_ssize_t j, j_vector
    end_run(panel, run, weighted, skip_gaps)
    if weighted:
        frexp(weight, &exponent)
        unit = ldexp(1, -max(exponent, <int>LEAST_WEIGHT_EXPONENT))
    run[0] = Run(run.k, RUN_ROWS, unit, 0, RUN_ROWS * (weight * unit), True, skip_gaps)
    for j_vector in range(vectors_for(panel.n_features)):
        j = j_vector * LANES
        sums.pivot, sums.deviations, sums.squares = load(row + j), zero(), zero()
        if skip_gaps:
            sums.weight = zero()
        sums = nth_sums(sums, 1, skip_gaps)


cdef void adopt_pivots(
    const Panel* panel, Run* run, const double* row, double weight
) noexcept nogil:
    """Take the row's values as the pivots of features that have none yet."""
    cdef RunSums* sums = first_sums(run)
    cdef vec lacking, adopted
    cdef Py_ssize_t j, j_vector
    run.lacks_pivots = False
    for j_vector in range(vectors_for(panel.n_features)):
        j = j_vector * LANES
        lacking = if_equal(sums.pivot, sums.pivot, zero(), splat(1.0))
        if lanes_less(zero(), lacking):
            lacking = first_lanes(lacking, panel.n_features - j)
            adopted = if_present(load(row + j), lacking)
            run.lacks_pivots |= lanes_less(adopted, lacking) != 0
            if lanes_less(zero(), adopted):
                sums.pivot = if_less(zero(), adopted, load(row + j), sums.pivot)
                run.weight_limit = min(run.weight_limit, RUN_ROWS * weight)
        sums = nth_sums(sums, 1, True)


cdef inline bint accepts_weight(const Run* run, double weight) noexcept nogil:
    weight *= run.unit
    return run.weight + weight <= run.weight_limit and (
        weight >= LIGHTEST_PIVOT or not run.lacks_pivots)
