"""scikit-learn's estimator protocol, without its base class, which is slow to import.

The hooks import scikit-learn only when it calls them, and by public names only.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import lru_cache
from types import MethodType
from typing import Any, Self, TypeVar

Estimator = TypeVar("Estimator")

ROUTED_METHODS = ("fit", "partial_fit", "score")
# The instance attribute that holds the metadata requests, as plain dicts.
REQUESTS = "_metadata_requests"
MOST_REPR_CHARACTERS = 200


@lru_cache(maxsize=128)
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    """The parameters of a constructor, by name, with their defaults."""
    _, *parameters = inspect.signature(constructor).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {p.name: p.default for p in sorted(named, key=lambda p: p.name)}


def _metadata_names(estimator: object, method: str) -> list[str]:
    if not hasattr(estimator, method):
        return []
    parameters = list(inspect.signature(getattr(estimator, method)).parameters.values())[2:]
    return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def metadata_request(estimator: object, requests: dict[str, Any] | None = None) -> Any:
    from sklearn.utils.metadata_routing import MetadataRequest

    requests = getattr(estimator, REQUESTS, {}) if requests is None else requests
    request = MetadataRequest(owner=type(estimator).__name__)
    for method in ROUTED_METHODS:
        for name in _metadata_names(estimator, method):
            alias = requests.get(method, {}).get(name)
            getattr(request, method).add_request(param=name, alias=alias)
    return request


class RequestSetter:
    """The method `set_{method}_request`.

    It hides from subclasses of scikit-learn's classes, which only then make their own.
    """

    def __init__(self, method: str) -> None:
        self.method, self.function = method, _request_function(method)

    def __get__(self, estimator: Classifier | None, owner: type[Classifier]) -> Callable[..., Any]:
        if owner._is_sklearn_class:
            raise AttributeError(f"{owner.__name__} has no attribute 'set_{self.method}_request'")
        return self.function if estimator is None else MethodType(self.function, estimator)


def _request_function(method: str) -> Callable[..., Any]:
    def set_request(self: Estimator, **aliases: bool | str | None) -> Estimator:
        from sklearn import get_config
        from sklearn.utils.metadata_routing import UNCHANGED

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This method is only available when metadata routing is enabled. "
                "Call sklearn.set_config(enable_metadata_routing=True)."
            )
        if unexpected := aliases.keys() - _metadata_names(self, method):
            raise TypeError(f"Unexpected args: {sorted(unexpected)} in {method}.")
        old = getattr(self, REQUESTS, {})
        changes = {name: alias for name, alias in aliases.items() if alias is not UNCHANGED}
        requests = old | {method: old.get(method, {}) | changes}
        metadata_request(self, requests)  # refuses bad aliases
        setattr(self, REQUESTS, requests)
        return self

    set_request.__name__ = set_request.__qualname__ = f"set_{method}_request"
    set_request.__doc__ = f"""Ask scikit-learn's routers to pass metadata on to `{method}`.

        Parameters
        ----------
        **aliases : bool, str or None
            For each argument, such as ``sample_weight``: whether it is wanted, or its name there.

        Returns
        -------
        self : object
            The estimator.
        """
    return set_request


class Classifier:
    """`fastgnb.sklearn` and `fastgnb.river` put their libraries' own base classes before this."""

    _estimator_type = "classifier"
    _is_sklearn_class = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the constructor's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add those of inner estimators, as ``estimator__name``.

        Returns
        -------
        params : dict
            The values by name.
        """
        params = {name: getattr(self, name) for name in _defaults(type(self).__init__)}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{key}": v for key, v in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. They take effect at the next update, for all rows seen.

        Parameters
        ----------
        **params : dict
            The values by name. ``estimator__name`` sets one of an inner estimator.

        Returns
        -------
        self : object
            The estimator.
        """
        valid = list(self.get_params(deep=False))
        for key in params:
            if key.partition("__")[0] not in valid:
                raise ValueError(
                    f"Invalid parameter {key!r} for estimator {self!r}. "
                    f"Valid parameters are: {valid!r}."
                )
        for key in sorted(params):
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        defaults, shown = _defaults(type(self).__init__), []
        for name, value in self.get_params(deep=False).items():
            if (text := repr(value)) != repr(defaults.get(name)):
                cut = "..." if len(text) > MOST_REPR_CHARACTERS else ""
                shown.append(f"{name}={text[:MOST_REPR_CHARACTERS]}{cut}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        """scikit-learn's diagram if the program uses scikit-learn, and otherwise plain text."""
        import html

        if sys.modules.get("sklearn") is not None:
            from sklearn import get_config
            from sklearn.utils import estimator_html_repr

            if get_config()["display"] == "diagram":
                return str(estimator_html_repr(self))
        return f"<pre>{html.escape(repr(self))}</pre>"

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import BaseEstimator

        twin: Self = BaseEstimator.__sklearn_clone__(self)
        if hasattr(self, REQUESTS):
            setattr(twin, REQUESTS, getattr(self, REQUESTS))
        return twin

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
        )

    def get_metadata_routing(self) -> Any:
        """Give the metadata that each method asks of scikit-learn's routers.

        Returns
        -------
        request : sklearn.utils.metadata_routing.MetadataRequest
            As set by `set_fit_request` and its like.
        """
        return metadata_request(self)

    set_fit_request = RequestSetter("fit")
    set_score_request = RequestSetter("score")
