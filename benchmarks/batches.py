"""Large batches: against scikit-learn, and scaled up."""

from functools import partial

import numpy as np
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
    time_ratio,
)
from sklearn import datasets, naive_bayes

from fastgnb import GaussianNB

SHAPES = [
    (1_000_000, 4, 3),
    (500_000, 30, 2),
    (1_000_000, 32, 10),
    (30_000, 784, 10),
    (50_000, 128, 100),
]
NEIGHBOURS = [
    (999_983, 5, 3),
    (500_009, 29, 3),
    (999_979, 33, 11),
    (30_011, 781, 9),
    (49_999, 127, 101),
]
# The geometric mean and the worst shape that each call must reach.
TARGETS = {"fit": (25, 12), "predict_proba": (50, 20), "predict": (50, 20)}


def data_sets(shapes, with_real):
    for shape in shapes:
        yield as_shape(shape), *make_data(*shape)
    if with_real:
        X, y = make_data(*SHAPES[2])
        X[:, ::4], X[y == 0, 1] = 0.1, 0
        yield f"{as_shape(SHAPES[2])}, constant columns", X, y
        X, y = datasets.load_digits(return_X_y=True)
        rows = np.arange(200_000) % len(y)
        yield "digits, 200,000 rows", X[rows], y[rows]


def _against_sklearn(shapes, with_real):
    rows, ratios = [], {method: [] for method in TARGETS}
    for name, X, y in data_sets(shapes, with_real):
        ours, theirs, row = GaussianNB(), naive_bayes.GaussianNB(), [name]
        for method, (_, worst) in TARGETS.items():
            arguments = (X, y) if method == "fit" else (X,)
            calls = getattr(ours, method), getattr(theirs, method)
            fast, slow = (best_time(call, *arguments) for call in calls)
            assert_agree(*((ours, theirs) if method == "fit" else (c(X[::50]) for c in calls)))
            single = on_one_thread(calls[0], *arguments)
            ratios[method].append((slow / fast, slow / single))
            row += [
                f"{as_time(fast)} / {as_time(slow)}",
                f"{judged(slow / fast, worst)} ({as_ratio(slow / single)})",
            ]
        rows.append(row)
    means = ["geometric mean"]
    for method, pairs in ratios.items():
        default, single = map(geometric_mean, zip(*pairs, strict=True))
        means += ["", f"{judged(default, TARGETS[method][0])} ({as_ratio(single)})"]
    header = ["rows × features, classes", *(c for m in TARGETS for c in (f"`{m}`", "ratio"))]
    note = (
        "Times are fastgnb / scikit-learn; ratios on one thread are in brackets. Targets: "
        "`fit` 25× on average and 12× at worst; the predictions 50× and 20×."
    )
    return f"{note}\n\n{as_table(header, [*rows, means])}"


def sklearn(seed):
    return _against_sklearn(SHAPES + NEIGHBOURS, with_real=True)


def avx2(seed):
    return _against_sklearn(SHAPES, with_real=False)


def _calls_on(shape):
    X, y = make_data(*shape)
    model = GaussianNB().fit(X, y)
    return partial(model.fit, X, y), partial(model.predict_proba, X), partial(model.predict, X)


def scaling(seed):
    rows = []
    for grown, small, large in [
        ("rows", (400_000, 32, 10), (4_000_000, 32, 10)),
        ("features", (40_000, 300, 10), (40_000, 3000, 10)),
        ("classes", (50_000, 128, 100), (50_000, 128, 1000)),
    ]:
        calls = zip(_calls_on(large), _calls_on(small), strict=True)
        rows.append([grown, as_shape(small), *(judged(time_ratio(*c, 2), 0, 12) for c in calls)])
        del calls
    header = ["ten times the", "from", *(f"`{method}`" for method in TARGETS)]
    return f"How much longer a call takes. Target: at most 12×.\n\n{as_table(header, rows)}"
