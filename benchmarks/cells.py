"""A random sample of estimators, methods, shapes, types, containers, labels and weights."""

import warnings

import mixed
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
)
from sklearn import calibration, naive_bayes

import fastgnb

N_CELLS, N_SHOWN = 200, 25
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


def _draw_shape(rng, container, most_terms):
    while True:
        n_rows = int(rng.choice([1, 10, 100, 10_000, 10_000, 1_000_000, 1_000_000]))
        n_features, n_classes = int(10 ** rng.uniform(0, 4)), int(2 * 500 ** rng.random())
        # Small enough for scikit-learn to finish within a second.
        n_values = max(n_rows, 5 * n_classes) * n_features
        if n_values * n_classes < most_terms and n_rows * n_classes < 1e7 and (
            n_values < (2e6 if container == "lists" else 2e7)
        ):  # fmt: skip
            return n_rows, n_features, n_classes


def _draw_targets(rng, y, name):
    """The labels and weights of a call, and what to say about them."""
    is_sorted, weights = rng.random() < 0.3, rng.random(len(y)) if rng.random() < 0.3 else None
    note = f"{'sorted ' * is_sorted}{name} labels{', weights' * (weights is not None)}"
    return LABELS[name](np.sort(y) if is_sorted else y), weights, note


def _numeric_cell(rng, estimator):
    """Two models, a method, its arguments, a shape and notes."""
    container, dtype, labels = (
        rng.choice(list(choices))
        for choices in (CONTAINERS, ["float64", "float32", "uint8"], LABELS)
    )
    is_tuned = estimator == "TunedNB"
    # scikit-learn's calibration is too slow to set up on more.
    n_rows, n_features, n_classes = shape = _draw_shape(rng, container, 1e7 if is_tuned else 1e8)
    X, y = make_data(max(n_rows, 5 * n_classes), n_features, n_classes, rng)
    X = ((X * 20 + 128).clip(0, 255) if dtype == "uint8" else X).astype(dtype)
    hold, name = CONTAINERS[container], LABELS[labels]
    training = slice(max(5 * n_classes, 5000))
    ours, theirs = getattr(fastgnb, estimator)(), naive_bayes.GaussianNB()
    if is_tuned:
        theirs = calibration.CalibratedClassifierCV(theirs, cv=2, ensemble=False)
        training = np.argsort(y, kind="stable")[:: max(1, len(y) // training.stop)]
    for model in (ours, theirs):
        model.fit(hold(X[training]), name(y[training]))
    method = rng.choice(["predict", "predict_proba", "score"] if is_tuned else METHODS)
    if not is_tuned:
        # The answers are held against scikit-learn's in float64.
        exact = naive_bayes.GaussianNB().fit(X[training].astype(float), name(y[training]))
        shown, sample = method if method.startswith("predict") else "predict", X[: min(n_rows, 100)]
        expected = getattr(exact, shown)(sample.astype(float))
        alike = type(ours)(smoothing="capped").fit(hold(X[training]), name(y[training]))
        assert_agree(getattr(alike, shown)(hold(sample)), expected, 1e-5)

    arguments, notes = [hold(X[:n_rows])], [dtype, container]
    if not method.startswith("predict"):
        y, weights, note = _draw_targets(rng, y[:n_rows], labels)
        arguments += [y, *[None] * (method == "partial_fit"), weights]
        notes.append(note)
    return ours, theirs, method, arguments, shape, notes


def _mixed_cell(rng, estimator):
    container, labels = rng.choice(list(mixed.CONTAINERS)), rng.choice(list(LABELS))
    n_rows, n_classes = int(rng.choice([1, 10, 100, 10_000, 200_000])), int(2 * 25 ** rng.random())
    level_counts = (2 * 500 ** rng.random(int(20 ** rng.random()))).astype(int)
    y = rng.permutation(np.arange(max(n_rows, 5 * n_classes)) % n_classes)
    columns = mixed.make_table(rng, y, level_counts, int(30 ** rng.random()))
    hold = mixed.CONTAINERS[container][0]
    ours, theirs = fastgnb.MixedNB(), mixed.Combined([f"t{j}" for j in range(len(level_counts))])
    alike = fastgnb.MixedNB(**mixed.LIKE_SKLEARN)
    for model in (ours, theirs, alike):
        model.fit(hold(columns), LABELS[labels](y))
    sample = hold({name: values[:100] for name, values in columns.items()})
    assert_agree(alike.predict_proba(sample), theirs.predict_proba(sample), 1e-5)

    method = rng.choice(["fit", "predict", "predict_proba", "predict_joint_log_proba"])
    arguments = [hold({name: values[:n_rows] for name, values in columns.items()})]
    notes = [container]
    if method == "fit":
        *targets, note = _draw_targets(rng, y[:n_rows], labels)
        arguments, notes = arguments + targets, [container, note]
    return ours, theirs, method, arguments, (n_rows, len(columns), n_classes), notes


def _time_cell(rng, draw, estimator):
    ours, theirs, method, arguments, shape, notes = draw(rng, estimator)
    fast, slow = (best_time(getattr(m, method), *arguments, budget=0.02) for m in (ours, theirs))
    call = f"`{estimator}.{method}`"
    return slow / fast, [call, as_shape(shape), ", ".join(notes), as_time(fast), as_time(slow)]


def cells(seed):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    kinds = [(_numeric_cell, "GaussianNB")] * 5 + [
        (_numeric_cell, "MixedNB"),
        (_mixed_cell, "MixedNB"),
        (_numeric_cell, "TunedNB"),
    ]
    results = sorted(_time_cell(rng, *kinds[i % len(kinds)]) for i in range(N_CELLS))
    ratios = np.array([ratio for ratio, _ in results])
    n_lists = sum("lists" in row[2] for ratio, row in results if ratio < 12)
    header = ["call", "shape", "input", "fastgnb", "scikit-learn", "ratio"]
    worst = [[*row, judged(ratio, 12)] for ratio, row in results[:N_SHOWN]]
    return (
        f"{N_CELLS} cells drawn afresh. The geometric mean is {as_ratio(geometric_mean(ratios))}. "
        f"{np.sum(ratios < 12)} are under 12× scikit-learn, {n_lists} of them on nested lists "
        f"(target: at most 5%), and {np.sum(ratios < 2)} under 2× (target: none). The worst:\n\n"
        + as_table(header, worst)
    )
