"""X held by pandas, polars and Arrow."""

import datetime
import decimal
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_same_statistics, blobs, run_code

from fastgnb import GaussianNB, MixedNB

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")


def chunked(columns):
    table = pa.table(columns)
    return pa.concat_tables([table[:3], table[3:3], table[3:]])


FRAMES = {
    "pandas": pd.DataFrame,
    # Short frames of pandas and polars take paths of their own.
    "pandas, by columns": pd.DataFrame,
    "pandas, nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "polars, by Arrow": pl.DataFrame,
    "table": pa.table,
    "chunked table": chunked,
    "record batch": pa.record_batch,
}


@pytest.fixture(params=FRAMES)
def frame(request, monkeypatch):
    if request.param == "polars, by Arrow":
        monkeypatch.setattr("fastgnb._input.from_polars.SHORT_FRAME", -1)
    if request.param == "pandas, by columns":
        monkeypatch.setattr("fastgnb._input.from_pandas.SMALL_FRAME", -1)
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


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_batches_are_held_to_the_first_names():
    frame = pd.DataFrame({"a": D[:, 0], "b": -D[:, 0]})
    with pytest.raises(ValueError, match="same order"):
        GaussianNB().fit_batches(
            (X, D_LABELS) for X in (frame.to_numpy(), frame, frame[["b", "a"]])
        )


@pytest.mark.parametrize("kind", [pl.Datetime("ms"), pl.Duration("ms")])
def test_dates_that_python_cannot_hold(kind, capfd):
    frame = pl.DataFrame({"odd": pl.Series([2**62] * 4).cast(kind)})
    with pytest.raises(ValueError, match="dates or times in column 'odd'"):
        GaussianNB().fit(frame, D_LABELS)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("n_rows", [1, 100])
@pytest.mark.parametrize("kind", [pl.Date, pl.List(pl.Int64), pl.Struct({"a": pl.Int64})])
def test_a_type_is_refused_even_if_all_its_values_are_null(kind, n_rows):
    model = GaussianNB(missing="ignore").fit(pl.DataFrame({"odd": D[:, 0]}), D_LABELS)
    with pytest.raises(ValueError, match=r"(dates|nested).* in column 'odd'"):
        model.predict(pl.DataFrame({"odd": pl.Series([None] * n_rows, dtype=kind)}))


def test_periods_are_no_numbers():
    frame = pd.DataFrame({"a": D[:, 0], "odd": pd.period_range("2020", periods=4, freq="M")})
    for held in (frame, pa.Table.from_pandas(frame)):
        with pytest.raises(ValueError, match="column 'odd'"):
            GaussianNB().fit(held, D_LABELS)


@pytest.mark.parametrize("n_rows", [4, 600_000])
def test_text_that_is_no_number_is_blamed(frame, n_rows):
    values, y = np.resize(["1", "2"], n_rows).tolist(), np.arange(n_rows) % 2
    with pytest.raises(ValueError, match=r"in column 'a'.*convert the column to numbers"):
        GaussianNB().fit(frame({"a": values}), y)
    values[-2] = "?"
    with pytest.raises(ValueError, match=rf"text '\?' in column 'a', row {n_rows - 2}"):
        GaussianNB().fit(frame({"a": values}), y)


def test_targets_by_name(frame):
    X = frame({"y": D_LABELS, "a": D[:, 0], "w": [1, 2, 3, 4]})
    assert_same_statistics(
        GaussianNB().fit(X, "y", "w"), GaussianNB().fit(D, D_LABELS, [1, 2, 3, 4])
    )
    assert X.shape == (4, 3)


def test_polars_types_that_arrow_lacks():
    for dtype in (pl.Object, getattr(pl, "Int128", pl.Int64)):
        X = pl.DataFrame({"a": pl.Series([0, 2, 4, 6], dtype=dtype)})
        assert_same_statistics(GaussianNB().fit(X, D_LABELS), GaussianNB().fit(D, D_LABELS))
    with pytest.raises(ValueError, match=r"collect\(\)"):
        GaussianNB().fit(X.lazy(), D_LABELS)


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


@pytest.mark.parametrize("native", [pd.DataFrame, pl.DataFrame, pa.table])
def test_narwhals(native):
    narwhals = pytest.importorskip("narwhals")
    frame = narwhals.from_native(native({"a": D[:, 0]})).sort("a", descending=True)
    assert_same_statistics(GaussianNB().fit(frame, D_LABELS[::-1]), GaussianNB().fit(D, D_LABELS))


def test_a_saved_index_is_no_feature():
    table = pa.Table.from_pandas(pd.DataFrame({"a": D[:, 0]}, index=[5, 3, 9, 1]))
    with pytest.raises(ValueError, match="'__index_level_0__', which is a row index"):
        GaussianNB().fit(table, D_LABELS)


def test_empty_columns_of_a_polars_csv():
    full, gaps, header = (
        pl.read_csv(b"a,b\n" + rows) for rows in (b"0,1\n6,2\n", b"2,\n4,\n", b"")
    )
    model = GaussianNB(missing="ignore").fit_batches([(header, []), (full, [0, 1]), (gaps, [0, 1])])
    assert_array_equal(model.theta_, [[1, 1], [5, 2]])
    assert model.predict(gaps).tolist() == [0, 1]


def test_named_tuples_go_by_name():
    frame = pd.DataFrame({"a": D[:, 0], "b": -D[:, 0]})
    model = GaussianNB().fit(frame, D_LABELS)
    assert [model.predict_one(row) for row in frame[["b", "a"]].itertuples()] == [0, 0, 1, 1]


def test_pandas_column_labels():
    assert not hasattr(GaussianNB().fit(pd.DataFrame(D), D_LABELS), "feature_names_in_")
    with pytest.raises(TypeError, match="only supported if all input features have string names"):
        GaussianNB().fit(pd.DataFrame({"a": D[:, 0], 1: D[:, 0]}), D_LABELS)


@pytest.mark.parametrize(
    "labels",
    [
        [3, 5],
        [0.5, np.nan],
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]),
        pd.date_range("2020", periods=2),
    ],
)
def test_labels_that_are_no_text_must_match(labels):
    frame = pd.DataFrame(np.hstack([D, -D]), columns=labels)
    model = pickle.loads(pickle.dumps(GaussianNB().fit(frame, D_LABELS)))
    assert model.predict(frame).tolist() == model.predict(frame.to_numpy()).tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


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


@pytest.mark.parametrize("n_rows", [10, 100])
@pytest.mark.parametrize("is_named", [True, False])
def test_many_pandas_columns_of_each_type(n_rows, is_named):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 2
    kinds = ["i8", "f4", "?", "f8", ">f8", "f2"] * 10
    columns = [rng.integers(0, 2 + j, n_rows).astype(kind) for j, kind in enumerate(kinds)]
    columns[0] += 2**60  # levels that float64 cannot tell apart
    columns.insert(9, rng.choice(["a", "b", "c"], n_rows))
    X = pd.DataFrame({f"x{j}" if is_named else j: column for j, column in enumerate(columns)})
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    model, expected = (MixedNB(categorical_features=[0]).fit(each, y) for each in (X, rows))
    assert model.categories_[0].tolist() == [2**60, 2**60 + 1]
    assert_array_equal(model.is_categorical_, expected.is_categorical_)
    assert_allclose(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(rows))


def test_polars_unsigned_integers_of_128_bits():
    if not hasattr(pl, "UInt128"):
        pytest.skip("needs a newer polars")
    X = pl.DataFrame({"a": pl.Series([1, 2**127], dtype=pl.UInt128)})
    assert GaussianNB().fit(X, [0, 1]).theta_.tolist() == [[1], [2.0**127]]


def test_an_error_names_every_bad_column(frame):
    day, words = [datetime.datetime(2020, 1, 1)] * 30, ["1", "?"] * 15
    numbers, y = [f"{i},5" for i in range(30)], np.arange(30) % 2
    gaps, fine = [None, *np.arange(29.0) + 0.5], np.arange(30.0)
    for model, columns in [
        (GaussianNB(), {"a": words, "b": day, "c": ["1"] * 30, "d": words}),
        (GaussianNB(), {"a": gaps, "b": [0.5, *gaps[:-1]], "c": gaps}),
        (MixedNB(), {"a": day, "b": day}),
        (MixedNB(), {"a": numbers, "b": numbers}),
    ]:
        with pytest.raises(ValueError, match=r"[Cc]olumn") as caught:
            model.fit(frame({"fine": fine} | columns), y)
        assert all(repr(name) in str(caught.value) for name in columns)
        assert "'fine'" not in str(caught.value)


def test_an_old_polars_is_named(monkeypatch):
    class Frame(pl.DataFrame):
        pass

    monkeypatch.delattr(pl.Series, "__arrow_c_stream__")
    with pytest.raises(ValueError, match=r"polars needs version 1\.3"):
        GaussianNB().fit(Frame({"a": D[:, 0]}), D_LABELS)


def test_no_reader_is_imported_on_use():
    # A fork would leave the lock of an import that another thread is running held for ever.
    assert run_code("""
        import sys, pandas as pd, polars as pl, pyarrow as pa, scipy.sparse
        from fastgnb import GaussianNB, MixedNB
        columns, before = {"a": [1.0, 2.0], "t": ["x", "y"], "y": [0, 1]}, set(sys.modules)
        for hold in (pd.DataFrame, pl.DataFrame, pa.table):
            MixedNB().fit(hold(columns), "y").predict(hold(columns))
        GaussianNB().fit(scipy.sparse.eye(2), pd.Series([0, 1]))
        print([name for name in set(sys.modules) - before if name.startswith("fastgnb")])
    """) == "[]\n"  # fmt: skip
