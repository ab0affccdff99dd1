import numpy as np
from numpy.typing import NDArray

from fastgnb._core.blocks import DenseBlock, SparseBlock
from fastgnb._core.scorer import Calibration, Scorer

class Counts:
    def __init__(self, n_levels: int, n_classes: int) -> None: ...
    @property
    def n_levels(self) -> int: ...
    @property
    def n_classes(self) -> int: ...
    @property
    def pairs(self) -> NDArray[np.float64]: ...
    def extend(self, n_levels: int) -> None: ...
    def scale(self, factor: float) -> None: ...
    def total(self) -> float: ...
    def add(self, part: Counts, levels: NDArray[np.intp], classes: NDArray[np.intp]) -> None: ...

def count_rows(
    counts: list[Counts],
    codes: NDArray[np.int32] | None,
    labels: NDArray[np.int32],
    classes: NDArray[np.intp],
    weights: NDArray[np.float64] | None,
    n_threads: int,
) -> None: ...
def count_hits(
    predicted: NDArray[np.int32],
    codes: NDArray[np.int32],
    classes: NDArray[np.intp],
    weights: NDArray[np.float64] | None,
) -> tuple[float, float]: ...

PLANES: tuple[str, ...]

class Moments:
    def __init__(self, n_classes: int, n_features: int) -> None: ...
    @property
    def planes(self) -> NDArray[np.float64]: ...
    def scale(self, factor: float) -> None: ...
    def in_range(self) -> bool: ...
    def add(self, part: Moments, positions: NDArray[np.intp]) -> None: ...
    def learn(
        self,
        block: DenseBlock,
        codes: NDArray[np.int32],
        classes: NDArray[np.intp],
        weights: NDArray[np.float64] | None,
        skip_gaps: bool,
        n_threads: int,
    ) -> bool: ...
    def learn_sparse(
        self,
        block: SparseBlock,
        rows: NDArray[np.intp],
        class_starts: NDArray[np.intp],
        weights: NDArray[np.float64] | None,
        n_threads: int,
    ) -> bool: ...

REFERENCES: dict[str, int]
HARMLESS_WEIGHT: float
LEAST_UNBIASED_WEIGHT: float

class Statistics:
    def __init__(
        self,
        *,
        class_weights: Counts,
        priors: NDArray[np.float64] | None,
        calibration: Calibration | None,
        moments: Moments,
        var_smoothing: float,
        reference: int,
        unbiased: bool,
        has_decayed: bool,
        skip_gaps: bool,
        counts: tuple[Counts, ...],
        alpha: float,
    ) -> None: ...
    def scale(self, factor: float) -> None: ...
    def apply_decay(self) -> None: ...
    def scorer(self) -> Scorer: ...
