"""Lining up the features of two models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgnb._input import LEVEL, NUMBER, UNDECIDED, Levels, Schema, check_count, names_error
from fastgnb._model.settings import Settings
from fastgnb._types import Array


def new_schema(n_features: int, names: tuple[Any, ...] | None, kinds: Sequence[int]) -> Schema:
    """A schema whose categorical features have no levels yet."""
    levels = [Levels(names[j] if names else j) for j, kind in enumerate(kinds) if kind == LEVEL]
    return Schema(n_features, names, tuple(kinds), tuple(levels))


def are_alike(a: Schema, b: Schema) -> bool:
    return a is b or (
        a.n_features == b.n_features
        and a.names == b.names
        and (not a.is_mixed or a.kinds == b.kinds)
    )


def feature_positions(schema: Schema, other: Schema) -> Array:
    """The position in `schema` of each of the other's features."""
    if schema.names == other.names:
        return np.arange(other.n_features)
    positions = {name: j for j, name in enumerate(_keys(schema))}
    return np.array([positions[name] for name in _keys(other)], np.intp)


def _keys(schema: Schema) -> Sequence[Any]:
    return schema.names or range(schema.n_features)


def join_schemas(schemas: Sequence[Schema], settings: Settings) -> Schema:
    """A new schema for the features of all these, in the first one's order."""
    first = schemas[0]
    names, n_features = first.names, first.n_features
    for other in schemas[1:]:
        if other.names == first.names:
            check_count(first, other.n_features, settings.estimator_name)
        elif settings.open_features:
            names = tuple(dict.fromkeys([*(names or _keys(first)), *_keys(other)]))
            n_features = len(names)
        elif set(_keys(first)) != set(_keys(other)):
            raise names_error(first.names or (), other.names or ())
        elif not len(set(_keys(first))) == first.n_features == other.n_features:
            raise ValueError("The feature names repeat, so they must be in the same order.")
    schema = Schema(n_features, names)
    if not first.is_mixed:
        return schema

    kinds = [UNDECIDED] * n_features
    for other in schemas:
        positions = feature_positions(schema, other)
        for j, kind in zip(positions.tolist(), other.kinds, strict=True):
            if {kinds[j], kind} == {NUMBER, LEVEL}:
                raise ValueError(
                    f"Column {schema.name_of(j)!r} is numeric in some of the data, and text or "
                    "categorical in the rest. Give it one type, or list it in categorical_features."
                )
            if kind != UNDECIDED:
                kinds[j] = kind
    return new_schema(n_features, names, kinds)
