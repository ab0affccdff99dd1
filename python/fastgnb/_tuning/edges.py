"""Bins for a column of numbers: cut finely without the labels, and then merged by their counts."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastgnb._types import Array

# A histogram's error is least with bins in proportion to the cube root of its rows.
BINS_PER_CUBE_ROOT, LEAST_BINS, MOST_BINS = 1.5, 4, 40
# A bin has about this many rows or more. The outer ones are halved again and again, down to that.
LEAST_ROWS = 10
# Values that differ by less than this share of their size are one value, rounded in two ways.
ROUNDING = 1e-13
# An edge keeps this many digits of its distance from the nearer value.
EDGE_DIGITS = 4
# The least or greatest value is a code, such as 0 or -999, if it has this many times the rows of
# the next. So many rows beyond a gap of over half the range are set apart, too.
CODE_ROWS = 10
# The log-odds of an edge that sets a code apart: more than any labels could say against it.
CODE_EDGE = 1e3
# The best of many edges gains by chance. So each has the odds of their number to this power.
CHANCE_POWER = -0.3


class FineBins(NamedTuple):
    edges: list[float]
    log_odds: Array  # that each edge stays, before the labels are seen


def cut_finely(values: Array) -> FineBins:
    """Edges between these sorted values, of which none is NaN. If they are few, each gets a bin."""
    gaps = np.diff(values)
    lasts = np.flatnonzero(gaps > ROUNDING * np.abs(values[1:]))  # of each value but the greatest
    if len(lasts) == 0:
        return FineBins([], np.empty(0))
    counts, gaps = np.diff(np.concatenate([[-1], lasts, [len(values) - 1]])), gaps[lasts]
    n_beyond = np.minimum(lasts + 1, len(values) - 1 - lasts)
    is_by_code = (gaps > gaps.sum() / 2) & (n_beyond >= CODE_ROWS)
    has_low_code, has_high_code = counts[[0, -1]] >= CODE_ROWS * counts[[1, -2]]
    is_by_code[0] |= has_low_code
    is_by_code[-1] |= has_high_code
    n_bins = min(
        BINS_PER_CUBE_ROOT * len(values) ** (1 / 3), (len(values) - counts.max()) / LEAST_ROWS
    )
    n_bins = min(max(round(n_bins), LEAST_BINS), MOST_BINS)
    cuts = np.flatnonzero(is_by_code | (len(lasts) < n_bins or _is_cut(counts, n_bins)))

    # A step is the least gap, or what float32 can still tell apart. An odd number of half steps
    # keeps an edge off any value that was not seen, such as 3 between 2 and 4.
    lows, widths = values[lasts[cuts]], gaps[cuts]
    steps = np.maximum(gaps.min(), 1e-6 * np.maximum(np.abs(lows), widths))
    n_steps = np.round(widths / steps).clip(1)
    below = n_steps // 2 + 0.5
    if has_low_code:
        below[0] = 0.5
    if has_high_code:
        below[-1] = n_steps[-1] - 0.5
    room = widths * np.minimum(below, n_steps - below) / n_steps
    scales = 10.0 ** (EDGE_DIGITS - np.ceil(np.log10(room))).clip(0, 300)
    edges = np.round((lows + widths * (below / n_steps)) * scales) / scales
    log_odds = np.where(is_by_code[cuts], CODE_EDGE, CHANCE_POWER * math.log(len(cuts)))
    return FineBins(edges.tolist(), log_odds)


def _is_cut(counts: Array, n_bins: int) -> Array:
    """Whether to cut after each of the distinct values, which occur so often.

    Cuts lie near the quantiles, more closely in the tails, and around each common value.
    """
    if counts.max() * n_bins > counts.sum():
        # A value such as the 0 of an amount fills just one bin, and the rest share the others.
        rests = np.sort(counts).cumsum()[-n_bins:]
        counts = np.minimum(counts, np.ceil(rests / np.arange(1, n_bins + 1)).min())
    ends = counts.cumsum()
    size = ends[-1] / n_bins
    is_common = counts >= max(size / 2, 2)
    is_cut: Array = is_common[:-1] | is_common[1:]
    n_halvings = int(math.log2(max(size / LEAST_ROWS, 1)))
    ranks = size * np.append(0.5 ** np.arange(1, n_halvings + 1), np.arange(1, n_bins // 2 + 1))
    # A value that holds a quantile goes to the outer side, so a code such as -999 stands alone.
    lower, upper = ends.searchsorted(ranks), ends.searchsorted(ends[-1] - ranks, "right") - 1
    is_cut[np.append(lower, upper).clip(0, len(is_cut) - 1)] = True
    return is_cut


def merge_bins(counts: Array, n_bins: Array, log_odds: Array, prior: Array) -> Array:
    """Whether each bin starts a run, in the partition into runs that has the most evidence.

    `counts` is (n_classes, most bins, n_tables), with the tables in falling order of their
    `n_bins`. `log_odds` is (most bins, n_tables), for the edge above each bin. `prior` is
    the Dirichlet prior of a run's shares of the classes.
    """
    _, most_bins, n_tables = counts.shape
    prior = np.append(prior, prior.sum())[:, None, None]
    sums = np.zeros((len(prior), most_bins + 1, n_tables))
    sums[:-1, 1:] = counts.cumsum(axis=1)
    sums[-1] = sums[:-1].sum(axis=0)
    # The best partition of the first b bins has the evidence best[b]. Its last run starts at
    # bin starts[b].
    best, starts = np.zeros(sums.shape[1:]), np.zeros(sums.shape[1:], np.intp)
    gains = log_odds - _log_beta(prior)
    for b in range(1, most_bins + 1):
        n = np.count_nonzero(n_bins >= b)
        totals = best[:b, :n] + _log_beta((sums[:, b, None, :n] + prior) - sums[:, :b, :n])
        starts[b, :n], best[b, :n] = totals.argmax(axis=0), totals.max(axis=0) + gains[b - 1, :n]
    is_start, stops, tables = np.zeros(counts.shape[1:], bool), n_bins, np.arange(n_tables)
    while stops.any():
        stops = starts[stops, tables]
        is_start[stops, tables] = True
    return is_start


def _log_beta(terms: Array) -> Array:
    """Stirling's form of the log of the beta function. The last row is the others' sum."""
    logs = np.log(terms.clip(min=np.finfo(float).tiny))
    logs *= terms - 0.5
    return np.asarray(logs[:-1].sum(axis=0) - logs[-1])
