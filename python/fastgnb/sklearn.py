"""The estimators as true scikit-learn estimators, for tools that go by the class.

They learn, predict and save as the plain ones do, and as fast. Importing them imports
scikit-learn, which takes about a second.
"""

from __future__ import annotations

from functools import partial, wraps
from typing import TYPE_CHECKING, Any

try:
    from sklearn import naive_bayes
    from sklearn.base import BaseEstimator, ClassifierMixin
except ImportError as error:
    raise ImportError("This needs scikit-learn: install fastgnb's 'sklearn' extra.") from error

from fastgnb._estimators import gaussian, mixed, tuned
from fastgnb._estimators.load import load_as
from fastgnb._estimators.protocol import Classifier
from fastgnb._interop.mlflow import Autologged
from fastgnb._types import File

__all__ = ["GaussianNB", "MixedNB", "TunedNB", "load", "register_onnx"]


def _docstring_of(plain: type) -> str:
    return (plain.__doc__ or "").replace("from fastgnb import", "from fastgnb.sklearn import")


class _Convertible:
    """The hooks that skl2onnx looks for."""

    def onnx_parser(self) -> Any:
        """Give skl2onnx one of its hooks.

        Returns
        -------
        hook : callable
            The function that declares the graph's outputs.
        """
        from fastgnb._interop import onnx

        onnx.register(type(self))
        return partial(onnx.declare_outputs, self)

    def onnx_shape_calculator(self) -> Any:
        """Give skl2onnx one of its hooks.

        Returns
        -------
        hook : callable
            The function that checks the graph's input.
        """
        from fastgnb._interop import onnx

        return onnx.check_input

    def onnx_converter(self) -> Any:
        """Give skl2onnx one of its hooks.

        Returns
        -------
        hook : callable
            The function that writes the graph.
        """
        from fastgnb._interop import onnx

        return onnx.convert


class _SklearnProtocol(ClassifierMixin, BaseEstimator, Classifier):
    """Puts scikit-learn's own protocol before the plain classes' light one."""

    _is_sklearn_class = True


class GaussianNB(
    Autologged, _Convertible, gaussian.GaussianNB, naive_bayes.GaussianNB, _SklearnProtocol
):
    __doc__ = _docstring_of(gaussian.GaussianNB)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


class MixedNB(Autologged, _Convertible, mixed.MixedNB, _SklearnProtocol):
    __doc__ = _docstring_of(mixed.MixedNB)


class TunedNB(Autologged, _Convertible, tuned.TunedNB, _SklearnProtocol):
    __doc__ = _docstring_of(tuned.TunedNB)
    _default_estimator = GaussianNB

    if not TYPE_CHECKING:

        @wraps(tuned.TunedNB.fit)
        def fit(self, X, y, sample_weight=None, groups=None):
            return self._fit_and_log(X, y, sample_weight, groups=groups)


def register_onnx() -> None:
    """Let skl2onnx convert these classes inside ensembles, such as ``VotingClassifier``.

    It does not ask an ensemble's members for their hooks. A model alone, in a pipeline or in a
    search converts without this call.

    Examples
    --------
    >>> import fastgnb.sklearn
    >>> fastgnb.sklearn.register_onnx()  # doctest: +SKIP
    """
    from fastgnb._interop import onnx

    for cls in (GaussianNB, MixedNB, TunedNB):
        onnx.register(cls)


def load(path: File) -> GaussianNB | MixedNB:
    """Read a model that `save` wrote, as `fastgnb.load` does, into a class of this module.

    Parameters
    ----------
    path : str, path-like or binary file object
        The file, saved from any of fastgnb's classes.

    Returns
    -------
    model : GaussianNB or MixedNB
        It predicts as the saved one did, and can go on learning.
    """
    return load_as(path, GaussianNB, MixedNB)
