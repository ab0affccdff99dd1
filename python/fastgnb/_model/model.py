"""What a model has learnt, and how models are joined."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import DecayRound, ScorerBuilder, Statistics
from fastgnb._input import (
    MOST_CLASSES,
    Classes,
    Levels,
    Schema,
    check_new_levels,
    locate,
    unite,
)
from fastgnb._model.schemas import are_alike, feature_positions, join_schemas
from fastgnb._model.settings import Settings
from fastgnb._types import Array

# Any two such weights add up without overflow.
MOST_WEIGHT = sys.float_info.max / 4
# The limit on classes times features, and on classes times levels. Such a model takes some 9 GB.
MOST_PARAMETERS = 2**27


class Model(NamedTuple):
    """The fields never change, but the statistics and the schema's levels grow in place."""

    classes: Classes
    schema: Schema
    settings: Settings
    statistics: Statistics

    @classmethod
    def empty(cls, classes: Classes, schema: Schema, settings: Settings) -> Model:
        n_classes = len(classes)
        if n_classes > MOST_CLASSES:
            raise ValueError(
                f"A model cannot have more than the limit of {MOST_CLASSES:,} classes."
            )
        check_size(n_classes, schema.n_numeric, "features")
        bins = settings.bins_for(schema) if settings.bins else None
        if bins is not None:
            check_size(n_classes, sum(map(len, bins.edges)), "bins")
        statistics = Statistics(n_classes, schema.n_numeric, len(schema.levels), bins)
        return cls(classes, schema, settings, statistics)

    def empty_like(self, classes: Array) -> Model:
        """A model of these classes and the same features, which has learnt nothing."""
        return self.empty(
            Classes(classes), join_schemas([self.schema], self.settings), self.settings
        )

    @property
    def n_levels(self) -> int:
        return sum(map(len, self.schema.levels))

    @property
    def counted_features(self) -> Array:
        """The feature of each of the statistics' counts: the categorical, and then the binned."""
        if (bins := self.statistics.bins) is None:
            return self.schema.categorical
        return np.concatenate([self.schema.categorical, self.schema.numeric[bins.features]])

    def builder(self) -> ScorerBuilder:
        """What makes this model's scorers. Raises if the settings do not fit it."""
        settings = self.settings
        if settings.bins or settings.bounds:
            settings.check_numeric(self.schema)
        is_weighted = settings.bins or settings.feature_weights
        gaussian_weights, level_weights = self._feature_weights() if is_weighted else (None, None)
        bounds = settings.bounds_for(self.schema)
        return ScorerBuilder(
            self.statistics,
            settings.priors_for(self.classes),
            settings.calibration_for(self.classes),
            settings.var_smoothing,
            settings.smoothing,
            settings.ddof == 1,
            settings.missing,
            settings.alpha,
            gaussian_weights,
            level_weights,
            None if bounds is None else bounds[:, self.schema.numeric],
            settings.level_smoothing == "proportional",
            settings.counts_rounding,
        )

    def _feature_weights(self) -> tuple[Array, Array]:
        """The weight of each numeric feature's Gaussian, and of each counted feature's levels."""
        schema, bins = self.schema, self.statistics.bins
        weights = self.settings.feature_weights_for(schema)
        weights = np.ones(schema.n_features) if weights is None else weights
        gaussian_weights = weights[schema.numeric]
        if bins is not None:
            gaussian_weights[bins.features] = 0
        return gaussian_weights, weights[self.counted_features]

    def snapshot(self) -> Snapshot:
        scorer, is_float32 = self.builder().build(), self.statistics.is_float32
        return Snapshot(scorer, self.classes, self.schema, self.settings, is_float32)

    def check_addition(self, other: Model) -> dict[object, str]:
        """Raise unless a model of the same features can be added. Gives any warnings."""
        warnings: dict[object, str] = {}
        pairs = list(zip(self.schema.levels, other.schema.levels, strict=True))
        for levels, added in pairs:
            warnings |= check_new_levels(levels, added)
        if pairs and len(self.classes) * (self.n_levels + other.n_levels) > MOST_PARAMETERS:
            n_new = sum(len(old.new_in(added)) for old, added in pairs)
            check_size(len(self.classes), self.n_levels + n_new, "levels")
        return warnings

    def addition(self, other: Model, classes: Array) -> Callable[[], None]:
        """A call that adds the other's statistics, in one step that Ctrl-C cannot split.

        `classes` has the position here of each of its classes. Its new levels join the schema
        now, so run `check_addition` first. They count as unseen until the call is made.
        """
        levels = list(map(Levels.add_all, self.schema.levels, other.schema.levels))
        return partial(self.statistics.add, other.statistics, classes, levels)

    def add(self, other: Model, classes: Array) -> None:
        """Add a model of the same features, to one that nobody else holds."""
        self.check_addition(other)
        self.addition(other, classes)()


def combine(models: Sequence[Model], classes: Array | None = None) -> Model:
    """A new model of all that these have learnt, with the settings of the last.

    By default, it has their sorted classes.
    """
    check_total_weight(sum(model.statistics.total_weight() for model in models))
    settings = models[-1].settings
    combined = Model.empty(
        Classes(unite([model.classes.array for model in models]) if classes is None else classes),
        join_schemas([model.schema for model in models], settings),
        settings,
    )
    for model in models:
        positions = locate(model.classes.array, combined.classes)
        combined.add(rearranged(model, combined.schema), positions)
    return combined


def without_unseen_levels(model: Model) -> Model:
    """A copy that predicts the same, without the levels that have no weight."""
    result = model.empty_like(model.classes.array)
    codes = []
    for levels, old, counts in zip(
        result.schema.levels, model.schema.levels, model.statistics.counts, strict=False
    ):
        seen = np.flatnonzero(counts.pairs[1:, :, 0].any(axis=1))
        values = [old.values[code] for code in seen.tolist()]
        codes.append(np.full(len(old), -1, np.intp))
        codes[-1][seen] = levels.add_all(Levels(old.name, values, old.is_declared))
    result.statistics.add(model.statistics, np.arange(len(model.classes)), codes)
    return result


def rearranged(model: Model, target: Schema) -> Model:
    """The model with the features of `target`. Those that it lacks have had only gaps."""
    schema, old = model.schema, model.statistics
    if are_alike(schema, target):
        return model
    positions = feature_positions(target, schema)
    levels = [Levels(each.name) for each in target.levels]
    for i, j in zip(*_shared(target.categorical, positions[schema.categorical]), strict=True):
        levels[i] = schema.levels[j]
    target = target.with_levels(tuple(levels))
    _check_same_meaning(model, target, positions)
    result = Model.empty(model.classes, target, model.settings)
    new = result.statistics
    new.take_history(old)

    here, there = _shared(target.numeric, positions[schema.numeric])
    new.class_weights.pairs[:] = old.class_weights.pairs
    new.moments.planes[:, :, here] = old.moments.planes[:, :, there]
    if old.round is not None:
        new.round = DecayRound(old.round.old_weight, np.full(target.n_numeric, np.nan), 0)
        new.round.only_values[here] = old.round.only_values[there]
        new.round.is_dead[here] = old.round.is_dead[there]
    known = dict(zip(positions[model.counted_features].tolist(), old.counts, strict=True))
    for j, counts in zip(result.counted_features.tolist(), new.counts, strict=True):
        pairs = known.get(j, old.class_weights).pairs
        counts.extend(len(pairs))
        counts.pairs[: len(pairs)] = pairs
    return result


def _check_same_meaning(model: Model, target: Schema, positions: Array) -> None:
    """Raise if a parameter that goes by position would mean other features in `target`."""
    settings = model.settings
    edges, new_edges = settings.edges_for(model.schema), settings.edges_for(target)
    moved = {"bins": any(edges.get(j) != new_edges.get(at) for j, at in enumerate(positions))}
    by_feature = {"feature_weights": settings.feature_weights_for, "bounds": settings.bounds_for}
    for name, values_for in by_feature.items():
        old, new = values_for(model.schema), values_for(target)
        moved[name] = old is not None and new is not None and (old != new[..., positions]).any()
    if name := next(filter(moved.get, moved), ""):
        raise ValueError(f"The features come in different orders, so give {name} by name.")


def _shared(own: Array, other: Array) -> tuple[Array, Array]:
    """Where each of two lists of features has those that are in both."""
    return np.intersect1d(own, other, assume_unique=True, return_indices=True)[1:]


def check_size(n_classes: int, n: int, what: str) -> None:
    if n_classes * n > MOST_PARAMETERS:
        raise ValueError(
            f"A model of {n_classes:,} classes and {n:,} {what} is past the limit "
            f"of {MOST_PARAMETERS:,} classes times {what}."
        )


def check_total_weight(total: float) -> None:
    if not total <= MOST_WEIGHT:
        raise ValueError("The weights add up to more than float64 can hold: rescale them.")


def require_weight(total: float) -> None:
    if total == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
