"""Numbering the text of a polars or pyarrow column without making an object of each row."""

from __future__ import annotations

import re
import sys
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core import factorize
from fastgnb._types import Array

_POLARS_TEXT = re.compile("String|Categorical|Enum")
_ARROW_TEXT = re.compile("(dictionary<values=)?(large_)?string")


class Numbered(NamedTuple):
    """Row i holds `examples[codes[i]]`."""

    examples: Array
    codes: Array


def number_text(column: Any, limit: int) -> Numbered | None:
    """None for any other column. Past `limit` distinct values, the codes are undefined."""
    if hasattr(column, "to_physical") and _POLARS_TEXT.match(str(column.dtype)):
        numbers = column.cast(sys.modules["polars"].Categorical).to_physical()
        rows, codes = factorize(np.asarray(numbers), limit)
        return Numbered(np.asarray(column[rows]), codes)
    if hasattr(column, "dictionary_encode") and _ARROW_TEXT.match(str(column.type)):
        arrow = sys.modules["pyarrow"]
        # Each chunk has its own dictionary, and all together may need wider indices.
        chunks = column.dictionary_encode().cast(arrow.dictionary(arrow.int32(), "large_string"))
        whole = chunks.combine_chunks() if hasattr(chunks, "combine_chunks") else chunks
        rows, codes = factorize(np.asarray(whole.indices), limit)
        return Numbered(np.array([column[row].as_py() for row in rows.tolist()], object), codes)
    return None
