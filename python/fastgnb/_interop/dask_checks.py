"""What the workers check on a partition's rows, where the graph cannot show their order."""

from __future__ import annotations

import sys
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from fastgnb._input.libraries import is_instance
from fastgnb._model.learn import length_mismatch
from fastgnb._types import Array

PERSIST = "call persist() on the whole DataFrame before you take columns or arrays from it"
SAFE_FORMS = (
    'Name the labels and weights as columns of X, as in fit(frame, "label", "weight"), '
    f"or {PERSIST}."
)
# A shuffle or a sample moves nearly all rows, so a few of them show it.
_SAMPLED_ROWS = 64
# Enough to tell rows apart, if they vary. Hashing takes a call for each column.
_HASHED_COLUMNS = 8
# The positions of some columns, and the hashes of some rows in those.
Sample: TypeAlias = tuple[list[int], Array]


class UnevenCutsError(ValueError):
    """A partition has not as many labels or weights as rows."""


def is_pandas(data: Any) -> bool:
    return is_instance(data, "pandas", "DataFrame", "Series")


def length(part: Any) -> int:
    return int(part.shape[0]) if hasattr(part, "shape") else len(part)


def by_position(part: Any) -> Any:
    """What to slice for rows by their position."""
    return part.iloc if is_pandas(part) else part


def check_lengths(X: Any, *vectors: Any) -> None:
    for vector in vectors:
        if length(X) != length(vector):
            raise UnevenCutsError(f"{length_mismatch(length(X), length(vector))}. {SAFE_FORMS}")


def check_indexes(X: Any, *vectors: Any) -> None:
    """Refuse values whose index shows that they may belong to other rows."""
    if is_pandas(X) and any(is_pandas(v) and _disagree(X.index, v.index) for v in vectors):
        raise ValueError(
            "X and its labels or weights have different indexes, so their rows may be in different "
            f"orders (from_pandas, for one, sorts by the index). {SAFE_FORMS} "
            "To pair them by position, pass the labels and weights as arrays."
        )


def _disagree(index: Any, other: Any) -> bool:
    """Indexes that merely count rows may differ, as Dask starts the count anew in each file."""
    import pandas

    if index.equals(other) or (_counts_rows(index) and _counts_rows(other)):
        return False
    return not isinstance(other, pandas.RangeIndex) or (index.is_unique and index.isin(other).all())


def _counts_rows(index: Any) -> bool:
    """Whether the index rises, or starts again from 0."""
    if index.is_monotonic_increasing:
        return True
    values = np.asarray(index)
    return values.dtype.kind in "iu" and bool(np.all((np.diff(values) == 1) | (values[1:] == 0)))


def without_ties(part: Any, refusal: str) -> Any:
    """Rows that are sorted by an index without ties have one order, however they were shuffled."""
    if not (part.index.is_unique and part.index.is_monotonic_increasing):
        raise ValueError(refusal)
    return part


def sample_rows(part: Any) -> Sample | None:
    """None if the rows cannot be told apart."""
    if "pandas" not in sys.modules or not (is_pandas(part) or isinstance(part, np.ndarray)):
        return None
    try:
        rows = _as_frame(part, _SAMPLED_ROWS)
        # The first columns may all be constant, as the corner of an image is.
        varying = (j for j, (_, c) in enumerate(rows.items()) if c.nunique(dropna=False) > 1)
        columns = list(islice(varying, _HASHED_COLUMNS))
        return (columns, _hashes(rows, columns)) if columns else None
    except (TypeError, ValueError):  # for the reader to refuse, with the cause
        return None


def unmoved(part: Any, sample: Sample | None) -> Any:
    """Refuse a partition in which the sampled rows of an earlier run stand elsewhere.

    Values that merely change, by added noise or with the time of day, are no sign of that.
    """
    if sample is None:
        return part
    columns, earlier = sample
    now = _hashes(_as_frame(part, _SAMPLED_ROWS), columns)
    absent = earlier[earlier != now] if len(earlier) == len(now) else earlier
    if len(absent) > 0 and np.isin(absent, _hashes(_as_frame(part), columns)).any():
        raise ValueError(
            "Dask gives the rows in another order on each run, as a random function without a "
            f"seed does, so X cannot be paired with its labels or weights. {SAFE_FORMS}"
        )
    return part


def _as_frame(part: Any, most_rows: int = sys.maxsize) -> Any:
    """Evenly spaced rows."""
    import pandas

    step = 1 + length(part) // most_rows
    return pandas.DataFrame(by_position(part)[::step])


def _hashes(frame: Any, columns: list[int]) -> Array:
    from pandas.util import hash_pandas_object

    return np.asarray(hash_pandas_object(frame.iloc[:, columns], index=False, categorize=False))
