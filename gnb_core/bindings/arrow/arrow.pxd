cimport cython

from fastgnb._core.blocks cimport ColumnView, Encoding, Items
from interface.arrow cimport ArrowArray, ArrowArrayStream, ArrowSchema
from interface.tables cimport Kind


cdef enum Content:
    NUMBERS, HALF_FLOATS, DECIMALS, NULLS, TEXT, BINARY, OTHER


@cython.final
cdef class ArrowType:
    cdef readonly str format
    cdef readonly ArrowType dictionary  # the type of the values, if this is that of their indices
    cdef Content content
    cdef Encoding encoding
    cdef Kind kind
    cdef Py_ssize_t size  # of an item, in bytes
    cdef int scale  # a decimal's digits after the point
    cdef bint is_unsigned  # of a decimal


@cython.final
cdef class ArrowColumn(ColumnView):
    cdef readonly ArrowType type
    cdef const ArrowArray* array
    cdef ArrowColumn dictionary

    cdef object value_at(self, Py_ssize_t row)


cdef ArrowType type_of(bytes format, ArrowType dictionary)
cdef Items items_in(
    const ArrowArray* array, ArrowType type, Py_ssize_t start, Py_ssize_t length) except *
cdef ArrowColumn column_of(
    owner, const ArrowArray* array, ArrowType type, Py_ssize_t start, Py_ssize_t length)
cdef bint has_nulls(const ArrowArray* array, Py_ssize_t first, Py_ssize_t length) noexcept


@cython.final
cdef class Batch:
    cdef ArrowArray array


@cython.final
cdef class ArrowStream:
    cdef readonly tuple names
    cdef readonly list types
    cdef object capsule
    cdef ArrowArrayStream* stream  # NULL if the source is a single array
    cdef Batch only_batch

    cdef int check(self, int status) except -1
    cdef int read_schema(self, const ArrowSchema* schema) except -1
    cdef Batch next_batch(self)
    cdef Batch next_rows(self)
