"""Choosing the reader for X. Those that need another library load on first use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastgnb._core.rows import Schema, as_dict, has_records
from fastgnb._core.values import matrix_from_lists
from fastgnb._input.contract import Rules
from fastgnb._input.from_numpy import Matrix, read_array, read_array_like, read_lists
from fastgnb._input.from_records import Records
from fastgnb._input.libraries import exports_arrow, is_instance, is_lazy, is_sparse, unwrapped
from fastgnb._input.sources import Source

Reader: TypeAlias = Callable[[Any, Schema | None, Rules], Source]
_readers_by_type: dict[type, Reader] = {}


def open_source(X: Any, known: Schema | None, rules: Rules) -> Source:
    reader = _readers_by_type.get(type(X))
    if reader is None:
        reader = _readers_by_type[type(X)] = _choose_reader(X)
    return reader(X, known, rules)


def _choose_reader(X: Any) -> Reader:
    """The reader for everything of X's type."""
    read: Callable[[Any], Source]
    if isinstance(X, Source):
        return lambda X, known, rules: X
    if _is_sequence(X):
        return _read_sequence
    if unwrapped(X) is not X:
        return lambda X, known, rules: open_source(unwrapped(X), known, rules)
    if is_lazy(X):
        raise ValueError("X is a Dask collection, which cannot be used here: call compute() first.")
    if isinstance(X, np.ndarray):
        read = read_array
    elif is_instance(X, "pandas", "DataFrame"):
        from fastgnb._input.from_pandas import PandasFrame as read
    elif is_instance(X, "polars", "DataFrame", "LazyFrame"):
        from fastgnb._input.from_polars import PolarsFrame as read
    elif is_sparse(X):
        from fastgnb._input.from_scipy import SparseMatrix as read
    elif is_instance(X, "duckdb", "DuckDBPyRelation"):
        from fastgnb._input.from_arrow import Relation as read
    elif exports_arrow(X):
        from fastgnb._input.from_arrow import read_arrow as read
    else:
        read = read_array_like
    return lambda X, known, rules: read(X)


def _is_sequence(X: Any) -> bool:
    return isinstance(X, Sequence) and not isinstance(X, str | bytes | memoryview)


def _read_sequence(rows: Sequence[Any], known: Schema | None, rules: Rules) -> Source:
    # As floats, booleans would lose their kind, and long integer codes their last digits.
    if known is not None:
        has_only_numbers = known.has_only_numbers
    else:
        has_only_numbers = not rules.mixed or (
            not rules.categorical_features and _starts_with_numbers(rows)
        )
    if has_only_numbers and (matrix := matrix_from_lists(rows)) is not None:
        return Matrix(matrix)
    return Records(rows, known, rules) if len(rows) == 0 or has_records(rows) else read_lists(rows)


def _starts_with_numbers(rows: Sequence[Any]) -> bool:
    """Whether the first row alone shows that every feature is numeric."""
    if len(rows) == 0 or (row := matrix_from_lists([rows[0]])) is None:
        return False
    return set(map(type, rows[0])) <= {int, float} and not np.isnan(row).any()


def open_row(x: Any, known: Schema | None, rules: Rules) -> Source:
    """As `open_source`, which this is for an X of one row; but also for a bare row."""
    x = unwrapped(x)
    if is_lazy(x):
        raise ValueError("x is a Dask collection: call compute() first.")
    if is_instance(x, "pandas", "Series") and x.index.tolist() == list(range(len(x))):
        has_other_names = known is not None and known.names and not known.has_text_names
        x = x if has_other_names or rules.open_features else x.to_numpy()
    if (values := as_dict(x, None if known is None else known.names)) is not None:
        return Records([values], known, rules)
    if _is_sequence(x):
        is_nested = len(x) > 0 and (has_records([x[0]]) or np.ndim(x[0]) > 0)
        return open_source(x if is_nested else [list(x)], known, rules)
    if is_sparse(x):
        return open_source(x.reshape(1, -1) if x.ndim == 1 else x, known, rules)
    if is_instance(x, "pyarrow", "Array", "ChunkedArray"):
        return open_row(x.to_pylist(), known, rules)
    if is_instance(x, "polars", "Series"):
        return open_row(x.to_list(), known, rules)
    if exports_arrow(x) or is_instance(x, "pandas", "DataFrame"):
        return open_source(x, known, rules)
    return read_array_like(x, is_row=True)
