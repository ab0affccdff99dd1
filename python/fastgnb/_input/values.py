"""What one Python value is: a gap, a number, a level, or none of them."""

from __future__ import annotations

import datetime
import enum
import math
import sys
import unicodedata
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastgnb._input.libraries import is_instance

_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
# Messages cut a value to this many characters.
_LONGEST_SHOWN = 40
# Empty text, and what a missing value becomes when it is turned into text, as by
# np.array(["a", np.nan]) or astype(str). "None" and "NA" are left out, as they are real levels too.
GAP_TEXTS = frozenset({"", "nan", "NaN", "<NA>", "NaT"})


def shown(value: object) -> str:
    return repr(value[:_LONGEST_SHOWN] if isinstance(value, str | bytes) else value)


def plain(value: Any) -> Any:
    """The Python value inside a NumPy or Arrow scalar, or a 0-d array or tensor."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        if is_instance(value, "numpy.ma", "MaskedArray") and value.mask:
            return None
        # `item` would turn fine-grained dates into integers.
        is_time = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "Mm"
        return value[()] if is_time else value.item()
    return value.as_py() if is_instance(value, "pyarrow", "Scalar") else value


def is_missing(value: object) -> bool:
    """Whether the value is None, NaN, NaT, pandas' NA or msgspec's UNSET."""
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    if value is getattr(sys.modules.get("msgspec"), "UNSET", None):
        return True
    differs = value != value
    return isinstance(differs, bool | np.bool_) and bool(differs)


def is_gap(value: object) -> bool:
    """In X, some text is missing too."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return value.strip() in GAP_TEXTS if isinstance(value, str) else is_missing(value)


def is_time(value: object) -> bool:
    return isinstance(value, _TIME_TYPES) or is_instance(value, "pandas", "Period")


def is_named_level(value: object) -> bool:
    """Whether the value can only be a category: text, or a thing that stands for its text."""
    return (
        isinstance(value, str | bytes | enum.Enum)
        or is_instance(value, "pandas", "Interval")
        or is_instance(value, "uuid", "UUID")
    )


def is_number_text(text: str | bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def unusable(column: object, what: str, row: int | None = None, advice: str = "") -> ValueError:
    place = f"column {column!r}" if row is None else f"column {column!r}, row {row}"
    return ValueError(
        f"X has {what} in {place}. Encode that column as numbers, or drop it.{advice}"
    )


def as_number(value: Any, column: object, row: int) -> float | None:
    """The value as a float, which is NaN for a gap; or None if it is text."""
    value = plain(value)
    if is_gap(value):
        return math.nan
    if isinstance(value, str | bytes):
        return None
    if is_time(value):
        raise unusable(column, "a date or time", row)
    if isinstance(value, complex):
        raise unusable(column, "a complex number", row)
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except TypeError as error:
        raise TypeError(f"X, column {column!r}, row {row}: {error}") from None


def as_level(value: Any, column: object) -> str | float | None:
    """The one form that all equal levels take: text, a boolean or a number; or None for a gap."""
    value = plain(value.value if isinstance(value, enum.Enum) else value)
    if is_gap(value):
        return None
    if isinstance(value, bool):
        return value
    if is_time(value):
        raise unusable(column, "a date or time")
    if is_named_level(value):
        is_bytes = isinstance(value, bytes)
        text = str(value.decode(errors="backslashreplace") if is_bytes else value)
        # Unicode has two ways to write an accented letter, and systems differ in which they use.
        return None if is_gap(text) else unicodedata.normalize("NFC", text).strip()
    if not (isinstance(value, Real) or is_instance(value, "decimal", "Decimal")):
        raise TypeError(
            f"X, column {column!r}: each argument must be a string or a real number, "
            f"not {type(value).__name__!r}."
        )
    if not isinstance(value, Integral) and math.isinf(value):
        raise ValueError(f"Input X contains infinity in column {column!r}.")
    return int(value) if int(value) == value else float(value)
