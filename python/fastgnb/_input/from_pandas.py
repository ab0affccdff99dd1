"""Reading pandas' frames, series and arrays."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgnb._core.arrow import ArrowStream
from fastgnb._core.blocks import DenseBlock, is_readable
from fastgnb._input.columns import Encoded, Factorized, InputColumn
from fastgnb._input.from_arrow import read_column
from fastgnb._input.names import column_names
from fastgnb._input.sources import (
    NUMBER_TYPES,
    Columns,
    ColumnType,
    InPlace,
    Source,
    map_distinct,
    one_block,
    type_of,
)
from fastgnb._types import Array

# pandas takes microseconds to hand out a column. Up to this many values, copying is quicker.
SMALL_FRAME = 2**18
# Past this many columns, copying those of one type together is quicker than fetching each.
WIDE_FRAME = 24


class PandasFrame(Source):
    _columns: Columns | None = None

    def __init__(self, frame: Any) -> None:
        self.names, self._frame = column_names(frame.columns.tolist()), frame
        self.shape = n_rows, n_columns = len(frame), len(self.names)
        self._is_small = n_rows * n_columns <= SMALL_FRAME

    def columns(self) -> Columns:
        self._columns = self._columns or self.select(range(self.shape[1]))
        return self._columns

    def select(self, positions: Sequence[int]) -> Columns:
        read = self._copied(positions) if self._is_small and len(positions) > WIDE_FRAME else {}
        rest = [j for j in positions if j not in read]
        read.update(zip(rest, map(_read, self._series(rest)), strict=True))
        types, columns = [read[j][0] for j in positions], [read[j][1] for j in positions]
        return Columns(self.names_at(positions), (self.shape[0], len(positions)), types, columns)

    def _copied(self, positions: Sequence[int]) -> dict[int, Any]:
        """The columns of NumPy's numeric types, with one copy for each type."""
        dtypes = self._frame.dtypes.to_numpy()
        by_type: dict[Any, list[int]] = {}
        for j in positions:
            if isinstance(dtype := dtypes[j], np.dtype) and dtype.kind in "biuf" and dtype.isnative:
                by_type.setdefault(dtype, []).append(j)
        read: dict[int, Any] = {}
        for dtype, group in by_type.items():
            kind, matrix = type_of(dtype), self._frame.take(group, axis=1).to_numpy()
            read |= {j: (kind, column) for j, column in zip(group, matrix.T, strict=True)}
        return read

    def _series(self, positions: list[int]) -> list[Any]:
        frame, names = self._frame, self.names or ()
        if positions == list(range(len(names))):
            # Fetching a column takes half as long if its label is its position.
            frame = frame.copy(deep=False)
            frame.columns = sys.modules["pandas"].RangeIndex(len(names))
            return [series for _, series in frame.items()]
        # By name is twice as quick, but other labels, or one that repeats, can select a frame.
        if type(names[0]) is str and frame.columns.is_unique:
            return [frame[names[j]] for j in positions]
        return [frame.iloc[:, j] for j in positions]

    def has_only_numbers(self) -> bool:
        # From the dtypes alone, as `in_place` may never have to fetch the columns.
        dtypes = self._numpy_types()
        return dtypes is not None and NUMBER_TYPES.issuperset(map_distinct(type_of, dtypes))

    def _numpy_types(self) -> list[Any] | None:
        dtypes = list(self._frame.dtypes.to_numpy())
        return (
            dtypes if all(issubclass(kind, np.dtype) for kind in set(map(type, dtypes))) else None
        )

    def in_place(self) -> InPlace | None:
        matrix = self._as_matrix() if self._columns is None else None
        if matrix is None:
            return self.columns().in_place()
        return one_block(DenseBlock(matrix), matrix.dtype.char == "f")

    def _as_matrix(self) -> Array | None:
        frame = self._frame
        with np.errstate(invalid="ignore"):
            if not self._is_small:
                # If `to_numpy` gives a view, two calls give the same memory.
                head = frame.iloc[:1]
                if not np.may_share_memory(head.to_numpy(), head.to_numpy()):
                    return None
            matrix: Array = frame.to_numpy()
        if not is_readable(matrix):
            return None
        # A read-only result is a view, so all columns have its type.
        if matrix.dtype == np.float64 or not matrix.flags.writeable:
            return matrix
        # Any other common type may have turned a null into an integer, or an integer into float32.
        if (dtypes := self._numpy_types()) is None:
            return None
        are_singles = set(map_distinct(type_of, dtypes)) == {ColumnType.SINGLES}
        return matrix if are_singles or matrix.dtype.kind != "f" else matrix.astype(float)

    def split(self, taken: list[int], others: list[int]) -> tuple[Any, list[Any]]:
        rest = self._frame.copy(deep=False)
        return rest, [rest.pop(self._frame.columns[j]) for j in taken]


def read_series(series: Any) -> Source:
    """A series, an index or an extension array."""
    return Columns.vector(*_read(series))


def _read(series: Any) -> tuple[ColumnType, InputColumn]:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return type_of(dtype), series.values
    pd, values = sys.modules["pandas"], getattr(series, "array", series)
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        chunks = values.__arrow_array__()
        if hasattr(chunks, "__arrow_c_stream__"):
            return read_column(ArrowStream(chunks))
    if isinstance(dtype, pd.CategoricalDtype):
        kind, categories = _read(dtype.categories)
        if kind in (ColumnType.TIMES, ColumnType.OTHER) and not isinstance(categories, np.ndarray):
            categories = _Extension(dtype.categories.array)
        return ColumnType.CATEGORIES, Factorized(values.codes, categories)
    if isinstance(dtype, pd.StringDtype):
        return ColumnType.TEXT, np.asarray(values, object)
    kind = ColumnType.TIMES if isinstance(dtype, pd.PeriodDtype) else type_of(dtype)
    return kind, _Extension(values)


class _Extension(Encoded):
    """A nullable, sparse or other extension array."""

    def __init__(self, values: Any) -> None:
        self.values, self.dtype = values, getattr(values.dtype, "numpy_dtype", None)

    def keys(self) -> Any:
        return self.values.factorize()[0]

    def values_at(self, rows: Array) -> list[Any]:
        return list(self.values.take(rows))

    def numbers(self, n_threads: int) -> Array | None:
        if self.values.dtype.kind not in "biuf":
            return None
        return np.asarray(self.values.to_numpy(np.float64, na_value=np.nan))
