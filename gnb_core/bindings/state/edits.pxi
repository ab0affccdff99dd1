# Noticing that a user changed a fitted attribute, in place or by assignment.

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.string cimport memcmp

from fastgnb._core.memory cimport has_references
from fastgnb._core.snapshot cimport Snapshot


@cython.final
cdef class Watch:
    """An array that the user may write into, and a copy of what it held."""

    cdef readonly cnp.ndarray array, copy

    def __init__(self, cnp.ndarray array not None):
        self.array, self.copy = array, array.copy()

    def __eq__(self, other):
        return other is self.array and self.is_unchanged()

    cdef bint is_unchanged(self) except -1:
        if not cnp.PyArray_SAMESHAPE(self.array, self.copy) or (
            cnp.PyArray_DESCR(self.array) != cnp.PyArray_DESCR(self.copy)
        ):
            return False
        if not cnp.PyArray_IS_C_CONTIGUOUS(self.array):
            return self.array.tobytes() == self.copy.tobytes()
        return memcmp(cnp.PyArray_DATA(self.array), cnp.PyArray_DATA(self.copy),
                      cnp.PyArray_NBYTES(self.copy)) == 0

    cdef bint is_abandoned(self) noexcept:
        """Whether only this watch and `Edits.attributes` hold the array. A view would too."""
        return (has_references(<PyObject*>self.array, 2)
                and cnp.PyArray_CHKFLAGS(self.array, cnp.NPY_ARRAY_OWNDATA))


@cython.final
cdef class Edits:
    """The fitted attributes that users have taken or assigned since the last update."""

    cdef readonly dict attributes  # handed out or assigned, and not always changed
    cdef tuple watches  # on those that users can still write into
    cdef readonly bint are_known  # there was an assignment, or `find_writes` has seen a write
    cdef readonly Snapshot snapshot  # of the edited attributes, once it is made

    def __cinit__(self):
        self.attributes, self.watches = {}, ()

    def assign(self, str name, value):
        self.record((), True, None)
        self.attributes[name] = value

    def watch(self, cnp.ndarray array):
        if not any([(<Watch>watch).array is array for watch in self.watches]):
            self.record((*self.watches, Watch(array)), self.are_known, self.snapshot)

    def keep_snapshot(self, Snapshot snapshot, tuple watches):
        """Let predictions use this snapshot, for as long as the watched arrays stay the same."""
        self.record(watches, True, snapshot)

    def find_writes(self):
        """Note any write into an attribute, and stop watching those that users have let go."""
        held = tuple([watch for watch in self.watches if not (<Watch>watch).is_abandoned()])
        if self.has_writes():
            self.record((), True, None)
        else:
            self.record(held, self.are_known, self.snapshot)

    cpdef bint exist(self) except -1:
        """Whether anything was edited, also by a write that is not yet known."""
        return self.are_known or self.has_writes()

    cdef inline bint has_writes(self) except -1:
        for watch in self.watches:
            if not (<Watch>watch).is_unchanged():
                return True
        return False

    cdef int clear(self) except -1:
        if self.attributes or self.are_known:
            self.attributes = {}
            self.record((), False, None)
        return 0

    cdef void record(self, tuple watches, bint are_known, Snapshot snapshot) noexcept:
        """Predictions read these three together, without the lock."""
        with cython.critical_section(self):
            self.watches, self.are_known, self.snapshot = watches, are_known, snapshot
