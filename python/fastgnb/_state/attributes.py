"""The fitted attributes: what a model shows of itself, and the copies that users get."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import WEIGHT
from fastgnb._input import LEVEL
from fastgnb._model.estimates import bin_cuts, gaps_between, sorted_positions
from fastgnb._model.model import Model
from fastgnb._types import Array

# The attributes that a model needs to predict, those that `GaussianNB` lets users edit, and all.
NEEDED = ("classes_", "theta_", "var_", "class_prior_")
EDITABLE = (*NEEDED, "class_count_", "epsilon_", "n_features_in_", "feature_names_in_")
ATTRIBUTE_NAMES = {
    "GaussianNB": (*EDITABLE, "feature_weights_"),
    "MixedNB": (
        *EDITABLE,
        "feature_weights_",
        "is_categorical_",
        "categories_",
        "category_count_",
        "is_binned_",
        "bin_edges_",
        "bin_cuts_",  # only in files
        "bin_count_",
        "gap_count_",
    ),
}


def attribute_of(model: Model, name: str, snapshot: Callable[[], Snapshot]) -> Any:
    """A fitted attribute, or None. It may be a view of what the model holds."""
    schema, statistics = model.schema, model.statistics
    match name:
        case "classes_":
            return model.classes.array
        case "class_count_":
            return statistics.class_weights.pairs[0, :, 0]
        case "class_prior_":
            return snapshot().scorer.priors.prior
        case "theta_":
            return snapshot().scorer.densities.mean
        case "var_":
            return snapshot().scorer.densities.variance
        case "epsilon_":
            epsilon = snapshot().scorer.densities.epsilon
            return epsilon if model.settings.smooths_each_feature else epsilon.max(initial=0)
        case "n_features_in_":
            return schema.n_features
        case "feature_names_in_":
            return np.array(schema.names, object) if schema.has_text_names else None
        case "is_categorical_":
            return np.array(schema.kinds) == LEVEL
        case "categories_" | "category_count_":
            return [_by_level(model, i, name) for i in range(len(schema.levels))]
        case "is_binned_":
            return np.isin(np.arange(schema.n_features), list(model.settings.edges_for(schema)))
        case "bin_edges_":
            return [np.array(edges) for edges in model.settings.edges_for(schema).values()]
        case "bin_cuts_":
            return list(bin_cuts(snapshot()).values())
        case "bin_count_":
            return [counts.pairs[1:, :, 0].T for counts in statistics.counts[len(schema.levels) :]]
        case "gap_count_":
            return _gap_count(model)
    raise KeyError(name)


def _by_level(model: Model, i: int, name: str) -> Array:
    weights, values = (
        model.statistics.counts[i].pairs[1:, :, 0],
        model.schema.levels[i].categories(),
    )
    order = sorted_positions(values, np.flatnonzero(weights.any(axis=1)))
    if name == "categories_":
        return np.fromiter(map(values.__getitem__, order.tolist()), object, len(order))
    return weights[order].T


def _gap_count(model: Model) -> Array:
    statistics = model.statistics
    gaps = np.empty((len(model.classes), model.schema.n_features))
    present, whole = statistics.moments.planes[:, WEIGHT], statistics.class_weights.pairs[0, :, :1]
    gaps[:, model.schema.numeric] = gaps_between(whole, present)
    for j, counts in zip(model.counted_features, statistics.counts, strict=True):
        gaps[:, j] = counts.pairs[0, :, 0]
    return gaps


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
