"""Rows that are not one independent observation each: tables of counts, and copies of rows.

Both show in the rows with equal features, which form a *cell*. The weights alone cannot tell, as
amounts and class weights are often whole numbers too.
"""

from __future__ import annotations

import numpy as np

from fastgnb._tuning.data import Data
from fastgnb._tuning.edges import MOST_BINS
from fastgnb._types import Array

# Sparse data of more features would have to be made dense to find its cells.
MOST_SPARSE_FEATURES = 500
# In a table of counts, at least this share of the rows have a twin in their cell. Its labels are
# at most this share as uneven as chance would make them.
LEAST_TWINNED, MOST_UNEVENNESS = 1 / 3, 1 / 3
# A weight between these may count several observations. Past the second, a float cannot count.
LEAST_TALLY, LARGEST_COUNT = 1.5, 2**53
# The weights of a table of over so many rows must be whole, or else they are amounts.
FEW_ROWS, WHOLE_TOLERANCE = 20, 0.05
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
        """Whether each row tallies the observations of its features and label."""
        weights, n_rows = self._data.weights[self._rows], len(self._rows)
        if not LEAST_TALLY < weights.max() <= LARGEST_COUNT:
            return False
        # So few rows show no pattern, and would teach nothing if they stayed whole.
        is_list_of_levels = self._data.schema.n_numeric == 0 and weights.min() > LEAST_TALLY
        if n_rows < n_folds or (n_rows <= FEW_ROWS and is_list_of_levels):
            return True
        are_whole = np.abs(weights - weights.round()).max() <= WHOLE_TOLERANCE
        return bool((are_whole or n_rows <= FEW_ROWS) and self._has_even_cells())

    def _has_even_cells(self) -> bool:
        """Whether features repeat, with each label about equally often.

        A table lists each label once for each cell, or some more times if a column was left out.
        Among rows of one observation each, the labels fall as chance has it.
        """
        sizes, n_classes = np.bincount(self._cells), len(self._data.whole.classes)
        if np.mean(sizes[self._cells] > 1) < LEAST_TWINNED:
            return False
        # The sum of each label's rows in each cell, squared: as it is, at least, and by chance.
        squares = np.square(np.bincount(self._kinds)).sum()
        each, spare = np.divmod(sizes, n_classes)
        least = np.sum(n_classes * each**2 + spare * (2 * each + 1))
        by_chance = np.sum(sizes + sizes * (sizes - 1) / n_classes)
        return bool(squares - least <= MOST_UNEVENNESS * (by_chance - least))

    def shared_out(self, n_folds: int, rng: np.random.Generator) -> tuple[Data, Array, Array]:
        """A table of counts as one such table for each fold.

        Also the fold of each of their rows, and the weight of one observation in each class.
        """
        data = self._data
        counts = np.maximum(data.weights.round(), data.weights > 0).astype(np.int64)
        # Many counts with a common factor were multiplied by it, as by a class's weight.
        units = np.zeros(len(data.whole.classes), np.int64)
        np.gcd.at(units, data.classes, counts)
        units[np.bincount(data.classes[self._rows], minlength=len(units)) <= FEW_ROWS] = 1
        counts = np.maximum(counts // units[data.classes], 1)
        # At random, since equal shares would repeat the training rows' noise in the held-out ones.
        drawn = rng.multinomial(counts, np.full(n_folds, 1 / n_folds))
        weights = drawn * (data.weights / counts)[:, None]
        rows, folds = np.nonzero(weights)
        return data.with_rows(rows, weights[rows, folds]), folds, units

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
