"""Reading a snapshot's level shares: explanations, importances and what is wrong with them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block, Levels
from fastgnb._model.categorical.part import sorted_positions
from fastgnb._model.part import BLUR, Advice, Effects
from fastgnb._types import Array

# A feature looks like an ID if it has so many levels, and a level for this share of the rows.
LIKE_AN_ID = (21, 0.9)
# At the start of a stream, most rows bring a new level of any large feature.
LIKE_AN_ID_SO_FAR = (100, 0.99)
# A class's shares are blurred by keeping this much of their difference from the overall ones.
# A weak two-level feature then gets the same importance as it would as a number.
CONTRAST = 1 / math.sqrt(1 + BLUR)


class Shares(NamedTuple):
    """One feature's sorted levels, and P(level | class) with a row for each class."""

    levels: list[Any]
    shares: Array


class CategoricalEstimates:
    """See `Estimates`. Only for a snapshot that has categorical features."""

    def __init__(self, snapshot: Snapshot) -> None:
        table = snapshot.scorer.level_costs
        assert table is not None
        self.features, self.levels = snapshot.schema.categorical, snapshot.schema.levels
        self.costs = np.split(table.costs, table.starts[1:-1])

    def _seen(self, i: int) -> Array:
        """The positions of a feature's levels that have weight."""
        # A level costs nothing if it is unseen, or if it is the only one, and then it is the first.
        seen = np.flatnonzero(self.costs[i].any(axis=1))
        return seen if len(seen) else np.arange(min(1, len(self.costs[i])))

    def of_feature(self, i: int) -> Shares:
        levels = self.levels[i].values
        order = sorted_positions(levels, self._seen(i))
        return Shares([levels[at] for at in order], np.exp(-self.costs[i][order].T))

    def explain(self, row: Block, pair: list[int]) -> Effects:
        assert row.codes is not None
        costs = np.full((2, len(self.costs)), np.nan)
        values = np.full(len(self.costs), None, object)
        for i, code in enumerate(row.codes[:, 0].tolist()):
            if 0 <= code < len(self.costs[i]) and (
                self.costs[i][code].any() or code in self._seen(i)
            ):
                costs[:, i], values[i] = self.costs[i][code, pair], self.levels[i].values[code]
        contributions = np.nan_to_num(costs[1] - costs[0])
        columns = {
            "contributions": contributions,
            "values": values,
            "shares": np.exp(-costs),
            "is_categorical": np.ones(len(values), bool),
        }
        return Effects(math.fsum(contributions), columns)

    def separation(self, classes: Array, priors: Array) -> Array:
        distances = np.zeros(len(self.costs))
        for i, costs in enumerate(self.costs):
            shares = np.exp(-costs[self._seen(i)][:, classes])
            # Measured from the likeliest class, equal classes give exact zeros.
            excess = shares - shares[:, priors.argmax(), None]
            excess -= (excess @ priors)[:, None]
            overall = (shares @ priors)[:, None]
            squares = (np.sqrt(overall + CONTRAST * excess) - np.sqrt(overall)) ** 2
            distances[i] = squares.sum(axis=0) @ priors / 2
        return distances

    def advice(self, n_rows: int, is_final: bool) -> Advice:
        least_levels, share = LIKE_AN_ID if is_final else LIKE_AN_ID_SO_FAR
        advice: Advice = {}
        for levels in self.levels:
            if message := Levels(levels.name).check_addition(levels):
                advice["case", levels.name] = message
            if len(levels) >= max(least_levels, share * n_rows):
                advice["id", levels.name] = (
                    f"Column {levels.name!r} has {len(levels):,} levels in {n_rows:,} rows, as an "
                    "ID or free text would. It says nothing about new rows and makes the model "
                    "look better on its training rows: drop it."
                )
        return advice
