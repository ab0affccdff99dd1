"""MixedNB's model: worked examples, and a plain reference over chunkings and containers."""

import csv
import functools
import importlib
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import mixed_reference
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS, ROOT, assert_identical, blobs

import fastgnb
from fastgnb import GaussianNB, MixedNB

COLOURS, LABELS = list("rrrggb"), list("AAAABB")
P_A = [13 / 15, 7 / 12, 4 / 9, 2 / 3, 2 / 3]


def column(values, name="colour"):
    return [{name: value} for value in values]


def assert_p_a(model, expected=P_A, levels=("r", "g", "b", "unseen", None)):
    assert_allclose(model.predict_proba(column(levels))[:, 0], expected, atol=1e-6)
    alone = [model.predict_proba_one(row)["A"] for row in column(levels)]
    assert_allclose(alone, expected, atol=1e-6)


def test_one_column():
    model = MixedNB().fit(column(COLOURS), LABELS)
    assert_p_a(model)
    assert model.is_categorical_.tolist() == [True]
    assert model.theta_.shape == model.var_.shape == (2, 0)
    assert model.categories_[0].tolist() == ["b", "g", "r"]
    assert_array_equal(model.category_count_[0], [[0, 1, 3], [1, 1, 0]])


def test_laplaces_rule():
    model = MixedNB(level_smoothing="laplace").fit(column(COLOURS), LABELS)
    assert_p_a(model, [0.851064, 0.588235, 0.416667, 0.666667, 0.666667])


@pytest.mark.parametrize(
    ("level_smoothing", "expected"),
    [("laplace", [5 / 6, 5 / 8, 5 / 11]), ("proportional", [16 / 19, 44 / 71, 8 / 17])],
)
def test_a_gap_counts_for_the_prior_only(level_smoothing, expected):
    model = MixedNB(level_smoothing=level_smoothing).fit(column([None, *COLOURS[1:]]), LABELS)
    assert_p_a(model, [*expected, 2 / 3, 2 / 3])


def test_a_level_without_weight_is_unseen():
    model = MixedNB().fit(column([*COLOURS, "unseen"]), [*LABELS, "B"], [1] * 6 + [0])
    assert_p_a(model)
    assert model.categories_[0].tolist() == ["b", "g", "r"]
    assert model.explain({"colour": "unseen"}).unseen.tolist() == [True]


def test_integer_codes():
    codes = {"r": 10, "g": 20, "b": 10**9}
    model = MixedNB(categorical_features=["colour"]).fit(column(map(codes.get, COLOURS)), LABELS)
    assert_p_a(model, levels=[10.0, 20, 1e9, 11, np.nan])


def test_a_level_in_a_later_batch():
    model = MixedNB().partial_fit(column(COLOURS[:5]), LABELS[:5], ["A", "B"])
    model.predict_one({"colour": "b"})
    assert_p_a(model.partial_fit(column(COLOURS[5:]), LABELS[5:]))


def test_ids_that_the_query_does_not_share():
    rows = [{"colour": c} | {f"id{j}": f"n{i}" for j in range(5)} for i, c in enumerate(COLOURS)]
    query = {"colour": "r"} | {f"id{j}": "new" for j in range(5)}
    assert MixedNB().fit(rows, LABELS).predict_proba_one(query)["A"] == pytest.approx(P_A[0])


def watermelons():
    with open(ROOT / "examples" / "watermelon.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    labels = [row.pop("label") for row in rows]
    return [row | {name: float(row[name]) for name in ("density", "sugar")} for row in rows], labels


def test_watermelons():
    rows, labels = watermelons()
    laplace = MixedNB(smoothing="capped", level_smoothing="laplace")
    proba = laplace.fit(rows, labels).predict_proba(rows[:1])
    assert_allclose(proba, [[0.00227783, 0.99772217]], atol=1e-8)
    textbook = MixedNB(alpha=1e-12, var_smoothing=0, ddof=1).fit(rows, labels)
    joint = np.exp(textbook.predict_joint_log_proba(rows[:1]))
    assert_allclose(joint, [[6.858424e-05, 0.05237872]], rtol=1e-6)


def test_numbers_alone_give_the_gaussian_model():
    X, y = blobs()
    gaussian = GaussianNB(missing="ignore")
    assert_identical(MixedNB(smoothing="capped").fit(X, y), gaussian.fit(X, y), X)
    gaussian.set_params(smoothing="pooled", var_smoothing=None)
    assert_identical(MixedNB().fit(X, y), gaussian.fit(X, y), X)


def by_column(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def from_library(module, make):
    return lambda rows: make(importlib.import_module(module), by_column(rows))


def with_categories(pandas, columns):
    return pandas.DataFrame(columns).astype({"word": "category"})


CONTAINERS = {
    "dicts": (None, list),
    "pandas": ("pandas", lambda pandas, columns: pandas.DataFrame(columns)),
    "pandas categories": ("pandas", with_categories),
    "polars": ("polars", lambda polars, columns: polars.DataFrame(columns)),
    "Arrow": ("pyarrow", lambda arrow, columns: arrow.table(columns)),
    "Arrow stream": ("pyarrow", lambda arrow, columns: arrow.table(columns).to_reader(3)),
}
CATEGORICAL = ("word", "flag", "code")


def or_gap(values):
    return st.none() | values | values


ROW = st.fixed_dictionaries({
    "word": or_gap(st.sampled_from(["a", "b", "c", "a rather long level", "é"])),
    "size": or_gap(st.integers(-40, 40).map(lambda n: n / 4)),
    "flag": or_gap(st.booleans()),
    "code": or_gap(st.sampled_from([0, 7, 10**9])),
    "count": or_gap(st.integers(0, 9)),
})  # fmt: skip
WEIGHT = st.sampled_from([1, 1, 0, 0.5, 3])


def learn_in_parts(model, how, batches, classes):
    if how == "fit_batches":
        return model.fit_batches(batches)
    if how == "merge":
        parts = [MixedNB(**model.get_params()).partial_fit(X, y, classes, w) for X, y, w in batches]
        return model.merge(*parts)
    for X, y, weights in batches:
        model.partial_fit(X, y, classes, weights)
    return model


@pytest.mark.parametrize("container", CONTAINERS)
@given(
    st.lists(st.tuples(ROW, st.sampled_from("xyz"), WEIGHT), min_size=1, max_size=25),
    st.lists(ROW, min_size=1, max_size=4),
    st.sampled_from(["partial_fit", "fit_batches", "merge", "learn_one"]),
    st.integers(1, 25),
    st.sampled_from([1.0, 1e-3, 20.0]),
    st.sampled_from([{}, {}, {"smoothing": "per_feature", "level_smoothing": "laplace"}]),
)
def test_any_split_gives_the_reference(container, data, queries, how, batch_size, alpha, modes):
    module, make = CONTAINERS[container]
    if module:
        pytest.importorskip(module)
    hold = from_library(module, make) if module else make
    rows, y, weights = map(list, zip(*data, strict=True))
    weights[::batch_size] = [1] * len(weights[::batch_size])  # no batch is weightless
    model = MixedNB(categorical_features=["code"], alpha=alpha, var_smoothing=0.01, **modes)
    if how == "learn_one":
        for row, label, weight in zip(rows, y, weights, strict=True):
            model.learn_one(row, label, weight)
    else:
        parts = [slice(i, i + batch_size) for i in range(0, len(rows), batch_size)]
        batches = [(hold(rows[part]), y[part], weights[part]) for part in parts]
        model = learn_in_parts(model, how, batches, sorted(set(y)))

    categorical = model.feature_names_in_[model.is_categorical_]
    for name, levels, counts in zip(
        categorical, model.categories_, model.category_count_, strict=True
    ):
        expected_levels, expected_counts = mixed_reference.level_counts(rows, y, weights, name)
        assert levels.tolist() == expected_levels
        assert_array_equal(counts, expected_counts)
    joint = mixed_reference.joint_log_proba(rows, y, weights, queries, CATEGORICAL, model)
    assert_allclose(model.predict_joint_log_proba(hold(queries)), joint, rtol=1e-11, atol=1e-12)
    evidence = np.logaddexp.reduce(joint, axis=1)
    assert_allclose(model.score_samples(hold(queries)), evidence, rtol=1e-11, atol=1e-12)
    proba = np.exp(joint - evidence[:, None])
    assert_allclose(model.predict_proba(hold(queries)), proba, atol=1e-9)
    assert_allclose([*model.predict_proba_one(queries[0]).values()], proba[0], atol=1e-9)


def coded_table(n_rows, n_classes=3):
    X, y = blobs(n_rows, 6, n_classes)
    X[:, ::2] = X[:, ::2].round()
    return X, y, functools.partial(MixedNB, categorical_features=[0, 2, 4])


def test_identical_bits_for_any_thread_count():
    X, y, new_model = coded_table(300_001)
    weights, results = np.random.default_rng(0).random(len(y)), []
    for n_threads in (1, 2, 7):
        fastgnb.set_num_threads(n_threads)
        model = new_model().fit(X, y, weights)
        results.append([*model.category_count_, *(getattr(model, m)(X) for m in METHODS)])
    for first, *others in zip(*results, strict=True):
        for other in others:
            assert_array_equal(other, first)


def test_many_small_weights_add_up():
    model = MixedNB(categorical_features=[0])
    for _ in range(10):
        model.partial_fit(np.zeros((10**6, 1), np.int8), np.zeros(10**6, np.int8), [0], 0.1)
    assert model.category_count_[0].item() == pytest.approx(1e6, rel=1e-11)


def test_decay_scales_the_counts():
    X, y, new_model = coded_table(90)
    model = new_model().fit(X[:50], y[:50]).decay(0.5).decay(0.6)
    for row, label in zip(X[50:], y[50:], strict=True):
        model.learn_one(row, label)
    expected = new_model().fit(X, y, [0.3] * 50 + [1] * 40)
    assert_allclose(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), 1e-12)


def test_concurrent_updates_lose_no_levels():
    rows = [{"word": f"w{i % 97}", "size": i % 13} for i in range(3000)]
    y, model = [i % 3 for i in range(3000)], MixedNB()

    def learn(part):
        for i in range(part * 500, (part + 1) * 500, 5):
            model.partial_fit(rows[i : i + 4], y[i : i + 4], [0, 1, 2])
            model.learn_one(rows[i + 4], y[i + 4])
            assert sum(model.predict_proba_one(rows[-i]).values()) == pytest.approx(1)

    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(6) as pool:
        list(pool.map(learn, range(6)))
    expected = MixedNB().fit(rows, y)
    assert_array_equal(model.categories_[0], expected.categories_[0])
    assert_array_equal(model.category_count_[0], expected.category_count_[0])


def test_a_sparse_column_of_only_gaps_has_no_say():
    csr_array = pytest.importorskip("scipy.sparse").csr_array
    X = np.array([[1, np.nan], [2, np.nan], [3, np.nan], [5, np.nan]])
    model, rows = MixedNB().fit(csr_array(X), [0, 0, 1, 1]), [[2, np.nan], [2, 0], [2, 7]]
    for method in (model.predict_proba, model.score_samples, model.contributions):
        assert_allclose(method(csr_array(rows)), method([[2, np.nan]] * 3))


def test_a_column_of_only_gaps_has_no_kind_yet():
    rows = [{"colour": None, "size": 1.0}, {"colour": np.nan, "size": 3.0}]
    model = MixedNB().fit(rows, ["A", "B"])
    assert model.is_categorical_.tolist() == [False, False]
    assert model.predict_one({"colour": "r", "size": 1}) == "A"
    twin = pickle.loads(pickle.dumps(model))
    assert model.learn_one({"colour": "r", "size": 1}, "A").is_categorical_.tolist() == [
        True,
        False,
    ]
    assert_array_equal(model.theta_, [[1], [3]])
    assert_array_equal(twin.learn_one({"colour": 5, "size": 1}, "A").theta_, [[5, 1], [5, 3]])
    with pytest.raises(ValueError, match="'colour' is numeric in some"):
        model.merge(twin)


def test_merge_joins_features_by_name():
    rows, labels = watermelons()
    flipped = [dict(reversed(row.items())) for row in rows]
    merged = MixedNB().fit(rows[:9], labels[:9]).merge(MixedNB().fit(flipped[9:], labels[9:]))
    whole = MixedNB().fit(rows, labels)
    assert_allclose(merged.predict_joint_log_proba(rows), whole.predict_joint_log_proba(rows))
    with pytest.raises(TypeError, match="only merge fastgnb's MixedNB"):
        merged.merge(GaussianNB())


def test_gaps_can_be_refused():
    model = MixedNB(missing="raise").fit(column(COLOURS), LABELS)
    assert model.predict_proba_one({"colour": "unseen"})["A"] == pytest.approx(2 / 3)
    assert model.predict_proba(column(["unseen"]))[0, 0] == pytest.approx(2 / 3)
    for gap in (None, np.nan, " "):
        for call in (
            model.predict_one,
            lambda row: model.predict([{"colour": "r"}, row]),
            lambda row: model.learn_one(row, "A"),
            lambda row: model.partial_fit([{"colour": "r"}, row], ["A", "A"]),
        ):
            with pytest.raises(ValueError, match=r"missing value.*'colour'"):
                call({"colour": gap})
    assert_array_equal(model.class_count_, [4, 2])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"colour": "new", "size": "big"}], "'size'"),
        ([{"colour": 3, "size": 1}], "'colour'"),
        ([{"colour": "new", "size": np.inf}], "infinity"),
        ([{"colour": "new", "size": 1}, {"colour": 3, "size": 1}], "'colour'"),
    ],
)
def test_a_bad_batch_changes_nothing(rows, message):
    good = [{"colour": colour, "size": i} for i, colour in enumerate(COLOURS)]
    model = MixedNB().fit(good * 20, LABELS * 20)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(rows, ["A"] * len(rows))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "parameters",
    [{"alpha": 0}, {"alpha": "1"}, {"alpha": np.inf}, {"categorical_features": [0.5]},
     {"level_smoothing": "m"}, {"level_smoothing": None}, {"smoothing": "pool"},
     {"var_smoothing": "auto"}],
)  # fmt: skip
def test_bad_parameters(parameters):
    with pytest.raises(ValueError, match=f"'{next(iter(parameters))}' parameter of MixedNB"):
        MixedNB(**parameters).fit(column(COLOURS), LABELS)


def test_changed_parameters():
    model = MixedNB(alpha=5).fit(column(COLOURS[:5]), LABELS[:5])
    assert_p_a(model.set_params(alpha=1).learn_one({"colour": "b"}, "B"))
    with pytest.raises(ValueError, match="categorical_features cannot change"):
        model.set_params(categorical_features=[0]).learn_one({"colour": "b"}, "B")


def test_attributes_are_read_only():
    model = MixedNB().fit(*watermelons())
    with pytest.raises(AttributeError, match="read-only"):
        model.theta_ = model.theta_ + 1
    for array in (model.theta_, model.classes_, model.categories_[0], model.category_count_[0]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]
    model.categories_.clear()
    assert len(model.categories_) == 6


def test_a_million_levels():
    codes = np.arange(2 * 10**6)[:, None] % 10**6 * 7
    y = codes[:, 0] % 2
    model = MixedNB(categorical_features=[0]).fit(codes, y)
    assert model.category_count_[0].shape == (2, 10**6)
    assert_allclose(model.predict_proba([[0], [7], [1]])[:, 0], [0.75, 0.25, 0.5])


@pytest.mark.filterwarnings("ignore:.*does not inherit", "ignore:Skipping check")
def test_check_estimator():
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    assert sum(result["status"] == "passed" for result in checks.check_estimator(MixedNB())) > 50


@pytest.mark.filterwarnings("ignore:Column .* levels")
def test_test_then_train_on_many_levels():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(3000, size=(6000, 2)), rng.integers(3, size=6000)
    model = MixedNB(categorical_features=[0]).fit(codes[:5950], y[:5950])
    for row, label in zip(codes[5950:].tolist(), y[5950:].tolist(), strict=True):
        alone = model.learn_one(row, label).predict_proba_one([row[0] + label, row[1]])
        assert [*alone.values()] == model.predict_proba([[row[0] + label, row[1]]])[0].tolist()


def test_merge_refuses_changed_kinds():
    model = MixedNB().fit([[0], [1]], [0, 1]).set_params(categorical_features=[0])
    with pytest.raises(ValueError, match="categorical_features cannot change"):
        MixedNB(categorical_features=[0]).merge(model)


def test_batches_follow_a_kind_that_a_later_one_decides():
    pandas = pytest.importorskip("pandas")
    columns = [[None, None], pandas.Categorical([1, 2]), [1, 2]]
    model = MixedNB().fit_batches((pandas.DataFrame({"a": a}), [0, 1]) for a in columns)
    assert_array_equal(model.category_count_, [[[2, 0], [0, 2]]])


def test_a_refused_update_leaves_no_levels_behind(monkeypatch):
    monkeypatch.setattr("fastgnb._model.model.MOST_PARAMETERS", 8)
    model = MixedNB().fit([["a"], ["b"]] * 9, [0, 1] * 9)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="past the limit"):
        model.partial_fit([["c"], ["d"], ["e"]], [0, 1, 1])
    with pytest.raises(ValueError, match="Number of priors"):
        model.set_params(priors=[0.2, 0.3, 0.5]).learn_one(["typo"], 0)
    assert pickle.dumps(model.set_params(priors=None)) == before
    model.partial_fit([["a"], ["x"], ["y"]], [0, 1, 1])
    assert model.categories_[0].tolist() == ["a", "b", "x", "y"]


@pytest.mark.parametrize(
    ("column", "has_levels"),
    [([1, True, 0], False), ([True, False, True], True), ([np.nan, True, False], True),
     ([None, True, False], True), ([1.5, 2, None], False)],
)  # fmt: skip
def test_the_kinds_in_lists_of_plain_values(column, has_levels):
    model = MixedNB().fit([[row, value] for row, value in enumerate(column)], [0, 1, 1])
    assert model.is_categorical_.tolist() == [False, has_levels]
