"""How well each feature alone separates the classes."""

from __future__ import annotations

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._inspect.distributions import estimates_of
from fastgnb._model.estimates import can_win
from fastgnb._types import Array


def feature_importances(snapshot: Snapshot) -> Array:
    """Prior-weighted squared Hellinger distances from the classes to the whole, summing to 1."""
    separation, classes = np.zeros(snapshot.schema.n_features), np.flatnonzero(can_win(snapshot))
    priors = snapshot.scorer.priors.prior[classes]
    for estimates in estimates_of(snapshot) if len(classes) else ():
        separation[estimates.features] = estimates.separation(classes, priors / priors.sum())
    total: float = separation.sum()
    return separation / total if total > 0 else separation
