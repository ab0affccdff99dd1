"""Blocks: rows of numbers, and their labels, in a form that the kernels read in place."""

cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc

from fastgnb._core.dispatch cimport learning
from interface.tables cimport padded

import numpy as np

cnp.import_array()


def is_readable(values):
    """Whether this is an array or a ColumnView of a type that the kernels read."""
    if isinstance(values, ColumnView):
        return (<ColumnView>values).items.encoding == READABLE
    return cnp.PyArray_Check(values) and kind_of(<cnp.ndarray>values) >= 0


@cython.no_gc
cdef class ColumnView:
    """A column in memory that its owner keeps alive, maybe with a bitmap of nulls."""

    def __len__(self):
        return self.items.length


cdef Items items_of(column) except *:
    """Describe a NumPy vector or a ColumnView."""
    if isinstance(column, ColumnView):
        return (<ColumnView>column).items
    cdef cnp.ndarray array = <cnp.ndarray?>column
    cdef int kind = kind_of(array)
    cdef Encoding encoding = READABLE if kind >= 0 else FIXED_SIZE
    if array.ndim != 1:
        raise TypeError("Expected a vector.")
    if cnp.PyArray_TYPE(array) == cnp.NPY_OBJECT:
        encoding = OBJECTS
    return Items(
        Column(cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0), <Kind>max(kind, 0), NULL, 0),
        cnp.PyArray_DIM(array, 0), cnp.PyArray_ITEMSIZE(array), encoding, NULL, NULL)


@cython.final
cdef class DenseBlock:
    """A readable matrix, or a list of readable vectors and ColumnViews of one length."""

    def __init__(self, source):
        cdef Py_ssize_t j
        if not isinstance(source, list):
            self.owner = source
            if source.ndim != 2 or not describe(<cnp.ndarray?>source, &self.table):
                raise TypeError("Expected a readable matrix.")
            return
        columns = tuple(source)
        self.reserve(columns, len(columns[0]), len(columns))
        for j, column in enumerate(columns):
            self.set_column(j, items_of(column))

    cdef int reserve(self, owner, Py_ssize_t n_rows, Py_ssize_t n_features) except -1:
        """Make room for columns whose memory the owner keeps alive."""
        self.owner, self.table.n_rows, self.table.n_features = owner, n_rows, n_features
        self.table.columns = self.columns = <Column*>PyMem_RawMalloc(n_features * sizeof(Column))
        if self.columns == NULL:
            raise MemoryError()
        return 0

    cdef int set_column(self, Py_ssize_t j, Items items) except -1:
        if items.length != self.table.n_rows or items.encoding != READABLE:
            raise TypeError("Expected readable columns of one length.")
        self.columns[j] = items.column
        return 0

    def __dealloc__(self):
        PyMem_RawFree(self.columns)

    def __len__(self):
        return self.table.n_rows

    @property
    def n_features(self):
        return self.table.n_features

    def rows(self, Py_ssize_t start, Py_ssize_t stop):
        """A float64 copy of some rows, with NaN for nulls."""
        cdef Py_ssize_t i, n_features = self.table.n_features
        stop = min(stop, self.table.n_rows)
        cdef double[:, ::1] out = np.empty((stop - start, padded(n_features)))
        for i in range(start, stop if n_features > 0 else start):
            learning.copy_padded_row(&self.table, i, &out[i - start, 0])
        return out.base[:, :n_features]


def check_compressed(
    const Py_ssize_t[::1] starts, const Py_ssize_t[::1] indices, Py_ssize_t n_indexed
):
    """Check a compressed matrix's index arrays, and say if each line's strictly ascend."""
    cdef Py_ssize_t line, i, previous, n_lines = starts.shape[0] - 1
    cdef bint ascending = True, outside = False
    if starts[0] != 0 or starts[n_lines] > indices.shape[0]:
        raise ValueError("Malformed sparse matrix: indptr must go from 0 to the number of entries.")
    for line in range(n_lines):
        if starts[line] > starts[line + 1]:
            raise ValueError("Malformed sparse matrix: indptr decreases.")
    with nogil:
        for line in range(n_lines):
            previous = -1
            for i in range(starts[line], starts[line + 1]):
                outside |= <size_t>indices[i] >= <size_t>n_indexed
                ascending &= previous < indices[i]
                previous = indices[i]
    if outside:
        raise ValueError(f"Malformed sparse matrix: indices must lie in 0 to {n_indexed - 1}.")
    return ascending


@cython.final
cdef class SparseBlock:
    """Compressed rows that passed `check_compressed` as ascending."""

    def __init__(self, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] columns,
                 const double[::1] values, Py_ssize_t n_features):
        self.starts, self.columns, self.values = starts.base, columns.base, values.base
        self.n_rows, self.n_features = starts.shape[0] - 1, n_features
        self.n_entries = starts[self.n_rows]
        self.table.starts = &starts[0]
        self.table.columns = <const Py_ssize_t*>cnp.PyArray_DATA(self.columns)
        self.table.values = <const double*>cnp.PyArray_DATA(self.values)

    def __len__(self):
        return self.n_rows


cdef void* data_of(cnp.ndarray vector, int type_number) except NULL:
    """Checked as a typed memoryview would be, in a small part of the time."""
    if not (vector.ndim == 1 and cnp.PyArray_ISCARRAY_RO(vector)
            and cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(vector), type_number)):
        raise TypeError("Expected a contiguous vector of another type.")
    return cnp.PyArray_DATA(vector)


@cython.final
cdef class Labels:
    """Row i has the label `classes[positions[codes[i]]]`, and the weight `weights[i]` or 1."""

    def __cinit__(self, cnp.ndarray classes not None, cnp.ndarray positions not None,
                  cnp.ndarray codes not None, cnp.ndarray weights=None):
        self.classes, self.positions, self.codes, self.weights = classes, positions, codes, weights
        self.position_at = <Py_ssize_t*>data_of(positions, cnp.NPY_INTP)
        self.code_at = <int32_t*>data_of(codes, cnp.NPY_INT32)
        self.n_rows, self.n_codes = len(codes), len(positions)
        if weights is not None:
            self.weight_at = <double*>data_of(weights, cnp.NPY_DOUBLE)
            if len(weights) != self.n_rows:
                raise ValueError("Expected a weight for each row.")

    def __len__(self):
        return self.n_rows

    def weighted(self, weights):
        return Labels.__new__(Labels, self.classes, self.positions, self.codes, weights)

    def of_rows(self, Py_ssize_t start, Py_ssize_t stop):
        if start == 0 and stop == self.n_rows:
            return self
        weights = None if self.weights is None else self.weights[start:stop]
        return Labels.__new__(Labels, self.classes, self.positions, self.codes[start:stop], weights)
