"""Runs fastgnb.sklearn in other tools, for real: python scripts/integrations.py [check ...]

scripts/integrations.sh installs them. Each check has a process and a temporary folder of its own,
with telemetry off.
"""

import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

QUIET = {
    "BENTOML_DO_NOT_TRACK": "True",
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db",
    "MPLBACKEND": "agg",
}
TOOLS = ("bentoml", "mlflow", "onnxruntime", "river", "scikit-learn", "skl2onnx", "skops")


def iris():
    from sklearn.datasets import load_iris

    return load_iris(return_X_y=True, as_frame=True)


def cases():
    """Each estimator, unfitted, with a table for it."""
    from fastgnb.sklearn import GaussianNB, MixedNB, TunedNB

    X, y = iris()
    mixed = X.assign(size=np.where(X.iloc[:, 0] > 6, "long", "short"))
    return [(GaussianNB(ddof=1), X, y), (MixedNB(ddof=1), mixed, y), (TunedNB(), X, y)]


def trusted(model):
    """The types that skops must be told of: the model's own, and any inner model's."""
    models = (model, getattr(model, "best_estimator_", model))
    return sorted({f"fastgnb.sklearn.{type(each).__name__}" for each in models})


def assert_same(loaded, model, X):
    assert type(loaded) is type(model)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def check_autolog():
    import mlflow

    mlflow.autolog(silent=True)
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    for model, X, y in cases():
        n_runs = len(mlflow.search_runs())
        model.fit(X.assign(label=y), "label")
        run = mlflow.last_active_run()
        assert run.data.params == {name: str(v) for name, v in model.get_params().items()}
        assert run.data.tags["estimator_class"] == f"fastgnb.sklearn.{type(model).__name__}"
        assert run.data.metrics["training_accuracy_score"] == model.score(X, y)
        assert model.feature_names_in_.tolist() == X.columns.tolist()
        (output,) = mlflow.get_run(run.info.run_id).outputs.model_outputs
        assert_same(mlflow.sklearn.load_model(f"models:/{output.model_id}"), model, X)

        # A pipeline is one run, and cross-validation is none.
        make_pipeline(model).fit(X, y)
        cross_val_score(model, X, y, error_score="raise")
        assert len(mlflow.search_runs()) == n_runs + 2


def check_autolog_after_our_import():
    import mlflow

    (model, X, y), *_ = cases()
    mlflow.sklearn.autolog(silent=True)
    model.fit(X, y)
    run = mlflow.get_run(mlflow.last_active_run().info.run_id)
    assert run.data.params["ddof"] == "1" and run.data.metrics and run.outputs.model_outputs
    mlflow.sklearn.autolog(disable=True)
    model.fit(X, y)
    assert len(mlflow.search_runs()) == 1


def check_autolog_of_a_stream():
    import mlflow
    import nanoarrow
    import pyarrow

    mlflow.sklearn.autolog(silent=True)
    for model, X, y in cases():
        table = pyarrow.table(X.assign(label=y))
        assert model.fit(nanoarrow.ArrayStream(table), "label").score(X, y) > 0.9
    assert len(mlflow.search_runs()) == 0


def check_mlflow_format():
    import mlflow

    for model, X, y in cases():
        with mlflow.start_run():
            logged = mlflow.sklearn.log_model(
                model.fit(X, y), name="model", skops_trusted_types=trusted(model)
            )
        assert_same(mlflow.sklearn.load_model(logged.model_uri), model, X)
        assert_array_equal(mlflow.pyfunc.load_model(logged.model_uri).predict(X), model.predict(X))


def check_skops():
    import skops.io

    for model, X, y in cases():
        skops.io.dump(model.fit(X, y), "model.skops")
        untrusted = skops.io.get_untrusted_types(file="model.skops")
        assert untrusted == trusted(model), untrusted
        assert_same(skops.io.load("model.skops", trusted=trusted(model)), model, X)


def check_bentoml():
    os.environ["BENTOML_HOME"] = os.getcwd()
    import bentoml

    for model, X, y in cases():
        saved = bentoml.sklearn.save_model("model", model.fit(X, y))
        assert_same(bentoml.sklearn.load_model(saved.tag), model, X)


def check_yellowbrick():
    from matplotlib.figure import Figure
    from sklearn.model_selection import cross_val_score
    from yellowbrick.model_selection import CVScores

    for model, X, y in cases():
        figure = CVScores(model, ax=Figure().subplots(), cv=3).fit(X, y)
        assert len(figure.ax.patches) == 3
        assert_array_equal(figure.cv_scores_, cross_val_score(model, X, y, cv=3))


def check_river_compat():
    from river import compat
    from sklearn.base import clone

    import fastgnb.river

    X, y = iris()
    rows = X.to_dict("records")
    for model, _, _ in cases()[:2]:
        streaming = compat.convert_sklearn_to_river(model, classes=[0, 1, 2])
        assert streaming.predict_one(rows[0]) in (0, 1, 2)
        for row, label in zip(rows, y, strict=True):
            streaming.learn_one(row, label)
        expected = clone(model).fit(X, y).predict_proba(X)
        assert_allclose(list(streaming.predict_proba_one(rows[70]).values()), expected[70])

    batch = compat.convert_river_to_sklearn(fastgnb.river.GaussianNB(ddof=1)).fit(X, y)
    assert_allclose(batch.predict_proba(X), fastgnb.GaussianNB(ddof=1).fit(X, y).predict_proba(X))


def check_onnx():
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = iris()
    X = X.to_numpy(np.float32)
    for model, _, _ in cases():
        for whole in (model, make_pipeline(StandardScaler(), model)):
            graph = to_onnx(whole.fit(X, y), X[:1])
            labels, proba = InferenceSession(graph.SerializeToString()).run(None, {"X": X})
            assert_array_equal(labels, whole.predict(X))
            assert_allclose(
                [list(row.values()) for row in proba], whole.predict_proba(X), atol=1e-5
            )


CHECKS = {name.removeprefix("check_"): f for name, f in globals().items() if name[:6] == "check_"}


def passes(name):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).resolve(), "--here", name]
        done = subprocess.run(command, cwd=folder, env=os.environ | QUIET)
    print(f"{name}: {'FAILED' if done.returncode else 'passed'}", flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        CHECKS[sys.argv[2]]()
    else:
        print(", ".join(f"{tool} {version(tool)}" for tool in (*TOOLS, "yellowbrick")), flush=True)
        results = [passes(name) for name in sys.argv[1:] or CHECKS]
        sys.exit(not all(results))
