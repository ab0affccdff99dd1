"""Data whose costs are large enough to come near the careful path, or to need it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scorers import PROBA, Estimates, assert_exact


def rare_ones(rng, n_rows, n_features=200):
    return (rng.random((n_rows, n_features)) < 0.02).astype(float)


def test_far_rows_among_ordinary_ones():
    model = Estimates([[1, 0], [5, 0], [3, 0]], [[1, 1], [1, 1], [1, 0.5]])
    assert_exact(model, np.array([[5, 1e9], [5, 1]]))


@pytest.mark.parametrize("n_features", [14_000, 200_000])
def test_wide_rows(n_features):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2, 2, n_features)) / np.sqrt(n_features)
    model, X = Estimates(noise[0], 1 + noise[1]), rng.standard_normal((41, n_features), "f4")
    X = X.astype(float)
    # The difference of two classes' terms is small, so NumPy's sum of them is good to 1e-13.
    terms = [
        (X - mean) ** 2 / var + np.log(var)
        for mean, var in zip(model.theta_, model.var_, strict=True)
    ]
    expected = 1 / (1 + np.exp(0.5 * (terms[0] - terms[1]).sum(axis=1)))
    assert_allclose(model.run(PROBA, X)[:, 0], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("form", ["dense", "sparse"])
@pytest.mark.parametrize("rows_per_class", [1, 20])
def test_rare_binary_features(rows_per_class, form):
    convert = np.asarray if form == "dense" else pytest.importorskip("scipy.sparse").csr_array
    rng = np.random.default_rng(0)
    y = np.arange(19 * rows_per_class) % 19
    model, X = Estimates.of(rare_ones(rng, len(y)), y), rare_ones(rng, 4)
    assert_exact(model, X, convert=convert)


def test_sparse_rows_beside_a_timestamp():
    sparse = pytest.importorskip("scipy.sparse")
    rng = np.random.default_rng(0)
    theta, X = rare_ones(rng, 9, 50), rare_ones(rng, 200, 50)
    theta[:, 7], X[:, 7] = 1.7e9 + rng.random(9), 1.7e9 + rng.random(200)
    model = Estimates(theta, np.full(theta.shape, 1e-10))
    X[1, 7] = 0
    for convert in np.asarray, sparse.csr_array:
        assert_exact(model, X[:3], convert=convert)
