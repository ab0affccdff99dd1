"""Why one row favours one class over another: as numbers, text, HTML and a frame."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.values import is_gap
from fastgnb._inspect.census import is_mostly_smoothing, unsmoothed
from fastgnb._inspect.terms import (
    bounded,
    compared_classes,
    feature_terms,
    named_classes,
)
from fastgnb._inspect.text import (
    MOST_NAME_CHARACTERS,
    as_text,
    bin_text,
    html_table,
    import_pandas,
    names_for,
)
from fastgnb._model.estimates import counted_features, feature_weights
from fastgnb._model.predict import LOG_PROBA, numbers_of, predict_block, read_query_row, row_values
from fastgnb._types import Array

MOST_TABLE_ROWS = 15
# Less than this would not show in two probabilities of four digits.
LEAST_SHOWN_REST = 5e-5
SMOOTHING_NOTE = "* a variance here is mostly smoothing"
SMOOTHED_SD_NOTE = "in brackets: the sd with smoothing, which the model uses"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The log-odds between two classes for one row, split into a share for each feature.

    `explain` makes it. It is frozen, and prints as a table, largest effect first. The features,
    the priors and the calibration add up to log(`probability` / `versus_probability`).

    Attributes
    ----------
    label, versus : object
        The two classes.
    class_indices : tuple of two ints
        Their positions in `classes_`.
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
        The names given to `explain`, or the model's, or "x0", "x1" and so on.
    values : ndarray of shape (n_features,)
        The row's numbers and levels. It holds objects if there are levels.
    read_as : ndarray of shape (n_features,)
        For a value outside its feature's bounds, the bound that took its place; otherwise NaN.
    means, stds : ndarray of shape (2, n_features)
        The Gaussians of `label` and of `versus`; NaN for a categorical or binned feature.
    unsmoothed_stds : ndarray of shape (2, n_features)
        The standard deviations of the training values, which are `stds` without the smoothing.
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
    unsmoothed_stds: Array
    read_as: Array
    class_indices: tuple[int, int]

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
            The columns are feature, contribution, value, then mean, std, unsmoothed_std and share
            for both classes (as in label_mean and versus_mean), unseen and mostly_smoothing.
            With weights there is also weight; with bins, bin_low and bin_high; and with a value
            out of bounds, read_as. The index holds each feature's position. The priors and the
            calibration are not rows.
        """
        pandas = import_pandas("to_frame")
        by_class = {
            "mean": self.means,
            "std": self.stds,
            "unsmoothed_std": self.unsmoothed_stds,
            "share": self.shares,
        }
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
        if not np.isnan(self.read_as).all():
            frame["read_as"] = self.read_as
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
        return html_table([headline(self)], *_table(self))


def explain(snapshot: Snapshot, x: Any, label: Any, versus: Any, names: Any) -> Explanation:
    schema, labels, row = snapshot.schema, snapshot.classes.labels, read_query_row(snapshot, x)
    log_proba = predict_block(snapshot, row, LOG_PROBA, snapshot.classes.indices)
    classes = compared_classes(snapshot, row, *named_classes(snapshot, label, versus), log_proba)
    numbers, pair = numbers_of(row), np.concatenate(classes)
    terms = feature_terms(snapshot, numbers[None], row.codes, *classes)
    columns = _blank_columns(snapshot)
    _fill_numbers(columns, snapshot, numbers, pair)
    if terms.codes is not None:
        _fill_levels(columns, snapshot, terms.codes[:, 0].tolist(), pair)

    if skipped := [
        j for j, value in enumerate(columns["values"] if schema.is_mixed else ()) if is_gap(value)
    ]:
        # The codes do not tell a gap from an unseen level.
        given = row_values(snapshot, x)
        for j in (j for j in skipped if not is_gap(given[j])):
            columns["values"] = columns["values"].astype(object, copy=False)
            columns["values"][j], columns["unseen"][j] = given[j], True
    (first, second), served = pair.tolist(), log_proba[0, pair].tolist()
    priors = snapshot.scorer.priors.prior
    prior = math.log(priors[first]) - math.log(priors[second])
    is_calibrated = snapshot.settings.calibration is not None
    return Explanation(
        label=labels[first],
        versus=labels[second],
        class_indices=(first, second),
        log_odds=prior + float(terms.sums[0]),
        prior=prior,
        contributions=terms.by_feature[0],
        feature_names=names_for(schema.n_features, schema.names, names),
        calibrated_log_odds=served[0] - served[1] if is_calibrated else None,
        probability=math.exp(served[0]),
        versus_probability=math.exp(served[1]),
        **columns,
    )


def _blank_columns(snapshot: Snapshot) -> dict[str, Array]:
    """The fields of an `Explanation` that say what lies behind each feature's contribution."""
    n = snapshot.schema.n_features
    blank = np.full((6, 2, n), np.nan)
    return {
        **dict(zip(("means", "stds", "unsmoothed_stds", "shares", "bins"), blank, strict=False)),
        **{name: np.zeros(n, bool) for name in ("mostly_smoothing", "is_categorical", "unseen")},
        "weights": feature_weights(snapshot).copy(),
        "values": blank[5, 0].astype(object if snapshot.schema.levels else float),
        "read_as": blank[5, 1],
    }


def _fill_numbers(
    columns: dict[str, Array], snapshot: Snapshot, numbers: Array, pair: Array
) -> None:
    """Fill in the numeric features, as if all were Gaussians."""
    schema, densities = snapshot.schema, snapshot.scorer.densities
    features = schema.numeric if schema.levels else slice(None)
    variances, epsilon = densities.variance.take(pair, axis=0), densities.epsilon
    columns["values"][features] = numbers
    if (read := bounded(snapshot.scorer, numbers)) is not numbers:
        columns["read_as"][features] = np.where(read == numbers, np.nan, read)
    columns["means"][:, features] = densities.mean.take(pair, axis=0)
    columns["stds"][:, features] = np.sqrt(variances)
    columns["unsmoothed_stds"][:, features] = np.sqrt(unsmoothed(variances, epsilon))
    is_smoothed = is_mostly_smoothing(np.minimum(*variances), epsilon)
    columns["mostly_smoothing"][features] = is_smoothed & ~np.isnan(numbers)


def _fill_levels(
    columns: dict[str, Array], snapshot: Snapshot, codes: list[int], pair: Array
) -> None:
    """Fill in the categorical and the binned features, after the numbers."""
    table, all_levels = snapshot.scorer.level_costs, snapshot.schema.levels
    assert table is not None
    starts, shares = table.starts.tolist(), table.shares
    for i, (j, code) in enumerate(zip(counted_features(snapshot), codes, strict=True)):
        place = starts[i] + 1 + code
        is_scored = place < starts[i + 1] and shares[place].any()
        if is_scored:
            columns["shares"][:, j] = shares[place][pair]
        if i < len(all_levels):
            columns["values"][j] = (
                all_levels[i].categories()[code] if is_scored and code >= 0 else None
            )
            columns["is_categorical"][j] = True
            continue
        assert table.bins is not None
        ends = (-math.inf, *table.bins.edges[i - len(all_levels)], math.inf)
        columns["bins"][:, j] = ends[code : code + 2] if code >= 0 else np.nan
        columns["means"][:, j] = columns["stds"][:, j] = columns["unsmoothed_stds"][:, j] = np.nan
        columns["mostly_smoothing"][j] = False


def value_text(e: Explanation, j: int, digits: int = 6, limit: int = MOST_NAME_CHARACTERS) -> str:
    value = e.values[j]
    if is_gap(value):
        return "gap"
    if e.unseen[j]:
        return f"{as_text(value, limit)} (unseen)"
    if e.is_categorical[j]:
        return as_text(value, limit)
    bound = "" if np.isnan(e.read_as[j]) else f" (read as {e.read_as[j]:.{digits}g})"
    return f"{value:.{digits}g}{bound}"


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
        # Three digits, without an exponent for thousands.
        own, smoothed = (f"{float(f'{sd[k, j]:.3g}'):g}" for sd in (e.unsmoothed_stds, e.stds))
        return f"{e.means[k, j]:.6g} ± {own}" + f" ({smoothed})" * (smoothed != own)
    return "" if np.isnan(e.shares[k, j]) else f"{100 * e.shares[k, j]:.3g}%"


def _table(e: Explanation) -> tuple[list[list[str]], list[str]]:
    """The rows under their header, and the lines that follow."""
    shown, others = largest_first(e, MOST_TABLE_ROWS)
    kinds = " or ".join(
        sorted({"share" if np.isnan(m) else "mean ± sd" for m in e.means[0, shown]})
    )
    in_classes = [[_in_class(e, k, j) for j in shown] for k in range(2)]
    columns = [
        ["feature", *(as_text(e.feature_names[j]) for j in shown)],
        ["effect", *(f"{e.contributions[j] + 0:+.4g}" for j in shown)],
        ["value", *(value_text(e, j) for j in shown)],
        [f"{as_text(e.label)}: {kinds}", *in_classes[0]],
        [f"{as_text(e.versus)}: {kinds}", *in_classes[1]],
        ["", *("*" if e.mostly_smoothing[j] else "" for j in shown)],
    ]
    if not np.isnan(bins := e.bins.T[shown]).all():
        columns.insert(3, ["bin", *("" if np.isnan(b[0]) else bin_text(*b) for b in bins)])
    if _has_weights(e):
        columns.insert(2, ["weight", *(f"{e.weights[j]:.3g}" for j in shown)])
    rows = [list(row) for row in zip(*columns, strict=True)]
    for name, effect in closing_effects(e, others):
        rows.append([name, f"{effect:+.4g}", *[""] * (len(columns) - 2)])

    notes = [SMOOTHED_SD_NOTE] * any("(" in cell for cells in in_classes for cell in cells)
    notes += [SMOOTHING_NOTE] * bool(e.mostly_smoothing[shown].any())
    if unseen := [as_text(e.feature_names[j]) for j in others[e.unseen[others]][:MOST_TABLE_ROWS]]:
        notes.append(f"unseen levels in: {', '.join(unseen)}")
    return rows, [*notes, outcome(e)]
