"""Time the installed fastgnb against another release: python release.py FOLDER

FOLDER holds the other one, as from `pip install --no-deps --target FOLDER WHEEL`. Each release
runs in a process of its own, and the two take turns.
"""

import argparse
import dataclasses
import os
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from functools import partial
from pathlib import Path

import mixed
import numpy as np
import pandas
from harness import as_ratio, as_shape, as_table, as_time, best_time, make_data
from scipy import sparse

import fastgnb.river
from fastgnb import GaussianNB, MixedNB, TunedNB

SHAPES = [(3000, 10, 2), (3000, 20, 10), (30_000, 5, 2), (30_000, 30, 3), (300_000, 10, 2),
          (1_000_000, 4, 3), (500_000, 30, 2), (1_000_000, 32, 10), (30_000, 784, 10),
          (50_000, 128, 100), (20_000, 384, 150), (5000, 768, 1000), (200_000, 32, 50)]  # fmt: skip
N_TURNS = 3


def batches():
    for shape in SHAPES:
        X, y = make_data(*shape)
        model = GaussianNB().fit(X, y)
        yield f"`fit`, {as_shape(shape)}", partial(GaussianNB().fit, X, y)
        for method in ("predict_proba", "predict"):
            yield f"`{method}`, {as_shape(shape)}", partial(getattr(model, method), X)
        if shape[2] >= 100:
            X = X.astype(np.float32)
            call = partial(GaussianNB().fit(X, y).predict_proba, X)
            yield f"`predict_proba`, float32, {as_shape(shape)}", call
    X, y = make_data(*SHAPES[2])
    X[X > 1.3] = np.nan
    model = GaussianNB(missing="ignore")
    yield "`fit`, gaps", partial(model.fit, X, y)
    yield "`predict_proba`, gaps", partial(model.predict_proba, X)
    parts = list(zip(np.split(X, 100), np.split(y, 100), strict=True))
    yield "`fit_batches`", partial(model.fit_batches, parts)
    X = sparse.random_array((20_000, 50_000), density=0.002, format="csr", rng=0)
    model = GaussianNB()
    yield "`fit`, sparse", partial(model.fit, X, np.arange(20_000) % 20)
    yield "`predict_proba`, sparse", partial(model.predict_proba, X)


def small_calls():
    X, y = make_data(2000, 32, 10)
    frame = pandas.DataFrame(X).add_prefix("x")
    model, named, row = GaussianNB().fit(X, y), GaussianNB().fit(frame, y), frame.iloc[0].to_dict()
    yield "one row, `predict`", partial(model.predict, X[:1])
    yield "one row, `predict_proba`", partial(model.predict_proba, X[:1])
    yield "one row, list", partial(model.predict_proba, X[:1].tolist())
    yield "one row, pandas", partial(named.predict_proba, frame[:1])
    yield "one row, dict", partial(named.predict_proba_one, row)
    yield "one row, `partial_fit`", partial(model.partial_fit, X[:1], y[:1])
    yield "`learn_one`", partial(named.learn_one, row, 0)
    yield "test, then train", lambda: named.learn_one(row, 0).predict_one(row)
    record = dataclasses.make_dataclass("Record", list(row))(**row)
    yield "one row, dataclass", partial(named.predict_proba_one, record)
    yield "one row, predictor", partial(model.predictor().predict_proba, X[0], np.empty(10))
    yield "one row, calibrated", partial(TunedNB().fit(X, y).predict_proba, X[:1])
    online = fastgnb.river.GaussianNB()
    online.learn_many(frame, pandas.Series(y))
    yield "river, `learn_one`", partial(online.learn_one, row, 0)
    yield "river, test, then train", lambda: (online.predict_one(row), online.learn_one(row, 0))
    large = GaussianNB().fit(*make_data(2000, 100, 70))
    for n in (2, 8, 16):
        yield f"{n} × 100, 70", partial(large.predict_proba, make_data(n, 100, 2)[0])
    yield "100 rows, `fit`", partial(GaussianNB().fit, X[:100], y[:100])
    yield "100 rows, `partial_fit`", partial(model.partial_fit, X[:100], y[:100])
    yield "100 rows, `score`", partial(model.score, X[:100], y[:100])
    yield "`merge`", partial(model.merge, model)
    yield "`explain`", partial(model.explain, X[0])


def tables():
    columns, y = mixed.adult(0, None, 10)
    for name, (hold, _) in mixed.CONTAINERS.items():
        X = hold(columns)
        model = MixedNB().fit(X, y)
        yield f"`fit`, {name}", partial(MixedNB().fit, X, y)
        yield f"`predict_proba`, {name}", partial(model.predict_proba, X)
    frame = pandas.DataFrame({name: values[:30] for name, values in columns.items()})
    dicts = frame.to_dict("records")
    yield "one dict with text", partial(model.predict_proba_one, dicts[0])
    yield "30 dicts with text", partial(model.predict_proba, dicts)
    yield "30 rows of pandas with text", partial(model.predict_proba, frame)


def long_calls():
    rows = [{"user": f"user {i}", "amount": i % 97} for i in range(50_000)]
    model = MixedNB().fit(rows, np.arange(len(rows)) % 2)
    del rows
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        yield "`save`", partial(model.save, path)
        yield "`load`", partial(fastgnb.load, path)
        yield "`predictor()`", lambda: model.learn_one({"user": "user 0"}, 0).predictor()


def longest_stall(call):
    """The longest that this thread waits for the GIL while another makes the call."""
    thread, longest, last = threading.Thread(target=call), 0, time.perf_counter()
    thread.start()
    while True:
        time.sleep(1e-4)
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
        if not thread.is_alive():
            return longest


def serve():
    """Measure the next call each time that the parent asks."""
    warnings.simplefilter("ignore")
    timed = partial(best_time, budget=0.04)
    for cases, measure, prefix in [
        (batches, timed, ""),
        (small_calls, timed, ""),
        (tables, timed, ""),
        (long_calls, longest_stall, "the longest stall, with 50,000 levels, in "),
    ]:
        for name, call in cases():
            for _ in range(N_TURNS):
                print(flush=True)
                input()
                print(f"{prefix}{name}\t{measure(call)}", flush=True)
                input()  # until the other process has had its turn


def compare(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8", "bufsize": 1}
    command, best = [sys.executable, "-X", "utf8", __file__, "--serve"], {}
    with (
        subprocess.Popen(command, env=os.environ | {"PYTHONPATH": folder}, **pipes) as other,
        subprocess.Popen(command, **pipes) as own,
    ):
        # An empty line says that a process has made its data, and is ready for a turn.
        while all([other.stdout.readline(), own.stdout.readline()]):
            (name, theirs), (_, ours) = _ask(other), _ask(own)
            best[name] = np.minimum(best.get(name, np.inf), [float(theirs), float(ours)])
            for process in (other, own):
                print(file=process.stdin)
    if other.returncode or own.returncode:
        sys.exit("One of the releases failed.")
    rows = [[name, *map(as_time, pair), as_ratio(pair[0] / pair[1])] for name, pair in best.items()]
    print(as_table(["call", "the other", "this one", "times faster"], rows))


def _ask(process):
    print(file=process.stdin)
    return process.stdout.readline().split("\t")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve()
    else:
        compare(arguments.folder or parser.error("name the other release's folder"))
