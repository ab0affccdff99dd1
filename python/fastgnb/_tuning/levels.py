"""Every split's counts by level and by bin, stacked so that NumPy can work on all at once.

A feature's *table* has a line for its gaps, and then one for each level or bin. A model's tables
are in the order of its counts: the categorical features, and then the binned ones.
"""

from __future__ import annotations

from itertools import compress

import numpy as np

from fastgnb._model.model import Model
from fastgnb._tuning.edges import FineBins, merge_bins
from fastgnb._tuning.plan import Plan
from fastgnb._types import Array

TINY = np.finfo(float).tiny
# Before its own rows, a run of bins is taken to have this many of a typical rare class.
BIN_PRIOR = 0.5


class LevelCounts:
    """The tables of some models. Any `fine` bins are merged, by each model's own counts."""

    def __init__(self, plan: Plan, models: list[Model], fine: list[FineBins]) -> None:
        tables = [[counts.pairs[:, :, 0] for counts in each.statistics.counts] for each in models]
        counts, sizes = np.array(list(map(np.concatenate, tables))), list(map(len, tables[0]))
        self._plan, self._fine, self._gap_lines = plan, fine, np.cumsum([0, *sizes[:-1]])
        self._class_weights = np.array([m.statistics.class_weights.pairs[0, :, 0] for m in models])
        # By model and line: whether it stays a line of its own, and where it is in `_counts`.
        self._is_kept = np.ones(counts.shape[:2], bool)
        if fine:
            self._merge(counts)
        self._places = self._is_kept.cumsum().reshape(counts.shape[:2]) - 1
        counts = counts.reshape(self._is_kept.size, -1)
        self._counts = np.add.reduceat(counts, np.flatnonzero(self._is_kept))

    def _merge(self, counts: Array) -> None:
        plan, n_models = self._plan, len(counts)
        order = np.argsort([-len(each.edges) for each in self._fine])
        n_bins = np.array([len(self._fine[i].edges) + 1 for i in order])
        bins = np.arange(n_bins[0])[:, None]
        is_real = bins < n_bins  # by bin and feature, as are the next two
        lines = np.where(is_real, self._gap_lines[-len(order) :][order] + 1 + bins, 0)
        log_odds = np.zeros(lines.shape)
        log_odds.T[(bins < n_bins - 1).T] = np.concatenate([self._fine[i].log_odds for i in order])

        has_rows = plan.observations > 0
        observations = (counts / plan.units).T[has_rows][:, lines]
        starts_run = merge_bins(
            observations.reshape(len(observations), len(bins), -1),
            n_bins.repeat(n_models),
            log_odds.repeat(n_models, axis=1),
            BIN_PRIOR * plan.observations[has_rows] / plan.typical_rare_class,
        )
        self._is_kept.T[lines[is_real]] = starts_run.reshape(*lines.shape, n_models)[is_real]

    def merged_edges(self) -> list[list[float]]:
        """What the first model keeps of the fine edges."""
        second_bins = self._gap_lines[-len(self._fine) :] + 2
        return [
            list(compress(bins.edges, self._is_kept[0, line:]))
            for bins, line in zip(self._fine, second_bins, strict=True)
        ]

    def lines_of(self, model: int, codes: Array) -> Array:
        """Where `costs` has these codes, which go by table and row."""
        return np.asarray(self._places[model].take(codes + (self._gap_lines + 1)[:, None]))

    def costs(self, alpha: float, missing: str, classes: Array) -> Array:
        """Minus log P(level | class) by class and line, less each line's least, as in the kernels.

        Model m gives class k the costs of its class `classes[m, k]`.
        """
        counts, starts = self._counts.copy(), self._places[:, self._gap_lines].ravel()
        if missing != "learn":
            counts[starts] = 0
        table = np.arange(len(starts)).repeat(np.diff(starts, append=len(counts)))
        model, data = table // len(self._gap_lines), self._plan.data
        is_seen, totals = counts.any(axis=1, keepdims=True), np.add.reduceat(counts, starts)[table]
        # Made-up rows are to count for as much beside a split's rows as they will beside all.
        added = alpha * (self._class_weights.sum(axis=1) / data.weights.sum())[model, None]
        if data.whole.settings.level_smoothing == "proportional":
            added *= np.count_nonzero(self._class_weights, axis=1)[model, None]
            # In effect, each class is scaled to the weight of all. One without values borrows all.
            on_level, on_all = counts.sum(axis=1, keepdims=True), totals.sum(axis=1, keepdims=True)
            counts = np.where(totals > 0, counts / totals.clip(TINY) * on_all, on_level)
            totals = on_all
        n_seen = np.add.reduceat(is_seen, starts)[table].clip(1)
        costs = (np.log(totals + added * n_seen) - np.log(counts + added)) * is_seen
        costs = np.take_along_axis(costs, classes[model], axis=1)
        return np.asarray((costs - costs.min(axis=1, keepdims=True)).T)
