"""What the plots with a panel for each feature share: which features and classes, and where."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastgnb._inspect.census import Census, take_census
from fastgnb._inspect.effects import listed_codes
from fastgnb._inspect.figures import (
    AS_TEXT,
    add_legend,
    as_list,
    class_style,
    new_figure,
    widest_inches,
)
from fastgnb._inspect.importance import feature_importances
from fastgnb._inspect.text import as_text, bin_text, names_for, number_text
from fastgnb._model.estimates import CountedFeature, feature_weights, level_tables
from fastgnb._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 256
DEFAULT_PANELS = 12
PANEL_WIDTH, PANEL_HEIGHT = 2.4, 1.9  # inches
# A model of more than MOST_CLASSES shows only a few, unless the user picks others.
MOST_CLASSES, DEFAULT_CLASSES = 10, 6
# So does a feature of more than MOST_LEVELS.
MOST_LEVELS, COMMONEST_LEVELS = 60, 24
# More bins than this are not named each, but marked by a few of their edges.
MOST_NAMED_BINS = 8
# A panel has room for fewer ticks than usual if they are longer than this.
LONG_TICK_CHARACTERS = 6
GAP_NAME = "(gap)"


class Panels(NamedTuple):
    """A model, the features to draw, and any axes that the user gave for them."""

    model: Any
    census: Census
    features: list[int]
    names: tuple[Any, ...]
    tables: dict[int, CountedFeature]
    given_axes: list[Any] | None

    def axes(self, spans: Sequence[tuple[int, int]]) -> list[Any]:
        """The axes for each feature. New ones take these numbers of a grid's rows and columns."""
        return _new_grid(spans) if self.given_axes is None else self.given_axes[: len(spans)]

    def label(self, ax: Axes, j: int, notes: list[str]) -> None:
        weight = feature_weights(self.census.snapshot)[j]
        notes = [f"weight {weight:.2g}"] * bool(weight != 1) + notes
        ax.set_xlabel("\n".join(notes), fontsize="small", style="italic", color="0.35")
        ax.set_title(as_text(self.names[j], 26), fontsize="medium", **AS_TEXT)
        ax.tick_params(labelsize="small")

    def finish(self, axes: list[Any], classes: Sequence[int], title: str) -> Array:
        """Add a legend of the classes, and make room for all the text."""
        from matplotlib.lines import Line2D

        is_own = self.given_axes is None
        add_legend(
            axes[0].figure if is_own else axes[0],
            [Line2D([], [], linewidth=2, **class_style(k)) for k in classes],
            [as_text(self.census.snapshot.classes.labels[k], 24) for k in classes],
            title=title,
            loc="outside right upper" if is_own else "best",
        )
        if is_own:
            _grow_to_fit(axes)
        return np.fromiter(axes, object, len(axes))


def plan_panels(model: Any, features: Any, feature_names: Any, ax: Any) -> Panels:
    """Check a plot's arguments, and choose its features."""
    while hasattr(model, "best_estimator_"):
        model = model.best_estimator_
    if not hasattr(model, "_snapshot"):
        raise TypeError(f"Expected a fitted GaussianNB, MixedNB or TunedNB. Got {model!r:.200}.")
    model._snapshot()  # says why, if it cannot predict
    census = take_census(model._state)
    snapshot, axes = census.snapshot, None if ax is None else list(np.ravel(ax))
    names = names_for(snapshot.schema.n_features, snapshot.schema.names, feature_names)
    if features is not None:
        chosen = [_position(feature, names) for feature in as_list(features)]
    else:
        is_used, room = feature_weights(snapshot) > 0, len(axes) if axes else DEFAULT_PANELS
        order = np.argsort(-feature_importances(census), kind="stable")
        order = order[is_used[order]] if is_used.any() else order
        chosen = sorted(order.tolist()) if len(order) <= room else order[:room].tolist()
    if not 1 <= len(chosen) <= MOST_PANELS:
        raise ValueError(f"Can draw from 1 to {MOST_PANELS} features, not {len(chosen)}.")
    if axes is not None and len(axes) < len(chosen):
        raise ValueError(f"{len(chosen)} features need as many axes, but ax has {len(axes)}.")
    return Panels(
        model, census, chosen, names, {t.feature: t for t in level_tables(snapshot)}, axes
    )


def _position(feature: Any, names: tuple[Any, ...]) -> int:
    if feature in names:
        return names.index(feature)
    if isinstance(feature, (int, np.integer)) and -len(names) <= feature < len(names):
        return int(feature) % len(names)
    raise ValueError(f"The model has no feature {feature!r}.")


def default_classes(counts: Array, parameter: str) -> tuple[list[int], str]:
    """The classes that have rows, or the commonest of many; and a note if some are left out."""
    (classes,) = counts.nonzero()
    if len(classes) <= MOST_CLASSES:
        return classes.tolist(), ""
    commonest = np.argsort(-counts, kind="stable")[:DEFAULT_CLASSES]
    note = f"\n({DEFAULT_CLASSES} commonest of {len(classes):,};\npick with {parameter}=)"
    return sorted(commonest.tolist()), note


def shown_codes(table: CountedFeature, sizes: Array) -> tuple[Array, list[str]]:
    """As `listed_codes`, but of too many levels only those of the greatest sizes; and any note."""
    codes = listed_codes(table)
    levels, gap = codes[codes >= 0], codes[codes < 0]
    if table.levels is None or len(levels) <= MOST_LEVELS:
        return codes, []
    commonest = np.sort(np.argsort(-sizes[levels + 1], kind="stable")[:COMMONEST_LEVELS])
    note = f"the {COMMONEST_LEVELS} commonest of {len(levels):,} levels"
    return np.append(levels[commonest], gap), [note]


def has_many_bins(table: CountedFeature) -> bool:
    return len(table.edges or ()) >= MOST_NAMED_BINS


def edge_ticks(ax: Axes, table: CountedFeature) -> Array:
    """Name a few edges of equally wide bins, from 0 on. Gives the places of the listed codes."""
    edges, has_gaps = table.edges or (), bool(table.shares[0].any())
    is_long = max(len(number_text(edge, 4)) for edge in edges) > LONG_TICK_CHARACTERS
    places = np.linspace(1, len(edges), 3 if is_long or has_gaps else 4).round().astype(int)
    ticks: dict[float, str] = {at - 0.5: number_text(edges[at - 1], 4) for at in places.tolist()}
    gap_places = [1.25 * len(edges) + 1] * has_gaps
    ticks |= dict.fromkeys(gap_places, GAP_NAME)
    ax.set_xticks(list(ticks), list(ticks.values()))
    return np.append(np.arange(len(edges) + 1), gap_places)


def code_names(table: CountedFeature, codes: Array) -> list[str]:
    if table.levels is not None:
        return [GAP_NAME if code < 0 else as_text(table.levels[code], 22) for code in codes]
    ends = (-math.inf, *(table.edges or ()), math.inf)
    digits = next((n for n in (4, 6, 10) if len({f"{x:.{n}g}" for x in ends}) == len(ends)), 17)
    return [GAP_NAME if c < 0 else bin_text(ends[c], ends[c + 1], digits) for c in codes]


def visible_range(low: float, high: float) -> tuple[float, float]:
    """A range, which for a constant feature is widened."""
    margin = 0 if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1
    return low - margin, high + margin


def number_axis(ax: Axes, low: float, high: float) -> None:
    margin = (high - low) / 40
    ax.set_xlim(low - margin, high + margin)
    ax.xaxis.set_major_formatter(lambda x, _: number_text(x))
    ax.locator_params(axis="x", nbins=4)
    if max(len(number_text(x)) for x in ax.get_xticks()) > LONG_TICK_CHARACTERS:
        ax.locator_params(axis="x", nbins=2)


def _new_grid(spans: Sequence[tuple[int, int]]) -> list[Any]:
    """Each panel takes the first place where it fits."""
    area = sum(height * width for height, width in spans)
    n_columns = max(min(math.ceil(math.sqrt(area)), len(spans)), *(width for _, width in spans))
    taken: set[tuple[int, int]] = set()
    places = []
    for height, width in spans:
        for row, column in (divmod(cell, n_columns) for cell in itertools.count()):
            cells = set(itertools.product(range(row, row + height), range(column, column + width)))
            if column + width <= n_columns and taken.isdisjoint(cells):
                break
        taken |= cells
        places.append((slice(row, row + height), slice(column, column + width)))
    n_rows = max(rows.stop for rows, _ in places)
    figure = new_figure(PANEL_WIDTH * n_columns, PANEL_HEIGHT * n_rows)
    grid = figure.add_gridspec(n_rows, n_columns)
    return [figure.add_subplot(grid[place]) for place in places]


def _grow_to_fit(axes: list[Any]) -> None:
    """Make room for the titles, the ticks' names, the notes and the legend."""
    figure, (n_rows, n_columns) = axes[0].figure, axes[0].get_gridspec().get_geometry()
    beside, below = np.zeros(n_columns), np.zeros(n_rows)
    for ax in axes:
        column, row = ax.get_subplotspec().colspan[0], ax.get_subplotspec().rowspan[-1]
        beside[column] = max(beside[column], widest_inches(ax.get_yticklabels()) + 0.2)
        if (box := ax.xaxis.get_tightbbox()) is not None:
            below[row] = max(below[row], box.height / figure.dpi)
    panel_width = max(PANEL_WIDTH, widest_inches([ax.title for ax in axes]))
    figure.set_size_inches(
        n_columns * panel_width + beside.sum() + widest_inches(figure.legends) + 0.5,
        max(n_rows * PANEL_HEIGHT + below.sum(), 3.2),
    )
