# Learning from dense rows: one task's pass over them. It selects a window of rows, reads them as
# chains, and adds those to the runs, while the next window's input is fetched.
#
# Uses: tables.pxd, learning.pxd, vectors.pxi, reading.pxi, runs.pxi, chains.pxi

# The rows of one window.
cdef struct Selection:
    Py_ssize_t length
    Py_ssize_t[MOST_WINDOW_ROWS] numbers  # only the first is set, if they are consecutive
    (const char*)[MOST_WINDOW_ROWS] input  # the memory that holds them, in as many pieces

cdef struct Learner:
    const Table* table
    LearningPlan plan
    Panel panel
    LearningTask task
    bint picks_rows  # or else a window's rows are consecutive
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
    const LearningPlan* plan, const LearningTask* largest, Py_ssize_t n_classes
) noexcept nogil:
    """Enough for tasks of up to this size, in a model of so many classes."""
    cdef Py_ssize_t run = run_bytes(largest.features.stop, plan.skip_gaps) // sizeof(double)
    cdef Py_ssize_t windows = 2 * padded(plan.window_rows) * padded(largest.features.stop)
    if plan.order == CLASS_BY_CLASS:
        return windows + run + n_classes + largest.rows.stop
    return windows + largest.classes.stop * run


cdef inline Learner new_learner(
    const Table* table, const LearningPlan* plan, const LearningTask* task, MomentArrays* moments,
    double* scratch,
) noexcept nogil:
    cdef Learner learner
    cdef Py_ssize_t k, n_features = task.features.stop - task.features.start
    cdef Py_ssize_t window_size = padded(plan.window_rows) * padded(n_features)
    learner.table, learner.plan, learner.task, learner.row = table, plan[0], task[0], 0
    learner.panel = Panel(moments, task.features.start, n_features)
    learner.picks_rows = plan.order == CLASS_BY_CLASS or (
        plan.order == ROW_BY_ROW and is_row_major(table)
        and task.classes.stop - task.classes.start < moments.n_classes)
    learner.window, learner.runs = scratch, <char*>(scratch + 2 * window_size)
    learner.run_size = run_bytes(n_features, plan.skip_gaps)
    # Lanes past the last feature are summed too, and leftover subnormals there would be slow.
    memset(scratch, 0, (1 if is_row_major(table) else 2) * window_size * sizeof(double))
    if plan.order == CLASS_BY_CLASS:
        learner.starts = <Py_ssize_t*>(learner.runs + learner.run_size)
        learner.next = learner.starts + moments.n_classes
        link_by_class(plan, task.rows, moments.n_classes, learner.starts, learner.next)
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
    cdef Py_ssize_t n = min(learner.plan.window_rows, learner.task.rows.stop - first)
    cdef Py_ssize_t n_features = learner.panel.n_features, stride = table.first.stride
    cdef const char* piece = corner_of(table, window_from(learner, first, n))
    cdef Column column
    out.length, out.numbers[0], learner.row = n, first, learner.row + n
    for i in range(0, n, 16):  # `link_by_class` reads the labels backwards, which no CPU foresees
        prefetch_to_l1(learner.plan.codes + first + i)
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


cdef void pick_one_class(Learner* learner, Selection* out) noexcept nogil:
    cdef Py_ssize_t n = 0, row = learner.row
    while row == END and learner.k + 1 < learner.task.classes.stop:
        learner.k += 1
        row = learner.starts[learner.k]
    while row != END and n < learner.plan.window_rows:
        out.numbers[n] = learner.task.rows.start + row
        n, row = n + 1, learner.next[row]
    out.length, learner.row = n, row


cdef void pick_own_classes(Learner* learner, Selection* out) noexcept nogil:
    """Pass over the rows of other tasks' classes, without a branch that the CPU would misjudge."""
    cdef LearningPlan plan = learner.plan
    cdef LearningTask task = learner.task
    cdef size_t n_classes = task.classes.stop - task.classes.start
    cdef Py_ssize_t n = 0, row = task.rows.start + learner.row
    while row < task.rows.stop and n < plan.window_rows:
        out.numbers[n] = row
        n += <size_t>(plan.classes[plan.codes[row]] - task.classes.start) < n_classes
        row += 1
    out.length, learner.row = n, row - task.rows.start


cdef void select_rows(Learner* learner, Selection* out) noexcept nogil:
    """Take the next window's rows."""
    cdef Column column = column_of(learner.table, learner.panel.first)
    cdef Py_ssize_t i
    if not learner.picks_rows:
        select_consecutive(learner, out)
        return
    if learner.plan.order == CLASS_BY_CLASS:
        pick_one_class(learner, out)
    else:
        pick_own_classes(learner, out)
    for i in range(out.length):
        out.input[i] = column.data + out.numbers[i] * column.stride


cdef void read_picked(const Learner* given, const Selection* rows, Chains* out) noexcept nogil:
    cdef Learner learner = given[0]
    cdef LearningPlan plan = learner.plan
    cdef Py_ssize_t i, k = 0
    for i in range(rows.length):
        k = plan.classes[plan.codes[rows.numbers[i]]]
        out.values[i] = view_row(learner.table, window_from(&learner, rows.numbers[i], 1),
                                 learner.window + i * padded(learner.panel.n_features))
        out.weights[i] = plan.weights[rows.numbers[i]] if plan.weights != NULL else 1
        out.runs[i], out.next[i] = run_of(&learner, k), i + 1
    out.n_chains = rows.length
    if plan.order == CLASS_BY_CLASS:  # the rows are one chain, and take over the one run
        out.n_chains, out.starts[0], out.next[rows.length - 1] = 1, 0, END
        if out.runs[0].k != k:
            end_run(&learner.panel, out.runs[0], plan.weights != NULL, plan.skip_gaps)
            out.runs[0][0] = new_run(k)


cdef void read_consecutive(const Learner* given, const Selection* rows, Chains* out) noexcept nogil:
    cdef Learner learner = given[0]
    cdef LearningPlan plan = learner.plan
    cdef Py_ssize_t i, first = rows.numbers[0], n = rows.length
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    cdef RowView lines = read_rows(
        learner.table, window_from(&learner, first, n), learner.window, &nothing)
    for i in range(n):
        out.values[i], lines.data = lines.data, lines.data + lines.stride
    if plan.weights != NULL:
        memcpy(out.weights, plan.weights + first, n * sizeof(double))
    if plan.order == ROW_BY_ROW:
        out.n_chains = n
        for i in range(n):
            out.runs[i] = run_of(&learner, plan.classes[plan.codes[first + i]])
        return
    out.n_chains = learner.panel.moments.n_classes
    link_by_class(&plan, Span(first, first + n), out.n_chains, out.starts, out.next)
    for i in range(out.n_chains):
        out.runs[i] = run_of(&learner, i)


cdef bint learn(
    const Table* table, const LearningPlan* plan, const LearningTask* task, MomentArrays* moments,
    double* scratch, Interrupted interrupted, void* context,
) noexcept nogil:
    """Add a task's part of the table to the moments.

    True does not rule out a NaN or infinity in the rows: check the moments with `in_range`.
    """
    cdef Learner learner = new_learner(table, plan, task, moments, scratch)
    cdef Selection[2] selections
    cdef Selection* current = &selections[0]
    cdef Selection* upcoming = &selections[1]
    cdef Chains chains
    cdef Py_ssize_t i, k
    cdef Py_ssize_t step = LANES * (table.feature_stride if is_row_major(table) else 8)
    select_rows(&learner, current)
    while current.length > 0:
        select_rows(&learner, upcoming)
        for i in range(upcoming.length, current.length):  # each row needs a piece to prefetch
            upcoming.input[i] = current.input[i]
        if learner.picks_rows:
            read_picked(&learner, current, &chains)
        else:
            read_consecutive(&learner, current, &chains)
        if not add_rows(&learner.panel, &chains, Upcoming(&upcoming.input[0], step), plan):
            return False
        if interrupted(context):
            return False
        current, upcoming = upcoming, current
    for k in range(task.classes.start, task.classes.stop):
        end_run(&learner.panel, run_of(&learner, k), plan.weights != NULL, plan.skip_gaps)
    return True
