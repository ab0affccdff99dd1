"""Each order in which the kernels sum rows, which the shape decides, against two plain passes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastgnb._core.blocks import DenseBlock, Labels
from fastgnb._core.statistics import MEAN, MEAN_LOW, VARIANCE, WEIGHT, Moments

SHAPES = {
    **{f"window by class, {n} features": (1500, n, 3) for n in (3, 7, 10, 16, 21)},
    "row by row": (3000, 9, 50),
    "class by class": (1300, 261, 4),
}
OFFSET = 1e9
pytestmark = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def labelled(shape):
    rng = np.random.default_rng(0)
    return rng, rng.normal(OFFSET, 1, shape[:2]), rng.integers(shape[2], size=shape[0], dtype="i4")


def learnt(X, y, weights=None, skip_gaps=False):
    """The moments' planes, or None if they show a value that is not allowed."""
    moments, classes = Moments(y.max() + 1, X.shape[1]), np.arange(y.max() + 1)
    is_fine = moments.learn(DenseBlock(X), Labels(classes, classes, y, weights), skip_gaps, 1)
    return moments.planes if is_fine and moments.in_range() else None


@pytest.mark.parametrize("layout", "CF")
@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_moments(shape, layout, has_gaps, is_weighted):
    rng, X, y = labelled(shape)
    weights = rng.integers(3, size=len(y)) * 10 ** rng.uniform(-3, 3, len(y))
    weights = weights if is_weighted else np.ones(len(y))
    X[weights == 0] = 1e300
    if has_gaps:
        X[rng.random(X.shape) < np.linspace(0, 0.6, X.shape[1])] = np.nan
        X[:, 1] = np.nan
    planes = learnt(np.asarray(X, order=layout), y, weights if is_weighted else None, has_gaps)
    for k in range(shape[2]):
        own = (y == k) & (weights > 0)
        present = weights[own, None] * ~np.isnan(X[own])
        shares = present / np.maximum(present.sum(axis=0), 1e-300)
        values = np.nan_to_num(X[own] - OFFSET)
        mean = (shares * values).sum(axis=0)
        found = planes[k, MEAN] - OFFSET * present.any(axis=0) + planes[k, MEAN_LOW]
        assert_allclose(planes[k, WEIGHT], present.sum(axis=0), rtol=1e-12)
        assert_allclose(found, mean, atol=1e-12)
        assert_allclose(planes[k, VARIANCE], (shares * (values - mean) ** 2).sum(axis=0), 1e-10)


def test_only_constant_data_has_no_variance(shape):
    rng, X, y = labelled(shape)
    weights = rng.integers(2, size=len(y)).astype(float)
    X[weights > 0, 0], X[:, 2] = 0.1, 1e-200 * rng.random(len(y))
    planes = learnt(X, y, weights)
    assert_array_equal(planes[:, [MEAN, VARIANCE], 0], [[0.1, 0]] * shape[2])
    assert (planes[:, VARIANCE, 2] > 0).all()


@pytest.mark.parametrize(("value", "skip_gaps"), [(np.nan, False), (np.inf, False), (np.inf, True)])
def test_a_bad_value_shows_in_a_row_without_weight(shape, value, skip_gaps):
    _, X, y = labelled(shape)
    for row in (0, 700, -1):
        spoilt, weights = X.copy(), np.ones(len(y))
        spoilt[row, -1], weights[row] = value, 0
        assert learnt(spoilt, y, weights, skip_gaps) is None


def test_the_layout_changes_no_bit(shape):
    rng, X, y = labelled(shape)
    weights = rng.integers(3, size=len(y)) * rng.random(len(y))
    assert_array_equal(learnt(X, y, weights), learnt(np.asfortranarray(X), y, weights))
