"""The versioned state that files and pickles share; docs/file-format.md describes it.

A record holds only built-in types and arrays, never compiled objects.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from fastgnb._attributes import NAMES
from fastgnb._core import Moments, Schema
from fastgnb._model import MEAN, MEAN_LOW, VARIANCE, WEIGHT, WEIGHT_LOW, Model, check_total_weight
from fastgnb._settings import check_settings
from fastgnb._state import State
from fastgnb._types import Array

FORMAT = "fastgnb.GaussianNB"
VERSION = 1
PLANES = {
    "weight": WEIGHT,
    "weight_low": WEIGHT_LOW,
    "mean": MEAN,
    "mean_low": MEAN_LOW,
    "variance": VARIANCE,
}


def to_record(state: State) -> dict[str, Any]:
    with state.lock:
        edits = {n: copy.copy(v) for n, v in state.attributes.items() if _is_edit(state, n, v)}
        return {
            "format": FORMAT,
            "version": VERSION,
            "settings": state.settings.as_parameters(),
            "learnt": state.model and _learnt_record(state.model),
            "edits": edits,
        }


def _is_edit(state: State, name: str, value: Any) -> bool:
    if not state.has_edits():
        return False
    value, learnt = np.asarray(value), np.asarray(state.learnt(name))
    return value.dtype != learnt.dtype or not np.array_equal(value, learnt)


def _learnt_record(model: Model) -> dict[str, Any]:
    planes, counts = model.moments.planes, model.moments.counts
    record = {
        "classes": model.schema.classes.copy(),
        "feature_names": model.schema.names and list(model.schema.names),
        "float32": model.is_float32,
        "decayed": model.has_decayed,
        "count": counts[:, 0].copy(),
        "count_low": counts[:, 1].copy(),
    }
    has_gaps = (planes[:, [WEIGHT, WEIGHT_LOW]] != counts[:, :, None]).any()
    for key, plane in PLANES.items():
        record[key] = planes[:, plane].copy() if has_gaps or plane >= MEAN else None
    return record


def check_version(record: Any) -> None:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f'it is not a fastgnb model: "format" must be "{FORMAT}"')
    version = record.get("version")
    if type(version) not in (int, float) or version < 1:  # type: ignore[operator]
        raise ValueError('"version" must be a number from 1 up')
    if version != VERSION:
        raise ValueError(
            f"it has format version {version}, newer than the {VERSION} that this fastgnb reads. "
            "Upgrade fastgnb"
        )


def from_record(record: dict[str, Any]) -> State:
    check_version(record)
    state, settings = State(), check_settings(**record["settings"])
    parameters: Any = tuple(settings.as_parameters().values())
    if (learnt := record["learnt"]) is not None:
        moments = _checked_moments(learnt)
        names = learnt["feature_names"]
        schema = Schema(np.asarray(learnt["classes"]), moments.planes.shape[2], names and (*names,))
        if not len(schema.class_positions) == len(schema.labels) == len(moments.counts):
            raise ValueError('"classes" must hold one distinct label for each count')
        model = Model(moments, schema, settings, learnt["float32"], learnt["decayed"])
        # No parameters: the next update looks at the estimator's own.
        state.commit(model.with_settings(settings), None)
    for name, value in record["edits"].items():
        if name not in NAMES:
            raise ValueError(f"{name!r} is not a fitted attribute")
        # A copy, since a memory-mapped array would be read-only.
        state.assign(name, np.array(value) if np.ndim(value) else value, parameters)
    return state


def _checked_moments(learnt: dict[str, Any]) -> Moments:
    shape = np.shape(learnt["mean"])
    if len(shape) != 2 or 0 in shape:
        raise ValueError('"mean" must be a matrix of classes by features')
    moments = Moments(*shape)
    planes, counts = moments.planes, moments.counts
    counts[:, 0] = _of_shape(learnt, "count", shape[:1])
    counts[:, 1] = _of_shape(learnt, "count_low", shape[:1])
    planes[:, [WEIGHT, WEIGHT_LOW]] = counts[:, :, None]
    for key, plane in PLANES.items():
        if plane >= MEAN or learnt["weight"] is not None:
            planes[:, plane] = _of_shape(learnt, key, shape)

    check_total_weight(moments.total_weight())
    weight, count = planes[:, WEIGHT], counts[:, :1]
    faults = {
        '"count" or "weight" is negative': (count < 0) | (weight < 0),
        '"variance" is negative': planes[:, VARIANCE] < 0,
        '"weight" exceeds "count"': weight > count * (1 + 1e-9),
        '"mean" or "variance" has no weight': (weight == 0) & planes[:, MEAN:].any(axis=1),
        '"count_low" is too large': _is_not_low(counts[:, 1], counts[:, 0]),
        '"weight_low" is too large': _is_not_low(planes[:, WEIGHT_LOW], weight),
        '"mean_low" is too large': _is_not_low(planes[:, MEAN_LOW], planes[:, MEAN]),
        '"mean" or "variance" is too large': np.array(not moments.in_range()),
    }
    for fault, where in faults.items():
        if where.any():
            raise ValueError(fault)
    return moments


def _of_shape(learnt: dict[str, Any], key: str, shape: tuple[int, ...]) -> Array:
    if np.shape(learnt[key]) != shape:
        raise ValueError(f'"{key}" has shape {np.shape(learnt[key])}, but "mean" calls for {shape}')
    if not np.isfinite(learnt[key]).all():
        raise ValueError(f'"{key}" is not finite')
    return np.asarray(learnt[key])


def _is_not_low(low: Array, high: Array) -> Array:
    return np.asarray(np.abs(low) > np.maximum(np.abs(high) * 1e-15, 1e-322))
