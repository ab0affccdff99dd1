"""How many threads a call may use, and how learning is shared out among them."""

import os
import sys

import numpy as np
import pytest
from support import run_code

from fastgnb import _threads
from fastgnb._core.blocks import DenseBlock, Labels, SparseBlock
from fastgnb._core.statistics import Counts, Moments, count_rows


@pytest.mark.skipif(sys.platform not in ("linux", "win32"), reason="has no affinity")
def test_a_process_held_to_one_cpu():
    code = """
        import ctypes, os, fastgnb
        if os.name == "nt":
            ctypes.windll.kernel32.SetProcessAffinityMask(ctypes.c_void_p(-1), ctypes.c_size_t(1))
        else:
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(fastgnb.get_num_threads())
    """
    assert run_code(code) == "1\n"


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


QUOTAS = {
    "own group": ("0::/a/b\n", {"a/b/cpu.max": "250000 100000\n"}, 3),
    "ancestor": ("0::/a/b\n", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
    "tightest": ("0::/a/b\n", {"cpu.max": "500000 100000", "a/b/cpu.max": "900000 100000"}, 5),
    "sibling": ("0::/a\n", {"a/cpu.max": "max 100000", "b/cpu.max": "100000 100000"}, 64),
    "under one CPU": ("0::/\n", {"cpu.max": "1000 100000"}, 1),
    "colon in the name": ("0::/a:b c\n", {"a:b c/cpu.max": "100000 50000"}, 2),
    "outside the namespace": ("0::/../..\n", {"../cpu.max": "1 1", "cpu.max": "4 1"}, 4),
    "version 1": ("3:cpuset:/x\n2:cpu,cpuacct:/a/b\n0::/\n", version_1("cpu/a/b", 300000), 3),
    "version 1, ancestor": (
        "2:cpu,cpuacct:/a/b\n",
        version_1("cpu,cpuacct/a", 200000) | version_1("cpu,cpuacct/a/b", -1),
        2,
    ),
    "version 1, no limit": ("2:cpu:/a\n", version_1("cpu/a", -1), 64),
    "mounted as the root": ("2:cpu:/docker/1f\n", version_1("cpu", 400000), 4),
    "below that root": ("2:cpu:/docker/1f/job\n", version_1("cpu/job", 200000), 2),
    "no list of groups": (None, {"cpu.max": "200000 100000"}, 2),
    "damaged": ("junk\n0::/a\n", {"cpu.max": "100000 0", "a/cpu.max": "7"}, 64),
}


@pytest.mark.skipif(os.name != "posix", reason="control groups have POSIX paths")
@pytest.mark.parametrize(("groups", "files", "expected"), QUOTAS.values(), ids=QUOTAS)
def test_cpu_quota(tmp_path, monkeypatch, groups, files, expected):
    root = tmp_path / "mount"
    root.mkdir()
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    if groups is not None:
        (tmp_path / "own").write_text(groups)
    monkeypatch.setattr(_threads, "CGROUP_ROOT", str(root))
    monkeypatch.setattr(_threads, "OWN_CGROUPS", str(tmp_path / "own"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert _threads.get_num_threads() == expected


def assert_same_bits(learn):
    """`learn(n_threads)` gives the same bits on any number of threads."""
    expected = learn(1).tobytes()
    for n_threads in (2, 5, 16):
        assert learn(n_threads).tobytes() == expected


def labelled(n_rows, n_classes, weighted):
    rng = np.random.default_rng(0)
    labels = rng.integers(n_classes, size=n_rows, dtype=np.int32)
    return rng, labels, rng.integers(3, size=n_rows) * rng.random(n_rows) if weighted else None


@pytest.mark.parametrize("irregular", [False, True])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape",
    [
        (40_000, 113, 71),
        (500_000, 3, 2),
        (3_000, 1_500, 1),
        (200_000, 2, 20_000),
        (3_000, 30, 20),
        (1_000, 300, 9),
    ],
    ids=str,
)
def test_dense_learning(shape, order, irregular):
    n_rows, n_features, n_classes = shape
    rng, labels, weights = labelled(n_rows, n_classes, irregular)
    X = np.asarray(rng.random((n_rows, n_features)), order=order)
    if irregular:
        X[X < 0.1] = np.nan

    def learn(n_threads):
        moments, classes = Moments(n_classes, n_features), np.arange(n_classes)
        assert moments.learn(
            DenseBlock(X), Labels(classes, classes, labels, weights), irregular, n_threads
        )
        return moments.planes

    assert_same_bits(learn)
    for k in {0, n_classes - 1}:
        own = np.ma.masked_invalid(X[labels == k])
        mean = np.ma.average(own, 0, weights[labels == k] if irregular else None)
        np.testing.assert_allclose(learn(16)[k, 2], mean.filled(0), rtol=1e-11)


def test_sparse_learning_with_two_classes():
    rng, labels, _ = labelled(10_000, 2, False)
    X = rng.random((10_000, 300)) * (rng.random((10_000, 300)) < 0.1)
    rows, columns = map(np.ascontiguousarray, X.nonzero())
    block = SparseBlock(rows.searchsorted(np.arange(10_001)), columns, X[rows, columns], 300)

    def learn(n_threads):
        moments = Moments(2, 300)
        assert moments.learn_sparse(
            block, Labels(np.arange(2), np.arange(2), labels), False, n_threads
        )
        return moments.planes

    assert_same_bits(learn)
    np.testing.assert_allclose(learn(16)[1, 4], X[labels == 1].var(axis=0), rtol=1e-11)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_levels", [[2, 7, 16, 40] * 3, [1_000_000, 5]], ids=["few", "many"])
def test_counting(n_levels, weighted):
    rng, labels, weights = labelled(400_000, 2, weighted)
    codes = np.array([rng.integers(-1, n, len(labels)) for n in n_levels], np.int32)

    def learn(n_threads):
        counts = [Counts(n + 1, 2) for n in n_levels]
        count_rows(
            counts, codes, Labels(np.arange(2), np.array([1, 0]), labels, weights), n_threads
        )
        return np.concatenate([own.pairs for own in counts])

    assert_same_bits(learn)
    expected = [
        np.bincount(2 * (own + 1) + 1 - labels, weights, 2 * (n + 1))
        for own, n in zip(codes, n_levels, strict=True)
    ]
    np.testing.assert_allclose(learn(16)[..., 0].ravel(), np.concatenate(expected), rtol=1e-11)
