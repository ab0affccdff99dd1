"""The compiled part of the public predictor, as Python's own overhead would exceed its work."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport NAN, isinf, isnan
from libc.stdint cimport int32_t, int64_t

from fastgnb._core.blocks cimport describe, kind_of
from fastgnb._core.c_interface cimport (
    FASTGNB_API_VERSION, FASTGNB_CAPSULE_NAME, FASTGNB_NO_SUCH_LEVEL, FASTGNB_WRONG_OUT_LENGTH,
    FASTGNB_WRONG_ROW_LENGTH, fastgnb_message, fastgnb_predictor,
)
from fastgnb._core.dispatch cimport scoring
from fastgnb._core.memory cimport STACK_SCRATCH, aligned, heap_for, start_of, view_of
from fastgnb._core.rows cimport RowBuffer, Schema
from fastgnb._core.snapshot cimport Snapshot
from fastgnb._core.values cimport GAP, is_sequence, read_number
from interface.scoring cimport BY_ROW
from interface.tables cimport FLOAT64, PAD, Table, padded

from array import array

import numpy as np

cnp.import_array()

include "scratch_pool.pxi"
include "score_row.pxi"
include "numba_calls.pxi"

cdef enum:
    # The oldest fastgnb.h whose users this build still serves.
    OLDEST_API_VERSION = 1

READINGS = (<int>AS_NUMBER, <int>AS_GAP, <int>LEVEL_BY_VALUE, <int>LEVEL_BY_POSITION)
# By status.
MESSAGES = tuple([fastgnb_message(status).decode() for status in range(FASTGNB_NO_SUCH_LEVEL + 1)])


@cython.no_gc_clear
cdef class RowScorer:
    """A usable snapshot, set up for `score_row`.

    `readings` is None if all features are numbers. Otherwise it has, for each feature, the fields
    of its `FeatureReader`. `plain_labels` has the labels as C and Numba get them, or is None.
    """

    cdef RowModel model
    cdef readonly Snapshot _snapshot
    cdef readonly cnp.ndarray _plain_labels
    cdef list labels
    cdef list kept  # what `model` points into
    cdef bint is_brief, open_features
    cdef object __weakref__

    def __cinit__(self, Snapshot snapshot not None, list readings, cnp.ndarray plain_labels,
                  cnp.ndarray integer_labels, Py_ssize_t n_cpus):
        cdef const Coefficients* coefficients = &snapshot.scorer.model
        cdef Py_ssize_t n_classes = len(snapshot.classes), n_features = snapshot.schema.n_features
        self._snapshot, self._plain_labels, self.kept = snapshot, plain_labels, []
        self.labels, self.is_brief = snapshot.classes.labels, snapshot.scorer.is_brief(1)
        self.open_features = snapshot.settings.open_features
        self.model.interface = fastgnb_predictor(
            OLDEST_API_VERSION, FASTGNB_API_VERSION, n_features, n_classes, NULL, predict_index,
            predict_proba)
        if integer_labels is not None:
            self.model.interface.labels = <int64_t*>self.keep(integer_labels, np.int64)
        self.model.coefficients = coefficients
        self.model.indices = <char*>self.keep(np.arange(n_classes), np.intp)

        cdef Py_ssize_t n_scratch = padded(
            scoring.predict_scratch(&coefficients.gaussians, BY_ROW, 1))
        self.model.n_kernel_scratch = n_scratch
        if readings is not None:
            self.model.readers = self.readers_for(readings)
            n_scratch += padded(n_features) + len(snapshot.schema.levels)
        if n_scratch > STACK_SCRATCH:
            # The spare ones are for threads that lose their CPU in mid-call.
            pool = ScratchPool(n_scratch, 2 * n_cpus)
            self.kept.append(pool)
            self.model.pool = &pool.pool

    cdef void* keep(self, values, dtype) except? NULL:
        cdef cnp.ndarray kept = np.ascontiguousarray(values, dtype)
        self.kept.append(kept)
        return cnp.PyArray_DATA(kept)

    cdef const FeatureReader* readers_for(self, list readings) except NULL:
        cdef FeatureReader* readers = <FeatureReader*>self.keep(
            np.zeros(len(readings) * sizeof(FeatureReader), np.uint8), np.uint8)
        cdef Py_ssize_t j
        for j, (reading, edges, codes, value_by_code, unseen) in enumerate(readings):
            readers[j].reading, readers[j].unseen = reading, unseen
            if len(codes):
                readers[j].n_codes, readers[j].n_levels = len(codes), len(value_by_code)
                readers[j].edges = <double*>self.keep(edges, np.float64)
                readers[j].codes = <int32_t*>self.keep(codes, np.int32)
                readers[j].value_by_code = <double*>self.keep(value_by_code, np.float64)
        return readers

    def predict(self, x):
        """Give the most probable label for one row.

        Parameters
        ----------
        x : ndarray, list or tuple of length n_features
            The row.

        Returns
        -------
        label : object
            One of `classes_`.
        """
        return self.labels[self.score(x, NULL, 0, 0)]

    def predict_index(self, x):
        """Give the position of the most probable label in `classes_`.

        Parameters
        ----------
        x : ndarray, list or tuple of length n_features
            The row.

        Returns
        -------
        index : int
            From 0 to n_classes - 1.
        """
        return self.score(x, NULL, 0, 0)

    def predict_proba(self, x, out):
        """Write each class's probability for one row.

        Parameters
        ----------
        x : ndarray, list or tuple of length n_features
            The row.
        out : ndarray of shape (n_classes,)
            Contiguous and writable, of float64 or float32. A bad row leaves it as it was.

        Returns
        -------
        out : ndarray of shape (n_classes,)
            The same array, with a value for each of `classes_`.
        """
        if not is_plain_array(out):
            raise TypeError(f"out must be a plain NumPy array, not a {type(out).__name__}.")
        cdef cnp.ndarray target = <cnp.ndarray>out
        cdef int number = cnp.PyArray_TYPE(target)
        if (number != cnp.NPY_DOUBLE and number != cnp.NPY_FLOAT
                or not cnp.PyArray_ISNOTSWAPPED(target)):
            raise TypeError(f"out must hold float64 or float32, not {out.dtype}.")
        if target.ndim != 1 or not cnp.PyArray_ISCARRAY(target):
            raise ValueError("out must have one dimension, and be contiguous and writable.")
        self.score(x, cnp.PyArray_BYTES(target), target.shape[0], cnp.PyArray_ITEMSIZE(target))
        return out

    cdef Py_ssize_t score(self, x, char* out, Py_ssize_t n_out, Py_ssize_t item_size) except -1:
        """`score_row` for a Python object, with errors raised."""
        cdef const RowModel* model = &self.model
        cdef double[STACK_SCRATCH + PAD] stack
        cdef Table row
        cdef Py_ssize_t result
        if is_sequence(x):
            row.n_features = len(x)
            heap = heap_for(row.n_features)
            row.first.data = <char*>(aligned(stack) if heap is None else start_of(heap))
            row.first.kind, row.feature_stride = FLOAT64, sizeof(double)
            read_sequence(x, <double*>row.first.data, row.n_features)
        elif not (is_plain_array(x) and (<cnp.ndarray>x).ndim == 1 and describe(x, &row)):
            return self.score(as_list(x), out, n_out, item_size)

        if self.is_brief:
            result = score_table(model, &row, out, n_out, item_size)
        else:
            with nogil:
                result = score_table(model, &row, out, n_out, item_size)
        if result >= 0:
            return result
        message = MESSAGES[-result]
        if -result == FASTGNB_WRONG_ROW_LENGTH:
            message += f" It has {row.n_features}, and the model {model.interface.n_features}."
        elif -result == FASTGNB_WRONG_OUT_LENGTH:
            message += f" It has {n_out}, and the model {model.interface.n_classes}."
        raise ValueError(message)

    def _encode_plain(self, row):
        """`encode`, or None for a row that is not plain or has a value that the model refuses."""
        cdef Schema schema = self._snapshot.schema
        cdef RowBuffer parts
        _memory = schema.prepare(&parts, 1, 0)
        if not schema.read_plain_row(row, &parts, False, self.open_features):
            return None
        cdef cnp.ndarray x = self.new_row(parts.numbers, parts.codes)
        cdef double value
        for value in (<double*>cnp.PyArray_DATA(x))[:schema.n_features]:
            if isinf(value) or (isnan(value) and not self._snapshot.scorer.skip_gaps):
                return None
        return x

    @cython.boundscheck(False)  # either may be empty
    def _joined(self, const double[::1] numbers, const int32_t[::1] codes):
        """The row that has these numbers and these codes of levels."""
        return self.new_row(&numbers[0], &codes[0])

    cdef cnp.ndarray new_row(self, const double* numbers, const int32_t* codes):
        cdef cnp.npy_intp n_features = self.model.interface.n_features
        cdef cnp.ndarray row = cnp.PyArray_EMPTY(1, &n_features, cnp.NPY_DOUBLE, 0)
        join_row(&self.model, numbers, codes, <double*>cnp.PyArray_DATA(row))
        return row

    @property
    def __fastgnb_predictor__(self):
        """For `fastgnb_from_object` in fastgnb.h."""
        return PyCapsule_New(&self.model.interface, FASTGNB_CAPSULE_NAME, NULL)

    @property
    def _numba_parts(self):
        """The labels' bytes, whose base is a `NumbaCall`, and the address of that call's parts."""
        cdef cnp.ndarray labels = self._plain_labels
        if labels is None:
            labels = self._snapshot.classes.indices
        cdef NumbaCall call = NumbaCall(self)
        call.parts.score_row, call.parts.model = <void*>score_row, &self.model
        call.parts.n_features = self.model.interface.n_features
        call.parts.n_classes = self.model.interface.n_classes
        n_bytes = cnp.PyArray_NBYTES(labels)
        label_bytes = view_of(call, cnp.PyArray_DATA(labels), cnp.NPY_UINT8, (n_bytes,))
        return label_bytes, <Py_ssize_t>&call.parts


cdef inline Py_ssize_t score_table(
    const RowModel* model, const Table* row, char* out, Py_ssize_t n_out, Py_ssize_t item_size
) noexcept nogil:
    return score_row(model, row.first.data, row.n_features, row.feature_stride, row.first.kind,
                     out, n_out, item_size)


cdef inline bint is_plain_array(value) except -1:
    """Other subclasses may carry a mask, names or units."""
    return cnp.PyArray_CheckExact(value) or type(value) is np.memmap


@cython.boundscheck(True)  # another thread may shorten a list
cdef int read_sequence(values, double* out, Py_ssize_t n) except -1:
    cdef Py_ssize_t j
    for j in range(n):
        value = values[j]
        if read_number(value, out + j):
            continue
        if not (isinstance(value, int) or isinstance(value, np.bool_)):
            raise TypeError(
                f"The row must hold only numbers, but has a {type(value).__name__} at position "
                f"{j}. encode(row) turns text levels into numbers."
            )
        out[j] = float(value)
    return 0


cdef list as_list(x):
    """A row that the kernels cannot read in place."""
    if not (is_plain_array(x) or isinstance(x, array) or isinstance(x, memoryview)):
        raise TypeError(
            f"A predictor reads a row by position, from a NumPy array, a list or a tuple, and not "
            f"from a {type(x).__name__}. Call encode(row) first."
        )
    values = np.asarray(x)
    if values.ndim != 1:
        raise ValueError(f"A row must have one dimension, but this has shape {values.shape}.")
    return list(values)


def kind_of_dtype(dtype):
    """The `kind` argument of `score_row` for an array of this type, or -1 if there is none."""
    return kind_of(np.empty(0, dtype))
