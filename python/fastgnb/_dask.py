"""Dask arrays and DataFrames. Only moments and counts ever leave the workers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np

from fastgnb import _predict
from fastgnb._core import Scorer
from fastgnb._features import Features, check_dimensions, read_features
from fastgnb._learn import learn_part
from fastgnb._model import Model, combine
from fastgnb._settings import Settings
from fastgnb._types import Array

FAN_IN = 16
# How Dask names the tasks of shuffles whose order of rows differs from run to run.
_UNORDERED = ("diskshuffle-", "shuffle-transfer-", "hash-join-transfer-")


def outline(X: Any) -> Features:
    """X's columns, found without computing anything. It has no blocks, and counts as one row."""
    check_dimensions((0,) * X.ndim)
    if not isinstance(X, da.Array):
        from dask.dataframe.utils import make_meta

        empty = make_meta(X)
    elif np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes().")
    else:
        empty = np.empty((0, X.shape[1]), X.dtype)
    return read_features(empty)._replace(n_rows=1, blocks=_refuse_to_gather)


def _refuse_to_gather() -> NoReturn:
    raise ValueError("This method takes one row in memory. Call compute() on it first.")


def learn(X: Any, y: Any, sample_weight: Any, settings: Settings) -> Model:
    parts = [
        dask.delayed(_on_partition)(i, _learn_partition, *partition, _Whole(settings))
        for i, partition in enumerate(_partitions(X, y, sample_weight))
    ]
    while len(parts) > 1:
        parts = [dask.delayed(_merge)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    model: Model | None = parts[0].compute()
    if model is None:
        raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
    return model


class _Whole:
    """Keeps Dask from taking a value apart, as it does with tuples, lists and dicts."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _learn_partition(X: Any, y: Any, sample_weight: Any, settings: _Whole) -> Model | None:
    return learn_part(X, y, sample_weight, settings=settings.value)


def _merge(*parts: Model | None) -> Model | None:
    models = [part for part in parts if part is not None]
    return combine(models) if models else None


def _on_partition(number: int, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def predict(scorer: Scorer, X: Any, features: Features, mode: int) -> Any:
    """A lazy array with a chunk for each partition of X."""
    if mode == _predict.LABEL:
        empty = scorer.schema.classes[:0]
    else:
        empty = scorer.new_output(0, mode, features.is_float32, scorer.schema.positions)
    shared = dask.delayed(scorer, traverse=False)
    chunks = [
        da.from_delayed(
            dask.delayed(_on_partition)(i, _predict_partition, shared, part, mode, empty),
            (length, *empty.shape[1:]),
            meta=empty,
        )
        for i, (part, length) in enumerate(zip(_split(X), _known_lengths(X), strict=True))
    ]
    return da.concatenate(chunks)


def _predict_partition(scorer: Scorer, X: Any, mode: int, empty: Array) -> Array:
    if X.shape[0] == 0:
        return empty
    return _predict.predict_features(scorer, read_features(X), mode).astype(empty.dtype, copy=False)


def score(scorer: Scorer, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    shared = dask.delayed(scorer, traverse=False)
    scores = dask.compute(*[
        dask.delayed(_on_partition)(i, _score_partition, shared, *partition)
        for i, partition in enumerate(_partitions(X, y, sample_weight))
    ])  # fmt: skip
    return sum(right for right, _ in scores), sum(total for _, total in scores)


def _score_partition(scorer: Scorer, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    if X.shape[0] == 0 == len(y):
        return 0, 0
    return _predict.score_features(scorer, read_features(X), y, sample_weight)


def _split(data: Any) -> list[Any]:
    """Delayed blocks of whole rows."""
    # Optimised apart, X and y would each get their own partitions, and their own run of
    # any shuffle before them, which parts the rows from their labels.
    if not isinstance(data, da.Array):
        return list(data.to_delayed(optimize_graph=False))
    whole_rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _known_lengths(data: Any) -> tuple[Any, ...]:
    return tuple(data.chunks[0]) if isinstance(data, da.Array) else (np.nan,) * data.npartitions


def _lengths(data: Any) -> tuple[int, ...]:
    lengths = _known_lengths(data)
    if np.isnan(lengths).any():
        return tuple(dask.compute(*[part.shape[0] for part in _split(data)]))
    return lengths


def _partitions(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    if y is None:
        raise ValueError("GaussianNB requires y to be passed, but the target y is None.")
    parts = _split(X)
    weights = _like(sample_weight, X) if np.ndim(sample_weight) else [sample_weight] * len(parts)
    labels = _like(y, X)
    vectors = [labels, weights] if np.ndim(sample_weight) else [labels]
    if any(_shuffles(vector[0]) != _shuffles(parts[0]) for vector in vectors):
        raise ValueError(
            "X and its labels or weights do not come from the same run of a Dask shuffle (as in "
            "merge, sort_values or set_index), so their rows may be in different orders. Pass "
            "columns of one DataFrame, or call persist() on it before you take them."
        )
    return list(zip(parts, labels, weights, strict=True))


def _shuffles(block: Any) -> set[str]:
    """The unordered shuffles that have yet to run for this delayed block."""
    graph = block.__dask_graph__()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
    # A persisted result keeps its name, but has no barrier before it.
    is_pending = any(name.startswith(("barrier-", "shuffle-barrier-")) for name in names)
    return {name for name in names if is_pending and name.startswith(_UNORDERED)}


def _like(vector: Any, X: Any) -> list[Any]:
    """A vector's blocks, cut as X's rows are."""
    is_lazy = dask.is_dask_collection(vector)
    if is_lazy and _are_cut_alike(vector, X):
        return _split(vector)
    lengths = _lengths(X)
    if is_lazy:
        pieces, own_lengths = _split(vector), _lengths(vector)
    else:
        pieces, own_lengths = [getattr(vector, "iloc", vector)], (len(vector),)
    if sum(own_lengths) != sum(lengths):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"[{sum(lengths)}, {sum(own_lengths)}]"
        )
    edges, own_edges = np.cumsum([0, *lengths]), np.cumsum([0, *own_lengths])
    blocks = []
    for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        if not is_lazy:
            blocks.append(dask.delayed(pieces[0][start:stop], traverse=False))
            continue
        first = min(int(own_edges.searchsorted(start, "right")), len(pieces)) - 1
        last = max(int(own_edges.searchsorted(stop)), first + 1)
        offset = int(own_edges[first])
        blocks.append(dask.delayed(_cut)(start - offset, stop - offset, *pieces[first:last]))
    return blocks


def _are_cut_alike(a: Any, b: Any) -> bool:
    """Unknown lengths are taken to agree if the counts do; each partition checks its own."""
    lengths_a, lengths_b = _known_lengths(a), _known_lengths(b)
    if len(lengths_a) != len(lengths_b):
        return False
    if np.isnan(lengths_a).any() and np.isnan(lengths_b).any():
        return True
    return lengths_a == lengths_b


def _cut(start: int, stop: int, *pieces: Any) -> Any:
    if hasattr(pieces[0], "iloc"):
        import pandas

        return pandas.concat(pieces).iloc[start:stop]
    masked = any(np.ma.isMaskedArray(piece) for piece in pieces)
    return (np.ma.concatenate if masked else np.concatenate)(pieces)[start:stop]
