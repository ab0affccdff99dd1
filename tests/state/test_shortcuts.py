"""Every compiled shortcut gives what the general path gives, errors included."""

import collections
import copy
import decimal
import fractions
import pickle
import sysconfig
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, METHODS, D, assert_p5, assert_same_statistics, blobs

from fastgnb import GaussianNB, MixedNB


class NoShortcuts:
    """Stands in for a state's shortcuts, and declines every call."""

    parameters = None

    def __getattr__(self, name):
        return lambda *arguments: None


ODD_VALUES = [None, np.nan, np.inf, 1e200, 10**30, True, np.float32(2), np.int8(3), np.True_, "r",
              " r ", "", "new", "1", b"1", 1 + 0j, decimal.Decimal(2), fractions.Fraction(1, 2),
              np.array(1.0), np.timedelta64(1, "s"), np.ma.masked, [1]]  # fmt: skip
VALUE = st.sampled_from([0, 1, 2.5]) | st.sampled_from(ODD_VALUES)
LABEL = st.sampled_from([0, 1]) | st.sampled_from([2, 1.0, 0.5, (1,), *ODD_VALUES])
WEIGHT = st.sampled_from([1, 0.5]) | st.sampled_from([0, -1, 1e-320, 1e308, *ODD_VALUES])
Pair = collections.namedtuple("Pair", "b a")
ROW = st.builds(
    lambda hold, a, b: hold(a, b),
    st.sampled_from([
        lambda a, b: [a, b],
        lambda a, b: (a, b, a),
        lambda a, b: np.fromiter([a, b], object),
        lambda a, b: np.array([1, 2], np.float32),
        lambda a, b: {"b": b, "a": a},
        lambda a, b: {"a": a},
        lambda a, b: {"a": a, "c": b},
        lambda a, b: {"a": a, "b": b, "id": "x"},
        lambda a, b: {1: b, 0: a},
        lambda a, b: Pair(b, a),
    ]),
    VALUE,
    VALUE,
)  # fmt: skip
CALL = st.one_of(
    st.tuples(st.just("learn_one"), ROW, LABEL, WEIGHT),
    st.tuples(st.sampled_from(["predict_one", "predict_proba_one"]), ROW),
    st.tuples(st.sampled_from([*METHODS, "score_samples"]), st.tuples(ROW)),
    st.tuples(
        st.just("partial_fit"),
        st.tuples(ROW),
        st.tuples(LABEL),
        st.sampled_from([None, [0, 1], [0, 1 + 0j], [1, 0], np.array([0.0, 1])]),
        st.none() | st.tuples(WEIGHT),
    ),
    st.tuples(st.just("decay"), st.sampled_from([0.5, 1, 1.0, 1e-150, 0.0, np.nan, "0.5"])),
)
X, Y = blobs(20, 2, 2)
MODELS = {
    "array": lambda: GaussianNB().fit(X, Y),
    "float32": lambda: GaussianNB(missing="ignore").fit(X.astype("f4"), Y),
    "named": lambda: GaussianNB(missing="ignore").fit([{"a": a, "b": b} for a, b in X], Y),
    "codes": lambda: MixedNB(categorical_features=[0]).fit(X.round(), Y),
    "text": lambda: MixedNB().fit([{"a": "rg"[int(a > 0)], "b": b} for a, b in X], Y),
    "strict": lambda: MixedNB(missing="raise").fit([{"a": "r", "b": b} for _, b in X], Y),
    "undecided": lambda: MixedNB().fit([{"a": None, "b": b} for _, b in X], Y),
}


def outcome(model, method, *arguments):
    with warnings.catch_warnings(action="ignore"):
        try:
            result = getattr(model, method)(*arguments)
        except (ValueError, TypeError) as error:
            return str(error)
    if result is model:
        return np.append(model.class_count_ / model.class_count_.sum(), model.var_)
    return np.array(list(result.values()) if isinstance(result, dict) else result)


@pytest.mark.parametrize("kind", MODELS)
@given(st.lists(CALL, min_size=5, max_size=12))
def test_shortcuts_agree_with_the_general_path(kind, calls):
    quick, general = MODELS[kind](), MODELS[kind]()
    general._state.shortcuts = NoShortcuts()
    for call in calls:
        result, expected = outcome(quick, *call), outcome(general, *call)
        if isinstance(expected, str) or isinstance(result, str):
            assert str(result) == str(expected), call
        else:
            assert result.dtype == expected.dtype, call
            assert_allclose(result, expected, rtol=1e-9, atol=1e-200, err_msg=str(call))


@pytest.mark.parametrize("n_rows", [1, 2])
def test_priors_that_change_in_place(n_rows):
    pandas = pytest.importorskip("pandas")
    series = pandas.Series([0.9, 0.1])
    for priors, change in [
        (series, lambda: setattr(series, "index", [1, 0])),
        (array := np.array([0.9, 0.1]), array.sort),
        (by_label := {0: 0.9, 1: 0.1}, lambda: by_label.update({0: 0.1, 1: 0.9})),
        (ordered := collections.UserList([0.9, 0.1]), ordered.reverse),
    ]:
        model = GaussianNB(priors).fit(D, D_LABELS).partial_fit(D[:1], [0])
        change()
        assert_array_equal(model.partial_fit(D[:n_rows], [0] * n_rows).class_prior_, [0.1, 0.9])


def test_an_array_that_was_let_go_keeps_its_edit():
    model = GaussianNB().fit(D, D_LABELS)
    theta = model.theta_
    assert_p5(model)
    theta += 1
    del theta
    for _ in range(3):
        assert_p5(model, [[6]])
    model.theta_[:] -= 1
    for each in (model, model, copy.copy(model)):
        assert_p5(each)
    assert_array_equal(model.learn_one([4], 0).theta_, [[2], [5]])


@pytest.mark.skipif(sysconfig.get_config_var("Py_GIL_DISABLED"), reason="cannot count references")
def test_an_array_is_watched_only_while_it_is_held():
    X, y = blobs(40, 10_000, 10)
    model = GaussianNB().fit(X, y)
    model.predict(X[:1])
    tracemalloc.start()
    view = model.theta_[0]
    model.predict(X[:1])
    while_held, _ = tracemalloc.get_traced_memory()
    del view
    model.predict(X[:1])
    after, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert while_held - after == pytest.approx(10 * 10_000 * 8, rel=0.01)


@pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
@pytest.mark.parametrize("name", [int, str])
def test_a_new_class_on_each_row(estimator, name):
    X, y = blobs(900, 2, 400)
    y, rows = [name(label) for label in y], [{"a": a, "b": b} for a, b in X.tolist()]
    if estimator is MixedNB:
        rows = [row | {"c": f"level {i % 20}"} for i, row in enumerate(rows)]
    model = estimator()
    for i, (row, label) in enumerate(zip(rows, y, strict=True)):
        model.learn_one(row, label)
        if i % 250 == 249:
            assert label in model.predict_proba_one(row)
        if i % 300 == 299:
            with pytest.raises(ValueError, match="mix of labels"):
                model.learn_one(row, b"bytes")
            model = pickle.loads(pickle.dumps(model))
    expected = estimator().fit(rows, y)
    assert_same_statistics(model, expected)
    assert_allclose(model.score_samples(rows), expected.score_samples(rows))


def test_decay_before_each_row():
    X, y = blobs(1500, 3, 4)
    model = GaussianNB(ddof=1)
    for row, label in zip(X, y, strict=True):
        model.decay(0.8).learn_one(row, label)
    expected = GaussianNB(ddof=1).fit(X, y, 0.8 ** np.arange(len(y))[::-1])
    assert_same_statistics(model, expected)


def test_the_limit_on_classes_holds_in_streams():
    n = 1_000_000
    full = GaussianNB().fit(np.arange(n)[:, None], np.arange(n))
    for grow in (
        lambda: full.learn_one([0], -1),
        lambda: full.merge(GaussianNB().fit([[0]], [-1])),
    ):
        with pytest.raises(ValueError, match="limit of 1,000,000 classes"):
            grow()
    assert len(full.classes_) == n
