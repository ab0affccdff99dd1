"""Reading a snapshot's Gaussians: explanations, importances and what is wrong with them."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

import numpy as np

from fastgnb._core.blocks import SparseBlock
from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block
from fastgnb._model.part import BLUR, Advice, Effects
from fastgnb._model.settings import DEFAULT_VAR_SMOOTHING
from fastgnb._types import Array

# A feature has drowned once smoothing adds this many times its own variance.
DROWNING_RATIO = 1000
MOST_NAMED_FEATURES = 10


class Normals(NamedTuple):
    """One feature's Gaussian in each class."""

    means: Array
    variances: Array
    mostly_smoothing: Array


def numbers_of(row: Block, n_features: int) -> Array:
    """The numbers of a block's first row."""
    if not isinstance(row.numbers, SparseBlock):
        return np.array(row.numbers.rows(0, 1)[0])
    values = np.zeros(n_features)
    values[row.numbers.columns] = row.numbers.values
    return values


class GaussianEstimates:
    """See `Estimates`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.densities = snapshot, snapshot.scorer.densities

    @property
    def features(self) -> Array:
        return self.snapshot.schema.numeric

    def of_feature(self, i: int) -> Normals:
        variances = self.densities.variance[:, i]
        return Normals(self.densities.mean[:, i], variances, self._mostly_smoothing(variances, i))

    def widest(self) -> float:
        """The largest variance of a feature over all classes; 0 if the Gaussians were edited."""
        return float(self.densities.pooled_variance.max(initial=0))

    def _mostly_smoothing(self, variances: Array, features: int | slice) -> Array:
        return np.asarray(variances < 2 * self.densities.epsilon[features])

    def explain(self, row: Block, pair: list[int]) -> Effects:
        values, variances = numbers_of(row, len(self.features)), self.densities.variance[pair]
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

    def advice(self, n_rows: int, is_final: bool) -> Advice:
        settings, spread = self.snapshot.settings, self.densities.pooled_variance
        is_chosen = settings.var_smoothing != DEFAULT_VAR_SMOOTHING or settings.calibration
        if is_chosen or settings.smoothing == "per_feature" or len(spread) < 2:
            return {}
        epsilon = self.densities.epsilon[0]
        if epsilon <= sys.float_info.min:  # the floor under variances that decay has faded
            return {}
        (drowned,) = (spread < epsilon / DROWNING_RATIO).nonzero()
        if len(drowned) == 0 or len(drowned := drowned[spread[drowned] > 0]) == 0:
            return {}
        # Those that would each set so large an epsilon, or a larger one.
        harmless = DROWNING_RATIO * spread[drowned].min() / settings.var_smoothing
        wide = np.argsort(-spread)[: max(1, np.count_nonzero(spread > harmless))]
        capping = ', set smoothing="capped"' if settings.smoothing == "shared" else ""
        return {
            "drowning": f"Smoothing drowns out column(s) {self._names(drowned)}: it adds "
            f"{epsilon:.3g} to every variance, over {DROWNING_RATIO:,} times theirs, because "
            f"column(s) {self._names(wide)} are so much wider. Drop the wide columns if they are "
            f"IDs or timestamps{capping}, or let fastgnb.TunedNB choose the smoothing."
        }

    def _names(self, features: Array) -> str:
        shown = self.features[features[:MOST_NAMED_FEATURES]].tolist()
        more = f" and {len(features) - len(shown)} more" if len(features) > len(shown) else ""
        return ", ".join(repr(self.snapshot.schema.name_of(j)) for j in shown) + more

    def variance_error(self) -> ValueError | None:
        """Why the kernels found these Gaussians unusable, if a variance is the cause."""
        classes = np.flatnonzero(self.snapshot.scorer.priors.count > 0)
        mean, variance = self.densities.mean[classes], self.densities.variance[classes]
        left_out = (variance == 0).all(axis=0) & (mean == mean[:1]).all(axis=0)
        usable = left_out | (variance >= sys.float_info.min) & (variance < sys.float_info.max / 4)
        if usable.all():
            return None
        k, j = np.argwhere(~usable)[0]
        place = f"Class {self.snapshot.classes.labels[classes[k]]!r} has"
        feature = f"in feature {self._names(np.array([j]))}"
        is_smoothed = self.snapshot.settings.var_smoothing > 0
        if variance[k, j] == 0 and not (is_smoothed and self.densities.pooled_variance[j] > 0):
            return ValueError(
                f"{place} zero variance {feature}, so its density is undefined. "
                "Set var_smoothing above 0, or drop the feature."
            )
        size = "large" if variance[k, j] > 1 else "small"
        return ValueError(f"{place} a variance too {size} for float64 {feature}: rescale the data.")
