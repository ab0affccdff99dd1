"""Whatever carries feature names is matched by them, or refused."""

import collections
import contextlib
import dataclasses
import decimal
import gc
import types
import warnings
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_same_statistics

from fastgnb import GaussianNB, MixedNB

F = [{"a": 0, "b": 8}, {"a": 1, "b": 9}, {"a": 8, "b": 0}, {"a": 9, "b": 1}]
F_ARRAY = np.array([list(row.values()) for row in F])
F_LABELS = ["lo", "lo", "hi", "hi"]


def query(values):
    return "select " + ", ".join(f":{name} {name}" for name in values)


def sqlite_row(values):
    sqlite3 = pytest.importorskip("sqlite3")
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    row = connection.execute(query(values), values).fetchone()
    connection.close()
    return row


def sqlalchemy_row(values):
    sqlalchemy = pytest.importorskip("sqlalchemy")
    engine = sqlalchemy.create_engine("sqlite://")
    with engine.connect() as connection:
        row = connection.execute(sqlalchemy.text(query(values)), values).one()
    engine.dispose()
    return row


def pydantic_model(values):
    fields = dict.fromkeys(values, (object, ...))
    return pytest.importorskip("pydantic").create_model("Event", **fields)(**values)


def pydantic_extras(values):
    config = {"extra": "allow"}
    return pytest.importorskip("pydantic").create_model("Event", __config__=config)(**values)


RECORDS = {
    "dict": dict,
    "mapping": types.MappingProxyType,
    "namespace": lambda v: types.SimpleNamespace(**v),
    "named tuple": lambda v: collections.namedtuple("Event", v)(**v),
    "dataclass": lambda v: dataclasses.make_dataclass("Event", v, slots=True)(**v),
    "attrs": lambda v: pytest.importorskip("attrs").make_class("Event", list(v))(**v),
    "msgspec": lambda v: pytest.importorskip("msgspec").defstruct("Event", v)(**v),
    "pydantic": pydantic_model,
    "pydantic extras": pydantic_extras,
    "sqlite3": sqlite_row,
    "SQLAlchemy": sqlalchemy_row,
    "NumPy": lambda v: np.array([tuple(v.values())], [(name, object) for name in v])[0],
    "pandas row": lambda v: pytest.importorskip("pandas").Series(v),
}
ONE_ROW_TABLES = {
    "pandas": lambda v: pytest.importorskip("pandas").DataFrame([v]),
    "polars": lambda v: pytest.importorskip("polars").DataFrame([v]),
    "stream": lambda v: pytest.importorskip("pyarrow").Table.from_pylist([v]).to_reader(),
}
ROWS = RECORDS | ONE_ROW_TABLES


@pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
@pytest.mark.parametrize("kind", ROWS)
def test_a_row_goes_by_name(estimator, kind):
    hold, model = ROWS[kind], estimator(missing="ignore").fit(F, F_LABELS)
    assert model.predict_one(hold({"b": 9, "a": 0})) == "lo"
    for values, plain in [
        ({"b": 4, "a": 5}, [5, 4]),
        ({"id": "x7", "b": 4, "a": 5}, [5, 4]),
        ({"b": 4.5}, [None, 4.5]),
    ]:
        assert model.predict_proba_one(hold(values)) == model.predict_proba_one(plain)
    for use in (model.predict_one, model.explain, lambda row: model.learn_one(row, "lo")):
        with pytest.raises(ValueError, match=r"unseen at fit time:\n- B\n.*missing:\n- b"):
            use(hold({"a": 0, "B": 9}))
    model.learn_one(hold({"b": 10, "id": 7, "a": 2}), "lo").learn_one(hold({"b": 3, "a": 5}), "new")
    assert_allclose(model.theta_, [[8.5, 0.5], [1, 9], [5, 3]])


@pytest.mark.parametrize("kind", ROWS)
def test_a_model_without_names_refuses_them(kind):
    model = GaussianNB().fit(F_ARRAY, F_LABELS)
    for use in (model.predict_one, lambda row: model.learn_one(row, "lo")):
        with pytest.raises(ValueError, match="fitted without feature names"):
            use(ROWS[kind]({"b": 9, "a": 0}))
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("kind", RECORDS)
def test_lists_of_records(kind):
    hold = RECORDS[kind]
    rows = [hold(F[0]), *(hold(dict(reversed(row.items()))) for row in F[1:])]
    model = GaussianNB().fit(rows, F_LABELS)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert_same_statistics(model, GaussianNB().fit(F_ARRAY, F_LABELS))
    assert model.predict([hold({"id": 1, "b": 9, "a": 0}), *rows]).tolist() == ["lo", *F_LABELS]
    with pytest.raises(ValueError, match="unseen at fit time:\n- c"):
        model.predict([*rows, hold({"a": 0, "c": 9})])
    with pytest.raises(ValueError, match=r"missing value.*column 'b', row 4"):
        model.predict([*rows, hold({"a": 0})])
    for mixed in ([*rows, [0, 9]], [[0, 9], *rows]):
        with pytest.raises(ValueError, match="Some rows of X carry feature names"):
            model.predict(mixed)


def test_a_first_fit_takes_all_names():
    rows = [{"b": 1}, {"a": 2, "b": 3}, {"c": "x", "a": 6}, {"a": 8, "b": 5}]
    model = MixedNB().fit(rows, D_LABELS)
    assert model.feature_names_in_.tolist() == ["b", "a", "c"]
    assert_array_equal(model.theta_, [[2, 2], [5, 7]])


def test_fields_that_repeat():
    sqlite3 = pytest.importorskip("sqlite3")
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    row = connection.execute("select 0 a, 9 b, 9 a").fetchone()
    connection.close()
    with pytest.raises(ValueError, match="more than one field named 'a'"):
        GaussianNB().fit(F, F_LABELS).predict_one(row)


def test_keys_from_zero_are_positions():
    model = GaussianNB().learn_one({1: 10, 0: 0}, "a").learn_one({1: 0, 0: 10}, "b")
    assert model.predict_one([0, 10]) == model.predict_one({1: 10, 0: 0}) == "a"
    merged = GaussianNB().fit(D, D_LABELS).learn_one({0: 1}, 0).merge(GaussianNB().fit(D, D_LABELS))
    assert_array_equal(merged.class_count_, [5, 4])
    with pytest.raises(ValueError, match="fitted without feature names"):
        model.predict_one({1: 0, 2: 10})


def test_integer_column_labels():
    frame = pytest.importorskip("pandas").DataFrame(F_ARRAY)
    for first, second in ((frame, frame[[1, 0]]), (frame[[1, 0]], frame)):
        with pytest.raises(ValueError, match="same order"):
            GaussianNB().fit(first, F_LABELS).predict(second)
        assert MixedNB().fit(first, F_LABELS).predict(second).tolist() == F_LABELS
        assert GaussianNB().fit(first, F_LABELS).predict_one(second.iloc[0]) == "lo"
        assert GaussianNB().fit(first, F_LABELS).predict_one(second.iloc[:1]) == "lo"


def test_labelled_arrays():
    xarray = pytest.importorskip("xarray")
    X = xarray.DataArray(F_ARRAY, dims=["row", "feature"], coords={"feature": ["a", "b"]})
    model = GaussianNB().fit(X, F_LABELS)
    assert model.predict_one(X[0, ::-1]) == "lo"
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[:, ::-1])


def test_targets_by_name():
    rows = [row | {"y": label, "w": 2} for row, label in zip(F, F_LABELS, strict=True)]
    model = GaussianNB().fit(rows, "y", "w")
    assert_same_statistics(model, GaussianNB().fit(F, F_LABELS, 2))
    assert list(rows[0]) == ["a", "b", "y", "w"]
    with pytest.raises(ValueError, match="X has no 'label'"):
        model.fit(rows, "label")
    with pytest.raises(ValueError, match="only if X is a frame"):
        model.fit(D, "y")


VALUES = st.sampled_from([
    None, np.nan, 1, 2.5, True, np.float32(3), np.uint8(1), np.True_, 2**70, np.inf, 1 + 0j,
    "", " ", "x", " y", "new", "1", b"x", np.str_("x"), np.timedelta64(1, "s"), [1],
])  # fmt: skip


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except (ValueError, TypeError) as error:
        return str(error)


@pytest.mark.parametrize("missing", ["ignore", "raise"])
@given(st.lists(st.dictionaries(st.sampled_from(["n", "t", "k", "id"]), VALUES), max_size=20))
def test_the_shortcut_for_a_row_agrees_with_a_batch(missing, rows):
    X = [
        {"n": n, "t": t, "k": k} for n, t, k in zip([0, 2, 4, 7], "xyyy", [1, 1, 1, 3], strict=True)
    ]
    model = MixedNB(categorical_features=["k"], missing=missing).fit(X, D_LABELS)
    for row in rows:
        one, two = outcome(model.predict_proba_one, row), outcome(model.predict_proba, [row, row])
        if isinstance(two, str):
            assert one == two
        else:
            assert_allclose(list(one.values()), two[0], rtol=1e-9)


def with_property():
    @dataclasses.dataclass(slots=True)
    class Row:
        a: float
        y: str = "lo"
        b = property(lambda self: 9)

    return Row(4.5)


def with_pydantic_alias():
    pydantic = pytest.importorskip("pydantic")

    class Row(pydantic.BaseModel):
        a: float
        second: float = pydantic.Field(alias="b")
        y: str = "lo"

    return Row(a=4.5, b=9)


def with_msgspec_rename():
    class Row(pytest.importorskip("msgspec").Struct, rename={"second": "b"}):
        second: float
        a: float
        y: str = "lo"

    return Row(9, 4.5)


def with_mapped_columns():
    orm = pytest.importorskip("sqlalchemy.orm")

    class Base(orm.DeclarativeBase):
        pass

    class Row(Base):
        __tablename__ = "rows"
        y: orm.Mapped[str] = orm.mapped_column(primary_key=True)
        second: orm.Mapped[float] = orm.mapped_column("b")
        a: orm.Mapped[float]

    return Row(a=4.5, second=9, y="lo")


@pytest.mark.parametrize(
    "make", [with_property, with_pydantic_alias, with_msgspec_rename, with_mapped_columns]
)
def test_a_feature_may_be_a_property_or_an_alias(make):
    row, model = make(), MixedNB().fit(F, F_LABELS)
    expected = model.predict_log_proba([{"a": 4.5, "b": 9}])
    assert_allclose(model.predict_log_proba([row]), expected)
    assert_allclose(list(model.predict_proba_one(row).values()), np.exp(expected[0]))
    model.learn_one(row, "lo").partial_fit([row], "y")
    assert_allclose(model.theta_[1], [2.5, 8.75])


def test_an_unset_field_is_a_gap():
    msgspec = pytest.importorskip("msgspec")
    row = msgspec.defstruct("Row", ["a", "b"])(4.5, msgspec.UNSET)
    assert MixedNB().fit(F, F_LABELS).predict_proba_one(row) == pytest.approx(
        {"hi": 0.5, "lo": 0.5}
    )


def test_labelled_xarray_rows_go_by_name():
    xarray = pytest.importorskip("xarray")
    row = xarray.DataArray([9, 0], coords={"feature": ["b", "a"]})
    assert GaussianNB().fit(F, F_LABELS).predict([row]).tolist() == ["lo"]
    assert GaussianNB().fit(F_ARRAY, F_LABELS).predict([xarray.DataArray([9, 0])])[0] == "hi"


def test_numbers_do_not_become_levels_of_a_boolean_column():
    model = MixedNB().learn_one({"a": True}, "lo").learn_one({"a": 0.0}, "hi")
    with pytest.raises(ValueError, match="'a' has had booleans, and now has 2"):
        model.learn_one({"a": 2.5}, "hi")
    assert model.categories_[0].tolist() == [0, 1]


def test_a_repeated_name_lists_all_of_its_columns():
    frame = pytest.importorskip("pandas").DataFrame(F_ARRAY, columns=["a", "a"])
    assert MixedNB(categorical_features=["a"]).fit(frame, F_LABELS).is_categorical_.all()


@pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
@pytest.mark.parametrize("name", ["Pandas", "Row"])
def test_the_index_of_itertuples_is_no_feature(estimator, name):
    frame = pytest.importorskip("pandas").DataFrame(F)
    rows = list(frame.itertuples(name=name))
    for learn in (
        lambda model: model.fit(rows, F_LABELS),
        lambda model: model.fit(list(frame.assign(y=F_LABELS).itertuples(name=name)), "y"),
        lambda model: model.fit(frame.to_records(), F_LABELS),
        lambda model: model.fit(frame.assign(y=F_LABELS).to_records(), "y"),
        lambda model: model.learn_one(rows[0], "lo"),
        lambda model: model.learn_one(frame.to_records()[0], "lo"),
    ):
        with pytest.raises(ValueError, match="index=False to itertuples"):
            learn(estimator())
    model = estimator().fit(list(frame.itertuples(index=False)), F_LABELS)
    assert model.predict(rows).tolist() == F_LABELS
    assert model.learn_one(rows[0], "new").theta_.tolist() == [[8.5, 0.5], [0.5, 8.5], [0, 8]]


def test_a_field_that_is_merely_named_index():
    rows = [collections.namedtuple("Row", "Index b")(*row) for row in F_ARRAY]
    model = GaussianNB().fit(rows, F_LABELS)
    assert model.feature_names_in_.tolist() == ["Index", "b"]
    frame = pytest.importorskip("pandas").DataFrame(rows)
    assert model.predict(list(frame.itertuples(index=False))).tolist() == F_LABELS


def test_only_the_models_fields_are_read():
    @dataclasses.dataclass
    class Row:
        a: float
        b: float = dataclasses.field(init=False)
        unset: float = dataclasses.field(init=False)

    model = MixedNB().fit(F, F_LABELS)
    for rows in ([Row(1)], [Row(decimal.Decimal(1))]):
        assert_allclose(model.predict_proba(rows), model.predict_proba([{"a": 1}]))
        assert model.partial_fit(rows, ["lo"]).predict_one(rows[0]) == "lo"


def test_a_deferred_column_is_not_loaded():
    sqlalchemy, orm = pytest.importorskip("sqlalchemy"), pytest.importorskip("sqlalchemy.orm")

    class Base(orm.DeclarativeBase):
        pass

    class Row(Base):
        __tablename__ = "rows"
        a: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        b: orm.Mapped[int]
        y: orm.Mapped[str]
        notes: orm.Mapped[str] = orm.mapped_column(deferred=True)

    engine, queries = sqlalchemy.create_engine("sqlite://"), []
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all(Row(**row, y=y, notes="") for row, y in zip(F, F_LABELS, strict=True))
        session.commit()
        rows = session.scalars(sqlalchemy.select(Row)).all()
        sqlalchemy.event.listen(engine, "before_cursor_execute", lambda *call: queries.append(call))
        model = MixedNB().fit(F, F_LABELS).partial_fit(rows, "y")
        assert model.predict(rows).tolist() == F_LABELS
        assert model.score(rows, "y") == 1
        assert model.explain(rows[0]).label == "lo"
    engine.dispose()
    assert queries == []


@pytest.mark.parametrize("library", ["sqlite3", "sqlalchemy", "pandas"])
def test_a_name_may_repeat_only_if_it_is_no_feature(library):
    def row_of(names):
        text = "select " + ", ".join(f"{i * 9} {name}" for i, name in enumerate(names))
        if library == "pandas":
            return pytest.importorskip("pandas").Series(np.arange(len(names)) * 9, list(names))
        if library == "sqlite3":
            sqlite3 = pytest.importorskip("sqlite3")
            with contextlib.closing(sqlite3.connect(":memory:")) as connection:
                connection.row_factory = sqlite3.Row
                return connection.execute(text).fetchone()
        sqlalchemy = pytest.importorskip("sqlalchemy")
        engine = sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            return connection.execute(sqlalchemy.text(text)).one()

    model = GaussianNB().fit(F, F_LABELS)
    assert model.predict_one(row_of("abzz")) == model.predict([row_of("abzz")])[0] == "lo"
    for call in (model.predict_one, model.explain, lambda row: model.predict([row])):
        with pytest.raises(ValueError, match="more than one field named 'a'"):
            call(row_of("aba"))


def test_pydantic_1_is_named():
    with warnings.catch_warnings(action="ignore"):
        row = pytest.importorskip("pydantic.v1").create_model("Event", a=0, b=9)()
    model = GaussianNB().fit(F, F_LABELS)
    for call in (model.predict_one, lambda row: model.predict([row])):
        with pytest.raises(ValueError, match="pydantic 1, but version 2 is needed"):
            call(row)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 1001])
@pytest.mark.parametrize("hold", [dict, lambda row: types.SimpleNamespace(**row), dict.values])
def test_a_list_gives_what_its_rows_give(hold, n_rows):
    rng = np.random.default_rng(0)
    rows = [
        {"n": rng.random(), "t": rng.choice(["x", "y", None]), "k": i % 3 == 0, "u": f"{i % 5}u"}
        for i in range(1001)
    ]
    rows = [list(row.values()) if hold is dict.values else hold(row) for row in rows]
    model = MixedNB().fit(rows, rng.integers(3, size=1001))
    alone = [list(model.predict_proba_one(row).values()) for row in rows[:n_rows]]
    assert_allclose(model.predict_proba(rows[:n_rows]), alone, rtol=1e-12)
    assert_allclose(model.predict_proba(collections.deque(rows[:n_rows])), alone, rtol=1e-12)


def test_types_of_containers_are_not_held_for_ever():
    model, types = GaussianNB().fit([[0], [1], [4], [5]], [0, 0, 1, 1]), weakref.WeakSet()
    for _ in range(600):
        types.add(kind := type("Rows", (list,), {}))
        assert model.predict(kind([[5]])).tolist() == [1]
    gc.collect()
    assert len(types) < 300
