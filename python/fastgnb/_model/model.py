"""What a model has learnt, and how models are joined."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import Counts, Statistics
from fastgnb._input import LEVEL, MOST_CLASSES, Classes, Schema, locate, unite
from fastgnb._model.gaussian.part import GaussianPart
from fastgnb._model.part import Advice, Part, Step
from fastgnb._model.schemas import feature_positions, joined
from fastgnb._model.settings import Settings
from fastgnb._types import Array

# Any two such weights add up without overflow.
MOST_WEIGHT = sys.float_info.max / 4
_ONLY_LEVEL = np.zeros(1, np.intp)


def parts_for(schema: Schema, n_classes: int) -> tuple[Part, ...]:
    """An empty part for each distribution. Features that have no kinds are all Gaussian."""
    if schema.kinds is None:
        return (GaussianPart(schema, n_classes),)
    return GaussianPart(schema, n_classes), _categorical_part()(schema, n_classes)


@cache
def _categorical_part() -> type[Part]:
    from fastgnb._model.categorical.part import CategoricalPart

    return CategoricalPart


class Model(NamedTuple):
    """The fields never change, but the weights and the parts do, in place."""

    classes: Classes
    schema: Schema
    settings: Settings
    class_weights: Counts
    parts: tuple[Part, ...]
    is_float32: bool  # all training data was float32 or float16
    has_decayed: bool = False
    n_rows: int = 0

    @classmethod
    def empty(cls, classes: Classes, schema: Schema, settings: Settings, *rest: Any) -> Model:
        n_classes = len(classes)
        if n_classes > MOST_CLASSES:
            raise ValueError(
                f"A model cannot have more than the limit of {MOST_CLASSES:,} classes."
            )
        parts = parts_for(schema, n_classes)
        return cls(classes, schema, settings, Counts(1, n_classes), parts, *rest)

    def empty_like(self, classes: Array) -> Model:
        """A model of these classes and the same features, which has learnt nothing."""
        schema = joined([self.schema], self.settings)
        return self.empty(Classes(classes), schema, self.settings, self.is_float32)

    def statistics(self) -> Statistics:
        """The core's view of the model. Raises if the settings do not fit the classes."""
        settings = self.settings
        costs: dict[str, Any] = {"counts": (), "alpha": settings.alpha}  # if no part has levels
        for part in self.parts:
            costs.update(part.cost(settings))
        return Statistics(
            class_weights=self.class_weights,
            priors=settings.priors_for(self.classes),
            calibration=settings.calibration_for(self.classes),
            skip_gaps=settings.skip_gaps,
            has_decayed=self.has_decayed,
            **costs,
        )

    def snapshot(self, statistics: Statistics) -> Snapshot:
        scorer = statistics.scorer()
        return Snapshot(scorer, self.classes, self.schema, self.settings, self.is_float32)

    def check_merge(self, other: Model, features: Array | None = None) -> Advice:
        """Raise unless the other's features can be merged in; see `Part.check_merge`."""
        advice: Advice = {}
        for own, theirs in zip(self.parts, other.parts, strict=True):
            advice.update(own.check_merge(theirs, features))
        return advice

    def merge(self, other: Model, classes: Array, features: Array | None = None) -> list[Step]:
        """The steps that add `other` in place; see `Part.merge`."""
        steps: list[Step] = [
            partial(self.class_weights.add, other.class_weights, _ONLY_LEVEL, classes)
        ]
        for own, theirs in zip(self.parts, other.parts, strict=True):
            steps += own.merge(theirs, features, classes)
        return steps

    def add(self, other: Model, classes: Array, features: Array | None = None) -> None:
        """`merge` at once, for a model that nobody else holds. An error spoils it."""
        self.check_merge(other, features)
        for step in self.merge(other, classes, features):
            step()

    def after(self, other: Model, n_rows: int) -> Model:
        """This model, with its fields as they are once so many rows of `other` are merged in."""
        return Model(
            self.classes,
            self.schema,
            other.settings,
            self.class_weights,
            self.parts,
            self.is_float32 and other.is_float32,
            self.has_decayed or other.has_decayed,
            self.n_rows + n_rows,
        )

    def attribute(self, name: str, snapshot: Callable[[], Snapshot]) -> Any:
        """A fitted attribute, or None. It may be a view of what the model holds."""
        schema = self.schema
        if name == "classes_":
            return self.classes.array
        if name == "class_count_":
            return self.class_weights.pairs[0, :, 0]
        if name == "class_prior_":
            return snapshot().scorer.priors.prior
        if name == "n_features_in_":
            return schema.n_features
        if name == "feature_names_in_":
            return np.array(schema.names, object) if schema.has_text_names else None
        if name == "is_categorical_":
            return np.array(schema.kinds) == LEVEL
        values = (part.attribute(name, snapshot) for part in self.parts)
        return next((value for value in values if value is not None), None)


def combine(
    models: Sequence[Model], classes: Array | None = None, schema: Schema | None = None
) -> Model:
    """A new model of all that these have learnt, with the settings of the last.

    By default it has their sorted classes and their features. A given schema has no levels yet.
    """
    check_total_weight(sum(model.class_weights.total() for model in models))
    settings = models[-1].settings
    combined = Model.empty(
        Classes(unite([model.classes.array for model in models]) if classes is None else classes),
        joined([model.schema for model in models], settings) if schema is None else schema,
        settings,
        all(model.is_float32 for model in models),
        any(model.has_decayed for model in models),
        sum(model.n_rows for model in models),
    )
    for model in models:
        features = feature_positions(combined.schema, model.schema)
        combined.add(model, locate(model.classes.array, combined.classes), features)
    return combined


def check_total_weight(total: float) -> None:
    if not total <= MOST_WEIGHT:
        raise ValueError("The weights add up to more than float64 can hold: rescale them.")


def require_weight(total: float) -> None:
    if total == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
