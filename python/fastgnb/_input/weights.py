"""Sample weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.arrow import ArrowColumn
from fastgnb._input.columns import Column, TextFound, as_numbers
from fastgnb._input.libraries import is_instance, is_masked
from fastgnb._input.values import shown
from fastgnb._input.vectors import read_vector
from fastgnb._types import Array


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """A contiguous float64 weight for each row, or None."""
    if sample_weight is None:
        return None
    weights = sample_weight
    if type(weights) is not np.ndarray or weights.dtype != np.float64:
        weights = _as_floats(weights)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    if not (weights.flags.c_contiguous and weights.flags.aligned):
        weights = weights.copy()
    if n_rows > 0 and not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        cause = "Negative values" if weights[row] < 0 else "NaN or infinity"
        raise ValueError(
            f"{cause} in sample_weight: row {row} has {weights[row]}. "
            "Weights must be finite and non-negative."
        )
    return weights  # type: ignore[no-any-return]


def _as_floats(weights: Any) -> Array:
    chunks, n_columns = read_vector(weights)
    # DuckDB has no form for a vector but a table of one column.
    if n_columns is not None and not (
        n_columns == 1 and is_instance(weights, "duckdb", "DuckDBPyRelation")
    ):
        raise ValueError("sample_weight.shape has two dimensions, but it must be a vector.")
    try:
        parts = [_chunk_as_floats(chunk) for chunk in chunks]
    except TextFound as found:
        cause = f"it has the text {shown(next(iter(found.texts)))}"
    except (TypeError, ValueError) as error:
        cause = str(error)
    else:
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])
    raise ValueError(f"sample_weight must hold real numbers: {cause}.")


def _chunk_as_floats(chunk: Column) -> Array:
    if isinstance(chunk, ArrowColumn) and chunk.type.is_numeric:
        return chunk.to_float64()
    if not isinstance(chunk, np.ndarray):
        return np.asarray(as_numbers(chunk, "sample_weight", 0))
    if is_masked(chunk) and np.ma.is_masked(chunk):
        raise ValueError("it has masked values")
    if chunk.dtype.kind not in "biufO":
        raise TypeError(f"its type is {chunk.dtype}")
    numbers = as_numbers(np.asarray(chunk).ravel(), "sample_weight", 0)
    return np.asarray(numbers, np.float64).reshape(chunk.shape)
