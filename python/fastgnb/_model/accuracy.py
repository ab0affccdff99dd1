"""The weight of the rows that are predicted right, for `score`."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import count_hits
from fastgnb._input import (
    Classes,
    locate,
    read_labels,
    read_weights,
    take_targets,
    unite,
)
from fastgnb._model.learn import check_lengths, has_no_rows
from fastgnb._model.model import check_total_weight
from fastgnb._model.predict import LABEL, predict_table, read_query
from fastgnb._types import Array


def score(snapshot: Snapshot, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    """The weight of the rows that are predicted right, and of all rows."""
    X, y, sample_weight = take_targets(X, y, sample_weight)
    classes = snapshot.classes
    # Classes that were renamed to one label share a position.
    are_distinct = len(classes.positions) == len(classes)
    positions = classes.indices if are_distinct else locate(classes.array, classes)
    predicted = predict_table(snapshot, read_query(snapshot, X), LABEL, positions.astype(np.int32))
    return _count_hits(predicted, classes, y, sample_weight)


def score_partition(snapshot: Snapshot, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    """`score` for a part of the rows, which may be empty."""
    return (0, 0) if has_no_rows(X) and has_no_rows(y) else score(snapshot, X, y, sample_weight)


def score_labels(predicted: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    """`score` for predictions that were already made."""
    labels = read_labels(predicted)
    positions = labels.positions.astype(np.int32)[labels.codes]
    return _count_hits(positions, Classes(labels.classes), y, sample_weight)


def _count_hits(
    predicted: Array, classes: Classes, y: Any, sample_weight: Any
) -> tuple[float, float]:
    labels = read_labels(y)
    check_lengths(len(predicted), len(labels.codes))
    weights = read_weights(sample_weight, len(predicted))
    if labels.classes.dtype.kind != classes.array.dtype.kind:
        unite([labels.classes, classes.array])  # refuses numbers against text
    positions = locate(labels.classes, classes)[labels.positions]
    right, total = count_hits(predicted, labels.codes, positions, weights)
    check_total_weight(total)
    return right, total
