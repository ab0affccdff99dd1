"""The whole model as a table: what each level, bin and value does to the log-odds."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._inspect.census import Census, ValueSummary, moments_of, plausible_ranges, take_census
from fastgnb._inspect.terms import (
    bin_codes,
    gaussian_terms,
    level_terms,
    named_classes,
)
from fastgnb._inspect.text import import_pandas, names_for
from fastgnb._model.estimates import (
    CountedFeature,
    can_win,
    counted_features,
    feature_weights,
    level_tables,
)
from fastgnb._state.state import State
from fastgnb._types import Array

# A Gaussian's range is cut into at most so many round steps.
MOST_STEPS = 8
REST_NAME = "(the rest)"


class Contrast(NamedTuple):
    """A class, against one other class or against several together."""

    label: int
    rivals: Array


def contrast_of(snapshot: Snapshot, label: Any, versus: Any) -> Contrast:
    first, second = named_classes(snapshot, label, versus)
    classes = np.flatnonzero(can_win(snapshot))
    if first is None:
        if len(classes) > 2:
            raise ValueError(
                f"The model has {len(classes):,} classes, so pass the label whose effects you "
                "want. It is compared with all the others, or with the class given as versus."
            )
        first = int(classes[classes != second][-1])
    return Contrast(first, classes[classes != first] if second is None else np.array([second]))


def _against(snapshot: Snapshot, rivals: Array, terms_against: Callable[[int], Array]) -> Array:
    """Terms against the rivals as one class, in which each has the share of its prior."""
    priors = snapshot.scorer.priors.prior[rivals]
    total: Any = -np.inf
    for k, log_share in zip(rivals.tolist(), np.log(priors) - np.log(priors.sum()), strict=True):
        total = np.logaddexp(total, log_share - terms_against(k))
    return np.asarray(0 - total)


def gaussian_effects(snapshot: Snapshot, contrast: Contrast, numbers: Array) -> Array:
    first = np.full(len(numbers), contrast.label, np.intp)
    return _against(
        snapshot,
        contrast.rivals,
        lambda k: gaussian_terms(snapshot.scorer, numbers, first, np.full_like(first, k))[0],
    )


def level_effects(snapshot: Snapshot, contrast: Contrast) -> dict[int, Array]:
    """By categorical or binned feature, the effect of each row of its `CountedFeature`."""
    scorer, schema = snapshot.scorer, snapshot.schema
    if (table := scorer.level_costs) is None:
        return {}
    places = np.arange(table.starts[-1])
    if table.bins is not None:
        # A bin beyond a bound is read as the bound's.
        extremes = np.outer([-1, 1], np.full(schema.n_numeric, sys.float_info.max))
        for i, ends in enumerate(bin_codes(scorer, extremes), len(schema.levels)):
            bins = places[table.starts[i] + 1 : table.starts[i + 1]]
            bins[:] = bins.clip(*(table.starts[i] + 1 + ends))
    effects = _against(
        snapshot, contrast.rivals, lambda k: level_terms(table, places, contrast.label, k)
    )
    return dict(zip(counted_features(snapshot), np.split(effects, table.starts[1:-1]), strict=True))


def listed_codes(table: CountedFeature) -> Array:
    """The levels that have rows, or all the bins; and then -1 if gaps were learnt."""
    codes = table.seen_codes() if table.edges is None else np.arange(len(table.edges) + 1)
    return np.append(codes, -1) if table.shares[0].any() else codes


def estimated_counts(moments: ValueSummary, i: int, points: Array) -> tuple[Array, Array]:
    """How many of each class's rows a bell curve puts nearest to each point; and the limits."""
    counts, means, stds = (each[:, i] for each in moments)
    limits = np.concatenate([[-np.inf], points[:-1] / 2 + points[1:] / 2, [np.inf]])
    with np.errstate(all="ignore"):  # a constant class is a step
        distances = np.nan_to_num((limits[:, None] - means) / (stds * math.sqrt(2)), nan=np.inf)
    below = np.reshape(list(map(math.erf, distances.ravel().tolist())), distances.shape) / 2
    return np.diff(below, axis=0) * counts, limits


def _round_points(ends: list[float], bounds: list[float]) -> Array:
    """Multiples of 1, 2 or 5 times a power of ten within a range, and any finite bounds."""
    (low, high), points = ends, ends[:1]
    if (least_step := (high - low) / MOST_STEPS) > 0:
        power = math.floor(math.log10(least_step))
        digit = next(d for d in (1, 2, 5, 10, 20) if float(f"{d}e{power}") >= least_step)
        step = float(f"{digit}e{power}")
        multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
        points = [float(f"{digit * n}e{power}") for n in multiples]
    return np.unique([*np.clip(points, low, high), *filter(math.isfinite, bounds)])


class Lines(NamedTuple):
    """One feature's part of the table."""

    values: list[Any]
    kinds: list[str]
    counts: Array  # by line and class
    effects: Array
    lows: Array
    highs: Array


def _gaussian_lines(census: Census, contrast: Contrast) -> dict[int, Lines]:
    snapshot, moments = census.snapshot, moments_of(census)
    numeric, bounds = snapshot.schema.numeric.tolist(), snapshot.scorer.bounds
    ranges = plausible_ranges(census, np.append(contrast.rivals, contrast.label)).T.tolist()
    is_flag = moments.are_flags()
    points = {
        i: np.array([0.0, 1.0])
        if is_flag[i]
        else _round_points(ranges[i], [] if bounds is None else bounds[:, i].tolist())
        for i, j in enumerate(numeric)
        if j not in census.counts and moments.counts[:, i].any()
    }
    numbers = np.zeros((max(map(len, points.values()), default=1), len(numeric)))
    for i, values in points.items():
        numbers[: len(values), i] = values
    effects, lines = gaussian_effects(snapshot, contrast, numbers), {}
    for i, values in points.items():
        (counts, limits), n = estimated_counts(moments, i, values), len(values)
        if is_flag[i]:
            counts = np.array([1 - moments.means[:, i], moments.means[:, i]]) * moments.counts[:, i]
        lines[numeric[i]] = Lines(
            values.tolist(), ["gaussian"] * n, counts, effects[:n, i], limits[:-1], limits[1:]
        )
    return lines


def _level_lines(table: CountedFeature, counts: Array, effects: Array, pandas: Any) -> Lines:
    codes = listed_codes(table)
    known = codes[codes >= 0].tolist()
    n_gaps, limits = len(codes) - len(known), np.full((2, len(codes)), np.nan)
    if table.levels is not None:
        kind, values = "level", [table.levels[code] for code in known]
    else:
        ends = [-math.inf, *(table.edges or ()), math.inf]
        kind, values = "bin", list(map(pandas.Interval, ends, ends[1:]))
        limits[:, known] = ends[:-1], ends[1:]
    kinds = [kind] * len(known) + ["gap"] * n_gaps
    return Lines(values + [None] * n_gaps, kinds, counts[codes + 1], effects[codes + 1], *limits)


def effects_frame(state: State, label: Any, versus: Any, feature_names: Any) -> Any:
    pandas, census = import_pandas("effects"), take_census(state)
    snapshot, labels = census.snapshot, census.snapshot.classes.labels
    names = names_for(snapshot.schema.n_features, snapshot.schema.names, feature_names)
    first, rivals = contrast = contrast_of(snapshot, label, versus)
    by_feature, effects = _gaussian_lines(census, contrast), level_effects(snapshot, contrast)
    for table in level_tables(snapshot):
        j = table.feature
        by_feature[j] = _level_lines(table, census.counts[j], effects[j], pandas)

    parts = [by_feature[j] for j in sorted(by_feature)]
    features = [j for j in sorted(by_feature) for _ in by_feature[j].values]
    kinds = [kind for part in parts for kind in part.kinds]

    def joined(column: Callable[[Lines], Array]) -> Array:
        return np.concatenate([np.empty(0), *map(column, parts)])

    rows, priors = joined(lambda part: part.counts.sum(axis=1)), snapshot.scorer.priors.prior
    values = [value for part in parts for value in part.values]
    frame = pandas.DataFrame({
        "feature": [names[j] for j in features],
        "value": pandas.Series(values, dtype=object if census.counts else float),
        "rows": rows,
        "share": joined(lambda part: part.counts[:, first]) / np.where(rows > 0, rows, np.nan),
        "effect": joined(lambda part: part.effects),
        "estimated": np.array([kind == "gaussian" for kind in kinds], bool),
        "kind": kinds,
        "low": joined(lambda part: part.lows),
        "high": joined(lambda part: part.highs),
        "weight": feature_weights(snapshot)[features],
        "label": [labels[first]] * len(rows),
        "versus": [labels[rivals[0]] if len(rivals) == 1 else REST_NAME] * len(rows),
    })  # fmt: skip
    frame.attrs["prior"] = math.log(priors[first]) - math.log(priors[rivals].sum())
    return frame
