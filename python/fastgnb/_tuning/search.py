"""Which candidates are tried, and how each gets its forms, feature weights and calibration.

On narrow data each feature is judged on its own: a number becomes a Gaussian or bins, and every
feature gets a weight. Wide data gets only a smoothing and a calibration curve.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastgnb._input import find_features
from fastgnb._model.estimates import feature_weights
from fastgnb._model.review import usable
from fastgnb._model.settings import ALPHA_RANGE, CURVE_RANGE
from fastgnb._tuning.costs import FeatureCosts, fine_bins
from fastgnb._tuning.edges import FineBins
from fastgnb._tuning.fitting import COST, LARGEST_DEFICIT, CurveFitter, WeightFitter
from fastgnb._tuning.folds import Folds
from fastgnb._types import Array

Params: TypeAlias = dict[str, Any]

# The amounts of smoothing to try, by whether each feature takes it from its own variance. Much of
# it makes a feature's log-odds nearly linear, and little keeps what differences in spread tell.
NARROW_SMOOTHINGS, WIDE_SMOOTHINGS = (2.0, 0.03), (10.0, 1.0, 0.1, 0.01, 0.001)
SHARED_SMOOTHINGS = tuple(float(f"1e{power}") for power in range(-12, 1))
# Features in one unit, such as pixels or words, may do better with one smoothing for all.
ONE_UNIT_SMOOTHING = {"smoothing": "capped", "var_smoothing": 0.1}
# A level's made-up rows, counted in those of a typical rare class. Fewer are tried where the
# classes nearly separate, as a level that one class never had then is strong evidence. They are
# kept if they take the loss to this share of what it was.
MADE_UP_ROWS, FEW_MADE_UP_ROWS, NEARLY_SEPARATE, CLEARLY_LESS = 1.0, 0.1, 0.5, 0.9
# Bins and less smoothing follow chance more, and a shared smoothing depends on units. So each must
# gain this many nats, and more with more classes.
MARGIN = 7.0
# Weights are fitted to costs of at most this, or the second where a curve will tame the tails.
FITTED_COST, CURVED_COST = 1000.0, 10.0
# Weights and biases are for people to read, too.
DECIMALS = 4
# Log-losses that differ by less are a tie, which goes to the earlier candidate.
TIE = 1e-7


class Scope(NamedTuple):
    """What a search may choose, besides the calibration."""

    free: frozenset[str]  # the names of parameters
    weights: Array  # the given feature weights, numeric features first; NaN for those to fit
    fine: dict[int, FineBins] | None  # the bins to merge, if bins are to be chosen

    @classmethod
    def of(cls, folds: Folds, free: frozenset[str]) -> Scope:
        plan, whole = folds.plan, folds.plan.data.whole
        schema, given = whole.schema, whole.settings.feature_weights
        weights = np.array(feature_weights(whole.snapshot()))
        if plan.is_narrow and "feature_weights" in free:
            keys = (given and given.keys) or ()
            named = find_features("feature_weights", keys, schema.names, schema.n_features, False)
            weights[np.setdiff1d(np.arange(len(weights)), list(chain(*named)))] = np.nan
        may_bin = plan.is_narrow and "bins" in free and not plan.data.is_sparse
        order = np.append(schema.numeric, schema.categorical)
        return cls(free, weights[order], fine_bins(folds) if may_bin else None)

    @property
    def is_fitted(self) -> Array:
        return np.asarray(np.isnan(self.weights))


class Trial(NamedTuple):
    """A candidate, with all that was fitted for it."""

    params: Params  # the smoothing, and perhaps `alpha` and `missing`
    is_binned: Array  # for each numeric feature; empty on wide data
    weights: Array  # in the order of `Scope.weights`
    bias: Array
    curve: tuple[float, float] | None = None  # the scale and the power
    n_weighed: int = 0  # how many weights the rows had a say in
    log_loss: float = math.nan  # NaN if float64 cannot hold some split's variances


class Form(NamedTuple):
    """Some features' costs, and each numeric one's log-loss alone if bins are to be chosen."""

    costs: Array
    losses: Array


class Search:
    def __init__(self, folds: Folds, scope: Scope) -> None:
        self.folds, self.scope, whole = folds, scope, folds.plan.data.whole
        self._schema, self._settings = whole.schema, whole.settings
        # Bins and weights need no curve after them. Gaussians that must stay do, for their tails.
        self._has_curve = scope.fine is None or not scope.is_fitted.any()
        self._curves = CurveFitter(folds.loss, folds.priors)
        self._margin = MARGIN * math.sqrt(len(folds.priors) - 1) * folds.loss.one
        # Each fit starts from the one before.
        self._last_curve: Array | None = None
        self._last_weights: Array | None = None
        if folds.plan.is_narrow:
            self.costs = FeatureCosts(folds, scope.fine)
            form = partial(_form, folds, 0 if scope.fine is None else self._schema.n_numeric)
            self._gaussians = lru_cache(2)(partial(form, self.costs.of_gaussians))
            self._levels = lru_cache(2)(partial(form, self.costs.of_levels))

    def run(self, report: Callable[[Trial], None] = lambda _: None) -> tuple[list[Trial], int]:
        """All trials, and the position of the best."""
        trials: list[Trial] = []

        def attempt(params: Params, most_loss: float = math.inf) -> None:
            report(trial := self._fit(params))
            if not trial.log_loss > most_loss:
                trials.append(trial)

        levels = self._level_params(MADE_UP_ROWS)
        first, *others = [smoothing | levels for smoothing in self._smoothings()]
        attempt(first)
        for params in others:
            if self._is_promising(params, first):
                attempt(params)
        if self._may_share_smoothing():
            least = np.fmin.reduce([trial.log_loss for trial in trials])
            attempt(levels | ONE_UNIT_SMOOTHING, least - self._margin)
        best = trials[self._best_of(trials)]
        has_levels = self._schema.levels or best.is_binned.any()
        is_separable = best.log_loss < NEARLY_SEPARATE * self.folds.loss(self.folds.log_priors)
        if "alpha" in levels and has_levels and is_separable:
            fewer = self._level_params(FEW_MADE_UP_ROWS)
            attempt(best.params | fewer, CLEARLY_LESS * best.log_loss)
        return trials, self._best_of(trials)

    def _may_share_smoothing(self) -> bool:
        """Whether narrow data has Gaussians that cannot be binned, and a smoothing to choose."""
        has_gaussians = self.scope.fine is None and self._schema.n_numeric > 0
        is_free = {"smoothing", "var_smoothing"} <= self.scope.free
        return self.folds.plan.is_narrow and has_gaussians and is_free

    def _best_of(self, trials: list[Trial]) -> int:
        losses = np.array([trial.log_loss for trial in trials])
        if np.isnan(losses).all():
            usable(self.folds.plan.data.whole.snapshot())
            raise ValueError(
                "No smoothing gives variances that float64 can hold in every fold: rescale the "
                "data, or leave var_smoothing to TunedNB."
            )
        return int(np.argmax(losses <= np.nanmin(losses) + TIE))

    def _smoothings(self) -> list[Params]:
        settings, free, is_narrow = self._settings, self.scope.free, self.folds.plan.is_narrow
        if "var_smoothing" not in free or not self._schema.n_numeric:
            return [{"smoothing": settings.smoothing, "var_smoothing": settings.var_smoothing}]
        modes = ["pooled"] if is_narrow else ["pooled", "capped"]
        own = NARROW_SMOOTHINGS if is_narrow else WIDE_SMOOTHINGS
        return [
            {"smoothing": mode, "var_smoothing": share}
            for mode in (modes if "smoothing" in free else [settings.smoothing])
            for share in (own if _stretch(mode, 1) > 1 else SHARED_SMOOTHINGS)
        ]

    def _level_params(self, made_up_rows: float) -> Params:
        plan, params = self.folds.plan, Params()
        if "alpha" in self.scope.free and plan.is_narrow:
            mean_class = plan.data.weights.sum() / np.count_nonzero(plan.observations)
            alpha = np.clip(mean_class / plan.typical_rare_class * made_up_rows, *ALPHA_RANGE)
            params["alpha"] = float(f"{alpha:.3g}")
        if "missing" in self.scope.free and plan.is_narrow:
            params["missing"] = "learn" if self.costs.has_gaps else "ignore"
        return params

    def _forms(self, params: Params) -> tuple[Form | None, Form]:
        """The numeric features as Gaussians, and all that have levels or bins as those."""
        settings = replace(self._settings, **params)
        stretch = _stretch(settings.smoothing, settings.var_smoothing)
        levels = self._levels(1, settings.alpha, settings.missing)
        assert levels is not None
        return self._gaussians(stretch, settings.smoothing, settings.var_smoothing), levels

    def _is_promising(self, params: Params, first: Params) -> bool:
        """Whether a smoothing beats the first, summed over each numeric feature alone.

        That tells nothing without bins to fall back on, or if a Gaussian's weight is given.
        """
        if self.scope.fine is None or (self.scope.weights[: self._schema.n_numeric] > 0).any():
            return True
        first_loss, loss = (
            math.inf
            if gaussians is None
            else np.minimum(gaussians.losses, levels.losses + self._margin).sum()
            for gaussians, levels in map(self._forms, (first, params))
        )
        return bool(loss + self._margin < first_loss)

    def _fit(self, params: Params) -> Trial:
        weights, bias = np.nan_to_num(self.scope.weights), np.zeros(len(self.folds.priors))
        trial = Trial(params, np.zeros(0, bool), weights, bias)
        if self.folds.plan.is_narrow:
            trial = self._with_weights(trial._replace(is_binned=self._choose_bins(params)))
        if (joint := self._joint(trial)) is None:
            return trial
        if self._has_curve:
            self._last_curve = self._curves.fit(self._deficits(joint), self._last_curve)
            scale, power, bias = self._curves.curve(self._last_curve)
            trial = trial._replace(bias=bias, curve=(scale, power))
        return trial._replace(log_loss=self.folds.loss(self._calibrated(trial, joint)))

    def _choose_bins(self, params: Params) -> Array:
        gaussians, levels = self._forms(params)
        if self.scope.fine is None or gaussians is None:
            return self.costs.has_bins
        # A Gaussian whose costs are too large to fit a weight to has no head start.
        is_tame = gaussians.costs.max(axis=(1, 2), initial=0) <= FITTED_COST
        margins = np.where(is_tame, self._margin, -self._margin)
        return np.asarray(self.costs.has_bins & (levels.losses + margins < gaussians.losses))

    def _costs(self, trial: Trial, features: Array) -> Array | None:
        """Some features' costs, each in the form that the trial gives it."""
        gaussians, levels = self._forms(trial.params)
        if gaussians is None:
            return None
        costs = np.empty((len(features), *levels.costs.shape[1:]), COST)
        for own, j in zip(costs, features.tolist(), strict=True):
            is_gaussian = j < len(trial.is_binned) and not trial.is_binned[j]
            own[:] = (gaussians if is_gaussian else levels).costs[j]
        return costs

    def _with_weights(self, trial: Trial) -> Trial:
        fitted = np.flatnonzero(self.scope.is_fitted)
        costs, given = self._costs(trial, fitted), self._joint(trial)
        if costs is None or given is None or len(fitted) == 0:
            return trial
        stretches = np.ones(len(trial.weights), COST)
        stretch = _stretch(trial.params["smoothing"], trial.params["var_smoothing"])
        stretches[np.flatnonzero(~trial.is_binned)] = stretch
        costs *= stretches[fitted, None, None]
        np.minimum(costs, CURVED_COST if self._has_curve else FITTED_COST, out=costs)
        fitter = WeightFitter(self.folds.loss, given, len(fitted))
        self._last_weights = fitter.fit(costs, self._last_weights)
        found, bias = fitter.weights_and_bias(self._last_weights)
        weights = trial.weights.copy()
        # A feature that tells no held-out row anything, such as an ID, has earned no weight.
        tells = costs.any(axis=(1, 2))
        weights[fitted] = (found * stretches[fitted] * tells).round(DECIMALS)
        return trial._replace(weights=weights, bias=bias, n_weighed=int(tells.sum()))

    def _joint(self, trial: Trial) -> Array | None:
        if not self.folds.plan.is_narrow:
            return self.folds.log_probabilities(trial.params)
        used = np.flatnonzero(trial.weights)
        if (costs := self._costs(trial, used)) is None:
            return None
        total = np.einsum("j,jki->ki", trial.weights[used], costs, dtype=float)
        return np.asarray(self.folds.log_priors - total)

    def _deficits(self, joint: Array) -> Array:
        deficits = np.where(self.folds.can_win, joint, -np.inf)
        np.subtract(deficits.max(axis=0), deficits, out=deficits)
        return np.asarray(np.minimum(deficits, LARGEST_DEFICIT, out=deficits))

    def _calibrated(self, trial: Trial, joint: Array) -> Array:
        if trial.curve is not None:
            scale, power = trial.curve
            joint = -power * np.log1p(self._deficits(joint) / scale)
        return np.asarray(joint + trial.bias[:, None])

    def logits(self, trial: Trial) -> Array | None:
        """What a trial, perhaps of another search, says about this search's sample."""
        joint = self._joint(trial)
        return None if joint is None else self._calibrated(trial, joint)

    def shrunk(self, trial: Trial, factor: float) -> Trial:
        """The trial with only this share of what was fitted for it. The rest is the priors."""
        is_fitted, priors, bias = self.scope.is_fitted, self.folds.priors, factor * trial.bias
        if trial.curve is None or (factor == 0 and is_fitted.all()):
            weights = np.where(is_fitted, factor * trial.weights, trial.weights)
            return trial._replace(weights=weights, bias=bias, curve=None)
        bias += (1 - factor) * np.log(priors, where=priors > 0, out=np.zeros(len(priors)))
        scale, power = trial.curve
        return trial._replace(bias=bias, curve=(scale, max(factor * power, CURVE_RANGE[0])))


def _form(
    folds: Folds, n_judged: int, find_costs: Callable[..., Array | None], stretch: float, *args: Any
) -> Form | None:
    if (costs := find_costs(*args)) is None:
        return None
    return Form(costs, folds.loss.of_each_feature(folds.log_priors, costs[:n_judged], stretch))


def _stretch(smoothing: str, var_smoothing: float) -> float:
    """How much smoothing shrinks a Gaussian's log-odds. That is undone while it is judged."""
    is_own = smoothing in ("pooled", "per_feature")
    return 1 + min(var_smoothing, max(WIDE_SMOOTHINGS)) if is_own else 1
