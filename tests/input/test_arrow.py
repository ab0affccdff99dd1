"""Arrow's types, streams and nulls, from pyarrow, DuckDB and nanoarrow."""

import decimal
import itertools
import random
import signal
import sys
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_same_statistics

from fastgnb import GaussianNB, MixedNB
from fastgnb._input.from_arrow import ArrowTable

pa = pytest.importorskip("pyarrow")


def values_read(column):
    """Each row as a class of its own, whose mean is the value."""
    X = pa.table({"a": column, "b": np.arange(len(column))})
    return GaussianNB(missing="ignore").fit(X, np.arange(len(column))).theta_[:, 0]


def test_every_half_float():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = halves[np.abs(halves.view(np.uint16) & 0x7FFF) < 0x7C00]
    assert_array_equal(values_read(pa.array(finite)), finite.astype(float))
    for bad, message in ((np.inf, "infinity"), (np.nan, "NaN")):
        with pytest.raises(ValueError, match=message):
            GaussianNB().fit(pa.table({"a": np.array([0, 1, bad, 2], np.float16)}), D_LABELS)


def hard_decimals(digits, scale):
    """Of all lengths, with many on or beside the tie between two floats."""
    rng, integers = random.Random(scale), [0, 1, 10**digits - 1, 2**53 + 1, 2**63, 2**64 - 1]
    for _ in range(200):
        integers.append(integer := rng.randrange(1, 10 ** rng.randint(1, digits)))
        near = float(f"{integer}e{-scale}")
        tie = (Fraction(near) + Fraction(np.nextafter(near, np.inf))) / 2 * Fraction(10) ** scale
        integers += [int(tie), int(tie) + 1]
    signed = [sign * each for each in integers if each < 10**digits for sign in (1, -1)]
    return [decimal.Decimal(f"{integer}e{-scale}") for integer in signed]


@pytest.mark.filterwarnings("ignore:Smoothing drowns")
@pytest.mark.parametrize(("bits", "digits"), [(32, 9), (64, 18), (128, 38), (256, 76)])
@pytest.mark.parametrize("scale", [-30, -2, 0, 2, 9, 18, 22, 23, 38, 76, 250])
def test_a_decimal_is_the_nearest_float(bits, digits, scale):
    if not hasattr(pa, f"decimal{bits}"):
        pytest.skip("needs a newer pyarrow")
    values = hard_decimals(digits, scale)
    unscaled = [int(Fraction(value) * Fraction(10) ** scale) for value in values]
    data = b"".join(each.to_bytes(bits // 8, sys.byteorder, signed=True) for each in unscaled)
    kind = getattr(pa, f"decimal{bits}")(digits, scale)
    column = pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(data)])[1:]
    encoded = pa.DictionaryArray.from_arrays(np.arange(len(column)), column)
    for each in (column, encoded, pa.chunked_array([column[:7], column[7:]])):
        assert_array_equal(values_read(each), list(map(float, values[1:])))


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars", "duckdb"])
def test_a_decimal_on_an_edge_is_in_the_lower_bin(library):
    module = pytest.importorskip(library)
    values = [decimal.Decimal(19000), decimal.Decimal("19000.01"), None, decimal.Decimal(2**53 + 1)]
    table = pa.table({"p": pa.array(values, pa.decimal128(38, 18)), "y": [0, 1, 1, 2]})
    if library == "pandas":
        table = table.to_pandas(types_mapper=module.ArrowDtype)
    elif library != "pyarrow":
        table = module.from_arrow(table)
    model = MixedNB(bins={"p": [19000]}).fit(table, "y")
    assert model.bin_count_[0].tolist() == [[1, 0], [0, 1], [0, 1]]
    assert model.theta_[:, 0].tolist() == [19000, 19000.01, 2**53]


@pytest.mark.parametrize("index", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"])
@pytest.mark.parametrize("kind", ["float64", "float32", "float16", "int8", "uint64"])
def test_dictionaries_of_numbers(index, kind):
    values = pa.array(np.array([9, 6, 0, 2, 4, 1], kind), mask=np.arange(6) == 5)[1:]
    column = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2, None, 3, 0, 4], index), values)
    X, y = pa.table({"a": column})[1:], [0, 0, 0, 1, 1, 1]
    assert_array_equal(GaussianNB(missing="ignore").fit(X, y).theta_, [[1], [5]])
    assert set(MixedNB().fit(X, y).categories_[0]) == {0, 2, 4, 6}


@pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
@pytest.mark.parametrize("index", [2, -1])
def test_an_index_outside_its_dictionary(estimator, index):
    column = pa.DictionaryArray.from_arrays(pa.array([0, 1, index, 0]), [1.5, 2.5], safe=False)
    with pytest.raises(ValueError, match="outside its dictionary"):
        estimator().fit(pa.table({"a": column}), D_LABELS)


@pytest.mark.parametrize("n_rows", [4, 40, 70_000])
def test_a_column_of_the_null_type(n_rows):
    a, y = np.resize(D[:, 0], n_rows), np.resize(D_LABELS, n_rows)
    X, dense = pa.table({"gaps": pa.nulls(n_rows), "a": a}), np.column_stack([a * np.nan, a])
    model, expected = (GaussianNB(missing="ignore").fit(each, y) for each in (X, dense))
    assert_same_statistics(model, expected)
    assert_allclose(model.predict_proba(X), expected.predict_proba(dense))
    with pytest.raises(ValueError, match="column 'gaps', row 0"):
        GaussianNB().fit(X, y)


@pytest.mark.parametrize("column", [[[1]] * 4, [{"x": 1}] * 4])
def test_nested_columns(column):
    with pytest.raises(ValueError, match="nested or extension type in column 'odd'"):
        MixedNB().fit(pa.table({"a": D[:, 0], "odd": column}), D_LABELS)


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize(
    "labels",
    [
        pa.array(["a", None, "b", "b"]).dictionary_encode(),
        pa.array(["a", None, "b", "b"]).dictionary_encode(null_encoding="encode"),
        pa.array([0, None, 1, 1]).dictionary_encode(),
        pa.array([0, None, 1, 1], pa.date32()),
        pa.array([True, None, False, False]),
        pa.nulls(4),
    ],
)
def test_a_null_label(labels):
    for y in (labels, pa.table({"y": labels})):
        with pytest.raises(ValueError, match="y contains NaN or another missing"):
            GaussianNB().fit(D, y)


@pytest.mark.parametrize("n_rows", [8, 2000])
def test_dictionary_labels_over_views(n_rows):
    codes = np.arange(n_rows) % 2
    y = pa.DictionaryArray.from_arrays(codes, pa.array(["b", "a"], pa.string_view()))
    model = GaussianNB().fit(np.arange(n_rows)[:, None], y)
    assert model.classes_.tolist() == ["a", "b"]
    assert_allclose(model.theta_[:, 0], [n_rows / 2, n_rows / 2 - 1])


def test_a_null_row_that_was_not_counted():
    nanoarrow = pytest.importorskip("nanoarrow")
    mask = pa.array([False, True, False, False, False, False])
    rows = nanoarrow.c_array(pa.StructArray.from_arrays([[1.0, 99, 0, 2, 4, 6]], ["a"], mask=mask))
    with pytest.raises(ValueError, match="null rows"):
        GaussianNB(missing="ignore").fit(nanoarrow.Array(rows[1:5]), D_LABELS)
    assert_array_equal(GaussianNB().fit(nanoarrow.Array(rows[2:]), D_LABELS).theta_, [[1], [5]])


def test_a_stream_that_fails():
    def batches():
        yield pa.record_batch({"a": D[:2, 0]})
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"a": pa.float64()}), batches())
    with pytest.raises(ValueError, match="the disk is gone"):
        GaussianNB().fit(reader, D_LABELS)


def test_duckdb():
    connection = pytest.importorskip("duckdb").connect()
    X = connection.sql("select range * 2.0 a from range(4)")
    model = GaussianNB().fit(X.project("a, a >= 4 y"), "y")
    assert_same_statistics(model, GaussianNB().fit(D, D_LABELS))
    assert model.predict(X).tolist() == [0, 0, 1, 1]
    assert model.predict_one(connection.sql("select 'x' id, 5 a")) == 1
    for bad, message in (("'x'", "text 'x'"), ("null::double", "NaN")):
        with pytest.raises(ValueError, match=message) as caught:
            model.predict(connection.sql(f"select {bad} a from range(300000)"))
        assert caught.tb is not None and connection.sql("select 1").fetchall() == [(1,)]
    X = connection.sql("select (range // 2)::text::enum('0', '1') e, range > 1 b from range(4)")
    assert MixedNB().fit(X.project("*, b::int y"), "y").predict(X).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("n_rows", [0, 1, 5000])
def test_the_end_mark_for_duckdb_1_5_is_no_row(n_rows, monkeypatch):
    duckdb = pytest.importorskip("duckdb")
    connection = duckdb.connect()
    columns = "range::float a, (range % 2)::text::enum('0', '1') e, range % 2 y"
    query = f"select {columns} from range({{}}) order by a desc"
    X, table = connection.sql(query.format(n_rows)), pa.table(connection.sql(query.format(9)))
    model = MixedNB(missing="raise").fit(table, "y")
    expected = model.predict_proba(pa.table(X.project("*")))
    monkeypatch.setattr(duckdb, "__version__", "1.5.6")
    assert_array_equal(model.predict_proba(X), expected, strict=True)
    assert model.fit_batches([(table, "y"), (X, "y")]).class_count_.sum() == 9 + n_rows


def test_another_statement_leaves_a_query_whole_or_raises(monkeypatch):
    duckdb = pytest.importorskip("duckdb")
    connection, joined = duckdb.connect(), ArrowTable._joined

    def interrupted(*arguments):
        connection.sql("select 1").fetchall()
        return joined(*arguments)

    monkeypatch.setattr(ArrowTable, "_joined", interrupted)
    monkeypatch.setattr("fastgnb._input.targets.PART_VALUES", 1)
    X, model = connection.sql("select range a, range % 2 y from range(2100000)"), GaussianNB()
    try:
        assert model.fit(X, "y").class_count_.sum() == 2_100_000
    except (ValueError, duckdb.Error) as error:
        assert "before its last row" in str(error) or "open result" in str(error)
        assert not hasattr(model, "classes_")


def misaligned(table):
    """The same values one byte further on, as they may arrive from a network."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return pa.ipc.open_stream(pa.py_buffer(b"\0" + sink.getvalue().to_pybytes())[1:]).read_all()


def test_misaligned_buffers():
    numbers, text = np.arange(40) % 7 - 3, ["a", "rather longer than a view"] * 20
    arrays = [pa.array(numbers.astype(kind)) for kind in ("f8", "f4", "f2", "i8", "i4", "i2")]
    arrays += [pa.array(numbers).cast(pa.decimal128(30, 2))]
    arrays += [pa.array(text, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())]
    names, y = [f"x{j}" for j in range(len(arrays))], np.arange(40) % 3
    clean = pa.table(arrays, names)
    moved = misaligned(clean)
    assert moved["x0"].chunk(0).buffers()[1].address % 2 == 1
    expected = MixedNB().fit(clean, y).predict_joint_log_proba(clean)
    assert_array_equal(MixedNB().fit(moved, y).predict_joint_log_proba(moved), expected)


NUMBER_TYPES = ["f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]


@pytest.mark.parametrize("hold", [pa.table, pa.record_batch])
@pytest.mark.parametrize("first", NUMBER_TYPES)
def test_short_wide_tables_of_any_two_types(hold, first):
    def extremes(kind):
        limits = np.iinfo(kind) if kind[0] in "iu" else None
        return np.array([1, 1, *((limits.min, limits.max) if limits else (0, 0.1))], kind)

    for second in NUMBER_TYPES:
        values = [extremes(kind) for kind in [first, second] * 10]
        for has_null in (False, True):
            is_null = has_null & (np.arange(4) == 1)
            X = hold({f"x{j}": pa.array(v, mask=is_null) for j, v in enumerate(values)})[1:]
            expected = np.column_stack([v.astype(float) for v in values])[1:]
            expected[0] = np.nan if has_null else 1
            model = GaussianNB(missing="ignore").fit(X, [0, 0, 1])
            assert_same_statistics(model, GaussianNB(missing="ignore").fit(expected, [0, 0, 1]))
            assert (model.predict_proba(X).dtype == np.float32) == (first == second == "f4")


def test_duckdb_unsigned_integers_of_128_bits():
    duckdb = pytest.importorskip("duckdb")
    values = [0, 2**63, 2**127, 2**128 - 1]
    rows = ", ".join(f"('{value}'::uhugeint, -1::hugeint)" for value in values)
    connection = duckdb.connect()  # older versions close one that only a relation holds
    relation = connection.sql(f"select * from (values {rows}) t(a, b)")
    if not pa.types.is_decimal(pa.table(relation.project("a")).field("a").type):
        pytest.skip("needs a newer DuckDB")
    model = GaussianNB().fit(relation.project("*, a y"), "y")
    assert model.classes_.tolist() == values
    assert model.theta_.tolist() == [[float(value), -1] for value in values]
    assert MixedNB(categorical_features=["a"]).fit(relation, "b").categories_[0].tolist() == values


@pytest.mark.parametrize("through", ["pyarrow", "nanoarrow", "duckdb"])
def test_ctrl_c_inside_a_stream(through):
    def stream():
        def batches():
            yield pa.record_batch({"a": D[:, 0], "y": D_LABELS})
            raise KeyboardInterrupt

        schema = pa.schema({"a": pa.float64(), "y": pa.int64()})
        reader = pa.RecordBatchReader.from_batches(schema, batches())
        library = pytest.importorskip(through)
        if through == "duckdb":
            return library.from_arrow(reader)
        return library.ArrayStream(reader) if through == "nanoarrow" else reader

    model = MixedNB().fit(pa.table({"a": D[:, 0]}), D_LABELS)
    for call in (model.predict, lambda X: model.fit(X, "y"), lambda X: model.score(X, "y")):
        with pytest.raises(KeyboardInterrupt):
            call(stream())


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_ctrl_c_inside_a_query():
    connection = pytest.importorskip("duckdb").connect()
    slow = connection.sql("select sum(range)::double a, 0 y from range(300000000)")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            GaussianNB().fit(slow, "y")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("hold", [lambda table: table, pa.Table.to_reader, pa.Table.to_pandas])
def test_columns_in_chunks_of_their_own(hold):
    rng, n = np.random.default_rng(0), 200_000
    codes, is_null = rng.integers(40, size=n), rng.random(n) < 0.01
    text = pa.array(np.array([f"level {'x' * i}" for i in range(40)])[codes], mask=is_null)
    columns = [text, text.cast(pa.large_string()), text, pa.array(codes), pa.array(codes > 9)]
    columns += [pa.array(codes / 4, mask=is_null), pa.array(codes.astype(np.int8)), pa.array(codes)]

    def chunked(j):
        cuts = [0, *np.sort(rng.integers(n, size=150)), n]
        pieces = [columns[j][a:b] for a, b in itertools.pairwise(cuts)]
        return pa.chunked_array([each.dictionary_encode() for each in pieces] if j == 2 else pieces)

    names, y = list("abcdefgh"), rng.integers(3, size=n)
    whole, pieces = pa.table(columns, names), pa.table(list(map(chunked, range(8))), names)
    expected = MixedNB(categorical_features=["d"]).fit(whole, y)
    model = MixedNB(categorical_features=["d"]).fit(hold(pieces), pa.chunked_array([y[:9], y[9:]]))
    assert_same_statistics(model, expected)
    for found, counts in zip(model.category_count_, expected.category_count_, strict=True):
        assert_array_equal(found, counts)
    assert_allclose(expected.predict_proba(hold(pieces)), expected.predict_proba(whole), rtol=1e-12)
