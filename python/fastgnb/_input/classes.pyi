from typing import Any

from fastgnb._types import Array

class Classes:
    array: Array
    labels: list[Any]
    positions: dict[Any, int]
    indices: Array
    plain_labels: Array
    def __init__(self, array: Array) -> None: ...
    def __len__(self) -> int: ...
    def find(self, labels: list[Any]) -> Array: ...
    def labels_from(self, plain: Array) -> Array: ...
