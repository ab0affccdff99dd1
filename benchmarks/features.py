"""Gaps, sparse data, batches, Dask, and the calls that have no peer."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import (
    as_ratio,
    as_shape,
    as_table,
    as_time,
    assert_agree,
    best_time,
    judged,
    make_data,
    time_ratio,
)

import fastgnb
from fastgnb import GaussianNB


def gaps(seed):
    rows = []
    for shape in [(1_000_000, 4, 3), (1_000_000, 32, 10), (30_000, 784, 10), (50_000, 128, 100)]:
        X, y = make_data(*shape)
        holed = np.where(np.random.default_rng(seed).random(X.shape) < 0.1, np.nan, X)
        whole, skipping = GaussianNB(), GaussianNB(missing="ignore")
        fit = time_ratio(partial(skipping.fit, holed, y), partial(whole.fit, X, y), 3)
        assert_agree(skipping.theta_[:1], np.nanmean(holed[y == 0], axis=0, keepdims=True))
        predict = time_ratio(
            partial(skipping.predict_proba, holed), partial(whole.predict_proba, X), 3
        )
        rows.append([as_shape(shape), judged(fit, 0, 2), judged(predict, 0, 2)])
    note = "The time with 10% gaps over the time of complete data. Target: at most 2×."
    return f"{note}\n\n{as_table(['shape', '`fit`', '`predict_proba`'], rows)}"


def sparse(seed):
    from scipy.sparse import random_array
    from sklearn import naive_bayes

    rng = np.random.default_rng(seed)
    X = random_array((20_000, 50_000), density=0.002, format="csr", rng=rng)
    y, sample = rng.integers(20, size=20_000), slice(1000)
    ours, theirs, few = GaussianNB().fit(X[sample], y[sample]), naive_bayes.GaussianNB(), X[:10]
    slow_fit = 20 * best_time(lambda: theirs.fit(X[sample].toarray(), y[sample]), budget=2)
    assert_agree(ours, theirs)
    slow_predict = 2000 * best_time(lambda: theirs.predict_proba(few.toarray()), budget=1)
    assert_agree(ours.predict_proba(few), theirs.predict_proba(few.toarray()))
    fast_fit = best_time(ours.fit, X, y, budget=0.5)
    rows = [
        [name, as_time(fast), as_time(slow), judged(slow / fast, 100)]
        for name, fast, slow in [
            ("`fit`", fast_fit, slow_fit),
            ("`predict_proba`", best_time(ours.predict_proba, X), slow_predict),
        ]
    ]
    note = (
        "20,000 × 50,000 with 0.2% stored and 20 classes. scikit-learn is timed on one dense "
        "chunk, of 1,000 rows to fit and 10 to predict, and its time is scaled up. Target: 100×."
    )
    return f"{note}\n\n{as_table(['call', 'fastgnb', 'scikit-learn', 'ratio'], rows)}"


def dask(seed):
    import dask
    import dask.array as da
    from dask_ml.naive_bayes import GaussianNB as DaskNB
    from distributed import Client, LocalCluster, wait

    def make(n_rows):
        rng = da.random.default_rng(seed)
        y = rng.integers(10, size=n_rows, chunks=250_000)
        return rng.standard_normal((n_rows, 32), chunks=(250_000, 32)) + y[:, None] / 5, y

    def their_fit(X, y):
        model = DaskNB(classes=np.arange(10)).fit(X, y)
        model.theta_, model.sigma_, model.class_prior_ = dask.compute(
            model.theta_, model.sigma_, model.class_count_ / len(y)
        )
        return model

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster):
        X, y = dask.persist(*make(4_000_000))
        wait([X, y])
        ours, theirs = GaussianNB().fit(X, y), their_fit(X, y)
        assert_agree(ours.theta_, theirs.theta_)
        fast, slow = (best_time(fit, X, y, budget=1) for fit in (ours.fit, their_fit))
        quick, long = (
            best_time(lambda m: m.predict_proba(X).sum(axis=0).compute(), model, budget=1)
            for model in (ours, theirs)
        )
        n_workers = len(cluster.workers)
    rows = [
        ["`fit`", as_time(fast), as_time(slow), judged(slow / fast, 5)],
        ["`predict_proba`, summed", as_time(quick), as_time(long), judged(long / quick, 5)],
    ]
    return (
        f"4,000,000 × 32 with 10 classes, persisted in 16 chunks on {n_workers} worker processes. "
        f"Target: 5×.\n\n{as_table(['call', 'fastgnb', 'dask-ml', 'ratio'], rows)}"
    )


def others(seed):
    X, y = make_data(1_000_000, 32, 10)
    batches = list(zip(np.split(X, 100), np.split(y, 100), strict=True))
    model, large = GaussianNB().fit(X, y), GaussianNB().fit(*make_data(3000, 1000, 100))
    whole, batched = best_time(GaussianNB().fit, X, y), best_time(GaussianNB().fit_batches, batches)
    assert_agree(GaussianNB().fit_batches(batches), model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        calls = {
            "`merge`": lambda m: m.merge(m),
            "`decay`": lambda m: m.decay(0.9999),
            "`explain`": lambda m: m.explain(np.zeros(m.n_features_in_)),
            "`feature_importances_`": lambda m: m.feature_importances_,
            "`save`, then `load`": lambda m: m.save(path) or fastgnb.load(path),
            "pickle and unpickle": lambda m: pickle.loads(pickle.dumps(m)),
        }
        rows = [
            [name, *(as_time(best_time(c, m)) for m in (model, large))] for name, c in calls.items()
        ]
    header = ["call", "32 features, 10 classes", "1,000 features, 100 classes"]
    return (
        f"`fit_batches` on 100 batches of 10,000 × 32 takes {as_time(batched)}, "
        f"{as_ratio(batched / whole)} the time of one `fit`.\n\n{as_table(header, rows)}"
    )
