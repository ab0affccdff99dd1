"""What TunedNB chooses: feature weights, bins and gaps, and folds for counts and groups."""

import math
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

from fastgnb import GaussianNB, MixedNB, TunedNB
from fastgnb._tuning.edges import cut_finely, merge_bins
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
    assert tuned.best_params_["bins"]["owed"][0] < 0.01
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
def test_a_dict_fixes_only_the_weights_that_it_names(inner):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 4000)
    a, b, c = rng.normal(y, 1, (3, 4000))
    X = np.column_stack([b, a, a, a, c])
    tuned = TunedNB(inner(feature_weights={0: 0, 4: 1})).fit(X, y)
    assert tuned.best_estimator_.feature_weights_[[0, 4]].tolist() == [0, 1]
    assert np.abs(tuned.predict_proba(X)[:, 1] - posterior(a + c - 1)).mean() < 0.02


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_a_row_number_does_not_decide_later_rows(inner, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.arange(10_000), rng.normal(size=10_000)])
    y = rng.random(10_000) < posterior(X[:, 1] - 3)
    tuned = TunedNB(inner()).fit(X[:2000], y[:2000])
    assert tuned.predict_proba(X[8000:])[:, 1].mean() == pytest.approx(0.07, abs=0.03)


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_bounds_are_the_range_of_the_rows_that_have_weight(form):
    X = np.array([[1, 0, np.nan], [2, -3, np.nan], [9, 9, 9]] * 10)
    X = X if form == "dense" else pytest.importorskip("scipy.sparse").csr_array(X)
    tuned = TunedNB(GaussianNB(missing="ignore")).fit(X, [0, 1, 1] * 10, [1, 1, 0] * 10)
    assert tuned.best_params_["bounds"] == {0: (1, 2), 1: (-3, 0)}


def test_a_level_without_an_event_stays_under_the_base_rate():
    X = np.repeat(["a", "b", "rare"], [10_000, 10_000, 3])[:, None]
    y = np.isin(np.arange(len(X)), [*range(200), *range(10_000, 10_050)])
    a, b, rare = TunedNB(MixedNB()).fit(X, y).predict_proba([["a"], ["b"], ["rare"]])[:, 1]
    assert_allclose([a, b], [0.02, 0.005], rtol=0.1)
    assert b < rare <= 0.0125


@pytest.mark.parametrize("code", [-999, 9999])
def test_a_special_code_stands_alone(code):
    rng = np.random.default_rng(0)
    score = np.where(rng.random(10_000) < 0.03, code, rng.normal(650, 60, 10_000).round())
    y = rng.random(10_000) < np.where(score == code, 0.02, posterior((530 - score) / 40))
    tuned = TunedNB(MixedNB()).fit(score[:, None], y)
    coded, low, high = tuned.predict_proba([[code], [500], [800]])[:, 1]
    assert coded == pytest.approx(0.02, abs=0.02) and low > 0.5 and high < 0.015
    edges = tuned.best_params_["bins"][0]
    assert len(edges) < 12 and not np.isin(
        np.searchsorted(edges, code), np.searchsorted(edges, score[score != code])
    )


@pytest.mark.parametrize("seed", range(5))
def test_neighbours_that_do_not_differ_are_merged(seed):
    rng = np.random.default_rng(seed)
    amount = np.append(np.zeros(9800), rng.integers(1, 200, 200))
    y = rng.random(10_000) < np.where(amount > 0, 0.3, 0.01)
    tuned = TunedNB(MixedNB()).fit(amount[:, None], y)
    assert tuned.best_params_["bins"] == {0: [0.5]}
    assert_allclose(tuned.predict_proba([[0], [1]])[:, 1], [y[:9800].mean(), y[9800:].mean()], 0.15)


def test_edges_lie_between_values():
    x = np.arange(500) % 5
    tuned = TunedNB(MixedNB()).fit(x[:, None], x % 2)
    assert tuned.best_params_["bins"] == {0: [0.5, 1.5, 2.5, 3.5]}
    assert tuned.predict([[3], [3.0000000000000004], [2.9999999999999996]]).tolist() == [1, 1, 1]


def test_many_small_classes_keep_their_gaussians():
    rng = np.random.default_rng(0)
    y = np.tile(np.arange(100), 13)
    X = rng.normal(rng.normal(0, 2, (100, 10))[y])
    assert TunedNB(MixedNB()).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.83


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
        {"feature_weights": [1, 2, 0, 1]},
        {"feature_weights": {}},
        {"bounds": {"score": (-1, 1)}},
        {"bounds": {}, "level_smoothing": "laplace"},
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
    named, plain = (TunedNB(inner()).fit(each, y).predict_proba(each) for each in (frame, X))
    assert_allclose(named, plain, rtol=1e-9)


@pytest.mark.parametrize("dtype", ["string", "category"])
@pytest.mark.parametrize("given", [{}, {"bins": {"empty": [0]}}])
def test_a_column_of_text_with_only_gaps_changes_nothing(dtype, given):
    pd = pytest.importorskip("pandas")
    X, y = blobs(200, 1, 2)
    frame = pd.DataFrame({"size": X[:, 0], "colour": np.where(y ^ (X[:, 0] > 1), "red", "blue")})
    padded = pd.concat([pd.Series([None] * 200, dtype=dtype, name="empty"), frame], axis=1)
    as_numbers = TunedNB(MixedNB(**given)).fit(padded.assign(empty=np.nan), y)
    tuned = TunedNB(MixedNB(**given)).fit(padded, y)
    assert tuned.best_score_ == as_numbers.best_score_ > tuned.prior_score_
    assert_array_equal(tuned.predict_proba(padded), as_numbers.predict_proba(padded))


@pytest.mark.parametrize("weight", [1, 2])
def test_many_splits_keep_no_weight_for_every_row(weight):
    classes, weights = np.arange(500) % 2, np.full(500, float(weight))
    leave_one_out = [(np.delete(np.arange(500), i), [i]) for i in range(500)]
    for cv in (500, leave_one_out):
        splits = make_splits(cv, None, classes, weights, None, np.random.default_rng(0))
        assert sum(np.size(field) for split in splits for field in split) <= 4 * weights.sum()
        for split in splits:
            held = np.bincount(split.held_out, weights[split.held_out], 500)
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
        (range(1, 13), [3.5, 6.5, 9.5]),
        ([0] * 90 + [4, 6, 7], [0.5, 5.5, 6.5]),
        ([0.1, 0.2, 0.2, 0.3, 0.1 + 0.2], [0.15, 0.25]),
        ([1.5, np.nextafter(1.5, 2)], []),
        ([2, 2], []),
    ],
)
def test_fine_edges(values, edges):
    assert cut_finely(np.array(values, float)).edges == edges


@pytest.mark.parametrize("seed", range(10))
def test_merged_bins_are_the_partition_of_most_evidence(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.choice([3, 30], (3, 7, 2))).astype(float)
    n_bins, log_odds, prior = np.array([7, 5]), rng.normal(-1, 1, (7, 2)), np.array([2.0, 3, 5])

    def log_beta(terms):
        return sum(map(math.lgamma, terms)) - math.lgamma(sum(terms))

    def evidence(table, starts):
        runs = np.add.reduceat(counts[:, : n_bins[table], table], starts, axis=1).T
        edges = log_odds[np.array(starts[1:], int) - 1, table].sum()
        return edges + sum(log_beta(run + prior) - log_beta(prior) for run in runs)

    found = merge_bins(counts, n_bins, log_odds, prior)
    for table, n in enumerate(n_bins):
        every = ([0, *edges] for k in range(n) for edges in combinations(range(1, n), k))
        best = max(evidence(table, starts) for starts in every)
        # Stirling's formula errs by about a twelfth of the reciprocal of each term.
        assert evidence(table, np.flatnonzero(found[:, table])) > best - 0.1


@pytest.mark.parametrize("factor", [1, 1.0001, 1e9])
@pytest.mark.parametrize(
    ("inner", "values"), [(MixedNB, "abc"), (MixedNB, [1, 2, 3]), (GaussianNB, [1, 2, 3])]
)
def test_a_table_of_counts_gives_its_shares(inner, values, factor):
    X, counts = [[v] for v in values for _ in "01"], np.array([900, 100, 500, 500, 100, 900])
    tuned = TunedNB(inner()).fit(X, [0, 1] * 3, factor * counts)
    assert_allclose(tuned.predict_proba(X[::2])[:, 1], [0.1, 0.5, 0.9], atol=0.03)


def test_a_table_of_counts_gives_the_model_of_its_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (20_000, 2))
    y = rng.random(20_000) < posterior(X[:, 0] - 1.5 * (X[:, 1] == 1))
    cells, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    tuned = TunedNB(MixedNB(categorical_features=[0, 1]))
    from_counts = tuned.fit(cells[:, :2], cells[:, 2], counts).predict_proba(cells[:, :2])
    assert_allclose(from_counts, tuned.fit(X, y).predict_proba(cells[:, :2]), atol=0.015)


@pytest.mark.parametrize("n_left_out", [2, 5])
def test_a_table_of_counts_still_learns_without_one_of_its_columns(n_left_out):
    rng = np.random.default_rng(0)
    X = rng.integers(0, [3, 2, n_left_out], (5000, 3))
    y = rng.random(5000) < posterior(X[:, 0] - 1.5 * X[:, 1])
    cells, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    tuned = TunedNB(MixedNB(categorical_features=[0, 1]))
    from_counts = tuned.fit(cells[:, :2], cells[:, 3], counts).predict_proba(cells[:, :2])
    assert_allclose(from_counts, tuned.fit(X[:, :2], y).predict_proba(cells[:, :2]), atol=0.03)


def test_a_list_of_levels_with_one_label_each_is_learnt():
    X, y = [[level] for level in "abcdefghijkl"], np.arange(12) % 2
    assert_allclose(TunedNB(MixedNB()).fit(X, y, [500] * 12).predict_proba(X)[:, 1], y, atol=0.01)


@pytest.mark.parametrize("kind", ["amounts", "counts times a class's weight"])
def test_a_table_of_other_sums_does_not_make_noise_look_sure(kind):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(300, size=3000), rng.random(3000) < 0.1])
    cells, cell_of = np.unique(rows, axis=0, return_inverse=True)
    weights = rng.lognormal(5, 1, 3000) if kind == "amounts" else np.where(rows[:, 1], 9, 1)
    tuned = TunedNB(MixedNB(categorical_features=[0]))
    tuned.fit(cells[:, :1], cells[:, 1], np.bincount(cell_of.ravel(), weights))
    assert tuned.predict_proba(cells[:, :1])[:, 1].std() < 0.03


def test_a_few_heavy_rows_of_numbers_stay_whole():
    X = np.random.default_rng(0).normal(size=(8, 5))
    assert_allclose(TunedNB().fit(X, [0, 1] * 4, [20] * 8).predict_proba(X), 0.5, atol=0.01)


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
