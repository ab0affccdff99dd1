# When a quick result can be trusted.
#
# Every term of a cost is non-negative, so a chain of n roundings leaves the cost within
# n * ROUNDOFF of itself. A row is in doubt if that could spoil a class that matters.
#
# Uses: scoring.pxd, vectors.pxi, workspace.pxi, calibration.pxi

cdef double ROUNDOFF = DBL_EPSILON / 2
# How far a deficit, which is a cost less the least one, may be off.
# Log probabilities are promised to 1e-9.
cdef double DEFICIT_TOLERANCE = 5e-10
# Probabilities are promised to 1e-9, and move by at most a quarter of a deficit's error.
cdef double PROBA_TOLERANCE = 3.5e-9
# Small probabilities need only be right to 1e-8 of themselves.
cdef double SMALL_PROBA_TOLERANCE = 9e-9

cdef enum:
    # A million classes that trail by this much still have only a small probability together.
    SMALL_PROBA_DEFICIT = 17
    # The roundings within one term, and those that join the sums of chunks, levels and lanes.
    OTHER_ROUNDINGS = 12
    # A base is off by some roundings of numbers up to this size, even where it is near 0.
    BASE_SLACK = 16


cdef inline double relative_error_of(const Coefficients* model) noexcept nogil:
    """The value for `Coefficients.relative_error`."""
    cdef Py_ssize_t n = model.gaussians.n_features, n_coded = model.levels.n_features
    cdef Py_ssize_t chain = min(max(n, n_coded), <Py_ssize_t>CHUNK) + n_coded // CHUNK
    return (chain + min(n // CHUNK, <Py_ssize_t>CHUNKS_PER_CARRY) + OTHER_ROUNDINGS) * ROUNDOFF


cdef inline double tie_margin(const Coefficients* model) noexcept nogil:
    """Classes that mirror each other tie, though their bases were summed in another order."""
    return 4 * model.relative_error


cdef inline vec calibrated_safe_deficit(const Coefficients* model, vec error) noexcept nogil:
    """The curve multiplies a deficit's error by power / (scale + deficit)."""
    return error * (2 + model.calibration.power / DEFICIT_TOLERANCE) - model.calibration.scale


cdef inline vec safe_deficit(const Coefficients* model, vec least, Mode mode) noexcept nogil:
    """How far a class must trail the least cost for its quick result to be good."""
    cdef vec error = (least + <double>BASE_SLACK) * (2 * model.relative_error)
    cdef vec any_deficit = splat(-1.0), needed
    if mode == JOINT or mode == EVIDENCE:
        return if_less(least, splat(INFINITY), splat(-INFINITY), splat(INFINITY))
    if is_calibrated(model):
        return calibrated_safe_deficit(model, error)
    if mode == LABEL:
        return 2.0 * error
    if mode == LOG_PROBA:
        return if_less(error, splat(DEFICIT_TOLERANCE), any_deficit,
                       error * (1 / DEFICIT_TOLERANCE))
    needed = if_less(error, splat(SMALL_PROBA_TOLERANCE), splat(SMALL_PROBA_DEFICIT),
                     2.0 * error + <double>VANISHING_DEFICIT)
    return if_less(error, splat(PROBA_TOLERANCE), any_deficit, needed)


cdef inline vec is_doubtful(
    const Coefficients* model, vec least, vec cost, Mode mode
) noexcept nogil:
    """1 where a class with this cost needs the careful path; else 0."""
    cdef vec deficit = minimum(cost, splat(DBL_MAX)) - least
    cdef vec needed = safe_deficit(model, least, mode)
    if mode == LABEL and not is_calibrated(model):
        # Identical classes tie on every row; small equal costs pass as a tie.
        needed = if_less(needed, splat(2 * DEFICIT_TOLERANCE),
                         if_equal(deficit, zero(), splat(-1.0), needed), needed)
    return if_less(needed, deficit, zero(), splat(1.0))


cdef inline bint needs_care(
    const Coefficients* model, const double* costs, double least, Mode mode
) noexcept nogil:
    """Whether one row's quick costs leave its result in doubt."""
    cdef vec n_rivals = zero(), cost
    cdef Py_ssize_t k, k_vector
    if first_lane(safe_deficit(model, splat(least), mode)) < 0:
        return False
    for k_vector in range(vectors_for(model.gaussians.n_classes)):
        k = k_vector * LANES
        cost = load(costs + k)
        n_rivals = n_rivals + if_equal(
            cost, splat(least), splat(1.0), is_doubtful(model, splat(least), cost, mode))
    return least == INFINITY or lane_sum(n_rivals) > 1
