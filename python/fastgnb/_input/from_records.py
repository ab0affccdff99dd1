"""Reading a sequence of dicts or records, each by its names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

from fastgnb._core.rows import Schema, as_dict, values_by_name
from fastgnb._input.contract import Rules
from fastgnb._input.names import names_error, row_features
from fastgnb._input.sources import Holds, Source, row_slices


class RowsWithout(Sequence[Any]):
    """A view of records that leaves some of their fields out."""

    def __init__(self, rows: Sequence[Any], names: tuple[str, ...]) -> None:
        self.rows, self.names = rows, names

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return RowsWithout(self.rows[index], self.names)
        return self.values_of(self.rows[index], ())

    def values_of(self, row: Any, wanted: tuple[Any, ...]) -> dict[Any, Any]:
        values = values_of(row, wanted + self.names).copy()
        for name in self.names:
            values.pop(name, None)
        return values


class Records(Source):
    """Rows with names, as columns in the model's order. Its batches are transposed arrays."""

    is_matched = True

    def __init__(self, rows: Sequence[Any], known: Schema | None, rules: Rules) -> None:
        self._rows, self._is_open = rows, rules.open_features
        self._wanted = (known and known.names) or ()
        needs_all = not self._wanted or rules.open_features
        given = dict.fromkeys(chain.from_iterable(islice(self._dicts(), None if needs_all else 1)))
        if None in given and None not in self._wanted:
            self._refuse_surplus()
        self._keys = row_features(tuple(given), known, rules)
        self.n_rows, self.n_columns = len(rows), len(self._keys)
        self.names = self._keys

    def _dicts(self) -> Iterator[dict[Any, Any]]:
        if isinstance(self._rows, RowsWithout):
            return map(self._rows.values_of, self._rows.rows, repeat(self._wanted))
        return map(values_of, self._rows, repeat(self._wanted))

    def _refuse_surplus(self) -> None:
        """csv.DictReader lists the values past the header's end under the key None."""
        for row, values in enumerate(self._dicts()):
            if isinstance(values.get(None), list):
                raise ValueError(f"Row {row} of X has more values than its header has names.")

    def holds(self) -> Sequence[Holds]:
        return [Holds.OBJECTS] * self.n_columns

    def objects(self, position: int) -> Iterable[object]:
        return (values.get(self._keys[position]) for values in self._dicts())

    def batches(self, positions: Sequence[int]) -> Iterator[Any]:
        rows = self._dicts()
        # A record's dict takes several times the room of its values.
        for part in row_slices(len(self._rows), 8 * self.n_columns):
            dicts = list(islice(rows, part.stop - part.start))
            matrix, doubtful = values_by_name(dicts, self._keys)
            if doubtful is not None and not self._is_open:
                raise names_error(self._keys, dicts[doubtful])
            yield matrix if positions == range(self.n_columns) else matrix[list(positions)]


def values_of(row: Any, wanted: tuple[Any, ...]) -> dict[Any, Any]:
    values = as_dict(row, wanted)
    if values is None:
        raise ValueError(
            f"Some rows of X carry feature names, but one is a plain {type(row).__name__}."
        )
    return values
