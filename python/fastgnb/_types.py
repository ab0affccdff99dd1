"""Type aliases."""

from __future__ import annotations

import os
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Path: TypeAlias = "str | os.PathLike[str]"
