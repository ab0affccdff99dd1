"""What all the plots share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from fastgnb._input import Classes, as_classes, locate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Users' names are never formulas.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
MOST_LEGEND_ENTRIES = 40
# After the style's ten. Each looks as different as it can from all before it.
FURTHER_COLORS = (
    "00f 408 c0f 0e0 806 70f 6ea 050 f08 600 9af 46f 870 f3d 01a "
    "80b 047 d99 647 b3a ebf 8a7 fb6 286 f67 29f 54b c7f b61 b57"
)
DASHES = ("-", "--", ":", "-.")


def new_figure(width: float, height: float) -> Figure:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install fastgnb's 'plot' extra.") from error
    return pyplot.figure(figsize=(width, height), layout="constrained")


def widest_inches(artists: Sequence[Any]) -> float:
    return float(max((a.get_window_extent().width / a.figure.dpi for a in artists), default=0))


def as_percent(share: float, _position: object) -> str:
    """A tick's label."""
    return f"{100 * share:g}%"


def class_style(k: int) -> dict[str, Any]:
    """How every plot draws the line of the class at position k of `classes_`."""
    colors = [*(f"C{i}" for i in range(10)), *(f"#{rgb}" for rgb in FURTHER_COLORS.split())]
    return {"color": colors[k % len(colors)], "linestyle": DASHES[k // 10 % len(DASHES)]}


def as_list(labels: Any) -> list[Any]:
    """One name or label, or several."""
    is_single = isinstance(labels, str | bytes) or not isinstance(labels, Iterable)
    return [labels] if is_single else list(labels)


def class_positions(labels: Any, classes: Classes) -> list[int]:
    labels = as_list(labels)
    positions: list[int] = locate(as_classes(labels), classes).tolist() if labels else []
    if -1 in positions:
        raise ValueError(f"{labels[positions.index(-1)]!r} is not one of the model's classes.")
    return positions


def add_legend(owner: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """Give a figure or axes a legend, unless it would be too long to read."""
    if len(handles) > MOST_LEGEND_ENTRIES:
        return
    legend = owner.legend(handles, ["-"] * len(handles), ncols=1 + len(handles) // 14, **options)
    # Set afterwards, as matplotlib hides labels that start with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **AS_TEXT)
