"""A report of the build and the kernels in use."""

from __future__ import annotations

import numpy as np

from fastgnb import _core
from fastgnb._threads import get_num_threads


def show_config() -> None:
    """Print the versions, the instruction set in use and the thread limit."""
    print(
        f"fastgnb: {_core.version}\n"
        f"numpy: {np.__version__}\n"
        f"target: {_core.target}\n"
        f"doubles per vector: {_core.lanes}\n"
        f"available targets: {', '.join(_core.available_targets)}\n"
        f"threads: {get_num_threads()}"
    )
