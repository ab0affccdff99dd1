"""How each library's records hold their fields. `rows` asks once for each type."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter, methodcaller
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np

from fastgnb._core.values import is_instance

# The DOK format of these is a dict, but no record.
SPARSE_TYPES = ("sparray", "spmatrix")


class IndexField(str):
    """The name of the field in which pandas has put a frame's row index."""


class Fields(NamedTuple):
    """Rows that have neither `names` nor `names_of` are no records."""

    access: Literal["position", "key", "attribute"]
    names: tuple[str, ...] | None = None  # if the type lists them; its properties then count too
    names_of: Callable[[Any], Any] | None = None  # if each row has its own
    values_of: Callable[[Any], Any] | None = None  # unless the row itself has the keys or positions
    aliases: Mapping[str, str] = {}  # the field behind each name that is used outside Python


def describe_fields(row: Any) -> Fields:
    kind = type(row)
    dataclasses, attrs = sys.modules.get("dataclasses"), sys.modules.get("attr")
    if isinstance(row, tuple) and (names := getattr(kind, "_fields", None)) is not None:
        names = tuple(names)
        if names[:1] == ("Index",) and kind.__module__.partition(".")[0] == "pandas":
            names = (IndexField("Index"), *names[1:])
        return Fields("position", names)
    if isinstance(row, Mapping) and not is_instance(row, "scipy.sparse", *SPARSE_TYPES):
        return Fields("key", names_of=methodcaller("keys"))
    if dataclasses and dataclasses.is_dataclass(kind):
        return _attributes(field.name for field in dataclasses.fields(kind))
    if is_instance(row, "msgspec", "Struct"):
        return _attributes(kind.__struct_fields__, kind.__struct_encode_fields__)
    if attrs and hasattr(attrs, "has") and attrs.has(kind):
        return _attributes(attrs.fields_dict(kind))
    if is_instance(row, "pydantic", "BaseModel") or is_instance(row, "pydantic.v1", "BaseModel"):
        return _pydantic_fields(kind)
    if is_instance(getattr(kind, "__mapper__", None), "sqlalchemy.orm", "Mapper"):
        columns = kind.__mapper__.column_attrs
        return _attributes(columns.keys(), [column.columns[0].name for column in columns])
    if isinstance(row, SimpleNamespace):
        return Fields("key", names_of=vars, values_of=vars)
    # Some database drivers' rows act as mappings without saying so. Arrays and frames are none.
    if {"keys", "items", "shape"}.intersection(dir(kind)) == {"keys", "items"}:
        return Fields("key", names_of=methodcaller("keys"))
    if is_instance(row, "sqlite3", "Row"):
        return Fields("position", names_of=methodcaller("keys"))
    if is_instance(row, "sqlalchemy.engine", "Row"):
        return Fields("position", names_of=attrgetter("_fields"), values_of=tuple)
    if is_instance(row, "pandas", "Series"):
        return Fields("position", names_of=_pandas_labels, values_of=methodcaller("tolist"))
    if is_instance(row, "xarray", "DataArray"):
        return Fields("position", names_of=_xarray_labels, values_of=methodcaller("to_numpy"))
    return Fields("position", names_of=numpy_fields if isinstance(row, np.void) else None)


def _attributes(names: Iterable[str], aliases: Iterable[str] = ()) -> Fields:
    # Python caches attribute lookups only for interned names.
    names = tuple(sys.intern(str(name)) for name in names)
    return Fields("attribute", names, aliases=dict(zip(aliases, names, strict=False)))


def _pydantic_fields(kind: Any) -> Fields:
    if (fields := getattr(kind, "model_fields", None)) is None:
        raise ValueError(
            f"{kind.__name__} is a model of pydantic 1, but version 2 is needed. "
            "Upgrade it, or pass row.dict()."
        )
    aliases = {
        alias: name
        for name, field in fields.items()
        for alias in (field.validation_alias, field.serialization_alias)
        if isinstance(alias, str)
    }
    extras = _with_extras if kind.model_config.get("extra") == "allow" else None
    # It is read by key, as its attribute hook makes `getattr` slow.
    return Fields("key", tuple(fields), extras, extras or vars, aliases)


def _with_extras(row: Any) -> Any:
    return vars(row) | (row.model_extra or {})


def _pandas_labels(row: Any) -> Any:
    return row.index.tolist()


def _xarray_labels(row: Any) -> Any:
    labels = row.indexes.get(row.dims[0]) if row.ndim == 1 else None
    return None if labels is None else labels.tolist()


def numpy_fields(records: Any) -> tuple[str, ...]:
    """The names in a structured array, or in one of its rows."""
    names = records.dtype.names or ()
    if names[:1] == ("index",) and records.dtype.type is np.record:  # as `to_records` gives
        return (IndexField("index"), *names[1:])
    return names
