# From moments to Gaussians: degrees of freedom, borrowing and smoothing.
#
# Uses: tables.pxd, learning.pxd, vectors.pxi, pairs.pxi, moments.pxi

# At the default factor of 1e-9, this keeps epsilon within a quarter of the typical variance.
cdef double CAP_OVER_TYPICAL = 2.5e8
# The least variance that the stated range of values allows the widest feature. The cap stays
# above it, so that narrow features cannot make epsilon underflow.
cdef double LOWEST_CAP = 1e-280
# Within this share of its mean, a feature may be a constant that once passed through float32.
cdef double FLOAT32_DOUBT = 4 * FLT_EPSILON
# A feature that is constant in each class takes this share of its whole variance as that within
# them. It is small, as such a feature tells the classes apart.
cdef double WITHIN_IF_CONSTANT = 1e-8
# Beside the whole variance, so small a share of it is what rounding or decay left of none.
cdef double TRACE_OF_VARIANCE = 1e-28
# Where whole numbers are exact, they differ in earnest: 0 and 1 lie twice this far from their mean.
cdef double MOST_ROUNDING_OF_WHOLE = 0.25


cdef double lower_median(const double* values, Py_ssize_t width, double n_positive) noexcept nogil:
    """The lower median of the positive values.

    Each pass halves a range of bit patterns and shrinks it to the values inside. That takes
    about log2(width) passes, and never more than 64.
    """
    cdef vec x, middle, n_below, below, above, none = splat(INFINITY)
    cdef double low = 0, high = INFINITY
    cdef Py_ssize_t j, j_vector
    while low < high:
        middle = from_bits((to_bits(splat(low)) + to_bits(splat(high))) >> 1)
        n_below, below, above = zero(), zero(), none
        for j_vector in range(vectors_for(width)):
            j = j_vector * LANES
            x = load(values + j)
            above = minimum(if_less(middle, x, x, none), above)
            x = if_less(middle, x, zero(), x)
            below = maximum(x, below)
            n_below = n_below + if_less(zero(), x, splat(1.0), zero())
        if 2 * lane_sum(n_below) >= n_positive:
            high = lane_max(below)
        else:
            low = lane_min(above)
    return high


cdef inline double shared_variance(
    const double* overall, Py_ssize_t width, const Smoothing* smoothing, double* live
) noexcept nogil:
    """The variance that all features take their epsilon from. `live` is scratch."""
    cdef const double* variances = overall + VARIANCE * width
    cdef vec x, varies, doubt, largest = zero(), least = splat(INFINITY)
    cdef vec n_varying = zero(), n_narrow = zero()
    cdef Py_ssize_t j, j_vector
    for j_vector in range(vectors_for(width)):
        x = load(variances + j_vector * LANES)
        largest = maximum(largest, x)
        least = minimum(least, if_less(zero(), x, x, splat(INFINITY)))
    cdef double widest = lane_max(largest)
    if smoothing.reference != CAPPED or lane_min(least) * CAP_OVER_TYPICAL >= widest:
        return widest
    # The cap binds only if at least half of the features that vary are narrow.
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        x = load(variances + j)
        if smoothing.is_dead != NULL:
            x = if_less(zero(), load(smoothing.is_dead + j), zero(), x)
        if smoothing.rounding > 0:
            doubt = minimum(FLOAT32_DOUBT * magnitude(load(overall + MEAN * width + j)),
                            splat(MOST_ROUNDING_OF_WHOLE))
            x = if_less(doubt * doubt, x, x, zero())
        store(live + j, x)
        varies = if_less(zero(), x, splat(1.0), zero())
        n_varying = n_varying + varies
        n_narrow = n_narrow + if_less(x * CAP_OVER_TYPICAL, splat(widest), varies, zero())
    if not widest > LOWEST_CAP or 2 * lane_sum(n_narrow) < max(lane_sum(n_varying), 1):
        return widest
    return max(CAP_OVER_TYPICAL * lower_median(live, width, lane_sum(n_varying)), LOWEST_CAP)


cdef inline vec floored(vec x, vec source, double floor) noexcept nogil:
    """x, raised to `floor` where the value that it came from is positive."""
    return if_less(zero(), source, maximum(x, splat(floor)), x)


cdef inline void join_classes(
    const double* at, Py_ssize_t width, Py_ssize_t n, const double* within, double* out
) noexcept nogil:
    """Write the moments of n classes together, for the vector of features that `at` points to.

    `within` points to the first one's variance within classes: to its VARIANCE if it is a single
    class, and to its WITHIN if it is itself joined.
    """
    # With each class's share s of the weight, and d = its mean - the heaviest class's:
    #   mean     = heaviest class's mean + sum(s d)
    #   variance = sum(s (its variance + d**2)) - sum(s d)**2
    # The heaviest share is at least 1 / n, so the subtraction loses at most n roundings.
    cdef vec total = zero(), heaviest = zero(), pivot = zero(), share, d
    cdef vec shift = zero(), squares = zero(), spread = zero(), mean_within = zero()
    cdef Moment own
    cdef Py_ssize_t k
    for k in range(n):
        own = load_moment(at + k * N_PLANES * width, width)
        pivot = if_less(heaviest, own.weight.high, own.mean.high, pivot)
        heaviest = maximum(heaviest, own.weight.high)
        total = total + own.weight.high
    # A subnormal total has no reciprocal until it is scaled up.
    cdef vec scale = if_less(total, splat(DBL_MIN), splat(1 / DBL_EPSILON), splat(1.0))
    cdef vec reciprocal = splat(1.0) / maximum(total * scale, splat(DBL_MIN))
    for k in range(n):
        own = load_moment(at + k * N_PLANES * width, width)
        share = own.weight.high * scale * reciprocal
        d = (own.mean.high - pivot) + own.mean.low
        shift = multiply_add(share, d, shift)
        squares = multiply_add(share, multiply_add(d, d, own.variance), squares)
        mean_within = multiply_add(share, load(within + k * N_PLANES * width), mean_within)
        spread = spread + if_less(zero(), own.weight.high, magnitude(d) + own.variance, zero())
    mean = exact_sum(pivot, shift)
    store(out + WEIGHT * width, total)
    store(out + MEAN * width, mean.high)
    store(out + MEAN_LOW * width, mean.low)
    store(out + VARIANCE * width, maximum(underflow_floor(spread), squares - shift * shift))
    store(out + WITHIN * width, mean_within)


cdef inline void join_in_tree(
    const MomentArrays* moments, Py_ssize_t changed, double* tree
) noexcept nogil:
    """Join the classes in a tree. Only the nodes above the changed class are written, or all."""
    cdef MomentArrays children = moments[0], parents = moments[0]
    cdef Py_ssize_t node, first, j, j_vector, width = moments.width, within = VARIANCE * width
    cdef const double* at
    cdef Span nodes
    parents.planes = tree
    while True:
        parents.n_classes = n_parents(children.n_classes)
        nodes = Span(0, parents.n_classes)
        if changed != ALL_CLASSES:
            changed //= JOINED_AT_ONCE
            nodes = Span(changed, changed + 1)
        for node in range(nodes.start, nodes.stop):
            first = node * JOINED_AT_ONCE
            for j_vector in range(vectors_for(width)):
                j = j_vector * LANES
                at = planes_of(&children, first) + j
                join_classes(at, width, min(children.n_classes - first, <Py_ssize_t>JOINED_AT_ONCE),
                             at + within, planes_of(&parents, node) + j)
        if parents.n_classes == 1:
            return
        children, within = parents, WITHIN * width
        parents.planes = planes_of(&children, children.n_classes)


cdef inline vec rounding_error(vec size, const Smoothing* smoothing) noexcept nogil:
    """How far rounding alone may take a value of this size from its mean."""
    cdef vec error = smoothing.rounding * size
    return if_less(
        size, splat(smoothing.largest_whole), minimum(error, splat(MOST_ROUNDING_OF_WHOLE)), error)


cdef bint discount_rounding(
    const MomentArrays* moments, Py_ssize_t j, const Smoothing* smoothing, double* root
) noexcept nogil:
    """Correct the overall variances of a vector of features that only rounding may make vary.

    Each class is judged alone, so that one of little weight keeps a value of its own. The result
    says whether a feature lost all its variance.
    """
    cdef vec varies = zero(), differs = zero(), one = splat(1.0), error, d
    cdef Moment own, overall = load_moment(root + j, moments.width)
    cdef vec trace = TRACE_OF_VARIANCE * overall.variance
    cdef Py_ssize_t k
    for k in range(moments.n_classes):
        own = load_moment(planes_of(moments, k) + j, moments.width)
        error = rounding_error(magnitude(own.mean.high), smoothing)
        d = magnitude((own.mean.high - overall.mean.high) + (own.mean.low - overall.mean.low))
        varies = if_less(error * error + trace, own.variance, one, varies)
        differs = if_less(error, if_less(zero(), own.weight.high, d, zero()), one, differs)
    cdef vec variance = if_equal(varies + differs, zero(), zero(), overall.variance)
    cdef double* within = root + WITHIN * moments.width + j
    store(root + VARIANCE * moments.width + j, variance)
    store(within, if_equal(varies, zero(), WITHIN_IF_CONSTANT * variance, load(within)))
    return lanes_less(variance, overall.variance) != 0


cdef inline bint may_be_constant(
    const double* at, Py_ssize_t width, double rounding
) noexcept nogil:
    """Whether some of a vector of features vary, but within the classes only by rounding."""
    cdef vec mean = load(at + MEAN * width), variance = load(at + VARIANCE * width)
    cdef vec most = 2 * rounding * rounding * multiply_add(mean, mean, variance)
    return lanes_less(load(at + WITHIN * width), if_less(zero(), variance, most, zero())) != 0


cdef inline bint drop_faded(
    const Smoothing* smoothing, Py_ssize_t width, double* root
) noexcept nogil:
    """Take the variance from the features that only faded rows make vary. Says if any had some."""
    cdef Py_ssize_t j, j_vector
    cdef vec is_live, dropped = zero()
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        is_live = 1.0 - load(smoothing.is_dead + j)
        if smoothing.only_values != NULL:
            is_live = if_less(
                magnitude(load(smoothing.only_values + j)), splat(INFINITY), zero(), is_live)
        dropped = dropped + (1.0 - is_live) * load(root + VARIANCE * width + j)
        store(root + VARIANCE * width + j, is_live * load(root + VARIANCE * width + j))
        store(root + WITHIN * width + j, is_live * load(root + WITHIN * width + j))
    return lane_sum(dropped) > 0


cdef inline bint find_constants(
    const MomentArrays* moments, const Smoothing* smoothing, double* root
) noexcept nogil:
    """Take the variance from the features that count as constant, and say if any had some."""
    cdef Py_ssize_t j, j_vector, width = moments.width
    cdef bint has_dropped = False
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        if may_be_constant(root + j, width, smoothing.rounding):
            has_dropped |= discount_rounding(moments, j, smoothing, root)
    if smoothing.reference == OWN_WITHIN and smoothing.is_dead != NULL:
        has_dropped |= drop_faded(smoothing, width, root)
    return has_dropped


cdef inline vec epsilon_from(vec variance, const Smoothing* smoothing) noexcept nogil:
    cdef vec factor = splat(smoothing.factor)
    return floored(variance * factor, minimum(variance, factor), smoothing.underflow_guard)


cdef inline void find_epsilon(
    const double* overall, Py_ssize_t width, const Smoothing* smoothing, double* epsilon
) noexcept nogil:
    cdef bint is_own = smoothing.reference in (OWN, OWN_WITHIN)
    cdef const double* variances = overall + width * (
        WITHIN if smoothing.reference == OWN_WITHIN else VARIANCE)
    cdef vec shared = epsilon_from(
        splat(0 if is_own else shared_variance(overall, width, smoothing, epsilon)), smoothing)
    cdef Py_ssize_t j, j_vector
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        store(epsilon + j, epsilon_from(load(variances + j), smoothing) if is_own else shared)


cdef inline vec smoothed(
    vec variance, const DensityArrays* out, Py_ssize_t j, double floor
) noexcept nogil:
    variance = floored(variance + load(out.epsilon + j), variance, floor)
    # A feature that no class saw gets variance 0, which leaves it out.
    return if_equal(load(out.overall + WEIGHT * out.width + j), zero(), zero(), variance)


cdef inline vec estimate_class(
    const double* planes, const Smoothing* smoothing, bint has_rows, bint has_constants,
    const DensityArrays* out, Py_ssize_t k,
) noexcept nogil:
    """Write class k's means and variances. The result's lanes count what it borrows."""
    cdef Py_ssize_t j, j_vector, width = out.width
    cdef vec variance, mean, weight, borrows = zero()
    cdef Moment own, overall
    for j_vector in range(vectors_for(width)):
        j = j_vector * LANES
        own, overall = load_moment(planes + j, width), load_moment(out.overall + j, width)
        weight, mean, variance = own.weight.high, own.mean.high, own.variance
        if smoothing.unbiased_from < INFINITY:
            variance = if_less(weight, splat(smoothing.unbiased_from), variance,
                               variance * (weight / (weight - 1.0)))
        if has_constants:
            weight = if_equal(overall.variance, zero(), zero(), weight)
        if has_rows:
            # A class borrows a feature from all classes if it never saw it, or if that is constant.
            mean = if_equal(weight, zero(), overall.mean.high, mean)
            variance = if_equal(weight, zero(), overall.variance, variance)
            borrows = if_equal(
                weight, zero(), borrows + first_lanes(splat(1.0), out.n_features - j), borrows)
        store(out.mean + k * width + j, mean)
        store(out.variance + k * width + j, smoothed(variance, out, j, smoothing.underflow_guard))
    return borrows


cdef void smooth(
    const MomentArrays* moments, const Smoothing* given, const double* class_weights,
    Py_ssize_t changed, DensityArrays* densities,
) noexcept nogil:
    """Fill in `densities`. The bits do not depend on `changed`, which only saves work.

    `changed` is ALL_CLASSES, or else the one class that has changed since they were filled in.
    """
    cdef Smoothing smoothing = given[0]
    cdef DensityArrays out = densities[0]
    cdef Py_ssize_t k, j, j_vector, width = moments.width
    cdef const double* planes
    cdef vec borrows = zero()
    join_in_tree(moments, changed, out.tree)
    cdef bint has_constants = find_constants(moments, &smoothing, out.overall)
    # Whether the other classes feel the change only through epsilon.
    cdef bint keeps_others = (
        changed != ALL_CLASSES and not (out.borrows or has_constants)
        and smoothing.unbiased_from == INFINITY)
    find_epsilon(out.overall, width, &smoothing, out.epsilon)
    for k in range(out.n_classes):
        planes = planes_of(moments, k)
        if keeps_others and k != changed:
            for j_vector in range(vectors_for(width)):
                j = j_vector * LANES
                store(out.variance + k * width + j, smoothed(
                    load(planes + VARIANCE * width + j), &out, j, smoothing.underflow_guard))
        else:
            borrows = borrows + estimate_class(
                planes, &smoothing, class_weights[k] > 0, has_constants, &out, k)
    densities.borrows = lane_sum(borrows) > 0
