from collections.abc import Callable, Mapping
from typing import Any

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import ScorerBuilder
from fastgnb._model.model import Model
from fastgnb._model.settings import Settings
from fastgnb._types import Array

class Watch:
    array: Array
    copy: Array
    def __init__(self, array: Array) -> None: ...
    def is_unchanged(self) -> bool: ...
    def is_abandoned(self) -> bool: ...

class Parameters:
    settings: Settings
    are_immutable: bool
    def __init__(self, estimator: object, given: dict[str, Any], settings: Settings) -> None: ...
    def are_those_of(self, estimator: object) -> bool: ...

class CurrentModel:
    model: Model | None
    builder: ScorerBuilder | None
    waiting: list[Model]
    next_review: float
    warned: frozenset[object]
    attributes: dict[str, Any]
    is_assigned: bool
    assigned_under: Mapping[str, Any] | None
    published: Snapshot | None
    watches: tuple[Watch, ...]
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...
    def commit(
        self,
        model: Model,
        builder: ScorerBuilder,
        step: Callable[[], object] | None = None,
        snapshot: Snapshot | None = None,
        warned: frozenset[object] | None = None,
        next_review: float | None = None,
    ) -> None: ...
    def publish(self, snapshot: Snapshot | None, watches: tuple[Watch, ...]) -> None: ...
    def has_edits(self) -> bool: ...
    def unedited_snapshot(self) -> Snapshot: ...
    def ready_snapshot(self) -> Snapshot | None: ...

class Shortcuts(CurrentModel):
    parameters: Parameters | None
    estimator: str
    open_features: bool
    def __init__(
        self, estimator: str, open_features: bool = False, declines_predictions: bool = False
    ) -> None: ...
    def predict(self, X: Any, mode: int, /) -> Array | None: ...
    def predict_one(self, x: Any, mode: int, /) -> Any: ...
    def learn_one(self, estimator: object, x: Any, y: Any, w: Any, /) -> bool: ...
    def partial_fit(
        self, estimator: object, X: Any, y: Any, classes: Any, sample_weight: Any, /
    ) -> bool: ...
    def decay(self, estimator: object, factor: Any, /) -> bool: ...
