"""Rounding never decides an answer: in a constant column, or on a bin's edge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_statistics
from support import D_LABELS, D, assert_p5

from fastgnb import GaussianNB, MixedNB

pytestmark = pytest.mark.filterwarnings("error")
every_smoothing = pytest.mark.parametrize(
    "smoothing", ["capped", "shared", "per_feature", "pooled"]
)
RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=300)
SIGNAL, SHARES = RNG.normal(4 * Y), RNG.random((300, 50))


def total_of_shares(dtype):
    shares = SHARES.astype(dtype)
    return (shares / shares.sum(axis=1, keepdims=True)).sum(axis=1)


CONSTANTS = {
    "at random": RNG.choice([0.3, 0.1 + 0.2], 300),
    "by class": np.where(Y, 0.3, 0.1 + 0.2),
    "large": np.where(Y, 0.3, 0.1 + 0.2) * -(2.0**50),
    "total": total_of_shares(np.float64),
    "float32 total": total_of_shares(np.float32),
}


@every_smoothing
@pytest.mark.parametrize("name", CONSTANTS)
def test_a_column_that_is_constant_but_for_rounding(smoothing, name):
    column = CONSTANTS[name]
    X = np.column_stack([SIGNAL.astype(column.dtype), column, column])
    assert len(set(column)) > 1
    model, alone = (GaussianNB(smoothing=smoothing).fit(each, Y) for each in (X, X[:, :1]))
    for rows in (X.astype(np.float32), X * [1, 2, 3]):
        assert_allclose(model.predict_proba(rows), alone.predict_proba(rows[:, :1]), atol=1e-6)
    assert model.score(X.astype(np.float32), Y) > 0.96
    assert model.feature_importances_.tolist() == [1, 0, 0]

    stream = GaussianNB(smoothing=smoothing)
    for row, label in zip(X, Y, strict=True):
        stream.learn_one(row, label).predict_one(row)
    halves = [GaussianNB(smoothing=smoothing).fit(X[own], Y[own]) for own in (Y == 0, Y == 1)]
    for each in (model, stream, halves[0].merge(halves[1])):
        assert_statistics(each, X, Y)


@pytest.mark.parametrize(
    "column", [CONSTANTS["float32 total"], np.where(Y, np.float32(0.3), np.float64(0.3))]
)
def test_float32_rounding_beside_float64_does_not_lower_the_cap(column):
    X = np.column_stack([SIGNAL, column])
    with pytest.warns(UserWarning, match=r"drowns out column\(s\) 1"):
        model = GaussianNB().fit(X, Y)
    assert model.epsilon_ == pytest.approx(1e-9 * SIGNAL.var())
    assert model.score(X.astype(np.float32) + np.array([0, 1e-4]), Y) > 0.96
    assert_statistics(model, X, Y)


@every_smoothing
@pytest.mark.parametrize("X", [D + 1e13, (D + 1e7).astype(np.float32)], ids=["float64", "float32"])
def test_a_real_spread_far_from_zero_still_counts(smoothing, X):
    assert_p5(GaussianNB(smoothing=smoothing).fit(X, D_LABELS), X[2:3] + 1)


@every_smoothing
@pytest.mark.parametrize(
    "column", [10**15 + 5 * Y, -(2**52) - Y, (16_000_000 + 2 * Y).astype(np.float32)]
)
def test_whole_numbers_that_differ_are_no_rounding(smoothing, column):
    model = GaussianNB(smoothing=smoothing).fit(column[:, None], Y)
    assert model.score(column[:, None], Y) == 1
    assert_statistics(model, column[:, None], Y)


@every_smoothing
def test_a_class_of_little_weight_keeps_its_value(smoothing):
    model = GaussianNB([0.5, 0.5], smoothing=smoothing).fit([[1], [2]], [0, 1], [1, 1e-40])
    assert model.predict([[1], [2]]).tolist() == [0, 1]


def test_a_constant_that_starts_to_vary():
    X = np.array([[0.3], [0.1 + 0.2], [0.3], [5]])
    model = GaussianNB(smoothing="pooled")
    for n, label in enumerate(y := [0, 1, 2, 2], 1):
        model.learn_one(X[n - 1], label).predict_one([1])
        assert_statistics(model, X[:n], y[:n])


@pytest.mark.parametrize("edge", [0.3, -0.7, 0.7, 19.99, 1.1e-30, 0.1 + 0.2, np.float32(0.7)])
@pytest.mark.parametrize("trained_as", [np.float32, np.float64])
def test_a_decimal_on_an_edge_is_in_the_lower_bin(edge, trained_as):
    decimal = float(f"{edge:.6g}")
    X = np.array([[decimal]] * 40 + [[decimal + abs(decimal) * 1e-6]] * 40)
    y, model = np.arange(80) // 40, MixedNB(bins={0: [edge]})
    model.fit(X.astype(trained_as), y).learn_one(X[0].astype(trained_as), 0)
    assert model.bin_count_[0].tolist() == [[41, 0], [0, 40]]
    assert model.bin_edges_[0].tolist() == [edge]
    for rows in (X, X.astype(np.float32)):
        assert_array_equal(model.predict(rows), y)
        assert model.predict_one(rows[0].tolist()) == model.predictor().predict(rows[0]) == 0


@pytest.mark.parametrize(
    "edges",
    [[3], [0], [0.5], [0.7], [1 / 3], [1_234_567_000], [1e100], [0.3, 0.300000001], [0.300000005]],
)
def test_other_values_just_over_an_edge_stay_above_it(edges):
    X = [[edges[0]], [np.nextafter(edges[0], np.inf)]]
    counts = MixedNB(bins={0: edges}).fit(X, [0, 1]).bin_count_[0]
    assert counts[:, :2].tolist() == [[1, 0], [0, 1]]
