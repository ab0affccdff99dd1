# An estimator's current model, and the snapshot that predictions use.
#
# Everything here changes only under the lock. Predictions do not wait for that, so the fields
# that they read are also set and read in critical sections, for Pythons without a GIL.

cimport cython
from libc.stdint cimport int32_t

from fastgnb._core.rows cimport Schema
from fastgnb._core.scorer cimport Scorer
from fastgnb._core.snapshot cimport Snapshot, snapshot_of
from fastgnb._core.statistics cimport ScorerBuilder
from fastgnb._core.values cimport Classes

cdef enum:
    # A stream is reviewed each time its rows have grown by this factor.
    REVIEW_GROWTH = 4


@cython.final
cdef class ReviewSchedule:
    """When a model is next reviewed for faults, and which warnings it has had. It never changes."""

    cdef readonly double reviewed_at  # a number of rows; infinite if it has only a final review
    cdef readonly frozenset warned

    def __init__(self, double reviewed_at, frozenset warned=frozenset()):
        self.reviewed_at, self.warned = reviewed_at, warned

    cpdef bint is_due(self, double n_rows) noexcept:
        return n_rows >= REVIEW_GROWTH * self.reviewed_at


@cython.final
cdef class Learnt:
    """A model, and its snapshot. That is made when first needed, and dropped when a row comes."""

    cdef readonly object model
    cdef readonly ScorerBuilder builder
    cdef readonly list waiting  # models of rows whose new classes are yet to be sorted in
    # The model's fields, for the shortcuts.
    cdef Classes classes
    cdef Schema schema
    cdef object settings
    cdef Snapshot cached  # or None

    def __init__(self, model, ScorerBuilder builder not None, list waiting=None):
        self.model, self.builder, self.waiting = model, builder, [] if waiting is None else waiting
        self.classes, self.schema, self.settings, _ = model

    cpdef Snapshot snapshot(self):
        """The caller holds the lock, and no classes are waiting."""
        if self.cached is None:
            self.cache(snapshot_of(self.builder.build(), self.classes, self.schema, self.settings,
                                   self.builder.statistics.is_float32))
        return self.cached

    cdef void cache(self, Snapshot snapshot) noexcept:
        with cython.critical_section(self):
            self.cached = snapshot

    cdef Snapshot cached_snapshot(self):
        with cython.critical_section(self):
            return self.cached


cdef ReviewSchedule UNREVIEWED = ReviewSchedule(0)


@cython.final
cdef class Current:
    """What an estimator has learnt, with the edits made since, under one lock."""

    cdef readonly Lock lock
    cdef readonly Learnt learnt  # None before any data
    cdef readonly Edits edits
    cdef readonly ReviewSchedule reviews

    def __cinit__(self):
        self.lock, self.edits, self.reviews = Lock.__new__(Lock), Edits.__new__(Edits), UNREVIEWED

    def commit(self, Learnt learnt not None, ReviewSchedule reviews=None, *, change=None):
        """End an update: make a new `Learnt` current, and clear the edits that it took in.

        `change` is a compiled call that updates the model in place. No Python code runs from
        there to the end, so Ctrl-C cannot leave the update half done.
        """
        self.lock.acquire()
        try:
            if change is not None:
                change()
            with cython.critical_section(self):
                self.learnt = learnt
            self.reviews = reviews or self.reviews
            self.edits.clear()
        finally:
            self.lock.release()

    cdef Learnt learnt_now(self):
        with cython.critical_section(self):
            return self.learnt

    cpdef Snapshot ready_snapshot(self):
        """What to predict with; or None if there are edits or new classes to take in first."""
        cdef Snapshot snapshot
        cdef bint is_edited
        with cython.critical_section(self.edits):
            watches, snapshot = self.edits.watches, self.edits.snapshot
            is_edited = self.edits.are_known
        for watch in watches:
            if (<Watch>watch).is_abandoned() or not (<Watch>watch).is_unchanged():
                return None
        if is_edited:
            return snapshot
        cdef Learnt learnt = self.learnt_now()
        if learnt is None:
            return None
        if (snapshot := learnt.cached_snapshot()) is not None:
            return snapshot
        self.lock.acquire()
        try:
            return learnt.snapshot() if self.is_only(learnt) and not learnt.waiting else None
        finally:
            self.lock.release()

    cdef Scorer scorer_for_row(self, Learnt learnt, int32_t* codes):
        """A scorer for a row with these levels, or None; see `ScorerBuilder.build_for_row`."""
        cdef Snapshot snapshot = learnt.cached_snapshot()
        if snapshot is not None:
            return snapshot.scorer
        self.lock.acquire()
        try:
            if not self.is_only(learnt) or learnt.waiting:
                return None
            return learnt.builder.build_for_row(codes) or learnt.snapshot().scorer
        finally:
            self.lock.release()

    cdef bint is_only(self, Learnt learnt) except -1:
        """Whether a model that was fetched before the lock is still current, and has no edits."""
        return learnt is self.learnt and not self.edits.exist()

    cdef int note_update(self) except -1:
        """End an update that a shortcut made in place."""
        self.learnt.cache(None)
        return self.edits.clear()
