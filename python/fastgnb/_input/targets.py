"""Pairing labels and weights with X: as its named columns, or by position."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastgnb._core.rows import has_records
from fastgnb._errors import warn
from fastgnb._input.contract import Rules
from fastgnb._input.from_records import RowsWithout, values_of
from fastgnb._input.label_sets import MISSING_LABEL
from fastgnb._input.labels import Labels, read_labels
from fastgnb._input.libraries import exports_arrow, is_in_memory, is_instance, unwrapped
from fastgnb._input.readers import open_source
from fastgnb._input.sources import Source
from fastgnb._input.values import is_gap, shown

_MOST_LISTED = 20
# Sorting or shuffling shows in this many rows of an index, and comparing all would slow a fit.
_COMPARED_ROWS = 64


def take_targets(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """If y or sample_weight names a column, take it out of X, without copying the others."""
    if is_instance(X, "pandas", "DataFrame"):
        _warn_if_reordered(X, y, "y")
        _warn_if_reordered(X, sample_weight, "sample_weight")
    if not (isinstance(y, str) or isinstance(sample_weight, str)):
        return X, y, sample_weight
    names = tuple(dict.fromkeys(name for name in (y, sample_weight) if isinstance(name, str)))
    rest, taken = _take(unwrapped(X), names)
    if isinstance(y, str):
        is_empty = not isinstance(taken[y], Source) and len(taken[y]) == 0
        y = taken[y] if is_empty else _without_gaps(read_labels(taken[y]))
    return rest, y, taken[sample_weight] if isinstance(sample_weight, str) else sample_weight


def split_targets(X: Any, y: Any, sample_weight: Any) -> Iterator[tuple[Any, Any, Any]]:
    """As `take_targets`, but a stream that brings its own labels comes a part at a time."""
    is_named = isinstance(y, str) and (sample_weight is None or isinstance(sample_weight, str))
    if not (is_named and exports_arrow(X := unwrapped(X)) and not is_in_memory(X)):
        yield take_targets(X, y, sample_weight)
        return
    from fastgnb._input.from_arrow import ArrowTable

    table = open_source(X, None, Rules())
    for part in table.parts() if isinstance(table, ArrowTable) else [X]:
        yield take_targets(part, y, sample_weight)


def _warn_if_reordered(frame: Any, vector: Any, name: str) -> None:
    if is_instance(vector, "pandas", "Series") and _is_reordered(frame.index, vector.index):
        warn(
            f"X and {name} have the same index in different orders, but rows are paired by "
            f"position. Pass {name}.loc[X.index] to pair them by index, or {name}.to_numpy()."
        )


def _is_reordered(ours: Any, theirs: Any) -> bool:
    """Whether pandas would pair the rows of two indexes otherwise than by position."""
    if ours.is_(theirs) or len(ours) != len(theirs):
        return False
    sample = slice(None, None, 1 + len(ours) // _COMPARED_ROWS)
    if ours[sample].equals(theirs[sample]):
        return False
    # Most indexes that were reset differ in their largest value, which is quick to find.
    if ours.dtype.kind == theirs.dtype.kind == "i" and ours.max() != theirs.max():
        return False
    return bool(ours.is_unique and ours.isin(theirs).all())


def _without_gaps(labels: Labels) -> Labels:
    """In a column of X, text such as "" is a gap. Some CSV readers give it for an empty cell."""
    if labels.classes.dtype.kind in "OUS":
        for k, label in enumerate(labels.classes.tolist()):
            if is_gap(label):
                row = np.argmax(labels.positions[labels.codes] == k)
                raise ValueError(
                    f"{MISSING_LABEL} Row {row} has the text {shown(label)}, which in a column of "
                    "X is a gap. If it is a real label, pass y apart from X."
                )
    return labels


def _take(X: Any, names: tuple[str, ...]) -> tuple[Any, dict[str, Any]]:
    """The rest of X, and the named columns."""
    if is_instance(X, "pandas", "DataFrame"):
        _others(names, X.columns.tolist())
        rest = X.copy(deep=False)
        return rest, {name: rest.pop(name) for name in names}
    if is_instance(X, "polars", "DataFrame"):
        _others(names, X.columns)
        rest = X.clone()
        return rest, {name: rest.drop_in_place(name) for name in names}
    if is_instance(X, "pyarrow", "Table", "RecordBatch"):
        return X.select(_others(names, X.schema.names)), {name: X.column(name) for name in names}
    if isinstance(X, np.ndarray) and (fields := X.dtype.names):
        return X[[fields[j] for j in _others(names, fields)]], {name: X[name] for name in names}
    if isinstance(X, Sequence) and len(X) == 0:
        return [], {name: [] for name in names}
    if isinstance(X, Sequence) and has_records(X):
        if not values_of(X[0], names).keys() >= set(names):
            _others(names, list({name: 0 for row in X for name in values_of(row, names)}))
        taken = {name: [values_of(row, names).get(name) for row in X] for name in names}
        return RowsWithout(X, names), taken
    from fastgnb._input.from_arrow import ArrowTable

    table = open_source(X, None, Rules()) if exports_arrow(X) else X
    if isinstance(table, ArrowTable):
        columns = table.names or ()
        others = _others(names, columns)
        if not (batches := list(table.batches(range(len(columns))))):
            return _take([], names)
        named = {name: table.columns_of(batches, [columns.index(name)]) for name in names}
        return table.columns_of(batches, others), named
    if is_instance(X, "polars", "LazyFrame"):
        raise ValueError("X is a polars LazyFrame: call collect() first.")
    raise ValueError(
        f"{names[0]!r} can name a column only if X is a frame, a stream or a list of records, "
        f"but X is a {type(X).__name__}. Pass the values themselves."
    )


def _others(names: tuple[str, ...], columns: Sequence[Any]) -> list[int]:
    """The positions of the columns that are not named. Each name must be there once."""
    for name in names:
        if columns.count(name) != 1:
            amount = "more than one" if name in columns else "no"
            listed = ", ".join(map(shown, columns[:_MOST_LISTED]))
            more = ", ..." * (len(columns) > _MOST_LISTED)
            raise ValueError(
                f"y or sample_weight names a column, but X has {amount} {name!r}. "
                f"Its columns are [{listed}{more}]."
            )
    return [j for j, column in enumerate(columns) if column not in names]
