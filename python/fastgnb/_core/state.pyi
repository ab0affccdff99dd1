from collections.abc import Callable
from typing import Any

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.statistics import ScorerBuilder
from fastgnb._model.model import Model
from fastgnb._model.settings import Settings
from fastgnb._types import Array

class Lock:
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

class Watch:
    copy: Array
    def __init__(self, array: Array) -> None: ...

class Edits:
    attributes: dict[str, Any]
    are_known: bool
    snapshot: Snapshot | None
    def assign(self, name: str, value: Any) -> None: ...
    def watch(self, array: Array) -> None: ...
    def keep_snapshot(self, snapshot: Snapshot, watches: tuple[Watch, ...]) -> None: ...
    def find_writes(self) -> None: ...
    def exist(self) -> bool: ...

class CheckedParameters:
    settings: Settings
    are_immutable: bool
    def __init__(self, estimator: object, given: dict[str, Any], settings: Settings) -> None: ...
    def are_those_of(self, estimator: object) -> bool: ...

class ReviewSchedule:
    reviewed_at: float
    warned: frozenset[object]
    def __init__(self, reviewed_at: float, warned: frozenset[object] = ...) -> None: ...
    def is_due(self, n_rows: float) -> bool: ...

class Learnt:
    model: Model
    builder: ScorerBuilder
    waiting: list[Model]
    def __init__(
        self, model: Model, builder: ScorerBuilder, waiting: list[Model] | None = None
    ) -> None: ...
    def snapshot(self) -> Snapshot: ...

class Current:
    lock: Lock
    learnt: Learnt | None
    edits: Edits
    reviews: ReviewSchedule
    def commit(
        self,
        learnt: Learnt,
        reviews: ReviewSchedule | None = None,
        *,
        change: Callable[[], object] | None = None,
    ) -> None: ...
    def ready_snapshot(self) -> Snapshot | None: ...

class Shortcuts:
    parameters: CheckedParameters | None
    def __init__(
        self,
        current: Current,
        max_threads: Callable[[], int],
        open_features: bool,
        declines_predictions: bool,
    ) -> None: ...
    def predict(self, X: Any, mode: int, /) -> Array | None: ...
    def predict_one(self, x: Any, mode: int, /) -> Any: ...
    def learn_one(self, estimator: object, x: Any, y: Any, w: Any, /) -> bool: ...
    def partial_fit(
        self, estimator: object, X: Any, y: Any, classes: Any, sample_weight: Any, /
    ) -> bool: ...
    def decay(self, estimator: object, factor: Any, /) -> bool: ...
