"""Each class's distribution, one feature to a panel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._inspect.explanation import (
    as_text,
    bin_text,
    feature_names,
    is_mostly_smoothing,
    number_text,
)
from fastgnb._inspect.figures import (
    AS_TEXT,
    add_legend,
    as_percent,
    class_style,
    new_figure,
    widest_inches,
)
from fastgnb._model.estimates import LevelTable, feature_weights, level_tables
from fastgnb._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 256
DEFAULT_PANELS = 12
PANEL_INCHES = 2.2
# A panel reaches this many standard deviations past the means.
REACH = 3.5
# A density may leave the panel at the top if it is this many times narrower than the widest.
SPIKE_RATIO = 5
# A panel has room for about this many labelled groups of bars.
MOST_BAR_GROUPS = 8
# A panel has room for fewer ticks than usual if they are longer than this.
LONG_TICK_CHARACTERS = 6
# A bin with this many times the median share, as that of 0 may have, would flatten the others.
LOG_AXIS_RATIO = 30
GAP_NAME = "(gap)"


def densities(
    model: Any, features: Sequence[int | str] | int | str | None = None, *, ax: Any = None
) -> Array:
    """Draw each class's distribution, one feature to a panel.

    A Gaussian feature gets curves, and a categorical one gets bars for the shares of its most
    common levels. A binned one gets the share of each bin, with all bins drawn equally wide.
    A note gives any weight, and says if the variances are mostly smoothing.

    Parameters
    ----------
    model : GaussianNB, MixedNB or TunedNB
        A fitted model.
    features : str, int or a sequence of them, optional
        Names or positions. By default all, or the most important ones if they do not all
        fit: 12, or one for each of the given axes.
    ax : Axes or array of Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    axes : ndarray of Axes, of shape (n_panels,)
        One for each feature drawn.
    """
    model = getattr(model, "best_estimator_", model)
    snapshot: Snapshot = model._snapshot()
    schema, names = snapshot.schema, feature_names(snapshot.schema)
    panels = None if ax is None else list(np.ravel(ax))
    chosen = _choose(model, names, features, len(panels) if panels else DEFAULT_PANELS)
    if not 1 <= len(chosen) <= MOST_PANELS:
        raise ValueError(f"Can draw from 1 to {MOST_PANELS} features, not {len(chosen)}.")
    if panels is not None and len(panels) < len(chosen):
        raise ValueError(f"{len(chosen)} features need as many axes, but ax has {len(panels)}.")

    tables, weights = {t.feature: t for t in level_tables(snapshot)}, feature_weights(snapshot)
    axes = panels[: len(chosen)] if panels else _new_grid(len(chosen), bool(tables))
    classes = np.flatnonzero(snapshot.scorer.priors.count > 0)
    for panel, j in zip(axes, chosen, strict=True):
        notes = [] if weights[j] == 1 else [f"weight {weights[j]:.2g}"]
        if j not in tables:
            notes += _draw_normals(panel, snapshot, int(schema.numeric.searchsorted(j)), classes)
        elif len(tables[j].edges or ()) < MOST_BAR_GROUPS - 1:
            _draw_bars(panel, tables[j], classes)
        else:
            _draw_steps(panel, tables[j], classes)
        panel.set_xlabel("\n".join(notes), fontsize="small", style="italic", color="0.35")
        panel.set_title(as_text(names[j], 26), fontsize="medium", **AS_TEXT)
        panel.tick_params(labelsize="small")

    from matplotlib.lines import Line2D

    add_legend(
        axes[0] if panels else axes[0].figure,
        [Line2D([], [], **class_style(k)) for k in range(len(classes))],
        [as_text(snapshot.classes.labels[k], 24) for k in classes],
        title="class",
        loc="best" if panels else "outside right upper",
    )
    if not panels:
        _widen_to_fit(axes)
    return np.fromiter(axes, object, len(axes))


def _choose(model: Any, names: tuple[Any, ...], features: Any, room: int) -> Sequence[int]:
    if features is not None:
        return [_position(f, names) for f in ([features] if np.isscalar(features) else features)]
    if len(names) <= room:
        return range(len(names))
    return list(np.argsort(-model.feature_importances_, kind="stable")[:room].tolist())


def _position(feature: Any, names: tuple[Any, ...]) -> int:
    if feature in names:
        return names.index(feature)
    if isinstance(feature, (int, np.integer)) and -len(names) <= feature < len(names):
        return int(feature) % len(names)
    raise ValueError(f"The model has no feature {feature!r}.")


def _new_grid(n_panels: int, has_levels: bool) -> list[Axes]:
    n_columns = math.ceil(math.sqrt(n_panels))
    n_rows = math.ceil(n_panels / n_columns)
    figure = new_figure(PANEL_INCHES * n_columns, max((2.1 if has_levels else 1.7) * n_rows, 3))
    return [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)]


def _widen_to_fit(axes: list[Any]) -> None:
    """Make room for the titles, the levels' names and the legend."""
    figure, n_columns = axes[0].figure, axes[0].get_gridspec().ncols
    width = widest_inches(figure.legends) + 0.3
    for column in (axes[i::n_columns] for i in range(n_columns)):
        width += widest_inches([text for ax in column for text in ax.get_yticklabels()]) + 0.2
    figure.set_figwidth(
        width + n_columns * max(PANEL_INCHES, widest_inches([a.title for a in axes]))
    )


def _draw_normals(ax: Axes, snapshot: Snapshot, i: int, classes: Array) -> list[str]:
    """Draw the i-th numeric feature, and give any note on it."""
    gaussians = snapshot.scorer.densities
    means, variances = gaussians.mean[classes, i], gaussians.variance[classes, i]
    stds = np.sqrt(variances)
    low, high = (means - REACH * stds).min(), (means + REACH * stds).max()
    # A feature that is constant in every class still needs a visible range.
    margin = max(high - low, 1e-9 * abs(high)) / 20 or 1
    low, high = low - margin, high + margin
    # A nearly constant class is drawn as a spike that leaves the panel, so that the
    # others keep their shapes.
    stds = np.maximum(stds, (high - low) / 2000)
    for k, (mean, std) in enumerate(zip(means, stds, strict=True)):
        x = np.concatenate([[low], mean + std * np.linspace(-4.5, 4.5, 121), [high]])
        x = x.clip(low, high)
        density = np.exp(-(((x - mean) / std) ** 2) / 2) / (std * math.sqrt(2 * math.pi))
        ax.plot(x, density, linewidth=1.3, **class_style(k))
    narrowest_whole = stds[stds >= stds.max() / SPIKE_RATIO].min()
    ax.set(xlim=(low, high), ylim=(0, 0.44 / narrowest_whole), yticks=[])
    ax.xaxis.set_major_formatter(lambda x, _: number_text(x))
    ax.locator_params(axis="x", nbins=4)
    if max(len(number_text(x)) for x in ax.get_xticks()) > LONG_TICK_CHARACTERS:
        ax.locator_params(axis="x", nbins=2)
    n_smoothed = np.count_nonzero(is_mostly_smoothing(variances, gaussians.epsilon[i]))
    where = "" if n_smoothed == len(classes) else f" in {n_smoothed} of {len(classes)} classes"
    return [f"mostly smoothing{where}"] if n_smoothed else []


def _draw_bars(ax: Axes, table: LevelTable, classes: Array) -> None:
    """Bars for the levels or bins that some class has most of, for the rest, and for gaps."""
    codes = table.seen_codes()
    shares = table.shares[codes + 1][:, classes]
    n_shown = len(codes) if len(codes) <= MOST_BAR_GROUPS else MOST_BAR_GROUPS - 1
    shown = np.sort(np.argsort(-shares.max(axis=1), kind="stable")[:n_shown])
    if table.levels is None:
        ends = (-math.inf, *(table.edges or ()), math.inf)
        groups = [(bin_text(*ends[codes[i] : codes[i] + 2]), shares[i]) for i in shown]
    else:
        groups = [(as_text(table.levels[codes[i]], 18), shares[i]) for i in shown]
    if n_rest := len(codes) - n_shown:
        groups.append((f"({n_rest:,} more)", np.delete(shares, shown, axis=0).sum(axis=0)))
    if table.shares[0].any():
        groups.append((GAP_NAME, table.shares[0, classes]))

    height = 0.8 / len(classes)
    for k in range(len(classes)):
        centres = np.arange(len(groups)) - 0.4 + (k + 0.5) * height
        ax.barh(centres, [row[k] for _, row in groups], height, color=class_style(k)["color"])
    ax.set_yticks(range(len(groups)), [name for name, _ in groups], **AS_TEXT)
    ax.set_ylim(max(len(groups), 1) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter(as_percent)


def _draw_steps(ax: Axes, table: LevelTable, classes: Array) -> None:
    """A step for each bin, and a point for gaps. At their true widths, most bins would not show."""
    edges = table.edges or ()
    n_bins, has_gaps = len(edges) + 1, table.shares[0].any()
    gap_place = 1.25 * n_bins
    for k, shares in enumerate(table.shares[:, classes].T):
        ax.stairs(shares[1:], range(n_bins + 1), baseline=None, linewidth=1.3, **class_style(k))
        if has_gaps:
            ax.plot(gap_place, shares[0], marker="o", ms=4, **class_style(k))
    is_long = max(len(number_text(edge, 4)) for edge in edges) > LONG_TICK_CHARACTERS
    places = np.linspace(1, len(edges), 3 if is_long or has_gaps else 4).round().astype(int)
    ticks: dict[float, str] = {at: number_text(edges[at - 1], 4) for at in places.tolist()}
    if has_gaps:
        ticks[gap_place] = GAP_NAME
    ax.set_xticks(list(ticks), list(ticks.values()))
    seen = table.shares[table.shares.any(axis=1)][:, classes]
    if seen.size and seen.max() > LOG_AXIS_RATIO * np.median(seen):
        ax.set_yscale("log")
        ax.minorticks_off()
    else:
        ax.set_ylim(bottom=0)
        ax.locator_params(axis="y", nbins=4)
    ax.yaxis.set_major_formatter(as_percent)
