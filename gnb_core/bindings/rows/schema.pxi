# A model's features, and the reading of rows by them.
#
# What is not plain is declined. The general path then reads it, or words the error.

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport NAN, isnan
from libc.string cimport memset

from fastgnb._core.blocks cimport describe
from fastgnb._core.dispatch cimport learning as kernels
from fastgnb._core.memory cimport aligned, heap_for, start_of
from fastgnb._core.values cimport DECLINED, GAP, UNSEEN, Levels, is_sequence, read_number
from interface.tables cimport FLOAT32, FLOAT64, PAD, Column, Table, padded

import numpy as np

from fastgnb._core.values import as_objects

cdef enum:
    IS_NUMBER, IS_LEVEL, IS_UNDECIDED

cdef Findings NOT_READ = Findings(is_read=False, lacks_name=False, has_unknown_name=False)

NUMBER, LEVEL, UNDECIDED = IS_NUMBER, IS_LEVEL, IS_UNDECIDED
# From this many rows, a column with only unseen levels is likely to have been misread.
LEAST_UNSEEN_ROWS = 10


@cython.final
cdef class Schema:
    """The features' names, kinds and levels. It never changes, though its `Levels` grow.

    Only a mixed model's is given kinds. In any other, all features are numbers.
    """

    def __init__(self, Py_ssize_t n_features, tuple names=None, tuple kinds=None, tuple levels=()):
        if (
            (names is not None and len(names) != n_features)
            or (kinds is not None and len(kinds) != n_features)
            or len(levels) != (kinds or ()).count(LEVEL)
            or not all([isinstance(each, Levels) for each in levels])
        ):
            raise ValueError("The features' names, kinds or levels have the wrong shape.")
        self.n_features, self.n_numeric = n_features, n_features - len(levels)
        self.names, self.levels, self.plans = names, levels, {}
        self.given_kinds, self.is_mixed = kinds, kinds is not None
        if names is not None:
            self.name_positions = {name: j for j, name in enumerate(names)}
            self.has_text_names = all([isinstance(name, str) for name in names])
        self.has_only_numbers = kinds is None or kinds.count(NUMBER) == n_features
        if not self.has_only_numbers:
            self.places = located(kinds)

    def __dealloc__(self):
        PyMem_RawFree(self.places)

    def __reduce__(self):
        return Schema, (self.n_features, self.names, self.given_kinds, self.levels)

    @property
    def kinds(self):
        return self.given_kinds if self.is_mixed else (NUMBER,) * self.n_features

    @property
    def numeric(self):
        """The positions of the features that are numbers, or undecided."""
        if not self.levels:
            return np.arange(self.n_features)
        return np.flatnonzero(np.array(self.kinds) != LEVEL)

    @property
    def categorical(self):
        """The positions of the features that have levels."""
        return np.flatnonzero(np.array(self.given_kinds or ()) == LEVEL)

    def without_names(self):
        return Schema(self.n_features, None, self.given_kinds, self.levels)

    def with_levels(self, tuple levels):
        return Schema(self.n_features, self.names, self.given_kinds, levels)

    def name_of(self, j):
        """The feature's name, or else its position."""
        return int(j) if self.names is None else self.names[j]

    def objects_in(self, rows):
        """A matrix of each record's value for each feature, with None where it lacks one.

        Also gives the first row that is no record, and the first that both lacks a feature and
        has an unknown name; or None for either.
        """
        cdef list values = [], objects
        cdef Py_ssize_t i = 0
        cdef Findings found
        misspelt = None
        for row in rows:
            objects = [None] * self.n_features
            found = self.read_record(row, NULL, objects, False)
            if not found.is_read:
                return None, i, None
            if found.lacks_name and found.has_unknown_name and misspelt is None:
                misspelt = i
            values += objects
            i += 1
        return as_objects(values).reshape(i, self.n_features), None, misspelt

    cdef object prepare(self, RowBuffer* out, Py_ssize_t n_rows, Py_ssize_t n_spare):
        """Make room for rows, and for n spare doubles. The caller must hold on to the result."""
        # The last row's numbers are padded. Two codes fit in a double.
        cdef Py_ssize_t n_numbers = padded(n_rows * self.n_numeric) + PAD
        heap = heap_for(n_numbers + n_spare + (n_rows + 1) // 2 * len(self.levels))
        out.numbers = aligned(out.stack) if heap is None else start_of(heap)
        out.spare = out.numbers + n_numbers
        out.codes = <int32_t*>(out.spare + n_spare)
        out.table = Table(
            n_rows=n_rows, n_features=self.n_numeric,
            first=Column(<char*>out.numbers, self.n_numeric * sizeof(double), FLOAT64, NULL, 0),
            feature_stride=sizeof(double), columns=NULL, codes=out.codes, code_stride=n_rows)
        return heap

    cdef bint read_plain_row(
        self, row, RowBuffer* out, bint learning, bint open_features
    ) except -1:
        """Fill `out` from a plain row, or decline."""
        cdef Py_ssize_t j
        out.is_float32 = False
        if self.n_numeric > 0:
            memset(out.numbers + padded(self.n_numeric) - PAD, 0, PAD * sizeof(double))
        if cnp.PyArray_CheckExact(row):
            return self.read_vector(row, out, learning)
        if is_sequence(row):
            return self.read_sequence(row, out, learning)
        if self.names is not None and len(self.name_positions) != self.n_features:
            return False
        for j in range(self.n_numeric):
            out.numbers[j] = NAN
        for j in range(self.n_features - self.n_numeric):
            out.codes[j * out.table.code_stride] = GAP
        cdef Findings found = self.read_record(row, out, None, learning)
        if not found.is_read:
            return False
        if not found.has_unknown_name:
            return True
        if self.names is None:
            return False
        if open_features:
            return not learning  # learning would add the feature
        return not found.lacks_name  # with both, the unknown name may be a misspelling

    cdef bint read_plain_rows(self, rows, RowBuffer* out, bint open_features) except -1:
        """`read_plain_row` for each of a list's records, or of its lists if there are no names."""
        cdef Py_ssize_t i = 0, j, n_rows = out.table.n_rows
        cdef bint are_sequences = False
        # The count is checked as the loop goes, since another thread may change the list.
        for row in rows:
            if i == 0:
                are_sequences = is_sequence(row) and not self.has_text_names
            if (i == n_rows or is_sequence(row) != are_sequences or cnp.PyArray_CheckExact(row)
                    or not self.read_plain_row(row, out, False, open_features)):
                return False
            out.numbers += self.n_numeric
            out.codes += 1
            i += 1
        if i != n_rows:
            return False
        # The general path warns about a column that has only unseen levels.
        for j in range(len(self.levels) if n_rows >= LEAST_UNSEEN_ROWS else 0):
            if is_all_unseen(out.table.codes + j * n_rows, n_rows):
                return False
        return True

    cdef inline bint read_value(
        self, Py_ssize_t j, value, RowBuffer* out, list objects, bint learning
    ) except -1:
        """Put feature j's number or code into `out`; or without one, the value into `objects`."""
        if out == NULL:
            objects[j] = value
            return True
        if self.places == NULL:
            return read_number(value, out.numbers + j)
        cdef Place place = self.places[j]
        cdef int32_t code
        if place.kind == IS_LEVEL:
            code = (<Levels>self.levels[place.index]).find_or_decline(value, learning)
            out.codes[place.index * out.table.code_stride] = code
            return code != DECLINED
        cdef double* number = out.numbers + place.index
        cdef bint is_number = read_number(value, number)
        if place.kind == IS_NUMBER:
            return is_number
        # The feature has had only gaps. A value to learn decides its kind; any other is skipped.
        if learning:
            return is_number and isnan(number[0])
        number[0] = NAN
        return is_number or type(value) is str

    cdef bint read_sequence(self, row, RowBuffer* out, bint learning) except -1:
        cdef Py_ssize_t j = 0
        for value in row:
            if j == self.n_features or not self.read_value(j, value, out, None, learning):
                return False
            j += 1
        return j == self.n_features

    cdef bint read_vector(self, row, RowBuffer* out, bint learning) except -1:
        cdef Table table
        if not describe(<cnp.ndarray>row, &table):
            return (row.ndim == 1 and row.dtype.kind in "OU"
                    and self.read_sequence(row.tolist(), out, learning))
        if table.n_rows != 1 or table.n_features != self.n_features:
            return False
        out.is_float32 = table.first.kind == FLOAT32 and self.n_numeric > 0
        if self.places != NULL:
            return self.read_sequence(row.ravel().tolist(), out, learning)
        kernels.copy_padded_row(&table, 0, out.numbers)
        return True

    cdef Findings read_record(self, row, RowBuffer* out, list objects, bint learning) except *:
        """Give `read_value` the features that a record has, and touch none of its other fields."""
        if type(row) is dict:
            return self.read_dict(<dict>row, out, objects, learning)
        cdef FieldPlan plan = self.plans.get(type(row))
        cdef RecordType record_type = record_type_of(row) if plan is None else plan.record_type
        cdef tuple given = record_type.names_in(row)
        if given is None:
            return NOT_READ
        if plan is None or (given is not plan.given and given != plan.given):
            if len(self.plans) >= MOST_TYPES:
                self.plans.clear()
            plan = FieldPlan(record_type, given, self.names or range(self.n_features))
            self.plans[type(row)] = plan
        cdef Py_ssize_t j
        cdef bint lacks_name = False
        values = row if record_type.values_of is None else record_type.values_of(row)
        for j in range(self.n_features):
            value = plan.value_of(j, row, values)
            if value is NO_VALUE:
                lacks_name = True
            elif not self.read_value(j, value, out, objects, learning):
                return NOT_READ
        return Findings(True, lacks_name, plan.has_unknown)

    cdef Findings read_dict(self, dict row, RowBuffer* out, list objects, bint learning) except *:
        """`read_record` without a plan, as each dict may have other keys."""
        cdef Py_ssize_t j = 0, n_found = 0
        cdef bint has_unknown_name = False
        for name, value in row.items():
            # Rows usually list their keys in the same order.
            if self.names is None or j == self.n_features or name is not self.names[j]:
                if self.names is not None:
                    position = self.name_positions.get(name)
                else:
                    position = name if type(name) is int and 0 <= name < self.n_features else None
                if position is None:
                    has_unknown_name = True
                    continue
                j = position
            if not self.read_value(j, value, out, objects, learning):
                return NOT_READ
            j += 1
            n_found += 1
        return Findings(True, n_found < self.n_features, has_unknown_name)


cdef inline bint is_all_unseen(const int32_t* codes, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    cdef bint has_unseen = False
    for i in range(n):
        if codes[i] != GAP and codes[i] != UNSEEN:
            return False
        has_unseen |= codes[i] == UNSEEN
    return has_unseen


cdef Place* located(tuple kinds) except NULL:
    cdef Py_ssize_t j, n_levels = 0
    if not set(kinds) <= {NUMBER, LEVEL, UNDECIDED}:
        raise ValueError("A feature is of an unknown kind.")
    cdef Place* places = <Place*>PyMem_RawMalloc(len(kinds) * sizeof(Place))
    if places == NULL:
        raise MemoryError()
    for j in range(len(kinds)):
        places[j].kind = kinds[j]
        places[j].index = n_levels if places[j].kind == IS_LEVEL else j - n_levels
        n_levels += places[j].kind == IS_LEVEL
    return places
