"""What is wrong with a model: why it cannot predict, and the warnings about its data."""

from __future__ import annotations

import sys
from typing import TypeAlias

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import review_classes, review_levels
from fastgnb._model.settings import DEFAULT_VAR_SMOOTHING
from fastgnb._types import Array

# Messages, under keys by which each is given only once.
Warnings: TypeAlias = dict[object, str]

# A feature has drowned once smoothing adds this many times its own variance.
DROWNING_RATIO = 1000
MOST_NAMED_FEATURES = 10
# A feature looks like an ID if it has so many levels, and a level for this share of the rows.
LIKE_AN_ID = (21, 0.9)
# At the start of a stream, most rows bring a new level of any large feature.
LIKE_AN_ID_SO_FAR = (100, 0.99)


def review(snapshot: Snapshot, n_rows: int, is_final: bool) -> Warnings:
    """What looks wrong after so many rows, of which more may come. Raises what is certain."""
    if is_final:
        _check_variances(snapshot)
    return _review_smoothing(snapshot) | _review_levels(snapshot, n_rows, is_final)


def usable(snapshot: Snapshot) -> Snapshot:
    """The snapshot, or else the reason why it cannot predict."""
    if snapshot.scorer.is_usable:
        return snapshot
    _check_variances(snapshot)
    raise ValueError("No class has both weight and a positive prior, so nothing can be predicted.")


def _check_variances(snapshot: Snapshot) -> None:
    """Say why the kernels found the Gaussians unusable, if a variance is the cause."""
    if snapshot.scorer.is_usable:
        return
    densities = snapshot.scorer.densities
    classes = np.flatnonzero(snapshot.scorer.priors.count > 0)
    mean, variance = densities.mean[classes], densities.variance[classes]
    left_out = (variance == 0).all(axis=0) & (mean == mean[:1]).all(axis=0)
    usable = left_out | (variance >= sys.float_info.min) & (variance < sys.float_info.max / 4)
    if usable.all():
        return
    k, j = np.argwhere(~usable)[0]
    place = f"Class {snapshot.classes.labels[classes[k]]!r} has"
    feature = f"in feature {_names(snapshot, np.array([j]))}"
    is_smoothed = snapshot.settings.var_smoothing > 0
    if variance[k, j] == 0 and not (is_smoothed and densities.pooled_variance[j] > 0):
        raise ValueError(
            f"{place} zero variance {feature}, so its density is undefined. "
            "Set var_smoothing above 0, or drop the feature."
        )
    size = "large" if variance[k, j] > 1 else "small"
    raise ValueError(f"{place} a variance too {size} for float64 {feature}: rescale the data.")


def _review_smoothing(snapshot: Snapshot) -> Warnings:
    densities = snapshot.scorer.densities
    settings, spread = snapshot.settings, densities.pooled_variance
    is_chosen = settings.var_smoothing != DEFAULT_VAR_SMOOTHING or settings.calibration
    if is_chosen or settings.smoothing == "per_feature" or len(spread) < 2:
        return {}
    epsilon = densities.epsilon[0]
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
        "drowning": f"Smoothing drowns out column(s) {_names(snapshot, drowned)}: it adds "
        f"{epsilon:.3g} to every variance, over {DROWNING_RATIO:,} times theirs, because "
        f"column(s) {_names(snapshot, wide)} are so much wider. Drop the wide columns if they "
        f"are IDs or timestamps{capping}, or let fastgnb.TunedNB choose the smoothing."
    }


def _names(snapshot: Snapshot, features: Array) -> str:
    shown = snapshot.schema.numeric[features[:MOST_NAMED_FEATURES]].tolist()
    more = f" and {len(features) - len(shown)} more" if len(features) > len(shown) else ""
    return ", ".join(repr(snapshot.schema.name_of(j)) for j in shown) + more


def _review_levels(snapshot: Snapshot, n_rows: int, is_final: bool) -> Warnings:
    least_levels, share = LIKE_AN_ID if is_final else LIKE_AN_ID_SO_FAR
    warnings = review_classes(snapshot.classes) | review_levels(snapshot.schema.levels, is_final)
    for levels in snapshot.schema.levels:
        if len(levels) >= max(least_levels, share * n_rows):
            warnings["id", levels.name] = (
                f"Column {levels.name!r} has {len(levels):,} levels in {n_rows:,} rows, as an "
                "ID or free text would. It says nothing about new rows and makes the model "
                "look better on its training rows: drop it."
            )
    return warnings
