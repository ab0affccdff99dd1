from collections.abc import Iterable
from typing import Any

from fastgnb._core.values import Levels
from fastgnb._types import Array

def names_in(row: object) -> tuple[Any, ...] | None: ...
def has_records(rows: Iterable[object]) -> bool: ...

LEAST_UNSEEN_ROWS: int
NUMBER: int
LEVEL: int
UNDECIDED: int

class Schema:
    n_features: int
    n_numeric: int
    names: tuple[Any, ...] | None
    name_positions: dict[Any, int] | None
    has_text_names: bool
    is_mixed: bool
    levels: tuple[Levels, ...]
    has_only_numbers: bool
    def __init__(
        self,
        n_features: int,
        names: tuple[Any, ...] | None = None,
        kinds: tuple[int, ...] | None = None,
        levels: tuple[Levels, ...] = (),
    ) -> None: ...
    @property
    def kinds(self) -> tuple[int, ...]: ...
    @property
    def numeric(self) -> Array: ...
    @property
    def categorical(self) -> Array: ...
    def objects_in(self, rows: Iterable[object]) -> tuple[Array, int | None, int | None]: ...
    def without_names(self) -> Schema: ...
    def with_levels(self, levels: tuple[Levels, ...]) -> Schema: ...
    def name_of(self, j: int) -> Any: ...
