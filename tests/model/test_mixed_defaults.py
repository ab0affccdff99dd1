"""MixedNB's defaults: pooled variances, and made-up rows in proportion to the classes."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_statistics
from support import assert_identical, blobs

from fastgnb import GaussianNB, MixedNB

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("model", "epsilon"),
    [
        (MixedNB(), 0.5),
        (MixedNB(var_smoothing=0.2), 1),
        (MixedNB(smoothing="shared"), 14e-9),
        (GaussianNB(smoothing="pooled"), 5e-9),
        (GaussianNB(smoothing="pooled", var_smoothing=None), 0.5),
    ],
    ids=repr,
)
def test_worked_example(model, epsilon):
    model.fit([[0], [2], [4], [10]], list("AABB"))
    assert_allclose(model.epsilon_, epsilon, 1e-14)
    assert_allclose(model.var_[:, 0], [1 + epsilon, 9 + epsilon], 1e-14)


@pytest.mark.parametrize("n_classes", [2, 9, 70])
def test_pooled_variances_against_the_reference(n_classes):
    X, y = blobs(2 * n_classes + 20, 3, n_classes)
    weights = np.random.default_rng(0).choice([0.5, 1, 30], len(y))
    X[::5, 0], X[:, 1], X[:, 2] = np.nan, y % 3, X[:, 2] + 1e12
    model = MixedNB(ddof=n_classes % 2).fit(X[:n_classes], y[:n_classes], weights[:n_classes])
    for row in zip(X[n_classes:], y[n_classes:], weights[n_classes:], strict=True):
        model.learn_one(*row).predict_one(row[0])
    assert_statistics(model, X, y, weights)
    assert_identical(model, pickle.loads(pickle.dumps(model)), X)


def test_units_do_not_matter():
    X, y = blobs(300, 5)
    X[:, 3], X[:, 4] = y == 1, 7
    queries, scales = X + 0.25, [5e4, 1e-90, 1e90, 1e-3, 3]
    expected = MixedNB().fit(X, y).predict_log_proba(queries)
    scaled = MixedNB().fit((X + 3) * scales, y).predict_log_proba((queries + 3) * scales)
    assert_allclose(scaled, expected, 1e-7, 1e-9)


def test_a_flag_that_a_rare_class_never_had():
    rng = np.random.default_rng(0)
    y = np.arange(10_000) < 100
    X = np.column_stack([rng.normal(4 * y), ~y & (rng.random(len(y)) < 0.01)])
    assert MixedNB().fit(X, y).score(X, y) > 0.96


@pytest.mark.parametrize("noise", [0, 1e-16])
def test_a_feature_that_is_constant_in_each_class(noise):
    rng = np.random.default_rng(0)
    y = np.concatenate([np.arange(30), np.zeros(300, int)])
    X = np.column_stack([y // 2 / 10 + noise * rng.normal(size=len(y)), y % 2])
    model = MixedNB().fit(X, y)
    assert_allclose(model.var_, np.tile(1e-9 * X.var(axis=0), (30, 1)), 1e-9)
    assert_array_equal(model.predict(X.astype(np.float32)), y)


def test_one_row_for_each_class():
    model = MixedNB().learn_one([1, 5, "x"], "a")
    assert model.predict_proba_one([2, 6, "x"]) == {"a": 1}
    model.learn_one([9, 5, "y"], "b")
    assert [model.predict_one([x, 6, None]) for x in (4, 6)] == ["a", "b"]


def test_a_rare_level_stays_near_the_priors():
    rows, y = [["a"], ["a"], ["b"], ["b"], ["rare"]], [1, 0, 1, 0, 0]
    model = MixedNB().fit(rows, y, [200, 9800, 50, 9950, 3])
    assert model.predict_proba_one(["rare"])[1] == pytest.approx(0.4 * 250 / 20_003)


def test_equal_classes_get_laplaces_rule():
    rows, y = [[level] for level in "rrgggb"], list("AAABBB")
    expected = MixedNB(alpha=3, level_smoothing="laplace").fit(rows, y).predict_proba(rows)
    assert_allclose(MixedNB(alpha=3).fit(rows, y).predict_proba(rows), expected, 1e-14)


def test_a_class_without_rows_gets_no_made_up_ones():
    model = MixedNB().partial_fit([[level] for level in "rrrggb"], list("AAAABB"), list("ABCD"))
    assert_allclose(model.predict_proba([["r"]]), [[13 / 15, 2 / 15, 0, 0]], 1e-14)


def test_a_class_without_values_keeps_its_prior():
    model = MixedNB().fit([[level] for level in [*"rrrggb", None, None]], list("AAAABBCC"))
    assert_allclose(model.predict_proba([["r"], ["g"], ["b"]])[:, 2], 0.25, 1e-14)


@pytest.mark.parametrize(("weight", "alpha"), [(1e300, 1e290), (1e-300, 1e-300)])
def test_the_extremes_of_weights_and_alpha(weight, alpha):
    rows, y = [[level] for level in "rrrggb"], list("AAAABB")
    expected = MixedNB(alpha=alpha / weight).fit(rows, y).predict_log_proba(rows)
    model = MixedNB(alpha=alpha).fit(rows, y, [weight] * 6)
    assert_allclose(model.predict_log_proba(rows), expected, 1e-9, 1e-9)
