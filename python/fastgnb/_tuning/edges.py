"""Where to cut a column of numbers into bins."""

from __future__ import annotations

import math

import numpy as np

from fastgnb._types import Array

# A histogram's error is least with bins in proportion to the cube root of its rows.
BINS_PER_CUBE_ROOT, LEAST_BINS, MOST_BINS = 1.5, 4, 64
# Keeps a value that lies just on a bin's end from changing sides with the order of a sum.
SLACK = 1e-9


def bin_count(n_observations: float) -> int:
    return min(max(round(BINS_PER_CUBE_ROOT * n_observations ** (1 / 3)), LEAST_BINS), MOST_BINS)


def find_edges(values: Array, weights: Array, n_bins: int) -> list[float]:
    """The inner edges of up to `n_bins` bins of about equal weight. Gaps are left out.

    A value that outweighs a bin, such as the 0 of an amount, fills just one. With few values,
    each gets its own.
    """
    order = values.argsort()[: np.count_nonzero(values == values)]  # NaN sorts last
    if len(order) == 0:
        return []
    values = values[order]
    firsts = np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)
    if len(firsts) > n_bins:
        totals = np.add.reduceat(weights[order], firsts)
        if totals.max() > totals.sum() / n_bins:
            # Each heavy value counts as much as the lighter ones then have for a bin.
            rests = np.sort(totals).cumsum()[-n_bins:]
            np.minimum(totals, (rests / np.arange(1, n_bins + 1)).min(), out=totals)
        ends = totals.cumsum()
        bins = np.floor((ends - totals / 2) / ends[-1] * n_bins + SLACK)
        firsts = firsts[np.append(True, bins[1:] > bins[:-1])]
    return list(map(_between, values[firsts[1:] - 1].tolist(), values[firsts[1:]].tolist()))


def _between(low: float, high: float) -> float:
    """A short number from `low` up to but not `high`, which float32 would put on the same side."""
    if low.is_integer():
        return low
    middle = round((low + high) / 2, 1 - math.floor(math.log10(high - low)))
    return middle if low <= middle < high else low
