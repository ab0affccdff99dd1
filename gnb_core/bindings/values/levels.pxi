# The levels of a categorical feature.

cimport cython
from libc.stdint cimport int32_t

import numpy as np

from fastgnb._input.values import GAP_TEXTS, as_level, shown

# Counts take 16 bytes for each level and class, and the level itself about 150.
MOST_LEVELS = 2**24
cdef frozenset gap_texts = GAP_TEXTS


cdef inline object normalised(value, name):
    """`as_level`, without a call for the commonest values."""
    if type(value) is str and (<str>value).isascii():
        text = (<str>value).strip()
        return None if text in gap_texts else text
    if type(value) is int or type(value) is bool or value is None:
        return value
    return as_level(value, name)


cdef object too_many_levels(name):
    return ValueError(f"Column {name!r} has more than the limit of {MOST_LEVELS:,} levels.")


@cython.final
cdef class Levels:
    """One feature's levels: all text, or all numbers and booleans.

    Levels are only ever appended, so a code keeps its meaning and snapshots can share them.
    """

    def __init__(self, name, values=(), bint is_declared=False):
        self.name, self.is_declared = name, is_declared
        self.values, self.positions = [], {}
        for value in values:
            self.add(value)

    def __len__(self):
        return len(self.values)

    def __reduce__(self):
        return Levels, (self.name, self.values[:], self.is_declared)

    cpdef Py_ssize_t find(self, value) except -2:
        """The value's code, which may be GAP or UNSEEN."""
        level = normalised(value, self.name)
        if level is None:
            return GAP
        code = self.positions.get(level)
        if code is not None:
            return code
        self.check_kind(level)
        return UNSEEN

    cpdef Py_ssize_t add(self, value) except -2:
        """The value's code, after appending it if it is a new level."""
        level = normalised(value, self.name)
        if level is None:
            return GAP
        code = self.positions.get(level)
        return self.append(level) if code is None else code

    def encode(self, list values not None, bint learning):
        """The codes of the values, by `add` when learning and by `find` otherwise."""
        cdef Py_ssize_t i
        codes = np.empty(len(values), np.int32)
        cdef int32_t[::1] out = codes
        for i in range(out.shape[0]):
            out[i] = self.add(values[i]) if learning else self.find(values[i])
        return codes

    cdef Py_ssize_t find_or_decline(self, value, bint learning) except -3:
        """`find`, but DECLINED for a bad value, and for a new level when learning."""
        if type(value) is str or type(value) is int:
            code = self.positions.get(value)
            if code is not None:
                return code
        try:
            level = normalised(value, self.name)
            if learning and level is not None and level not in self.positions:
                return DECLINED
            return self.find(level)
        except (TypeError, ValueError):
            return DECLINED

    cdef int check_kind(self, level) except -1:
        if not self.values or (type(level) is str) == (type(self.values[0]) is str):
            return 0
        raise ValueError(
            f"Column {self.name!r} mixes text and numbers: it has had {shown(self.values[0])}, "
            f"and now has {shown(level)}. Give the column one type throughout."
        )

    cdef Py_ssize_t append(self, level) except -1:
        cdef Py_ssize_t code = len(self.values)
        self.check_kind(level)
        if code >= MOST_LEVELS:
            raise too_many_levels(self.name)
        self.values.append(level)
        self.positions[level] = code
        return code

    def check_addition(self, Levels other not None):
        """Raise if `other` cannot join these levels. Returns the text of a warning, or None."""
        cdef list new = [level for level in other.values if level not in self.positions]
        if not new:
            return None
        self.check_kind(new[0])
        if len(self.values) + len(new) > MOST_LEVELS:
            raise too_many_levels(self.name)
        if type(new[0]) is not str:
            if not (self.is_declared or other.is_declared):
                self.refuse_numbers_after_booleans(new)
            return None
        if self.spellings is None:
            from fastgnb._input.spellings import Spellings

            self.spellings = Spellings(self.name, self.values, self.positions)
        if not (self.is_declared or other.is_declared):
            self.spellings.refuse_numbers_and_dates(new)
        return self.spellings.twin_warning(new)

    def refuse_numbers_after_booleans(self, list new not None):
        """In one batch, such a column would have been numeric."""
        for level in new if self.values and type(self.values[0]) is bool else ():
            if level not in (0, 1):
                raise ValueError(
                    f"Column {self.name!r} has had booleans, and now has {shown(level)}. Give it "
                    "as numbers from the start, or list it in categorical_features."
                )

    def add_all(self, Levels other not None):
        """Append what is new, and give the position here of each of `other`'s levels."""
        cdef Py_ssize_t i
        positions = np.empty(len(other.values), np.intp)
        cdef Py_ssize_t[::1] out = positions
        for i in range(out.shape[0]):
            out[i] = self.add(other.values[i])
        self.is_declared |= other.is_declared
        return positions
