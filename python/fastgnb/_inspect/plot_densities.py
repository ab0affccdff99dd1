"""Each class's distribution, one feature to a panel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._inspect.census import is_mostly_smoothing, plausible_ranges
from fastgnb._inspect.figures import AS_TEXT, as_percent, class_positions, class_style
from fastgnb._inspect.panels import (
    code_names,
    default_classes,
    edge_ticks,
    has_many_bins,
    number_axis,
    plan_panels,
    shown_codes,
    visible_range,
)
from fastgnb._model.estimates import CountedFeature
from fastgnb._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A density may leave the panel at the top if it is this many times narrower than the widest.
SPIKE_RATIO = 5
# More classes than this are drawn as dots, as their bars would be hairlines.
MOST_BARRED_CLASSES = 4
# A panel grows by a row of the grid for so many levels.
LEVELS_PER_ROW = 13
# A bin with this many times the median share, as that of 0 may have, would flatten the others.
LOG_AXIS_RATIO = 30


def densities(
    model: Any,
    features: Sequence[int | str] | int | str | None = None,
    *,
    labels: Any = None,
    feature_names: Any = None,
    ax: Any = None,
) -> Array:
    """Draw each class's distribution, one feature to a panel.

    A Gaussian feature gets curves, over the range in which its rows plausibly lie. A categorical
    one gets the shares of up to 60 levels. A binned one gets the share of each bin, with all bins
    drawn equally wide. A note gives any weight, and says if the variances are mostly smoothing.

    Parameters
    ----------
    model : GaussianNB, MixedNB or TunedNB
        A fitted model.
    features : str, int or a sequence of them, optional
        Names or positions. By default those that have a weight, or the most important ones if
        they do not all fit: 12, or one for each of the given axes.
    labels : label or sequence of labels, optional
        The classes to draw. By default all, or of more than ten, the six commonest.
    feature_names : sequence of length n_features, optional
        Names to show, which `features` may then use.
    ax : Axes or array of Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    axes : ndarray of Axes, of shape (n_panels,)
        One for each feature drawn.
    """
    panels = plan_panels(model, features, feature_names, ax)
    snapshot, tables = panels.census.snapshot, panels.tables
    counts = snapshot.scorer.priors.count
    classes, note = default_classes(counts, "labels")
    if labels is not None:
        classes, note = class_positions(labels, snapshot.classes), ""
    if not classes or not counts[classes].all():
        raise ValueError(f"labels must be classes that have training rows. Got {labels!r:.200}.")

    bars = {
        j: shown_codes(tables[j], tables[j].shares[:, classes].max(axis=1))
        for j in panels.features
        if j in tables and not has_many_bins(tables[j])
    }
    heights = [1 + len(bars[j][0]) // LEVELS_PER_ROW if j in bars else 1 for j in panels.features]
    axes = panels.axes([(height, 1) for height in heights])
    ranges = plausible_ranges(panels.census, np.array(classes))
    for panel, j in zip(axes, panels.features, strict=True):
        notes: list[str] = []
        if j in bars:
            codes, notes = bars[j]
            _draw_bars(panel, tables[j], codes, classes)
        elif j in tables:
            _draw_steps(panel, tables[j], classes)
        else:
            i = int(snapshot.schema.numeric.searchsorted(j))
            notes = _draw_normals(panel, snapshot, i, classes, *visible_range(*ranges[:, i]))
        panels.label(panel, j, notes)
    return panels.finish(axes, classes, f"class{note}")


def _draw_normals(
    ax: Axes, snapshot: Snapshot, i: int, classes: list[int], low: float, high: float
) -> list[str]:
    """Draw the i-th numeric feature, and give any note on it."""
    gaussians = snapshot.scorer.densities
    means, variances = gaussians.mean[classes, i], gaussians.variance[classes, i]
    # A nearly constant class is drawn as a spike that leaves the panel, so that the
    # others keep their shapes.
    stds = np.maximum(np.sqrt(variances), (high - low) / 2000)
    for k, mean, std in zip(classes, means, stds, strict=True):
        x = np.union1d(np.linspace(low, high, 60), mean + std * np.linspace(-4.5, 4.5, 121))
        x = x[(low <= x) & (x <= high)]
        density = np.exp(-(((x - mean) / std) ** 2) / 2) / (std * math.sqrt(2 * math.pi))
        ax.plot(x, density, linewidth=1.3, **class_style(k))
    narrowest_whole = stds[stds >= stds.max() / SPIKE_RATIO].min()
    ax.set(ylim=(0, 0.44 / narrowest_whole), yticks=[])
    number_axis(ax, low, high)
    n_smoothed = np.count_nonzero(is_mostly_smoothing(variances, gaussians.epsilon[i]))
    where = "" if n_smoothed == len(classes) else f" in {n_smoothed} of {len(classes)} classes"
    return [f"mostly smoothing{where}"] if n_smoothed else []


def _draw_bars(ax: Axes, table: CountedFeature, codes: Array, classes: list[int]) -> None:
    names, shares = code_names(table, codes), table.shares[codes + 1][:, classes]
    height, places = 0.8 / len(classes), np.arange(len(names))
    for n, k in enumerate(classes):
        centres, color = places - 0.4 + (n + 0.5) * height, class_style(k)["color"]
        if len(classes) <= MOST_BARRED_CLASSES:
            ax.barh(centres, shares[:, n], height, color=color)
        else:
            ax.plot(shares[:, n], (centres + places) / 2, "o", ms=3.5, color=color)
            ax.grid(True, axis="y", color="0.9")
    ax.set_yticks(places, names, **AS_TEXT)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter(as_percent)


def _draw_steps(ax: Axes, table: CountedFeature, classes: list[int]) -> None:
    """A step for each bin, and a point for gaps. At their true widths, most bins would not show."""
    places, n_bins = edge_ticks(ax, table), len(table.shares) - 1
    for k, shares in zip(classes, table.shares[:, classes].T, strict=True):
        style = class_style(k)
        ax.stairs(shares[1:], np.arange(n_bins + 1) - 0.5, baseline=None, linewidth=1.3, **style)
        if len(places) > n_bins:
            ax.plot(places[-1], shares[0], marker="o", ms=4, **style)
    seen = table.shares[table.shares.any(axis=1)][:, classes]
    if seen.size and seen.max() > LOG_AXIS_RATIO * np.median(seen):
        ax.set_yscale("log")
        ax.minorticks_off()
    else:
        ax.set_ylim(bottom=0)
        ax.locator_params(axis="y", nbins=4)
    ax.yaxis.set_major_formatter(as_percent)
