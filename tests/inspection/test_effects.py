"""Contributions of many rows, the table of effects, and the notebook's view of a tuned model."""

import math
import tracemalloc
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Scores, as_float
from support import D_LABELS, D, blobs

from fastgnb import GaussianNB, MixedNB, TunedNB
from fastgnb._inspect import terms
from fastgnb._inspect.census import plausible_ranges, take_census
from fastgnb._inspect.tuned_view import tuned_html

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings('ignore:missing="learn"')


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(terms, "TERMS_AT_ONCE", 150)


def table(n_classes=3):
    """A model with every kind of feature, and rows with gaps, an unseen level and far values."""
    X, y = blobs(90, 4, n_classes)
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    frame = pd.DataFrame(X, columns=["plain", "bounded", "binned", "level"])
    frame["level"] = [None if x != x else f"l{x:.0f}" for x in X[:, 3]]
    model = MixedNB(
        bins={"binned": [-9, -1, 0, 1]},
        bounds={"bounded": (-1, 2), "binned": (-5, 0.5)},
        missing="learn",
        feature_weights={"plain": 0.5, "level": 2},
        calibration={"scale": 2, "power": 3, "bias": {0: 0.5}},
    ).fit(frame, y)
    frame.loc[:2] = [[1e9, 1e9, 1e9, "new"], [-1e200, -7, -20, "l0"], [0, 0, 0, "l1"]]
    return model, frame


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("classes", [(), (1,), (None, 1), (0, 1)])
def test_each_row_is_its_explanation(n_classes, classes):
    model, frame = table(n_classes)
    explanations = [model.explain(row, *classes) for row in frame.to_dict("records")]
    assert_array_equal(
        model.contributions(frame, *classes), [e.contributions for e in explanations]
    )
    for e, log_proba in zip(explanations[2:], model.predict_log_proba(frame[2:]), strict=True):
        served = log_proba[e.label] - log_proba[e.versus]
        assert e.contributions.sum() + e.prior + e.calibration == pytest.approx(served, abs=1e-9)
        ranked = [k for k in np.argsort(-log_proba) if k not in classes]
        label, versus = (*classes, None, None)[:2]
        assert e.label == (ranked.pop(0) if label is None else label)
        assert e.versus == (ranked[0] if versus is None else versus)


def test_terms_are_exact_where_huge_ones_cancel():
    model = GaussianNB().fit(np.c_[D, D], D_LABELS)
    model.theta_, model.var_ = [[0.1, 0], [1e6, 1]], [[1e-9, 1], [1e-9, 1 + 1e-9]]
    X = np.array([[500000.05, -2e9 + 165], [1e140, 1e-3], [1e300, 1]])
    expected = []
    for row in X.tolist():
        parts = zip(*(Scores(model).terms(row, k) for k in (1, 0)), strict=True)
        _, *parts = (a - b for a, b in parts)
        expected.append([as_float(a + b) for a, b in zip(parts[::2], parts[1::2], strict=True)])
    assert_allclose(model.contributions(X, 1), expected, rtol=1e-13)


def test_every_container_gives_the_same():
    model, frame = table()
    expected = model.contributions(frame)
    arrow = pytest.importorskip("pyarrow").Table.from_pandas(frame)
    for X in (frame.iloc[:, ::-1].assign(id=1), frame.to_dict("records"), arrow.to_reader(37)):
        assert_array_equal(model.contributions(X), expected)
    assert model.contributions(frame[:0]).shape == (0, 4)


@pytest.mark.parametrize("model", [GaussianNB(bounds={0: (1, 2)}), MixedNB(bins={1: [0, 0.1]})])
def test_sparse_rows_and_float32(model):
    X, y = blobs()
    X = X.clip(0).round(1).astype(np.float32)
    expected = [model.fit(X, y).explain(x).contributions for x in X[:60]]
    for rows in (X[:60], pytest.importorskip("scipy.sparse").csc_array(X[:60])):
        assert_array_equal(model.contributions(rows), expected, strict=True)


def test_memory_is_that_of_the_result(monkeypatch):
    monkeypatch.undo()
    X, y = blobs(100_000, 4, 50)
    model = GaussianNB().fit(X, y)
    tracemalloc.start()
    size = model.contributions(X).nbytes
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < size + 4e6


def test_refusals():
    X, y = blobs()
    model = GaussianNB().fit(X, y)
    X[170, 2] = np.nan
    for call, message in [
        (lambda: model.contributions(X, 0, 1), "NaN.*column 2, row 170"),
        (lambda: model.contributions(X[:0]), "0 sample"),
        (lambda: model.contributions(X, 1, 1), "must differ"),
        (lambda: model.effects(7), "not among"),
        (model.effects, "3 classes, so pass the label"),
        (lambda: model.effects(0, feature_names=["a"]), "1 names, for 5 features"),
        (GaussianNB().effects, "not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="in feature order"):
        model.explain(X[0], feature_names="abcde")
    with pytest.raises(TypeError, match="in memory"):
        model.contributions(pytest.importorskip("dask.array").from_array(X))


def test_a_bounded_value_is_shown():
    e = GaussianNB(bounds={0: (0, 5)}).fit(D, D_LABELS).explain([1e6])
    assert "1e+06 (read as 5)" in repr(e)
    assert (e.values[0], e.to_frame().read_as[0]) == (1e6, 5)
    assert e.contributions[0] == pytest.approx(8)


def test_the_worked_table():
    rows = {"colour": [*"rrrgg", None], "debt": [0, 0, 5, 5, 5, 5]}
    model = MixedNB(bins={"debt": [1, 9]}, missing="learn").fit(pd.DataFrame(rows), list("AAAABB"))
    frame = model.effects()
    bins = [pd.Interval(*ends) for ends in [(-np.inf, 1), (1, 9), (9, np.inf)]]
    assert frame.value.tolist() == ["g", "r", None, *bins]
    assert frame.kind.tolist() == ["level", "level", "gap", "bin", "bin", "bin"]
    assert frame.rows.tolist() == [2, 3, 1, 2, 4, 0]
    assert_allclose(frame.share, [0.5, 0, 1, 0, 0.5, np.nan])
    assert not frame.estimated.any() and set(frame.label + frame.versus) == {"BA"}
    odds = np.exp(frame.effect[:3] + frame.attrs["prior"])
    assert_allclose(odds / (1 + odds), [5 / 12, 2 / 15, 5 / 9])
    assert_allclose(model.effects(versus="B").effect, -frame.effect)


@pytest.mark.parametrize("versus", [None, 2])
def test_a_line_is_the_log_odds_of_its_value_alone(versus):
    model, _ = table()
    model.set_params(calibration=None).decay(1)
    frame, others = model.effects(0, versus), [1, 2] if versus is None else [2]
    assert set(frame.kind) == {"gaussian", "bin", "level", "gap"}
    for line in frame.itertuples():
        value = min(line.high, line.low + 1) if line.kind == "bin" else line.value
        # A learnt gap has an effect, so the other counted features are left out by their weight.
        alone = dict.fromkeys(frame.feature, 0) | {line.feature: line.weight}
        model.set_params(feature_weights=alone).decay(1)
        p = model.predict_proba([{line.feature: -99 if value == -np.inf else value}])[0]
        expected = math.log(p[0] / p[others].sum())
        assert line.effect + frame.attrs["prior"] == pytest.approx(expected, abs=1e-9)


def test_a_gaussians_rows_are_estimates_that_fit_normal_data():
    X, y = blobs(40_000, 1, 2)
    X[::10] = np.nan
    frame = GaussianNB(missing="ignore", var_smoothing=1).fit(X, y).effects()
    assert frame.estimated.all() and 4 <= len(frame) <= 9
    assert frame.rows.sum() == pytest.approx(36_000)
    for line in frame.itertuples():
        inside = y[(line.low < X[:, 0]) & (X[:, 0] <= line.high)]
        assert abs(line.rows - len(inside)) < 4 * math.sqrt(line.rows)
        assert line.share == pytest.approx(inside.mean(), abs=2 / math.sqrt(line.rows))


def test_lines_keep_to_plausible_values():
    rng = np.random.default_rng(0)
    y, amounts = np.arange(500) % 2, rng.lognormal(5, 2, 500) * (rng.random(500) < 0.1)
    X = np.c_[amounts, rng.random(500) < 0.02, rng.normal(y - 0.2), 0 * y + 3, amounts]
    frame = MixedNB(bounds={4: (0, 1e7)}).fit(X, y).effects(feature_names=np.array([*"abcde"]))
    values = frame.groupby("feature").value
    assert values.min().tolist() == [0, 0, -2, 3, 0]
    assert values.max().tolist()[1:] == [1, 3, 3, 1e7]
    assert values.max()["a"] < amounts.max()
    assert_allclose(frame.rows[frame.feature == "b"], np.bincount(X[:, 1].astype(int)))


def test_a_negative_bound_shows_that_a_feature_is_no_amount():
    X = np.tile([[-1.0], [1], [2], [6]], (10, 3))
    model = MixedNB(bounds={0: (-1, 6), 1: (-np.inf, 6)}).fit(X, np.arange(40) // 20)
    ranges = plausible_ranges(take_census(model._state), np.arange(2))
    assert ranges[0].tolist() == [-1, 0, 0]


@pytest.mark.filterwarnings("error")
def test_huge_weights_and_values_do_not_overflow():
    X, y = blobs(40, 2, 2)
    frame = GaussianNB().fit(X * 1e120, y, np.full(40, 1e200)).effects()
    assert np.isfinite(frame.effect).all()


@pytest.mark.parametrize("module", ["sklearn", "river"])
@pytest.mark.parametrize("name", ["GaussianNB", "MixedNB"])
def test_the_adapters_have_them(module, name):
    pytest.importorskip(module)
    model = getattr(import_module(f"fastgnb.{module}"), name)(smoothing="capped")
    for x, label in zip(D[:, 0], D_LABELS, strict=True):
        model.learn_one({"size": x}, label)
    assert_allclose(model.contributions([{"size": 5}, {"size": 2}], 1), [[8], [-4]])
    frame = model.effects()
    assert_allclose(frame.effect, 4 * (frame.value - 3), atol=1e-9)


def test_the_view_of_a_tuned_model():
    X, y = blobs(200, 45, 2)
    frame = pd.DataFrame(X).add_prefix("n").assign(**{"<i>": np.array(["<b>", "$x$"])[y]})
    weights = dict.fromkeys(frame, 0) | {"<i>": 0.5, "n1": 2, "n2": 1}
    model = MixedNB(bins={"n1": [0]}, bounds={"n2": (0, 5)}, feature_weights=weights).fit(frame, y)
    page = tuned_html(model._state, -0.25, -0.5)
    for text in [
        "log-loss: 0.25, against 0.5 for the priors",
        "<td>&lt;i&gt;</td><td>2 levels: $x$, &lt;b&gt;</td><td>0.5</td>",
        "<td>2 bins, cut at 0</td><td>2</td>",
        "Gaussian, from 0 to 5",
        "6 more, of which 6 have weight 0",
    ]:
        assert text in page
    assert "priors" not in tuned_html(model._state, -0.25, None)


@pytest.mark.parametrize("module", ["fastgnb", "fastgnb.sklearn"])
def test_a_tuned_model_has_them(module):
    X, y = blobs(100, 3, 2)
    tuned = pytest.importorskip(module, exc_type=ImportError).TunedNB().fit(X, y)
    assert isinstance(tuned, TunedNB)
    assert_array_equal(tuned.contributions(X)[0], tuned.explain(X[0]).contributions)
    assert set(tuned.effects(feature_names=[*"abc"]).feature) == {*"abc"}
    assert tuned.explain(X[0], feature_names=[*"abc"]).feature_names == (*"abc",)
    assert f"log-loss: {-tuned.best_score_:.4g}" in tuned._repr_mimebundle_()["text/html"]
