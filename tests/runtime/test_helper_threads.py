"""The threads that outlive a call: they rest, end, and hold nobody up."""

import ctypes
import ctypes.util
import platform
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import blobs, run_code

import fastgnb
from fastgnb import GaussianNB

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PRELUDE = """
import atexit, os, signal, threading, time
import numpy as np

def threads():
    return set(os.listdir("/proc/self/task")) - threads_of_others

threads_of_others = set(os.listdir("/proc/self/task"))
atexit.register(lambda: print("at exit:", len(threads())))
import fastgnb

fastgnb.set_num_threads(4)
X, y = np.random.default_rng(0).random((200_000, 8)), np.arange(200_000) % 2
model = fastgnb.GaussianNB().fit(X, y)
expected = model.predict_proba(X)
"""


def run(code):
    return run_code(PRELUDE + textwrap.dedent(code), OPENBLAS_NUM_THREADS="1").splitlines()


@needs_linux
def test_helpers_sleep_and_then_end():
    assert run("""
        def states():
            return {open(f"/proc/self/task/{n}/stat").read().split()[2] for n in threads()}

        signal.alarm(100)
        assert threads()
        while states() != {"S"}:
            time.sleep(0.01)
        while threads():
            time.sleep(0.05)
        print(np.array_equal(model.predict_proba(X), expected), bool(threads()))
    """) == ["True True", "at exit: 0"]  # fmt: skip


@needs_linux
def test_helpers_are_gone_at_a_fork_and_both_sides_get_new_ones():
    assert run("""
        at_fork, statuses = set(), set()
        os.register_at_fork(after_in_parent=lambda: at_fork.update(threads()))
        for pause in [0, 0.01] * 4:
            assert np.array_equal(model.predict_proba(X), expected) and threads()
            time.sleep(pause)
            if os.fork() == 0:
                signal.alarm(100)
                is_same = np.array_equal(model.predict_proba(X), expected)
                os._exit(0 if is_same and len(threads()) > 1 else 1)
            statuses.add(os.wait()[1])
        print(at_fork, statuses)
    """) == ["set() {0}", "at exit: 0"]  # fmt: skip


@needs_linux
def test_a_call_goes_ahead_while_another_has_hours_to_go():
    assert run("""
        endless = np.broadcast_to(np.ones(10**6), (10**7, 10**6)), np.zeros(10**7, np.int8)

        def call_meanwhile():
            print(all(np.array_equal(model.predict_proba(X), expected) for _ in range(3)))
            signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            threading.Timer(0.3, call_meanwhile).start()
            fastgnb.GaussianNB().fit(*endless)
        except KeyboardInterrupt:
            print(np.array_equal(model.predict_proba(X), expected))
    """)[:2] == ["True", "True"]  # fmt: skip


def test_many_short_calls_from_several_threads():
    X, y = blobs(20_000, 6, 3)
    fastgnb.set_num_threads(1)
    model = GaussianNB().fit(X, y)
    expected = model.predict_proba(X)
    fastgnb.set_num_threads(7)

    def call(_):
        assert_array_equal(GaussianNB().fit(X, y).var_, model.var_)
        assert np.array_equal(model.predict_proba(X), expected)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(200)))


@pytest.mark.skipif(
    platform.machine() != "x86_64" or platform.libc_ver()[0] != "glibc", reason="needs FE_UPWARD"
)
def test_helpers_follow_the_callers_floating_point_mode():
    libm, upward = ctypes.CDLL(ctypes.util.find_library("m")), 0x800
    X, y = blobs(200_000, 8, 2)
    fastgnb.set_num_threads(3)
    usual, results = GaussianNB().fit(X, y).var_, []
    libm.fesetround(upward)
    try:
        for n_threads in (1, 3, 3, 3):
            fastgnb.set_num_threads(n_threads)
            results.append(GaussianNB().fit(X, y).var_.tobytes())
    finally:
        libm.fesetround(0)
    assert len(set(results)) == 1
    assert results[0] != usual.tobytes()
