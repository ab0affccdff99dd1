"""Which candidates are tried, and how each gets its bins, feature weights and calibration.

Bins need no curve after them, so a few candidates are enough. Where numbers must stay Gaussian,
their tails do need one, and many smoothings are first compared at equal weights. That first
comparison is the whole search on data too wide for weights.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastgnb._model.estimates import feature_weights
from fastgnb._model.review import usable
from fastgnb._model.settings import ALPHA_RANGE, DEFAULT_VAR_SMOOTHING
from fastgnb._tuning.fitting import LARGEST_DEFICIT, CurveFitter, WeightFitter, matching_bias
from fastgnb._tuning.folds import Folds
from fastgnb._types import Array

Params: TypeAlias = dict[str, Any]

# What each estimator may have chosen, besides the calibration.
CHOSEN = {
    "GaussianNB": ("feature_weights", "smoothing", "var_smoothing"),
    "MixedNB": ("feature_weights", "smoothing", "var_smoothing", "bins", "missing", "alpha"),
}
# Neighbours in these orders give similar curves, and each fit starts from the one before.
SHARED_SMOOTHINGS = tuple(float(f"1e{power}") for power in range(-12, 1))
OWN_SMOOTHINGS = (10.0, 1.0, 0.1, 0.01, 0.001)
# Candidates for weights add these shares of a typical variance within a class. Much smoothing
# makes a feature's log-odds nearly linear, and little keeps what differences in spread tell.
BLURS = (0.5, 0.02)
# What alpha adds, in observations: Jeffreys' prior, and less where levels are many for a class.
ALPHA, SMALL_ALPHA = 0.5, 0.05
# The best of several noisy scores looks better than it is. So bins must gain this much
# log-likelihood over a Gaussian, as must little smoothing over much, and each weight over none.
BINS_MARGIN, SHARP_MARGIN, WEIGHT_MARGIN = 5.0, 10.0, 0.5
# Weights are fitted to costs of at most this, or the second where a curve will tame the tails.
FITTED_COST, CURVED_COST = 1000.0, 10.0
# Weights and biases are for people to read, too.
DECIMALS = 4
# A Gaussian of less than this share of the mean weight would hide far values from score_samples.
LEAST_WEIGHT = 0.01
# Log-losses that differ by less are a tie, which goes to the smoothing nearest the default.
TIE = 1e-7


class Trial(NamedTuple):
    params: Params
    log_loss: float  # NaN if the candidate leaves a variance that float64 cannot hold


class Features(NamedTuple):
    """Some features' costs on the sample, and the numeric ones' losses if bins are to be chosen."""

    costs: Array
    losses: Array


class Search:
    """`free` names the parameters that may be chosen. The calibration always is."""

    def __init__(self, folds: Folds, free: frozenset[str], report: Callable[[str], None]) -> None:
        self._folds, self._free, self._report = folds, free, report
        self._schema, self._settings = folds.schema, folds.whole.settings
        self._weighs = folds.is_narrow and "feature_weights" in free
        self._curves = CurveFitter(folds.loss, folds.priors)
        self._last_curve: Array | None = None
        self._last_weights: Array | None = None
        # Candidates in a row often share one of the two.
        self._gaussians = lru_cache(maxsize=2)(partial(_gaussians, folds, self._weighs))
        self._levels = lru_cache(maxsize=1)(partial(_levels, folds))
        self.trials: list[Trial] = []

    def run(self) -> int:
        """Fill `trials`, and give the position of the best."""
        folds, settings = self._folds, self._settings
        start: Params = {"smoothing": settings.smoothing, "var_smoothing": settings.var_smoothing}
        level_options = self._level_options()
        start |= {name: options[0] for name, options in level_options.items()}

        if folds.chooses_bins:
            smooth, *others = [start | blur for blur in self._blurs()] or [start]
            self._try(smooth, self._weighs)
            for sharp in others:
                if self._gain_alone(sharp, smooth) > SHARP_MARGIN * folds.loss.one:
                    self._try(sharp, self._weighs)
        else:
            for smoothing in self._smoothings() or [{}]:
                self._try(start | smoothing, weighs=False)
            if self._weighs:
                plain = self.trials[self._best()]
                for blur in [{}, *self._blurs()]:
                    self._try({name: plain.params[name] for name in start} | blur, True, plain)
        for name, (_, *others) in level_options.items():
            for other in others:
                params = self.trials[self._best()].params
                weighs = self._weighs and "feature_weights" in params
                self._try({each: params[each] for each in start} | {name: other}, weighs)
        best = self._best()
        if folds.is_unjudged.any():
            self.trials[best] = self._with_unjudged_classes(self.trials[best])
        return best

    def _with_unjudged_classes(self, trial: Trial) -> Trial:
        """Bias each class that no split could score, so that it gets its share of training rows."""
        bias = np.array(list(trial.params["calibration"]["bias"].values()))
        bias += matching_bias(*self._folds.in_training(trial.params), self._folds.is_unjudged)
        calibration = trial.params["calibration"] | {"bias": self._by_label(bias)}
        return trial._replace(params=trial.params | {"calibration": calibration})

    def _best(self) -> int:
        losses = np.array([trial.log_loss for trial in self.trials])
        if np.isnan(losses).all():
            usable(self._folds.whole.snapshot())
            raise ValueError(
                "No smoothing gives variances that float64 can hold in every fold: rescale the "
                "data, or leave var_smoothing to TunedNB."
            )

        def distance_from_defaults(i: int) -> tuple[float, bool]:
            params = self.trials[i].params
            ratio = params["var_smoothing"] / DEFAULT_VAR_SMOOTHING or 1
            return abs(math.log(ratio)), params.get("missing") == "learn"

        ties = np.flatnonzero(losses <= np.nanmin(losses) + TIE)
        return min(map(int, ties), key=distance_from_defaults)

    def _smoothings(self) -> list[Params]:
        if "var_smoothing" not in self._free or not self._schema.n_numeric:
            return []
        modes = (
            ["capped", "per_feature"] if "smoothing" in self._free else [self._settings.smoothing]
        )
        return [
            {"smoothing": mode, "var_smoothing": share}
            for mode in modes
            for share in (OWN_SMOOTHINGS if mode == "per_feature" else SHARED_SMOOTHINGS)
        ]

    def _blurs(self) -> list[Params]:
        if not any(each["smoothing"] == "per_feature" for each in self._smoothings()):
            return []
        within = max(self._folds.share_within_classes(), DEFAULT_VAR_SMOOTHING)
        return [{"smoothing": "per_feature", "var_smoothing": _rounded(b * within)} for b in BLURS]

    def _level_options(self) -> dict[str, list[Any]]:
        """The values of `alpha` and `missing` that are worth a trial, the likeliest first."""
        folds, options = self._folds, dict[str, list[Any]]()
        if not (self._settings.is_mixed and folds.is_narrow):
            return options
        if "alpha" in self._free:
            most_levels = max(map(len, self._schema.levels), default=0)
            are_many = most_levels > folds.counts[folds.counts > 0].min() / 2
            alphas = [ALPHA, SMALL_ALPHA] if are_many else [ALPHA]
            options["alpha"] = [max(_rounded(a * folds.unit), ALPHA_RANGE[0]) for a in alphas]
        if "missing" in self._free:
            options["missing"] = ["learn", "ignore"] if folds.has_gaps() else ["ignore"]
        return options

    def _try(self, params: Params, weighs: bool, plain: Trial | None = None) -> None:
        """Add a trial, unless its weights beat the `plain` one by no more than chance would."""
        if weighs or self._folds.chooses_bins:
            trial = self._by_feature(params, weighs)
        else:
            joint = self._folds.log_probabilities(params)
            trial = None if joint is None else self._with_curve(params, joint)
        trial = trial or Trial(params | {"calibration": None}, math.nan)
        shown = ", ".join(f"{name}={value!r}" for name, value in params.items())
        self._report(f"{shown}{', with weights' * weighs}: log-loss {trial.log_loss:.5f}")
        if plain is not None and self._last_weights is not None:
            n_fitted = np.count_nonzero(self._last_weights[: self._schema.n_features])
            if trial.log_loss > plain.log_loss - n_fitted * WEIGHT_MARGIN * self._folds.loss.one:
                return
        self.trials.append(trial)

    def _forms(self, params: Params) -> tuple[Features | None, Features]:
        """The numeric features as Gaussians, and all that have levels or bins as those."""
        settings = self._settings._replace(**params)
        gaussians = self._gaussians(settings.smoothing, settings.var_smoothing)
        return gaussians, self._levels(settings.alpha, settings.missing)

    def _gain_alone(self, params: Params, other: Params) -> float:
        """By how much one smoothing beats another, summed over each numeric feature alone."""
        losses = [
            math.inf if gaussians is None else np.minimum(gaussians.losses, levels.losses).sum()
            for gaussians, levels in map(self._forms, (other, params))
        ]
        return float(losses[0]) - float(losses[1])

    def _by_feature(self, params: Params, weighs: bool) -> Trial | None:
        """Choose each feature's distribution and weight. Numeric features come first here."""
        folds, schema, n_numeric = self._folds, self._schema, self._schema.n_numeric
        gaussians, levels = self._forms(params)
        if gaussians is None:
            return None
        is_binned = folds.has_edges.copy()
        if folds.chooses_bins:
            is_binned &= levels.losses + BINS_MARGIN * folds.loss.one < gaussians.losses
        costs = levels.costs.copy()
        for i in np.flatnonzero(~is_binned):
            costs[i] = gaussians.costs[i]

        order = np.append(schema.numeric, schema.categorical)
        has_curve = not (weighs and folds.chooses_bins)
        if weighs:
            weights, bias, is_faint = self._fit_weights(costs, is_binned, has_curve)
            # A binned feature flags far values whatever its weight.
            is_binned |= is_faint & folds.has_edges
            stretches = np.ones(len(costs))
            stretch = _stretch(params["smoothing"], params["var_smoothing"])
            stretches[:n_numeric][~is_binned] = stretch
            served = (weights * stretches).round(DECIMALS)
            weights = served / stretches
            params = params | {"feature_weights": self._named(served[order.argsort()].tolist())}
        else:
            weights = feature_weights(folds.whole.snapshot())[order]
        if folds.chooses_bins:
            params = params | {"bins": folds.bins(is_binned) or None}

        joint = folds.log_priors - np.einsum("j,jki->ki", weights, costs, dtype=float)
        if has_curve:
            return self._with_curve(params, joint)
        calibration = {"bias": self._by_label(bias)}
        return Trial(params | {"calibration": calibration}, folds.loss(joint + bias[:, None]))

    def _fit_weights(
        self, costs: Array, is_binned: Array, has_curve: bool
    ) -> tuple[Array, Array, Array]:
        """The weights, the biases, and which numeric features are Gaussians of almost no weight."""
        folds = self._folds
        fitter = WeightFitter(folds.loss, folds.log_priors, len(costs))
        capped = np.minimum(costs, CURVED_COST if has_curve else FITTED_COST)
        self._last_weights = fitter.fit(capped, self._last_weights)
        weights, bias = fitter.weights_and_bias(self._last_weights.copy())
        least, numeric = LEAST_WEIGHT * weights.mean(), weights[: len(is_binned)]
        is_faint = ~is_binned & (numeric <= least)
        numeric[is_faint] = 0 if folds.chooses_bins else least
        return weights, bias.round(DECIMALS), is_faint

    def _with_curve(self, params: Params, joint: Array) -> Trial:
        folds = self._folds
        deficits = np.where(folds.can_win, joint, -np.inf)
        np.subtract(deficits.max(axis=0), deficits, out=deficits)
        np.minimum(deficits, LARGEST_DEFICIT, out=deficits)
        self._last_curve = self._curves.fit(deficits, self._last_curve)
        scale, power, bias = self._curves.curve(self._last_curve)
        calibration = {"scale": scale, "power": power, "bias": self._by_label(bias)}
        log_loss = folds.loss(self._curves.logits(deficits, self._last_curve)[0])
        return Trial(params | {"calibration": calibration}, log_loss)

    def _by_label(self, values: Array) -> dict[Any, float]:
        return dict(zip(self._folds.whole.classes.labels, values.tolist(), strict=True))

    def _named(self, values: list[float]) -> list[float] | dict[Any, float]:
        names = self._folds.names
        return values if names is None else dict(zip(names, values, strict=True))


def _gaussians(folds: Folds, weighs: bool, smoothing: str, var_smoothing: float) -> Features | None:
    costs = folds.gaussian_costs({"smoothing": smoothing, "var_smoothing": var_smoothing})
    if costs is None:
        return None
    if weighs:
        costs *= _stretch(smoothing, var_smoothing)
    return _with_losses(folds, costs)


def _levels(folds: Folds, alpha: float, missing: str) -> Features:
    return _with_losses(folds, folds.level_costs({"alpha": alpha, "missing": missing}))


def _with_losses(folds: Folds, costs: Array) -> Features:
    judged = costs[: folds.schema.n_numeric if folds.chooses_bins else 0]
    return Features(costs, folds.loss.of_each_feature(folds.log_priors, judged))


def _stretch(smoothing: str, var_smoothing: float) -> float:
    """How much smoothing shrinks a Gaussian's log-odds. That is undone while weights are fitted."""
    return 1 + min(var_smoothing, max(OWN_SMOOTHINGS)) if smoothing == "per_feature" else 1


def _rounded(number: float) -> float:
    return float(f"{number:.1g}")
