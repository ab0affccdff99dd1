"""The choice of kernels, and the tests of the arithmetic on every one that this CPU runs."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, assert_identical, blobs, run_code, run_python

import fastgnb
from fastgnb._core import dispatch

KERNEL_TESTS = [
    "tests/kernels",
    "tests/input/test_bad_input.py",
    "tests/inspection/test_explain.py",
    "tests/state/test_updates.py",
    "tests/runtime/test_threads.py::test_identical_bits_for_any_thread_count",
]
OTHER_TARGETS = [target for target in dispatch.available_targets if target != dispatch.target]


@pytest.mark.parametrize("target", OTHER_TARGETS)
def test_the_arithmetic_on(target):
    report = run_python("-m", "pytest", *KERNEL_TESTS, cwd=ROOT, FASTGNB_TARGET=target)
    assert f"fastgnb: {target} kernels" in report


@pytest.mark.parametrize("target", OTHER_TARGETS)
def test_saved_models_open_on(target, tmp_path):
    model = fastgnb.GaussianNB(ddof=1).fit(*blobs(500, 19, 11))
    model.save(tmp_path / "model.json")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    code = """
        import pathlib, pickle, fastgnb
        path = pathlib.Path("model.pickle")
        models = [pickle.loads(path.read_bytes()), fastgnb.load("model.json")]
        path.write_bytes(pickle.dumps(models))
    """
    run_code(code, cwd=tmp_path, FASTGNB_TARGET=target)
    for twin in pickle.loads((tmp_path / "model.pickle").read_bytes()):
        assert_identical(twin, model)


@pytest.mark.skipif(len(dispatch.available_targets) < 2, reason="one target")
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_widest_target_is_the_default():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    widest = "avx512" if {"avx512f", "avx512dq", "avx512bw", "avx512vl"} <= flags else "avx2"
    widest += "vnni" * (widest == "avx512" and "avx512_vnni" in flags)
    config = run_code("import fastgnb; fastgnb.show_config()", FASTGNB_TARGET="")
    assert f"\ntarget: {widest}\n" in config


def test_an_unknown_target_is_refused():
    done = subprocess.run(
        [sys.executable, "-c", "import fastgnb"],
        env=os.environ | {"FASTGNB_TARGET": "abacus"},
        capture_output=True,
        text=True,
    )
    assert "ImportError: FASTGNB_TARGET is 'abacus'" in done.stderr
