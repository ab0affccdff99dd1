import io

import numpy as np
import pytest
from support import D_LABELS, D, blobs

import fastgnb
from fastgnb import GaussianNB, MixedNB

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_densities_are_the_models():
    model = GaussianNB().fit(D, D_LABELS)
    _, given = pyplot.subplots()
    (ax,) = fastgnb.plot.densities(model, ax=given)
    assert ax is given
    for line, mean in zip(ax.lines, (1, 5), strict=True):
        x, density = line.get_data()
        np.testing.assert_allclose(density, np.exp(-((x - mean) ** 2) / 2) / 2.506628, atol=1e-6)


def test_choosing_features():
    model = GaussianNB().fit(*blobs(300, 64, 10))
    best = np.argsort(-model.feature_importances_)
    assert [ax.get_title() for ax in fastgnb.plot.densities(model)] == [f"x{j}" for j in best[:12]]
    assert [ax.get_title() for ax in fastgnb.plot.densities(model, ["x3", -1])] == ["x3", "x63"]
    assert len(fastgnb.plot.densities(model, ax=pyplot.subplots(2, 2)[1])) == 4
    with pytest.raises(ValueError, match="no feature 'height'"):
        fastgnb.plot.densities(model, "height")
    with pytest.raises(ValueError, match="2 features need as many axes"):
        fastgnb.plot.densities(model, [0, 1], ax=pyplot.subplots()[1])


def test_the_bars_add_up():
    e = GaussianNB().fit(*blobs(300, 64, 10)).explain([0] * 64)
    _, ax = pyplot.subplots()
    assert fastgnb.plot.explanation(e, ax=ax) is ax
    lengths = [bar.get_width() for bar in ax.patches]
    assert len(lengths) == 17
    assert sum(lengths) == pytest.approx(e.log_odds)


@pytest.mark.parametrize("inner", [GaussianNB, MixedNB])
def test_a_tuned_models_bars_end_in_its_probability(inner):
    X, y = blobs(300, 20, 2)
    tuned = fastgnb.TunedNB(inner()).fit(np.exp(X), y)
    ax = fastgnb.plot.explanation(tuned.explain(np.exp(X[0]), label=1))
    served = tuned.predict_proba_one(np.exp(X[0]))[1]
    assert 1 / (1 + np.exp(-sum(bar.get_width() for bar in ax.patches))) == pytest.approx(served)
    assert f"P(1) = {served:.4g}" in ax.get_title()


def test_bins_are_drawn_with_readable_numbers():
    amounts = np.array([0, 0, 5e4, np.nan, 0, 3e6, 3e6, 3e6])
    bins = {0: [0, 2.5e6], 1: np.arange(1, 11) * 2.5e5}
    model = MixedNB(
        bins=bins, missing="learn", feature_weights=[1, 0.5, 1], level_smoothing="laplace"
    )
    few, many, curves = fastgnb.plot.densities(
        model.fit(np.c_[amounts, amounts, amounts], [0] * 4 + [1] * 4)
    )
    few.figure.draw_without_rendering()
    names = [text.get_text() for text in few.get_yticklabels()]
    assert names == ["≤ 0", "(0, 2.5M]", "> 2.5M", "(gap)"]
    np.testing.assert_allclose(
        [8 * bar.get_width() for bar in few.patches], [3, 2, 1, 2, 2, 1, 4, 1]
    )
    np.testing.assert_allclose(7 * many.patches[1].get_data().values, [2, *[0] * 9, 4])
    assert [text.get_text() for text in many.get_xticklabels()] == ["250k", "1.5M", "2.5M", "(gap)"]
    assert many.get_xlabel() == "weight 0.5"
    assert "4M" in [text.get_text() for text in curves.get_xticklabels()]


def test_a_model_is_no_explanation():
    with pytest.raises(TypeError, match=r"model.explain\(x\), got GaussianNB"):
        fastgnb.plot.explanation(GaussianNB().fit(D, D_LABELS))


def test_a_long_title_fits():
    X, y = blobs(50, 3, 2)
    labels = [["malignant tumour (biopsy)", "benign tumour (biopsy)"][k] for k in y]
    ax = fastgnb.plot.explanation(GaussianNB().fit(X, labels).explain(X[0]))
    ax.figure.draw_without_rendering()
    assert ax.title.get_window_extent().x1 < ax.figure.bbox.x1


def test_names_stay_text():
    name, model = r"$\nosuch{$", GaussianNB()
    model.learn_one({name: 0, "flat": 1}, "_a").learn_one({name: 1, "flat": 1}, name)
    axes = [fastgnb.plot.densities(model)[0], fastgnb.plot.explanation(model.explain([1e200, 1]))]
    for ax in axes:
        ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in axes[0].figure.legends[0].texts] == [name, "_a"]


def test_bars_for_levels():
    rows = [{"colour": colour} for colour in "rrrggb" * 2]
    (colours,) = fastgnb.plot.densities(MixedNB().fit(rows, list("AAAABB" * 2)))
    assert [text.get_text() for text in colours.get_yticklabels()] == ["b", "g", "r"]
    shares = [bar.get_width() for bar in colours.patches]
    np.testing.assert_allclose(shares, np.array([2, 5, 11, 8, 8, 2]) / 18)


def test_levels_stay_text():
    level = r"$\nosuch{$"
    model = MixedNB().fit([{"a": level}, {"a": "b"}], [0, 1])
    for ax in (*fastgnb.plot.densities(model), fastgnb.plot.explanation(model.explain([level]))):
        ax.figure.savefig(io.BytesIO())
        assert level in ax.get_yticklabels()[0].get_text()


def test_smoothing_and_log_axes_are_marked():
    model = GaussianNB().fit(np.hstack([D, D, D % 4, D > 3]), D_LABELS)
    notes = [ax.get_xlabel() for ax in fastgnb.plot.densities(model)]
    assert notes == ["", "", "", "mostly smoothing"]
    ax = fastgnb.plot.explanation(model.explain([4, 4, 1, 1]))
    assert ax.get_xscale() == "symlog"
    assert "log scale" in ax.get_xlabel()


def test_long_names_stay_on_the_figure():
    model = MixedNB().fit([{"W" * 90: "W" * 90}, {"W" * 90: "b"}], ["W" * 90, "M" * 90])
    for ax in (fastgnb.plot.explanation(model.explain(["W" * 90])), *fastgnb.plot.densities(model)):
        ax.figure.draw_without_rendering()
        for artist in (ax.title, ax.xaxis.label, *ax.get_yticklabels(), *ax.figure.legends):
            box = artist.get_window_extent()
            assert 0 <= box.x0 <= box.x1 <= ax.figure.bbox.x1


def texts(artists):
    return [each.get_text() for each in artists]


def test_curves_stay_where_amounts_can_be():
    amounts = np.random.default_rng(0).lognormal(5, 2, (400, 2))
    model = MixedNB(bounds={1: (10, 500)}).fit(amounts, np.arange(400) % 2)
    for draw in (fastgnb.plot.densities, fastgnb.plot.effects):
        free, bounded = (ax.lines[0].get_xdata() for ax in draw(model))
        assert free[0] == 0 and free[-1] < amounts[:, 0].max()
        assert (bounded[0], bounded[-1]) == (10, 500)


@pytest.mark.filterwarnings("ignore:Column")
def test_levels_are_shown_and_features_without_weight_are_not():
    rows = [{"few": f"f{i % 35}", "dropped": i, "many": f"m{i % 99}"} for i in range(200)]
    model = MixedNB(feature_weights={"dropped": 0}).fit(rows, np.arange(200) % 2)
    few, many = fastgnb.plot.densities(model)
    assert len(few.get_yticklabels()) == 35
    assert many.get_xlabel() == "the 24 commonest of 99 levels"
    assert [len(ax.get_xticklabels()) for ax in fastgnb.plot.effects(model)] == [35, 24]
    model.set_params(feature_weights=[0, 0, 0]).decay(1)
    assert fastgnb.plot.effects(model)[1].get_xlabel().startswith("weight 0")


def test_effects_are_the_models_on_one_scale():
    rows = [{"colour": c, "size": s} for c, s in zip("rrrggb", [0, 2, 0, 2, 4, 6], strict=True)]
    model = MixedNB().fit(rows, list("AAAABB"))
    colours, sizes = fastgnb.plot.effects(model)
    assert texts(colours.get_xticklabels()) == ["r", "g", "b"]
    effects, strip = np.reshape([bar.get_height() for bar in colours.patches], (2, 3))
    np.testing.assert_allclose(np.exp(effects), [4 / 13, 10 / 7, 5 / 2])
    np.testing.assert_allclose(strip / strip[2], [3, 2, 1])
    x, y = sizes.lines[0].get_data()
    np.testing.assert_allclose(y, 4 * (x - 3) / 1.1, atol=1e-12)
    assert colours.get_ylim() == sizes.get_ylim()


def test_a_class_keeps_its_colour_and_some_can_be_picked():
    X, y = blobs(700, 2, 32)
    model, plot, to_rgba = GaussianNB().fit(X, y), fastgnb.plot, matplotlib.colors.to_rgba
    legend = plot.densities(model)[0].figure.legends[0]
    assert len(legend.texts) == 6 and "of 32" in legend.get_title().get_text()
    everything = [line.get_color() for line in plot.densities(model, labels=range(32))[0].lines]
    assert len(set(map(to_rgba, everything))) == 32
    expected = [everything[21], everything[1]]
    for lines in (
        plot.densities(model, labels=[21, 1])[0].lines,
        plot.effects(model, label=[21, 1])[0].lines[:2],
        plot.calibration(model, X, y, labels=[21, 1]).lines[1:],
    ):
        assert [line.get_color() for line in lines] == expected
    for bar in plot.explanation(model.explain(X[0], 21, 1)).patches:
        assert bar.get_facecolor() == to_rgba(expected[int(bar.get_width() < 0)])
    with pytest.raises(ValueError, match="99 is not one of"):
        plot.densities(model, labels=99)


@pytest.mark.parametrize("rare", ["a", "z"])
def test_the_reliability_diagram_is_of_the_rare_class(rare):
    X, y = blobs(100, 2, 5)
    y = np.where(y == 0, rare, "m")
    ax = fastgnb.plot.calibration(GaussianNB().fit(X, y), X, y)
    assert texts(ax.get_legend().texts) == [f"class {rare}"]


def test_names_for_a_model_that_has_none():
    model, names = GaussianNB().fit(*blobs(50, 2, 2)), np.array(["goal", r"$\nosuch{$"])
    for draw in (fastgnb.plot.densities, fastgnb.plot.effects):
        (ax,) = draw(model, names[1], feature_names=names)
        ax.figure.draw_without_rendering()
        assert ax.get_title() == names[1]
    ax = fastgnb.plot.explanation(model.explain([7, 7]), feature_names=names)
    assert "goal = 7" in texts(ax.get_yticklabels())
