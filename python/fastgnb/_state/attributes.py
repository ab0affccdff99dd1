"""The fitted attributes: what a model shows of itself, and the copies that users get."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import LEVEL
from fastgnb._model.estimates import sorted_positions
from fastgnb._model.model import Model

# The attributes that a model needs to predict, all that `GaussianNB` has, and all of `MixedNB`.
NEEDED = ("classes_", "theta_", "var_", "class_prior_")
EDITABLE = (*NEEDED, "class_count_", "epsilon_", "n_features_in_", "feature_names_in_")
ATTRIBUTE_NAMES = {
    "GaussianNB": EDITABLE,
    "MixedNB": (*EDITABLE, "is_categorical_", "categories_", "category_count_"),
}


def attribute_of(model: Model, name: str, snapshot: Callable[[], Snapshot]) -> Any:
    """A fitted attribute, or None. It may be a view of what the model holds."""
    schema = model.schema
    match name:
        case "classes_":
            return model.classes.array
        case "class_count_":
            return model.statistics.class_weights.pairs[0, :, 0]
        case "class_prior_":
            return snapshot().scorer.priors.prior
        case "theta_":
            return snapshot().scorer.densities.mean
        case "var_":
            return snapshot().scorer.densities.variance
        case "epsilon_":
            epsilon = snapshot().scorer.densities.epsilon
            return epsilon if model.settings.smoothing == "per_feature" else epsilon.max(initial=0)
        case "n_features_in_":
            return schema.n_features
        case "feature_names_in_":
            return np.array(schema.names, object) if schema.has_text_names else None
        case "is_categorical_":
            return np.array(schema.kinds) == LEVEL
    arrays = []
    for counts, levels in zip(model.statistics.counts, schema.levels, strict=True):
        weights, values = counts.pairs[:, :, 0], levels.values
        order = sorted_positions(values, np.flatnonzero(weights.any(axis=1)))
        if name == "categories_":
            arrays.append(np.fromiter(map(values.__getitem__, order), object, len(order)))
        else:
            arrays.append(weights[order].T.copy())
    return arrays


def copy_for_user(value: Any, is_editable: bool) -> Any:
    if isinstance(value, list):
        return [copy_for_user(each, is_editable) for each in value]
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = is_editable
    return value


def as_attribute(name: str, value: Any, classes: Any) -> Any:
    """An assigned value as it is kept. An array stays itself, so that later writes show."""
    if name in ("class_prior_", "class_count_") and hasattr(value, "keys"):
        # A dict or a pandas Series goes by label, if its keys are the labels.
        labels = np.ravel(classes).tolist()
        if set(value.keys()) == set(labels):
            value = [value[label] for label in labels]
    if value is None or np.isscalar(value):
        return value
    value = np.asarray(value)
    # The bytes of NumPy's variable-width strings would not show an edit.
    return value.astype(object) if value.dtype.kind == "T" else value
