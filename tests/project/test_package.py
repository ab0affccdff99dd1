"""The installed package: what it imports, and its types."""

import os
import sysconfig
from importlib.metadata import requires, version
from pathlib import Path

import pytest
from support import ROOT, run_code, run_python

import fastgnb

needs_a_wheel = pytest.mark.skipif(
    Path(fastgnb.__file__).is_relative_to(ROOT / "python"), reason="an editable install"
)


def test_only_numpy_is_needed(tmp_path):
    assert [each for each in requires("fastgnb") if "extra" not in each] == ["numpy>=1.26.4"]
    assert fastgnb.__version__ == version("fastgnb")
    code = """
        import sys, numpy
        before = set(sys.modules)
        import fastgnb
        model = fastgnb.GaussianNB().fit([[0], [2], [4], [6]], list("aabb"))
        model.learn_one([1], "c").predict([[5]]), model.explain([5]), model._repr_html_()
        model.save("model.json"), fastgnb.load("model.json").feature_importances_
        new = {name.partition(".")[0] for name in set(sys.modules) - before}
        new -= {*sys.stdlib_module_names, "numpy"}
        # Cython's runtime, and a standard module whose name depends on the platform.
        print(sorted(n for n in new if "cython" not in n and not n.startswith("_sysconfigdata")))
    """
    assert run_code(code, cwd=tmp_path) == "['fastgnb']\n"


@needs_a_wheel
def test_no_internal_sources_are_installed():
    package = Path(fastgnb.__file__).parent
    others = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*")
        if path.is_file() and path.suffix not in (".py", ".pyc", ".pyi", ".so", ".pyd")
    }
    assert others == {"include/fastgnb.h", "include/fastgnb.pxd", "py.typed"}


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL")
def test_the_gil_stays_off():
    assert run_code("import sys, fastgnb; print(sys._is_gil_enabled())") == "False\n"


@needs_a_wheel
def test_a_script_passes_mypy_strict(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "script.py").write_text(
        "from typing import assert_type\n"
        "import numpy as np\n"
        "import fastgnb\n"
        "model = fastgnb.GaussianNB(smoothing='per_feature').fit(np.eye(2), ['a', 'b'])\n"
        "assert_type(model.merge(fastgnb.load('model.json')).decay(0.5), fastgnb.GaussianNB)\n"
        "assert_type(model.explain({'a': 1.0}).log_odds, float)\n"
        "assert_type(model.n_features_in_, int)\n"
        "proba: np.typing.NDArray[np.float64] = model.predict_proba([[1, 2]])\n"
        "model.theta_ = model.theta_ + 1\n"
        "loaded = fastgnb.load('model.json')\n"
        "loaded.learn_one([1, 2], 'a').predictor().predict_index(loaded.predictor().encode([1]))\n"
        "assert_type(loaded.predict_proba_one({'a': 1})['b'], float)\n"
        "loaded.predict_probas([[1, 2]])  # type: ignore[union-attr]\n"
        "tuned = fastgnb.TunedNB(fastgnb.MixedNB(bins={0: [1]}, missing='learn')).fit([[1]], [1])\n"
        "assert_type(tuned.best_estimator_, fastgnb.MixedNB)\n"
        "assert_type(fastgnb.TunedNB().best_estimator_, fastgnb.GaussianNB)\n"
        "fastgnb.GaussianNB(missing='skip')  # type: ignore[arg-type]\n"
    )
    assert "Success" in run_python("-m", "mypy", "--strict", "script.py", cwd=tmp_path)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_has_nothing_left_to_import():
    code = """
        import io, os, pickle, sys, threading, warnings
        import fastgnb
        warnings.simplefilter("ignore")
        model = fastgnb.GaussianNB().fit([[0], [2], [4], [6]], list("aabb"))
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        if os.fork() == 0:
            before = set(sys.modules)
            model.explain([5]), model.predictor({"a": 0.5, "b": 0.5}), model.feature_importances_
            pickle.loads(pickle.dumps(model)).save(file := io.BytesIO())
            fastgnb.load(io.BytesIO(file.getvalue())).merge(model)
            rows = [{"a": "x", "b": i} for i in range(20)]
            fastgnb.TunedNB(fastgnb.MixedNB()).fit(rows, [0, 1] * 10)
            print([name for name in set(sys.modules) - before if "fastgnb" in name], flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_code(code) == "[]\n"
