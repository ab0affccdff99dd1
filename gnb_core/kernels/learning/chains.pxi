# Adding a window's rows to their runs.
#
# The rows are linked into one chain for each class. So the class's sums can stay in registers from
# row to row, for a strip of a few vectors of features at a time. Whatever the order of the classes,
# each takes its rows in their own order, into the same runs.
#
# Uses: tables.pxd, learning.pxd, vectors.pxi, reading.pxi, moments.pxi, runs.pxi

cdef enum:
    END = -1  # of a chain
    STRIP_VECTORS = 4
    LINKED_AT_ONCE = 8

# A window's rows, as doubles.
cdef struct Chains:
    (const double*)[MOST_WINDOW_ROWS] values
    double[MOST_WINDOW_ROWS] weights
    Py_ssize_t[MOST_WINDOW_ROWS] next  # in the row's chain
    Py_ssize_t n_chains
    Py_ssize_t[MOST_WINDOW_ROWS] starts
    (Run*)[MOST_WINDOW_ROWS] runs  # each chain's; NULL if its class is another task's

# The input of the next window, of which each row prefetches one piece.
cdef struct Upcoming:
    const char** pieces
    Py_ssize_t step  # bytes from one vector of features to the next

# What is known when a loop is compiled. Each combination gets a loop of its own.
cdef struct Variant:
    bint weighted
    bint skip_gaps
    bint linked  # or else each row is a chain of its own

# The part of a chain that a run has taken before it was full.
cdef struct Stretch:
    Py_ssize_t n_rows  # not counting those of weight 0
    Py_ssize_t rest  # the chain's next row, or END
    double run_weight  # the run's, with these rows


cdef void link_by_class(
    const LearningPlan* plan, Span rows, Py_ssize_t n_classes, Py_ssize_t* starts, Py_ssize_t* next
) noexcept nogil:
    """Chain each class's rows in order, working from the last. They count from `rows.start`."""
    cdef const int32_t* codes = plan.codes + rows.start
    cdef const Py_ssize_t* classes = plan.classes
    cdef Py_ssize_t[LINKED_AT_ONCE] found
    cdef Py_ssize_t i, k, row = rows.stop - rows.start
    for k in range(n_classes):
        starts[k] = END
    while row % LINKED_AT_ONCE != 0:
        row -= 1
        k = classes[codes[row]]
        next[row], starts[k] = starts[k], row
    while row > 0:
        # Classes are looked up ahead, as a load may wait for the addresses of earlier stores.
        for i in range(LINKED_AT_ONCE):
            found[i] = classes[codes[row - 1 - i]]
        for i in range(LINKED_AT_ONCE):
            row -= 1
            next[row], starts[found[i]] = starts[found[i]], row


cdef inline Stretch sum_strip(
    Run* run, const Chains* chains, Py_ssize_t row, Py_ssize_t most_rows, Py_ssize_t first_vector,
    int n_vectors, Upcoming upcoming, Variant known,
) noexcept nogil:
    """Add a strip of the chain from `row` on, as far as the run's limits allow."""
    cdef vec[STRIP_VECTORS] deviations, squares, weights
    cdef bits[STRIP_VECTORS] varies  # the deviations' bits ORed: squares may underflow to 0
    cdef vec x, deviation, term
    cdef double weight = 1, run_weight = run.weight
    cdef Py_ssize_t n = 0, n_weightless = 0
    cdef RunSums* strip = nth_sums(first_sums(run), first_vector, known.skip_gaps)
    cdef RunSums* sums
    cdef int v
    for v in range(n_vectors):
        sums = nth_sums(strip, v, known.skip_gaps)
        deviations[v], squares[v], varies[v] = sums.deviations, sums.squares, to_bits(zero())
        weights[v] = sums.weight if known.skip_gaps else zero()
    while True:
        if known.weighted:
            weight = chains.weights[row] * run.unit
            if n > 0 and run_weight + weight > run.weight_limit:
                break
            run_weight += weight
            n_weightless += chains.weights[row] == 0
        for v in range(n_vectors):
            # One request for each vector keeps memory evenly busy; bursts would stall.
            prefetch_to_l1(upcoming.pieces[n] + (first_vector + v) * upcoming.step)
            x = load(chains.values[row] + (first_vector + v) * LANES)
            term = deviation = x - nth_sums(strip, v, known.skip_gaps).pivot
            if known.skip_gaps:
                term = deviation = if_present(x, deviation)
                weights[v] = weights[v] + if_present(x, splat(weight))
            if known.weighted:
                term = deviation * weight
            if known.weighted and known.linked:  # a row without weight shows no variation
                deviation = if_less(zero(), splat(chains.weights[row]), deviation, zero())
            deviations[v] = deviations[v] + term
            squares[v] = multiply_add(term, deviation, squares[v])
            varies[v] = varies[v] | to_bits(deviation)
        n, row = n + 1, chains.next[row] if known.linked else END
        if row == END or n - n_weightless == most_rows:
            break
    for v in range(n_vectors):
        sums = nth_sums(strip, v, known.skip_gaps)
        sums.deviations = deviations[v]
        sums.squares = maximum(underflow_floor(magnitude(from_bits(varies[v]))), squares[v])
        if known.skip_gaps:
            sums.weight = weights[v]
    return Stretch(n - n_weightless, row, run_weight)


cdef inline Stretch sum_strips(
    Run* run, const Chains* chains, Py_ssize_t row, Py_ssize_t most_rows, Py_ssize_t n_vectors,
    Upcoming upcoming, Variant known,
) noexcept nogil:
    cdef Py_ssize_t first = 0
    if not known.linked:
        for first in range(n_vectors):
            sum_strip(run, chains, row, 1, first, 1, upcoming, known)
        return Stretch(
            1, END, run.weight + (chains.weights[row] * run.unit if known.weighted else 0))
    while n_vectors - first > STRIP_VECTORS:
        sum_strip(run, chains, row, most_rows, first, STRIP_VECTORS, upcoming, known)
        first += STRIP_VECTORS
    # Only a constant number of sums can be kept in registers.
    if n_vectors - first == 1:
        return sum_strip(run, chains, row, most_rows, first, 1, upcoming, known)
    if n_vectors - first == 2:
        return sum_strip(run, chains, row, most_rows, first, 2, upcoming, known)
    if n_vectors - first == 3:
        return sum_strip(run, chains, row, most_rows, first, 3, upcoming, known)
    return sum_strip(run, chains, row, most_rows, first, 4, upcoming, known)


cdef inline bint add_chains(
    const Panel* panel, const Chains* chains, Upcoming upcoming, Variant known
) noexcept nogil:
    """Add the rows to their runs, and meanwhile prefetch the upcoming pieces of the input."""
    cdef Py_ssize_t chain, row, most_rows, n_vectors = vectors_for(panel.n_features)
    cdef double weight
    cdef Run* run
    cdef Stretch stretch
    for chain in range(chains.n_chains):
        run, row = chains.runs[chain], chains.starts[chain] if known.linked else chain
        while row != END and run != NULL:
            weight = chains.weights[row] if known.weighted else 1
            if weight == 0:  # It must not become a pivot, so it is only checked.
                if not is_acceptable(chains.values[row], panel.n_features, known.skip_gaps):
                    return False
                row = chains.next[row] if known.linked else END
                continue
            if run.rows_left == 0 or (known.weighted and not accepts_weight(run, weight)):
                restart_run(panel, run, chains.values[row], weight, known.weighted, known.skip_gaps)
            most_rows = run.rows_left
            if known.skip_gaps and run.lacks_pivots:
                adopt_pivots(panel, run, chains.values[row], weight * run.unit)
                most_rows = 1
            stretch = sum_strips(run, chains, row, most_rows, n_vectors, upcoming, known)
            row = stretch.rest
            upcoming.pieces += stretch.n_rows
            run.rows_left -= stretch.n_rows
            if known.weighted:
                run.weight = stretch.run_weight
    return True


cdef inline bint add_rows_as(
    const Panel* panel, const Chains* chains, Upcoming upcoming, bint weighted, bint skip_gaps,
    bint linked,
) noexcept nogil:
    if weighted and skip_gaps:
        return add_chains(panel, chains, upcoming, Variant(True, True, linked))
    if weighted:
        return add_chains(panel, chains, upcoming, Variant(True, False, linked))
    if skip_gaps:
        return add_chains(panel, chains, upcoming, Variant(False, True, linked))
    return add_chains(panel, chains, upcoming, Variant(False, False, linked))


cdef bint add_rows(
    const Panel* panel, const Chains* chains, Upcoming upcoming, const LearningPlan* plan
) noexcept nogil:
    if plan.order == ROW_BY_ROW:
        return add_rows_as(panel, chains, upcoming, plan.weights != NULL, plan.skip_gaps, False)
    return add_rows_as(panel, chains, upcoming, plan.weights != NULL, plan.skip_gaps, True)
