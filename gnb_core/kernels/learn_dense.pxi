# Learning from dense rows. Each class sums a short run of its rows before it merges them.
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


cdef inline Py_ssize_t run_bytes(Py_ssize_t n_features, bint skip_gaps) noexcept nogil:
    return CACHE_LINE + padded(n_features) // LANES * sums_bytes(skip_gaps)


cdef inline Py_ssize_t sums_bytes(bint skip_gaps) noexcept nogil:
    return sizeof(Sums) if skip_gaps else sizeof(Sums) - sizeof(vec)


cdef inline Sums* first_sums(Run* run) noexcept nogil:
    return <Sums*>(<char*>run + CACHE_LINE)


cdef inline Sums* nth_sums(Sums* sums, Py_ssize_t n, bint skip_gaps) noexcept nogil:
    return <Sums*>(<char*>sums + n * sums_bytes(skip_gaps))


cdef inline Run new_run(Py_ssize_t k) noexcept nogil:
    return Run(k, 0, 1, 0, 0, False, False)


cdef void end_run(const Panel* panel, Run* run, bint weighted, bint skip_gaps) noexcept nogil:
    """Merge the run into its class's moments."""
    if not run.started:
        return
    run.started = False
    cdef double total = run.weight if weighted else RUN_ROWS - run.rows_left
    cdef Sums* sums = first_sums(run)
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
    cdef Sums* sums = first_sums(run)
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
    cdef Sums* sums = first_sums(run)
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


# A window's rows are linked into one chain for each class. So the class's sums can stay in
# registers from row to row, for a strip of a few vectors of features at a time. Whatever the
# order of the classes, each takes its rows in their own order, into the same runs.

cdef enum:
    END = -1  # of a chain
    STRIP_VECTORS = 4
    LINKED_AT_ONCE = 8

cdef struct Rows:
    (const double*)[MOST_WINDOW_ROWS] values
    double[MOST_WINDOW_ROWS] weights
    Py_ssize_t[MOST_WINDOW_ROWS] next  # in the row's chain
    Py_ssize_t n_chains
    Py_ssize_t[MOST_WINDOW_ROWS] starts
    (Run*)[MOST_WINDOW_ROWS] runs  # each chain's; looked up ahead, so that none waits for that

# The input of the next window, of which each row prefetches one piece.
cdef struct Upcoming:
    const char** pieces
    Py_ssize_t step  # bytes from one vector of features to the next

# What is known when a loop is compiled. Each combination gets a loop of its own.
cdef struct Variant:
    bint weighted
    bint skip_gaps
    bint linked  # or else each row is a chain of its own

# The part of a chain that a run has taken.
cdef struct Stretch:
    Py_ssize_t n_rows  # with weight
    Py_ssize_t rest  # of the chain
    double run_weight  # with these rows


cdef void link_by_class(
    const Batch* batch, Span rows, Py_ssize_t n_classes, Py_ssize_t* starts, Py_ssize_t* next
) noexcept nogil:
    """Make a chain of each class's rows, in their order. They count from the span's start."""
    cdef const int32_t* codes = batch.codes + rows.start
    cdef const Py_ssize_t* classes = batch.classes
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
    Run* run, const Rows* rows, Py_ssize_t row, Py_ssize_t most_rows, Py_ssize_t first_vector,
    int n_vectors, Upcoming upcoming, Variant known,
) noexcept nogil:
    """Add a strip of the chain from `row` on, as far as the run's limits allow."""
    cdef vec[STRIP_VECTORS] deviations, squares, weights
    cdef bits[STRIP_VECTORS] varies  # not 0 once a deviation is not, though its square may be
    cdef vec x, deviation, term
    cdef double weight = 1, run_weight = run.weight
    cdef Py_ssize_t n = 0, n_weightless = 0
    cdef Sums* strip = nth_sums(first_sums(run), first_vector, known.skip_gaps)
    cdef Sums* sums
    cdef int v
    for v in range(n_vectors):
        sums = nth_sums(strip, v, known.skip_gaps)
        deviations[v], squares[v], varies[v] = sums.deviations, sums.squares, to_bits(zero())
        weights[v] = sums.weight if known.skip_gaps else zero()
    while True:
        if known.weighted:
            weight = rows.weights[row] * run.unit
            if n > 0 and run_weight + weight > run.weight_limit:
                break
            run_weight += weight
            n_weightless += rows.weights[row] == 0
        for v in range(n_vectors):
            # One request for each vector keeps memory evenly busy; bursts would stall.
            prefetch_to_l1(upcoming.pieces[n] + (first_vector + v) * upcoming.step)
            x = load(rows.values[row] + (first_vector + v) * LANES)
            term = deviation = x - nth_sums(strip, v, known.skip_gaps).pivot
            if known.skip_gaps:
                term = deviation = if_present(x, deviation)
                weights[v] = weights[v] + if_present(x, splat(weight))
            if known.weighted:
                term = deviation * weight
            if known.weighted and known.linked:  # a row without weight shows no variation
                deviation = if_less(zero(), splat(rows.weights[row]), deviation, zero())
            deviations[v] = deviations[v] + term
            squares[v] = multiply_add(term, deviation, squares[v])
            varies[v] = varies[v] | to_bits(deviation)
        n, row = n + 1, rows.next[row] if known.linked else END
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
    Run* run, const Rows* rows, Py_ssize_t row, Py_ssize_t most_rows, Py_ssize_t n_vectors,
    Upcoming upcoming, Variant known,
) noexcept nogil:
    cdef Py_ssize_t first = 0
    if not known.linked:
        for first in range(n_vectors):
            sum_strip(run, rows, row, 1, first, 1, upcoming, known)
        return Stretch(1, END, run.weight + (rows.weights[row] * run.unit if known.weighted else 0))
    while n_vectors - first > STRIP_VECTORS:
        sum_strip(run, rows, row, most_rows, first, STRIP_VECTORS, upcoming, known)
        first += STRIP_VECTORS
    # Only a constant number of sums can be kept in registers.
    if n_vectors - first == 1:
        return sum_strip(run, rows, row, most_rows, first, 1, upcoming, known)
    if n_vectors - first == 2:
        return sum_strip(run, rows, row, most_rows, first, 2, upcoming, known)
    if n_vectors - first == 3:
        return sum_strip(run, rows, row, most_rows, first, 3, upcoming, known)
    return sum_strip(run, rows, row, most_rows, first, 4, upcoming, known)


cdef inline bint add_chains(
    const Panel* panel, const Rows* rows, Upcoming upcoming, Variant known
) noexcept nogil:
    """Add the rows to their runs, and meanwhile prefetch the upcoming pieces of the input."""
    cdef Py_ssize_t chain, row, most_rows, n_vectors = vectors_for(panel.n_features)
    cdef double weight
    cdef Run* run
    cdef Stretch stretch
    for chain in range(rows.n_chains):
        run, row = rows.runs[chain], rows.starts[chain] if known.linked else chain
        while row != END and run != NULL:
            weight = rows.weights[row] if known.weighted else 1
            if weight == 0:  # It must give no pivot. Later in a stretch, it adds zeros or NaN.
                if not is_acceptable(rows.values[row], panel.n_features, known.skip_gaps):
                    return False
                row = rows.next[row] if known.linked else END
                continue
            if run.rows_left == 0 or (known.weighted and not accepts_weight(run, weight)):
                restart_run(panel, run, rows.values[row], weight, known.weighted, known.skip_gaps)
            most_rows = run.rows_left
            if known.skip_gaps and run.lacks_pivots:
                adopt_pivots(panel, run, rows.values[row], weight * run.unit)
                most_rows = 1
            stretch = sum_strips(run, rows, row, most_rows, n_vectors, upcoming, known)
            row = stretch.rest
            upcoming.pieces += stretch.n_rows
            run.rows_left -= stretch.n_rows
            if known.weighted:
                run.weight = stretch.run_weight
    return True


cdef inline bint add_rows_as(
    const Panel* panel, const Rows* rows, Upcoming upcoming, bint weighted, bint skip_gaps,
    bint linked,
) noexcept nogil:
    if weighted and skip_gaps:
        return add_chains(panel, rows, upcoming, Variant(True, True, linked))
    if weighted:
        return add_chains(panel, rows, upcoming, Variant(True, False, linked))
    if skip_gaps:
        return add_chains(panel, rows, upcoming, Variant(False, True, linked))
    return add_chains(panel, rows, upcoming, Variant(False, False, linked))


cdef bint add_rows(
    const Panel* panel, const Rows* rows, Upcoming upcoming, const Batch* batch
) noexcept nogil:
    if batch.order == ROW_BY_ROW:
        return add_rows_as(panel, rows, upcoming, batch.weights != NULL, batch.skip_gaps, False)
    return add_rows_as(panel, rows, upcoming, batch.weights != NULL, batch.skip_gaps, True)


# The pass over the rows, a window at a time.

# The rows of one window.
cdef struct Selection:
    Py_ssize_t length
    Py_ssize_t[MOST_WINDOW_ROWS] numbers  # only the first is set, if they are consecutive
    (const char*)[MOST_WINDOW_ROWS] input  # the memory that holds them, in as many pieces

cdef struct Learner:
    const Table* table
    Batch batch
    Panel panel
    LearningTask task
    # The next row to select, counted from the task's first. Class by class, its class too.
    Py_ssize_t row
    Py_ssize_t k
    # Scratch, in this order:
    double* window  # room for two windows
    char* runs  # one for each of the task's classes; class by class, one serves all
    Py_ssize_t run_size  # in bytes
    Py_ssize_t* starts  # class by class: the chains of all the task's rows
    Py_ssize_t* next


cdef Py_ssize_t learn_scratch(
    const Batch* batch, const LearningTask* largest, Py_ssize_t n_classes
) noexcept nogil:
    """Enough for tasks of up to this size, in a model of so many classes."""
    cdef Py_ssize_t run = run_bytes(largest.features.stop, batch.skip_gaps) // sizeof(double)
    cdef Py_ssize_t windows = 2 * padded(batch.window_rows) * padded(largest.features.stop)
    if batch.order == CLASS_BY_CLASS:
        return windows + run + n_classes + largest.rows.stop
    return windows + largest.classes.stop * run


cdef inline Learner new_learner(
    const Table* table, const Batch* batch, const LearningTask* task, MomentArrays* moments,
    double* scratch,
) noexcept nogil:
    cdef Learner learner
    cdef Py_ssize_t k, n_features = task.features.stop - task.features.start
    cdef Py_ssize_t window_size = padded(batch.window_rows) * padded(n_features)
    learner.table, learner.batch, learner.task, learner.row = table, batch[0], task[0], 0
    learner.panel = Panel(moments, task.features.start, n_features)
    learner.window, learner.runs = scratch, <char*>(scratch + 2 * window_size)
    learner.run_size = run_bytes(n_features, batch.skip_gaps)
    # Otherwise the spare lanes could hold subnormals, which are slow.
    memset(scratch, 0, (1 if is_row_major(table) else 2) * window_size * sizeof(double))
    if batch.order == CLASS_BY_CLASS:
        learner.starts = <Py_ssize_t*>(learner.runs + learner.run_size)
        learner.next = learner.starts + moments.n_classes
        link_by_class(batch, task.rows, moments.n_classes, learner.starts, learner.next)
        learner.k, learner.row = task.classes.start, learner.starts[task.classes.start]
        learner.run_size = 0
    for k in range(task.classes.start, task.classes.stop):
        run_of(&learner, k)[0] = new_run(k)
    return learner


cdef inline Run* run_of(const Learner* learner, Py_ssize_t k) noexcept nogil:
    """NULL if the class is another task's."""
    cdef size_t place = k - learner.task.classes.start
    if place >= <size_t>(learner.task.classes.stop - learner.task.classes.start):
        return NULL
    return <Run*>(learner.runs + place * learner.run_size)


cdef inline Window window_from(const Learner* learner, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    return Window(row, n, learner.panel.first, learner.panel.n_features)


cdef void select_consecutive(Learner* learner, Selection* out) noexcept nogil:
    cdef const Table* table = learner.table
    cdef Py_ssize_t i, first = learner.task.rows.start + learner.row
    cdef Py_ssize_t n = min(learner.batch.window_rows, learner.task.rows.stop - first)
    cdef Py_ssize_t n_features = learner.panel.n_features, stride = table.first.stride
    cdef const char* piece = corner_of(table, window_from(learner, first, n))
    cdef Column column
    out.length, out.numbers[0], learner.row = n, first, learner.row + n
    for i in range(0, n, 16):  # The CPU would not foresee these, which are linked backwards.
        prefetch_to_l1(learner.batch.codes + first + i)
    if is_row_major(table):
        for i in range(n):
            out.input[i], piece = piece, piece + stride
        return
    # The columns are cut into pieces as long as a padded row of doubles.
    stride = padded(n_features) * sizeof(double)
    for i in range(min(n, n_features)):
        column = column_of(table, learner.panel.first + i)
        out.input[i] = column.data + first * column.stride
    for i in range(n_features, n):
        out.input[i] = out.input[i - n_features] + stride


cdef void select_one_class(Learner* learner, Selection* out) noexcept nogil:
    cdef Column column = column_of(learner.table, learner.panel.first)
    cdef Py_ssize_t n = 0, row = learner.row
    while row == END and learner.k + 1 < learner.task.classes.stop:
        learner.k += 1
        row = learner.starts[learner.k]
    while row != END and n < learner.batch.window_rows:
        out.numbers[n] = learner.task.rows.start + row
        out.input[n] = column.data + out.numbers[n] * column.stride
        n, row = n + 1, learner.next[row]
    out.length, learner.row = n, row


cdef inline void select_rows(Learner* learner, Selection* out) noexcept nogil:
    """Take the next window's rows."""
    if learner.batch.order == CLASS_BY_CLASS:
        select_one_class(learner, out)
    else:
        select_consecutive(learner, out)


cdef void read_one_class(const Learner* learner, const Selection* rows, Rows* out) noexcept nogil:
    cdef Batch batch = learner.batch
    cdef Py_ssize_t i, k = batch.classes[batch.codes[rows.numbers[0]]]
    cdef Run* run = run_of(learner, k)
    for i in range(rows.length):
        out.values[i] = view_row(learner.table, window_from(learner, rows.numbers[i], 1),
                                 learner.window + i * padded(learner.panel.n_features))
        out.weights[i] = batch.weights[rows.numbers[i]] if batch.weights != NULL else 1
        out.next[i] = i + 1
    out.n_chains, out.starts[0], out.runs[0], out.next[rows.length - 1] = 1, 0, run, END
    if run.k != k:
        end_run(&learner.panel, run, batch.weights != NULL, batch.skip_gaps)
        run[0] = new_run(k)


cdef void read_consecutive(const Learner* given, const Selection* rows, Rows* out) noexcept nogil:
    cdef Learner learner = given[0]
    cdef Batch batch = learner.batch
    cdef Py_ssize_t i, first = rows.numbers[0], n = rows.length
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    cdef RowView lines = read_rows(
        learner.table, window_from(&learner, first, n), learner.window, &nothing)
    for i in range(n):
        out.values[i], lines.data = lines.data, lines.data + lines.stride
    if batch.weights != NULL:
        memcpy(out.weights, batch.weights + first, n * sizeof(double))
    if batch.order == ROW_BY_ROW:
        out.n_chains = n
        for i in range(n):
            out.runs[i] = run_of(&learner, batch.classes[batch.codes[first + i]])
        return
    out.n_chains = learner.panel.moments.n_classes
    link_by_class(&batch, Span(first, first + n), out.n_chains, out.starts, out.next)
    for i in range(out.n_chains):
        out.runs[i] = run_of(&learner, i)


cdef bint learn(
    const Table* table, const Batch* batch, const LearningTask* task, MomentArrays* moments,
    double* scratch, Interrupted interrupted, void* context,
) noexcept nogil:
    """Add a task's part of the table to the moments.

    A NaN or infinity may show in the moments, and not in the result.
    """
    cdef Learner learner = new_learner(table, batch, task, moments, scratch)
    cdef Selection[2] selections
    cdef Selection* current = &selections[0]
    cdef Selection* upcoming = &selections[1]
    cdef Rows rows
    cdef Py_ssize_t i, k
    cdef Py_ssize_t step = LANES * (table.feature_stride if is_row_major(table) else 8)
    select_rows(&learner, current)
    while current.length > 0:
        select_rows(&learner, upcoming)
        for i in range(upcoming.length, current.length):  # each row needs a piece to prefetch
            upcoming.input[i] = current.input[i]
        if batch.order == CLASS_BY_CLASS:
            read_one_class(&learner, current, &rows)
        else:
            read_consecutive(&learner, current, &rows)
        if not add_rows(&learner.panel, &rows, Upcoming(&upcoming.input[0], step), batch):
            return False
        if interrupted(context):
            return False
        current, upcoming = upcoming, current
    for k in range(task.classes.start, task.classes.stop):
        end_run(&learner.panel, run_of(&learner, k), batch.weights != NULL, batch.skip_gaps)
    return True
