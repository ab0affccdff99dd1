"""Data and checks that many test files share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).parent.parent
D = np.array([[0.0], [2.0], [4.0], [6.0]])
D_LABELS = np.array([0, 0, 1, 1])
P5 = [[0.00033535, 0.99966465]]
ATTRIBUTES = ("classes_", "class_count_", "class_prior_", "theta_", "var_", "epsilon_")
METHODS = ("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba")


def blobs(n_rows=200, n_features=5, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    centres = rng.normal(size=(n_classes, n_features))
    spreads = rng.uniform(0.5, 2, size=(n_classes, n_features))
    return centres[y] + spreads[y] * rng.normal(size=(n_rows, n_features)), y


def assert_p5(model, query=((5.0,),)):
    probabilities = model.predict_proba(query)
    tolerance = 1e-7 if probabilities.dtype == np.float32 else 1e-8
    assert_allclose(probabilities, P5, rtol=0, atol=tolerance)


def assert_same_statistics(model, expected):
    assert_array_equal(model.classes_, expected.classes_)
    for name in ("class_count_", "class_prior_", "var_", "epsilon_"):
        assert_allclose(getattr(model, name), getattr(expected, name), rtol=1e-11, err_msg=name)
    assert_allclose(model.theta_, expected.theta_, rtol=1e-15, atol=1e-13)


def assert_identical(model, expected, X=None):
    for name in ATTRIBUTES:
        assert_array_equal(getattr(model, name), getattr(expected, name), name, strict=True)
    for name in METHODS if X is not None else ():
        assert_array_equal(getattr(model, name)(X), getattr(expected, name)(X), name, strict=True)


def run_python(*arguments, cwd=None, **environment):
    """Run a new interpreter, and return what it printed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        timeout=1500,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_code(code, **options):
    return run_python("-X", "utf8", "-c", textwrap.dedent(code), **options)
