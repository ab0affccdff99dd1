"""The general path of the predict methods and `score`."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core import MODES, Schema, Scorer, SparseBlock, count_hits
from fastgnb._features import (
    Features,
    bad_value_error,
    check_not_empty,
    is_lazy,
    numbered_blocks,
    read_features,
)
from fastgnb._labels import encode_labels, locate, unite
from fastgnb._model import check_total_weight, read_labels, read_weights, refuse_sparse_gaps
from fastgnb._names import check_count, check_features
from fastgnb._rows import read_row
from fastgnb._types import Array

LABEL, PROBA, LOG_PROBA, JOINT = MODES


def predict(scorer: Scorer, X: Any, mode: int) -> Array:
    features = _read(scorer, X)
    if is_lazy(X):
        from fastgnb import _dask

        return _dask.predict(scorer, X, features, mode)  # type: ignore[no-any-return]
    return predict_features(scorer, features, mode)


def predict_features(scorer: Scorer, features: Features, mode: int) -> Array:
    result = run(scorer, features, mode, scorer.schema.plain_labels)
    return scorer.schema.labels_from(result) if mode == LABEL else result


def predict_one(scorer: Scorer, x: Any, mode: int) -> Any:
    schema = scorer.schema
    features = read_row(x, schema)._replace(is_float32=False)
    result = run(scorer, features, mode, schema.positions)[0]
    if mode == LABEL:
        return schema.labels[result]
    # Classes that were renamed to one label share it.
    probabilities = dict.fromkeys(schema.labels, 0.0)
    for label, probability in zip(schema.labels, result.tolist(), strict=True):
        probabilities[label] += probability
    return probabilities


def score(scorer: Scorer, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    """The weight of the rows that are predicted right, and of all rows."""
    features = _read(scorer, X)
    if is_lazy(X):
        from fastgnb import _dask

        return _dask.score(scorer, X, y, sample_weight)
    return score_features(scorer, features, y, sample_weight)


def score_features(
    scorer: Scorer, features: Features, y: Any, sample_weight: Any
) -> tuple[float, float]:
    schema = scorer.schema
    # Classes that were renamed to one label share a position.
    positions = locate(schema.classes, schema).astype(np.int32)
    return _hits(run(scorer, features, LABEL, positions), schema, y, sample_weight)


def score_labels(predicted: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    """`score` for predictions that were already made."""
    labels = encode_labels(predicted)
    positions = labels.positions.astype(np.int32)[labels.codes]
    return _hits(positions, Schema(labels.classes, 0, None), y, sample_weight)


def _hits(predicted: Array, schema: Schema, y: Any, sample_weight: Any) -> tuple[float, float]:
    labels = read_labels(y, len(predicted))
    weights = read_weights(sample_weight, len(predicted))
    if labels.classes.dtype.kind != schema.classes.dtype.kind:
        unite([labels.classes, schema.classes])  # refuses numbers against text
    positions = locate(labels.classes, schema)[labels.positions]
    right, total = count_hits(predicted, labels.codes, positions, weights)
    check_total_weight(total)
    return right, total


def _read(scorer: Scorer, X: Any) -> Features:
    features = read_features(X)
    check_not_empty(features)
    check_features(scorer.schema, features.n_features, features.names)
    return features


def run(scorer: Scorer, features: Features, mode: int, labels: Array) -> Array:
    check_count(scorer.schema, features.n_features)  # a lazy array's shape can be wrong
    out = scorer.new_output(features.n_rows, mode, features.is_float32, labels)
    for first_row, block in numbered_blocks(features):
        if isinstance(block, SparseBlock):
            refuse_sparse_gaps(scorer.skip_gaps)
        if not scorer.predict(block, mode, out[first_row : first_row + len(block)], labels):
            raise bad_value_error(features, scorer.skip_gaps)
    return out
