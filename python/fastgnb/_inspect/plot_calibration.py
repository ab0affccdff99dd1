"""A reliability diagram: how often predictions of each probability come true."""

from __future__ import annotations

import math
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastgnb._input import (
    Classes,
    any_lazy,
    locate,
    read_labels,
    read_weights,
    take_targets,
    unite,
)
from fastgnb._inspect.figures import (
    DASHES,
    add_legend,
    as_list,
    as_percent,
    class_positions,
    class_style,
    new_figure,
)
from fastgnb._inspect.text import as_text
from fastgnb._model.learn import check_lengths
from fastgnb._model.model import require_weight
from fastgnb._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Marks the curves on an axes, so that a later call can list them in its legend too.
CURVE_ID = "reliability"
# The standard normal quantile for a 95% interval.
Z = 1.96
MOST_NAME_CHARACTERS = 20
# Curves of one class share its colour, and differ in their dashes and these.
MARKERS = "os^DvP"
# More could not be told apart.
MOST_CURVES = 10
# Nearly all predictions for a rarer class would share the first bin of equal width.
RARE_SHARE = 0.05


class Reliability(NamedTuple):
    """The bins that have any weight."""

    predicted: Array
    observed: Array
    low: Array
    high: Array


def calibration(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    labels: Any = None,
    n_bins: int = 10,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a reliability diagram: how often predictions of each probability come true.

    Probabilities that can be trusted lie on the diagonal. To compare models, draw them on
    the same axes.

    Parameters
    ----------
    model : classifier
        A fitted model with `predict_proba` and `classes_`.
    X : array-like, frame, records or sparse data of shape (n_samples, n_features)
        Rows that the model was not trained on.
    y : array-like of shape (n_samples,), or str
        Their true labels, or the name of the column of `X` that holds them.
    sample_weight : array-like of shape (n_samples,), or str, optional
        Frequencies, or the name of their column.
    labels : label or sequence of labels, optional
        Up to ten classes that each get a curve. By default there is one: for whichever of two
        classes is rarer in `y`, or else for each row's most probable class.
    n_bins : int, default=10
        The number of bins, of equal width. Each one with any rows gets a point. For a class of
        under 5% of the rows, the bins expect equally many of its cases, and the axes are
        logarithmic.
    name : str, optional
        The model's name in the legend.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    ax : Axes
        The axes drawn on.
    """
    if not isinstance(n_bins, Integral) or n_bins < 1:
        raise ValueError(f"n_bins must be an integer of at least 1. Got {n_bins!r}.")
    if any_lazy(X, y, sample_weight):
        raise TypeError("A reliability diagram needs its rows in memory: compute a sample first.")
    X, y, sample_weight = take_targets(X, y, sample_weight)
    probabilities, classes = np.asarray(model.predict_proba(X)), Classes(np.asarray(model.classes_))
    truth = _positions(y, classes)
    check_lengths(len(probabilities), len(truth))
    if (truth < 0).all():
        raise ValueError(
            f"No label in y is one of the model's classes, such as {classes.labels[0]!r}."
        )
    weights = read_weights(sample_weight, len(truth))
    weights = np.ones(len(truth)) if weights is None else weights
    require_weight(weights.max())

    # Each curve's name and colour, and the class whose probability it judges in each row.
    subjects: list[tuple[str, Any, Any]] = [
        (f"class {as_text(classes.labels[k], MOST_NAME_CHARACTERS)}", class_style(k)["color"], k)
        for k in _chosen(labels, classes, truth, weights)
    ]
    subjects = subjects or [("most probable class", "0.2", probabilities.argmax(axis=1))]
    ax = ax or new_figure(6, 6).add_subplot()
    prefix = "" if name is None else f"{as_text(name, MOST_NAME_CHARACTERS)}: "
    for text, color, k in subjects:
        predicted, came_true = probabilities[np.arange(len(truth)), k].astype(float), truth == k
        share = np.average(came_true, weights=weights)
        is_rare = 0 < share < RARE_SHARE
        bins = _by_cases(predicted, weights, n_bins) if is_rare else _by_width(predicted, n_bins)
        _draw_curve(ax, _summed(bins, predicted, came_true, weights), prefix + text, color)
        if is_rare:
            _make_logarithmic(ax, share)
    _draw_legend(ax)
    return ax


def _positions(labels: Any, classes: Classes) -> Array:
    """Each label's position among the classes, or -1."""
    read = read_labels(labels)
    unite([read.classes[:1], classes.array[:1]])  # refuses numbers against text
    return np.asarray(locate(read.classes, classes)[read.positions][read.codes])


def _chosen(labels: Any, classes: Classes, truth: Array, weights: Array) -> list[int]:
    if labels is None and len(classes) != 2:
        return []
    if labels is None:
        return [0 if 0 < weights[truth == 0].sum() < weights[truth == 1].sum() else 1]
    if len(labels := as_list(labels)) > MOST_CURVES:
        raise ValueError(f"A diagram shows at most {MOST_CURVES} labels. Got {len(labels)}.")
    return class_positions(labels, classes)


def _by_width(predicted: Array, n_bins: int) -> Array:
    return np.asarray(np.minimum(predicted * n_bins, n_bins - 1), np.intp)


def _by_cases(predicted: Array, weights: Array, n_bins: int) -> Array:
    """Bins that expect equally many cases, and so are judged about equally well."""
    _, positions = np.unique(predicted, return_inverse=True)
    expected = np.bincount(positions, weights * predicted)
    middles = expected.cumsum() - expected / 2
    return np.asarray(_by_width(middles / (expected.sum() or 1), n_bins)[positions])


def _summed(bins: Array, predicted: Array, came_true: Array, weights: Array) -> Reliability:
    totals = np.bincount(bins, weights)
    has_weight = totals > 0
    n = totals[has_weight]
    mean, share = (np.bincount(bins, weights * v)[has_weight] / n for v in (predicted, came_true))
    # Wilson's interval. Weights that were scaled down do not make the rows fewer.
    n = np.maximum(n, np.bincount(bins, weights > 0)[has_weight])
    middle = (n * share + Z**2 / 2) / (n + Z**2)
    reach = Z * np.sqrt(n * share * np.maximum(1 - share, 0) + Z**2 / 4) / (n + Z**2)
    return Reliability(mean, share, middle - reach, middle + reach)


def _curves(ax: Axes) -> list[Any]:
    return [line for line in ax.lines if line.get_gid() == CURVE_ID]


def _draw_curve(ax: Axes, bins: Reliability, label: str, color: Any) -> None:
    if not _curves(ax):
        ax.plot([0, 1], [0, 1], color="0.6", linewidth=1, linestyle="--", zorder=0)
        ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        ax.set(xlabel="predicted probability", ylabel="observed share, with 95% interval")
    n = sum(curve.get_color() == color for curve in _curves(ax))
    style: dict[str, Any] = {
        "marker": MARKERS[n % len(MARKERS)],
        "linestyle": DASHES[n % len(DASHES)],
        "ms": 5,
    }
    ax.vlines(bins.predicted, bins.low, bins.high, color=color, linewidth=1, alpha=0.45)
    ax.plot(bins.predicted, bins.observed, gid=CURVE_ID, label=label, color=color, **style)


def _make_logarithmic(ax: Axes, share: float) -> None:
    """Axes that reach well below a class's share, and then run straight to 0."""
    least = 10.0 ** math.floor(math.log10(share) - 0.5)
    if ax.get_xscale() == "symlog":
        least = min(least, ax.xaxis.get_transform().linthresh)  # type: ignore[attr-defined]
    ax.set_xscale("symlog", linthresh=least, linscale=0.5)
    ax.set_yscale("symlog", linthresh=least, linscale=0.5)
    ax.set(xlim=(-least / 5, 1.2), ylim=(-least / 5, 1.2))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(as_percent)


def _draw_legend(ax: Axes) -> None:
    if (old := ax.get_legend()) is not None:
        old.remove()
    curves = _curves(ax)
    add_legend(ax, curves, [c.get_label() for c in curves], loc="upper left", fontsize="small")
