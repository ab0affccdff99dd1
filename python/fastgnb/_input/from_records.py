"""Reading a sequence of dicts or records, each by its names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from fastgnb._core.rows import Schema, names_in
from fastgnb._input.names import names_error
from fastgnb._input.sources import ColumnType, Source, row_slices


class Records(Sequence[Any]):
    """Records, less some of their fields."""

    def __init__(self, rows: Sequence[Any], hidden: tuple[str, ...] = ()) -> None:
        self._rows, self._hidden = rows, hidden

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Records(self._rows[index], self._hidden)
        one = Records([self._rows[index]], self._hidden)
        names = one.names(1)
        return {name: column[0] for name, column in zip(names, one.take(names)[1], strict=True)}

    def names(self, n_rows: int | None) -> tuple[Any, ...]:
        """Those in the first so many rows, or in all."""
        given: dict[Any, None] = {}
        last = None
        for i, row in enumerate(islice(self._rows, n_rows)):
            if (names := names_in(row)) is None:
                raise _no_record_error(row)
            if names != last:
                given |= dict.fromkeys(last := names)
            # csv.DictReader lists the values past the header's end under the key None.
            if None in given and isinstance(row, dict) and isinstance(row.get(None), list):
                raise ValueError(f"Row {i} of X has more values than its header has names.")
        return tuple(name for name in given if name not in self._hidden)

    def select(self, names: tuple[Any, ...], may_differ: bool) -> Source:
        """Unless `may_differ`, a row that both lacks a name and has another one is an error."""
        return _Fields(self._rows, names, self._hidden, may_differ)

    def take(self, names: tuple[str, ...]) -> tuple[Records, list[list[Any]]]:
        """The records without these fields, and each field's values."""
        taken: list[list[Any]] = [[] for _ in names]
        for batch in self.select(names, True).batches():
            for values, column in zip(taken, batch, strict=True):
                values += column.tolist()  # type: ignore[union-attr]
        return Records(self._rows, self._hidden + names), taken


class _Fields(Source):
    """Some fields of records, as columns. Its batches are transposed arrays."""

    def __init__(
        self, rows: Sequence[Any], names: tuple[Any, ...], hidden: tuple[str, ...], may_differ: bool
    ) -> None:
        self.names, self.shape = names, (len(rows), len(names))
        # Hidden fields are looked up too, so that they do not count as unknown.
        looked_up = tuple(dict.fromkeys(names + hidden))
        self._schema = Schema(len(looked_up), looked_up)
        self._rows, self._may_differ = rows, may_differ

    def types(self) -> Sequence[ColumnType]:
        return [ColumnType.OBJECTS] * self.shape[1]

    def batches(self) -> Iterator[Any]:
        remaining = iter(self._rows)
        # A row's values may each be a new object, which takes several times a number's room.
        for part in row_slices(self.shape[0], 8 * self.shape[1]):
            rows = list(islice(remaining, part.stop - part.start))
            matrix, plain, misspelt = self._schema.objects_in(rows)
            if plain is not None:
                raise _no_record_error(rows[plain])
            if misspelt is not None and not self._may_differ:
                raise names_error(self._schema.names or (), names_in(rows[misspelt]) or ())
            yield matrix.T[: self.shape[1]]


def _no_record_error(row: object) -> ValueError:
    return ValueError(
        f"Some rows of X carry feature names, but one is a plain {type(row).__name__}."
    )
