"""What MLflow's autolog relies on. scripts/integrations.py runs MLflow itself."""

import sys
from types import ModuleType

import pytest
from numpy.testing import assert_array_equal
from support import blobs

import fastgnb

naive_bayes = pytest.importorskip("sklearn.naive_bayes")
pd = pytest.importorskip("pandas")

X, Y = blobs(60)
FRAME = pd.DataFrame(X).add_prefix("x")


@pytest.fixture
def logged(monkeypatch):
    """The fits that a patch like autolog's sees."""
    fits, original = [], naive_bayes.GaussianNB.fit

    def fit(model, X, y, sample_weight=None):
        original(model, X, y, sample_weight)
        fits.append((model, list(X), y.tolist()))

    monkeypatch.setitem(sys.modules, "mlflow.sklearn", ModuleType("mlflow.sklearn"))
    monkeypatch.setattr(naive_bayes.GaussianNB, "fit", fit)
    return fits


@pytest.mark.parametrize("name", ["GaussianNB", "MixedNB", "TunedNB"])
def test_scikit_learns_fit_sees_the_data_and_learns_nothing(name, logged):
    model = getattr(fastgnb.sklearn, name)().fit(FRAME.assign(label=Y), "label")
    assert logged == [(model, list(FRAME), Y.tolist())]
    assert model.feature_names_in_.tolist() == list(FRAME)
    expected = getattr(fastgnb, name)().fit(FRAME, Y)
    assert_array_equal(model.predict_proba(FRAME), expected.predict_proba(FRAME))


@pytest.mark.parametrize("library", ["nanoarrow", "pyarrow", "duckdb"])
def test_a_stream_is_learnt_and_not_read_again(library, logged):
    module = pytest.importorskip(library)
    table = pytest.importorskip("pyarrow").table(FRAME.assign(label=Y))
    stream = {
        "nanoarrow": lambda: module.ArrayStream(table),
        "pyarrow": table.to_reader,
        "duckdb": lambda: module.from_arrow(table),
    }[library]()
    model = fastgnb.sklearn.GaussianNB().fit(stream, "label")
    assert logged == []
    assert model.theta_ == pytest.approx(fastgnb.GaussianNB().fit(X, Y).theta_)
