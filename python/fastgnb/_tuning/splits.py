"""Which rows each split trains on, which it holds out, and which of those are scored."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastgnb._types import Array

EXPECTED_CV = (
    "The 'cv' parameter of TunedNB must be a number of folds of at least 2, a splitter, "
    "or an iterable of (train, test) pairs of row numbers"
)


class Split(NamedTuple):
    held_out: Array  # row numbers, ascending
    # These rows train so many times, and all others once. So many splits take little memory.
    changed: Array
    times: Array

    def training(self, weights: Array) -> Array:
        """Each row's weight in training."""
        weights = weights.astype(float)
        with np.errstate(over="ignore"):  # learning refuses a total that is too large
            weights[self.changed] *= self.times
        return weights


class Sample(NamedTuple):
    """Held-out rows, split after split. A row appears once for each split that holds it out."""

    rows: Array
    classes: Array
    weights: Array  # relative ones, with those of the rows that each stands for
    by_split: list[slice]
    totals: Array  # (n_classes,): the weight of the distinct rows that it was drawn from


def check_cv(cv: Any) -> None:
    if isinstance(cv, Integral):
        is_valid = int(cv) >= 2
    else:
        is_valid = not isinstance(cv, str | bytes | type) and (
            hasattr(cv, "split") or isinstance(cv, Iterable)
        )
    if not is_valid:
        raise ValueError(f"{EXPECTED_CV}. Got {cv!r}.")


def make_splits(
    cv: Any, X: Any, classes: Array, weights: Array, groups: Array | None, rng: np.random.Generator
) -> list[Split]:
    """The splits that hold out any weight. X is only for a splitter to look at."""
    if isinstance(cv, Integral):
        folds = deal(classes, weights, groups, int(cv), rng)
        _require(int(cv), folds.max() + 1, groups is not None)
        return [holding_out(folds == fold) for fold in range(int(cv))]
    if hasattr(cv, "split"):
        cv = cv.split(X, classes.astype(np.intp), *([] if groups is None else [groups]))
    splits = [split for split in _given_splits(cv, weights) if len(split.held_out)]
    if not splits:
        raise ValueError("Too little data for cross-validation: cv holds out no row with weight.")
    return splits


def deal(
    classes: Array, weights: Array, groups: Array | None, n_folds: int, rng: np.random.Generator
) -> Array:
    """Each row's fold, or -1 if it has no weight. Rows and groups stay whole.

    Folds are stratified by class, or by the rarest class that each group has.
    """
    has_weight = weights > 0
    if groups is None:
        return _dealt(np.flatnonzero(has_weight), classes, n_folds, rng)
    ranks = np.bincount(classes, has_weight).argsort(kind="stable").argsort()
    rarest = np.full(groups.max() + 1, len(ranks))
    np.minimum.at(rarest, groups[has_weight], ranks[classes[has_weight]])
    folds = _dealt(np.flatnonzero(rarest < len(ranks)), rarest, n_folds, rng)
    return np.where(has_weight, folds[groups], -1)


def _require(n_folds: int, n_items: int, are_groups: bool) -> None:
    items, name = ("groups", "n_groups") if are_groups else ("rows", "n_samples")
    if n_items < n_folds:
        raise ValueError(
            f"Too little data for cross-validation: cv={n_folds} needs at least {n_folds} {items} "
            f"of positive weight, but {name}={n_items}. Lower cv, or use the estimator untuned."
        )


def _dealt(items: Array, strata: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Deal the shuffled items to the folds in turn, stratum after stratum. The rest get -1."""
    items = rng.permutation(items)
    items = items[strata[items].argsort(kind="stable")]
    folds = np.full(len(strata), -1, np.int32)
    for fold in range(n_folds):
        folds[items[fold::n_folds]] = fold
    return folds


def holding_out(is_held_out: Array) -> Split:
    rows = np.flatnonzero(is_held_out)
    return Split(rows, rows, np.zeros(1))


def _given_splits(pairs: Iterable[Any], weights: Array) -> list[Split]:
    """Check index pairs, which may overlap, repeat rows and leave rows out."""
    splits, n_rows = [], len(weights)
    for pair in pairs:
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise ValueError(f"{EXPECTED_CV}. It gave {pair!r:.200}.") from None
        times = np.bincount(_row_numbers(train, n_rows), minlength=n_rows)
        rows = np.sort(_row_numbers(test, n_rows))
        rows = rows[weights[rows] > 0]
        changed = np.flatnonzero(times != 1)
        splits.append(Split(rows, changed, times[changed]))
    if not splits:
        raise ValueError("cv gave no splits. A generator serves only one fit: make it a list.")
    return splits


def _row_numbers(given: Any, n_rows: int) -> Array:
    """Rows as NumPy indexes them: by number, from either end, or by a mask."""
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(f"{EXPECTED_CV}. It gave the rows {given!r:.200}.")
    if (outside := rows[(rows < -n_rows) | (rows >= n_rows)]).size:
        raise ValueError(f"cv names row {outside[0]}, but there are only {n_rows:,} rows.")
    return rows.astype(np.intp) % n_rows


def draw_sample(
    splits: Sequence[Split],
    classes: Array,
    weights: Array,
    can_win: Array,
    size: int,
    rng: np.random.Generator,
) -> Sample | None:
    """About `size` of the held-out rows whose class their split can predict, if there are any.

    `can_win` has a row for each split, and a column for each class.
    """
    held = [split.held_out[weights[split.held_out] > 0] for split in splits]
    kept = [rows[wins[classes[rows]]] for rows, wins in zip(held, can_win, strict=True)]
    rows, ends = np.concatenate(kept), np.cumsum([0, *map(len, kept)])
    if len(rows) == 0:
        return None
    # A row counts once, however many splits hold it out.
    is_held = np.bincount(rows, minlength=len(classes)) > 0
    totals = np.bincount(classes, weights * is_held, can_win.shape[1])
    shares = np.maximum(weights[rows] / weights[rows].max(), np.finfo(float).tiny)
    if len(rows) > size:
        chosen, shares = _thinned(classes[rows], shares, size, rng)
        rows, ends = rows[chosen], chosen.searchsorted(ends)
    return Sample(rows, classes[rows], shares, list(map(slice, ends[:-1], ends[1:])), totals)


def _thinned(
    classes: Array, weights: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The positions of about `size` rows, and weights that keep each class's total."""
    totals = np.bincount(classes, weights)
    # Half of the sample is shared out by weight, and half equally, which keeps rare classes whole.
    quotas = size * (totals / totals.sum() + 1 / np.count_nonzero(totals)) / 2
    chances = weights / np.where(totals > 0, totals, 1)[classes] * quotas[classes]
    kept = np.flatnonzero(rng.random(len(classes)) < chances)
    classes, weights = classes[kept], weights[kept] / np.minimum(chances[kept], 1)
    return kept, weights / np.bincount(classes, weights)[classes] * totals[classes]
