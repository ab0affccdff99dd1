"""An estimator's current model, with any edits that users made to its attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.state import CheckedParameters, Current, Learnt, Shortcuts, Watch
from fastgnb._errors import not_fitted_error
from fastgnb._model.estimates import feature_weights
from fastgnb._model.model import Model, combine
from fastgnb._model.settings import PARAMETER_NAMES, Settings, check_settings
from fastgnb._state.attributes import EDITABLE, NEEDED, as_attribute, attribute_of, copy_for_user
from fastgnb._state.edits import as_snapshot
from fastgnb._threads import get_num_threads

# A new estimator mostly has the parameters of the last one, such as the defaults.
_last_checked: dict[tuple[str, bool], CheckedParameters] = {}


class State:
    """What one estimator knows. Rows are added through `updates` or `shortcuts`.

    Each method takes the lock that it needs. Hold `lock` to see one model across several calls.
    """

    __slots__ = (
        "_assigned_under",
        "current",
        "estimator_name",
        "lock",
        "open_features",
        "shortcuts",
    )

    def __init__(
        self, estimator_name: str, open_features: bool = False, has_overrides: bool = False
    ):
        self.estimator_name, self.open_features = estimator_name, open_features
        self.current = current = Current()
        self.lock = current.lock
        self.shortcuts = Shortcuts(current, get_num_threads, open_features, has_overrides)
        # The parameters for a model that has only assigned attributes.
        self._assigned_under: Mapping[str, Any] | None = None

    # Parameters

    def check(self, parameters: Mapping[str, Any]) -> Settings:
        return check_settings(self.estimator_name, parameters, self.open_features)

    def parameters_of(self, estimator: object) -> dict[str, Any]:
        return {name: getattr(estimator, name) for name in PARAMETER_NAMES[self.estimator_name]}

    def settings_of(self, estimator: object) -> Settings:
        """The estimator's parameters, checked: the same object for as long as they stay so."""
        kind = self.estimator_name, self.open_features
        known = self.shortcuts.parameters or _last_checked.get(kind)
        if known is None or not known.are_those_of(estimator):
            given = self.parameters_of(estimator)
            known = CheckedParameters(estimator, given, self.check(given))
            known.settings.check_feature_weights(self.settings)
            if known.are_immutable:
                _last_checked[kind] = known
        self.shortcuts.parameters = known
        return known.settings

    def settings(self) -> Settings | None:
        """The settings of the last update or assignment."""
        with self.lock:
            if self.current.learnt is not None:
                return self.current.learnt.model.settings
            return None if self._assigned_under is None else self.check(self._assigned_under)

    # The model

    def is_fitted(self) -> bool:
        with self.lock:
            if not self.current.edits.are_known:
                return self.current.learnt is not None
            return all(self.peek(name) is not None for name in NEEDED)

    def model(self) -> Model | None:
        """What was learnt from data. Its statistics may be touched only under the lock."""
        learnt = self._sort_in_waiting()
        return None if learnt is None else learnt.model

    def _sort_in_waiting(self) -> Learnt | None:
        """Merge the rows of any waiting classes into the model, and commit that."""
        with self.lock:
            if (learnt := self.current.learnt) is not None and learnt.waiting:
                grown = combine([learnt.model, *learnt.waiting])
                self.current.commit(Learnt(grown, grown.builder()))
            return self.current.learnt

    def snapshot(self) -> Snapshot:
        """What to predict with, edits included. It may turn out unusable."""
        if (snapshot := self.current.ready_snapshot()) is not None:
            return snapshot
        with self.lock:
            if not self.is_fitted():
                raise not_fitted_error(self.estimator_name)
            learnt, edits = self._sort_in_waiting(), self.current.edits
            edits.find_writes()
            if learnt is not None and not edits.are_known:
                return learnt.snapshot()
            return edits.snapshot or self._snapshot_of_attributes()

    def _snapshot_of_attributes(self) -> Snapshot:
        values, edits = {name: self.peek(name) for name in EDITABLE}, self.current.edits
        watches = {n: Watch(v) for n, v in edits.attributes.items() if isinstance(v, np.ndarray)}
        # From the watches' copies, so that a write by another thread cannot go unnoticed.
        values |= {name: watch.copy for name, watch in watches.items()}
        settings = self.settings()
        assert settings is not None
        snapshot = as_snapshot(values, self.model(), settings)
        edits.keep_snapshot(snapshot, tuple(watches.values()))
        return snapshot

    # Fitted attributes

    def peek(self, name: str) -> Any:
        """The attribute or None, for reading only, and only under the lock."""
        edits = self.current.edits
        if name in edits.attributes:
            return edits.attributes[name]
        if name == "feature_weights_":
            return feature_weights(self.snapshot()) if self.is_fitted() else None
        if name == "n_features_in_" and edits.are_known and "theta_" in edits.attributes:
            shape = np.shape(edits.attributes["theta_"])
            return shape[1] if len(shape) > 1 else None
        return self._unedited(name)

    def _unedited(self, name: str) -> Any:
        learnt = self._sort_in_waiting()
        return learnt and attribute_of(learnt.model, name, learnt.snapshot)

    def get(self, name: str, is_editable: bool) -> Any:
        """The user's copy of an attribute, or None. Writes into an editable one count as edits."""
        with self.lock:
            value, edits = self.peek(name), self.current.edits
            if not isinstance(value, np.ndarray | list):
                return value
            if name not in edits.attributes:
                value = edits.attributes[name] = copy_for_user(value, is_editable)
            if is_editable:
                edits.watch(value)
            return list(value) if isinstance(value, list) else value

    def assign(self, name: str, value: Any, parameters: Mapping[str, Any]) -> None:
        """Set an attribute. None deletes it."""
        with self.lock:
            value = as_attribute(name, value, self.peek("classes_"))
            self._assigned_under = parameters
            self.current.edits.attributes.pop("feature_weights_", None)  # it follows the features
            self.current.edits.assign(name, value)

    def edited_attributes(self) -> dict[str, Any]:
        """Copies of the attributes that differ from the model's."""
        with self.lock:
            edits = self.current.edits
            return {
                name: copy_for_user(value, True)
                for name, value in edits.attributes.items()
                if edits.exist() and name in EDITABLE and _differ(value, self._unedited(name))
            }


def _differ(a: Any, b: Any) -> bool:
    a, b = np.asarray(a), np.asarray(b)
    return a.dtype != b.dtype or not np.array_equal(a, b)
