"""The rules for feature names: what carries names is matched by them, or refused."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from fastgnb._core.record_types import IndexField
from fastgnb._core.rows import Schema
from fastgnb._core.values import is_missing
from fastgnb._errors import warn
from fastgnb._input.sources import ReadOptions, Source, WithGaps

# What pandas calls an unnamed index when it writes Parquet or Arrow.
_SAVED_INDEX = frozenset(f"__index_level_{level}__" for level in range(10))
# What pandas and polars call the index that pandas writes to a CSV file.
_CSV_INDEX = ("Unnamed: 0", "")
_MOST_LISTED = 5


def column_names(labels: Sequence[Any]) -> tuple[Any, ...]:
    """A frame's column labels, which must be all text or none."""
    types = set(map(type, labels))
    if types == {str}:
        return tuple(labels)
    if len({issubclass(kind, str) for kind in types}) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            f"names of types {sorted(kind.__name__ for kind in types)}. "
            "Use X.columns = X.columns.astype(str)."
        )
    return tuple(labels if types == {int} else map(_plain_name, labels))


def _plain_name(name: object) -> object:
    if is_missing(name):
        return None  # NaN would not match itself
    return name.item() if isinstance(name, np.generic) and name.dtype.kind not in "Mm" else name


def are_positions(names: tuple[Any, ...]) -> bool:
    """Whether the names are 0 to n - 1, in that order."""
    return not names or (names[0] == 0 and names == tuple(range(len(names))))


def match_columns(
    source: Source, known: Schema, options: ReadOptions, learning: bool, is_row: bool
) -> Source:
    """The model's features in a table. GaussianNB keeps to scikit-learn's errors and warnings."""
    given = source.names
    if given == known.names and given is not None:
        return source
    if given is None or _go_by_position(given, known, options, is_row):
        if not is_row:
            _warn_if_one_has_names(given, known, options.estimator_name)
        check_count(known, source.shape[1], options.estimator_name)
        return source
    if is_row or options.open_features:
        names = names_to_read(given, known, options, learning)
        fits = options.open_features or set(given) <= set(names) or set(names) <= set(given)
    else:
        names = known.names or tuple(range(known.n_features))
        has_all = set(names) == set(given) if learning else set(names) <= set(given)
        fits = options.is_mixed and has_all
    if not fits:
        raise names_error(names, given)
    return _selected(source, given, names)


def _go_by_position(
    given: tuple[Any, ...], known: Schema, options: ReadOptions, is_row: bool
) -> bool:
    """Whether to disregard a table's column labels."""
    if known.names is None:
        if are_positions(given):
            return not options.open_features
        # Integer labels that are the positions, in another order, do count.
        return not is_row and set(given) != set(range(known.n_features))
    if not are_positions(given):
        return False
    may_lack_some = is_row or options.open_features
    return known.has_text_names or not (may_lack_some or set(given) == set(known.names))


def _warn_if_one_has_names(given: tuple[Any, ...] | None, known: Schema, estimator: str) -> None:
    if given is not None and not are_positions(given):
        warn(f"X has feature names, but {estimator} was fitted without feature names")
    elif known.has_text_names:
        warn(f"X does not have valid feature names, but {estimator} was fitted with feature names")


def names_to_read(
    given: tuple[Any, ...], known: Schema | None, options: ReadOptions, learning: bool
) -> tuple[Any, ...]:
    """The name to look up for each feature, in rows that have the given names, or some of them."""
    positions = tuple(range(len(given) if known is None else known.n_features))
    if known is None:
        return positions if set(given) == set(positions) else tuple(map(_plain_name, given))
    names = known.names or positions
    if known.name_positions is not None and len(known.name_positions) != known.n_features:
        raise ValueError("The row goes by feature name, but the model's feature names repeat.")
    if options.open_features:
        old = set(names)
        return (*names, *(_plain_name(n) for n in given if learning and n not in old))
    if known.names is None and not set(given) <= set(positions):
        raise ValueError(
            "The row goes by feature name, but the model was fitted without feature names. "
            "Pass the values as a sequence."
        )
    return positions if known.has_text_names and set(given) == set(positions) else names


def _selected(source: Source, given: tuple[Any, ...], names: tuple[Any, ...]) -> Source:
    if given == names:
        return source
    positions = {name: j for j, name in enumerate(given)}
    if len(positions) < len(given) or len(set(names)) < len(names):
        for name in names:
            if given.count(name) > 1 or names.count(name) > 1:
                raise ValueError(f"X goes by feature name, but the name {name!r} repeats.")
    present = [positions[name] for name in names if name in positions]
    if len(present) == len(names):
        return source.select(present)
    # Some column has to say how many rows there are.
    return WithGaps(source.select(present or [0]), names)


def check_count(schema: Schema, n_features: int, estimator: str = "GaussianNB") -> None:
    if n_features != schema.n_features:
        raise ValueError(
            f"X has {n_features} features, but {estimator} is expecting "
            f"{schema.n_features} features as input."
        )


def refuse_saved_index(names: tuple[Any, ...], options: ReadOptions) -> None:
    if IndexField in map(type, names):
        raise ValueError(
            "The rows' first field is the index that pandas adds, and no feature. Pass "
            "index=False to itertuples or to_records. If it is a real column, rename it."
        )
    found = _SAVED_INDEX.intersection(names)
    if options.is_mixed and names[0] in _CSV_INDEX:
        found = frozenset(names[:1])
    if found:
        raise ValueError(
            f"X has the column {min(found)!r}, which is a row index that pandas saved, and no "
            "feature. Drop it, or rename it if you mean to learn from it."
        )


def names_error(known: Collection[Any], given: Collection[Any]) -> ValueError:
    details = _listed("Feature names unseen at fit time", set(given) - set(known))
    details += _listed("Feature names seen at fit time, yet now missing", set(known) - set(given))
    return ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )


def _listed(title: str, names: set[Any]) -> str:
    lines = sorted(map(str, names))
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = ["..."]
    return f"{title}:\n" + "".join(f"- {line}\n" for line in lines) if lines else ""


def find_features(
    parameter: str,
    keys: Iterable[Any],
    names: Sequence[Any] | None,
    n_features: int,
    open_features: bool,
) -> list[list[int]]:
    """The features that each of a parameter's keys stands for: a position, or all of that name.

    Its integers are all positions or all names. An unknown key is an error, unless features may
    still come.
    """
    keys, by_name = list(keys), dict[Any, list[int]]()
    for j, name in enumerate(names or ()):
        by_name.setdefault(name, []).append(j)
    integers = [key for key in keys if type(key) is int]
    places = {key: [key % n_features] for key in integers if -n_features <= key < n_features}
    if not (integers and has_numbered_columns(names)):
        by_name |= places
    elif open_features and max(integers, default=0) >= 0:
        pass  # where such features stand is an accident of the stream
    elif not all(key in by_name for key in integers):
        if not all(key in places for key in integers):
            raise _ambiguous(parameter, integers, "neither all positions nor all column labels")
        by_name |= places
    elif all(key in places for key in integers) and any(by_name[k] != places[k] for k in places):
        raise _ambiguous(parameter, integers, "some columns as positions, and others as labels")
    for key in () if open_features else keys:
        if key not in by_name:
            cause = "no column of that name" if names else "no column names"
            cause = f"{n_features} features" if type(key) is int else cause
            raise ValueError(f"{parameter} lists {key!r}, but X has {cause}.")
    return [by_name.get(key, []) for key in keys]


def has_numbered_columns(names: Sequence[Any] | None) -> bool:
    """Whether an integer could stand for one feature as a name, and for another as a position."""
    is_numbered = any(issubclass(kind, Real) for kind in set(map(type, names or ())))
    return is_numbered and not are_positions(tuple(names or ()))


def _ambiguous(parameter: str, integers: list[int], meaning: str) -> ValueError:
    return ValueError(
        f"X has integer column labels, and {parameter} lists {integers!r:.200}, which are "
        f"{meaning}. Give the columns text names, as with X.columns = X.columns.astype(str), "
        "and list those."
    )


def keys_for(features: Sequence[int], names: Sequence[Any] | None, n_features: int) -> list[Any]:
    """Keys that `find_features` reads as just these features: their names, or else positions."""
    from_end = [j - n_features for j in features]
    for keys in ([names[j] if names else j for j in features], from_end):
        with suppress(ValueError):
            if find_features("", keys, names, n_features, False) == [[j] for j in features]:
                return keys
    return list(features)
