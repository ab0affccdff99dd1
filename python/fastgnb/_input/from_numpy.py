"""Reading NumPy's arrays, nested lists, and whatever converts to an array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastgnb._core.blocks import DenseBlock, is_readable
from fastgnb._core.record_types import numpy_fields
from fastgnb._core.values import is_instance
from fastgnb._input.names import column_names
from fastgnb._input.sources import (
    Columns,
    ColumnType,
    InPlace,
    Source,
    one_block,
    row_slices,
    type_of,
)
from fastgnb._types import Array


class NumpyArray(Source):
    """An array of any shape, which may be masked. A matrix's batches are transposed arrays."""

    def __init__(self, array: Array, names: tuple[Any, ...] | None = None) -> None:
        self.names, self.shape, self._array = names, array.shape, array

    def columns(self) -> Columns:
        return Columns(self.names, self.shape, self.types(), list(_unmasked(self._array).T))

    def types(self) -> Sequence[ColumnType]:
        return [type_of(self._array.dtype)] * self.shape[1]

    def batches(self) -> Iterator[Any]:
        for rows in row_slices(*self.shape):
            yield _unmasked(self._array[rows]).T

    def in_place(self) -> InPlace | None:
        array = self._array
        if not is_readable(array) or (type(array) is not np.ndarray and _is_masked(array)):
            return None
        return one_block(DenseBlock(array), array.dtype.char == "f")

    def as_column(self) -> tuple[ColumnType, Array]:
        return type_of(self._array.dtype), _unmasked(self._array).reshape(-1)

    def as_row(self) -> Source:
        return NumpyArray(self._array.reshape(1, -1))


class StructuredArray(Columns):
    """A vector of records, whose fields are the columns."""

    def __init__(self, array: Array) -> None:
        names = numpy_fields(array)
        fields = [array[name] for name in names]
        types = [type_of(field.dtype) if field.ndim == 1 else ColumnType.OTHER for field in fields]
        super().__init__(names, (len(array), len(names)), types, list(map(_unmasked, fields)))
        self._array = array

    def in_place(self) -> InPlace | None:
        return None if ColumnType.OTHER in self.types() else super().in_place()

    def split(self, taken: list[int], others: list[int]) -> tuple[Any, list[Any]]:
        names = self.names or ()
        return self._array[[names[j] for j in others]], [self._array[names[j]] for j in taken]


def _is_masked(values: object) -> bool:
    return is_instance(values, "numpy.ma", "MaskedArray")


def _unmasked(values: Array) -> Array:
    """A plain array, with gaps for the masked values."""
    plain = np.asarray(values)
    if plain is values or not (_is_masked(values) and np.ma.is_masked(values)):
        return plain
    mask = np.ma.getmaskarray(values)
    if plain.dtype.kind in "fMm":
        return np.where(
            mask, np.array("nan" if plain.dtype.kind == "f" else "NaT", plain.dtype), plain
        )
    return np.where(mask, None, plain.astype(object))  # type: ignore[call-overload, no-any-return]


def read_array(array: Array, names: tuple[Any, ...] | None = None) -> Source:
    if array.dtype.names and array.ndim == 1:
        return StructuredArray(array)
    return NumpyArray(array, names)


def read_array_like(data: Any) -> Source:
    array = np.asanyarray(data)
    if is_instance(data, "xarray", "DataArray"):
        labels = data.indexes.get(data.dims[-1]) if data.dims else None
    else:
        labels = data.columns if hasattr(type(data), "columns") else None
    if labels is None or array.shape[1:] != (len(labels),):
        return read_array(array)
    return read_array(array, column_names(list(labels)))


def read_lists(rows: Sequence[Any]) -> Source:
    """Nested sequences that are not all plain numbers."""
    examples = dict(zip(map(type, rows), rows, strict=True)).values()
    try:
        if any(map(_is_masked, examples)):
            return read_array(np.ma.array(rows))
        # Left alone, NumPy would turn numbers into text, and booleans into numbers.
        has_lists = any(isinstance(row, list | tuple) for row in examples)
        array = np.array(rows, object if has_lists else None)
        if array.ndim == 1 and has_lists:
            raise ValueError("some are longer than others.")
    except ValueError as error:
        raise ValueError(f"The rows of X must all have the same length: {error}") from None
    return read_array(np.array(rows, object) if array.dtype.kind in "US" else array)
