"""A level does not depend on its container, its batch, the batch's size or its neighbours."""

import collections
import datetime
import io
import itertools
import pickle
import warnings
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastgnb
from fastgnb import GaussianNB, MixedNB

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

pytestmark = pytest.mark.filterwarnings("error")
Row = collections.namedtuple("Row", "c")


def listed():
    return MixedNB(categorical_features=["c"], level_smoothing="laplace")


def dicts(values):
    return [{"c": value} for value in values]


def pickled(model):
    return pickle.loads(pickle.dumps(model))


def saved(model):
    model.save(file := io.BytesIO())
    return fastgnb.load(io.BytesIO(file.getvalue()))


def in_arrow(kind, encode=lambda array: array):
    def hold(values):
        pieces = [encode(pa.array(values[i : i + 7], kind)) for i in range(0, len(values), 7)]
        return pa.table({"c": pa.chunked_array(pieces)})

    return hold


def in_pandas(dtype=None):
    return lambda values: pd.DataFrame({"c": pd.Series(values, dtype=dtype)})


def in_polars(dtype):
    return lambda values: pl.DataFrame({"c": pl.Series(values, dtype=dtype)})


def in_csv(read_csv):
    def hold(values):
        lines = ["c,other", *(f"{'' if value is None else value},0" for value in values)]
        return read_csv(io.BytesIO("\n".join(lines).encode()))[["c"]]

    return hold


ANY = [dicts, lambda values: list(map(Row, values)), in_pandas(object), in_polars(pl.Object)]
CSV = [in_csv(pd.read_csv), in_csv(pl.read_csv)]
CATEGORY = in_pandas("category")
# Each column's distinct values, and the containers that can hold them.
COLUMNS = {
    "text": (
        ["a", "b", "\u00e9", "rather longer than a view"],
        [*CSV, CATEGORY, in_pandas("string"), in_polars(pl.String), in_polars(pl.Categorical),
         in_arrow(pa.string()), in_arrow(pa.string_view()),
         in_arrow(pa.string(), pa.Array.dictionary_encode)],
    ),
    "integers": (
        [-3, 0, 7, 3205],
        [*CSV, CATEGORY, in_pandas("float64"), in_pandas("Int16"), in_polars(pl.Int64),
         in_arrow(pa.int32()), in_arrow(pa.float32()), in_arrow(pa.decimal128(38, 18)),
         in_arrow(pa.decimal256(76, 40)), in_arrow(pa.int64(), pa.Array.dictionary_encode)],
    ),
    "long integers": (
        [2**60, 2**60 + 1, -1],
        [in_pandas("Int64"), in_polars(pl.Int64), in_arrow(pa.int64()),
         in_arrow(pa.decimal128(38, 10))],
    ),
    "booleans": (
        [False, True],
        [*CSV, CATEGORY, in_pandas("boolean"), in_polars(pl.Boolean), in_arrow(pa.bool_())],
    ),
    "decimals": (
        [Decimal("0.1"), Decimal("0.100000000000000001"), Decimal("3205.7"), Decimal(7)],
        [CATEGORY, in_polars(pl.Decimal(38, 18)), in_arrow(pa.decimal128(38, 18))],
    ),
    "intervals": (
        list(pd.IntervalIndex.from_breaks([0, 40, 99, 200])),
        [CATEGORY, in_pandas(), lambda values: dicts(np.asarray(CATEGORY(values).c))],
    ),
    "durations": (
        [datetime.timedelta(days=1), datetime.timedelta(milliseconds=1100)],
        [CATEGORY, in_pandas("m8[ms]"), in_pandas("m8[ns]"), in_polars(pl.Duration("us")),
         in_arrow(pa.duration("ms")), in_arrow(pa.duration("ns"))],
    ),
    # A batch without the last value is read as numbers.
    "codes": (["2", "4", "-1", "5more"], CSV),
    "prices": (["2.5", "0.1", "free"], CSV),
    "numbers and text": ([2, 0.5, "07", "5more"], []),
}  # fmt: skip


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("kind", COLUMNS)
def test_any_container_and_split_gives_the_same_levels(kind, has_gaps):
    distinct, containers = COLUMNS[kind]
    rng, containers = np.random.default_rng(0), ANY + containers
    codes = rng.integers(-has_gaps, len(distinct), 150)
    values, y = [None if code < 0 else distinct[code] for code in codes], rng.integers(2, size=150)
    # Laplace's formula, from the codes alone.
    counts = np.array([np.bincount(codes[(y == k) & (codes >= 0)]) for k in (0, 1)]) + 1
    shares = np.append(counts / counts.sum(axis=1, keepdims=True), [[1], [1]], axis=1)
    joint = shares[:, codes].T * np.bincount(y)
    expected = joint / joint.sum(axis=1, keepdims=True)
    levels = listed().fit(dicts(values), y).categories_[0].tolist()
    assert len(levels) == len(distinct)

    def pieces():
        cuts = np.cumsum(rng.choice([1, 2, 5, 13, 70], 150))
        return [slice(a, b) for a, b in zip([0, *cuts], cuts, strict=False) if a < 150]

    def any_container(part):
        return containers[rng.integers(len(containers))](part)

    for hold in [*containers, any_container, any_container]:
        batches = [(hold(values[rows]), y[rows]) for rows in pieces()]
        first, *others = (listed().partial_fit(*batch, [0, 1]) for batch in batches)
        order = rng.permutation(150)
        for model in (
            listed().fit(hold(values), y),
            saved(listed().fit(hold([values[i] for i in order]), y[order])),
            listed().fit_batches(batches),
            pickled(first.merge(*others)),
        ):
            assert model.categories_[0].tolist() == levels
            found = [model.predict_proba(any_container(values[rows])) for rows in pieces()]
            assert_allclose(np.concatenate(found), expected, rtol=1e-12)
        alone = [list(model.predict_proba_one(hold([value])).values()) for value in values[:8]]
        assert_allclose(alone, expected[:8], rtol=1e-12)


def assert_matches(model, values):
    """Each of two levels came 50 times, in a class of its own."""
    assert_allclose(model.predict_proba(values), [[51 / 52, 1 / 52], [1 / 52, 51 / 52]])


@pytest.mark.parametrize("edges", [[0, 40, 99], [0, 40.5, 99], [-np.inf, 40, np.inf]])
@pytest.mark.parametrize("n_gaps", [1, 100])
def test_a_gap_renames_no_interval(edges, n_gaps):
    def cut(ages):
        return pd.DataFrame({"age": pd.cut(ages, edges)})

    model = MixedNB().fit(cut([20, 60] * 50), [0, 1] * 50)
    assert_allclose(model.predict_proba(cut([60] + [np.nan] * n_gaps))[0], [1 / 52, 51 / 52])
    assert_matches(model, cut([20, 60]).astype(str))


SPELLINGS = [
    (["1", "2"], ["1.0", "2.0"]),
    (["1.0", "2.0"], [1, 2]),
    (["-1234", "2.5"], [-1234, 2.5]),
    (["1", "0"], [True, False]),
    (["(0.0, 40.0]", "(40.0, 99.0]"], [pd.Interval(0, 40), pd.Interval(40, 99)]),
    (["\U0001f600", "a"], ["\ud83d\ude00", "a"]),
    ([0.00098, 12345.67], list(np.array([0.00098, 12345.67], np.float32))),
    (["0.1", "0.7"], np.array([0.1, 0.7], np.float32).tolist()),
    ([Decimal("2.50"), Decimal("0.1")], [2.5, 0.1]),
]


@pytest.mark.parametrize(("one", "other"), [*SPELLINGS, *(pair[::-1] for pair in SPELLINGS)])
def test_two_spellings_of_a_value_are_one_level(one, other, tmp_path):
    assert_matches(listed().fit(dicts(one * 50), [0, 1] * 50), dicts(other))
    by_rows = listed()
    for i, row in enumerate(dicts(one * 25 + other * 25)):
        by_rows.learn_one(row, i % 2)
    for model in (by_rows, listed().fit(dicts(one * 25 + other * 25), [0, 1] * 50)):
        model.save(tmp_path / "model.json")
        for each in (model, fastgnb.load(tmp_path / "model.json")):
            assert len(each.categories_[0]) == 2
            assert_matches(each, dicts(one))
            assert_matches(each, dicts(other))


@pytest.mark.parametrize(
    "values",
    [["7", "07"], ["1.1", "1.10"], ["1000", "1e3"], ["1", "True"], [0.5, 0.5 + 1e-12],
     [0.1, 0.1 + 1e-12], [2**24, 2**24 + 1], [1, 1 + 1e-12]],
)  # fmt: skip
def test_near_values_stay_apart(values):
    assert_matches(listed().fit(dicts(values * 50), [0, 1] * 50), dicts(values))


@pytest.mark.parametrize("seed", range(10))
def test_spellings_in_any_order_give_the_same_counts(seed):
    groups = [
        [7, 7.0, "7", "7.0", Decimal("7.00")],
        [1, True, "1"],
        [0.1, "0.1", np.float32(0.1), Decimal("0.1")],
        [0.1 + 1e-12],
        ["08"],
        ["008"],
        ["(0, 4]", "(0.0, 4.0]", pd.Interval(0.0, 4.0)],
    ]
    pairs = [(value, k) for k, group in enumerate(groups) for value in group]
    order = np.random.default_rng(seed).permutation(len(pairs))
    rows, y = dicts([pairs[i][0] for i in order]), [pairs[i][1] for i in order]
    by_rows = listed().set_params(alpha=0.01)
    for i, (row, label) in enumerate(zip(rows, y, strict=True)):
        by_rows.learn_one(row, label)
        by_rows = saved(by_rows) if i % 2 else pickled(by_rows)
    for model in (listed().set_params(alpha=0.01).fit(rows, y), by_rows):
        counts = model.category_count_[0]
        assert_array_equal(counts[:, counts.argmax(axis=1)], np.diag(list(map(len, groups))))
        assert counts.shape == (len(groups), len(groups))
        assert model.predict(rows).tolist() == y


@pytest.mark.parametrize(
    "values", [["07", 7], ["07", "007", 7], ["2.50", 2.5], ["1e3", 1000], ["true", True, "maybe"]]
)
def test_a_number_beside_text_that_parses_as_it_is_refused(values):
    message = "'c' has had .* may be the same value read in another way"
    for order in itertools.permutations(values):
        rows, model = dicts(order), listed()
        with pytest.raises(ValueError, match=message):
            listed().fit(rows, range(len(rows)))
        with pytest.raises(ValueError, match=message):
            [model.learn_one(row, 0) for row in rows]
    text, number = values[0], next(value for value in values if not isinstance(value, str))
    for known, asked in [(text, number), (number, text)]:
        model = listed().fit(dicts([known, "other"]), [0, 1])
        for each in (model, pickled(model), saved(model)):
            with pytest.raises(ValueError, match=message):
                each.predict(dicts([asked]))


def test_a_number_is_its_plain_text_beside_other_spellings():
    assert_matches(listed().fit(dicts(["07", "7"] * 50), [0, 1] * 50), dicts(["07", 7]))


@pytest.mark.parametrize("later", ["7", "07", 7, "5+"])
def test_a_predictor_stays_frozen(later):
    model = listed().fit(dicts([1, 2]), [0, 1])
    predictor = model.predictor()
    model.learn_one({"c": later}, 1)
    assert predictor.categories_[0].tolist() == [1, 2]
    encoded = [predictor.encode({"c": value})[0] for value in (2, "2", 7, "7", "07", "5+")]
    assert encoded == [2, 2, -1, -1, -1, -1]


def test_a_long_decimal_finds_the_float_that_was_stored_for_it():
    model = listed().fit(dicts([1 / 3, 2 / 3] * 50), [0, 1] * 50)
    assert_matches(model, dicts([Decimal(1) / 3, Decimal(2) / 3]))


def test_long_floats_in_another_precision_warn():
    values = np.arange(1, 11) / 11
    model = listed().fit(dicts(values), [0, 1] * 5)
    with pytest.warns(UserWarning, match="'c' has none of the levels of training"):
        model.predict(dicts(values.astype(np.float32)))


@pytest.mark.parametrize("values", [[1, 2, "5+"], ["5+", 2.0, 1]])
def test_numbers_among_text_are_text(values):
    assert listed().fit(dicts(values), [0, 0, 1]).categories_[0].tolist() == ["1", "2", "5+"]


@pytest.mark.parametrize("hold", [dicts, in_pandas()])
def test_a_column_of_only_unseen_levels_warns(hold):
    model = listed().fit(hold(["red", "green"] * 50), [0, 1] * 50)
    with pytest.warns(UserWarning, match="'c' has none of the levels of training.* has 0"):
        assert_allclose(model.predict_proba(hold([0, 1] * 5)), 0.5)
    model.predict(hold(["blue", "pink"] * 5 + ["red"]))


def test_stored_levels_that_would_now_be_one_stay_apart():
    model, file = MixedNB().fit(dicts(["1", "1.5"] * 50), [0, 1] * 50), io.BytesIO()
    model.save(file)
    loaded = fastgnb.load(io.BytesIO(file.getvalue().replace(b'"1.5"', b'"1.0"')))
    assert_matches(loaded, dicts(["1", "1.0"]))
    loaded.learn_one({"c": "1"}, 2)  # a new class makes a copy
    assert saved(loaded).category_count_[0].tolist() == [[50, 0], [0, 50], [1, 0]]


@pytest.mark.parametrize("spell", ["{} bed", "{}", "2020-01-{:02}"])
@pytest.mark.parametrize("size", [1, 7, 22])
def test_what_one_fit_accepts_rows_and_batches_do_too(spell, size):
    rows = dicts([spell.format(i + 1) for i in range(22)] + [f"word{i}" for i in range(40)]) * 3
    y = np.arange(len(rows)) % 2
    whole, model = MixedNB().fit(rows, y), MixedNB()
    batches = [(rows[i : i + size], y[i : i + size]) for i in range(0, len(rows), size)]
    with warnings.catch_warnings(action="ignore"):
        for X, labels in batches:
            model.learn_one(X[0], labels[0]) if size == 1 else model.partial_fit(X, labels, [0, 1])
        for each in (model, MixedNB().fit_batches(batches)):
            assert_allclose(each.predict_proba(rows), whole.predict_proba(rows))


def test_durations_are_seconds():
    seconds = [1.5, 86400, None, 60, 7200.25, 3]
    values = [each and datetime.timedelta(seconds=each) for each in seconds]
    y, containers = [0, 1] * 3, ANY + COLUMNS["durations"][1][1:]
    expected = MixedNB().fit(dicts(seconds), y)
    containers.append(lambda v: np.array([(each,) for each in v], [("c", "m8[us]")]))
    for hold in containers:
        model = MixedNB().fit(hold(values), y)
        assert_array_equal(model.theta_, expected.theta_)
        assert_allclose(model.predict_proba(hold(values)), expected.predict_proba(dicts(seconds)))
        assert model.predict_proba_one({"c": np.timedelta64(1, "m")}) == pytest.approx(
            expected.predict_proba_one({"c": 60})
        )
        with pytest.raises(ValueError, match=r"date.* in column 'c'"):
            GaussianNB(missing="ignore").fit(hold(values), y)
    with pytest.raises(ValueError, match="dates or times in column 0"):
        MixedNB().fit(np.array([[1], [2]], "m8[M]"), [0, 1])


def test_intervals_of_duckdb_are_seconds():
    connection = pytest.importorskip("duckdb").connect()
    rows = connection.sql(
        "select to_days(i::int) + to_milliseconds(1500) c, i y from range(2) t(i)"
    )
    assert MixedNB().fit(rows, "y").theta_.tolist() == [[1.5], [86401.5]]
