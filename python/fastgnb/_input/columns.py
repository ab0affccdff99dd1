"""The forms that a column takes, and how each becomes numbers, or distinct values and codes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastgnb._core.arrow import ArrowColumn
from fastgnb._core.blocks import ColumnView, is_readable
from fastgnb._core.values import Numbering, as_objects, read_numbers
from fastgnb._input.values import as_number
from fastgnb._threads import threads_for
from fastgnb._types import Array

# Up to this many, converting all of a pandas array's items is quicker than its `take`.
_FEW_UNIQUES = 256


class Coded:
    """A column whose equal values have equal codes. `values_at` gives those in some rows."""

    def __init__(self, codes: Array | ArrowColumn, values_at: Callable[[Array], list[Any]]) -> None:
        self.codes, self.values_at = codes, values_at

    def __len__(self) -> int:
        return len(self.codes)


class Lazy:
    """A library's own column, which is converted a block at a time."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Lazy:
        return type(self)(self.values[rows])

    def converted(self, as_numbers: bool) -> Array | Coded:
        raise NotImplementedError


class Factorized(Lazy):
    """A column in which row i holds `uniques[values[i]]`, or a gap if that index is negative."""

    def __init__(self, values: Array, uniques: Any) -> None:
        self.values, self.uniques = values, uniques

    def __getitem__(self, rows: slice) -> Factorized:
        return Factorized(self.values[rows], self.uniques)

    def converted(self, as_numbers: bool) -> Array | Coded:
        if as_numbers and self.uniques.dtype.kind in "biuf" and len(self.uniques) <= len(self):
            return _looked_up(np.asarray(self.uniques, np.float64), self.values)
        return Coded(self.values, self._values_at)

    def take(self, indices: Array) -> Array:
        """These items of `uniques`."""
        if len(self.uniques) <= _FEW_UNIQUES:
            return np.asarray(np.asarray(self.uniques)[indices])
        return np.asarray(self.uniques.take(indices))

    def _values_at(self, rows: Array) -> list[Any]:
        indices = self.values[rows]
        if len(self.uniques) == 0:
            return [None] * len(indices)
        taken = self.take(indices)
        # tolist would turn fine-grained dates into integers.
        values: list[Any] = list(taken) if taken.dtype.kind in "Mm" else taken.tolist()
        for i in (indices < 0).nonzero()[0].tolist():
            values[i] = None
        return values


Column: TypeAlias = "Array | ArrowColumn | Lazy"


class TextFound(Exception):
    """A column that should hold numbers has text. `texts` has a row for each distinct text."""

    feature: int

    def __init__(self, texts: dict[str | bytes, int]) -> None:
        self.texts = texts


class Numbered:
    """Columns of one length, each with its distinct values numbered. See `Numbering`."""

    def __init__(self, columns: Sequence[Column | Coded], limit: int = sys.maxsize) -> None:
        self._columns = [_numberable(column) for column in columns]
        self._keys = keys = [c.codes if isinstance(c, Coded) else c for c in self._columns]
        numbering = Numbering(keys, limit, threads_for(len(keys) * len(keys[0])))
        self.examples, self.finish = numbering.examples, numbering.finish

    def has_nulls(self, j: int) -> bool:
        keys = self._keys[j]
        return isinstance(keys, ArrowColumn) and keys.has_nulls()

    def distinct(self, j: int) -> list[Any]:
        """The Python values of column j, in the order of their codes. Some may be equal."""
        column, rows = self._columns[j], self.examples(j)
        return column[rows].tolist() if isinstance(column, np.ndarray) else column.values_at(rows)


def _numberable(column: Column | Coded) -> Array | ArrowColumn | Coded:
    if isinstance(column, Lazy):
        return column.converted(as_numbers=False)
    if isinstance(column, np.ndarray) and column.dtype.kind == "T":
        return column.astype(object)  # the items of variable-width strings are not their text
    return column


def as_numbers(column: Column | Coded, name: object, first_row: int) -> Array | ColumnView:
    """The column in a form that the kernels read, with NaN or nulls for gaps."""
    if isinstance(column, Lazy):
        column = column.converted(as_numbers=True)
    if isinstance(column, ArrowColumn) and column.type.is_numeric:
        return column.numbers(threads_for(len(column)))
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return column if is_readable(column) else as_float64(column)
    if isinstance(column, np.ndarray) and column.dtype.kind == "O":
        numbers, others = read_numbers(column)
        if others:
            numbers[others] = _one_by_one(column[others].tolist(), others, name, first_row)
        return numbers
    # Text is judged by its values, since polars takes a CSV file's empty column for text.
    numbered = Numbered([column])
    numbers = _one_by_one(numbered.distinct(0), numbered.examples(0).tolist(), name, first_row)
    return _looked_up(numbers, numbered.finish()[0])


def _looked_up(numbers: Array, codes: Array) -> Array:
    """`numbers[codes]`, with NaN for a code of -1."""
    return np.asarray(np.append(numbers, np.nan).take(codes))


def as_float64(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float64, copy=False)


def _one_by_one(values: list[Any], rows: list[int], name: object, first_row: int) -> Array:
    numbers, others = read_numbers(as_objects(values))
    texts: dict[str | bytes, int] = {}
    for i in others:
        number = as_number(values[i], name, first_row + rows[i])
        if number is None:
            texts.setdefault(values[i], first_row + rows[i])
        else:
            numbers[i] = number
    if texts:
        raise TextFound(texts)
    return numbers
