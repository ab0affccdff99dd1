"""Inside scikit-learn's tools, and moving to and from its GaussianNB."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_identical, assert_same_statistics, blobs

from fastgnb import GaussianNB

sklearn = pytest.importorskip("sklearn")

import joblib  # noqa: E402
from sklearn import (  # noqa: E402
    base,
    calibration,
    datasets,
    ensemble,
    exceptions,
    feature_selection,
    model_selection,
    naive_bayes,
    pipeline,
    preprocessing,
)
from sklearn.utils import estimator_checks, estimator_html_repr  # noqa: E402

X, Y = datasets.load_wine(return_X_y=True)
WEIGHTS = np.random.default_rng(0).integers(1, 4, len(Y))


class Tempered(GaussianNB):
    __slots__ = ("temperature",)

    def __init__(self, temperature=1.0, priors=None):
        super().__init__(priors)
        self.temperature = temperature

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


@pytest.mark.filterwarnings(
    "ignore:.*does not inherit", "ignore::sklearn.exceptions.SkipTestWarning"
)
@pytest.mark.parametrize(
    "parameters", [{}, {"smoothing": "per_feature", "ddof": 1}, {"missing": "ignore"}]
)
def test_check_estimator(parameters):
    results = estimator_checks.check_estimator(GaussianNB(**parameters))
    assert sum(result["status"] == "passed" for result in results) > 50


def test_check_dataframe_column_names_consistency():
    assert (
        estimator_checks.check_dataframe_column_names_consistency("GaussianNB", GaussianNB())
        is None
    )


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_real_data(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    with warnings.catch_warnings(action="error"):
        GaussianNB().fit(X, y)
        ours = GaussianNB().fit(X[::2], y[::2])
    theirs = naive_bayes.GaussianNB().fit(X[::2], y[::2])
    assert_same_statistics(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), atol=1e-9)


WRAPPERS = {
    "pipeline": lambda m: pipeline.make_pipeline(preprocessing.StandardScaler(), m),
    "grid": lambda m: model_selection.GridSearchCV(m, {"var_smoothing": [1e-9, 1]}, n_jobs=2),
    "calibrated": calibration.CalibratedClassifierCV,
    "voting": lambda m: ensemble.VotingClassifier([("a", m), ("b", m)], voting="soft"),
    "stacking": lambda m: ensemble.StackingClassifier([("a", m)], final_estimator=m),
    "bagging": lambda m: ensemble.BaggingClassifier(m, random_state=0),
    "boosting": lambda m: ensemble.AdaBoostClassifier(m, n_estimators=5, random_state=0),
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_meta_estimators(wrapper, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        ours, theirs = (WRAPPERS[wrapper](m) for m in (GaussianNB(), naive_bayes.GaussianNB()))
        assert np.mean(ours.fit(X, Y).predict(X) == theirs.fit(X, Y).predict(X)) > 0.99
        assert "GaussianNB" in estimator_html_repr(ours)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_fit(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model = GaussianNB()
        if routing:
            with pytest.raises(exceptions.UnsetMetadataPassedError):
                WRAPPERS["grid"](model).fit(X, Y, sample_weight=WEIGHTS)
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        model = pickle.loads(pickle.dumps(base.clone(model)))
        search = WRAPPERS["grid"](model).fit(X, Y, sample_weight=WEIGHTS)
        results = model_selection.cross_validate(
            model, X, Y, cv=2, params={"sample_weight": WEIGHTS}, return_estimator=True
        )
    assert search.best_estimator_.class_count_.sum() == WEIGHTS.sum()
    assert sum(each.class_count_.sum() for each in results["estimator"]) == WEIGHTS.sum()


def test_bad_requests():
    with pytest.raises(RuntimeError, match="routing is enabled"):
        GaussianNB().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True), pytest.raises(TypeError):
        GaussianNB().set_partial_fit_request(colour=True)


def test_the_protocol():
    model = GaussianNB({0: 0.5, 1: 0.5}, ddof=1).fit(D, D_LABELS)
    assert base.is_classifier(model)
    assert not hasattr(model, "decision_function")
    assert repr(model) == "GaussianNB(ddof=1, priors={0: 0.5, 1: 0.5})"
    assert "GaussianNB" in model._repr_html_()
    assert "<img>" not in GaussianNB({"<img>": 1})._repr_html_()
    assert base.clone(model).get_params() == model.get_params()
    with pytest.raises(exceptions.NotFittedError):
        base.clone(model).predict(D)
    with pytest.raises(ValueError, match="Invalid parameter 'alpha'"):
        model.set_params(ddof=0, alpha=1)
    assert model.ddof == 1


def test_subclass():
    model = base.clone(Tempered(2.0)).fit(D, D_LABELS)
    model.note = "mine"
    for twin in (pickle.loads(pickle.dumps(model)), model.merge()):
        assert (repr(twin), twin.note) == ("Tempered(temperature=2.0)", "mine")
        assert twin.score(D, D_LABELS) == 0.5


def test_copies_are_independent(tmp_path):
    model = GaussianNB().fit(X, Y)
    model.theta_[0, 0] = 13
    joblib.dump(model, tmp_path / "model")
    for twin in (copy.copy(model), copy.deepcopy(model), joblib.load(tmp_path / "model", "r")):
        assert_identical(twin, model, X)
        twin.theta_[0, 0] = 0
        assert twin.learn_one(X[0], 0).class_count_[0] == model.class_count_[0] + 1
    assert model.theta_[0, 0] == 13


@pytest.mark.parametrize(
    "selector",
    [
        feature_selection.SelectFromModel(GaussianNB(), max_features=16, threshold=0),
        feature_selection.RFE(GaussianNB(), n_features_to_select=16, step=4),
    ],
)
def test_selected_pixels_classify_digits(selector):
    X, y = datasets.load_digits(return_X_y=True)
    selected = selector.fit_transform(X, y)
    assert selected.shape[1] == 16
    # All 64 pixels score 0.81.
    assert model_selection.cross_val_score(GaussianNB(), selected, y).mean() > 0.8


@pytest.mark.parametrize("priors", [None, [0.2, 0.3, 0.5]])
def test_from_and_to_sklearn(priors):
    pd = pytest.importorskip("pandas")
    frame, labels = pd.DataFrame(X).add_prefix("x"), np.array(list("abc"))[Y]
    theirs = naive_bayes.GaussianNB(priors=priors).fit(frame[::2], labels[::2])
    ours = GaussianNB.from_sklearn(theirs)
    back = ours.to_sklearn()
    assert_allclose(ours.predict_proba(frame), theirs.predict_proba(frame), atol=1e-11)
    assert_array_equal(back.predict_proba(frame), theirs.predict_proba(frame))
    whole = GaussianNB(priors).fit(frame, labels)
    assert_same_statistics(ours.partial_fit(frame[1::2], labels[1::2]), whole)
    assert_allclose(back.partial_fit(frame[1::2], labels[1::2]).theta_, whole.theta_)
    assert theirs.class_count_.sum() == len(X[::2])


def test_narrow_features_survive_learning_on_in_sklearn():
    X, y = blobs(200, 3)
    X *= [1, 1e5, 1e-3]
    model = GaussianNB(smoothing="per_feature").fit(X, y)
    assert_allclose(model.to_sklearn().partial_fit(X, y).var_, model.var_, rtol=1e-8)


def test_conversions_that_would_predict_differently():
    ghost = (D, D_LABELS, [0, 1, 2])
    with pytest.raises(ValueError, match="Class 2 has a prior but no data"):
        GaussianNB([0.4, 0.4, 0.2]).partial_fit(*ghost).to_sklearn()
    with pytest.raises(ValueError, match="Class 2 has a prior but no data"):
        GaussianNB.from_sklearn(naive_bayes.GaussianNB(priors=[0.4, 0.4, 0.2]).partial_fit(*ghost))
    with pytest.raises(ValueError, match="zero variance in feature 0"):
        GaussianNB().fit(0 * D, D_LABELS).to_sklearn()
    with pytest.raises(ValueError, match="not fitted"):
        GaussianNB.from_sklearn(naive_bayes.GaussianNB())
    with pytest.raises(TypeError, match="Expected scikit-learn's GaussianNB"):
        GaussianNB.from_sklearn(naive_bayes.BernoulliNB())


def test_onnx():
    skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    X, y = blobs()
    X = X.astype(np.float32)
    model = GaussianNB(smoothing="per_feature", ddof=1).fit(X, y)
    graph = skl2onnx.to_onnx(model.to_sklearn(), X[:1], options={"zipmap": False})
    labels, proba = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})
    assert_array_equal(labels, model.predict(X))
    assert_allclose(proba, model.predict_proba(X), atol=1e-5)
