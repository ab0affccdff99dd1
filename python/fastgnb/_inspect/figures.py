"""What all the plots share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Users' names are never formulas.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
MOST_LEGEND_ENTRIES = 40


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
    """How to draw the k-th class's line. The colours repeat after ten."""
    return {"color": f"C{k}", "linestyle": ("-", "--", ":", "-.")[k // 10 % 4]}


def add_legend(owner: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """Give a figure or axes a legend, unless it would be too long to read."""
    if len(handles) > MOST_LEGEND_ENTRIES:
        return
    legend = owner.legend(handles, ["-"] * len(handles), ncols=1 + len(handles) // 11, **options)
    # Set afterwards, as matplotlib hides labels that start with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **AS_TEXT)
