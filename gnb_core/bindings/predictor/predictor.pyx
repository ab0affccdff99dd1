"""The public predictor. It is compiled because Python's own overhead would exceed its work."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New

from fastgnb._core.blocks cimport describe
from fastgnb._core.c_interface cimport (
    FASTGNB_CAPSULE_NAME, FASTGNB_WRONG_OUT_LENGTH, FASTGNB_WRONG_ROW_LENGTH,
)
from fastgnb._core.memory cimport STACK_SCRATCH, aligned, heap_for, start_of, view_of
from fastgnb._core.values cimport is_sequence, read_number
from fastgnb._core.snapshot cimport Snapshot
from interface.tables cimport FLOAT64, PAD, Table

import sys
from array import array

import numpy as np


cnp.import_array()

include "scratch_pool.pxi"
include "row_scorer.pxi"
include "numba_calls.pxi"


@cython.final
@cython.no_gc_clear
cdef class Predictor:
    """A model frozen at one moment, which predicts single rows of numbers.

    `model.predictor()` makes one. Later updates and edits of the model do not touch it. Any
    number of threads may share it, and it works in Numba, Cython and C; see docs/embedding.md.

    A row has a number for each feature, in the model's order. A level that is a number or a
    boolean stands for itself. Any other level, such as text, is given by its position in
    `categories_`. NaN is a gap or an unseen level.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the probabilities.
    n_features_in_ : int
        The length of a row.
    feature_names_in_ : ndarray of shape (n_features,)
        The features in a row's order. Only if the model has names.
    categories_ : list of ndarray
        The sorted levels of each categorical feature.

    Examples
    --------
    >>> import numpy as np
    >>> from fastgnb import GaussianNB
    >>> predictor = GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).predictor()
    >>> predictor.predict(np.array([5.0]))
    'b'
    >>> predictor.predict_proba(np.array([5.0]), np.empty(2)).round(4).tolist()
    [0.0003, 0.9997]
    """

    cdef RowScorer row_scorer
    cdef bint is_brief
    cdef list labels, categories
    cdef tuple names
    cdef cnp.ndarray classes
    cdef readonly object _plain_labels  # for Numba: without objects, or None
    cdef object numba_type
    cdef object __weakref__

    def __cinit__(self, snapshot=None, list categories=None, RowScorer row_scorer=None,
                  plain_labels=None):
        if not isinstance(snapshot, Snapshot) or row_scorer is None:
            raise TypeError("A Predictor is made by a fitted model: call model.predictor().")
        cdef Snapshot frozen = snapshot
        self.categories, self.row_scorer = categories, row_scorer
        self.is_brief = frozen.scorer.is_brief(1)
        self.labels, self.classes = frozen.classes.labels, frozen.classes.array
        self.names = frozen.schema.names if frozen.schema.has_text_names else None
        self._plain_labels = plain_labels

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
        cdef const RowModel* model = &self.row_scorer.model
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

    @property
    def classes_(self):
        return self.classes.copy()

    @property
    def n_features_in_(self):
        return self.row_scorer.model.interface.n_features

    @property
    def feature_names_in_(self):
        if self.names is None:
            raise AttributeError("The model's features have no names.")
        return np.array(self.names, object)

    @property
    def categories_(self):
        return [np.fromiter(levels, object, len(levels)) for levels in self.categories]

    def __repr__(self):
        return f"<fastgnb.Predictor: {self.n_features_in_} features, {len(self.labels)} classes>"

    def __reduce__(self):
        raise TypeError(
            "A Predictor cannot be pickled, as it is laid out for this release of fastgnb. "
            "Pickle or save the model, and call model.predictor() after loading it."
        )

    def __copy__(self):
        return self

    def __deepcopy__(self, _memo):
        return self

    @property
    def __fastgnb_predictor__(self):
        """For `fastgnb_from_object` in fastgnb.h."""
        return PyCapsule_New(&self.row_scorer.model.interface, FASTGNB_CAPSULE_NAME, NULL)

    @property
    def _numba_type_(self):
        """Numba asks for this when it meets the object, which is when it learns the class."""
        if self.numba_type is None:
            if "numba" not in sys.modules:
                raise AttributeError("_numba_type_ needs Numba to be imported.")
            from fastgnb._interop.numba import PredictorType

            self.numba_type = PredictorType(self._plain_labels)
        return self.numba_type

    @property
    def _numba_parts(self):
        """The labels' bytes, whose base is a `Call`, and the address of that call's parts."""
        labels = self._plain_labels
        cdef cnp.ndarray held = <cnp.ndarray>(self.classes if labels is None else labels)
        cdef Call call = Call(self)
        cdef const RowModel* model = &self.row_scorer.model
        call.parts.score_row, call.parts.model = <void*>score_row, model
        call.parts.n_features = model.interface.n_features
        call.parts.n_classes = model.interface.n_classes
        n_bytes = cnp.PyArray_NBYTES(held)
        label_bytes = view_of(call, cnp.PyArray_DATA(held), cnp.NPY_UINT8, (n_bytes,))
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
                f"{j}. Give a text level as its position in categories_."
            )
        out[j] = float(value)
    return 0


cdef list as_list(x):
    """A row that the kernels cannot read in place."""
    if not (is_plain_array(x) or isinstance(x, array) or isinstance(x, memoryview)):
        raise TypeError(
            f"A predictor reads a row by position, from a NumPy array, a list or a tuple, and not "
            f"from a {type(x).__name__}. The model's predict_one reads rows by name."
        )
    values = np.asarray(x)
    if values.ndim != 1:
        raise ValueError(f"A row must have one dimension, but this has shape {values.shape}.")
    return list(values)
