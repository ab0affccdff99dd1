"""Dask, on a real cluster on loopback."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS, assert_same_statistics, blobs

from fastgnb import GaussianNB

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")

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


@pytest.mark.parametrize(("scheduler", "shuffle"), [("threads", "disk"), ("distributed", "p2p")])
def test_rows_keep_their_labels_through_files_and_shuffles(scheduler, shuffle, tmp_path):
    dd.from_pandas(FRAME.assign(key=np.arange(1000) * 7 % 50), 12).to_parquet(tmp_path)
    expected = GaussianNB().fit(FRAME[FEATURES], FRAME.y, FRAME.w)
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": shuffle}):
        for lazy in (dd.read_parquet(tmp_path), dd.read_parquet(tmp_path).set_index("key")):
            assert_same_statistics(GaussianNB().fit(lazy[FEATURES], lazy.y, lazy.w), expected)
            assert expected.score(lazy[FEATURES], lazy.y) == expected.score(
                FRAME[FEATURES], FRAME.y
            )
            assert len(expected.predict(lazy[FEATURES].fillna(0)).compute()) == 1000


@pytest.mark.parametrize(("scheduler", "shuffle"), [("threads", "disk"), ("distributed", "p2p")])
@pytest.mark.filterwarnings("ignore:Dask currently has limited support")
@pytest.mark.parametrize("step", ["merge", "shuffle"])
def test_separate_runs_of_a_shuffle_are_refused(scheduler, shuffle, step):
    keyed = FRAME.assign(key=np.arange(1000) * 7 % 1000)
    expected = GaussianNB().fit(FRAME[FEATURES].to_numpy(), FRAME.y)
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": shuffle}):
        lazy, keys = dd.from_pandas(keyed, 6), dd.from_pandas(keyed[["key"]], 6)
        lazy = lazy.merge(keys, on="key") if step == "merge" else lazy.shuffle("key")
        for data in [
            (lazy[FEATURES].values, lazy.y.values),
            (lazy[FEATURES], lazy.y.compute()),
            (lazy[FEATURES], lazy.y, lazy.w.values),
        ]:
            with pytest.raises(ValueError, match="same run of a Dask shuffle"):
                GaussianNB().fit(*data)
        assert_same_statistics(GaussianNB().fit(lazy[FEATURES], lazy.y), expected)
        kept = lazy.persist()
        for y in (kept.y.values, kept.y.compute()):
            assert_same_statistics(GaussianNB().fit(kept[FEATURES].values, y), expected)


def test_other_updates_also_stay_on_the_workers():
    lazy, expected = da.from_array(X, (ROWS, 3)), GaussianNB().fit(X, Y)
    assert_same_statistics(GaussianNB().partial_fit(lazy, Y, range(5)), expected)
    assert_same_statistics(GaussianNB().fit_batches([(lazy, Y)]), expected)


def test_errors():
    model, bad = GaussianNB().fit(X, Y), X.copy()
    bad[10, 2] = np.nan
    with pytest.raises(ValueError, match=r"partition 2: .*NaN.*column 2, row 3"):
        model.fit(da.from_array(bad, (ROWS, 4)), Y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(da.from_array(X, 100), Y[1:])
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
