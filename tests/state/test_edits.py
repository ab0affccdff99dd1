"""Users edit fitted models."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, P5, D, assert_identical, assert_p5, assert_same_statistics, blobs

from fastgnb import GaussianNB


@pytest.fixture
def model():
    model = GaussianNB().fit(D, D_LABELS)
    assert_p5(model)
    return model


def test_writing_through_an_earlier_view(model):
    view = model.theta_[:, 0]
    for _ in range(2):
        assert_p5(model)
        view[:] = view[::-1].copy()
        assert_p5(model, [[1]])
        assert model.predict_one([1]) == model.explain([1]).label == 1
        view[:] = view[::-1].copy()


def test_each_attribute_shows(model):
    model.sigma_ *= 2
    assert_allclose(model.predict_log_proba([[5]]) @ [-1, 1], 4)
    model.class_prior_ = [0.2, 0.8]
    assert_allclose(model.predict_proba([[3]]), [[0.2, 0.8]])
    model.classes_[1] = 7
    assert model.predict([[5]]) == 7
    model.classes_ = np.array(["low", "high"])
    assert model.predict([[5]]) == "high"
    model.class_count_[1] = 0
    assert_array_equal(model.predict_proba([[5]]), [[1, 0]])


def test_an_assigned_array_stays_live(model):
    theta = np.array([[1.0, 9], [5, 9]], np.float32)[:, :1]
    model.theta_ = theta
    assert_p5(model)
    theta += 1
    assert_p5(model, [[6]])


@pytest.mark.parametrize("ddof", [0, 1])
def test_learning_goes_on_from_edits(ddof):
    X, y = blobs()
    model = GaussianNB(ddof=ddof).fit(X[:100], y[:100])
    model.theta_ += 5
    model.class_prior_ = [1, 0, 0]
    model.partial_fit(X[100:101], y[100:101]).partial_fit(X[101:], y[101:])
    X[:100] += 5
    assert_same_statistics(model, GaussianNB(ddof=ddof).fit(X, y))


def test_edited_counts_and_variances(model):
    model.class_count_ *= 3
    model.var_[1] = 0
    model.learn_one([1], 0)
    expected = GaussianNB().fit([[0], [2], [5], [1]], [0, 0, 1, 0], [3, 3, 6, 1])
    assert_same_statistics(model, expected)


def test_reading_and_other_edits_lose_no_digits():
    X, y = blobs()
    read, untouched = (GaussianNB().fit(X[:99] + 1e12, y[:99]) for _ in range(2))
    read.theta_, read.class_prior_ = read.theta_.copy(), [1, 0, 0]
    for each in (read, untouched):
        each.partial_fit(X[99:] + 1e12, y[99:])
    assert_identical(read, untouched)


def test_renamed_classes_go_on_learning(model):
    model.classes_ = np.array(["z", "a"])
    assert_array_equal(model.partial_fit([[1]], ["z"], ["a", "z"]).class_count_, [3, 2])
    assert model.learn_one([9], "m").classes_.tolist() == ["a", "m", "z"]
    assert_array_equal(model.theta_[:, 0], [5, 9, 1])


def test_positional_priors_stay_with_renamed_classes():
    model = GaussianNB([0.9, 0.1]).fit(D, D_LABELS)
    model.classes_ = np.array(["z", "a"])
    assert model.merge(model).predict_proba_one([3])["z"] == pytest.approx(0.9)


def test_classes_renamed_to_one_label(model):
    model.classes_ = np.array([1, 1])
    assert model.score(D, D_LABELS) == 0.5
    assert model.predict_proba_one([5]) == {1: pytest.approx(1)}
    with pytest.raises(ValueError, match="label twice"):
        model.learn_one([1], 1)


def test_a_model_made_by_hand():
    model = GaussianNB()
    model.classes_, model.theta_, model.var_ = [0, 1], [[1], [5]], [[1], [1]]
    with pytest.raises(ValueError, match="not fitted"):
        model.predict([[5]])
    model.class_prior_ = [0.5, 0.5]
    assert model.n_features_in_ == 1
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba([[5]]), P5, atol=1e-8)
    with pytest.raises(ValueError, match="set class_count_"):
        model.partial_fit(D, D_LABELS)
    model.class_count_ = [2, 2]
    assert_same_statistics(model.partial_fit(D, D_LABELS), GaussianNB().fit(D, D_LABELS, 2))


def test_feature_names_can_be_set_and_deleted(model):
    model.feature_names_in_ = np.array(["a"], object)
    assert model.predict_one({"a": 5}) == 1
    del model.feature_names_in_
    assert not hasattr(model, "feature_names_in_")
    assert_p5(model)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("theta_", np.zeros((3, 1))),
        ("theta_", np.zeros((2, 9))),
        ("theta_", np.zeros(2)),
        ("theta_", np.zeros((2, 0))),
        ("theta_", 1.0),
        ("theta_", [["a"], ["b"]]),
        ("theta_", [[np.nan], [1]]),
        ("theta_", [[1e300], [1]]),
        ("var_", np.ones((1, 1))),
        ("var_", [[-1], [1]]),
        ("class_prior_", [1]),
        ("class_prior_", [-1, 2]),
        ("class_count_", np.ones((2, 1))),
        ("classes_", [0]),
        ("classes_", "ab"),
        ("epsilon_", np.ones(3)),
        ("n_features_in_", 2),
        ("feature_names_in_", ["a", "b"]),
    ],
)
def test_edits_that_disagree(model, name, value):
    setattr(model, name, value)
    for each in (model, copy.deepcopy(model)):
        with pytest.raises(ValueError, match=name):
            each.predict(D)
        with pytest.raises(ValueError, match=name):
            each.partial_fit(D[:1], D_LABELS[:1])
    assert_p5(model.fit(D, D_LABELS))


def test_an_array_resized_in_place(model):
    theta = np.array([[1.0], [5.0]])
    model.theta_ = theta
    assert_p5(model)
    theta.resize((1, 1), refcheck=False)
    with pytest.raises(ValueError, match="theta_ has shape"):
        model.predict(D)


def test_parameters_take_effect_at_the_next_update(model):
    priors = [0.1, 0.9]
    model.set_params(var_smoothing=0.1, ddof=1, priors=priors)
    assert_p5(model)
    assert_p5(pickle.loads(pickle.dumps(model)))
    model.partial_fit([[1]], [0])
    assert_same_statistics(model, GaussianNB(**model.get_params()).fit([*D, [1]], [*D_LABELS, 0]))
    priors.reverse()
    assert_array_equal(model.learn_one([1], 0).class_prior_, [0.9, 0.1])


def test_reordered_classes_keep_their_biases():
    model = GaussianNB(calibration={"scale": 1, "power": 1, "bias": {0: 3}}).fit(D, D_LABELS)
    for name in ("classes_", "theta_", "var_", "class_prior_", "class_count_"):
        setattr(model, name, getattr(model, name)[::-1].copy())
    assert model.predict_proba_one([3])[0] == pytest.approx(1 / (1 + np.exp(-3)))
