"""An estimator's current model, its lock, and the shortcuts that small calls take to it."""

cimport cython
cimport numpy as cnp

cnp.import_array()

include "lock.pxi"
include "watch.pxi"


cdef class CurrentModel:
    """A model and its snapshot, under one lock.

    Statistics change in place, so code that touches them runs inside `with state`.

    Compiled code calls the `cpdef` methods through the class. A call through `self` would look
    for an override in the Python subclass, which adds 5% to one row's time.
    """

    def __cinit__(self):
        self.lock, self.waiting, self.warned = Lock.__new__(Lock), [], frozenset()
        self.attributes, self.watches = {}, ()

    def __enter__(self):
        self.lock.acquire()

    def __exit__(self, *_exception):
        self.lock.release()

    def commit(self, model, ScorerBuilder builder not None, step=None, Snapshot snapshot=None,
               frozenset warned=None, next_review=None):
        """Run a compiled step and make `model` current, with no point at which to be interrupted.

        The snapshot may be given, if it was already made.
        """
        self.lock.acquire()
        try:
            if step is not None:
                step()
            if self.waiting and builder.statistics is not self.builder.statistics:
                self.waiting = []
            layout = Snapshot(
                None, model.classes, model.schema, model.settings, builder.statistics.is_float32)
            self.model, self.builder = model, builder
            self.warned = self.warned if warned is None else warned
            self.next_review = self.next_review if next_review is None else next_review
            with cython.critical_section(self):
                self.layout = layout
            self.forget_derived()
            self.unedited = snapshot
        finally:
            self.lock.release()

    cdef int forget_derived(self) except -1:
        self.unedited, self.is_assigned = None, False
        if self.attributes:
            self.attributes = {}
        return CurrentModel.publish(self, None, ())

    cpdef int publish(self, Snapshot snapshot, tuple watches) except -1:
        """Let predictions use this snapshot, for as long as the watched arrays stay the same."""
        with cython.critical_section(self):
            self.published, self.watches = snapshot, watches
        return 0

    cpdef bint has_edits(self) except -1:
        """Whether a user has changed an attribute. The caller holds the lock."""
        for watch in self.watches:
            if not (<Watch>watch).is_unchanged():
                return True
        return self.is_assigned

    cpdef Snapshot unedited_snapshot(self):
        """The snapshot of the model, which must exist. The caller holds the lock."""
        if self.unedited is None:
            self.unedited = self.layout.with_scorer(self.builder.build())
        return self.unedited

    cpdef Snapshot ready_snapshot(self):
        """What to predict with; or None if there are edits or new classes to sort in first."""
        cdef Snapshot snapshot
        cdef tuple watches
        with cython.critical_section(self):
            snapshot, watches = self.published, self.watches
        for watch in watches:
            if (<Watch>watch).is_abandoned() or not (<Watch>watch).is_unchanged():
                return None
        if snapshot is not None:
            return snapshot
        self.lock.acquire()
        try:
            if self.model is None or self.waiting or CurrentModel.has_edits(self):
                return None
            snapshot = CurrentModel.unedited_snapshot(self)
            CurrentModel.publish(self, snapshot, self.watches)
            return snapshot
        finally:
            self.lock.release()


include "shortcuts.pxi"
