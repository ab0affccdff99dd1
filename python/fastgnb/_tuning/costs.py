"""Each feature's costs on the held-out rows: as a Gaussian, and as levels or bins.

A cost is how far a class's log density lies below the largest. Arrays of costs go by feature,
class and row, with the numeric features first. They are worked out here for all splits at once,
in float32, which is several times quicker than asking each split's model for its terms.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from fastgnb._core.blocks import DenseBlock
from fastgnb._tuning.data import by_key
from fastgnb._tuning.edges import FineBins, cut_finely
from fastgnb._tuning.fitting import COST, LARGEST_COST
from fastgnb._tuning.folds import Folds, snapshot_with
from fastgnb._tuning.levels import TINY, LevelCounts
from fastgnb._types import Array


def fine_bins(folds: Folds) -> dict[int, FineBins]:
    """Edges for each numeric feature that has values, from the sample but not from its labels."""
    plan, numbers = folds.plan, folds.numbers
    if plan.are_counts:
        weights = plan.data.weights[folds.sample.rows] / plan.units[folds.sample.classes]
        copies = (weights * min(1, plan.sample_size / weights.sum())).round().clip(1)
        numbers = numbers.repeat(copies.astype(np.intp), axis=1)
    features, sizes = plan.data.schema.numeric.tolist(), (numbers == numbers).sum(axis=1)
    return {
        j: cut_finely(values[:size])
        for j, values, size in zip(features, np.sort(numbers), sizes, strict=True)  # NaN sorts last
        if size
    }


class FeatureCosts:
    """With `fine`, each split merges those bins by its own counts. Else any bins are the user's."""

    def __init__(self, folds: Folds, fine: dict[int, FineBins] | None) -> None:
        self._folds, self._fine, whole = folds, fine or {}, folds.plan.data.whole
        schema, settings = whole.schema, whole.settings
        if fine is not None:
            settings = replace(settings, bins=by_key(schema, {j: b.edges for j, b in fine.items()}))
        self._schema, self._settings, self._models = schema, settings, folds.learn(settings)
        # A class that a split cannot predict gets the costs of one that it can.
        wins = folds.can_win[:, [span.start for span in folds.spans]].T
        self._stand_ins = np.where(wins, np.arange(wins.shape[1]), wins.argmax(axis=1)[:, None])

        numbers = folds.numbers
        if (given := settings.bounds_for(schema)) is not None:
            numbers = numbers.clip(*given[:, schema.numeric, None])
        self._numbers = self._within_ranges(numbers) if settings.bounds is None else numbers

        self.has_bins, bins = np.zeros(schema.n_numeric, bool), self._models[0].statistics.bins
        codes = [] if folds.rows.codes is None else [folds.rows.codes]
        if bins is not None:
            self.has_bins[bins.features] = True
            codes.append(bins.codes(DenseBlock(numbers.T), 0, numbers.shape[1]))
        self.has_gaps, self._levels = any((each < 0).any() for each in codes), None
        if codes:
            self._levels = LevelCounts(folds.plan, self._models, list(self._fine.values()))
            self._lines = np.concatenate(codes)
            for i, span in enumerate(folds.spans):
                self._lines[:, span] = self._levels.lines_of(i, self._lines[:, span])

    def _within_ranges(self, numbers: Array) -> Array:
        """Each split's numbers, held to the range of the others' as `bounds` will hold new rows."""
        spans, bounded = self._folds.spans, np.empty_like(numbers)
        starts = [span.start for span in spans]
        lows, highs = (f.reduceat(numbers, starts, axis=1) for f in (np.fmin, np.fmax))
        for i, span in enumerate(spans):
            low = np.fmin.reduce(np.delete(lows, i, 1), axis=1, initial=np.inf, keepdims=True)
            high = np.fmax.reduce(np.delete(highs, i, 1), axis=1, initial=-np.inf, keepdims=True)
            is_open = low > high  # the others have no value
            low[is_open], high[is_open] = -np.inf, np.inf
            numbers[:, span].clip(low, high, out=bounded[:, span])
        return bounded

    @cached_property
    def merged_edges(self) -> dict[int, list[float]]:
        """The fine bins, merged by the counts of all rows."""
        plan = self._folds.plan
        whole = plan.data.model_of(plan.data.weights, self._settings)
        edges = LevelCounts(plan, [whole], list(self._fine.values())).merged_edges()
        return dict(zip(self._fine, edges, strict=True))

    def of_gaussians(self, smoothing: str, var_smoothing: float) -> Array | None:
        """The numeric features' costs, or None if float64 cannot hold some split's variances."""
        folds, params = self._folds, {"smoothing": smoothing, "var_smoothing": var_smoothing}
        costs = np.empty((self._schema.n_numeric, *folds.can_win.shape), COST)
        for model, span, classes in zip(self._models, folds.spans, self._stand_ins, strict=True):
            scorer = snapshot_with(model, params).scorer
            if not scorer.is_usable:
                return None
            means = scorer.densities.mean[classes].T[:, :, None]
            variances = np.maximum(scorer.densities.variance[classes], TINY).T[:, :, None]
            with np.errstate(over="ignore"):
                own = self._numbers[:, None, span] - means
                own *= np.sqrt(0.5 / variances)
                own = np.square(own, dtype=COST)
            logs = np.log(variances) / 2
            own += (logs - logs.min(axis=1, keepdims=True)).astype(COST)
            # This also makes a gap cost the same in all classes.
            np.fmin(own, LARGEST_COST, out=own)
            np.subtract(own, own.min(axis=1, keepdims=True), out=costs[:, :, span])
        return costs

    def of_levels(self, alpha: float, missing: str) -> Array:
        """The costs of the numeric features' bins, and of the categorical features' levels."""
        schema = self._schema
        costs = np.zeros((schema.n_features, *self._folds.can_win.shape), COST)
        if self._levels is not None:
            by_line = self._levels.costs(alpha, missing, self._stand_ins).astype(COST)
            features = np.r_[schema.n_numeric : len(costs), np.flatnonzero(self.has_bins)]
            costs[features] = by_line.take(self._lines, axis=1).swapaxes(0, 1)
        return costs
