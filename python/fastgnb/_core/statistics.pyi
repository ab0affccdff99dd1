import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgnb._core.blocks import DenseBlock, Labels, SparseBlock
from fastgnb._core.scorer import Bins, Calibration, Scorer

class Counts:
    def __init__(self, n_levels: int, n_classes: int) -> None: ...
    @property
    def n_levels(self) -> int: ...
    @property
    def n_classes(self) -> int: ...
    @property
    def pairs(self) -> NDArray[np.float64]: ...
    def extend(self, n_levels: int) -> None: ...
    def summary(self) -> tuple[int, NDArray[np.float64]]: ...
    def total(self) -> float: ...

def count_rows(
    counts: list[Counts], codes: NDArray[np.int32] | None, labels: Labels, n_threads: int
) -> None: ...
def count_hits(predicted: NDArray[np.int32], labels: Labels) -> tuple[float, float]: ...

PLANES: tuple[str, ...]
WEIGHT: int
WEIGHT_LOW: int
MEAN: int
MEAN_LOW: int
VARIANCE: int

class Moments:
    def __init__(self, n_classes: int, n_features: int) -> None: ...
    @property
    def planes(self) -> NDArray[np.float64]: ...
    def scale(self, factor: float) -> None: ...
    def in_range(self) -> bool: ...

HARMLESS_WEIGHT: float
LEAST_UNBIASED_WEIGHT: float

class DecayRound:
    old_weight: float
    only_values: NDArray[np.float64]
    is_dead: NDArray[np.float64]
    def __init__(self, old_weight: float, only_values: ArrayLike, is_dead: ArrayLike) -> None: ...

class Statistics:
    n_rows: int
    is_float32: bool
    has_decayed: bool
    round: DecayRound | None
    needs_compaction: bool
    bins: Bins | None
    def __init__(
        self, n_classes: int, n_numeric: int, n_categorical: int, bins: Bins | None = None
    ) -> None: ...
    @property
    def class_weights(self) -> Counts: ...
    @property
    def moments(self) -> Moments: ...
    @property
    def counts(self) -> tuple[Counts, ...]: ...
    def take_history(self, other: Statistics) -> None: ...
    def total_weight(self) -> float: ...
    def add(
        self, other: Statistics, classes: NDArray[np.intp], levels: list[NDArray[np.intp]]
    ) -> None: ...
    def learn_numbers(
        self, numbers: DenseBlock | SparseBlock, labels: Labels, skip_gaps: bool, n_threads: int
    ) -> bool: ...
    def decay(self, factor: float, alpha: float) -> None: ...

class ScorerBuilder:
    def __init__(
        self,
        statistics: Statistics,
        priors: NDArray[np.float64] | None,
        calibration: Calibration | None,
        var_smoothing: float,
        smoothing: str,
        unbiased: bool,
        missing: str,
        alpha: float,
        gaussian_weights: NDArray[np.float64] | None = None,
        level_weights: NDArray[np.float64] | None = None,
        bounds: NDArray[np.float64] | None = None,
        is_proportional: bool = False,
        counts_rounding: bool = False,
    ) -> None: ...
    def build(self) -> Scorer: ...
