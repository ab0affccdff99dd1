"""The one form that every library's reader gives X: named, typed columns, in batches of rows."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fastgnb._core.blocks import DenseBlock, SparseBlock
from fastgnb._input.columns import Column, Lazy
from fastgnb._types import Array

# What needs converting is converted this many values at a time.
BLOCK_VALUES = 2**19
# Blocks of numbers, and whether all columns are float32.
InPlace: TypeAlias = tuple[Iterable[DenseBlock | SparseBlock], bool]
_T = TypeVar("_T")


class Holds(enum.StrEnum):
    """What a column's type says of its values. Each value is the wording for a message."""

    SINGLES = "floats of at most 32 bits"
    NUMBERS = "numbers"
    BOOLEANS = "booleans"
    TEXT = "text"
    CATEGORIES = "categories"
    OBJECTS = "objects"
    GAPS = "only gaps"
    TIMES = "dates or times"
    COMPLEX = "complex numbers"
    OTHER = "values of a run-end, nested or extension type"


_HOLDS_BY_KIND = {
    **dict.fromkeys("iuf", Holds.NUMBERS),
    **dict.fromkeys("UST", Holds.TEXT),
    **dict.fromkeys("Mm", Holds.TIMES),
    "b": Holds.BOOLEANS,
    "O": Holds.OBJECTS,
    "c": Holds.COMPLEX,
}


def holds_of(dtype: Any) -> Holds:
    """For a dtype of NumPy's, or one with the same `kind`."""
    return Holds.SINGLES if is_single(dtype) else _HOLDS_BY_KIND.get(dtype.kind, Holds.OTHER)


def is_single(dtype: Any) -> bool:
    return dtype.kind == "f" and getattr(dtype, "itemsize", 8) <= 4


def map_distinct(function: Callable[[Any], _T], types: Sequence[Any]) -> list[_T]:
    """`map`, with one call for each distinct type: a wide table has few."""
    results = {kind: function(kind) for kind in set(types)}
    if len(results) == 1:
        return [*results.values()] * len(types)
    return list(map(results.__getitem__, types))


class Source:
    """A table. A reader sets the three attributes, and defines `holds` and `batches`."""

    names: tuple[Any, ...] | None
    n_rows: int | None  # None for a stream
    n_columns: int
    is_matched = False  # whether the reader has put the columns in the model's order itself

    def holds(self) -> Sequence[Holds]:
        """What each column's type says."""
        raise NotImplementedError

    def batches(self, positions: Sequence[int]) -> Iterable[Sequence[Column]]:
        """These columns, for one run of rows after another. No run is empty."""
        raise NotImplementedError

    def in_place(self) -> InPlace | None:
        """All columns as numbers, if the kernels can read them with next to no conversion."""
        return None

    def objects(self, position: int) -> Iterable[object]:
        """The values of a column that holds OBJECTS."""
        for (column,) in self.batches([position]):
            for rows in row_slices(len(column), 1):
                part: Any = column[rows]
                part = part.converted(as_numbers=False) if isinstance(part, Lazy) else part
                yield from part


class Columns(Source):
    """Columns that are each in chunks of their own. In a table with rows, no chunk is empty."""

    def __init__(
        self,
        names: tuple[Any, ...] | None,
        n_rows: int | None,
        columns: Sequence[tuple[Holds, Sequence[Column]]],
    ) -> None:
        self.names, self.n_rows, self.n_columns = names, n_rows, len(columns)
        self._columns = columns

    def holds(self) -> Sequence[Holds]:
        return [holds for holds, _ in self._columns]

    def batches(self, positions: Sequence[int]) -> Iterator[Sequence[Column]]:
        columns = [self._columns[j][1] for j in positions]
        if self.n_rows != 0 and set(map(len, columns)) == {1}:
            yield [chunks[0] for chunks in columns]
            return
        pending = [list(reversed(chunks)) for chunks in columns]
        while self.n_rows != 0 and pending[0]:
            heads = [chunks.pop() for chunks in pending]
            n_rows = min(map(len, heads))
            for j, head in enumerate(heads):
                if len(head) > n_rows:
                    pending[j].append(head[n_rows:])
                    heads[j] = head[:n_rows]
            yield heads


class Frame(Source):
    """A source whose columns are costly to reach, and often not needed: `in_place` may do."""

    _opened: Source | None = None

    def open_columns(self) -> Source:
        raise NotImplementedError

    def columns(self) -> Source:
        self._opened = self._opened or self.open_columns()
        return self._opened

    def holds(self) -> Sequence[Holds]:
        return self.columns().holds()

    def batches(self, positions: Sequence[int]) -> Iterable[Sequence[Column]]:
        return self.columns().batches(positions)


class Selection(Source):
    """Some columns of another source. A position of None is a column of gaps."""

    def __init__(
        self, source: Source, names: tuple[Any, ...] | None, positions: Sequence[int | None]
    ) -> None:
        self.names, self.n_rows, self.n_columns = names, source.n_rows, len(positions)
        self._source, self._positions = source, positions

    def holds(self) -> Sequence[Holds]:
        holds = self._source.holds()
        return [Holds.GAPS if at is None else holds[at] for at in self._positions]

    def batches(self, positions: Sequence[int]) -> Iterator[Sequence[Column]]:
        wanted = [self._positions[j] for j in positions]
        for batch in self._source.batches([at for at in wanted if at is not None] or [0]):
            present = iter(batch)
            yield [gaps(len(batch[0])) if at is None else next(present) for at in wanted]


def gaps(n_rows: int) -> Array:
    return np.ndarray(n_rows, np.float64, np.array(np.nan), strides=(0,))


def row_slices(n_rows: int, n_columns: int, least_rows: int = 1) -> Iterator[slice]:
    step = max(least_rows, BLOCK_VALUES // max(n_columns, 1))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def check_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) > 2:
        raise ValueError(f"Found array with dim {len(shape)}, but X must have 2 dimensions.")
    if len(shape) < 2:
        raise ValueError(
            f"Expected 2D array, got {'1D' if shape else 'scalar'} array instead. "
            "Reshape your data with X.reshape(-1, 1) if it has one feature, "
            "or X.reshape(1, -1) if it is one row."
        )


def check_not_empty(n_rows: int | None, n_features: int) -> None:
    if n_rows == 0 or n_features == 0:
        raise ValueError(
            f"Found array with 0 {'sample' if n_rows == 0 else 'feature'}(s) "
            f"(shape={(n_rows, n_features)}) while a minimum of 1 is required."
        )
