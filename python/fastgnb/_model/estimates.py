"""A snapshot's estimates as plain arrays, for whatever looks into a model."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._types import Array


def can_win(snapshot: Snapshot) -> Array:
    """Which classes have both weight and a prior."""
    priors = snapshot.scorer.priors
    return (priors.count > 0) & (priors.prior > 0)


def sorted_positions(levels: list[Any], positions: Array) -> Array:
    """These positions in the order of their levels, which so does not depend on the rows' order."""
    try:
        ordered = sorted(positions.tolist(), key=levels.__getitem__)
    except TypeError:  # such as enums
        ordered = sorted(positions.tolist(), key=lambda i: repr(levels[i]))
    return np.array(ordered, np.intp)
