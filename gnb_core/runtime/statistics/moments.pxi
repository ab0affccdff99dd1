# The moments of the numeric features, and the ways to add to them.

cimport cython

from fastgnb._core.blocks cimport DenseBlock, Labels, SparseBlock
from fastgnb._core.dispatch cimport learning, n_lanes
from fastgnb._core.memory cimport new_buffer, start_of, view_of
from fastgnb._core.threads cimport is_stopped, n_spans, run_tasks, useful_threads
from interface.learning cimport (
    CLASS_BY_CLASS, MOST_WINDOW_ROWS, N_PLANES, ROW_BY_ROW, WINDOW_BY_CLASS, ClassRows,
    LearningPlan, LearningTask,
)
from interface.tables cimport PAD, Span, SparseTable, Table, is_row_major, padded

# A dense block is cut three ways: into stripes of rows, panels of features and groups of classes.
cdef enum:
    # Each stripe has moments of its own, and they are merged in order.
    MOST_STRIPES = 64
    STRIPE_BYTES = 8_000_000  # for all those moments
    LEAST_STRIPE_VALUES = 30_000  # fewer would not repay a task
    STRIPE_COST_IN_ROWS = 50  # making and merging moments, in rows of each class
    STRIPE_COST_RATIO = 12  # past two stripes, the rows must take this many times as long
    # A row's panel spans a few pages, as the CPU takes a while to follow each new stream.
    ROW_PANEL = 2048
    # Each column is a stream of its own, and the CPU follows only so many.
    COLUMN_PANEL = 32
    # Panels get narrower where a large block would otherwise give fewer tasks than this.
    WANTED_TASKS = 16
    VALUES_PER_WANTED_TASK = 200_000
    # Each group transposes the same columns again, so fewer groups than this gain nothing.
    LEAST_COLUMN_GROUPS = 4

# The order in which a task sums its rows.
cdef enum:
    # A window is prefetched while the one before is summed, and both stay near the L1 cache.
    WINDOW_VALUES = 2048
    MOST_WINDOW_VALUES = 8192
    # A chain is one class's rows in a window. Summing by chains pays from the first length, and
    # a window grows until they have the second.
    LEAST_CHAIN_ROWS = 8
    WANTED_CHAIN_ROWS = 12
    # Past both these sizes, of a block and of a row, memory sets the pace, so rows go in order.
    MOST_CACHED_BYTES = 16_000_000
    LEAST_STREAMED_ROW_BYTES = 128
    # With this many features, a jump to a row costs little, so a class takes a few at a time.
    NARROWEST_JUMPED_ROW = 256
    JUMPED_ROWS = 8
    # Past so many classes times features, the runs leave the cache, which costs more than jumps do.
    MOST_CACHED_SUMS = 16_000

# The names of `Moments.planes`, in order.
PLANES = ("weight", "weight_low", "mean", "mean_low", "variance")

# `total` items, cut into `n` spans of whole units. A unit is `unit` items long.
cdef struct Cut:
    Py_ssize_t n
    Py_ssize_t n_units
    Py_ssize_t unit
    Py_ssize_t total

cdef struct LearnJob:
    const Table* table
    LearningPlan plan
    Cut stripes
    Cut panels
    Cut groups
    MomentArrays[MOST_STRIPES] moments  # for each stripe

cdef struct SparseLearnJob:
    const SparseTable* table
    const double* weights
    const Py_ssize_t* rows  # grouped by class
    const Py_ssize_t* class_starts
    Cut panels
    MomentArrays* moments


cdef inline Cut cut(Py_ssize_t total, Py_ssize_t n, Py_ssize_t unit) noexcept:
    """Into n spans of whole units, or fewer if there are not enough."""
    cdef Py_ssize_t n_units = n_spans(unit, total)
    return Cut(min(n, n_units), n_units, unit, total)


cdef inline Span nth(Cut whole, Py_ssize_t i) noexcept nogil:
    return Span(whole.n_units * i // whole.n * whole.unit,
                min(whole.n_units * (i + 1) // whole.n * whole.unit, whole.total))


cdef inline Py_ssize_t longest(Cut whole) noexcept:
    return n_spans(whole.n, whole.n_units) * whole.unit


cdef Cut cut_stripes(Py_ssize_t n_rows, const MomentArrays* moments) noexcept:
    """Stripes change the rounding, so they follow from the shape alone."""
    cdef Py_ssize_t n_bytes = moments.n_classes * N_PLANES * moments.width * sizeof(double)
    cdef Py_ssize_t break_even = n_rows // (STRIPE_COST_IN_ROWS * moments.n_classes)
    cdef Py_ssize_t n = 1, most = min(
        <Py_ssize_t>MOST_STRIPES, max(2, STRIPE_BYTES // n_bytes),
        n_rows * moments.width // LEAST_STRIPE_VALUES,
        max(min(break_even // 4, 2), break_even // STRIPE_COST_RATIO))
    while 2 * n <= most:
        n *= 2
    return cut(n_rows, n, 1)


cdef Cut cut_panels(const Table* table, Cut stripes, Py_ssize_t n_classes) noexcept:
    """Gaps can end a panel's runs, so panels also follow from the shape alone."""
    cdef Py_ssize_t widest = COLUMN_PANEL, n_others = stripes.n, n_tasks = min(
        <Py_ssize_t>WANTED_TASKS, table.n_rows * table.n_features // VALUES_PER_WANTED_TASK)
    if is_row_major(table):
        widest, n_others = ROW_PANEL, stripes.n * n_classes
    return cut(
        table.n_features, max(n_spans(widest, table.n_features), n_spans(n_others, n_tasks)), PAD)


cdef void choose_order(
    LearningPlan* plan, const Table* table, Py_ssize_t width, Py_ssize_t n_classes
) noexcept:
    """The order can change a subnormal sum, so it follows from the shape alone."""
    cdef Py_ssize_t n_rows = WINDOW_VALUES // width
    cdef Py_ssize_t most = min(MOST_WINDOW_VALUES // width, <Py_ssize_t>MOST_WINDOW_ROWS)
    cdef Py_ssize_t value_bytes = abs(table.feature_stride) if is_row_major(table) else 8
    cdef bint is_streamed = (
        min(width, table.n_features) * value_bytes >= LEAST_STREAMED_ROW_BYTES
        and table.n_features * value_bytes > MOST_CACHED_BYTES // table.n_rows)
    # With both weights and gaps, the sums overflow the registers, and chains gain less.
    cdef Py_ssize_t least_chain = LEAST_CHAIN_ROWS * (
        4 if plan.skip_gaps and plan.weights != NULL else 1)
    cdef bint can_jump = is_row_major(table) and width >= NARROWEST_JUMPED_ROW
    plan.order = ROW_BY_ROW
    if can_jump and (not is_streamed or n_classes * width > MOST_CACHED_SUMS):
        plan.order, n_rows = CLASS_BY_CLASS, JUMPED_ROWS
    elif least_chain * n_classes <= most and not is_streamed:
        plan.order = WINDOW_BY_CLASS
        n_rows = min(max(n_rows, WANTED_CHAIN_ROWS * n_classes), most)
    # Columns are transposed in whole squares.
    plan.window_rows = padded(min(n_rows, table.n_rows))


cdef Cut cut_groups(const LearnJob* job, Py_ssize_t n_classes, Py_ssize_t n_threads) noexcept:
    """Grouping changes no bit of the result, so it can follow the number of threads."""
    cdef Py_ssize_t n = n_spans(job.stripes.n * job.panels.n, n_threads)
    return cut(n_classes, n if is_row_major(job.table) or n >= LEAST_COLUMN_GROUPS else 1, 1)


cdef bint learn_task(void* context, Py_ssize_t task, double* scratch, void* worker) noexcept nogil:
    cdef LearnJob* job = <LearnJob*>context
    cdef Py_ssize_t stripe = task // (job.groups.n * job.panels.n)
    cdef LearningTask own = LearningTask(
        nth(job.stripes, stripe), nth(job.panels, task % job.panels.n),
        nth(job.groups, task // job.panels.n % job.groups.n))
    return learning.learn(
        job.table, &job.plan, &own, &job.moments[stripe], scratch, is_stopped, worker)


cdef bint sparse_learn_task(
    void* context, Py_ssize_t task, double* scratch, void* worker
) noexcept nogil:
    cdef SparseLearnJob* job = <SparseLearnJob*>context
    cdef Py_ssize_t k = task // job.panels.n
    cdef ClassRows rows = ClassRows(job.table, job.weights, job.rows + job.class_starts[k],
                                    job.class_starts[k + 1] - job.class_starts[k])
    return learning.learn_sparse(
        &rows, nth(job.panels, task % job.panels.n), job.moments, k, scratch, is_stopped, worker)


@cython.final
cdef class Moments:
    """Weight, mean and variance for each class and feature, without smoothing."""

    def __cinit__(self, Py_ssize_t n_classes, Py_ssize_t n_features):
        cdef Py_ssize_t width = padded(n_features)
        self.memory = new_buffer(n_classes * N_PLANES * width, True)
        self.arrays = MomentArrays(n_classes, n_features, width, start_of(self.memory))

    @property
    def planes(self):
        """A view of shape (n_classes, len(PLANES), n_features)."""
        return view_of(self.memory, self.arrays.planes, cnp.NPY_DOUBLE, (
            self.arrays.n_classes, <int>N_PLANES, self.arrays.width
        ))[:, :, :self.arrays.n_features]

    def __reduce__(self):
        return Moments, (self.arrays.n_classes, self.arrays.n_features), (self.planes,)

    def __setstate__(self, state):
        self.planes[:] = state[0]

    cpdef void scale(self, double factor) noexcept:
        """Multiply every weight by `factor`, in place."""
        cdef Py_ssize_t k
        for k in range(self.arrays.n_classes):
            learning.scale_class(&self.arrays, k, factor)

    def in_range(self):
        """Whether all is finite, and small enough that no merge can overflow."""
        return learning.in_range(&self.arrays)

    cdef int check_fit(self, Py_ssize_t n_features, const Py_ssize_t* classes, Py_ssize_t n_classes,
                       bint lengths_agree) except -1:
        cdef Py_ssize_t i
        cdef bint fits = lengths_agree and n_features == self.arrays.n_features
        for i in range(n_classes):
            fits &= 0 <= classes[i] < self.arrays.n_classes
        if not fits:
            raise ValueError("The features or classes do not fit these moments.")
        return 0

    def add(self, Moments part, const Py_ssize_t[::1] positions):
        """Merge in `part`, whose classes have these positions here."""
        cdef Py_ssize_t k, n = part.arrays.n_classes
        self.check_fit(part.arrays.n_features, &positions[0] if n else NULL, len(positions),
                       len(positions) == n)
        for k in range(n):
            learning.merge_class(&self.arrays, positions[k], &part.arrays, k)

    cpdef bint learn(self, DenseBlock block, Labels labels, bint skip_gaps,
                     Py_ssize_t n_threads) except -1:
        """Add the rows, each to its class. If that fails, the moments are spoilt."""
        cdef Py_ssize_t n_rows = block.table.n_rows, n_features = self.arrays.n_features
        cdef Py_ssize_t i, k, n_classes = self.arrays.n_classes
        self.check_fit(
            block.table.n_features, labels.position_at, labels.n_codes, labels.n_rows == n_rows)
        if n_rows == 0 or n_features == 0:
            return True
        cdef double effort = n_rows + STRIPE_COST_IN_ROWS * min(n_classes, n_rows) / 2.0
        cdef double nanoseconds = effort * (1 + self.arrays.width * (0.1 + 0.5 / n_lanes))
        cdef LearnJob job
        job.table = &block.table
        job.plan = LearningPlan(
            labels.code_at, labels.position_at, labels.weight_at, skip_gaps, ROW_BY_ROW, 0)
        job.stripes = cut_stripes(n_rows, &self.arrays)
        job.panels = cut_panels(job.table, job.stripes, n_classes)
        choose_order(&job.plan, job.table, longest(job.panels), n_classes)
        job.groups = cut_groups(&job, n_classes, useful_threads(nanoseconds, n_threads))
        cdef Py_ssize_t size = n_classes * N_PLANES * self.arrays.width
        later_stripes = new_buffer((job.stripes.n - 1) * size, True) if job.stripes.n > 1 else None
        for i in range(job.stripes.n):
            job.moments[i] = self.arrays
            if i > 0:
                job.moments[i].planes = start_of(later_stripes) + (i - 1) * size

        cdef LearningTask largest = LearningTask(
            Span(0, longest(job.stripes)), Span(0, longest(job.panels)),
            Span(0, longest(job.groups)))
        if not run_tasks(
            learn_task, &job, job.stripes.n * job.panels.n * job.groups.n, nanoseconds,
            learning.learn_scratch(&job.plan, &largest, n_classes), n_threads,
        ):
            return False
        for i in range(1, job.stripes.n):
            for k in range(n_classes):
                learning.merge_class(&self.arrays, k, &job.moments[i], k)
        return True

    def learn_sparse(self, SparseBlock block not None, Labels labels not None, bint skip_gaps,
                     Py_ssize_t n_threads):
        """`learn` for moments that are still empty. Absent entries are zeros."""
        cdef Py_ssize_t n_classes = self.arrays.n_classes, n_features = self.arrays.n_features
        self.check_fit(
            block.n_features, labels.position_at, labels.n_codes, labels.n_rows == block.n_rows)
        if (np.isinf(block.values) if skip_gaps else ~np.isfinite(block.values)).any():
            return False
        row_classes = labels.positions[labels.codes]
        by_class = row_classes.argsort(kind="stable")
        if labels.weights is not None:
            by_class = by_class[labels.weights[by_class] > 0]
        cdef const Py_ssize_t[::1] rows = by_class
        cdef const Py_ssize_t[::1] class_starts = row_classes[by_class].searchsorted(
            np.arange(n_classes + 1))
        if rows.shape[0] == 0 or n_features == 0:
            return True
        cdef double nanoseconds = 5.0 * block.n_entries + 10.0 * n_classes * self.arrays.width
        # Panels change no bit of the result here, but each has to search every row.
        cdef SparseLearnJob job = SparseLearnJob(
            &block.table, labels.weight_at, &rows[0], &class_starts[0],
            cut(n_features, n_spans(n_classes, useful_threads(nanoseconds, n_threads)), PAD),
            &self.arrays)
        return run_tasks(sparse_learn_task, &job, n_classes * job.panels.n, nanoseconds,
                         learning.learn_sparse_scratch(longest(job.panels)), n_threads) == 1
