# The levels of a categorical feature, and which values are one level.

cimport cython

import re
import unicodedata

import numpy as np

# Counts take 16 bytes for each level and class, and the level itself about 150.
MOST_LEVELS = 2**24
GAP_CODE, UNSEEN_CODE = GAP, UNSEEN

cdef object WHOLE_TEXT = re.compile(r"(-?(?:0|[1-9]\d{0,299}))(?:\.0)?")
# The text that CSV readers turn into numbers and booleans.
cdef object NUMBER_TEXT = re.compile(r"[-+]?(?:\d{1,300}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
cdef dict BOOLEANS = {
    spell(str(flag)): flag for flag in (False, True) for spell in (str, str.lower, str.upper)}


cpdef double short_decimal(double number) except? -1:
    """The decimal of up to 7 digits whose float32 is this number; or else the number itself."""
    cdef double decimal
    if <float>number == number:
        for digits in (".6g", ".7g"):
            decimal = float(format(number, digits))
            if <float>decimal == number:
                return decimal
    return number


cdef object key_of(level):
    """Two values are one level if they have the same key, which depends on the value alone.

    A number shares its key with its plain text: 2, "2" and "2.0", but not "02". A short decimal,
    such as 0.1, shares it with its float32.
    """
    if type(level) is float:
        return short_decimal(level)
    if type(level) is not str:
        return level
    if not PyUnicode_IS_ASCII(level):
        return without_pairs(level)
    if (<str>level)[0] not in "-0123456789":
        return with_whole_bounds(level)
    if match := WHOLE_TEXT.fullmatch(level):
        return int(match[1])
    if NUMBER_TEXT.fullmatch(level) and repr(float(level)) == level:
        return key_of(number_level(float(level)))
    return level


cdef object key_if_parsed(key):
    """The key that text such as "07" or "true" gets if a CSV reader parses it; or None."""
    if type(key) is not str:
        return None
    if (<str>key)[0] not in "+-.0123456789" or not NUMBER_TEXT.fullmatch(key):
        return BOOLEANS.get(key)
    if key.lstrip("+-").isdigit():
        return int(key)
    return None if math.isinf(float(key)) else key_of(number_level(float(key)))


cpdef object folded(level):
    """Text without letter case, full-width forms or a final full stop; and a float's float32."""
    if type(level) is not str:
        return <float><double>level if type(level) is float else level
    cdef str text = level
    if PyUnicode_IS_ASCII(text):
        text = text.lower()
    else:
        text = unicodedata.normalize("NFKC", text).casefold()
    return text[:len(text) - 1] if text and text[len(text) - 1] == "." else text


def too_many_levels(name):
    return ValueError(f"Column {name!r} has more than the limit of {MOST_LEVELS:,} levels.")


@cython.final
cdef class Levels:
    """One feature's levels, in `values`, each as it first came.

    Levels are only ever appended, so a code keeps its meaning and snapshots can share them.
    The constructor's values are not joined by `key_of`: a stored model counted each apart.
    """

    def __init__(self, name, values=(), bint is_declared=False):
        self.name, self.is_declared = name, is_declared
        self.values, self.codes, self.texts_by_number, self.by_folded = [], {}, {}, {}
        for value in values:
            level = as_level(value, name)
            if level != value and type(value) is str and level == without_pairs(value):
                level = value  # an older pickle may hold both
            code = self.codes.get(level)
            if level is not None and (code is None or self.values[code] != level):
                self.append(level)

    def __len__(self):
        return len(self.values)

    def __reduce__(self):
        return Levels, (self.name, self.values[:], self.is_declared)

    def copy(self):
        cdef Levels copy = Levels(self.name, (), self.is_declared)
        copy.codes, copy.values = self.codes.copy(), self.values[:]
        copy.texts_by_number, copy.is_text = self.texts_by_number.copy(), self.is_text
        return copy

    def categories(self):
        """The levels as users see them: all as text, if any is."""
        return list(map(str, self.values)) if self.is_text else self.values

    cpdef Py_ssize_t find(self, value) except -2:
        """The value's code, which may be GAP or UNSEEN."""
        level = as_level(value, self.name)
        return GAP if level is None else self.find_level(level)

    cdef Py_ssize_t find_level(self, level) except -2:
        cdef Py_ssize_t code = self.code_of(level)
        if code != UNSEEN:
            return code
        self.check_kind(level)
        self.check_spelling(level)
        # Stored models may hold a long decimal as its float.
        return UNSEEN if isinstance(level, (str, int, float)) else self.code_of(float(level))

    cpdef Py_ssize_t add(self, value) except -2:
        """The value's code, after appending it if it is a new level."""
        level = as_level(value, self.name)
        if level is None:
            return GAP
        self.check_kind(level)
        cdef Py_ssize_t code = self.code_of(level)
        if code != UNSEEN:
            return code
        self.check_spelling(level)
        return self.append(level)

    def encode(self, list values not None, bint learning):
        """The codes of the values, by `add` when learning and by `find` otherwise."""
        return [self.add(value) if learning else self.find(value) for value in values]

    cpdef object twin_of(self, level):
        """A level here that has the same folded form as this new one; or None."""
        cdef Py_ssize_t i, n_levels = len(self.values)
        if type(level) is int:
            return None
        for i in range(self.n_folded, n_levels):
            if (form := folded(self.values[i])) != self.values[i]:
                self.by_folded[form] = self.values[i]
        self.n_folded = n_levels
        code = self.codes.get(form := folded(level))
        if code is not None and folded(self.values[code]) == form:
            return self.values[code]
        return self.by_folded.get(form)

    def first_twins(self, list values not None, list codes not None):
        """The first of these encoded values that is unseen but has a twin, and that twin."""
        cdef Py_ssize_t i
        for i, code in enumerate(codes):
            if <Py_ssize_t>code == UNSEEN:
                level = as_level(values[i], self.name)
                if (twin := self.twin_of(level)) is not None:
                    return level, twin
        return None

    def new_in(self, Levels other not None):
        """The other's levels that are not here. Raises if they cannot join these."""
        cdef list new = [level for level in other.values if self.code_of(level) == UNSEEN]
        if len(self.values) + len(new) > MOST_LEVELS:
            raise too_many_levels(self.name)
        if new and not other.is_declared:
            self.check_kind(new[0])
            self.check_booleans(new)
        for level in new:
            self.check_spelling(level)
        return new

    def add_all(self, Levels other not None):
        """Append what is new, and give the code here of each of the other's levels."""
        self.is_declared |= other.is_declared
        # All are looked up before any is added, or two levels with one key would become one.
        cdef list levels = other.values[:]
        cdef list codes = [self.code_of(level) for level in levels]
        for i, level in enumerate(levels):
            if codes[i] == UNSEEN:
                codes[i] = self.append(level)
        return np.array(codes, np.intp)

    cdef Py_ssize_t find_or_decline(self, value, bint learning) except -3:
        """`find` for the shortcuts. DECLINED if that needs an error, a warning or a new code."""
        if type(value) is str or type(value) is int:
            known = self.codes.get(value)
            if known is not None:
                return known
        cdef Py_ssize_t code
        try:
            level = as_level(value, self.name)
            if level is None:
                return GAP
            code = self.code_of(level) if learning else self.find_level(level)
        except (TypeError, ValueError):
            return DECLINED
        if code == UNSEEN and (learning or self.twin_of(level) is not None):
            return DECLINED
        return code

    cdef Py_ssize_t code_of(self, level) except -2:
        code = self.codes.get(level)
        if code is None and (key := key_of(level)) is not level:
            code = self.codes.get(key)
        return UNSEEN if code is None else <Py_ssize_t>code

    cdef Py_ssize_t append(self, level) except -2:
        if len(self.values) >= MOST_LEVELS:
            raise too_many_levels(self.name)
        code, key = len(self.values), key_of(level)
        number = key_if_parsed(key)
        self.values.append(level)
        self.is_text |= type(level) is str
        self.codes[level] = code
        self.codes.setdefault(key, code)
        if number is not None:
            self.texts_by_number.setdefault(number, level)
        return code

    cdef int check_spelling(self, level) except -1:
        """Refuse a new 7 beside "07", or the reverse. They may or may not have been one value."""
        if type(level) is not str:
            other = self.texts_by_number.get(key_of(level)) if self.texts_by_number else None
        elif self.is_text and not self.is_declared:
            return 0  # there are no numbers
        else:
            code = self.codes.get(key_if_parsed(key_of(level)))
            other = None if code is None or type(self.values[code]) is str else self.values[code]
        if other is None:
            return 0
        raise ValueError(
            f"Column {self.name!r} has had {shown(other)}, and now has {shown(level)}, which may "
            "be the same value read in another way. Read the column in one type throughout.")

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
