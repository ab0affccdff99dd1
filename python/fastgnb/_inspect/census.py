"""Where a model's training rows lie, as far as its counts and moments tell."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._inspect.terms import bounded
from fastgnb._state.state import State
from fastgnb._types import Array

# A feature's range reaches this many standard deviations past the classes' means.
REACH = 2.5


class Census(NamedTuple):
    """A snapshot, and the counts of the same moment."""

    snapshot: Snapshot
    present: Array  # by class and feature, the share of the rows that have a value
    counts: dict[int, Array]  # by categorical or binned feature, laid out as its `CountedFeature`
    mean_weight: float  # of a row


def take_census(state: State) -> Census:
    with state.lock:
        snapshot, model = state.snapshot(), state.model()
        present = np.ones((len(snapshot.classes), snapshot.schema.n_features))
        if model is None:
            return Census(snapshot, present, {}, 1.0)
        statistics, gaps = model.statistics, state.peek("gap_count_")
        totals = statistics.class_weights.pairs[0, :, :1]
        if np.shape(gaps) == present.shape:  # assigned attributes may be of another shape
            present -= gaps / np.where(totals > 0, totals, 1)
        tables = (each.pairs[:, :, 0].copy() for each in statistics.counts)
        counts = dict(zip(model.counted_features.tolist(), tables, strict=True))
        return Census(snapshot, present.clip(0), counts, totals.sum() / max(statistics.n_rows, 1))


def unsmoothed(variances: Array, epsilon: Array) -> Array:
    return np.asarray(np.maximum(variances - epsilon, 0))


def is_mostly_smoothing(variances: Array, epsilon: Array) -> Array:
    return variances < 2 * epsilon


class ValueSummary(NamedTuple):
    """The training values' own, without smoothing, by class and numeric feature."""

    counts: Array
    means: Array
    stds: Array

    def are_flags(self) -> Array:
        """Which features have both 0s and 1s, and nothing else: their variances tell."""
        counts, means, stds = self
        fits = np.isclose(stds**2, means * (1 - means), 1e-9, 0) | (counts == 0)
        n_ones = (counts * np.where(fits, means, 0)).sum(axis=0)  # other means could overflow it
        return np.asarray(fits.all(axis=0) & (n_ones > 0) & (n_ones < counts.sum(axis=0)))


def moments_of(census: Census) -> ValueSummary:
    scorer, numeric = census.snapshot.scorer, census.snapshot.schema.numeric
    variances = unsmoothed(scorer.densities.variance, scorer.densities.epsilon)
    counts = census.present[:, numeric] * scorer.priors.count[:, None]
    return ValueSummary(counts, scorer.densities.mean, np.sqrt(variances))


def plausible_ranges(census: Census, classes: Array) -> Array:
    """For each numeric feature, a low and a high between which these classes plausibly lie.

    The range stays within any bounds. Amounts are common, and a bell curve runs far below them.
    So it passes 0 only if the moments show that some value did, or a finite bound does. A flag's
    is from 0 to 1.
    """
    counts, means, stds = moments = moments_of(census)
    low = (means - REACH * stds)[classes].min(axis=0)
    high = (means + REACH * stds)[classes].max(axis=0)
    # Of n values that are not negative, one may hold the whole sum. None vary more than that.
    n_rows = counts / min(census.mean_weight or 1, 1)
    is_amount = ((stds <= means * np.sqrt(n_rows + 1)) | (counts == 0)).all(axis=0)
    if (bounds := census.snapshot.scorer.bounds) is not None:
        is_amount &= (bounds[0] >= 0) | np.isinf(bounds[0])
    ranges = np.array([np.where(is_amount, low.clip(0), low), high])
    return bounded(census.snapshot.scorer, np.where(moments.are_flags(), [[0], [1]], ranges))
