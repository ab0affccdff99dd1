# Weighted counts by level and class. Level 0 is the gap, so a code's level is the code plus 1.
# The class weights are counts with that level alone.

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastgnb._core.blocks cimport Labels
from fastgnb._core.dispatch cimport learning
from fastgnb._core.memory cimport new_buffer, start_of, view_of
from fastgnb._core.threads cimport n_spans, nth_span, run_tasks, useful_threads
from interface.learning cimport MOST_HISTOGRAM_CELLS, CodedRows
from interface.tables cimport PAD, Span

cdef enum:
    # A plain sum of this many weights errs by less than 1e-11.
    STRIPE_ROWS = 32768
    # A histogram pays if it has this many rows for each cell.
    ROWS_FOR_A_CELL = 8
    # A task finds the cells of this many rows before it adds to them, so that cache misses overlap.
    PICKED_ROWS = 256
    # `count_hits` sums blocks of this many weights, which round less than one long sum.
    SCORED_ROWS = 1024

# A feature with few cells gets a histogram for each stripe of rows, and those are added in
# order. Any other feature's cells are shared out among tasks, which add to them row by row.
# Either way, no bit of the result depends on the number of threads.
cdef struct CountedFeature:
    CodedRows rows
    double* counts
    double* histograms  # (n_parts, n_levels, n_labels), or NULL
    Py_ssize_t n_parts

cdef struct CountJob:
    CountedFeature* features
    const Py_ssize_t* classes
    Py_ssize_t n_rows
    Py_ssize_t n_classes
    Py_ssize_t most_parts


@cython.final
cdef class Counts:
    """The weight of each class on each level of one feature."""

    def __cinit__(self, Py_ssize_t n_levels, Py_ssize_t n_classes):
        self.n_levels, self.n_classes = n_levels, n_classes
        self.memory = new_buffer(2 * n_levels * n_classes, True)
        self.data = start_of(self.memory)

    @property
    def pairs(self):
        """A view of shape (n_levels, n_classes, 2): each weight's high and low part."""
        self.totals = None
        return view_of(self.memory, self.data, cnp.NPY_DOUBLE, (self.n_levels, self.n_classes, 2))

    def __reduce__(self):
        return Counts, (self.n_levels, self.n_classes), (self.pairs,)

    def __setstate__(self, state):
        self.pairs[:] = state[0]

    cpdef int extend(self, Py_ssize_t n_levels) except -1:
        """Add weightless levels up to `n_levels`. Doubling keeps the total time linear."""
        cdef Py_ssize_t size = 2 * self.n_levels * self.n_classes
        cdef Py_ssize_t needed = 2 * n_levels * self.n_classes
        cdef cnp.ndarray memory
        if needed > len(self.memory) - PAD:
            memory = new_buffer(max(needed, 2 * size), True)
            memcpy(start_of(memory), self.data, size * sizeof(double))
            self.memory, self.data = memory, start_of(memory)
        self.n_levels = max(self.n_levels, n_levels)
        return 0

    cdef int make_room_for(self, const Py_ssize_t[::1] codes) except -1:
        cdef Py_ssize_t i, last = -1
        for i in range(codes.shape[0]):
            last = max(last, codes[i])
        return self.extend(last + 2)

    cdef void add_to(self, Py_ssize_t level, Py_ssize_t k, double high, double low) noexcept:
        if self.totals is not None and level > 0 and high > 0:
            self.n_seen += not self.is_seen(level)
            add_weight(self.totals.data + 2 * k, high, low)
        add_weight(self.data + 2 * (level * self.n_classes + k), high, low)

    cdef bint is_seen(self, Py_ssize_t level) noexcept:
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            if self.data[2 * (level * self.n_classes + k)] > 0:
                return True
        return False

    cdef int sum_up(self) except -1:
        """Bring `totals` and `n_seen` up to date.

        Sums of pairs err by about 1e-32, so their order does not show in the high parts.
        """
        cdef const double* pair = self.data + 2 * self.n_classes
        cdef Py_ssize_t level, k
        if self.totals is not None:
            return 0
        self.totals, self.n_seen = Counts.__new__(Counts, 1, self.n_classes), 0
        for level in range(1, self.n_levels):
            self.n_seen += self.is_seen(level)
            for k in range(self.n_classes):
                add_weight(self.totals.data + 2 * k, pair[0], pair[1])
                pair += 2
        return 0

    def summary(self):
        """How many levels have weight, and each class's weight on them. Gaps are left out."""
        self.sum_up()
        return self.n_seen, self.totals.pairs[0, :, 0].copy()

    cdef void scale(self, double factor) noexcept:
        """Multiply every weight by `factor`, in place."""
        cdef Py_ssize_t i
        self.totals = None
        for i in range(self.n_levels * self.n_classes):
            scale_weight(self.data + 2 * i, factor)

    cpdef double total(self) noexcept:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.n_levels * self.n_classes):
            total += self.data[2 * i]
        return total

    cdef int add(self, Counts part, const Py_ssize_t[::1] codes, const Py_ssize_t[::1] classes,
                 double factor) except -1:
        """Merge in a multiple of `part`, whose codes and classes have these positions here."""
        cdef const double* pair = part.data
        cdef Py_ssize_t i, k
        for i in range(part.n_levels):
            for k in range(part.n_classes):
                if pair[0] > 0:
                    self.add_to(
                        i if i == 0 or codes is None else codes[i - 1] + 1, classes[k],
                        pair[0] * factor, pair[1] * factor)
                pair += 2
        return 0


cdef inline Py_ssize_t n_cells(const CodedRows* rows) noexcept nogil:
    return rows.n_levels * rows.n_labels


cdef inline bint suits_histogram(const CodedRows* rows, Py_ssize_t n_rows) noexcept:
    return n_cells(rows) <= min(<Py_ssize_t>MOST_HISTOGRAM_CELLS, n_rows // ROWS_FOR_A_CELL)


cdef void add_rows(const CountJob* job, const CountedFeature* feature, Span own) noexcept nogil:
    """Add the rows that fall into a span of the feature's cells."""
    cdef CodedRows rows = feature.rows
    cdef Py_ssize_t[PICKED_ROWS] cells, picked
    cdef Py_ssize_t i, n, level, row = 0
    while row < job.n_rows:
        n = 0
        while n < PICKED_ROWS and row < job.n_rows:
            level = rows.codes[row] + 1 if rows.codes != NULL else 0
            cells[n], picked[n] = level * job.n_classes + job.classes[rows.labels[row]], row
            n += <size_t>(cells[n] - own.start) < <size_t>(own.stop - own.start)
            row += 1
        for i in range(n):
            add_weight(feature.counts + 2 * cells[i],
                       rows.weights[picked[i]] if rows.weights != NULL else 1, 0)


cdef bint count_task(
    void* context, Py_ssize_t task, double* _scratch, void* _worker
) noexcept nogil:
    cdef CountJob* job = <CountJob*>context
    cdef CountedFeature* feature = job.features + task // job.most_parts
    cdef Py_ssize_t part = task % job.most_parts, size = feature.rows.n_levels * job.n_classes
    if part >= feature.n_parts:
        return True
    if feature.histograms != NULL:
        learning.histogram(&feature.rows, nth_span(part, STRIPE_ROWS, job.n_rows),
                           feature.histograms + part * n_cells(&feature.rows))
    else:
        add_rows(job, feature, nth_span(part, n_spans(feature.n_parts, size), size))
    return True


cdef void add_histograms(const CountJob* job, const CountedFeature* feature) noexcept:
    cdef const double* weight = feature.histograms
    cdef Py_ssize_t _part, level, label
    for _part in range(feature.n_parts):
        for level in range(feature.rows.n_levels):
            for label in range(feature.rows.n_labels):
                add_weight(
                    feature.counts + 2 * (level * job.n_classes + job.classes[label]), weight[0], 0)
                weight += 1


cpdef count_rows(list counts, const int32_t[:, ::1] codes, Labels labels, Py_ssize_t n_threads):
    """Add row i's weight to its class, at code `codes[j, i]` of `counts[j]`.

    Without codes, every row counts as a gap.
    """
    cdef Py_ssize_t j, n_features = len(counts), n_rows = labels.n_rows
    if n_features == 0 or n_rows == 0:
        return
    if codes is not None and (codes.shape[0] != n_features or codes.shape[1] != n_rows):
        raise ValueError("The codes do not fit the counts or the labels.")
    cdef cnp.ndarray memory = new_buffer(n_features * sizeof(CountedFeature) // 8, False)
    cdef CountJob job = CountJob(<CountedFeature*>start_of(memory), labels.position_at, n_rows,
                                 (<Counts?>counts[0]).n_classes, 1)
    cdef CodedRows rows = CodedRows(NULL, labels.code_at, labels.weight_at, 0, labels.n_codes)
    for j in range(n_features):
        rows.n_levels = (<Counts?>counts[j]).n_levels
        (<Counts>counts[j]).totals = None
        if codes is not None:
            rows.codes = &codes[j, 0]
        job.features[j] = CountedFeature(rows, (<Counts>counts[j]).data, NULL, 0)
    run_count_job(&job, n_features, n_threads)


cdef int run_count_job(CountJob* job, Py_ssize_t n_features, Py_ssize_t n_threads) except -1:
    cdef Py_ssize_t j, n_large = 0, n_sums = 0, n_stripes = n_spans(STRIPE_ROWS, job.n_rows)
    cdef CountedFeature* feature
    for j in range(n_features):
        if suits_histogram(&job.features[j].rows, job.n_rows):
            n_sums += n_stripes * n_cells(&job.features[j].rows)
        else:
            n_large += 1
    cdef double nanoseconds = job.n_rows * (0.4 * n_features + 2.0 * n_large)
    cdef cnp.ndarray memory = new_buffer(n_sums, False)
    cdef double* sums = start_of(memory)
    for j in range(n_features):
        feature = job.features + j
        if suits_histogram(&feature.rows, job.n_rows):
            feature.n_parts, feature.histograms = n_stripes, sums
            sums += n_stripes * n_cells(&feature.rows)
        else:
            feature.n_parts = n_spans(n_large, useful_threads(nanoseconds, n_threads))
        job.most_parts = max(job.most_parts, feature.n_parts)
    run_tasks(count_task, job, n_features * job.most_parts, nanoseconds, 0, n_threads)
    for j in range(n_features):
        if job.features[j].histograms != NULL:
            add_histograms(job, job.features + j)
    return 0


def count_hits(const int32_t[::1] predicted, Labels labels not None):
    """The weight of the rows whose class has the predicted position, and of all rows."""
    cdef Py_ssize_t i, block, n_hits = 0, n = labels.n_rows
    cdef const Py_ssize_t* classes = labels.position_at
    cdef const int32_t* codes = labels.code_at
    cdef const double* weights = labels.weight_at
    cdef double hits = 0, total = 0, block_hits, block_total
    cdef Span rows
    if weights == NULL:
        for i in range(n):
            n_hits += predicted[i] == classes[codes[i]]
        return <double>n_hits, <double>n
    for block in range(n_spans(SCORED_ROWS, n)):
        rows, block_hits, block_total = nth_span(block, SCORED_ROWS, n), 0, 0
        for i in range(rows.start, rows.stop):
            block_hits += weights[i] * (predicted[i] == classes[codes[i]])
            block_total += weights[i]
        hits, total = hits + block_hits, total + block_total
    return hits, total
