# From a ranked group's costs to float32 probabilities.
#
# Let each likelihood e be off by at most d, with sums E and D. Then e / E is off by at most
#   (d * (E - e) + e * (D - d)) / (E * (E - D)).
# Until that is small enough, the classes with the largest d are refined.
#
# Uses: tables.pxd, scoring.pxd, vectors.pxi, floats.pxi, workspace.pxi, calibration.pxi,
#   band_results.pxi, screen_costs.pxi, screen_ranks.pxi, screen_refining.pxi

# Float32 probabilities are promised to 1e-5; the rest is for float32's own roundings.
cdef double FLOAT_PROBA_TOLERANCE = 9e-6
# Each round refines the classes whose d is at least this share of the largest.
cdef double REFINED_SHARE = 0.5
# A cost whose bound is wider tells too little of the likelihood, which then gets a huge d.
cdef double WIDEST_ERROR = 0.25
cdef double HUGE_ERROR = 1e20
# If refining takes E out of this range, the least cost was too far off to measure the others from.
cdef double LEAST_TOTAL = 0.01
cdef double LARGEST_TOTAL = 1e7

cdef enum:
    # A million classes that trail by this much have too little probability together to matter.
    NEGLIGIBLE_DEFICIT = 30


cdef inline Py_ssize_t padded_classes(Py_ssize_t n_classes) noexcept nogil:
    """As far as `sum_over_classes` and `write_group` read."""
    return max(padded(n_classes), round_down(n_classes + FLOAT_LANES - 1, FLOAT_LANES))


cdef inline void exponentiate_group(
    const Workspace* work, const RowGroup* group, Py_ssize_t n_classes, const Output* out
) noexcept nogil:
    """Replace the costs by likelihoods, and their bounds by those of the likelihoods."""
    cdef floats* costs = work.group_costs
    cdef floats* errors = work.group_errors
    cdef floats least = group.ranks.least, cost, error, bound
    cdef floats negligible = group.ranks.upper + splat_floats(NEGLIGIBLE_DEFICIT)
    cdef Output local = out[0]  # stays in registers across the stores below
    cdef Py_ssize_t k, first = group.row * n_classes
    # Where even the runner-up is negligible, the winner's own error does not matter.
    negligible = if_less_floats(
        negligible, group.ranks.second_lower, splat_floats(-INFINITY), negligible)
    for k in range(n_classes):
        prefetch_results(&local, first + k * FLOAT_LANES)
        cost, error = costs[k], errors[k]
        costs[k] = exp_minus_floats(cost - least)
        bound = if_less_floats(cost - error, negligible, error, zero_floats())
        # exp(bound) - 1 <= bound * (1 + bound)
        errors[k] = if_less_floats(
            bound, splat_floats(WIDEST_ERROR),
            costs[k] * multiply_add_floats(bound, bound, bound), splat_floats(HUGE_ERROR))
    for k in range(n_classes, padded_classes(n_classes)):
        costs[k] = errors[k] = zero_floats()


cdef inline floats sum_over_classes(const floats* x, Py_ssize_t n_classes) noexcept nogil:
    """Within four roundings: PAD values are added as a tree, and their sums in float64."""
    cdef vec low = zero(), high = zero()
    cdef floats part
    cdef Py_ssize_t k
    k = 0
    while k < n_classes:
        part = (((x[k] + x[k + 1]) + (x[k + 2] + x[k + 3]))
                + ((x[k + 4] + x[k + 5]) + (x[k + 6] + x[k + 7])))
        low, high = low + half_of(part, 0), high + half_of(part, 1)
        k += PAD
    return joined(low, high)


cdef inline void choose_coarsest(
    const Workspace* work, const RowGroup* group, Py_ssize_t n_classes, floats total, Choice* choice
) noexcept nogil:
    """Choose what to refine in the rows that are not yet good enough."""
    cdef const floats* likelihoods = work.group_costs
    cdef const floats* errors = work.group_errors
    cdef floats total_error = sum_over_classes(errors, n_classes), e, d
    cdef floats largest = zero_floats(), worst = zero_floats()
    cdef Mark* marks = work.marks
    cdef Py_ssize_t k, n_marks = 0
    for k in range(n_classes):
        e, d = likelihoods[k], errors[k]
        largest = maximum_floats(d, largest)
        worst = maximum_floats(multiply_add_floats(d, total - (e + e), e * total_error), worst)
    cdef unsigned int coarse = rows_not_in(group.doubtful) & lanes_less_floats(
        splat_floats(FLOAT_PROBA_TOLERANCE) * total * (total - total_error), worst)
    largest *= splat_floats(REFINED_SHARE)
    for k in range(n_classes if coarse else 0):
        n_marks = mark(marks, n_marks, k, coarse & lanes_less_floats(largest, errors[k]))
    list_by_row(work, n_classes, n_marks, choice)


cdef inline void exponentiate_refined(const Workspace* work, const Choice* choice) noexcept nogil:
    """Give the chosen their exact likelihoods."""
    cdef vec lowest = splat(-NEGLIGIBLE_DEFICIT)  # which takes E past LARGEST_TOTAL
    cdef double* refined = work.refined
    cdef Py_ssize_t at, at_vector, c, i
    for at_vector in range(vectors_for(choice.size)):
        at = at_vector * LANES
        store(refined + at, exp_minus(
            maximum(first_lanes(load(refined + at), choice.size - at), lowest)))
    for i in range(FLOAT_LANES):
        for c in range(choice.lengths[i]):
            at = choice.classes[i][c] * FLOAT_LANES + i
            (<float*>work.group_costs)[at], (<float*>work.group_errors)[at] = refined[c], 0
        refined += choice.lengths[i]


cdef unsigned int rows_without_a_leader(const Workspace* work, Py_ssize_t n_classes) noexcept nogil:
    """The rows whose largest likelihood might not be that of the label."""
    cdef floats margin = splat_floats(2 * SCREEN_FLOOR), e
    cdef GroupRanks ranks = no_ranks()
    cdef Py_ssize_t k
    for k in range(n_classes):
        e = work.group_costs[k]
        rank_class(&ranks, -e, multiply_add_floats(e, margin, work.group_errors[k]))
    return contested_rows(&ranks)


cdef inline void write_group(
    const Output* out, Py_ssize_t row, const floats* likelihoods, Py_ssize_t n_classes, floats scale
) noexcept nogil:
    cdef floats[2 * LANES] square, rows
    cdef float* target = <float*>out.data + row * n_classes
    cdef Py_ssize_t k, n
    cdef int i
    k = 0
    while k < n_classes:
        for i in range(FLOAT_LANES):
            square[i] = likelihoods[k + i] * scale
        transpose_floats(square, rows)
        n = min(n_classes - k, <Py_ssize_t>FLOAT_LANES)
        for i in range(FLOAT_LANES):
            store_first_floats(target + i * n_classes + k, rows[i], n)
        k += FLOAT_LANES


cdef Py_ssize_t write_probabilities(
    const Table* table, const Coefficients* model, const Workspace* work, const Norms* norms,
    RowGroup* group, const Output* out,
) noexcept nogil:
    """Write a group's probabilities, and return the effort that refining took."""
    cdef Py_ssize_t effort = 0, n_classes = model.gaussians.n_classes
    cdef floats total
    cdef Choice choice
    exponentiate_group(work, group, n_classes, out)
    while True:
        total = sum_over_classes(work.group_costs, n_classes)
        choose_coarsest(work, group, n_classes, total, &choice)
        # A calibrated likelihood depends on the least cost too, so it cannot be refined alone.
        if not choice.rows or is_calibrated(model) or effort > ROW_EFFORT * FLOAT_LANES * n_classes:
            break
        refine(table, model, work, norms, group, &choice)
        exponentiate_refined(work, &choice)
        effort += REFINING_EFFORT * choice.size
    group.doubtful |= choice.rows
    group.doubtful |= rows_not_in(lanes_less_floats(total, splat_floats(LARGEST_TOTAL))
                                  & lanes_less_floats(splat_floats(LEAST_TOTAL), total))
    if contested_rows(&group.ranks):
        group.doubtful |= rows_without_a_leader(work, n_classes)
    write_group(out, group.row, work.group_costs, n_classes, splat_floats(1) / total)
    return effort
