from collections.abc import Sequence
from typing import Any, TypeVar, final

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastgnb._core.scorer import Calibration, Scorer
from fastgnb._types import Array

# As a number, as a gap, as a level's value, and as a level's position.
READINGS: tuple[int, int, int, int]
MESSAGES: tuple[str, ...]

@final
class RowScorer:
    def __init__(
        self,
        scorer: Scorer,
        readings: list[tuple[int, ArrayLike, ArrayLike]] | None,
        labels: Sequence[int] | None,
        n_cpus: int,
    ) -> None: ...

def kind_of_dtype(dtype: DTypeLike) -> int: ...
def with_added_bias(calibration: Calibration, shifts: ArrayLike) -> Calibration: ...

class RowError(ValueError): ...

_Out = TypeVar("_Out", bound=NDArray[np.floating[Any]])

@final
class Predictor:
    def predict(self, x: Array | Sequence[float | None]) -> Any: ...
    def predict_index(self, x: Array | Sequence[float | None]) -> int: ...
    def predict_proba(self, x: Array | Sequence[float | None], out: _Out) -> _Out: ...
    @property
    def classes_(self) -> Array: ...
    @property
    def n_features_in_(self) -> int: ...
    @property
    def feature_names_in_(self) -> Array: ...
    @property
    def categories_(self) -> list[Array]: ...
