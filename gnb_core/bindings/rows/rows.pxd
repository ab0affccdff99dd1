cimport cython
from libc.stdint cimport int32_t


cdef enum Layout:
    UNNAMED  # no record
    MAPPING
    ATTRIBUTES  # the type lists the fields: dataclasses, attrs, msgspec, SQLAlchemy's ORM
    NAMED_TUPLE
    PYDANTIC  # as ATTRIBUTES, but an instance may have more
    SQLITE_ROW
    SQLALCHEMY_ROW
    PANDAS_ROW
    XARRAY_ROW
    NAMESPACE
    NUMPY_RECORD

cdef class RecordType:
    cdef Layout layout
    cdef tuple fields  # those that every instance has
    cdef dict aliases  # the field behind each name that is used outside Python

cdef RecordType record_type(row)
cpdef dict as_dict(row, tuple wanted=*)


@cython.final
cdef class RecordPlan:
    cdef Layout layout
    cdef tuple names, keys
    cdef object get_column
    cdef list last_query  # holds one pair of fields and keys, which threads replace as a whole

    cdef tuple keys_of(self, row)

    cdef inline object value_of(self, row, key):
        if self.layout == SQLALCHEMY_ROW:
            return self.get_column(row, key)
        return getattr(row, key) if self.layout == ATTRIBUTES else row[key]


cdef struct RowBuffer:
    double* numbers  # room for padded(n_numeric)
    int32_t* codes  # one for each categorical feature; as `Levels.find` gives them
    bint is_float32

cdef struct Feature:
    int kind
    Py_ssize_t index  # among a row's numbers, or among its codes


@cython.final
cdef class Schema:
    cdef readonly Py_ssize_t n_features, n_numeric
    cdef readonly tuple names  # None, or a hashable name for each feature
    cdef readonly dict name_positions
    cdef readonly bint has_text_names
    cdef readonly tuple kinds
    cdef readonly tuple levels
    cdef readonly bint has_only_numbers  # no feature has levels, or is undecided
    cdef Feature* features  # NULL if all are numbers
    cdef dict record_plans  # for each type of record, where it holds the features

    cdef bint read_row(self, row, RowBuffer* out, bint learning, bint open_features) except -1
    cdef bint read_value(self, Py_ssize_t j, value, RowBuffer* out, bint learning) except -1
    cdef bint read_dict(
        self, dict row, RowBuffer* out, bint learning, bint open_features) except -1
    cdef bint read_sequence(self, row, RowBuffer* out, bint learning) except -1
    cdef bint read_vector(self, row, RowBuffer* out, bint learning) except -1
    cdef bint read_record(self, row, RowBuffer* out, bint learning) except -1
