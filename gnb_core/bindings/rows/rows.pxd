cimport cython
from libc.stdint cimport int32_t

from fastgnb._core.memory cimport STACK_SCRATCH
from interface.tables cimport PAD, Table


# Rows that are read from Python objects. `Schema.prepare` sets it up.
cdef struct RowBuffer:
    Table table  # all of them, for the kernels
    double* numbers  # those of the row that is read next
    int32_t* codes  # its levels' codes, `table.code_stride` apart
    bint is_float32
    double* spare  # room for the caller
    double[STACK_SCRATCH + PAD] stack

# What reading a record found.
cdef struct Findings:
    bint is_read  # false if it is no record, or a value was declined
    bint lacks_name
    bint has_unknown_name

# Where a feature's value goes.
cdef struct Place:
    int kind
    Py_ssize_t index  # among a row's numbers, or among its codes


@cython.final
cdef class Schema:
    cdef readonly Py_ssize_t n_features, n_numeric
    cdef readonly tuple names  # None, or a hashable name for each feature
    cdef readonly dict name_positions
    cdef readonly bint has_text_names
    cdef readonly bint is_mixed
    cdef tuple given_kinds  # None unless it is mixed
    cdef readonly tuple levels
    cdef readonly bint has_only_numbers  # no feature has levels, or is undecided
    cdef Place* places  # NULL if all are numbers
    cdef dict plans  # for each type of record, where it holds the features

    cdef object prepare(self, RowBuffer* out, Py_ssize_t n_rows, Py_ssize_t n_spare)
    cdef bint read_plain_row(
        self, row, RowBuffer* out, bint learning, bint open_features) except -1
    cdef bint read_plain_rows(self, rows, RowBuffer* out, bint open_features) except -1
    cdef bint read_value(
        self, Py_ssize_t j, value, RowBuffer* out, list objects, bint learning) except -1
    cdef bint read_sequence(self, row, RowBuffer* out, bint learning) except -1
    cdef bint read_vector(self, row, RowBuffer* out, bint learning) except -1
    cdef Findings read_dict(self, dict row, RowBuffer* out, list objects, bint learning) except *
    cdef Findings read_record(self, row, RowBuffer* out, list objects, bint learning) except *
