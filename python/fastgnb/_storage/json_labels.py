"""Labels and feature names in JSON, with their types."""

from __future__ import annotations

import datetime
import decimal
import enum
import importlib
import math
import re
import zoneinfo
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastgnb._types import Array


def _write_time(time: Any) -> str:
    zone = getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)
    return f"{time.isoformat()}[{zone}]" if zone else str(time.isoformat())


def _read_time(parse: Callable[[str], Any], text: str) -> Any:
    time, _, zone = text.removesuffix("]").partition("[")
    try:
        return parse(time).astimezone(zoneinfo.ZoneInfo(zone)) if zone else parse(time)
    except zoneinfo.ZoneInfoNotFoundError:
        raise ValueError(f"the time zone {zone!r:.60} is unknown here. Install tzdata") from None


def _pandas() -> Any:
    try:
        return importlib.import_module("pandas")
    except ImportError as error:
        raise ValueError(
            f"a label or name of one of pandas' types needs pandas ({error})"
        ) from None


# By package and type: the way to JSON, and the way back.
_TAGGED: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "builtins.bytes": (bytes.hex, bytes.fromhex),
    "builtins.float": (str, float),
    "builtins.int": (str, int),
    "builtins.tuple": (lambda v: [*map(encode_value, v)], lambda parts: (*decode_values(parts),)),
    "decimal.Decimal": (str, decimal.Decimal),
    "datetime.date": (datetime.date.isoformat, datetime.date.fromisoformat),
    "datetime.datetime": (_write_time, partial(_read_time, datetime.datetime.fromisoformat)),
    "datetime.timedelta": (
        lambda v: [v.days, v.seconds, v.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "numpy.datetime64": (str, np.datetime64),
    "pandas.Timestamp": (_write_time, lambda text: _read_time(_pandas().Timestamp, text)),
    "pandas.Period": (lambda v: [str(v), v.freqstr], lambda parts: _pandas().Period(*parts)),
    "pandas.Interval": (
        lambda v: [encode_value(v.left), encode_value(v.right), v.closed],
        lambda parts: _pandas().Interval(*decode_values(parts)),
    ),
}
_DTYPES = re.compile(
    r"bool|u?int(8|16|32|64)|float(16|32|64)|object|(?P<text>[US])(?P<width>\d{1,9})"
    r"|(datetime|timedelta)64\[\d{0,9}[A-Za-z]{1,2}\]"
)
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
# NumPy pads every text label to the longest. This keeps them all within 4 GiB.
MOST_TEXT_CHARACTERS = 2**30
# Many parsers read every number as a float64, which would merge integers beyond this.
LARGEST_BARE_INTEGER = 2**53


def encode_value(value: Any) -> Any:
    if isinstance(value, np.generic) and not isinstance(value, (np.datetime64, np.timedelta64)):
        value = value.item()
    if isinstance(value, enum.Enum) and isinstance(value, str | int):  # it equals its value
        value = value.value
    if type(value) is int and abs(value) > LARGEST_BARE_INTEGER:
        return {"builtins.int": str(value)}
    if type(value) is float and not math.isfinite(value):  # an open-ended interval has one
        return {"builtins.float": str(value)}
    if type(value) is str and not value.isascii() and _SURROGATE_PAIR.search(value):
        raise ValueError(
            f"Cannot save the label or name {value!r:.60}: JSON would read its two surrogates as "
            "one character. Write it with that character, or pickle the model."
        )
    if value is None or type(value) in (str, int, float, bool):
        return value
    tag = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    if tag in _TAGGED and decode_value(encoded := {tag: _TAGGED[tag][0](value)}) == value:
        return encoded
    raise ValueError(
        f"Cannot save the label or name {value!r}: a file cannot hold its type, "
        f"{type(value).__name__}. Use strings or numbers, or pickle the model."
    )


def decode_value(value: Any) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, dict) and len(value) == 1:
        ((tag, content),) = value.items()
        if tag in _TAGGED and isinstance(content, (str, list)):
            return _TAGGED[tag][1](content)
    raise ValueError(f"{value!r:.60} is not a label or a name")


def decode_values(values: Any) -> list[Any]:
    if not isinstance(values, list):
        raise ValueError(f"{values!r:.60} is not a list of labels or names")
    return [decode_value(value) for value in values]


def encode_classes(labels: Array) -> dict[str, Any]:
    kind, name = labels.dtype.kind, labels.dtype.name
    if kind in "US":
        name = labels.dtype.str[1:]
    if not _DTYPES.fullmatch(name):
        raise ValueError(f"Cannot save labels of type {labels.dtype}.")
    if kind in "US" and int(name[1:]) * len(labels) > MOST_TEXT_CHARACTERS:
        raise ValueError(
            f"Cannot save labels that are padded to over {MOST_TEXT_CHARACTERS:,} characters in "
            "all. Hold them in an array of objects."
        )
    if kind in "Mm":
        labels = labels.astype(str if kind == "M" else np.int64)
    return {"dtype": name, "values": [encode_value(label) for label in labels.tolist()]}


def decode_classes(encoded: dict[str, Any]) -> Array:
    values, match = decode_values(encoded["values"]), _DTYPES.fullmatch(encoded["dtype"])
    if not match or (match["text"] and int(match["width"]) * len(values) > MOST_TEXT_CHARACTERS):
        raise ValueError(f"labels cannot have the type {encoded['dtype']!r:.60}")
    with np.errstate(over="ignore"):
        dtype = np.dtype(encoded["dtype"])
        # np.array would take tuples for rows.
        labels = np.fromiter(values, object) if dtype.hasobject else np.array(values, dtype)
    if decode_values(encode_classes(labels)["values"]) != values:
        raise ValueError(f"the labels {values!r:.60} are not of the type {encoded['dtype']}")
    return labels
