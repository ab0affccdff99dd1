"""From `theta_`, `var_` and `epsilon_`, as a user edited them, back to Gaussians and moments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgnb._core.scorer import Densities, Scorer
from fastgnb._core.statistics import LEAST_UNBIASED_WEIGHT
from fastgnb._model.gaussian.part import (
    ATTRIBUTES,
    MEAN,
    MEAN_LOW,
    VARIANCE,
    WEIGHT,
    WEIGHT_LOW,
    GaussianPart,
)
from fastgnb._types import Array

# The square of a larger mean could overflow in a merge.
LARGEST_MEAN = 1e152


def checked_numbers(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    numbers = np.asarray(value)
    if numbers.shape != shape and not (name == "epsilon_" and numbers.ndim == 0):
        raise ValueError(f"{name} has shape {numbers.shape}, but theta_ calls for shape {shape}.")
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {numbers.dtype}.")
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if name != "theta_" and (numbers < 0).any():
        raise ValueError(f"{name} contains negative values.")
    return numbers


def densities_from(attributes: Mapping[str, Any]) -> Densities:
    densities = Densities(*np.shape(attributes["theta_"]))
    for name, field in ATTRIBUTES.items():
        if attributes[name] is not None:
            target = getattr(densities, field)
            target[...] = checked_numbers(name, attributes[name], target.shape)
    if np.abs(densities.mean).max() > LARGEST_MEAN:
        raise ValueError(f"theta_ has values over {LARGEST_MEAN:g}: rescale the features.")
    return densities


def apply_edits(
    part: GaussianPart, now: Scorer, before: tuple[GaussianPart, Scorer] | None, ddof: int
) -> None:
    """Fill a new part with moments that give the scorer `now`.

    What is the same in the part and scorer `before` keeps all its digits.
    """
    planes, new, count = part.moments.planes, now.densities, now.priors.count[:, None]
    if before is None:
        old, old_count = Densities(*new.mean.shape), np.zeros_like(count)
    else:
        old, old_count = before[1].densities, before[1].priors.count[:, None]
        planes[:] = before[0].moments.planes

    is_new = old_count == 0
    has_new_mean = is_new | (new.mean != old.mean)
    has_new_variance = is_new | (new.variance != old.variance) | (new.epsilon != old.epsilon)
    # Each feature keeps its share of the class's weight; an edited one that had none gets all.
    share = planes[:, WEIGHT] / np.where(is_new, 1, old_count)
    was_unseen = (share == 0) & (has_new_mean | has_new_variance)
    share[was_unseen] = 1
    has_new_weight = was_unseen | (count != old_count)
    np.copyto(planes[:, WEIGHT], share * count, where=has_new_weight)
    planes[:, WEIGHT_LOW][has_new_weight] = 0

    variance, weight = np.maximum(new.variance - new.epsilon, 0), planes[:, WEIGHT]
    if ddof:
        variance *= np.where(weight >= LEAST_UNBIASED_WEIGHT, 1 - 1 / np.maximum(weight, 1), 1)
        has_new_variance |= has_new_weight
    np.copyto(planes[:, VARIANCE], variance, where=has_new_variance | was_unseen)
    np.copyto(planes[:, MEAN], new.mean, where=has_new_mean | was_unseen)
    planes[:, MEAN_LOW][has_new_mean] = 0
    planes *= (weight > 0)[:, None]
    if not part.moments.in_range():
        raise ValueError("theta_ or var_ is too large to go on learning: rescale the features.")
