"""From the labels that users hold to sorted classes and integer codes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from fastgnb._core.blocks import Labels
from fastgnb._core.values import (
    Classes,
    as_objects,
    is_instance,
    is_missing,
    number_labels,
    plain,
    sort_labels,
)
from fastgnb._errors import DataConversionWarning, sklearns_if_loaded, warn
from fastgnb._input.columns import InputColumn, Numbered, as_list
from fastgnb._input.containers import FOREIGN_TYPES, open_vector
from fastgnb._threads import threads_for
from fastgnb._types import Array

MOST_CLASSES = 1_000_000
MISSING_LABEL = "Input y contains NaN or another missing value. Every row needs a label."


def read_labels(y: Any, estimator: str = "GaussianNB") -> Labels:
    if type(y) is np.ndarray and y.ndim == 1:
        return _number_array(y)
    if y is None:
        raise ValueError(f"{estimator} requires y to be passed, but the target y is None.")
    if type(y) is Labels:
        return y
    shape, kind, column = open_vector(y)
    if column is None or shape == ():
        raise ValueError(f"y should be a 1d array, got an array of shape {shape} instead.")
    if len(shape) == 2:
        warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead.",
            sklearns_if_loaded(DataConversionWarning),
        )
    if isinstance(column, np.ndarray):
        return _number_array(column, is_list=isinstance(y, Sequence))
    if kind in FOREIGN_TYPES:
        raise ValueError(f"Labels from a stream cannot be {kind}. Cast them to numbers or text.")
    return _number_objects(column, is_list=False)


def read_label(y: Any) -> Labels:
    """The one label that `learn_one` is given."""
    if isinstance(y, list | tuple) or getattr(y, "ndim", 0) > 0:
        raise ValueError("learn_one takes one label.")
    if isinstance(y, np.ndarray):
        return read_labels(y[None])
    return Labels(as_classes([y]), np.zeros(1, np.intp), np.zeros(1, np.int32))


def _number_array(y: Array, is_list: bool = False) -> Labels:
    """The classes keep an array's type. Those of a list get the most natural one."""
    kind = y.dtype.kind
    if kind in "OT":
        if kind == "O" and len(y) and not isinstance(y[0], np.generic) and plain(y[0]) is not y[0]:
            # Scalar tensors and the like are not equal by value until they are unwrapped.
            y = as_objects(list(map(plain, y)))
        return _number_objects(y, is_list)
    if kind not in "iubfUSMm":
        complex_note = " Complex data not supported." if kind == "c" else ""
        raise ValueError(f"Unknown label type: {y.dtype}.{complex_note}")
    labels = number_labels(y, MOST_CLASSES, threads_for(len(y)))
    if kind in "fMm":
        _check_labels(y if labels is None else labels.classes, y)
    if labels is None:
        raise _too_many_classes()
    return labels


def _number_objects(column: InputColumn, is_list: bool) -> Labels:
    """For labels that are compared as Python objects."""
    numbered = Numbered([column], MOST_CLASSES)
    try:
        distinct = (as_classes if is_list else _as_object_classes)(numbered.distinct(0))
    except ValueError:
        missing = [is_missing(plain(label)) for label in numbered.distinct(0)]
        if any(missing):
            raise _missing_label(numbered.examples(0)[missing].min()) from None
        raise
    if len(distinct) > MOST_CLASSES:
        raise _too_many_classes()
    codes = numbered.finish()[0]
    if not isinstance(column, np.ndarray):
        if len(codes) and codes.min() < 0:
            raise _missing_label(codes.argmin())
        if column.dtype is not None and np.dtype(column.dtype).kind in "biuf":
            distinct = distinct.astype(column.dtype)
    return Labels(*_sort_labels(distinct), codes)


def _missing_label(row: object) -> ValueError:
    return ValueError(f"{MISSING_LABEL} Row {row} has none.")


def _too_many_classes() -> ValueError:
    return ValueError(f"y has more than the limit of {MOST_CLASSES:,} classes.")


def _as_object_classes(values: list[Any]) -> Array:
    """`as_classes` for labels that came as objects, which text stays."""
    if set(map(type, values)) == {str}:
        return as_objects(values)
    classes = as_classes(values)
    return classes.astype(object) if classes.dtype.kind in "US" else classes


def _check_labels(labels: Array, y: Array | None = None) -> None:
    """If they are the distinct labels of `y`, an error can name the row."""
    kind = labels.dtype.kind
    if kind in "fMm" and np.count_nonzero(np.isnan(labels)):
        raise ValueError(MISSING_LABEL) if y is None else _missing_label(np.isnan(y).argmax())
    if kind == "f" and np.count_nonzero(np.isinf(labels)):
        raise ValueError("Input y contains infinity.")
    if kind == "f" and len(fractions := labels[labels != np.trunc(labels)]):
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete labels, "
            f"but y holds {fractions[0]}."
        )


def as_classes(values: list[Any]) -> Array:
    """The array that holds these Python labels most naturally, and exactly."""
    types = set(map(type, values))
    if not types <= {int, str}:
        values = list(map(plain, values))
        types = set(map(type, values))
    if types <= {int, float, bool} or types in ({str}, {bytes}):
        natural = np.array(values)
        _check_labels(natural)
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
            _check_labels(np.array([value], float))
    return np.fromiter(values, object, len(values))


def _sort_labels(labels: Array) -> tuple[Array, Array]:
    try:
        return sort_labels(labels)
    except TypeError:
        names = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"Unknown label type: a mix of labels that cannot be sorted ({', '.join(names)})."
        ) from None


def _joined(parts: Sequence[Array]) -> Array:
    """The labels of all parts, in one type that changes none of them."""
    kinds = {part.dtype.kind for part in parts}
    if kinds == {"M", "O"} and all(hasattr(p[0], "year") for p in parts if p.dtype == object):
        parts, kinds = [part.astype("datetime64") for part in parts], {"M"}
    if len(kinds) == 1:
        return _in_one_unit(parts) if kinds <= {"M", "m"} else np.concatenate(parts)
    values = [value for part in parts for value in as_list(part)]
    return _as_object_classes(values) if "O" in kinds else as_classes(values)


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
    return _sort_labels(_joined(parts))[0]


def locate(labels: Array, classes: Classes) -> Array:
    """Each label's position among the classes, or -1."""
    if labels.dtype.kind not in "Mm" and classes.array.dtype.kind not in "Mm":
        return classes.find(labels.tolist())
    # Equal dates in different units or types need not hash alike.
    n_classes, both = len(classes), _joined([classes.array, labels]).tolist()
    positions = {key: k for k, key in enumerate(both[:n_classes])}
    return np.array([positions.get(key, -1) for key in both[n_classes:]], np.intp)
