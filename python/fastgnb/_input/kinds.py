"""Deciding which features are numbers and which have levels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastgnb._core.rows import LEVEL, NUMBER, UNDECIDED, Schema
from fastgnb._core.values import Levels
from fastgnb._input.contract import Rules
from fastgnb._input.names import are_positions, refuse_saved_index
from fastgnb._input.sources import Holds, Source
from fastgnb._input.values import is_gap, is_named_level, plain

_KINDS = {
    Holds.BOOLEANS: LEVEL,
    Holds.TEXT: LEVEL,
    Holds.CATEGORIES: LEVEL,
    Holds.GAPS: UNDECIDED,
}


def schema_to_learn(source: Source, known: Schema | None, rules: Rules) -> Schema:
    """The schema of a batch whose first columns are the known features. Its levels are empty."""
    n_features, names = source.n_columns, source.names
    if known is not None and n_features == known.n_features:
        if known.has_only_numbers:
            return known
        names = known.names
    elif names is not None and are_positions(names):
        names = None
    elif names is not None:
        refuse_saved_index(names, rules)
    if not rules.mixed:
        return Schema(n_features, names)

    holds, listed = source.holds(), _listed_positions(names, n_features, rules)
    kinds = list(() if known is None else known.kinds or [NUMBER] * known.n_features)
    kinds += [UNDECIDED] * (n_features - len(kinds))
    if not listed and LEVEL not in kinds and set(holds) <= {Holds.NUMBERS, Holds.SINGLES}:
        return Schema(n_features, names, (NUMBER,) * n_features)
    levels = []
    for j in range(n_features):
        if kinds[j] == UNDECIDED and j in listed:
            kinds[j] = LEVEL
        elif kinds[j] == UNDECIDED and holds[j] is Holds.OBJECTS:
            kinds[j] = _kind_of_objects(source.objects(j))
        elif kinds[j] == UNDECIDED:
            kinds[j] = _KINDS.get(holds[j], NUMBER)
        if kinds[j] == LEVEL:
            is_declared = j in listed or holds[j] is Holds.CATEGORIES
            levels.append(Levels(j if names is None else names[j], (), is_declared))
    return Schema(n_features, names, tuple(kinds), tuple(levels))


def _listed_positions(names: tuple[Any, ...] | None, n_features: int, rules: Rules) -> set[int]:
    if not rules.categorical_features:
        return set()
    listed, given = set(rules.categorical_features), set(names or ())
    positions = {
        j for j, name in enumerate(names or ()) if isinstance(name, str) and name in listed
    }
    for feature in rules.categorical_features:
        if not isinstance(feature, str) and -n_features <= feature < n_features:
            positions.add(feature % n_features)
        elif n_features > 0 and not (
            rules.open_features or (isinstance(feature, str) and feature in given)
        ):
            cause = f"has {n_features} features"
            if isinstance(feature, str):
                cause = "has no column of that name" if names else "has no column names"
            raise ValueError(f"categorical_features lists {feature!r}, but X {cause}.")
    return positions


def _kind_of_objects(values: Iterable[object]) -> int:
    """The kind of the first value that is no gap. Booleans are numbers if numbers follow."""
    kind = UNDECIDED
    for value in values:
        if value is True or value is False:
            kind = LEVEL
        elif value is not None and not is_gap(value := plain(value)):
            if not isinstance(value, bool | np.bool_):
                return LEVEL if is_named_level(value) else NUMBER
            kind = LEVEL
    return kind
