"""Reading data frames, through their own interfaces or Arrow's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastgnb._core import DenseBlock, is_readable, matrix_from_lists, read_arrow
from fastgnb._features import (
    Features,
    as_array,
    as_floats,
    check_dimensions,
    is_single,
    not_numbers,
    read_array,
    read_features,
    row_slices,
)
from fastgnb._types import Array

# Up to this many values, one copy of a pandas frame is quicker than a visit to each column.
SMALL_FRAME = 2**18
# Slicing a column takes microseconds, so a block needs enough rows to be worth it.
LEAST_BLOCK_ROWS = 256
# Up to this many rows, polars lists a column's values faster than it exports the column.
SHORT_POLARS_FRAME = 12
_POLARS_NUMBERS = {"Float64", "Float32", "Boolean"} | {
    f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)
}


def read_frame(X: Any) -> Features:
    if hasattr(type(X), "to_native"):  # a narwhals wrapper
        return read_features(X.to_native())
    if hasattr(type(X), "iloc"):
        return _read_pandas(X)
    return _read_short_polars(X) or _read_arrow(X)


def _text_names(columns: Sequence[Any]) -> tuple[str, ...] | None:
    types = set(map(type, columns))
    if types == {str}:
        return tuple(columns)
    is_text = {issubclass(kind, str) for kind in types}
    if len(is_text) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            f"names of types {sorted(kind.__name__ for kind in types)}. "
            "Use X.columns = X.columns.astype(str)."
        )
    return tuple(map(str, columns)) if is_text == {True} else None


def _read_pandas(X: Any) -> Features:
    check_dimensions(X.shape)
    n_rows, n_features = X.shape
    columns = X.columns.tolist()
    names = _text_names(columns)
    if (matrix := _as_one_matrix(X, n_rows * n_features <= SMALL_FRAME)) is not None:
        return read_array(matrix, names)

    arrays = [_column_values(series, name) for name, series in X.items()]
    n_converted = sum(not _is_ready(array) for array in arrays)

    def blocks() -> Iterator[DenseBlock]:
        for rows in row_slices(n_rows, n_converted, LEAST_BLOCK_ROWS if n_converted else n_rows):
            yield DenseBlock([
                _readable(array[rows], name, rows.start)
                for array, name in zip(arrays, columns, strict=True)
            ])  # fmt: skip

    return Features(n_rows, n_features, names, all(is_single(a.dtype) for a in arrays), blocks)


def _as_one_matrix(X: Any, may_copy: bool) -> Array | None:
    with np.errstate(invalid="ignore"):
        if not may_copy:
            # If `to_numpy` gives a view, two calls give the same memory.
            head = X.iloc[:1]
            if not np.may_share_memory(head.to_numpy(), head.to_numpy()):
                return None
        matrix: Array = X.to_numpy()
    # A read-only result is a view, so all columns have its type.
    if matrix.dtype == np.float64 or (is_readable(matrix) and not matrix.flags.writeable):
        return matrix
    # Any other common type may have turned a null into an integer, or an integer into float32.
    types = set(X.dtypes.tolist())
    if not is_readable(matrix) or not all(isinstance(kind, np.dtype) for kind in types):
        return None
    return matrix if all(is_single(t) for t in types) or len(types) == 1 else matrix.astype(float)


def _column_values(series: Any, name: object) -> Any:
    if series.dtype.kind in "Mm":
        raise not_numbers(name, "dates or times")
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _is_ready(values: Any) -> bool:
    return isinstance(values, np.ndarray) and is_readable(values)


def _readable(values: Any, name: object, first_row: int) -> Array:
    if _is_ready(values):
        return np.asarray(values)
    if not isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
    return as_floats(np.asarray(values)[:, None], [name], first_row)[:, 0]


def _read_short_polars(X: Any) -> Features | None:
    if not hasattr(type(X), "iter_columns") or len(X) > SHORT_POLARS_FRAME:
        return None
    types = {kind.__name__ for kind in set(map(type, X.dtypes))}
    # Not `to_numpy`, whose thread pool hangs after a fork.
    matrix = matrix_from_lists(X.rows()) if types <= _POLARS_NUMBERS else None
    if matrix is None:
        return None
    names, is_float32 = tuple(X.columns), types == {"Float32"}
    return Features(len(matrix), len(names), names, is_float32, lambda: [DenseBlock(matrix)])


def _read_arrow(X: Any) -> Features:
    table = read_arrow(X.__arrow_c_stream__())
    if table is None:
        return read_array(np.asarray(X))
    columns, formats, blocks = table
    names, is_float32 = tuple(columns), set(formats) <= {"f", "e"}
    if blocks is not None:
        return Features(sum(map(len, blocks)), len(names), names, is_float32, lambda: blocks)

    can_convert = hasattr(X, "__getitem__") and len(set(names)) == len(names)
    for name, code in zip(names, formats, strict=True):
        if code.startswith("t"):
            raise not_numbers(name, "dates or times")
        # Text is judged by its values, as polars takes a CSV file's empty column for text.
        if code.startswith(("z", "Z", "vz", "w")) or (code in ("u", "U", "vu") and not can_convert):
            raise not_numbers(name, "text")
        if code.startswith(("+", "x")):
            raise not_numbers(name, "values of a nested or extension type")
        if code.startswith("_"):
            raise not_numbers(name, "values of a type that Arrow lacks")
    if not can_convert:
        raise ValueError(
            "X has decimal, half-float or dictionary columns, which can be read only from a table "
            "with distinct column names. Cast them to float64."
        )

    def converted() -> Iterator[DenseBlock]:
        """The library itself converts decimals, half floats, dictionaries and text."""
        for rows in row_slices(len(X), len(names), LEAST_BLOCK_ROWS):
            part = X[rows]
            yield DenseBlock([_readable(as_array(part[n]), n, rows.start) for n in names])

    return Features(len(X), len(names), names, is_float32, converted)
