"""Labels and feature names in JSON, with their types."""

from __future__ import annotations

import datetime
import decimal
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgnb._types import Array

# Each tag's type, and the ways to JSON and back. A datetime is also a date, so it comes first.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "datetime": (datetime.datetime, lambda v: v.isoformat(), datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "datetime64": (np.datetime64, str, np.datetime64),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
}
_DTYPES = re.compile(
    r"bool|u?int(8|16|32|64)|float(16|32|64)|object|(?P<text>[US])(?P<width>\d{1,9})"
    r"|(datetime|timedelta)64\[\d{0,9}[A-Za-z]{1,2}\]"
)
MOST_TEXT_CHARACTERS = 2**26


def encode_value(value: Any) -> Any:
    if isinstance(value, np.generic) and not isinstance(value, (np.datetime64, np.timedelta64)):
        value = value.item()
    if type(value) in (str, int, float, bool):
        return value
    for tag, (kind, write, read) in _TAGGED.items():
        if isinstance(value, kind) and read(write(value)) == value:
            return {tag: write(value)}
    raise ValueError(
        f"Cannot save the label or name {value!r}: a file cannot hold its type, "
        f"{type(value).__name__}. Use strings or numbers, or pickle the model."
    )


def decode_value(value: Any) -> Any:
    if type(value) in (str, int, float, bool):
        return value
    if isinstance(value, dict) and len(value) == 1:
        ((tag, text),) = value.items()
        if tag in _TAGGED and isinstance(text, str):
            return _TAGGED[tag][2](text)
    raise ValueError(f"{value!r:.60} is not a label or a name")


def decode_values(values: Any) -> list[Any]:
    if not isinstance(values, list):
        raise ValueError(f"{values!r:.60} is not a list of labels or names")
    return [decode_value(value) for value in values]


def encode_labels(labels: Array) -> dict[str, Any]:
    kind, name = labels.dtype.kind, labels.dtype.name
    if kind in "US":
        name = labels.dtype.str[1:]
    if not _DTYPES.fullmatch(name):
        raise ValueError(f"Cannot save labels of type {labels.dtype}.")
    if kind in "Mm":
        return {"dtype": name, "values": labels.astype(str if kind == "M" else np.int64).tolist()}
    return {"dtype": name, "values": [encode_value(label) for label in labels.tolist()]}


def decode_labels(encoded: dict[str, Any]) -> Array:
    values, match = decode_values(encoded["values"]), _DTYPES.fullmatch(encoded["dtype"])
    if not match or (match["text"] and int(match["width"]) * len(values) > MOST_TEXT_CHARACTERS):
        raise ValueError(f"labels cannot have the type {encoded['dtype']!r:.60}")
    with np.errstate(over="ignore"):
        labels = np.array(values, np.dtype(encoded["dtype"]))
    if encode_labels(labels)["values"] != encoded["values"]:
        raise ValueError(f"the labels {values!r:.60} are not of the type {encoded['dtype']}")
    return labels
