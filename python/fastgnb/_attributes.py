"""Fitted attributes: from a model, and, once edited, back into one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgnb._core import LEAST_UNBIASED_WEIGHT, Densities, Moments, Schema, Scorer
from fastgnb._model import (
    MEAN,
    MEAN_LOW,
    VARIANCE,
    WEIGHT,
    WEIGHT_LOW,
    Model,
    check_total_weight,
)
from fastgnb._settings import Settings
from fastgnb._types import Array

NEEDED = ("classes_", "theta_", "var_", "class_prior_")
NAMES = (*NEEDED, "class_count_", "epsilon_", "n_features_in_", "feature_names_in_")
_DENSITY_FIELDS = {
    "theta_": "mean",
    "var_": "variance",
    "class_prior_": "prior",
    "class_count_": "count",
    "epsilon_": "epsilon",
}
LARGEST_MEAN = 1e152


def learnt(name: str, model: Model, densities: Callable[[], Densities | None]) -> Any:
    schema = model.schema
    if name == "classes_":
        return schema.classes
    if name == "n_features_in_":
        return schema.n_features
    if name == "feature_names_in_":
        return np.array(schema.names, object) if schema.has_text_names else None
    value = getattr(densities(), _DENSITY_FIELDS[name])
    return value[0] if name == "epsilon_" and model.settings.smoothing == "shared" else value


def checked(values: dict[str, Any], model: Model | None) -> tuple[Densities, Schema]:
    """What edited attributes describe, if they agree with each other."""
    classes, shape = np.asarray(values["classes_"]), np.shape(values["theta_"])
    if len(shape) != 2 or 0 in shape or classes.shape != shape[:1]:
        raise ValueError(
            f"theta_ has shape {shape} and classes_ has shape {classes.shape}, but they must be "
            "(n_classes, n_features) and (n_classes,)."
        )
    if values["n_features_in_"] is not None and np.any(values["n_features_in_"] != shape[1]):
        raise ValueError(f"n_features_in_ is {values['n_features_in_']}, but theta_ is {shape}.")
    densities = Densities(*shape)
    densities.count[:] = 1
    for name, field in _DENSITY_FIELDS.items():
        if values[name] is not None:
            target = getattr(densities, field)
            target[...] = _checked_numbers(name, values[name], target.shape)
    if np.abs(densities.mean).max() > LARGEST_MEAN:
        raise ValueError(f"theta_ has values over {LARGEST_MEAN:g}: rescale the features.")

    names = values["feature_names_in_"]
    if names is not None:
        if np.shape(names) != shape[1:]:
            raise ValueError(f"feature_names_in_ has shape {np.shape(names)}, not {shape[1:]}.")
        names = tuple(names.tolist())
    elif model and not model.schema.has_text_names and model.schema.n_features == shape[1]:
        names = model.schema.names
    return densities, Schema(classes, shape[1], names)


def _checked_numbers(name: str, value: Any, shape: tuple[int, ...]) -> Array:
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


def as_model(
    edited: Scorer, model: Model | None, before: Densities | None, settings: Settings
) -> Model:
    """Moments that give the edited attributes. What was not edited keeps all its digits."""
    now, schema = edited.densities, edited.schema
    if len(schema.class_positions) != len(schema.labels):
        raise ValueError("Learning cannot go on while classes_ holds a label twice.")
    check_total_weight(sum(now.count.tolist()))
    if model is not None and before is not None and before.mean.shape == now.mean.shape:
        moments = model.moments.scaled(1)
    else:
        moments, before = Moments(*now.mean.shape), Densities(*now.mean.shape)
    planes, count = moments.planes, now.count[:, None]

    reweighted = now.count != before.count
    is_new = (before.count == 0)[:, None]
    moved = is_new | (now.mean != before.mean)
    respread = is_new | (now.variance != before.variance) | (now.epsilon != before.epsilon)
    # Each feature keeps its share of the class's weight; an edited one that had none gets all.
    share = planes[:, WEIGHT] / np.where(is_new, 1, before.count[:, None])
    was_unseen = (share == 0) & (moved | respread)
    share[was_unseen] = 1
    changed = was_unseen | reweighted[:, None]
    np.copyto(planes[:, WEIGHT], share * count, where=changed)
    planes[:, WEIGHT_LOW][changed] = 0
    moments.counts[reweighted] = count[reweighted] * [1, 0]

    variance, weight = np.maximum(now.variance - now.epsilon, 0), planes[:, WEIGHT]
    if settings.ddof:
        variance *= np.where(weight >= LEAST_UNBIASED_WEIGHT, 1 - 1 / np.maximum(weight, 1), 1)
        respread |= changed
    np.copyto(planes[:, VARIANCE], variance, where=respread | was_unseen)
    np.copyto(planes[:, MEAN], now.mean, where=moved | was_unseen)
    planes[:, MEAN_LOW][moved] = 0
    planes *= (weight > 0)[:, None]
    if not moments.in_range():
        raise ValueError("theta_ or var_ is too large to go on learning: rescale the features.")
    return Model(moments, schema, settings, edited.is_float32, bool(model and model.has_decayed))
