# Moments: everything a model has learnt, and the ways to add to it.

cdef enum:
    # Stripes of rows are learnt apart and merged in order. Their number follows from
    # the shape alone, so that no result depends on the number of threads.
    MOST_STRIPES = 64
    STRIPE_BYTES = 8_000_000
    LEAST_STRIPE_VALUES = 100_000
    # A stripe's own moments cost about as much as this many rows of each class.
    STRIPE_COST_IN_ROWS = 100
    # Features are learnt in panels whose running sums stay in cache.
    PANEL_SUMS = 16384
    WIDEST_PANEL = 1024
    NARROWEST_PANEL = 64

# Classes times features: about 5 GB of moments.
MOST_PARAMETERS = 2**27
# ddof applies from weight 2. The margin lets weights that add up to 2 do so in any order.
LEAST_UNBIASED_WEIGHT = 2 - 1e-12

cdef struct LearnJob:
    const Table* table
    Batch batch
    MomentArrays* stripes
    Py_ssize_t stripe_rows
    Py_ssize_t panel_width
    Py_ssize_t n_panels

cdef struct SparseLearnJob:
    const SparseTable* table
    const double* weights
    const Py_ssize_t* rows  # grouped by class
    const Py_ssize_t* class_starts
    MomentArrays* moments


cdef bint learn_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef LearnJob* job = <LearnJob*>context
    cdef Py_ssize_t stripe = task // job.n_panels
    return kernels.learn(
        job.table, &job.batch, nth_span(stripe, job.stripe_rows, job.table.n_rows),
        nth_span(task % job.n_panels, job.panel_width, job.table.n_features),
        &job.stripes[stripe], worker.scratch, is_stopped, worker)


cdef bint sparse_learn_task(void* context, Py_ssize_t k, Worker* worker) noexcept nogil:
    cdef SparseLearnJob* job = <SparseLearnJob*>context
    return kernels.learn_sparse(
        job.table, job.weights, job.rows + job.class_starts[k],
        job.class_starts[k + 1] - job.class_starts[k], job.moments, k, worker.scratch,
        is_stopped, worker)


cdef inline const double* address_of(const double[::1] weights) noexcept:
    if weights is None:
        return NULL
    return &weights[0]


cdef inline void scale_weights(double* high, double* low, Py_ssize_t n, double factor) noexcept:
    cdef Py_ssize_t i
    cdef double weight
    for i in range(n):
        weight = high[i] * factor
        low[i] = low[i] * factor if weight > DBL_MIN else 0
        high[i] = max(weight, min(high[i], DBL_MIN))


@cython.final
cdef class Moments:
    """Weight, mean and variance for each class and feature, without smoothing."""

    cdef MomentArrays arrays
    cdef cnp.ndarray memory

    def __cinit__(self, Py_ssize_t n_classes, Py_ssize_t n_features):
        if not 0 < <double>n_classes * n_features <= MOST_PARAMETERS:
            raise ValueError(
                f"A model of {n_classes:,} classes and {n_features:,} features is past the limit "
                f"of {MOST_PARAMETERS:,} classes times features.")
        cdef Py_ssize_t width = padded(n_features), n_planes = n_classes * N_PLANES * width
        self.memory = new_buffer(n_planes + 2 * n_classes, True)
        self.arrays = MomentArrays(
            n_classes, n_features, width, start_of(self.memory), start_of(self.memory) + n_planes)

    @property
    def planes(self):
        """A view of shape (n_classes, 5, n_features); see `Plane`."""
        return view_of(self.memory, self.arrays.planes, cnp.NPY_DOUBLE, (
            self.arrays.n_classes, <int>N_PLANES, self.arrays.width
        ))[:, :, :self.arrays.n_features]

    @property
    def counts(self):
        """A view of shape (n_classes, 2): each class's weight, high and low part."""
        return view_of(self.memory, self.arrays.counts, cnp.NPY_DOUBLE, (self.arrays.n_classes, 2))

    def __reduce__(self):
        return Moments, (self.arrays.n_classes, self.arrays.n_features), (self.planes, self.counts)

    def __setstate__(self, state):
        self.planes[:], self.counts[:] = state

    cpdef double total_weight(self) noexcept:
        cdef double total = 0
        cdef Py_ssize_t k
        for k in range(self.arrays.n_classes):
            total += self.arrays.counts[2 * k]
        return total

    def scaled(self, double factor):
        """A copy with every weight times `factor`, but none scaled down to 0."""
        cdef Moments copy = Moments(self.arrays.n_classes, self.arrays.n_features)
        cdef Py_ssize_t k, width = self.arrays.width
        cdef double* planes = copy.arrays.planes
        memcpy(planes, self.arrays.planes,
               self.arrays.n_classes * (N_PLANES * width + 2) * sizeof(double))
        for k in range(self.arrays.n_classes if factor != 1 else 0):
            scale_weights(planes + WEIGHT * width, planes + WEIGHT_LOW * width, width, factor)
            scale_weights(copy.arrays.counts + 2 * k, copy.arrays.counts + 2 * k + 1, 1, factor)
            planes += N_PLANES * width
        return copy

    def in_range(self):
        """Whether all is finite, and small enough that no merge can overflow."""
        return kernels.in_range(&self.arrays)

    cdef int check_fit(self, Py_ssize_t n_features, const Py_ssize_t[::1] classes,
                       bint lengths_agree) except -1:
        cdef Py_ssize_t i
        cdef bint fits = lengths_agree and n_features == self.arrays.n_features
        for i in range(classes.shape[0]):
            fits &= 0 <= classes[i] < self.arrays.n_classes
        if not fits:
            raise ValueError("The features or classes do not fit these moments.")
        return 0

    cpdef add(self, Moments part, const Py_ssize_t[::1] positions):
        """Merge in `part`, whose classes have these positions here."""
        cdef Py_ssize_t k, n = part.arrays.n_classes
        self.check_fit(part.arrays.n_features, positions, positions.shape[0] == n)
        for k in range(n):
            kernels.merge_class(&self.arrays, positions[k], &part.arrays, k)

    def learn(self, DenseBlock block not None, const int32_t[::1] codes,
              const Py_ssize_t[::1] classes, const double[::1] weights, bint skip_gaps):
        """Add rows of class `classes[codes[i]]`. If that fails, the moments are spoilt."""
        cdef Py_ssize_t n_rows = block.table.n_rows, n_features = self.arrays.n_features
        cdef Py_ssize_t i, k, n_classes = self.arrays.n_classes
        self.check_fit(block.table.n_features, classes, codes.shape[0] == n_rows)
        cdef Py_ssize_t affordable = n_rows // (STRIPE_COST_IN_ROWS * n_classes)
        cdef Py_ssize_t n_stripes = 1, most_stripes = min(
            <Py_ssize_t>MOST_STRIPES, max(2, STRIPE_BYTES // cnp.PyArray_NBYTES(self.memory)),
            n_rows * self.arrays.width // LEAST_STRIPE_VALUES,
            max(min(affordable, 2), affordable // 8))
        while 2 * n_stripes <= most_stripes:
            n_stripes *= 2
        cdef list stripes = [self] + [Moments(n_classes, n_features) for _ in range(n_stripes - 1)]
        cdef MomentArrays[MOST_STRIPES] stripe_arrays
        for i in range(n_stripes):
            stripe_arrays[i] = (<Moments>stripes[i]).arrays

        cdef Py_ssize_t width = NARROWEST_PANEL
        if is_row_major(&block.table):
            width = max(width, min(PANEL_SUMS // n_classes, <Py_ssize_t>WIDEST_PANEL))
        width = padded(n_spans(n_spans(width, n_features), n_features))
        cdef LearnJob job = LearnJob(
            &block.table,
            Batch(&codes[0], &classes[0], address_of(weights), skip_gaps),
            &stripe_arrays[0], n_spans(n_stripes, n_rows), width, n_spans(width, n_features))
        if not run_tasks(
            learn_task, &job, n_stripes * job.n_panels,
            (n_rows + 10.0 * n_classes) * (2 + 1.2 * n_features / kernels.lanes),
            kernels.learn_scratch(n_classes, width),
        ):
            return False
        for i in range(1, n_stripes):
            for k in range(n_classes):
                kernels.merge_class(&self.arrays, k, &stripe_arrays[i], k)
        return True

    def learn_sparse(self, SparseBlock block not None, const Py_ssize_t[::1] rows,
                     const Py_ssize_t[::1] class_starts, const double[::1] weights):
        """Fill empty moments. Class k has `rows[class_starts[k]:class_starts[k + 1]]`."""
        cdef SparseLearnJob job = SparseLearnJob(
            &block.table, address_of(weights),
            <const Py_ssize_t*>cnp.PyArray_DATA(rows.base), &class_starts[0], &self.arrays)
        return run_tasks(
            sparse_learn_task, &job, self.arrays.n_classes,
            5.0 * block.n_entries + <double>self.arrays.n_classes * self.arrays.width,
            self.arrays.width) == 1
