"""Reading whatever follows Arrow's PyCapsule protocol: pyarrow, DuckDB, nanoarrow and others."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import lru_cache, partial
from typing import Any

from fastgnb._core.arrow import ArrowColumn, ArrowStream, ArrowType
from fastgnb._core.values import is_instance
from fastgnb._input.columns import InputColumn, gaps, joined
from fastgnb._input.sources import (
    BLOCK_VALUES,
    Block,
    Columns,
    ColumnType,
    InPlace,
    Source,
    map_distinct,
)

_TYPES_BY_FORMAT = {
    **dict.fromkeys("fe", ColumnType.SINGLES),
    "b": ColumnType.BOOLEANS,
    "n": ColumnType.GAPS,
}


@lru_cache
def type_of_arrow(kind: ArrowType) -> ColumnType:
    if (kind.dictionary or kind).format.startswith("t"):
        return ColumnType.DURATIONS if kind.is_numeric else ColumnType.TIMES
    if not (kind.is_numeric or kind.is_text):
        return ColumnType.OTHER
    if kind.dictionary is not None:
        return ColumnType.CATEGORIES
    return (
        ColumnType.TEXT if kind.is_text else _TYPES_BY_FORMAT.get(kind.format, ColumnType.NUMBERS)
    )


def read_column(stream: ArrowStream) -> tuple[ColumnType, InputColumn]:
    """All of an exported column."""
    if stream.names is not None:
        return ColumnType.OTHER, gaps(sum(len(batch[0]) for batch in stream if batch))
    return type_of_arrow(stream.types[0]), joined([chunk for (chunk,) in stream])


class ArrowTable(Source):
    """A stream of batches, of which only a few are held. `export` opens a new one.

    `first` is open already, and gives the names and types. If `is_whole`, it has the rows too.
    """

    def __init__(
        self,
        export: Callable[[], ArrowStream],
        first: ArrowStream,
        n_rows: int | None,
        is_whole: bool = True,
    ) -> None:
        self.names, self.shape = first.names, (n_rows, len(first.types))
        self._export, self._unread = export, [first] if is_whole else []
        self._types, self._positions = first.types, range(len(first.types))

    def _open(self) -> ArrowStream:
        return self._unread.pop() if self._unread else self._export()

    def types(self) -> Sequence[ColumnType]:
        return map_distinct(type_of_arrow, [self._types[j] for j in self._positions])

    def select(self, positions: Sequence[int]) -> Source:
        some: Any = copy(self)
        some.names, some.shape = self.names_at(positions), (self.shape[0], len(positions))
        some._positions = [self._positions[j] for j in positions]
        return some  # type: ignore[no-any-return]

    def in_place(self) -> InPlace | None:
        types = set(self._types)
        if not (isinstance(self._positions, range) and all(kind.is_readable for kind in types)):
            return None
        return self._blocks, [kind.format for kind in types] == ["f"]

    def _blocks(self) -> Iterator[Block]:
        first_row = 0
        for numbers in iter(self._open().next_block, None):
            yield Block(first_row, numbers, None)
            first_row += len(numbers)

    def parts(self, n_values: int) -> Iterator[Columns]:
        """The stream as tables of so many values, or one batch more. The last may be empty."""
        held, n_rows = [], 0
        for batch in self._open():
            held.append(batch)
            n_rows += len(batch[0])
            if n_rows * len(batch) >= n_values:
                yield self._joined(held, n_rows)
                held, n_rows = [], 0
        yield self._joined(held, n_rows)

    def _joined(self, batches: list[list[ArrowColumn]], n_rows: int) -> Columns:
        columns = [joined([batch[j] for batch in batches]) for j in self._positions]
        return Columns(self.names, (n_rows, len(columns)), self.types(), columns)

    def columns(self) -> Columns:
        (whole,) = self.parts(sys.maxsize)
        return whole

    def split(self, taken: list[int], others: list[int]) -> tuple[Any, list[Any]]:
        rest, vectors = super().split(taken, others)
        if rest.shape[0] > 0:
            # The rows are in memory now, but callers must still see that the user's X is a stream.
            rest.shape = self.shape[0], len(others)
        return rest, vectors

    def batches(self) -> Iterator[Sequence[InputColumn]]:
        for part in self.parts(4 * BLOCK_VALUES):
            yield from part.batches()


class _PyarrowTable(ArrowTable):
    def __init__(self, table: Any) -> None:
        super().__init__(partial(ArrowStream, table), ArrowStream(table), len(table))
        self._table = table

    def parts(self, n_values: int) -> Iterator[Columns]:
        """All of it. A table's own stream cuts each column at every other's chunks."""
        first = next(iter(self._open()), None)
        if first is not None and len(first[0]) == self.shape[0]:
            return iter([self._joined([first], self.shape[0])])
        columns = list(map(self._table.column, self._positions))
        if not hasattr(columns[0], "__arrow_c_stream__"):  # a record batch, or an old version
            return super().parts(n_values)
        values = [read_column(ArrowStream(column))[1] for column in columns]
        return iter([Columns(self.names, self.shape, self.types(), values)])

    def split(self, taken: list[int], others: list[int]) -> tuple[Any, list[Any]]:
        return self._table.select(others), list(map(self._table.column, taken))


def read_arrow(data: Any) -> Source:
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return _PyarrowTable(data)
    stream = ArrowStream(data)
    if stream.names is None:
        return Columns.vector(*read_column(stream))
    is_array = is_instance(data, "pyarrow", "Array", "ChunkedArray")
    return ArrowTable(partial(ArrowStream, data), stream, len(data) if is_array else None)


class _MarkedQuery(ArrowTable):
    """A query whose export ends in a row that marks the end, with a column that says which."""

    def in_place(self) -> None:
        return None

    def _open(self) -> Any:
        has_ended = False
        for *batch, is_end in self._export():
            has_ended = is_end.value_at(len(is_end) - 1)
            if n_rows := len(is_end) - has_ended:
                yield [column[:n_rows] for column in batch]
        if not has_ended:
            raise ValueError(
                "The DuckDB query ended before its last row. DuckDB 1.5 cuts a query short when "
                "another statement runs on its connection. Give each thread its own cursor(), "
                "or upgrade DuckDB."
            )


def read_relation(relation: Any) -> Source:
    """A DuckDB query. It runs only when its rows are asked for."""
    # Earlier versions hold the result whole, and later ones refuse the other statement.
    is_marked = sys.modules["duckdb"].__version__.startswith("1.5.")

    def export() -> ArrowStream:
        if not is_marked:
            # Older versions export a relation only once, so each reading gets a new one.
            return _relation_stream(relation.project("*"))
        end = relation.limit(0).aggregate("null, " * len(relation.types) + "count(*) = 0")
        return _relation_stream(relation.project("*, false").union(end))

    table = _MarkedQuery if is_marked else ArrowTable
    return table(export, _relation_stream(relation.limit(0)), None, is_whole=False)


def _relation_stream(relation: Any) -> ArrowStream:
    stream = ArrowStream(relation)
    # DuckDB exports these as signed decimals, so the upper half would be read as negative.
    for j, kind in enumerate(relation.types):
        if stream.types[j].format.startswith("d:") and str(kind) == "UHUGEINT":
            stream.types[j] = ArrowType("d:38,0", is_unsigned=True)
    return stream
