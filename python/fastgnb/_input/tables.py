"""The way in for every X and every row: open it, match its names, and decide its schema."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fastgnb._core.rows import LEVEL, NUMBER, UNDECIDED, Schema, has_records, names_in
from fastgnb._core.values import Levels, is_category, is_gap, matrix_from_lists, plain
from fastgnb._input.blocks import check_types, count_levels, make_blocks
from fastgnb._input.columns import InputColumn, values_at
from fastgnb._input.containers import open_source
from fastgnb._input.from_numpy import NumpyArray, read_lists
from fastgnb._input.from_records import Records
from fastgnb._input.from_scipy import SparseMatrix
from fastgnb._input.names import (
    are_positions,
    find_features,
    match_columns,
    names_to_read,
    refuse_saved_index,
)
from fastgnb._input.sources import Block, ColumnType, ReadOptions, Source

_KINDS = {
    ColumnType.BOOLEANS: LEVEL,
    ColumnType.TEXT: LEVEL,
    ColumnType.CATEGORIES: LEVEL,
    ColumnType.GAPS: UNDECIDED,
}
# A column of objects is decoded this many values at a time, until one of them shows its kind.
_VALUES_PER_LOOK = 256


@dataclass(slots=True)
class InputTable:
    """X, as far as its shape and types tell. Its values are read by `blocks`, which runs once.

    In learning, the schema's levels are new, and fill as the blocks are read.
    """

    schema: Schema
    n_rows: int | None  # None for a stream
    is_float32: bool
    blocks: Callable[[], Iterable[Block]]
    # Counts the levels that all blocks will bring, without storing them. It gives 0 for a stream.
    count_levels: Callable[[], int] = lambda: 0


def read_table(X: Any, known: Schema | None, options: ReadOptions, learning: bool) -> InputTable:
    """X's features, in the order of the known ones if there are any.

    In predicting, the table's schema is `known`. In learning, it has the same features, with any
    undecided ones given a kind, and with new levels.
    """
    source = open_source(X) or _open_rows(X, known, options)
    if isinstance(source, Source) and len(source.shape) != 2:
        if not isinstance(X, Real):
            raise _dimensions_error(X, source.shape)
        source = NumpyArray(np.array([[X]]))
    return _as_table(source, known, options, learning, False)


def read_one_row(x: Any, known: Schema | None, options: ReadOptions, learning: bool) -> InputTable:
    """As `read_table`, for one row. Its names may come in any order, and absent ones are gaps."""
    table = _as_table(_open_row(x, known, options), known, options, learning, True)
    n_rows = table.n_rows
    if n_rows is None:
        blocks, n_rows = [], 0
        for block in table.blocks():
            blocks, n_rows = [block], n_rows + len(block.numbers)
        table.n_rows, table.blocks = n_rows, blocks.copy
    if n_rows != 1:
        raise ValueError(f"x must be one row, but it has {n_rows}.")
    return table


def _open_rows(rows: Sequence[Any], known: Schema | None, options: ReadOptions) -> Source | Records:
    if isinstance(rows, Records):
        return rows
    # Only numeric features may be read as floats: a boolean would lose its kind, and a long
    # integer level its last digits.
    if known is not None:
        has_only_numbers = known.has_only_numbers
    else:
        has_only_numbers = not options.is_mixed or (
            not options.categorical_features and _starts_with_numbers(rows)
        )
    if has_only_numbers and (matrix := matrix_from_lists(rows)) is not None:
        return NumpyArray(matrix)
    return Records(rows) if len(rows) == 0 or has_records(rows) else read_lists(rows)


def _starts_with_numbers(rows: Sequence[Any]) -> bool:
    """Whether the first row alone shows that every feature is numeric."""
    if len(rows) == 0 or (row := matrix_from_lists([rows[0]])) is None:
        return False
    return set(map(type, rows[0])) <= {int, float} and not np.isnan(row).any()


def _open_row(x: Any, known: Schema | None, options: ReadOptions) -> Source | Records:
    """A record, a vector, or an X."""

    def open_values(values: Sequence[Any]) -> Source | Records:
        is_nested = len(values) > 0 and (has_records([values[0]]) or np.ndim(values[0]) > 0)
        return _open_rows(values if is_nested else [list(values)], known, options)

    if names_in(x) is not None:
        return Records([x])
    source = open_source(x) or open_values(x)
    if not isinstance(source, Source) or len(source.shape) == 2:
        return source
    if len(source.shape) != 1 and not isinstance(x, Real):
        raise _dimensions_error(x, source.shape)
    row = source.as_row()
    return open_values(row) if isinstance(row, list) else row


def _dimensions_error(X: object, shape: tuple[int, ...]) -> ValueError:
    if len(shape) > 2:
        return ValueError(f"Found array with dim {len(shape)}, but X must have 2 dimensions.")
    if len(shape) == 1:
        return ValueError(
            "Expected 2D array, got 1D array instead. Reshape your data with X.reshape(-1, 1) if "
            "it has one feature, or X.reshape(1, -1) if it is one row."
        )
    advice = ""
    if isinstance(X, Mapping):
        advice = " Put a dict of columns into a frame, or one row into a list."
    elif isinstance(X, Iterable) and not isinstance(X, str | bytes | np.ndarray):
        advice = " Make a list of it."
    what = "scalar array" if isinstance(X, np.ndarray) else type(X).__name__
    return ValueError(f"Expected 2D array, got {what} instead.{advice}")


def check_not_empty(n_rows: int | None, n_features: int) -> None:
    if n_rows == 0 or n_features == 0:
        raise ValueError(
            f"Found array with 0 {'sample' if n_rows == 0 else 'feature'}(s) "
            f"(shape={(n_rows, n_features)}) while a minimum of 1 is required."
        )


def _as_table(
    data: Source | Records, known: Schema | None, options: ReadOptions, learning: bool, is_row: bool
) -> InputTable:
    if isinstance(data, Source):
        source = data
    else:
        # The first record shows whether its keys are positions. Only new names need the rest.
        may_be_new = not (known and known.names) or (options.open_features and learning)
        names = names_to_read(data.names(None if may_be_new else 1), known, options, learning)
        source = data.select(names, options.open_features)
    n_rows, n_columns = source.shape
    if n_columns == 0:
        if n_rows != 0:
            check_not_empty(n_rows, 0)
        return InputTable(known or Schema(0), 0, False, lambda: ())
    if known is not None and source is data:
        source = match_columns(source, known, options, learning, is_row)

    schema = _schema_to_learn(source, known, options) if learning or known is None else known
    # A feature that has had only gaps has no say, so a sparse matrix's numbers may stay in it.
    is_numeric = schema.has_only_numbers or (isinstance(source, SparseMatrix) and not schema.levels)
    if is_numeric and (in_place := source.in_place()) is not None:
        return InputTable(schema, n_rows, in_place[1], in_place[0])
    is_float32 = check_types(source, schema)
    blocks = partial(make_blocks, source, schema, learning)
    return InputTable(schema, n_rows, is_float32, blocks, partial(count_levels, source, schema))


def _schema_to_learn(source: Source, known: Schema | None, options: ReadOptions) -> Schema:
    """The schema of a batch whose first columns are the known features. Its levels are empty."""
    n_features, names = source.shape[1], source.names
    if known is not None and n_features == known.n_features:
        if known.has_only_numbers:
            return known
        names = known.names
    elif names is not None and are_positions(names):
        names = None
    elif names is not None:
        refuse_saved_index(names, options)
    return (
        _mixed_schema(source, names, known, options)
        if options.is_mixed
        else Schema(n_features, names)
    )


def _mixed_schema(
    source: Source, names: tuple[Any, ...] | None, known: Schema | None, options: ReadOptions
) -> Schema:
    """Known features keep their kinds. The others get theirs from the options, or their types."""
    n_features = source.shape[1]
    declared = listed_positions(names, n_features, options)
    kinds = list(() if known is None else known.kinds)
    kinds += [UNDECIDED] * (n_features - len(kinds))
    if not declared and LEVEL not in kinds and source.has_only_numbers():
        return Schema(n_features, names, (NUMBER,) * n_features)
    types = list(source.types())
    undecided = [j for j, kind in enumerate(kinds) if kind == UNDECIDED]
    objects = [j for j in undecided if types[j] is ColumnType.OBJECTS and j not in declared]
    for j, found in _types_of_objects(source, objects).items():
        types[j] = found
    for j in undecided:
        kinds[j] = LEVEL if j in declared else _KINDS.get(types[j], NUMBER)

    were_declared = {each.name for each in known.levels if each.is_declared} if known else ()
    levels = []
    for j in [j for j, kind in enumerate(kinds) if kind == LEVEL]:
        name = j if names is None else names[j]
        is_declared = j in declared or types[j] is ColumnType.CATEGORIES or name in were_declared
        levels.append(Levels(name, (), is_declared))
    return Schema(n_features, names, tuple(kinds), tuple(levels))


def listed_positions(
    names: tuple[Any, ...] | None, n_features: int, options: ReadOptions
) -> set[int]:
    """The columns that categorical_features stands for."""
    if options.mask_length not in (None, n_features) and not options.open_features:
        raise ValueError(
            f"categorical_features is a mask of length {options.mask_length}, but X has "
            f"{n_features} features. Give a boolean for each, or list names or positions."
        )
    if not options.categorical_features:
        return set()
    listed = options.categorical_features
    if options.mask_length is not None:
        names = None  # a mask means positions, also beside integer labels
    found = find_features("categorical_features", listed, names, n_features, options.open_features)
    return set().union(*found)


def _types_of_objects(source: Source, positions: list[int]) -> dict[int, ColumnType]:
    """Each column's first value that is no gap decides. Booleans are numbers if numbers follow."""
    types = dict.fromkeys(positions, ColumnType.GAPS)
    for batch in source.batches() if positions else ():
        for j in positions:
            types[j] = _type_of_values(_values(batch[j]), types[j])
        positions = [j for j in positions if types[j] in (ColumnType.GAPS, ColumnType.BOOLEANS)]
        if not positions:
            break
    return types


def _values(column: InputColumn) -> Iterable[object]:
    if isinstance(column, np.ndarray):
        return column
    looks = np.array_split(np.arange(len(column)), 1 + len(column) // _VALUES_PER_LOOK)
    return (value for rows in looks for value in values_at(column, rows))


def _type_of_values(values: Iterable[object], so_far: ColumnType) -> ColumnType:
    for value in values:
        if value is True or value is False:
            so_far = ColumnType.BOOLEANS
        elif value is not None and not is_gap(value := plain(value)):
            if not isinstance(value, bool):
                return ColumnType.TEXT if is_category(value) else ColumnType.NUMBERS
            so_far = ColumnType.BOOLEANS
    return so_far
