"""A snapshot's estimates as plain arrays, for whatever looks into a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._types import Array

SORTED_AT_ONCE = 8192
COUNT_ACCURACY = 1e-10


class CountedFeature(NamedTuple):
    """One categorical or binned feature.

    Its arrays have a column for each class. Row 0 is for a gap, and row c + 1 for the level or
    bin c. What is skipped, as an unseen level is, has zeros.
    """

    feature: int
    levels: list[Any] | None  # None if binned
    edges: tuple[float, ...] | None
    shares: Array  # P(level | class)
    costs: Array  # minus their logarithms, times the feature's weight

    def seen_codes(self) -> Array:
        """The codes that have weight, in the order of their levels or bins."""
        codes = np.flatnonzero(self.shares[1:].any(axis=1))
        return codes if self.levels is None else sorted_positions(self.levels, codes)


def counted_features(snapshot: Snapshot) -> list[int]:
    """The features of the level table: the categorical ones, and then the binned."""
    schema, table = snapshot.schema, snapshot.scorer.level_costs
    features: list[int] = schema.categorical.tolist()
    if table is not None and table.bins is not None:
        features += schema.numeric[table.bins.features].tolist()
    return features


def level_tables(snapshot: Snapshot) -> list[CountedFeature]:
    """The categorical features, and then the binned ones."""
    schema, table = snapshot.schema, snapshot.scorer.level_costs
    if table is None:
        return []
    features = counted_features(snapshot)
    kinds: list[Any] = [(levels.categories(), None) for levels in schema.levels]
    if table.bins is not None:
        kinds += [(None, edges) for edges in table.bins.edges]
    shares, costs = (np.split(each, table.starts[1:-1]) for each in (table.shares, table.costs))
    return [
        CountedFeature(features[i], levels, edges, shares[i], costs[i])
        for i, (levels, edges) in enumerate(kinds)
    ]


def bin_cuts(snapshot: Snapshot) -> dict[int, Array]:
    """By binned feature: a value's bin is the number of these below it. See `Bins`."""
    if (table := snapshot.scorer.level_costs) is None or (bins := table.bins) is None:
        return {}
    return dict(zip(snapshot.schema.numeric[bins.features].tolist(), bins.cuts, strict=True))


def feature_weights(snapshot: Snapshot) -> Array:
    weights = snapshot.settings.feature_weights_for(snapshot.schema)
    return np.ones(snapshot.schema.n_features) if weights is None else weights


def gaps_between(whole: Array, present: Array) -> Array:
    """The weight of the gaps, where they were not counted. Less than a sum's rounding is none."""
    return np.where(whole - present > whole * COUNT_ACCURACY, whole - present, 0)


def can_win(snapshot: Snapshot) -> Array:
    """Which classes have both weight and a prior."""
    priors = snapshot.scorer.priors
    return (priors.count > 0) & (priors.prior > 0)


def sorted_positions(levels: list[Any], positions: Array) -> Array:
    """These positions in the order of their levels, which so does not depend on the rows' order."""
    try:
        return _sorted(positions.tolist(), levels.__getitem__)
    except TypeError:  # such as enums
        return _sorted(positions.tolist(), lambda i: repr(levels[i]))


def _sorted(items: list[int], key: Callable[[int], Any]) -> Array:
    # A sort holds the GIL throughout. With its runs sorted first, the last one only merges them.
    for start in range(0, len(items) if len(items) > SORTED_AT_ONCE else 0, SORTED_AT_ONCE):
        items[start : start + SORTED_AT_ONCE] = sorted(
            items[start : start + SORTED_AT_ONCE], key=key
        )
    return np.array(sorted(items, key=key), np.intp)
