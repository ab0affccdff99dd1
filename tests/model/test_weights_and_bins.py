"""feature_weights, bins, missing="learn" and biases without a curve."""

import bisect
import io
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, blobs

import fastgnb
from fastgnb import GaussianNB, MixedNB

nan = math.nan
X6, Y6 = [[1], [2], [3], [10], [2], [11]], list("AAAABB")


def saved_and_loaded(model):
    model.save(file := io.BytesIO())
    return fastgnb.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    ("options", "more", "expected"),
    [
        ({}, 0, [0.727273, 0.571429, 0.666667]),
        ({"feature_weights": [2]}, 0, [0.780488, 0.470588, 0.666667]),
        ({"missing": "learn"}, 1, [0.695652, 0.533333, 0.363636]),
        ({"missing": "learn"}, 0, [0.727273, 0.571429, 0.666667]),
    ],
)
def test_worked_example(options, more, expected):
    model = MixedNB(bins={0: [5]}, level_smoothing="laplace", **options)
    model.fit(X6 + [[nan]] * more, Y6 + ["B"] * more)
    queries = [[5.0], [6.0], [nan]]
    assert_allclose(model.predict_proba(queries)[:, 0], expected, atol=1e-6)
    assert_allclose([model.predict_proba_one(x)["A"] for x in queries], expected, atol=1e-6)
    assert model.theta_.tolist() == [[4], [6.5]]
    assert model.bin_count_[0].tolist() == [[3, 1], [1, 1]]
    assert model.gap_count_.tolist() == [[0], [more]]


def test_half_a_feature():
    model = GaussianNB(feature_weights=[0.5]).fit(D, D_LABELS)
    assert model.predict_proba([[5]])[0, 1] == pytest.approx(0.982014, abs=1e-6)


def textbook(rows, labels, weights, query, options):
    """The log posterior of each class, feature by feature from the definitions."""
    bins, learns_gaps = options["bins"], options["missing"] == "learn"
    labels, weights = np.array(labels), np.array(weights)

    def level(name, value):
        if value is None:
            return "a gap" if learns_gaps else None
        return bisect.bisect_left(bins[name], value) if name in bins else value

    joint = []
    for own in (weights * (labels == k) for k in np.unique(labels)):
        total = math.log(own.sum() / weights.sum())
        for name, value in query.items():
            column = [row[name] for row in rows]
            if name in bins or name == "c":
                counts = Counter()
                for each, weight in zip(column, own, strict=True):
                    counts[level(name, each)] += weight
                counts.pop(None, None)
                if level(name, value) not in counts:
                    continue
                added = 1
                if options["level_smoothing"] == "proportional":
                    counted = weights[[level(name, each) is not None for each in column]].sum()
                    added = len(set(labels)) * counts.total() / counted
                on_level = counts[level(name, value)] + added
                term = math.log(on_level / (counts.total() + added * len(counts)))
            elif value is not None:
                present = [each is not None for each in column]
                x, w = np.array(column, float)[present], own[present]
                mean = np.average(x, weights=w)
                variance = np.average((x - mean) ** 2, weights=w)
                term = -(math.log(2 * math.pi * variance) + (value - mean) ** 2 / variance) / 2
            else:
                continue
            total += options["feature_weights"].get(name, 1) * term
        joint.append(total)
    joint = np.array(joint) + [options["calibration"]["bias"].get(k, 0) for k in np.unique(labels)]
    return joint - np.logaddexp.reduce(joint)


def draw_rows(rng, labels, gaps):
    def value(k, name):
        if rng.random() < gaps:
            return None
        if name == "c":
            return "pqrs"[rng.integers(3) + (k == 0)]
        return float(rng.integers(6) if name == "d" else rng.normal(k, 2))

    return [{name: value(k, name) for name in "acbd"} for k in labels]


def by_fit(options, rows, labels, weights):
    return MixedNB(**options).fit(rows, labels, weights)


def by_rows(options, rows, labels, weights):
    model = MixedNB(**options)
    for row in zip(rows[::-1], labels[::-1], weights[::-1], strict=True):
        model.learn_one(*row)
    return model


def by_merging(options, rows, labels, weights):
    backwards = [dict(reversed(row.items())) for row in rows[-2:]]
    last = MixedNB(**options).learn_one(backwards[0], labels[-2], weights[-2])
    last.learn_one(backwards[1], labels[-1], weights[-1])
    return saved_and_loaded(by_fit(options, rows[:-2], labels[:-2], weights[:-2])).merge(last)


def by_decay(options, rows, labels, weights):
    model = by_fit(options, rows[:-5], labels[:-5], [4 * w for w in weights[:-5]]).decay(0.25)
    return pickle.loads(pickle.dumps(model.partial_fit(rows[-5:], labels[-5:], None, weights[-5:])))


@pytest.mark.filterwarnings("ignore:missing=")
@given(st.integers(0, 2**32), st.sampled_from([by_fit, by_rows, by_merging, by_decay]))
def test_against_the_textbook(seed, learn):
    rng = np.random.default_rng(seed)
    n_classes = rng.choice([2, 3, 11])
    labels = [*range(n_classes)] * 3
    rows = draw_rows(rng, labels, 0)
    labels += rng.integers(n_classes, size=20).tolist()
    rows += draw_rows(rng, labels[len(rows) :], rng.choice([0, 0.4]))
    weights = rng.choice([0.5, 1, 3], len(rows)).tolist()
    options = {
        "var_smoothing": 0,
        "level_smoothing": str(rng.choice(["proportional", "laplace"])),
        "missing": str(rng.choice(["ignore", "learn"])),
        "bins": {"d": [1, 2, 4.5, 9][: rng.integers(5)]} | ({"b": [-1, 0.5]} if seed % 2 else {}),
        "feature_weights": {name: rng.choice([0, 0.3, 1, 2.5]) for name in "abcd"[: seed % 5]},
        "calibration": {"bias": {0: 1.5 * (seed % 3)}},
    }
    model = learn(options, rows, labels, weights)
    queries = draw_rows(rng, [1] * 20, 0.2)
    queries[0] |= {"c": "unseen", "d": 100.0}
    queries[1] |= {"a": 1e7}
    one_by_one = [list(model.predict_proba_one(query).values()) for query in queries[:3]]
    expected = np.array([textbook(rows, labels, weights, query, options) for query in queries])
    assert_allclose(model.predict_log_proba(queries), expected, 1e-9, 1e-9)
    assert_allclose(one_by_one, np.exp(expected[:3]), 1e-8, 1e-9)
    assert_array_equal(model.predict(queries)[2:], model.predict_proba(queries)[2:].argmax(axis=1))
    joint = model.predict_joint_log_proba(queries[2:])
    assert_allclose(
        model.score_samples(queries[2:]), np.logaddexp.reduce(joint, axis=1), atol=1e-12
    )
    joint[:, 0] += options["calibration"]["bias"][0]
    assert_allclose(joint - np.logaddexp.reduce(joint, axis=1)[:, None], expected[2:], 1e-9, 1e-9)


@pytest.mark.parametrize("missing", ["raise", "ignore"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_weights_are_copies_of_columns(missing, dtype):
    sparse = pytest.importorskip("scipy.sparse")
    X, y = blobs(5000, 40, 12)
    rng = np.random.default_rng(0)
    X = (X * (rng.random(X.shape) < 0.5)).astype(dtype)
    if missing == "ignore":
        X[rng.random(X.shape) < 0.01] = nan
    weights = rng.integers(3, size=40)
    weights[np.nanvar(X, axis=0).argmax()] = 1
    model = GaussianNB(missing=missing, feature_weights=weights).fit(X, y)
    copies = X.repeat(weights, axis=1)
    plain = GaussianNB(missing=missing).fit(copies, y)
    tolerance = 1e-9 if dtype is np.float64 else 2e-5
    for held in (X, sparse.csr_array(X), X[:3]):
        same = copies[: held.shape[0]]
        assert_allclose(model.predict_proba(held), plain.predict_proba(same), atol=tolerance)
        assert_allclose(model.score_samples(held), plain.score_samples(same), tolerance)
        assert_array_equal(model.predict(held), plain.predict(same))


def test_weight_zero_drops_a_feature_wholly():
    X = np.column_stack([D[:, 0], [7, 7, 1, 2]])
    model = GaussianNB(var_smoothing=0, feature_weights={1: 0}).fit(X, D_LABELS)
    plain = GaussianNB(var_smoothing=0).fit(D, D_LABELS)
    for x in (3.5, 1e12):
        assert_allclose(model.predict_log_proba([[x, 1e200]]), plain.predict_log_proba([[x]]))
    with pytest.raises(ValueError, match="infinity"):
        model.predict([[1, np.inf]])


@pytest.mark.parametrize("weight", [1e-300, 1e4])
def test_extreme_weights(weight):
    model = GaussianNB(feature_weights=[weight]).fit(D, D_LABELS)
    expected = [[0.5, 0.5], [0, 1], [0, 1]] if weight > 1 else [[0.5, 0.5], [0.5, 0.5], [0, 1]]
    assert_allclose(model.predict_proba([[3], [5], [1e308]]), expected)


def test_far_values_in_an_outer_bin_are_flagged():
    model = MixedNB(bins={0: [5]}, feature_weights=[0]).fit(X6, Y6)
    assert model.score_samples([[500]])[0] < model.score_samples(X6).min() - 1000


@pytest.mark.parametrize("dtype", [np.int16, np.float32, float])
def test_bins_in_large_and_sparse_batches(dtype):
    sparse = pytest.importorskip("scipy.sparse")
    rng = np.random.default_rng(0)
    X, y = rng.poisson(1, (200_000, 4)).astype(dtype), rng.integers(3, size=200_000)
    bins = {0: [0], 2: [0, 1, 2.5], -1: [-3, 1, 50]}
    codes = X.astype(float)
    for j, edges in bins.items():
        codes[:, j] = np.searchsorted(edges, X[:, j])
    expected = MixedNB(categorical_features=[0, 2, 3], smoothing="per_feature").fit(codes, y)
    for hold in (np.asarray, np.asfortranarray, sparse.csr_array):
        model = MixedNB(bins=bins, smoothing="per_feature").fit(hold(X), y)
        assert_allclose(model.predict_proba(hold(X)), expected.predict_proba(codes), 1e-6)


def test_a_column_that_starts_as_gaps():
    rows = [{"a": 1.0, "c": None}, {"a": 2.0, "c": None}, {"a": 3.0, "c": "x"}] * 2
    model = MixedNB(missing="learn").fit(rows[:2], [0, 1]).partial_fit(rows[2:], [1, 0, 0, 1])
    assert model.gap_count_.tolist() == [[0, 3], [0, 1]]


def test_parameters_that_change():
    model = MixedNB(bins={0: [5]}).fit([*X6, [nan]], [*Y6, "B"])
    model.set_params(missing="learn").decay(1)
    assert model.predict_proba_one([nan])["A"] == pytest.approx(8 / 21)
    model.set_params(level_smoothing="laplace").decay(1)
    assert model.predict_proba_one([nan])["A"] == pytest.approx(4 / 11)
    model.set_params(feature_weights=[0]).decay(1)
    assert model.predict_proba_one([nan])["A"] == pytest.approx(4 / 7)
    with pytest.raises(ValueError, match="bins cannot change"):
        model.set_params(bins={0: [6]}).learn_one([1], "A")


def test_edits_keep_the_weights():
    model = GaussianNB(feature_weights=[0.5]).fit(D, D_LABELS)
    model.theta_ += 1
    for each in (model, saved_and_loaded(model)):
        assert each.predict_proba([[6]])[0, 1] == pytest.approx(0.982014, abs=1e-6)
        assert each.feature_weights_.tolist() == [0.5]
    with pytest.raises(AttributeError, match="read-only"):
        model.feature_weights_ = [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"feature_weights": w}, "'feature_weights' parameter")
          for w in ([1, -1], [1, nan], [np.inf, 1], "ab", ["1", "2"], 2, {"a": None}, [[1, 1]])),
        ({"feature_weights": [1, 1e12]}, "past the limit of 10,000"),
        ({"feature_weights": [1]}, "1 weights, but there are 2"),
        ({"feature_weights": {"z": 1}}, "'z', but X has no column of that name"),
        ({"feature_weights": {"a": 1, 0: 2}}, "'a' twice"),
        *(({"bins": b}, "'bins' parameter")
          for b in (5, [1], {"a": 5}, {"a": [2, 1]}, {"a": [1, 1]}, {"a": [nan]}, {"a": ["1"]})),
        ({"bins": {"a": [-np.inf, 2, np.inf]}}, "drop any -inf and inf"),
        ({"bins": {2: [1]}}, "2, but X has 2 features"),
        ({"bins": {"c": [1]}}, "'c', which is categorical"),
        ({"bins": {"a": [1]}, "categorical_features": ["a"]}, "'a', which is categorical"),
        ({"calibration": {}}, "'calibration' parameter"),
    ],
)  # fmt: skip
def test_bad_values(options, message):
    with pytest.raises(ValueError, match=message):
        MixedNB(**options).fit([{"a": 1, "c": "x"}, {"a": 2, "c": "y"}], [0, 1])


def test_gaussians_cannot_learn_gaps():
    with pytest.raises(ValueError, match="'raise' or 'ignore'"):
        GaussianNB(missing="learn").fit(D, D_LABELS)


@pytest.mark.parametrize(
    "options", [{"feature_weights": [1, 2]}, {"bins": {0: [1]}}, {"bounds": {0: (0, 1)}}]
)
def test_positions_cannot_follow_another_order(options):
    first = MixedNB(**options).learn_one({"a": 1, "b": 2}, 0)
    with pytest.raises(ValueError, match=f"give {min(options)} by name"):
        first.merge(MixedNB(**options).learn_one({"b": 1, "a": 2}, 0))


@pytest.mark.parametrize("n_edges", [0, 1, 2, 7, 32, 500])
def test_a_bin_ends_at_its_edge(n_edges):
    edges = np.arange(n_edges, dtype=float)
    x = np.random.default_rng(0).integers(-2, 2 * n_edges + 2, size=5003) / 2
    x[::7] = nan
    model = MixedNB(bins={0: edges}).fit(x[:, None], np.zeros(len(x)))
    expected = np.bincount(edges.searchsorted(x[~np.isnan(x)]), minlength=n_edges + 1)
    assert_array_equal(model.bin_count_[0][0], expected)


def test_edges_in_an_array_are_watched():
    edges = np.array([5.0])
    model = MixedNB(bins={0: edges}).fit(X6, Y6)
    settings = model._state.settings_of(model)
    assert model.learn_one([1], "A")._state.settings_of(model) is settings
    edges[0] = 6
    with pytest.raises(ValueError, match="bins cannot change"):
        model.learn_one([1], "A")
