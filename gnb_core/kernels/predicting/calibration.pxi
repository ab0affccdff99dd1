# The calibration curve. It turns each class's deficit, its cost less the least, into a new cost,
#   power * log(1 + deficit / scale) - bias,
# from which labels and probabilities follow as usual. A deficit that overflows counts as DBL_MAX.
#
# Uses: scoring.pxd, vectors.pxi, workspace.pxi


cdef inline bint is_calibrated(const Coefficients* model) noexcept nogil:
    return model.calibration.bias != NULL


cdef inline DeficitRatio deficit_ratio_for(double scale) noexcept nogil:
    cdef int exponent
    frexp(max(min(scale, 1.0), DBL_MIN), &exponent)
    cdef double unit = ldexp(0.5, exponent)
    return DeficitRatio(unit, unit / scale)


cdef inline vec calibrated_base(vec base, vec bias) noexcept nogil:
    """The calibrated cost at a deficit of 0. A class that cannot win stays out of reach."""
    return if_less(base, splat(INFINITY), -bias, base)


cdef inline vec calibrated_cost(
    const Coefficients* model, vec deficit, vec base
) noexcept nogil:
    cdef double unit = model.deficit_ratio.unit
    cdef vec rise = minimum(deficit * model.deficit_ratio.slope, splat(DBL_MAX))
    cdef vec logarithm = log_from(rise + unit, exponent_of(splat(unit)), rise * (1 / unit), True)
    return multiply_add(logarithm, splat(model.calibration.power), base)


cdef bint find_label_lines(const Coefficients* model, LabelLine* lines) noexcept nogil:
    """Find lines in the deficit that rank the classes as the curve does, without logarithms.

    With f = exp((largest bias - bias) / power), the calibrated cost rises with
    (scale + deficit) * f - scale. Returns false if some f overflows.
    """
    cdef const double* bias = model.calibration.bias
    cdef double growth, largest = -INFINITY
    cdef Py_ssize_t k
    for k in range(model.gaussians.n_classes):
        if model.base[k] < INFINITY:
            largest = max(largest, bias[k])
    for k in range(model.gaussians.n_classes):
        lines[k] = LabelLine(0, INFINITY)
        if model.base[k] < INFINITY:
            growth = expm1((largest - bias[k]) / model.calibration.power)
            if growth == INFINITY:
                return False
            lines[k] = LabelLine(1 + growth, model.calibration.scale * growth)
    return True


cdef inline vec on_line(LabelLine line, vec deficit) noexcept nogil:
    return multiply_add(minimum(deficit, splat(DBL_MAX)), splat(line.slope), splat(line.intercept))
