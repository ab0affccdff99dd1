"""Every route through the kernels reads a value outside the bounds as the nearer bound."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scorers import EVIDENCE, JOINT, LABEL, LOG_PROBA, PROBA, Estimates

from fastgnb._core.blocks import DenseBlock
from fastgnb._core.scorer import Bins


def problem(n_rows, n_features, n_classes, **options):
    """A model with bounds, the same without, rows, and those rows clipped."""
    rng = np.random.default_rng(0)
    theta, var = rng.uniform(0.5, 1, (2, n_classes, n_features))
    # Whole quarters are the same in float32. Some bounds rule out 0, and some ends are open.
    bounds = np.sort(rng.choice([-2, -0.25, 0, 0.5, 3], (2, n_features)), axis=0)
    bounds[0, 1::4], bounds[1, 2::4] = -np.inf, np.inf
    X = rng.normal(0, 2, (n_rows, n_features)) * (rng.random((n_rows, n_features)) < 0.7)
    X[::3, 0] = 1e30
    if options.get("skip_gaps"):
        X[rng.random(X.shape) < 0.1] = np.nan
    models = (Estimates(theta, var, bounds=each, **options) for each in (bounds, None))
    return *models, X, np.clip(X, *bounds)


@pytest.mark.parametrize("skip_gaps", [False, True])
@pytest.mark.parametrize("shape", [(1, 5, 2), (3, 9, 3), (77, 3, 2), (77, 70, 5), (4200, 70, 40)])
def test_dense_rows_get_the_bits_of_clipped_ones(shape, skip_gaps):
    bounded, plain, X, clipped = problem(*shape, skip_gaps=skip_gaps)
    for convert in np.asarray, np.asfortranarray, np.float32:
        for mode in LABEL, PROBA, LOG_PROBA:
            assert_array_equal(bounded.run(mode, convert(X)), plain.run(mode, convert(clipped)))
    for mode in JOINT, EVIDENCE:
        assert_array_equal(bounded.run(mode, X), plain.run(mode, X))


@pytest.mark.parametrize("skip_gaps", [False, True])
def test_sparse_rows_against_exact_arithmetic(skip_gaps):
    sparse = pytest.importorskip("scipy.sparse")
    bounded, plain, X, clipped = problem(9, 12, 3, skip_gaps=skip_gaps)
    scores = reference.Scores(plain)
    exact = [scores.of(row)[2] for row in clipped.tolist()]
    for query in X, sparse.csr_array(X):
        assert_allclose(bounded.run(LOG_PROBA, query), exact, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("n_rows", [1, 3, 200])
def test_the_careful_path(n_rows):
    """The first two features' terms are huge, and cancel only at their bounds."""
    model = Estimates(
        [[0, 1, 0], [1, 0, 1]], np.ones((2, 3)), bounds=np.array([[0, 0, 0], [1e8, 1e8, 2.0]])
    )
    X = np.tile([3e8, 2e8, 7], (n_rows, 1))
    assert_allclose(model.run(PROBA, X)[:, 1], 1 / (1 + np.exp(-1.5)), rtol=1e-9)
    (parts,), (total,) = model.scorer.excesses(DenseBlock(X[:1]), np.array([0]), np.array([1]), 1)
    assert_allclose([*parts, total], [1e8 - 0.5, 0.5 - 1e8, 1.5, 1.5], rtol=1e-12)


@pytest.mark.parametrize("n_rows", [1, 3, 70])
@pytest.mark.parametrize("ends", [(1, 3), (0.5, 2.5), (2, 2), (-np.inf, 0), (7, 9)])
def test_bins(ends, n_rows):
    edges, costs = np.arange(5.0), np.arange(12.0).reshape(6, 2) ** 2 / 50
    model = Estimates(
        *np.ones((2, 2, 1)),
        levels=[costs],
        bins=Bins([0], [edges]),
        weights=np.zeros(1),
        bounds=np.array(ends, float)[:, None],
        skip_gaps=True,
    )
    for x in [np.nan, *np.arange(-1, 6, 0.5)]:
        odds = np.exp(-costs[np.searchsorted(edges, np.clip(x, *ends))] * (x == x))
        proba = model.run(PROBA, np.full((n_rows, 1), x))
        assert_allclose(proba, np.tile(odds / odds.sum(), (n_rows, 1)), rtol=1e-12)


@pytest.mark.parametrize("skip_gaps", [False, True])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_bounds_hide_no_value_that_is_not_allowed(bad, skip_gaps):
    sparse = pytest.importorskip("scipy.sparse")
    for shape in (1, 4, 2), (3, 4, 2), (70, 4, 2), (300, 20, 12):
        model, _, X, _ = problem(*shape, skip_gaps=skip_gaps)
        X[len(X) // 2, 3] = bad
        for query in X, sparse.csr_array(X):
            for mode in LABEL, PROBA:
                assert (model.run(mode, query) is not None) == (skip_gaps and bad != bad)
