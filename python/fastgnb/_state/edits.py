"""From fitted attributes that a user edited to a snapshot, and to a model that goes on learning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgnb._core.scorer import Densities, Priors, Scorer
from fastgnb._core.snapshot import Snapshot
from fastgnb._core.state import Learnt
from fastgnb._core.statistics import (
    LEAST_UNBIASED_WEIGHT,
    MEAN,
    MEAN_LOW,
    VARIANCE,
    WEIGHT,
    WEIGHT_LOW,
)
from fastgnb._input import Classes, Schema
from fastgnb._model.model import Model, check_total_weight
from fastgnb._model.settings import Settings
from fastgnb._types import Array

# The square of a larger mean could overflow in a merge.
LARGEST_MEAN = 1e152


def as_snapshot(values: Mapping[str, Any], model: Model | None, settings: Settings) -> Snapshot:
    """What these attributes describe, if they agree with each other."""
    labels, shape = np.asarray(values["classes_"]), np.shape(values["theta_"])
    if len(shape) != 2 or 0 in shape or labels.shape != shape[:1]:
        raise ValueError(
            f"theta_ has shape {shape} and classes_ has shape {labels.shape}, but they must be "
            "(n_classes, n_features) and (n_classes,)."
        )
    if values["n_features_in_"] is not None and np.any(values["n_features_in_"] != shape[1]):
        raise ValueError(f"n_features_in_ is {values['n_features_in_']}, but theta_ is {shape}.")
    densities, counts = _densities(values), values["class_count_"]
    priors = Priors(
        np.ones(shape[0]) if counts is None else _checked("class_count_", counts, shape[:1]),
        _checked("class_prior_", values["class_prior_"], shape[:1]),
    )

    names = values["feature_names_in_"]
    if names is not None:
        if np.shape(names) != shape[1:]:
            raise ValueError(f"feature_names_in_ has shape {np.shape(names)}, not {shape[1:]}.")
        names = tuple(names.tolist())
    elif model and not model.schema.has_text_names and model.schema.n_features == shape[1]:
        names = model.schema.names
    classes = Classes(labels)
    named = classes
    # Classes that were given new labels keep their biases; reordered ones find theirs by label.
    if model and len(model.classes) == len(classes):
        is_reordered = classes.positions.keys() == model.classes.positions.keys()
        named = classes if is_reordered else model.classes
    schema, calibration = Schema(shape[1], names), settings.calibration_for(named)
    weights, bounds = settings.feature_weights_for(schema), settings.bounds_for(schema)
    scorer = Scorer(priors, densities, None, calibration, settings.skip_gaps, weights, bounds)
    is_float32 = model is not None and model.statistics.is_float32
    return Snapshot(scorer, classes, schema, settings, is_float32)


def _checked(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    numbers = np.asarray(value)
    if numbers.shape != shape and not (name == "epsilon_" and numbers.ndim == 0):
        raise ValueError(f"{name} has shape {numbers.shape}, but theta_ calls for shape {shape}.")
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {numbers.dtype}.")
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if name != "theta_" and (numbers < 0).any():
        raise ValueError(f"{name} contains negative values.")
    return numbers


def _densities(attributes: Mapping[str, Any]) -> Densities:
    densities = Densities(*np.shape(attributes["theta_"]))
    for name, field in [("theta_", "mean"), ("var_", "variance"), ("epsilon_", "epsilon")]:
        if attributes[name] is not None:
            target = getattr(densities, field)
            target[...] = _checked(name, attributes[name], target.shape)
    if np.abs(densities.mean).max() > LARGEST_MEAN:
        raise ValueError(f"theta_ has values over {LARGEST_MEAN:g}: rescale the features.")
    return densities


def as_model(edited: Snapshot, learnt: Learnt | None) -> Model:
    """Statistics that give the edited snapshot. What was not edited keeps all its digits."""
    classes, counts = edited.classes, edited.scorer.priors.count
    if len(classes.positions) != len(classes):
        raise ValueError("Learning cannot go on while classes_ holds a label twice.")
    check_total_weight(sum(counts.tolist()))
    result = Model.empty(classes, edited.schema, edited.settings)
    new = result.statistics
    weights, planes, before = new.class_weights.pairs[0], new.moments.planes, None
    weights[:, 0], new.is_float32 = counts, False
    if learnt is not None:
        old = learnt.model.statistics
        new.take_history(old)
        if old.moments.planes.shape == planes.shape:
            old_weights, before = old.class_weights.pairs[0], learnt.snapshot().scorer
            planes[:] = old.moments.planes
            weights[:, 1] = old_weights[:, 1] * (old_weights[:, 0] == counts)
    _apply_edits(planes, edited.scorer, before, edited.settings.ddof)
    if not new.moments.in_range():
        raise ValueError("theta_ or var_ is too large to go on learning: rescale the features.")
    return result


def _apply_edits(planes: Array, now: Scorer, before: Scorer | None, ddof: int) -> None:
    """Change the moments behind the scorer `before` into those that give the scorer `now`."""
    new, count = now.densities, now.priors.count[:, None]
    if before is None:
        old, old_count = Densities(*new.mean.shape), np.zeros_like(count)
    else:
        old, old_count = before.densities, before.priors.count[:, None]
    is_new = old_count == 0
    has_new_mean = is_new | (new.mean != old.mean)
    has_new_variance = is_new | (new.variance != old.variance) | (new.epsilon != old.epsilon)
    # Each feature keeps its share of the class's weight; an edited one that had none gets all.
    share = planes[:, WEIGHT] / np.where(is_new, 1, old_count)
    was_unseen = (share == 0) & (has_new_mean | has_new_variance)
    share[was_unseen] = 1
    has_new_weight = was_unseen | (count != old_count)
    np.copyto(planes[:, WEIGHT], share * count, where=has_new_weight)
    planes[:, WEIGHT_LOW][has_new_weight] = 0

    variance, weight = np.maximum(new.variance - new.epsilon, 0), planes[:, WEIGHT]
    if ddof:
        variance *= np.where(weight >= LEAST_UNBIASED_WEIGHT, 1 - 1 / np.maximum(weight, 1), 1)
        has_new_variance |= has_new_weight
    np.copyto(planes[:, VARIANCE], variance, where=has_new_variance | was_unseen)
    np.copyto(planes[:, MEAN], new.mean, where=has_new_mean | was_unseen)
    planes[:, MEAN_LOW][has_new_mean] = 0
    planes *= (weight > 0)[:, None]
