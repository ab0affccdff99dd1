"""Reading polars' frames and series, through Arrow.

Nothing here may use polars' thread pool, which hangs in a forked process. That rules out
`to_numpy`, and exporting a frame of several chunks, which would also copy them into one, in place.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fastgnb._core.arrow import ArrowStream, ArrowType
from fastgnb._core.blocks import DenseBlock
from fastgnb._core.values import as_objects, matrix_from_lists
from fastgnb._input.columns import Coded, Column, Lazy
from fastgnb._input.from_arrow import ArrowTable, holds_of_arrow, read_column
from fastgnb._input.sources import Columns, Frame, Holds, InPlace, Source, gaps, map_distinct
from fastgnb._types import Array

# Up to this many rows, polars lists a column's values faster than it exports the column.
SHORT_FRAME = 12
# Up to this many values, a copy that polars may make is cheaper than asking if it would.
SMALL_FRAME = 2**20
# Up to this many values, polars fetches them faster one by one.
FEW_VALUES = 50
_NUMBER_FORMATS = {
    pl.Float64: "g", pl.Float32: "f", pl.Boolean: "b",
    pl.Int8: "c", pl.Int16: "s", pl.Int32: "i", pl.Int64: "l",
    pl.UInt8: "C", pl.UInt16: "S", pl.UInt32: "I", pl.UInt64: "L",
}  # fmt: skip
_NUMBER_TYPES = {kind: ArrowType(format, None) for kind, format in _NUMBER_FORMATS.items()}
# Older versions export other types wrongly from a series, or crash.
_PLAIN_TYPES = {*_NUMBER_TYPES, pl.String, pl.Null}


class PolarsFrame(Frame):
    def __init__(self, frame: Any) -> None:
        if isinstance(frame, pl.LazyFrame):
            raise ValueError("X is a polars LazyFrame: call collect() first.")
        self.names, self._frame = tuple(frame.columns), frame
        self.n_rows, self.n_columns = frame.shape

    @cached_property
    def _types(self) -> list[Any]:
        # The export trusts these. A clone keeps them, even if another thread replaces a column.
        self._frame = self._frame.clone()
        return list(map(type, self._frame.dtypes))

    @cached_property
    def _number_types(self) -> list[ArrowType] | None:
        """The types in Arrow's terms, if all are plain numbers."""
        try:
            return list(map(_NUMBER_TYPES.__getitem__, self._types))
        except KeyError:
            return None

    def holds(self) -> Sequence[Holds]:
        types = self._number_types
        return super().holds() if types is None else map_distinct(holds_of_arrow, types)

    def in_place(self) -> InPlace | None:
        frame = self._frame
        if len(frame) <= SHORT_FRAME:
            types = set(map(type, frame.dtypes))
            matrix = matrix_from_lists(frame.rows()) if types <= _NUMBER_TYPES.keys() else None
            if matrix is not None:
                return [DenseBlock(matrix)], types == {pl.Float32}
        return self.columns().in_place()

    def open_columns(self) -> Source:
        types = self._number_types
        frame, n_rows = self._frame, len(self._frame)
        if (types is not None or _PLAIN_TYPES.issuperset(self._types)) and (
            n_rows * self.n_columns <= SMALL_FRAME or max(frame.n_chunks("all")) == 1
        ):
            return ArrowTable(ArrowStream(frame.to_struct("row"), self.names, types), n_rows)
        return Columns(self.names, n_rows, list(map(read_series, frame.get_columns())))


def read_series(series: Any) -> tuple[Holds, Sequence[Column]]:
    """What a series holds, and its chunks."""
    dtype = series.dtype
    if type(dtype) in _PLAIN_TYPES:
        return read_column(series, len(series))
    if dtype.is_temporal() or dtype.is_nested():
        return Holds.TIMES if dtype.is_temporal() else Holds.OTHER, [gaps(len(series))]
    if isinstance(dtype, pl.Object):
        return Holds.OBJECTS, [_Objects(series)]
    chunks = [chunk for chunk in series.get_chunks() if len(chunk)]
    if isinstance(dtype, pl.Categorical | pl.Enum):
        # Exporting would build a new dictionary for each chunk.
        return Holds.CATEGORIES, [_Categories(chunk) for chunk in chunks]
    # A frame of one chunk is safe to export.
    streams = [ArrowStream(chunk.to_frame()) for chunk in chunks or [series.clear()]]
    return holds_of_arrow(streams[0].types[0]), [c for stream in streams for (c,) in stream]


def vector_chunks(vector: Any) -> Sequence[Column]:
    """Labels or weights, in a form that keeps their own type."""
    holds, chunks = read_series(vector)
    if holds is Holds.OBJECTS:
        return [as_objects(vector.to_list())]
    return [np.asarray(vector)] if holds in (Holds.TIMES, Holds.OTHER) else chunks


class _Objects(Lazy):
    def converted(self, as_numbers: bool) -> Array:
        return as_objects(self.values.to_list())


class _Categories(Lazy):
    """One chunk of a categorical or an enum."""

    def converted(self, as_numbers: bool) -> Coded:
        (codes,) = next(ArrowStream(self.values.to_physical()))
        return Coded(codes, self._values_at)

    def _values_at(self, rows: Array) -> list[Any]:
        if len(rows) <= FEW_VALUES:
            return list(map(self.values.item, rows.tolist()))
        return list(self.values.gather(rows).to_list())
