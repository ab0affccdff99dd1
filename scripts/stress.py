"""Checks too slow for the test suite: over 2**31 elements (3 GB), and a million calls (Linux)."""

import contextlib
import resource
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from fastgnb import GaussianNB


def huge_arrays():
    n_rows, n_features = 2**25 + 2**20, 65
    y = np.zeros(n_rows, np.int8)
    y[-1000:] = 1
    for order in "CF":
        X = np.ones((n_rows, n_features), np.uint8, order)
        X[::2] = 3
        X[-1000:] += 10
        model = GaussianNB(var_smoothing=0).fit(X, y)
        assert_allclose(model.theta_, [[2] * n_features, [12] * n_features], rtol=1e-13)
        assert_allclose(model.var_, 1, rtol=1e-12)
        assert_array_equal(model.predict(X), y)
        print(f"{X.size:,} elements in {order} order: right")
        del X


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def a_million_calls():
    X, y = np.random.default_rng(0).random((20, 8)), np.arange(20) % 2
    model, bad, row = GaussianNB().fit(X, y), X[:1] * np.nan, X[0].tolist()
    calls = {
        "predict_proba": lambda: model.predict_proba(X),
        "learn_one, predict_one": lambda: model.learn_one(row, 0).predict_one(row),
        "partial_fit": lambda: model.partial_fit(X, y),
        "failing predict": lambda: model.predict(bad),
        "failing fit": lambda: model.fit(bad, y[:1]),
    }
    for name, call in calls.items():
        sizes = []
        for n_calls in (10_000, 1_000_000):
            for _ in range(n_calls):
                with contextlib.suppress(ValueError):
                    call()
            sizes.append(resident_megabytes())
        print(f"{name}: {sizes[1] - sizes[0]:+.2f} MB over a million calls")
        assert sizes[1] - sizes[0] < 1


a_million_calls()
huge_arrays()
