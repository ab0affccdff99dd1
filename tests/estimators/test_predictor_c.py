"""Small Cython and C modules, built against the installed header and .pxd."""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from support import D_LABELS, ROOT, D, blobs, run_code

import fastgnb
from fastgnb import GaussianNB, MixedNB

USERS = ROOT / "tests/users"
COMPILER = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cl").split()[0]
pytestmark = pytest.mark.skipif(not shutil.which(COMPILER), reason="needs a compiler")


def build(source, directory, include):
    """Build and import a module, with only `include` on the paths."""
    pytest.importorskip("setuptools")
    shutil.copy(source, directory)
    code = f"""
        from setuptools import Extension, setup
        paths = [{str(include)!r}]
        modules = [Extension({source.stem!r}, [{source.name!r}], include_dirs=paths)]
        if {source.suffix == ".pyx"}:
            from Cython.Build import cythonize
            modules = cythonize(modules, include_path=paths, language_level=3)
        setup(ext_modules=modules, script_args=["build_ext", "--inplace"])
    """
    run_code(code, cwd=directory, CFLAGS="-O0 -g0")
    path = directory / (source.stem + sysconfig.get_config_var("EXT_SUFFIX"))
    spec = importlib.util.spec_from_file_location(source.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_a_cython_user(tmp_path):
    pytest.importorskip("Cython")
    user = build(USERS / "cython_user.pyx", tmp_path, fastgnb.get_include())
    X, y = blobs(30)
    model, labels, out = GaussianNB().fit(X, 10 * y - 5), np.empty(30, np.int64), np.empty((30, 3))
    user.score(model.predictor(), X, labels, out)
    assert labels.tolist() == model.predict(X).tolist()
    assert out.tolist() == [list(model.predict_proba_one(x).values()) for x in X]
    with pytest.raises(ValueError, match="infinity"):
        user.score(model.predictor(), X + np.inf, labels, out)
    with pytest.raises(ValueError, match="one value for each class"):
        user.score(model.predictor(), X, labels, np.empty((30, 2)))
    with pytest.raises(ValueError, match="labels are not integers"):
        user.score(GaussianNB().fit(X, y.astype(str)).predictor(), X, labels, out)
    with pytest.raises(TypeError, match=r"model\.predictor\(\), not a .*GaussianNB"):
        user.score(model, X, labels, out)

    rows = [[1, "a"], [2, "a"], [3, None], [10, "b"], [2, None], [None, None]]
    model = MixedNB(bins={0: [5]}, feature_weights=[2, 0.5], missing="learn")
    predictor = model.fit(rows, [0, 0, 0, 0, 1, 1]).predictor()
    queries = [*rows, [6, "unseen"]]
    out = np.empty((7, 2))
    user.score(predictor, np.array([predictor.encode(row) for row in queries]), labels, out)
    assert out.tolist() == [list(model.predict_proba_one(row).values()) for row in queries]


def test_a_c_user(tmp_path):
    user = build(USERS / "c_user.c", tmp_path, fastgnb.get_include())
    predictor = GaussianNB().fit(D, list("aabb")).predictor()
    assert [user.index(predictor, x) for x in D] == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="one value for each feature"):
        user.index(predictor, D)
    bounded = GaussianNB(bounds={0: (1, 2.5)}).fit(D, list("aabb")).predictor()
    assert [user.index(bounded, x) for x in D] == [0, 0, 0, 0]


def test_a_newer_header_is_refused(tmp_path):
    header = (Path(fastgnb.get_include()) / "fastgnb.h").read_text()
    (tmp_path / "fastgnb.h").write_text(header.replace("API_VERSION 1", "API_VERSION 91"))
    user = build(USERS / "c_user.c", tmp_path, tmp_path)
    with pytest.raises(ImportError, match="built with version 91"):
        user.index(GaussianNB().fit(D, D_LABELS).predictor(), D[0])


@pytest.mark.skipif(sys.platform == "win32", reason="takes GCC's options")
@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_header_is_plain(language, standard):
    if language == "c++" and not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    command = [COMPILER, "-x", language, f"-std={standard}", "-fsyntax-only", "-pedantic", "-Wall"]
    command += ["-Wextra", "-Werror", "-I", fastgnb.get_include()]
    subprocess.run([*command, "-"], input=b"#include <fastgnb.h>\n", check=True)
    python = ["-isystem", sysconfig.get_path("include")]
    subprocess.run([*command, *python, USERS / "c_user.c"], check=True)
