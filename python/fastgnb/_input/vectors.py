"""A vector of labels or weights, from whichever library holds it, as chunks of one column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastgnb._input.columns import Column
from fastgnb._input.libraries import exports_arrow, is_instance, unwrapped
from fastgnb._input.sources import Columns, Holds

# The chunks, and the number of columns if the vector came as a table.
Vector: TypeAlias = tuple[Sequence[Column], int | None]
_readers_by_type: dict[type, Callable[[Any], Vector]] = {}


def read_vector(vector: Any) -> Vector:
    """A chunk that is an array is the only one, and may have any shape."""
    reader = _readers_by_type.get(type(vector))
    if reader is None:
        reader = _readers_by_type[type(vector)] = _choose_reader(vector)
    return reader(vector)


def _choose_reader(vector: Any) -> Callable[[Any], Vector]:
    """The reader for everything of the vector's type."""
    if unwrapped(vector) is not vector:
        return lambda vector: read_vector(unwrapped(vector))
    if isinstance(vector, Columns):
        return _read_columns
    if is_instance(vector, "pandas", "DataFrame"):
        return _read_pandas_frame
    if is_instance(vector, "polars", "DataFrame"):
        return lambda frame: (read_vector(frame.to_series())[0] if frame.width else [], frame.width)
    if is_instance(vector, "pandas", "Series", "Index") or is_instance(
        vector, "pandas.api.extensions", "ExtensionArray"
    ):
        from fastgnb._input.from_pandas import vector_chunks
    elif is_instance(vector, "polars", "Series"):
        from fastgnb._input.from_polars import vector_chunks
    else:
        return _read_arrow if exports_arrow(vector) else _read_array_like
    return lambda vector: (vector_chunks(vector), None)


def _read_array_like(vector: Any) -> Vector:
    return [np.asanyarray(vector)], None


def _read_pandas_frame(frame: Any) -> Vector:
    if frame.shape[1] != 1:
        return _read_array_like(frame)
    return read_vector(frame.iloc[:, 0])[0], 1


def _read_columns(columns: Columns) -> Vector:
    if (holds := columns.holds()[0]) in (Holds.TIMES, Holds.OTHER):
        raise _unreadable(holds)
    return [chunk for (chunk,) in columns.batches([0])], None


def _read_arrow(vector: Any) -> Vector:
    from fastgnb._input.from_arrow import holds_of_arrow, open_stream

    stream = open_stream(vector)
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
