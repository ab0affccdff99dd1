"""Reading polars' frames and series, through Arrow.

Nothing here may use polars' thread pool, which hangs in a forked process. That rules out
`to_numpy`, and exporting a frame of several chunks, which would also copy them into one, in place.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from fastgnb._core.arrow import ArrowStream, ArrowType
from fastgnb._core.blocks import DenseBlock
from fastgnb._core.values import as_objects, matrix_from_lists
from fastgnb._input.columns import Encoded, InputColumn, joined
from fastgnb._input.from_arrow import ArrowTable, read_arrow, read_column, type_of_arrow
from fastgnb._input.sources import Columns, ColumnType, InPlace, Source, map_distinct, one_block
from fastgnb._types import Array

# Up to this many rows, polars lists a column's numbers faster than it exports the column.
SHORT_FRAME = 12
# Up to this many values, a copy that polars may make is cheaper than asking if it would.
SMALL_FRAME = 2**20
# Up to this many values, polars fetches them faster one by one.
FEW_VALUES = 50
# Arrow's format for each of polars' plain numbers, by the name of its class.
_NUMBER_FORMATS = {
    "Float64": "g", "Float32": "f", "Boolean": "b",
    "Int8": "c", "Int16": "s", "Int32": "i", "Int64": "l",
    "UInt8": "C", "UInt16": "S", "UInt32": "I", "UInt64": "L",
}  # fmt: skip
# Older versions export other types wrongly from a series, or crash.
_PLAIN_TYPES = {*_NUMBER_FORMATS, "String", "Null"}


def check_polars() -> None:
    pl = sys.modules["polars"]
    if not hasattr(pl.Series, "__arrow_c_stream__"):
        raise ValueError(
            f"Reading polars needs version 1.3 or later, but this is {pl.__version__}."
        )


class PolarsFrame(Source):
    _opened: Source | None = None

    def __init__(self, frame: Any) -> None:
        # The export trusts the types. A clone keeps them, even if another thread replaces a column.
        self._frame = frame = frame.clone()
        self.names, self.shape = tuple(frame.columns), frame.shape
        self._classes = list(map(type, frame.dtypes))
        self._class_names = {kind.__name__ for kind in set(self._classes)}

    def _open(self) -> Source:
        """Plain columns are exported together, which is several times quicker than one by one."""
        frame, (n_rows, n_columns) = self._frame, self.shape
        if self._opened is not None:
            return self._opened
        if self._class_names <= _PLAIN_TYPES and (
            n_rows * n_columns <= SMALL_FRAME or max(frame.n_chunks("all")) == 1
        ):
            self._opened = ArrowTable(self._export, self._export(), n_rows)
        else:
            types, columns = zip(*map(_read, frame.get_columns()), strict=True)
            self._opened = Columns(self.names, self.shape, types, columns)
        return self._opened

    def _export(self) -> ArrowStream:
        types = None
        if self._class_names <= _NUMBER_FORMATS.keys():
            types = map_distinct(lambda c: ArrowType(_NUMBER_FORMATS[c.__name__]), self._classes)
        return ArrowStream(self._frame.to_struct("row"), self.names, types)

    def columns(self) -> Columns:
        return self._open().columns()

    def types(self) -> Sequence[ColumnType]:
        return self._open().types()

    def in_place(self) -> InPlace | None:
        is_short = self.shape[0] <= SHORT_FRAME and self._class_names <= _NUMBER_FORMATS.keys()
        if is_short and (matrix := matrix_from_lists(self._frame.rows())) is not None:
            return one_block(DenseBlock(matrix), self._class_names == {"Float32"})
        return self._open().in_place()

    def split(self, taken: list[int], others: list[int]) -> tuple[Any, list[Any]]:
        rest = self._frame.clone()
        return rest, list(map(rest.drop_in_place, self.names_at(taken) or ()))


def read_series(series: Any) -> Source:
    is_table = type(series.dtype).__name__ == "Struct"
    return read_arrow(series) if is_table else Columns.vector(*_read(series))


def _read(series: Any) -> tuple[ColumnType, InputColumn]:
    dtype = series.dtype
    name = type(dtype).__name__
    if name in _PLAIN_TYPES:
        return read_column(ArrowStream(series))
    if name in ("Categorical", "Enum"):
        return ColumnType.CATEGORIES, _Categories(series)
    # Arrow has no integers of 128 bits.
    if name == "Object" or dtype.is_integer():
        return ColumnType.OBJECTS if name == "Object" else ColumnType.NUMBERS, _Objects(series)
    if dtype.is_nested() or (dtype.is_temporal() and name != "Duration"):
        return ColumnType.OTHER if dtype.is_nested() else ColumnType.TIMES, _Objects(series)
    # A frame of one chunk is safe to export.
    streams = [ArrowStream(chunk.to_frame()) for chunk in series.get_chunks() or [series]]
    return type_of_arrow(streams[0].types[0]), joined([c for stream in streams for (c,) in stream])


class _Objects(Encoded):
    def keys(self) -> Array:
        return as_objects(self.values.to_list())

    def values_at(self, rows: Array) -> list[Any]:
        return list(map(self.values.item, rows.tolist()))


class _Categories(_Objects):
    """A categorical or an enum. Exporting it would build a new dictionary for each chunk."""

    def keys(self) -> Any:
        return [codes for (codes,) in ArrowStream(self.values.to_physical())] or super().keys()

    def values_at(self, rows: Array) -> list[Any]:
        if len(rows) <= FEW_VALUES:
            return super().values_at(rows)
        return list(self.values.rechunk().gather(rows).to_list())
