"""What files and pickles both hold of a model; see docs/file-format.md.

These contents are only built-in types and arrays, never compiled objects.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastgnb._core.state import Learnt, ReviewSchedule
from fastgnb._core.statistics import (
    MEAN,
    MEAN_LOW,
    PLANES,
    VARIANCE,
    WEIGHT,
    WEIGHT_LOW,
    Counts,
    DecayRound,
)
from fastgnb._input import LEVEL, NUMBER, UNDECIDED, Classes, Levels, Schema
from fastgnb._model.model import Model, check_size, check_total_weight
from fastgnb._model.settings import Settings
from fastgnb._state.attributes import EDITABLE
from fastgnb._state.state import State
from fastgnb._storage.migrations import VERSION, estimator_of
from fastgnb._types import Array

KIND_NAMES = {NUMBER: "numeric", LEVEL: "categorical", UNDECIDED: "undecided"}
# Another release or CPU may round a stored number in another way, by far less than this share,
ROUNDING = 1e-9
# and may flush numbers below this to zero.
UNDERFLOW = 1e-300
# The low part of a sum of two doubles is a few roundings of the high part at most.
LARGEST_REMAINDER = 1e-15


def contents_of(state: State) -> dict[str, Any]:
    with state.lock:
        model, settings = state.model(), state.settings()
        return {
            "format": f"fastgnb.{state.estimator_name}",
            "version": VERSION,
            "settings": settings and settings.as_parameters(),
            "learnt": model and _learnt_of(model),
            "edits": state.edited_attributes(),
        }


def _learnt_of(model: Model) -> dict[str, Any]:
    schema, statistics = model.schema, model.statistics
    class_weights, planes = statistics.class_weights.pairs[0], statistics.moments.planes
    contents = {
        "classes": model.classes.array.copy(),
        "feature_names": schema.names and list(schema.names),
        "float32": statistics.is_float32,
        "decayed": statistics.has_decayed,
        "exact": model.settings.counts_rounding,
        "round": statistics.round and _round_of(statistics.round),
        "rows": statistics.n_rows,
        "count": class_weights[:, 0].copy(),
        "count_low": class_weights[:, 1].copy(),
    }
    has_gaps = (planes[:, :MEAN] != class_weights[:, :, None]).any()
    for plane, name in enumerate(PLANES):
        contents[name] = planes[:, plane].copy() if has_gaps or plane >= MEAN else None
    if schema.is_mixed:
        contents["kinds"] = [KIND_NAMES[kind] for kind in schema.kinds]
        contents["categorical"] = [
            {
                "levels": levels.values[: counts.n_levels - 1],
                "declared": bool(levels.is_declared),
                **_counts_of(counts),
            }
            for counts, levels in zip(statistics.counts, schema.levels, strict=False)
        ]
        contents["binned"] = list(map(_counts_of, statistics.counts[len(schema.levels) :]))
    return contents


def _round_of(present: DecayRound) -> dict[str, Any]:
    values = present.only_values
    return {
        "old_weight": present.old_weight,
        "dead": present.is_dead.copy(),
        "n_values": np.select([np.isnan(values), np.isinf(values)], [0.0, 2.0], 1.0),
        "value": np.where(np.isfinite(values), values, 0),
    }


def _counts_of(counts: Counts) -> dict[str, Array]:
    high, low = counts.pairs.T.copy()
    return {
        "count": high[:, 1:],
        "count_low": low[:, 1:],
        "gaps": high[:, 0],
        "gaps_low": low[:, 0],
    }


def restore(state: State, contents: dict[str, Any]) -> None:
    """Fill a new state from contents of the present version, which may be damaged."""
    if estimator_of(contents) != state.estimator_name:
        raise ValueError(f"it holds a {estimator_of(contents)}, not a {state.estimator_name}")
    if contents["learnt"] is not None:
        model = _model_from(contents["learnt"], state.check(contents["settings"]))
        reviews = ReviewSchedule(model.statistics.n_rows)
        state.current.commit(Learnt(model, model.builder()), reviews)
    for name, value in contents["edits"].items():
        if name not in EDITABLE or state.estimator_name != "GaussianNB":
            raise ValueError(f"{name!r} is not an attribute that can be edited")
        # A copy, since a memory-mapped array would be read-only.
        state.assign(name, np.array(value) if np.ndim(value) else value, contents["settings"])


def _model_from(learnt: dict[str, Any], settings: Settings) -> Model:
    classes = Classes(np.asarray(learnt["classes"]))
    if not len(classes.positions) == len(classes) == len(learnt["count"]) > 0:
        raise ValueError('"classes" must hold one distinct label for each count')
    flags, n_rows = (learnt["float32"], learnt["decayed"], learnt["exact"]), learnt["rows"]
    if not all(isinstance(flag, bool) for flag in flags):
        raise ValueError('"float32", "decayed" and "exact" must be true or false')
    if type(n_rows) is not int or not 0 <= n_rows < 2**62:
        raise ValueError('"rows" must be a whole number')
    if learnt["exact"] != settings.counts_rounding:
        settings = replace(settings, counts_rounding=learnt["exact"])
    model = Model.empty(classes, _schema_from(learnt, settings), settings)
    statistics = model.statistics
    (statistics.is_float32, statistics.has_decayed), statistics.n_rows = flags[:2], n_rows

    class_weights = statistics.class_weights.pairs[0]
    class_weights[:, 0], class_weights[:, 1] = _stored_pair(learnt, "count", (len(classes),))
    check_total_weight(statistics.total_weight())
    _restore_moments(model, learnt, class_weights)
    _restore_counts(model, learnt, class_weights)
    if learnt["round"] is not None:
        statistics.round = _round_from(learnt["round"], model.schema.n_numeric)
    return model


def _round_from(stored: Mapping[str, Any], n_numeric: int) -> DecayRound:
    n_values, value, dead = (
        _stored(stored, key, (n_numeric,)) for key in ("n_values", "value", "dead")
    )
    if not (np.isin(n_values, (0, 1, 2)) & np.isin(dead, (0, 1))).all():
        raise ValueError('"n_values" must be 0, 1 or 2, and "dead" 0 or 1')
    only_values = np.select([n_values == 0, n_values == 2], [np.nan, np.inf], value)
    return DecayRound(float(_stored(stored, "old_weight", ())), only_values, dead)


def _restore_moments(model: Model, learnt: Mapping[str, Any], class_weights: Array) -> None:
    moments, shape = model.statistics.moments, (len(model.classes), model.schema.n_numeric)
    planes = moments.planes
    planes[:, :MEAN] = class_weights[:, :, None]
    if learnt["weight"] is not None:
        planes[:, WEIGHT], planes[:, WEIGHT_LOW] = _stored_pair(learnt, "weight", shape)
    planes[:, MEAN], planes[:, MEAN_LOW] = _stored_pair(learnt, "mean", shape)
    planes[:, VARIANCE] = _stored(learnt, "variance", shape)
    _check_within(class_weights, planes[:, WEIGHT], "weight")
    if UNDECIDED in model.schema.kinds:
        kinds = np.array(model.schema.kinds)[model.schema.numeric]
        if planes[:, WEIGHT][:, kinds == UNDECIDED].any():
            raise ValueError('an "undecided" feature has had values')
    if not moments.in_range():
        raise ValueError('"mean" or "variance" is too large')


def _restore_counts(model: Model, learnt: Mapping[str, Any], class_weights: Array) -> None:
    check_size(len(model.classes), model.n_levels, "levels")
    features = [*learnt["categorical"], *learnt["binned"]] if model.settings.is_mixed else []
    if len(features) != len(model.statistics.counts):
        raise ValueError('"binned" does not fit the bins in "settings"')
    for counts, levels in zip(model.statistics.counts, model.schema.levels, strict=False):
        counts.extend(1 + len(levels))
    for counts, feature in zip(model.statistics.counts, features, strict=True):
        high, low = pairs = counts.pairs.T
        high[:, 1:], low[:, 1:] = _stored_pair(feature, "count", high[:, 1:].shape)
        pairs[:, :, 0] = _stored_pair(feature, "gaps", (len(high),))
        _check_within(class_weights, high, "count")


def _schema_from(learnt: dict[str, Any], settings: Settings) -> Schema:
    names = None if learnt["feature_names"] is None else tuple(learnt["feature_names"])
    if not settings.is_mixed:
        if len(shape := np.shape(learnt["mean"])) != 2 or 0 in shape:
            raise ValueError('"mean" must be a matrix of classes by features')
        return Schema(shape[1], names)

    by_name = {name: kind for kind, name in KIND_NAMES.items()}
    if not learnt["kinds"] or not all(str(name) in by_name for name in learnt["kinds"]):
        raise ValueError(f'"kinds" must say for each feature one of {", ".join(by_name)}')
    kinds = tuple(by_name[name] for name in learnt["kinds"])
    features = [j for j, kind in enumerate(kinds) if kind == LEVEL]
    if len(features) != len(learnt["categorical"]) or len(names or kinds) != len(kinds):
        raise ValueError('"kinds" does not fit "categorical" or "feature_names"')
    all_levels = []
    for j, feature in zip(features, learnt["categorical"], strict=True):
        values = (value for value in feature["levels"])  # a generator lets other threads run
        levels = Levels(names[j] if names else j, values, feature["declared"] is True)
        if levels.values != list(feature["levels"]):
            raise ValueError('"levels" must be distinct, and hold no gaps or surrounding space')
        all_levels.append(levels)
    return Schema(len(kinds), names, kinds, tuple(all_levels))


def _stored_pair(
    contents: Mapping[str, Any], key: str, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """The stored numbers under `key`, and their rounding remainders."""
    high, low = _stored(contents, key, shape), _stored(contents, f"{key}_low", shape)
    if (np.abs(low) > np.maximum(np.abs(high) * LARGEST_REMAINDER, UNDERFLOW)).any():
        raise ValueError(f'"{key}_low" is too large')
    return high, low


def _check_within(class_weights: Array, weights: Array, key: str) -> None:
    """A class has no more weight on a feature or a level than it has in all."""
    if (weights > class_weights[:, :1] * (1 + ROUNDING) + UNDERFLOW).any():
        raise ValueError(f'"{key}" exceeds the count of its class')


def _stored(contents: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Array:
    """The stored numbers under `key`, checked. Weights and variances may not be negative."""
    values = np.asarray(contents[key])
    if values.shape != shape and not values.size == np.prod(shape) == 0:
        raise ValueError(f'"{key}" has shape {values.shape}, but the model calls for {shape}')
    if not np.isfinite(values).all():
        raise ValueError(f'"{key}" is not finite')
    if key not in ("mean", "value") and not key.endswith("_low") and (values < 0).any():
        raise ValueError(f'"{key}" is negative')
    return values.reshape(shape)
