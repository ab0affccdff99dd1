# The levels of a categorical feature, and which values are one level.

cimport cython

import re

import numpy as np

# Counts take 16 bytes for each level and class, and the level itself about 150.
MOST_LEVELS = 2**24
GAP_CODE, UNSEEN_CODE = GAP, UNSEEN

# The text that CSV readers turn into booleans and numbers.
cdef dict BOOLEANS = {
    spell(str(flag)): flag for flag in (False, True) for spell in (str, str.lower, str.upper)}
cdef object NUMBER_TEXT = re.compile(
    r"(?P<whole_floats>-?(?:0|[1-9]\d*)\.0|[(\[]-?\d+\.0, -?\d+\.0[)\]])"
    r"|(?P<integer>[-+]?\d{1,300})"
    r"|[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")


cdef object simpler_form(level):
    """What another reader or type makes of the same value; or None.

    A value and its simpler forms are one level: "2.0", "2" and 2, or 0.1 and its float32.
    Two values that merely share a simpler form stay apart, as "07" and "7" do.
    """
    if type(level) is str:
        return simpler_text(<str>level)
    if isinstance(level, int):
        return None
    cdef double rounded = level
    if type(level) is float:
        rounded = <float>rounded
    # A short number, such as 0.5, is itself and no rounding of a neighbour.
    if rounded == level or rounded % 1 == 0 or float(format(rounded, ".9g")) == rounded:
        return None
    return rounded


cdef object simpler_text(str text):
    if not text.isascii():
        joined = without_pairs(text)
        return None if joined == text else joined
    if text[0] not in "0123456789+-.([":
        return BOOLEANS.get(text)
    match = NUMBER_TEXT.fullmatch(text)
    if match is None:
        return None
    if match.lastgroup == "whole_floats":
        return text.replace(".0", "")
    if match.lastgroup == "integer":
        return int(text)
    return None if math.isinf(float(text)) else number_level(float(text))


cdef list simpler_forms(level):
    cdef list forms = []
    while (level := simpler_form(level)) is not None:
        forms.append(level)
    return forms


def too_many_levels(name):
    return ValueError(f"Column {name!r} has more than the limit of {MOST_LEVELS:,} levels.")


@cython.final
cdef class Levels:
    """One feature's levels, in `values`. They are all text once any text has come.

    Levels are only ever appended, so a code keeps its meaning and snapshots can share them.
    The values that it is made with stay apart, if only they differ.
    """

    def __init__(self, name, values=(), bint is_declared=False):
        self.name, self.is_declared = name, is_declared
        self.values, self.codes, self.simpler_codes = [], {}, {}
        for value in values:
            level = as_level(value, name)
            if level != value and type(value) is str and level == without_pairs(value):
                level = value  # an older pickle may hold both
            if level is not None and level not in self.codes:
                self.append(level)

    def __len__(self):
        return len(self.values)

    def __reduce__(self):
        return Levels, (self.name, self.values[:], self.is_declared)

    cpdef Py_ssize_t find(self, value) except -2:
        """The value's code, which may be GAP or UNSEEN."""
        level = as_level(value, self.name)
        if level is None:
            return GAP
        cdef Py_ssize_t code = self.code_of(level)
        if code == UNSEEN:
            self.check_kind(level)
        return code

    cpdef Py_ssize_t add(self, value) except -2:
        """The value's code, after appending it if it is a new level."""
        level = as_level(value, self.name)
        if level is None:
            return GAP
        self.check_kind(level)
        return self.add_level(level)

    def encode(self, list values not None, bint learning):
        """The codes of the values, by `add` when learning and by `find` otherwise."""
        return [self.add(value) if learning else self.find(value) for value in values]

    def new_in(self, Levels other not None):
        """The other's levels that are not here. Raises if they cannot join these."""
        cdef list new = [level for level in other.values if self.code_of(level) == UNSEEN]
        if len(self.values) + len(new) > MOST_LEVELS:
            raise too_many_levels(self.name)
        if new and not other.is_declared:
            self.check_kind(new[0])
            self.check_booleans(new)
        return new

    def add_all(self, Levels other not None):
        """Append what is new, and give the code here of each of the other's levels."""
        self.is_declared |= other.is_declared
        return np.array([self.add_level(level) for level in other.values], np.intp)

    cdef Py_ssize_t find_or_decline(self, value, bint learning) except -3:
        """`find`, but DECLINED for a bad value, and for one that `add` would have to note."""
        if type(value) is str or type(value) is int:
            code = self.codes.get(value)
            if code is not None:
                return code
        try:
            level = as_level(value, self.name)
            if learning and level is not None and level not in self.codes:
                return DECLINED
            return self.find(level)
        except (TypeError, ValueError):
            return DECLINED

    cdef Py_ssize_t code_of(self, level) except -2:
        code = self.codes.get(level)
        if code is not None:
            return code
        for form in simpler_forms(level):
            if form in self.codes:
                return self.codes[form]
        code = self.simpler_codes.get(level, UNSEEN)
        if code is None:
            code = self.codes.get(str(level))
        if code is None:
            raise ValueError(
                f"Column {self.name!r} has {shown(level)}, which could be any of several of its "
                "levels. Read the column in the type that it had in training.")
        return code

    cdef Py_ssize_t add_level(self, level) except -2:
        cdef Py_ssize_t code = self.code_of(level)
        if code == UNSEEN:
            return self.append(level)
        if type(level) is str and level not in self.codes:
            # Text says more than the number that was read from it: "07" is not "7".
            for form in simpler_forms(level):
                if type(form) is not str and self.codes.get(form) == code:
                    self.spell(code, level)
                    del self.codes[form]
        return code

    cdef Py_ssize_t append(self, level) except -2:
        cdef Py_ssize_t code = len(self.values)
        if code >= MOST_LEVELS:
            raise too_many_levels(self.name)
        self.values.append(level)
        self.spell(code, level)
        return code

    cdef int spell(self, Py_ssize_t code, level) except -1:
        """Let the code stand for this level, and for its simpler forms."""
        if type(level) is str and not self.is_text:
            self.values[:], self.is_text = [str(value) for value in self.values], True
        self.values[code] = str(level) if self.is_text else level
        self.codes[level] = code
        for form in simpler_forms(level):
            if self.simpler_codes.setdefault(form, code) != code:
                self.simpler_codes[form] = None
        return 0

    cdef int check_kind(self, level) except -1:
        if self.is_declared or not self.values or (type(level) is str) == self.is_text:
            return 0
        raise ValueError(
            f"Column {self.name!r} mixes text and numbers: it has had {shown(self.values[0])}, "
            f"and now has {shown(level)}. Give the column one type throughout, or list it in "
            "categorical_features.")

    cdef int check_booleans(self, list new) except -1:
        """Refuse numbers after booleans. In one batch, such a column would have been numeric."""
        if self.is_declared or not self.values or type(self.values[0]) is not bool:
            return 0
        for level in new:
            if level not in (0, 1):
                raise ValueError(
                    f"Column {self.name!r} has had booleans, and now has {shown(level)}. Give it "
                    "as numbers from the start, or list it in categorical_features.")
        return 0
