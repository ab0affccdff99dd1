# The mergeable moments of one class: weight, mean and variance.
#
# Rows, runs, stripes and models all combine through `merge_into`, a weighted form of the
# pairwise update. With a single row on one side, that is Welford's update. See
#   T. F. Chan, G. H. Golub and R. J. LeVeque, "Algorithms for computing the sample variance:
#   analysis and recommendations", The American Statistician 37 (1983), 242-247.
#
# Uses: learning.pxd, vectors.pxi, pairs.pxi

cdef struct Moment:
    Pair weight
    Pair mean
    vec variance

# Below this, mean**2 + variance leaves a merge room: it squares the difference of two means.
cdef double LARGEST_SECOND_MOMENT = 1e304


cdef inline vec underflow_floor(vec spread) noexcept nogil:
    """The least positive double wherever `spread` is positive, and 0 elsewhere.

    Variances never fall below it, so data whose squares underflow is not taken for
    a constant.
    """
    return minimum(spread, splat(5e-324))


cdef inline double* planes_of(const MomentArrays* moments, Py_ssize_t k) noexcept nogil:
    return moments.planes + k * N_PLANES * moments.width


cdef inline Moment load_moment(const double* at, Py_ssize_t width) noexcept nogil:
    cdef Moment moment
    moment.weight = pair(load(at + WEIGHT * width), load(at + WEIGHT_LOW * width))
    moment.mean = pair(load(at + MEAN * width), load(at + MEAN_LOW * width))
    moment.variance = load(at + VARIANCE * width)
    return moment


cdef inline void store_moment(double* at, Py_ssize_t width, Moment moment) noexcept nogil:
    store(at + WEIGHT * width, moment.weight.high)
    store(at + WEIGHT_LOW * width, moment.weight.low)
    store(at + MEAN * width, moment.mean.high)
    store(at + MEAN_LOW * width, moment.mean.low)
    store(at + VARIANCE * width, moment.variance)


cdef inline Moment point(vec x, vec weight) noexcept nogil:
    """The moments of one value, or of nothing where that is a gap."""
    cdef Moment moment
    moment.weight = pair(if_present(x, weight), zero())
    moment.mean = pair(if_present(x, x), zero())
    moment.variance = zero()
    return moment


cdef inline void merge_into(double* at, Py_ssize_t width, Moment b) noexcept nogil:
    """Add `b` to the moments stored at `at`."""
    # If the lighter side has the share s <= 1/2 of the weight, and its mean is larger by d:
    #   mean     = heavy mean + s d
    #   variance = heavy variance + s (light variance - heavy variance) + s (1 - s) d**2
    # Starting from the heavier side, no step cancels more than half of a value.
    cdef Moment a = load_moment(at, width), both
    cdef vec wa = a.weight.high, wb = b.weight.high
    cdef vec light_weight = minimum(wa, wb)
    cdef vec share = light_weight / if_equal(wa + wb, zero(), splat(1.0), wa + wb)
    cdef vec delta = (b.mean.high - a.mean.high) + (b.mean.low - a.mean.low)
    cdef vec step = share * if_less(wa, wb, -delta, delta)
    cdef vec heavy = if_less(wa, wb, b.variance, a.variance)
    cdef vec light = if_less(wa, wb, a.variance, b.variance)
    cdef vec spread = if_less(zero(), light_weight, magnitude(delta) + light + heavy, zero())
    both.weight = pair_sum(a.weight, b.weight)
    both.mean = exact_sum(if_less(wa, wb, b.mean.high, a.mean.high),
                          if_less(wa, wb, b.mean.low, a.mean.low) + step)
    both.variance = heavy + (share * (light - heavy) + share * delta * (delta - share * delta))
    both.variance = maximum(underflow_floor(spread), both.variance)
    store_moment(at, width, both)


cdef inline bint is_empty(const MomentArrays* moments, Py_ssize_t k) noexcept nogil:
    cdef const double* weights = planes_of(moments, k) + WEIGHT * moments.width
    cdef Py_ssize_t j
    for j in range(moments.n_features):
        if weights[j] != 0:
            return False
    return True


cdef void merge_class(
    MomentArrays* into, Py_ssize_t k, const MomentArrays* part, Py_ssize_t part_k
) noexcept nogil:
    """Add class `part_k` of `part` to class k of `into`."""
    cdef double* target = planes_of(into, k)
    cdef const double* source = planes_of(part, part_k)
    cdef Py_ssize_t j, j_vector, width = into.width
    if is_empty(part, part_k):
        return
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        merge_into(target + j, width, load_moment(source + j, width))


cdef void scale_class(MomentArrays* moments, Py_ssize_t k, double factor) noexcept nogil:
    """Multiply class k's weights by `factor`, as `scale_weight` does."""
    cdef double* high = planes_of(moments, k) + WEIGHT * moments.width
    cdef double* low = planes_of(moments, k) + WEIGHT_LOW * moments.width
    cdef vec least = splat(DBL_MIN), weight
    cdef Py_ssize_t j, j_vector
    for j_vector in range(vectors_for(moments.width)):
        j = j_vector * LANES
        weight = load(high + j) * factor
        store(low + j, if_less(least, weight, load(low + j) * factor, zero()))
        store(high + j, maximum(weight, minimum(load(high + j), least)))


cdef inline vec out_of_range(vec mean, vec variance) noexcept nogil:
    """1 where later merges could overflow, or a NaN or infinity came in; else 0."""
    return if_less(
        multiply_add(mean, mean, variance), splat(LARGEST_SECOND_MOMENT), zero(), splat(1.0))


cdef bint in_range(const MomentArrays* moments) noexcept nogil:
    cdef vec faults = zero()
    cdef const double* planes
    cdef Py_ssize_t k, j, j_vector, width = moments.width
    for k in range(moments.n_classes):
        planes = planes_of(moments, k)
        for j_vector in range(vectors_for(width)):
            j = j_vector * LANES
            faults = faults + out_of_range(
                load(planes + MEAN * width + j), load(planes + VARIANCE * width + j))
    return lane_sum(faults) == 0


cdef inline bint row_in_range(const double* row, Py_ssize_t width, bint skip_gaps) noexcept nogil:
    cdef vec x, faults = zero()
    cdef Py_ssize_t j, j_vector
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        x = load(row + j)
        faults = faults + out_of_range(if_present(x, x) if skip_gaps else x, zero())
    return lane_sum(faults) == 0


cdef bint merge_row(
    const double* row, double weight, bint skip_gaps, MomentArrays* moments, Py_ssize_t k
) noexcept nogil:
    """Add one zero-padded row in place, or change nothing if it is out of range."""
    cdef double* planes = planes_of(moments, k)
    cdef Py_ssize_t j, j_vector, width = moments.width, n_features = moments.n_features
    if not row_in_range(row, width, skip_gaps):
        return False
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        merge_into(planes + j, width,
                   point(load(row + j), first_lanes(splat(weight), n_features - j)))
    return True
