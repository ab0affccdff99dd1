"""Why one row favours one class over another."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block, Schema, as_classes, locate
from fastgnb._inspect.distributions import estimates_of
from fastgnb._inspect.explanation import Explanation, is_gap
from fastgnb._model.estimates import can_win
from fastgnb._model.predict import LABEL, LOG_PROBA, predict_block, read_query_row, row_values
from fastgnb._types import Array


def feature_names(schema: Schema) -> tuple[Any, ...]:
    return schema.names or _numbered_names(schema.n_features)


@lru_cache(maxsize=1)
def _numbered_names(n_features: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_features))


def explain(snapshot: Snapshot, x: Any, label: Any, versus: Any) -> Explanation:
    schema, labels, row = snapshot.schema, snapshot.classes.labels, read_query_row(snapshot, x)
    pair = _choose_classes(snapshot, row, label, versus)
    log_odds = prior = _difference(np.log(snapshot.scorer.priors.prior[pair]))
    columns = _blank_columns(schema)
    for estimates in estimates_of(snapshot):
        effects = estimates.explain(row, pair)
        log_odds += effects.total
        features = estimates.features if schema.levels else slice(None)
        for name, values in effects.columns.items():
            columns[name][..., features] = values

    skipped = (
        [j for j, value in enumerate(columns["values"]) if is_gap(value)] if schema.kinds else []
    )
    if skipped:
        # The codes do not tell a gap from an unseen level.
        given = row_values(snapshot, x)
        for j in (j for j in skipped if not is_gap(given[j])):
            columns["values"] = columns["values"].astype(object, copy=False)
            columns["values"][j], columns["unseen"][j] = given[j], True
    calibrated = None
    if snapshot.settings.calibration is not None:
        calibrated = _difference(_log_proba(snapshot, row)[pair])
    return Explanation(
        label=labels[pair[0]],
        versus=labels[pair[1]],
        log_odds=log_odds,
        prior=prior,
        feature_names=feature_names(schema),
        calibrated_log_odds=calibrated,
        **columns,
    )


def _difference(pair: Array) -> float:
    return float(pair[0] - pair[1])


def _blank_columns(schema: Schema) -> dict[str, Array]:
    n = schema.n_features
    blank = np.full((2, n), np.nan)
    return {
        "contributions": np.zeros(n),
        "values": blank[0].astype(object if schema.levels else float),
        **{name: blank.copy() for name in ("means", "stds", "shares")},
        **{name: np.zeros(n, bool) for name in ("mostly_smoothing", "is_categorical", "unseen")},
    }


def _log_proba(snapshot: Snapshot, row: Block) -> Array:
    return np.asarray(predict_block(snapshot, row, LOG_PROBA, snapshot.classes.indices)[0])


def _choose_classes(snapshot: Snapshot, row: Block, label: Any, versus: Any) -> list[int]:
    indices = snapshot.classes.indices
    winner = int(predict_block(snapshot, row, LABEL, indices)[0])
    first = winner if label is None else _position_of(snapshot, label)
    if versus is not None:
        second = _position_of(snapshot, versus)
        if second == first:
            raise ValueError(f"label and versus are both {versus!r}; they must differ.")
        return [first, second]
    if first != winner:
        return [first, winner]
    (rivals,) = (can_win(snapshot) & (indices != first)).nonzero()
    if len(rivals) == 0:
        raise ValueError("Only one class has weight and a prior, so there is none to compare with.")
    return [first, int(rivals[_log_proba(snapshot, row)[rivals].argmax()])]


def _position_of(snapshot: Snapshot, label: Any) -> int:
    position = int(locate(as_classes([label]), snapshot.classes)[0])
    if position < 0:
        raise ValueError(f"{label!r} is not among the classes {snapshot.classes.array}.")
    if not can_win(snapshot)[position]:
        raise ValueError(f"Class {label!r} has no weight or a zero prior: its probability is 0.")
    return position
