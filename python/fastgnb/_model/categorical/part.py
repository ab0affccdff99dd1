"""The running counts of the categorical features."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import Counts, count_rows
from fastgnb._input import Block, Schema
from fastgnb._model.part import (
    MOST_PARAMETERS,
    Advice,
    Step,
    Targets,
    check_size,
    check_within,
    matching,
    stored_pair,
)
from fastgnb._model.settings import Settings
from fastgnb._types import Array


def sorted_positions(levels: list[Any], positions: Array) -> Array:
    """These positions in the order of their levels, which so does not depend on the rows' order."""
    try:
        ordered = sorted(positions.tolist(), key=levels.__getitem__)
    except TypeError:  # such as enums
        ordered = sorted(positions.tolist(), key=lambda i: repr(levels[i]))
    return np.array(ordered, np.intp)


class CategoricalPart:
    """The weight of each class on each level. The schema holds the levels. See `Part`."""

    def __init__(self, schema: Schema, n_classes: int) -> None:
        self.schema, self.n_classes = schema, n_classes
        self.counts = [Counts(0, n_classes) for _ in schema.levels]

    def _make_room(self) -> None:
        check_size(self.n_classes, sum(map(len, self.schema.levels)), "levels")
        for counts, levels in zip(self.counts, self.schema.levels, strict=True):
            counts.extend(len(levels))

    def learn(self, block: Block, targets: Targets, settings: Settings, n_threads: int) -> bool:
        if block.codes is None:
            return True
        if not settings.skip_gaps and block.has_missing_level():
            return False
        self._make_room()
        count_rows(self.counts, block.codes, *targets, n_threads)
        return True

    def unseen_features(self) -> list[int]:
        empty = [i for i, levels in enumerate(self.schema.levels) if len(levels) == 0]
        return list(self.schema.categorical[empty].tolist()) if empty else []

    def _shared(self, other: Self, features: Array | None) -> Iterable[tuple[int, int]]:
        if features is None:
            return enumerate(range(len(self.counts)))
        here, there = matching(self.schema.categorical, other.schema.categorical, features)
        return zip(here.tolist(), there.tolist(), strict=True)

    def check_merge(self, other: Self, features: Array | None) -> Advice:
        advice: Advice = {}
        if not self.counts:
            return advice
        own, theirs = self.schema.levels, other.schema.levels
        pairs = [(own[here], theirs[there]) for here, there in self._shared(other, features)]
        for levels, added in pairs:
            if message := levels.check_addition(added):
                advice["case", levels.name] = message
        n_levels = sum(map(len, own))
        if self.n_classes * (n_levels + sum(map(len, theirs))) > MOST_PARAMETERS:
            n_new = sum(len(set(added.values).difference(old.values)) for old, added in pairs)
            check_size(self.n_classes, n_levels + n_new, "levels")
        return advice

    def merge(self, other: Self, features: Array | None, classes: Array) -> list[Step]:
        steps: list[Step] = []
        for here, there in self._shared(other, features):
            # Until the step has run, new levels have no weight, and so count as unseen.
            levels = self.schema.levels[here].add_all(other.schema.levels[there])
            counts = other.counts[there]
            steps.append(partial(self.counts[here].add, counts, levels[: counts.n_levels], classes))
        if steps:
            self._make_room()
        return steps

    def cost(self, settings: Settings) -> dict[str, Any]:
        return {"counts": tuple(self.counts), "alpha": settings.alpha}

    def attribute(self, name: str, snapshot: Callable[[], Snapshot]) -> Any:
        if name not in ("categories_", "category_count_"):
            return None
        arrays = []
        for counts, levels in zip(self.counts, self.schema.levels, strict=True):
            weights, values = counts.pairs[:, :, 0], levels.values
            order = sorted_positions(values, np.flatnonzero(weights.any(axis=1)))
            if name == "categories_":
                arrays.append(np.fromiter(map(values.__getitem__, order), object, len(order)))
            else:
                arrays.append(weights[order].T.copy())
        return arrays

    def record(self, class_weights: Array) -> dict[str, Any]:
        features = [
            {
                "levels": levels.values[: counts.n_levels],
                "declared": bool(levels.is_declared),
                "count": counts.pairs[:, :, 0].T.copy(),
                "count_low": counts.pairs[:, :, 1].T.copy(),
            }
            for counts, levels in zip(self.counts, self.schema.levels, strict=True)
        ]
        return {"categorical": features}

    def restore(self, record: Mapping[str, Any], class_weights: Array) -> None:
        self._make_room()
        for counts, feature in zip(self.counts, record.get("categorical", ()), strict=True):
            high, low = stored_pair(feature, "count", (self.n_classes, counts.n_levels))
            check_within(class_weights, high, "count")
            counts.pairs[:, :, 0], counts.pairs[:, :, 1] = high.T, low.T
