"""Data and timing for all the benchmarks."""

import contextlib
import gc
import io
import os
import platform
import re
import time
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

import fastgnb

# A call this long varies too little to be worth repeating. It must need no warming up.
LONG_SECONDS = 0.5
# Seconds for the threads of OpenBLAS, Numba and fastgnb to stop spinning.
PAUSE = 0.1


def make_data(n_rows, n_features, n_classes, seed=0):
    """Overlapping Gaussian classes, with shuffled labels."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    shape = (n_classes, n_features)
    X = rng.standard_normal((n_rows, n_features))
    X *= 1 + rng.uniform(-0.5, 0.5, shape)[y] / n_features**0.5
    X += rng.normal(0, 1.5 / n_features**0.5, shape)[y]
    return X, y


def best_time(call, *arguments, budget=0.1):
    """The least seconds per call over some rounds; quick calls are timed in loops."""
    call = partial(call, *arguments)
    gc.disable()
    try:
        n_calls, best = 1, _timed(call, 1)
        if best > max(LONG_SECONDS, budget):
            return best
        while n_calls * best < 1e-3:
            n_calls *= 4
            best = _timed(call, n_calls)
        deadline = time.perf_counter() + budget
        best = min(best, _timed(call, n_calls))
        while time.perf_counter() < deadline:
            best = min(best, _timed(call, n_calls))
        return best
    finally:
        gc.enable()


def _timed(call, n_calls):
    start = time.perf_counter()
    for _ in range(n_calls):
        call()
    return (time.perf_counter() - start) / n_calls


def in_turns(calls, n_turns=5, budget=0.02, pause=0):
    """Each call's best time. They take turns, as a shared machine's speed drifts.

    A pause before each keeps one library's spinning threads from slowing the next.
    """
    times = []
    for call in list(calls) * n_turns:
        time.sleep(pause)
        times.append(best_time(call, budget=budget))
    return np.reshape(times, (n_turns, -1)).min(axis=0)


def quickest(predictors, X):
    """A call on X of the predictor that suits its shape best."""
    time.sleep(PAUSE)
    sample = X[: max(len(X) // 4, 10**6 // X.shape[1])]
    return partial(min(predictors, key=lambda each: best_time(each, sample, budget=0)), X)


def time_ratio(call, other, n_turns=5):
    """How much longer `call` takes."""
    return np.divide(*in_turns([call, other], n_turns))


def on_one_thread(call, *arguments, measure=best_time):
    fastgnb.set_num_threads(1)
    try:
        return measure(call, *arguments)
    finally:
        fastgnb.set_num_threads(None)


def assert_agree(ours, theirs, tolerance=1e-7):
    """Hold two fitted models, scores, label vectors or matrices of results together."""
    if hasattr(ours, "theta_"):
        np.testing.assert_allclose(ours.theta_, theirs.theta_, rtol=tolerance, atol=tolerance)
        # The margin is for the smoothing term, which differs on purpose for weights.
        margin = 10 * ours.epsilon_
        np.testing.assert_allclose(ours.var_, theirs.var_, rtol=tolerance, atol=margin)
    elif np.ndim(ours) == 1:
        assert np.mean(np.asarray(ours) != np.asarray(theirs)) <= tolerance
    else:
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def as_time(seconds):
    if np.isnan(seconds):
        return "not timed"
    for unit, size in [("s", 1), ("ms", 1e-3)]:
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def as_ratio(ratio):
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×" if ratio >= 2 else f"{ratio:.2f}×"


def judged(ratio, at_least=0, at_most=np.inf):
    """The ratio as text, marked if it misses its target."""
    return as_ratio(ratio) if at_least <= ratio <= at_most else f"**{as_ratio(ratio)} (miss)**"


def as_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def as_shape(shape):
    return "{:,} × {:,}, {:,}".format(*shape)


def configured(name):
    """An entry of `show_config`."""
    with contextlib.redirect_stdout(io.StringIO()) as report:
        fastgnb.show_config()
    return re.search(f"^{name}: (.*)", report.getvalue(), re.MULTILINE)[1]


def describe_machine(packages):
    cpu, cpuinfo = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith("model name"):
            cpu = line.partition(": ")[2]
    versions = ", ".join(
        f"{name} {each.version}" for name in packages for each in [*distributions(name=name)][:1]
    )
    return (
        f"{cpu}, {os.cpu_count()} cores, {configured('target')} kernels, {platform.system()}, "
        f"Python {platform.python_version()}; {versions}"
    )
