"""Reading pandas' frames and series."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fastgnb._core.blocks import DenseBlock, is_readable
from fastgnb._input.columns import Coded, Column, Factorized, Lazy
from fastgnb._input.from_arrow import read_column
from fastgnb._input.libraries import exports_arrow
from fastgnb._input.names import column_names
from fastgnb._input.sources import (
    Columns,
    Frame,
    Holds,
    InPlace,
    Source,
    holds_of,
    is_single,
    map_distinct,
)
from fastgnb._types import Array

# Up to this many values, one copy of a frame is quicker than a visit to each column.
SMALL_FRAME = 2**18
# Up to this many rows, so is a copy as Python objects.
SHORT_FRAME = 64
# Taking columns of one type out together costs as much as visiting this many.
LEAST_TAKEN_COLUMNS = 9


class PandasFrame(Frame):
    def __init__(self, frame: Any) -> None:
        self.names, self._frame = column_names(frame.columns.tolist()), frame
        self.n_rows, self.n_columns = len(frame), len(self.names)
        self._may_copy = self.n_rows * self.n_columns <= SMALL_FRAME

    @cached_property
    def _dtypes(self) -> list[Any]:
        return list(self._frame.dtypes.to_numpy())

    @cached_property
    def _has_numpy_types(self) -> bool:
        return all(issubclass(kind, np.dtype) for kind in set(map(type, self._dtypes)))

    def holds(self) -> Sequence[Holds]:
        # NumPy's types say what a column holds, which saves a visit to each.
        return map_distinct(holds_of, self._dtypes) if self._has_numpy_types else super().holds()

    def in_place(self) -> InPlace | None:
        matrix = self._as_matrix()
        return None if matrix is None else ([DenseBlock(matrix)], matrix.dtype.char == "f")

    def _as_matrix(self) -> Array | None:
        frame = self._frame
        with np.errstate(invalid="ignore"):
            if not self._may_copy:
                # If `to_numpy` gives a view, two calls give the same memory.
                head = frame.iloc[:1]
                if not np.may_share_memory(head.to_numpy(), head.to_numpy()):
                    return None
            matrix: Array = frame.to_numpy()
        # A read-only result is a view, so all columns have its type.
        if matrix.dtype == np.float64 or (is_readable(matrix) and not matrix.flags.writeable):
            return matrix
        # Any other common type may have turned a null into an integer, or an integer into float32.
        if not (is_readable(matrix) and self._has_numpy_types):
            return None
        types = set(self._dtypes)
        return matrix if len(types) == 1 or all(map(is_single, types)) else matrix.astype(float)

    def open_columns(self) -> Source:
        """Read in bulk what can be: pandas takes microseconds to hand out a single column."""
        frame, dtypes = self._frame, self._dtypes
        others = [dtype for dtype in dtypes if not isinstance(dtype, np.dtype)]
        is_short = len(frame) <= SHORT_FRAME and all(map(_holds_of_plain, others))
        objects = frame.to_numpy(object) if is_short else None
        columns: dict[int, tuple[Any, Sequence[Column]]] = {}
        for dtype, positions in _numeric_groups(dtypes if self._may_copy else []).items():
            if objects is not None:
                matrix = objects[:, positions].astype(dtype)
            elif len(positions) >= LEAST_TAKEN_COLUMNS:
                matrix = frame.take(positions, axis=1).to_numpy()
            else:
                continue
            holds = holds_of(dtype)
            columns |= {j: (holds, [column]) for j, column in zip(positions, matrix.T, strict=True)}
        rest = [j for j in range(self.n_columns) if j not in columns]
        if objects is None:
            columns.update(zip(rest, map(read_series, self._series(rest)), strict=True))
        else:
            columns |= {j: (_holds_of_plain(dtypes[j]), [objects[:, j]]) for j in rest}
        return Columns(self.names, self.n_rows, [columns[j] for j in range(self.n_columns)])

    def _series(self, positions: list[int]) -> list[Any]:
        frame, names = self._frame, self.names or ()
        if len(positions) == self.n_columns:
            return [series for _, series in frame.items()]
        # By name is twice as quick, but other labels, or one that repeats, can select a frame.
        if type(names[0]) is str and frame.columns.is_unique:
            return [frame[names[j]] for j in positions]
        return [frame.iloc[:, j] for j in positions]


def _numeric_groups(dtypes: list[Any]) -> dict[Any, list[int]]:
    """The positions of the columns of each of NumPy's numeric types."""
    groups: dict[Any, list[int]] = {}
    for j, dtype in enumerate(dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.isnative:
            groups.setdefault(dtype, []).append(j)
    return groups


def _holds_of_plain(dtype: Any) -> Holds | None:
    """What a column of this type holds, if its values lose nothing as Python objects."""
    if isinstance(dtype, np.dtype):
        return holds_of(dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        # A gap would turn integer categories into floats.
        return Holds.CATEGORIES if dtype.categories.dtype.kind == "O" else None
    return Holds.TEXT if isinstance(dtype, pd.StringDtype) else None


def read_series(series: Any) -> tuple[Holds, Sequence[Column]]:
    """What a series, an index or an extension array holds, and its chunks."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return holds_of(dtype), [series.to_numpy()]
    values = getattr(series, "array", series)
    if isinstance(dtype, pd.CategoricalDtype):
        return Holds.CATEGORIES, [Factorized(values.codes, dtype.categories.array)]
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        chunks = values.__arrow_array__()
        if exports_arrow(chunks):
            return read_column(chunks, len(values))
    if isinstance(dtype, pd.StringDtype):
        return Holds.TEXT, [_Extension(values)]
    holds = Holds.TIMES if isinstance(dtype, pd.PeriodDtype) else holds_of(dtype)
    return holds, [_Extension(values)]


class _Extension(Lazy):
    """A nullable, sparse or other extension array."""

    def converted(self, as_numbers: bool) -> Array | Coded:
        if self.values.dtype.kind not in "biuf":
            return np.asarray(self.values, object)
        if as_numbers:
            return np.asarray(self.values.to_numpy(np.float64, na_value=np.nan))
        return Factorized(*self.values.factorize()).converted(as_numbers)


def vector_chunks(vector: Any) -> Sequence[Column]:
    """Labels or weights, in a form that keeps their own type."""
    holds, chunks = read_series(vector)
    is_own_type = holds in (Holds.TIMES, Holds.OTHER) or any(type(c) is _Extension for c in chunks)
    if is_own_type and not isinstance(vector.dtype, np.dtype):
        return [Factorized(*getattr(vector, "array", vector).factorize())]
    return chunks
