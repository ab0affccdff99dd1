"""The running moments of the numeric features."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from fastgnb._core.blocks import SparseBlock
from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import PLANES, REFERENCES, Moments
from fastgnb._input import Block, Schema
from fastgnb._model.part import (
    Advice,
    Step,
    Targets,
    check_size,
    check_within,
    matching,
    stored,
    stored_pair,
)
from fastgnb._model.settings import Settings
from fastgnb._types import Array

WEIGHT, WEIGHT_LOW, MEAN, MEAN_LOW, VARIANCE = range(len(PLANES))
# By attribute, the field of `Densities` that holds it.
ATTRIBUTES = {"theta_": "mean", "var_": "variance", "epsilon_": "epsilon"}


class GaussianPart:
    """Weight, mean and variance by class and feature, without smoothing. See `Part`."""

    def __init__(self, schema: Schema, n_classes: int) -> None:
        check_size(n_classes, schema.n_numeric, "features")
        self.schema, self.n_classes = schema, n_classes
        self.moments = Moments(n_classes, schema.n_numeric)

    def learn(self, block: Block, targets: Targets, settings: Settings, n_threads: int) -> bool:
        numbers, skip_gaps = block.numbers, settings.skip_gaps
        if isinstance(numbers, SparseBlock):
            is_fine = self._learn_sparse(numbers, targets, skip_gaps, n_threads)
        else:
            is_fine = self.moments.learn(numbers, *targets, skip_gaps, n_threads)
        return is_fine and self.moments.in_range()

    def _learn_sparse(
        self, block: SparseBlock, targets: Targets, skip_gaps: bool, n_threads: int
    ) -> bool:
        if (np.isinf(block.values) if skip_gaps else ~np.isfinite(block.values)).any():
            return False
        classes = targets.classes[targets.codes]
        rows = classes.argsort(kind="stable")
        if targets.weights is not None:
            rows = rows[targets.weights[rows] > 0]
        class_starts = classes[rows].searchsorted(np.arange(self.n_classes + 1))
        return self.moments.learn_sparse(block, rows, class_starts, targets.weights, n_threads)

    def unseen_features(self) -> list[int]:
        weights = self.moments.planes[:, WEIGHT]
        if np.count_nonzero(weights[0]) == self.schema.n_numeric:
            return []  # one class is mostly enough to tell
        return list(self.schema.numeric[~weights.any(axis=0)].tolist())

    def check_merge(self, other: Self, features: Array | None) -> Advice:
        return {}

    def merge(self, other: Self, features: Array | None, classes: Array) -> list[Step]:
        moments = other.moments
        if features is not None:
            here, there = matching(self.schema.numeric, other.schema.numeric, features)
            moments = Moments(other.n_classes, self.schema.n_numeric)
            moments.planes[:, :, here] = other.moments.planes[:, :, there]
        return [partial(self.moments.add, moments, classes)]

    def cost(self, settings: Settings) -> dict[str, Any]:
        return {
            "moments": self.moments,
            "var_smoothing": settings.var_smoothing,
            "reference": REFERENCES[settings.smoothing],
            "unbiased": settings.ddof == 1,
        }

    def attribute(self, name: str, snapshot: Callable[[], Snapshot]) -> Any:
        if name not in ATTRIBUTES:
            return None
        current = snapshot()
        value = getattr(current.scorer.densities, ATTRIBUTES[name])
        is_shared = name == "epsilon_" and current.settings.smoothing != "per_feature"
        return value.max(initial=0) if is_shared else value

    def record(self, class_weights: Array) -> dict[str, Any]:
        planes = self.moments.planes
        has_gaps = (planes[:, :MEAN] != class_weights[:, :, None]).any()
        return {
            name: planes[:, plane].copy() if has_gaps or plane >= MEAN else None
            for plane, name in enumerate(PLANES)
        }

    def restore(self, record: Mapping[str, Any], class_weights: Array) -> None:
        planes, shape = self.moments.planes, (self.n_classes, self.schema.n_numeric)
        planes[:, :MEAN] = class_weights[:, :, None]
        if record["weight"] is not None:
            planes[:, WEIGHT], planes[:, WEIGHT_LOW] = stored_pair(record, "weight", shape)
        planes[:, MEAN], planes[:, MEAN_LOW] = stored_pair(record, "mean", shape)
        planes[:, VARIANCE] = stored(record, "variance", shape)
        check_within(class_weights, planes[:, WEIGHT], "weight")
        if not self.moments.in_range():
            raise ValueError('"mean" or "variance" is too large')
