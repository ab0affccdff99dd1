from fastgnb._core.scorer import Scorer
from fastgnb._input import Classes, Schema
from fastgnb._model.settings import Settings

class Snapshot:
    scorer: Scorer
    classes: Classes
    schema: Schema
    settings: Settings
    is_float32: bool
    gap_advice: str | None
    def __init__(
        self,
        scorer: Scorer,
        classes: Classes,
        schema: Schema,
        settings: Settings,
        is_float32: bool,
        gap_advice: str | None = None,
    ) -> None: ...
    def with_scorer(self, scorer: Scorer) -> Snapshot: ...
    def replace(
        self, *, schema: Schema | None = None, gap_advice: str | None = None
    ) -> Snapshot: ...
