from collections.abc import Collection
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgnb._core.blocks import DenseBlock, SparseBlock

class Priors:
    def __init__(self, counts: ArrayLike, priors: ArrayLike) -> None: ...
    @property
    def count(self) -> NDArray[np.float64]: ...
    @property
    def prior(self) -> NDArray[np.float64]: ...

class Densities:
    def __init__(self, n_classes: int, n_features: int) -> None: ...
    @property
    def mean(self) -> NDArray[np.float64]: ...
    @property
    def variance(self) -> NDArray[np.float64]: ...
    @property
    def epsilon(self) -> NDArray[np.float64]: ...
    def is_any_under(self, share: float) -> bool: ...
    @property
    def overall_mean(self) -> NDArray[np.float64]: ...
    @property
    def overall_variance(self) -> NDArray[np.float64]: ...

class Bins:
    features: NDArray[np.intp]
    edges: tuple[tuple[float, ...], ...]
    cuts: tuple[NDArray[np.float64], ...]
    def __init__(
        self,
        features: ArrayLike,
        edges: Collection[tuple[float, ...]],
        cuts: ArrayLike | None = None,
    ) -> None: ...
    def codes(self, block: DenseBlock, start: int, stop: int) -> NDArray[np.int32]: ...

class LevelCosts:
    bins: Bins | None
    def __init__(
        self, starts: ArrayLike, costs: NDArray[np.float64], bins: Bins | None = None
    ) -> None: ...
    @property
    def shares(self) -> NDArray[np.float64]: ...
    @property
    def starts(self) -> NDArray[np.intp]: ...
    @property
    def costs(self) -> NDArray[np.float64]: ...

class Calibration:
    scale: float | None
    power: float | None
    bias: NDArray[np.float64]
    def __init__(self, scale: float | None, power: float | None, bias: ArrayLike) -> None: ...

# Labels, probabilities, log probabilities, joint log probabilities, and log P(x).
MODES: tuple[int, int, int, int, int]

@final
class Scorer:
    def __init__(
        self,
        priors: Priors,
        densities: Densities,
        level_costs: LevelCosts | None,
        calibration: Calibration | None,
        skip_gaps: bool,
        gaussian_weights: NDArray[np.float64] | None = None,
        bounds: NDArray[np.float64] | None = None,
    ) -> None: ...
    @property
    def bounds(self) -> NDArray[np.float64] | None: ...
    @property
    def gaussian_weights(self) -> NDArray[np.float64] | None: ...
    @property
    def priors(self) -> Priors: ...
    @property
    def densities(self) -> Densities: ...
    @property
    def level_costs(self) -> LevelCosts | None: ...
    @property
    def calibration(self) -> Calibration | None: ...
    @property
    def skip_gaps(self) -> bool: ...
    @property
    def is_usable(self) -> bool: ...
    def new_output(
        self, n_rows: int, mode: int, is_float32: bool, labels: NDArray[Any]
    ) -> NDArray[Any]: ...
    def predict(
        self,
        numbers: DenseBlock | SparseBlock,
        codes: NDArray[np.int32] | None,
        mode: int,
        out: NDArray[Any],
        labels: NDArray[Any],
        n_threads: int,
    ) -> bool: ...
    def excesses(
        self, numbers: DenseBlock, a: NDArray[np.intp], b: NDArray[np.intp], n_threads: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
