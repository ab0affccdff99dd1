"""The one choice of a reader for a container, whether it holds X, a row, labels or weights."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn, TypeAlias

import numpy as np

from fastgnb._core.record_types import SPARSE_TYPES
from fastgnb._core.values import as_objects, is_instance
from fastgnb._input import from_pandas, from_polars
from fastgnb._input.columns import InputColumn
from fastgnb._input.from_arrow import read_arrow, read_relation
from fastgnb._input.from_numpy import NumpyArray, read_array, read_array_like
from fastgnb._input.from_scipy import SparseMatrix
from fastgnb._input.sources import ColumnType, Source

_Reader: TypeAlias = Callable[[Any], Source]
# A program may make a class for each query, and those must not pile up.
MOST_TYPES = 256
_readers_by_type: dict[type, _Reader | None] = {}
# A library converts a vector of these best itself.
FOREIGN_TYPES = (ColumnType.DURATIONS, ColumnType.TIMES, ColumnType.OTHER)


def open_source(data: Any) -> Source | None:
    """The data as a source. None for a list or another sequence, which the caller has to read."""
    try:
        reader = _readers_by_type[type(data)]
    except KeyError:
        if len(_readers_by_type) >= MOST_TYPES:
            _readers_by_type.clear()
        reader = _readers_by_type[type(data)] = _choose_reader(data)
    return None if reader is None else reader(data)


def _choose_reader(data: Any) -> _Reader | None:
    """The reader for everything of this type, or None for a sequence."""
    if isinstance(data, np.ndarray):
        return read_array
    if isinstance(data, Source):
        return lambda source: source
    if isinstance(data, Sequence) and not isinstance(data, str | bytes | memoryview):
        return None
    if unwrapped(data) is not data:
        return lambda wrapper: (
            open_source(unwrapped(wrapper)) or read_array_like(unwrapped(wrapper))
        )
    if is_instance(data, "pandas", "DataFrame"):
        return from_pandas.PandasFrame
    if is_instance(data, "pandas", "Series", "Index") or is_instance(
        data, "pandas.api.extensions", "ExtensionArray"
    ):
        return partial(_read_vector, from_pandas.read_series)
    if is_instance(data, "polars", "DataFrame", "Series"):
        from_polars.check_polars()
        is_frame = is_instance(data, "polars", "DataFrame")
        return (
            from_polars.PolarsFrame if is_frame else partial(_read_vector, from_polars.read_series)
        )
    if is_sparse(data):
        return SparseMatrix
    if is_relation(data):
        return read_relation
    if is_instance(data, "polars", "LazyFrame"):
        _refuse("A polars LazyFrame", "call collect() first")
    if is_instance(data, "duckdb", "DuckDBPyConnection"):
        _refuse("The result of DuckDB's execute()", "pass that of sql() instead")
    if is_lazy(data):
        _refuse("A Dask collection", "call compute() first")
    return partial(_read_vector, read_arrow) if exports_arrow(data) else read_array_like


def _refuse(what: str, remedy: str) -> NoReturn:
    raise ValueError(f"{what} cannot be read here: {remedy}.")


def _read_vector(read: _Reader, data: Any) -> Source:
    """Dates keep their type as labels, and a column of lists may be a matrix."""
    source = read(data)
    is_foreign = len(source.shape) == 1 and source.types()[0] in FOREIGN_TYPES
    return read_array_like(data) if is_foreign and hasattr(type(data), "__array__") else source


def open_vector(data: Any) -> tuple[tuple[Any, ...], ColumnType, InputColumn | None]:
    """The shape of labels or weights, and their column; or None if they have several."""
    source = open_source(data) or _read_items(data)
    shape = source.shape
    if shape[1:] == (1,):
        (column,) = source.split([0], [])[1]
        source = open_source(column) or _read_items(column)
    if len(source.shape) > 1:
        return shape, ColumnType.OTHER, None
    return shape, *source.as_column()


def _read_items(items: Sequence[Any]) -> Source:
    # Left alone, NumPy would turn numbers and NaN among strings into strings.
    first = items[0] if len(items) else None
    is_nested = isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0
    return NumpyArray(np.array(items, object) if is_nested else as_objects(items))


def unwrapped(data: Any) -> Any:
    """The library's own object, if this is a narwhals wrapper around one."""
    is_wrapped = is_instance(data, "narwhals", "DataFrame", "LazyFrame", "Series")
    return data.to_native() if is_wrapped else data


def is_lazy(data: object) -> bool:
    """Whether it is a Dask array, frame or series."""
    return "dask" in sys.modules and (
        is_instance(data, "dask.array", "Array")
        or is_instance(data, "dask.dataframe", "DataFrame", "Series")
    )


def any_lazy(X: object, y: object, sample_weight: object) -> bool:
    return "dask" in sys.modules and (is_lazy(X) or is_lazy(y) or is_lazy(sample_weight))


def is_relation(data: object) -> bool:
    return is_instance(data, "duckdb", "DuckDBPyRelation")


def is_sparse(data: object) -> bool:
    return is_instance(data, "scipy.sparse", *SPARSE_TYPES)


def exports_arrow(data: object) -> bool:
    """Whether it is to be read through Arrow's PyCapsule protocol.

    pandas and xarray follow it too, but would add their index as columns.
    """
    kind = type(data)
    return (hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")) and not (
        is_instance(data, "pandas", "DataFrame", "Series")
        or is_instance(data, "xarray", "DataArray")
    )
