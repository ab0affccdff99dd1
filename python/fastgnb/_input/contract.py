"""What the input layer is told, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from fastgnb._core.blocks import DenseBlock, SparseBlock
from fastgnb._core.rows import Schema
from fastgnb._types import Array


class Rules(NamedTuple):
    """How to read X."""

    estimator: str = "GaussianNB"  # for messages
    learning: bool = False
    mixed: bool = False  # features have kinds, and columns go by name in any order
    categorical_features: tuple[str | int, ...] | None = None
    open_features: bool = False  # a row's unknown names are new features, or ignored in predicting


class Block(NamedTuple):
    """Some consecutive rows, in the form that the kernels read."""

    first_row: int
    numbers: DenseBlock | SparseBlock  # `schema.n_numeric` columns, which may be none
    # int32, of shape (len(schema.levels), n_rows). A gap is -1, and an unseen level past the last.
    codes: Array | None

    def has_missing_level(self) -> bool:
        return self.codes is not None and bool(self.codes.min() < 0)


class Table(NamedTuple):
    """X, as far as its shape and types tell. Its values are read by `blocks`, which runs once.

    In learning, the schema's levels are new, and fill as the blocks are read.
    """

    schema: Schema
    n_rows: int | None  # None for a stream
    is_float32: bool
    blocks: Callable[[], Iterable[Block]]
