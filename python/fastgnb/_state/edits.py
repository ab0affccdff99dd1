"""From fitted attributes that a user edited to a snapshot, and to a model that goes on learning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgnb._core.scorer import Priors, Scorer
from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Classes, Schema
from fastgnb._model.gaussian.edits import apply_edits, checked_numbers, densities_from
from fastgnb._model.gaussian.part import GaussianPart
from fastgnb._model.model import Model, check_total_weight
from fastgnb._model.settings import Settings

# The attributes that a model needs to predict, and all that `GaussianNB` has.
NEEDED = ("classes_", "theta_", "var_", "class_prior_")
NAMES = (*NEEDED, "class_count_", "epsilon_", "n_features_in_", "feature_names_in_")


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


def differ(a: Any, b: Any) -> bool:
    a, b = np.asarray(a), np.asarray(b)
    return a.dtype != b.dtype or not np.array_equal(a, b)


def width_of(theta: Any) -> int | None:
    return np.shape(theta)[1] if np.ndim(theta) > 1 else None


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
    densities, counts = densities_from(values), values["class_count_"]
    priors = Priors(
        np.ones(shape[0]) if counts is None else checked_numbers("class_count_", counts, shape[:1]),
        checked_numbers("class_prior_", values["class_prior_"], shape[:1]),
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
    scorer = Scorer(priors, densities, None, settings.calibration_for(named), settings.skip_gaps)
    is_float32 = model is not None and model.is_float32
    return Snapshot(scorer, classes, Schema(shape[1], names), settings, is_float32)


def as_model(edited: Snapshot, model: Model | None, unedited: Snapshot | None) -> Model:
    """Statistics that give the edited snapshot. What was not edited keeps all its digits."""
    classes, counts = edited.classes, edited.scorer.priors.count
    if len(classes.positions) != len(classes):
        raise ValueError("Learning cannot go on while classes_ holds a label twice.")
    check_total_weight(sum(counts.tolist()))
    history = (model.has_decayed, model.n_rows) if model else ()
    result = Model.empty(classes, edited.schema, edited.settings, edited.is_float32, *history)
    weights, before = result.class_weights.pairs[0], None
    weights[:, 0] = counts
    if model and unedited and _shape(model) == _shape(result):
        old = model.class_weights.pairs[0]
        weights[:, 1] = old[:, 1] * (old[:, 0] == counts)
        before = _gaussian_part(model), unedited.scorer
    apply_edits(_gaussian_part(result), edited.scorer, before, edited.settings.ddof)
    return result


def _shape(model: Model) -> tuple[int, int]:
    return len(model.classes), model.schema.n_features


def _gaussian_part(model: Model) -> GaussianPart:
    return next(part for part in model.parts if isinstance(part, GaussianPart))
