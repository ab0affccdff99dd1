"""An estimator's current model, with any edits that users made to its attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.state import Parameters, Shortcuts, Watch
from fastgnb._errors import not_fitted_error
from fastgnb._model.estimates import feature_weights
from fastgnb._model.model import Model, combine
from fastgnb._model.settings import PARAMETER_NAMES, Settings, check_settings
from fastgnb._state import edits
from fastgnb._state.attributes import EDITABLE, NEEDED, as_attribute, attribute_of, copy_for_user
from fastgnb._threads import get_num_threads

# A new estimator mostly has the parameters of the last one, such as the defaults.
_last_checked: dict[tuple[str, bool], Parameters] = {}


class State(Shortcuts):
    """The general path beside the compiled shortcuts. Each method takes the lock that it needs.

    A user gets a copy of an attribute, and a `Watch` keeps another, so that edits show.
    """

    __slots__ = ()

    max_threads = staticmethod(get_num_threads)

    def check(self, parameters: Mapping[str, Any]) -> Settings:
        return check_settings(self.estimator, parameters, self.open_features)

    def parameters_of(self, estimator: object) -> dict[str, Any]:
        return {name: getattr(estimator, name) for name in PARAMETER_NAMES[self.estimator]}

    def settings_of(self, estimator: object) -> Settings:
        """The estimator's parameters, checked: the same object for as long as they stay so."""
        kind = self.estimator, self.open_features
        known = self.parameters or _last_checked.get(kind)
        if known is None or not known.are_those_of(estimator):
            given = self.parameters_of(estimator)
            known = Parameters(estimator, given, self.check(given))
            known.settings.check_weights(self.settings)
            if known.are_immutable:
                _last_checked[kind] = known
        self.parameters = known
        return known.settings

    def settings(self) -> Settings | None:
        """The settings of the last update or assignment."""
        with self:
            if self.model is not None:
                return self.model.settings
            return None if self.assigned_under is None else self.check(self.assigned_under)

    def is_fitted(self) -> bool:
        with self:
            if not self.is_assigned:
                return self.model is not None
            return all(self.peek(name) is not None for name in NEEDED)

    def learnt_model(self) -> Model | None:
        """The model without edits. Its statistics may be touched only under the lock."""
        with self:
            if self.model is not None and self.waiting:
                grown = combine([self.model, *self.waiting])
                self.commit(grown, grown.builder())
            return self.model

    def edited_model(self, with_waiting: bool = True) -> Model | None:
        """The model from which learning goes on, or None if it starts afresh."""
        with self:
            model = self.learnt_model() if with_waiting else self.model
            if not self.has_edits():
                return model
            if self.peek("classes_") is None:
                return None
            if self.peek("class_count_") is None:
                raise ValueError("To go on learning from assigned attributes, set class_count_.")
            return edits.as_model(self.snapshot(), model, model and self.unedited_snapshot())

    def snapshot(self) -> Snapshot:
        """What to predict with, edits included. It may turn out unusable."""
        if (snapshot := self.ready_snapshot()) is not None:
            return snapshot
        with self:
            if not self.is_fitted():
                raise not_fitted_error(self.estimator)
            model, snapshot = self.learnt_model(), self.published
            # An array that the user let go is compared once more, and can never change after that.
            held = tuple(watch for watch in self.watches if not watch.is_abandoned())
            if not all(watch.is_unchanged() for watch in self.watches):
                self.is_assigned, snapshot = True, None
                self.publish(None, ())
            if snapshot is None and not self.is_assigned:
                snapshot = self.unedited_snapshot()
            elif snapshot is None:
                values = {name: self.peek(name) for name in EDITABLE}
                arrays = {n: v for n, v in self.attributes.items() if isinstance(v, np.ndarray)}
                held = tuple(map(Watch, arrays.values()))
                values.update(zip(arrays, (watch.copy for watch in held), strict=True))
                settings = self.settings()
                assert settings is not None
                snapshot = edits.as_snapshot(values, model, settings)
            self.publish(snapshot, held)
            return snapshot

    def peek(self, name: str) -> Any:
        """The attribute or None, for reading only, and only under the lock."""
        if name in self.attributes:
            return self.attributes[name]
        if name == "feature_weights_":
            return feature_weights(self.snapshot()) if self.is_fitted() else None
        if name == "n_features_in_" and self.is_assigned and "theta_" in self.attributes:
            shape = np.shape(self.attributes["theta_"])
            return shape[1] if len(shape) > 1 else None
        return self._unedited(name)

    def _unedited(self, name: str) -> Any:
        model = self.learnt_model()
        return model and attribute_of(model, name, self.unedited_snapshot)

    def get(self, name: str, is_editable: bool) -> Any:
        """The attribute, or None. Later writes into an editable one count as edits."""
        with self:
            value = self.peek(name)
            if not isinstance(value, np.ndarray | list):
                return value
            if name not in self.attributes:
                value = self.attributes[name] = copy_for_user(value, is_editable)
            if is_editable and not any(watch.array is value for watch in self.watches):
                self.publish(self.published, (*self.watches, Watch(value)))
            return list(value) if isinstance(value, list) else value

    def assign(self, name: str, value: Any, parameters: Mapping[str, Any]) -> None:
        """Set an attribute. None deletes it."""
        with self:
            value = as_attribute(name, value, self.peek("classes_"))
            self.is_assigned, self.assigned_under = True, parameters
            self.publish(None, ())
            self.attributes[name] = value
            self.attributes.pop("feature_weights_", None)  # it follows the features

    def edited_attributes(self) -> dict[str, Any]:
        """Copies of the attributes that differ from the model's."""
        with self:
            return {
                name: copy_for_user(value, True)
                for name, value in self.attributes.items()
                if self.has_edits() and name in EDITABLE and _differ(value, self._unedited(name))
            }


def _differ(a: Any, b: Any) -> bool:
    a, b = np.asarray(a), np.asarray(b)
    return a.dtype != b.dtype or not np.array_equal(a, b)
