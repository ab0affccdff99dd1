"""How much each feature tells the classes apart, as the model uses it."""

from __future__ import annotations

import math

import numpy as np

from fastgnb._inspect.census import Census
from fastgnb._model.estimates import can_win, feature_weights
from fastgnb._types import Array

# Importances first blur every distribution by this many overall variances. Otherwise a class
# in which a feature happens to be constant would look infinitely far from the rest.
BLUR = 4.0
# A class's shares are blurred by keeping this much of their difference from the overall ones.
# A weak two-level feature then gets the same importance as it would as a number.
CONTRAST = 1 / math.sqrt(1 + BLUR)


def feature_importances(census: Census) -> Array:
    """Prior-weighted squared Hellinger distances from the classes to the whole, summing to 1.

    Each counts with its feature's weight, and with the share of the class's rows that have a value.
    """
    snapshot, present = census.snapshot, census.present.copy()
    schema, scorer = snapshot.schema, snapshot.scorer
    classes = np.flatnonzero(can_win(snapshot))
    if len(classes) == 0:
        return np.zeros(schema.n_features)
    priors = scorer.priors.prior[classes] / scorer.priors.prior[classes].sum()

    distances = np.empty((len(classes), schema.n_features))
    means, variances = scorer.densities.mean[classes], scorer.densities.variance[classes]
    distances[:, schema.numeric] = _gaussian_distances(means, variances, priors)
    # Weights are frequencies, unless they were scaled down and alpha with them.
    row_weight = min(1, max(census.mean_weight, snapshot.settings.alpha))
    first_row = 0 if snapshot.settings.missing == "learn" else 1
    for j, table in census.counts.items():
        distances[:, j] = _level_distances(table[first_row:, classes], priors, row_weight)
        if first_row == 0:
            present[:, j] = 1
    importances = np.einsum("k,kj->j", priors, distances * present[classes])
    importances *= feature_weights(snapshot)
    total: float = importances.sum()
    return np.asarray(importances / total if total > 0 else importances)


def _gaussian_distances(mean: Array, variance: Array, priors: Array) -> Array:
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
    return np.asarray(-np.expm1(-distance / 4))


def _level_distances(counts: Array, priors: Array, row_weight: float) -> Array:
    """Each class's distance, from one feature's counts by level and class, without smoothing."""
    counts, distances = counts[counts.any(axis=1)], np.zeros(len(priors))
    has_rows = counts.any(axis=0)
    counts, priors = counts[:, has_rows], priors[has_rows]
    if min(counts.shape) < 2:
        return distances
    shares, priors = counts / counts.sum(axis=0), priors / priors.sum()
    # Measured from the likeliest class, equal classes give exact zeros.
    excess = shares - shares[:, priors.argmax(), None]
    excess -= (excess @ priors)[:, None]
    excess *= CONTRAST * _beyond_chance(counts, row_weight)
    overall = (shares @ priors)[:, None]
    distances[has_rows] = ((np.sqrt(overall + excess) - np.sqrt(overall)) ** 2).sum(axis=0) / 2
    return distances


def _beyond_chance(counts: Array, row_weight: float) -> float:
    """The part of the classes' differences that chance does not explain.

    Among many levels, chance alone sets the classes far apart. It gives Pearson's chi-squared a
    mean of its degrees of freedom.
    """
    n_levels, n_classes = counts.shape
    by_level, by_class = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    per_row = float((counts / by_level * (counts / by_class)).sum()) - 1
    chi_squared = per_row * float(by_class.sum()) / row_weight
    freedom = (n_levels - 1) * (n_classes - 1)
    return 1 - freedom / chi_squared if chi_squared > freedom else 0.0
