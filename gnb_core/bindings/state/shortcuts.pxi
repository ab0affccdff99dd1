# The calls for which Python's own overhead would cost more than the work.
#
# Each does the common case, or declines and changes nothing. The general path does the rest,
# and words the errors.

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from fastgnb._core.blocks cimport describe
from fastgnb._core.rows cimport RowBuffer, Schema
from fastgnb._core.scorer cimport Scorer, output_to
from fastgnb._core.snapshot cimport Snapshot
from fastgnb._core.statistics cimport Statistics
from fastgnb._core.values cimport GAP, Classes, is_plain_label, is_sequence, read_number
from interface.scoring cimport LABEL, Mode, Output
from interface.tables cimport FLOAT32, Table

from fastgnb._core.values import matrix_from_lists

cdef extern from "numpy/arrayobject.h":
    bint is_datetime "PyTypeNum_ISDATETIME"(int)


cdef inline bint lacks_level(const Table* rows, Schema schema) except -1:
    """Whether a categorical feature has a gap in any of the rows."""
    cdef Py_ssize_t i
    for i in range(rows.n_rows * len(schema.levels)):
        if rows.codes[i] == GAP:
            return True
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


@cython.final
cdef class Shortcuts:
    """One estimator's shortcuts to its current model."""

    cdef Current current
    cdef object max_threads  # a function that gives the limit
    cdef bint open_features
    cdef bint declines_predictions  # because the estimator's class has its own
    cdef public CheckedParameters parameters  # the estimator's, when they were last checked

    def __init__(self, Current current not None, max_threads, bint open_features,
                 bint declines_predictions):
        self.current, self.max_threads = current, max_threads
        self.open_features, self.declines_predictions = open_features, declines_predictions

    cdef inline bint run(self, Scorer scorer, const Table* table, const Output* out) except -1:
        cdef bint is_brief = scorer.is_brief(table.n_rows)
        return scorer.run(table, out, 1 if is_brief else self.max_threads())

    def predict(self, X, int mode, /):
        """The result for a plain matrix, or a list of plain rows; or None."""
        cdef Table table
        if self.declines_predictions or not (cnp.PyArray_CheckExact(X) or is_sequence(X)):
            return None
        cdef Snapshot snapshot = self.current.ready_snapshot()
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
        cdef RowBuffer read
        _memory = schema.prepare(&read, len(rows), 0)
        if not schema.read_plain_rows(rows, &read, self.open_features):
            return None
        if not snapshot.scorer.skip_gaps and lacks_level(&read.table, schema):
            return None
        return self.predict_table(snapshot, &read.table, mode)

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
        if self.declines_predictions:
            return None
        # With levels, a scorer for this row alone may be quicker than a snapshot. Only MixedNB has
        # levels, and its attributes are read-only, so there are no edits to look for.
        cdef Learnt learnt = self.current.learnt_now()
        cdef Snapshot snapshot
        cdef Scorer scorer = None
        cdef Schema schema
        cdef Classes classes
        if learnt is not None and learnt.schema.levels:
            schema, classes = learnt.schema, learnt.classes
        elif (snapshot := self.current.ready_snapshot()) is not None:
            schema, classes, scorer = snapshot.schema, snapshot.classes, snapshot.scorer
        else:
            return None
        cdef Py_ssize_t k, n_classes = len(classes.labels)
        cdef RowBuffer row
        _memory = schema.prepare(&row, 1, n_classes)
        if not schema.read_plain_row(x, &row, False, self.open_features):
            return None
        if scorer is None and (learnt.builder.skip_gaps or not lacks_level(&row.table, schema)):
            scorer = self.current.scorer_for_row(learnt, row.codes)
        cdef double* results = row.spare
        cdef Output output = Output(
            <Mode>mode, <char*>results, sizeof(double), cnp.PyArray_BYTES(classes.indices))
        if scorer is None or not self.run(scorer, &row.table, &output):
            return None
        if mode == LABEL:
            return classes.labels[(<int64_t*>results)[0]]
        if len(classes.positions) != n_classes:
            return None
        cdef dict probabilities = classes.positions.copy()
        for k in range(n_classes):
            probabilities[classes.labels[k]] = results[k]
        return probabilities

    cdef Learnt learnt_under(self, estimator):
        """The current model, or None unless it follows the estimator's present parameters."""
        cdef Learnt learnt = self.current.learnt_now()
        cdef CheckedParameters parameters
        with cython.critical_section(self):
            parameters = self.parameters
        if learnt is None or parameters is None or parameters.settings is not learnt.settings:
            return None
        return learnt if parameters.are_those_of(estimator) else None

    cdef bint learn_plain_row(self, Learnt learnt, x, y, w) except -1:
        cdef double weight
        if not (is_plain_label(y) and read_number(w, &weight)):
            return False
        k = learnt.classes.positions.get(y)
        cdef RowBuffer row
        _memory = learnt.schema.prepare(&row, 1, 0)
        if k is None or not learnt.schema.read_plain_row(x, &row, True, self.open_features):
            return False
        cdef bint skip_gaps = learnt.builder.skip_gaps
        if not skip_gaps and lacks_level(&row.table, learnt.schema):
            return False
        cdef Statistics statistics = learnt.builder.statistics
        self.current.lock.acquire()
        try:
            if (
                not self.current.is_only(learnt)
                or self.current.reviews.is_due(statistics.n_rows + 1)
                or (statistics.is_float32 and not row.is_float32)
                or not statistics.add_row(row.numbers, row.codes, k, weight, skip_gaps)
            ):
                return False
            self.current.note_update()
            return True
        finally:
            self.current.lock.release()

    def learn_one(self, estimator, x, y, w, /):
        """Learn a plain row of a known class, and say whether that was done."""
        cdef Learnt learnt = self.learnt_under(estimator)
        return learnt is not None and self.learn_plain_row(learnt, x, y, w)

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
        cdef Learnt learnt = self.learnt_under(estimator)
        return (
            learnt is not None and not learnt.schema.has_text_names
            and (classes is None or are_the_labels(classes, learnt.classes))
            and self.learn_plain_row(
                learnt, X, label, 1 if sample_weight is None else only_item(sample_weight))
        )

    def decay(self, estimator, factor, /):
        """Decay by a plain factor, and say whether that was done."""
        cdef Learnt learnt = self.learnt_under(estimator)
        if learnt is None or not (isinstance(factor, float) and 0 < <double>factor <= 1):
            return False
        self.current.lock.acquire()
        try:
            if (not self.current.is_only(learnt) or learnt.waiting
                    or learnt.builder.statistics.needs_compaction):
                return False
            learnt.builder.statistics.decay(factor, learnt.builder.alpha)
            self.current.note_update()
            return True
        finally:
            self.current.lock.release()
