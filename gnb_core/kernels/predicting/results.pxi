# From costs to results, by the log-sum-exp with the least cost taken out:
#   total = sum(exp(least - cost)),  p = exp(least - cost) / total,  log P(x) = log(total) - least
#
# Blanchard, Higham and Higham, "Accurately computing the log-sum-exp and softmax functions", IMA
# Journal of Numerical Analysis 41(4), 2021, find that this shift costs no accuracy, and that
# dividing by the total is more accurate than subtracting its logarithm.
#
# Uses: scoring.pxd, vectors.pxi, floats.pxi, calibration.pxi


cdef inline void write_label(const Output* out, Py_ssize_t row, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t size = out.item_size
    cdef char* target = out.data + row * size
    cdef const char* label = out.labels + k * size
    # Copies of a constant size are single moves.
    if size == 8:
        memcpy(target, label, 8)
    elif size == 4:
        memcpy(target, label, 4)
    elif size == 1:
        memcpy(target, label, 1)
    else:
        memcpy(target, label, size)


cdef inline void write_lanes(
    const Output* out, Py_ssize_t start, vec values, Py_ssize_t n
) noexcept nogil:
    """Write the first n lanes, or all if there are fewer."""
    if out.item_size == sizeof(double):
        store_first(<double*>out.data + start, values, n)
    elif n >= LANES:
        store_floats(<float*>out.data + start, values)
    else:
        store_first_floats(<float*>out.data + start, joined(values, values), n)


cdef inline vec likelihood_of(double* cost, vec least, Mode mode) noexcept nogil:
    """A class's likelihood over the winner's, which replaces its cost for PROBA."""
    cdef vec likelihood = exp_minus(load(cost) - least)
    if mode == PROBA:
        store(cost, likelihood)
    return likelihood


cdef inline vec normaliser(vec total, Mode mode) noexcept nogil:
    return splat(1.0) / total if mode == PROBA else log_over(total, zero())


cdef inline vec result_of(vec value, vec least, vec norm, Mode mode) noexcept nogil:
    if mode == PROBA:
        return value * norm
    return (least - value) - norm if mode == LOG_PROBA else -value


cdef inline vec least_cost(const double* costs, Py_ssize_t n_classes) noexcept nogil:
    """The least cost, in each lane; infinite if the row holds a NaN or an infinity."""
    cdef vec least = splat(INFINITY)
    cdef Py_ssize_t k, k_vector
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        least = minimum(load(costs + k), least)
    return min_in_each_lane(least)


cdef inline void write_row(
    const Coefficients* model, const Output* out, Py_ssize_t row, double* costs, vec least
) noexcept nogil:
    """Write one row's result. Its costs lie along the lanes, and are overwritten."""
    cdef vec total = zero(), norm = zero()
    cdef Py_ssize_t k, k_vector, n_classes = model.gaussians.n_classes
    if is_calibrated(model):
        for k_vector in range(vectors_for(n_classes)):
            k = k_vector * LANES
            store(costs + k, calibrated_cost(
                model, load(costs + k) - least,
                calibrated_base(load(model.base + k), load(model.calibration.bias + k))))
        least = least_cost(costs, n_classes)
    if out.mode == LABEL:
        k = 0
        while k < n_classes - 1 and costs[k] != first_lane(least):
            k += 1
        write_label(out, row, k)
        return
    if out.mode != JOINT:
        for k_vector in range(vectors_for(n_classes)):
            k = k_vector * LANES
            total = total + likelihood_of(costs + k, least, out.mode)
        norm = normaliser(sum_in_each_lane(total), out.mode)
    if out.mode == EVIDENCE:
        write_lanes(out, row, norm - least, 1)
        return
    for k_vector in range(vectors_for(n_classes)):
        k = k_vector * LANES
        write_lanes(out, row * n_classes + k, result_of(load(costs + k), least, norm, out.mode),
                    n_classes - k)
