# Summing a short run of one class's rows, so that a merge is not needed for each row.
#
# This is the shifted-data algorithm of Chan, Golub and LeVeque (1983); see moments.pxi.
# With deviations d = x - pivot and weights w that add up to W:
#
#   mean     = pivot + sum(w d) / W
#   variance = sum(w d**2) / W - (sum(w d) / W)**2
#
# The pivot is the run's first row, and a run ends before it holds RUN_ROWS rows or
# RUN_ROWS times the pivot's weight. So the pivot lies within sqrt(RUN_ROWS) standard
# deviations of the run's mean, and the subtraction loses at most RUN_ROWS**2 roundings.

cdef extern from *:
    """
    #ifdef __GNUC__
    #define prefetch_to_l1(address) __builtin_prefetch(address, 0, 3)
    #else
    #define prefetch_to_l1(address) ((void)(address))
    #endif
    """
    void prefetch_to_l1(const void*) nogil

cdef enum:
    RUN_ROWS = 256
    # 2**-exponent must be finite, also for a subnormal weight.
    LEAST_WEIGHT_EXPONENT = -1000

# A lighter row, next to the run's first, must not give a pivot: its squares could underflow.
cdef double LIGHTEST_PIVOT = 1e-9

# In memory, a run is followed by a `Sums` for each vector of features.
cdef struct Run:
    Py_ssize_t k  # the class
    Py_ssize_t rows_left  # 0 when the next row starts a new run
    double unit  # the power of two that brings the first row's weight near 1
    double weight  # times `unit`; counted only for weighted rows
    double weight_limit
    bint started
    bint lacks_pivots  # some feature has had only gaps so far

cdef struct Sums:
    vec pivot
    vec deviations
    vec squares
    vec weight  # of the rows without a gap here; has no room unless gaps are skipped

# The features that a run covers.
cdef struct Panel:
    MomentArrays* moments
    Py_ssize_t first
    Py_ssize_t n_features

# The input that a later row will be read from.
cdef struct Upcoming:
    const char* data
    Py_ssize_t stride  # bytes from one feature to the next


cdef inline Py_ssize_t run_bytes(Py_ssize_t n_features, bint skip_gaps) noexcept nogil:
    return CACHE_LINE + padded(n_features) // LANES * sums_bytes(skip_gaps)


cdef inline Py_ssize_t sums_bytes(bint skip_gaps) noexcept nogil:
    return sizeof(Sums) if skip_gaps else sizeof(Sums) - sizeof(vec)


cdef inline Sums* first_sums(Run* run) noexcept nogil:
    return <Sums*>(<char*>run + CACHE_LINE)


cdef inline Sums* next_sums(Sums* sums, bint skip_gaps) noexcept nogil:
    return <Sums*>(<char*>sums + sums_bytes(skip_gaps))


cdef void end_run(const Panel* panel, Run* run, bint weighted, bint skip_gaps) noexcept nogil:
    """Merge the run into its class's moments."""
    if not run.started:
        return
    cdef double total = run.weight if weighted else RUN_ROWS - run.rows_left
    cdef Sums* sums = first_sums(run)
    cdef double* planes = planes_of(panel.moments, run.k) + panel.first
    cdef vec weight, shift
    cdef Moment moment
    cdef Py_ssize_t j, width = panel.moments.width
    for j from 0 <= j < panel.n_features by LANES:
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
        sums = next_sums(sums, skip_gaps)


cdef void restart_run(
    const Panel* panel, Run* run, const double* row, double weight, bint weighted,
    bint skip_gaps,
) noexcept nogil:
    """End the run, and start an empty one with this row as its pivot."""
    cdef Sums* sums = first_sums(run)
    cdef double unit = 1
    cdef int exponent
    cdef Py_ssize_t j
    end_run(panel, run, weighted, skip_gaps)
    if weighted:
        frexp(weight, &exponent)
        unit = ldexp(1, -max(exponent, <int>LEAST_WEIGHT_EXPONENT))
    run[0] = Run(run.k, RUN_ROWS, unit, 0, RUN_ROWS * (weight * unit), True, skip_gaps)
    for j from 0 <= j < panel.n_features by LANES:
        sums.pivot, sums.deviations, sums.squares = load(row + j), zero(), zero()
        if skip_gaps:
            sums.weight = zero()
        sums = next_sums(sums, skip_gaps)


cdef void adopt_pivots(
    const Panel* panel, Run* run, const double* row, double weight
) noexcept nogil:
    """Take the row's values as the pivots of features that have none yet."""
    cdef Sums* sums = first_sums(run)
    cdef vec had = zero(), have = zero(), one
    cdef Py_ssize_t j
    for j from 0 <= j < panel.n_features by LANES:
        one = first_lanes(splat(1.0), panel.n_features - j)
        had = had + if_present(sums.pivot, one)
        sums.pivot = if_equal(sums.pivot, sums.pivot, sums.pivot, load(row + j))
        have = have + if_present(sums.pivot, one)
        sums = next_sums(sums, True)
    run.lacks_pivots = lane_sum(have) < panel.n_features
    if lane_sum(have - had) > 0:
        run.weight_limit = min(run.weight_limit, RUN_ROWS * weight)


cdef inline bint accepts_weight(const Run* run, double weight) noexcept nogil:
    return run.weight + weight <= run.weight_limit and (
        weight >= LIGHTEST_PIVOT or not run.lacks_pivots)


cdef inline void add_to_run(
    const Panel* panel, Run* run, const double* row, Py_ssize_t n_features, double weight,
    Upcoming upcoming, bint weighted, bint skip_gaps,
) noexcept nogil:
    """Add a row of positive weight."""
    cdef Sums* sums = first_sums(run)
    cdef vec x, deviation, term
    cdef Py_ssize_t j
    if run.rows_left == 0 or (weighted and not accepts_weight(run, weight * run.unit)):
        restart_run(panel, run, row, weight, weighted, skip_gaps)
    run.rows_left -= 1
    if weighted:
        weight *= run.unit
        run.weight += weight
    if skip_gaps and run.lacks_pivots:
        adopt_pivots(panel, run, row, weight)

    for j from 0 <= j < n_features by LANES:
        # One request for each vector keeps memory evenly busy; bursts would stall.
        prefetch_to_l1(upcoming.data + j * upcoming.stride)
        x = load(row + j)
        deviation = x - sums.pivot
        if skip_gaps:
            deviation = if_present(x, deviation)
            sums.weight = sums.weight + if_present(x, splat(weight))
        term = deviation * weight if weighted else deviation
        sums.deviations = sums.deviations + term
        sums.squares = sums.squares + maximum(
            underflow_floor(magnitude(deviation)), term * deviation)
        sums = next_sums(sums, skip_gaps)
