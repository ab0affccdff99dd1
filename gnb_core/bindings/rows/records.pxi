# Records: rows that carry the names of their fields.

cimport cython

from fastgnb._core.record_types import describe_fields

cdef enum:
    # Some database drivers make a new type for each query, so types are not remembered for ever.
    MOST_TYPES = 256

# How a record gives one of its values. A property is an attribute that no field is known for.
cdef enum Access:
    ABSENT, BY_POSITION, BY_KEY, BY_ATTRIBUTE, BY_PROPERTY

cdef dict ACCESSES = {
    "position": <int>BY_POSITION, "key": <int>BY_KEY, "attribute": <int>BY_ATTRIBUTE}
cdef dict record_types = {}
cdef object NO_VALUE = object()


@cython.final
cdef class RecordType:
    """A type's `record_types.Fields`, in a form that is quick to read for each row."""

    cdef Access access
    cdef tuple fields
    cdef object names_of, values_of, aliases

    def __init__(self, row):
        access, self.fields, self.names_of, self.values_of, self.aliases = describe_fields(row)
        self.access = ACCESSES[access]

    cdef tuple names_in(self, row):
        if self.names_of is None:
            return self.fields
        names = self.names_of(row)
        return None if names is None else tuple(names)


cdef RecordType record_type_of(row):
    found = record_types.get(type(row))
    if found is None:
        if len(record_types) >= MOST_TYPES:
            record_types.clear()
        found = record_types[type(row)] = RecordType(row)
    return <RecordType>found


cpdef tuple names_in(row):
    """The names that a row carries, or None. It reads none of the values."""
    return tuple(row) if type(row) is dict else record_type_of(row).names_in(row)


def has_records(rows):
    for row in rows:
        if type(row) is not list and names_in(row) is not None:
            return True
    return False


@cython.final
cdef class FieldPlan:
    """Where records of one type, with the given names, hold each of the wanted ones."""

    cdef RecordType record_type
    cdef tuple given
    cdef list keys
    cdef bytes accesses
    cdef bint has_unknown  # whether some given name is not wanted

    def __init__(self, RecordType record_type, tuple given, wanted):
        cdef dict positions = {name: i for i, name in enumerate(given)}
        cdef set unknown = set(given)
        cdef list accesses = []
        self.record_type, self.given, self.keys = record_type, given, []
        for name in wanted:
            field = name if name in positions else record_type.aliases.get(name, NO_VALUE)
            if field not in positions:
                may_have = record_type.fields is not None and isinstance(name, str)
                accesses.append(BY_PROPERTY if may_have else ABSENT)
                self.keys.append(name)
                continue
            if len(positions) < len(given) and given.count(field) > 1:
                raise ValueError(f"A row has more than one field named {field!r}.")
            unknown.discard(field)
            accesses.append(record_type.access)
            # The record's own object for a name is the quickest to look up.
            position = positions[field]
            self.keys.append(position if record_type.access == BY_POSITION else given[position])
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
