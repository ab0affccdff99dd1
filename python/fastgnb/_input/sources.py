"""The one form that every container is given: named, typed columns, in batches of rows."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fastgnb._core.blocks import DenseBlock, SparseBlock, is_readable
from fastgnb._input.columns import InputColumn, gaps, values_at
from fastgnb._types import Array

# What needs converting is converted this many values at a time.
BLOCK_VALUES = 2**19
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """The settings that decide how X is read."""

    estimator_name: str
    open_features: bool  # as in river: an unknown name is a new feature, or ignored in predicting
    categorical_features: tuple[str | int, ...] | None = None
    mask_length: int | None = None  # if categorical_features was given as booleans

    @property
    def is_mixed(self) -> bool:
        """Whether features have kinds, and columns go by name in any order."""
        return self.estimator_name == "MixedNB"


@dataclass(slots=True)
class Block:
    """Some consecutive rows, in the form that the kernels read. Its memory is never reused."""

    first_row: int
    numbers: DenseBlock | SparseBlock  # `schema.n_numeric` columns, which may be none
    # int32, of shape (len(schema.levels), n_rows). A gap is -1, and an unseen level past the last.
    codes: Array | None

    def has_missing_level(self) -> bool:
        return self.codes is not None and bool(self.codes.min() < 0)


class ColumnType(enum.StrEnum):
    """What a column's type says of its values. Each member is the wording for a message."""

    SINGLES = "floats of at most 32 bits"
    NUMBERS = "numbers"
    BOOLEANS = "booleans"
    TEXT = "text"
    CATEGORIES = "categories"
    OBJECTS = "objects"
    GAPS = "only gaps"
    DURATIONS = "differences of dates or times"
    TIMES = "dates or times"
    COMPLEX = "complex numbers"
    OTHER = "values of a run-end, nested or extension type"


NUMBER_TYPES = frozenset({ColumnType.NUMBERS, ColumnType.SINGLES})
_TYPES_BY_KIND = {
    **dict.fromkeys("iuf", ColumnType.NUMBERS),
    **dict.fromkeys("UST", ColumnType.TEXT),
    "b": ColumnType.BOOLEANS,
    "O": ColumnType.OBJECTS,
    "m": ColumnType.DURATIONS,
    "M": ColumnType.TIMES,
    "c": ColumnType.COMPLEX,
}


def type_of(dtype: Any) -> ColumnType:
    """For a dtype of NumPy's, or one with the same `kind`."""
    if dtype.kind == "f" and getattr(dtype, "itemsize", 8) <= 4:
        return ColumnType.SINGLES
    if dtype.kind == "m" and str(dtype).endswith(("[Y]", "[M]")):
        return ColumnType.TIMES  # years and months have no length in seconds
    return _TYPES_BY_KIND.get(dtype.kind, ColumnType.OTHER)


def map_distinct(function: Callable[[Any], _T], types: Sequence[Any]) -> list[_T]:
    """`map`, with one call for each distinct type: a wide table has few."""
    results = {kind: function(kind) for kind in set(types)}
    if len(results) == 1:
        return [*results.values()] * len(types)
    return list(map(results.__getitem__, types))


# What gives the blocks, and whether all columns are float32.
InPlace: TypeAlias = tuple[Callable[[], Iterable[Block]], bool]


def one_block(numbers: DenseBlock | SparseBlock, is_float32: bool) -> InPlace:
    blocks = [Block(0, numbers, None)] if len(numbers) else []
    return blocks.copy, is_float32


class Source:
    """A table, or a vector as one column. A reader sets the two attributes and defines `columns`.

    The other methods follow from that. It overrides those that its container does more cheaply.
    """

    names: tuple[Any, ...] | None
    shape: tuple[Any, ...]  # a stream has None for its rows

    def columns(self) -> Columns:
        """All rows, in memory."""
        raise NotImplementedError

    def types(self) -> Sequence[ColumnType]:
        return self.columns().types()

    def has_only_numbers(self) -> bool:
        """Whether the types say so. A reader may answer False where finding out is slow."""
        return NUMBER_TYPES.issuperset(self.types())

    def batches(self) -> Iterable[Sequence[InputColumn]]:
        """The columns, for one batch of rows after another. No batch is empty."""
        return self.columns().batches()

    def in_place(self) -> InPlace | None:
        """All columns as numbers, if the kernels can read them with next to no conversion."""
        return None

    def select(self, positions: Sequence[int]) -> Source:
        return self.columns().select(positions)

    def split(self, taken: list[int], others: list[int]) -> tuple[Any, list[Any]]:
        """The other columns as an X, and the taken ones as vectors.

        A reader keeps the container's own types if it can, as users' subclasses may be given them.
        """
        return self.columns().split(taken, others)

    def as_column(self) -> tuple[ColumnType, InputColumn]:
        """A vector's type and values."""
        vector = self.columns()
        return vector.types()[0], vector.values[0]

    def as_row(self) -> Source | list[Any]:
        """A vector as a table of one row, or else as its values."""
        return values_at(self.as_column()[1], np.arange(self.shape[0]))

    def names_at(self, positions: Sequence[int]) -> tuple[Any, ...] | None:
        return self.names and tuple(map(self.names.__getitem__, positions))


class Columns(Source):
    """Whole columns in memory."""

    def __init__(
        self,
        names: tuple[Any, ...] | None,
        shape: tuple[Any, ...],
        types: Sequence[ColumnType],
        values: Sequence[Any],
    ) -> None:
        self.names, self.shape, self._types, self.values = names, shape, types, values

    @staticmethod
    def vector(kind: ColumnType, column: InputColumn) -> Columns:
        return Columns(None, (len(column),), [kind], [column])

    def columns(self) -> Columns:
        return self

    def types(self) -> Sequence[ColumnType]:
        return self._types

    def batches(self) -> Iterable[Sequence[InputColumn]]:
        return [self.values] if self.shape[0] != 0 else []

    def in_place(self) -> InPlace | None:
        if not all(map(is_readable, self.values)):
            return None
        return one_block(DenseBlock(list(self.values)), set(self._types) == {ColumnType.SINGLES})

    def select(self, positions: Sequence[int]) -> Columns:
        types, values = [self._types[j] for j in positions], [self.values[j] for j in positions]
        return Columns(self.names_at(positions), (self.shape[0], len(positions)), types, values)

    def split(self, taken: list[int], others: list[int]) -> tuple[Any, list[Any]]:
        return self.select(others), [Columns.vector(self._types[j], self.values[j]) for j in taken]


class WithGaps(Source):
    """Another source's columns under the given names. Those that it lacks hold only gaps."""

    def __init__(self, source: Source, names: tuple[Any, ...]) -> None:
        self.names, self.shape, self._source = names, (source.shape[0], len(names)), source

    def _lined_up(self, items: Sequence[_T], gap: _T) -> list[_T]:
        by_name = dict(zip(self._source.names or (), items, strict=True))
        return [by_name.get(name, gap) for name in self.names or ()]

    def types(self) -> Sequence[ColumnType]:
        return self._lined_up(self._source.types(), ColumnType.GAPS)

    def batches(self) -> Iterator[Sequence[InputColumn]]:
        for batch in self._source.batches():
            yield self._lined_up(batch, gaps(len(batch[0])))


def row_slices(n_rows: int, n_columns: int, least_rows: int = 1) -> list[slice]:
    step = max(least_rows, BLOCK_VALUES // max(n_columns, 1))
    return [slice(start, start + step) for start in range(0, n_rows, step)]
