"""A subclass's overrides are honoured as scikit-learn honours them, or refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import D_LABELS, METHODS, D, blobs

from fastgnb import GaussianNB, MixedNB

X, Y = blobs()
ROWS = [dict(zip("abcde", row, strict=True)) for row in X.tolist()]


def with_joint(base):
    class Tempered(base):
        def _joint_log_likelihood(self, X):
            return super()._joint_log_likelihood(X * 0.5) / 3 + [0, 1, 0]

        def predict(self, X):
            return super().predict(X)

    return Tempered


def with_log_proba(base):
    class Flipped(base):
        def predict_log_proba(self, X):
            return super().predict_log_proba(X)[:, ::-1]

    return Flipped


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("base", [GaussianNB, MixedNB])
@pytest.mark.parametrize("subclass", [with_joint, with_log_proba])
@pytest.mark.parametrize("data", [X, ROWS], ids=["array", "named"])
def test_overrides_give_what_they_give_in_sklearn(base, subclass, data):
    naive_bayes = pytest.importorskip("sklearn.naive_bayes")
    ours = subclass(base)(smoothing="capped").fit(data, Y)
    theirs = subclass(naive_bayes.GaussianNB)().fit(X, Y)
    for method in METHODS:
        assert_allclose(getattr(ours, method)(data), getattr(theirs, method)(X), atol=1e-10)
    assert ours.score(data, Y) == theirs.score(X, Y)
    assert [ours.predict_one(row) for row in data] == theirs.predict(X).tolist()
    assert_allclose([*ours.predict_proba_one(data[0]).values()], theirs.predict_proba(X[:1])[0])
    joint = theirs.predict_joint_log_proba(X)
    assert_allclose(ours.score_samples(data), np.logaddexp.reduce(joint, axis=1))


def test_the_joint_can_be_called():
    model = GaussianNB().fit(X, Y)
    assert_allclose(model._joint_log_likelihood(X), model.predict_joint_log_proba(X))


def test_what_cannot_follow_an_overridden_joint():
    model = with_joint(GaussianNB)().fit(X, Y)
    with pytest.raises(TypeError, match="explain cannot follow"):
        model.explain(X[0])
    with pytest.raises(ValueError, match=r"NaN.*column 0, row 0"):
        model.predict(X * np.nan)
    model.set_params(bounds={0: (0, 1)}).decay(1).score_samples(X)
    with pytest.raises(TypeError, match="bounds cannot be applied"):
        model.predict(X)


@pytest.mark.parametrize("name", ["_partial_fit", "_update_mean_variance", "_check_X"])
def test_overrides_that_would_be_ignored(name):
    mixin = type("Mixin", (), {name: print})
    for bases, body in [((GaussianNB,), {name: print}), ((mixin, GaussianNB), {})]:
        with pytest.raises(TypeError, match=f"Private overrides {name}"):
            type("Private", bases, body)


def test_clone_keeps_set_output():
    base, pandas = pytest.importorskip("sklearn.base"), pytest.importorskip("pandas")

    class Probabilities(base.TransformerMixin, GaussianNB):
        def transform(self, X):
            return self.predict_proba(X)

        def get_feature_names_out(self, input_features=None):
            return self.classes_.astype(str)

    twin = base.clone(Probabilities().set_output(transform="pandas"))
    assert isinstance(twin.fit_transform(D, D_LABELS), pandas.DataFrame)


def test_one_row_under_an_override_with_dates_as_labels():
    class Doubled(GaussianNB):
        def _joint_log_likelihood(self, X):
            return 2 * super()._joint_log_likelihood(X)

    labels = np.array(D_LABELS, "datetime64[ns]")
    assert Doubled().fit(D, labels).predict_one([5]) == labels[-1]


def test_a_subclass_may_use_common_private_names():
    class Wrapped(GaussianNB):
        def _learn(self, X, y):
            return self.fit(X, y)

        def _predict(self, X):
            return self.predict(X).tolist()

    assert Wrapped()._learn(D, D_LABELS)._predict(np.ma.array(D)) == list(D_LABELS)


@pytest.mark.parametrize("hook", ["_joint_log_likelihood", "predict_log_proba"])
def test_a_conversion_would_lose_the_override(hook):
    model = type("Own", (GaussianNB,), {hook: lambda *_: None})().fit(D, D_LABELS)
    with pytest.raises(TypeError, match=f"to_sklearn cannot follow Own's own {hook}"):
        model.to_sklearn()
