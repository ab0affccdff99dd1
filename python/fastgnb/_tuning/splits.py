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
# Past this, every float is a whole number.
LARGEST_COUNT = 2**53


class Split(NamedTuple):
    held_out: Array  # row numbers, ascending
    frequencies: Array  # the weight that is held out of each of those
    # Only these rows do not train with their own weights, so that many splits take little memory.
    changed: Array
    changed_weights: Array | float

    def training(self, weights: Array) -> Array:
        """Each row's weight in training."""
        weights = weights.astype(float)
        weights[self.changed] = self.changed_weights
        return weights


class Sample(NamedTuple):
    """Held-out rows, split after split. A row appears once for each split that holds it out."""

    rows: Array
    classes: Array
    weights: Array  # relative ones, with those of the rows that each stands for
    by_split: list[slice]
    counts: Array  # (n_classes,): how many observations each class's rows amount to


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
    if not isinstance(cv, Integral):
        if hasattr(cv, "split"):
            cv = cv.split(X, classes.astype(np.intp), *([] if groups is None else [groups]))
        splits = _given_splits(cv, weights)
    elif groups is None:
        splits = _row_folds(classes, weights, int(cv), rng)
    else:
        splits = _group_folds(classes, weights, groups, int(cv), rng)
    splits = [split for split in splits if len(split.held_out)]
    if not splits:
        raise ValueError("Too little data for cross-validation: cv holds out no row with weight.")
    return splits


def _row_folds(
    classes: Array, weights: Array, n_folds: int, rng: np.random.Generator
) -> list[Split]:
    """Stratified folds. Weights that are all whole numbers are counts of rows, which part ways."""
    rows = np.flatnonzero(weights > 0)
    are_counts = 1 < weights.max() <= LARGEST_COUNT and (weights == np.floor(weights)).all()
    _require(n_folds, weights.sum() if are_counts else len(rows), "rows", "n_samples")
    folds = _dealt(rows, classes, n_folds, rng)
    if not are_counts:
        return [_holding_out(folds == fold, weights) for fold in range(n_folds)]
    # At random, since equal parts would repeat the training rows' noise in the held-out ones.
    splits, left = [], weights[rows].astype(np.int64) - 1
    for fold in range(n_folds):
        drawn = rng.binomial(left, 1 / (n_folds - fold))
        left, counts = left - drawn, drawn + (folds[rows] == fold)
        held_out, held = rows[counts > 0], counts[counts > 0].astype(float)
        splits.append(Split(held_out, held, held_out, weights[held_out] - held))
    return splits


def _group_folds(
    classes: Array, weights: Array, groups: Array, n_folds: int, rng: np.random.Generator
) -> list[Split]:
    """Folds of whole groups, stratified by the rarest class that each group has."""
    has_weight = weights > 0
    ranks = np.bincount(classes, weights).argsort(kind="stable").argsort()
    rarest = np.full(groups.max() + 1, len(ranks))
    np.minimum.at(rarest, groups[has_weight], ranks[classes[has_weight]])
    present = np.flatnonzero(rarest < len(ranks))
    _require(n_folds, len(present), "groups", "n_groups")
    folds = _dealt(present, rarest, n_folds, rng)[groups]
    return [_holding_out(has_weight & (folds == fold), weights) for fold in range(n_folds)]


def _require(n_folds: int, n_items: float, items: str, name: str) -> None:
    if n_items < n_folds:
        raise ValueError(
            f"Too little data for cross-validation: cv={n_folds} needs at least {n_folds} {items} "
            f"of positive weight, but {name}={n_items:g}. Lower cv, or use the estimator untuned."
        )


def _dealt(items: Array, strata: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Deal the shuffled items to the folds in turn, stratum after stratum. The rest get -1."""
    items = rng.permutation(items)
    items = items[strata[items].argsort(kind="stable")]
    folds = np.full(len(strata), -1, np.int32)
    for fold in range(n_folds):
        folds[items[fold::n_folds]] = fold
    return folds


def _holding_out(is_held_out: Array, weights: Array) -> Split:
    rows = np.flatnonzero(is_held_out)
    return Split(rows, weights[rows], rows, 0)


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
        with np.errstate(over="ignore"):  # learning refuses a total that is too large
            splits.append(Split(rows, weights[rows], changed, weights[changed] * times[changed]))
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
) -> Sample:
    """About `size` of the held-out rows whose class their split can predict. The rest tell nothing.

    `can_win` has a row for each split, and a column for each class.
    """
    kept = [wins[classes[split.held_out]] for split, wins in zip(splits, can_win, strict=True)]
    rows = np.concatenate([split.held_out[at] for split, at in zip(splits, kept, strict=True)])
    if len(rows) == 0:
        raise ValueError(
            "Too little data for cross-validation: no held-out row has a class that its split "
            "was trained on. Classes need at least two rows, in different folds."
        )
    held = np.concatenate([split.frequencies[at] for split, at in zip(splits, kept, strict=True)])
    ends = np.cumsum([0, *map(np.count_nonzero, kept)])
    shares = np.maximum(held / held.max(), np.finfo(float).tiny)
    if len(rows) > size:
        chosen, shares = _thinned(classes[rows], shares, size, rng)
        rows, held, ends = rows[chosen], held[chosen], chosen.searchsorted(ends)

    # A row counts once, however many splits hold it out.
    totals = np.bincount(rows, held)
    distinct = np.flatnonzero(totals > 0)
    frequencies = np.minimum(totals[distinct], weights[distinct])
    counts = observations(classes[distinct], frequencies, can_win.shape[1])
    return Sample(rows, classes[rows], shares, list(map(slice, ends[:-1], ends[1:])), counts)


def observations(classes: Array, weights: Array, n_classes: int) -> Array:
    """Each class's frequency. Weights that were scaled down do not make its rows fewer."""
    totals, n_rows = (np.bincount(classes, each, n_classes) for each in (weights, weights > 0))
    return np.maximum(totals, n_rows)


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
