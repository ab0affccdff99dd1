"""The versioned state that files and pickles share; docs/file-format.md describes it.

A record holds only built-in types and arrays, never compiled objects.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.state import State
from fastgnb._input import LEVEL, NUMBER, UNDECIDED, Classes, Levels, Schema
from fastgnb._model.model import Model, check_total_weight
from fastgnb._model.part import stored_pair
from fastgnb._model.settings import Settings
from fastgnb._state.edits import NAMES
from fastgnb._state.updates import REVIEW_GROWTH
from fastgnb._storage.migrations import VERSION, estimator_of

KIND_NAMES = {NUMBER: "numeric", LEVEL: "categorical", UNDECIDED: "undecided"}


def to_record(state: State) -> dict[str, Any]:
    with state:
        model, settings = state.learnt_model(), state.settings()
        return {
            "format": f"fastgnb.{state.estimator}",
            "version": VERSION,
            "settings": settings and settings.as_parameters(),
            "learnt": model and _record_of(model),
            "edits": state.edited_attributes(),
        }


def _record_of(model: Model) -> dict[str, Any]:
    schema, class_weights = model.schema, model.class_weights.pairs[0]
    record = {
        "classes": model.classes.array.copy(),
        "feature_names": schema.names and list(schema.names),
        "float32": model.is_float32,
        "decayed": model.has_decayed,
        "rows": model.n_rows,
        "count": class_weights[:, 0].copy(),
        "count_low": class_weights[:, 1].copy(),
    }
    if schema.kinds is not None:
        record["kinds"] = [KIND_NAMES[kind] for kind in schema.kinds]
    for part in model.parts:
        record.update(part.record(class_weights))
    return record


def restore(state: State, record: dict[str, Any]) -> None:
    """Fill a new state from a record of the present version, which may be damaged."""
    if estimator_of(record) != state.estimator:
        raise ValueError(f"it holds a {estimator_of(record)}, not a {state.estimator}")
    if record["learnt"] is not None:
        model = _model_from(record["learnt"], state.check(record["settings"]))
        state.commit(model, next_review=REVIEW_GROWTH * model.n_rows)
    for name, value in record["edits"].items():
        if name not in NAMES or state.estimator != "GaussianNB":
            raise ValueError(f"{name!r} is not an attribute that can be edited")
        # A copy, since a memory-mapped array would be read-only.
        state.assign(name, np.array(value) if np.ndim(value) else value, record["settings"])


def _model_from(learnt: dict[str, Any], settings: Settings) -> Model:
    classes = Classes(np.asarray(learnt["classes"]))
    if not len(classes.positions) == len(classes) == len(learnt["count"]) > 0:
        raise ValueError('"classes" must hold one distinct label for each count')
    flags, n_rows = (learnt["float32"], learnt["decayed"]), learnt["rows"]
    if not all(isinstance(flag, bool) for flag in flags):
        raise ValueError('"float32" and "decayed" must be true or false')
    if type(n_rows) is not int or not 0 <= n_rows < 2**62:
        raise ValueError('"rows" must be a whole number')
    model = Model.empty(classes, _schema_from(learnt, settings), settings, *flags, n_rows)
    class_weights = model.class_weights.pairs[0]
    class_weights[:, 0], class_weights[:, 1] = stored_pair(learnt, "count", (len(classes),))
    check_total_weight(model.class_weights.total())
    for part in model.parts:
        part.restore(learnt, class_weights)
    return model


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
        levels = Levels(names[j] if names else j, feature["levels"], feature["declared"] is True)
        if levels.values != list(feature["levels"]):
            raise ValueError('"levels" must be distinct, and hold no gaps or surrounding space')
        all_levels.append(levels)
    return Schema(len(kinds), names, kinds, tuple(all_levels))
