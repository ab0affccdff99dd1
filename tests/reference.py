"""The model, slowly and obviously: exact fractions, and logarithms to 60 digits."""

import decimal
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np

CONTEXT = decimal.Context(prec=60, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
TWO_PI = 2 * Fraction("3.14159265358979323846264338327950288419716939937510")


def moments(values, weights):
    """Weight, mean and variance of the values that are not gaps."""
    pairs = [(Fraction(v), Fraction(w)) for v, w in zip(values, weights, strict=True) if v == v]
    total = sum(w for _, w in pairs)
    if total == 0:
        return 0, Fraction(0), Fraction(0)
    mean = sum(v * w for v, w in pairs) / total
    return total, mean, sum(w * (v - mean) ** 2 for v, w in pairs) / total


def shared_variance(overall, smoothing):
    """The variance that every feature's epsilon is a share of, from all their (mean, variance)."""
    variances = [variance for _, variance in overall]
    varying = sorted(v for mean, v in overall if v > min(abs(mean) / 2**21, Fraction(1, 4)) ** 2)
    if not varying or smoothing == "shared":
        return max(variances)
    typical = varying[(len(varying) - 1) // 2]
    return min(max(variances), max(250_000_000 * typical, Fraction(1, 10**280)))


def is_one_value(classes, is_float32):
    """Whether classes of these (weight, mean, variance) differ from a constant only by rounding."""
    total = sum(weight for weight, _, _ in classes)
    overall = sum(weight * mean for weight, mean, _ in classes) / total if total else 0
    share, largest_whole = (2**-23, 2**24) if is_float32 else (1e-14, 2**53)

    def error(size):
        return min(Fraction(share) * size, Fraction(1, 4) if size < largest_whole else size)

    return all(
        max(variance, (mean - overall) ** 2) <= error(abs(mean)) ** 2
        for weight, mean, variance in classes
        if weight
    )


def within_variance(classes, overall_variance):
    """What pooled smoothing takes a share of."""
    within = sum(weight * variance for weight, _, variance in classes)
    return within / sum(weight for weight, _, _ in classes) if within else overall_variance / 10**8


def assert_statistics(model, X, y, weights=None):
    """Hold a model's attributes against exact ones, within the documented bounds."""
    is_float32 = np.asarray(X).dtype == np.float32
    X, y = np.asarray(X, float), np.asarray(y)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    overall = [moments(column.tolist(), weights.tolist()) for column in X.T]
    masks = [y == label for label in model.classes_]
    own = [[moments(x[mask].tolist(), weights[mask].tolist()) for mask in masks] for x in X.T]
    for j, (weight, mean, _) in enumerate(overall):
        if is_one_value(own[j], is_float32):
            overall[j], own[j] = (weight, mean, 0), [(0, 0, 0)] * len(masks)
    shared = shared_variance([each[1:] for each in overall], model.smoothing)
    share = model.var_smoothing
    if share is None:
        share = 0.1 if model.smoothing == "pooled" else 1e-9
    assert model.classes_.tolist() == sorted(set(y.tolist()))
    for k, mask in enumerate(masks):
        count = sum(map(Fraction, weights[mask].tolist()))
        assert abs(Fraction(model.class_count_[k]) - count) <= count / 10**10
        for j, (overall_weight, overall_mean, overall_variance) in enumerate(overall):
            weight, mean, variance = own[j][k]
            if count > 0 and weight == 0:
                mean, variance = overall_mean, overall_variance
            slack = Fraction(2 * math.ulp(mean) + 1e-12 * math.sqrt(variance)) if variance else 0
            if overall_variance == 0 and len(set(X[:, j][X[:, j] == X[:, j]])) > 1:
                slack = Fraction(2 * math.ulp(mean))
            assert abs(Fraction(model.theta_[k, j]) - mean) <= slack, (k, j)
            if model.ddof and weight >= 2:
                variance *= weight / (weight - 1)
            spread = overall_variance if model.smoothing == "per_feature" else shared
            if model.smoothing == "pooled":
                spread = within_variance(own[j], Fraction(overall_variance))
            variance += Fraction(share) * spread if overall_weight else 0
            assert abs(Fraction(model.var_[k, j]) - variance) <= variance / 10**10, (k, j)


def as_decimal(x):
    return CONTEXT.divide(Decimal(x.numerator), Decimal(x.denominator))


def log(x):
    return Fraction(CONTEXT.ln(as_decimal(Fraction(x))))


def as_float(x):
    return float(as_decimal(x))


class Scores:
    """Exact predictions from a model's own attributes."""

    def __init__(self, model):
        self.n_classes = len(model.classes_)
        self.classes = {}
        for k in np.flatnonzero((model.class_count_ > 0) & (model.class_prior_ > 0)):
            gaussians = [
                (j, Fraction(mean), Fraction(variance), log(TWO_PI * Fraction(variance)) / 2)
                for j, (mean, variance) in enumerate(
                    zip(model.theta_[k], model.var_[k], strict=True)
                )
                if variance > 0
            ]
            self.classes[k] = log(model.class_prior_[k]), gaussians

    def terms(self, row, k):
        log_prior, gaussians = self.classes[k]
        yield log_prior
        for j, mean, variance, log_scale in gaussians:
            if row[j] == row[j]:
                yield -log_scale
                yield -((Fraction(row[j]) - mean) ** 2) / (2 * variance)

    def of(self, row):
        """Joint log probabilities, the sums of their terms' sizes, and log probabilities."""
        joint, sizes, posterior = np.full((3, self.n_classes), -np.inf)
        terms = {k: list(self.terms(row, k)) for k in self.classes}
        sums = {k: sum(terms[k]) for k in terms}
        best = max(sums.values())
        total = sum(
            Fraction(CONTEXT.exp(as_decimal(max(s - best, Fraction(-999))))) for s in sums.values()
        )
        for k in terms:
            joint[k] = as_float(sums[k])
            sizes[k] = as_float(sum(map(abs, terms[k])))
            posterior[k] = as_float(sums[k] - best - log(total))
        return joint, sizes, posterior


def assert_predictions(model, X, convert=np.asarray):
    """Hold all four predictions against exact ones, row by row and inside a batch."""
    scores = Scores(model)
    exact = np.array([scores.of(row) for row in np.asarray(X, float).tolist()])
    # 75 rows fill two tiles of every width, and leave a tail.
    batch = np.arange(max(75, len(X))) % len(X)
    for rows in [batch, *np.arange(len(X))[:, None]]:
        _assert_rows(model, convert(np.asarray(X)[rows]), *exact[rows].transpose(1, 0, 2))


def _assert_close(actual, expected, bound):
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.abs(actual - expected)
        assert np.all((actual == expected.astype(actual.dtype)) | (error <= bound)), (
            actual,
            expected,
        )
    assert np.array_equal(np.isinf(actual), np.abs(expected) > np.finfo(actual.dtype).max)


def _assert_rows(model, X, joint, sizes, log_proba):
    proba, exact = model.predict_proba(X), np.exp(log_proba)
    single = proba.dtype == np.float32
    _assert_close(proba, exact, 1e-5 if single else np.clip(1e-8 * exact, 1e-300, 1e-9))
    assert np.abs(proba.sum(axis=1, dtype=float) - 1).max() <= (1e-6 if single else 1e-12)
    bound = (1e-4 if single else 1e-9) * np.maximum(1, np.abs(log_proba))
    _assert_close(model.predict_log_proba(X), log_proba, bound)
    _assert_close(model.predict_joint_log_proba(X), joint, (1e-5 if single else 1e-12) * sizes)
    chosen = np.searchsorted(model.classes_, model.predict(X))
    assert np.all(log_proba[np.arange(len(chosen)), chosen] >= log_proba.max(axis=1) - 1e-9)
