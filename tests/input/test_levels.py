"""Which columns are categorical, and what counts as one level."""

import datetime
import decimal
import enum
import io
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastgnb
from fastgnb import MixedNB

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

COLOURS, Y = list("rrrggb"), list("AAAABB")
# For r, g, b and an unseen level. A class's count gains twice its share of the rows.
P_A = [(3 + 4 / 3) / 5, (1 + 4 / 3) / 4, (0 + 4 / 3) / 3, 2 / 3]


def in_chunks(values, convert):
    return pa.table({"c": pa.chunked_array([convert(values[:2]), convert(values[2:])])})


def backwards_categorical(values):
    categories = ["unused", *sorted({v for v in values if v is not None}, reverse=True)]
    return pd.DataFrame({"c": pd.Categorical(values, categories)})


def as_enum(values):
    return pl.DataFrame({"c": values}, {"c": pl.Enum(sorted({*values, "unused"} - {None}))})


TEXT_COLUMNS = {
    "lists": lambda v: [[each] for each in v],
    "dicts": lambda v: [{"c": each} for each in v],
    "objects": lambda v: np.array(v, object)[:, None],
    "strings": lambda v: np.array([each or "" for each in v])[:, None],
    "bytes": lambda v: np.array([(each or "").encode() for each in v])[:, None],
    "structured": lambda v: np.array([(each,) for each in v], [("c", object)]),
    "pandas": lambda v: pd.DataFrame({"c": v}),
    "pandas objects": lambda v: pd.DataFrame({"c": v}, dtype=object),
    "pandas strings": lambda v: pd.DataFrame({"c": v}, dtype="string[python]"),
    "pandas categorical": backwards_categorical,
    "polars": lambda v: pl.DataFrame({"c": v}, {"c": pl.String}),
    "polars categorical": lambda v: pl.DataFrame({"c": v}, {"c": pl.Categorical}),
    "polars enum": as_enum,
    "polars objects": lambda v: pl.DataFrame({"c": pl.Series(v, dtype=pl.Object)}),
    "string": lambda v: in_chunks(v, lambda part: pa.array(part, pa.string())),
    "large_string": lambda v: in_chunks(v, lambda part: pa.array(part, pa.large_string())),
    "string_view": lambda v: in_chunks(v, lambda part: pa.array(part, pa.string_view())),
    "dictionary": lambda v: in_chunks(v, lambda p: pa.array(p, pa.string()).dictionary_encode()),
    "sliced": lambda v: pa.table({"c": ["cut", None, "off", *v, "cut"]})[3:-1],
    "stream": lambda v: pa.table({"c": pa.array(v, pa.string())}).to_reader(4),
}


def counts_by_level(model):
    return dict(
        zip(model.categories_[0].tolist(), model.category_count_[0].T.tolist(), strict=True)
    )


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("container", TEXT_COLUMNS)
def test_levels_match_by_value(container):
    hold = TEXT_COLUMNS[container]
    model = MixedNB().fit(hold(["r", " r", "r\t", "g", "g", "b"]), Y)
    for query in (hold, TEXT_COLUMNS["pandas categorical"], TEXT_COLUMNS["lists"]):
        found = model.predict_proba(query(["r", "g ", "b", "new", None, " "]))
        assert_allclose(found[:, 0], P_A + P_A[-1:] * 2, atol=1e-6)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("container", TEXT_COLUMNS)
@given(st.lists(st.none() | st.text("ab é€", max_size=40), min_size=2, max_size=12))
def test_any_text_is_counted(container, values):
    values = ["a", *values]
    model = MixedNB().fit(TEXT_COLUMNS[container](values), np.zeros(len(values), int))
    levels = [value.strip() for value in values if value and value.strip()]
    assert counts_by_level(model) == {level: [levels.count(level)] for level in levels}


@pytest.mark.parametrize("container", ["objects", "strings", "polars", "string", "dictionary"])
def test_long_columns_of_nearly_equal_text(container):
    rng = np.random.default_rng(0)
    levels = ["a" * i + "b" + "a" * (size - i - 1) for size in range(1, 42) for i in range(size)]
    codes, y = rng.zipf(1.3, 150_000) % len(levels), rng.integers(2, size=150_000)
    # Each row gets a string of its own.
    X = TEXT_COLUMNS[container](np.array(levels)[codes].tolist())
    expected = {levels[c]: np.bincount(y[codes == c], minlength=2).tolist() for c in set(codes)}
    results = []
    for n_threads in (1, 3):
        fastgnb.set_num_threads(n_threads)
        model = MixedNB().fit(X, y)
        assert counts_by_level(model) == expected
        results.append(model.predict_proba(X))
    assert_array_equal(*results)


def test_accents_in_either_unicode_form():
    model = MixedNB().fit([["\u00e9"], ["e\u0301"], ["e"]], [0, 0, 1])
    assert counts_by_level(model) == {"\u00e9": [2, 0], "e": [0, 1]}


class Colour(enum.Enum):
    r, g, b = "r", "g", "b"


@pytest.mark.parametrize(
    "levels",
    [
        [10, 20, 10**9],
        [10.0, 20.0, 0.5],
        [2**60, 2**60 + 1, -1],
        list(np.array([1, 2, 3], np.uint8)),
        [decimal.Decimal(1), decimal.Decimal("2.0"), decimal.Decimal("2.5")],
        list(Colour),
        list(pd.interval_range(0, 3)),
    ],
)
def test_levels_that_are_no_text(levels):
    rows = [[levels["rgb".index(colour)]] for colour in COLOURS]
    model = pickle.loads(pickle.dumps(MixedNB(categorical_features=[0]).fit(rows, Y)))
    query = [[level] for level in [*levels, None]]
    assert_allclose(model.predict_proba(query)[:, 0], P_A, atol=1e-6)
    assert_allclose([model.predict_proba_one(row)["A"] for row in query], P_A, atol=1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_gap_that_turns_integers_into_floats(frame):
    model = MixedNB(categorical_features=["c"]).fit(frame({"c": [10, 10, 10, 20, 20, 30]}), Y)
    assert_allclose(
        model.predict_proba(frame({"c": [10, 20, 30.0, np.nan][::-1]}))[::-1, 0], P_A, atol=1e-6
    )


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
def test_kinds_of_a_csv_file(read_csv):
    first = read_csv(
        io.BytesIO(b"n,text,flag,late,later\n1,a,True,,\n2,,,,\n4,b,False,,\n7,b,True,,\n")
    )
    second = read_csv(io.BytesIO(b"n,text,flag,late,later\n,,,x,1.5\n,,,y,2.5\n"))
    model = MixedNB().fit(first, [0, 0, 1, 1]).partial_fit(second, [0, 1])
    assert model.is_categorical_.tolist() == [False, True, True, True, False]
    assert [set(each) for each in model.categories_] == [{"a", "b"}, {True, False}, {"x", "y"}]
    assert_array_equal(model.theta_, [[1.5, 1.5], [5.5, 2.5]])


@pytest.mark.parametrize("container", ["dicts", "pandas", "polars", "string"])
def test_a_column_keeps_its_kind(container):
    text, numbers = TEXT_COLUMNS[container](COLOURS), pd.DataFrame({"c": [1, 2, 3, 4, 5, 7]})
    for first, second in ((text, numbers), (numbers, text)):
        model = MixedNB().fit(first, Y)
        with pytest.raises(ValueError, match=r"text.*'c'|'c'.*text"):
            model.predict(second)
        with pytest.raises(ValueError, match=r"text.*'c'|'c'.*text"):
            model.partial_fit(second, Y)
        assert_array_equal(model.class_count_, [4, 2])


def test_booleans_in_lists():
    model = MixedNB().fit([[True, 1.5, True], [None, 2, 2], [False, 4, 3]], [0, 0, 1])
    assert model.is_categorical_.tolist() == [True, False, False]


@pytest.mark.parametrize("values", [[1, 2, "?", 4], ["?", 1, 2, 4]])
def test_objects_of_both_kinds(values):
    with pytest.raises(ValueError, match=r"'\?'.*'c'|'c'.*'\?'"):
        MixedNB().fit(pd.DataFrame({"c": values}), [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"{i},5" for i in range(30)], "'0,5' is not"),
        ([f"{i} 200" for i in range(30)], "'0 200' is not"),
        ([f"{i}%" for i in range(30)], "'0%' is not"),
        ([f"${i}.00" for i in range(30)], r"'\$0.00' is not"),
        ([f"{i}.5 mm" for i in range(30)], "'0.5 mm' is not"),
        ([*map(str, range(29)), "?"], r"'\?' is not"),
        ([f"{i}.5" for i in range(30)], "Convert it to numbers"),
        ([f"2020-01-{i + 1:02}" for i in range(30)], "dates or times as text"),
        ([f"{i + 1:02}.01.2020" for i in range(30)], "dates or times as text"),
        ([f"1/{i + 1}/2020 10:30 PM" for i in range(30)], "dates or times as text"),
    ],
)
def test_numbers_and_dates_read_as_text(values, message):
    X, y = pd.DataFrame({"c": values * 5}), np.arange(150) % 2
    with pytest.raises(ValueError, match=f"Column 'c'.*{message}"):
        MixedNB().fit(X, y)
    with pytest.raises(ValueError, match=f"Column 'c'.*{message}"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        MixedNB().fit_batches((X[i : i + 7], y[i : i + 7]) for i in range(0, 150, 7))
    # A stream may yet bring other levels.
    with pytest.warns(UserWarning, match="Column 'c' (is text that|has dates)") as caught:
        model = MixedNB()
        for row, label in zip(X.to_dict("records"), y, strict=True):
            model.learn_one(row, label)
    assert len(caught) == 1
    assert len(MixedNB(categorical_features=["c"]).fit(X, y).categories_[0]) == 30
    assert len(MixedNB().fit(X.astype("category"), y).categories_[0]) == 30


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "levels", [["2", "3", "4", "5more"], [f"{i}-{i + 9}" for i in range(0, 300, 10)]]
)
def test_levels_with_digits(levels):
    model = MixedNB().fit([[level] for level in levels * 10], np.arange(10 * len(levels)) % 2)
    assert set(model.categories_[0]) == set(levels)


@pytest.mark.parametrize(
    "spellings", [("red", "Red"), ("Red", "red"), ("Red", "RED"), ("red", "red.")]
)
def test_nearly_equal_spellings_warn_once(spellings):
    rows = [[spellings[0]]] * 3 + [[spellings[1]]] * 3
    with pytest.warns(UserWarning, match="{!r} and {!r}".format(*spellings)) as caught:
        model = MixedNB().fit(rows[:3], [0, 1, 1]).partial_fit(rows, [0, 1] * 3)
        model.partial_fit(rows, [0, 1] * 3)
    assert len(caught) == 1
    assert set(model.categories_[0]) == set(spellings)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("listed", [None, ["day"]])
def test_dates_are_refused_unless_ignored(frame, listed):
    X = frame({"c": COLOURS, "day": [datetime.date(2020, 1, 1)] * 6})
    with pytest.raises(ValueError, match=r"date.* in column 'day'"):
        MixedNB(categorical_features=listed).fit(X, Y)
    assert_allclose(MixedNB().fit(frame({"c": COLOURS}), Y).predict_proba(X)[0, 0], P_A[0], 1e-6)


@pytest.mark.parametrize(
    ("listed", "message"), [(["d"], "no column of that name"), ([1], "has 1 features")]
)
def test_unknown_categorical_features(listed, message):
    with pytest.raises(ValueError, match=message):
        MixedNB(categorical_features=listed).fit(pd.DataFrame({"c": COLOURS}), Y)


def test_sparse_input_has_no_levels():
    X = pytest.importorskip("scipy.sparse").csr_array(np.arange(6.0)[:, None])
    assert_array_equal(MixedNB().fit(X, Y).theta_, [[1.5], [4.5]])
    with pytest.raises(ValueError, match="Sparse X"):
        MixedNB(categorical_features=[0]).fit(X, Y)


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
def test_the_index_in_a_csv_file_is_no_feature(read_csv):
    with pytest.raises(ValueError, match="row index that pandas saved"):
        MixedNB().fit(read_csv(io.BytesIO(pd.DataFrame({"c": COLOURS}).to_csv().encode())), Y)


def test_the_limit_on_levels(monkeypatch):
    monkeypatch.setattr("fastgnb._core.values.MOST_LEVELS", 3)
    model = MixedNB().fit([[colour] for colour in COLOURS], Y)
    for rows in ([["a"], ["b"]], [["a"], ["b"], ["c"], ["d"]]):
        with pytest.raises(ValueError, match="Column 0 has more than the limit of 3 levels"):
            model.partial_fit(rows, ["A"] * len(rows))
    assert set(model.categories_[0]) == set("rgb")


@pytest.mark.parametrize("gap", [str(np.nan), str(pd.NA), str(pd.NaT), " NaN "])
@pytest.mark.parametrize(
    "hold",
    [
        lambda values: np.array(values)[:, None],
        lambda values: np.array(values, "S")[:, None],
        lambda values: [[value] for value in values],
        lambda values: pd.DataFrame({0: pd.Categorical(values)}),
        lambda values: pa.table({"colour": values}),
    ],
)
def test_a_gap_that_was_turned_into_text(gap, hold):
    X = hold([gap, *COLOURS[1:]])
    model = MixedNB().fit(X, Y)
    assert model.categories_[0].tolist() == ["b", "g", "r"]
    # P(r | A) = (2 + 6/5) / (3 + 18/5) = 16/33, and P(r | B) = (4/5) / (2 + 12/5) = 6/33.
    assert_allclose(model.predict_proba(hold(["r", gap]))[:, 0], [16 / 19, 2 / 3])
    assert model.learn_one([gap], "B").categories_[0].tolist() == ["b", "g", "r"]
    assert not model.explain([gap]).unseen.any()
    with pytest.raises(ValueError, match="missing value"):
        MixedNB(missing="raise").fit(X, Y)


def test_such_a_gap_among_numbers_and_words_that_are_no_gaps():
    rows = [["nan", "None"], [1.0, "NA"], [3.0, "Nan"], [8.0, "null"]]
    model = MixedNB().fit(rows, [0, 0, 0, 1])
    assert model.theta_.tolist() == [[2], [8]]
    assert model.categories_[0].tolist() == ["NA", "Nan", "None", "null"]


def test_a_stored_level_that_is_a_gap_is_refused():
    model, file = MixedNB().fit([[colour] for colour in ["nam", *COLOURS[1:]]], Y), io.BytesIO()
    model.save(file)
    with pytest.raises(ValueError, match="level"):
        fastgnb.load(io.BytesIO(file.getvalue().replace(b'"nam"', b'"nan"')))


@pytest.mark.parametrize(
    "labels", [("late", "Late"), ("late", "late."), ("late", " LATE"), ("straße", "STRASSE")]
)
def test_nearly_equal_labels_warn(labels):
    X = [[0], [1]]
    for learn in (
        lambda model: model.fit(X, labels),
        lambda model: model.partial_fit(X, labels, labels),
        lambda model: model.learn_one([0], labels[0]).learn_one([1], labels[1]),
    ):
        with pytest.warns(UserWarning, match="y has the labels .* stay two classes") as caught:
            assert len(learn(MixedNB()).classes_) == 2
        assert len(caught) == 1


@pytest.mark.parametrize(
    ("known", "asked"),
    [
        ("blue", "Blue"),
        ("Blue", "blue"),
        ("Blue", " BLUE."),
        ("é", "É"),
        (1 / 3, np.float32(1 / 3)),
    ],
)
def test_a_query_that_nearly_has_a_level_warns(known, asked):
    other = "red" if isinstance(known, str) else 0.5
    model = MixedNB(categorical_features=["c"]).fit([{"c": other}], [0])
    model.predict_one({"c": asked})
    model.learn_one({"c": known}, 1)
    rows = [{"c": asked}, {"c": other}]
    for ask in (
        lambda: model.predict_proba(rows)[0],
        lambda: model.predict_proba(pd.DataFrame(rows))[0],
        lambda: model.predict_proba(pl.DataFrame(rows))[0],
        lambda: list(model.predict_proba_one(rows[0]).values()),
    ):
        with pytest.warns(UserWarning, match=f"'c' has .* where training had {known!r}"):
            assert_allclose(ask(), 0.5)


@pytest.mark.filterwarnings("error")
def test_other_unseen_levels_give_no_warning():
    model = MixedNB().fit([["Blue"], ["2.0"]], [0, 1])
    assert_allclose(model.predict_proba([["Blues"], ["."], ["3"]]), 0.5)
