"""What every distribution provides. Outside the core, only a part touches its arrays.

A `Part` holds the running statistics of the features that follow one distribution, and its
`Estimates` read what a snapshot made of them. `parts_for` and `estimates_of` list both.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block, Schema
from fastgnb._model.settings import Settings
from fastgnb._types import Array

# A compiled call that changes statistics in place. No interrupt can land between two of them.
Step: TypeAlias = Callable[[], object]
# Warnings, under keys by which each is given only once.
Advice: TypeAlias = dict[object, str]

# Classes times features, or times levels: some 9 GB.
MOST_PARAMETERS = 2**27
# Importances first blur every distribution by this many overall variances. Otherwise a class
# in which a feature happens to be constant would look infinitely far from the rest.
BLUR = 4.0
# Another release or CPU may round a stored number in another way, by far less than this share,
ROUNDING = 1e-9
# and may flush numbers below this to zero.
UNDERFLOW = 1e-300
# The low part of a sum of two doubles is a few roundings of the high part at most.
LARGEST_REMAINDER = 1e-15


class Targets(NamedTuple):
    """Row i of a block has the class `classes[codes[i]]` and the weight `weights[i]`."""

    codes: Array
    classes: Array
    weights: Array | None


class Part(Protocol):
    def __init__(self, schema: Schema, n_classes: int) -> None:
        """Statistics without weight, for the schema's features of this distribution."""

    def learn(self, block: Block, targets: Targets, settings: Settings, n_threads: int) -> bool:
        """Add a block. False if it has a value that is not allowed, which spoils the part."""

    def unseen_features(self) -> list[int]:
        """The features that have had nothing but gaps."""

    def check_merge(self, other: Self, features: Array | None) -> Advice:
        """Raise unless `other` can be merged in. Changes nothing.

        `features` gives the position here of each of the other schema's features. It is None
        if the two schemas are alike.
        """

    def merge(self, other: Self, features: Array | None, classes: Array) -> list[Step]:
        """Make room for `other`, whose classes have these positions, and give the steps left."""

    def cost(self, settings: Settings) -> dict[str, Any]:
        """This part's arguments of `Statistics`, which scales it and turns it into costs."""

    def attribute(self, name: str, snapshot: Callable[[], Snapshot]) -> Any:
        """A fitted attribute, or None if this part has none of that name."""

    def record(self, class_weights: Array) -> dict[str, Any]:
        """Copies of the statistics, in built-in types and arrays; see docs/file-format.md."""

    def restore(self, record: Mapping[str, Any], class_weights: Array) -> None:
        """Fill a new part from a record, which may be damaged."""


class Effects(NamedTuple):
    """What a part's features add to the log-odds between two classes, for one row."""

    total: float  # exact also where the contributions cancel
    columns: dict[str, Array]  # by field of `Explanation`, with the features on the last axis


class Estimates(Protocol):
    @property
    def features(self) -> Array:
        """Their positions in the schema."""

    def explain(self, row: Block, pair: list[int]) -> Effects: ...

    def separation(self, classes: Array, priors: Array) -> Array:
        """By feature, the mean squared Hellinger distance from these classes to their mixture."""

    def advice(self, n_rows: int, is_final: bool) -> Advice:
        """What looks wrong after so many rows, of which more may come. Raises what is certain."""


def check_size(n_classes: int, n: int, what: str) -> None:
    if n_classes * n > MOST_PARAMETERS:
        raise ValueError(
            f"A model of {n_classes:,} classes and {n:,} {what} is past the limit "
            f"of {MOST_PARAMETERS:,} classes times {what}."
        )


def matching(own: Array, other: Array, features: Array) -> tuple[Array, Array]:
    """Where two parts, with these features of their schemas, hold the ones that they share."""
    _, here, there = np.intersect1d(own, features[other], assume_unique=True, return_indices=True)
    return here, there


def stored_pair(record: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """A record's numbers under `key`, and their rounding remainders."""
    high, low = stored(record, key, shape), stored(record, f"{key}_low", shape)
    if (np.abs(low) > np.maximum(np.abs(high) * LARGEST_REMAINDER, UNDERFLOW)).any():
        raise ValueError(f'"{key}_low" is too large')
    return high, low


def check_within(class_weights: Array, weights: Array, key: str) -> None:
    """A class has no more weight on a feature or a level than it has in all."""
    if (weights > class_weights[:, :1] * (1 + ROUNDING) + UNDERFLOW).any():
        raise ValueError(f'"{key}" exceeds the count of its class')


def stored(record: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Array:
    """A record's numbers under `key`, checked. Only means and remainders may be negative."""
    values = np.asarray(record[key])
    if values.shape != shape and not values.size == np.prod(shape) == 0:
        raise ValueError(f'"{key}" has shape {values.shape}, but the model calls for {shape}')
    if not np.isfinite(values).all():
        raise ValueError(f'"{key}" is not finite')
    if key != "mean" and not key.endswith("_low") and (values < 0).any():
        raise ValueError(f'"{key}" is negative')
    return values.reshape(shape)
