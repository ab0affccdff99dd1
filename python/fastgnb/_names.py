"""Holding X's features against a model's."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from fastgnb._core import Schema
from fastgnb._warn import warn

# What pandas calls an unnamed index when it writes Parquet or Arrow.
_SAVED_INDEX = frozenset(f"__index_level_{level}__" for level in range(10))


def check_features(schema: Schema, n_features: int, names: tuple[Any, ...] | None) -> None:
    """Refuse other features, and warn if only one side has names, as scikit-learn does."""
    if names is not None and schema.names is not None:
        if names != schema.names:
            raise names_error(schema.names, names)
    elif names is not None:
        warn("X has feature names, but GaussianNB was fitted without feature names")
    elif schema.has_text_names:
        warn("X does not have valid feature names, but GaussianNB was fitted with feature names")
    check_count(schema, n_features)


def check_count(schema: Schema, n_features: int) -> None:
    if n_features != schema.n_features:
        raise ValueError(
            f"X has {n_features} features, but GaussianNB is expecting "
            f"{schema.n_features} features as input."
        )


def refuse_saved_index(names: tuple[Any, ...] | None) -> None:
    if names and (found := _SAVED_INDEX.intersection(names)):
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
    if len(lines) > 5:
        lines[5:] = ["..."]
    return f"{title}:\n" + "".join(f"- {line}\n" for line in lines) if lines else ""
