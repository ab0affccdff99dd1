"""A snapshot's Gaussians and level shares, as explanations, importances and plots read them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block
from fastgnb._model.estimates import sorted_positions
from fastgnb._model.predict import numbers_of
from fastgnb._types import Array

# Importances first blur every distribution by this many overall variances. Otherwise a class
# in which a feature happens to be constant would look infinitely far from the rest.
BLUR = 4.0
# A class's shares are blurred by keeping this much of their difference from the overall ones.
# A weak two-level feature then gets the same importance as it would as a number.
CONTRAST = 1 / math.sqrt(1 + BLUR)


class Effects(NamedTuple):
    """What a part's features add to the log-odds between two classes, for one row."""

    total: float  # exact also where the contributions cancel
    columns: dict[str, Array]  # by field of `Explanation`, with the features on the last axis


class Normals(NamedTuple):
    """One feature's Gaussian in each class."""

    means: Array
    variances: Array
    mostly_smoothing: Array


class GaussianEstimates:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.densities = snapshot, snapshot.scorer.densities

    @property
    def features(self) -> Array:
        return self.snapshot.schema.numeric

    def of_feature(self, i: int) -> Normals:
        variances = self.densities.variance[:, i]
        return Normals(self.densities.mean[:, i], variances, self._mostly_smoothing(variances, i))

    def _mostly_smoothing(self, variances: Array, features: int | slice) -> Array:
        return np.asarray(variances < 2 * self.densities.epsilon[features])

    def explain(self, row: Block, pair: list[int]) -> Effects:
        values, variances = numbers_of(row), self.densities.variance[pair]
        is_present = ~np.isnan(values)
        excesses, total_excess = self.snapshot.scorer.excesses(values, pair[1], pair[0])
        differs = (variances[0] != variances[1]) & is_present
        logs = np.log(np.where(differs, variances, 1))
        log_terms = (logs[1] - logs[0]) / 2
        narrower = np.minimum(variances[0], variances[1])
        mostly_smoothing = self._mostly_smoothing(narrower, slice(None))
        columns = {
            "contributions": excesses + log_terms,
            "values": values,
            "means": self.densities.mean[pair],
            "stds": np.sqrt(variances),
            "mostly_smoothing": mostly_smoothing & is_present,
        }
        return Effects(total_excess + math.fsum(log_terms.tolist()), columns)

    def separation(self, classes: Array, priors: Array) -> Array:
        mean, variance = self.densities.mean[classes], self.densities.variance[classes]
        # Measured from the likeliest class, equal classes give exact zeros at any offset.
        first, prior = priors.argmax(), priors[:, None]
        offset, excess = mean - mean[first], variance - variance[first]
        offset -= (prior * offset).sum(axis=0)
        overall_excess = (prior * (excess + offset**2)).sum(axis=0)
        overall = (prior * (variance + offset**2)).sum(axis=0)
        overall[overall == 0] = 1

        with np.errstate(over="ignore"):  # only a class of vanishing prior can lie so far out
            widening = np.minimum((excess - overall_excess) / overall, 1e150)
            squared_offset = np.minimum(offset**2 / overall, 1e150)
        # Four times Bhattacharyya's distance between the two blurred Gaussians.
        distance = squared_offset / (2 * (1 + BLUR) + widening) + np.log1p(
            widening**2 / (4 * (1 + BLUR) * (1 + BLUR + widening))
        )
        return np.asarray((prior * -np.expm1(-distance / 4)).sum(axis=0))


class Shares(NamedTuple):
    """One feature's sorted levels, and P(level | class) with a row for each class."""

    levels: list[Any]
    shares: Array


class CategoricalEstimates:
    """Only for a snapshot that has categorical features."""

    def __init__(self, snapshot: Snapshot) -> None:
        table = snapshot.scorer.level_costs
        assert table is not None
        self.features, self.levels = snapshot.schema.categorical, snapshot.schema.levels
        self.costs = [costs[1:] for costs in np.split(table.costs, table.starts[1:-1])]

    def _seen(self, i: int) -> Array:
        """The positions of a feature's levels that have weight."""
        # A level costs nothing if it is unseen, or if it is the only one, and then it is the first.
        seen = np.flatnonzero(self.costs[i].any(axis=1))
        return seen if len(seen) else np.arange(min(1, len(self.costs[i])))

    def of_feature(self, i: int) -> Shares:
        levels = self.levels[i].values
        order = sorted_positions(levels, self._seen(i))
        return Shares([levels[at] for at in order], np.exp(-self.costs[i][order].T))

    def explain(self, row: Block, pair: list[int]) -> Effects:
        assert row.codes is not None
        costs = np.full((2, len(self.costs)), np.nan)
        values = np.full(len(self.costs), None, object)
        for i, code in enumerate(row.codes[:, 0].tolist()):
            if 0 <= code < len(self.costs[i]) and (
                self.costs[i][code].any() or code in self._seen(i)
            ):
                costs[:, i], values[i] = self.costs[i][code, pair], self.levels[i].values[code]
        contributions = np.nan_to_num(costs[1] - costs[0])
        columns = {
            "contributions": contributions,
            "values": values,
            "shares": np.exp(-costs),
            "is_categorical": np.ones(len(values), bool),
        }
        return Effects(math.fsum(contributions), columns)

    def separation(self, classes: Array, priors: Array) -> Array:
        distances = np.zeros(len(self.costs))
        for i, costs in enumerate(self.costs):
            shares = np.exp(-costs[self._seen(i)][:, classes])
            # Measured from the likeliest class, equal classes give exact zeros.
            excess = shares - shares[:, priors.argmax(), None]
            excess -= (excess @ priors)[:, None]
            overall = (shares @ priors)[:, None]
            squares = (np.sqrt(overall + CONTRAST * excess) - np.sqrt(overall)) ** 2
            distances[i] = squares.sum(axis=0) @ priors / 2
        return distances


def estimates_of(snapshot: Snapshot) -> list[GaussianEstimates | CategoricalEstimates]:
    if snapshot.schema.levels:
        return [GaussianEstimates(snapshot), CategoricalEstimates(snapshot)]
    return [GaussianEstimates(snapshot)]
