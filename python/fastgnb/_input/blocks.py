"""From a source's columns to blocks of numbers and codes, and the errors for those that fail."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastgnb._core import values
from fastgnb._core.blocks import DenseBlock, SparseBlock, is_readable
from fastgnb._core.rows import LEAST_UNSEEN_ROWS, LEVEL, NUMBER, UNDECIDED, Schema
from fastgnb._core.values import Levels, as_level, is_time, plain, shown
from fastgnb._input.columns import InputColumn, NotNumbers, Numbered, as_float64, as_numbers, gaps
from fastgnb._input.sources import BLOCK_VALUES, Block, ColumnType, Source, row_slices
from fastgnb._input.spellings import is_number_text, warn_of_unseen
from fastgnb._types import Array

# Slicing a column takes microseconds, so a block needs enough rows to be worth it.
LEAST_BLOCK_ROWS = 256
_UNUSABLE = {ColumnType.TIMES, ColumnType.COMPLEX, ColumnType.OTHER}
# Copied rows are padded to whole vectors, by fewer columns than this.
_PADDING = 8
# A message names at most this many bad columns.
_MOST_NAMED = 100
# What one block is made from: the number of its first row, and each column's part.
_Piece: TypeAlias = tuple[int, Sequence[InputColumn]]


def check_types(source: Source, schema: Schema) -> bool:
    """Raise for a column of an unusable type. Returns whether all numeric ones are float32."""
    types = source.types()
    if _unusable_types(types, schema):
        with closing(_pieces(source, schema)) as pieces:
            raise _columns_error(source, schema, pieces)
    if not schema.has_only_numbers:
        types = [each for kind, each in zip(schema.kinds, types, strict=True) if kind == NUMBER]
    return set(types) == {ColumnType.SINGLES}


def _unusable_types(types: Sequence[ColumnType], schema: Schema) -> list[int]:
    # scikit-learn would count a duration in its own unit, so GaussianNB takes none.
    unusable = _UNUSABLE if schema.is_mixed else {*_UNUSABLE, ColumnType.DURATIONS}
    if unusable.isdisjoint(types):
        return []
    return [j for j, kind in enumerate(schema.kinds) if types[j] in unusable and kind != UNDECIDED]


def make_blocks(source: Source, schema: Schema, learning: bool) -> Iterator[Block]:
    # A traceback must not keep a database's result open.
    with closing(_pieces(source, schema)) as pieces:
        for piece in pieces:
            try:
                block = _as_block(*piece, schema, learning)
            except NotNumbers:
                raise _columns_error(source, schema, chain([piece], pieces)) from None
            yield block


def _pieces(source: Source, schema: Schema) -> Generator[_Piece]:
    first_row = 0
    for batch in source.batches():
        for columns in _cut(batch, len(schema.levels)):
            yield first_row, columns
            first_row += len(columns[0])


def _cut(batch: Sequence[InputColumn], n_categorical: int) -> Iterable[Sequence[InputColumn]]:
    """The batch in parts, such that what has to be converted stays small."""
    n_rows = len(batch[0])
    if n_rows <= LEAST_BLOCK_ROWS or isinstance(batch, np.ndarray):
        return [batch]
    n_converted = max(len(batch) - sum(map(is_readable, batch)), n_categorical)
    # A categorical column counts half, as its codes take half the room of doubles.
    n_converted -= n_categorical // 2
    if n_converted == 0 or len(slices := row_slices(n_rows, n_converted, LEAST_BLOCK_ROWS)) == 1:
        return [batch]
    return ([column[rows] for column in batch] for rows in slices)


def _as_block(first_row: int, columns: Sequence[Any], schema: Schema, learning: bool) -> Block:
    if schema.has_only_numbers and (matrix := _as_matrix(columns)) is not None:
        return Block(first_row, DenseBlock(matrix), None)
    n_rows = len(columns[0])
    numbers: list[Any] = []
    categorical = []
    for kind, column in zip(schema.kinds, columns, strict=True):
        if kind == LEVEL:
            categorical.append(column)
        elif kind == UNDECIDED:
            numbers.append(gaps(n_rows))
        else:
            numbers.append(column if is_readable(column) else as_numbers(column, schema.is_mixed))
    codes = None
    if categorical:
        numbered = Numbered(categorical)
        has_many_rows = first_row == 0 and n_rows >= LEAST_UNSEEN_ROWS
        codes = numbered.finish(_encode(schema.levels, numbered, learning, has_many_rows))
    return Block(first_row, DenseBlock(numbers or np.empty((n_rows, 0))), codes)


def _as_matrix(columns: Sequence[Any]) -> Array | None:
    """A transposed array as plain numbers, without a Python call for each column."""
    if not isinstance(columns, np.ndarray) or columns.dtype.kind not in "biufO":
        return None
    if columns.dtype.kind != "O":
        return as_float64(columns.T)
    numbers, others = values.read_numbers(columns.T)
    return None if others else numbers.reshape(columns.T.shape)


def _encode(
    all_levels: Sequence[Levels], numbered: Numbered, learning: bool, has_many_rows: bool
) -> list[list[int]]:
    """Each column's code for each of its distinct values. An error covers all bad columns."""
    found, errors = [], {}
    for j, levels in enumerate(all_levels):
        try:
            found.append(levels.encode(distinct := numbered.distinct(j), learning))
        except ValueError as error:
            errors[j] = str(error)
            continue
        if not learning:
            warn_of_unseen(levels, distinct, found[-1], has_many_rows)
    if errors:
        raise ValueError(_listed(errors, "\n"))
    return found


def count_levels(source: Source, schema: Schema) -> int:
    """Count all levels by their hashes, in a twentieth of the memory. Raises past the limit."""
    total = 0
    for j in schema.categorical.tolist() if source.shape[0] else ():
        name, hashes = schema.name_of(j), []
        for _, columns in _pieces(source, schema):
            levels = (as_level(value, name) for value in Numbered([columns[j]]).distinct(0))
            hashes.append(
                np.fromiter((hash(each) for each in levels if each is not None), np.int64)
            )
        ordered = np.concatenate(hashes)
        ordered.sort()
        n_levels = len(ordered) - np.count_nonzero(ordered[1:] == ordered[:-1])
        if n_levels > values.MOST_LEVELS:
            raise values.too_many_levels(name)
        total += int(n_levels)
    return total


class _Fault(NamedTuple):
    """Why a column cannot be read: its type, or else a value in it."""

    what: str
    value: object = None


def _columns_error(source: Source, schema: Schema, pieces: Iterable[_Piece]) -> Exception:
    """Name every column that has values of the wrong type, so that one attempt shows them all."""
    faults = _find_faults(source, schema, pieces)
    convertible = {j: each.what for j, each in faults.items() if is_number_text(each.value)}
    others = {j: each.what for j, each in faults.items() if j not in convertible}
    found = [faults[j].value for j in others]
    sentences = []
    if ColumnType.COMPLEX in [source.types()[j] for j in others]:
        sentences.append("Complex data not supported.")
    if others:
        those, them = ("that column", "it") if len(others) == 1 else ("those columns", "them")
        sentences.append(f"X has {_listed(others)}. Encode {those} as numbers, or drop {them}.")
    if not schema.is_mixed and any(isinstance(value, str | bytes) for value in found):
        sentences.append("MixedNB learns from text as it is.")
    if convertible:
        sentences.append(
            f"X has {_listed(convertible)}. Where all of a column's text is numbers, as there, "
            "convert the column to numbers."
        )
    if any(value is not None and _described(value) is None for value in found):
        # scikit-learn's error and words.
        return TypeError(" ".join([*sentences, "Each argument must be a string or a real number."]))
    return ValueError(" ".join(sentences))


def _find_faults(source: Source, schema: Schema, pieces: Iterable[_Piece]) -> dict[int, _Fault]:
    types = source.types()
    faults = {
        j: _Fault(f"{types[j]} in column {schema.name_of(j)!r}")
        for j in _unusable_types(types, schema)
    }
    searched = [j for j, kind in enumerate(schema.kinds) if kind == NUMBER and j not in faults]
    for first_row, columns in pieces:
        for j in searched:
            try:
                as_numbers(columns[j], schema.is_mixed)
            except NotNumbers as error:
                row, value = min(error.found, key=lambda each: (is_number_text(each[1]), each[0]))
                what = _described(value := plain(value)) or f"a {type(value).__name__}"
                if j not in faults or not is_number_text(value):
                    place = f"column {schema.name_of(j)!r}, row {first_row + row}"
                    faults[j] = _Fault(f"{what} in {place}", value)
        # After text such as "1.5", look further: some odd value made the whole column text.
        searched = [j for j in searched if j not in faults or is_number_text(faults[j].value)]
        if source.shape[0] is None and faults.keys().isdisjoint(searched):
            break  # a stream may be endless
    return faults


def _described(value: object) -> str | None:
    if isinstance(value, str | bytes):
        return f"the text {shown(value)}"
    if is_time(value):
        return "a date or time"
    return "a complex number" if isinstance(value, complex) else None


def _listed(by_column: dict[int, str], separator: str = "; ") -> str:
    items = [by_column[j] for j in sorted(by_column)]
    if len(items) > _MOST_NAMED:
        items[_MOST_NAMED:] = [f"and {len(items) - _MOST_NAMED:,} more"]
    return separator.join(items)


def bad_value_error(
    block: Block, schema: Schema, skip_gaps: bool, may_ignore_advice: str
) -> ValueError:
    """Say why a kernel refused a block: gaps, with the given advice; infinity; or huge values."""
    numeric = schema.numeric.tolist()
    # By feature: its first bad value's row, and the value.
    bad = {numeric[j]: found for j, found in _bad_numbers(block.numbers, skip_gaps).items()}
    if not skip_gaps and block.codes is not None:
        for j, is_gap in zip(schema.categorical.tolist(), block.codes < 0, strict=True):
            if is_gap.any():
                bad[j] = int(is_gap.argmax()), np.nan
    if not bad:
        return ValueError(
            "X has values too large for a variance (over 1e150): rescale the features."
        )
    first = min(bad, key=lambda j: (bad[j][0], j))
    row, value = bad.pop(first)
    place = f"in column {schema.name_of(first)!r}, row {block.first_row + row}."
    if bad:
        others = _listed({j: repr(schema.name_of(j)) for j in bad}, ", ")
        place += f" Other columns with values that cannot be used: {others}."
    if np.isnan(value):
        return ValueError(
            f"Input X contains NaN or a missing value (null, masked or absent) {place} "
            + may_ignore_advice
        )
    return ValueError(f"Input X contains infinity or a value too large for float64 {place}")


def _bad_numbers(
    numbers: DenseBlock | SparseBlock, skip_gaps: bool
) -> dict[int, tuple[int, float]]:
    """For each column that has a bad value, the first one's row, and the value."""

    def are_bad(values: Array) -> Array:
        return np.isinf(values) if skip_gaps else ~np.isfinite(values)

    found: dict[int, tuple[int, float]] = {}
    if isinstance(numbers, SparseBlock):
        for at in np.flatnonzero(are_bad(numbers.values))[:BLOCK_VALUES].tolist():
            if (j := int(numbers.columns[at])) not in found:
                found[j] = int(numbers.starts.searchsorted(at, "right")) - 1, numbers.values[at]
        return found
    n_columns = numbers.n_features
    for rows in row_slices(len(numbers) if n_columns else 0, n_columns + _PADDING):
        is_bad = are_bad(part := numbers.rows(rows.start, rows.stop))
        for j in np.flatnonzero(is_bad.any(axis=0)).tolist():
            row = int(is_bad[:, j].argmax())
            found.setdefault(j, (rows.start + row, part[row, j]))
    return found
