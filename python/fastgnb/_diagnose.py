"""Saying what is wrong with a model's variances, and what to do about it."""

from __future__ import annotations

import sys

import numpy as np

from fastgnb._core import Schema, Scorer
from fastgnb._settings import DEFAULTS, Settings
from fastgnb._warn import warn

DROWNING_RATIO = 1000


def feature_name(schema: Schema, feature: int) -> str:
    return repr(schema.names[feature] if schema.names else int(feature))


def variance_error(scorer: Scorer, settings: Settings) -> ValueError | None:
    """The error for the first variance that cannot be predicted with, if there is one."""
    densities, schema = scorer.densities, scorer.schema
    classes = np.flatnonzero(densities.count > 0)
    mean, variance = densities.mean[classes], densities.variance[classes]
    left_out = (variance == 0).all(axis=0) & (mean == mean[:1]).all(axis=0)
    usable = left_out | (variance >= sys.float_info.min) & (variance < sys.float_info.max / 4)
    if usable.all():
        return None
    k, j = np.argwhere(~usable)[0]
    place = f"Class {schema.labels[classes[k]]!r} has"
    feature = f"in feature {feature_name(schema, j)}"
    underflowed = settings.var_smoothing > 0 and densities.pooled_variance[j] > 0
    if variance[k, j] == 0 and not underflowed:
        return ValueError(
            f"{place} zero variance {feature}, so its density is undefined. "
            "Set var_smoothing above 0, or drop the feature."
        )
    size = "large" if variance[k, j] > 1 else "small"
    return ValueError(f"{place} a variance too {size} for float64 {feature}: rescale the data.")


def warn_of_drowned_features(scorer: Scorer, settings: Settings) -> None:
    if settings.smoothing != DEFAULTS.smoothing or settings.var_smoothing != DEFAULTS.var_smoothing:
        return
    spread, epsilon = scorer.densities.pooled_variance, scorer.densities.epsilon[0]
    drowned = ((spread < epsilon / DROWNING_RATIO) & (spread > 0)).nonzero()[0]
    if len(drowned) == 0:
        return
    names = ", ".join(feature_name(scorer.schema, j) for j in drowned[:10])
    more = f" and {len(drowned) - 10} more" if len(drowned) > 10 else ""
    warn(
        f"Smoothing drowns out column(s) {names}{more}: it adds {epsilon:.3g} to every variance, "
        f"over {DROWNING_RATIO:,} times theirs, because column "
        f"{feature_name(scorer.schema, int(spread.argmax()))} is so much wider. "
        'Rescale the columns, drop them, or use smoothing="per_feature".'
    )
