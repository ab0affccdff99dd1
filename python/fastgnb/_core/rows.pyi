from collections.abc import Iterable
from typing import Any

import numpy as np

from fastgnb._core.values import Levels
from fastgnb._types import Array

class IndexField(str): ...

def as_dict(row: object, wanted: tuple[Any, ...] | None = None) -> dict[Any, Any] | None: ...
def field_names(dtype: np.dtype[Any]) -> tuple[str, ...]: ...
def has_records(rows: Iterable[object]) -> bool: ...
def values_by_name(
    rows: list[dict[Any, Any]], names: tuple[Any, ...]
) -> tuple[Array, int | None]: ...

NUMBER: int
LEVEL: int
UNDECIDED: int

class Schema:
    n_features: int
    n_numeric: int
    names: tuple[Any, ...] | None
    name_positions: dict[Any, int] | None
    has_text_names: bool
    kinds: tuple[int, ...] | None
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
    def numeric(self) -> Array: ...
    @property
    def categorical(self) -> Array: ...
    def without_names(self) -> Schema: ...
    def name_of(self, j: int) -> Any: ...
