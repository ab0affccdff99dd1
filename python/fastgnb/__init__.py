"""Fast, accurate Gaussian naive Bayes: a drop-in for scikit-learn's GaussianNB."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from fastgnb._config import show_config
from fastgnb._estimator import GaussianNB, load
from fastgnb._threads import get_num_threads, set_num_threads

__all__ = [
    "Explanation",
    "GaussianNB",
    "get_num_threads",
    "load",
    "plot",
    "set_num_threads",
    "show_config",
]

if TYPE_CHECKING:
    from fastgnb import plot
    from fastgnb._explain import Explanation

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """Import on first use what most programs never need."""
        if name == "plot":
            return import_module("fastgnb.plot")
        if name == "Explanation":
            return import_module("fastgnb._explain").Explanation
        if name == "__version__":
            return import_module("fastgnb._core").version
        raise AttributeError(f"module 'fastgnb' has no attribute {name!r}")
