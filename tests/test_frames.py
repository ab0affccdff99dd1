"""pandas, polars and Arrow."""

import datetime
import decimal
import os
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_same_statistics, blobs, run_code

import fastgnb
from fastgnb import GaussianNB

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")


def chunked(columns):
    table = pa.table(columns)
    return pa.concat_tables([table[:3], table[3:3], table[3:]])


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas, nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    # Short polars frames take a path of their own.
    "polars, by Arrow": pl.DataFrame,
    "table": pa.table,
    "chunked table": chunked,
    "record batch": pa.record_batch,
}


@pytest.fixture(params=FRAMES)
def frame(request, monkeypatch):
    if request.param == "polars, by Arrow":
        monkeypatch.setattr("fastgnb._frames.SHORT_POLARS_FRAME", -1)
    return FRAMES[request.param]


@pytest.mark.parametrize("n_rows", [101, 70_001])
def test_mixed_columns(frame, n_rows):
    X, y = blobs(n_rows, 5)
    columns = {
        "double": X[:, 0],
        "single": X[:, 1].astype(np.float32),
        "signed": (X[:, 2] * 9).astype(np.int16),
        "unsigned": np.abs(X[:, 3] * 9).astype(np.uint8),
        "flag": X[:, 4] > 0,
    }
    X, y = np.column_stack(list(columns.values()))[1:], y[1:]
    sliced = frame(columns)[1:]
    model, expected = GaussianNB().fit(sliced, y), GaussianNB().fit(X, y)
    assert model.feature_names_in_.tolist() == list(columns)
    assert_same_statistics(model, expected)
    assert_allclose(model.predict_proba(sliced), expected.predict_proba(X), rtol=1e-10)
    assert model.predict(sliced[7:8]) == model.predict_one(sliced[7:8]) == expected.predict(X[7:8])


def test_float32_output(frame):
    single = frame({"a": (D[:, 0] + 0.5).astype(np.float32)})
    assert GaussianNB().fit(single, D_LABELS).predict_proba(single).dtype == np.float32
    mixed = frame({"a": D[:, 0].astype(np.float32), "b": D_LABELS.astype(np.int8)})
    assert GaussianNB().fit(mixed, D_LABELS).predict_proba(mixed).dtype == np.float64


def test_nulls_among_floats(frame):
    model = GaussianNB(missing="ignore").fit(frame({"a": [0.5, None, 4.5, 6.5]}), D_LABELS)
    assert_array_equal(model.theta_, [[0.5], [5.5]])


def test_nulls(frame):
    columns = {
        "a": [0.5, 2, 4, 6, 1],
        "b": [1, 2, None, 4, 3],
        "c": [True, None, False, True, True],
    }
    y = [0, 0, 1, 1, 1]
    with pytest.raises(ValueError, match=r"null.*column 'c', row 1"):
        GaussianNB().fit(frame(columns), y)
    expected = GaussianNB(missing="ignore").fit(np.array(list(columns.values()), float).T, y)
    assert_same_statistics(GaussianNB(missing="ignore").fit(frame(columns), y), expected)


@pytest.mark.parametrize(
    "values", [list("1234"), [datetime.datetime(2020, 1, d) for d in range(1, 5)],
               [datetime.date(2020, 1, d) for d in range(1, 5)]],
)  # fmt: skip
def test_text_and_dates(frame, values):
    with pytest.raises(ValueError, match=r"(text|date).* in column 'odd'"):
        GaussianNB().fit(frame({"a": D[:, 0], "odd": values}), D_LABELS)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": pd.Categorical([1, None, 5, 7]), "b": [0, 2, 4, 6]}),
        pd.DataFrame(
            {"a": pd.array([1, np.nan, 5, 7], pd.SparseDtype(int, np.nan)), "b": [0, 2, 4, 6]}
        ),
        pa.table({"a": pa.array([1, None, 5, 7]).dictionary_encode()}),
    ],
)
def test_nulls_in_encoded_columns(frame):
    assert_array_equal(GaussianNB(missing="ignore").fit(frame, D_LABELS).theta_[:, 0], [1, 6])
    with pytest.raises(ValueError, match="y contains NaN or another missing"):
        GaussianNB().fit(D, frame["a"])
    with pytest.raises(ValueError, match="NaN or infinity in sample_weight"):
        GaussianNB().fit(D, D_LABELS, frame["a"])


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


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_batches_are_held_to_the_first_names():
    frame = pd.DataFrame({"a": D[:, 0], "b": -D[:, 0]})
    with pytest.raises(ValueError, match="same order"):
        GaussianNB().fit_batches(
            (X, D_LABELS) for X in (frame.to_numpy(), frame, frame[["b", "a"]])
        )


def test_dates_that_python_cannot_hold():
    frame = pl.DataFrame({"odd": pl.Series([2**62] * 4).cast(pl.Datetime("ms"))})
    with pytest.raises(ValueError, match="dates or times in column 'odd'"):
        GaussianNB().fit(frame, D_LABELS)


def test_periods_are_no_numbers():
    frame = pd.DataFrame({"a": D[:, 0], "odd": pd.period_range("2020", periods=4, freq="M")})
    for held in (frame, pa.Table.from_pandas(frame)):
        with pytest.raises(ValueError, match="column 'odd'"):
            GaussianNB().fit(held, D_LABELS)


def test_decimals(frame):
    columns = {"a": [decimal.Decimal(v) / 10 for v in (0, 2, 4, 6)], "b": [1.0, 2, 3, 5]}
    expected = GaussianNB().fit(np.array(list(columns.values()), float).T, D_LABELS)
    assert_same_statistics(GaussianNB().fit(frame(columns), D_LABELS), expected)


def test_feature_names(frame):
    a, b = D[:, 0], D[::-1, 0]
    model = GaussianNB().fit(frame({"a": a, "b": b}), D_LABELS)
    with pytest.raises(ValueError, match="must be in the same order"):
        model.predict(frame({"b": b, "a": a}))
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- c\n.*missing:\n- b"):
        model.partial_fit(frame({"a": a, "c": b}), D_LABELS)
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        model.predict([[1, 2]])
    model.fit(np.column_stack([a, b]), D_LABELS)
    assert not hasattr(model, "feature_names_in_")
    with pytest.warns(UserWarning, match="X has feature names"):
        model.predict(frame({"a": a, "b": b}))


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_polars_after_a_fork():
    assert run_code("""
        import os, signal, warnings
        import fastgnb, polars
        warnings.simplefilter("ignore")
        frame = polars.DataFrame({"a": [0, 2, 4, 6] * 50, "b": 0.5})
        model = fastgnb.GaussianNB().fit(frame, [0, 0, 1, 1] * 50)
        frame.to_numpy()  # starts the thread pool that a child lacks
        row = frame[3:4]
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(int(model.predict(row)[0] + model.predict(frame).sum()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """) == "101\n"  # fmt: skip


def test_pandas_column_labels():
    assert not hasattr(GaussianNB().fit(pd.DataFrame(D), D_LABELS), "feature_names_in_")
    with pytest.raises(TypeError, match="only supported if all input features have string names"):
        GaussianNB().fit(pd.DataFrame({"a": D[:, 0], 1: D[:, 0]}), D_LABELS)


@pytest.mark.parametrize(
    "vector", [pd.Series, pl.Series, pa.array, lambda v: pa.chunked_array([v])]
)
def test_vectors(vector):
    y = vector(["b", "b", "a", "a"])
    model = GaussianNB().fit(D, y, vector([1, 2, 1, 1]))
    assert model.predict(D).tolist() == ["b", "b", "a", "a"]
    assert_array_equal(model.class_count_, [2, 3])
    with pytest.raises(ValueError, match="missing"):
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


def test_a_pandas_row_goes_by_name():
    frame = pd.DataFrame({"a": D[:, 0], "b": -D[:, 0]})
    model = GaussianNB().fit(frame, D_LABELS)
    assert model.predict_one(frame.iloc[3][["b", "a"]]) == 1
    model.fit(frame.to_numpy(), D_LABELS).learn_one({1: -6, 0: 6}, 1)
    assert model.predict_one(pd.Series({1: -6, 0: 6})) == 1


@pytest.mark.parametrize("extra", [np.zeros(400_000), np.zeros(400_000, int)])
def test_frames_are_not_copied_whole(frame, extra):
    rng = np.random.default_rng(0)
    X = frame({f"x{j}": rng.random(len(extra)) for j in range(20)} | {"extra": extra})
    y = np.arange(len(extra)) % 2
    tracemalloc.start()
    output = GaussianNB().fit(X, y).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < output.nbytes + 8 * len(y) + 16e6
