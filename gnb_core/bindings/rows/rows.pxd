cimport cython
from libc.stdint cimport int32_t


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
    cdef dict plans  # for each type of record, where it holds the features

    cdef bint read_row(self, row, RowBuffer* out, bint learning, bint open_features) except -1
    cdef bint read_rows(self, rows, Py_ssize_t n_rows, RowBuffer* out, bint open_features) except -1
    cdef bint read_value(
        self, Py_ssize_t j, value, RowBuffer* out, list objects, bint learning) except -1
    cdef bint read_sequence(self, row, RowBuffer* out, bint learning) except -1
    cdef bint read_vector(self, row, RowBuffer* out, bint learning) except -1
    cdef int read_dict(self, dict row, RowBuffer* out, list objects, bint learning) except -1
    cdef int read_record(self, row, RowBuffer* out, list objects, bint learning) except -1
