"""Every result against exact arithmetic, on data made to be difficult."""

import functools
import pickle
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from reference import assert_predictions, assert_statistics
from support import blobs

from fastgnb import GaussianNB, MixedNB
from fastgnb._core.statistics import ScorerBuilder, Statistics

pytestmark = pytest.mark.filterwarnings("ignore:Smoothing drowns")

TINY = np.finfo(float).tiny
WEIGHTS = {
    "none": lambda rng, n: None,
    "uniform": lambda rng, n: rng.random(n),
    "some zero": lambda rng, n: np.append(1.0, rng.integers(3, size=n - 1)),
    "tiny": lambda rng, n: rng.random(n) * 1e-300,
    "huge": lambda rng, n: rng.random(n) * 1e300,
    "wild": lambda rng, n: 10 ** rng.uniform(-40, 40, n),
    "rising": lambda rng, n: np.geomspace(1e-20, 1e20, n),
}


@st.composite
def problems(draw, most_rows=60, gaps=False):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows = draw(st.integers(1, most_rows))
    n_features = draw(st.integers(1, 19 if most_rows < 100 else 3))
    X, y = blobs(n_rows, n_features, draw(st.integers(1, 11)), rng)
    if draw(st.booleans()):
        X[rng.integers(n_rows)] *= 1e6
    if draw(st.booleans()):
        X[:, rng.integers(n_features)] = 0.1
    if draw(st.booleans()):
        X[y == 0, rng.integers(n_features)] = 0.3
    X += draw(st.sampled_from([0, 0, 1e3, 1e9, 1e12]))
    weighting = draw(st.sampled_from(list(WEIGHTS)))
    # Very uneven weights shrink the standard deviations, which must stay above 1e-140.
    X *= draw(st.sampled_from([1, 1, 1e130, 1e-90 if weighting in ("wild", "rising") else 1e-130]))
    X *= 10 ** (rng.uniform(-3, 3, n_features) * draw(st.booleans()))
    if gaps:
        X[rng.random(X.shape) < draw(st.sampled_from([0.1, 0.7]))] = np.nan
    weights = WEIGHTS[weighting](rng, n_rows)
    model = GaussianNB(
        smoothing=draw(st.sampled_from(["capped", "shared", "per_feature"])),
        ddof=draw(st.sampled_from([0, 1])),
        missing="ignore" if gaps else "raise",
    )
    return model, X, y, weights, rng


any_problem = problems() | problems(gaps=True) | problems(900) | problems(900, gaps=True)


def chunks(rng, X, y, weights):
    weights = np.ones(len(y)) if weights is None else weights
    cuts = np.sort(rng.integers(len(y) + 1, size=rng.integers(8)))
    return list(zip(*(np.split(array, cuts) for array in (X, y, weights)), strict=True))


@given(any_problem, st.sampled_from("CF"))
def test_fit(problem, order):
    model, X, y, weights, _ = problem
    assert_statistics(model.fit(np.asarray(X, order=order), y, weights), X, y, weights)


@given(any_problem)
def test_any_split_into_partial_fits(problem):
    model, X, y, weights, rng = problem
    for part_X, part_y, part_weights in chunks(rng, X, y, weights):
        if part_weights.any():
            model.partial_fit(part_X, part_y, np.unique(y), part_weights)
    assert_statistics(model, X, y, weights)


@given(any_problem)
def test_any_split_into_batches_and_merges(problem):
    model, X, y, weights, rng = problem
    assert_statistics(model.fit_batches(chunks(rng, X, y, weights)), X, y, weights)
    parts = [GaussianNB(**model.get_params()) for _ in range(3)]
    for i, row in enumerate(X):
        parts[rng.integers(3)].learn_one(row, y[i], 1 if weights is None else weights[i])
    assert_statistics(functools.reduce(GaussianNB.merge, parts), X, y, weights)


@given(problems() | problems(gaps=True), st.sampled_from([0, 1, 30, 1e3, 1e6, 1e9]))
def test_predictions(problem, distance):
    model, X, y, weights, rng = problem
    model.fit(X, y, weights)
    k = rng.integers(len(model.classes_), size=3)
    reach = distance * rng.uniform(-1, 1, (3, X.shape[1])) * (rng.random((3, X.shape[1])) < 0.5)
    queries = np.vstack([X[:2], model.theta_[k] + reach * np.sqrt(model.var_[k])])
    assert_predictions(model, queries, functools.partial(np.asarray, order=rng.choice(["C", "F"])))


@given(problems(), st.sampled_from([1e12, 1e17, 1e100, 1e160, 1e300, 1.7e308]))
def test_one_far_feature(problem, value):
    model, X, y, weights, rng = problem
    queries = X[[0, -1]]
    queries[:, rng.integers(X.shape[1])] = value, -value
    assert_predictions(model.fit(X, y, weights), queries)


@given(problems())
def test_any_finite_query_gets_a_distribution(problem):
    model, X, y, weights, rng = problem
    shape = (40, X.shape[1])
    queries = rng.choice([-1, 1], shape) * 10 ** rng.uniform(-308, 308.2, shape)
    proba = model.fit(X, y, weights).predict_proba(queries)
    assert (proba >= 0).all()
    assert np.abs(proba.sum(axis=1) - 1).max() <= 1e-12
    assert np.array_equal(model.predict(queries), model.classes_[proba.argmax(axis=1)])


@given(problems() | problems(gaps=True), st.sampled_from([0.05, 0.5, 1]))
def test_sparse(problem, density):
    sparse = pytest.importorskip("scipy.sparse")
    model, X, y, weights, rng = problem
    X[:, 1:] *= rng.random(X[:, 1:].shape) < density
    assert_statistics(model.fit(sparse.csr_array(X), y, weights), X, y, weights)
    queries = np.vstack([X[:3], X[:2] * (rng.random(X[:2].shape) < 0.5)])
    assert_predictions(model, queries, sparse.csr_array)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [*range(1, 19), 127, 129, 1030])
def test_every_tail_of_features_and_classes(n, dtype):
    for n_features, n_classes in [(n, 2), (2, min(n, 70))]:
        X, y = blobs(3 * n_classes + 1, n_features, n_classes, seed=n)
        X = X.astype(dtype)
        model = GaussianNB().fit(X, y)
        assert_statistics(model, X, y)
        assert_predictions(model, X[:2])


@pytest.mark.parametrize("order", "CF")
def test_every_tail_of_rows(order):
    X, y = blobs(100, 3, 3)
    model = GaussianNB().fit(X, y)
    one_by_one = np.vstack([model.predict_proba(row[None]) for row in X])
    for n in range(1, 100):
        proba = model.predict_proba(np.array(X[:n], order=order))
        np.testing.assert_allclose(proba, one_by_one[:n], rtol=1e-12)


def test_a_long_stream_does_not_drift():
    model, values = GaussianNB(), [[1e12 + i % 7] for i in range(7)]
    for i in range(700_000):
        model.learn_one(values[i % 7], 0, 0.1)
    assert model.class_count_[0] == pytest.approx(70_000, rel=1e-15)
    assert model.theta_[0, 0] == 1e12 + 3
    assert model.var_[0, 0] == pytest.approx(4 * (1 + 1e-9), rel=1e-12)


@given(problems() | problems(gaps=True), st.sampled_from([0.9999, 0.5, 2.0**-7]))
def test_decay_before_each_row(problem, factor):
    model, X, y, _, _ = problem
    model.fit(X, y)
    for row, label in zip(X[::-1], y[::-1], strict=True):
        model.decay(factor).learn_one(row, label)
    weights = np.append(np.full(len(y), factor ** len(y)), factor ** np.arange(len(y)))
    assume(weights.min() > 1e-20 or np.nanmax(np.abs(X), initial=0) > 1e-100)
    assert_statistics(model, np.vstack([X, X]), np.append(y, y), weights)


@given(st.integers(0, 2**32), st.sampled_from([0.5, 1e-3, 1e-30, 1e-200, 5e-324]))
def test_long_decay_keeps_its_floors(seed, factor):
    rng = np.random.default_rng(seed)
    rows = [{"x": float(i), "level": f"level {i % 5}"} for i in range(15)]
    model = MixedNB(alpha=1e-300)  # so that only levels under 1e-306 are forgotten
    model.fit(rows, np.arange(15) % 3, np.full(15, 10 ** rng.uniform(0, 300)))
    counts = np.array([[Decimal(n) for n in own] for own in model.category_count_[0]])
    for i in rng.choice(15, rng.integers(1, 600), p=0.5 ** np.minimum(np.arange(1, 16), 14)):
        heaviest = counts.sum(axis=1).max()
        counts *= min(1, max(Decimal(factor), Decimal("1e-280") / heaviest))
        model.decay(factor)
        if rng.random() < 0.7:
            model.learn_one(rows[i], int(i % 3))
            counts[i % 3, i % 5] += 1
    exact = np.maximum(counts.sum(1).astype(float), TINY)
    np.testing.assert_allclose(model.class_count_, exact, rtol=1e-12)
    actual = np.zeros((3, 5))
    actual[:, [int(level[-1]) for level in model.categories_[0]]] = model.category_count_[0]
    np.testing.assert_allclose(actual, counts.astype(float), rtol=1e-12, atol=2e-306)


@given(problems() | problems(gaps=True), st.sampled_from([0, 70]))
def test_predicting_between_updates_changes_no_bit(problem, n_more_classes):
    model, X, y, _, rng = problem
    classes = np.arange(y.max() + 1 + n_more_classes)
    model.partial_fit(X, y, classes)
    for i in rng.integers(len(y), size=12):
        model.predict_one(X[i])
        row, label = np.nan_to_num(X[i]) if i % 2 else X[i], int(rng.choice(classes))
        model.learn_one(row, label)
        if i % 5 == 0:
            model.partial_fit(X[:2], y[:2])
        stepped = model.predict_joint_log_proba(X)
        rebuilt = pickle.loads(pickle.dumps(model)).predict_joint_log_proba(X)
        np.testing.assert_array_equal(stepped, rebuilt)


@pytest.mark.filterwarnings("ignore:Column .* levels")
def test_a_stream_of_many_levels_predicts_as_its_copy_does():
    rng = np.random.default_rng(0)
    rows = [{"x": rng.normal(), "a": f"a{i % 900}", "b": f"b{i % 3}"} for i in range(4000)]
    model = MixedNB().fit(rows, rng.integers(3, size=len(rows)), rng.random(len(rows)))
    for i, row in enumerate(rows[:40]):
        model.learn_one(row | {"a": f"new{i}"} if i % 7 == 0 else row, i % 3, rng.random())
        queries = [row, row | {"a": "unseen"}, row | {"b": None}] * 4
        stepped = [model.predict_proba_one(query) for query in queries]
        rebuilt = pickle.loads(pickle.dumps(model))
        rebuilt.predict(rows[:2])
        assert stepped == [rebuilt.predict_proba_one(query) for query in queries]


@pytest.mark.parametrize("depth", range(3))
@pytest.mark.parametrize("path", [["densities", "mean"], ["priors", "count"]])
def test_an_update_leaves_what_is_held_of_a_scorer_alone(path, depth):
    holds, reads = path[:depth], path[depth:]
    statistics = Statistics(2, 1, 0)
    builder = ScorerBuilder(statistics, None, None, 0, "shared", False, "raise", 1)
    statistics.class_weights.pairs[..., 0] = statistics.moments.planes[:, [0, 2]] = 1
    held = functools.reduce(getattr, holds, builder.build())
    statistics.class_weights.pairs[..., 0] = statistics.moments.planes[:, [0, 2]] = 2
    assert (functools.reduce(getattr, holds + reads, builder.build()) == 2).all()
    assert (functools.reduce(getattr, reads, held) == 1).all()


def test_large_fits_agree_with_two_passes():
    X, y = blobs(40_000, 70, 5)
    weights = np.random.default_rng(0).random(len(y))
    X = (X + 1e9) - 1e9
    model = GaussianNB(var_smoothing=0).fit(X + 1e9, y, weights)
    for k in range(5):
        mean = np.average(X[y == k], axis=0, weights=weights[y == k])
        variance = np.average((X[y == k] - mean) ** 2, axis=0, weights=weights[y == k])
        np.testing.assert_allclose(model.theta_[k], mean + 1e9, rtol=3e-16)
        np.testing.assert_allclose(model.var_[k], variance, rtol=1e-12)
