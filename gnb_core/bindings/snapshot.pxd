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


cdef inline Snapshot snapshot_of(
    Scorer scorer, Classes classes, Schema schema, settings, bint is_float32
):
    """The constructor, without the cost of a Python call."""
    cdef Snapshot new = Snapshot.__new__(Snapshot)
    new.scorer, new.classes, new.schema = scorer, classes, schema
    new.settings, new.is_float32 = settings, is_float32
    return new
