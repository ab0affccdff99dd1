# The calls for which Python's own overhead would cost more than the work.
#
# Each does the common case, or declines and changes nothing. The general path does the rest,
# and words the errors.

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from fastgnb._core.blocks cimport describe
from fastgnb._core.memory cimport STACK_SCRATCH, aligned, heap_for, start_of
from fastgnb._core.scorer cimport Scorer, output_to
from fastgnb._core.values cimport Classes, is_plain_label
from fastgnb._core.values cimport GAP
from fastgnb._core.rows cimport RowBuffer, Schema
from fastgnb._core.values cimport is_sequence, read_number
from fastgnb._core.snapshot cimport Snapshot
from interface.scoring cimport LABEL, Mode, Output
from interface.tables cimport FLOAT32, FLOAT64, PAD, Column, Table, padded

from fastgnb._core.values import matrix_from_lists

cdef extern from "numpy/arrayobject.h":
    bint is_datetime "PyTypeNum_ISDATETIME"(int)


cdef inline Py_ssize_t row_size(Schema schema) noexcept:
    """The doubles that a row's numbers and codes take."""
    return padded(schema.n_numeric) + len(schema.levels)


cdef inline RowBuffer row_in(double* memory, Schema schema) noexcept:
    return RowBuffer(memory, <int32_t*>(memory + padded(schema.n_numeric)), False)


cdef inline bint lacks_level(const RowBuffer* rows, Snapshot snapshot, Py_ssize_t n=1) except -1:
    """Whether a categorical feature has a gap that may not be skipped, in any of n rows."""
    cdef Py_ssize_t i
    for i in range(n * len(snapshot.schema.levels)):
        if rows.codes[i] == GAP:
            return not snapshot.settings.skip_gaps
    return False


cdef inline bint is_plain_vector(values) noexcept:
    """Whether it is an array of one dimension whose items are the same as Python objects."""
    return (cnp.PyArray_CheckExact(values) and (<cnp.ndarray>values).ndim == 1
            and not is_datetime(cnp.PyArray_TYPE(<cnp.ndarray>values)))


cdef inline object only_item(values):
    """The item of a list or a plain vector of length 1, or else None."""
    if is_sequence(values):
        return values[0] if len(values) == 1 else None
    if is_plain_vector(values) and (<cnp.ndarray>values).shape[0] == 1:
        return cnp.PyArray_GETITEM(<cnp.ndarray>values, cnp.PyArray_DATA(<cnp.ndarray>values))
    return None


cdef bint are_the_labels(classes, Classes known) except -1:
    if is_plain_vector(classes):
        classes = cnp.PyArray_ToList(classes)
    if type(classes) is not list:
        return False
    for label in <list>classes:
        if not is_plain_label(label):
            return False
    return classes == known.labels


cdef class Shortcuts(CurrentModel):
    """The current model, with the shortcuts as its methods. A subclass gives `max_threads`."""

    cdef readonly str estimator  # its name
    cdef readonly bint open_features
    cdef bint declines_predictions  # because a subclass has its own
    cdef public Parameters parameters  # the estimator's, when they were last checked

    def __init__(self, str estimator not None, bint open_features=False,
                 bint declines_predictions=False):
        self.estimator, self.open_features = estimator, open_features
        self.declines_predictions = declines_predictions

    cdef inline bint run(self, Scorer scorer, const Table* table, const Output* out) except -1:
        cdef bint is_brief = scorer.is_brief(table.n_rows)
        return scorer.run(table, out, 1 if is_brief else self.max_threads())

    def predict(self, X, int mode, /):
        """The result for a plain matrix, or a list of plain rows; or None."""
        cdef Table table
        if self.declines_predictions or not (cnp.PyArray_CheckExact(X) or is_sequence(X)):
            return None
        cdef Snapshot snapshot = CurrentModel.ready_snapshot(self)
        if snapshot is None:
            return None
        cdef bint takes_matrix = (
            snapshot.schema.has_only_numbers and not snapshot.schema.has_text_names)
        matrix = matrix_from_lists(X) if takes_matrix and is_sequence(X) else X
        if matrix is None or is_sequence(matrix):
            return self.predict_rows(snapshot, X, <Mode>mode)
        if (
            not takes_matrix or (<cnp.ndarray>matrix).ndim != 2
            or not describe(<cnp.ndarray>matrix, &table)
            or table.n_features != snapshot.schema.n_features
        ):
            return None
        return self.predict_table(snapshot, &table, <Mode>mode)

    cdef object predict_rows(self, Snapshot snapshot, rows, Mode mode):
        cdef Schema schema = snapshot.schema
        cdef Py_ssize_t n_rows = len(rows), n_numbers = n_rows * schema.n_numeric + PAD
        cdef double[STACK_SCRATCH + PAD] stack
        # Two codes fit in a double.
        cdef cnp.ndarray heap = heap_for(n_numbers + (n_rows // 2 + 1) * len(schema.levels))
        cdef double* numbers = aligned(stack) if heap is None else start_of(heap)
        cdef RowBuffer read = RowBuffer(numbers, <int32_t*>(numbers + n_numbers), False)
        cdef Table table = Table(
            n_rows=n_rows, n_features=schema.n_numeric,
            first=Column(<char*>numbers, schema.n_numeric * sizeof(double), FLOAT64, NULL, 0),
            feature_stride=sizeof(double), columns=NULL, codes=read.codes, code_stride=n_rows)
        if not schema.read_rows(rows, n_rows, &read, self.open_features):
            return None
        if lacks_level(&read, snapshot, n_rows):
            return None
        return self.predict_table(snapshot, &table, mode)

    cdef inline object predict_table(self, Snapshot snapshot, const Table* table, Mode mode):
        if table.n_rows == 0:
            return None
        cdef cnp.ndarray labels = snapshot.classes.plain_labels
        cdef cnp.ndarray out = snapshot.scorer.new_output(
            table.n_rows, mode, snapshot.is_float32 and table.first.kind == FLOAT32, labels)
        cdef Output output = output_to(out, mode, labels)
        if not self.run(snapshot.scorer, table, &output):
            return None
        return snapshot.classes.labels_from(out) if mode == LABEL else out

    def predict_one(self, x, int mode, /):
        """A label, or a dict of probabilities by label, for a plain row; or None."""
        cdef Snapshot snapshot = self.snapshot_for_row()
        if snapshot is None or self.declines_predictions:
            return None
        cdef Schema schema = snapshot.schema
        cdef Classes classes = snapshot.classes
        cdef Py_ssize_t k, n_classes = len(classes.labels)
        cdef double[STACK_SCRATCH + PAD] stack
        cdef cnp.ndarray heap = heap_for(row_size(schema) + n_classes)
        cdef RowBuffer row = row_in(aligned(stack) if heap is None else start_of(heap), schema)
        cdef double* results = row.numbers + row_size(schema)
        cdef Table table = Table(
            n_rows=1, n_features=schema.n_numeric,
            first=Column(<char*>row.numbers, 0, FLOAT64, NULL, 0), feature_stride=sizeof(double),
            columns=NULL, codes=row.codes, code_stride=1)
        cdef Output output = Output(
            <Mode>mode, <char*>results, sizeof(double), cnp.PyArray_BYTES(classes.indices))
        if not schema.read_row(x, &row, False, self.open_features) or lacks_level(&row, snapshot):
            return None
        cdef Scorer scorer = snapshot.scorer or self.scorer_for_row(snapshot, row.codes)
        if scorer is None or not self.run(scorer, &table, &output):
            return None
        if mode == LABEL:
            return classes.labels[(<int64_t*>results)[0]]
        if len(classes.positions) != n_classes:
            return None
        cdef dict probabilities = classes.positions.copy()
        for k in range(n_classes):
            probabilities[classes.labels[k]] = results[k]
        return probabilities

    cdef Snapshot snapshot_for_row(self):
        """The ready snapshot; or after an update of a model with levels, only its layout."""
        cdef Snapshot layout
        with cython.critical_section(self):
            layout = self.layout if self.published is None else None
        if layout is not None and layout.schema.levels:
            return layout
        return CurrentModel.ready_snapshot(self)

    cdef Scorer scorer_for_row(self, Snapshot layout, int32_t* codes):
        """A scorer for a row that was read by `layout`, or None; see `build_for_row`."""
        cdef Scorer scorer = None
        self.lock.acquire()
        try:
            if layout is not self.layout or self.waiting:
                return None
            if self.unedited is None:
                scorer = self.builder.build_for_row(codes)
            return scorer or CurrentModel.ready_snapshot(self).scorer
        finally:
            self.lock.release()

    cdef Snapshot layout_under(self, estimator):
        """The model's layout, or None unless it follows the estimator's present parameters."""
        cdef Parameters parameters
        cdef Snapshot layout
        with cython.critical_section(self):
            parameters, layout = self.parameters, self.layout
        if layout is None or parameters is None or parameters.settings is not layout.settings:
            return None
        return layout if parameters.are_those_of(estimator) else None

    cdef bint add_row(self, Snapshot layout, const RowBuffer* row, Py_ssize_t k,
                      double weight) except -1:
        """Learn a row that was read by `layout`, or change nothing and return false."""
        self.lock.acquire()
        try:
            if (
                layout is not self.layout or CurrentModel.has_edits(self)
                or self.builder.statistics.n_rows + 1 >= self.next_review
                or not self.builder.statistics.learn_row(
                    row.numbers, row.codes, k, weight, self.builder.skip_gaps)
            ):
                return False
            self.forget_derived()
            return True
        finally:
            self.lock.release()

    cdef bint learn_row(self, Snapshot layout, x, y, w) except -1:
        cdef double weight
        if not (is_plain_label(y) and read_number(w, &weight)):
            return False
        k = layout.classes.positions.get(y)
        cdef double[STACK_SCRATCH + PAD] stack
        cdef cnp.ndarray heap = heap_for(row_size(layout.schema))
        cdef RowBuffer row = row_in(
            aligned(stack) if heap is None else start_of(heap), layout.schema)
        return (
            k is not None and layout.schema.read_row(x, &row, True, self.open_features)
            and not lacks_level(&row, layout)
            and (row.is_float32 or not layout.is_float32) and self.add_row(layout, &row, k, weight)
        )

    def learn_one(self, estimator, x, y, w, /):
        """Learn a plain row of a known class, and say whether that was done."""
        cdef Snapshot layout = self.layout_under(estimator)
        return layout is not None and self.learn_row(layout, x, y, w)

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
        cdef Snapshot layout = self.layout_under(estimator)
        return (
            layout is not None and not layout.schema.has_text_names
            and (classes is None or are_the_labels(classes, layout.classes))
            and self.learn_row(
                layout, X, label, 1 if sample_weight is None else only_item(sample_weight))
        )

    def decay(self, estimator, factor, /):
        """Decay by a plain factor, and say whether that was done."""
        cdef Snapshot layout = self.layout_under(estimator)
        if layout is None or not (isinstance(factor, float) and 0 < <double>factor <= 1):
            return False
        self.lock.acquire()
        try:
            if (layout is not self.layout or self.waiting or CurrentModel.has_edits(self)
                    or self.builder.statistics.needs_compaction):
                return False
            self.builder.statistics.decay(factor, self.builder.alpha)
            self.forget_derived()
            return True
        finally:
            self.lock.release()
