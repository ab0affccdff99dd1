# Records: rows that carry the names of their fields.

cimport cython

import sys
from collections.abc import Mapping
from operator import attrgetter, methodcaller
from types import SimpleNamespace

import numpy as np

from fastgnb._core.values import is_instance

cdef enum:
    # Some database drivers make a new type for each query, so types are not remembered for ever.
    MOST_TYPES = 256

# How a record gives one of its values. A property is an attribute that no field is known for.
cdef enum Access:
    ABSENT, BY_POSITION, BY_KEY, BY_ATTRIBUTE, BY_PROPERTY

# The DOK format of these is a dict, but no record.
SPARSE_TYPES = ("sparray", "spmatrix")
cdef dict layouts = {}
cdef object NO_VALUE = object()


class IndexField(str):
    """The name of the field in which pandas has put a frame's row index."""


@cython.final
cdef class Layout:
    """How the rows of one type hold their fields."""

    cdef Access access  # ABSENT if they are no records
    cdef tuple fields  # if the type lists them; its properties then count as names too
    cdef object names_of  # if each row has its own
    cdef object values_of  # unless the row itself has the keys or positions
    cdef dict aliases  # the field behind each name that is used outside Python

    def __init__(self, row):
        kind = type(row)
        dataclasses, attrs = sys.modules.get("dataclasses"), sys.modules.get("attr")
        self.access, self.aliases = BY_ATTRIBUTE, {}
        if isinstance(row, tuple) and getattr(kind, "_fields", None) is not None:
            self.access, self.fields = BY_POSITION, tuple(kind._fields)
            if self.fields[:1] == ("Index",) and kind.__module__.partition(".")[0] == "pandas":
                self.fields = (IndexField("Index"), *self.fields[1:])
        elif isinstance(row, Mapping) and not is_instance(row, "scipy.sparse", *SPARSE_TYPES):
            self.access, self.names_of = BY_KEY, methodcaller("keys")
        elif dataclasses and dataclasses.is_dataclass(kind):
            self.fields = tuple([field.name for field in dataclasses.fields(kind)])
        elif is_instance(row, "msgspec", "Struct"):
            self.fields = kind.__struct_fields__
            self.aliases = dict(zip(kind.__struct_encode_fields__, self.fields))
        elif getattr(attrs, "has", None) and attrs.has(kind):
            self.fields = tuple(attrs.fields_dict(kind))
        elif is_instance(row, "pydantic", "BaseModel") or is_instance(
                row, "pydantic.v1", "BaseModel"):
            self.read_pydantic(kind)
        elif is_instance(getattr(kind, "__mapper__", None), "sqlalchemy.orm", "Mapper"):
            columns = kind.__mapper__.column_attrs
            self.fields = tuple(columns.keys())
            self.aliases = {column.columns[0].name: column.key for column in columns}
        elif isinstance(row, SimpleNamespace):
            self.access, self.names_of, self.values_of = BY_KEY, vars, vars
        elif acts_as_mapping(kind):
            self.access, self.names_of = BY_KEY, methodcaller("keys")
        else:
            self.names_of, self.values_of = labelled_sequence(row)
            self.access = ABSENT if self.names_of is None else BY_POSITION
        if self.access == BY_ATTRIBUTE:
            # Python caches attribute lookups only for interned names.
            self.fields = tuple([sys.intern(str(name)) for name in self.fields])

    cdef int read_pydantic(self, kind) except -1:
        fields = getattr(kind, "model_fields", None)
        if fields is None:
            raise ValueError(
                f"{kind.__name__} is a model of pydantic 1, but version 2 is needed. "
                "Upgrade it, or pass row.dict().")
        # Its attribute hook makes `getattr` slow.
        self.access, self.fields, self.values_of = BY_KEY, tuple(fields), vars
        self.aliases = {
            alias: name for name, field in fields.items()
            for alias in (field.validation_alias, field.serialization_alias)
            if isinstance(alias, str)
        }
        if kind.model_config.get("extra") == "allow":
            self.names_of = self.values_of = with_extras
        return 0

    cdef tuple names_in(self, row):
        if self.names_of is None:
            return self.fields
        names = self.names_of(row)
        return None if names is None else tuple(names)


cdef bint acts_as_mapping(kind) except -1:
    """Some database drivers' rows do, without registering as such. Arrays and frames are none."""
    return {"keys", "items", "shape"}.intersection(dir(kind)) == {"keys", "items"}


cdef tuple labelled_sequence(row):
    """The functions for the names and the values of a sequence that has names; or None twice."""
    if is_instance(row, "sqlite3", "Row"):
        return methodcaller("keys"), None
    if is_instance(row, "sqlalchemy.engine", "Row"):
        return attrgetter("_fields"), tuple
    if is_instance(row, "pandas", "Series"):
        return pandas_labels, methodcaller("tolist")
    if is_instance(row, "xarray", "DataArray"):
        return xarray_labels, methodcaller("to_numpy")
    return numpy_fields if isinstance(row, np.void) else None, None


def with_extras(row):
    return vars(row) | (row.model_extra or {})


def pandas_labels(row):
    return row.index.tolist()


def xarray_labels(row):
    labels = row.indexes.get(row.dims[0]) if row.ndim == 1 else None
    return None if labels is None else labels.tolist()


def numpy_fields(records):
    """The names in a structured array, or in one of its rows."""
    names = records.dtype.names or ()
    if names[:1] == ("index",) and records.dtype.type is np.record:  # as `to_records` gives
        return (IndexField("index"), *names[1:])
    return names


cdef Layout layout_of(row):
    layout = layouts.get(type(row))
    if layout is None:
        if len(layouts) >= MOST_TYPES:
            layouts.clear()
        layout = layouts[type(row)] = Layout(row)
    return <Layout>layout


cpdef tuple names_in(row):
    """The names that a row carries, or None. It reads none of the values."""
    return tuple(row) if type(row) is dict else layout_of(row).names_in(row)


def has_records(rows):
    for row in rows:
        if type(row) is not list and names_in(row) is not None:
            return True
    return False


@cython.final
cdef class Plan:
    """Where records of one type, with the given names, hold each of the wanted ones."""

    cdef Layout layout
    cdef tuple given
    cdef list keys
    cdef bytes accesses
    cdef bint has_unknown  # whether some given name is not wanted

    def __init__(self, Layout layout, tuple given, wanted):
        cdef dict positions = {name: i for i, name in enumerate(given)}
        cdef set unknown = set(given)
        cdef list accesses = []
        self.layout, self.given, self.keys = layout, given, []
        for name in wanted:
            field = name if name in positions else layout.aliases.get(name, NO_VALUE)
            if field not in positions:
                may_have = layout.fields is not None and isinstance(name, str)
                accesses.append(BY_PROPERTY if may_have else ABSENT)
                self.keys.append(name)
                continue
            if len(positions) < len(given) and given.count(field) > 1:
                raise ValueError(f"A row has more than one field named {field!r}.")
            unknown.discard(field)
            accesses.append(layout.access)
            # The record's own object for a name is the quickest to look up.
            position = positions[field]
            self.keys.append(position if layout.access == BY_POSITION else given[position])
        self.accesses, self.has_unknown = bytes(accesses), len(unknown) > 0

    cdef inline object value_of(self, Py_ssize_t j, row, values):
        """The jth wanted value, or NO_VALUE. A field that was never set is a gap."""
        cdef int access = (<const char*>self.accesses)[j]
        if access == BY_ATTRIBUTE:
            return getattr(row, self.keys[j], None)
        if access == BY_KEY and type(values) is dict:
            return (<dict>values).get(self.keys[j])
        if access == BY_KEY or access == BY_POSITION:
            return values[self.keys[j]]
        value = NO_VALUE if access == ABSENT else getattr(row, self.keys[j], NO_VALUE)
        return NO_VALUE if callable(value) else value
