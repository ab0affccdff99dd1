"""Scoring the whole search on rows that it never saw, and keeping only what holds there.

The search scores each row with a model that never saw it, but it fits the weights to those same
scores. A chance pattern of the sample is in every fold, and among many features the weights find
it. So the search is run again without each part of the rows, and then asked about that part.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastgnb._tuning.folds import Folds, NothingToScoreError
from fastgnb._tuning.plan import Plan
from fastgnb._tuning.search import Search, Trial
from fastgnb._tuning.splits import Split, deal
from fastgnb._types import Array

MOST_PARTS, LEAST_PARTS = 5, 3
# Chance cannot matter with this many rows outside the commonest class, and this many nats gained,
# for each weight to fit. The other choices count as a few more weights.
ROWS_PER_CHOICE, GAIN_PER_CHOICE, OTHER_CHOICES = 10, 2, 5
# Akaike's rule overstates how much a fit flatters itself where the classes nearly separate.
MOST_OPTIMISM = 0.05
# A gain is taken for chance up to the first of these χ², and is fully believed from the second.
CHANCE, CERTAINTY = 4.0, 12.0
FACTORS = np.linspace(0, 1, 21)


class Verdict(NamedTuple):
    factor: float  # the share to keep of what was fitted
    log_loss: float  # to be expected on new rows


def check(search: Search, trial: Trial) -> Verdict:
    loss, base = search.folds.loss, _logits(search, trial, 0)
    nats = (loss(base) - trial.log_loss) / loss.one
    if 2 * nats <= CHANCE:  # even on the rows that it was fitted to
        return Verdict(0, loss(base))
    if not _could_be_chance(search.folds.plan, trial, nats):
        n_fitted = np.count_nonzero(trial.weights[search.scope.is_fitted]) + len(loss.biased) - 1
        optimism = min(n_fitted * loss.one, MOST_OPTIMISM * trial.log_loss)
        return Verdict(1, trial.log_loss + optimism)

    # What the search without each part adds to the logits, on all rows; and on that part alone.
    parts = _parts(search.folds.plan)
    by_part = [_effects_without(search, parts == part, base) for part in range(parts.max() + 1)]
    unseen = np.choose(parts[search.folds.sample.rows], by_part)
    losses = np.array([loss(base + factor * unseen) for factor in FACTORS])
    chi_squared = min(
        2 * (losses[0] - losses.min()) / loss.one, _between_groups(search.folds, base, unseen)
    )
    factor = float(FACTORS[losses.argmin()] * np.interp(chi_squared, [CHANCE, CERTAINTY], [0, 1]))

    # The final weights come from more rows than those. This is Burman's correction for that.
    of_parts = np.mean([loss(base + factor * effects) for effects in by_part])
    gain = max(0, of_parts - loss(_logits(search, trial, factor)))
    unseen_loss = loss(base + factor * unseen)
    return Verdict(factor, max(unseen_loss - gain, min(unseen_loss, trial.log_loss)))


def _logits(search: Search, trial: Trial, factor: float) -> Array:
    logits = search.logits(search.shrunk(trial, factor))
    assert logits is not None
    return logits


def _could_be_chance(plan: Plan, trial: Trial, nats: float) -> bool:
    n_choices, n_rows = (
        trial.n_weighed + OTHER_CHOICES,
        plan.observations.sum() - plan.observations.max(),
    )
    enough = min(n_rows / ROWS_PER_CHOICE, nats / GAIN_PER_CHOICE) * plan.independence
    return bool(enough < n_choices)


def _parts(plan: Plan) -> Array:
    """Each row's part, which follows the first split that holds it out; or else -1."""
    data, n_pieces = plan.data, 1 if len(plan.splits) >= LEAST_PARTS else LEAST_PARTS
    parts = np.full(len(data.classes), -1)
    for i, split in reversed(list(enumerate(plan.splits))):
        rows = np.sort(split.held_out)
        classes = data.classes[rows]
        if data.groups is None:
            pieces = _in_order(classes, n_pieces)
        else:
            pieces = deal(classes, np.ones(len(rows)), data.groups[rows], n_pieces, plan.rng)
        parts[rows] = (i * n_pieces + pieces) % MOST_PARTS
    return parts


def _in_order(classes: Array, n_pieces: int) -> Array:
    """Each class's rows in consecutive pieces, as neighbours in time or in a group may be alike."""
    sizes = np.bincount(classes)
    ranks = classes.argsort(kind="stable").argsort() - (sizes.cumsum() - sizes)[classes]
    return np.asarray(ranks * n_pieces // sizes[classes])


def _effects_without(search: Search, is_left_out: Array, base: Array) -> Array:
    """Search again without some rows. If too few are left, that adds nothing to the logits."""
    plan = search.folds.plan
    try:
        inner = Search(Folds(plan, [_without(s, is_left_out) for s in plan.splits]), search.scope)
    except NothingToScoreError:
        return np.zeros(base.shape)
    trials, best = inner.run()
    logits = search.logits(trials[best])
    return np.zeros(base.shape) if logits is None else logits - base


def _without(split: Split, is_left_out: Array) -> Split:
    times = split.training(~is_left_out)
    changed = np.flatnonzero(times != 1)
    return Split(split.held_out[~is_left_out[split.held_out]], changed, times[changed])


def _between_groups(folds: Folds, base: Array, effects: Array) -> float:
    """The χ² of a gain whose units are the groups, as one group's rows may all err alike."""
    groups, loss = folds.plan.data.groups, folds.loss
    if groups is None:
        return np.inf
    _, groups = np.unique(groups[folds.sample.rows], return_inverse=True)
    gains = np.bincount(groups, loss.by_row(base) - loss.by_row(base + FACTORS[1] * effects))
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.nan_to_num((len(gains) - 1) * gains.mean() ** 2 / gains.var(), nan=np.inf))
