# What one Python value is: a gap, a number, a level, or none of them.

from libc.math cimport INFINITY, NAN

import datetime
import math
import re
import sys
import unicodedata
from enum import Enum
from numbers import Integral, Real

import numpy as np

# Empty text, and what a missing value becomes when it is turned into text, as by
# np.array(["a", np.nan]) or astype(str). "None" and "NA" are left out, as they are real levels too.
GAP_TEXTS = frozenset({"", "nan", "NaN", "<NA>", "NaT"})
cdef object FLOAT_BOUNDS = re.compile(r"[(\[]-?\d+\.0, -?\d+\.0[)\]]")
cdef tuple NUMPY_VALUES = (np.ndarray, np.generic)
cdef tuple TIMES = (datetime.date, datetime.time, np.datetime64)
cdef tuple DURATIONS = (datetime.timedelta, np.timedelta64)

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef enum:
    # Messages cut a value to this many characters.
    LONGEST_SHOWN = 40


def is_instance(value, str module, *names):
    """Whether the value is one of a module's named types. Only a loaded module can have made it."""
    loaded = sys.modules.get(module)
    for name in () if loaded is None else names:
        if isinstance(value, getattr(loaded, name, ())):
            return True
    return False


def shown(value):
    return repr(value[:LONGEST_SHOWN] if isinstance(value, (str, bytes)) else value)


cpdef object plain(value):
    """The Python value inside a NumPy or Arrow scalar, or a 0-d array or tensor."""
    if getattr(value, "ndim", None) == 0 and getattr(value, "item", None) is not None:
        if is_instance(value, "numpy.ma", "MaskedArray") and value.mask:
            return None
        # `item` would turn fine-grained dates into integers.
        has_unit = isinstance(value, NUMPY_VALUES) and value.dtype.kind in "Mm"
        return value[()] if has_unit else value.item()
    return value.as_py() if is_instance(value, "pyarrow", "Scalar") else value


cpdef bint is_missing(value) except -1:
    """Whether the value is None, NaN, NaT, pandas' NA or msgspec's UNSET."""
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    if value is getattr(sys.modules.get("msgspec"), "UNSET", None):
        return True
    differs = value != value
    return differs is True or differs is np.True_


cpdef bint is_gap(value) except -1:
    """In X, some text is missing too."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return value.strip() in GAP_TEXTS if isinstance(value, str) else is_missing(value)


cpdef bint is_time(value) except -1:
    """Whether the value is a date, a time or a duration."""
    return (isinstance(value, TIMES) or isinstance(value, DURATIONS)
            or is_instance(value, "pandas", "Period"))


cpdef bint is_category(value) except -1:
    """Whether the value can only be a level: text, or a thing that stands for its text."""
    return (isinstance(value, (str, bytes)) or isinstance(value, Enum)
            or is_instance(value, "pandas", "Interval") or is_instance(value, "uuid", "UUID"))


cdef object in_seconds(value):
    """A duration as a number. Any other value stays, as do NumPy's months and years."""
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(seconds=1)
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] not in ("Y", "M"):
        return float(value / np.timedelta64(1, "s"))
    return value


def as_number(value, bint takes_durations):
    """The value as a float, which is NaN for a gap; or None if it is no number."""
    value = plain(value)
    if is_gap(value):
        return NAN
    if takes_durations:
        value = in_seconds(value)
    if isinstance(value, (str, bytes, complex)) or is_time(value):
        return None
    try:
        return float(value)
    except OverflowError:
        return INFINITY
    except TypeError:
        return None


cdef inline str stripped(str text):
    """`strip`, without the cost of a call for the usual text, which has no space at its ends."""
    return text.strip() if text and (text[0].isspace() or text[len(text) - 1].isspace()) else text


cpdef object as_level(value, column):
    """The one form that all equal values take: text, a boolean or a number; or None for a gap."""
    if type(value) is str and PyUnicode_IS_ASCII(value):
        text = stripped(value)
        return None if text in <frozenset>GAP_TEXTS else text
    if type(value) is int or type(value) is bool or value is None:
        return value
    value = plain(value.value if isinstance(value, Enum) else value)
    if is_gap(value):
        return None
    if isinstance(value, bool):
        return value
    if is_category(value):
        return text_level(value)
    value = in_seconds(value)
    if is_time(value):
        raise ValueError(
            f"X has a date or time in column {column!r}. "
            "Encode that column as numbers, or drop it.")
    if not (isinstance(value, Real) or is_instance(value, "decimal", "Decimal")):
        raise TypeError(
            f"X, column {column!r}: each argument must be a string or a real number, "
            f"not {type(value).__name__!r}.")
    if not isinstance(value, Integral) and math.isinf(value):
        raise ValueError(f"Input X contains infinity in column {column!r}.")
    return number_level(value)


cdef object text_level(value):
    text = str(value.decode(errors="backslashreplace") if isinstance(value, bytes) else value)
    if is_instance(value, "pandas", "Interval"):
        return with_whole_bounds(text)
    # Unicode has two ways to write an accented letter, and systems differ in which they use.
    return None if is_gap(text) else unicodedata.normalize("NFC", without_pairs(text)).strip()


cdef str with_whole_bounds(str text):
    """pandas turns the bounds of a column's intervals into floats as soon as it has a gap."""
    return text.replace(".0", "") if text[0] in "([" and FLOAT_BOUNDS.fullmatch(text) else text


cdef str without_pairs(text):
    """JSON, for one, reads a pair of surrogates as the character that they stand for."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


cdef object number_level(number):
    """An integer, or else a float. A decimal stays one if a float would lose some of its digits."""
    if int(number) == number:
        return int(number)
    rounded = float(number)
    if is_instance(number, "decimal", "Decimal") and rounded != number:
        return rounded if type(number)(repr(rounded)) == number else number
    return rounded
