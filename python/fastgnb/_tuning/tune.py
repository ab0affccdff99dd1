"""The steps of a tuning, and its trials as an estimator's parameters."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from fastgnb._input import Schema
from fastgnb._model.predict import LOG_PROBA, predict_block
from fastgnb._model.review import usable
from fastgnb._model.settings import check_settings
from fastgnb._tuning.check import check
from fastgnb._tuning.data import Data, by_key
from fastgnb._tuning.fitting import matching_bias
from fastgnb._tuning.folds import Folds
from fastgnb._tuning.plan import Plan
from fastgnb._tuning.search import DECIMALS, Params, Scope, Search, Trial
from fastgnb._tuning.splits import Split
from fastgnb._types import Array

# What each estimator may have chosen, besides the calibration.
_SHARED = ("feature_weights", "smoothing", "var_smoothing", "bounds")
CHOSEN = {"GaussianNB": _SHARED, "MixedNB": (*_SHARED, "bins", "missing", "alpha")}
# A Gaussian of less than this share of the mean weight would hide far values from score_samples.
LEAST_WEIGHT = 0.01


class Result(NamedTuple):
    candidates: list[Params]
    log_losses: Array  # to be expected on new rows
    best: int
    prior_log_loss: float


def tune(
    data: Data, cv: Any, free: frozenset[str], rng: np.random.Generator, say: Callable[[str], None]
) -> Result:
    """Choose the `free` parameters and the calibration."""

    def report(trial: Trial) -> None:
        shown = ", ".join(f"{name}={value!r}" for name, value in trial.params.items())
        say(f"{shown}: log-loss {trial.log_loss:.5f}")

    plan = Plan(data, cv, rng)
    folds = Folds(plan, plan.splits)
    search = Search(folds, Scope.of(folds, free))
    trials, best = search.run(report)
    factor, log_loss = check(search, trials[best])
    say(f"on new rows: log-loss {log_loss:.5f}, with {factor:.0%} of what was fitted")

    bounds = cache(partial(_bounds, data.schema, data.ranges())) if "bounds" in free else None
    candidates = [_as_params(search, search.shrunk(trial, factor), bounds) for trial in trials]
    if folds.is_unjudged.any():
        _bias_unjudged_classes(folds, candidates[best])
    behind = np.array([trial.log_loss for trial in trials]) - trials[best].log_loss
    return Result(candidates, log_loss + behind, best, folds.loss(folds.log_priors))


def _bounds(schema: Schema, ranges: Array, binned: frozenset[int]) -> dict[Any, Any] | None:
    """The training range of each numeric feature that has values and is not binned."""
    ends = zip(schema.numeric.tolist(), *ranges.tolist(), strict=True)
    bounds = {j: (low, high) for j, low, high in ends if low <= high and j not in binned}
    return by_key(schema, bounds) or None


def _as_params(
    search: Search, trial: Trial, bounds: Callable[[frozenset[int]], Any] | None
) -> Params:
    scope, whole = search.scope, search.folds.plan.data.whole
    schema, params = whole.schema, dict(trial.params)
    weights, is_faint = _served_weights(scope, trial)
    if scope.is_fitted.any():
        weights = weights[np.append(schema.numeric, schema.categorical).argsort()].tolist()
        by_name = by_key(schema, dict(enumerate(weights)))
        params["feature_weights"] = by_name if isinstance(next(iter(by_name)), str) else weights
    edges: dict[int, Any] = whole.settings.edges_for(schema)
    if scope.fine is not None:
        binned = schema.numeric[trial.is_binned].tolist()
        edges = {j: search.costs.merged_edges[j] for j in binned}
        # A single bin says nothing about the class, but flags far values whatever its weight.
        edges |= {j: [] for j in schema.numeric[is_faint].tolist() if j in scope.fine}
        params["bins"] = by_key(schema, dict(sorted(edges.items()))) or None
    if bounds is not None:
        params["bounds"] = bounds(frozenset(edges))
    curve = dict(zip(("scale", "power"), trial.curve or (), strict=False))
    bias = dict(zip(whole.classes.labels, trial.bias.round(DECIMALS).tolist(), strict=True))
    return params | {"calibration": curve | {"bias": bias}}


def _served_weights(scope: Scope, trial: Trial) -> tuple[Array, Array]:
    """The weights, and which numeric features were fitted next to none."""
    n_numeric, least = len(trial.is_binned), LEAST_WEIGHT * trial.weights.mean()
    weights = np.where(scope.is_fitted, trial.weights.round(DECIMALS), trial.weights)
    is_faint = (scope.is_fitted & (weights <= least))[:n_numeric]
    if scope.fine is not None:
        weights[:n_numeric][is_faint] = 0
    else:
        least = max(round(least, DECIMALS), 10.0**-DECIMALS)
        weights[:n_numeric][is_faint & ~trial.is_binned] = least
    return weights, is_faint


def _bias_unjudged_classes(folds: Folds, params: Params) -> None:
    """Bias each class that no split could score, so that it gets its share of the training rows."""
    data = folds.plan.data
    settings, rows = data.whole.settings, np.flatnonzero(data.weights)
    settings = check_settings(settings.estimator_name, settings.as_parameters() | params)
    snapshot = usable(data.model_of(data.weights, settings).snapshot())
    own = Folds(folds.plan, [Split(rows, rows[:0], rows[:0])])
    logs = predict_block(snapshot, own.rows, LOG_PROBA, snapshot.classes.indices).T
    steps = matching_bias(logs, own.sample.classes, own.weights, folds.is_unjudged)
    bias = params["calibration"]["bias"]
    for label, step in zip(list(bias), steps.tolist(), strict=True):
        bias[label] += step
