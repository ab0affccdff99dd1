"""What both naive Bayes estimators hold: a state, fitted attributes, and ways to store them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, overload

from fastgnb._core.snapshot import Snapshot
from fastgnb._core.state import Shortcuts
from fastgnb._estimators import overrides
from fastgnb._model.estimates import usable
from fastgnb._types import Array, File

Value = TypeVar("Value")

STALE_ADVICE = (
    "The model still follows the value that `missing` had at its last update. "
    "Call fit or partial_fit, and the new value takes effect."
)


class Fitted(Generic[Value]):
    """A fitted attribute. If editable, assigning to it or writing into it changes the model."""

    def __init__(self, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, estimator: None, owner: type) -> Self: ...
    @overload
    def __get__(self, estimator: ModelHolder, owner: type) -> Value: ...
    def __get__(self, estimator: ModelHolder | None, owner: type) -> Any:
        if estimator is None:
            return self
        value = estimator._state.get(self.name, estimator._is_editable)
        if value is None:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        return value

    def __set__(self, estimator: ModelHolder, value: Any) -> None:
        if not estimator._is_editable:
            raise AttributeError(f"The fitted attributes of {estimator._name} are read-only.")
        state = estimator._state
        state.assign(self.name, value, state.parameters_of(estimator))

    def __delete__(self, estimator: ModelHolder) -> None:
        self.__get__(estimator, type(estimator))
        self.__set__(estimator, None)


class ModelHolder:
    _name: ClassVar[str]  # in messages and in stored models
    _is_editable: ClassVar[bool]
    _has_open_features: ClassVar[bool] = False  # rows may bring new features, as in river
    _overrides: ClassVar[frozenset[str]] = frozenset()
    _state: Shortcuts
    missing: str

    classes_ = Fitted[Array]("classes_")
    class_count_ = Fitted[Array]("class_count_")
    class_prior_ = Fitted[Array]("class_prior_")
    theta_ = Fitted[Array]("theta_")
    var_ = Fitted[Array]("var_")
    epsilon_ = Fitted[Any]("epsilon_")
    n_features_in_ = Fitted[int]("n_features_in_")
    feature_names_in_ = Fitted[Array]("feature_names_in_")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._overrides = overrides.found_in(cls, ModelHolder)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in __init__, which subclasses and unpickling may skip.
        self = super().__new__(cls)
        self._state = Shortcuts(cls._name, cls._has_open_features)
        self._state.declines_predictions = bool(cls._overrides)
        return self

    def _snapshot(self) -> Snapshot:
        """What to predict with, or else the reason why there is nothing."""
        snapshot = usable(self._state.snapshot())
        if not snapshot.scorer.skip_gaps and self.missing == "ignore":
            return snapshot.replace(gap_advice=STALE_ADVICE)
        return snapshot

    def _own_attributes(self) -> dict[str, Any]:
        """The instance's attributes but its state, with those in a subclass's slots."""
        state: Any = object.__getstate__(self)
        attributes = vars(self) | (state[1] if isinstance(state, tuple) else {})
        del attributes["_state"]
        return attributes

    def _take_attributes(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def save(self, path: File) -> None:
        """Write the model as JSON, which `fastgnb.load` reads.

        Parameters
        ----------
        path : str, path-like or binary file object
            A file at a path is replaced only once the new one is complete. A file object is
            written to, and left open.

        Examples
        --------
        >>> import io
        >>> import fastgnb
        >>> file = io.BytesIO()
        >>> fastgnb.GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).save(file)
        >>> fastgnb.load(io.BytesIO(file.getvalue())).predict_one([5])
        'b'
        """
        from fastgnb._storage import document

        document.save(self._state, self._state.settings_of(self), path)

    def __getstate__(self) -> dict[str, Any]:
        from fastgnb._storage import record

        return self._own_attributes() | {"_state": record.to_record(self._state)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        from fastgnb._storage import migrations, record

        attributes = migrations.upgrade_pickle(saved, type(self))
        record.restore(self._state, attributes.pop("_state"))
        self._take_attributes(attributes)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state.is_fitted()

    if not TYPE_CHECKING:

        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.input_tags.sparse = True
            tags.input_tags.allow_nan = self.missing == "ignore"
            return tags
