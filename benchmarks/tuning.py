"""TunedNB's search against GridSearchCV and on awkward shapes, and its predictions' cost."""

import time
from functools import partial

import numpy as np
from harness import as_shape, as_table, as_time, best_time, judged, make_data, time_ratio
from scipy import sparse
from sklearn import datasets, naive_bayes
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import fastgnb

SEARCHED_SHAPES = [(200_000, 8, 2), (200_000, 32, 10)]
# Many rows; the most features and classes that get weights; and past those limits.
AWKWARD_SHAPES = [
    (1_000_000, 20, 2),
    (10_000, 500, 2),
    (20_000, 40, 100),
    (5_000, 5_000, 10),
    (50_000, 16, 10_000),
]
PREDICTED_SHAPES = [(200_000, 4, 2), (200_000, 32, 10), (20_000, 128, 100)]


def search_row(name, X, y, at_least):
    ours = best_time(fastgnb.TunedNB().fit, X, y, budget=1)
    grid = GridSearchCV(
        naive_bayes.GaussianNB(),
        {"var_smoothing": np.logspace(-12, 0, 13)},
        scoring="neg_log_loss",
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    )
    start = time.perf_counter()
    grid.fit(X, y)
    theirs = time.perf_counter() - start
    ratio = judged(theirs / ours, at_least=at_least)
    return ["`fit`", name, as_time(ours), f"{ratio} as fast as `GridSearchCV`"]


def awkward_rows(seed):
    def row(name, X, y):
        tuned, start = fastgnb.TunedNB(fastgnb.MixedNB()), time.perf_counter()
        tuned.fit(X, y)
        chosen = "bins and weights" if tuned.best_params_["feature_weights"] else "a curve"
        return ["`fit`, around `MixedNB`", name, as_time(time.perf_counter() - start), chosen]

    for shape in AWKWARD_SHAPES:
        yield row(as_shape(shape), *make_data(*shape, seed))
    words = sparse.random_array((20_000, 50_000), density=0.002, format="csr", rng=seed)
    yield row(f"{as_shape((*words.shape, 20))}, sparse", words, np.arange(20_000) % 20)


def prediction_rows(shape, seed):
    X, y = make_data(*shape, seed)
    tuned, plain = fastgnb.TunedNB().fit(X, y), fastgnb.GaussianNB().fit(X, y)
    for method, rows in [("predict_proba", X), ("predict", X), ("predict_proba", X[:1])]:
        ours, raw = (partial(getattr(model, method), rows) for model in (tuned, plain))
        ratio = judged(time_ratio(ours, raw), at_most=2)
        data = as_shape((len(rows), *shape[1:]))
        yield [f"`{method}`", data, as_time(best_time(ours)), f"{ratio} the plain model's time"]


def tuning(seed):
    rows = [search_row(as_shape(s), *make_data(*s, seed), at_least=20) for s in SEARCHED_SHAPES]
    rows.append(search_row("digits", *datasets.load_digits(return_X_y=True), at_least=1))
    rows += awkward_rows(seed)
    for shape in PREDICTED_SHAPES:
        rows += prediction_rows(shape, seed)
    return as_table(["`TunedNB`", "rows × features, classes", "time", "result"], rows)


if __name__ == "__main__":
    print(tuning(0))
