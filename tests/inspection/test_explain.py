"""Explanations and feature importances."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import Scores
from support import D_LABELS, D, blobs

from fastgnb import GaussianNB, MixedNB


@given(st.integers(0, 2**32), st.integers(1, 19), st.sampled_from([1, 1e3, 1e9]), st.booleans())
def test_the_parts_add_up_to_the_log_odds(seed, n_features, distance, has_gap):
    X, y = blobs(40, n_features, 4, seed)
    model, x = GaussianNB([0.1, 0.2, 0.3, 0.4], missing="ignore").fit(X, y), X[0] * distance
    x[0] = np.nan if has_gap else x[0]
    e, log_proba = model.explain(x), model.predict_log_proba([x])[0]
    assert [e.label, e.versus] == np.argsort(-log_proba)[:2].tolist()
    assert e.log_odds == pytest.approx(log_proba[e.label] - log_proba[e.versus], rel=1e-9, abs=1e-9)
    size = abs(e.prior) + np.abs(e.contributions).sum()
    assert abs(e.prior + e.contributions.sum() - e.log_odds) <= 1e-15 * size
    terms = [list(Scores(model).terms(x.tolist(), k)) for k in (e.label, e.versus)]
    prior, *parts = (a - b for a, b in zip(*terms, strict=True))
    expected = [0.0] * has_gap + [
        float(a + b) for a, b in zip(parts[::2], parts[1::2], strict=True)
    ]
    assert e.prior == pytest.approx(float(prior))
    assert_allclose(e.contributions, expected, rtol=1e-12, atol=1e-14)


def test_choosing_the_classes():
    model = GaussianNB().fit([*D, [8], [10], [0]], list("aabbccd"), [1] * 6 + [0])
    pairs = [model.explain([4], *labels) for labels in [(), ("c",), (None, "c"), ("c", "a")]]
    assert [e.label + e.versus for e in pairs] == ["ba", "cb", "bc", "ca"]
    assert [round(e.log_odds, 5) for e in pairs] == [4, -12, 12, -8]
    for labels, message in [(("e",), "not among"), (("b", "b"), "differ"), (("d",), "no weight")]:
        with pytest.raises(ValueError, match=message):
            model.explain([4], *labels)
    with pytest.raises(ValueError, match="Only one class"):
        GaussianNB().fit(D, [0] * 4).explain([1])
    with pytest.raises(ValueError, match="NaN"):
        model.explain([np.nan])


def test_a_constant_feature_contributes_nothing():
    e = GaussianNB().fit(np.hstack([D, 0 * D]), D_LABELS).explain([5, 1e300])
    assert e.contributions.tolist() == [pytest.approx(8), 0]
    with pytest.raises(dataclasses.FrozenInstanceError):
        e.label = 0
    with pytest.raises(ValueError, match="read-only"):
        e.contributions[0] = 0


def test_the_table():
    model = GaussianNB()
    for size, flag, label in [(0, 0, "no"), (2, 0, "no"), (4, 0, "yes"), (6, 2, "yes")]:
        model.learn_one({"size": size, "flag": flag}, label)
    assert repr(model.explain({"size": 5, "flag": 0})).splitlines() == [
        "no versus yes: log-odds +2.057",
        "feature   effect  value     no: mean ± sd  yes: mean ± sd",
        "flag      +10.06      0  0 ± 0 (7.07e-05)           1 ± 1  *",
        "size          -8      5             1 ± 1           5 ± 1",
        "(priors)      +0",
        "in brackets: the sd with smoothing, which the model uses",
        "* a variance here is mostly smoothing",
        "P(no) = 0.8866, P(yes) = 0.1134",
    ]
    assert len(str(GaussianNB().fit(*blobs(50, 64)).explain([0] * 64)).splitlines()) == 20


def test_names_stay_text():
    name = "<script>\x1b[0m\n"
    e = GaussianNB().learn_one({name: 0}, "<b>").learn_one({name: 1}, "&").explain([0])
    assert e.feature_names == (name,)
    assert "&lt;script&gt;" in e._repr_html_()
    assert not any(raw in e._repr_html_() for raw in ("<script", "<b>"))
    assert "\x1b" not in repr(e)


def test_importances_follow_the_formula():
    model = GaussianNB([0.2, 0.3, 0.5]).fit(*blobs())
    prior, theta, var = model.class_prior_, model.theta_, model.var_
    mean = prior @ theta
    overall = prior @ (var + (theta - mean) ** 2)
    a, b = var + 4 * overall, 5 * overall
    overlap = np.sqrt(2 * np.sqrt(a * b) / (a + b)) * np.exp(-((theta - mean) ** 2) / (4 * (a + b)))
    separation = prior @ (1 - overlap)
    assert_allclose(model.feature_importances_, separation / separation.sum(), rtol=1e-10)


def test_importances_ignore_units():
    X, y = blobs()
    plain = GaussianNB(smoothing="per_feature").fit(X, y).feature_importances_
    rescaled = GaussianNB(smoothing="per_feature").fit((X + 9) * [1e-100, 1, 5, 1e9, 1e100], y)
    assert_allclose(rescaled.feature_importances_, plain, rtol=1e-10)
    assert math.fsum(plain) == pytest.approx(1)


def test_what_counts_as_separation():
    noise, y = np.tile([-1.0, 1.0], 4), np.repeat([0, 1], 4)
    columns = [noise + 2 * y, noise * y, noise * (1 + y), noise + 0.1, 0 * noise]
    shifted, constant_in_one, wider, *rest = (
        GaussianNB().fit(np.transpose(columns), y).feature_importances_
    )
    assert shifted > 4 * constant_in_one > 4 * wider > 0
    assert rest == [0, 0]
    assert_array_equal(GaussianNB().fit(np.transpose(columns[3:]), y).feature_importances_, 0)


@pytest.fixture
def mixed():
    sizes = [0, 2, 0, 2, 4, 6]
    rows = [
        {"colour": c, "size": s, "shape": "round"} for c, s in zip("rrrggb", sizes, strict=True)
    ]
    return MixedNB().fit(rows, list("AAAABB"))


def test_levels_and_their_shares(mixed):
    e = mixed.explain({"colour": "r", "size": 2, "shape": "<square>"})
    assert repr(e).splitlines() == [
        "A versus B: log-odds +5.508",
        "feature    effect              value  A: mean ± sd or share  B: mean ± sd or share",
        "size       +3.636                  2           1 ± 1 (1.05)           5 ± 1 (1.05)",
        "colour     +1.179                  r                  54.2%                  16.7%",
        "shape          +0  <square> (unseen)",
        "(priors)  +0.6931",
        "in brackets: the sd with smoothing, which the model uses",
        "P(A) = 0.996, P(B) = 0.004037",
    ]
    assert "<square>" not in e._repr_html_()
    assert_allclose(e.shares[:, 0], [13 / 24, 1 / 6])
    assert e.contributions[0] == pytest.approx(math.log(13 / 4))
    assert_allclose([e.unsmoothed_stds[:, 1], e.stds[:, 1] ** 2], [[1, 1], [1.1, 1.1]])
    known = mixed.explain({"colour": None, "size": 2, "shape": "round"})
    assert (known.values.tolist(), known.unseen.any()) == ([None, 2, "round"], False)


def test_an_explanation_as_a_frame(mixed):
    pytest.importorskip("pandas")
    frame = mixed.explain({"colour": "r", "size": 2, "shape": "square"}).to_frame()
    assert frame.feature.tolist() == ["size", "colour", "shape"]
    assert frame.unseen.tolist() == [False, False, True]
    assert_allclose(frame.loc[0, ["label_share", "versus_share"]].tolist(), [13 / 24, 1 / 6])


def test_a_calibrated_explanation_says_so():
    model = GaussianNB(calibration={"scale": 1, "power": 1}).fit(D, D_LABELS)
    e = model.explain([5])
    assert (e.log_odds, e.calibrated_log_odds) == pytest.approx((8, math.log(9)))
    assert repr(e).splitlines() == [
        "1 versus 0: log-odds +2.197",
        "feature        effect  value  1: mean ± sd  0: mean ± sd",
        "x0                 +8      5         5 ± 1         1 ± 1",
        "(priors)           +0",
        "(calibration)  -5.803",
        "P(1) = 0.9, P(0) = 0.1",
    ]


@given(
    st.integers(0, 2**32), st.integers(2, 4), st.sampled_from([None, {}, {"scale": 2, "power": 3}])
)
def test_the_parts_add_up_to_the_served_probabilities(seed, n_classes, curve):
    rng = np.random.default_rng(seed)
    X, y = blobs(60, 4, n_classes, seed)
    X[:, 3] = X[:, 3] > 0
    X[rng.random(X.shape) < 0.2] = np.nan
    model = MixedNB(
        categorical_features=[3],
        bins={1: [-1, 0, 1]},
        missing="learn",
        feature_weights=rng.integers(0, 4, 4) / 2,
        var_smoothing=0.01,
        calibration=None
        if curve is None
        else curve | {"bias": dict(enumerate(rng.normal(size=4)))},
    ).fit(X, y)
    for x, log_proba in zip(X[:5], model.predict_log_proba(X[:5]), strict=True):
        e = model.explain(x)
        served = log_proba[[e.label, e.versus]]
        assert_allclose([e.probability, e.versus_probability], np.exp(served), atol=1e-9)
        assert e.prior + e.contributions.sum() == pytest.approx(e.log_odds, abs=1e-9)
        assert e.log_odds + e.calibration == pytest.approx(served[0] - served[1], abs=1e-8)
        joint = model.predict_joint_log_proba([x])[0]
        assert e.log_odds == pytest.approx(joint[e.label] - joint[e.versus], abs=1e-8)


def test_bins_weights_and_learnt_gaps_are_shown():
    model = MixedNB(bins={0: [5]}, missing="learn", feature_weights=[2], level_smoothing="laplace")
    model.fit([[1], [2], [3], [10], [2], [11], [None], [20]], list("AAAABBBC"))
    assert repr(model.explain([5], "A", "B")).splitlines() == [
        "A versus B: log-odds +1.366",
        "feature    effect  weight  value  bin  A: share  B: share",
        "x0         +1.078       2      5  ≤ 5     57.1%     33.3%",
        "(priors)  +0.2877",
        "P(A) = 0.7674, P(B) = 0.1959, other classes 0.03672",
    ]
    assert model.explain([6]).bins.ravel().tolist() == [5, np.inf]
    gap = model.explain([None], "A", "B")
    assert gap.contributions[0] == pytest.approx(2 * math.log(3 / 7))
    assert np.isnan(gap.bins).all() and not gap.unseen.any()


def test_importances_follow_the_weights():
    X, y = blobs()
    weights = np.array([0, 1, 2, 0.5, 1])
    plain, weighted = (
        MixedNB(bins={2: [0]}, feature_weights=w).fit(X, y).feature_importances_
        for w in (None, weights)
    )
    assert_allclose(weighted, plain * weights / (plain @ weights))


@pytest.mark.parametrize("options", [{}, {"bins": {1: [0, 1, 2]}}, {"categorical_features": [1]}])
def test_a_column_of_mostly_gaps_is_unimportant(options):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 10_000)
    X = rng.normal(y[:, None] * [1, 2]).round()
    X[rng.random(10_000) < 0.99, 1] = np.nan
    assert MixedNB(**options).fit(X, y).feature_importances_[0] > 0.9


def test_gaps_that_tell_the_class_are_important_once_learnt():
    y = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(y[:, None] * [0.5, 0])
    X[1::2, 1] = np.nan
    skipped, learnt = (MixedNB(bins={1: [0]}, missing=m).fit(X, y) for m in ("ignore", "learn"))
    assert skipped.feature_importances_[1] == 0 and learnt.feature_importances_[1] > 0.8


@pytest.mark.filterwarnings("ignore:Column")
def test_weights_near_one_give_nearly_the_same_importances():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = np.column_stack([rng.integers(0, 150, 400), rng.normal(y)])
    model = MixedNB(categorical_features=[0], alpha=0.01)
    plain = model.fit(X, y).feature_importances_
    assert plain[0] < 0.02
    assert_allclose(model.decay(0.999999).feature_importances_, plain, atol=1e-4)
    weights = rng.uniform(0.99, 1.01, 400)
    assert_allclose(model.fit(X, y, weights).feature_importances_, plain, atol=0.01)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("n_levels", [200, 5000, 10**9])
@pytest.mark.parametrize("alpha", [1, 1e-3])
def test_noise_with_many_levels_is_unimportant(n_levels, alpha):
    rng = np.random.default_rng(0)
    y = rng.random(50_000) < 0.01
    X = np.column_stack([rng.normal(1.5 * y), rng.zipf(1.3, 50_000) % n_levels])
    assert MixedNB(categorical_features=[1], alpha=alpha).fit(X, y).feature_importances_[1] < 0.02


@pytest.mark.parametrize("effect", [0.02, 0.2, 0.45])
def test_a_flag_is_as_important_as_a_level_as_it_is_as_a_number(effect):
    flags, y = np.array([0, 1, 0, 1]), [0, 0, 1, 1]
    weights = 1e6 * (0.5 + effect * np.array([1, -1, -1, 1]))
    X = np.column_stack([flags, flags, [0] * 4])
    as_level, as_number, flat = (
        MixedNB(categorical_features=[0, 2]).fit(X, y, weights).feature_importances_
    )
    assert as_level == pytest.approx(as_number, rel=0.1)
    assert flat == 0
