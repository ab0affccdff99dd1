"""One row at a time: speed, the spread of the latency, and start-up."""

import subprocess
import sys
import threading
import time

import numpy as np
from harness import as_table, as_time, assert_agree, best_time, judged, make_data

from fastgnb import GaussianNB

X, Y = make_data(2000, 32, 10)
NAMES = [f"x{j}" for j in range(32)]


def one_row(seed):
    import pandas
    import peers
    from river.naive_bayes import GaussianNB as RiverNB
    from sklearn import naive_bayes

    rows, row = [], X[:1]

    def add(name, ours, peer, theirs, target):
        rows.append(
            [
                name,
                as_time(ours),
                peer,
                as_time(theirs),
                judged(theirs / ours, target),
                f"{target}×",
            ]
        )

    def against_sklearn(name, method, target, *arguments):
        calls = getattr(ours, method), getattr(theirs, method)
        assert_agree(*(call(*arguments) for call in calls))
        fast, slow = (best_time(call, *arguments) for call in calls)
        add(f"`{method}`, {name}", fast, "scikit-learn", slow, target)

    ours, theirs = GaussianNB().fit(X, Y), naive_bayes.GaussianNB().fit(X, Y)
    for name in ("array", "array, after reading `theta_`"):
        against_sklearn(name, "predict", 400, row)
        against_sklearn(name, "predict_proba", 400, row)
        assert_agree(ours.theta_, theirs.theta_)
    river = RiverNB()
    for x, label in zip(X.tolist(), Y.tolist(), strict=True):
        river.learn_one(dict(zip(NAMES, x, strict=True)), label)
    for peer, predictor, data, target, tolerance in [
        ("ONNX Runtime", peers.onnx_session(theirs, 1), row.astype(np.float32), 20, 1e-4),
        ("Numba", peers.numba_row_predictor(theirs), row, 2, 1e-7),
        ("mlpack", peers.mlpack_predictor(X, Y), row, 1, 1e-2),
    ]:
        assert_agree(ours.predict_proba(row), predictor(data), tolerance)
        add(
            "the same", best_time(ours.predict_proba, row), peer, best_time(predictor, data), target
        )
    against_sklearn("list", "predict_proba", 200, row.tolist())
    against_sklearn("array", "partial_fit", 200, row, Y[:1])
    frame = pandas.DataFrame(X, columns=NAMES)
    ours.fit(frame, Y), theirs.fit(frame, Y)
    against_sklearn("pandas frame", "predict_proba", 40, frame[:1])

    stream = list(zip(frame.to_dict("records"), Y.tolist(), strict=True))
    assert np.mean([ours.predict_one(x) == river.predict_one(x) for x, _ in stream]) > 0.95

    def learn(new_model, test_first):
        model = new_model()
        for x, label in stream:
            if test_first:
                model.predict_one(x)
            model.learn_one(x, label)

    for name, test_first, target in [
        ("`learn_one`, dict", False, 3),
        ("test, then train", True, 30),
    ]:
        fast, slow = (best_time(learn, new, test_first) / len(Y) for new in (GaussianNB, RiverNB))
        add(name, fast, "river", slow, target)
    header = ["call", "fastgnb", "peer", "its time", "ratio", "target"]
    return f"32 features and 10 classes.\n\n{as_table(header, rows)}"


def latency(seed):
    model, rows, stop = GaussianNB().fit(X, Y), [], threading.Event()
    queries = [row[None] for row in X] * 250

    def keep_predicting(batch):
        while not stop.is_set():
            model.predict_proba(batch)

    for name, batches in [
        ("alone", []),
        ("3 other threads predict single rows", [X[:1]] * 3),
        ("3 other threads predict batches of 20,000", [np.tile(X, (10, 1))] * 3),
    ]:
        stop.clear()
        threads = [threading.Thread(target=keep_predicting, args=[batch]) for batch in batches]
        for thread in threads:
            thread.start()
        times = []
        for query in queries:
            start = time.perf_counter()
            model.predict_proba(query)
            times.append(time.perf_counter() - start)
        stop.set()
        for thread in threads:
            thread.join()
        rows.append([name, *map(as_time, np.percentile(times, [50, 99, 99.9, 100]))])
    note = (
        f"{len(queries):,} calls of `predict_proba` on one row, each timed on its own, with the "
        "clock's overhead. The longest waits are for the GIL."
    )
    return f"{note}\n\n{as_table(['', 'p50', 'p99', 'p99.9', 'longest'], rows)}"


def start_up(seed):
    code = "import time, numpy; t = time.time(); import fastgnb; print(time.time() - t)"
    times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(15)]
    return f"`import fastgnb` adds {as_time(np.median(times))} to NumPy's import. Target: 15 ms."
