"""Names, numbers and tables as people read them. Users' text stays text."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import lru_cache
from typing import Any

MOST_NAME_CHARACTERS = 40


def names_for(n_features: int, own: tuple[Any, ...] | None, given: Any = None) -> tuple[Any, ...]:
    """The features' names: those given as `feature_names`, or the model's own, or numbers."""
    if given is None:
        return own or _numbered_names(n_features)
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise TypeError(
            f"feature_names must list the names in feature order. Got a {type(given).__name__}."
        )
    names = tuple(given.tolist() if hasattr(given, "tolist") else given)
    if len(names) != n_features:
        raise ValueError(f"feature_names has {len(names)} names, for {n_features} features.")
    return names


@lru_cache(maxsize=1)
def _numbered_names(n_features: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_features))


def as_text(name: object, limit: int = MOST_NAME_CHARACTERS) -> str:
    """A name on one short line, with control characters spelt out."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    if len(text) <= limit:
        return text
    # Long names tend to differ at one end or the other.
    return f"{text[: limit // 2]}…{text[-(limit - 1) // 2 + 1 :]}"


def bin_text(low: float, high: float, digits: int = 10) -> str:
    start, end = number_text(low, digits), number_text(high, digits)
    if math.isinf(low):
        return "any" if math.isinf(high) else f"≤ {end}"
    return f"> {start}" if math.isinf(high) else f"({start}, {end}]"


def number_text(number: float, digits: int = 10) -> str:
    """A number as people write it, such as 0.25, 1999, 40k or 1.5M."""
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(unit, 1e4) <= abs(number) < 1000 * unit:
            return f"{number / unit:.{digits}g}{suffix}"
    return f"{number + 0:.{digits}g}"


def html_table(above: Sequence[str], rows: Sequence[Sequence[str]], below: Sequence[str]) -> str:
    """A table whose first row is its header, between lines of text."""

    def cells(tag: str, texts: Sequence[str]) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows[1:])
    # The classes keep MathJax from reading dollar signs in names as formulas.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{cells("p", above)}'
        f"<table><thead><tr>{cells('th', rows[0])}</tr></thead><tbody>{body}</tbody></table>"
        f"{cells('p', below)}</div>"
    )


def import_pandas(caller: str) -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError(f"{caller} needs pandas: install fastgnb's 'pandas' extra.") from error
    return pandas
