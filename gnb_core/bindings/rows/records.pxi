# Rows that carry the names of their fields.

import sys
from collections.abc import Mapping
from types import SimpleNamespace

import numpy as np

from fastgnb._input.libraries import is_instance, is_sparse

# Some database drivers make a new type for each query, so types are not remembered for ever.
cdef Py_ssize_t MOST_TYPES = 256
cdef dict known_types = {}


class IndexField(str):
    """The name of the field in which pandas has put a frame's row index."""


cdef class RecordType:
    """How the rows of one type hold their fields."""

    def __init__(self, row):
        kind, fields = type(row), ()
        self.aliases = {}
        dataclasses, attrs = sys.modules.get("dataclasses"), sys.modules.get("attr")
        if isinstance(row, Mapping) and not is_sparse(row):  # SciPy's DOK format is a dict
            self.layout = MAPPING
        elif isinstance(row, tuple) and hasattr(kind, "_fields"):
            self.layout, fields = NAMED_TUPLE, kind._fields
            if fields[:1] == ("Index",) and kind.__module__.partition(".")[0] == "pandas":
                fields = (IndexField("Index"), *fields[1:])
        elif dataclasses and dataclasses.is_dataclass(kind):
            self.layout, fields = ATTRIBUTES, [field.name for field in dataclasses.fields(kind)]
        elif is_instance(row, "msgspec", "Struct"):
            self.layout, fields = ATTRIBUTES, kind.__struct_fields__
            self.aliases = dict(zip(kind.__struct_encode_fields__, fields))
        elif hasattr(attrs, "has") and attrs.has(kind):
            self.layout, fields = ATTRIBUTES, attrs.fields_dict(kind)
        elif is_instance(row, "pydantic", "BaseModel"):
            self.layout, fields = PYDANTIC, kind.model_fields
            self.aliases = {
                alias: name for name, field in fields.items()
                for alias in (field.validation_alias, field.serialization_alias)
                if isinstance(alias, str)
            }
        elif is_instance(getattr(kind, "__mapper__", None), "sqlalchemy.orm", "Mapper"):
            columns = kind.__mapper__.column_attrs
            self.layout, fields = ATTRIBUTES, columns.keys()
            self.aliases = {column.columns[0].name: column.key for column in columns}
        elif is_instance(row, "sqlite3", "Row"):
            self.layout = SQLITE_ROW
        elif is_instance(row, "sqlalchemy.engine", "Row"):
            self.layout = SQLALCHEMY_ROW
        elif is_instance(row, "pandas", "Series"):
            self.layout = PANDAS_ROW
        elif is_instance(row, "xarray", "DataArray"):
            self.layout = XARRAY_ROW
        elif isinstance(row, SimpleNamespace):
            self.layout = NAMESPACE
        elif isinstance(row, np.void):
            self.layout = NUMPY_RECORD
        elif hasattr(kind, "keys") and hasattr(kind, "items") and not hasattr(kind, "shape"):
            # Some database drivers' rows act as mappings without registering as such.
            self.layout = MAPPING
        self.fields = tuple(fields)


cdef RecordType record_type(row):
    found = known_types.get(type(row))
    if found is None:
        if len(known_types) >= MOST_TYPES:
            known_types.clear()
        found = known_types[type(row)] = RecordType(row)
    return <RecordType>found


cpdef dict as_dict(row, tuple wanted=None):
    """The row's values by name, or None if it carries no names.

    A wanted name that is no field of a record may still be an alias, or a property.
    """
    if type(row) is dict:
        return <dict>row
    cdef RecordType kind = record_type(row)
    if kind.layout == UNNAMED:
        return None
    if kind.layout == MAPPING:
        return dict(row.items())
    if kind.layout == NAMESPACE:
        return vars(row)
    if kind.layout == NAMED_TUPLE:
        return with_wanted(paired(kind.fields, row), row, kind, wanted)
    if kind.layout == SQLITE_ROW:
        return paired(row.keys(), row)
    if kind.layout == SQLALCHEMY_ROW:
        return paired(row._fields, row)
    if kind.layout == PANDAS_ROW:
        return paired(row.index.tolist(), row.tolist())
    if kind.layout == XARRAY_ROW:
        labels = row.indexes.get(row.dims[0]) if row.ndim == 1 else None
        return None if labels is None else paired(labels.tolist(), row.to_numpy())
    if kind.layout == NUMPY_RECORD:
        return paired(field_names(row.dtype), row)
    cdef dict values = {name: getattr(row, name) for name in kind.fields}
    if kind.layout == PYDANTIC:
        values.update(row.model_extra or ())
    return with_wanted(values, row, kind, wanted)


cpdef tuple field_names(dtype):
    names = dtype.names or ()
    if names[:1] == ("index",) and dtype.type is np.record:  # as `to_records` gives
        return (IndexField("index"), *names[1:])
    return names


cdef dict with_wanted(dict values, row, RecordType kind, tuple wanted):
    for name in wanted or ():
        if name in values or not isinstance(name, str):
            continue
        field = kind.aliases.get(name)
        if field is not None:
            values[name] = getattr(row, field)
            if field not in wanted:
                values.pop(field, None)
        else:
            value = getattr(row, name, values)
            if value is not values and not callable(value):
                values[name] = value
    return values


cdef dict paired(names, values):
    cdef dict row = dict(zip(names, values))
    if len(row) != len(names):
        repeated = next(name for name in row if list(names).count(name) > 1)
        raise ValueError(f"A row has more than one field named {repeated!r}.")
    return row


def has_records(rows):
    """Whether any of the rows carries names."""
    for row in rows:
        if type(row) is not list and record_type(row).layout != UNNAMED:
            if as_dict(row) is not None:  # not every DataArray has labels
                return True
    return False


def values_by_name(list rows not None, tuple names not None):
    """An object matrix with a row for each name, and None where a dict lacks the name.

    Also gives the index of the first dict that both lacks a name and has another one, or None.
    """
    cdef Py_ssize_t i, j, n_found, n_names = len(names)
    cdef dict row
    matrix, doubtful = np.empty((n_names, len(rows)), object), None
    cdef object[:, ::1] out = matrix
    for i in range(out.shape[1]):
        row, n_found = <dict?>rows[i], 0
        for j in range(n_names):
            value = row.get(names[j], matrix)
            if value is not matrix:
                out[j, i] = value
                n_found += 1
        if doubtful is None and n_found < n_names and n_found < len(row):
            doubtful = i
    return matrix, doubtful
