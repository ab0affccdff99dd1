cimport cython
cimport numpy as cnp

from fastgnb._core.snapshot cimport Snapshot
from fastgnb._core.statistics cimport ScorerBuilder


@cython.final
cdef class Lock:
    cdef unsigned long owner
    cdef Py_ssize_t depth  # how many times the owner holds it
    cdef Py_ssize_t n_forks  # as counted when it was last taken
    cdef list gates  # a closed one for each waiting thread, or None

    cdef int acquire(self) except -1
    cdef int release(self) except -1
    cdef bint take(self, gate) except -1


@cython.final
cdef class Watch:
    cdef readonly cnp.ndarray array, copy

    cpdef bint is_unchanged(self) except -1
    cpdef bint is_abandoned(self) noexcept


@cython.final
cdef class Parameters:
    cdef tuple names, values
    cdef list containers  # (value, copy), for each that can change in place
    cdef bint is_comparable
    cdef object plain_class  # the estimator's, if it keeps them in its dict, in this order
    cdef readonly object settings

    cpdef bint are_those_of(self, estimator) except -1
    cdef bint are_in_dict_of(self, estimator) except -1


cdef class CurrentModel:
    cdef Lock lock

    # These change only under the lock.
    cdef readonly object model
    cdef readonly ScorerBuilder builder
    cdef Snapshot unedited  # the model's snapshot, once it is needed
    cdef readonly list waiting  # models of rows whose classes are yet to be sorted in
    cdef readonly double next_review  # the number of rows at which to look for faults again
    cdef readonly frozenset warned  # the keys of the warnings given so far
    cdef readonly dict attributes  # handed out or assigned since the last update
    cdef public bint is_assigned  # whether any of those is known to differ from the model's
    cdef public object assigned_under  # the parameters of a model that was only assigned

    # These are also read without the lock, in a critical section.
    cdef Snapshot layout  # the model's classes, schema and settings, without a scorer
    cdef readonly Snapshot published
    cdef readonly tuple watches

    cdef int forget_derived(self) except -1
    cpdef int publish(self, Snapshot snapshot, tuple watches) except -1
    cpdef bint has_edits(self) except -1
    cpdef Snapshot unedited_snapshot(self)
    cpdef Snapshot ready_snapshot(self)
