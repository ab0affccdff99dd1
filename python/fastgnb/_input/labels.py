"""From the labels that users hold to sorted classes and integer codes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.arrow import ArrowColumn
from fastgnb._core.values import Numbering, as_objects
from fastgnb._errors import DataConversionWarning, sklearns_if_loaded, warn
from fastgnb._input.columns import Column, Factorized, Numbered
from fastgnb._input.label_sets import (
    MISSING_LABEL,
    as_classes,
    as_object_classes,
    check_labels,
    sort_labels,
)
from fastgnb._input.libraries import is_masked
from fastgnb._input.values import is_missing, plain
from fastgnb._input.vectors import read_vector
from fastgnb._threads import threads_for
from fastgnb._types import Array

MOST_CLASSES = 1_000_000
# Finding the row of a missing label takes a microsecond for each row before it.
_MOST_SEARCHED = 10**6


class Labels(NamedTuple):
    """Row i has the label `classes[positions[codes[i]]]`."""

    classes: Array
    positions: Array
    codes: Array


def read_labels(y: Any, estimator: str = "GaussianNB") -> Labels:
    if y is None:
        raise ValueError(f"{estimator} requires y to be passed, but the target y is None.")
    if type(y) is Labels:
        return y
    try:
        distinct, codes = _number_labels(y)
    except ValueError as error:
        if error.args == (MISSING_LABEL,) and (row := _first_missing(y)) is not None:
            raise ValueError(f"{MISSING_LABEL} Row {row} has none.") from None
        raise
    return Labels(*sort_labels(distinct), codes)


def read_label(y: Any) -> Labels:
    """The one label that `learn_one` is given."""
    if isinstance(y, list | tuple) or getattr(y, "ndim", 0) > 0:
        raise ValueError("learn_one takes one label and one weight.")
    return read_labels(y[None] if isinstance(y, np.ndarray) else [y])


def _number_labels(y: Any) -> tuple[Array, Array]:
    """The distinct labels, and each row's position among them."""
    if type(y) is np.ndarray:
        return _number_array(y)
    if not isinstance(y, list | tuple):
        return _number_chunks(*read_vector(y))
    # NumPy would turn numbers and NaN among strings into strings.
    is_nested = len(y) > 0 and (isinstance(y[0], list | tuple) or getattr(y[0], "ndim", 0) > 0)
    return _number_array(np.array(y, object) if is_nested else as_objects(y), keep_objects=False)


def _first_missing(y: Any) -> int | None:
    labels = islice(y, _MOST_SEARCHED) if isinstance(y, Iterable) else ()
    return next((row for row, label in enumerate(labels) if is_missing(plain(label))), None)


def _number(column: Array) -> Numbering:
    return Numbering([column], MOST_CLASSES, threads_for(len(column)))


def _finished(distinct: Array, numbering: Numbering) -> tuple[Array, Array]:
    _check(distinct)
    return distinct, numbering.finish()[0]


def _check(distinct: Array) -> None:
    check_labels(distinct)
    if len(distinct) > MOST_CLASSES:
        raise ValueError(f"y has more than the limit of {MOST_CLASSES:,} classes.")


def _number_array(y: Array, keep_objects: bool = True) -> tuple[Array, Array]:
    if y.ndim != 1:
        _expect_one_column(y.shape)
        y = y[:, 0]
    kind = y.dtype.kind
    if kind in "biufUSMm":
        numbering = _number(y)
        return _finished(y[numbering.examples(0)], numbering)
    if kind not in "OT":
        complex_note = " Complex data not supported." if kind == "c" else ""
        raise ValueError(f"Unknown label type: {y.dtype}.{complex_note}")
    y = y.astype(object, copy=False)
    if len(y) > 0 and not isinstance(y[0], np.generic) and plain(y[0]) is not y[0]:
        # Scalar tensors and the like are not equal by value until they are unwrapped.
        y = as_objects(list(map(plain, y)))
    numbering = _number(y)
    values = y[numbering.examples(0)].tolist()
    return _finished(as_object_classes(values) if keep_objects else as_classes(values), numbering)


def _number_chunks(chunks: Sequence[Column], n_columns: int | None) -> tuple[Array, Array]:
    if n_columns is not None:
        _expect_one_column((sum(map(len, chunks)), n_columns))
    first = chunks[0] if chunks else np.empty(0)
    if isinstance(first, np.ndarray):
        if is_masked(first) and np.ma.is_masked(first):
            raise ValueError(MISSING_LABEL)
        return _number_array(np.asarray(first))
    if isinstance(first, Factorized):
        numbering = _number(first.values)
        used = first.values[numbering.examples(0)]
        if -1 in used.tolist():
            raise ValueError(MISSING_LABEL)
        return _finished(_natural(first.take(used)), numbering)
    distinct, codes = _number_arrow(chunks)
    dtype = first.type.dtype if isinstance(first, ArrowColumn) else None
    return distinct if dtype is None else distinct.astype(dtype), codes


def _number_arrow(chunks: Sequence[Column]) -> tuple[Array, Array]:
    positions: dict[Any, int] = {}
    codes: list[Array] = []
    for chunk in chunks:
        numbered = Numbered([chunk], MOST_CLASSES)
        if numbered.has_nulls(0):
            raise ValueError(MISSING_LABEL)
        found = [positions.setdefault(label, len(positions)) for label in numbered.distinct(0)]
        if len(positions) > MOST_CLASSES:
            break
        is_unchanged = not codes and len(found) == len(positions)
        codes.append(numbered.finish(None if is_unchanged else [np.array(found, np.int32)])[0])
    distinct = as_object_classes(list(positions))
    _check(distinct)
    return distinct, codes[0] if len(codes) == 1 else np.concatenate(codes)


def _natural(labels: Array) -> Array:
    """The labels, checked and in a plainer type if they are objects."""
    return as_object_classes(labels.tolist()) if labels.dtype == object else labels


def _expect_one_column(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[1] != 1:
        raise ValueError(f"y should be a 1d array, got an array of shape {shape} instead.")
    warn(
        "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead.",
        sklearns_if_loaded(DataConversionWarning),
    )
