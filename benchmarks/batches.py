"""Large batches: against scikit-learn, against the other peers and the limits, and scaled up."""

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
            assert_agree(*(call(*arguments) for call in calls))
            fast, slow = (best_time(call, *arguments) for call in calls)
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


def fresh_shapes(seed, n_shapes=5):
    """Shapes of 100 to 250 MB, drawn at random."""
    rng = np.random.default_rng(seed)
    for _ in range(n_shapes):
        n_features = int(np.exp(rng.uniform(np.log(8), np.log(3000))))
        n_classes = int(np.exp(rng.uniform(np.log(2), np.log(60))))
        yield int(rng.uniform(12e6, 30e6) / max(n_features, n_classes)), n_features, n_classes


def peers(seed, chart=None):
    import limits
    import peers

    proba_rows, fit_rows, limit_rows, leads, speedups = [], [], [], [], {}
    for name, X, y in data_sets([*SHAPES, *fresh_shapes(seed)], with_real=False):
        ours, theirs = GaussianNB().fit(X, y), naive_bayes.GaussianNB().fit(X, y)
        near = {}
        for method in TARGETS:
            # Memory speed drifts on a shared machine, so the two are timed in turns.
            arguments, n_classes = (X, y) if method == "fit" else (X,), len(ours.classes_)
            turns = [
                (best_time(getattr(ours, method), *arguments), limits.limit(X, n_classes, method))
                for _ in range(3)
            ]
            near[method] = sorted(turns, key=lambda turn: turn[0] / turn[1])[1]
        most = 1.5 if X.shape[1] >= 16 else np.inf
        limit_rows.append(
            [name, *(f"{as_time(b)}, {judged(a / b, 0, most)}" for a, b in near.values())]
        )

        expected, times = theirs.predict_proba(X[:2000]), {}
        for peer, predictors, data, tolerance in [
            ("scikit-learn", [theirs.predict_proba], X, 1e-7),
            ("mlpack", [peers.mlpack_predictor(X, y)], X, 0.2),  # its variances divide by n - 1
            ("ONNX Runtime", peers.onnx_predictors(theirs), X.astype(np.float32), 2e-2),
            ("NumPy", peers.numpy_predictors(theirs), X, 1e-7),
            ("Numba", peers.numba_predictors(theirs), X, 1e-7),
            ("fastgnb", [ours.predict_proba], X, 1e-7),
        ]:
            for predictor in predictors:
                assert_agree(predictor(data[:2000]), expected, tolerance)
            times[peer] = min(best_time(predictor, data) for predictor in predictors)
        speedups[name] = {peer: times["scikit-learn"] / time for peer, time in times.items()}
        leads.append(min(list(times.values())[:-1]) / times["fastgnb"])
        at_limit = near["predict_proba"][0] <= 1.3 * near["predict_proba"][1]
        proba_rows.append(
            [name, *map(as_time, times.values()), judged(leads[-1], 0 if at_limit else 2)]
        )

        assert_agree(peers.numba_fit(X, y)[0], ours.theta_)
        fits = [best_time(fit, X, y) for fit in (peers.mlpack_fit, peers.numba_fit, ours.fit)]
        fit_rows.append([name, *map(as_time, fits), judged(min(fits[:2]) / fits[2], 1)])
    if chart:
        _draw(speedups, chart)
    mean = ["geometric mean", *[""] * len(times), judged(geometric_mean(leads), 4)]
    return "\n\n".join([
        "The last five shapes are drawn afresh for each run.",
        "`predict_proba`. Targets: 4× the best peer on average, and 2× on each shape that is not "
        "within 1.3× of its limit.",
        as_table(["shape", *times, "lead"], [*proba_rows, mean]),
        "`fit`. The Numba loop keeps plain sums of x and x², which lose the variance of data far "
        "from zero, and takes labels that are already 0, 1, 2, …",
        as_table(["shape", "mlpack", "Numba", "fastgnb", "lead"], fit_rows),
        f"The limit, and fastgnb's time over it. The cores reach {limits.peak_rate() / 1e9:.0f} "
        "billion multiply-adds a second. Target: 1.5× with 16 or more features.",
        as_table(["shape", *(f"`{method}`" for method in TARGETS)], limit_rows),
    ])  # fmt: skip


def _draw(speedups, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 4.6), layout="constrained")
    ax = figure.subplots()
    for peer, marker in zip(list(next(iter(speedups.values())))[:0:-1], "oD^sv", strict=True):
        ax.plot([row[peer] for row in speedups.values()], list(speedups), marker, label=peer)
    ax.axvline(1, color="0.3", linewidth=0.8)
    ax.set(xscale="log", xlabel="predict_proba: times faster than scikit-learn")
    ax.set_ylabel("rows × features, classes")
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.invert_yaxis()
    ax.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def _calls_on(shape):
    X, y = make_data(*shape)
    model = GaussianNB().fit(X, y)
    return partial(model.fit, X, y), partial(model.predict_proba, X), partial(model.predict, X)


def scaling(seed):
    rows = []
    for grown, small, large in [
        ("rows", (1_000_000, 32, 10), (10_000_000, 32, 10)),
        ("features", (100_000, 300, 10), (100_000, 3000, 10)),
        ("classes", (200_000, 128, 100), (200_000, 128, 1000)),
    ]:
        calls = zip(_calls_on(large), _calls_on(small), strict=True)
        rows.append([grown, as_shape(small), *(judged(time_ratio(*c), 0, 12) for c in calls)])
        del calls
    header = ["ten times the", "from", *(f"`{method}`" for method in TARGETS)]
    return f"How much longer a call takes. Target: at most 12×.\n\n{as_table(header, rows)}"
