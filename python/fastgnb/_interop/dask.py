"""Runs a function on each partition of a Dask array or DataFrame. Only its results travel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from fastgnb._input import is_lazy, take_targets
from fastgnb._input.libraries import exports_arrow
from fastgnb._interop.dask_checks import UnevenCutsError, check_indexes, check_lengths
from fastgnb._interop.dask_rows import compute_in_order, ordered_partitions, paired_partitions
from fastgnb._types import Array

# Results combined by one task: few enough to hold at once, and enough to keep the tree shallow.
FAN_IN = 16


def outline(X: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """X's columns and types without rows, less the columns that y and sample_weight name.

    Nothing is computed. An X that is already in memory keeps its rows.
    """
    if isinstance(X, da.Array):
        if np.isnan(X.shape[1:]).any():
            raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes().")
        X = np.empty((0, *X.shape[1:]) if X.ndim else (), X.dtype)
    elif is_lazy(X):
        from dask.dataframe.utils import make_meta

        X = make_meta(X)
    return take_targets(X, y, sample_weight)[0]


def fold(
    function: Callable[[Any, Any, Any], Any],
    combine: Callable[[list[Any]], Any],
    X: Any,
    y: Any,
    sample_weight: Any,
) -> Any:
    """Run function(X, y, sample_weight) on each partition, and combine the results in order."""
    targets = {"y": y, "sample_weight": sample_weight}
    vectors = {name: value for name, value in targets.items() if _is_vector(value)}
    constants = {name: value for name, value in targets.items() if name not in vectors}
    # A lazy scalar, such as a mean, is the same for every partition.
    (constants,) = dask.compute(constants)
    step = _Fold(function, combine, _columns(X), list(vectors), constants)
    values = list(vectors.values())
    if not is_lazy(X):
        return combine(
            [step.apply([X, *(compute_in_order(v) if is_lazy(v) else v for v in values)])]
        )
    try:
        return _reduce(step, paired_partitions(X, values, trust_cuts=True))
    except UnevenCutsError:
        pass
    return _reduce(step, paired_partitions(X, values, trust_cuts=False))


def map_rows(function: Callable[[Any], Array], X: Any, empty: Array) -> Any:
    """A lazy array of function(partition), in the order of X.compute().

    `empty` has no rows, and gives the result's type and other dimensions.
    """
    rows = ordered_partitions(X)
    shared = _once(_Map(function, _columns(X), empty))
    chunks = [
        da.from_delayed(
            dask.delayed(_in_partition)(i, shared, part), (length, *empty.shape[1:]), meta=empty
        )
        for i, (part, length) in enumerate(zip(rows.parts, rows.lengths, strict=True))
    ]
    return da.concatenate(chunks)


# Plain classes, as Dask takes tuples, dicts and dataclasses apart to look for collections.
class _Fold:
    def __init__(
        self,
        function: Callable[[Any, Any, Any], Any],
        combine: Callable[[list[Any]], Any],
        columns: Any,
        vector_names: list[str],
        constants: dict[str, Any],
    ) -> None:
        self.function, self.combine, self.columns = function, combine, columns
        self.vector_names, self.constants = vector_names, constants

    def apply(self, partition: list[Any]) -> Any:
        X, *vectors = partition
        check_indexes(X, *vectors)
        targets = self.constants | dict(zip(self.vector_names, vectors, strict=True))
        return self.function(*take_targets(_as_declared(X, self.columns), **targets))


class _Map:
    def __init__(self, function: Callable[[Any], Array], columns: Any, empty: Array) -> None:
        self.function, self.columns, self.empty = function, columns, empty

    def apply(self, X: Any) -> Array:
        if X.shape[0] == 0:
            return self.empty
        return self.function(_as_declared(X, self.columns)).astype(self.empty.dtype, copy=False)


def _once(step: _Fold | _Map) -> Any:
    """One entry in the graph for all partitions, under a key that takes no hashing."""
    return dask.delayed(step, traverse=False, pure=False)


def _reduce(step: _Fold, partitions: list[Any]) -> Any:
    shared = _once(step)
    results = [dask.delayed(_fold_partition)(i, shared, *part) for i, part in enumerate(partitions)]
    while True:
        groups = [results[i : i + FAN_IN] for i in range(0, len(results), FAN_IN)]
        results = [dask.delayed(_combine)(shared, *group) for group in groups]
        if len(results) == 1:
            return results[0].compute()


def _fold_partition(number: int, step: _Fold, *members: Any) -> Any:
    partition = members[0] if isinstance(members[0], list) else list(members)
    check_lengths(*partition)
    return _in_partition(number, step, partition)


def _in_partition(number: int, step: _Fold | _Map, partition: Any) -> Any:
    try:
        return step.apply(partition)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _combine(step: _Fold, *results: Any) -> Any:
    return step.combine(list(results))


def _is_vector(value: Any) -> bool:
    if hasattr(value, "ndim"):
        return bool(value.ndim > 0)
    return exports_arrow(value) or (hasattr(value, "__len__") and not isinstance(value, str))


def _columns(X: Any) -> Any:
    return getattr(X, "columns", None) if is_lazy(X) else None


def _as_declared(part: Any, columns: Any) -> Any:
    """A partition with its frame's columns. Files may hold them in any order."""
    if columns is None or part.columns.equals(columns):
        return part
    if len(part) == 0:
        return part.reindex(columns=columns)
    if not (
        part.columns.is_unique
        and len(part.columns) == len(columns)
        and set(part.columns) == set(columns)
    ):
        raise ValueError(
            f"The columns are {part.columns.tolist()}, but the Dask DataFrame declares "
            f"{columns.tolist()}. Select the columns that all partitions have."
        )
    return part[columns]
