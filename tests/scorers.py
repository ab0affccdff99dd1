"""Scorers made straight from their estimates, and their exact results."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import reference
from reference import CONTEXT, as_decimal, as_float, log

from fastgnb._core.blocks import DenseBlock, SparseBlock
from fastgnb._core.scorer import MODES, Calibration, Densities, LevelCosts, Priors, Scorer

LABEL, PROBA, LOG_PROBA, JOINT, EVIDENCE = MODES


class Estimates:
    """A model given by its arrays.

    `levels` has a table of costs for each categorical feature, and then for each one of `bins`.
    """

    def __init__(
        self,
        theta,
        var,
        prior=None,
        *,
        levels=(),
        calibration=None,
        skip_gaps=False,
        weights=None,
        bounds=None,
        bins=None,
    ):
        self.theta_, self.var_ = np.array(theta, float), np.array(var, float)
        n_classes = len(self.theta_)
        self.classes_, self.class_count_ = np.arange(n_classes), np.ones(n_classes)
        self.class_prior_ = self.class_count_ / n_classes if prior is None else np.array(prior)
        self.levels, self.calibration = levels, calibration
        self.weights, self.bounds = weights, bounds
        densities = Densities(*self.theta_.shape)
        densities.mean[:], densities.variance[:] = self.theta_, self.var_
        levels = [np.vstack([np.zeros(n_classes), table]) for table in levels]  # a gap is free
        starts = np.cumsum([0, *map(len, levels)])
        self.scorer = Scorer(
            Priors(self.class_count_, self.class_prior_),
            densities,
            LevelCosts(starts, np.vstack(levels), bins) if levels else None,
            Calibration(*calibration) if calibration else None,
            skip_gaps,
            weights,
            bounds,
        )

    @classmethod
    def of(cls, X, y, **options):
        """The textbook's estimates, with scikit-learn's smoothing."""
        X = np.asarray(X, float)
        parts = [X[y == k] for k in range(y.max() + 1)]
        var = np.array([part.var(axis=0) for part in parts]) + 1e-9 * X.var(axis=0).max()
        return cls([part.mean(axis=0) for part in parts], var, np.bincount(y) / len(y), **options)

    def run(self, mode, X, codes=None, n_threads=1, out=None):
        """The results, or None if X is refused. `codes` has a row for each row of X."""
        if out is None:
            out = self.scorer.new_output(X.shape[0], mode, X.dtype == np.float32, self.classes_)
        accepted = self.scorer.predict(*_block(X, codes), mode, out, self.classes_, n_threads)
        return out if accepted else None


def _block(X, codes):
    codes = None if codes is None else np.ascontiguousarray(codes.T, np.int32)
    if isinstance(X, np.ndarray):
        return DenseBlock(X), codes
    indices = X.indptr.astype(np.intp), X.indices.astype(np.intp)
    return SparseBlock(*indices, X.data.astype(float), X.shape[1]), codes


def _log_sum_exp(values):
    best = max(values)
    terms = (CONTEXT.exp(as_decimal(max(value - best, Fraction(-999)))) for value in values)
    return best + log(sum(map(Fraction, terms)))


def _log1p(x):
    return x if x < Decimal("1e-30") else log(1 + x)


def exact_results(model, scores, row, codes):
    """One row's joint, the sizes of its terms, its log probabilities, and its evidence."""
    terms = {k: list(scores.terms(row, k)) for k in scores.classes}
    for table, code in zip(model.levels, codes, strict=True):
        for k in terms if 0 <= code < len(table) else ():
            terms[k].append(-Fraction(table[code, k]))
    sums = odds = {k: sum(terms[k]) for k in terms}
    if model.calibration:
        scale, power, bias = model.calibration
        best = max(sums.values())
        odds = {
            k: Fraction(bias[k]) - Fraction(power) * _log1p((best - sums[k]) / Fraction(scale))
            for k in sums
        }
    results, total = np.full((4, len(model.classes_)), -np.inf), _log_sum_exp(odds.values())
    for k in terms:
        results[:3, k] = [as_float(x) for x in (sums[k], sum(map(abs, terms[k])), odds[k] - total)]
    results[3] = as_float(_log_sum_exp(sums.values()))
    return results


def assert_exact(model, X, codes=None, convert=np.asarray, n_batch=139):
    """Hold every mode against exact results, row by row and inside a batch."""
    X, scores = np.asarray(X), reference.Scores(model)
    rows = zip(X.tolist(), [()] * len(X) if codes is None else codes.tolist(), strict=True)
    exact = np.array([exact_results(model, scores, *row) for row in rows])
    for chosen in [np.arange(n_batch) % len(X), *np.arange(len(X))[:, None]]:
        query = convert(X[chosen]), None if codes is None else codes[chosen]
        _assert_modes(model, query, *exact[chosen].transpose(1, 0, 2))


def _assert_within(actual, expected, bound):
    with np.errstate(over="ignore", invalid="ignore"):
        good = (actual == expected.astype(actual.dtype)) | (np.abs(actual - expected) <= bound)
    assert good.all(), (actual[~good], expected[~good])


def _assert_modes(model, query, joint, sizes, log_proba, evidence):
    proba, exact = model.run(PROBA, *query), np.exp(log_proba)
    single = proba.dtype == np.float32
    _assert_within(proba, exact, 1e-5 if single else np.clip(1e-8 * exact, 1e-300, 1e-9))
    assert np.abs(proba.sum(axis=1, dtype=float) - 1).max() <= (1e-6 if single else 1e-12)
    bound = (1e-4 if single else 1e-9) * np.maximum(1, np.abs(np.nan_to_num(log_proba)))
    _assert_within(model.run(LOG_PROBA, *query), log_proba, bound)
    share, rows = 1e-5 if single else 1e-12, np.arange(len(joint))
    _assert_within(model.run(JOINT, *query), joint, share * np.nan_to_num(sizes))
    bound = share * np.nan_to_num(1 + sizes[rows, joint.argmax(axis=1)])
    _assert_within(model.run(EVIDENCE, *query), evidence[:, 0], bound)
    assert np.all(log_proba[rows, model.run(LABEL, *query)] >= log_proba.max(axis=1) - 1e-9)
