"""The screens: float64's labels, probabilities within their bound, and their use."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scorers import LABEL, PROBA, Estimates, assert_exact

from fastgnb._core.dispatch import lanes

needs_vectors = pytest.mark.skipif(lanes == 1, reason="float32 is no quicker without vectors")

# Calls this long try the int16 screen on their middle rows.
INT16_ROWS = 4096


def classes_apart(rng, distance, n_features=40, n_classes=21, n_rows=300):
    """Means, variances and rows, for classes that lie about `distance` deviations apart."""
    shape = n_classes, n_features
    theta = distance * rng.normal(size=shape) / np.sqrt(n_features)
    var = np.exp(min(distance, 3) * rng.normal(size=shape) / np.sqrt(n_features))
    y = rng.integers(n_classes, size=n_rows)
    return theta, var, theta[y] + np.sqrt(var[y]) * rng.normal(size=(n_rows, n_features))


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_features = draw(st.integers(2, 70) | st.sampled_from([128, 129, 257, 700]))
    distance = draw(st.sampled_from([1e-6, 0.3, 3, 10, 300, 1e5]))
    theta, var, X = classes_apart(rng, distance, n_features, draw(st.integers(8, 35)))
    prior = rng.random(len(theta))
    if draw(st.booleans()):  # twins, near twins, and a class that cannot win
        theta[1:4], var[1:4], prior[1:4] = theta[0], var[0], [prior[0], prior[0], 0]
        theta[2] += 1e-6 * rng.normal(size=n_features)
    if draw(st.booleans()):  # a constant column, and one that is constant in a class
        theta[:, 0] = X[:, 0] = theta[5, 1] = X[::7, 1] = 0.5
        var[:, 0] = var[5, 1] = 1e-9
    X[::50] *= draw(st.sampled_from([1, 30, 1e6]))
    offset, scale = draw(st.sampled_from([0, 0, 1e4])), 10 ** rng.uniform(-20, 20, n_features)
    skip_gaps = draw(st.booleans())
    X[3::40, -1] = np.nan if skip_gaps else 0
    curves = [(1, 1), (30, 8), (1e-9, 0.1), (1e6, 1e7), (1e-200, 0.006)]
    curve = draw(st.none() | st.sampled_from(curves))
    model = Estimates(
        (theta + offset) * scale,
        var * scale**2,
        prior / prior.sum(),
        calibration=curve and (*curve, rng.normal(size=len(theta))),
        skip_gaps=skip_gaps,
    )
    return model, np.asarray((X + offset) * scale, order=draw(st.sampled_from("CF")))


@given(problems())
def test_labels_are_those_of_small_calls(problem):
    model, X = problem
    small_calls = [model.run(LABEL, part) for part in np.array_split(X, 4)]
    assert_array_equal(model.run(LABEL, X), np.concatenate(small_calls))


@given(problems())
def test_probabilities_are_those_of_float64(problem):
    model, X = problem
    X = X.astype(np.float32)
    proba = model.run(PROBA, X)
    assert_allclose(proba, model.run(PROBA, X.astype(float)), rtol=0, atol=1e-5)
    assert_allclose(proba.sum(axis=1, dtype=float), 1, rtol=0, atol=1e-6)
    assert_array_equal(proba[np.arange(len(X)), model.run(LABEL, X)], proba.max(axis=1))


def assert_right_in_int16(model, X, easy_row):
    """Compare with float64, with X's rows spread thinly among others that keep the screen on."""
    tall = np.tile(easy_row, (max(INT16_ROWS, 48 * len(X)), 1))
    places = 16 * np.arange(len(X)) + np.arange(len(X)) % 16
    tall[places] = X
    unscreened = [model.run(LABEL, X[i : i + 100]) for i in range(0, len(X), 100)]
    assert_array_equal(model.run(LABEL, tall)[places], np.concatenate(unscreened))
    tall = tall.astype(np.float32)
    expected = model.run(PROBA, tall[places].astype(float))
    assert_allclose(model.run(PROBA, tall)[places], expected, rtol=0, atol=1e-5)


def onto_boundary(theta, var, X, margins):
    """Move the rows along the line between the first two means, to these differences in cost."""
    step = theta[1] - theta[0]
    low, high = np.full((2, len(X), 1), [[[-1.0]], [[1.0]]])
    for _ in range(60):
        middle = (low + high) / 2
        costs = [((X + middle * step - theta[k]) ** 2 / var[k] + np.log(var[k])) for k in (0, 1)]
        is_past = ((costs[0] - costs[1]).sum(axis=1) / 2 > margins)[:, None]
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return X + low * step


@pytest.mark.parametrize("n_features", [2, 8, 16, 63, 64, 65, 200])
@pytest.mark.parametrize("noise", ["normal", "heavy tails", "outliers", "none"])
@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("curve", [None, (30, 8)])
def test_near_ties_in_int16(curve, offset, noise, n_features):
    rng = np.random.default_rng(n_features)
    theta, var, _ = classes_apart(rng, 30, n_features, 40)
    theta[1] = theta[0] + 3 * rng.normal(size=n_features) / np.sqrt(n_features)
    var[1] = var[0] * rng.uniform(0.98, 1.02, n_features)
    shape = 120, n_features
    X = (theta[0] + theta[1]) / 2 + {
        "normal": rng.normal(size=shape),
        "heavy tails": rng.standard_t(1.5, shape),
        "outliers": 10 ** rng.uniform(0, 4, shape) * (rng.random(shape) < 1 / n_features),
        "none": np.zeros(shape),
    }[noise]
    margins = rng.choice([-1, 1], len(X)) * 10 ** rng.uniform(-7, 1.3, len(X))
    X = onto_boundary(theta, var, X, margins)
    model = Estimates(theta + offset, var, calibration=curve and (*curve, np.zeros(len(theta))))
    assert_right_in_int16(model, X + offset, theta[9] + offset)


@pytest.mark.parametrize("n_active", [1, 2, 5, 64, 128])
def test_largest_int16_sums(n_active):
    """Rows parallel to a class's coefficients reach the limit that keeps sums from overflowing."""
    theta, var = np.zeros((16, 128)), np.ones((16, 128))
    theta[:, :n_active] = np.linspace(-60, 60, 16)[:, None]
    theta[7:9, :n_active] = [[-1], [1]]
    X = np.zeros((200, 128))
    X[:, :n_active] = np.outer([-1, 1], np.geomspace(1e-30, 1e3, 100) ** 0.3).reshape(-1, 1)
    assert_right_in_int16(Estimates(theta, var), X, theta[0])


def test_int16_roundings_that_all_point_one_way():
    """Identical features are all rounded alike, which comes closest to the bound."""
    for value in np.linspace(0.1, 3, 12):
        theta, var = np.outer(np.arange(16) - 8.0, np.full(256, 3)), np.ones((16, 256))
        theta[:2], var[:2] = [[value + 1], [value + 1.3]], [[0.7], [0.71]]
        X = np.full((120, 256), value + 1.15)
        X = onto_boundary(theta, var, X, np.outer([-1, 1], np.geomspace(1e-5, 20, 60)).ravel())
        assert_right_in_int16(Estimates(theta, var), X, theta[-1])


@given(problems())
def test_awkward_models_in_int16(problem):
    model, X = problem
    assert_right_in_int16(model, X[:60], X[1])


@pytest.mark.parametrize("mode", [LABEL, PROBA])
def test_identical_bits_when_int16_stops_paying(mode):
    rng = np.random.default_rng(0)
    theta, var, X = classes_apart(rng, 10, 300, 200, INT16_ROWS + 37)
    X[:1500] = X[-1500:] = 0.1 * rng.normal(size=(1500, 300))
    model, X = Estimates(theta, var), X.astype(np.float32)
    for n_threads in 2, 200:
        assert_array_equal(model.run(mode, X, n_threads=n_threads), model.run(mode, X))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_against_exact_arithmetic(dtype):
    theta, var, X = classes_apart(np.random.default_rng(0), 3)
    assert_exact(Estimates(theta, var), X[:5].astype(dtype))


def test_rounding_errors_that_all_point_one_way():
    """With identical terms, a float32 sum drifts steadily, and two leaders drift apart."""
    for value in np.linspace(1, 3, 20):
        theta, var = np.zeros((16, 2000)), np.ones((16, 2000))
        theta[:2], var[:2] = [[value + 0.5], [value - 0.5]], 0.7
        X = np.full((128, 2000), value, np.float32)
        X[:, 0] += np.linspace(-1, 1, 128)
        model = Estimates(theta, var)
        assert_allclose(model.run(PROBA, X), model.run(PROBA, X.astype(float)), rtol=0, atol=1e-5)


def screened_share(model, X):
    """The share of rows whose float32 probabilities are not just float64's, rounded."""
    X = X.astype(np.float32)
    proba, exact = model.run(PROBA, X), model.run(PROBA, X.astype(float))
    assert_allclose(proba, exact, rtol=0, atol=1e-5)
    return (proba != exact.astype(np.float32)).any(axis=1).mean()


@needs_vectors
@pytest.mark.parametrize("distance", [0.1, 3, 8])
@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize("n_rows", [1280, INT16_ROWS])
def test_ordinary_rows_are_screened(n_rows, offset, distance):
    theta, var, X = classes_apart(np.random.default_rng(0), distance, 100, 60, n_rows)
    theta[:, 0], var[:, 0], X[:, 0] = 1, 1e-9, 1
    assert screened_share(Estimates(theta + offset, var), X + offset) > 0.95


@needs_vectors
def test_close_leaders_are_refined_for_probabilities():
    theta, var, X = classes_apart(np.random.default_rng(0), 10, 100, 40, 256)
    X = onto_boundary(theta, var, X * 0.01 + theta[:2].mean(axis=0), np.full(len(X), 1e-4))
    model, X = Estimates(theta, var), X.astype(np.float32)
    assert screened_share(model, X) > 0.9
    assert_array_equal(model.run(PROBA, X).argmax(axis=1), model.run(LABEL, X.astype(float)))


@pytest.mark.parametrize(("n_classes", "n_features"), [(8, 2), (8, 32), (16, 8), (100, 2)])
def test_small_models_give_up_a_screen_that_needs_refining(n_classes, n_features):
    """A quarter of the classes are constant in a feature, so that their rows are contested."""
    rng = np.random.default_rng(0)
    y = np.arange(20_000) % n_classes
    X = rng.normal(size=(n_classes, n_features))[y] + rng.normal(size=(len(y), n_features))
    X[y < n_classes // 4, 0] = 0
    assert screened_share(Estimates.of(X, y), X) < 0.2


@pytest.mark.parametrize("narrowness", [1e-3, 1e-6, 1e-8, 1e-10, 1e-14])
def test_leaders_whose_screened_costs_tell_nothing(narrowness):
    """A few narrow classes have bounds from under 1 to thousands, and rows lie right on them."""
    rng = np.random.default_rng(0)
    theta, var, X = classes_apart(rng, 3, 40, 60, 1280)
    theta[:3, 0], var[:3, 0] = 1.0, narrowness * np.array([1, 2, 3])
    X[::5, 0] = 1 + np.sqrt(narrowness) * rng.normal(size=256) * rng.choice([1, 5, 12], 256)
    model, X = Estimates(theta, var), X.astype(np.float32)
    assert_allclose(model.run(PROBA, X), model.run(PROBA, X.astype(float)), rtol=0, atol=1e-5)


def test_many_equally_likely_classes_sum_to_one():
    theta, var, X = classes_apart(np.random.default_rng(0), 0.01, 4, 50_000, 128)
    proba = Estimates(theta, var).run(PROBA, X.astype(np.float32))
    assert_allclose(proba.sum(axis=1, dtype=float), 1, rtol=0, atol=1e-6)


def test_the_first_of_identical_classes_wins():
    model = Estimates(np.ones((20, 30)), np.ones((20, 30)))
    X = np.random.default_rng(0).normal(size=(256, 30))
    assert_array_equal(model.run(LABEL, X), 0)


@pytest.mark.parametrize("mode", [LABEL, PROBA])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 39])
@pytest.mark.parametrize("n_rows", [300, INT16_ROWS])
def test_values_that_are_not_allowed(n_rows, column, bad, mode):
    theta, var, X = classes_apart(np.random.default_rng(0), 10, n_rows=n_rows)
    theta[:, 0], var[:, 0], X[77, column] = 0, 1, bad
    assert Estimates(theta, var).run(mode, X.astype(np.float32)) is None


@pytest.mark.parametrize("mode", [LABEL, PROBA])
@pytest.mark.parametrize("n_rows", [1, 3, 11, 20, 50, 130, 300, 5000])
def test_identical_bits_for_any_thread_count(n_rows, mode):
    theta, var, X = classes_apart(
        np.random.default_rng(0), 2, 700, 1003 if n_rows < 999 else 70, n_rows
    )
    model, X = Estimates(theta, var), X.astype(np.float32)
    for n_threads in 2, 16:
        assert_array_equal(model.run(mode, X, n_threads=n_threads), model.run(mode, X))


@pytest.mark.parametrize("n_rows", [1, 5, 20, 70, 200])
def test_identical_bits_when_threads_share_out_the_classes(n_rows):
    rng = np.random.default_rng(0)
    theta, var, X = classes_apart(rng, 2, 2100, 3001 if n_rows < 9 else 803, n_rows)
    X[2::33, -1] = np.nan
    codes = rng.integers(3, size=(n_rows, 1))
    model = Estimates(theta, var, levels=[rng.random((3, len(theta)))], skip_gaps=True)
    assert_array_equal(model.run(PROBA, X, codes, n_threads=16), model.run(PROBA, X, codes))
