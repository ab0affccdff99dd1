"""The forms that a column takes, and how each becomes numbers, or distinct values and codes."""

from __future__ import annotations

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from fastgnb._core.arrow import ArrowColumn, concatenate
from fastgnb._core.blocks import ColumnView, is_readable
from fastgnb._core.values import Numbering, as_number, read_numbers
from fastgnb._threads import threads_for
from fastgnb._types import Array

_SECOND = np.timedelta64(1, "s")


class Encoded:
    """A column that is no plain array. It is sliced into blocks, and then decoded.

    `ArrowColumn` has the same methods.
    """

    dtype: Any = None  # NumPy's type for the values, if they are numbers

    def __init__(self, values: Any) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> InputColumn:
        return type(self)(self.values[rows])

    def keys(self) -> Any:
        """A column for `Numbering`, whose items are equal only where the values are."""
        raise NotImplementedError

    def values_at(self, rows: Array) -> list[Any]:
        raise NotImplementedError

    def numbers(self, n_threads: int) -> Array | ColumnView | None:
        """The values in a form that the kernels read, if their type says that they are numbers."""
        return None


InputColumn: TypeAlias = "Array | ArrowColumn | Encoded"


class Factorized(Encoded):
    """Row i holds item `values[i]` of the distinct values, or a gap if that index is negative."""

    def __init__(self, values: Array, distinct: InputColumn) -> None:
        self.values, self.distinct, self.dtype = values, distinct, distinct.dtype

    def __getitem__(self, rows: slice) -> Factorized:
        return Factorized(self.values[rows], self.distinct)

    def keys(self) -> Array:
        return self.values  # type: ignore[no-any-return]

    def values_at(self, rows: Array) -> list[Any]:
        indices = self.values[rows]
        found = iter(values_at(self.distinct, indices[indices >= 0]))
        return [None if index < 0 else next(found) for index in indices.tolist()]


class Chunks(Encoded):
    """An Arrow column in several pieces of memory."""

    def __init__(self, chunks: list[ArrowColumn]) -> None:
        self.values, self.dtype = chunks, chunks[0].dtype
        self._starts = [0, *accumulate(map(len, chunks))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, rows: slice) -> InputColumn:
        start, stop, _ = rows.indices(len(self))
        first, last = bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop) - 1
        chunks = self.values[first : last + 1]
        chunks[-1] = chunks[-1][: stop - self._starts[last]]
        chunks[0] = chunks[0][start - self._starts[first] :]
        return joined(chunks)

    def keys(self) -> Any:
        if self.values[0].type.dictionary is None:
            return self.values
        # Each chunk has a dictionary of its own, so their indices cannot be compared.
        codes: dict[Any, int] = {}
        keys = []
        for chunk in self.values:
            numbered = Numbered([chunk])
            found = [codes.setdefault(value, len(codes)) for value in numbered.distinct(0)]
            keys.append(numbered.finish([found])[0])
        return np.concatenate(keys)

    def values_at(self, rows: Array) -> list[Any]:
        places = [(bisect_right(self._starts, row) - 1, row) for row in rows.tolist()]
        return [self.values[i].value_at(row - self._starts[i]) for i, row in places]

    def numbers(self, n_threads: int) -> Array | None:
        if not self.values[0].type.is_numeric:
            return None
        return concatenate([chunk.numbers(n_threads) for chunk in self.values])


def joined(chunks: Sequence[ArrowColumn]) -> InputColumn:
    if len(chunks) == 1:
        return chunks[0]
    return Chunks(list(chunks)) if chunks else gaps(0)


def gaps(n_rows: int) -> Array:
    return np.ndarray(n_rows, np.float64, np.array(np.nan), strides=(0,))


def values_at(column: InputColumn, rows: Array) -> list[Any]:
    """The Python value in each of these rows."""
    return as_list(column[rows]) if isinstance(column, np.ndarray) else column.values_at(rows)


def as_list(vector: Array) -> list[Any]:
    # tolist would turn fine-grained dates into integers.
    return list(vector) if vector.dtype.kind in "Mm" else vector.tolist()


class Numbered:
    """Columns of one length, each with its distinct values numbered. See `Numbering`."""

    def __init__(self, columns: Sequence[InputColumn], limit: int = sys.maxsize) -> None:
        self._columns = columns
        numbering = Numbering(
            list(map(_keys, columns)), limit, threads_for(len(columns) * len(columns[0]))
        )
        self.examples, self.finish = numbering.examples, numbering.finish

    def distinct(self, j: int) -> list[Any]:
        """The Python values of column j, in the order of their codes. Some may be equal."""
        return values_at(self._columns[j], self.examples(j))


def _keys(column: InputColumn) -> Any:
    if not isinstance(column, np.ndarray):
        return column.keys()
    # The items of variable-width strings are not their text.
    return column.astype(object) if column.dtype.kind == "T" else column


class NotNumbers(Exception):
    """A column that should hold numbers has other values. `found` pairs each with a row of it."""

    def __init__(self, found: list[tuple[int, Any]]) -> None:
        self.found = found


def as_numbers(column: InputColumn, takes_durations: bool = False) -> Array | ColumnView:
    """The column in a form that the kernels read, with NaN or nulls for gaps."""
    if not isinstance(column, np.ndarray):
        if (numbers := column.numbers(threads_for(len(column)))) is not None:
            return numbers
    elif column.dtype.kind in "biuf":
        return column if is_readable(column) else as_float64(column)
    elif column.dtype.kind == "m":
        return column / _SECOND
    elif column.dtype.kind == "O":
        numbers, others = read_numbers(column)
        if others:
            numbers[others] = _one_by_one(column[others].tolist(), others, takes_durations)
        return numbers
    # Text is judged by its values, since polars takes a CSV file's empty column for text.
    numbered = Numbered([column])
    distinct = _one_by_one(numbered.distinct(0), numbered.examples(0).tolist(), takes_durations)
    # A null's code is -1, which takes the NaN at the end.
    return np.asarray(np.array([*distinct, np.nan]).take(numbered.finish()[0]))


def _one_by_one(values: list[Any], rows: list[int], takes_durations: bool) -> list[Any]:
    numbers = [as_number(value, takes_durations) for value in values]
    if None in numbers:
        both = zip(rows, values, numbers, strict=True)
        raise NotNumbers([(row, value) for row, value, number in both if number is None])
    return numbers


def as_float64(values: Array) -> Array:
    # Not by equality of the types, which holds for a longdouble of 8 bytes too.
    if values.dtype.char == "d" and values.dtype.isnative:
        return values
    with np.errstate(over="ignore"):
        return values.astype(np.float64)
