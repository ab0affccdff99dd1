"""Large batches against the quickest other ways, in both precisions, and against the hardware."""

import itertools
from functools import partial
from pathlib import Path

import limits
import numpy as np
import peers
from harness import (
    PAUSE,
    as_shape,
    as_table,
    as_time,
    assert_agree,
    best_time,
    geometric_mean,
    in_turns,
    judged,
    make_data,
    quickest,
)
from sklearn import datasets, naive_bayes

from fastgnb import GaussianNB

SHAPES = [(1_000_000, 4, 3), (500_000, 30, 2), (1_000_000, 32, 10), (30_000, 784, 10),
          (50_000, 128, 100), (1200, 16_000, 8), (20_000, 64, 1000)]  # fmt: skip
EMBEDDINGS = [(50_000, 128, 100), (20_000, 384, 150), (5000, 768, 1000), (8000, 1500, 50),
              (30_000, 100, 500)]  # fmt: skip
# The slow peers are timed on this share of the rows.
SLOW_PEERS_SHARE = 0.05
# Each call of mlpack takes time in the square of the features, which must not be scaled up.
MOST_MLPACK_FEATURES = 1000


def fresh_shapes(rng, features, classes, n_shapes=3):
    """Shapes of 100 to 250 MB, drawn at random."""
    for _ in range(n_shapes):
        n_features, n_classes = (int(np.exp(rng.uniform(*np.log(r)))) for r in (features, classes))
        yield int(rng.uniform(12e6, 30e6) / max(n_features, n_classes)), n_features, n_classes


def data_sets(seed, data):
    for shape in [*SHAPES, *fresh_shapes(np.random.default_rng(seed), (8, 3000), (2, 60))]:
        yield as_shape(shape), *make_data(*shape)
    real = {"digits": datasets.load_digits(return_X_y=True)}
    if data:
        table = np.loadtxt(Path(data) / "spambase.csv.gz", delimiter=",", skiprows=1)
        real["Spambase"] = table[:, :-1], table[:, -1].astype(int)
    for name, (X, y) in real.items():
        rows = np.arange(300_000) % len(y)
        yield f"{name}, {as_shape((len(rows), X.shape[1], y.max() + 1))}", X[rows], y[rows]


def _proba_times(X, y):
    ours, theirs = GaussianNB().fit(X, y), naive_bayes.GaussianNB().fit(X, y)
    sample = X[: min(int(SLOW_PEERS_SHARE * len(X)), 3 * 10**7 // theirs.theta_.size)]
    times = {"scikit-learn": best_time(theirs.predict_proba, X)}
    # mlpack divides by n - 1 and smooths in its own way, and ONNX Runtime is in float32.
    for peer, predictor, rows in [
        ("mlpack", peers.mlpack_predictor(X, y), sample),
        ("ONNX Runtime", peers.onnx_predictor(theirs), sample.astype(np.float32)),
    ]:
        is_fair = peer != "mlpack" or X.shape[1] <= MOST_MLPACK_FEATURES
        times[peer] = best_time(predictor, rows) * len(X) / len(rows) if is_fair else np.nan
    close = [[ours.predict_proba], peers.numba_predictors(theirs), peers.numpy_predictors(theirs)]
    expected = theirs.predict_proba(X[:200])
    for predictor in itertools.chain(*close):
        assert_agree(predictor(X[:200]), expected, 1e-5)
    own, numba, numpy = in_turns([quickest(each, X) for each in close], 2, 0.05, PAUSE)
    return times | {"NumPy": numpy, "Numba": numba, "fastgnb": own}


def rivals(seed, data=None, chart=None):
    proba_rows, fit_rows, leads, speedups = [], [], [], {}
    for name, X, y in data_sets(seed, data):
        times, n_classes = _proba_times(X, y), y.max() + 1
        speedups[name] = {peer: times["scikit-learn"] / time for peer, time in times.items()}
        *others, own = times.values()
        rival = np.nanmin(others)
        memory = limits.memory_limit(X, 8 * len(X) * n_classes)
        limit = max(memory, limits.arithmetic_limit(X, n_classes))
        over_limit = judged(own / limit, 0, 2 if limit == memory else np.inf)
        bound = "memory" if limit == memory else "arithmetic"
        proba_rows.append(
            [name, *map(as_time, times.values()), judged(rival / own), over_limit, bound]
        )
        proba_leads = [rival / own, times["NumPy"] / own, times["Numba"] / own]

        ours = GaussianNB().fit(X, y)
        assert_agree(peers.numba_fit(X, y)[0], ours.theta_)
        fits = [partial(fit, X, y) for fit in (ours.fit, peers.numba_fit)]
        own, theirs = in_turns(fits, 3, 0.05, PAUSE)
        reading = limits.memory_limit(X, 0)
        lead = judged(theirs / own, 0 if own <= 1.2 * reading else 1)
        fit_rows.append([name, *map(as_time, (theirs, own, reading)), lead, judged(own / reading)])
        leads.append([*proba_leads, theirs / own, rival / limit])
    if chart:
        _draw(speedups, chart)
    best, numpy, numba, fit, ceiling = (
        f"{judged(geometric_mean(column), target)} (worst {judged(min(column))})"
        for column, target in zip(np.transpose(leads), [3, 0, 0, 1, 0], strict=True)
    )
    return "\n\n".join([
        f"In the geometric mean, `predict_proba` leads the best rival by {best}, NumPy by {numpy} "
        f"and Numba by {numba}. At the hardware's limit, it would lead by {ceiling}. Targets: 3×, "
        "and within 2× of the limit where memory sets it.",
        as_table(["shape", *times, "lead", "over the limit", "set by"], proba_rows),
        f"`fit` leads Numba by {fit}. Target: ahead, or within 1.2× of the time to read X.",
        as_table(["shape", "Numba", "fastgnb", "reading X", "lead", "over reading"], fit_rows),
    ])  # fmt: skip


def make_embeddings(n_rows, n_features, n_classes, rng):
    """Unit vectors around a common direction, in classes of which some lie close together."""
    y = rng.permutation(np.arange(n_rows) % n_classes)
    topics = rng.standard_normal((1 + n_classes // 10, n_features))
    centres = topics[rng.integers(len(topics), size=n_classes)]
    centres = 0.3 * centres + 0.25 * rng.standard_normal(centres.shape)
    X = rng.standard_normal((n_rows, n_features)) + centres[y] + rng.normal(0, 0.5, n_features)
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y


def float32(seed):
    rng, rows, leads = np.random.default_rng(seed), [], []
    for shape in [*EMBEDDINGS, *fresh_shapes(rng, (100, 1500), (50, 1000), 2)]:
        n_training = max(shape[0], 30 * shape[2])
        for kind, (X, y) in [
            ("embeddings", make_embeddings(n_training + shape[0], *shape[1:], rng)),
            ("overlapping", make_data(n_training + shape[0], *shape[1:], rng)),
        ]:
            X = X.astype(np.float32, copy=False)
            model, X = GaussianNB().fit(X[:n_training], y[:n_training]), X[n_training:]
            row = [f"{as_shape(shape)}, {kind}"]
            for method in ("predict", "predict_proba"):
                own = getattr(model, method)
                others = peers.numpy_predictors(model, np.float32, labels=method == "predict")
                assert_agree(others[0](X[:500]), own(X[:500]), 1e-2)
                fast, slow = in_turns([partial(own, X), quickest(others, X)], 2, 0.03, PAUSE)
                leads.append(slow / fast)
                row += [f"{as_time(fast)} / {as_time(slow)}", judged(leads[-1], 1.3)]
            rows.append(row)
    means = [judged(geometric_mean(leads[i::2]), 2) for i in (0, 1)]
    rows.append(["geometric mean", "", means[0], "", means[1]])
    note = "fastgnb / NumPy's float32 matrix products. Targets: 2× on average and 1.3× on each."
    header = ["shape", "`predict`", "lead", "`predict_proba`", "lead"]
    return f"{note}\n\n{as_table(header, rows)}"


def _draw(speedups, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 5), layout="constrained")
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
