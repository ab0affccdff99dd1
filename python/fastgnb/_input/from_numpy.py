"""Reading NumPy's arrays, and whatever converts to one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastgnb._core.blocks import DenseBlock, is_readable
from fastgnb._core.rows import field_names
from fastgnb._input.columns import Column, as_float64
from fastgnb._input.libraries import is_instance, is_masked
from fastgnb._input.names import column_names
from fastgnb._input.sources import Holds, InPlace, Source, check_dimensions, holds_of, row_slices
from fastgnb._types import Array


class Matrix(Source):
    """A two-dimensional array, which may be masked. Its batches are transposed arrays."""

    def __init__(self, array: Array, names: tuple[Any, ...] | None = None) -> None:
        self.names, self._array = names, array
        self.n_rows, self.n_columns = array.shape

    def in_place(self) -> InPlace | None:
        array = self._array
        if not is_readable(array) or (type(array) is not np.ndarray and is_masked(array)):
            return None
        return [DenseBlock(array)], array.dtype.char == "f"

    def holds(self) -> Sequence[Holds]:
        return [holds_of(self._array.dtype)] * self.n_columns

    def batches(self, positions: Sequence[int]) -> Iterator[Any]:
        columns = slice(None) if positions == range(self.n_columns) else list(positions)
        for rows in row_slices(len(self._array), len(positions)):
            yield _unmasked(self._array[rows][:, columns]).T


class StructuredArray(Source):
    """A vector of records, whose fields are the columns."""

    def __init__(self, array: Array) -> None:
        self.names = field_names(array.dtype)
        self.n_rows, self.n_columns = len(array), len(self.names)
        self._columns = [array[name] for name in self.names]

    def holds(self) -> Sequence[Holds]:
        return [holds_of(c.dtype) if c.ndim == 1 else Holds.OTHER for c in self._columns]

    def batches(self, positions: Sequence[int]) -> Iterator[Sequence[Column]]:
        for rows in row_slices(len(self._columns[0]), len(positions)):
            yield [_unmasked(self._columns[j][rows]) for j in positions]


def _unmasked(values: Array) -> Array:
    """A plain array, with gaps for the masked values."""
    plain = np.asarray(values)
    if not (is_masked(values) and np.ma.is_masked(values)):
        return plain
    mask = np.ma.getmaskarray(values)
    if plain.dtype.kind in "iuf":
        return np.where(mask, np.nan, as_float64(plain))
    return np.where(mask, None, plain.astype(object))  # type: ignore[call-overload, no-any-return]


def read_array(array: Array, names: tuple[Any, ...] | None = None) -> Source:
    if array.ndim != 2:
        if array.ndim == 1 and array.dtype.names:
            return StructuredArray(array)
        check_dimensions(array.shape)
    return Matrix(array, names)


def read_lists(rows: Sequence[Any]) -> Source:
    """Nested sequences that are not all plain numbers."""
    examples = dict(zip(map(type, rows), rows, strict=True)).values()
    try:
        if any(map(is_masked, examples)):
            return read_array(np.ma.array(rows))
        # Left alone, NumPy would turn numbers into text, and booleans into numbers.
        has_lists = any(isinstance(row, list | tuple) for row in examples)
        array = np.array(rows, object if has_lists else None)
        if array.ndim == 1 and has_lists:
            raise ValueError("some are longer than others.")
    except ValueError as error:
        raise ValueError(f"The rows of X must all have the same length: {error}") from None
    return read_array(np.array(rows, object) if array.dtype.kind in "US" else array)


def read_array_like(X: Any, is_row: bool = False) -> Source:
    array = np.array([[X]]) if isinstance(X, Real) else np.asanyarray(X)
    if array.ndim == 0:
        advice = ""
        if isinstance(X, Mapping):
            advice = " Put a dict of columns into a frame, or one row into a list."
        elif isinstance(X, Iterable) and not isinstance(X, str | bytes | np.ndarray):
            advice = " Make a list of it."
        raise ValueError(f"Expected 2D array, got {type(X).__name__} instead.{advice}")
    if is_row and array.ndim == 1 and not array.dtype.names:
        array = array.reshape(1, -1)
    if is_instance(X, "xarray", "DataArray"):
        labels = X.indexes.get(X.dims[-1])
    else:
        labels = X.columns if hasattr(type(X), "columns") else None
    has_labels = labels is not None and array.shape[1:] == (len(labels),)
    return read_array(array, column_names(list(labels)) if has_labels else None)
