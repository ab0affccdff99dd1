"""What decay forgets: levels that no longer come, and features that turned constant."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

import fastgnb
from fastgnb import GaussianNB, MixedNB

pytestmark = pytest.mark.filterwarnings("ignore:Column .* levels")


def through_a_file(model):
    model.save(file := io.BytesIO())
    return fastgnb.load(io.BytesIO(file.getvalue()))


def through_a_pickle(model):
    return pickle.loads(pickle.dumps(model))


def old_words(n, **options):
    return MixedNB(**options).fit([{"word": f"old{i}x"} for i in range(n)], np.arange(n) % 2)


def test_levels_that_no_longer_come():
    model = old_words(10_000, level_smoothing="laplace")
    for step in range(2000):
        is_spam = step % 10 == 0
        model.decay(0.95).learn_one({"word": "spam" if is_spam else "ham"}, int(is_spam))
    assert model.categories_[0].tolist() == ["ham", "spam"]
    spam = 0.95**9 / (1 - 0.95**10)
    ham = 20 - spam
    odds = spam * (spam + 1) / (spam + 2) / (ham / (ham + 2))
    assert model.predict_proba_one({"word": "spam"})[1] == pytest.approx(odds / (1 + odds))
    assert odds / (1 + odds) == pytest.approx(0.556, abs=1e-3)
    assert len(pickle.dumps(model)) < 3000


@pytest.mark.parametrize("factor", [0.9, np.float32(0.9)], ids=["shortcut", "general"])
def test_memory_follows_the_live_levels(factor):
    model, sizes = old_words(10), []
    for step in range(2000):
        model.decay(factor).learn_one({"word": f"new{step}x"}, step % 2)
        if step % 20 == 0:
            sizes.append(len(pickle.dumps(model)))
    assert 100 < len(model.categories_[0]) < 300
    assert max(sizes[60:]) < 1.2 * max(sizes[:40])


def test_gaps_and_bins_that_no_longer_come():
    options = {"missing": "learn", "bins": {"a": [0]}}
    model = MixedNB(**options).fit([{"a": -1, "c": "x"}, {"a": None, "c": None}], [0, 1])
    rows, y = [{"a": 1, "c": "x"}, {"a": 2, "c": "y"}], [0, 1]
    for _ in range(60):
        model.decay(0.5).partial_fit(rows, y)
    queries = [*rows, {"a": -1, "c": None}, {"a": None, "c": "x"}]
    recent = MixedNB(**options).fit(rows, y, [2, 2])
    assert_allclose(model.predict_proba(queries), recent.predict_proba(queries))


@pytest.mark.parametrize("scale", [1, 1e-12])
def test_nothing_is_forgotten_before_newer_rows_outweigh_it(scale):
    rows = [{"word": f"w{i}x", "size": i} for i in range(50)]
    model = MixedNB().fit(rows, np.arange(50) % 2, np.full(50, scale))
    variances = model.var_
    for _ in range(100):
        model.decay(0.01).decay(1)
    assert len(model.categories_[0]) == 50
    assert_allclose(model.var_, variances)


def stream(n_batches, constant):
    """Two good features, and three of 0s and 1s that are constant after five batches."""
    rng = np.random.default_rng(0)
    for i in range(n_batches):
        y = rng.integers(2, size=40)
        flags = rng.integers(2, size=(40, 3)) if i < 5 else np.full((40, 3), constant)
        yield np.column_stack([rng.normal(4 * y[:, None], 1, (40, 2)), flags]), y


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("constant", [0, 1])
@pytest.mark.filterwarnings("error")
def test_features_that_turned_constant(by_row, constant):
    model, recent = GaussianNB(), GaussianNB()
    for i, (X, y) in enumerate(stream(100, constant)):
        model.decay(0.5)
        for rows in np.split(np.arange(40), 40 if by_row else 1):
            model.partial_fit(X[rows], y[rows], [0, 1])
        if i >= 5:
            recent.decay(0.5).partial_fit(X, y, [0, 1])
    X, y = next(stream(1, constant))
    assert model.score(X, y) > 0.97
    assert_allclose(model.predict_proba(X), recent.predict_proba(X), atol=1e-9)
    assert model.epsilon_ == pytest.approx(recent.epsilon_)


@pytest.mark.parametrize("constant", [[0.0], [0.3], [0.3, 0.1 + 0.2]])
@pytest.mark.parametrize(("factor", "n_batches"), [(0.5, 50), (1e-9, 1)])
def test_a_faded_feature_has_no_say_under_pooled_smoothing(constant, factor, n_batches):
    rng, y = np.random.default_rng(0), np.arange(40) % 2

    def batch(rest):
        return np.column_stack([rng.normal(y), rest])

    model = MixedNB().fit(batch(y * rng.normal(5, 9, 40)), y)
    for _ in range(n_batches):
        model.decay(factor).partial_fit(X := batch(rng.choice(constant, 40)), y)
    assert_allclose(model.predict_proba(X), model.predict_proba(X * [1, np.nan]), 1e-12)
    assert_array_equal(model.predict(X.astype(np.float32)), model.predict(X))
    assert model.learn_one([0, 7], 0).predict_one([1, 7]) == 0


def test_a_feature_that_varies_again_counts_for_the_cap():
    model, rng = GaussianNB(), np.random.default_rng(0)
    for width in [1] + [0] * 60 + [1e-6] * 60:
        model.decay(0.5).partial_fit(
            rng.normal(size=(40, 3)) * [1, width, width], [0, 1] * 20, [0, 1]
        )
    assert model.epsilon_ == pytest.approx(0.25e-12, rel=0.5)


def test_classes_without_recent_values_keep_their_own():
    rng = np.random.default_rng(0)
    model = GaussianNB({"a": 0.4, "b": 0.4, "c": 0.2}, missing="ignore")
    model.fit([[0, 0], [1, 1], [50, 0], [51, 1], [100, 0], [101, 1]], list("aabbcc"))
    for _ in range(400):
        model.decay(0.9).partial_fit([[5, rng.normal()], [np.nan, rng.normal()]], ["a", "b"])
    assert_allclose(model.theta_[:, 0], [5, 50.5, 100.5])


@pytest.mark.filterwarnings("ignore:Smoothing drowns")
def test_features_that_vary_keep_their_weighted_moments():
    X, y = blobs(3000, 4)
    X[:, 0] *= 1e-20
    X[:, 1] = y  # constant in each class
    X[:, 2] = np.arange(3000) % 50 == 0
    model = GaussianNB()
    for row, label in zip(X, y, strict=True):
        model.decay(0.9).learn_one(row, label)
    expected = GaussianNB().fit(X, y, 0.9 ** np.arange(3000.0)[::-1])
    assert_allclose(model.theta_, expected.theta_, 1e-9)
    assert_allclose(model.var_, expected.var_, 1e-9)


@pytest.mark.parametrize("copy", [through_a_file, through_a_pickle, MixedNB.merge])
@pytest.mark.parametrize("smoothing", ["capped", "pooled"])
def test_a_copy_forgets_when_the_original_would(copy, smoothing):
    model, twin = MixedNB(smoothing=smoothing), MixedNB(smoothing=smoothing)
    for i, (X, y) in enumerate(stream(50, 0)):
        rows = [[*row, f"batch {i}x"] for row in X.tolist()]
        model.decay(0.5).partial_fit(rows, y, [0, 1])
        twin = copy(twin.decay(0.5).partial_fit(rows, y, [0, 1]))
        assert_array_equal(twin.categories_[0], model.categories_[0])
        assert_allclose(twin.var_, model.var_, 1e-12)
    assert model.epsilon_ > 1e-9 if smoothing == "capped" else not model.var_[:, 2:].any()
    assert len(model.categories_[0]) < 40
