from collections.abc import Sequence
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastgnb._core.snapshot import Snapshot
from fastgnb._types import Array

# As a number, as a gap, as a level's value, and as a level's position.
READINGS: tuple[int, int, int, int]
MESSAGES: tuple[str, ...]

_Row: TypeAlias = Array | Sequence[float | None]
_Out = TypeVar("_Out", bound=NDArray[np.floating[Any]])

class RowScorer:
    _snapshot: Snapshot
    _plain_labels: Array | None
    def __new__(
        cls,
        snapshot: Snapshot,
        readings: list[tuple[int, ArrayLike, ArrayLike, ArrayLike, float]] | None,
        plain_labels: Array | None,
        integer_labels: Array | None,
        n_cpus: int,
    ) -> Self: ...
    def predict(self, x: _Row) -> Any: ...
    def predict_index(self, x: _Row) -> int: ...
    def predict_proba(self, x: _Row, out: _Out) -> _Out: ...
    def _encode_plain(self, row: object) -> NDArray[np.float64] | None: ...
    def _joined(self, numbers: Array, codes: Array) -> NDArray[np.float64]: ...

class RowError(ValueError): ...

def kind_of_dtype(dtype: DTypeLike) -> int: ...
