"""The calibration: how it is applied, how it is fitted, and its reliability diagram."""

import io
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

import fastgnb
from fastgnb import GaussianNB, MixedNB
from fastgnb._tuning.fitting import CurveFitter, LogLoss, WeightFitter

CURVE = {"scale": 2.0, "power": 1.5, "bias": {0: 0.7, 1: -0.4, 2: 0.1}}
seeds = st.integers(0, 2**32)


def assert_follows(curve, model, X):
    joint = model.predict_joint_log_proba(X)
    bias = np.array([curve["bias"].get(label, 0) for label in model.classes_.tolist()])
    gaps = joint.max(axis=1, keepdims=True) - joint
    logits = bias - curve["power"] * np.log1p(gaps / curve["scale"])
    expected = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    assert_allclose(model.predict_log_proba(X), expected, rtol=1e-8, atol=1e-9)
    assert_allclose(model.predict_proba(X), np.exp(expected), rtol=0, atol=1e-9)
    assert_array_equal(model.predict(X), model.classes_[expected.argmax(axis=1)])


def data_for(kind, n_classes=3, seed=0):
    X, y = blobs(120, 4, n_classes, seed)
    if kind is MixedNB:
        X = X.astype(object)
        X[:, 0] = np.where(X[:, 0] > 0, "high", "low")
    return X, y


@given(st.sampled_from([GaussianNB, MixedNB]), st.integers(2, 20), st.integers(1, 120), seeds)
def test_predictions_follow_the_curve_and_the_joint_stays_raw(kind, n_classes, n_rows, seed):
    X, y = data_for(kind, n_classes, seed)
    rng = np.random.default_rng(seed)
    scale, power = 10 ** rng.uniform(-1, 2, 2)
    curve = {"scale": scale, "power": power, "bias": dict(enumerate(rng.normal(size=n_classes)))}
    model = kind(calibration=curve).fit(X, y)
    assert_follows(curve, model, X[:n_rows])
    raw = kind().fit(X, y)
    assert_array_equal(model.predict_joint_log_proba(X), raw.predict_joint_log_proba(X))


def saved(model):
    model.save(file := io.BytesIO())
    return fastgnb.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("kind", [GaussianNB, MixedNB])
@pytest.mark.parametrize(
    "change",
    [
        lambda model, X, y: pytest.importorskip("sklearn").clone(model).fit(X, y),
        lambda model, X, y: saved(model),
        lambda model, X, y: pickle.loads(pickle.dumps(model)),
        lambda model, X, y: model.merge(saved(model).fit(X[:40], y[:40] + 1)),
        lambda model, X, y: model.decay(0.5).partial_fit(X[:40], y[:40]),
        lambda model, X, y: model.learn_one(X[0], -1).learn_one(X[1], -1),
    ],
    ids=["clone", "save", "pickle", "merge", "partial_fit", "later class"],
)
def test_the_calibration_survives(kind, change):
    X, y = data_for(kind)
    model = change(kind(calibration=CURVE).fit(X, y), X, y)
    assert model.calibration == CURVE
    assert_follows(CURVE, model, X)


def drawn_from(scale, power, bias, n_rows, rng):
    """Gaps, and a fitter for labels that follow this curve."""
    n_classes = len(bias)
    gaps = rng.exponential(3 * scale, (n_classes, n_rows))
    gaps -= gaps.min(axis=0)
    logits = bias[:, None] - power * np.log1p(gaps / scale)
    classes = (logits + rng.gumbel(size=gaps.shape)).argmax(axis=0)
    counts = np.bincount(classes, minlength=n_classes)
    weights, can_win = np.full(n_rows, 1 / n_rows), np.ones(gaps.shape, bool)
    return gaps, CurveFitter(LogLoss(classes, weights, can_win, counts), counts / n_rows)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
def test_the_fit_finds_the_curve_that_drew_the_labels(scale):
    bias = np.array([0.5, -1, 0.5])
    gaps, fitter = drawn_from(scale, 2, bias, 40_000, np.random.default_rng(0))
    found_scale, found_power, found_bias = fitter.curve(fitter.fit(gaps, None))
    assert_allclose([found_scale, found_power], [scale, 2], rtol=0.15)
    assert_allclose(found_bias - found_bias.mean(), bias, atol=0.05)


@given(seeds, st.integers(2, 5), st.integers(5, 200))
def test_the_derivatives_are_the_objectives(seed, n_classes, n_rows):
    rng = np.random.default_rng(seed)
    gaps, fitter = drawn_from(3, 2, rng.normal(size=n_classes), n_rows, rng)
    x, direction = rng.normal(size=(2, 3 + n_classes))
    low, point, high = (fitter._objective(gaps, x + h * direction) for h in (-1e-5, 0, 1e-5))
    gradient, hessian = point.derivatives()
    assert gradient @ direction == pytest.approx((high.value - low.value) / 2e-5, 1e-6, 1e-7)
    change = (high.derivatives()[0] - low.derivatives()[0]) / 2e-5
    assert_allclose(hessian @ direction, change, rtol=1e-6, atol=1e-7)


@given(seeds, st.integers(2, 5), st.integers(5, 200))
def test_the_fit_converges_from_a_poor_start(seed, n_classes, n_rows):
    rng = np.random.default_rng(seed)
    gaps, fitter = drawn_from(10 ** rng.uniform(-6, 9), 2, rng.normal(size=n_classes), n_rows, rng)
    found = fitter.fit(gaps, rng.normal(0, 5, 3 + n_classes), 1e-14 * n_rows)
    gradient, hessian = fitter._objective(gaps, found).derivatives()
    assert np.abs(gradient).max() < 1e-6 and np.linalg.eigvalsh(hessian).min() > 0


@given(seeds, st.integers(2, 4), st.integers(1, 8))
def test_feature_weights_are_those_of_a_general_optimiser(seed, n_classes, n_features):
    optimize = pytest.importorskip("scipy.optimize")
    rng = np.random.default_rng(seed)
    classes = np.arange(60) % n_classes
    costs = rng.exponential(size=(n_features, n_classes, 60)) + rng.exponential(
        size=(n_classes, 60)
    )
    costs[:, classes, np.arange(60)] -= rng.uniform(-0.5, 1, (n_features, 1))
    loss = LogLoss(classes, np.ones(60), np.ones((n_classes, 60), bool), np.bincount(classes))
    found = WeightFitter(loss, np.zeros((n_classes, 60)), n_features).fit(costs, None)
    targets = (60 * np.eye(n_classes)[classes].T + 0.5 / n_classes) / 60.5

    def penalised(x):
        w, bias = x[:n_features], x[n_features:]
        logits = bias[:, None] - np.tensordot(w, costs, 1)
        fit = -(targets * (logits - np.logaddexp.reduce(logits))).sum()
        return fit + w.var() * len(w) / 0.98 + ((w - 1) ** 2).sum() / 200 + bias @ bias / 2

    bounds = [(0, None)] * n_features + [(None, None)] * n_classes
    least = optimize.minimize(penalised, np.zeros(len(found)), bounds=bounds).fun
    assert found[:n_features].min() >= 0 and least - 1e-3 < penalised(found) < least + 0.1


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("agg")
    module = pytest.importorskip("matplotlib.pyplot")
    yield module
    module.close("all")


def curves_on(ax):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == "reliability"]


def test_the_diagram_of_two_classes_is_scikit_learns(pyplot):
    reference = pytest.importorskip("sklearn.calibration").calibration_curve
    X, y = blobs(500, 2, 2)
    model = GaussianNB().fit(X, y)
    (curve,) = curves_on(fastgnb.plot.calibration(model, X, y, n_bins=7))
    assert_allclose(curve.T[::-1], reference(y, model.predict_proba(X)[:, 1], n_bins=7))


def test_the_diagram_of_many_classes_judges_the_prediction(pyplot):
    X, y = blobs()
    model, weights = fastgnb.TunedNB().fit(X, y), np.arange(200) % 3
    ((point,),) = curves_on(fastgnb.plot.calibration(model, X, y, weights, n_bins=1))
    confidence = np.average(model.predict_proba(X).max(axis=1), weights=weights)
    assert_allclose(point, [confidence, model.score(X, y, weights)])


def test_the_diagram_of_a_rare_class_spreads_its_points(pyplot):
    rng = np.random.default_rng(0)
    y = rng.random(200_000) < 0.005
    X = rng.normal(1.5 * y)[:, None]
    ax = fastgnb.plot.calibration(GaussianNB().fit(X, y), X, y)
    (curve,) = curves_on(ax)
    assert_allclose(curve[:, 1], curve[:, 0], rtol=0.3)
    heights = (ax.transData + ax.transAxes.inverted()).transform(curve)[:, 1]
    assert len(heights) == 10 and np.diff(heights).min() > 0.01 and np.ptp(heights) > 0.5


def test_diagrams_share_axes_and_show_names_as_text(pyplot):
    X, y = blobs()
    names = np.array(["$\\frac{$", "_hidden", "line\nbreak" + "x" * 500])
    rows = [{"a": a, "y": label} for a, label in zip(X[:, 0], names[y], strict=True)]
    model = MixedNB().fit(rows, "y")
    ax = fastgnb.plot.calibration(model, rows, "y", labels=names)
    assert fastgnb.plot.calibration(model, rows, "y", labels="_hidden", name="$", ax=ax) is ax
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    shown = [*names[:2], "line\\nbrea…xxxxxxxxx"]
    assert texts == [*(f"class {name}" for name in shown), "$: class _hidden"]
    ax.figure.savefig(io.BytesIO(), format="png")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [7]}, "7 is not one of the model's classes"),
        ({"labels": range(11)}, "at most 10 labels"),
        ({"n_bins": 0}, "n_bins must be"),
        ({"y": np.full(200, 7)}, "No label in y is one of the model's classes"),
        ({"y": [0, 1]}, "inconsistent numbers of samples"),
        ({"sample_weight": np.zeros(200)}, "non-zero"),
    ],
)
def test_a_refused_diagram_opens_no_figure(pyplot, options, message):
    X, y = blobs()
    with pytest.raises(ValueError, match=message):
        fastgnb.plot.calibration(GaussianNB().fit(X, y), X, **{"y": y} | options)
    assert not pyplot.get_fignums()
