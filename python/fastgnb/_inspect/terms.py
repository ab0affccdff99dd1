"""Each feature's term in the log-odds of one class against another, for a block of rows."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.blocks import DenseBlock
from fastgnb._core.scorer import LevelCosts, Scorer
from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block, InputTable, as_classes, check_not_empty, is_lazy, locate
from fastgnb._model.estimates import can_win, counted_features
from fastgnb._model.learn import dense_parts
from fastgnb._model.predict import LABEL, LOG_PROBA, predict_block, read_query
from fastgnb._threads import threads_for
from fastgnb._types import Array

# So many terms stay in the cache from one pass over them to the next.
TERMS_AT_ONCE = 2**16


class Terms(NamedTuple):
    by_feature: Array  # of shape (n_rows, n_features)
    sums: Array  # exact also where huge terms cancel
    codes: Array | None  # by feature of the level table, and by row


def feature_terms(
    snapshot: Snapshot, numbers: Array, codes: Array | None, first: Array, second: Array
) -> Terms:
    """How much each value of row i favours class `first[i]` over class `second[i]`."""
    schema, table = snapshot.schema, snapshot.scorer.level_costs
    gaussian, sums = gaussian_terms(snapshot.scorer, numbers, first, second)
    if table is None:
        return Terms(gaussian, sums, None)
    if table.bins is not None:
        bins = bin_codes(snapshot.scorer, numbers)
        codes = bins if codes is None else np.concatenate([codes, bins])
    assert codes is not None
    places = table.starts[:-1, None] + 1 + codes
    is_unseen = places >= table.starts[1:, None]
    places[is_unseen] = 0
    levels = level_terms(table, places, first, second)
    levels[is_unseen] = 0
    terms = np.empty((schema.n_features, len(numbers)))
    terms[schema.numeric], terms[counted_features(snapshot)] = gaussian.T, levels
    return Terms(terms.T, sums + levels.sum(axis=0), codes)


def gaussian_terms(
    scorer: Scorer, numbers: Array, first: Array, second: Array
) -> tuple[Array, Array]:
    """The numeric features' terms, which are 0 for gaps and binned features; and their sums."""
    return scorer.excesses(DenseBlock(numbers), second, first, threads_for(numbers.size))


def level_terms(table: LevelCosts, places: Array, first: Any, second: Any) -> Array:
    """The terms of the levels, bins or gaps in these rows of the table."""
    costs = table.costs
    starts = places * costs.shape[1]
    return np.asarray(costs.take(starts + second) - costs.take(starts + first))


def bounded(scorer: Scorer, numbers: Array) -> Array:
    """The numbers as the posteriors read them."""
    return numbers if scorer.bounds is None else numbers.clip(*scorer.bounds)


def bin_codes(scorer: Scorer, numbers: Array) -> Array:
    """The bins that the posteriors read, by binned feature and row."""
    assert scorer.level_costs is not None and scorer.level_costs.bins is not None
    return scorer.level_costs.bins.codes(DenseBlock(bounded(scorer, numbers)), 0, len(numbers))


def named_classes(snapshot: Snapshot, label: Any, versus: Any) -> tuple[int | None, int | None]:
    """The positions of two classes that can be compared. None is a class that is left open."""
    if np.count_nonzero(can_win(snapshot)) < 2:
        raise ValueError("Only one class has weight and a prior, so there is none to compare with.")
    first, second = (None if k is None else _position_of(snapshot, k) for k in (label, versus))
    if first is not None and first == second:
        raise ValueError(f"label and versus are both {versus!r}; they must differ.")
    return first, second


def _position_of(snapshot: Snapshot, label: Any) -> int:
    position = int(locate(as_classes([label]), snapshot.classes)[0])
    if position < 0:
        raise ValueError(f"{label!r} is not among the classes {snapshot.classes.array}.")
    if not can_win(snapshot)[position]:
        raise ValueError(f"Class {label!r} has no weight or a zero prior: its probability is 0.")
    return position


def compared_classes(
    snapshot: Snapshot,
    block: Block,
    label: int | None,
    versus: int | None,
    log_proba: Array | None = None,
) -> tuple[Array, Array]:
    """Each row's two classes. One that was left open is the likeliest besides the other."""
    indices = snapshot.classes.indices
    # This also refuses whatever `predict` would.
    winners = predict_block(snapshot, block, LABEL, indices).astype(np.intp, copy=False)
    if label is not None and versus is not None:
        return np.full_like(winners, label), np.full_like(winners, versus)
    if len(indices) == 2:
        runners_up = 1 - winners
    else:
        if log_proba is None:
            log_proba = predict_block(snapshot, block, LOG_PROBA, indices)
        # The floor puts every class that can win ahead of those that cannot.
        rivals = np.maximum(log_proba, np.where(can_win(snapshot), -sys.float_info.max, -np.inf))
        rivals[np.arange(len(winners)), winners] = -np.inf
        runners_up = rivals.argmax(axis=1)
    if label is not None:
        return np.full_like(winners, label), np.where(winners == label, runners_up, winners)
    if versus is not None:
        return np.where(winners == versus, runners_up, winners), np.full_like(winners, versus)
    return winners, runners_up


def contributions(snapshot: Snapshot, X: Any, label: Any, versus: Any) -> Array:
    if is_lazy(X):
        raise TypeError(
            "contributions needs its rows in memory. Compute them first, or call it on each "
            "partition, with map_partitions or map_blocks."
        )
    table, pair = read_query(snapshot, X), named_classes(snapshot, label, versus)
    # A stream's length is not known, so its parts are joined at the end.
    out, parts = np.empty((table.n_rows or 0, snapshot.schema.n_features)), []
    for block, numbers in _small_blocks(table, out.shape[1] + len(snapshot.classes)):
        first, second = compared_classes(snapshot, block, *pair)
        terms = feature_terms(snapshot, numbers, block.codes, first, second).by_feature
        if table.n_rows is None:
            parts.append(terms)
        else:
            out[block.first_row : block.first_row + len(terms)] = terms
    out = np.concatenate(parts) if parts else out
    if not snapshot.settings.is_mixed:  # as in `predict`
        check_not_empty(*out.shape)
    return out


def _small_blocks(table: InputTable, row_size: int) -> Iterator[tuple[Block, Array]]:
    """The table's rows in dense blocks, each with its numbers as an array."""
    step = 1 + TERMS_AT_ONCE // row_size
    for block in table.blocks():
        for offset, dense in dense_parts(block):
            for start in range(0, len(dense), step):
                numbers, first = dense.rows(start, start + step), offset + start
                rows = slice(first, first + len(numbers))
                codes = None if block.codes is None else block.codes[:, rows].copy()
                yield Block(block.first_row + first, DenseBlock(numbers), codes), numbers
