"""An estimator's current model, the attributes that users hold, and their lock."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from fastgnb import _attributes
from fastgnb._core import Scorer, Shortcuts
from fastgnb._diagnose import variance_error
from fastgnb._model import Model
from fastgnb._settings import DEFAULTS, Settings, check_settings
from fastgnb._sklearn import not_fitted_error

# The estimator's parameters as they were given, in the order of `Settings`.
Parameters: TypeAlias = tuple[Any, Any, Any, Any, Any]


class State(Shortcuts):
    """`attributes` holds what was handed out or assigned since the last update.

    None there marks a deleted attribute. The model's moments change in place, so
    whoever reads them holds the lock.
    """

    # Stand in for the model's settings in an estimator that was filled in by hand.
    assigned_under: Parameters = DEFAULTS

    @property
    def settings(self) -> Settings:
        with self.lock:
            return self.model.settings if self.model else check_settings(*self.assigned_under)

    def get(self, name: str) -> Any:
        """The attribute, or None. Later writes into it count as edits."""
        with self.lock:
            value = self.peek(name)
            if isinstance(value, np.ndarray) and name not in self.attributes:
                value = value.copy()
                self.watch(value)
                self.attributes[name] = value
            return value

    def peek(self, name: str) -> Any:
        """The attribute, or None, for reading only. The caller holds the lock."""
        if name == "n_features_in_" and name not in self.attributes and "theta_" in self.attributes:
            return (np.shape(self.attributes["theta_"])[1:2] or [None])[0]
        if name in self.attributes:
            return self.attributes[name]
        return self.learnt(name)

    def learnt(self, name: str) -> Any:
        """The attribute as it was before any edit, or None."""
        return self.model and _attributes.learnt(name, self.model, self.densities)

    def assign(self, name: str, value: Any, parameters: Parameters) -> None:
        if name in ("class_prior_", "class_count_") and hasattr(value, "keys"):
            value = self._in_class_order(value)
        if value is not None and not np.isscalar(value):
            value = np.asarray(value)
            # The bytes of NumPy's variable-width strings would not show an edit.
            value = value.astype(object) if value.dtype.kind == "T" else value
        with self.lock:
            self.publish(None, (), True)
            self.attributes[name] = value
            self.assigned_under = parameters

    def _in_class_order(self, values: Any) -> Any:
        """A dict or pandas Series goes by label, if its keys are the labels."""
        with self.lock:
            labels = np.ravel(self.peek("classes_")).tolist()
        return [values[label] for label in labels] if set(values.keys()) == set(labels) else values

    def is_fitted(self) -> bool:
        with self.lock:
            if self.model is not None and not self.is_edited:
                return True
            return all(self.peek(name) is not None for name in _attributes.NEEDED)

    def unchecked_scorer(self) -> Scorer:
        """The scorer for the current attributes, which may turn out unusable."""
        if scorer := self.quick_scorer():
            return scorer
        with self.lock:
            if not self.is_fitted():
                raise not_fitted_error()
            return self.quick_scorer() or self._edited_scorer()

    def _edited_scorer(self) -> Scorer:
        values = {name: self.peek(name) for name in _attributes.NAMES}
        watches: list[Any] = []
        for name, value in self.attributes.items():
            if isinstance(value, np.ndarray):
                values[name] = value.copy()
                watches += [value, values[name]]
        densities, schema = _attributes.checked(values, self.model)
        is_float32 = self.model is not None and self.model.is_float32
        scorer = Scorer(densities, schema, self.settings.skip_gaps, is_float32)
        self.publish(scorer, tuple(watches), True)
        return scorer

    def scorer(self) -> Scorer:
        scorer = self.unchecked_scorer()
        if not scorer.is_usable:
            raise variance_error(scorer, self.settings) or ValueError(
                "No class has both weight and a positive prior, so nothing can be predicted."
            )
        return scorer

    def has_data(self) -> bool:
        return self.is_fitted() and bool(self.unchecked_scorer().densities.count.any())

    def edited_model(self) -> Model | None:
        """The model from which learning goes on, or None if it starts afresh."""
        with self.lock:
            if not self.has_edits():
                return self.model
            if self.peek("classes_") is None:
                return None
            if self.peek("class_count_") is None:
                raise ValueError("To go on learning from assigned attributes, set class_count_.")
            edited = self.unchecked_scorer()
            return _attributes.as_model(edited, self.model, self.densities(), self.settings)

    def model_copy(self) -> Model | None:
        """`edited_model`, safe from later updates."""
        with self.lock:
            model = self.edited_model()
            return model and model._replace(moments=model.moments.scaled(1))
