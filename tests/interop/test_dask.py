"""Dask, on a real cluster on loopback."""

import os
from decimal import Decimal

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
LAZY_Y = da.from_array(Y)
UNPAIRED = "might not get their own labels"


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
    model = GaussianNB().fit(da.from_array(data, (ROWS, 3)), LAZY_Y)
    results = [getattr(model, name)(da.from_array(data, (ROWS, 3))) for name in METHODS]
    expected = [getattr(model, name)(data) for name in METHODS]
    model.fit(-data, Y)
    for lazy, values in zip(results, expected, strict=True):
        assert (lazy.shape, lazy.dtype) == (values.shape, values.dtype)
        assert_allclose(lazy.compute(), values, rtol=1e-6)


def test_sparse_blocks():
    data = X - 1e6
    lazy = da.from_array(data, 400).map_blocks(sparse.csr_matrix)
    model = GaussianNB().fit(lazy, LAZY_Y)
    assert_array_equal(model.predict(lazy).compute(), GaussianNB().fit(data, Y).predict(data))


def test_frames():
    lazy = dd.from_pandas(FRAME, 7)
    lazy, local = lazy[lazy.y != "b"], FRAME[FRAME.y != "b"]
    priors = [0.1, 0.2, 0.3, 0.4]
    expected = GaussianNB(priors).fit(local[FEATURES], local.y, local.w)
    by_label = lazy.set_index("y")
    for data in [
        (by_label[FEATURES], by_label.index, by_label.w),
        (lazy[FEATURES], lazy.y, lazy.w),
    ]:
        model = GaussianNB(priors).fit(*data)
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


def mix(part):
    return part.sample(frac=1).reset_index(drop=True)


def one_array(frame):
    array = frame[[*COLUMNS, "y", "w"]].values.compute_chunk_sizes()
    return array[:, :5], array[:, 5], array[:, 6]


PAIRED = {
    "names": lambda f: (f[[*COLUMNS, "y", "w"]], "y", "w"),
    "columns": lambda f: (f[COLUMNS], f.y, f.w),
    "a name and a column": lambda f: (f[[*COLUMNS, "y"]], "y", f.w),
    "derived columns": lambda f: (f[COLUMNS].fillna(0), f.y + 0, f.w * 1),
    "one array": one_array,
}
APART = {
    "series in memory": lambda f: (f[COLUMNS], f.y.compute()),
    "weights in memory": lambda f: (f[[*COLUMNS, "y"]], "y", f.w.compute().to_numpy()),
    "X in memory": lambda f: (f[COLUMNS].compute(), f.y),
    "persisted apart": lambda f: (f[COLUMNS].persist(), f.y.persist()),
    "y persisted": lambda f: (f[COLUMNS], f.y.persist()),
    "shuffled apart": lambda f: (f.shuffle("key")[COLUMNS], f.shuffle("id").y),
    "cut apart": lambda f: (f[COLUMNS], f.y.repartition(npartitions=2)),
    "filtered apart": lambda f: (f[f.b > 0][COLUMNS], f[f.c > 0].y),
    "frame and array": lambda f: (f[COLUMNS], f.y.values),
    "array and column": lambda f: (f[COLUMNS].values, f.y),
    "values and memory": lambda f: (f[COLUMNS].values.compute_chunk_sizes(), f.y.compute()),
    "values": lambda f: (f[COLUMNS].values, f.y.values),
    "counted values": lambda f: (v.values.compute_chunk_sizes() for v in (f[COLUMNS], f.y)),
    "scaled values": lambda f: (1 * v.values.compute_chunk_sizes() for v in (f[COLUMNS], f.y)),
}
# These keep every row.
REORDER = {
    "read": lambda f: f,
    "sample": lambda f: f.sample(frac=1),
    "random function": lambda f: f.map_partitions(mix).query("y >= 0"),
    "fewer partitions": lambda f: f.repartition(npartitions=2),
    "small table": lambda f: dd.from_pandas(KEYS, 1).merge(f, on="key"),
    "groupby": lambda f: f.groupby("id").first().reset_index(),
    "persisted shuffle": lambda f: f.shuffle("key").persist(),
    "merge": lambda f: f.merge(dd.from_pandas(KEYS, 5), on="key", broadcast=False),
    "broadcast merge": lambda f: f.merge(dd.from_pandas(KEYS, 2), on="key", broadcast=True),
    "sort_values": lambda f: f.sort_values("key"),
    "set_index": lambda f: f.set_index("key"),
}
SELECT = {
    "sample": lambda f: f[[*COLUMNS, "y", "w"]].sample(frac=0.5, random_state=0),
    "random_split": lambda f: f[[*COLUMNS, "y", "w"]].random_split([0.8, 0.2], random_state=0)[0],
    "filter": lambda f: f[f.key.isin(range(20)) & (f.b > 0)],
    "statistics": lambda f: f.assign(b=f.b - f.b.mean(), c=f.c.cumsum())[f.d > f.d.mean()],
}


def model_of(frame):
    return GaussianNB().fit(frame[COLUMNS], frame.y, frame.w)


def assert_rows_keep_their_labels(lazy, expected):
    for form in PAIRED.values():
        assert_same_statistics(GaussianNB().fit(*form(lazy)), expected)
    assert expected.score(*PAIRED["columns"](lazy)) == 1
    scored = lazy.assign(
        label=expected.predict(lazy[COLUMNS]), p=expected.predict_proba(lazy[COLUMNS])[1]
    ).compute()
    assert_array_equal(scored.label, scored.y)
    assert_allclose(scored.p, expected.predict_proba(scored[COLUMNS])[:, 1])


@pytest.mark.parametrize("step", REORDER)
def test_labels_and_predictions_travel_with_their_rows(step, files, threads):
    lazy = REORDER[step](dd.read_parquet(files))
    assert_rows_keep_their_labels(lazy, model_of(pd.read_parquet(files)))


@pytest.mark.parametrize("method", ["tasks", "p2p"])
def test_other_kinds_of_shuffle(method, files):
    scheduler = "distributed" if method == "p2p" else "threads"
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": method}):
        lazy = REORDER["merge"](dd.read_parquet(files))
        assert_rows_keep_their_labels(lazy, model_of(pd.read_parquet(files)))


@pytest.mark.parametrize("step", SELECT)
def test_a_fit_sees_the_rows_of_compute(step, files, threads):
    lazy = SELECT[step](dd.read_parquet(files))
    assert_rows_keep_their_labels(lazy, model_of(lazy.compute()))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("form", APART)
def test_labels_that_travel_apart_are_refused(form, files, threads):
    data = tuple(APART[form](REORDER["merge"](dd.read_parquet(files))))
    for call in (GaussianNB().fit, model_of(pd.read_parquet(files)).score):
        with pytest.raises(ValueError, match=UNPAIRED):
            call(*data)


def test_arrays_are_paired_only_if_their_chunks_are_known(threads):
    lazy = da.from_array(X, (250, 2))
    wanted = da.from_array(Y > 0, 250)
    rows, labels = lazy[wanted], da.from_array(Y, 250)[wanted]
    for y in (labels, Y[Y > 0]):
        with pytest.raises(ValueError, match=f"{UNPAIRED}.*compute_chunk_sizes"):
            GaussianNB().fit(rows, y)
    expected = GaussianNB().fit(X[Y > 0], Y[Y > 0])
    assert_array_equal(expected.predict(rows).compute(), expected.predict(X[Y > 0]))
    model = GaussianNB().fit(rows.compute_chunk_sizes(), labels.compute_chunk_sizes())
    assert_same_statistics(model, expected)


def test_a_random_step_that_arrays_share_runs_once(threads):
    both = da.from_array(np.c_[X, Y], (250, -1)).map_blocks(np.random.permutation)
    assert_same_statistics(GaussianNB().fit(both[:, :4], both[:, 4]), GaussianNB().fit(X, Y))


def test_operations_on_arrays_keep_their_order():
    order = np.random.default_rng(0).permutation(1000)
    lazy = da.from_array(X, (250, 2))[order].rechunk((300, 4), method="p2p")
    assert_same_statistics(GaussianNB().fit(lazy, LAZY_Y[order]), GaussianNB().fit(X, Y))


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


@pytest.mark.parametrize("n_partitions", [6, 60])
def test_weights_bins_and_learnt_gaps(n_partitions, threads):
    parameters = {"bins": {"size": [-0.5, 0.5]}, "feature_weights": {"colour": 2, "grade": 0.1}}
    frame = mixed_frame()
    lazy = dd.from_pandas(frame, n_partitions)
    model, expected = (MixedNB(missing="learn", **parameters).fit(X, "y") for X in (lazy, frame))
    assert_array_equal(model.gap_count_, expected.gap_count_)
    assert_array_equal(model.bin_count_, expected.bin_count_)
    assert_allclose(model.predict_proba(lazy).compute(), expected.predict_proba(frame))
    assert_allclose(model.score_samples(lazy).compute(), expected.score_samples(frame))


def test_a_column_that_was_categorical_stays_so(threads):
    first = pd.DataFrame({"doors": pd.Categorical(["2", "5more"]), "y": [0, 1]})
    later = pd.DataFrame({"doors": [2, "5more"], "y": [0, 1]})
    with dask.config.set({"dataframe.convert-string": False}):
        model = MixedNB().fit(first, "y").partial_fit(dd.from_pandas(later, 1), "y")
    assert model.category_count_[0].tolist() == [[2, 0], [0, 2]]


def test_a_column_whose_type_differs_between_partitions(threads):
    text = pd.DataFrame({"colour": ["red", "green"], "y": [0, 1]})
    gaps, numbers = text.assign(colour=np.nan), text.assign(colour=[1.5, 2.5])
    with dask.config.set({"dataframe.convert-string": False}):
        for lazy in (from_parts(text, gaps), from_parts(gaps, text)):
            model = MixedNB().fit(lazy, "y")
            assert_allclose(model.predict_proba(lazy)[0].compute().max(), 2 / 3)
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
    assert_same_statistics(GaussianNB().partial_fit(lazy, LAZY_Y, range(5)), expected)
    assert_same_statistics(GaussianNB().fit_batches([(lazy, LAZY_Y)]), expected)


def test_one_weight_for_all_rows():
    lazy = dd.from_pandas(FRAME, 3)
    expected = GaussianNB().fit(FRAME[FEATURES], FRAME.y, 2.0)
    for weight in (2, np.float64(2), lazy.w.max(), da.from_array(WEIGHTS).max()):
        assert_same_statistics(GaussianNB().fit(lazy[FEATURES], lazy.y, weight), expected)


def test_errors():
    model, bad = GaussianNB().fit(X, Y), X.copy()
    bad[10, 2] = np.nan
    with pytest.raises(ValueError, match=r"partition 2: .*NaN.*column 2, row 3"):
        model.fit(da.from_array(bad, (ROWS, 4)), LAZY_Y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(da.from_array(X, 100), LAZY_Y[1:])
    with pytest.raises(ValueError, match="'label'"):
        model.fit(dd.from_pandas(FRAME, 2), "label")
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(da.ones((0, 4)), da.ones(0))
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
    assert_same_statistics(GaussianNB().fit(lazy, LAZY_Y), GaussianNB().fit(X, Y))


def test_a_worker_lost_mid_fit(tmp_path):
    def die_once(block, block_id=None):
        if block_id[0] == 11 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (ROWS, 4)).map_blocks(die_once, meta=X[:0])
    assert_same_statistics(GaussianNB().fit(lazy, LAZY_Y), GaussianNB().fit(X, Y))
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("hold", [np.array, list, pd.Series, pd.Categorical])
def test_labels_in_memory_beside_an_array(hold, threads):
    lazy, y = da.from_array(X, (ROWS, 3)), hold(FRAME.y.tolist())
    model, expected = GaussianNB().fit(lazy, y, list(WEIGHTS)), GaussianNB().fit(X, y, WEIGHTS)
    assert_same_statistics(model, expected)
    assert model.classes_.dtype == expected.classes_.dtype
    assert model.score(lazy, y, WEIGHTS) == pytest.approx(expected.score(X, y, WEIGHTS))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(lazy, y[1:])


DAYS = pd.date_range("2020", periods=2)
KINDS_OF_LABEL = {
    "text": np.array(["a", "bb"]),
    "objects": np.array(["a", "bb"], object),
    "booleans": np.array([False, True]),
    "small integers": np.array([1, 2], np.uint8),
    "floats": np.array([1, 2], np.float32),
    "days": DAYS.to_numpy().astype("M8[D]"),
    "durations": np.array([1, 2], "m8[h]"),
    "zoned times": DAYS.tz_localize("UTC").astype(object).to_numpy(),
    "periods": DAYS.to_period().astype(object).to_numpy(),
    "intervals": pd.cut([0, 1], 2),
    "dates": DAYS.date,
    "bytes": np.array([b"a", b"bb"]),
    "decimals": np.array([Decimal(1), Decimal(2)]),
}


@pytest.mark.parametrize("kind", KINDS_OF_LABEL)
def test_partitions_have_the_declared_types(kind, threads, tmp_path):
    frame = pd.DataFrame({"a": np.arange(2, dtype=np.float32)})
    model, lazy = GaussianNB().fit(frame, KINDS_OF_LABEL[kind]), from_parts(frame, frame[:0])
    for name in (*METHODS, "score_samples"):
        result = getattr(model, name)(lazy)
        for part in dask.compute(*result.to_delayed()):
            assert np.all(part.dtypes == result.dtypes)
    scored = lazy.assign(p=model.predict(lazy))
    assert scored.compute().p.tolist() == list(model.classes_)
    if kind not in ("intervals", "dates", "decimals"):  # Dask needs a schema for such objects
        scored.to_parquet(tmp_path)
        assert pd.read_parquet(tmp_path).p.tolist() == list(model.classes_)


def test_bounds_and_smoothings(threads):
    parameters = {"bins": {"grade": [15, 25]}, "bounds": {"size": (-1, 0.5), "grade": (0, 20)}}
    parameters |= {"smoothing": "pooled", "var_smoothing": 0.1, "level_smoothing": "proportional"}
    lazy = dd.from_pandas(frame := mixed_frame(), 6)
    model, expected = (MixedNB(**parameters).fit(X, "y") for X in (lazy, frame))
    clipped = frame.assign(size=frame["size"].clip(-1, 0.5), grade=frame.grade.clip(0, 20))
    assert_allclose(model.predict_proba(lazy).compute(), expected.predict_proba(clipped))
