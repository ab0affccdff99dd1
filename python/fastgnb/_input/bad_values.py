"""Finding the value that made a kernel refuse a block."""

from __future__ import annotations

import numpy as np

from fastgnb._core.blocks import DenseBlock, SparseBlock
from fastgnb._core.rows import Schema
from fastgnb._input.contract import Block
from fastgnb._input.sources import row_slices
from fastgnb._types import Array

# Copied rows are padded to whole vectors, by fewer columns than this.
_PADDING = 8


def bad_value_error(
    block: Block, schema: Schema, skip_gaps: bool, may_ignore_advice: str
) -> ValueError:
    """Say why: a gap, with the given advice; infinity; or values that are too large."""
    found = _bad_number(block.numbers, skip_gaps)
    if found is not None:
        row, feature, value = found[0], int(schema.numeric[found[1]]), found[2]
    elif not skip_gaps and block.codes is not None and (is_gap := block.codes.T < 0).any():
        row, index = divmod(int(is_gap.argmax()), len(block.codes))
        feature, value = int(schema.categorical[index]), np.nan
    else:
        return ValueError(
            "X has values too large for a variance (over 1e150): rescale the features."
        )
    place = f"in column {schema.name_of(feature)!r}, row {block.first_row + row}"
    if np.isnan(value):
        return ValueError(
            f"Input X contains NaN or a missing value (null, masked or absent) {place}. "
            + may_ignore_advice
        )
    return ValueError(f"Input X contains infinity or a value too large for float64 {place}.")


def _bad_number(
    numbers: DenseBlock | SparseBlock, skip_gaps: bool
) -> tuple[int, int, float] | None:
    """The first bad value's row and column, and the value."""

    def first_bad(values: Array) -> int | None:
        is_bad = np.isinf(values) if skip_gaps else ~np.isfinite(values)
        return int(is_bad.argmax()) if is_bad.any() else None

    if isinstance(numbers, SparseBlock):
        if (at := first_bad(numbers.values)) is None:
            return None
        row = int(numbers.starts.searchsorted(at, "right")) - 1
        return row, int(numbers.columns[at]), numbers.values[at]
    n_columns = numbers.n_features
    for rows in row_slices(len(numbers) if n_columns else 0, n_columns + _PADDING):
        values = numbers.rows(rows.start, rows.stop)
        if (at := first_bad(values)) is not None:
            return rows.start + at // n_columns, at % n_columns, values.flat[at]
    return None
