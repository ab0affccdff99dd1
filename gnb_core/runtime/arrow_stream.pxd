cimport cython

from interface.arrow cimport ArrowArray, ArrowArrayStream, ArrowSchema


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
