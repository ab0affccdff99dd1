"""The frozen predictor, from Python."""

import array
import copy
import itertools
import os
import pickle
import threading
import tracemalloc
import warnings
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, P5, D, blobs, run_code

import fastgnb
from fastgnb import GaussianNB, MixedNB

CURVE = {"scale": 2.0, "power": 1.5, "bias": {0: 0.3, 2: -0.4}}
# Features and classes. The last two need more scratch than the stack gives.
SHAPES = [(1, 1), (5, 3), (32, 10), (3000, 2), (3, 900)]


def proba(predictor, x):
    return predictor.predict_proba(x, np.empty(len(predictor.classes_)))


def assert_same_bits(predictor, x, model, row=None):
    row = x if row is None else row
    assert proba(predictor, x).tolist() == list(model.predict_proba_one(row).values())
    assert predictor.predict(x) == model.predict_one(row)
    assert predictor.classes_[predictor.predict_index(x)] == model.predict_one(row)


def fitted(n_features, n_classes, **parameters):
    X, y = blobs(5 * n_classes + 20, n_features, n_classes)
    return GaussianNB(**parameters).fit(X, y), X


def test_worked_example():
    predictor, out = GaussianNB().fit(D, list("aabb")).predictor(), np.empty(2)
    assert isinstance(predictor, fastgnb.Predictor)
    assert predictor.predict_proba([5], out) is out
    assert_allclose([out], P5, atol=1e-8)
    assert (predictor.predict([5]), predictor.predict_index([5])) == ("b", 1)
    assert (predictor.n_features_in_, predictor.categories_) == (1, [])
    assert not hasattr(predictor, "feature_names_in_")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("calibration", [None, CURVE])
def test_same_bits_as_the_model(shape, calibration):
    model, X = fitted(*shape, missing="ignore", calibration=calibration)
    predictor = model.predictor()
    X[1, 0], X[2], X[3] = np.nan, np.nan, X[3] * 1e9
    for x in X[:8]:
        assert_same_bits(predictor, x, model)


@pytest.mark.parametrize("cls", [GaussianNB, MixedNB])
def test_bounds(cls):
    predictor = cls(bounds={0: (1, 3.5)}).fit(D, D_LABELS).predictor()
    free = cls().fit(D, D_LABELS).predictor()
    for x, read_as in [(-1e9, 1), (2, 2), (4, 3.5)]:
        assert proba(predictor, [x]).tolist() == proba(free, [read_as]).tolist()
    with pytest.raises(ValueError, match="infinity"):
        predictor.predict([np.inf])


def test_rows_of_any_type_and_layout(tmp_path):
    model, _ = fitted(5, 3)
    predictor, x = model.predictor(), np.array([1.0, 0, 1, 1, 0])
    rows = [x.astype(kind) for kind in ("f2", "f4", "g", ">f8", "i1", "u8", "?", object)]
    rows += [x.repeat(3)[::3], x[::-1].copy()[::-1], x.tolist(), tuple(x > 0), array.array("d", x)]
    rows.append(np.frombuffer(b"\0" + x.tobytes(), offset=1))
    np.save(tmp_path / "x.npy", x)
    for row in [*rows, np.load(tmp_path / "x.npy", mmap_mode="r")]:
        assert_same_bits(predictor, row, model, x)
    singles = predictor.predict_proba(x, np.empty(3, np.float32))
    assert_array_equal(singles, proba(predictor, x).astype(np.float32))
    predictor.predict_proba(row := x.copy(), row[:3])
    assert_array_equal(row[:3], proba(predictor, x))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ([np.nan], ValueError, "NaN"),
        ([None], ValueError, "NaN"),
        (np.array([-np.inf]), ValueError, "infinity"),
        ([], ValueError, "It has 0, and the model 1"),
        (np.zeros(5000), ValueError, "It has 5000, and the model 1"),
        (np.zeros((1, 1)), ValueError, "one dimension"),
        (np.array(1.0), ValueError, "one dimension"),
        (["1"], TypeError, "only numbers"),
        (np.array([1j]), TypeError, "only numbers"),
        (np.array([1], "m8[ns]"), TypeError, "only numbers"),
        ({0: 1.0}, TypeError, "by position"),
        (np.ma.masked_all(1), TypeError, "by position"),
        (None, TypeError, "by position"),
    ],
)
def test_bad_rows(x, error, message):
    predictor, out = GaussianNB().fit(D, D_LABELS).predictor(), np.full(2, 7.0)
    for call in (
        predictor.predict,
        predictor.predict_index,
        lambda x: predictor.predict_proba(x, out),
    ):
        with pytest.raises(error, match=message):
            call(x)
    assert out.tolist() == [7, 7]


@pytest.mark.parametrize(
    ("out", "error"),
    [
        (np.zeros(1), ValueError),
        (np.zeros(3), ValueError),
        (np.zeros((1, 2)), ValueError),
        (np.zeros(4)[::2], ValueError),
        (np.frombuffer(bytes(16)), ValueError),
        (np.zeros(2, int), TypeError),
        (np.zeros(2, ">f8"), TypeError),
        ([0.0, 0.0], TypeError),
        (None, TypeError),
    ],
)
def test_bad_out(out, error):
    with pytest.raises(error, match="out must"):
        GaussianNB().fit(D, D_LABELS).predictor().predict_proba([1], out)


def test_updates_and_edits_do_not_touch_it():
    model, X = fitted(5, 3)
    theta = model.theta_
    predictor, expected = model.predictor(), list(model.predict_proba_one(X[0]).values())

    def edit():
        theta[0] += 1
        predictor.classes_[:] = 9

    for change in (
        edit,
        lambda: model.learn_one(X[0], 1),
        lambda: model.decay(0.5),
        lambda: model.learn_one(X[1], 2),
        lambda: model.learn_one(X[2], 7),
        lambda: model.fit(D, D_LABELS),
    ):
        change()
        assert_same_bits(model.predictor(), X[0, : model.n_features_in_], model)
        assert proba(predictor, X[0]).tolist() == expected
    assert predictor.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("priors", [[0.7, 0.2, 0.1], {2: 0.5, 1: 0.5, 0: 0}])
@pytest.mark.parametrize("old", [None, [0, 0, 1]])
def test_other_priors_are_as_the_parameter(priors, old):
    model, X = fitted(5, 3, priors=old)
    predictor, (expected, _) = model.predictor(priors), fitted(5, 3, priors=priors)
    for x in X[:10]:
        assert_same_bits(predictor, x, expected)
    assert model.priors is old


@pytest.mark.parametrize(
    "priors", [[0.5, 0.5], [0.5, 0.6, 0.1], [1.5, -0.5, 0], [np.nan] * 3, {0: 0.5, 1: 0.5}, "abc"]
)
def test_bad_priors_get_the_parameters_error(priors):
    with pytest.raises(ValueError) as expected:
        fitted(5, 3, priors=priors)
    with pytest.raises(ValueError) as found:
        fitted(5, 3)[0].predictor(priors)
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize("priors", [[0.7, 0.2, 0.1], [0, 0.5, 0.5], [0, 0, 1], [1e-300, 1, 0]])
def test_calibrated_probabilities_shift_by_bayes_rule(priors):
    model, X = fitted(5, 3, calibration=CURVE)
    X[:10] *= 1e7
    predictor = model.predictor(priors)
    expected = model.predict_proba(X) * priors / model.class_prior_
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose([proba(predictor, x) for x in X], expected, rtol=1e-8, atol=1e-290)
    assert_array_equal([predictor.predict(x) for x in X], expected.argmax(axis=1))


def test_priors_that_leave_nothing_to_go_on():
    model, X = fitted(5, 3, priors=[0, 0.5, 0.5], calibration=CURVE)
    assert proba(model.predictor([0, 0.1, 0.9]), X[0])[0] == 0
    with pytest.raises(ValueError, match=r"\[0\] have a prior of 0"):
        model.predictor([0.2, 0.4, 0.4])
    with pytest.raises(ValueError, match="No class has both"):
        GaussianNB().partial_fit(D, D_LABELS, [0, 1, 2]).predictor([0, 0, 1])


LEVELS = {"text": ["r", "g", "b", "a"], "code": [3, 1, 2, 10**9], "flag": [True, False]}
RECORDS = st.fixed_dictionaries(
    {"x": st.sampled_from([-1.0, 0.5, 2.0, None])}
    | {name: st.sampled_from([*levels, None]) for name, levels in LEVELS.items()}
)


@given(st.lists(st.tuples(RECORDS, st.sampled_from([0, 1, 2])), max_size=6), RECORDS)
def test_levels_are_numbers_or_positions(events, query):
    first = {"text": "r", "x": 0.0, "code": 2, "flag": True, "blank": None}
    model = MixedNB(categorical_features=["code"]).fit([first, first | {"x": 1.0}], [0, 1])
    for i, (record, weight) in enumerate(events):
        model.learn_one(record, i % 2, weight)
    predictor, frozen = model.predictor(), copy.deepcopy(model)
    model.learn_one(query, 0)
    categories = [levels.tolist() for levels in predictor.categories_]
    assert categories == [levels.tolist() for levels in frozen.categories_]
    text = categories[0].index(query["text"]) if query["text"] in categories[0] else None
    numbers = query | {"text": text, "blank": 5.0}
    x = np.array([numbers[name] for name in predictor.feature_names_in_], float)
    assert_same_bits(predictor, x, frozen, query)
    assert_same_bits(predictor, predictor.encode(query), frozen, query)


def test_bins_weights_and_learnt_gaps():
    rows = [[1, "a", 5], [2, "a", 5], [3, None, 6], [10, "b", 5], [2, None, None], [None, None, 6]]
    model = MixedNB(
        categorical_features=[2], bins={0: [5]}, feature_weights=[2, 0.5, 1], missing="learn"
    ).fit(rows, list("AAAABB"))
    predictor = model.predictor()
    assert predictor.is_categorical_.tolist() == [False, True, True]
    for row in itertools.product([5, 6, None], ["b", "new", None], [6, 9, None]):
        x = [row[0], {"b": 1, "new": -1}.get(row[1]), row[2]]
        assert_same_bits(predictor, x, model, row)
        assert_same_bits(predictor, predictor.encode(row), model, row)
        assert_same_bits(predictor, predictor.encode([row]), model, row)
    assert proba(predictor, [5, -1, 6])[0] > proba(predictor, [5, np.nan, 6])[0]


@pytest.mark.parametrize("learnt", [np.float32, np.float64])
@pytest.mark.parametrize("asked", [np.float32, np.float64])
def test_a_float_level_matches_in_either_precision(learnt, asked):
    levels = np.array([[0.1], [12345.67], [0.5], [-7], [1e-30]])
    predictor = MixedNB(categorical_features=[0]).fit(levels.astype(learnt), range(5)).predictor()
    assert [proba(predictor, x)[k] for k, x in enumerate(levels.astype(asked))] == pytest.approx(
        [1 / 3] * 5
    )
    for unseen in (0.10001, 0.5 + 1e-12, -7 - 1e-12, 0, -1e300, 1e300):
        assert_allclose(proba(predictor, [unseen]), 0.2)


def test_encode():
    rows = [{"colour": "red", "size": 1.0, "code": -1}, {"colour": "blue", "size": 3.0, "code": 7}]
    predictor = MixedNB(categorical_features=["code"]).fit(rows, ["a", "b"]).predictor()
    assert (predictor.is_categorical_.tolist(), predictor.n_classes) == ([True, False, True], 2)
    for row, expected in [
        ({"code": 7, "size": 2, "colour": " red", "extra": "x"}, [1, 2, 7]),
        (namedtuple("Row", "size colour code")(2.5, "blue", -1), [0, 2.5, -1]),
        (["green", None, 8], [-1, np.nan, -2]),
        ({"colour": ""}, [np.nan] * 3),
    ]:
        assert_array_equal(predictor.encode(row), expected)
    for row, cause in [({"color": "red"}, "color"), (["red", np.inf, 7], "infinity.*size")]:
        with pytest.raises(ValueError, match=cause):
            predictor.encode(row)
    with pytest.raises(ValueError, match="colour"):
        MixedNB(missing="raise").fit(rows, ["a", "b"]).predictor().encode([None, 1, 7])
    assert GaussianNB().fit(D, D_LABELS).predictor().encode([3]).tolist() == [3]


@pytest.mark.parametrize("n_columns", [1, 1500])
def test_bad_levels(n_columns):
    X = np.array([["r"], ["g"], ["r"], ["b"]], object).repeat(n_columns, axis=1)
    model = MixedNB().fit(X, [0, 0, 0, 1])
    predictor = model.predictor()
    for value in (-2, 3, 0.5, 1e300):
        with pytest.raises(ValueError, match="position in categories_"):
            predictor.predict([0] * (n_columns - 1) + [value])
    with pytest.raises(ValueError, match="infinity"):
        predictor.predict([np.inf] * n_columns)
    assert_same_bits(predictor, [2] * n_columns, model, X[0])


@pytest.mark.parametrize("shape", SHAPES[2:])
def test_nothing_is_allocated(shape):
    model, X = fitted(*shape)
    predictor, x, out = model.predictor(), X[0], np.empty(shape[1])
    predict, predict_proba = predictor.predict, predictor.predict_proba
    tracemalloc.start()
    try:
        predict(x), predict_proba(x, out)
        assert tracemalloc.get_traced_memory()[1] < 100  # less than any array
    finally:
        tracemalloc.stop()


def test_more_threads_than_scratch_buffers():
    model, X = fitted(40_000, 3)
    X = X.mean(axis=0) + X / 1000
    predictor = model.predictor()
    expected = [proba(predictor, x) for x in X]
    n_threads = min(4 * (os.cpu_count() or 1) + 4, 64)
    with ThreadPoolExecutor(n_threads) as pool:
        for found in pool.map(lambda _: [proba(predictor, x) for x in X], range(n_threads)):
            assert_array_equal(found, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_while_threads_predict():
    import signal

    model, X = fitted(100_000, 3)
    predictor, stop = model.predictor(), threading.Event()

    def keep_predicting():
        while not stop.is_set():
            predictor.predict(X[0])

    with ThreadPoolExecutor(16) as pool, warnings.catch_warnings(action="ignore"):
        try:
            for _ in range(16):
                pool.submit(keep_predicting)
            children = []
            for _ in range(3):
                if (child := os.fork()) == 0:
                    signal.alarm(20)
                    os._exit(predictor.predict_index(X[1]))
                children.append(child)
        finally:
            stop.set()
    for child in children:
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == predictor.predict_index(X[1])


def test_what_is_refused():
    class OwnJoint(GaussianNB):
        def _joint_log_likelihood(self, X):
            return 2 * super()._joint_log_likelihood(X)

    with pytest.raises(TypeError, match="cannot follow"):
        OwnJoint().fit(D, D_LABELS).predictor()
    with pytest.raises(ValueError, match="not fitted"):
        GaussianNB().predictor()
    with pytest.raises(TypeError, match=r"model\.predictor\(\)"):
        fastgnb.Predictor.__new__(fastgnb.Predictor)
    predictor = GaussianNB().fit(D, D_LABELS).predictor()
    with pytest.raises(TypeError, match="Pickle or save the model"):
        pickle.dumps(predictor)
    assert copy.copy(predictor) is copy.deepcopy(predictor) is predictor


def test_it_loads_on_use_and_without_numba():
    code = """
        import inspect, sys, fastgnb
        print([name for name in sys.modules if "predictor" in name])
        inspect.getmembers(fastgnb.GaussianNB().fit([[0], [1]], [0, 1]).predictor())
        print("numba" in sys.modules)
    """
    assert run_code(code) == "[]\nFalse\n"
