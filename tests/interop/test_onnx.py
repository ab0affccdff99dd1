"""Graphs from skl2onnx, in ONNX Runtime."""

from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, blobs

import fastgnb

onnxruntime = pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx")
pd = pytest.importorskip("pandas")

from sklearn import naive_bayes  # noqa: E402
from sklearn.compose import ColumnTransformer  # noqa: E402
from sklearn.ensemble import BaggingClassifier  # noqa: E402
from sklearn.model_selection import GridSearchCV  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402

from fastgnb.sklearn import GaussianNB, MixedNB, TunedNB, register_onnx  # noqa: E402

CALIBRATION = {"scale": 2.0, "power": 1.5, "bias": {0: 0.3, 2: -0.4}}
NO_INTEGER = np.iinfo(np.int64).min
both = pytest.mark.parametrize("cls", [GaussianNB, MixedNB])


def table(n_rows, seed):
    """Columns of every type, with gaps in all that can hold them."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_rows)

    def levels(values):
        return np.array(values)[(y + rng.geometric(0.5, n_rows)) % len(values)]

    frame = pd.DataFrame(
        {
            "size": rng.normal(y),
            "amount": rng.lognormal(y, 2).round().astype(np.float32),
            "age": rng.poisson(30 + 3 * y),
            "colour": levels(["red", " red ", "dark blue", "vért", "ve\u0301rt", "😀", ""]),
            "shape": pd.Categorical(levels(["flat", "round"])),
            "ripe": levels([True, False]),
            "code": levels([-1, 7, 2**60, 2**60 + 1]),
            "grade": levels([0.1, 0.5, 2, 3, -4]),
        }
    )
    for name in ("size", "amount", "colour", "grade"):
        is_gap = rng.random(n_rows) < 0.1 * (1 + y)
        frame.loc[is_gap & (frame.index > 0), name] = np.nan  # skl2onnx takes types from row 0
    return frame, y


FRAME, LABELS = table(600, seed=0)
CODED = ["code", "grade"]


def converted(model, X, **arguments):
    return skl2onnx.to_onnx(model, X[:1], **arguments)


def outputs(model, X, **arguments):
    graph = converted(model, X, **arguments).SerializeToString()
    session = onnxruntime.InferenceSession(graph)
    names = [output.name for output in session.get_outputs()]
    if isinstance(X, pd.DataFrame):
        feed = {each.name: X[[each.name]].to_numpy() for each in session.get_inputs()}
    else:
        feed = {"X": X}
    return dict(zip(names, session.run(None, feed), strict=True))


def assert_converts(model, X, **arguments):
    labels, proba = outputs(model, X, options={"zipmap": False}, **arguments).values()
    assert_array_equal(labels, model.predict(X))
    assert_allclose(proba, model.predict_proba(X), atol=1e-10 if proba.dtype == float else 1e-5)


@pytest.mark.parametrize("labels", [[3, 5, 9], ["a", "b", "c"]])
@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        None,
        {"zipmap": False},
        {"zipmap": "columns"},
        {"zipmap": False, "output_class_labels": True},
        {"zipmap": False, "nocl": True},
    ],
)
def test_has_the_outputs_of_scikit_learns_class(labels, in_pipeline, options):
    def results(model):
        model = (make_pipeline(StandardScaler(), model) if in_pipeline else model).fit(X, y)
        return outputs(model, X, options=options and dict(options))

    X, y = blobs(30)
    X, y = X.astype(np.float32), np.array(labels)[y]
    expected = results(naive_bayes.GaussianNB())
    # skl2onnx takes another route for a class that it has met before.
    fresh = type("Fresh", (GaussianNB,), {})
    for found in (results(fresh()), results(fresh())):
        assert list(found) == list(expected)
        for name, values in expected.items():
            for value, wanted in zip(found[name], values, strict=True):
                assert value == pytest.approx(wanted, abs=1e-4)


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "parameters",
    [
        {"smoothing": "per_feature", "var_smoothing": 0.1, "ddof": 1},
        {"var_smoothing": 0},
        {"priors": [0.5, 0, 0.5, 0]},
        {"priors": [0.25] * 4, "calibration": CALIBRATION},
        {"calibration": {"scale": 1e20, "power": 1e19}},
    ],
)
def test_with_gaps_constants_and_an_empty_class(cls, dtype, parameters):
    X, y = blobs()
    X[:, 0] += 1e5
    X[::3, 1] = X[y == 0, 2] = np.nan
    seen = np.column_stack([X, np.full(len(X), 7.0), np.full(len(X), np.nan)]).astype(dtype)
    model = cls(missing="ignore", **parameters).partial_fit(seen, y, classes=range(4))
    assert_converts(model, seen)
    assert_converts(model, np.nan_to_num(seen[::-1]) + dtype(0.5), target_opset=13)


def test_follows_edits():
    X, y = blobs()
    model = GaussianNB(calibration=CALIBRATION).fit(X, y)
    model.theta_[0] += 1
    model.class_prior_, model.classes_ = [0.8, 0.1, 0.1], [2**40, 7, -1]
    assert_converts(model, X)


@pytest.mark.parametrize(
    "search", [TunedNB(), TunedNB(fastgnb.MixedNB()), GridSearchCV(GaussianNB(), {"ddof": [0, 1]})]
)
def test_of_a_search(search):
    X, y = blobs()
    assert_converts(search.fit(X, y), X)


def test_of_an_ensemble():
    register_onnx()
    X, y = blobs()
    model = BaggingClassifier(GaussianNB(ddof=1), 3, random_state=0).fit(X, y)
    assert_converts(model, X.astype(np.float32))


def test_refuses_what_a_graph_would_get_wrong():
    class Own(GaussianNB):
        def predict_log_proba(self, X):
            return super().predict_log_proba(X) - 1

    dates = np.array(D_LABELS, "datetime64[ns]")
    for model, X, cause in [
        (MixedNB().fit([["a"], ["b"]], [0, 1]), D, "cannot hold levels such as 'a'"),
        (GaussianNB().fit(D, D_LABELS), D.astype(str), "its ONNX input is text"),
        (MixedNB().fit(FRAME, LABELS), FRAME.drop(columns="ripe"), "a column for each of"),
        (GaussianNB().fit(np.hstack([D, D]), D_LABELS), D, "2 columns"),
        (GaussianNB().fit(D, dates), D, "as labels"),
        (Own().fit(D, D_LABELS), D, "own predict_log_proba"),
        (GaussianNB(), D, "not fitted"),
    ]:
        with pytest.raises(ValueError, match=cause):
            converted(model, X)


def queries():
    """New rows, with unseen levels, and with the columns in another order."""
    frame = table(200, seed=1)[0]
    frame.loc[1:20, ["colour", "code", "grade"]] = "purple", 2**60 + 2, 0.25
    frame.loc[21:30, ["code", "grade"]] = -9, 99.0
    return frame[frame.columns[::-1]]


BINS = {"amount": [0, 1, 2, 5, 20, 100], "age": [33]}
WEIGHTS = {"size": 0.5, "amount": 2, "colour": 0.3, "shape": 0, "grade": 1.5}


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"calibration": CALIBRATION, "priors": [0, 0.3, 0.7]},
        {"bins": BINS, "feature_weights": WEIGHTS},
        {"bins": BINS | {"size": [0.5]}, "missing": "learn", "calibration": {"bias": {1: 0.7}}},
        {"feature_weights": WEIGHTS, "missing": "learn", "calibration": CALIBRATION},
        {"bins": BINS, "bounds": {"size": (-1, 2), "amount": (1, 7), "age": (34, 40)}},
        {"smoothing": "capped", "level_smoothing": "laplace", "bounds": {"age": (30, 30)}},
    ],
)
def test_a_frame_has_an_input_for_each_column(parameters):
    model = MixedNB(categorical_features=CODED, **parameters).fit(FRAME, LABELS)
    assert_converts(model, queries())
    assert_converts(model, queries().assign(colour=" ", unused=1.0))
    if "bins" in parameters:
        assert_converts(model, queries().assign(amount=1e300))


def test_a_tuned_model_of_a_table():
    model = TunedNB(MixedNB(categorical_features=CODED)).fit(FRAME, LABELS)
    assert_converts(model, queries())
    assert_converts(model, queries().assign(size=-50.0, age=1000))


def test_levels_in_one_matrix():
    for columns, kind in [(["colour", "shape"], object), (["size", "grade", "ripe"], float)]:
        X = FRAME[columns].to_numpy(kind)
        assert_converts(MixedNB(categorical_features=[1, -1]).fit(X, LABELS), X)


def test_levels_match_in_another_type():
    frame = pd.DataFrame({"doors": ["2", "4", "5more"], "share": [0.1, 0.333, 0.5]})
    for learnt in (frame, frame.astype({"share": np.float32})):
        model = MixedNB(categorical_features=["doors", "share"]).fit(learnt, [0, 1, 2])
        for doors, share in [(int, float), (float, np.float32), (str, float)]:
            query = pd.DataFrame({"doors": [2, 4, 3], "share": [0.1, 0.333, 0.2]})
            query = query.astype({"doors": doors, "share": share})
            assert_allclose(model.predict_proba(query).max(axis=1), [2 / 3, 2 / 3, 1 / 3], 1e-6)
            assert_converts(model, query)


def test_a_model_of_only_gaps_gives_each_row_the_priors():
    X = pd.DataFrame({"note": [None] * 30})
    assert_converts(MixedNB().fit(X, [0, 1, 1] * 10), X)


def test_names_that_onnx_changes():
    frame = pd.DataFrame({"hours-per week": [0.0, 1, 5, 6], "2nd": list("aabb")})
    model = MixedNB().fit(frame, [0, 0, 1, 1])
    graph = converted(model, frame[["2nd", "hours-per week"]], options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    values = [frame[[name]].to_numpy() for name in ("2nd", "hours-per week")]
    feed = {each.name: value for each, value in zip(session.get_inputs(), values, strict=True)}
    assert_allclose(session.run(None, feed)[1], model.predict_proba(frame), atol=1e-10)


@pytest.mark.parametrize(("labels", "no_label"), [([0, 1], NO_INTEGER), (["a", "b"], "")])
@pytest.mark.parametrize("calibration", [None, {"scale": 2.0, "power": 1.5}])
def test_rows_that_cannot_be_scored_get_no_label_and_no_probabilities(
    labels, no_label, calibration
):
    X = np.array([[0, 1], [2, 1], [4, 1], [6, 1]], float)
    model = GaussianNB(calibration=calibration).fit(X, np.repeat(labels, 2))
    bad = [[1e160, 1], [np.nan, 1], [1, np.nan], [np.inf, 1], [1, -np.inf], [1e17, 1]]
    good = [[5, 1], [1e6, 1], [3.1, 1e100]]
    found, proba = outputs(model, np.array(bad + good), options={"zipmap": False}).values()
    assert found.tolist() == [no_label] * len(bad) + model.predict(good).tolist()
    assert np.isnan(proba[: len(bad)]).all()
    assert_allclose(proba[len(bad) :], model.predict_proba(good), atol=1e-10)


def test_levels_that_cannot_be_scored():
    frame = pd.DataFrame({"colour": ["red", "blue"], "grade": [1.0, 2.0]})
    model = MixedNB(categorical_features=["grade"], missing="raise").fit(frame, [0, 1])
    rows = [("blue", 2), (None, 2), ("", 2), ("blue\t", 2), ("blue", np.nan), ("blue", np.inf)]
    found, _ = outputs(model, pd.DataFrame(rows, columns=frame.columns)).values()
    assert found.tolist() == [1] + [NO_INTEGER] * 5


@pytest.mark.parametrize("bins", [None, {0: [1, 3, 5]}])
def test_bounds_leave_gaps_and_infinity_alone(bins):
    model = MixedNB(bins=bins, bounds={0: (2, 4)}).fit(D, D_LABELS)
    X = np.array([[-1e300], [2], [3.5], [4], [1e300], [np.nan], [np.inf], [-np.inf]])
    assert_converts(model, X[:-2])
    assert outputs(model, X[-2:])["output_label"].tolist() == [NO_INTEGER] * 2


@pytest.mark.parametrize("missing", ["ignore", "learn"])
@pytest.mark.parametrize(
    "values",
    [
        [True, False, None],
        [None, np.True_, np.False_],
        [True, True, np.nan],
        [1, 2.5, pd.NA],
        [True, "maybe", None],
        ["True", "false", None],
        pd.cut([0.5, 1.5, np.nan], [0.0, 1, 2]),
    ],
)
def test_a_column_of_objects(values, missing):
    frame = pd.DataFrame({"m": pd.Series(list(values) * 10, dtype=object)})
    model = MixedNB(categorical_features=["m"], missing=missing).fit(frame, [0, 1, 2] * 10)
    assert_converts(model, frame)


def test_objects_that_are_no_level():
    frame = pd.DataFrame({"m": [True, None, 2.5]})
    model = MixedNB(categorical_features=["m"]).fit(frame, [0, 1, 2])
    assert_converts(model, pd.DataFrame({"m": [False, 7, 0.25, "other"]}))
    found = outputs(model, pd.DataFrame({"m": [Decimal("2.50"), "true", "02.5"]}))
    assert found["output_label"].tolist() == [NO_INTEGER] * 3


def test_the_level_none():
    frame = pd.DataFrame({"m": ["None", "brick", np.nan]})
    with pytest.warns(UserWarning, match="'m' has the level 'None'.*NaN or empty text"):
        assert_converts(MixedNB(missing="learn").fit(frame, [0, 1, 2]), frame)


def test_unsigned_levels_keep_their_digits():
    frame = pd.DataFrame({"id": np.array([2**64 - 1, 2**64 - 2, 2**60 + 1, 2**60], np.uint64)})
    assert_converts(MixedNB(categorical_features=["id"]).fit(frame[:3], [0, 1, 2]), frame)


@pytest.mark.parametrize("names", [["a-b", "a_b"], ["a b", "a.b"], ["_1", "1"]])
def test_names_that_collide_are_refused(names):
    frame = pd.DataFrame(np.hstack([D, -D]), columns=names)
    for model in (
        MixedNB().fit(frame, D_LABELS),
        MixedNB().fit(frame[names[1:]], D_LABELS),
        make_pipeline(ColumnTransformer([("all", "passthrough", names)]), GaussianNB()).fit(
            frame, D_LABELS
        ),
    ):
        with pytest.raises(ValueError, match=r"would both be named.*Rename"):
            converted(model, frame)


def test_a_float32_on_an_edge_is_in_the_lower_bin():
    X = np.array([[0.1], [0.3], [0.7], [0.31]])
    model = MixedNB(bins={0: [0.3, 0.7]}, bounds={0: (0.3, 0.7)}).fit(X, [0, 0, 1, 1])
    for query in (X, X.astype(np.float32)):
        assert outputs(model, query)["output_label"].tolist() == [0, 0, 1, 1]
        assert_converts(model, query)
