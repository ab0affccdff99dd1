"""Every release must open these files, whole. Never regenerate them."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT

import fastgnb


@pytest.fixture(params=["json", "pickle"])
def released(request):
    def load(name):
        path = ROOT / "tests" / "fixtures" / f"{name}.{request.param}"
        return fastgnb.load(path) if request.param == "json" else pickle.loads(path.read_bytes())

    return load


def test_version_1(released):
    model = released("v1")
    assert model.get_params() == {
        "priors": {"ham": 0.75, "spam": 0.25},
        "var_smoothing": 0.0,
        "smoothing": "per_feature",
        "ddof": 1,
        "missing": "ignore",
        "calibration": None,
        "feature_weights": None,
        "bounds": None,
    }
    assert model.feature_names_in_.tolist() == ["length", "links"]
    assert_array_equal(model.class_count_, [3, 2])
    assert_allclose(model.var_, [[7 / 3, 2], [2, 8]], rtol=1e-15)
    # The second class's second mean was edited from 6.
    assert_array_equal(model.theta_, [[1e12 + 4 / 3, 1], [1e12 + 5, 7]])
    assert model.predict_proba_one({"links": 3})["spam"] == pytest.approx(1 / 7)
    model.learn_one({"length": 1e12, "links": 1}, "ham")
    assert_allclose(model.var_, [[2, 1], [2, 8]], rtol=1e-14)
    assert_array_equal(model.theta_, [[1e12 + 1, 1], [1e12 + 5, 7]])


@pytest.mark.filterwarnings("ignore:Smoothing drowns")
def test_version_1_keeps_its_smoothing(released):
    model = released("v1-defaults")
    assert model.smoothing == "shared"
    assert_allclose(model.predict_proba([[0.005, 0]]), [[0.5, 0.5]], atol=1e-8)
    assert model.partial_fit([[0, 1e6], [0, -1e6]], [0, 0]).epsilon_ == pytest.approx(1000)
    assert_array_equal(model.class_count_, [3, 1])


@pytest.mark.filterwarnings("ignore:Smoothing drowns")
@pytest.mark.parametrize(
    ("in_class", "expected"),
    [
        ({}, "shared"),
        ({"smoothing": "per_feature"}, "per_feature"),
        ({"smoothing": property(lambda _: "per_feature")}, "per_feature"),
    ],
)
def test_a_version_1_subclass_that_never_set_its_smoothing(in_class, expected):
    state = pickle.loads((ROOT / "tests/fixtures/v1-defaults.pickle").read_bytes()).__getstate__()
    del state["smoothing"], state["calibration"], state["feature_weights"], state["bounds"]
    state["_state"]["version"] = 1
    model = fastgnb.GaussianNB.__new__(type("Subclass", (fastgnb.GaussianNB,), in_class))
    model.__setstate__(state)
    assert model.learn_one([0, 0], 0).get_params()["smoothing"] == expected


def test_version_2_gaussian(released):
    model = released("v2-gaussian")
    assert model.smoothing == "capped"
    assert model.calibration == {"scale": 2.0, "power": 1.5, "bias": {"low": 0.25}}
    # The raw log-odds at this point are 32 / 9.
    odds = (1 + 16 / 9) ** 1.5 * np.exp(-0.25)
    assert model.predict_proba_one([0.005, 0])["high"] == pytest.approx(odds / (1 + odds))
    assert_array_equal(model.learn_one([0.004, 0], "low").theta_[1], [0.002, 0])


def test_version_2_mixed(released):
    model = released("v2-mixed")
    assert model.feature_names_in_.tolist() == ["colour", "size", "code", "note"]
    assert model.is_categorical_.tolist() == [True, False, True, False]
    assert [levels.tolist() for levels in model.categories_] == [["b", "g", "r"], [10, 20]]
    assert_array_equal(model.theta_[:, 0], [1.5, 5])
    assert model.predict_proba_one({"colour": "r"})["A"] == pytest.approx(0.851064)
    model.learn_one({"colour": "y", "size": 2, "code": 10, "note": "late"}, "B")
    assert_array_equal(model.category_count_[0], [[0, 1, 3, 0], [1, 1, 0, 1]])
    assert model.categories_[2].tolist() == ["late"]


def test_version_2_gaps_can_be_learnt(released):
    model = released("v2-gaps")
    assert model.feature_weights is None and model.bins is None
    assert model.gap_count_.tolist() == [[0, 0.5], [1, 0]]
    # A: 2/5 * (0 + 1) / (1 + 3). B: 3/5 * (1 + 1) / (1.5 + 3).
    model.set_params(missing="learn").decay(1)
    assert model.predict_proba_one({"colour": None})["A"] == pytest.approx(3 / 11)


def test_version_3_gaussian(released):
    model = released("v3-gaussian")
    assert model.feature_weights == [0.5]
    assert model.predict_proba_one([5])["high"] == pytest.approx(0.982014, abs=1e-6)
    assert_array_equal(model.learn_one([1], "low").class_count_, [1, 2])


def test_version_3_with_a_weight_past_the_present_limit():
    text = (ROOT / "tests/fixtures/v3-gaussian.json").read_bytes().replace(b"[0.5]", b"[1e100]")
    model = pickle.loads(pickle.dumps(fastgnb.load(io.BytesIO(text))))
    assert model.predict_proba([[3], [5]]).tolist() == [[0.5, 0.5], [1, 0]]
    model.learn_one([1], "low").save(io.BytesIO())


def test_version_3_mixed(released):
    model = released("v3-mixed")
    assert (model.bins, model.feature_weights) == ({"x": [5]}, {"colour": 0})
    probabilities = model.predict_proba([{"x": x, "colour": "r"} for x in (5, 6, None)])
    assert_allclose(probabilities[:, 0], [0.695652, 0.533333, 0.363636], atol=1e-6)
    assert model.learn_one({"x": 9}, "A").gap_count_.tolist() == [[0, 1], [1, 0]]


def unpickled(name):
    return pickle.loads((ROOT / "tests" / "fixtures" / f"{name}.pickle").read_bytes())


def assert_old_defaults(model):
    assert (model.smoothing, model.var_smoothing) == ("capped", 1e-9)
    assert (model.level_smoothing, model.bounds) == ("laplace", None)


@pytest.mark.parametrize("name", ["v2-gaps", "v3-mixed"])
def test_old_mixed_models_keep_their_defaults(released, name):
    assert_old_defaults(released(name).decay(1))


def test_a_version_3_subclass():
    state = unpickled("v3-mixed").__getstate__()
    del state["level_smoothing"], state["bounds"]
    state["_state"]["version"] = 3
    model = fastgnb.MixedNB.__new__(type("Subclass", (fastgnb.MixedNB,), {}))
    model.__setstate__(state)
    assert_old_defaults(model)


def test_version_3_counts_rounding_until_its_next_update(released):
    model, file = released("v3-rounding"), io.BytesIO()
    pickle.loads(pickle.dumps(model)).save(file)
    queries = [[3, 0.3, np.nan, np.nan], [np.nan, np.nan, np.float32(0.3), np.nan]]
    for each in (model, fastgnb.load(io.BytesIO(file.getvalue()))):
        assert_allclose(each.predict_proba(queries)[:, 0], [0.9350308308713361, 0.25])
        assert_allclose(each.decay(1).predict_proba(queries)[:, 0], [0.5, 0.75])


def test_version_3_keeps_the_features_of_its_integer_keys(released):
    model, values = released("v3-keys"), [[0, 7, 1.0], [2, 7, 2.0], [4, 8, 2.0], [6, 7, 4.0]]
    rows = [dict(zip((1, 2, 3), row, strict=True)) for row in values]
    expected = [0.9758556263058265, 0.9502286572433642, 0.0728442364059492, 0.000583906415211271]
    assert_allclose(model.predict_proba(rows)[:, 0], expected)
    assert model.learn_one(rows[0], "A").feature_weights_.tolist() == [2, 1, 0.5]
    assert_allclose(model.fit(rows, list("AABB")).predict_proba(rows)[:, 0], expected)


def test_version_3_river():
    river = pytest.importorskip("fastgnb.river", exc_type=ImportError)
    assert_old_defaults(model := unpickled("v3-river"))
    assert model.predict_proba_one({"c": "g", "size": 3})["A"] == pytest.approx(0.5852045988902339)
    model = river.load(ROOT / "tests/fixtures/v3-rounding.json")
    assert model.predict_proba_one({2: np.float32(0.3)})["A"] == pytest.approx(0.25)


def test_version_3_tuned():
    tuned = unpickled("v3-tuned")
    probabilities = tuned.predict_proba([{"x": 1, "c": "q"}, {"x": 5, "c": "r"}])
    assert_allclose(probabilities[:, 1], [0.22302296889703974, 0.9707605754106725])
    assert tuned.best_estimator_.level_smoothing == "laplace"
    for each in (tuned, unpickled("v3-tuned-unfitted")):
        assert_old_defaults(each.estimator)
        assert each.get_params()["estimator__level_smoothing"] == "laplace"


def test_version_4_gaussian(released):
    model = released("v4-gaussian")
    assert model.predict_proba_one([1e6])["high"] == pytest.approx(0.999665, abs=1e-6)
    assert model.learn_one([1], "low").predict_proba_one([1e6]) == model.predict_proba_one([5])


def test_version_4_mixed(released):
    model = released("v4-mixed")
    assert (model.var_smoothing, model.level_smoothing) == (None, "proportional")
    assert_allclose(model.var_[:, 0], [1 + 11 / 30, 9 + 11 / 30])
    assert model.predict_proba_one({"colour": "r"})["A"] == pytest.approx(13 / 15)
    assert model.predict_proba_one({"share": np.float32(0.3)})["A"] == pytest.approx(8 / 9)
    assert model.predict_proba_one({"size": 99}) == model.predict_proba_one({"size": 10})
