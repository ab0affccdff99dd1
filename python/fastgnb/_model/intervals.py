"""Which level each number is, as a table for code that cannot call `Levels.find`."""

from __future__ import annotations

import numpy as np

from fastgnb._core.values import UNSEEN_CODE
from fastgnb._input import Levels
from fastgnb._types import Array

# The code of numbers that the model would answer with an error.
REFUSED = -2


def level_intervals(levels: Levels, numbers: Array) -> tuple[Array, Array]:
    """Edges, and the code of each interval (edges[i - 1], edges[i]], for levels at these numbers.

    A level is more than one number, since a float and its float32 are the same level.
    """
    with np.errstate(over="ignore", under="ignore"):
        singles = numbers[numbers % 1 != 0].astype(np.float32)
        points = np.concatenate([numbers, singles])
        halfway = [
            (singles.astype(np.float64) + np.nextafter(singles, np.float32(side))) / 2
            for side in (-np.inf, np.inf)
        ]
        edges = np.unique(np.concatenate([points, np.nextafter(points, -np.inf), *halfway]))
        # The model is asked about each interval's first number, if that is near a level.
        firsts = np.nextafter(edges, np.inf)
        is_near = np.isin(firsts, points) | np.isin(firsts.astype(np.float32), singles)
    asked = (int(first) if first.is_integer() else float(first) for first in firsts[is_near])
    codes = np.full(len(edges) + 1, UNSEEN_CODE, np.int32)
    codes[1:][is_near] = np.fromiter((code_or_refused(levels, each) for each in asked), np.int32)
    is_needed = codes[:-1] != codes[1:]
    return edges[is_needed], codes[np.append(True, is_needed)]


def code_or_refused(levels: Levels, value: object) -> int:
    try:
        return levels.find(value)
    except ValueError:
        return REFUSED
