# The calls for which Python's own overhead would cost more than the work. Each does the
# common case or declines and changes nothing; the general path in Python does the rest.

cdef extern from "numpy/arrayobject.h":
    bint is_datetime "PyTypeNum_ISDATETIME"(int)

# A lock that another thread held during a fork stays held in the child, so a child makes new ones.
cdef Py_ssize_t n_forks = 0


def count_fork():
    global n_forks
    n_forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=count_fork)


cdef inline bint is_unchanged(cnp.ndarray array, cnp.ndarray snapshot) except -1:
    if not cnp.PyArray_SAMESHAPE(array, snapshot) or (
        cnp.PyArray_DESCR(array) != cnp.PyArray_DESCR(snapshot)
    ):
        return False
    if not cnp.PyArray_IS_C_CONTIGUOUS(array):
        return array.tobytes() == snapshot.tobytes()
    return memcmp(cnp.PyArray_DATA(array), cnp.PyArray_DATA(snapshot),
                  cnp.PyArray_NBYTES(snapshot)) == 0


cdef inline bint are_unchanged(tuple watches) except -1:
    cdef Py_ssize_t i
    for i in range(0, len(watches), 2):
        if not is_unchanged(<cnp.ndarray>watches[i], <cnp.ndarray>watches[i + 1]):
            return False
    return True


cdef inline object comparable(priors):
    """The priors in a form whose copy shows whether they were edited in place."""
    if priors is None or isinstance(priors, (dict, list, tuple)):
        return priors
    return dict(priors) if isinstance(priors, Mapping) else np.asarray(priors)


cdef inline object only_item(values):
    """The item of a list or plain vector of length 1, or else None."""
    if is_sequence(values):
        return values[0] if len(values) == 1 else None
    cdef cnp.ndarray array = <cnp.ndarray>values
    if (cnp.PyArray_CheckExact(values) and array.ndim == 1 and array.shape[0] == 1
            and not is_datetime(cnp.PyArray_TYPE(array))):
        return cnp.PyArray_GETITEM(array, cnp.PyArray_DATA(array))
    return None


cdef class Shortcuts:
    """The compiled half of `fastgnb._state.State`."""

    cdef object mutex
    cdef Py_ssize_t mutex_forks

    # These change only under the lock.
    cdef readonly object model
    cdef readonly dict attributes
    cdef readonly bint is_edited
    cdef Densities cached_densities
    # The model's fields, unpacked.
    cdef Moments moments
    cdef Schema schema
    cdef Smoothing smoothing
    cdef cnp.ndarray priors
    cdef bint skip_gaps, is_float32
    cdef tuple parameters  # as the estimator had them at the last update
    cdef object priors_copy

    # Predictions read these two without the lock, in a critical section.
    cdef Scorer scorer
    cdef tuple watches  # array, snapshot, array, snapshot, ...

    def __cinit__(self):
        self.mutex, self.mutex_forks = RLock(), n_forks
        self.attributes, self.watches = {}, ()

    @property
    def lock(self):
        return self.own_lock()

    cdef inline object own_lock(self):
        with cython.critical_section(self):
            if self.mutex_forks != n_forks:
                self.mutex, self.mutex_forks = RLock(), n_forks
            return self.mutex

    cpdef publish(self, Scorer scorer, tuple watches, bint is_edited):
        """Use `scorer`, if any, for as long as the watched arrays stay as they are."""
        with cython.critical_section(self):
            self.scorer, self.watches, self.is_edited = scorer, watches, is_edited

    def watch(self, cnp.ndarray array not None):
        self.publish(self.scorer, self.watches + (array, array.copy()), self.is_edited)

    cpdef bint has_edits(self) except -1:
        return self.is_edited or not are_unchanged(self.watches)

    cdef inline int forget_derived(self) except -1:
        self.cached_densities = None
        if self.attributes:
            self.attributes = {}
        self.publish(None, (), False)
        return 0

    def commit(self, model, tuple parameters, Moments part=None, positions=None):
        """Make `model` current, after adding `part` to its moments, in one uninterrupted step."""
        settings = model.settings
        cdef Smoothing smoothing = Smoothing(
            settings.var_smoothing, settings.smoothing == "per_feature",
            LEAST_UNBIASED_WEIGHT if settings.ddof else INFINITY,
            DBL_MIN if model.has_decayed else 0)
        cdef bint skip_gaps = settings.missing == "ignore"
        priors_copy = None if parameters is None else comparable(parameters[0])
        if hasattr(priors_copy, "copy"):
            priors_copy = priors_copy.copy()
        if part is not None:
            (<Moments?>model.moments).add(part, positions)
        self.model, self.moments, self.schema = model, model.moments, model.schema
        self.smoothing, self.priors, self.skip_gaps = smoothing, model.priors, skip_gaps
        self.is_float32 = model.is_float32
        self.parameters, self.priors_copy = parameters, priors_copy
        self.forget_derived()

    cpdef Densities densities(self):
        """The model's densities, without edits. The caller holds the lock."""
        if self.cached_densities is None and self.model is not None:
            self.cached_densities = smoothed(self.moments, &self.smoothing, self.priors)
        return self.cached_densities

    cpdef Scorer quick_scorer(self):
        """The current scorer, unless there is no model or edits must be looked at."""
        cdef Scorer scorer
        cdef tuple watches
        with cython.critical_section(self):
            scorer, watches = self.scorer, self.watches
        if scorer is not None:
            return scorer if are_unchanged(watches) else None
        with self.own_lock():
            if self.model is None or self.has_edits():
                return None
            scorer = (<Scorer>Scorer.__new__(Scorer)).prepare(
                self.densities(), self.schema, self.skip_gaps, self.is_float32, False)
            self.publish(scorer, self.watches, False)
        return scorer

    def predict(self, X, int mode, /):
        """The result for a plain matrix or nested lists, or None."""
        cdef Table table
        if not cnp.PyArray_CheckExact(X):
            X = matrix_from_lists(X)
            if X is None:
                return None
        cdef Scorer scorer = self.quick_scorer()
        if (scorer is None or scorer.schema.has_text_names or (<cnp.ndarray>X).ndim != 2
                or not describe(<cnp.ndarray>X, &table) or table.n_rows == 0
                or table.n_features != scorer.schema.n_features):
            return None
        cdef cnp.ndarray labels = scorer.schema.plain_labels
        cdef cnp.ndarray out = scorer.new_output(
            table.n_rows, <Mode>mode, table.first.kind == FLOAT32, labels)
        cdef Output output = output_to(out, <Mode>mode, labels)
        if not scorer.run(&table, &output):
            return None
        return scorer.schema.labels_from(out) if mode == LABEL else out

    def predict_one(self, x, int mode, /):
        """A label, or a dict of probabilities by label, for a plain row; or None."""
        cdef Scorer scorer = self.quick_scorer()
        if scorer is None:
            return None
        cdef Schema schema = scorer.schema
        cdef Py_ssize_t k, n_classes = len(schema.labels), width = padded(schema.n_features)
        cdef double[STACK_SCRATCH + PAD] stack
        cdef cnp.ndarray heap = heap_for(width + n_classes)
        cdef double* row = aligned(stack) if heap is None else start_of(heap)
        cdef double* results = row + width
        cdef bint is_float32
        cdef Table table = Table(
            1, schema.n_features, Column(<char*>row, 0, FLOAT64, NULL, 0), sizeof(double), NULL)
        cdef Output output = Output(
            <Mode>mode, <char*>results, sizeof(double), cnp.PyArray_BYTES(schema.positions))
        if not schema.read_row(x, row, &is_float32) or not scorer.run(&table, &output):
            return None
        if mode == LABEL:
            return schema.labels[(<int64_t*>results)[0]]
        if len(schema.class_positions) != n_classes:
            return None
        cdef dict probabilities = schema.class_positions.copy()
        for k in range(n_classes):
            probabilities[schema.labels[k]] = results[k]
        return probabilities

    cdef bint has_same_parameters(self, estimator) except -1:
        cdef tuple known = self.parameters
        priors = estimator.priors
        if not (known is not None and priors is known[0] and estimator.var_smoothing is known[1]
                and estimator.smoothing is known[2] and estimator.ddof is known[3]
                and estimator.missing is known[4]):
            return False
        priors = comparable(priors)
        if cnp.PyArray_Check(priors):
            return is_unchanged(priors, self.priors_copy)
        return priors is None or priors == self.priors_copy

    cdef bint learn_row(self, estimator, x, y, w) except -1:
        cdef double weight
        cdef bint is_float32
        if (self.model is None or self.has_edits() or not self.has_same_parameters(estimator)
                or not read_number(w, &weight) or not 0 < weight < 1e290):
            return False
        try:
            k = self.schema.class_positions.get(y)
        except TypeError:
            return False
        cdef double[STACK_SCRATCH + PAD] stack
        cdef cnp.ndarray heap = heap_for(self.moments.arrays.width)
        cdef double* row = aligned(stack) if heap is None else start_of(heap)
        return (
            k is not None and self.schema.read_row(x, row, &is_float32)
            and (is_float32 or not self.is_float32)
            and kernels.learn_row(row, weight, self.skip_gaps, &self.moments.arrays, k)
            and self.forget_derived() == 0
        )

    def learn_one(self, estimator, x, y, w, /):
        """Learn a plain row of a known class in place, and say whether that was done."""
        with self.own_lock():
            return self.learn_row(estimator, x, y, w)

    def partial_fit(self, estimator, X, y, classes, sample_weight, /):
        """`learn_one` for a batch of one row."""
        label = only_item(y)
        if label is None:
            return False
        if not cnp.PyArray_CheckExact(X):
            X = only_item(X)
            if not is_sequence(X):
                return False
        elif (<cnp.ndarray>X).ndim != 2:
            return False
        if cnp.PyArray_CheckExact(classes) and not is_datetime(cnp.PyArray_TYPE(classes)):
            classes = cnp.PyArray_ToList(classes)
        with self.own_lock():
            return (
                self.model is not None and not self.schema.has_text_names
                and (classes is None or type(classes) is list and classes == self.schema.labels)
                and self.learn_row(
                    estimator, X, label, 1 if sample_weight is None else only_item(sample_weight))
            )
