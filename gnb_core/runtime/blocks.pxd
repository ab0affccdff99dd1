cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t

from interface.tables cimport BOOL, FLOAT64, INT64, UINT64, Column, Kind, SparseTable, Table, bit_at


cdef inline int kind_of(cnp.ndarray array) noexcept:
    """The array's Kind, or -1 if NumPy has to convert it first."""
    cdef int number = cnp.PyArray_TYPE(array)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    cdef int halvings = (size < 8) + (size < 4) + (size < 2)
    if not cnp.PyArray_ISNOTSWAPPED(array):
        return -1
    if number == cnp.NPY_DOUBLE or number == cnp.NPY_FLOAT:
        return <int>FLOAT64 + halvings
    if cnp.PyTypeNum_ISSIGNED(number):
        return <int>INT64 + halvings
    if cnp.PyTypeNum_ISUNSIGNED(number):
        return <int>UINT64 + halvings
    return <int>BOOL if number == cnp.NPY_BOOL else -1


cdef inline bint describe(cnp.ndarray array, Table* table) noexcept:
    """Point `table` at a matrix, or at a vector as one row, if it is readable."""
    cdef int kind = kind_of(array), last = cnp.PyArray_NDIM(array) - 1
    if kind < 0 or last < 0 or last > 1:
        return False
    table.n_rows = cnp.PyArray_DIM(array, 0) if last else 1
    table.n_features = cnp.PyArray_DIM(array, last)
    table.first = Column(
        cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0), <Kind>kind, NULL, 0)
    table.feature_stride = cnp.PyArray_STRIDE(array, last)
    table.columns = NULL
    table.codes = NULL
    if table.n_features == 1:
        # The stride of an axis of length 1 is arbitrary.
        table.feature_stride = cnp.PyArray_ITEMSIZE(array)
    return True


cdef enum Encoding:
    READABLE  # numbers of the column's Kind
    FIXED_SIZE  # any other items of one size
    OBJECTS
    # Arrow's text: each item is an offset into the buffer, or a view of one of the buffers.
    OFFSETS_32, OFFSETS_64, VIEWS

# A column of any type. The kernels read those that are READABLE.
cdef struct Items:
    Column column
    Py_ssize_t length
    Py_ssize_t size  # of an item, in bytes
    Encoding encoding
    const char** buffers
    const char* text_end  # of the one buffer that offsets point into


cdef inline bint is_null(const Column* column, Py_ssize_t row) noexcept nogil:
    return column.valid != NULL and not bit_at(column.valid, column.first_bit + row)


cdef class ColumnView:
    cdef Items items
    cdef object owner


cdef Items items_of(column) except *


@cython.final
cdef class DenseBlock:
    cdef Table table
    cdef Column* columns
    cdef object owner

    cdef int reserve(self, owner, Py_ssize_t n_rows, Py_ssize_t n_features) except -1
    cdef int set_column(self, Py_ssize_t j, Items items) except -1


@cython.final
cdef class SparseBlock:
    cdef SparseTable table
    cdef readonly Py_ssize_t n_rows, n_features, n_entries
    cdef readonly object starts, columns, values


@cython.final
cdef class Labels:
    cdef readonly cnp.ndarray classes, positions, codes, weights
    cdef Py_ssize_t n_rows, n_codes
    cdef const Py_ssize_t* position_at
    cdef const int32_t* code_at
    cdef const double* weight_at  # NULL without weights
