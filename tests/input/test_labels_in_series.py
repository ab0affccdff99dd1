"""Labels, weights and priors held by pandas, polars and Arrow."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import D_LABELS, D

import fastgnb
from fastgnb import GaussianNB

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut([0, 9], [-np.inf, 0.5, np.inf]),
        pd.period_range("2020", periods=2, freq="Q"),
        pd.date_range("2020", periods=2, tz="Europe/Paris"),
    ],
)
def test_pandas_labels_can_be_saved(labels, tmp_path):
    model = GaussianNB().fit(D, pd.Series(labels[D_LABELS]))
    model.save(tmp_path / "model.json")
    assert repr(fastgnb.load(tmp_path / "model.json").classes_) == repr(model.classes_)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_a_table_of_labels_warns(table):
    with pytest.warns(UserWarning, match="A column-vector y was passed"):
        assert GaussianNB().fit(D, table({"y": D_LABELS})).score(D, D_LABELS) == 1


@pytest.mark.parametrize(
    "vector",
    [pl.Series, lambda v: pl.Series(v, dtype=pl.Categorical), pa.array,
     lambda v: pa.chunked_array([v[:9], v[9:]]),
     lambda v: pa.chunked_array([pa.array(part).dictionary_encode() for part in (v[:9], v[9:])])],
)  # fmt: skip
def test_long_text_labels_are_not_converted_whole(vector):
    codes = np.sort(np.random.default_rng(0).zipf(2, 400_000) % 50)[::-1]
    names = np.array([f"class {k:02}" for k in range(50)])
    X, y = codes[:, None] + 0.0, vector(names[codes].tolist())
    tracemalloc.start()
    model = GaussianNB().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) + 5e6
    assert model.classes_.tolist() == names.tolist()
    assert_array_equal(model.theta_[:, 0], range(50))
    assert_array_equal(model.class_count_, np.bincount(codes))
    with pytest.raises(ValueError, match="missing"):
        model.fit(X[:2000], vector(["a"] * 1999 + [None]))


@pytest.mark.parametrize(
    "vector", [pd.Series, pl.Series, pa.array, lambda v: pa.chunked_array([v])]
)
def test_vectors(vector):
    y = vector(["b", "b", "a", "a"])
    model = GaussianNB().fit(D, y, vector([1, 2, 1, 1]))
    assert model.predict(D).tolist() == ["b", "b", "a", "a"]
    assert_array_equal(model.class_count_, [2, 3])
    with pytest.raises(ValueError, match=r"missing.*Row 3"):
        model.fit(D, vector(["b", "b", "a", None]))
    with pytest.raises(ValueError, match="Expected 2D"):
        model.predict(vector([1.0, 2.0]))


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([2**53 + 1, 2**53 + 1, 2**53, 2**53], dtype="Int64"),
        pd.Series([True, True, False, False], dtype="boolean"),
        pd.Series(pd.Categorical(list("bbaa"), categories=list("cba"), ordered=True)),
        pd.Categorical([5, 5, 3, 3]),
        pd.Series(pd.to_datetime(["2021", "2021", "2020", "2020"], utc=True)),
        pl.Series(list("bbaa"), dtype=pl.Categorical),
        pa.array(list("bbaa")).dictionary_encode(),
    ],
)
def test_label_types(y):
    labels = y.to_pylist() if hasattr(y, "to_pylist") else list(y)
    model = GaussianNB().fit(D, y)
    assert model.classes_.tolist() == labels[2:0:-1]
    assert model.predict(D).tolist() == labels


def test_priors_go_by_label():
    model = GaussianNB(priors=pd.Series({1: 0.9, 0: 0.1})).fit(D, D_LABELS)
    assert_array_equal(model.class_prior_, [0.1, 0.9])
    model.class_prior_ = pd.Series({1: 0.8, 0: 0.2})
    assert_array_equal(model.class_prior_, [0.2, 0.8])
    model.learn_one([1], 0).priors[:] = 0.5
    assert_array_equal(model.learn_one([1], 0).class_prior_, 0.5)
