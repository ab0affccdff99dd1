"""From a source's batches of columns to blocks of numbers and codes."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from fastgnb._core.blocks import ColumnView, DenseBlock, SparseBlock, is_readable
from fastgnb._core.rows import LEVEL, NUMBER, UNDECIDED, Schema
from fastgnb._core.values import Levels, read_numbers
from fastgnb._input.columns import Column, Numbered, TextFound, as_float64, as_numbers
from fastgnb._input.contract import Block
from fastgnb._input.sources import Holds, Source, gaps, row_slices
from fastgnb._input.values import is_number_text, shown, unusable
from fastgnb._types import Array

# Slicing a column takes microseconds, so a block needs enough rows to be worth it.
LEAST_BLOCK_ROWS = 256
_UNUSABLE = {Holds.TIMES, Holds.COMPLEX, Holds.OTHER}


def check_types(source: Source, schema: Schema) -> bool:
    """Refuse columns that no feature can be read from. Say if the numeric ones are all float32."""
    holds: Sequence[Holds] = source.holds()
    kinds = schema.kinds or (NUMBER,) * schema.n_features
    if not _UNUSABLE.isdisjoint(holds):
        for j, (kind, held) in enumerate(zip(kinds, holds, strict=True)):
            if held is Holds.COMPLEX and kind != UNDECIDED:
                name = schema.name_of(j)
                raise ValueError(f"Complex data not supported: column {name!r} of X is complex.")
            if held in _UNUSABLE and kind != UNDECIDED:
                raise unusable(schema.name_of(j), held)
    if not schema.has_only_numbers:
        holds = [held for kind, held in zip(kinds, holds, strict=True) if kind == NUMBER]
    return set(holds) == {Holds.SINGLES}


def as_blocks(parts: Iterable[DenseBlock | SparseBlock]) -> Iterator[Block]:
    first_row = 0
    for numbers in parts:
        if n_rows := len(numbers):
            yield Block(first_row, numbers, None)
            first_row += n_rows


def make_blocks(source: Source, schema: Schema, learning: bool) -> Iterator[Block]:
    runs = _runs(source, schema)
    try:
        for first_row, columns in runs:
            try:
                block = _as_block(first_row, columns, schema, learning)
            except TextFound as found:
                rest = chain([(first_row, columns)], runs)
                raise _text_error(schema, found.feature, rest) from None
            yield block
    finally:
        # A traceback must not keep a database's result open.
        runs.close()


def _as_block(first_row: int, columns: Sequence[Any], schema: Schema, learning: bool) -> Block:
    if schema.has_only_numbers and (whole := _all_at_once(columns)) is not None:
        return Block(first_row, whole, None)
    n_rows = len(columns[0])
    numbers: list[Array | ColumnView] = []
    categorical = []
    for j, kind in enumerate(schema.kinds or (NUMBER,) * schema.n_features):
        if kind == LEVEL:
            categorical.append(columns[j])
        elif kind == UNDECIDED:
            numbers.append(gaps(n_rows))
        elif is_readable(columns[j]):
            numbers.append(columns[j])
        else:
            try:
                numbers.append(as_numbers(columns[j], schema.name_of(j), first_row))
            except TextFound as found:
                found.feature = j
                raise
    codes = _codes(categorical, schema.levels, learning) if categorical else None
    return Block(first_row, DenseBlock(numbers or np.empty((n_rows, 0))), codes)


def _runs(source: Source, schema: Schema) -> Generator[tuple[int, Sequence[Column]]]:
    """Each run's first row and its columns."""
    first_row = 0
    for batch in source.batches(range(schema.n_features)):
        for columns in _cut(batch, len(schema.levels)):
            yield first_row, columns
            first_row += len(columns[0])


def _cut(batch: Sequence[Column], n_categorical: int) -> Iterable[Sequence[Column]]:
    """The batch in parts, such that what has to be converted stays small."""
    n_rows = len(batch[0])
    if n_rows <= LEAST_BLOCK_ROWS or isinstance(batch, np.ndarray):
        return [batch]
    n_converted = max(len(batch) - sum(map(is_readable, batch)), n_categorical)
    # A code takes half the room of a number.
    n_converted -= n_categorical // 2
    if n_converted == 0:
        return [batch]
    slices = row_slices(n_rows, n_converted, LEAST_BLOCK_ROWS)
    return ([column[rows] for column in batch] for rows in slices)


def _all_at_once(columns: Sequence[Any]) -> DenseBlock | None:
    """A block of plain numbers, without a Python call for each column."""
    if not isinstance(columns, np.ndarray):
        return DenseBlock(list(columns)) if all(map(is_readable, columns)) else None
    if columns.dtype.kind in "biuf":
        return DenseBlock(as_float64(columns.T))
    if columns.dtype.kind != "O":
        return None
    numbers, others = read_numbers(columns.T)
    return None if others else DenseBlock(numbers.reshape(columns.T.shape))


def _codes(columns: list[Column], levels: tuple[Levels, ...], learning: bool) -> Array:
    numbered = Numbered(columns)
    return numbered.finish(
        [known.encode(numbered.distinct(j), learning) for j, known in enumerate(levels)]
    )


def _text_error(schema: Schema, j: int, runs: Iterable[tuple[int, Sequence[Column]]]) -> ValueError:
    """Blame text that is no number, wherever in the column it is; or else advise converting."""
    name, first = schema.name_of(j), None
    advice = " MixedNB learns from text as it is." if schema.kinds is None else ""
    for first_row, columns in runs:
        try:
            as_numbers(columns[j], name, first_row)
        except TextFound as found:
            for text, row in sorted(found.texts.items(), key=lambda item: item[1]):
                if not is_number_text(text):
                    return unusable(name, f"the text {shown(text)}", row, advice)
                first = first or f"the text {shown(text)} in column {name!r}, row {row}"
    return ValueError(
        f"X has {first}. All the text in that column is numbers: convert the column to numbers."
    )
