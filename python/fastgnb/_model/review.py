"""What is wrong with a model: why it cannot predict, and the warnings about its data."""

from __future__ import annotations

import sys
from typing import TypeAlias

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import WEIGHT
from fastgnb._input import review_classes, review_levels
from fastgnb._model.estimates import gaps_between
from fastgnb._model.model import Model
from fastgnb._model.settings import DEFAULT_VAR_SMOOTHING
from fastgnb._types import Array

# Messages, under keys by which each is given only once.
Warnings: TypeAlias = dict[object, str]

# A feature has drowned once smoothing adds this many times its own variance.
DROWNING_RATIO = 1000
MOST_NAMED_FEATURES = 10
# Up to this many levels, smoothing may outweigh a small class without a warning.
FEW_LEVELS = 20
# Rows this light on average were not weighted by their counts.
LIGHT_ROW = 0.1
# At the start of a stream, most rows bring a new level of any large feature. So it is judged only
# from so many rows on, or once it has so many levels, and those nearly never repeat.
SETTLED_ROWS, MANY_LEVELS, ID_SHARE = 10_000, 100, 0.99


def review(model: Model, snapshot: Snapshot, is_final: bool) -> Warnings:
    """What looks wrong in a model, to which more rows may yet come. Raises what is certain."""
    scorer, warnings = snapshot.scorer, review_classes(model.classes)
    if is_final and not scorer.is_usable:
        _check_variances(snapshot)
    if scorer.densities.is_any_under(1 / DROWNING_RATIO):
        warnings |= _review_smoothing(model, snapshot)
    if model.schema.levels:
        warnings |= _review_levels(model, is_final)
    if model.settings.missing == "learn" and model.settings.calibration is None:
        warnings |= _review_gaps(model, snapshot)
    return warnings


def usable(snapshot: Snapshot) -> Snapshot:
    """The snapshot, or else the reason why it cannot predict."""
    if snapshot.scorer.is_usable:
        return snapshot
    _check_variances(snapshot)
    raise ValueError("No class has both weight and a positive prior, so nothing can be predicted.")


def _check_variances(snapshot: Snapshot) -> None:
    """Say why the kernels found the Gaussians unusable, if a variance is the cause."""
    densities = snapshot.scorer.densities
    classes = np.flatnonzero(snapshot.scorer.priors.count > 0)
    mean, variance = densities.mean[classes], densities.variance[classes]
    left_out = (variance == 0).all(axis=0) & (mean == mean[:1]).all(axis=0)
    usable = left_out | (variance >= sys.float_info.min) & (variance < sys.float_info.max / 4)
    if (weights := snapshot.scorer.gaussian_weights) is not None:
        usable |= (weights == 0) & (variance < sys.float_info.max / 4)
    if usable.all():
        return
    k, j = np.argwhere(~usable)[0]
    place = f"Class {snapshot.classes.labels[classes[k]]!r} has"
    feature = f"in feature {_names(snapshot, np.array([j]))}"
    is_smoothed = snapshot.settings.var_smoothing > 0
    if variance[k, j] == 0 and not (is_smoothed and densities.overall_variance[j] > 0):
        raise ValueError(
            f"{place} zero variance {feature}, so its density is undefined. "
            "Set var_smoothing above 0, or drop the feature."
        )
    size = "large" if variance[k, j] > 1 else "small"
    raise ValueError(f"{place} a variance too {size} for float64 {feature}: rescale the data.")


def _review_smoothing(model: Model, snapshot: Snapshot) -> Warnings:
    densities = snapshot.scorer.densities
    settings, spread = snapshot.settings, densities.overall_variance
    is_chosen = settings.var_smoothing != DEFAULT_VAR_SMOOTHING or settings.calibration
    if is_chosen or settings.smooths_each_feature:
        return {}
    epsilon = densities.epsilon[0]
    if epsilon <= sys.float_info.min:  # the floor under variances that decay has faded
        return {}
    weights = snapshot.scorer.gaussian_weights
    is_used = spread > 0 if weights is None else (spread > 0) & (weights > 0)
    if (present := model.statistics.round) is not None:
        is_used &= np.isinf(present.only_values)  # the others vary only by rows that are fading
    if len(drowned := np.flatnonzero(is_used & (spread < epsilon / DROWNING_RATIO))) == 0:
        return {}
    # Those that would each set so large an epsilon, or a larger one.
    harmless = DROWNING_RATIO * spread[drowned].min() / settings.var_smoothing
    wide = np.argsort(-spread)[: max(1, np.count_nonzero(spread > harmless))]
    capping = ', set smoothing="capped"' if settings.smoothing == "shared" else ""
    # Narrow units cannot be told from dead columns, so the fewer are named as the likely cause.
    if len(wide) > MOST_NAMED_FEATURES > len(drowned):
        cause = (
            f"because they hardly vary beside the other {len(wide):,}. If they are dead, as some "
            f"dimensions of an embedding are, that does no harm. Otherwise rescale them"
        )
    else:
        cause = (
            f"because column(s) {_names(snapshot, wide)} are so much wider. Drop the wide columns "
            "if they are IDs or timestamps"
        )
    return {
        "drowning": f"Smoothing drowns out column(s) {_names(snapshot, drowned)}: it adds "
        f"{epsilon:.3g} to every variance, over {DROWNING_RATIO:,} times theirs, {cause}{capping}, "
        "or let fastgnb.TunedNB choose the smoothing."
    }


def _review_gaps(model: Model, snapshot: Snapshot) -> Warnings:
    """Whether some Gaussian has gaps, which a model that is to learn from them skips."""
    present, weights = model.statistics.moments.planes[:, WEIGHT], snapshot.scorer.gaussian_weights
    gaps = gaps_between(snapshot.scorer.priors.count[:, None], present)
    is_skipped = gaps.any(axis=0) & present.any(axis=0) & (weights is None or weights > 0)
    if not is_skipped.any():
        return {}
    return {
        "gaps": 'missing="learn" does nothing for a number without bins, so the gaps in column(s) '
        f"{_names(snapshot, np.flatnonzero(is_skipped))} are skipped. To learn from them, list "
        "such a column in bins, or let fastgnb.TunedNB choose."
    }


def _names(snapshot: Snapshot, features: Array) -> str:
    shown = snapshot.schema.numeric[features[:MOST_NAMED_FEATURES]].tolist()
    more = f" and {len(features) - len(shown)} more" if len(features) > len(shown) else ""
    return ", ".join(repr(snapshot.schema.name_of(j)) for j in shown) + more


def _review_levels(model: Model, is_final: bool) -> Warnings:
    warnings = review_levels(model.schema.levels, is_final)
    n_rows = model.statistics.n_rows
    for i, levels in enumerate(model.schema.levels):
        is_due = (
            is_final or n_rows >= SETTLED_ROWS or len(levels) >= max(MANY_LEVELS, ID_SHARE * n_rows)
        )
        if is_due and model.settings.feature_weights is None:
            warnings |= _review_alpha(model, i)
    return warnings


def _review_alpha(model: Model, i: int) -> Warnings:
    """Whether smoothing outweighs a class's rows in categorical feature i."""
    name, counts = model.schema.levels[i].name, model.statistics.counts[i]
    n_levels, totals = counts.summary()
    added, weights = model.settings.alpha * n_levels, [w for w in totals.tolist() if w > 0]
    is_light = model.statistics.total_weight() < LIGHT_ROW * model.statistics.n_rows
    is_suspect = n_levels > FEW_LEVELS or (
        n_levels > 1 and is_light and not model.statistics.has_decayed
    )
    if not is_suspect:
        return {}
    if model.settings.level_smoothing == "proportional":
        weight, owner = sum(weights) / len(weights), "the average class"
    else:
        weight = min(weights)
        owner = f"class {model.classes.labels[totals.tolist().index(weight)]!r}"
    if added <= weight:
        return {}
    return {
        ("alpha", name): f"Column {name!r} has {n_levels:,} levels, so alpha adds a weight of "
        f"{added:,.6g} to each class, more than {owner} has ({weight:,.6g}). Its "
        "shares are mostly smoothing. Drop the column if it is an ID or free text, lower alpha, "
        "scale sample_weight up to counts, or let fastgnb.TunedNB weigh it."
    }
