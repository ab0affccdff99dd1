"""Pairing labels and weights with X, as its named columns or by position; and the weights."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastgnb._core.arrow import concatenate
from fastgnb._core.blocks import Labels
from fastgnb._core.rows import has_records
from fastgnb._core.values import is_gap, is_instance, shown
from fastgnb._errors import warn
from fastgnb._input.columns import InputColumn, NotNumbers, as_float64, as_numbers
from fastgnb._input.containers import (
    FOREIGN_TYPES,
    is_relation,
    open_source,
    open_vector,
    unwrapped,
)
from fastgnb._input.from_arrow import ArrowTable
from fastgnb._input.from_records import Records
from fastgnb._input.labels import MISSING_LABEL, read_labels
from fastgnb._input.sources import ColumnType, Source
from fastgnb._types import Array

# Enough that learning a part of a stream takes longer than merging its model: 32 MB of doubles.
PART_VALUES = 2**22
_MOST_LISTED = 20
_UNINDEXED = (np.ndarray, list)
# Sorting or shuffling shows in this many rows of an index, and comparing all would slow a fit.
_COMPARED_ROWS = 64


def take_targets(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """If y or sample_weight names a column, take it out of X, without copying the others."""
    check_pairing(X, y, "y")
    if sample_weight is not None:
        check_pairing(X, sample_weight, "sample_weight")
    if not (isinstance(y, str) or isinstance(sample_weight, str)):
        return X, y, sample_weight
    rest, taken = take_columns(X, [name for name in (y, sample_weight) if isinstance(name, str)])
    if isinstance(y, str):
        y = read_label_column(taken[y])
    return rest, y, taken[sample_weight] if isinstance(sample_weight, str) else sample_weight


def parts_of_stream(X: Any, sample_weight: Any) -> Iterable[Any] | None:
    """A stream that brings its own labels and weights, a part at a time. None for any other X."""
    if sample_weight is None or isinstance(sample_weight, str):
        source = open_source(X)
        if isinstance(source, ArrowTable) and source.shape[0] is None:
            return source.parts(PART_VALUES)
    return None


def check_pairing(X: Any, vector: Any, name: str) -> None:
    """Refuse a vector that may not be in the order of X's rows, and warn if an index says so."""
    if vector is None or (type(X) is np.ndarray and type(vector) in _UNINDEXED):
        return
    is_apart = not (isinstance(vector, str) or np.isscalar(vector))
    if is_relation(unwrapped(vector)) or (is_apart and is_relation(unwrapped(X))):
        raise ValueError(
            f"A DuckDB query may give its rows in any order, so X and {name} cannot be paired "
            f"by position. Select both in one query, and pass the column's name as {name}."
        )
    have_indexes = is_instance(X, "pandas", "DataFrame") and is_instance(vector, "pandas", "Series")
    if have_indexes and _is_reordered(X.index, vector.index):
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
    # If one index was reset, their largest values mostly differ, which is quick to see.
    if ours.dtype.kind == theirs.dtype.kind == "i" and ours.max() != theirs.max():
        return False
    return bool(ours.is_unique and ours.isin(theirs).all())


def read_label_column(column: Any) -> Labels | list[Any]:
    """In a column of X, text such as "" is a gap. Some CSV readers give it for an empty cell."""
    if (column.shape[0] if isinstance(column, Source) else len(column)) == 0:
        return []
    labels = read_labels(column)
    if labels.classes.dtype.kind in "OUS":
        for k, label in enumerate(labels.classes.tolist()):
            if is_gap(label):
                row = np.argmax(labels.positions[labels.codes] == k)
                raise ValueError(
                    f"{MISSING_LABEL} Row {row} has the text {shown(label)}, which in a column of "
                    "X is a gap. If it is a real label, pass y apart from X."
                )
    return labels


def take_columns(X: Any, names: Iterable[str]) -> tuple[Any, dict[str, Any]]:
    """The rest of X, and the named columns. A stream is read to its end."""
    names = tuple(dict.fromkeys(names))
    source = open_source(X) or (X if isinstance(X, Records) else Records(X))
    if isinstance(source, Records) and len(source) == 0:
        return [], {name: [] for name in names}
    if isinstance(source, Records) and (source is X or has_records(X)):
        rest, columns = source.take(names)
        for name, values in zip(names, columns, strict=True):
            if set(map(type, values)) == {type(None)}:
                _position(name, source.names(None))
    elif isinstance(source, Source) and source.names is not None:
        taken = [_position(name, source.names) for name in names]
        rest, columns = source.split(taken, [j for j in range(source.shape[1]) if j not in taken])
    else:
        raise ValueError(
            f"{names[0]!r} can name a column only if X is a frame, a stream or a list of records, "
            f"but X is a {type(X).__name__}. Pass the values themselves."
        )
    return rest, dict(zip(names, columns, strict=True))


def _position(name: str, columns: Sequence[Any]) -> int:
    if columns.count(name) != 1:
        amount = "more than one" if name in columns else "no"
        listed = ", ".join(map(shown, columns[:_MOST_LISTED]))
        more = ", ..." * (len(columns) > _MOST_LISTED)
        raise ValueError(
            f"An argument names a column, but X has {amount} {name!r}. "
            f"Its columns are [{listed}{more}]."
        )
    return columns.index(name)


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """A contiguous float64 weight for each row, or None."""
    if sample_weight is None:
        return None
    shape, kind, column = open_vector(sample_weight)
    if column is None or shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight.shape == {shape}, expected {(n_rows,)}!")
    weights = _as_floats(kind, column)
    if shape == ():
        weights = weights.repeat(n_rows)
    if not (weights.flags.c_contiguous and weights.flags.aligned):
        weights = weights.copy()
    if n_rows > 0 and not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        cause = "Negative values" if weights[row] < 0 else "NaN or infinity"
        raise ValueError(
            f"{cause} in sample_weight: row {row} has {weights[row]}. "
            "Weights must be finite and non-negative, and none may be null or masked."
        )
    return weights


def _as_floats(kind: ColumnType, column: InputColumn) -> Array:
    if kind in FOREIGN_TYPES or kind is ColumnType.COMPLEX:
        raise ValueError(f"sample_weight must hold real numbers, but it has {kind}.")
    try:
        numbers = as_numbers(column)
    except NotNumbers as error:
        value = shown(error.found[0][1])
        raise ValueError(f"sample_weight must hold real numbers, but it has {value:.60}.") from None
    return as_float64(numbers if isinstance(numbers, np.ndarray) else concatenate([numbers]))
