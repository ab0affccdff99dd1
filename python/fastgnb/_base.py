"""The estimator protocol: parameters, repr and scikit-learn's hooks, without its base class."""

from __future__ import annotations

import inspect
from functools import lru_cache
from typing import Any, Self

from fastgnb import _sklearn
from fastgnb._state import State

MOST_REPR_CHARACTERS = 200


@lru_cache(maxsize=128)
def _defaults(cls: type) -> dict[str, Any]:
    """The parameters of a class's constructor, by name, with their defaults."""
    _, *parameters = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {p.name: p.default for p in sorted(named, key=lambda p: p.name)}


class Classifier:
    _estimator_type = "classifier"
    _state: State

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in __init__, which subclasses and unpickling may skip.
        self = super().__new__(cls)
        self._state = State()
        return self

    def _own_attributes(self) -> dict[str, Any]:
        """The instance's attributes, with those in a subclass's slots."""
        state: Any = object.__getstate__(self)
        return vars(self) | (state[1] if isinstance(state, tuple) else {})

    def _take_attributes(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters, by name."""
        params = {name: getattr(self, name) for name in _defaults(type(self))}  # type: ignore[arg-type]
        if deep:
            # A subclass may take other estimators as parameters.
            for name, value in list(params.items()):
                if hasattr(value, "get_params") and not isinstance(value, type):
                    params |= {f"{name}__{key}": v for key, v in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. They take effect at the next update, for all rows seen."""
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
        defaults = _defaults(type(self))  # type: ignore[arg-type]
        shown = []
        for name, value in self.get_params(deep=False).items():
            if (text := repr(value)) != repr(defaults.get(name)):
                cut = "..." if len(text) > MOST_REPR_CHARACTERS else ""
                shown.append(f"{name}={text[:MOST_REPR_CHARACTERS]}{cut}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        return _sklearn.html_repr(self)

    def __sklearn_clone__(self) -> Self:
        return _sklearn.cloned(self)

    def get_metadata_routing(self) -> Any:
        """The metadata that each method asks of scikit-learn's routers."""
        return _sklearn.metadata_request(self)

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Ask scikit-learn's routers for `fit`'s ``sample_weight``."""
        return _sklearn.set_request(self, "fit", requests)

    def set_partial_fit_request(self, **requests: bool | str | None) -> Self:
        """Ask scikit-learn's routers for `partial_fit`'s ``classes`` or ``sample_weight``."""
        return _sklearn.set_request(self, "partial_fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Ask scikit-learn's routers for `score`'s ``sample_weight``."""
        return _sklearn.set_request(self, "score", requests)
