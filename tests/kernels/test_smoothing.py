"""The capped smoothing: one wide column must not drown the others."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import assert_predictions, assert_statistics, shared_variance
from support import D_LABELS, D, assert_identical, assert_p5, assert_same_statistics, blobs

from fastgnb import GaussianNB

WIDE = np.hstack([D / 1000, [[-1e6], [1e6], [-1e6], [1e6]]])
may_drown = pytest.mark.filterwarnings("ignore:Smoothing drowns")


def test_a_wide_column_leaves_a_narrow_one_its_say():
    model = GaussianNB().fit(WIDE, D_LABELS)
    assert model.epsilon_ == pytest.approx(1.25e-6, rel=1e-12)
    assert_allclose(model.predict_proba([[0.005, 0]]), [[0.02777217, 0.97222783]], atol=1e-8)


@may_drown
def test_shared_smoothing_has_no_cap():
    model = GaussianNB(smoothing="shared").fit(WIDE, D_LABELS)
    assert model.epsilon_ == pytest.approx(1000, rel=1e-12)
    assert_allclose(model.predict_proba([[0.005, 0]]), 0.5, atol=1e-6)


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_ordinary_data_keeps_scikit_learns_model(name):
    X, y = getattr(pytest.importorskip("sklearn.datasets"), f"load_{name}")(return_X_y=True)
    model = GaussianNB().fit(X, y)
    assert_identical(model, GaussianNB(smoothing="shared").fit(X, y), X)
    assert model.epsilon_ == pytest.approx(1e-9 * X.var(axis=0).max(), rel=1e-12)


@may_drown
@pytest.mark.parametrize(("smoothing", "accuracy"), [("capped", 0.95), ("shared", 0.33)])
def test_iris_with_timestamps(smoothing, accuracy):
    X, y = pytest.importorskip("sklearn.datasets").load_iris(return_X_y=True)
    X = np.column_stack([X, np.random.default_rng(0).uniform(1.6e9, 1.7e9, len(X))])
    folds = np.arange(len(X)) % 5
    scores = [
        GaussianNB(smoothing=smoothing).fit(X[~test], y[~test]).score(X[test], y[test])
        for test in folds == np.arange(5)[:, None]
    ]
    assert np.mean(scores) == pytest.approx(accuracy, abs=0.02 if smoothing == "capped" else 0.1)


@may_drown
@given(st.lists(st.sampled_from([0, 1, 1, 1e4, 2e4]) | st.floats(1e-100, 1e100), min_size=1))
def test_the_cap_follows_the_lower_median_of_the_features_that_vary(deviations):
    X = np.outer([-1, 1, -1, 1], deviations)
    expected = shared_variance([(0, Fraction(value) ** 2) for value in deviations], "capped")
    epsilon = GaussianNB().fit(X, D_LABELS).epsilon_
    assert epsilon == pytest.approx(float(expected) * 1e-9, rel=1e-14, abs=0)


def test_constant_and_unseen_features_are_not_typical():
    X = np.hstack([WIDE, np.full((4, 5), 7.0), np.full((4, 5), np.nan)])
    model = GaussianNB(missing="ignore").fit(X, D_LABELS)
    assert model.epsilon_ == pytest.approx(1.25e-6, rel=1e-12)


def test_chunking_does_not_move_the_cap():
    X, y = blobs(60, 5, 3)
    X[40:, 0] *= 1e9
    stream = GaussianNB()
    for row, label in zip(X, y, strict=True):
        stream.learn_one(row, label)
    assert_statistics(stream, X, y)
    merged = GaussianNB().fit(X[:30], y[:30]).merge(GaussianNB().fit(X[30:], y[30:]))
    assert_same_statistics(merged, GaussianNB().fit(X, y))


@may_drown
@pytest.mark.parametrize("widest", [1e-140, 1, 1e149])
@pytest.mark.parametrize("typical", [1e-150, 1e-170, 1e-320])
def test_tiny_typical_features_keep_the_range_of_values(widest, typical):
    tiny = np.array([[0.0], [1], [0], [1]]) * typical
    X = np.hstack([D * widest, tiny, tiny, tiny])
    model = GaussianNB().fit(X, D_LABELS)
    assert model.epsilon_ == pytest.approx(1e-289, rel=1e-12, abs=0)
    assert_p5(model, [[5 * widest, 0, 0, 0]])
    assert_predictions(model, X)
