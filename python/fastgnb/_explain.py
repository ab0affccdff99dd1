"""Why one row favours one class over another."""

from __future__ import annotations

import html
import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fastgnb._core import Schema, Scorer, SparseBlock
from fastgnb._features import Features
from fastgnb._labels import as_classes, locate
from fastgnb._predict import LABEL, LOG_PROBA, run
from fastgnb._rows import read_row
from fastgnb._types import Array

MOST_TABLE_ROWS = 15
MOST_NAME_CHARACTERS = 40
SMOOTHING_NOTE = "* a variance here is mostly smoothing"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The log-odds of `label` against `versus`, as `prior + contributions.sum()`.

    `contributions`, `values` and `mostly_smoothing` have an entry for each of the
    `feature_names`. `means` and `stds` have a row for `label` and one for `versus`.
    """

    label: Any
    versus: Any
    log_odds: float
    prior: float
    contributions: Array
    feature_names: tuple[Any, ...]
    values: Array = field(kw_only=True)
    means: Array = field(kw_only=True)
    stds: Array = field(kw_only=True)
    mostly_smoothing: Array = field(kw_only=True)

    def __post_init__(self) -> None:
        for each in fields(self):
            if isinstance(value := getattr(self, each.name), np.ndarray):
                value.flags.writeable = False

    def __repr__(self) -> str:
        rows, notes = _table(self)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in rows
        ]
        return "\n".join([headline(self), *lines, *notes])

    def _repr_html_(self) -> str:
        def cells(tag: str, texts: list[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        (header, *rows), notes = _table(self)
        body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
        # The classes keep MathJax from reading dollar signs in names as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{cells("p", [headline(self)])}'
            f"<table><thead><tr>{cells('th', header)}</tr></thead><tbody>{body}</tbody></table>"
            f"{cells('p', notes)}</div>"
        )


def as_text(name: object, limit: int = MOST_NAME_CHARACTERS) -> str:
    """A name on one short line, with control characters spelt out."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    if len(text) <= limit:
        return text
    # Long names tend to differ at one end or the other.
    return f"{text[: limit // 2]}…{text[-(limit - 1) // 2 + 1 :]}"


def headline(explanation: Explanation) -> str:
    label, versus = as_text(explanation.label), as_text(explanation.versus)
    return f"{label} versus {versus}: log-odds {explanation.log_odds:+.4g}"


def largest_first(explanation: Explanation, n: int) -> tuple[Array, Array]:
    """The n features of largest effect, in order, and the others."""
    order = np.argsort(-np.abs(explanation.contributions), kind="stable")
    return order[:n], order[n:]


def _table(e: Explanation) -> tuple[list[list[str]], list[str]]:
    shown, others = largest_first(e, MOST_TABLE_ROWS)
    classes = [f"{as_text(label)}: mean ± sd" for label in (e.label, e.versus)]
    rows = [["feature", "effect", "value", *classes, ""]]
    for j in shown:
        rows.append([
            as_text(e.feature_names[j]),
            f"{e.contributions[j]:+.4g}",
            "gap" if math.isnan(e.values[j]) else f"{e.values[j]:.6g}",
            *(f"{e.means[k, j]:.6g} ± {e.stds[k, j]:.3g}" for k in (0, 1)),
            "*" if e.mostly_smoothing[j] else "",
        ])  # fmt: skip
    if len(others):
        rest = sum(e.contributions[others].tolist())
        rows.append([f"({len(others)} more)", f"{rest:+.4g}", "", "", "", ""])
    rows.append(["(priors)", f"{e.prior:+.4g}", "", "", "", ""])
    return rows, [SMOOTHING_NOTE] if e.mostly_smoothing[shown].any() else []


def feature_names(schema: Schema) -> tuple[Any, ...]:
    return schema.names or tuple(f"x{j}" for j in range(schema.n_features))


def explain(scorer: Scorer, x: Any, label: Any, versus: Any) -> Explanation:
    schema, densities = scorer.schema, scorer.densities
    row = read_row(x, schema)._replace(is_float32=False)
    pair = _choose_classes(scorer, row, label, versus)
    values, variances = _values_of(row), densities.variance[pair]

    excesses, total_excess = scorer.excesses(values, pair[1], pair[0])
    differs = (variances[0] != variances[1]) & ~np.isnan(values)
    log_terms = np.zeros(schema.n_features)
    log_terms[differs] = np.diff(np.log(variances[:, differs]), axis=0)[0] / 2
    prior = float(np.subtract(*np.log(densities.prior[pair])))
    contributions = excesses + log_terms
    return Explanation(
        schema.labels[pair[0]],
        schema.labels[pair[1]],
        prior + total_excess + math.fsum(log_terms),
        prior,
        contributions,
        feature_names(schema),
        values=values,
        means=densities.mean[pair],
        stds=np.sqrt(variances),
        mostly_smoothing=(variances < 2 * densities.epsilon).any(axis=0) & ~np.isnan(values),
    )


def _choose_classes(scorer: Scorer, row: Features, label: Any, versus: Any) -> list[int]:
    positions = scorer.schema.positions
    winner = int(run(scorer, row, LABEL, positions)[0])
    first = winner if label is None else _position_of(scorer, label)
    if versus is not None:
        second = _position_of(scorer, versus)
        if second == first:
            raise ValueError(f"label and versus are both {versus!r}; they must differ.")
        return [first, second]
    if first != winner:
        return [first, winner]
    rivals = np.flatnonzero(_can_win(scorer) & (positions != first))
    if len(rivals) == 0:
        raise ValueError("Only one class has weight and a prior, so there is none to compare with.")
    return [first, int(rivals[run(scorer, row, LOG_PROBA, positions)[0, rivals].argmax()])]


def _can_win(scorer: Scorer) -> Array:
    return (scorer.densities.count > 0) & (scorer.densities.prior > 0)


def _position_of(scorer: Scorer, label: Any) -> int:
    position = int(locate(as_classes([label]), scorer.schema)[0])
    if position < 0:
        raise ValueError(f"{label!r} is not among the classes {scorer.schema.classes}.")
    if not _can_win(scorer)[position]:
        raise ValueError(f"Class {label!r} has no weight or a zero prior: its probability is 0.")
    return position


def _values_of(row: Features) -> Array:
    (block,) = row.blocks()
    if not isinstance(block, SparseBlock):
        return np.array(block.rows(0, 1)[0])
    values = np.zeros(row.n_features)
    values[block.columns] = block.values
    return values
