"""Threads of ours and of the user's, forks, interrupts and leaks."""

import contextlib
import gc
import inspect
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import D_LABELS, METHODS, D, assert_same_statistics, blobs, run_code

import fastgnb
from fastgnb import GaussianNB, _threads

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.mark.parametrize("shape", [(200_003, 3, 3), (20_011, 70, 12), (301, 3000, 2)])
@pytest.mark.parametrize("missing", ["raise", "ignore"])
def test_identical_bits_for_any_thread_count(shape, missing):
    X, y = blobs(*shape)
    if missing == "ignore":
        X[X > 2] = np.nan
    weights, results = np.random.default_rng(0).random(len(y)), []
    for n_threads in (1, 2, 7):
        fastgnb.set_num_threads(n_threads)
        model = GaussianNB(missing=missing).fit(X, y, weights)
        results.append([model.theta_, model.var_, *(getattr(model, m)(X) for m in METHODS)])
    for first, *others in zip(*results, strict=True):
        for other in others:
            assert_array_equal(other, first)


def test_thread_limits(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    monkeypatch.setattr(_threads, "CGROUP_ROOT", "no such folder")
    for value, expected in [("3", 3), ("2,1", 2), ("99", 8), ("", 8), ("many", 8), ("0", 8)]:
        monkeypatch.setenv("OMP_NUM_THREADS", value)
        assert fastgnb.get_num_threads() == expected
    fastgnb.set_num_threads(5)
    assert fastgnb.get_num_threads() == 5
    for bad in (0, -1, 10**6):
        with pytest.raises(ValueError, match="from 1 to 1024"):
            fastgnb.set_num_threads(bad)


@pytest.mark.parametrize(("quota", "expected"), [("250000 100000", 3), ("max 100000", 1024)])
def test_container_quota(tmp_path, quota, expected):
    (tmp_path / "cpu.max").write_text(quota)
    assert _threads._container_cpus(str(tmp_path)) == expected


@pytest.fixture
def pool():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(6) as pool:
        yield pool
    sys.setswitchinterval(interval)


def test_concurrent_updates_lose_no_rows(pool):
    X, y = blobs(6000, 4, 3)
    model = GaussianNB()

    def learn(part):
        for start in range(part * 1000, (part + 1) * 1000, 10):
            model.partial_fit(X[start : start + 8], y[start : start + 8], [0, 1, 2])
            model.learn_one(X[start + 8], y[start + 8])
            model.partial_fit(X[start + 9][None], y[start + 9][None])
            assert model.predict_proba(X[:1]).sum() == pytest.approx(1)
            assert model.theta_.shape == (3, 4)

    list(pool.map(learn, range(6)))
    assert_same_statistics(model, GaussianNB().fit(X, y))


@pytest.mark.parametrize("update", ["fit", "partial_fit", "learn_one"])
def test_a_prediction_sees_one_whole_model(pool, update):
    X, y = blobs(300, 40, 3)

    def step(model, i):
        if update == "learn_one":
            return model.learn_one(X[i] * 9, y[i])
        return getattr(model, update)(X + i, y)

    twin, model = GaussianNB().fit(X, y), GaussianNB().fit(X, y)
    allowed = {twin.predict_joint_log_proba(X).tobytes()}
    allowed |= {step(twin, i).predict_joint_log_proba(X).tobytes() for i in range(200)}
    writer = pool.submit(lambda: [step(model, i) for i in range(200)])

    def read(_):
        seen = {model.predict_joint_log_proba(X).tobytes()}
        while not writer.done():
            seen.add(model.predict_joint_log_proba(X).tobytes())
        return seen

    assert set().union(*pool.map(read, range(4))) <= allowed
    writer.result()


@needs_posix
def test_fork_while_another_thread_updates():
    assert "child exited with 0" in run_code("""
        import os, signal, threading
        import numpy as np, fastgnb

        fastgnb.set_num_threads(3)
        X, y = np.random.default_rng(0).random((200_000, 8)), np.arange(200_000) % 2
        model = fastgnb.GaussianNB().fit(X, y)
        expected = model.predict_proba(X)
        holder = threading.Thread(target=model._state.lock.__enter__)
        holder.start(), holder.join()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            same = np.array_equal(model.predict_proba(X), expected)
            os._exit(0 if same and model.partial_fit(X, y).class_count_[0] == 200_000 else 1)
        print("child exited with", os.waitpid(child, 0)[1])
    """)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("call", ["fit(X, y)", "partial_fit(X, y)", "predict(X)"])
def test_ctrl_c_stops_a_long_call(call, n_threads):
    assert "interrupted [1. 1.]" in run_code(f"""
        import signal, threading
        import numpy as np, fastgnb

        fastgnb.set_num_threads({n_threads})
        # Hours of work in a few megabytes.
        X, y = np.broadcast_to(np.ones(10**6), (10**7, 10**6)), np.zeros(10**7, np.int8)
        model = fastgnb.GaussianNB().fit(X[:2] * [[0], [1]], [0, 1])
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            # Windows too raises the signal on a thread of its own.
            threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
            model.{call}
        except KeyboardInterrupt:
            print("interrupted", model.class_count_)
    """)


def interrupt_at(n, call):
    """Run `call`, with Ctrl-C at the start of its n-th Python function. Say if it has so many."""
    n_left = n

    def count_down(frame, event, argument):
        nonlocal n_left
        # Python ignores any error in a finaliser, or in a generator that is being closed.
        if frame.f_code.co_name != "__del__" and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            n_left -= 1
            if n_left == 0:
                raise KeyboardInterrupt

    before = sys.gettrace()
    sys.settrace(count_down)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    assert n_left > 0, f"the interrupt of function {n} was lost"
    return False


RECORDS = [{"size": size, "colour": colour} for size, colour in enumerate("rrgb")]
SMALL_CALLS = {
    "fit": lambda: GaussianNB(priors=[0.5, 0.5]).fit(D, D_LABELS).predict_proba(D.tolist()),
    "update": lambda: GaussianNB().partial_fit(D, D_LABELS, [0, 1]).learn_one([1], 2).theta_,
    "records": lambda: fastgnb.MixedNB().fit(RECORDS, list("aabb")).predict(RECORDS),
    "predictor": lambda: GaussianNB().fit(D, D_LABELS).predictor().predict(D[0]),
}


@pytest.mark.parametrize("name", SMALL_CALLS)
def test_an_interrupt_stays_one_wherever_it_comes(name):
    SMALL_CALLS[name]()  # so that no import is interrupted
    n = 1
    while interrupt_at(n, SMALL_CALLS[name]):
        n += 1
    assert n > 20


@pytest.mark.skipif(not sys.getallocatedblocks(), reason="Python's allocator is off")
def test_calls_leak_nothing():
    model, row, bad = GaussianNB().fit(D, D_LABELS), D[:1], np.full((1, 1), np.nan)
    calls = [
        lambda: model.predict(row),
        lambda: model.predict_joint_log_proba([[1]]),
        lambda: model.predict_proba_one([1.0]),
        lambda: model.learn_one([1.0], 0).theta_,
        lambda: model.partial_fit(D, D_LABELS).decay(0.5),
        lambda: model.fit(D, D_LABELS).score(D, D_LABELS),
        lambda: model.predict_proba(bad),
        lambda: model.fit(bad, ["a"]),
    ]

    def usage(n_rounds):
        for _ in range(n_rounds):
            for call in calls:
                with contextlib.suppress(ValueError):
                    call()
        gc.collect()
        return np.array(
            [sys.getallocatedblocks(), *map(sys.getrefcount, (row, bad, D_LABELS.dtype))]
        )

    before = usage(100)
    new_blocks, *new_references = usage(2000) - before
    assert new_blocks < 200
    assert np.abs(new_references).max() < 200
