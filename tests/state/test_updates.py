"""learn_one, fit_batches, merge, decay and gaps."""

import collections
import datetime
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_identical, assert_p5, assert_same_statistics, blobs

from fastgnb import GaussianNB

X, Y = blobs(90, 3)


@pytest.mark.parametrize(
    "hold",
    [np.array, list, tuple, np.ma.array, lambda row: dict(zip("abc", row.tolist(), strict=True)),
     lambda row: collections.OrderedDict(zip([7, 8, 9], row, strict=True))],
)  # fmt: skip
def test_test_then_train(hold):
    model = GaussianNB()
    assert model.predict_one(hold(X[0])) is None
    assert model.predict_proba_one(hold(X[0])) == {}
    model.learn_one(hold(X[0]), Y[0])
    for i in range(1, len(X)):
        batch = GaussianNB().fit(X[:i], Y[:i])
        proba = dict(zip(batch.classes_, batch.predict_proba(X[i : i + 1])[0], strict=True))
        assert model.predict_proba_one(hold(X[i])) == pytest.approx(proba)
        assert model.predict_one(hold(X[i])) == max(proba, key=proba.get)
        model.learn_one(hold(X[i]), Y[i])
    assert_same_statistics(model, GaussianNB().fit(X, Y))


def test_the_first_mapping_fixes_the_names():
    model = GaussianNB(missing="ignore").learn_one({"b": 1, "a": None}, "x")
    model.learn_one({"a": 5, "b": 3}, "x").learn_one({"a": 7}, "x")
    assert model.feature_names_in_.tolist() == ["b", "a"]
    assert_array_equal(model.theta_, [[2, 6]])
    for call in (model.predict_one, lambda x: model.learn_one(x, "x")):
        with pytest.raises(ValueError, match="unseen at fit time:\n- c"):
            call({"a": 1, "c": 2})


def test_mappings_and_a_model_without_names():
    model = GaussianNB().fit(D, D_LABELS)
    for call in (model.predict_one, lambda x: model.learn_one(x, 0)):
        with pytest.raises(ValueError, match="fitted without feature names"):
            call({"a": 1})
    merged = model.learn_one({0: 1}, 0).merge(GaussianNB().fit(D, D_LABELS))
    assert_array_equal(merged.class_count_, [5, 4])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({}, 0), 'absent.*missing="ignore"'),
        (([np.nan], 5), "NaN"),
        (([np.inf], 0), "infinity"),
        (([1e200], 0), "rescale"),
        (([1, 2], 0), "X has 2 features"),
        ((D, 0), "one row"),
        (({"a": "1"}, 0), "text"),
        (([1], "0"), "mix of labels"),
        (([1], 0.5), "continuous"),
        (([1], None), "missing"),
        (([1], [0]), "one label"),
        (([1], 0, -1), "Negative"),
        (([1], 0, None), "NaN"),
        (([1], 0, 1e308), "rescale"),
    ],
)
def test_a_bad_row_changes_nothing(arguments, message):
    model = GaussianNB()
    for row, label in zip(D, D_LABELS, strict=True):
        model.learn_one({"a": row[0]}, label)
    with pytest.raises(ValueError, match=message):
        model.learn_one(*arguments)
    assert_identical(model, GaussianNB().fit(D, D_LABELS))


def test_a_weightless_row_only_adds_its_label():
    model = GaussianNB().learn_one([9], "z", 0)
    assert model.predict_one([1]) is None
    assert model.learn_one([1], "longer").predict_proba_one([1]) == {"longer": 1, "z": 0}


def test_dates_in_any_form_are_one_class():
    model = GaussianNB().fit(D, np.array(["2020-01-01"] * 4, "M8[ns]"))
    model.learn_one([1], np.datetime64("2020-01-01")).learn_one([1], datetime.date(2020, 1, 1))
    assert_array_equal(model.class_count_, [6])


def test_priors_go_by_label():
    model = GaussianNB(priors={"c": 0.5, "b": 0.1, "a": 0.4}).learn_one([0], "b")
    assert model.learn_one([0], "a").predict_proba_one([0]) == pytest.approx({"a": 0.8, "b": 0.2})
    with pytest.raises(ValueError, match=r"none for \['d'\]"):
        model.learn_one([0], "d")
    positional = GaussianNB(priors=[0.5, 0.5])
    for call in (
        lambda: positional.learn_one([0], 0),
        lambda: positional.fit_batches([(D, D_LABELS)]),
        lambda: positional.fit(D, D_LABELS).learn_one([0], 2),
        lambda: positional.merge(GaussianNB([0.5, 0.5]).fit(D, D_LABELS + 1)),
    ):
        with pytest.raises(ValueError, match="priors by label"):
            call()
    assert_array_equal(positional.learn_one([0], 1).class_count_, [2, 3])


def test_fit_batches_starts_afresh_and_holds_one_batch():
    order, alive = np.argsort(-Y), []

    def batch(rows):
        assert not any(reference() is not None for reference in alive)
        alive.append(weakref.ref(part := X[rows]))
        return part, Y[rows]

    def batches():
        yield from [([], []), (X[:0], Y[:0]), (X[:2], Y[:2], [0, 0])]
        yield from map(batch, np.array_split(order, 7))

    model = GaussianNB().fit(D, D_LABELS)
    assert model.fit_batches(batches()) is model
    assert_same_statistics(model, GaussianNB().fit(X, Y))


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "0 sample"),
        ([(D, D_LABELS, [0] * 4)], "non-zero"),
        ([D], "Each batch must be"),
        ([(D, D_LABELS), (X, Y)], "X has 3 features"),
        ([(X, Y), (X * np.nan, Y)], "NaN"),
    ],
)
def test_bad_batches_change_nothing(batches, message):
    model = GaussianNB().fit(D, D_LABELS)
    with pytest.raises(ValueError, match=message):
        model.fit_batches(batches)
    assert_p5(model)


def test_merge_changes_none():
    parts = [GaussianNB().fit(X[rows], Y[rows]) for rows in (Y == 2, Y < 2)]
    merged = parts[0].merge(GaussianNB(), parts[1])
    assert_same_statistics(merged, GaussianNB().fit(X, Y))
    merged.learn_one(X[0], 2)
    parts[0].merge().learn_one(X[0], 2)
    assert_identical(parts[0], GaussianNB().fit(X[Y == 2], Y[Y == 2]))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (GaussianNB().fit(X, Y), "3 features"),
        (GaussianNB().learn_one({"a": 1}, 0), "feature names"),
        (GaussianNB(ddof=1).fit(D, D_LABELS), "different parameters: ddof"),
        (GaussianNB().fit(D, list("aabb")), "mix of labels"),
    ],
)
def test_merge_refuses(other, message):
    with pytest.raises(ValueError, match=message):
        GaussianNB().fit(D, D_LABELS).merge(other)


def test_decay_scales_the_weights():
    model = GaussianNB(ddof=1).fit(X[:50], Y[:50])
    assert model.decay(0.3) is model
    expected = GaussianNB(ddof=1).fit(X, Y, [0.3] * 50 + [1] * 40)
    assert_same_statistics(model.partial_fit(X[50:], Y[50:]), expected)
    for factor in (0, 1.5, np.nan, "half"):
        with pytest.raises(ValueError, match="decay factor"):
            model.decay(factor)


@pytest.mark.parametrize("var_smoothing", [0, 1e-9])
def test_fading_for_ever(var_smoothing):
    model = GaussianNB(var_smoothing=var_smoothing).fit(D, D_LABELS)
    for _ in range(10):
        assert_p5(model.decay(1e-200))
    for _ in range(400):
        model.decay(0.1).learn_one([5], 1)
        assert_allclose(model.predict_proba(D).sum(axis=1), 1)
    assert model.predict_one([5]) == 1
    assert_array_equal(model.theta_, [[1], [5]])


def test_gaps():
    nan = np.nan
    X = np.array([[0, nan, nan], [2, nan, nan], [4, 1, nan], [6, 3, nan], [nan, nan, nan]])
    for held in (X, np.ma.masked_invalid(X), [[None if v != v else v for v in row] for row in X]):
        model = GaussianNB(missing="ignore", var_smoothing=0).fit(held, [0, 0, 1, 1, 1])
        assert_array_equal(model.theta_[:, :2], [[1, 2], [5, 2]])
        assert_array_equal(model.var_, [[1, 1, 0], [1, 1, 0]])
        assert_allclose(model.predict_proba(held)[-1], [0.4, 0.6])
    model = GaussianNB(missing="ignore").fit(X[:4], D_LABELS)
    alone = GaussianNB().fit(D, D_LABELS).predict_joint_log_proba([[5]])
    assert_allclose(model.predict_joint_log_proba([[5, nan, 1e9]]), alone)
    for call in (model.predict, lambda X: model.partial_fit(X, [0, 0])):
        with pytest.raises(ValueError, match=r"infinity.*column 2, row 1"):
            call([[1, nan, nan], [1, nan, np.inf]])


def test_a_date_beyond_the_range_of_the_classes():
    model = GaussianNB().fit(D, np.array(["2020-01-01"] * 4, "M8[ns]"))
    for date in (np.datetime64("3000-01-01"), datetime.date(3000, 1, 1)):
        with pytest.raises(ValueError, match="out of the range"):
            model.learn_one([1], date)
