"""Dask, on a real cluster on loopback."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS, assert_same_statistics, blobs

from fastgnb import GaussianNB, MixedNB

distributed = pytest.importorskip("distributed")
cloudpickle = pytest.importorskip("cloudpickle")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")
pytestmark = pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")

X, Y = blobs(1000, 4, 5)
X, Y = X[np.argsort(Y)] + 1e6, np.sort(Y)
WEIGHTS = np.append(np.zeros(7), np.linspace(0.5, 2, 993))
# Uneven, some empty, one without weight, most without some class, and more than one merge takes.
ROWS = (0, 7, 300, 0, 1, 492, *[10] * 20)
FRAME = pd.DataFrame(X).add_prefix("x").assign(y=np.array(list("abcde"))[Y], w=WEIGHTS)
FEATURES = ["x0", "x1", "x2", "x3"]


@pytest.fixture(scope="module", autouse=True)
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "hold",
    [
        lambda v: da.from_array(v, (ROWS,)),
        lambda v: da.from_array(v, 333),
        lambda v: dd.from_pandas(pd.Series(v), 3),
        np.asarray,
        np.ndarray.tolist,
    ],
)
def test_arrays(hold):
    lazy = da.from_array(X, (ROWS, 3))
    model, expected = (
        GaussianNB().fit(lazy, hold(Y), hold(WEIGHTS)),
        GaussianNB().fit(X, Y, WEIGHTS),
    )
    assert_same_statistics(model, expected)
    assert model.score(lazy, hold(Y), hold(WEIGHTS)) == pytest.approx(expected.score(X, Y, WEIGHTS))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_predictions_are_lazy_snapshots(dtype):
    data = (X - 1e6).astype(dtype)
    model = GaussianNB().fit(da.from_array(data, (ROWS, 3)), Y)
    results = [getattr(model, name)(da.from_array(data, (ROWS, 3))) for name in METHODS]
    expected = [getattr(model, name)(data) for name in METHODS]
    model.fit(-data, Y)
    for lazy, values in zip(results, expected, strict=True):
        assert (lazy.shape, lazy.dtype) == (values.shape, values.dtype)
        assert_allclose(lazy.compute(), values, rtol=1e-6)


def test_frames():
    lazy = dd.from_pandas(FRAME, 7)
    lazy, local = lazy[lazy.y != "b"], FRAME[FRAME.y != "b"]
    priors = [0.1, 0.2, 0.3, 0.4]
    expected = GaussianNB(priors).fit(local[FEATURES], local.y, local.w)
    for y in (lazy.y, local.y, lazy.y.repartition(npartitions=2)):
        model = GaussianNB(priors).fit(lazy[FEATURES], y, lazy.w)
        assert_same_statistics(model, expected)
    assert model.feature_names_in_.tolist() == FEATURES
    assert_array_equal(model.predict(lazy[FEATURES]).compute(), expected.predict(local[FEATURES]))
    assert model.score(lazy[FEATURES], lazy.y) == expected.score(local[FEATURES], local.y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(lazy[FEATURES[::-1]])


@pytest.fixture
def threads():
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Parquet in 12 files. Dask joins more of them in a partition the fewer columns it reads."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1200)
    frame = pd.DataFrame(rng.normal(size=(1200, 7)), columns=list("abcdefg"))
    frame = frame.assign(a=frame.a + 10 * y, y=y, w=1.0 + y + rng.random(1200))
    frame = frame.assign(key=rng.integers(50, size=1200), id=rng.permutation(1200))
    path = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(frame, 12).to_parquet(path, write_index=False)
    return path


COLUMNS = list("abcde")
KEYS = pd.DataFrame({"key": np.arange(50) * 7 % 50, "extra": np.arange(50)})
FORMS = {
    "names": lambda f: (f[[*COLUMNS, "y", "w"]], "y", "w"),
    "columns": lambda f: (f[COLUMNS], f.y, f.w),
    "derived columns": lambda f: (f[COLUMNS].fillna(0), f.y + 0, f.w * 1),
    "series in memory": lambda f: (f[COLUMNS], f.y.compute(), f.w),
    "array in memory": lambda f: (f[[*COLUMNS, "y"]], "y", f.w.compute().to_numpy()),
    "X in memory": lambda f: (f[COLUMNS].compute(), f.y, f.w),
    "values": lambda f: (f[COLUMNS].values, f.y.values, f.w.values),
    "values and memory": lambda f: (f[COLUMNS].values, f.y.compute().to_numpy(), f.w.values),
    "known chunks": lambda f: tuple(v.values.compute_chunk_sizes() for v in (f[COLUMNS], f.y, f.w)),
}
IN_ONE_FRAME = ("names", "columns", "derived columns")
IN_ARRAYS = ("values", "values and memory")
KEEP_ORDER = {
    "read": lambda f: f,
    "columns": lambda f: f[[*COLUMNS, "y", "w"]],
    "sample": lambda f: f[[*COLUMNS, "y", "w"]].sample(frac=1, random_state=0),
    "random_split": lambda f: f[[*COLUMNS, "y", "w"]].random_split([0.8, 0.2], random_state=0)[0],
    "filter": lambda f: f[f.key.isin(range(20)) & (f.b > 0)],
    "fewer partitions": lambda f: f.repartition(npartitions=2),
    "more partitions": lambda f: f.repartition(npartitions=15),
    "reset index": lambda f: f.reset_index(drop=True),
    "persisted shuffle": lambda f: f.shuffle("key").persist(),
}
SHUFFLE = {
    "merge": lambda f: f.merge(dd.from_pandas(KEYS, 5), on="key", broadcast=False),
    "broadcast merge": lambda f: f.merge(dd.from_pandas(KEYS, 2), on="key", broadcast=True),
    "sort_values": lambda f: f.sort_values("key"),
    "set_index": lambda f: f.set_index("key"),
    "shuffle": lambda f: f.shuffle("key"),
}


def model_of(frame):
    return GaussianNB().fit(frame[COLUMNS], frame.y, frame.w)


def assert_predicts_in_order(model, lazy):
    assert_allclose(
        model.predict_log_proba(lazy).compute(), model.predict_log_proba(lazy.compute())
    )


@pytest.mark.parametrize("step", KEEP_ORDER)
def test_a_fit_sees_the_rows_of_compute(step, files, threads):
    lazy = KEEP_ORDER[step](dd.read_parquet(files))
    expected = model_of(lazy.compute())
    for form in FORMS.values():
        assert_same_statistics(GaussianNB().fit(*form(lazy)), expected)
    assert_predicts_in_order(expected, lazy[COLUMNS])


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
@pytest.mark.parametrize("step", SHUFFLE)
def test_only_columns_of_one_frame_are_paired_after_a_shuffle(step, method, files):
    scheduler = "distributed" if method == "p2p" else "threads"
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": method}):
        lazy = SHUFFLE[step](dd.read_parquet(files))
        expected = model_of(pd.read_parquet(files))
        for name in IN_ONE_FRAME:
            assert_same_statistics(GaussianNB().fit(*FORMS[name](lazy)), expected)
        assert expected.score(*FORMS["columns"](lazy)) == 1
        array = lazy[[*COLUMNS, "y", "w"]].values
        assert_same_statistics(GaussianNB().fit(array[:, :5], array[:, 5], array[:, 6]), expected)
        for name in ("array in memory", "X in memory", "known chunks"):
            with pytest.raises(ValueError, match=r"same run of a Dask step.*persist"):
                GaussianNB().fit(*FORMS[name](lazy))
        with pytest.raises(ValueError, match=r"another order on each run.*persist"):
            expected.predict(lazy[COLUMNS]).compute()


def test_shuffled_rows_that_have_one_order_or_one_run(files, threads):
    lazy, expected = dd.read_parquet(files), model_of(pd.read_parquet(files))
    by_id = lazy.set_index("id")
    for name in ("series in memory", "X in memory"):
        assert_same_statistics(GaussianNB().fit(*FORMS[name](by_id)), expected)
    assert_predicts_in_order(expected, by_id[COLUMNS])


def test_separate_shuffles_of_columns_are_refused(files, threads):
    lazy = dd.read_parquet(files)
    with pytest.raises(ValueError, match="same run of a Dask step"):
        GaussianNB().fit(lazy.shuffle("key")[COLUMNS], lazy.shuffle("id").y)


@pytest.mark.parametrize(
    "step",
    [
        lambda f: dd.from_pandas(KEYS, 1).merge(f, on="key"),
        lambda f: f.groupby("key").b.mean().rename("mean").reset_index().merge(f, on="key"),
        lambda f: f.groupby("id").first().reset_index(),
    ],
    ids=["small table", "joined means", "groupby"],
)
def test_an_order_that_depends_on_the_cuts(step, files, threads):
    frame = pd.read_parquet(files).reset_index(drop=True)
    lazy, expected = step(dd.read_parquet(files)), model_of(frame)
    assert_same_statistics(GaussianNB().fit(*FORMS["columns"](lazy)), expected)
    assert_predicts_in_order(expected, lazy[COLUMNS])
    # Each partition is sorted by key, and the partitions depend on the columns that are read.
    for name in ("array in memory", "X in memory", *IN_ARRAYS):
        with pytest.raises(ValueError, match="same run of a Dask step"):
            GaussianNB().fit(*FORMS[name](lazy))
    lazy = step(dd.from_pandas(frame, 5))
    for name in ("array in memory", *IN_ARRAYS):
        assert_same_statistics(GaussianNB().fit(*FORMS[name](lazy)), expected)


def test_a_statistic_is_no_shuffle(files, threads):
    lazy = dd.read_parquet(files)
    lazy = lazy.assign(b=lazy.b - lazy.b.mean(), c=lazy.c.cumsum())[lazy.d > lazy.d.mean()]
    expected = model_of(lazy.compute())
    for name in ("columns", "array in memory", *IN_ARRAYS):
        assert_same_statistics(GaussianNB().fit(*FORMS[name](lazy)), expected)
    assert_predicts_in_order(expected, lazy[COLUMNS])


def test_operations_on_arrays_keep_their_order():
    order = np.random.default_rng(0).permutation(1000)
    lazy = da.from_array(X, (250, 2))[order].rechunk((300, 4), method="p2p")
    assert_same_statistics(GaussianNB().fit(lazy, Y[order]), GaussianNB().fit(X, Y))


def test_labels_from_other_files_or_cut_elsewhere(files, threads, tmp_path):
    frame = dd.read_parquet(files).compute().reset_index(drop=True)
    dd.from_pandas(frame[["y", "w"]], 12).to_parquet(tmp_path, write_index=False)
    lazy, expected = dd.read_parquet(files)[COLUMNS].fillna(0), model_of(frame)
    uneven = dd.from_pandas(frame, 1).repartition(divisions=[*range(12), 1199])
    for other in (dd.read_parquet(tmp_path), dd.from_pandas(frame, 12), uneven):
        assert_same_statistics(GaussianNB().fit(lazy, other.y, other.w), expected)
    for n_labels in (1199, 1201):
        y = dd.from_pandas(pd.Series(np.arange(n_labels) % 2), 12)
        with pytest.raises(ValueError, match=rf"numbers of samples: \[1200, {n_labels}\]"):
            GaussianNB().fit(lazy, y)


@pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
def test_files_with_their_columns_in_other_orders(estimator, threads, tmp_path):
    (tmp_path / "0.csv").write_text("a,b,y\n0,8,lo\n8,0,hi\n")
    (tmp_path / "1.csv").write_text("b,a,y\n9,1,lo\n1,9,hi\n")
    lazy = dd.read_csv(tmp_path / "*.csv")
    for data in [(lazy, "y"), (lazy.drop(columns="y"), lazy.y), (lazy[["a", "b"]], lazy.y)]:
        model = estimator().fit(*data)
        assert model.feature_names_in_.tolist() == ["a", "b"]
        assert model.theta_.tolist() == [[8.5, 0.5], [0.5, 8.5]]
    assert model.predict(lazy.drop(columns="y")).compute().tolist() == ["lo", "hi", "lo", "hi"]


def from_parts(*parts):
    """A frame that declares the first part's columns and types, whatever the others hold."""
    delayed = [dask.delayed(part) for part in parts]
    return dd.from_delayed(delayed, meta=parts[0].iloc[:0], verify_meta=False)


def test_partitions_unlike_the_declared_frame(threads):
    first = pd.DataFrame({"a": [0, 8], "b": [8, 0], "y": [0, 1]})
    second = pd.DataFrame({"y": [0.0, 1.0], "b": [9.5, 1.5], "a": [1.5, 9.5]})
    model = GaussianNB().fit(from_parts(first, pd.DataFrame(), second), "y")
    assert model.theta_.tolist() == [[0.75, 8.75], [8.75, 0.75]]
    lazy = from_parts(first[["a", "b"]], second[["b", "a"]])
    assert model.predict(lazy).compute().tolist() == [0, 1, 0, 1]
    for other in (second.drop(columns="b"), second.assign(c=1), second.rename(columns={"b": "c"})):
        with pytest.raises(ValueError, match=r"partition 1: The columns are .* declares"):
            GaussianNB().fit(from_parts(first, other), "y")


def mixed_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=60),
            "colour": [None] * 10 + rng.choice(["red", "green"], 45).tolist() + ["blue"] * 5,
            "ripe": rng.random(60) < 0.5,
            "grade": np.sort(rng.choice([10, 20, 30], 60)),
            "y": np.sort(rng.choice(list("abc"), 60)),
        }
    )
    frame.loc[20:39, "size"] = np.nan
    return frame


@pytest.mark.parametrize("n_partitions", [1, 6, 60])
@pytest.mark.parametrize("types", [{}, {"colour": "category", "grade": "category"}])
def test_any_partitioning_gives_the_mixed_model(n_partitions, types):
    frame = mixed_frame()
    # Categories are unknown to Dask here: each partition has its own.
    lazy, frame = dd.from_pandas(frame, n_partitions).astype(types), frame.astype(types)
    model, expected = MixedNB().fit(lazy, "y"), MixedNB().fit(frame.drop(columns="y"), frame.y)
    assert_same_statistics(model, expected)
    assert_array_equal(model.is_categorical_, expected.is_categorical_)
    for name in ("categories_", "category_count_"):
        for own, right in zip(getattr(model, name), getattr(expected, name), strict=True):
            assert_array_equal(own, right)
    assert_allclose(model.predict_proba(lazy).compute(), expected.predict_proba(frame))
    assert model.score(lazy, "y") == expected.score(frame, frame.y)


def test_a_column_whose_type_differs_between_partitions(threads):
    text = pd.DataFrame({"colour": ["red", "green"], "y": [0, 1]})
    gaps, numbers = text.assign(colour=np.nan), text.assign(colour=[1.5, 2.5])
    with dask.config.set({"dataframe.convert-string": False}):
        for lazy in (from_parts(text, gaps), from_parts(gaps, text)):
            model = MixedNB().fit(lazy, "y")
            assert_allclose(model.predict_proba(lazy).compute()[:, 0].max(), 2 / 3)
        with pytest.raises(ValueError, match="colour"):
            MixedNB().fit(from_parts(text, numbers), "y")


def test_the_model_stands_once_in_the_graph():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(400, 200))
    model = GaussianNB().fit(data, np.arange(400) % 100)
    one, many = (
        len(cloudpickle.dumps(dict(model.predict(da.ones(data.shape, chunks=(n, -1))).dask)))
        for n in (400, 20)
    )
    assert many < 1.2 * one


def test_other_updates_also_stay_on_the_workers():
    lazy, expected = da.from_array(X, (ROWS, 3)), GaussianNB().fit(X, Y)
    assert_same_statistics(GaussianNB().partial_fit(lazy, Y, range(5)), expected)
    assert_same_statistics(GaussianNB().fit_batches([(lazy, Y)]), expected)


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_labels_that_cannot_be_sliced(threads):
    stream = pytest.importorskip("pyarrow").table({"y": Y}).to_reader(300)
    assert_same_statistics(GaussianNB().fit(da.from_array(X, 400), stream), GaussianNB().fit(X, Y))


def test_one_weight_for_all_rows():
    lazy = dd.from_pandas(FRAME, 3)
    expected = GaussianNB().fit(FRAME[FEATURES], FRAME.y, 2.0)
    for weight in (2, np.float64(2), lazy.w.max(), da.from_array(WEIGHTS).max()):
        assert_same_statistics(GaussianNB().fit(lazy[FEATURES], lazy.y, weight), expected)


def test_errors():
    model, bad = GaussianNB().fit(X, Y), X.copy()
    bad[10, 2] = np.nan
    with pytest.raises(ValueError, match=r"partition 2: .*NaN.*column 2, row 3"):
        model.fit(da.from_array(bad, (ROWS, 4)), Y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(da.from_array(X, 100), Y[1:])
    with pytest.raises(ValueError, match="'label'"):
        model.fit(dd.from_pandas(FRAME, 2), "label")
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(da.ones((0, 4)), [])
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(da.ones((5, 2)))
    wider_than_declared = da.ones((5, 4)).map_blocks(lambda block: sparse.csr_array((5, 9999)))
    with pytest.raises(ValueError, match="X has 9999 features"):
        model.predict(wider_than_declared).compute()
    assert_same_statistics(model, GaussianNB().fit(X, Y))


def test_the_data_never_reaches_the_client():
    client_process = os.getpid()

    class Rows(np.ndarray):
        def __reduce_ex__(self, protocol):
            raise AssertionError("rows left their worker")

    def make(block):
        assert os.getpid() != client_process
        return block.view(Rows)

    lazy = da.from_array(X, 100).map_blocks(make, meta=X[:0])
    assert_same_statistics(GaussianNB().fit(lazy, Y), GaussianNB().fit(X, Y))


def test_a_worker_lost_mid_fit(tmp_path):
    def die_once(block, block_id=None):
        if block_id[0] == 11 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (ROWS, 4)).map_blocks(die_once, meta=X[:0])
    assert_same_statistics(GaussianNB().fit(lazy, Y), GaussianNB().fit(X, Y))
    assert (tmp_path / "died").exists()
