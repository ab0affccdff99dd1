# A model's features, and the shortcut that reads one plain row of them.
#
# The shortcut declines whatever is not plain. The general path then reads it, or words the error.

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport NAN, isnan
from libc.string cimport memset

from fastgnb._core.blocks cimport describe
from fastgnb._core.dispatch cimport learning as kernels
from fastgnb._core.values cimport DECLINED, GAP, Levels
from fastgnb._core.values cimport is_sequence, read_number
from interface.tables cimport FLOAT32, PAD, Table, padded

import numpy as np

cdef enum:
    IS_NUMBER, IS_LEVEL, IS_UNDECIDED
    # A program has a few types of record. More means that it makes them as it goes.
    MOST_RECORD_PLANS = 64

NUMBER, LEVEL, UNDECIDED = IS_NUMBER, IS_LEVEL, IS_UNDECIDED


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
        self.names, self.kinds, self.levels = names, kinds, levels
        if names is not None:
            self.name_positions = {name: j for j, name in enumerate(names)}
            self.has_text_names = all(isinstance(name, str) for name in names)
            self.record_plans = {}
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

    cdef bint read_row(self, row, RowBuffer* out, bint learning, bint open_features) except -1:
        """Fill `out` from a plain row, or decline."""
        out.is_float32 = False
        if self.n_numeric > 0:
            memset(out.numbers + padded(self.n_numeric) - PAD, 0, PAD * sizeof(double))
        if type(row) is dict:
            return self.read_dict(<dict>row, out, learning, open_features)
        if cnp.PyArray_CheckExact(row):
            return self.read_vector(row, out, learning)
        if is_sequence(row):
            return self.read_sequence(row, out, learning)
        try:
            if not (learning and open_features) and self.read_record(row, out, learning):
                return True
            values = as_dict(row, self.names)
        except Exception:
            return False  # the general path meets the same error, or does without that field
        return values is not None and self.read_dict(values, out, learning, open_features)

    cdef inline bint read_value(self, Py_ssize_t j, value, RowBuffer* out, bint learning) except -1:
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

    cdef bint read_dict(
        self, dict row, RowBuffer* out, bint learning, bint open_features
    ) except -1:
        cdef Py_ssize_t j, n_found = 0
        cdef bint has_unknown = False
        if self.names is not None and len(self.name_positions) != self.n_features:
            return False
        for j in range(self.n_numeric):
            out.numbers[j] = NAN
        for j in range(self.n_features - self.n_numeric):
            out.codes[j] = GAP
        j = 0
        for name, value in row.items():
            if self.names is None:
                if type(name) is not int or not 0 <= name < self.n_features:
                    return False
                j = name
            # Rows usually list their keys in the same order.
            elif j == self.n_features or name is not self.names[j]:
                position = self.name_positions.get(name)
                if position is None:
                    has_unknown = True
                    continue
                j = position
            if not self.read_value(j, value, out, learning):
                return False
            j += 1
            n_found += 1
        if not has_unknown:
            return True
        return not learning if open_features else n_found == self.n_features

    cdef bint read_sequence(self, row, RowBuffer* out, bint learning) except -1:
        cdef Py_ssize_t j = 0
        for value in row:
            if j == self.n_features or not self.read_value(j, value, out, learning):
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

    cdef bint read_record(self, row, RowBuffer* out, bint learning) except -1:
        """Read a record that has every feature, without making a dict of it."""
        cdef Py_ssize_t j
        if not self.has_text_names or len(self.name_positions) != self.n_features:
            return False
        cdef RecordPlan plan = self.record_plans.get(type(row))
        if plan is None:
            if len(self.record_plans) >= MOST_RECORD_PLANS:
                self.record_plans.clear()
            plan = self.record_plans[type(row)] = RecordPlan(row, self.names)
        cdef tuple keys = plan.keys_of(row)
        if keys is None:
            return False
        if plan.layout == PYDANTIC:
            # Its attribute hook makes `getattr` slow.
            return self.read_dict(row.__dict__, out, learning, False)
        for j in range(self.n_features):
            if not self.read_value(j, plan.value_of(row, keys[j]), out, learning):
                return False
        return True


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
