"""From a saved file to an estimator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fastgnb._estimators.gaussian import GaussianNB
from fastgnb._estimators.mixed import MixedNB
from fastgnb._state.state import State
from fastgnb._types import File


def load(path: File) -> Any:
    """Read a model that `save` wrote, in this or any earlier release. It runs no code from it.

    Parameters
    ----------
    path : str, path-like or binary file object
        The file. A file object is read to its end, and left open.

    Returns
    -------
    model : GaussianNB or MixedNB
        It predicts as the saved one did, and can go on learning.

    Raises
    ------
    ValueError
        If the file is damaged or of a newer format. The message has the cause.
    """
    return load_as(path, GaussianNB, MixedNB)


def load_as(path: File, gaussian: Callable[..., Any], mixed: Callable[..., Any]) -> Any:
    """Read a file into the estimator that one of two constructors makes of its parameters."""
    from fastgnb._storage import document

    def new_estimator(name: str, parameters: dict[str, Any]) -> tuple[Any, State]:
        estimator = (gaussian if name == "GaussianNB" else mixed)(**parameters)
        return estimator, estimator._state

    return document.load(path, new_estimator)
