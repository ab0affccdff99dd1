cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t

from fastgnb._core.scorer cimport Scorer
from fastgnb._core.statistics cimport Statistics
from fastgnb._core.rows cimport RowBuffer
from fastgnb._core.snapshot cimport Snapshot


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

    cdef bint is_unchanged(self) except -1
    cdef bint is_abandoned(self) noexcept


@cython.final
cdef class Parameters:
    cdef tuple names, values
    cdef list containers  # (value, copy) or a Watch, for each that can change in place
    cdef bint is_comparable
    cdef object plain_class  # the estimator's, if it keeps them in its dict, in this order
    cdef readonly object settings

    cdef bint are_those_of(self, estimator) except -1
    cdef bint are_in_dict_of(self, estimator) except -1


cdef class State:
    cdef readonly str estimator  # its name
    cdef bint open_features
    cdef Lock lock

    # These change only under the lock.
    cdef object model
    cdef Statistics statistics
    cdef Snapshot unedited  # the model's snapshot, once it is needed
    cdef readonly list waiting  # models of rows whose classes are yet to be sorted in
    cdef Py_ssize_t n_rows
    cdef readonly double next_review  # the number of rows at which to look for faults again
    cdef readonly frozenset warned  # the keys of the advice given so far
    cdef bint has_decayed
    cdef dict attributes  # handed out or assigned since the last update; None marks a deleted one
    cdef bint is_edited
    cdef dict assigned_under  # the parameters of a model that was only assigned

    # These are also read without the lock, in a critical section.
    cdef Parameters parameters
    cdef Snapshot layout  # the model's classes, schema and settings, without a scorer
    cdef Snapshot published  # valid while the watched arrays stay as they are
    cdef tuple watches

    cdef Snapshot layout_under(self, estimator)
    cdef Snapshot current_snapshot(self)
    cdef Snapshot renew_snapshot(self)
    cdef Snapshot snapshot_for_row(self)
    cdef Scorer scorer_for_row(self, Snapshot layout, int32_t* codes)
    cdef int publish(self, Snapshot snapshot, tuple watches) except -1
    cdef int forget_derived(self) except -1
    cpdef bint has_edits(self) except -1
    cpdef Snapshot unedited_snapshot(self)
    cdef bint add_row(self, Snapshot layout, const RowBuffer* row, Py_ssize_t k,
                      double weight) except -1
    cdef bint decay_in_place(self, Snapshot layout, double factor) except -1
