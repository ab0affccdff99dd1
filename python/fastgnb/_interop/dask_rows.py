"""Cuts Dask collections into partitions in which each row has its own label, or refuses.

Dask plans each collection anew from the columns that it needs, and a shuffle gives another order
on each run. So columns of frames are put into one plan, and all else is paired by position only
where the order of the rows is certain.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from fastgnb._input import is_lazy
from fastgnb._input.libraries import exports_arrow
from fastgnb._interop.dask_checks import (
    PERSIST,
    SAFE_FORMS,
    by_position,
    is_pandas,
    length,
    sample_rows,
    unmoved,
    without_ties,
)
from fastgnb._interop.dask_graph import Graph
from fastgnb._interop.dask_plans import as_delayed, plan, plan_like_array, reads_parquet, unfused
from fastgnb._model.learn import length_mismatch

_UNPAIRED = (
    "The rows of X may be in another order than its labels or weights: they do not come from the "
    "same run of a Dask step that can reorder rows, such as merge, groupby, sort_values or "
    f"set_index. {SAFE_FORMS}"
)
_UNORDERED = (
    "The rows of X come from a Dask shuffle (as in merge, sort_values or set_index), which gives "
    "another order on each run, so predictions could not be matched with them. "
    f"To fix their order, {PERSIST}."
)


class Partitions:
    """The delayed blocks of whole rows that a collection's own compute() would join."""

    def __init__(self, data: Any, shares_with_arrays: bool = False) -> None:
        self.data, self.is_from_frame = data, True
        if isinstance(data, da.Array):
            self.data = unfused(data)
            self.is_from_frame = self.data is not data
            # Fused tasks are quicker, but share none of their steps.
            array = self.data if shares_with_arrays else data
            whole_rows = array.rechunk(dict.fromkeys(range(1, data.ndim), -1))
            self.parts = list(whole_rows.to_delayed(optimize_graph=False).ravel())
            self.lengths = tuple(data.chunks[0])
            self.graph = Graph.behind(self.data)
        else:
            self.parts = plan_like_array(data) if shares_with_arrays else plan(data)
            self.lengths = (np.nan,) * len(self.parts)
            self.graph = Graph.behind(self.parts[0])
        self.shuffles = self.graph.shuffles()
        self.is_sorted = False

    def require_order(self, refusal: str) -> None:
        """Refuse unless every run gives the rows in one order."""
        if not self.shuffles:
            return
        if isinstance(self.data, da.Array) or not self.data.known_divisions:
            raise ValueError(refusal)
        self.parts = [dask.delayed(without_ties)(part, refusal) for part in self.parts]
        self.is_sorted = True

    def require_order_in_any_plan(self) -> None:
        """Refuse if the order of the rows may change with the columns that are selected.

        The fewer columns Dask reads from Parquet, the more files it joins in a partition. That
        changes the result of a step that orders the rows within each partition.
        """
        if self.is_sorted or not (self.graph.aggregates_rows() or self.graph.joins_rows()):
            return
        if isinstance(self.data, da.Array):
            cuts_vary = reads_parquet(self.data)
        else:
            cuts_vary = (
                Graph.behind(plan(self.data.index)[0]).source_cuts()
                != Graph.behind(as_delayed(self.data)[0]).source_cuts()
            )
        if cuts_vary:
            raise ValueError(_UNPAIRED)

    def require_repeatable(self, *, count: bool) -> None:
        """Refuse if a second run moves the first partition's rows, as a random function may.

        That run is free if the rows need a `count`. A plain array is not given one just for this.
        """
        count = count and bool(np.isnan(self.lengths).any())
        if self.is_sorted or not (count or self.is_from_frame):
            return
        lengths = map(dask.delayed(length), self.parts if count else [])
        sample, *counted = dask.compute(dask.delayed(sample_rows)(self.parts[0]), *lengths)
        self.parts[0] = dask.delayed(unmoved)(self.parts[0], sample)
        self.lengths = tuple(counted) or self.lengths

    def count_rows(self) -> tuple[int, ...]:
        if np.isnan(self.lengths).any():
            self.lengths = dask.compute(*[dask.delayed(length)(part) for part in self.parts])
        return self.lengths

    def is_cut_like(self, other: Partitions) -> bool:
        """Unknown lengths are taken to agree if there are as many."""
        if np.isnan(self.lengths).any() and np.isnan(other.lengths).any():
            return len(self.parts) == len(other.parts)
        return self.lengths == other.lengths


def ordered_partitions(X: Any) -> Partitions:
    """X's partitions, with the rows in the order of X.compute()."""
    rows = Partitions(X)
    rows.require_order(_UNORDERED)
    return rows


def paired_partitions(X: Any, vectors: list[Any], *, trust_cuts: bool) -> list[Any]:
    """For each partition, X's rows and each vector's values: delayed one by one, or as one list.

    With `trust_cuts`, collections with as many partitions are taken to be cut alike, which saves
    a pass to count their rows. `check_lengths` tells if they were not.
    """
    are_columns = all(_is_frame(v) and v.npartitions == X.npartitions for v in [X, *vectors])
    if trust_cuts and vectors and are_columns:
        together = _plan_together(X, vectors)
        if together is not None:
            return [(part,) for part in together]
    lazy = list(filter(is_lazy, [X, *vectors]))
    shares_with_arrays = len(lazy) > 1 and not all(map(_is_frame, lazy))
    rows = Partitions(X, shares_with_arrays)
    others = [Partitions(v, shares_with_arrays) if is_lazy(v) else None for v in vectors]
    _require_one_order(rows, others, trust_cuts)
    columns = [
        _recut(other, rows, trust_cuts) if other else _slice(vector, rows)
        for vector, other in zip(vectors, others, strict=True)
    ]
    return list(zip(rows.parts, *columns, strict=True))


def _require_one_order(rows: Partitions, others: list[Partitions | None], trust_cuts: bool) -> None:
    """Refuse unless the rows and the vectors, of which None is in memory, have the same order."""
    lazy = [rows, *filter(None, others)]
    if not all(other and other.shuffles == rows.shuffles for other in others):
        for partitions in lazy:
            partitions.require_order(_UNPAIRED)
    are_cut_alike = trust_cuts and all(other and other.is_cut_like(rows) for other in others)
    source_cuts = rows.graph.source_cuts()
    if not (are_cut_alike and all(each.graph.source_cuts() == source_cuts for each in lazy)):
        for partitions in lazy:
            partitions.require_order_in_any_plan()
    # A step that they share runs once, and so may be random.
    apart = [each for each in others if not (each and each.graph.overlaps(rows.graph))]
    for partitions in [rows, *filter(None, apart)] if apart else []:
        partitions.require_repeatable(count=not are_cut_alike)


def compute_in_order(vector: Any) -> Any:
    """Lazy labels or weights, brought to an X that is in memory."""
    own = Partitions(vector)
    own.require_order(_UNPAIRED)
    own.require_order_in_any_plan()
    own.require_repeatable(count=False)
    return _join(*dask.compute(*own.parts))


def _is_frame(data: Any) -> bool:
    return is_lazy(data) and not isinstance(data, da.Array)


def _plan_together(X: Any, vectors: list[Any]) -> list[Any] | None:
    """The partitions of one optimised plan, or None if it keeps X and the vectors apart."""
    import dask.dataframe as dd

    together = dd.map_partitions(
        _as_list, X, *vectors, meta=(None, object), enforce_metadata=False, clear_divisions=True
    )
    parts = plan(together)
    graph = Graph.behind(parts[0])
    steps = [graph.steps[name] for name, *_ in graph.inputs[parts[0].key]]
    members = [graph.leading_to(keys) for keys in steps]
    is_one_run = all(
        member.overlaps(members[0])
        and member.shuffles() == members[0].shuffles()
        and member.source_cuts() == members[0].source_cuts()
        for member in members
    )
    return parts if is_one_run and all(len(keys) == len(parts) for keys in steps) else None


def _as_list(*members: Any) -> list[Any]:
    return list(members)


def _slice(vector: Any, rows: Partitions) -> list[Any]:
    """A vector in memory, cut as the rows are."""
    if exports_arrow(vector) and not (is_pandas(vector) or hasattr(type(vector), "slice")):
        import pyarrow

        # A stream or a query's result cannot be sliced until it is read.
        column = pyarrow.chunked_array(vector)
        vector = pyarrow.table(column) if pyarrow.types.is_struct(column.type) else column
    edges = _edges(rows, length(vector))
    return [dask.delayed(by_position(vector)[a:b], traverse=False) for a, b in pairwise(edges)]


def _recut(vector: Partitions, rows: Partitions, trust_cuts: bool) -> list[Any]:
    """A lazy vector, cut as the rows are."""
    if trust_cuts and vector.is_cut_like(rows):
        return vector.parts
    own_edges = np.cumsum([0, *vector.count_rows()])
    parts = []
    for start, stop in pairwise(_edges(rows, own_edges[-1])):
        first = min(int(own_edges.searchsorted(start, "right")), len(vector.parts)) - 1
        last = max(int(own_edges.searchsorted(stop)), first + 1)
        offset = int(own_edges[first])
        parts.append(dask.delayed(_cut)(start - offset, stop - offset, *vector.parts[first:last]))
    return parts


def _edges(rows: Partitions, n_values: int) -> list[int]:
    edges: list[int] = np.cumsum([0, *rows.count_rows()]).tolist()
    if edges[-1] != n_values:
        raise ValueError(length_mismatch(edges[-1], n_values))
    return edges


def _cut(start: int, stop: int, *pieces: Any) -> Any:
    return by_position(_join(*pieces))[start:stop]


def _join(*pieces: Any) -> Any:
    if isinstance(pieces[0], np.ndarray):
        is_masked = any(np.ma.isMaskedArray(piece) for piece in pieces)
        concatenate: Any = np.ma.concatenate if is_masked else np.concatenate
        return concatenate(pieces)
    import pandas

    return (
        pieces[0].append(list(pieces[1:]))
        if isinstance(pieces[0], pandas.Index)
        else pandas.concat(pieces)
    )
