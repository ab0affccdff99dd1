"""Calibrating each candidate smoothing on held-out rows, and choosing among them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._model.estimates import can_win
from fastgnb._model.model import Model
from fastgnb._model.predict import LOG_PROBA, predict_block
from fastgnb._model.review import usable
from fastgnb._model.settings import DEFAULT_VAR_SMOOTHING
from fastgnb._tuning.curve import LARGEST_DEFICIT, CurveFitter, HeldOut
from fastgnb._tuning.folds import Folds
from fastgnb._types import Array


class Smoothing(NamedTuple):
    smoothing: str
    var_smoothing: float


# Neighbours give similar curves, so each fit starts from the one before.
CANDIDATES = (
    *(Smoothing("capped", float(f"1e{power}")) for power in range(-12, 1)),
    *(Smoothing("per_feature", float(f"1e{power}")) for power in range(1, -4, -1)),
)
# Log-losses that differ by less are a tie, which goes to the smoothing nearest the default.
TIE = 1e-7


class Trial(NamedTuple):
    params: dict[str, Any]  # the estimator's smoothing, var_smoothing and calibration
    log_loss: float  # NaN if the candidate leaves a variance that float64 cannot hold


def search(folds: Folds, report: Callable[[str], None]) -> tuple[list[Trial], int]:
    """Each candidate's result, and the position of the best."""
    settings = folds.whole.settings
    # Without numbers, there is nothing to smooth.
    own = Smoothing(settings.smoothing, settings.var_smoothing)
    candidates = CANDIDATES if folds.whole.schema.n_numeric else (own,)
    scorer = _Scorer(folds)

    trials, curve = [], None
    for i, candidate in enumerate(candidates, 1):
        if (deficits := scorer.deficits(candidate)) is None:
            trials.append(Trial(candidate._asdict() | {"calibration": None}, math.nan))
        else:
            curve = scorer.fitter.fit(deficits, curve, TIE / 10)
            trials.append(scorer.trial(candidate, deficits, curve))
        report(
            f"{i}/{len(candidates)}: smoothing={candidate.smoothing!r}, "
            f"var_smoothing={candidate.var_smoothing:g}, log-loss {trials[-1].log_loss:.5f}"
        )
    if curve is None:
        usable(_snapshot(folds.whole, own))
        raise ValueError("No smoothing gives variances that float64 can hold: rescale the data.")

    least = np.nanmin([trial.log_loss for trial in trials])
    best = min(
        (i for i, trial in enumerate(trials) if trial.log_loss <= least + TIE),
        key=lambda i: _distance_from_default(candidates[i]),
    )
    return trials, best


def _distance_from_default(candidate: Smoothing) -> float:
    return abs(math.log(candidate.var_smoothing / DEFAULT_VAR_SMOOTHING or 1))


def _snapshot(model: Model, candidate: Smoothing) -> Snapshot:
    model = model._replace(settings=model.settings._replace(**candidate._asdict()))
    return model.snapshot()


class _Scorer:
    """Scores the held-out rows whose class their split could predict. The rest tell nothing."""

    def __init__(self, folds: Folds) -> None:
        winners = np.array([can_win(_snapshot(model, CANDIDATES[0])) for model in folds.models])
        splits = np.repeat(np.arange(len(winners)), [len(test.numbers) for test in folds.tests])
        self._folds, self._can_predict = folds, np.count_nonzero(winners, axis=1) > 0
        is_scored = winners[splits, folds.classes] & (folds.weights > 0)
        if not is_scored.any():
            raise ValueError(
                "Too little data for cross-validation: no held-out row has a class that its split "
                "was trained on. Classes need at least two rows, in different folds."
            )
        self._scored = np.flatnonzero(is_scored[self._can_predict[splits]])
        self._can_win = winners.T.take(splits[is_scored], axis=1)
        self.fitter = CurveFitter(_held_out(folds, is_scored, self._can_win))

    def deficits(self, candidate: Smoothing) -> Array | None:
        """How far each joint is below the best, by class and row; 0 if the class cannot win."""
        folds, parts = self._folds, []
        for split in np.flatnonzero(self._can_predict):
            snapshot = _snapshot(folds.models[split], candidate)
            if not snapshot.scorer.is_usable:
                return None
            # The joints themselves may be too large to keep their differences.
            labels = snapshot.classes.indices
            parts.append(predict_block(snapshot, folds.tests[split], LOG_PROBA, labels).T)
        deficits = np.concatenate(parts, axis=1).take(self._scored, axis=1)
        np.subtract(deficits.max(axis=0), deficits, out=deficits)
        np.minimum(deficits, LARGEST_DEFICIT, out=deficits)
        deficits *= self._can_win
        return deficits

    def trial(self, candidate: Smoothing, deficits: Array, curve: Array) -> Trial:
        scale, power, bias = self.fitter.curve(curve)
        by_label = dict(zip(self._folds.whole.classes.labels, bias.tolist(), strict=True))
        calibration = {"scale": scale, "power": power, "bias": by_label}
        params = candidate._asdict() | {"calibration": calibration}
        return Trial(params, self.fitter.log_loss(deficits, curve))


def _held_out(folds: Folds, is_scored: Array, can_win: Array) -> HeldOut:
    n_classes, classes, weights = len(can_win), folds.classes[is_scored], folds.weights[is_scored]
    priors = _snapshot(folds.whole, CANDIDATES[0]).scorer.priors.prior
    if folds.whole.settings.priors is not None:
        # The probabilities are for a population with these priors, so the rows must stand for it.
        weights = weights / np.bincount(classes, weights)[classes] * priors[classes]
    # A row counts once, however many splits hold it out. Weights are frequencies, but those
    # that were scaled down, as to a sum of 1, do not make the rows fewer.
    _, firsts = np.unique(folds.rows[is_scored], return_index=True)
    counts = np.maximum(
        np.bincount(classes[firsts], folds.frequencies[is_scored][firsts], n_classes),
        np.bincount(classes[firsts], minlength=n_classes),
    )
    return HeldOut(classes, weights / weights.sum(), can_win, counts, priors)
