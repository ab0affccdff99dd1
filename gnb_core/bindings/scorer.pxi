# From moments to predictions. Nothing here changes once it is built.

MODES = (<int>LABEL, <int>PROBA, <int>LOG_PROBA, <int>JOINT)

cdef struct PredictJob:
    const Table* table  # one of these two
    const SparseTable* sparse_table
    const Coefficients* model
    const SparseCoefficients* sparse_model
    const Output* out
    Py_ssize_t n_rows
    Py_ssize_t task_rows


cdef bint predict_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef PredictJob* job = <PredictJob*>context
    cdef Span rows = nth_span(task, job.task_rows, job.n_rows)
    if job.table != NULL:
        return kernels.predict(job.table, rows, job.model, job.out, worker.scratch)
    return kernels.predict_sparse(
        job.sparse_table, rows, job.model, job.sparse_model, job.out, worker.scratch)


cdef int run_predict_job(PredictJob* job, double row_nanoseconds, Py_ssize_t n_scratch) except -1:
    job.task_rows = ROW_BLOCK * (1 + <Py_ssize_t>(WORK_PER_TASK / (ROW_BLOCK * row_nanoseconds)))
    return run_tasks(predict_task, job, n_spans(job.task_rows, job.n_rows),
                     job.n_rows * row_nanoseconds, n_scratch)


@cython.final
cdef class Densities:
    """Each class's prior, weight and Gaussians. They come zeroed, to be filled in."""

    cdef Gaussians gaussians
    cdef cnp.ndarray memory
    cdef double* pooled
    cdef double* epsilons

    def __init__(self, Py_ssize_t n_classes, Py_ssize_t n_features):
        self.allocate(n_classes, n_features, True)

    cdef int allocate(self, Py_ssize_t n_classes, Py_ssize_t n_features, bint zeroed) except -1:
        cdef Py_ssize_t width = padded(n_features), size = n_classes * width
        self.memory = new_buffer(2 * size + (N_PLANES + 1) * width + 2 * n_classes, zeroed)
        self.pooled = start_of(self.memory) + 2 * size
        self.epsilons = self.pooled + N_PLANES * width
        self.gaussians = Gaussians(
            n_classes, n_features, width, start_of(self.memory), start_of(self.memory) + size,
            self.epsilons + width, self.epsilons + width + n_classes)
        return 0

    def __reduce__(self):
        return (Densities, (self.gaussians.n_classes, self.gaussians.n_features),
                (self.mean, self.variance, self.prior, self.count))

    def __setstate__(self, state):
        self.mean[:], self.variance[:], self.prior[:], self.count[:] = state

    cdef matrix(self, const double* data):
        return view_of(self.memory, data, cnp.NPY_DOUBLE, (
            self.gaussians.n_classes, self.gaussians.width))[:, :self.gaussians.n_features]

    cdef vector(self, const double* data, Py_ssize_t n):
        return view_of(self.memory, data, cnp.NPY_DOUBLE, (n,))

    @property
    def mean(self):
        return self.matrix(self.gaussians.mean)

    @property
    def variance(self):
        return self.matrix(self.gaussians.variance)

    @property
    def prior(self):
        return self.vector(self.gaussians.prior, self.gaussians.n_classes)

    @property
    def count(self):
        return self.vector(self.gaussians.count, self.gaussians.n_classes)

    @property
    def epsilon(self):
        """What smoothing added to each feature's variances."""
        return self.vector(self.epsilons, self.gaussians.n_features)

    @property
    def pooled_variance(self):
        """Each feature's variance over all classes."""
        return self.vector(self.pooled + VARIANCE * self.gaussians.width, self.gaussians.n_features)


cdef Densities smoothed(Moments moments, const Smoothing* smoothing, cnp.ndarray priors):
    cdef Densities result = Densities.__new__(Densities)
    cdef Gaussians* gaussians = &result.gaussians
    cdef Py_ssize_t k
    cdef double total = moments.total_weight()
    result.allocate(moments.arrays.n_classes, moments.arrays.n_features, False)
    kernels.smooth(&moments.arrays, smoothing, gaussians, result.pooled, result.epsilons)
    for k in range(gaussians.n_classes):
        if priors is not None:
            gaussians.prior[k] = (<double*>cnp.PyArray_GETPTR1(priors, k))[0]
        else:
            gaussians.prior[k] = gaussians.count[k] / total if total > 0 else 0
    return result


@cython.final
cdef class Scorer:
    """Predicts with fixed densities. `is_usable` is false if they cannot predict."""

    cdef Coefficients model
    cdef cnp.ndarray memory
    cdef readonly Densities densities
    cdef readonly Schema schema
    cdef readonly bint skip_gaps, is_float32, is_usable
    cdef dict extras  # what only some calls need, made on first use

    def __init__(self, Densities densities not None, Schema schema not None, bint skip_gaps,
                 bint is_float32):
        if (densities.gaussians.n_classes != len(schema.labels)
                or densities.gaussians.n_features != schema.n_features):
            raise ValueError("The densities do not fit the schema.")
        self.prepare(densities, schema, skip_gaps, is_float32, False)

    def __reduce__(self):
        return Scorer, (self.densities, self.schema, self.skip_gaps, self.is_float32)

    cdef Scorer prepare(self, Densities densities, Schema schema, bint skip_gaps,
                        bint is_float32, bint joint):
        cdef Py_ssize_t width = densities.gaussians.width
        cdef Py_ssize_t size = densities.gaussians.n_classes * width
        cdef Py_ssize_t n_bases = padded(densities.gaussians.n_classes)
        self.densities, self.schema, self.extras = densities, schema, {}
        self.skip_gaps, self.is_float32 = skip_gaps, is_float32
        self.memory = new_buffer((1 + skip_gaps) * size + 2 * (n_bases + width), False)
        cdef double* scale = start_of(self.memory)
        self.model = Coefficients(densities.gaussians, scale, NULL, scale + (1 + skip_gaps) * size)
        if skip_gaps:
            self.model.log_term = scale + size
        self.is_usable = kernels.prepare(&self.model, joint, self.model.base + n_bases)
        return self

    cdef inline Scorer for_mode(self, Mode mode):
        """Joint probabilities keep the terms that posteriors drop."""
        if mode != JOINT:
            return self
        return self.extras.get("joint") or self.extras.setdefault(
            "joint", (<Scorer>Scorer.__new__(Scorer)).prepare(
                self.densities, self.schema, self.skip_gaps, self.is_float32, True))

    cpdef cnp.ndarray new_output(self, Py_ssize_t n_rows, Mode mode, bint is_float32,
                                 cnp.ndarray labels):
        """An array for the results. `labels` has an item for each class, and no objects."""
        cdef cnp.npy_intp[2] shape = [n_rows, self.model.gaussians.n_classes]
        if mode == LABEL:
            return empty_like(labels, shape)
        return cnp.PyArray_SimpleNew(
            2, shape, cnp.NPY_FLOAT if is_float32 and self.is_float32 else cnp.NPY_DOUBLE)

    cdef bint run(self, const Table* table, const Output* out) except -1:
        cdef Scorer scorer = self.for_mode(out.mode)
        cdef double[STACK_SCRATCH + PAD] scratch
        cdef const Gaussians* gaussians = &self.model.gaussians
        cdef Py_ssize_t n_scratch = kernels.predict_scratch(gaussians, table.n_rows)
        cdef double row_work = (gaussians.n_features + 8.0) * (gaussians.n_classes + 4)
        cdef PredictJob job
        if not scorer.is_usable:
            return False
        row_work /= 3 * kernels.lanes
        if n_scratch <= STACK_SCRATCH and table.n_rows * row_work < WORK_WORTH_THE_GIL:
            return kernels.predict(
                table, Span(0, table.n_rows), &scorer.model, out, aligned(scratch))
        job = PredictJob(table, NULL, &scorer.model, NULL, out, table.n_rows, 0)
        return run_predict_job(&job, row_work, n_scratch)

    def predict(self, block, Mode mode, cnp.ndarray out not None, cnp.ndarray labels not None):
        """Fill `out` for a block, and say whether all its values were allowed."""
        cdef Output output = output_to(out, mode, labels)
        cdef bint is_sparse = isinstance(block, SparseBlock)
        if len(out) != len(block) or self.schema.n_features != (
            (<SparseBlock>block).n_features if is_sparse else (<DenseBlock?>block).table.n_features
        ):
            raise ValueError("The block does not fit the model or the output.")
        if is_sparse:
            return self.for_mode(mode).run_sparse(block, &output)
        return self.run(&(<DenseBlock>block).table, &output)

    def excesses(self, const double[::1] row, Py_ssize_t a, Py_ssize_t b):
        """How much more class a's squared distances cost than b's: by feature, and in all."""
        cdef Py_ssize_t n = self.schema.n_features
        if row.shape[0] != n or min(a, b) < 0 or max(a, b) >= self.model.gaussians.n_classes:
            raise ValueError("The row or the classes do not fit the model.")
        cdef double[::1] values = np.append(row, np.zeros(PAD)), parts = np.empty(n)
        total = kernels.feature_excesses(&self.model.gaussians, &values[0], a, b, &parts[0])
        return parts.base, total

    cdef SparseCoefficients sparse_model(self) except *:
        cdef Py_ssize_t stride = padded(self.model.gaussians.n_classes)
        cdef cnp.ndarray memory, far, distant, offsets
        if "sparse" not in self.extras:
            memory = new_buffer((3 * self.schema.n_features + 2) * stride, True)
            offsets = np.empty(self.schema.n_features, np.uint8)
            with nogil:
                kernels.prepare_sparse(
                    &self.model, start_of(memory), <uint8_t*>cnp.PyArray_DATA(offsets))
            self.extras.setdefault("sparse", (
                memory, np.flatnonzero(offsets >= <int>FAR),
                np.flatnonzero(offsets >= <int>DISTANT)))
        memory, far, distant = self.extras["sparse"]
        return SparseCoefficients(
            start_of(memory), start_of(memory) + 2 * stride,
            FeatureList(<Py_ssize_t*>cnp.PyArray_DATA(far), len(far)),
            FeatureList(<Py_ssize_t*>cnp.PyArray_DATA(distant), len(distant)))

    cdef bint run_sparse(self, SparseBlock block, const Output* out) except -1:
        if not self.is_usable:
            return False
        cdef Py_ssize_t stride = padded(self.model.gaussians.n_classes)
        cdef SparseCoefficients sparse_model = self.sparse_model()
        cdef PredictJob job = PredictJob(
            NULL, &block.table, &self.model, &sparse_model, out, block.n_rows, 0)
        cdef double row_length = 10 + sparse_model.distant.length + block.n_entries // len(block)
        return run_predict_job(&job, row_length * 2 * stride / kernels.lanes,
                               2 * (self.model.gaussians.width + stride))


cdef extern from "numpy/arrayobject.h":
    object PyArray_SimpleNewFromDescr(int, cnp.npy_intp*, cnp.PyArray_Descr*)
    void keep "Py_INCREF"(cnp.PyArray_Descr*)


cdef inline cnp.ndarray empty_like(cnp.ndarray items, cnp.npy_intp* length):
    keep(cnp.PyArray_DESCR(items))  # the call below takes over a reference
    return PyArray_SimpleNewFromDescr(1, length, cnp.PyArray_DESCR(items))


cdef inline Output output_to(cnp.ndarray out, Mode mode, cnp.ndarray labels) noexcept:
    return Output(
        mode, cnp.PyArray_BYTES(out), cnp.PyArray_ITEMSIZE(out), cnp.PyArray_BYTES(labels))
