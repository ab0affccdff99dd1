"""The parameter `bounds`. The kernels' part is in test_scorer_bounds.py."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_p5, blobs

import fastgnb
from fastgnb import GaussianNB, MixedNB

BOUNDS = {"b": (None, 0.5), "d": (-1, 1), -1: (0, np.inf)}
OPTIONS = {"bins": {"d": [-2, 0, 2]}, "categorical_features": ["a"]}


def test_worked_example():
    model = GaussianNB(bounds={0: (0, 5)}).fit(D, D_LABELS)
    assert_p5(model)
    assert_p5(model, [[1e6]])
    model.theta_ = model.theta_ + 1
    assert model.predict_proba_one([1e6])[1] == pytest.approx(1 / (1 + np.exp(-4)))


def named(X):
    return [dict(zip("abcde", row, strict=True)) for row in X.tolist()]


def by_rows(rows, y, cls=MixedNB):
    model = cls(bounds=BOUNDS, **OPTIONS)
    for row, label in zip(rows, y, strict=True):
        model.learn_one(row, label)
    return model


def by_river(rows, y):
    return by_rows(rows, y, pytest.importorskip("fastgnb.river", exc_type=ImportError).MixedNB)


def by_merging(rows, y):
    return by_rows(rows[:20], y[:20]).merge(by_rows(rows[20:], y[20:]))


def by_storing(rows, y):
    pickle.loads(pickle.dumps(by_rows(rows, y))).save(file := io.BytesIO())
    return fastgnb.load(io.BytesIO(file.getvalue()))


def by_a_late_change(rows, y):
    return MixedNB(**OPTIONS).fit(rows, y).set_params(bounds=BOUNDS).decay(1)


def by_dask(rows, y):
    frames, pandas = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    frame = frames.from_pandas(pandas.DataFrame(rows).assign(y=y), npartitions=3)
    return MixedNB(bounds=BOUNDS, **OPTIONS).fit(frame, "y")


@pytest.mark.parametrize(
    "learn", [by_rows, by_river, by_merging, by_storing, by_a_late_change, by_dask]
)
def test_only_the_posteriors_are_bounded(learn):
    X, y = blobs(60)
    X[:, 0] = X[:, 0].round()
    model, plain = learn(named(X), y), MixedNB(**OPTIONS).fit(named(X), y)
    clipped = X.clip([-np.inf, -np.inf, -np.inf, -1, 0], [np.inf, 0.5, np.inf, 1, np.inf])
    expected = plain.predict_proba(named(clipped))
    assert_allclose(model.predict_proba(named(X)), expected, 1e-9)
    assert_allclose([[*model.predict_proba_one(x).values()] for x in named(X)], expected, 1e-9)
    assert_allclose(model.score_samples(named(X)), plain.score_samples(named(X)), 1e-9)
    assert_array_equal(model.bin_count_, plain.bin_count_)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        *(({"a": ends}, "'bounds' parameter") for ends in [
            (np.nan, 1), (2, 1), ("0", "1"), (None, "1"), "01", 5, (1,), (1, 2, 3), {0, 1}, None,
            (np.inf, None), (-np.inf, -np.inf), (0, 1j), (0, np.timedelta64(1, "s")),
            (0, 10**400)]),
        ([(0, 1)], "'bounds' parameter"),
        ({"c": (0, 1)}, "'c', which is categorical"),
        ({"z": (0, 1)}, "'z', but X has no column"),
        ({"a": (0, 1), 0: (0, 1)}, "'a' twice"),
    ],
)  # fmt: skip
def test_bad_values(bounds, message):
    rows = [{"a": 1, "c": "x"}, {"a": 2, "c": "y"}]
    model = MixedNB().fit(rows, [0, 1]).set_params(bounds=bounds)
    before = pickle.dumps(model)
    for update in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=message):
            update(rows, [0, 1])
    assert pickle.dumps(model) == before


def test_scikit_learns_class_cannot_carry_them():
    classes = pytest.importorskip("fastgnb.sklearn", exc_type=ImportError)
    model = classes.GaussianNB(bounds={0: (0, 5)}).fit(D, D_LABELS)
    for convert in (GaussianNB.to_sklearn, GaussianNB.from_sklearn):
        with pytest.raises(ValueError, match="has bounds"):
            convert(model)
    assert_p5(model.set_params(bounds={0: (None, None)}).decay(1).to_sklearn())
