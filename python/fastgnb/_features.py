"""X in every form, as blocks of rows that the kernels can read."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core import DenseBlock, SparseBlock, is_readable, matrix_from_lists
from fastgnb._types import Array

# What needs converting is converted this many values at a time.
BLOCK_VALUES = 2**19
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Features(NamedTuple):
    n_rows: int
    n_features: int
    names: tuple[Any, ...] | None
    is_float32: bool
    blocks: Callable[[], Iterable[DenseBlock | SparseBlock]]


def read_features(X: Any) -> Features:
    """Look at X's shape and types. Its values are checked as the kernels read them."""
    if type(X) is np.ndarray:
        return read_array(X)
    if isinstance(X, (list, tuple)):
        return read_array(_from_lists(X))
    if isinstance(X, Real):
        return read_array(np.array([[X]]))
    # These modules build on this one, and plain arrays need none of them.
    if is_lazy(X):
        import fastgnb._dask

        return fastgnb._dask.outline(X)
    if hasattr(type(X), "tocsr"):
        import fastgnb._sparse

        return fastgnb._sparse.read_sparse(X)
    if hasattr(type(X), "iloc") or hasattr(type(X), "__arrow_c_stream__"):
        import fastgnb._frames

        return fastgnb._frames.read_frame(X)
    array = np.asanyarray(X)
    if array.ndim == 0:
        raise ValueError(f"Expected 2D array, got {type(X).__name__} instead.")
    return read_array(array)


def as_array(vector: Any) -> Array:
    """`np.asarray`, which alone would fill the nulls of a dictionary-encoded Arrow column."""
    has_nulls = hasattr(vector, "to_pylist") and getattr(vector, "null_count", 0) > 0
    return np.array(vector.to_pylist(), object) if has_nulls else np.asarray(vector)


def is_lazy(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def _from_lists(rows: Sequence[Any]) -> Array:
    matrix = matrix_from_lists(rows)
    if matrix is not None:
        return matrix
    if any(isinstance(row, np.ndarray) and hasattr(row, "mask") for row in rows):
        return np.ma.array(rows)  # type: ignore[no-any-return, unused-ignore]
    try:
        matrix = np.asarray(rows)
    except ValueError as error:
        raise ValueError(f"The rows of X must all have the same length: {error}") from None
    # One string makes NumPy turn every number into text, which hides the culprit.
    return np.array(rows, object) if matrix.dtype.kind in "US" else matrix


def read_array(X: Array, names: tuple[Any, ...] | None = None) -> Features:
    check_dimensions(X.shape)
    n_rows, n_features = X.shape
    if is_readable(X) and not hasattr(X, "mask"):
        return Features(n_rows, n_features, names, X.dtype.char == "f", lambda: [DenseBlock(X)])

    def blocks() -> Iterator[DenseBlock]:
        for rows in row_slices(n_rows, n_features):
            yield DenseBlock(as_floats(X[rows], names or range(n_features), rows.start))

    return Features(n_rows, n_features, names, is_single(X.dtype), blocks)


def check_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) > 2:
        raise ValueError(f"Found array with dim {len(shape)}, but X must have 2 dimensions.")
    if len(shape) < 2:
        raise ValueError(
            f"Expected 2D array, got {'1D' if shape else 'scalar'} array instead. "
            "Reshape your data with X.reshape(-1, 1) if it has one feature, "
            "or X.reshape(1, -1) if it is one row."
        )


def check_not_empty(features: Features) -> None:
    if features.n_rows == 0 or features.n_features == 0:
        raise ValueError(
            f"Found array with 0 {'feature' if features.n_rows else 'sample'}(s) "
            f"(shape={features[:2]}) while a minimum of 1 is required."
        )


def is_single(dtype: Any) -> bool:
    return dtype.kind == "f" and getattr(dtype, "itemsize", 8) <= 4


def row_slices(n_rows: int, n_features: int, least_rows: int = 1) -> Iterator[slice]:
    step = max(least_rows, BLOCK_VALUES // max(n_features, 1))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def not_numbers(column: object, what: str, row: int | None = None) -> ValueError:
    place = f"column {column!r}" if row is None else f"column {column!r}, row {row}"
    return ValueError(f"X has {what} in {place}. Encode that column as numbers, or drop it.")


def as_floats(values: Array, columns: Sequence[Any], first_row: int) -> Array:
    """A float64 matrix of the values, with NaN for masked and missing ones."""
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {columns[0]!r} of X is complex.")
    if kind not in "biufO":
        what = "text" if kind in "UST" else "dates or times" if kind in "Mm" else "records"
        raise not_numbers(columns[0], what)
    plain = np.asarray(values)
    if hasattr(values, "mask"):
        plain = np.where(np.ma.getmaskarray(values), np.float32(np.nan), plain)
    if kind == "O":
        return _objects_as_floats(plain, columns, first_row)
    with np.errstate(over="ignore"):
        return plain.astype(np.float64, copy=False)


def _objects_as_floats(values: Array, columns: Sequence[Any], first_row: int) -> Array:
    matrix = matrix_from_lists(values.tolist())
    if matrix is not None:
        return matrix
    matrix = np.empty(values.shape)
    for (i, j), value in np.ndenumerate(values):
        if isinstance(value, (str, bytes)):
            raise not_numbers(columns[j], f"the text {value[:40]!r}", first_row + i)
        if isinstance(value, _TIME_TYPES) or type(value).__name__ == "Period":
            raise not_numbers(columns[j], "a date or time", first_row + i)
        if isinstance(value, (complex, np.complexfloating)):
            raise not_numbers(columns[j], "a complex number", first_row + i)
        try:
            is_null = value is None or type(value).__name__ == "NAType"
            matrix[i, j] = np.nan if is_null else float(value)
        except OverflowError:
            matrix[i, j] = np.inf
        except TypeError as error:
            raise TypeError(f"X, column {columns[j]!r}, row {first_row + i}: {error}") from None
    return matrix


def bad_value_error(features: Features, skip_gaps: bool) -> ValueError:
    """Say why the kernels refused X."""
    for first_row, block in numbered_blocks(features):
        found = _find_bad_value(block, features.n_features, skip_gaps)
        if found is None:
            continue
        row, column, value = found
        name = features.names[column] if features.names else column
        place = f"in column {name!r}, row {first_row + row}"
        if np.isnan(value):
            return ValueError(
                f"Input X contains NaN or a missing value (null, masked or absent) {place}. "
                'Fill it in, or train with missing="ignore" to skip such gaps.'
            )
        return ValueError(f"Input X contains infinity or a value too large for float64 {place}.")
    return ValueError("X has values too large for a variance (over 1e150): rescale the features.")


def numbered_blocks(features: Features) -> Iterator[tuple[int, DenseBlock | SparseBlock]]:
    """Each block, with the number of its first row."""
    first_row = 0
    for block in features.blocks():
        yield first_row, block
        first_row += len(block)


def _find_bad_value(
    block: DenseBlock | SparseBlock, n_features: int, skip_gaps: bool
) -> tuple[int, int, float] | None:
    def first_bad(values: Array) -> int | None:
        is_bad = np.isinf(values) if skip_gaps else ~np.isfinite(values)
        return int(is_bad.argmax()) if is_bad.any() else None

    if isinstance(block, SparseBlock):
        if (at := first_bad(block.values)) is None:
            return None
        row = int(block.starts.searchsorted(at, "right")) - 1
        return row, int(block.columns[at]), block.values[at]
    for rows in row_slices(len(block), n_features + 8):
        values = block.rows(rows.start, rows.stop)
        if (at := first_bad(values)) is not None:
            return rows.start + at // n_features, at % n_features, values.flat[at]
    return None
