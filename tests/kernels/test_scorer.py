"""Levels, calibration, gaps and the evidence in the kernels, against exact arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scorers import EVIDENCE, LABEL, LOG_PROBA, MODES, PROBA, Estimates, assert_exact

from fastgnb._core.scorer import Bins

CURVES = [(1, 1), (30, 8), (1e-300, 0.01), (5e-324, 1e-3), (1e-6, 40), (1e300, 1e299), (1e9, 1e-9)]


@st.composite
def problems(draw, least_features=0):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_classes, n_features = draw(st.integers(1, 11)), draw(st.integers(least_features, 10))
    theta, var = (
        rng.normal(size=(n_classes, n_features)),
        rng.uniform(0.5, 2, (n_classes, n_features)),
    )
    unseen = rng.random(theta.shape) < draw(st.sampled_from([0, 0.6]))
    theta[unseen], var[unseen] = 0, 1e-11
    theta[:, :1] += draw(st.sampled_from([0, 0, 1e3, 1e9]))
    prior = rng.random(n_classes) * np.append(1, rng.random(n_classes - 1) < 0.8)
    sizes = rng.integers(5, size=draw(st.sampled_from([0, 1, 3, 70])))
    calibration = draw(st.none() | st.sampled_from(CURVES))
    skip_gaps = draw(st.booleans())
    model = Estimates(
        theta,
        var,
        prior / prior.sum(),
        levels=[rng.exponential(size=(size, n_classes)) for size in sizes],
        calibration=calibration and (*calibration, rng.normal(size=n_classes)),
        skip_gaps=skip_gaps,
    )
    X = theta[rng.integers(n_classes, size=4)] + rng.normal(size=(4, n_features))
    X[rng.random(X.shape) < draw(st.sampled_from([0, 0.8]))] = 0
    X[1] *= draw(st.sampled_from([1, 1e3]))
    X[2:][rng.random(X[2:].shape) < 0.4 * skip_gaps] = np.nan
    codes = rng.choice([-(2**31), -1, 0, 0, 1, 1, 2, 3, 4, 2**31 - 1], (4, len(sizes)))
    return model, X, codes


@given(problems(), st.sampled_from([np.float64, np.float32]))
def test_dense(problem, dtype):
    model, X, codes = problem
    assert_exact(model, X.astype(dtype), codes)


@given(problems(least_features=1))
def test_sparse(problem):
    assert_exact(*problem, pytest.importorskip("scipy.sparse").csr_array)


@pytest.mark.parametrize("n_features", [65, 513, 1100])
def test_a_gap_in_the_last_of_many_features(n_features):
    rng = np.random.default_rng(0)
    model = Estimates(*rng.uniform(1, 1.2, (2, 2, n_features)), skip_gaps=True)
    X = rng.normal(size=(2, n_features))
    X[1, -1] = np.nan
    assert_exact(model, X)


def test_a_million_levels_and_hundreds_of_classes():
    rng = np.random.default_rng(0)
    for n_levels, n_classes in [(10**6, 2), (50, 301)]:
        costs, codes = rng.random((n_levels, n_classes)), rng.integers(n_levels, size=(1000, 1))
        model = Estimates(*np.ones((2, n_classes, 0)), levels=[costs])
        odds = np.exp(-costs[codes[:, 0]])
        proba = model.run(PROBA, np.empty((1000, 0)), codes)
        assert_allclose(proba, odds / odds.sum(axis=1, keepdims=True), rtol=1e-12)


@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize("curve", CURVES[:5])
def test_gaps_that_overflow(curve, n_rows):
    model = Estimates(
        [[0], [1], [2]], [[1], [2], [3]], [0.5, 0.5, 0], calibration=(*curve, [0.1, 0, 9])
    )
    X = np.full((n_rows, 1), 1e200)
    assert np.isfinite(model.run(LOG_PROBA, X)[:, :2]).all()
    proba = model.run(PROBA, X)
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(proba[:, 2], 0)
    assert_array_equal(proba.argmax(axis=1), 1)
    assert_array_equal(model.run(LABEL, X), 1)
    assert_array_equal(model.run(EVIDENCE, X), -np.inf)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("skip_gaps", [False, True])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_allowed(bad, skip_gaps, mode):
    sparse = pytest.importorskip("scipy.sparse")
    # The last feature makes no difference to the posterior.
    model = Estimates([[0, 1, 5], [1, 0, 5]], np.ones((2, 3)), skip_gaps=skip_gaps)
    for n_rows in 1, 200:
        for column in 0, 2:
            X = np.zeros((n_rows, 3))
            X[n_rows // 2, column] = bad
            for query in X, sparse.csr_array(X):
                assert (model.run(mode, query) is not None) == (skip_gaps and bad != bad)


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize(("n_classes", "n_features"), [(3, 2), (70, 100), (9, 601), (5, 2100)])
def test_each_number_of_rows_that_tiles_can_leave_over(n_classes, n_features, has_gaps):
    rng = np.random.default_rng(0)
    theta, spread = rng.normal(size=(2, n_classes, n_features)) / np.sqrt(n_features)
    model = Estimates(theta, np.exp(spread), skip_gaps=has_gaps)
    X = rng.normal(size=(65, n_features))
    X[1::5, -1] = np.nan if has_gaps else 0
    terms = (X[:, None] - theta) ** 2 / model.var_ + spread
    log_odds = -0.5 * np.nansum(terms - terms[:, :1], axis=2)
    expected = np.exp(log_odds) / np.exp(log_odds).sum(axis=1, keepdims=True)
    for n_rows in range(1, len(X)):
        assert_allclose(model.run(PROBA, X[:n_rows]), expected[:n_rows], rtol=1e-9)
        bad = X[:n_rows].copy()
        bad[-1, 0] = np.inf
        assert model.run(PROBA, bad) is None


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("n_classes", "n_features"), [(1, 3), (2, 3), (2, 70), (5, 8), (67, 2)])
def test_each_number_of_rows_that_bands_can_leave_over(n_classes, n_features, dtype):
    """With a categorical and a binned feature. No result may be written past the last row."""
    rng = np.random.default_rng(0)
    theta, edges = rng.normal(size=(n_classes, n_features)) / 4, np.array([-1, 0, 0.5])
    levels, weights = rng.random((2, 4, n_classes)), np.arange(n_features) != 1
    bins = Bins([1], [edges])
    model = Estimates(theta, np.ones_like(theta), levels=list(levels), weights=weights, bins=bins)
    X, codes = rng.normal(size=(340, n_features)).astype(dtype), rng.integers(4, size=(340, 1))
    costs = (X[:, None] - theta) ** 2 @ weights / 2
    costs += levels[0][codes[:, 0]] + levels[1][np.searchsorted(edges, X[:, 1])]
    expected = np.exp(-costs) / np.exp(-costs).sum(axis=1, keepdims=True)
    for n_rows in range(1, len(X)):
        out = np.full((n_rows + 8, n_classes), -1, dtype)
        model.run(PROBA, X[:n_rows], codes[:n_rows], out=out[:n_rows])
        assert np.abs(out[:n_rows] - expected[:n_rows]).max() < (
            1e-9 if dtype is np.float64 else 1e-5
        )
        assert (out[n_rows:] == -1).all()


def test_identical_bits_when_threads_share_out_the_classes_of_bands():
    rng = np.random.default_rng(0)
    theta, levels = rng.normal(size=(20, 5)), [rng.random((3, 20))]
    bins, weights = Bins([0], [np.array([0, 1.0])]), np.arange(5) / 4
    model = Estimates(
        theta, 1 + theta**2, levels=levels, bins=bins, weights=weights, skip_gaps=True
    )
    X = rng.normal(size=(40_007, 5))
    X[::501, :2] = np.nan
    assert_array_equal(model.run(PROBA, X, n_threads=100), model.run(PROBA, X))
