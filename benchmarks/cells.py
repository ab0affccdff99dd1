"""A random sample of methods, shapes, types, containers, labels and weights."""

import warnings

import numpy as np
import pandas
import polars
import pyarrow
from harness import (
    as_ratio,
    as_shape,
    as_table,
    as_time,
    assert_agree,
    best_time,
    geometric_mean,
    judged,
    make_data,
    on_one_thread,
)
from sklearn import naive_bayes

from fastgnb import GaussianNB

N_CELLS = 70
METHODS = ["fit", "partial_fit", "score", "predict", "predict_proba", "predict_log_proba",
           "predict_joint_log_proba"]  # fmt: skip


def _columns(X):
    return {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}


CONTAINERS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "lists": np.ndarray.tolist,
    "pandas": lambda X: pandas.DataFrame(_columns(X)),
    "polars": lambda X: polars.DataFrame(_columns(X)),
    "Arrow": lambda X: pyarrow.table(_columns(X)),
}
LABELS = {
    "integer": np.asarray,
    "string": lambda y: np.char.add("class ", y.astype("U4")),
    "object": lambda y: np.array([f"class {k}" for k in range(y.max() + 1)], object)[y],
    "categorical": lambda y: pandas.Series(LABELS["object"](y), dtype="category"),
    "polars text": lambda y: polars.Series(LABELS["string"](y)),
}


def _draw_shape(rng, container):
    while True:
        n_rows = int(rng.choice([1, 10, 100, 10_000, 10_000, 1_000_000, 1_000_000]))
        n_features, n_classes = int(10 ** rng.uniform(0, 4)), int(2 * 500 ** rng.random())
        # Small enough for scikit-learn to finish in seconds.
        n_values = max(n_rows, 5 * n_classes) * n_features
        if n_values * n_classes < 5e8 and n_rows * n_classes < 3e7 and (
            n_values < (5e6 if container == "lists" else 5e7)
        ):  # fmt: skip
            return n_rows, n_features, n_classes


def _time_cell(rng, method):
    container, dtype, labels = (
        rng.choice(list(choices))
        for choices in (CONTAINERS, ["float64", "float32", "uint8"], LABELS)
    )
    n_rows, n_features, n_classes = shape = _draw_shape(rng, container)
    X, y = make_data(max(n_rows, 5 * n_classes), n_features, n_classes, rng)
    X = ((X * 20 + 128).clip(0, 255) if dtype == "uint8" else X).astype(dtype)
    hold, name = CONTAINERS[container], LABELS[labels]
    ours, theirs = (new().fit(hold(X), name(y)) for new in (GaussianNB, naive_bayes.GaussianNB))
    exact = naive_bayes.GaussianNB().fit(X.astype(float), name(y))
    X, y, notes = X[:n_rows], y[:n_rows], [dtype, container]

    # The answers are held against scikit-learn's in float64.
    assert_agree(ours, exact)
    shown = method if method.startswith("predict") else "predict"
    sample = X[:1000]
    assert_agree(
        getattr(ours, shown)(hold(sample)), getattr(exact, shown)(sample.astype(float)), 1e-5
    )
    arguments = [hold(X)]
    if not method.startswith("predict"):
        is_sorted, weights = rng.random() < 0.3, rng.random(n_rows) if rng.random() < 0.3 else None
        arguments += [
            name(np.sort(y) if is_sorted else y),
            *[None] * (method == "partial_fit"),
            weights,
        ]
        notes += [f"{'sorted ' * is_sorted}{labels} labels", *["weights"] * (weights is not None)]
    fast, slow = (best_time(getattr(model, method), *arguments) for model in (ours, theirs))
    single = on_one_thread(getattr(ours, method), *arguments)
    target = 1 if container == "lists" and X.size >= 10_000 else 12
    cells = [f"`{method}`", as_shape(shape), ", ".join(notes), as_time(fast), as_time(slow)]
    return slow / fast, target, [*cells, judged(slow / fast, target), as_ratio(slow / single)]


def cells(seed):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    results = sorted(_time_cell(rng, METHODS[i % len(METHODS)]) for i in range(N_CELLS))
    header = ["call", "shape", "input", "fastgnb", "scikit-learn", "ratio", "one thread"]
    return (
        f"{N_CELLS} cells drawn afresh for each run, worst first. The geometric mean is "
        f"{as_ratio(geometric_mean(ratio for ratio, _, _ in results))}, and "
        f"{sum(ratio < target for ratio, target, _ in results)} miss the target: 12× scikit-learn, "
        f"or 1× for large lists.\n\n{as_table(header, [row for _, _, row in results])}"
    )
