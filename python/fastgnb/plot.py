"""Pictures of a model and of an explanation. They need matplotlib: the ``plot`` extra."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgnb._estimator import GaussianNB
from fastgnb._explain import (
    Explanation,
    as_text,
    feature_names,
    headline,
    largest_first,
)
from fastgnb._importance import feature_importances
from fastgnb._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["densities", "explanation"]

MOST_PANELS = 256
DEFAULT_PANELS = 12
MOST_LEGEND_ENTRIES = 40
# Users' names are never formulas.
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def _new_figure(width: float, height: float) -> Figure:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install fastgnb's 'plot' extra.") from error
    return pyplot.figure(figsize=(width, height), layout="constrained")


def densities(
    model: GaussianNB, features: Sequence[int | str] | int | str | None = None, *, ax: Any = None
) -> Array:
    """Draw each class's density, one feature to a panel.

    Parameters
    ----------
    features : names or positions, optional
        By default all, or the most important ones if they do not all fit: 12, or one
        for each of the given axes.
    ax : Axes or array of Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    ndarray of Axes, one for each feature drawn.
    """
    scorer = model._state.scorer()
    fitted, names = scorer.densities, feature_names(scorer.schema)
    panels = None if ax is None else list(np.ravel(ax))
    if features is not None:
        chosen = [_position(f, names) for f in ([features] if np.isscalar(features) else features)]  # type: ignore[union-attr]
    elif len(names) <= (room := len(panels) if panels else DEFAULT_PANELS):
        chosen = list(range(len(names)))
    else:
        chosen = np.argsort(-feature_importances(fitted), kind="stable")[:room].tolist()
    if not 1 <= len(chosen) <= MOST_PANELS:
        raise ValueError(f"Can draw from 1 to {MOST_PANELS} features, not {len(chosen)}.")
    if panels is not None and len(panels) < len(chosen):
        raise ValueError(f"{len(chosen)} features need as many axes, but ax has {len(panels)}.")

    axes = panels[: len(chosen)] if panels else _new_grid(len(chosen))
    classes = np.flatnonzero(fitted.count > 0)
    for panel, j in zip(axes, chosen, strict=True):
        lines = _draw_densities(panel, fitted.mean[classes, j], fitted.variance[classes, j])
        panel.set_title(as_text(names[j], 26), fontsize="medium", **_AS_TEXT)
    if len(classes) <= MOST_LEGEND_ENTRIES:
        labels = [as_text(scorer.schema.labels[k], 24) for k in classes]
        # Set afterwards, as matplotlib hides labels that start with an underscore.
        owner: Any = axes[0] if panels else axes[0].figure
        place = "best" if panels else "outside right upper"
        legend = owner.legend(
            lines, ["-"] * len(lines), title="class", loc=place, ncols=1 + len(lines) // 11
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **_AS_TEXT)
    return np.fromiter(axes, object, len(axes))


def _position(feature: Any, names: tuple[Any, ...]) -> int:
    if feature in names:
        return names.index(feature)
    if isinstance(feature, (int, np.integer)) and -len(names) <= feature < len(names):
        return int(feature) % len(names)
    raise ValueError(f"The model has no feature {feature!r}.")


def _new_grid(n_panels: int) -> list[Axes]:
    n_columns = math.ceil(math.sqrt(n_panels))
    n_rows = math.ceil(n_panels / n_columns)
    figure = _new_figure(2.4 * n_columns + 1.5, max(1.7 * n_rows, 3))
    return [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)]


def _draw_densities(ax: Axes, means: Array, variances: Array) -> list[Any]:
    stds = np.sqrt(variances)
    low, high = (means - 3.5 * stds).min(), (means + 3.5 * stds).max()
    # A feature that is constant in every class still needs a visible range.
    margin = max(high - low, 1e-9 * abs(high)) / 20 or 1
    low, high = low - margin, high + margin
    # A nearly constant class is drawn as a spike that leaves the panel, so that the
    # others keep their shapes.
    stds = np.maximum(stds, (high - low) / 2000)
    lines = []
    for k, (mean, std) in enumerate(zip(means, stds, strict=True)):
        x = np.concatenate([[low], mean + std * np.linspace(-4.5, 4.5, 121), [high]]).clip(
            low, high
        )
        density = np.exp(-(((x - mean) / std) ** 2) / 2) / (std * math.sqrt(2 * math.pi))
        style = ("-", "--", ":", "-.")[k // 10 % 4]
        lines += ax.plot(x, density, color=f"C{k}", linestyle=style, linewidth=1.3)
    narrowest_whole = stds[stds >= stds.max() / 5].min()
    ax.set(xlim=(low, high), ylim=(0, 0.44 / narrowest_whole), yticks=[])
    ax.tick_params(labelsize="small")
    ax.locator_params(axis="x", nbins=4)
    return lines


def explanation(
    explanation: Explanation, max_features: int = 15, *, ax: Axes | None = None
) -> Axes:
    """Draw the largest contributions as bars, with one for the rest and one for the priors.

    Bars are hatched where a variance is mostly smoothing. Returns the axes.
    """
    if max_features < 1:
        raise ValueError(f"max_features must be at least 1. Got {max_features}.")
    e = explanation
    shown, others = largest_first(e, max_features)
    names = [
        f"{as_text(e.feature_names[j], 28)} = "
        + ("gap" if math.isnan(e.values[j]) else f"{e.values[j]:.4g}")
        for j in shown
    ]
    effects = e.contributions[shown].tolist()
    if len(others):
        names.append(f"({len(others)} more)")
        effects.append(sum(e.contributions[others].tolist()))
    names.append("(priors)")
    effects.append(e.prior)

    if ax is None:
        ax = _new_figure(7, 1.3 + 0.26 * len(names)).add_subplot()
    lengths = np.nan_to_num(effects).clip(-1e200, 1e200)
    bars = ax.barh(range(len(names)), lengths, color=["C0" if x >= 0 else "C1" for x in lengths])
    for bar, j in zip(bars, shown, strict=False):
        if e.mostly_smoothing[j]:
            bar.set(hatch="///", edgecolor="white")
    ax.bar_label(bars, [f"{effect:+.3g}" for effect in effects], padding=3, fontsize="small")
    ax.set_yticks(range(len(names)), names, **_AS_TEXT)
    ax.set_ylim(len(names) - 0.4, -0.6)
    sizes = np.abs(lengths)
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    if sizes.max() > 100 * typical:
        ax.set_xscale("symlog", linthresh=10 ** math.ceil(math.log10(typical)))
        ax.xaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    ax.axvline(0, color="0.3", linewidth=0.8)
    # matplotlib's own wrapping would read names as mathematics.
    ax.set_title(textwrap.fill(headline(e), 44, break_on_hyphens=False), **_AS_TEXT)
    note = "\nhatched: a variance is mostly smoothing" if e.mostly_smoothing[shown].any() else ""
    versus, label = as_text(e.versus, 20), as_text(e.label, 20)
    ax.set_xlabel(f"← favours {versus}      log-odds      favours {label} →{note}", **_AS_TEXT)
    return ax
