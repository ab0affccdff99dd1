"""TunedNB: its search, its inputs, hard data, and scikit-learn's protocol."""

import pickle
import pickletools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_identical, blobs, run_code

import fastgnb
from fastgnb import GaussianNB, MixedNB, TunedNB
from fastgnb._model.settings import check_settings
from fastgnb._tuning.data import Data
from fastgnb._tuning.folds import Folds
from fastgnb._tuning.plan import Plan
from fastgnb._tuning.search import Scope, Search
from fastgnb._tuning.tune import CHOSEN


def log_loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


def redundant(n_rows, priors=(0.5, 0.5), seed=0):
    """Eight copies of one feature, and the true P(class 1)."""
    rng = np.random.default_rng(seed)
    y = rng.choice(2, n_rows, p=priors)
    x = rng.normal(y, 1)
    return np.repeat(x[:, None], 8, axis=1), y, 1 / (1 + priors[0] / priors[1] * np.exp(0.5 - x))


def records(n_rows=90):
    X, y = blobs(n_rows, 2)
    colours = np.array(["red", "green", "blue", None])[(y + (X[:, 0] > 1)) % 4]
    return [{"a": a, "colour": c, "b": b} for (a, b), c in zip(X.tolist(), colours, strict=True)], y


def assert_same_choice(tuned, expected):
    assert tuned.best_index_ == expected.best_index_
    scores = [each.cv_results_["mean_test_score"] for each in (tuned, expected)]
    assert_allclose(*scores, rtol=1e-7)
    assert_allclose(tuned.best_estimator_.var_, expected.best_estimator_.var_, rtol=1e-10)


def test_the_best_estimator_is_a_plain_fit_with_the_best_parameters():
    X, y = blobs()
    old = {"scale": 1, "power": 9}
    inner = GaussianNB([0.2, 0.3, 0.5], ddof=1, missing="ignore", calibration=old)
    tuned = TunedNB(inner).fit(X, y)
    plain = GaussianNB(**inner.get_params() | tuned.best_params_).fit(X, y)
    assert tuned.best_estimator_.get_params() == plain.get_params()
    assert_identical(tuned.best_estimator_, plain, X)
    assert inner.calibration is old and not hasattr(inner, "classes_")
    assert_same_choice(tuned, TunedNB(inner.set_params(calibration=None)).fit(X, y))

    results = tuned.cv_results_
    assert {len(column) for column in results.values()} == {len(results["params"])}
    assert results["params"][results["rank_test_score"].argmin()] == tuned.best_params_
    assert tuned.best_score_ == pytest.approx(results["mean_test_score"].max(), abs=1e-7)


def test_predictions_are_those_of_the_best_estimator(tmp_path):
    X, y = blobs()
    tuned = TunedNB().fit(X, y)
    tuned.save(tmp_path / "model.json")
    best = fastgnb.load(tmp_path / "model.json")
    for name in ("predict", "predict_proba", "predict_joint_log_proba", "score_samples"):
        assert_array_equal(getattr(tuned, name)(X), getattr(best, name)(X))
    assert tuned.predict_proba_one(X[0]) == best.predict_proba_one(X[0])
    assert tuned.predict_one(X[0]) == tuned.explain(X[0]).label == best.predict_one(X[0])
    assert tuned.predictor().predict(X[1]) == best.predict_one(X[1])
    assert tuned.score(X, y) == best.score(X, y)
    assert_array_equal(tuned.feature_importances_, best.feature_importances_)


@pytest.mark.parametrize(
    ("inner", "given"),
    [
        (GaussianNB, {}),
        (GaussianNB, {"feature_weights": [1, 0, 2, 0.5, 1], "ddof": 1}),
        (GaussianNB, {"bounds": {0: (-1, 1), 3: (0, None)}}),
        (MixedNB, {"bins": {}}),
        (MixedNB, {"bins": {"a": [0, 5], "b": [0, 1]}, "bounds": {"b": (0.5, 3)}}),
        (MixedNB, {"bins": {"a": [0, 5]}, "level_smoothing": "laplace", "missing": "ignore"}),
    ],
)
def test_held_out_scores_are_those_of_models_fitted_on_each_split(inner, given):
    rows, y = records() if inner is MixedNB else blobs(90)
    for i in range(90 if inner is MixedNB else 0):
        rows[i]["a"] = None if i % 7 == 0 else np.exp(3 * rows[i]["a"]) * (y[i] > 0)
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 4, 90)
    # They overlap, repeat rows and leave rows out.
    splits = [(rng.integers(0, 80, 70), rng.integers(0, 80, 25)) for _ in range(3)]
    given = {"bounds": {}} | given
    settings = check_settings(inner.__name__, inner(**given).get_params())
    plan = Plan(Data(rows, y, weights, None, settings), splits, rng)
    folds = Folds(plan, plan.splits)
    search = Search(folds, Scope.of(folds, frozenset(CHOSEN[inner.__name__]) - given.keys()))
    for trial in search.run()[0]:
        curve = dict(zip(("scale", "power"), trial.curve, strict=True))
        params = (
            given | trial.params | {"calibration": curve | {"bias": dict(enumerate(trial.bias))}}
        )
        params["feature_weights"] = trial.weights[[0, 2, 1]] if inner is MixedNB else trial.weights
        logs = []
        for train, test in splits:
            model = inner(**params)
            if inner is MixedNB:
                model.alpha *= weights[train].sum() / weights.sum()
            model.fit([rows[i] for i in train], y[train], weights[train])
            logs.append(model.predict_log_proba([rows[i] for i in test])[range(25), y[test]])
        tested = np.concatenate([test for _, test in splits])
        expected = -np.average(np.concatenate(logs), weights=weights[tested])
        assert trial.log_loss == pytest.approx(expected)


@pytest.mark.parametrize("n_rows", [3000, 60_000])
def test_redundant_features_get_their_true_probabilities(n_rows):
    X, _, truth = redundant(2000, (0.8, 0.2), seed=1)
    data = redundant(n_rows, (0.8, 0.2))[:2]
    assert np.abs(GaussianNB().fit(*data).predict_proba(X)[:, 1] - truth).mean() > 0.1
    assert np.abs(TunedNB().fit(*data).predict_proba(X)[:, 1] - truth).mean() < 0.02


@pytest.mark.parametrize("priors", [[0.9, 0.1], {1: 0.1, 0: 0.9}])
def test_probabilities_are_for_the_given_priors(priors):
    X, _, truth = redundant(2000, (0.9, 0.1), seed=1)
    tuned = TunedNB(GaussianNB(priors)).fit(*redundant(5000, (0.3, 0.7))[:2])
    assert np.abs(tuned.predict_proba(X)[:, 1] - truth).mean() < 0.02


def test_a_class_of_prior_zero_is_never_predicted():
    X, y = blobs()
    assert not TunedNB(GaussianNB([0.5, 0, 0.5])).fit(X, y).predict_proba(X)[:, 1].any()


def test_the_seed_decides_the_result_and_the_threads_do_not():
    X, y = blobs(30_000, 12)
    first = TunedNB().fit(X, y).best_params_
    fastgnb.set_num_threads(1)
    assert TunedNB().fit(X, y).best_params_ == first
    assert TunedNB(random_state=np.random.default_rng(0)).fit(X, y).best_params_ == first
    assert TunedNB(random_state=np.random.RandomState(0)).fit(X, y).best_params_ != first


def test_weight_zero_is_no_row():
    X, y = blobs()
    weights = np.arange(200) % 3 > 0
    assert_same_choice(TunedNB().fit(X, y, weights), TunedNB().fit(X[weights], y[weights]))


def test_weights_that_sum_to_one_do_not_weaken_the_calibration():
    X, y = blobs()
    assert_same_choice(TunedNB().fit(X, y, np.full(200, 1 / 200)), TunedNB().fit(X, y))
    rows, y = records(200)
    scaled, plain = (TunedNB(MixedNB()).fit(rows, y, w) for w in (np.full(200, 1e-3), None))
    assert_allclose(scaled.predict_proba(rows), plain.predict_proba(rows), atol=1e-9)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=0.02)


def test_a_sample_keeps_rare_classes_at_their_frequency():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 2], [150_000, 50_000, 20]))
    X = rng.normal(y[:, None], 1, (len(y), 2)).repeat(3, axis=1)
    assert_allclose(TunedNB().fit(X, y).predict_proba(X).sum(axis=0), np.bincount(y), rtol=0.25)


def as_container(name, rows):
    library, _, form = name.partition(" ")
    module = pytest.importorskip(library)
    if library in ("pandas", "polars"):
        return module.DataFrame(rows)
    table = pytest.importorskip("pyarrow").Table.from_pylist(rows)
    if library == "duckdb":
        return module.from_arrow(table)
    return table.to_reader(max_chunksize=7) if form else table


@pytest.mark.parametrize("name", ["pandas", "polars", "pyarrow", "pyarrow stream", "duckdb"])
def test_containers_give_the_same_model(name):
    rows, y = records()
    labelled = [row | {"y": label} for row, label in zip(rows, y.tolist(), strict=True)]
    tuned = TunedNB(MixedNB()).fit(as_container(name, labelled), "y")
    assert_same_choice(tuned, TunedNB(MixedNB()).fit(rows, y))
    assert tuned.feature_names_in_.tolist() == ["a", "colour", "b"]


def test_a_splitter_does_not_use_up_a_stream():
    cv = pytest.importorskip("sklearn.model_selection").StratifiedKFold(3)
    rows, y = records()
    tuned = TunedNB(MixedNB(), cv=cv).fit(as_container("pyarrow stream", rows), y)
    assert_same_choice(tuned, TunedNB(MixedNB(), cv=cv.split(rows, y)).fit(rows, y))
    with pytest.raises(ValueError, match="X has more rows than the 50 labels"):
        tuned.fit(as_container("pyarrow stream", rows), y[:50])


def test_labels_and_weights_may_name_columns():
    rows, y = records()
    labelled = [row | {"y": label, "w": 1 + label} for row, label in zip(rows, y, strict=True)]
    tuned = TunedNB(MixedNB()).fit(labelled, "y", "w")
    assert_same_choice(tuned, TunedNB(MixedNB()).fit(rows, y, 1 + y))


def test_sparse_data_gives_the_dense_model():
    X, y = blobs(12_000)
    X[np.abs(X) < 1] = 0
    matrix = pytest.importorskip("scipy.sparse").csc_array(X)
    assert_same_choice(TunedNB().fit(matrix, y), TunedNB().fit(X, y))


def test_dask_is_refused():
    X, y = blobs()
    with pytest.raises(TypeError, match="cannot fit Dask collections"):
        TunedNB().fit(pytest.importorskip("dask.array").from_array(X), y)


def test_a_table_without_numbers_keeps_its_smoothing():
    rows, y = records()
    tuned = TunedNB(MixedNB(var_smoothing=0, alpha=3)).fit([{"c": r["colour"]} for r in rows], y)
    assert set(tuned.cv_results_["param_var_smoothing"].tolist()) == {0}
    assert tuned.best_estimator_.alpha == 3


def test_a_warning_is_given_once():
    rows, y = records()
    rows[0]["colour"], rows[1]["colour"] = "Red", "red"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        TunedNB(MixedNB()).fit(rows, y)
    assert ["'Red'" in str(each.message) for each in caught] == [True]
    assert caught[0].filename == __file__


def test_progress_goes_to_standard_error(capsys):
    TunedNB().fit(*blobs())
    assert capsys.readouterr() == ("", "")
    TunedNB(verbose=True).fit(*blobs())
    out, err = capsys.readouterr()
    assert not out and "[TunedNB] smoothing='pooled', var_smoothing=2.0: log-loss" in err


@pytest.mark.parametrize("distance", [20, 1e8, 1e140])
def test_separable_classes_are_likely_but_not_certain(distance):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 2)) + distance * y[:, None]
    right = TunedNB().fit(X, y).predict_proba(X)[np.arange(200), y]
    assert right.min() > 0.95 and right.max() < 1 - 1e-4


def test_infinite_log_odds_do_not_spoil_the_calibration():
    X, y = blobs(300)
    X *= 1e-100
    wild = np.vstack([X, np.full((1, 5), 1e120)]), np.append(y, 0)
    weights = np.append(np.ones(300), 1e-3)
    cv = [(np.arange(150), np.arange(150, 301)), (np.arange(150, 300), np.arange(150))]
    score = TunedNB(cv=cv).fit(*wild, weights).best_score_
    cv[0] = np.arange(150), np.arange(150, 300)
    assert score == pytest.approx(TunedNB(cv=cv).fit(X, y).best_score_, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_weights_of_any_size_give_finite_probabilities(seed):
    X, y = blobs(seed=seed)
    weights = 10 ** np.random.default_rng(seed).uniform(-300, 300, 200)
    assert_allclose(TunedNB().fit(X, y, weights).predict_proba(X).sum(axis=1), 1)


def test_candidates_whose_variances_underflow_are_passed_over():
    y = np.arange(200) % 2
    tuned = TunedNB().fit(1e-150 * y[:, None], y)
    assert np.isnan(tuned.cv_results_["mean_test_score"][0])
    assert tuned.predict([[0], [1e-150]]).tolist() == [0, 1]


@pytest.mark.parametrize("spread", [0, 1])
def test_useless_features_give_the_priors(spread):
    y = np.repeat([0, 1, 2], [700, 280, 20])
    X = 5 + spread * np.random.default_rng(0).normal(size=(1000, 30))
    errors = TunedNB().fit(X, y).predict_proba(X) - [0.7, 0.28, 0.02]
    assert np.abs(errors).mean() < 0.02


@pytest.mark.parametrize("n_rare", [1, 2, 4])
def test_a_class_may_be_smaller_than_the_folds(n_rare):
    X, y = blobs(300)
    tuned = TunedNB().fit(np.vstack([X, X[:n_rare] + 30]), [*y, *[3] * n_rare])
    assert (tuned.predict(X[:n_rare] + 30) == 3).all()
    assert 0 < tuned.predict_proba(X)[:, 3].mean() < 0.02
    assert log_loss(tuned, X, y) < 1.1 * log_loss(GaussianNB().fit(X, y), X, y)


def test_hundreds_of_classes_of_unequal_size():
    rng = np.random.default_rng(0)
    priors = 1 / np.arange(1, 201) / (1 / np.arange(1, 201)).sum()
    y = np.append(np.arange(200), rng.choice(200, 3000, p=priors))
    X = rng.normal(rng.normal(size=(200, 6))[y], 1).repeat(3, axis=1)
    tuned = TunedNB().fit(X[:2000], y[:2000])
    assert log_loss(tuned, X[2000:], y[2000:]) < -0.75 * np.log(priors[y[2000:]]).mean()


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({}, [0, 0, 1, 1], "Too little data.*n_samples=4"),
        ({}, [0, 1, 2, 3, 4, 5], "Too little data.*at least two rows"),
        ({"cv": [([0, 1], [])]}, [0, 1], "Too little data.*holds out no row"),
        ({"cv": 1}, [0, 1], "'cv' parameter"),
        ({"cv": "5"}, [0, 1], "'cv' parameter"),
        ({"cv": [0, 1]}, [0, 1], "'cv' parameter"),
        ({"cv": [([0.5], [1])]}, [0, 1], "'cv' parameter"),
        ({"cv": []}, [0, 1], "no splits"),
        ({"cv": [([0], [2])]}, [0, 1], "row 2, but there are only 2"),
        ({"random_state": "a"}, [0, 1], "'random_state' parameter"),
        ({"estimator": GaussianNB([1.0])}, [0, 1] * 5, "Number of priors"),
        ({"estimator": GaussianNB}, [0, 1], "must be an instance"),
        ({"estimator": TunedNB()}, [0, 1], "must be an instance"),
    ],
)
def test_a_refused_fit_changes_nothing(parameters, y, message):
    tuned = TunedNB().fit(*blobs()).set_params(**parameters)
    before = vars(tuned).copy()
    with pytest.raises((ValueError, TypeError), match=message):
        tuned.fit(np.arange(len(y))[:, None], y)
    assert all(value is before[name] for name, value in vars(tuned).items())


def test_learning_on_is_left_to_the_best_estimator():
    assert not hasattr(TunedNB(), "partial_fit")
    with pytest.raises(AttributeError, match=r"best_estimator_\.partial_fit"):
        TunedNB().fit(*blobs()).partial_fit(*blobs())


def test_too_many_classes_are_refused():
    y = np.arange(10_001).repeat(3)
    with pytest.raises(ValueError, match="at most 10,000 classes, but y has 10,001"):
        TunedNB().fit(y[:, None], y)


def test_subclasses_are_kept_unless_they_learn_in_their_own_way():
    class Named(GaussianNB):
        def __init__(self, title=""):
            super().__init__()
            self.title = title

    class Logged(GaussianNB):
        def fit(self, X, y):
            return super().fit(np.log(X), y)

    best = TunedNB(Named("mine")).fit(*blobs()).best_estimator_
    assert type(best) is Named and best.title == "mine" and best.calibration
    with pytest.raises(TypeError, match="Logged's own fit"):
        TunedNB(Logged()).fit(*blobs())


def test_pickles_name_only_public_classes():
    rows, y = records()
    tuned = TunedNB(MixedNB()).fit(rows, y)
    data = pickle.dumps(tuned, protocol=3)
    modules = {arg.split()[0] for op, arg, _ in pickletools.genops(data) if op.name == "GLOBAL"}
    assert {name for name in modules if not name.startswith("numpy")} == {"fastgnb"}
    assert_array_equal(pickle.loads(data).predict_proba(rows), tuned.predict_proba(rows))


def test_it_loads_on_first_use_and_needs_only_numpy():
    run_code("""
        import sys, fastgnb
        assert "fastgnb._tuning" not in sys.modules
        fastgnb.TunedNB().fit([[x] for x in range(10)], [0, 1] * 5)
        assert not {"scipy", "sklearn", "pandas"} & sys.modules.keys()
    """)


@pytest.mark.parametrize("inner", [None, MixedNB()])
def test_check_estimator(inner):
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    results = checks.check_estimator(TunedNB(inner))
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_pipeline_passes_weights_on(is_routed):
    sklearn = pytest.importorskip("sklearn")
    from sklearn.pipeline import Pipeline

    X, y = blobs()
    with sklearn.config_context(enable_metadata_routing=is_routed):
        tuned = TunedNB().set_fit_request(sample_weight=True) if is_routed else TunedNB()
        pipeline = sklearn.clone(Pipeline([("nothing", "passthrough"), ("nb", tuned)]))
        pipeline.fit(X, y, **{"sample_weight" if is_routed else "nb__sample_weight": 1 + y})
    assert_same_choice(pipeline[-1], TunedNB().fit(X, y, 1 + y))
