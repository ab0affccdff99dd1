# Finding a model's features in a record, without making a dict of it.

cimport cython

import sys


@cython.final
cdef class RecordPlan:
    """Where one type of record holds each feature: at an attribute's name, or at an index."""

    def __init__(self, row, tuple names):
        cdef RecordType kind = record_type(row)
        self.layout, self.names, self.last_query = kind.layout, names, [(None, None)]
        if kind.layout == NAMED_TUPLE:
            self.keys = indices_of(names, kind.fields)
        elif kind.layout == SQLALCHEMY_ROW:
            # Several times quicker than `getattr`, and it never gives a method for a column.
            self.keys, self.get_column = names, type(row).__getattr__
        elif set(names) <= set(kind.fields):
            self.keys = tuple([sys.intern(str(name)) for name in names])

    cdef tuple keys_of(self, row):
        """The key of each feature, or None if the row lacks one."""
        if self.layout != SQLITE_ROW:
            return self.keys
        fields = row.keys()
        last_fields, keys = <tuple>self.last_query[0]
        if fields != last_fields:
            keys = indices_of(self.names, tuple(fields))
            self.last_query[0] = (fields, keys)
        return keys


cdef tuple indices_of(tuple names, tuple fields):
    """Each name's index among the fields, or None unless they are distinct and have them all."""
    cdef dict indices = {field: i for i, field in enumerate(fields)}
    if len(indices) != len(fields) or not indices.keys() >= set(names):
        return None
    return tuple([indices[name] for name in names])
