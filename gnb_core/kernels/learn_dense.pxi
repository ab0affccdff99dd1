# Learning from dense rows. Each class sums a short run of its rows before it merges them.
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
        sums = next_sums(sums, skip_gaps)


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
        sums = next_sums(sums, skip_gaps)


cdef void adopt_pivots(
    const Panel* panel, Run* run, const double* row, double weight
) noexcept nogil:
    """Take the row's values as the pivots of features that have none yet."""
    cdef Sums* sums = first_sums(run)
    cdef vec had = zero(), have = zero(), one
    cdef Py_ssize_t j, j_vector
    for j_vector in range(vectors_for(panel.n_features)):
        j = j_vector * LANES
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
    cdef Py_ssize_t j, j_vector
    if run.rows_left == 0 or (weighted and not accepts_weight(run, weight * run.unit)):
        restart_run(panel, run, row, weight, weighted, skip_gaps)
    run.rows_left -= 1
    if weighted:
        weight *= run.unit
        run.weight += weight
    if skip_gaps and run.lacks_pivots:
        adopt_pivots(panel, run, row, weight)

    for j_vector in range(vectors_for(n_features)):
        j = j_vector * LANES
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


# The pass over the rows, a window at a time.

cdef enum:
    # A window is prefetched while the one before is summed, and both stay in the L1 cache.
    WINDOW_VALUES = 1280
    # Columns are read in pieces, which are too short for memory in a smaller window.
    COLUMN_WINDOW_VALUES = 2048
    MOST_WINDOW_ROWS = COLUMN_WINDOW_VALUES // PAD
    # A row has to wait until the last row of its run is stored. So rows take turns among
    # several runs for each class, as far as those fit into part of the L1 cache.
    MOST_TURNS = 16
    TURN_BYTES = MOST_HISTOGRAM_CELLS * 8

# The rows of one window.
cdef struct Selection:
    Py_ssize_t length
    Py_ssize_t[MOST_WINDOW_ROWS] numbers  # only the first is set, if they are consecutive
    (const char*)[MOST_WINDOW_ROWS] input  # the memory that holds them, in as many pieces

# Those rows once they are read.
cdef struct Rows:
    Py_ssize_t length
    (const double*)[MOST_WINDOW_ROWS] values
    (Run*)[MOST_WINDOW_ROWS] runs  # looked up ahead, so that no row waits for an address
    double[MOST_WINDOW_ROWS] weights

cdef struct Learner:
    const Table* table
    Batch batch
    Panel panel
    Span classes
    bint has_all_classes
    Py_ssize_t height  # of a window
    Py_ssize_t n_turns  # a power of two
    Py_ssize_t run_size  # in bytes
    Py_ssize_t input_stride  # bytes for each feature, within a piece of the input
    # Scratch, in this order:
    double* window  # room for two windows
    char* runs  # (classes, n_turns)


cdef inline Py_ssize_t window_rows(const Table* table, Py_ssize_t width) noexcept nogil:
    if is_row_major(table):
        return min(max(WINDOW_VALUES // width, 1), table.n_rows)
    # Columns are transposed in whole squares.
    return padded(min(max(COLUMN_WINDOW_VALUES // width, 1), table.n_rows))


cdef inline Py_ssize_t count_turns(
    Py_ssize_t n_rows, Py_ssize_t n_classes, Py_ssize_t run_size
) noexcept nogil:
    cdef Py_ssize_t n_turns = 1, most = min(
        <Py_ssize_t>MOST_TURNS, TURN_BYTES // (n_classes * run_size),
        n_rows // (n_classes * RUN_ROWS))
    while 2 * n_turns <= most:
        n_turns *= 2
    return n_turns


cdef Py_ssize_t learn_scratch(Py_ssize_t n_classes, Py_ssize_t n_features) noexcept nogil:
    """Enough for a task of so many classes and features."""
    cdef Py_ssize_t window = COLUMN_WINDOW_VALUES + PAD * padded(n_features)
    return 2 * window + (n_classes * run_bytes(n_features, True) + TURN_BYTES) // sizeof(double)


cdef inline Learner new_learner(
    const Table* table, const Batch* batch, const LearningTask* task, MomentArrays* moments,
    double* scratch,
) noexcept nogil:
    cdef Learner learner
    cdef Py_ssize_t k, turn, n_features = task.features.stop - task.features.start
    learner.table, learner.batch, learner.classes = table, batch[0], task.classes
    learner.has_all_classes = task.classes.stop - task.classes.start == moments.n_classes
    learner.panel = Panel(moments, task.features.start, n_features)
    learner.height = window_rows(table, padded(n_features))
    learner.run_size = run_bytes(n_features, batch.skip_gaps)
    learner.input_stride = table.feature_stride if is_row_major(table) else sizeof(double)
    learner.n_turns = count_turns(
        task.rows.stop - task.rows.start, moments.n_classes, learner.run_size)

    cdef Py_ssize_t window_size = learner.height * padded(n_features)
    learner.window = scratch
    learner.runs = <char*>(learner.window + 2 * window_size)
    # Otherwise the spare lanes could hold subnormals, which are slow.
    memset(learner.window, 0, 2 * window_size * sizeof(double))
    for k in range(task.classes.start, task.classes.stop):
        for turn in range(learner.n_turns):
            run_of(&learner, k, turn)[0] = Run(k, 0, 1, 0, 0, False, False)
    return learner


cdef inline Run* run_of(const Learner* learner, Py_ssize_t k, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t turn = row & (learner.n_turns - 1)
    return <Run*>(
        learner.runs + ((k - learner.classes.start) * learner.n_turns + turn) * learner.run_size)


cdef inline Window window_from(const Learner* learner, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    return Window(row, n, learner.panel.first, learner.panel.n_features)


cdef inline void select_consecutive(
    const Learner* learner, Span* rest, Selection* out
) noexcept nogil:
    cdef const Table* table = learner.table
    cdef Py_ssize_t i, first = rest.start, n = min(learner.height, rest.stop - first)
    cdef Py_ssize_t n_features = learner.panel.n_features, stride = table.first.stride
    cdef const char* corner = corner_of(table, window_from(learner, first, n))
    cdef Column column
    out.length, out.numbers[0], rest.start = n, first, first + n
    if is_row_major(table):
        for i in range(n):
            out.input[i] = corner + i * stride
        return
    # The columns are cut into pieces as long as a padded row of doubles.
    stride = padded(n_features) * sizeof(double)
    for i in range(min(n, n_features)):
        column = column_of(table, learner.panel.first + i)
        out.input[i] = column.data + first * column.stride
    for i in range(n_features, n):
        out.input[i] = out.input[i - n_features] + stride


cdef inline void select_by_class(const Learner* learner, Span* rest, Selection* out) noexcept nogil:
    cdef size_t n_classes = learner.classes.stop - learner.classes.start
    cdef Py_ssize_t i, n = 0, row = rest.start, first_class = learner.classes.start
    cdef Batch batch = learner.batch
    cdef Column column = column_of(learner.table, learner.panel.first)
    cdef Py_ssize_t height = learner.height, stop = rest.stop
    while n < height and row < stop:
        out.numbers[n] = row
        n += <size_t>(batch.classes[batch.codes[row]] - first_class) < n_classes
        row += 1
    out.length, rest.start = n, row
    for i in range(n):
        out.input[i] = column.data + out.numbers[i] * column.stride


cdef void select_rows(const Learner* learner, Span* rest, Selection* out) noexcept nogil:
    """Take the next window's rows off `rest`, passing over those of other tasks' classes."""
    if learner.has_all_classes:
        select_consecutive(learner, rest, out)
    else:
        select_by_class(learner, rest, out)


cdef void read_selection(
    const Learner* given, const Selection* selection, Rows* out
) noexcept nogil:
    cdef Learner learner = given[0]
    cdef Batch batch = learner.batch
    cdef Py_ssize_t i, row, n = selection.length, width = padded(learner.panel.n_features)
    cdef Py_ssize_t first = selection.numbers[0]
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    cdef RowView lines
    out.length = n
    if learner.has_all_classes:
        lines = read_rows(learner.table, window_from(&learner, first, n), learner.window, &nothing)
        for i in range(n):
            out.values[i] = lines.data + i * lines.stride
        for i in range(n):
            out.runs[i] = run_of(&learner, batch.classes[batch.codes[first + i]], first + i)
        if batch.weights != NULL:
            memcpy(out.weights, batch.weights + first, n * sizeof(double))
        return
    for i in range(n):
        row = selection.numbers[i]
        out.values[i] = view_row(
            learner.table, window_from(&learner, row, 1), learner.window + i * width)
        out.runs[i] = run_of(&learner, batch.classes[batch.codes[row]], row)
        out.weights[i] = batch.weights[row] if batch.weights != NULL else 1


cdef inline bint add_rows_as(
    const Learner* learner, const Rows* rows, const Selection* upcoming, bint weighted,
    bint skip_gaps,
) noexcept nogil:
    cdef Py_ssize_t i, n_features = learner.panel.n_features, input_stride = learner.input_stride
    cdef const double* row
    for i in range(rows.length):
        row = rows.values[i]
        if weighted and rows.weights[i] == 0:
            if not is_acceptable(row, n_features, skip_gaps):
                return False
            continue
        add_to_run(&learner.panel, rows.runs[i], row, n_features,
                   rows.weights[i] if weighted else 1, Upcoming(upcoming.input[i], input_stride),
                   weighted, skip_gaps)
    return True


cdef bint add_rows(
    const Learner* learner, const Rows* rows, const Selection* upcoming
) noexcept nogil:
    """Add the rows to their runs, and meanwhile prefetch the next window."""
    # Constant flags give each case a loop of its own.
    if learner.batch.weights != NULL:
        if learner.batch.skip_gaps:
            return add_rows_as(learner, rows, upcoming, True, True)
        return add_rows_as(learner, rows, upcoming, True, False)
    if learner.batch.skip_gaps:
        return add_rows_as(learner, rows, upcoming, False, True)
    return add_rows_as(learner, rows, upcoming, False, False)


cdef bint learn(
    const Table* table, const Batch* batch, const LearningTask* task, MomentArrays* moments,
    double* scratch, Interrupted interrupted, void* context,
) noexcept nogil:
    """Add a task's part of the table to the moments.

    A NaN or infinity in a row with weight shows in the moments, not in the result.
    """
    cdef Learner learner = new_learner(table, batch, task, moments, scratch)
    cdef Selection[2] selections
    cdef Selection* current = &selections[0]
    cdef Selection* upcoming = &selections[1]
    cdef Span rest = task.rows
    cdef Rows rows
    cdef Py_ssize_t k, turn
    select_rows(&learner, &rest, current)
    # Where the next window is shorter, what is prefetched is old but harmless.
    memcpy(upcoming.input, current.input, current.length * sizeof(char*))
    while current.length > 0:
        select_rows(&learner, &rest, upcoming)
        read_selection(&learner, current, &rows)
        if not add_rows(&learner, &rows, upcoming) or interrupted(context):
            return False
        current, upcoming = upcoming, current
    for k in range(task.classes.start, task.classes.stop):
        for turn in range(learner.n_turns):
            end_run(
                &learner.panel, run_of(&learner, k, turn), batch.weights != NULL, batch.skip_gaps)
    return True
