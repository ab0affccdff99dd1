"""How well each feature alone separates the classes."""

from __future__ import annotations

import numpy as np

from fastgnb._core import Densities
from fastgnb._types import Array

# Every density is first widened by this many overall variances. Otherwise a class in
# which a feature happens to be constant would look infinitely far from the rest.
BLUR = 4.0


def feature_importances(densities: Densities) -> Array:
    """Prior-weighted squared Hellinger distances from the classes to the whole, summing to 1."""
    active = (densities.count > 0) & (densities.prior > 0)
    if not active.any():
        return np.zeros(densities.mean.shape[1])
    prior = densities.prior[active, None] / densities.prior[active].sum()
    mean, variance = densities.mean[active], densities.variance[active]

    # Measured from the likeliest class, equal classes give exact zeros at any offset.
    first = prior.argmax()
    offset, excess = mean - mean[first], variance - variance[first]
    offset -= (prior * offset).sum(axis=0)
    overall_excess = (prior * (excess + offset**2)).sum(axis=0)
    overall = (prior * (variance + offset**2)).sum(axis=0)
    overall[overall == 0] = 1

    with np.errstate(over="ignore"):  # only a class of vanishing prior can lie so far out
        widening = np.minimum((excess - overall_excess) / overall, 1e150)
        squared_offset = np.minimum(offset**2 / overall, 1e150)
    both = 2 * (1 + BLUR) + widening
    # Bhattacharyya's distance between the two blurred Gaussians.
    distance = squared_offset / both + np.log1p(
        widening**2 / (4 * (1 + BLUR) * (1 + BLUR + widening))
    )
    separation: Array = (prior * -np.expm1(-distance / 4)).sum(axis=0)
    total: float = separation.sum()
    return separation / total if total > 0 else separation
