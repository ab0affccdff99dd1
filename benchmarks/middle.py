"""The data that most users have: thousands of rows, a few features and a few classes."""

import time
from functools import partial

import numpy as np
import peers
from harness import (
    PAUSE,
    as_ratio,
    as_shape,
    as_table,
    as_time,
    assert_agree,
    best_time,
    geometric_mean,
    in_turns,
    judged,
    make_data,
    on_one_thread,
    quickest,
)
from sklearn import naive_bayes

from fastgnb import GaussianNB, get_num_threads

SHAPES = [(3000, 10, 2), (3000, 20, 10), (10_000, 13, 5), (30_000, 5, 2), (30_000, 30, 3),
          (100_000, 8, 10), (300_000, 10, 2), (300_000, 30, 10)]  # fmt: skip
IRIS = (150, 4, 3)
THREADED_SHAPES = [(3000, 10, 2), (3000, 20, 10), (30_000, 10, 2), (20_000, 30, 3), (30_000, 8, 10)]
# Long enough for fastgnb's threads to fall asleep.
SECONDS_BETWEEN_CALLS = 0.005


def _proba_times(X, y):
    ours, theirs = GaussianNB().fit(X, y), naive_bayes.GaussianNB().fit(X, y)
    numba = [*peers.numba_predictors(theirs), peers.numba_row_predictor(theirs)]
    groups = [[ours.predict_proba], [theirs.predict_proba], peers.numpy_predictors(theirs), numba]
    for group in groups:
        for predictor in group:
            assert_agree(predictor(X[:200]), theirs.predict_proba(X[:200]), 1e-5)
    return in_turns([quickest(group, X) for group in groups], 2, pause=PAUSE)


def _fit_times(X, y):
    ours, theirs = GaussianNB().fit(X, y), naive_bayes.GaussianNB().fit(X, y)
    assert_agree(ours, theirs)
    assert_agree(peers.numba_fit(X, y)[0], ours.theta_)
    fits = [partial(fit, X, y) for fit in (ours.fit, theirs.fit, peers.numba_fit)]
    return in_turns(fits, 2, pause=PAUSE)


def _leads_table(measure, shapes, peer_names, seed):
    """Each library's time; and fastgnb's lead over scikit-learn, and over the best of the rest."""
    rows, leads = [], []
    for shape in shapes:
        own, sklearn, *rivals = times = measure(*make_data(*shape, seed))
        leads.append((sklearn / own, min(rivals) / own))
        rows.append([as_shape(shape), *map(as_time, times), *map(as_ratio, leads[-1])])
    for name, summary in [("geometric mean", geometric_mean), ("worst", min)]:
        ratios = [as_ratio(summary(column)) for column in zip(*leads, strict=True)]
        rows.append([name, *[""] * len(times), *ratios])
    header = ["rows × features, classes", "fastgnb", "scikit-learn", *peer_names]
    return as_table([*header, "against scikit-learn", "against the best rival"], rows)


def middle(seed):
    own, sklearn, _ = _fit_times(*make_data(*IRIS, seed))
    return "\n\n".join([
        "`predict_proba`. Targets against the best rival: 3× on average and 2× at worst.",
        _leads_table(_proba_times, SHAPES, ["NumPy", "Numba"], seed),
        "`fit`. The Numba loop checks nothing, and takes labels that are already 0, 1, 2, …",
        _leads_table(_fit_times, SHAPES, ["Numba"], seed),
        f"`fit` on {as_shape(IRIS)} takes {as_time(own)}: {judged(sklearn / own, 50)} as fast as "
        "scikit-learn. Target: 50×.",
    ])  # fmt: skip


def _time_after_pause(call):
    """The median time of a call that finds the threads asleep and the caches cool."""
    times = []
    for _ in range(21):
        time.sleep(SECONDS_BETWEEN_CALLS)
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return np.median(times)


def threads(seed):
    rows = []
    for shape in THREADED_SHAPES:
        X, y = make_data(*shape, seed)
        model = GaussianNB().fit(X, y)
        for call in partial(model.predict_proba, X), partial(model.fit, X, y):
            rows.append([f"`{call.func.__name__}`, {as_shape(shape)}"])
            for measure in (best_time, _time_after_pause):
                alone, together = on_one_thread(call, measure=measure), measure(call)
                has_target = measure is best_time and 100e-6 <= alone <= 500e-6
                gain = judged(alone / together, 1.6 * has_target)
                rows[-1] += [f"{as_time(alone)} / {as_time(together)}", gain]
    note = (
        f"One thread / {get_num_threads()} threads. "
        "Target: 1.6× on 100 to 500 µs of work, in calls back to back."
    )
    return f"{note}\n\n{as_table(['work', 'back to back', 'gain', 'after a pause', 'gain'], rows)}"
