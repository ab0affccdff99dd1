"""Labels and weights are paired with the right rows, by a column's name or by position."""

import csv
import datetime
import decimal
import io
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastgnb import GaussianNB, MixedNB, TunedNB

COLUMNS = {"a": [0, 1, 8, 9], "y": ["lo", "lo", "hi", "hi"], "w": [1, 3, 1, 1], "b": [8, 9, 0, 1]}
MEANS = [[8.5, 0.5], [0.75, 8.75]]


def reader(columns):
    pa = pytest.importorskip("pyarrow")
    table = pa.table(columns)
    return pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(3)))


def relation(columns):
    return pytest.importorskip("duckdb").connect().from_arrow(reader(columns).read_all())


def structured(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("table", [reader, relation, structured, records])
class TestEveryTable:
    @pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
    def test_columns_are_named(self, table, estimator):
        model = estimator().fit(table(COLUMNS), "y", "w")
        assert model.feature_names_in_.tolist() == ["a", "b"]
        assert_allclose(model.theta_, MEANS)
        wrong = COLUMNS | {"y": ["lo", "hi", "hi", "hi"]}
        assert model.score(table(wrong), "y", "w") == 0.5

    def test_tuning_takes_names(self, table):
        many = {name: values * 5 for name, values in COLUMNS.items()}
        splitter = pytest.importorskip("sklearn.model_selection").KFold(2)
        for tuned in (TunedNB(), TunedNB(cv=splitter)):
            assert_allclose(tuned.fit(table(many), "y", "w").best_estimator_.theta_, MEANS)

    def test_empty_batches_are_skipped(self, table):
        empty = table({name: np.array(values)[:0] for name, values in COLUMNS.items()})
        model = GaussianNB().fit_batches([(empty, "y", "w"), (table(COLUMNS), "y", "w")])
        assert_allclose(model.theta_, MEANS)

    @pytest.mark.parametrize("gap", ["", "nan"])
    def test_an_empty_cell_is_no_label(self, table, gap):
        with pytest.raises(ValueError, match=rf"needs a label\. Row 2 has the text '{gap}'"):
            GaussianNB().fit(table(COLUMNS | {"y": ["lo", "lo", gap, "hi"]}), "y")


def test_a_query_that_shuffles_keeps_its_pairs():
    duckdb = pytest.importorskip("duckdb")
    rows = duckdb.sql("select i % 2 * 10 + i % 3 a, i % 2 y from range(600) t(i) order by random()")
    assert_allclose(GaussianNB().fit(rows, "y").theta_, [[1], [11]])


def test_a_query_is_never_paired_by_position():
    X, labels = np.transpose([COLUMNS["a"], COLUMNS["b"]]), COLUMNS["y"]
    rows = relation(COLUMNS)
    features, model = rows.select("a", "b"), GaussianNB().fit(rows, "y", "w")
    for arguments, name in [
        ((features, rows.select("y")), "y"),
        ((features, labels), "y"),
        ((X, rows.select("y")), "y"),
        ((X, labels, rows.select("w")), "sample_weight"),
        ((rows.select("a", "b", "y"), "y", COLUMNS["w"]), "sample_weight"),
    ]:
        for call in (
            model.fit,
            model.score,
            TunedNB(cv=2).fit,
            lambda *batch: model.fit_batches([batch]),
            lambda X, y, w=None: model.partial_fit(X, y, sample_weight=w),
        ):
            with pytest.raises(ValueError, match=f"pass the column's name as {name}"):
                call(*arguments)
    assert_allclose(model.theta_, MEANS)
    assert model.fit(rows.select("a", "y"), "y", 2).class_count_.tolist() == [4, 4]


def test_a_grouped_query_keeps_its_pairs():
    connection = pytest.importorskip("duckdb").connect(config={"threads": 2})
    connection.sql("create table t as select i id, i % 2 y, i % 2 * 10 x from range(300000) r(i)")
    rows = connection.sql("select avg(x) x, max(y) y from t group by id")
    assert GaussianNB().fit(rows, "y").theta_.tolist() == [[0], [10]]
    with pytest.raises(ValueError, match=r"execute\(\).*sql\(\)"):
        GaussianNB().fit(connection.execute("select x, y from t"), "y")


def test_dates_from_a_stream_are_refused_with_the_cause():
    days = {"y": [datetime.date(2020, 1, 1)] * 4}
    for arguments in [(reader(COLUMNS | days), "y"), (relation(COLUMNS | days), "y")]:
        with pytest.raises(ValueError, match="cannot be dates or times"):
            GaussianNB().fit(*arguments)


def test_a_line_longer_than_its_header_is_named():
    rows = list(csv.DictReader(io.StringIO("a,y\nr,lo\ng,hi\ng,b,hi\n")))
    with pytest.raises(ValueError, match="Row 2 of X has more values than its header"):
        MixedNB().fit(rows, "y")


def test_fractions_are_no_labels_as_decimals_either():
    with pytest.raises(ValueError, match="continuous"):
        GaussianNB().fit(np.eye(2), [decimal.Decimal("1.5"), decimal.Decimal(2)])


def test_an_index_in_another_order_warns():
    frame = pytest.importorskip("pandas").DataFrame(COLUMNS)
    X = frame[["a", "b"]].sort_values("b")
    with pytest.warns(UserWarning, match="X and y have the same index in different orders"):
        GaussianNB().fit(X, frame.y)
    with warnings.catch_warnings(action="error"):
        assert_allclose(GaussianNB().fit(X, frame.y.loc[X.index], frame.w[X.index]).theta_, MEANS)
        GaussianNB().fit(X[:3], frame.y.loc[X.index[:3]].reset_index(drop=True))


def test_a_stream_with_named_labels_is_not_held_whole():
    pa = pytest.importorskip("pyarrow")
    start, held = pa.total_allocated_bytes(), []

    def batches():
        for i in range(20):
            held.append(pa.total_allocated_bytes() - start)
            level = pa.repeat(pa.scalar(None if i < 10 else "r", pa.string()), 10**6)
            yield pa.record_batch(
                {"a": pa.repeat(float(i), 10**6), "c": level, "y": pa.repeat(i % 2, 10**6)}
            )

    schema = pa.schema({"a": pa.float64(), "c": pa.string(), "y": pa.int64()})
    model = MixedNB().fit(pa.RecordBatchReader.from_batches(schema, batches()), "y")
    assert_allclose(model.theta_, [[9], [10]])
    assert_allclose(model.category_count_[0], [[5e6], [5e6]])
    assert max(held) < 120e6
