"""From the labels that users hold to sorted classes and integer codes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core import Schema, factorize, factorize_objects
from fastgnb._features import as_array
from fastgnb._sklearn import warn_of_column_vector
from fastgnb._types import Array

MOST_CLASSES = 1_000_000
# Up to this many labels, converting a polars or Arrow column is quicker than numbering it first.
SHORT_COLUMN = 1000
_MISSING = "Input y contains NaN or another missing value. Every row needs a label."


class Labels(NamedTuple):
    """Row i has the label `classes[positions[codes[i]]]`."""

    classes: Array
    positions: Array
    codes: Array


def encode_labels(y: Any) -> Labels:
    distinct, codes = _factorize(y)
    _check_values(distinct)
    if len(distinct) > MOST_CLASSES:
        raise ValueError(f"y has more than the limit of {MOST_CLASSES:,} classes.")
    classes = _sorted_unique(distinct)
    return Labels(classes, classes.searchsorted(distinct), codes)


def _factorize(y: Any) -> tuple[Array, Array]:
    if type(y) is not np.ndarray:
        if y is None:
            raise ValueError("GaussianNB requires y to be passed, but the target y is None.")
        if isinstance(y, (list, tuple)):
            # NumPy would turn numbers and NaN among strings into strings.
            nested = len(y) > 0 and isinstance(y[0], (list, tuple, np.ndarray))
            distinct, codes = _factorize_objects(_as_vector(np.array(y, object)) if nested else y)
            return as_classes(distinct), codes
        if hasattr(y, "factorize") and not isinstance(y.dtype, np.dtype):
            return _factorize_pandas(getattr(y, "array", y))
        if isinstance(y, np.ndarray) and np.ma.is_masked(y):
            raise ValueError(_MISSING)
        if hasattr(y, "null_count") and len(y) > SHORT_COLUMN:
            from fastgnb._text_columns import number_text

            if numbered := number_text(y, MOST_CLASSES):
                return _natural(numbered.examples), numbered.codes
        y = as_array(y)
    if y.ndim != 1:
        y = _as_vector(y)
    if y.dtype.kind in "biufUSMm":
        rows, codes = factorize(y, MOST_CLASSES)
        return y[rows], codes
    if y.dtype.kind not in "OT":
        complex_note = " Complex data not supported." if y.dtype.kind == "c" else ""
        raise ValueError(f"Unknown label type: {y.dtype}.{complex_note}")
    distinct, codes = _factorize_objects(y.astype(object, copy=False))
    return _keeping_objects(as_classes(distinct)), codes


def _factorize_objects(values: Any) -> tuple[list[Any], Array]:
    try:
        return factorize_objects(values, MOST_CLASSES)
    except TypeError as error:
        raise ValueError(f"Unknown label type: {error}.") from None


def _factorize_pandas(values: Any) -> tuple[Array, Array]:
    """Extension arrays number their values without making an object of each."""
    if hasattr(values, "categories"):
        numbers, uniques = values.codes, values.categories
    else:
        numbers, uniques = values.factorize()
    rows, codes = factorize(numbers, MOST_CLASSES)
    used = numbers[rows]
    if (used < 0).any():
        raise ValueError(_MISSING)
    return _natural(np.asarray(uniques)[used]), codes


def _natural(labels: Array) -> Array:
    """The labels, checked and in a plainer type if they are objects."""
    return _keeping_objects(as_classes(labels.tolist())) if labels.dtype == object else labels


def _as_vector(y: Array) -> Array:
    if y.ndim != 2 or y.shape[1] != 1:
        raise ValueError(f"y should be a 1d array, got an array of shape {y.shape} instead.")
    warn_of_column_vector()
    return y[:, 0]


def _keeping_objects(classes: Array) -> Array:
    """Text that came as objects stays so, as in scikit-learn."""
    return classes.astype(object) if classes.dtype.kind in "US" else classes


def _check_values(labels: Array) -> None:
    kind = labels.dtype.kind
    if kind in "fMm" and np.isnan(labels).any():
        raise ValueError(_MISSING)
    if kind == "f" and np.isinf(labels).any():
        raise ValueError("Input y contains infinity.")
    if kind == "f" and (labels != labels.round()).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete labels, "
            f"but y holds {labels[labels != labels.round()][0]}."
        )


def as_classes(values: list[Any]) -> Array:
    """The array that holds these Python labels most naturally, and exactly."""
    values = [
        v.item() if isinstance(v, np.generic) and v.dtype.kind not in "Mm" else v for v in values
    ]
    types = set(map(type, values))
    if types <= {int, float, bool} or types in ({str}, {bytes}):
        natural = np.array(values)
        _check_values(natural)
        # Huge integers and trailing NULs do not survive the conversion.
        if natural.tolist() == values:
            return natural
    elif types in ({np.datetime64}, {np.timedelta64}):
        return np.array(values)
    for value in values:
        if is_missing(value):
            raise ValueError(_MISSING)
        if isinstance(value, (tuple, frozenset, complex)):
            raise ValueError(f"Unknown label type: {type(value).__name__}.")
    return np.fromiter(values, object, len(values))


def is_missing(value: object) -> bool:
    """Whether the value is None, NaN, NaT or pandas' NA."""
    same = value == value
    return value is None or not isinstance(same, (bool, np.bool_)) or not same


def _sorted_unique(labels: Array) -> Array:
    try:
        ordered = np.sort(labels)
        repeats = ordered[1:] == ordered[:-1]
        if np.count_nonzero(repeats):
            ordered = np.delete(ordered, repeats.nonzero()[0])
        # Objects can compare in any way, and not be found again where they were sorted to.
        if labels.dtype.hasobject and (ordered[ordered.searchsorted(labels)] != labels).any():
            raise TypeError
    except (TypeError, IndexError):
        names = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"Unknown label type: a mix of labels that cannot be sorted ({', '.join(names)})."
        ) from None
    return ordered


def _joined(parts: Sequence[Array]) -> Array:
    """The labels of all parts, in one type that changes none of them."""
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) == 1:
        return np.concatenate(parts)
    if kinds == {"M", "O"} and all(hasattr(p[0], "year") for p in parts if p.dtype == object):
        return np.concatenate([part.astype("datetime64") for part in parts])
    values = [v for part in parts for v in (part if part.dtype.kind in "Mm" else part.tolist())]
    return _keeping_objects(as_classes(values)) if "O" in kinds else as_classes(values)


def unite(parts: Sequence[Array]) -> Array:
    """The sorted classes of all parts together."""
    return _sorted_unique(_joined(parts))


def locate(labels: Array, schema: Schema) -> Array:
    """Each label's position among the schema's classes, or -1."""
    positions, keys = schema.class_positions, labels.tolist()
    if labels.dtype.kind in "Mm" or schema.classes.dtype.kind in "Mm":
        # Equal dates in different units or types need not hash alike.
        n_classes, both = len(schema.labels), _joined([schema.classes, labels]).tolist()
        positions, keys = {key: k for k, key in enumerate(both[:n_classes])}, both[n_classes:]
    return np.array([positions.get(key, -1) for key in keys], np.intp)
