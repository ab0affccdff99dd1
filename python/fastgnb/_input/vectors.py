"""A vector of labels or weights, from whichever library holds it, as chunks of one column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgnb._input.columns import Column
from fastgnb._input.libraries import exports_arrow, is_instance, unwrapped
from fastgnb._input.sequences import as_objects
from fastgnb._input.sources import Columns, Holds


def read_vector(vector: Any) -> tuple[Sequence[Column], int | None]:
    """The chunks, and the number of columns if the vector came as a table.

    A chunk that is an array is the only one, and may have any shape.
    """
    vector = unwrapped(vector)
    if isinstance(vector, Columns):
        if (holds := vector.holds()[0]) in (Holds.TIMES, Holds.OTHER):
            raise _unreadable(holds)
        return [chunk for (chunk,) in vector.batches([0])], None
    if is_instance(vector, "pandas", "DataFrame") and vector.shape[1] == 1:
        return read_vector(vector.iloc[:, 0])[0], 1
    if is_instance(vector, "polars", "DataFrame"):
        return read_vector(vector.to_series())[0] if vector.width else [], vector.width
    if is_instance(vector, "pandas", "Series", "Index") or is_instance(
        vector, "pandas.api.extensions", "ExtensionArray"
    ):
        import fastgnb._input.from_pandas

        return fastgnb._input.from_pandas.vector_chunks(vector), None
    if is_instance(vector, "polars", "Series"):
        import fastgnb._input.from_polars

        holds, chunks = fastgnb._input.from_polars.read_series(vector)
        if holds is Holds.OBJECTS:
            return [as_objects(vector.to_list())], None
        return [np.asarray(vector)] if holds in (Holds.TIMES, Holds.OTHER) else chunks, None
    if exports_arrow(vector):
        return _read_arrow(vector)
    return [np.asanyarray(vector)], None


def _read_arrow(vector: Any) -> tuple[Sequence[Column], int | None]:
    from fastgnb._core.arrow_stream import ArrowStream
    from fastgnb._input.from_arrow import holds_of_arrow

    stream = ArrowStream(vector)
    n_columns = None if stream.names is None else len(stream.names)
    if len(stream.types) != 1:
        return [], n_columns
    chunks, kind = [chunk for (chunk,) in stream], stream.types[0]
    if kind.is_numeric or kind.is_text or any(chunk.has_nulls() for chunk in chunks):
        return chunks, n_columns
    if not hasattr(type(vector), "__array__"):
        raise _unreadable(holds_of_arrow(kind))
    # Dates and the like, which the library converts best.
    array = np.asarray(vector)
    return [array if n_columns is None else array.reshape(-1)], n_columns


def _unreadable(holds: Holds) -> ValueError:
    return ValueError(
        f"Labels or weights from a stream cannot be {holds}. Cast them to numbers or text."
    )
