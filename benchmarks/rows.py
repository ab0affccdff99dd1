"""One row at a time: speed, the spread of the latency, and start-up."""

import collections
import contextlib
import dataclasses
import sqlite3
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
from harness import as_table, as_time, assert_agree, best_time, judged, make_data, time_ratio

from fastgnb import GaussianNB

X, Y = make_data(2000, 32, 10)
NAMES = [f"x{j}" for j in range(32)]


def one_row(seed):
    import pandas
    import peers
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

    header = ["call", "fastgnb", "peer", "its time", "ratio", "target"]
    return f"32 features and 10 classes.\n\n{as_table(header, rows)}"


def records(seed):
    import msgspec
    import pydantic

    row, rows = dict(zip(NAMES, X[0].tolist(), strict=True)), []
    model, event = (
        GaussianNB().fit([dict(zip(NAMES, x, strict=True)) for x in X], Y),
        row | {"id": 7},
    )
    fields = [(name, type(value)) for name, value in event.items()]
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        query = "select " + ", ".join(f":{name} as {name}" for name in event)
        from_database = database.execute(query, event).fetchone()
    for name, record in [
        ("dataclass", dataclasses.make_dataclass("Event", fields)(**event)),
        ("named tuple", collections.namedtuple("Event", event)(**event)),
        ("pydantic model", pydantic.create_model("Event", **dict(fields))(**event)),
        ("msgspec struct", msgspec.defstruct("Event", fields)(**event)),
        ("`sqlite3.Row`", from_database),
    ]:
        assert model.predict_proba_one(record) == model.predict_proba_one(row)
        ratio = time_ratio(*(partial(model.predict_proba_one, x) for x in (record, row)))
        rows.append([name, judged(ratio, 0, 2)])
    note = "`predict_proba_one` on 32 features and an ID. Target: at most twice a dict's time."
    return f"{note}\n\n{as_table(['record', 'time over a dict'], rows)}"


def river(seed):
    from river.naive_bayes import GaussianNB as RiverNB

    import fastgnb.river

    def learn(model, stream):
        for x, label in stream:
            model.learn_one(x, label)

    def test_then_train(model, stream):
        for x, label in stream:
            model.predict_one(x)
            model.learn_one(x, label)

    rows = []
    for n_features, n_classes in [(2, 2), (2, 10), (4, 3), (8, 2), (8, 10), (32, 10)]:
        data, y = make_data(2000, n_features, n_classes, seed)
        dicts = [dict(zip(NAMES, x, strict=False)) for x in data.tolist()]
        stream, models = (
            list(zip(dicts, y.tolist(), strict=True)),
            (fastgnb.river.GaussianNB(), RiverNB()),
        )
        row = [f"{n_features} features, {n_classes} classes"]
        for run, target in [(learn, 3), (test_then_train, 30)]:
            fast, slow = (best_time(run, model, stream) / len(stream) for model in models)
            row += [f"{as_time(fast)} / {as_time(slow)}", judged(slow / fast, target)]
        assert np.mean([models[0].predict_one(x) == models[1].predict_one(x) for x in dicts]) > 0.95
        rows.append(row)
    note = "`fastgnb.river` / river's own, for each row. Targets: 3× and 30×."
    return f"{note}\n\n{as_table(['', '`learn_one`', 'ratio', 'test, then train', 'ratio'], rows)}"


def latency(seed):
    model, rows, stop = GaussianNB().fit(X, Y), [], threading.Event()
    queries = [row[None] for row in X] * 50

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
    times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9)]
    return f"`import fastgnb` adds {as_time(np.median(times))} to NumPy's import. Target: 15 ms."
