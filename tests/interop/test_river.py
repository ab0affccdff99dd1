"""fastgnb.river: river's checks, its tools, and rows as its streams hold them."""

import datetime
import doctest
import io
import itertools
import pickle
import pickletools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import blobs, run_code

import fastgnb

pytest.importorskip("river")

from river import checks, compose, datasets, ensemble, evaluate, metrics, preprocessing

from fastgnb.river import GaussianNB, MixedNB, load

both = pytest.mark.parametrize("cls", [GaussianNB, MixedNB])


def stream(n_rows=60):
    X, y = blobs(n_rows, 3)
    return [(dict(zip("abc", X[i].tolist(), strict=True)), int(y[i])) for i in range(n_rows)]


def learnt(model, rows):
    for row in rows:
        assert model.learn_one(*row) is None
    return model


def accuracy(model, rows):
    return evaluate.progressive_val_score(rows, model, metrics.Accuracy()).get()


@both
@pytest.mark.filterwarnings("ignore:Smoothing drowns")
def test_check_estimator(cls):
    checks.check_estimator(cls())


NAMES = ["a", "b", 0, 1, 5, ("a", 1), 2.5]
VALUES = st.integers(-9, 9) | st.sampled_from([None, float("nan"), 0.5])
ROWS = st.dictionaries(st.sampled_from(NAMES), VALUES)


@both
@given(st.lists(st.tuples(ROWS, st.booleans(), st.integers(1, 3)), min_size=1, max_size=8), ROWS)
def test_a_stream_gives_the_model_of_its_matrix(cls, rows, query):
    def vector(x):
        return np.array([x.get(name) for name in NAMES], float)

    xs, y, weights = zip(*rows, strict=True)
    expected = fastgnb.GaussianNB(missing="ignore", var_smoothing=0.1, smoothing=cls().smoothing)
    expected.fit([vector(x) for x in xs], y, weights)
    model = learnt(cls(var_smoothing=0.1), rows)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.predict_proba_one(query) == pytest.approx(
            expected.predict_proba_one(vector(query)), abs=1e-9
        )
        assert type(each.predict_one(query)) is bool


@both
def test_empty_rows_count_for_their_classes(cls):
    model = cls()
    assert model.predict_one({}) is None and model.predict_proba_one({"a": 1}) == {}
    learnt(model, [({}, "no"), ({}, "no"), ({}, "no"), ({}, "yes")])
    assert model.predict_proba_one({"a": 1}) == pytest.approx({"no": 0.75, "yes": 0.25})
    learnt(model, [({"a": 0}, "no"), ({"a": 9}, "yes"), ({}, "yes"), ({}, "yes")])
    assert model.predict_proba_one({}) == pytest.approx({"no": 0.5, "yes": 0.5})
    assert model.predict_one({"a": 8}) == "yes"


def test_text_and_booleans_are_levels():
    rows = [({"c": c}, y) for c, y in zip("rrrggb", "AAAABB", strict=True)]
    model = learnt(MixedNB(), rows)
    assert model.predict_proba_one({"c": "r", "new": "x"})["A"] == pytest.approx(13 / 15)
    assert model.predict_proba_one({"c": "unseen"})["A"] == pytest.approx(2 / 3)
    learnt(model, [({"flag": True}, "A"), ({"flag": False}, "B")])
    assert model.predict_proba_one({"flag": True})["A"] == pytest.approx(10 / 13)


def test_a_listed_feature_may_come_late():
    rows = [({"a": 1}, "x"), ({"code": 7}, "x"), ({"code": 8}, "y")]
    model = learnt(MixedNB(categorical_features=["code"]), rows)
    assert model.is_categorical_.tolist() == [False, True]


@both
@pytest.mark.parametrize(
    "x, y, cause",
    [
        ({"a": 1, "when": datetime.datetime(2020, 1, 1)}, 0, "'when'"),
        ({"a": datetime.date(2020, 1, 1)}, 0, "'a'"),
        ({"a": "text"}, 0, "'a'"),
        ({"new": float("inf")}, 0, "infinity"),
        ({"a": 1, "new": 1}, None, "None|NaN|missing"),
        ({"a": 1}, "text", "label"),
    ],
)
def test_a_bad_row_changes_nothing(cls, x, y, cause):
    model = learnt(cls(), stream())
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=cause):
        model.learn_one(x, y)
    assert pickle.dumps(model) == before


@both
def test_unknown_features_are_not_read_in_predicting(cls):
    model = learnt(cls(), stream())
    extra = {"when": datetime.date(2020, 1, 1), 0: [1], None: "text"}
    assert model.predict_proba_one({"a": 1} | extra, t=3) == model.predict_proba_one({"a": 1})


@both
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: compose.Discard("https") | preprocessing.StandardScaler() | model,
        lambda model: ensemble.BaggingClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.ADWINBaggingClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.LeveragingBaggingClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.AdaBoostClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.ADWINBoostingClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.SRPClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.VotingClassifier([model, model.clone({"ddof": 1})]),
    ],
)
def test_pipelines_and_ensembles(cls, wrap):
    assert accuracy(wrap(cls()), datasets.Phishing().take(400)) > 0.75


@both
def test_weights_pass_through_river(cls):
    rows = [(x, y, {"w": 2.0}) for x, y in stream()]
    model = cls()
    accuracy(compose.Discard("c") | model, rows)
    assert model.class_count_.sum() == 2 * len(rows)

    weighted, plain = (ensemble.BaggingClassifier(cls(), n_models=2, seed=0) for _ in range(2))
    for x, y in stream():
        weighted.learn_one(x, y, w=2.0), plain.learn_one(x, y)
    assert_allclose(weighted[0].class_count_, 2 * plain[0].class_count_)


@both
def test_mini_batches_with_new_and_absent_columns(cls):
    pd = pytest.importorskip("pandas")
    xs, y = zip(*stream(), strict=True)
    X, many, one = pd.DataFrame(xs, index=range(100, 160)), cls(), cls()
    assert many.predict_proba_many(X).shape == (60, 0) and many.predict_many(X).isna().all()
    if cls is MixedNB:
        X["c"] = np.where(X["c"] > 0, "up", "down")
    for rows, columns in ((slice(30), ["a", "b"]), (slice(30, 60), ["c", "a"])):
        batch = X[columns][rows]
        many.learn_many(batch, pd.Series(y[rows]), np.full(30, 2))
        learnt(one, zip(batch.to_dict("records"), y[rows], [2] * 30, strict=True))
    for query in (X[["c", "b"]].assign(unknown="text"), X[["b"]]):
        proba, labels = many.predict_proba_many(query), many.predict_many(query)
        for i, x in query.to_dict("index").items():
            assert proba.loc[i].to_dict() == pytest.approx(one.predict_proba_one(x))
            assert labels[i] == one.predict_one(x)


@both
@pytest.mark.parametrize("library", ["polars", "pyarrow"])
@pytest.mark.parametrize("names", [[0, 1, 2], ["x", "y", "z"]])
def test_batches_of_other_libraries(cls, library, names):
    nw = pytest.importorskip("narwhals")
    xs, y = zip(*stream(), strict=True)
    frame = nw.from_dicts(xs, backend=pytest.importorskip(library))
    query, model = frame.select("c", "a", unknown=nw.lit("text")).to_native(), cls()
    assert nw.from_native(model.predict_many(query), series_only=True).to_list() == [None] * 60
    assert nw.from_native(model.predict_proba_many(query)).columns == []
    model.learn_many(frame.to_native(), np.array(names, object)[list(y)])
    proba = model.predict_proba_many(query)
    assert type(proba) is type(query)
    labels = nw.from_native(model.predict_many(query), series_only=True)
    for x, label, row in zip(xs, labels, nw.from_native(proba).rows(named=True), strict=True):
        x = {"a": x["a"], "c": x["c"]}
        assert label == model.predict_one(x)
        assert row == pytest.approx({str(k): p for k, p in model.predict_proba_one(x).items()})


@both
@pytest.mark.parametrize("hook", ["predict_log_proba", "_joint_log_likelihood"])
def test_batches_follow_a_subclass_as_rows_do(cls, hook):
    def backwards(self, X):
        return getattr(cls, hook)(self, X)[:, ::-1]

    model, plain = (
        learnt(each(), stream()) for each in (type("Own", (cls,), {hook: backwards}), cls)
    )
    x = {"c": 0.5, "a": 1.0}
    frame = pytest.importorskip("pandas").DataFrame([x])
    found = model.predict_proba_many(frame).loc[0].to_dict()
    assert found == pytest.approx(model.predict_proba_one(x))
    assert list(found.values()) == pytest.approx(list(plain.predict_proba_one(x).values())[::-1])
    assert model.predict_many(frame)[0] == model.predict_one(x)


def test_weights_bins_and_learnt_gaps_as_in_one_fit():
    rows = [x | {"c": "up" if x["c"] > 0 else "down"} for x, _ in stream()]
    # "b" and "c" first come late, and then are absent now and then.
    rows = [x if i > 9 and i % 4 else {"a": x["a"]} for i, x in enumerate(rows)]
    y = [label for _, label in stream()]
    parameters = {"feature_weights": {"a": 0.5, "c": 2}, "bins": {"b": [0, 1]}, "missing": "learn"}
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(rows)
    plain = fastgnb.MixedNB(**parameters).fit(frame, y)
    one, many = learnt(MixedNB(**parameters), zip(rows, y, strict=True)), MixedNB(**parameters)
    many.learn_many(frame[["a"]][:10], y[:10])
    many.learn_many(frame[10:], y[10:])
    plain.save(file := io.BytesIO())
    loaded = load(io.BytesIO(file.getvalue()))
    for model in (one, many, loaded, one.clone(include_attributes=True)):
        assert_allclose(model.predict_proba_many(frame), plain.predict_proba(frame))
        for x in rows[8:14]:
            assert model.predict_proba_one(x) == pytest.approx(plain.predict_proba_one(x))
    one.mutate({"feature_weights": None})
    expected = fastgnb.MixedNB(bins=parameters["bins"], missing="learn").fit(frame, y)
    assert_allclose(one.predict_proba_many(frame), expected.predict_proba(frame))


def test_feature_weights_of_gaussians():
    model = learnt(
        GaussianNB(feature_weights={"x": 0.5}), [({"x": x}, x > 3) for x in (0, 2, 4, 6)]
    )
    assert model.predict_proba_one({"x": 5})[True] == pytest.approx(0.982014, abs=1e-6)


@both
def test_clone(cls):
    model, x = learnt(cls(ddof=1), stream()), {"a": 1}
    assert model.clone().ddof == 1 and model.clone().predict_one(x) is None
    twin = model.clone({"var_smoothing": 0.5}, include_attributes=True)
    expected = learnt(cls(ddof=1, var_smoothing=0.5), stream())
    assert twin.predict_proba_one(x) == pytest.approx(expected.predict_proba_one(x))
    twin.learn_one({"new": 1}, 7)
    assert model.classes_.tolist() == [0, 1, 2] and model.var_smoothing == cls().var_smoothing


@both
def test_mutate_takes_effect_at_once_or_not_at_all(cls):
    model, x = learnt(cls(), stream()), {"a": 1}
    expected = learnt(cls(var_smoothing=0.5), stream()).predict_proba_one(x)
    model.mutate({"var_smoothing": 0.5})
    assert model.predict_proba_one(x) == pytest.approx(expected)
    for bad in ({"smoothing": "none"}, {"priors": {0: 1.0}}, {"missing": "raise"}):
        with pytest.raises(ValueError):
            model.mutate({"ddof": 1} | bad)
        assert model.ddof == 0 and model.predict_proba_one(x) == pytest.approx(expected)


@both
def test_pickles_name_only_the_public_class(cls):
    data = pickle.dumps(learnt(cls(), stream()), protocol=2)
    names = {name for op, name, _ in pickletools.genops(data) if op.name == "GLOBAL"}
    assert {name for name in names if "fastgnb" in name} == {f"fastgnb.river {cls.__name__}"}
    assert learnt(pickle.loads(data), [({"new": 1}, 0)]).n_features_in_ == 4


@both
def test_a_batch_model_goes_on_in_a_stream(cls):
    xs, y = zip(*stream(), strict=True)
    batch, file = getattr(fastgnb, cls.__name__)(missing="raise").fit(xs, y), io.BytesIO()
    batch.save(file)
    model, expected = load(io.BytesIO(file.getvalue())), learnt(cls(), stream())
    assert type(model) is cls
    for rows in ([], [({"new": 1}, 0), ({"new": 3}, 1)]):
        learnt(model, rows), learnt(expected, rows)
        x = {"a": 1, "new": 2.1}
        assert model.predict_proba_one(x) == pytest.approx(expected.predict_proba_one(x))


@both
def test_streams_with_other_features_merge(cls):
    left = [({"a": x["a"], "b": x["b"]}, y) for x, y in stream()[:30]]
    right = [({"c": x["c"], "b": x["b"]}, y) for x, y in stream()[30:]]
    merged = learnt(cls(), left).merge(learnt(cls(), right))
    assert_allclose(merged.var_, learnt(cls(), itertools.chain(left, right)).var_)


@both
def test_the_docstrings_example(cls):
    example = doctest.DocTestParser().get_doctest(cls.__doc__, {}, cls.__name__, None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 5)


def test_the_module_loads_on_first_use():
    code = """
        import sys, fastgnb
        print("river" in sys.modules, fastgnb.river.MixedNB.__module__)
    """
    assert run_code(code) == "False fastgnb.river\n"
