"""From a saved file to an estimator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from fastgnb._estimators.gaussian import GaussianNB
from fastgnb._estimators.mixed import MixedNB
from fastgnb._state.state import State
from fastgnb._storage import document
from fastgnb._types import File

Gaussian = TypeVar("Gaussian", bound=GaussianNB)
Mixed = TypeVar("Mixed", bound=MixedNB)


def load(path: File) -> GaussianNB | MixedNB:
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


def load_as(
    path: File, gaussian: Callable[..., Gaussian], mixed: Callable[..., Mixed]
) -> Gaussian | Mixed:
    """Read a file into the estimator that one of two constructors makes of its parameters."""

    def new_estimator(name: str, parameters: dict[str, Any]) -> tuple[Gaussian | Mixed, State]:
        estimator = gaussian(**parameters) if name == "GaussianNB" else mixed(**parameters)
        return estimator, estimator._state

    return document.load(path, new_estimator)
