# A model's features, and the reading of rows by them.
#
# `read_row` declines whatever is not plain. The general path then reads it, or words the error.

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport NAN, isnan
from libc.string cimport memset

from fastgnb._core.blocks cimport describe
from fastgnb._core.dispatch cimport learning as kernels
from fastgnb._core.values cimport DECLINED, GAP, UNSEEN, Levels, is_sequence, read_number
from interface.tables cimport FLOAT32, PAD, Table, padded

import numpy as np

from fastgnb._core.values import as_objects

cdef enum:
    IS_NUMBER, IS_LEVEL, IS_UNDECIDED

# What reading a record found, as flags.
cdef enum:
    NOT_READ = 1  # it is no record, or a value was declined
    LACKS_NAME = 2
    HAS_UNKNOWN_NAME = 4
    MAY_BE_MISSPELT = LACKS_NAME | HAS_UNKNOWN_NAME

NUMBER, LEVEL, UNDECIDED = IS_NUMBER, IS_LEVEL, IS_UNDECIDED
# From this many rows, a column with only unseen levels is likely to have been misread.
LEAST_UNSEEN_ROWS = 10


@cython.final
cdef class Schema:
    """The features' names, kinds and levels. It never changes, though its `Levels` grow."""

    def __init__(self, Py_ssize_t n_features, tuple names=None, tuple kinds=None, tuple levels=()):
        if (
            (names is not None and len(names) != n_features)
            or (kinds is not None and len(kinds) != n_features)
            or len(levels) != (kinds or ()).count(LEVEL)
            or not all([isinstance(each, Levels) for each in levels])
        ):
            raise ValueError("The features' names, kinds or levels have the wrong shape.")
        self.n_features, self.n_numeric = n_features, n_features - len(levels)
        self.names, self.kinds, self.levels, self.plans = names, kinds, levels, {}
        if names is not None:
            self.name_positions = {name: j for j, name in enumerate(names)}
            self.has_text_names = all([isinstance(name, str) for name in names])
        self.has_only_numbers = kinds is None or kinds.count(NUMBER) == n_features
        if not self.has_only_numbers:
            self.features = located(kinds)

    def __dealloc__(self):
        PyMem_RawFree(self.features)

    def __reduce__(self):
        return Schema, (self.n_features, self.names, self.kinds, self.levels)

    @property
    def numeric(self):
        """The positions of the features that are numbers, or undecided."""
        if not self.levels:
            return np.arange(self.n_features)
        return np.flatnonzero(np.array(self.kinds) != LEVEL)

    @property
    def categorical(self):
        """The positions of the features that have levels."""
        return np.flatnonzero(np.array(self.kinds or ()) == LEVEL)

    def without_names(self):
        return Schema(self.n_features, None, self.kinds, self.levels)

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
        misspelt = None
        for row in rows:
            objects = [None] * self.n_features
            found = self.read_record(row, NULL, objects, False)
            if found & NOT_READ:
                return None, i, None
            if found == MAY_BE_MISSPELT and misspelt is None:
                misspelt = i
            values += objects
            i += 1
        return as_objects(values).reshape(i, self.n_features), None, misspelt

    cdef bint read_row(self, row, RowBuffer* out, bint learning, bint open_features) except -1:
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
            out.codes[j] = GAP
        cdef int found = self.read_record(row, out, None, learning)
        if found & NOT_READ or not found & HAS_UNKNOWN_NAME:
            return not found & NOT_READ
        if self.names is None:
            return False
        return not learning if open_features else found != MAY_BE_MISSPELT

    cdef bint read_rows(
        self, rows, Py_ssize_t n_rows, RowBuffer* out, bint open_features
    ) except -1:
        """`read_row` for each of a list's records, or of its lists if there are no names.

        The rows' numbers follow each other, and need PAD more at the end. The codes go by
        feature and row, and need room for one more row.
        """
        cdef Py_ssize_t i = 0, j, n_codes = len(self.levels)
        cdef RowBuffer buffer = RowBuffer(out.numbers, out.codes + n_codes * n_rows, False)
        cdef bint are_sequences = False
        # The count is checked as the loop goes, since another thread may change the list.
        for row in rows:
            if i == 0:
                are_sequences = is_sequence(row) and not self.has_text_names
            if (i == n_rows or is_sequence(row) != are_sequences or cnp.PyArray_CheckExact(row)
                    or not self.read_row(row, &buffer, False, open_features)):
                return False
            for j in range(n_codes):
                out.codes[j * n_rows + i] = buffer.codes[j]
            buffer.numbers += self.n_numeric
            i += 1
        if i != n_rows:
            return False
        # The general path warns about a column that has only unseen levels.
        for j in range(n_codes if n_rows >= LEAST_UNSEEN_ROWS else 0):
            if is_all_unseen(out.codes + j * n_rows, n_rows):
                return False
        return True

    cdef inline bint read_value(
        self, Py_ssize_t j, value, RowBuffer* out, list objects, bint learning
    ) except -1:
        """Put feature j's number or code into `out`; or without one, the value into `objects`."""
        if out == NULL:
            objects[j] = value
            return True
        if self.features == NULL:
            return read_number(value, out.numbers + j)
        cdef Feature feature = self.features[j]
        if feature.kind == IS_LEVEL:
            out.codes[feature.index] = (<Levels>self.levels[feature.index]).find_or_decline(
                value, learning)
            return out.codes[feature.index] != DECLINED
        cdef double* number = out.numbers + feature.index
        cdef bint is_number = read_number(value, number)
        if feature.kind == IS_NUMBER:
            return is_number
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
        if self.features != NULL:
            return self.read_sequence(row.ravel().tolist(), out, learning)
        kernels.read_row(&table, 0, out.numbers)
        return True

    cdef int read_record(self, row, RowBuffer* out, list objects, bint learning) except -1:
        """Give `read_value` the features that a record has, and touch none of its other fields."""
        if type(row) is dict:
            return self.read_dict(<dict>row, out, objects, learning)
        cdef Plan plan = self.plans.get(type(row))
        cdef Layout layout = layout_of(row) if plan is None else plan.layout
        cdef tuple given = layout.names_in(row)
        if given is None:
            return NOT_READ
        if plan is None or (given is not plan.given and given != plan.given):
            if len(self.plans) >= MOST_TYPES:
                self.plans.clear()
            plan = self.plans[type(row)] = Plan(layout, given, self.names or range(self.n_features))
        cdef Py_ssize_t j
        cdef int found = HAS_UNKNOWN_NAME if plan.has_unknown else 0
        values = row if layout.values_of is None else layout.values_of(row)
        for j in range(self.n_features):
            value = plan.value_of(j, row, values)
            if value is NO_VALUE:
                found |= LACKS_NAME
            elif not self.read_value(j, value, out, objects, learning):
                return NOT_READ
        return found

    cdef int read_dict(self, dict row, RowBuffer* out, list objects, bint learning) except -1:
        """`read_record` without a plan, as each dict may have other keys."""
        cdef Py_ssize_t j = 0, n_found = 0
        cdef int found = 0
        for name, value in row.items():
            # Rows usually list their keys in the same order.
            if self.names is None or j == self.n_features or name is not self.names[j]:
                if self.names is not None:
                    position = self.name_positions.get(name)
                else:
                    position = name if type(name) is int and 0 <= name < self.n_features else None
                if position is None:
                    found = HAS_UNKNOWN_NAME
                    continue
                j = position
            if not self.read_value(j, value, out, objects, learning):
                return NOT_READ
            j += 1
            n_found += 1
        return found | (LACKS_NAME if n_found < self.n_features else 0)


cdef inline bint is_all_unseen(const int32_t* codes, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    cdef bint has_unseen = False
    for i in range(n):
        if codes[i] != GAP and codes[i] != UNSEEN:
            return False
        has_unseen |= codes[i] == UNSEEN
    return has_unseen


cdef Feature* located(tuple kinds) except NULL:
    cdef Py_ssize_t j, n_levels = 0
    if not set(kinds) <= {NUMBER, LEVEL, UNDECIDED}:
        raise ValueError("A feature is of an unknown kind.")
    cdef Feature* features = <Feature*>PyMem_RawMalloc(len(kinds) * sizeof(Feature))
    if features == NULL:
        raise MemoryError()
    for j in range(len(kinds)):
        features[j].kind = kinds[j]
        features[j].index = n_levels if features[j].kind == IS_LEVEL else j - n_levels
        n_levels += features[j].kind == IS_LEVEL
    return features
