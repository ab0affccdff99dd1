"""Why one row favours one class over another: as numbers, text, HTML and a frame."""

from __future__ import annotations

import html
import math
from bisect import bisect_left
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.values import is_gap
from fastgnb._input import Block, Schema, as_classes, locate
from fastgnb._model.estimates import can_win, feature_weights, level_tables
from fastgnb._model.predict import (
    LABEL,
    LOG_PROBA,
    numbers_of,
    predict_block,
    read_query_row,
    row_values,
)
from fastgnb._types import Array

MOST_TABLE_ROWS = 15
MOST_NAME_CHARACTERS = 40
# Less than this would not show in two probabilities of four digits.
LEAST_SHOWN_REST = 5e-5
SMOOTHING_NOTE = "* a variance here is mostly smoothing"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The log-odds between two classes for one row, split into a share for each feature.

    `explain` makes it. It is frozen, and prints as a table, largest effect first. The features,
    the priors and the calibration add up to log(`probability` / `versus_probability`).

    Attributes
    ----------
    label, versus : object
        The two classes.
    probability, versus_probability : float
        Their probabilities, as `predict_proba` gives them.
    log_odds : float
        log P(label | x) - log P(versus | x) before any calibration. It is
        ``prior + contributions.sum()``.
    prior : float
        The priors' share.
    contributions : ndarray of shape (n_features,)
        Each feature's share, times its weight; 0 for what the model skips, such as an unseen level.
    weights : ndarray of shape (n_features,)
        The features' weights.
    feature_names : tuple of length n_features
        The model's names, or "x0", "x1" and so on.
    values : ndarray of shape (n_features,)
        The row's numbers and levels. It holds objects if there are levels.
    means, stds : ndarray of shape (2, n_features)
        The Gaussians of `label` and of `versus`; NaN for a categorical or binned feature.
    shares : ndarray of shape (2, n_features)
        P(level | class) in `label` and in `versus`, also for a bin or a learnt gap; otherwise NaN.
    bins : ndarray of shape (2, n_features)
        The lower and upper edge of the bin that a value is in; otherwise NaN.
    is_categorical : ndarray of bool, of shape (n_features,)
        Which features are categorical.
    unseen : ndarray of bool, of shape (n_features,)
        Where the row has a level that training never saw.
    mostly_smoothing : ndarray of bool, of shape (n_features,)
        Where epsilon is over half of either class's variance.
    calibrated_log_odds : float or None
        The log-odds that `predict_proba` gives, if the model has a calibration.
    calibration : float
        The calibration's share: `calibrated_log_odds` less `log_odds`, or 0 without one.
    """

    label: Any
    versus: Any
    log_odds: float
    prior: float
    contributions: Array
    feature_names: tuple[Any, ...]
    _: KW_ONLY
    values: Array
    means: Array
    stds: Array
    shares: Array
    is_categorical: Array
    unseen: Array
    mostly_smoothing: Array
    calibrated_log_odds: float | None
    probability: float
    versus_probability: float
    weights: Array
    bins: Array

    @property
    def calibration(self) -> float:
        """The calibration's share of the log-odds."""
        served = self.calibrated_log_odds
        return 0.0 if served is None or served == self.log_odds else served - self.log_odds

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def to_frame(self) -> Any:
        """Give the features as a pandas frame, largest effect first.

        Returns
        -------
        frame : pandas.DataFrame
            The columns are feature, contribution, value, then mean, std and share for both
            classes (as in label_mean and versus_mean), unseen and mostly_smoothing. With
            weights there is also weight, and with bins, bin_low and bin_high. The index holds
            each feature's position. The priors and the calibration are not rows.
        """
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_frame needs pandas: install fastgnb's 'pandas' extra.") from error
        by_class = {"mean": self.means, "std": self.stds, "share": self.shares}
        frame = pandas.DataFrame({
            "feature": list(self.feature_names),
            "contribution": self.contributions,
            "value": self.values,
            **{
                f"{side}_{name}": values[k]
                for name, values in by_class.items()
                for k, side in enumerate(("label", "versus"))
            },
            "unseen": self.unseen,
            "mostly_smoothing": self.mostly_smoothing,
        })  # fmt: skip
        if _has_weights(self):
            frame["weight"] = self.weights
        if not np.isnan(self.bins).all():
            frame["bin_low"], frame["bin_high"] = self.bins
        return frame.iloc[largest_first(self, len(frame))[0]]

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


def explain(snapshot: Snapshot, x: Any, label: Any, versus: Any) -> Explanation:
    schema, labels, row = snapshot.schema, snapshot.classes.labels, read_query_row(snapshot, x)
    log_proba = predict_block(snapshot, row, LOG_PROBA, snapshot.classes.indices)[0]
    first, second = pair = _choose_classes(snapshot, row, log_proba, label, versus)
    log_priors = np.log(snapshot.scorer.priors.prior[pair]).tolist()
    prior, columns = log_priors[0] - log_priors[1], _blank_columns(snapshot)
    log_odds = prior + _fill_gaussians(columns, snapshot, row, pair)
    log_odds += _fill_levels(columns, snapshot, row, pair)

    if skipped := [
        j for j, value in enumerate(columns["values"]) if schema.kinds and is_gap(value)
    ]:
        # The codes do not tell a gap from an unseen level.
        given = row_values(snapshot, x)
        for j in (j for j in skipped if not is_gap(given[j])):
            columns["values"] = columns["values"].astype(object, copy=False)
            columns["values"][j], columns["unseen"][j] = given[j], True
    served = float(log_proba[first]) - float(log_proba[second])
    return Explanation(
        label=labels[first],
        versus=labels[second],
        log_odds=log_odds,
        prior=prior,
        feature_names=feature_names(schema),
        calibrated_log_odds=None if snapshot.settings.calibration is None else served,
        probability=math.exp(log_proba[first]),
        versus_probability=math.exp(log_proba[second]),
        **columns,
    )


def _blank_columns(snapshot: Snapshot) -> dict[str, Array]:
    """The fields of an `Explanation` that have the features on their last axis."""
    n = snapshot.schema.n_features
    blank = np.full((2, n), np.nan)
    return {
        "contributions": np.zeros(n),
        "weights": feature_weights(snapshot).copy(),
        "values": blank[0].astype(object if snapshot.schema.levels else float),
        **{name: blank.copy() for name in ("means", "stds", "shares", "bins")},
        **{name: np.zeros(n, bool) for name in ("mostly_smoothing", "is_categorical", "unseen")},
    }


def _fill_gaussians(
    columns: dict[str, Array], snapshot: Snapshot, row: Block, pair: list[int]
) -> float:
    """Fill in the numeric features. Gives their sum, which is exact also where they cancel."""
    schema, densities = snapshot.schema, snapshot.scorer.densities
    features = schema.numeric if schema.levels else slice(None)
    values, variances = numbers_of(row), densities.variance[pair]
    is_gaussian = np.ones(schema.n_features, bool)
    is_gaussian[list(snapshot.settings.edges_for(schema))] = False
    is_gaussian = is_gaussian[features]
    is_scored = is_gaussian & ~np.isnan(values)

    (excesses,), (total_excess,) = snapshot.scorer.excesses(values[None], *np.c_[pair[::-1]])
    logs = np.log(np.where(is_scored & (variances[0] != variances[1]), variances, 1))
    log_terms = (logs[1] - logs[0]) / 2 * columns["weights"][features]
    columns["contributions"][features] = excesses + log_terms
    columns["values"][features] = values
    columns["means"][:, features] = np.where(is_gaussian, densities.mean[pair], np.nan)
    columns["stds"][:, features] = np.where(is_gaussian, np.sqrt(variances), np.nan)
    is_smoothed = is_mostly_smoothing(variances, densities.epsilon).any(axis=0)
    columns["mostly_smoothing"][features] = is_smoothed & is_scored
    return float(total_excess) + math.fsum(log_terms.tolist())


def _fill_levels(
    columns: dict[str, Array], snapshot: Snapshot, row: Block, pair: list[int]
) -> float:
    """Fill in the categorical and the binned features, after the numbers. Gives their sum."""
    effects = []
    for i, (j, levels, edges, shares, costs) in enumerate(level_tables(snapshot)):
        if edges is None:
            assert row.codes is not None
            code = int(row.codes[i, 0])
            columns["values"][j], columns["is_categorical"][j] = None, True
        elif is_gap(value := columns["values"][j]):
            code = -1
        else:
            code = bisect_left(edges, value)
            columns["bins"][:, j] = (-math.inf, *edges, math.inf)[code : code + 2]
        if code + 1 < len(shares) and shares[code + 1].any():
            effects.append(costs[code + 1, pair[1]] - costs[code + 1, pair[0]])
            columns["contributions"][j], columns["shares"][:, j] = (
                effects[-1],
                shares[code + 1, pair],
            )
            if levels is not None and code >= 0:
                columns["values"][j] = levels[code]
    return math.fsum(effects)


def _choose_classes(
    snapshot: Snapshot, row: Block, log_proba: Array, label: Any, versus: Any
) -> list[int]:
    indices = snapshot.classes.indices
    winner = int(predict_block(snapshot, row, LABEL, indices)[0])
    first = winner if label is None else _position_of(snapshot, label)
    if versus is not None:
        second = _position_of(snapshot, versus)
        if second == first:
            raise ValueError(f"label and versus are both {versus!r}; they must differ.")
        return [first, second]
    if first != winner:
        return [first, winner]
    (rivals,) = (can_win(snapshot) & (indices != first)).nonzero()
    if len(rivals) == 0:
        raise ValueError("Only one class has weight and a prior, so there is none to compare with.")
    return [first, int(rivals[log_proba[rivals].argmax()])]


def _position_of(snapshot: Snapshot, label: Any) -> int:
    position = int(locate(as_classes([label]), snapshot.classes)[0])
    if position < 0:
        raise ValueError(f"{label!r} is not among the classes {snapshot.classes.array}.")
    if not can_win(snapshot)[position]:
        raise ValueError(f"Class {label!r} has no weight or a zero prior: its probability is 0.")
    return position


def feature_names(schema: Schema) -> tuple[Any, ...]:
    return schema.names or _numbered_names(schema.n_features)


@lru_cache(maxsize=1)
def _numbered_names(n_features: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_features))


def is_mostly_smoothing(variances: Array, epsilon: Array) -> Array:
    return variances < 2 * epsilon


def as_text(name: object, limit: int = MOST_NAME_CHARACTERS) -> str:
    """A name on one short line, with control characters spelt out."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    if len(text) <= limit:
        return text
    # Long names tend to differ at one end or the other.
    return f"{text[: limit // 2]}…{text[-(limit - 1) // 2 + 1 :]}"


def value_text(e: Explanation, j: int, digits: int = 6, limit: int = MOST_NAME_CHARACTERS) -> str:
    value = e.values[j]
    if is_gap(value):
        return "gap"
    if e.unseen[j]:
        return f"{as_text(value, limit)} (unseen)"
    return as_text(value, limit) if e.is_categorical[j] else f"{value:.{digits}g}"


def bin_text(low: float, high: float) -> str:
    if math.isinf(low):
        return "any" if math.isinf(high) else f"≤ {number_text(high)}"
    return (
        f"> {number_text(low)}"
        if math.isinf(high)
        else f"({number_text(low)}, {number_text(high)}]"
    )


def number_text(number: float, digits: int = 10) -> str:
    """A number as people write it, such as 0.25, 1999, 40k or 1.5M."""
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(unit, 1e4) <= abs(number) < 1000 * unit:
            return f"{number / unit:.{digits}g}{suffix}"
    return f"{number + 0:.{digits}g}"


def headline(e: Explanation) -> str:
    served = e.log_odds if e.calibrated_log_odds is None else e.calibrated_log_odds
    return f"{as_text(e.label)} versus {as_text(e.versus)}: log-odds {served:+.4g}"


def outcome(e: Explanation, limit: int = MOST_NAME_CHARACTERS) -> str:
    """The probabilities that the log-odds come to."""
    pairs = (e.label, e.probability), (e.versus, e.versus_probability)
    parts = [f"P({as_text(label, limit)}) = {probability:.4g}" for label, probability in pairs]
    if (rest := 1 - e.probability - e.versus_probability) >= LEAST_SHOWN_REST:
        parts.append(f"other classes {rest:.4g}")
    return ", ".join(parts)


def closing_effects(e: Explanation, others: Array) -> list[tuple[str, float]]:
    """What adds to the log-odds besides the features that are shown."""
    effects = [(f"({len(others)} more)", sum(e.contributions[others].tolist()))] * bool(len(others))
    effects.append(("(priors)", e.prior))
    if e.calibrated_log_odds is not None:
        effects.append(("(calibration)", e.calibration))
    return effects


def largest_first(explanation: Explanation, n: int) -> tuple[Array, Array]:
    """The n features of largest effect, in order, and the others."""
    order = np.argsort(-np.abs(explanation.contributions), kind="stable")
    return order[:n], order[n:]


def _has_weights(e: Explanation) -> bool:
    return bool((e.weights != 1).any())


def _in_class(e: Explanation, k: int, j: int) -> str:
    if not np.isnan(e.means[k, j]):
        return f"{e.means[k, j]:.6g} ± {e.stds[k, j]:.3g}"
    return "" if np.isnan(e.shares[k, j]) else f"{100 * e.shares[k, j]:.3g}%"


def _table(e: Explanation) -> tuple[list[list[str]], list[str]]:
    """The rows under their header, and the lines that follow."""
    shown, others = largest_first(e, MOST_TABLE_ROWS)
    kinds = " or ".join(
        sorted({"share" if np.isnan(m) else "mean ± sd" for m in e.means[0, shown]})
    )
    columns = [
        ["feature", *(as_text(e.feature_names[j]) for j in shown)],
        ["effect", *(f"{e.contributions[j] + 0:+.4g}" for j in shown)],
        ["value", *(value_text(e, j) for j in shown)],
        [f"{as_text(e.label)}: {kinds}", *(_in_class(e, 0, j) for j in shown)],
        [f"{as_text(e.versus)}: {kinds}", *(_in_class(e, 1, j) for j in shown)],
        ["", *("*" if e.mostly_smoothing[j] else "" for j in shown)],
    ]
    if not np.isnan(bins := e.bins.T[shown]).all():
        columns.insert(3, ["bin", *("" if np.isnan(b[0]) else bin_text(*b) for b in bins)])
    if _has_weights(e):
        columns.insert(2, ["weight", *(f"{e.weights[j]:.3g}" for j in shown)])
    rows = [list(row) for row in zip(*columns, strict=True)]
    for name, effect in closing_effects(e, others):
        rows.append([name, f"{effect:+.4g}", *[""] * (len(columns) - 2)])

    notes = [SMOOTHING_NOTE] if e.mostly_smoothing[shown].any() else []
    if unseen := [as_text(e.feature_names[j]) for j in others[e.unseen[others]][:MOST_TABLE_ROWS]]:
        notes.append(f"unseen levels in: {', '.join(unseen)}")
    return rows, [*notes, outcome(e)]
