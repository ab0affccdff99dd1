"""Reading SciPy's sparse arrays and matrices."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from fastgnb._core.blocks import SparseBlock, check_compressed
from fastgnb._input.columns import as_float64
from fastgnb._input.sources import ColumnType, InPlace, Source, one_block, type_of
from fastgnb._types import Array


class SparseMatrix(Source):
    """Always numbers, whatever its type. Absent entries are zeros."""

    def __init__(self, X: Any) -> None:
        if X.dtype.kind == "c":
            raise ValueError("Complex data not supported: X is complex.")
        self.names, self.shape, self._matrix = None, X.shape, X

    def columns(self) -> NoReturn:
        raise ValueError(
            "Sparse X works only if no feature is categorical. Labels and weights are never "
            "sparse. Pass a dense array."
        )

    def types(self) -> Sequence[ColumnType]:
        return [ColumnType.NUMBERS] * self.shape[1]

    def in_place(self) -> InPlace:
        is_float32 = type_of(self._matrix.dtype) is ColumnType.SINGLES
        return one_block(_as_block(_checked(self._matrix).tocsr()), is_float32)

    def as_row(self) -> Source:
        return SparseMatrix(self._matrix.reshape(1, -1))


def _checked(X: Any) -> Any:
    """SciPy's conversions trust the index arrays, so those are checked first."""
    sparse = sys.modules["scipy.sparse"]
    if X.format == "csc":
        _checked_indices(X, X.shape[1], X.shape[0])
    elif X.format == "bsr":
        _checked_indices(X, X.shape[0] // X.blocksize[0], X.shape[1] // X.blocksize[1])
    elif X.format == "coo":
        return sparse.coo_array((X.data, (X.row, X.col)), X.shape)
    elif X.format == "dia":
        return sparse.dia_array((X.data, X.offsets), X.shape)
    elif X.format == "lil" and (
        len(X.rows) != X.shape[0] or list(map(len, X.rows)) != list(map(len, X.data))
    ):
        raise ValueError("Malformed sparse matrix: its rows and data differ in length.")
    return X


def _checked_indices(X: Any, n_lines: int, n_indexed: int) -> tuple[Array, Array, bool]:
    """Private copies of the index arrays, and whether each line's indices ascend."""
    for index in (X.indptr, X.indices):
        if index.ndim != 1 or index.dtype.kind not in "iu":
            raise ValueError("Malformed sparse matrix: indptr and indices must be integer vectors.")
    if len(X.indptr) != n_lines + 1 or len(X.indices) != len(X.data):
        raise ValueError("Malformed sparse matrix: indptr, indices and data do not fit its shape.")
    starts, indices = X.indptr.astype(np.intp), X.indices.astype(np.intp)
    return starts, indices, check_compressed(starts, indices, n_indexed)


def _as_block(X: Any) -> SparseBlock:
    starts, columns, ascending = _checked_indices(X, *X.shape)
    if not ascending:
        # A new array, because SciPy may have cached that the old one is in order.
        X = sys.modules["scipy.sparse"].csr_array((X.data.copy(), columns, starts), X.shape)
        X.sum_duplicates()
        return _as_block(X)
    n_entries = starts[-1]
    values = as_float64(X.data[:n_entries])
    return SparseBlock(
        starts, columns[:n_entries], np.require(values, requirements=["C", "A"]), X.shape[1]
    )
