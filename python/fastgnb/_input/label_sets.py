"""Sets of labels: which values may be classes, the array that holds them, and their order."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from fastgnb._core.values import Classes, as_objects
from fastgnb._input.libraries import is_instance
from fastgnb._input.values import is_missing, plain
from fastgnb._types import Array

MISSING_LABEL = "Input y contains NaN or another missing value. Every row needs a label."


def as_object_classes(values: list[Any]) -> Array:
    """`as_classes` for labels that came as objects, which text stays."""
    if set(map(type, values)) == {str}:
        return as_objects(values)
    classes = as_classes(values)
    return classes.astype(object) if classes.dtype.kind in "US" else classes


def check_labels(labels: Array) -> None:
    kind = labels.dtype.kind
    if kind in "fMm" and np.isnan(labels).any():
        raise ValueError(MISSING_LABEL)
    if kind == "f" and np.isinf(labels).any():
        raise ValueError("Input y contains infinity.")
    if kind == "f" and (labels != labels.round()).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete labels, "
            f"but y holds {labels[labels != labels.round()][0]}."
        )


def as_classes(values: list[Any]) -> Array:
    """The array that holds these Python labels most naturally, and exactly."""
    types = set(map(type, values))
    if not types <= {int, str}:
        values = list(map(plain, values))
        types = set(map(type, values))
    if types <= {int, float, bool} or types in ({str}, {bytes}):
        natural = np.array(values)
        check_labels(natural)
        # Huge integers and trailing NULs do not survive the conversion.
        if natural.tolist() == values:
            return natural
    elif types in ({np.datetime64}, {np.timedelta64}):
        return _in_one_unit([np.array([value]) for value in values])
    for value in values:
        if is_missing(value):
            raise ValueError(MISSING_LABEL)
        if isinstance(value, tuple | frozenset | complex) or not isinstance(value, Hashable):
            raise ValueError(f"Unknown label type: {type(value).__name__}.")
        if isinstance(value, float) or is_instance(value, "decimal", "Decimal"):
            check_labels(np.array([value], float))
    return np.fromiter(values, object, len(values))


def sort_labels(labels: Array) -> tuple[Array, Array]:
    """The sorted classes, and each label's position among them."""
    try:
        ordered = labels.copy()
        ordered.sort()
        repeats = ordered[1:] == ordered[:-1]
        if np.count_nonzero(repeats):
            ordered = np.delete(ordered, repeats.nonzero()[0])
        positions = ordered.searchsorted(labels)
        # Objects can compare in any way, and not be found again where they were sorted to.
        if labels.dtype.hasobject and np.count_nonzero(ordered[positions] != labels):
            raise TypeError
    except (TypeError, IndexError):
        names = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"Unknown label type: a mix of labels that cannot be sorted ({', '.join(names)})."
        ) from None
    return ordered, positions


def _joined(parts: Sequence[Array]) -> Array:
    """The labels of all parts, in one type that changes none of them."""
    kinds = {part.dtype.kind for part in parts}
    if kinds == {"M", "O"} and all(hasattr(p[0], "year") for p in parts if p.dtype == object):
        parts, kinds = [part.astype("datetime64") for part in parts], {"M"}
    if len(kinds) == 1:
        return _in_one_unit(parts) if kinds <= {"M", "m"} else np.concatenate(parts)
    values = [v for part in parts for v in (part if part.dtype.kind in "Mm" else part.tolist())]
    return as_object_classes(values) if "O" in kinds else as_classes(values)


def _in_one_unit(times: Sequence[Array]) -> Array:
    """Dates or durations in the finest of their units, in which NumPy would let them wrap."""
    unit = np.result_type(*{part.dtype for part in times})
    for part in times:
        try:
            fits = np.array_equal(part.astype(unit).astype(part.dtype), part, equal_nan=True)
        except OverflowError:
            fits = False
        if not fits:
            raise ValueError(f"The labels {part} are out of the range of the others' type, {unit}.")
    return np.concatenate(times)


def unite(parts: Sequence[Array]) -> Array:
    """The sorted classes of all parts together."""
    return sort_labels(_joined(parts))[0]


def locate(labels: Array, classes: Classes) -> Array:
    """Each label's position among the classes, or -1."""
    if labels.dtype.kind not in "Mm" and classes.array.dtype.kind not in "Mm":
        return classes.find(labels.tolist())
    # Equal dates in different units or types need not hash alike.
    n_classes, both = len(classes), _joined([classes.array, labels]).tolist()
    positions = {key: k for k, key in enumerate(both[:n_classes])}
    return np.array([positions.get(key, -1) for key in both[n_classes:]], np.intp)
