"""An estimator's current model and the attributes that users hold, under one lock."""

cimport cython
cimport numpy as cnp

from fastgnb._errors import not_fitted_error
from fastgnb._model.model import combine
from fastgnb._model.settings import PARAMETER_NAMES, check_settings
from fastgnb._state import edits

cnp.import_array()

include "lock.pxi"
include "watch.pxi"


cdef class State:
    """Statistics change in place, so code that touches them runs inside `with state`.

    The methods that say "held" expect that; the others take the lock if they need it.
    """

    def __init__(self, str estimator not None, bint open_features=False):
        self.estimator, self.open_features, self.lock = estimator, open_features, Lock()
        self.waiting, self.warned, self.attributes, self.watches = [], frozenset(), {}, ()

    def __enter__(self):
        self.lock.acquire()

    def __exit__(self, *_exception):
        self.lock.release()

    # Parameters

    def check(self, parameters):
        return check_settings(self.estimator, parameters, self.open_features)

    def parameters_of(self, estimator):
        return {name: getattr(estimator, name) for name in PARAMETER_NAMES[self.estimator]}

    def settings_of(self, estimator):
        """The estimator's parameters, checked: the same object for as long as they stay so."""
        cdef Parameters parameters
        with cython.critical_section(self):
            parameters = self.parameters
        if parameters is None or not parameters.are_those_of(estimator):
            given = self.parameters_of(estimator)
            parameters = Parameters(estimator, given, self.check(given))
            with cython.critical_section(self):
                self.parameters = parameters
        return parameters.settings

    def settings(self):
        """The settings of the last update or assignment, or None."""
        with self:
            if self.model is not None:
                return self.model.settings
            return self.assigned_under and self.check(self.assigned_under)

    cdef Snapshot layout_under(self, estimator):
        """The model's layout, or None unless it follows the estimator's present parameters."""
        cdef Parameters parameters
        cdef Snapshot layout
        with cython.critical_section(self):
            parameters, layout = self.parameters, self.layout
        if layout is None or parameters is None or parameters.settings is not layout.settings:
            return None
        return layout if parameters.are_those_of(estimator) else None

    # Updates

    def learnt_model(self, bint with_waiting=True):
        """Held. The model without edits, or None."""
        if self.model is None:
            return None
        self.statistics.apply_decay()
        if self.model.n_rows != self.n_rows:
            self.model = self.model._replace(n_rows=self.n_rows)
        if with_waiting and self.waiting:
            self.commit(combine([self.model, *self.waiting]))
        return self.model

    def edited_model(self, bint with_waiting=True):
        """The model from which learning goes on, or None if it starts afresh."""
        with self:
            model = self.learnt_model(with_waiting)
            if not self.has_edits():
                return model
            if self.peek("classes_") is None:
                return None
            if self.peek("class_count_") is None:
                raise ValueError("To go on learning from assigned attributes, set class_count_.")
            return edits.as_model(self.snapshot(), model, model and self.unedited_snapshot())

    def commit(self, model, steps=(), Statistics statistics=None, Snapshot snapshot=None,
               frozenset warned=None, next_review=None):
        """Make `model` current and run the steps, without a point at which to be interrupted.

        Its statistics and its snapshot may be given, if they were already made.
        """
        cdef Snapshot layout = Snapshot(
            None, model.classes, model.schema, model.settings, model.is_float32)
        with self:
            old = self.model
            is_in_place = old is not None and model.parts is old.parts
            if not (is_in_place and model.settings is old.settings
                    and model.has_decayed == old.has_decayed):
                self.statistics = statistics or model.statistics()
            for step in steps:
                step()
            if not is_in_place:
                self.waiting = []
            self.model, self.n_rows, self.has_decayed = model, model.n_rows, model.has_decayed
            self.warned = self.warned if warned is None else warned
            self.next_review = self.next_review if next_review is None else next_review
            with cython.critical_section(self):
                self.layout = layout
            self.forget_derived()
            self.unedited = snapshot

    cdef bint add_row(self, Snapshot layout, const RowBuffer* row, Py_ssize_t k,
                      double weight) except -1:
        """Learn a row that was read by `layout`, or change nothing and return false."""
        self.lock.acquire()
        try:
            if (
                layout is not self.layout or self.n_rows + 1 >= self.next_review or self.has_edits()
                or not self.statistics.learn_row(row.numbers, row.codes, k, weight)
            ):
                return False
            self.n_rows += 1
            self.forget_derived()
            return True
        finally:
            self.lock.release()

    cdef bint decay_in_place(self, Snapshot layout, double factor) except -1:
        self.lock.acquire()
        try:
            if (layout is not self.layout or not self.has_decayed or self.waiting
                    or self.has_edits()):
                return False
            self.statistics.decay(factor)
            self.forget_derived()
            return True
        finally:
            self.lock.release()

    cdef int forget_derived(self) except -1:
        self.unedited, self.is_edited = None, False
        if self.attributes:
            self.attributes = {}
        return self.publish(None, ())

    # Snapshots

    cdef int publish(self, Snapshot snapshot, tuple watches) except -1:
        with cython.critical_section(self):
            self.published, self.watches = snapshot, watches
        return 0

    cdef Snapshot current_snapshot(self):
        """What to predict with, edits included, or None if nothing is fitted."""
        cdef Snapshot snapshot
        cdef tuple watches
        with cython.critical_section(self):
            snapshot, watches = self.published, self.watches
        for watch in watches:
            if (<Watch>watch).is_abandoned() or not (<Watch>watch).is_unchanged():
                snapshot = None
                break
        if snapshot is not None:
            return snapshot
        self.lock.acquire()
        try:
            return self.renew_snapshot()
        finally:
            self.lock.release()

    cdef Snapshot renew_snapshot(self):
        cdef Snapshot snapshot = self.published
        cdef tuple watches = self.watches
        # An array that the user let go is compared once more, and can never change after that.
        cdef tuple held = watches and tuple([w for w in watches if not (<Watch>w).is_abandoned()])
        if not all([(<Watch>watch).is_unchanged() for watch in watches]):
            self.is_edited, snapshot = True, None
            self.publish(None, ())
        if snapshot is None and not self.is_edited:
            snapshot = None if self.model is None else self.unedited_snapshot()
        elif snapshot is None and self.is_fitted():
            values = {name: self.peek(name) for name in edits.NAMES}
            watched = {n: Watch(v) for n, v in self.attributes.items() if cnp.PyArray_Check(v)}
            values.update({name: watch.copy for name, watch in watched.items()})
            snapshot = edits.as_snapshot(values, self.model, self.settings())
            held = tuple(watched.values())
        self.publish(snapshot, held)
        return snapshot

    cdef Snapshot snapshot_for_row(self):
        """The current snapshot; or after an update of a model with levels, only its layout."""
        cdef Snapshot layout
        with cython.critical_section(self):
            layout = self.layout if self.published is None else None
        return layout if layout is not None and layout.schema.levels else self.current_snapshot()

    cdef Scorer scorer_for_row(self, Snapshot layout, int32_t* codes):
        """A scorer for a row that was read by `layout`, or None; see `Statistics`."""
        cdef Scorer scorer = None
        self.lock.acquire()
        try:
            if layout is not self.layout or self.waiting:
                return None
            if self.unedited is None:
                scorer = self.statistics.scorer_for_row(codes)
            return scorer or self.renew_snapshot().scorer
        finally:
            self.lock.release()

    cpdef Snapshot unedited_snapshot(self):
        """Held. There must be a model."""
        if self.waiting:
            self.learnt_model()
        if self.unedited is None:
            self.unedited = self.layout.with_scorer(self.statistics.scorer())
        return self.unedited

    def snapshot(self):
        """What to predict with. It may turn out unusable."""
        snapshot = self.current_snapshot()
        if snapshot is None:
            raise not_fitted_error(self.estimator)
        return snapshot

    # Attributes

    cpdef bint has_edits(self) except -1:
        """Held."""
        for watch in self.watches:
            if not (<Watch>watch).is_unchanged():
                return True
        return self.is_edited

    def is_fitted(self):
        with self:
            if not self.is_edited:
                return self.model is not None
            return all([self.peek(name) is not None for name in edits.NEEDED])

    def unedited_attribute(self, name):
        """Held. The attribute as the model has it, or None."""
        model = self.learnt_model()
        return model and model.attribute(name, self.unedited_snapshot)

    def peek(self, name):
        """Held. The attribute or None, for reading only."""
        if name in self.attributes:
            return self.attributes[name]
        if name == "n_features_in_" and self.is_edited and "theta_" in self.attributes:
            return edits.width_of(self.attributes["theta_"])
        return self.unedited_attribute(name)

    def get(self, name, bint is_editable):
        """The attribute, or None. Later writes into an editable one count as edits."""
        with self:
            value = self.peek(name)
            if not (cnp.PyArray_Check(value) or type(value) is list):
                return value
            if name not in self.attributes:
                value = self.attributes[name] = edits.copy_for_user(value, is_editable)
            if is_editable and not any([(<Watch>w).array is value for w in self.watches]):
                self.publish(self.published, self.watches + (Watch(value),))
            return list(value) if type(value) is list else value

    def assign(self, name, value, dict parameters):
        with self:
            value = edits.as_attribute(name, value, self.peek("classes_"))
            self.is_edited, self.assigned_under = True, parameters
            self.publish(None, ())
            self.attributes[name] = value

    def edited_attributes(self):
        """Held. Copies of the attributes that differ from the model's."""
        return {
            name: edits.copy_for_user(value, True)
            for name, value in self.attributes.items()
            if self.has_edits() and edits.differ(value, self.unedited_attribute(name))
        }


include "shortcuts.pxi"
