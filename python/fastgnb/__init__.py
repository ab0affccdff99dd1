"""Fast, accurate naive Bayes: a drop-in for scikit-learn's GaussianNB, and more."""

from __future__ import annotations

import os
import threading
from importlib import import_module
from typing import TYPE_CHECKING

from fastgnb._estimators.gaussian import GaussianNB
from fastgnb._threads import get_num_threads, set_num_threads

__all__ = [
    "Explanation",
    "GaussianNB",
    "MixedNB",
    "Predictor",
    "TunedNB",
    "get_include",
    "get_num_threads",
    "load",
    "plot",
    "set_num_threads",
    "show_config",
]

# What most programs never need is imported on first use: by name, its module and its name there.
_LAZY = {
    "Explanation": ("_inspect.explanation", "Explanation"),
    "MixedNB": ("_estimators.mixed", "MixedNB"),
    "TunedNB": ("_estimators.tuned", "TunedNB"),
    "Predictor": ("_estimators.predictor", "Predictor"),
    "__version__": ("_core.dispatch", "version"),
    "get_include": ("_config", "get_include"),
    "load": ("_estimators.load", "load"),
    "show_config": ("_config", "show_config"),
    "plot": ("plot", None),
    "river": ("river", None),
    "sklearn": ("sklearn", None),
}


def _finish_imports() -> None:
    """A child would wait for ever for a module that another thread was importing at the fork."""
    if threading.active_count() > 1:
        paths = {path for path, _ in _LAZY.values()} - {"river", "sklearn"}
        for path in [*paths, "_inspect.tuned_view"]:  # `plot` brings the rest of _inspect
            import_module(f"fastgnb.{path}")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_imports)

if TYPE_CHECKING:
    from fastgnb import plot
    from fastgnb import river as river
    from fastgnb import sklearn as sklearn
    from fastgnb._config import get_include, show_config
    from fastgnb._estimators.load import load
    from fastgnb._estimators.mixed import MixedNB
    from fastgnb._estimators.predictor import Predictor
    from fastgnb._estimators.tuned import TunedNB
    from fastgnb._inspect.explanation import Explanation

    __version__: str
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'fastgnb' has no attribute {name!r}")
        path, member = _LAZY[name]
        module = import_module(f"fastgnb.{path}")
        globals()[name] = getattr(module, member) if member else module
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
