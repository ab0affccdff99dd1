cimport cython

from fastgnb._core.scorer cimport Scorer
from fastgnb._core.values cimport Classes
from fastgnb._core.rows cimport Schema


@cython.final
cdef class Snapshot:
    cdef readonly Scorer scorer
    cdef readonly Classes classes
    cdef readonly Schema schema
    cdef readonly object settings
    cdef readonly bint is_float32  # all training data was float32 or float16
    cdef readonly str gap_advice  # how to end the error for a gap, if not in the usual way

    cpdef Snapshot with_scorer(self, Scorer scorer)
