"""The way in for every X and every row: find its reader, match its names, and make blocks."""

from __future__ import annotations

from typing import Any

from fastgnb._core.rows import Schema
from fastgnb._input.blocks import as_blocks, check_types, make_blocks
from fastgnb._input.contract import Rules, Table
from fastgnb._input.kinds import schema_to_learn
from fastgnb._input.names import match_row, match_table
from fastgnb._input.readers import open_row, open_source
from fastgnb._input.sources import Source, check_not_empty


def read_table(X: Any, known: Schema | None, rules: Rules) -> Table:
    """X's features, in the order of the known ones if there are any.

    In predicting, the table's schema is `known`. In learning, it has the same features, with any
    undecided ones given a kind, and with new levels.
    """
    source = open_source(X, known, rules)
    if source.n_columns == 0 and source.n_rows != 0:
        check_not_empty(source.n_rows, 0)
    if known is not None and not source.is_matched:
        source = match_table(source, known, rules)
    return _as_table(source, known, rules)


def read_row(x: Any, known: Schema | None, rules: Rules) -> Table:
    """As `read_table`, for one row. Its names may come in any order, and absent ones are gaps."""
    source = open_row(x, known, rules)
    if source.n_columns == 0:
        check_not_empty(source.n_rows, 0)
    table = _as_table(
        source if source.is_matched else match_row(source, known, rules), known, rules
    )
    n_rows = table.n_rows
    if n_rows is None:
        blocks, n_rows = [], 0
        for block in table.blocks():
            blocks, n_rows = [block], n_rows + len(block.numbers)
        table = table._replace(n_rows=n_rows, blocks=lambda: blocks)
    if n_rows != 1:
        raise ValueError(f"x must be one row, but it has {n_rows}.")
    return table


def _as_table(source: Source, known: Schema | None, rules: Rules) -> Table:
    schema = schema_to_learn(source, known, rules) if rules.learning or known is None else known
    if source.n_rows == 0 and source.n_columns == 0:
        return Table(schema, 0, False, list)
    if schema.has_only_numbers and (in_place := source.in_place()) is not None:
        return Table(schema, source.n_rows, in_place[1], lambda: as_blocks(in_place[0]))
    is_float32 = check_types(source, schema)
    is_learning = rules.learning or known is None
    return Table(
        schema, source.n_rows, is_float32, lambda: make_blocks(source, schema, is_learning)
    )
