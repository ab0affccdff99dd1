"""Which level each number is, as a table for code that cannot call `Levels.find`."""

from __future__ import annotations

import numpy as np

from fastgnb._core.values import UNSEEN_CODE, short_decimal
from fastgnb._input import Levels
from fastgnb._types import Array

# The code of numbers that the model would answer with an error.
REFUSED = -2


def level_intervals(levels: Levels, numbers: Array) -> tuple[Array, Array]:
    """Edges, and the code of each interval (edges[i - 1], edges[i]], for levels at these numbers.

    A level may be two numbers: a short decimal, and its float32.
    """
    fractions = numbers[numbers % 1 != 0]
    with np.errstate(under="ignore"):
        shortened = list(map(short_decimal, fractions.tolist()))
        points = np.unique(np.concatenate([numbers, fractions.astype(np.float32), shortened]))
        edges = np.union1d(points, np.nextafter(points, -np.inf))
    asked = (int(point) if point.is_integer() else point for point in points.tolist())
    codes = np.full(len(edges) + 1, UNSEEN_CODE, np.int32)
    codes[np.searchsorted(edges, points)] = [code_or_refused(levels, each) for each in asked]
    is_needed = codes[:-1] != codes[1:]
    return edges[is_needed], codes[np.append(True, is_needed)]


def code_or_refused(levels: Levels, value: object) -> int:
    try:
        return levels.find(value)
    except ValueError:
        return REFUSED
