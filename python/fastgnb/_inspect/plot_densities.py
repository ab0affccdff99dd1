"""Each class's distribution, one feature to a panel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._inspect.distributions import CategoricalEstimates, GaussianEstimates, Normals, Shares
from fastgnb._inspect.explain import feature_names
from fastgnb._inspect.explanation import as_text
from fastgnb._inspect.figures import AS_TEXT, add_legend, class_style, new_figure, widest_inches
from fastgnb._inspect.importance import feature_importances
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


def draw_densities(snapshot: Snapshot, features: Any, ax: Any) -> Array:
    schema, names = snapshot.schema, feature_names(snapshot.schema)
    panels = None if ax is None else list(np.ravel(ax))
    chosen = _choose(snapshot, features, len(panels) if panels else DEFAULT_PANELS)
    if not 1 <= len(chosen) <= MOST_PANELS:
        raise ValueError(f"Can draw from 1 to {MOST_PANELS} features, not {len(chosen)}.")
    if panels is not None and len(panels) < len(chosen):
        raise ValueError(f"{len(chosen)} features need as many axes, but ax has {len(panels)}.")

    axes = panels[: len(chosen)] if panels else _new_grid(len(chosen), bool(schema.levels))
    classes = np.flatnonzero(snapshot.scorer.priors.count > 0)
    for panel, j in zip(axes, chosen, strict=True):
        if j in schema.categorical:
            i = int(schema.categorical.searchsorted(j))
            _draw_shares(panel, CategoricalEstimates(snapshot).of_feature(i), classes)
        else:
            i = int(schema.numeric.searchsorted(j))
            _draw_normals(panel, GaussianEstimates(snapshot).of_feature(i), classes)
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


def _choose(snapshot: Snapshot, features: Any, room: int) -> Sequence[int]:
    names = feature_names(snapshot.schema)
    if features is not None:
        return [_position(f, names) for f in ([features] if np.isscalar(features) else features)]
    if len(names) <= room:
        return range(len(names))
    return list(np.argsort(-feature_importances(snapshot), kind="stable")[:room].tolist())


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


def _draw_normals(ax: Axes, normals: Normals, classes: Array) -> None:
    means, stds = normals.means[classes], np.sqrt(normals.variances[classes])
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
    ax.locator_params(axis="x", nbins=4)
    if n_smoothed := np.count_nonzero(normals.mostly_smoothing[classes]):
        where = "" if n_smoothed == len(classes) else f" in {n_smoothed} of {len(classes)} classes"
        ax.set_xlabel(f"mostly smoothing{where}", fontsize="small", style="italic", color="0.35")


def _draw_shares(ax: Axes, feature: Shares, classes: Array) -> None:
    """Bars for the levels that some class has most of, and one group for all the rest."""
    shares, n_levels = feature.shares[classes], len(feature.levels)
    n_shown = n_levels if n_levels <= MOST_BAR_GROUPS else MOST_BAR_GROUPS - 1
    shown = np.sort(np.argsort(-shares.max(axis=0), kind="stable")[:n_shown])
    names, lengths = [as_text(feature.levels[at], 18) for at in shown], shares[:, shown]
    if n_shown < n_levels:
        names.append(f"({n_levels - n_shown:,} more)")
        lengths = np.column_stack([lengths, np.delete(shares, shown, axis=1).sum(axis=1)])
    height = 0.8 / len(classes)
    for k, row in enumerate(lengths):
        centres = np.arange(len(names)) - 0.4 + (k + 0.5) * height
        ax.barh(centres, row, height, color=class_style(k)["color"])
    ax.set_yticks(range(len(names)), names, **AS_TEXT)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
