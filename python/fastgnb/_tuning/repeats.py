"""Rows that are not one independent observation each: tables of counts, and copies of rows.

Both show in the rows with equal features, which form a *cell*, and not in the weights: amounts
and class weights are often whole numbers too.
"""

from __future__ import annotations

import numpy as np

from fastgnb._tuning.data import Data
from fastgnb._tuning.edges import MOST_BINS
from fastgnb._types import Array

# Sparse data of more features would have to be made dense to find its cells.
MOST_SPARSE_FEATURES = 500
# In a table of counts, at least this share of the rows have a twin with another label.
LEAST_TWINNED = 1 / 3
# Past this, a float cannot count.
LARGEST_COUNT = 2**53
# Copies matter from this share of the rows on. A cell of more rows than that, or than MOST_COPIES,
# holds a common value.
LEAST_COPIED, MOST_COPIES = 0.05, 200
# Labels in a cell of copies disagree under this share as often as chance would have it.
# That shows only where chance would have at least so many disagree.
MOST_DISAGREEMENT, LEAST_BY_CHANCE = 0.1, 20
# With fewer cells than this for each level, a level could lie in one cell, and so in one fold.
CELLS_PER_LEVEL = 4


class Repeats:
    """The rows that have weight, by cell, and within a cell by label."""

    def __init__(self, data: Data) -> None:
        self._data, self._rows = data, np.flatnonzero(data.weights)
        # Each row's cell, and its *kind*: the same for rows whose labels are equal too.
        self._cells = self._kinds = np.arange(len(self._rows))
        if data.is_sparse and data.schema.n_features > MOST_SPARSE_FEATURES:
            return
        prints = data.fingerprints()[self._rows]
        if np.mean(np.diff(np.sort(prints), prepend=0) == 0) >= LEAST_COPIED:
            self._cells = np.unique(prints, return_inverse=True)[1]
            kinds = self._cells * len(data.whole.classes) + data.classes[self._rows]
            self._kinds = np.unique(kinds, return_inverse=True)[1]

    def are_counts(self, n_folds: int) -> bool:
        """Whether each row tallies all the observations of its features and label.

        Then no two rows are alike, though features often repeat. Or they are a mere handful.
        """
        if not 1.5 < self._data.weights.max() <= LARGEST_COUNT:
            return False
        is_twinned = np.bincount(self._cells)[self._cells] > 1
        looks_tallied = is_twinned.mean() >= LEAST_TWINNED or len(self._rows) < 2 * n_folds
        return bool(looks_tallied and self._kinds.max() + 1 == len(self._rows))

    def shared_out(self, n_folds: int, rng: np.random.Generator) -> tuple[Data, Array]:
        """A table of counts as one such table for each fold, and the fold of each of their rows."""
        data = self._data
        counts = np.maximum(data.weights.round(), 1).astype(np.int64)
        # At random, since equal shares would repeat the training rows' noise in the held-out ones.
        drawn = rng.multinomial(counts, np.full(n_folds, 1 / n_folds))
        weights = drawn * (data.weights / counts)[:, None]
        rows, folds = np.nonzero(weights)
        return data.with_rows(rows, weights[rows, folds]), folds

    def without_copies(self) -> Data:
        """The data with each row's copies, as from oversampling, as one row of their total weight.

        In other folds, they would give the row away. Rows that are equal by chance stay apart.
        """
        data, rows, n = self._data, self._rows, len(self._rows)
        in_cell, of_kind = (np.bincount(each)[each] for each in (self._cells, self._kinds))
        is_copy = (in_cell > 1) & (in_cell <= min(MOST_COPIES, LEAST_COPIED * n))
        most_levels = max([MOST_BINS / CELLS_PER_LEVEL, *map(len, data.schema.levels)])
        if is_copy.mean() < LEAST_COPIED or self._cells.max() < CELLS_PER_LEVEL * most_levels:
            return data
        shares = np.bincount(data.classes[rows]) / n
        # How many of the copies have another label than a second row drawn from their cell.
        n_disagreeing = np.sum((in_cell - of_kind)[is_copy] / (in_cell[is_copy] - 1))
        by_chance = np.sum(1 - shares[data.classes[rows[is_copy]]])
        if by_chance < LEAST_BY_CHANCE or n_disagreeing >= MOST_DISAGREEMENT * by_chance:
            return data
        kinds = np.where(is_copy, self._kinds, n + np.arange(n))
        _, firsts, kinds = np.unique(kinds, return_index=True, return_inverse=True)
        order = firsts.argsort()
        return data.with_rows(rows[firsts[order]], np.bincount(kinds, data.weights[rows])[order])
