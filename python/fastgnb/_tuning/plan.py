"""What is settled before a search: the splits, what a weight counts for, the sample's size."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from fastgnb._tuning.data import Data
from fastgnb._tuning.repeats import Repeats
from fastgnb._tuning.splits import holding_out, make_splits
from fastgnb._types import Array

# Fitting p numbers to n rows costs about p / 2n in log-loss, so more rows would gain little.
MOST_ROWS = 10_000
# Rows times classes, which sets the time of a calibration, and the values in the sample's largest
# array, which set its memory. Neither limit takes the sample below LEAST_ROWS.
MOST_SCORES, MOST_VALUES, LEAST_ROWS = 2**20, 2**23, 200
# Data is narrow if each feature can be judged on its own: a Newton step is quadratic in the
# features, and the sample must hold a cost for each feature and class in enough rows.
MOST_NARROW_FEATURES, LEAST_NARROW_ROWS = 500, 2000


class Plan:
    """The rows to tune on and their splits, and how much evidence their weights amount to."""

    def __init__(self, data: Data, cv: Any, rng: np.random.Generator) -> None:
        self.rng, n_classes = rng, len(data.whole.classes)
        self.independence = _independence(data.groups, cv)
        folds, factors = None, np.ones(n_classes)
        if isinstance(cv, Integral) and data.groups is None:
            repeats = Repeats(data)
            if repeats.are_counts(int(cv)):
                data, folds, factors = repeats.shared_out(int(cv), rng)
            else:
                data = repeats.without_copies()
        if folds is None:
            self.splits = make_splits(cv, data.shown, data.classes, data.weights, data.groups, rng)
        else:
            self.splits = [holding_out(folds == fold) for fold in np.unique(folds)]
        self.data = data
        # With pairs of row numbers, scikit-learn holds that weight 3 is just like three rows.
        self.are_counts = folds is not None or not (
            isinstance(cv, Integral) or hasattr(cv, "split")
        )
        self.units = factors * _units(data.classes, data.weights, n_classes, self.are_counts)
        self.observations = np.bincount(data.classes, data.weights, n_classes) / self.units
        # The mean size of the classes other than the commonest, in observations.
        sizes = np.sort(self.observations[self.observations > 0])
        self.typical_rare_class = float(sizes[: max(1, len(sizes) - 1)].mean())
        self.is_narrow, self.sample_size = _sample_size(data)


def _independence(groups: Array | None, cv: Any) -> float:
    """The least that a row may be worth as evidence, where an independent one is worth 1.

    At worst, a group's rows are all alike. Given splits may keep groups of any size apart.
    """
    if groups is not None:
        return float(len(groups) / np.square(np.bincount(groups), dtype=float).sum())
    return 1.0 if isinstance(cv, Integral) else 0.0


def _units(classes: Array, weights: Array, n_classes: int, are_counts: bool) -> Array:
    """For each class, the weight of one observation.

    Rows of unequal weight tell as much as Kish's effective sample size, (Σw)² / Σw², of equal
    ones. Counts tell as much as they count, but never less than their rows.
    """
    totals = np.bincount(classes, weights, n_classes)
    totals[totals == 0] = 1
    if are_counts:
        n_rows = np.bincount(classes, weights > 0, n_classes)
        return np.asarray(np.minimum(totals / n_rows.clip(1), 1))
    units = np.bincount(classes, weights * (weights / totals[classes]), n_classes)
    return np.where(units > 0, units, 1)


def _sample_size(data: Data) -> tuple[bool, int]:
    """Whether the data is narrow, and how many rows its sample may have."""
    n_classes, n_features = len(data.whole.classes), data.schema.n_features
    size = min(MOST_ROWS, MOST_SCORES // n_classes)
    if_narrow = min(size, MOST_VALUES // (n_features * n_classes))
    if n_features <= MOST_NARROW_FEATURES and if_narrow >= min(
        LEAST_NARROW_ROWS, len(data.classes)
    ):
        return True, max(LEAST_ROWS, if_narrow)
    n_dense = 1 if data.is_sparse else n_features
    return False, max(LEAST_ROWS, min(size, MOST_VALUES // n_dense))
