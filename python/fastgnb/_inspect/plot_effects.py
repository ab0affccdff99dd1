"""Each feature's effect on the log-odds against its value, all on one scale."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._inspect.census import moments_of, plausible_ranges
from fastgnb._inspect.effects import (
    Contrast,
    contrast_of,
    estimated_counts,
    gaussian_effects,
    level_effects,
)
from fastgnb._inspect.figures import AS_TEXT, as_list, class_style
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
from fastgnb._inspect.terms import named_classes
from fastgnb._inspect.text import as_text
from fastgnb._model.estimates import CountedFeature, can_win
from fastgnb._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVE_POINTS = 61
# A panel grows by a column of the grid for so many levels.
LEVELS_PER_COLUMN = 14
# Names stay level if all of a panel's, each as long as the longest, have no more characters.
LEVEL_CHARACTERS = 30
# Past this effect, a feature alone gives certainty. A curve may run on to millions, and would
# flatten the other panels.
DECISIVE_EFFECT = 8
# The part of a panel's height that shows where the rows lie.
ROWS_HEIGHT, ROWS_COLOR = 0.16, "0.82"
REST_COLOR = "0.45"


def effects(
    model: Any,
    features: Sequence[int | str] | int | str | None = None,
    *,
    label: Any = None,
    versus: Any = None,
    feature_names: Any = None,
    ax: Any = None,
) -> Array:
    """Draw what each value does to the log-odds, one feature to a panel, and all on one scale.

    The effects are those of the model's `effects`. Bins keep their order, and up to 60 levels are
    sorted by effect. A grey strip shows where the training rows lie, which for a Gaussian is only
    an estimate. A curve may leave its panel once its effect passes 8, which is odds of 3,000 to 1.

    Parameters
    ----------
    model : GaussianNB, MixedNB or TunedNB
        A fitted model.
    features : str, int or a sequence of them, optional
        Names or positions. By default those that have a weight, or the most important ones if
        they do not all fit: 12, or one for each of the given axes.
    label : label or sequence of labels, optional
        The class that a positive effect favours; or several, each in its colour. By default, the
        second of two classes, or else all, or of more than ten, the six commonest.
    versus : object, optional
        The class to compare with. By default, all the others together.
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
    panels.model._plain_snapshot("plot.effects")
    census, snapshot, tables = panels.census, panels.census.snapshot, panels.tables
    contrasts, note = _contrasts(snapshot, label, versus)
    classes = [contrast.label for contrast in contrasts]
    ranges = plausible_ranges(census, np.union1d(classes, contrasts[0].rivals))
    grid, moments = np.linspace(ranges[0], ranges[1], CURVE_POINTS), moments_of(census)
    # A narrow class's peak could fall between the grid's points.
    points = np.sort(np.concatenate([grid, moments.means[classes].clip(*ranges)]), axis=0)
    curves = [gaussian_effects(snapshot, contrast, points) for contrast in contrasts]
    levels = [level_effects(snapshot, contrast) for contrast in contrasts]
    shown = {
        j: _sorted_codes(tables[j], census.counts[j], levels[0][j])
        for j in panels.features
        if j in tables
    }
    widths = {
        j: 1 + len(codes) // LEVELS_PER_COLUMN
        for j, (codes, _) in shown.items()
        if not has_many_bins(tables[j])
    }
    axes = panels.axes([(1, widths.get(j, 1)) for j in panels.features])
    low, high = -0.1, 0.1
    for panel, j in zip(axes, panels.features, strict=True):
        if j in tables:
            codes, notes = shown[j]
            values = _drawable([each[j][codes + 1] for each in levels])
            if j in widths:
                places = _name_ticks(panel, code_names(tables[j], codes), widths[j])
            else:
                places = edge_ticks(panel, tables[j])
            _draw_levels(panel, places, values, census.counts[j][codes + 1].sum(axis=1), contrasts)
        else:
            i = int(snapshot.schema.numeric.searchsorted(j))
            values = _drawable([each[:, i] for each in curves])
            _draw_curves(panel, points[:, i], values, contrasts)
            # The outer points would also get all the rows beyond them.
            rows = estimated_counts(moments, i, grid[:, i])[0].sum(axis=1)[1:-1]
            panel.fill_between(grid[1:-1, i], _heights(rows), **_strip_style(panel))
            values, notes = values.clip(-DECISIVE_EFFECT, DECISIVE_EFFECT), ["rows estimated"]
        panels.label(panel, j, notes)
        low, high = values.min(initial=low), values.max(initial=high)
    for panel in axes:
        panel.set_ylim(low - (0.05 + 1.3 * ROWS_HEIGHT) * (high - low), high + 0.05 * (high - low))
        panel.axhline(0, color="0.3", linewidth=0.8)

    labels, (first, rivals) = snapshot.classes.labels, contrasts[0]
    subject = as_text(labels[first], 24) if len(classes) == 1 else "each class"
    rival = as_text(labels[rivals[0]], 24) if len(rivals) == 1 else "the rest"
    quantity = f"effect on the log-odds\n{subject} versus {rival}"
    if panels.given_axes is None:
        axes[0].figure.supylabel(quantity, fontsize="medium", ma="center", **AS_TEXT)
        axes[0].figure.supxlabel("pale grey: where the training rows lie", fontsize="small")
    else:
        axes[0].set_ylabel(quantity, **AS_TEXT)
    if len(classes) == len(rivals) == 1:
        classes.append(int(rivals[0]))
    return panels.finish(axes, classes, f"favours{note}")


def _contrasts(snapshot: Snapshot, label: Any, versus: Any) -> tuple[list[Contrast], str]:
    counts, note = snapshot.scorer.priors.count * can_win(snapshot), ""
    labels = as_list(label)
    if label is None and np.count_nonzero(counts) > 2:
        if (second := named_classes(snapshot, None, versus)[1]) is not None:
            counts[second] = 0
        classes, note = default_classes(counts, "label")
        labels = [snapshot.classes.labels[k] for k in classes]
    if not labels:
        raise ValueError("label must name at least one class.")
    return [contrast_of(snapshot, each, versus) for each in labels], note


def _sorted_codes(table: CountedFeature, counts: Array, effects: Array) -> tuple[Array, list[str]]:
    """As `shown_codes`, with levels in the order of their effects, and a gap still last."""
    codes, notes = shown_codes(table, counts.sum(axis=1))
    order = slice(None) if table.levels is None else np.lexsort((effects[codes + 1], codes < 0))
    return codes[order], notes


def _drawable(effects: list[Array]) -> Array:
    return np.nan_to_num(effects).clip(-1e9, 1e9)


def _colors(contrast: Contrast) -> tuple[Any, Any]:
    """For an effect that favours the label, and for one against it."""
    label, rivals = contrast
    against = class_style(rivals[0])["color"] if len(rivals) == 1 else REST_COLOR
    return class_style(label)["color"], against


def _heights(rows: Array) -> Array:
    """Counts of rows, as parts of a panel's height."""
    return np.asarray(ROWS_HEIGHT * rows / (rows.max(initial=0) or 1))


def _strip_style(ax: Axes) -> dict[str, Any]:
    return {"transform": ax.get_xaxis_transform(), "color": ROWS_COLOR, "linewidth": 0}


def _draw_curves(ax: Axes, x: Array, values: Array, contrasts: list[Contrast]) -> None:
    is_constant = x[0] == x[-1]
    for y, contrast in zip(values, contrasts, strict=True):
        style = class_style(contrast.label) if len(contrasts) > 1 else {"color": "0.2"}
        ax.plot(x, y, linewidth=1.3, marker="o" if is_constant else "", **style)
    if len(contrasts) == 1:
        for side, color in zip((values[0] > 0, values[0] < 0), _colors(contrasts[0]), strict=True):
            ax.fill_between(x, values[0], where=side, interpolate=True, color=color, alpha=0.6)
    number_axis(ax, *visible_range(x[0], x[-1]))


def _draw_levels(
    ax: Axes, places: Array, values: Array, rows: Array, contrasts: list[Contrast]
) -> None:
    if len(contrasts) == 1:
        colors = _colors(contrasts[0])
        ax.bar(places, values[0], color=[colors[int(value < 0)] for value in values[0]])
    else:
        offsets = np.linspace(-0.25, 0.25, len(values))
        for offset, y, (k, _) in zip(offsets, values, contrasts, strict=True):
            ax.plot(places + offset, y, "o", ms=3.5, color=class_style(k)["color"])
    ax.bar(places, _heights(rows), **_strip_style(ax))


def _name_ticks(ax: Axes, names: list[str], width: int) -> Array:
    """Name each level, on a panel of so many columns. Gives the levels' places."""
    is_level = len(names) * max(map(len, names), default=0) <= LEVEL_CHARACTERS * width
    slant: dict[str, Any] = {"rotation": 55, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, **AS_TEXT, **({} if is_level else slant))
    ax.set_xlim(-0.6, max(len(names), 1) - 0.4)
    return np.arange(len(names))
