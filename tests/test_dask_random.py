"""Dask frames whose rows are in a random order."""

import numpy as np
import pytest
from support import assert_same_statistics, blobs

from fastgnb import GaussianNB

dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

X, Y = blobs(600, 2)
FRAME, AB = pd.DataFrame(X, columns=["a", "b"]).assign(y=Y), ["a", "b"]
EXPECTED = GaussianNB().fit(X, Y)


def mix(part):
    return part.sample(frac=1).reset_index(drop=True)


@pytest.fixture(
    params=[
        lambda f: f.map_partitions(mix),
        lambda f: f.fillna(0).assign(c=1).repartition(npartitions=3).map_partitions(mix),
        lambda f: f.map_partitions(mix).query("y >= 0"),
        lambda f: dd.from_map(lambda i: mix(FRAME[i::2]), [0, 1], meta=FRAME[:0]),
    ],
    ids=["last", "after other steps", "before other steps", "source"],
)
def lazy(request):
    return request.param(dd.from_pandas(FRAME, 4))


def test_it_runs_once_for_rows_and_labels(lazy):
    for rows in (lazy[AB], lazy[AB].values, lazy[AB].to_dask_array(lengths=True)):
        for labels in (lazy.y, lazy.y.values):
            assert_same_statistics(GaussianNB().fit(rows, labels), EXPECTED)


def test_data_from_an_earlier_run_is_refused(lazy):
    labels = lazy.y.compute().to_numpy()
    for data in [
        (lazy[AB], labels),
        (lazy[AB], lazy.y.persist()),
        (lazy[AB].persist(), lazy.y),
        (lazy[AB].values, labels),
        (lazy[AB].to_dask_array(lengths=True), labels),
        (lazy[AB].compute().to_numpy(), lazy.y),
    ]:
        with pytest.raises(ValueError, match=r"another order on each run.*persist"):
            GaussianNB().fit(*data)


def test_constant_columns_do_not_hide_a_new_order():
    padded = pd.DataFrame(0.0, FRAME.index, list("cdefghijkl")).join(FRAME)
    lazy = dd.from_pandas(padded, 4).map_partitions(mix)
    rows, labels = lazy.drop(columns="y"), lazy.y.compute().to_numpy()
    for held in (rows, rows.values):
        with pytest.raises(ValueError, match="another order on each run"):
            GaussianNB().fit(held, labels)


def test_an_index_in_another_order_is_refused():
    mixed = FRAME.sample(frac=1, random_state=0)
    expected = GaussianNB().fit(mixed[AB], mixed.y)
    kept, resorted = (dd.from_pandas(mixed, 4, sort=sort) for sort in (False, True))
    for y in (mixed.y, mixed.y.to_numpy(), mixed.y.reset_index(drop=True)):
        assert_same_statistics(GaussianNB().fit(kept[AB], y), expected)
    for data in [
        (resorted[AB], mixed.y),
        (resorted[AB], kept.y),
        (kept[AB], resorted.y),
        (mixed[AB], resorted.y),
    ]:
        with pytest.raises(ValueError, match="different indexes"):
            GaussianNB().fit(*data)


def test_an_index_that_is_kept_shows_the_order():
    lazy = dd.from_pandas(FRAME, 4).map_partitions(lambda part: part.sample(frac=1))
    with pytest.raises(ValueError, match="different indexes"):
        GaussianNB().fit(lazy[AB].persist(), lazy.y.persist())


def test_random_values_in_a_fixed_order_are_learnt():
    def jitter(part):
        return part.assign(b=np.random.default_rng().random(len(part)))

    lazy = dd.from_pandas(FRAME, 4).map_partitions(jitter)[AB]
    for rows in (lazy, lazy.values):
        assert GaussianNB().fit(rows, Y).theta_[:, 0] == pytest.approx(EXPECTED.theta_[:, 0])
