"""Reading whatever follows Arrow's PyCapsule protocol: pyarrow, DuckDB, nanoarrow and others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from fastgnb._core.arrow import ArrowColumn, ArrowStream, ArrowType
from fastgnb._core.blocks import DenseBlock
from fastgnb._input.columns import Column
from fastgnb._input.from_numpy import read_array_like
from fastgnb._input.libraries import is_in_memory, is_instance
from fastgnb._input.sources import (
    Columns,
    Holds,
    InPlace,
    Source,
    check_dimensions,
    gaps,
    map_distinct,
)

# Enough that learning a part takes longer than merging its model: 32 MB of doubles.
PART_VALUES = 2**22
# Up to this many rows, pyarrow copies a column into a matrix faster than it exports the column.
SHORT_TABLE = 128
# The copy has a fixed cost, which this many columns repay.
LEAST_COPIED_COLUMNS = 16
_UNSIGNED_128 = ArrowType("_plu128", None)
_HOLDS_BY_FORMAT = {"f": Holds.SINGLES, "e": Holds.SINGLES, "b": Holds.BOOLEANS, "n": Holds.GAPS}


def holds_of_arrow(kind: ArrowType) -> Holds:
    if not (kind.is_numeric or kind.is_text):
        return Holds.TIMES if (kind.dictionary or kind).format.startswith("t") else Holds.OTHER
    if kind.dictionary is not None:
        return Holds.CATEGORIES
    return Holds.TEXT if kind.is_text else _HOLDS_BY_FORMAT.get(kind.format, Holds.NUMBERS)


def open_stream(data: Any) -> ArrowStream:
    stream = ArrowStream(data)
    if is_instance(data, "duckdb", "DuckDBPyRelation"):
        # DuckDB exports these as signed decimals, so the upper half would be read as negative.
        for j, kind in enumerate(data.types):
            if stream.types[j].format.startswith("d:") and str(kind) == "UHUGEINT":
                stream.types[j] = _UNSIGNED_128
    return stream


def read_column(column: Any, n_rows: int) -> tuple[Holds, Sequence[Column]]:
    """What one exported column holds, and its chunks."""
    stream = ArrowStream(column)
    if stream.names is not None:
        return Holds.OTHER, [gaps(n_rows)]
    return holds_of_arrow(stream.types[0]), [chunk for (chunk,) in stream]


class ArrowTable(Source):
    """A stream of batches, of which only the current one is held."""

    def __init__(self, stream: ArrowStream, n_rows: int | None) -> None:
        self.names, self.n_rows, self.n_columns = stream.names, n_rows, len(stream.types)
        self._stream, self._types = stream, set(stream.types)

    def in_place(self) -> InPlace | None:
        if not all(kind.is_readable for kind in self._types):
            return None
        return self, [kind.format for kind in self._types] == ["f"]

    def __iter__(self) -> Iterator[DenseBlock]:
        return iter(self._open().next_block, None)

    def holds(self) -> Sequence[Holds]:
        return map_distinct(holds_of_arrow, self._stream.types)

    def batches(self, positions: Sequence[int]) -> Iterator[Sequence[ArrowColumn]]:
        if positions == range(self.n_columns):
            return self._all_columns()
        return ([batch[j] for j in positions] for batch in self._all_columns())

    def columns_of(self, batches: Sequence[Sequence[Column]], positions: Sequence[int]) -> Columns:
        """Some columns of batches that were read from this stream."""
        holds, names = self.holds(), self.names or ()
        return Columns(
            tuple(names[j] for j in positions),
            None,
            [(holds[j], [batch[j] for batch in batches]) for j in positions],
        )

    def parts(self) -> Iterator[ArrowTable]:
        """The stream as tables of a few batches each. The last may be empty."""
        held, n_values = [], 0
        for batch in self._all_columns():
            held.append(batch)
            n_values += len(batch) * len(batch[0])
            if n_values >= PART_VALUES:
                yield _Part(self._stream, held)
                held, n_values = [], 0
        yield _Part(self._stream, held)

    def _all_columns(self) -> Iterator[Sequence[ArrowColumn]]:
        return self._open()

    def _open(self) -> ArrowStream:
        return self._stream


class _Part(ArrowTable):
    """Batches that were read from a stream."""

    def __init__(self, stream: ArrowStream, held: Sequence[Sequence[ArrowColumn]]) -> None:
        super().__init__(stream, None)
        self._held = held

    def __iter__(self) -> Iterator[DenseBlock]:
        return map(DenseBlock, self._held)

    def _all_columns(self) -> Iterator[Sequence[ArrowColumn]]:
        return iter(self._held)


class _ShortTable(ArrowTable):
    """A few rows of many columns, in a table or a batch of pyarrow's."""

    def __init__(self, stream: ArrowStream, table: Any) -> None:
        super().__init__(stream, len(table))
        self._table = table

    def __iter__(self) -> Iterator[DenseBlock]:
        types = {kind.dtype for kind in self._types}
        # A tensor takes neither the null type nor booleans.
        if not types.isdisjoint({None, "?"}):
            return super().__iter__()
        matrix = self._table.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        return iter([DenseBlock(matrix)])


class Relation(ArrowTable):
    """A DuckDB query. A connection runs one at a time, so it starts only once y has been read."""

    def __init__(self, relation: Any) -> None:
        super().__init__(open_stream(relation.limit(0)), None)
        self._stream.close()
        self._relation = relation

    def _open(self) -> ArrowStream:
        # Older versions export a relation only once, so each reading gets a new one.
        return open_stream(self._relation.project("*"))


def read_arrow(X: Any) -> Source:
    stream = ArrowStream(X)
    if stream.names is None:
        if stream.types[0].is_numeric or stream.types[0].is_text:
            check_dimensions((0,))
        # A column of lists may still convert to a matrix.
        return read_array_like(X)
    if not is_in_memory(X):
        return ArrowTable(stream, None)
    is_short_and_wide = 0 < len(X) <= SHORT_TABLE and len(stream.names) >= LEAST_COPIED_COLUMNS
    if is_short_and_wide and hasattr(X, "to_tensor"):
        return _ShortTable(stream, X)
    return ArrowTable(stream, len(X))
