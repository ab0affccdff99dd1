"""fastgnb.sklearn: the inherited protocol. scripts/integrations.sh has other tools."""

import doctest
import io
import pickle
import pickletools

import numpy as np
import pytest
from support import D_LABELS, D, assert_identical, blobs, run_code

import fastgnb

sklearn = pytest.importorskip("sklearn")

from sklearn import naive_bayes  # noqa: E402
from sklearn.base import BaseEstimator, clone  # noqa: E402
from sklearn.model_selection import GridSearchCV  # noqa: E402
from sklearn.utils.estimator_checks import parametrize_with_checks  # noqa: E402

from fastgnb.sklearn import GaussianNB, MixedNB, TunedNB, load  # noqa: E402

both = pytest.mark.parametrize("cls", [GaussianNB, MixedNB])
CALIBRATION = {"scale": 2.0, "power": 1.5, "bias": {0: 0.7, 2: -0.4}}


def plain(cls):
    return getattr(fastgnb, cls.__name__)


@parametrize_with_checks([GaussianNB(), MixedNB(), TunedNB()])
def test_check_estimator(estimator, check):
    check(estimator)


def test_the_classes_are_scikit_learns():
    assert isinstance(GaussianNB(), naive_bayes.GaussianNB)
    assert isinstance(MixedNB(), BaseEstimator)
    assert repr(GaussianNB(ddof=1)) == "GaussianNB(ddof=1)"
    assert GaussianNB.get_params is BaseEstimator.get_params


@both
def test_the_model_is_the_plain_one(cls):
    X, y = blobs()
    parameters = {"priors": {0: 0.5, 1: 0.3, 2: 0.2}, "ddof": 1, "calibration": CALIBRATION}
    assert_identical(cls(**parameters).fit(X, y), plain(cls)(**parameters).fit(X, y), X)


def test_tuning_gives_the_plain_result_in_these_classes():
    X, y = blobs()
    tuned = pickle.loads(pickle.dumps(TunedNB().fit(X, y)))
    assert type(tuned) is TunedNB and type(tuned.best_estimator_) is GaussianNB
    assert_identical(tuned.best_estimator_, fastgnb.TunedNB().fit(X, y).best_estimator_, X)
    assert "TunedNB" in tuned._repr_html_()


@both
def test_merge_keeps_the_first_class(cls):
    ours, theirs = cls().fit(D[:2], D_LABELS[:2]), plain(cls)().fit(D[2:], D_LABELS[2:])
    for first, second in ((ours, theirs), (theirs, ours)):
        merged = first.merge(second)
        assert type(merged) is type(first) and merged.theta_.tolist() == [[1], [5]]


@both
def test_pickles_and_files(cls):
    X, y = blobs()
    model, file = cls(ddof=1).fit(X, y), io.BytesIO()
    data = pickle.dumps(model, protocol=2)
    names = {name for op, name, _ in pickletools.genops(data) if op.name == "GLOBAL"}
    assert {name for name in names if "fastgnb" in name} == {f"fastgnb.sklearn {cls.__name__}"}
    model.save(file)
    assert type(fastgnb.load(io.BytesIO(file.getvalue()))) is plain(cls)
    for twin in (pickle.loads(data), load(io.BytesIO(file.getvalue()))):
        assert type(twin) is cls and twin.get_params() == model.get_params()
        assert_identical(twin, model, X)


@both
def test_metadata_routing(cls):
    X, y = blobs()
    with sklearn.config_context(enable_metadata_routing=True):
        model = cls().set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
        search = GridSearchCV(clone(model), {"ddof": [0, 1]}).fit(X, y, w=np.full(len(y), 3.0))
        model.set_partial_fit_request(sample_weight="v")
    assert search.best_estimator_.class_count_.sum() == 3 * len(y)
    assert clone(model).get_metadata_routing().partial_fit.requests["sample_weight"] == "v"


def test_a_subclass_may_have_its_own_joint_but_not_its_own_update():
    class Contrary(GaussianNB):
        def _joint_log_likelihood(self, X):
            return -super()._joint_log_likelihood(X)

    assert Contrary().fit(D, D_LABELS).predict(D).tolist() == [1, 1, 0, 0]
    with pytest.raises(TypeError, match="_partial_fit"):
        type("Noisy", (GaussianNB,), {"_partial_fit": None, "__module__": __name__})


class Computed(GaussianNB):
    """Its ddof is not what its dict holds."""

    ddof = property(lambda self: self.shift, lambda self, value: vars(self).update(ddof=value))
    shift = 0


@pytest.mark.parametrize("cls, name", [(GaussianNB, "ddof"), (Computed, "shift")])
def test_one_row_notices_a_changed_parameter(cls, name):
    model = cls(var_smoothing=0).fit(D, D_LABELS).learn_one([1], 0)
    setattr(model, name, 1)
    assert model.learn_one([5], 1).var_.tolist() == [[1], [1]]


@both
def test_the_diagram(cls):
    model = cls(ddof=1).fit(D, ["<xy>", "<xy>", "c", "c"])
    page = model._repr_html_()
    assert "ddof" in page and "<xy>" not in page
    if "Fitted attributes" in naive_bayes.GaussianNB().fit(D, D_LABELS)._repr_html_():
        assert "theta_" in page and "var_smoothing" in page
    assert "Not fitted" in cls()._repr_html_()


@pytest.mark.parametrize("cls", [GaussianNB, MixedNB, TunedNB])
def test_the_docstrings_example(cls):
    assert f"from fastgnb.sklearn import {cls.__name__}" in cls.__doc__
    example = doctest.DocTestParser().get_doctest(cls.__doc__, {}, cls.__name__, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_module_loads_on_first_use():
    code = """
        import sys, fastgnb
        print("sklearn" in sys.modules, fastgnb.sklearn.MixedNB.__module__, "onnx" in sys.modules)
    """
    assert run_code(code) == "False fastgnb.sklearn False\n"


# ONNX
