"""The general path of the predict methods and of `score`."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.blocks import SparseBlock
from fastgnb._core.scorer import MODES
from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import count_hits
from fastgnb._input import (
    Block,
    Classes,
    InputTable,
    Labels,
    bad_value_error,
    check_not_empty,
    locate,
    read_labels,
    read_one_row,
    read_table,
    read_weights,
    take_targets,
    unite,
)
from fastgnb._model.learn import GAP_ADVICE, check_lengths, dense_parts, has_no_rows
from fastgnb._model.model import check_total_weight
from fastgnb._threads import threads_for
from fastgnb._types import Array

LABEL, PROBA, LOG_PROBA, JOINT, EVIDENCE = MODES
# `threads_for` counts work in values read. Scoring a row for one class is as much as 4 of those,
# and one more for every 8 features.
_VALUES_PER_RESULT, _FEATURES_PER_VALUE = 4, 8


def read_query(snapshot: Snapshot, X: Any) -> InputTable:
    return read_table(X, snapshot.schema, snapshot.settings, learning=False)


def read_query_row(snapshot: Snapshot, x: Any) -> Block:
    (block,) = read_one_row(x, snapshot.schema, snapshot.settings, learning=False).blocks()
    return block


def numbers_of(row: Block) -> Array:
    """The numbers of a block's first row."""
    return np.array(next(dense_parts(row))[1].rows(0, 1)[0])


def row_values(snapshot: Snapshot, x: Any) -> list[Any]:
    """A row's numbers and levels by feature, unseen levels too. A gap is None or NaN."""
    table = read_one_row(x, snapshot.schema, snapshot.settings, learning=True)
    (block,), schema = table.blocks(), table.schema
    values = np.full(schema.n_features, None, object)
    values[schema.numeric] = numbers_of(block).tolist()
    for j, levels in zip(schema.categorical, schema.levels, strict=True):
        values[j] = levels.values[0] if len(levels) else None
    return list(values[: snapshot.schema.n_features])


def as_batch(snapshot: Snapshot, x: Any) -> Any:
    """A row as an X of one row."""
    values, schema = row_values(snapshot, x), snapshot.schema
    if schema.has_text_names:
        return [dict(zip(schema.names or (), values, strict=True))]
    return np.array([values], object if schema.levels else float)


def predict(snapshot: Snapshot, X: Any, mode: int) -> Array:
    classes = snapshot.classes
    result = predict_table(snapshot, read_query(snapshot, X), mode, classes.plain_labels)
    return classes.labels_from(result) if mode == LABEL else result


def empty_result(snapshot: Snapshot, X: Any, mode: int) -> Array:
    """What `predict` would give for no rows of X's columns, which are checked."""
    is_float32 = read_query(snapshot, X).is_float32 and snapshot.is_float32
    empty = snapshot.scorer.new_output(0, mode, is_float32, snapshot.classes.indices)
    return snapshot.classes.array[:0] if mode == LABEL else empty


def predict_table(snapshot: Snapshot, table: InputTable, mode: int, labels: Array) -> Array:
    """The result for all rows. For LABEL, it holds items of `labels`, which has no objects."""
    is_float32 = table.is_float32 and snapshot.is_float32
    if table.n_rows is None:
        # No comprehension: an error's traceback would hold its iterator, and keep a query open.
        results = []
        for block in table.blocks():
            results.append(predict_block(snapshot, block, mode, labels, is_float32))
        if results:
            return np.concatenate(results)
        table.n_rows, table.blocks = 0, lambda: ()
    if not snapshot.settings.is_mixed:  # as scikit-learn does
        check_not_empty(table.n_rows, table.schema.n_features)
    out = snapshot.scorer.new_output(table.n_rows, mode, is_float32, labels)
    for block in table.blocks():
        rows = slice(block.first_row, block.first_row + len(block.numbers))
        _fill(snapshot, block, mode, out[rows], labels)
    return out


def predict_block(
    snapshot: Snapshot, block: Block, mode: int, labels: Array, is_float32: bool = False
) -> Array:
    out = snapshot.scorer.new_output(len(block.numbers), mode, is_float32, labels)
    _fill(snapshot, block, mode, out, labels)
    return out


def _fill(snapshot: Snapshot, block: Block, mode: int, out: Array, labels: Array) -> None:
    scorer, n_results = snapshot.scorer, len(out) * len(snapshot.classes)
    if snapshot.settings.bins and isinstance(block.numbers, SparseBlock):
        for start, numbers in dense_parts(block):
            part = Block(block.first_row + start, numbers, None)
            _fill(snapshot, part, mode, out[start : start + len(numbers)], labels)
        return
    n_values = _VALUES_PER_RESULT + snapshot.schema.n_features // _FEATURES_PER_VALUE
    if (not scorer.skip_gaps and block.has_missing_level()) or not scorer.predict(
        block.numbers, block.codes, mode, out, labels, threads_for(n_results * n_values)
    ):
        advice = snapshot.gap_advice or GAP_ADVICE
        raise bad_value_error(block, snapshot.schema, scorer.skip_gaps, advice)


def predict_one(snapshot: Snapshot, x: Any, mode: int) -> Any:
    """A label for LABEL, and a dict by label for PROBA."""
    classes = snapshot.classes
    result = predict_block(snapshot, read_query_row(snapshot, x), mode, classes.indices)[0]
    return classes.labels[result] if mode == LABEL else by_label(classes, result)


def by_label(classes: Classes, probabilities: Array) -> dict[Any, float]:
    # Classes that were renamed to one label share it.
    result = dict.fromkeys(classes.labels, 0.0)
    for label, probability in zip(classes.labels, probabilities.tolist(), strict=True):
        result[label] += probability
    return result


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
    right, total = count_hits(predicted, Labels(classes.array, positions, labels.codes, weights))
    check_total_weight(total)
    return right, total
