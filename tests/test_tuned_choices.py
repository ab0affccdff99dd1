"""What TunedNB chooses: feature weights, bins and gaps, and folds for counts and groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

from fastgnb import GaussianNB, MixedNB, TunedNB
from fastgnb._tuning.edges import find_edges
from fastgnb._tuning.splits import make_splits

BOTH = pytest.mark.parametrize("inner", [GaussianNB, MixedNB])


def posterior(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def loans(n_rows=12_000):
    """A skewed amount that is mostly 0, a Gaussian, a level, and an income whose gaps tell."""
    rng = np.random.default_rng(0)
    y = rng.random(n_rows) < 0.3
    owed = rng.lognormal(7, 2, n_rows) * (rng.random(n_rows) < np.where(y, 0.4, 0.1))
    income = np.where(rng.random(n_rows) < np.where(y, 0.3, 0.05), np.nan, rng.normal(size=n_rows))
    columns = owed, rng.normal(y), rng.choice(["a", "b"], n_rows), income
    names = "owed", "score", "branch", "income"
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)], y


@BOTH
def test_copies_share_one_weight_and_noise_gets_none(inner):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 8000)
    a, b = rng.normal(y, 1, (2, 8000))
    noise = rng.standard_cauchy(8000)
    X = np.column_stack([a, a, a, a, b, noise])
    assert (
        np.abs(TunedNB(inner()).fit(X, y).predict_proba(X)[:, 1] - posterior(a + b - 1)).mean()
        < 0.02
    )


def test_skewed_amounts_and_gaps_get_their_true_risks():
    tuned = TunedNB(MixedNB()).fit(*loans())
    assert tuned.best_params_["missing"] == "learn" and "score" not in tuned.best_params_["bins"]
    assert tuned.best_params_["bins"]["owed"][0] == 0
    assert tuned.best_params_["calibration"].keys() == {"bias"}
    for owed, income, odds in [
        (0, 0, 6 / 9 * 70 / 95),
        (5000, 0, 4 * 70 / 95),
        (0, None, 6 / 9 * 6),
    ]:
        row = {"owed": owed, "score": 0.5, "branch": "a", "income": income}
        expected = posterior(np.log(odds * 3 / 7))
        assert tuned.predict_proba_one(row)[True] == pytest.approx(expected, abs=0.08)


@BOTH
def test_a_difference_in_spread_is_not_smoothed_away(inner):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 4000)
    X = rng.normal(0, 1 + 2 * y[:, None], (4000, 2))
    truth = posterior((X**2 * 4 / 9 - np.log(3)).sum(axis=1))
    assert np.abs(TunedNB(inner()).fit(X, y).predict_proba(X)[:, 1] - truth).mean() < 0.015


def test_noise_with_many_levels_does_not_hide_a_rare_class():
    precision = pytest.importorskip("sklearn.metrics").average_precision_score
    rng = np.random.default_rng(0)
    y = rng.random(100_000) < 0.01
    X = np.column_stack([rng.normal(1.5 * y), rng.zipf(1.3, 100_000) % 5000])
    tuned = TunedNB(MixedNB(categorical_features=[1])).fit(X[::2], y[::2])
    found = precision(y[1::2], tuned.predict_proba(X[1::2])[:, 1])
    assert found > 0.97 * precision(y[1::2], X[1::2, 0])


@BOTH
def test_a_far_value_is_flagged_in_any_feature(inner):
    X, y = blobs(2000, 2, 2)
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(2000, 6))])
    tuned = TunedNB(inner()).fit(X, y)
    far = X.mean(axis=0) + 200 * np.diag(X.std(axis=0))
    assert tuned.score_samples(far).max() < tuned.score_samples(X).min()


@pytest.mark.parametrize(
    "given",
    [
        {"feature_weights": {"score": 2}},
        {"bins": {"owed": [0, 100]}},
        {"bins": {}},
        {"alpha": 3, "missing": "learn"},
        {"var_smoothing": 0.01},
        {"smoothing": "shared"},
        {"priors": [0.5, 0.5], "categorical_features": ["branch"], "ddof": 1},
    ],
    ids=str,
)
def test_what_the_user_set_is_kept_and_is_in_the_best_parameters(given):
    rows, y = loans(400)
    tuned = TunedNB(MixedNB(**given)).fit(rows, y)
    assert {name: getattr(tuned.best_estimator_, name) for name in given} == given
    again = MixedNB(**tuned.best_params_).fit(rows, y)
    assert again.get_params() == tuned.best_estimator_.get_params()
    assert_array_equal(again.predict_proba(rows), tuned.predict_proba(rows))


def test_columns_of_only_gaps_or_one_value_do_no_harm():
    rows, y = loans(400)
    plain = TunedNB(MixedNB()).fit(rows, y).best_score_
    padded = [row | {"empty": None, "same": 3.5, "word": "x"} for row in rows]
    assert TunedNB(MixedNB()).fit(padded, y).best_score_ == pytest.approx(plain, rel=0.01)


@BOTH
def test_integer_column_labels_are_not_taken_for_positions(inner):
    X, y = blobs(2000, 2, 2)
    X[:, 0], X[:, 1] = np.exp(3 * X[:, 0]), np.random.default_rng(1).standard_cauchy(2000)
    frame = pytest.importorskip("pandas").DataFrame(X, columns=[1, 0])
    assert TunedNB(inner()).fit(frame, y).best_params_ == TunedNB(inner()).fit(X, y).best_params_


def test_a_binned_column_of_text_with_only_gaps_is_taken_as_by_the_plain_model():
    pd = pytest.importorskip("pandas")
    X, y = blobs(200, 1, 2)
    frame = pd.DataFrame({"a": X[:, 0], "b": pd.Series([None] * 200, dtype="string")})
    tuned = TunedNB(MixedNB(bins={"b": [0]})).fit(frame, y)
    assert tuned.best_score_ == pytest.approx(TunedNB().fit(X, y).best_score_, rel=0.01)


@pytest.mark.parametrize("weight", [1, 2])
def test_many_splits_keep_no_weight_for_every_row(weight):
    classes, weights = np.arange(500) % 2, np.full(500, float(weight))
    leave_one_out = [(np.delete(np.arange(500), i), [i]) for i in range(500)]
    for cv in (500, leave_one_out):
        splits = make_splits(cv, None, classes, weights, None, np.random.default_rng(0))
        assert sum(np.size(field) for split in splits for field in split) <= 4 * weights.sum()
        for split in splits:
            held = np.bincount(split.held_out, split.frequencies, 500)
            assert_array_equal(split.training(weights) + held, weights)


@BOTH
def test_wide_data_gets_only_a_smoothing_and_a_curve(inner):
    X, y = blobs(60, 501, 2)
    found = TunedNB(inner()).fit(X, y).best_params_
    assert found["feature_weights"] is found.get("bins") is None and "power" in found["calibration"]


@pytest.mark.parametrize("n_features", [4, 600])
def test_sparse_data_is_not_binned(n_features):
    X, y = blobs(200, n_features)
    X = np.exp(X) * (X > 1)
    tuned = TunedNB(MixedNB()).fit(pytest.importorskip("scipy.sparse").csr_array(X), y)
    assert tuned.best_estimator_.bins is None
    assert tuned.best_score_ == pytest.approx(TunedNB().fit(X, y).best_score_, rel=1e-7)


@pytest.mark.parametrize(
    ("values", "edges"),
    [
        (range(1, 13), [3, 6, 9]),
        ([0] * 90 + list(range(1, 10)), [0, 3, 6]),
        ([0.1, 0.2, 0.2, np.nan, 7.123456], [0.15, 3.7]),
        ([1.5, np.nextafter(1.5, 2)], [1.5]),
        ([2, 2], []),
        ([np.nan], []),
    ],
)
def test_edges(values, edges):
    assert find_edges(np.array(values, float), np.ones(len(values)), 4) == edges


@pytest.mark.parametrize("factor", [1, 1e9])
@pytest.mark.parametrize(
    ("inner", "values"), [(MixedNB, "abc"), (MixedNB, [1, 2, 3]), (GaussianNB, [1, 2, 3])]
)
def test_a_table_of_counts_gives_its_shares(inner, values, factor):
    X, counts = [[v] for v in values for _ in "01"], np.array([900, 100, 500, 500, 100, 900])
    tuned = TunedNB(inner()).fit(X, [0, 1] * 3, factor * counts)
    assert_allclose(tuned.predict_proba(X[::2])[:, 1], [0.1, 0.5, 0.9], atol=0.03)


def test_noise_in_a_table_of_counts_is_seen_through_as_in_its_rows():
    counts = np.random.default_rng(0).poisson(8, 600)
    X, y = np.arange(600)[:, None] // 2, np.arange(600) % 2
    tuned = TunedNB(MixedNB(categorical_features=[0])).fit(X, y, counts)
    assert np.abs(tuned.predict_proba(X) - 0.5).mean() < 0.03


def test_a_row_of_fractional_weight_is_never_scored_by_itself():
    rng = np.random.default_rng(0)
    y = np.arange(1000) < 30
    ids = rng.integers(0, 500, (1000, 1))
    tuned = TunedNB(MixedNB(categorical_features=[0])).fit(ids, y, np.where(y, 50 / 3, 50 / 97))
    assert tuned.best_score_ < -0.65


@BOTH
@pytest.mark.parametrize(("distance", "n_copies"), [(1, 1), (4, 1), (1, 4)])
def test_a_class_that_no_split_can_score_keeps_its_share(inner, distance, n_copies):
    cv = pytest.importorskip("sklearn.model_selection").GroupKFold(4)
    groups = np.arange(2400) // 200
    y = np.where(groups == 0, 2, np.arange(2400) % 2)
    X = np.random.default_rng(0).normal(distance * np.eye(3)[y]).repeat(n_copies, axis=1)
    tuned = TunedNB(inner(), cv=cv).fit(X, y, groups=groups)
    assert tuned.predict_proba(X)[:, 2].mean() == pytest.approx(1 / 12, rel=0.15)


@pytest.fixture
def grouped():
    """Each group has one class and its own level, which tells nothing about a new group."""
    groups = np.arange(600) // 10
    y = np.random.default_rng(0).integers(0, 2, 60)[groups]
    return [{"shop": f"s{g}"} for g in groups], y, groups


def test_a_number_of_folds_keeps_groups_whole(grouped):
    rows, y, groups = grouped
    assert TunedNB(MixedNB()).fit(rows, y).best_score_ > -0.1
    assert TunedNB(MixedNB()).fit(rows, y, np.full(600, 2), groups).best_score_ < -0.65
    with pytest.raises(ValueError, match=r"at least 5 groups.*n_groups=2"):
        TunedNB(MixedNB()).fit(rows, y, groups=y)
    with pytest.raises(ValueError, match=r"inconsistent numbers of samples: \[600, 9\]"):
        TunedNB(MixedNB()).fit(rows, y, groups=groups[:9])


@pytest.mark.parametrize("form", ["records", "stream"])
def test_groups_may_be_values_or_a_columns_name(grouped, form):
    cv = pytest.importorskip("sklearn.model_selection").GroupKFold(3)
    rows, y, groups = grouped
    expected = TunedNB(MixedNB(), cv=list(cv.split(rows, y, groups))).fit(rows, y).best_params_
    assert TunedNB(MixedNB(), cv=cv).fit(rows, y, groups=groups).best_params_ == expected
    table = [r | {"y": k, "g": f"{g:02}"} for r, k, g in zip(rows, y.tolist(), groups, strict=True)]
    if form == "stream":
        table = pytest.importorskip("pyarrow").Table.from_pylist(table).to_reader(70)
    assert TunedNB(MixedNB(), cv=cv).fit(table, "y", groups="g").best_params_ == expected


@pytest.mark.parametrize("module", ["fastgnb", "fastgnb.sklearn"])
def test_groups_are_routed_to_a_splitter_that_wants_them(module):
    sklearn, tuner = pytest.importorskip("sklearn"), pytest.importorskip(module).TunedNB
    from sklearn.model_selection import GroupKFold, cross_validate

    (X, y), groups = blobs(), np.arange(200) % 12
    with sklearn.config_context(enable_metadata_routing=True):
        for tuned, is_wanted in [
            (tuner(cv=GroupKFold(3)), True),
            (tuner().set_fit_request(groups=True), True),
            (tuner(), False),
        ]:
            options = {
                "params": {"groups": groups},
                "return_estimator": True,
                "return_indices": True,
            }
            result = cross_validate(tuned, X, y, cv=GroupKFold(2), **options)
            train = result["indices"]["train"][0]
            alone = tuned.fit(X[train], y[train], groups=groups[train] if is_wanted else None)
            assert result["estimator"][0].best_params_ == alone.best_params_
