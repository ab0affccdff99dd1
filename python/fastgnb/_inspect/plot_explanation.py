"""An explanation's contributions as bars."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgnb._inspect.explanation import (
    Explanation,
    closing_effects,
    headline,
    largest_first,
    outcome,
    value_text,
)
from fastgnb._inspect.figures import AS_TEXT, class_style, new_figure, widest_inches
from fastgnb._inspect.text import as_text, names_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A bar this many times the median one would hide the others on a linear axis.
LOG_AXIS_RATIO = 100
LEAST_AXES_INCHES = 5
LINE_CHARACTERS = 70


def explanation(
    explanation: Explanation,
    max_features: int = 15,
    *,
    feature_names: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the largest contributions as bars, then the rest, the priors and any calibration.

    The bars add up to the log-odds in the title, which also gives the probabilities. A bar has the
    colour of the class that it favours, and is hatched where a variance is mostly smoothing.

    Parameters
    ----------
    explanation : Explanation
        What `explain` returned.
    max_features : int, default=15
        How many features get a bar of their own.
    feature_names : sequence of length n_features, optional
        Names to show in place of the explanation's.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    ax : Axes
        The axes drawn on.
    """
    e = explanation
    if not isinstance(e, Explanation):
        raise TypeError(f"Expected the result of model.explain(x), got {type(e).__name__}.")
    if max_features < 1:
        raise ValueError(f"max_features must be at least 1. Got {max_features}.")
    shown, others = largest_first(e, max_features)
    features = names_for(len(e.feature_names), e.feature_names, feature_names)
    names = [f"{as_text(features[j], 24)} = {value_text(e, j, 6, 20)}" for j in shown]
    effects = e.contributions[shown].tolist()
    for name, effect in closing_effects(e, others):
        names.append(name)
        effects.append(effect)

    owns_figure = ax is None
    if ax is None:
        ax = new_figure(LEAST_AXES_INCHES, 2.1 + 0.26 * len(names)).add_subplot()
    lengths = np.nan_to_num(effects).clip(-1e200, 1e200)
    colors = [class_style(e.class_indices[int(x < 0)])["color"] for x in lengths]
    bars = ax.barh(range(len(names)), lengths, color=colors)
    for bar, j in zip(bars, shown, strict=False):
        if e.mostly_smoothing[j]:
            bar.set(hatch="///", edgecolor="white")
    ax.bar_label(bars, [f"{effect:+.3g}" for effect in effects], padding=3, fontsize="small")
    ax.set_yticks(range(len(names)), names, **AS_TEXT)
    ax.set_ylim(len(names) - 0.4, -0.6)

    quantity = "log-odds"
    sizes = np.abs(lengths)
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    if sizes.max() > LOG_AXIS_RATIO * typical:
        threshold = 10.0 ** math.ceil(math.log10(typical))
        ax.set_xscale("symlog", linthresh=threshold)
        ax.xaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]
        quantity += f", on a log scale beyond ±{threshold:g} (symlog)"
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    ax.axvline(0, color="0.3", linewidth=0.8)
    # matplotlib's own wrapping would read names as mathematics.
    title = [
        textwrap.fill(text, LINE_CHARACTERS, break_on_hyphens=False)
        for text in (headline(e), outcome(e, 24))
    ]
    ax.set_title("\n".join(title), **AS_TEXT)
    sides = [f"← favours {as_text(e.versus, 24)}", f"favours {as_text(e.label, 24)} →"]
    lines = [quantity, ("      " if len("".join(sides)) <= LINE_CHARACTERS else "\n").join(sides)]
    if e.mostly_smoothing[shown].any():
        lines.append("hatched: a variance is mostly smoothing")
    ax.set_xlabel("\n".join(lines), **AS_TEXT)
    if owns_figure:
        _widen_to_fit(ax)
    return ax


def _widen_to_fit(ax: Any) -> None:
    """Make room for the names beside the axes, and for the texts above and below them."""
    axes_width = max(LEAST_AXES_INCHES, widest_inches([ax.title, ax.xaxis.label]))
    ax.figure.set_figwidth(widest_inches(ax.get_yticklabels()) + axes_width + 0.4)
