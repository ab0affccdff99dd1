"""The public estimator. Each method tries a compiled shortcut, then the general path."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, overload

from fastgnb import _attributes, _learn, _predict, _sklearn
from fastgnb._base import Classifier
from fastgnb._model import decayed, require_weight
from fastgnb._predict import JOINT, LABEL, LOG_PROBA, PROBA
from fastgnb._settings import check_settings
from fastgnb._state import Parameters
from fastgnb._types import Array, Path

if TYPE_CHECKING:
    from fastgnb._explain import Explanation

Value = TypeVar("Value")


class Fitted(Generic[Value]):
    """A fitted attribute. Assigning to it, or writing into it, changes the model."""

    def __init__(self, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, estimator: None, owner: type) -> Self: ...
    @overload
    def __get__(self, estimator: GaussianNB, owner: type) -> Value: ...
    def __get__(self, estimator: GaussianNB | None, owner: type) -> Any:
        if estimator is None:
            return self
        value = estimator._state.get(self.name)
        if value is None:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        return value

    def __set__(self, estimator: GaussianNB, value: Any) -> None:
        estimator._state.assign(self.name, value, estimator._parameters())

    def __delete__(self, estimator: GaussianNB) -> None:
        self.__get__(estimator, type(estimator))
        self.__set__(estimator, None)


class GaussianNB(Classifier):
    """Gaussian naive Bayes.

    Parameters
    ----------
    priors : sequence, dict or pandas Series, optional
        The classes' prior probabilities, in the order of `classes_` or by label.
        By default, each class's share of the weight.
    var_smoothing : float, default 1e-9
        The share of a feature variance that is added to every class's variance.
    smoothing : {"shared", "per_feature"}, default "shared"
        Whether that is the widest feature's variance, or each feature's own.
    ddof : {0, 1}, default 0
        With 1, a class of weight W >= 2 divides its squared deviations by W - 1.
    missing : {"raise", "ignore"}, default "raise"
        Whether a NaN, null, masked value or absent key is an error or is skipped.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray of shape (n_classes,)
        The sorted labels, and each class's total weight and prior.
    theta_, var_ : ndarray of shape (n_classes, n_features)
        The means, and the variances with `epsilon_` added. `sigma_` is `var_`.
    epsilon_ : float, or ndarray of shape (n_features,) with per-feature smoothing
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the features were named with strings.
    """

    # Pickles name the class by its public path.
    __module__ = "fastgnb"

    classes_ = Fitted[Array]("classes_")
    class_count_ = Fitted[Array]("class_count_")
    class_prior_ = Fitted[Array]("class_prior_")
    theta_ = Fitted[Array]("theta_")
    var_ = sigma_ = Fitted[Array]("var_")
    epsilon_ = Fitted[Any]("epsilon_")
    n_features_in_ = Fitted[int]("n_features_in_")
    feature_names_in_ = Fitted[Array]("feature_names_in_")

    def __init__(
        self,
        priors: Any = None,
        *,
        var_smoothing: float = 1e-9,
        smoothing: Literal["shared", "per_feature"] = "shared",
        ddof: int = 0,
        missing: Literal["raise", "ignore"] = "raise",
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.smoothing = smoothing
        self.ddof = ddof
        self.missing = missing

    # For subclasses whose constructors set only scikit-learn's parameters.
    smoothing = "shared"
    ddof = 0
    missing = "raise"

    def _parameters(self) -> Parameters:
        return self.priors, self.var_smoothing, self.smoothing, self.ddof, self.missing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn afresh.

        Parameters
        ----------
        X : array, nested lists, frame, sparse or Dask data of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Frequencies: weight 3 is the row three times.
        """
        self._state = _learn.fit(X, y, sample_weight, self._parameters())
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The first call needs all the `classes`."""
        if not self._state.partial_fit(self, X, y, classes, sample_weight):
            _learn.partial_fit(self._state, X, y, classes, sample_weight, self._parameters())
        return self

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> Self:
        """Learn from a vector, a sequence or a mapping by name. A new label adds a class."""
        if not self._state.learn_one(self, x, y, w):
            _learn.learn_one(self._state, x, y, w, self._parameters())
        return self

    def fit_batches(self, batches: Iterable[Sequence[Any]]) -> Self:
        """Learn afresh from ``(X, y)`` or ``(X, y, sample_weight)`` batches, one at a time."""
        self._state = _learn.fit_batches(batches, self._parameters())
        return self

    def merge(self, *others: GaussianNB) -> Self:
        """A new model of all that this one and the others have learnt."""
        for other in others:
            if not isinstance(other, GaussianNB):
                raise TypeError(f"Can only merge fastgnb's GaussianNB, not {type(other)}.")
        merged = type(self).__new__(type(self))
        merged._take_attributes(self._own_attributes() | {"priors": copy.copy(self.priors)})
        models: list[GaussianNB] = [merged, *others]
        merged._state = _learn.merge([m._state for m in models], [m._parameters() for m in models])
        return merged

    def decay(self, factor: float) -> Self:
        """Scale the weight of everything seen so far by 0 < `factor` <= 1."""
        if not isinstance(factor, (float, Real)) or not 0 < float(factor) <= 1:
            raise ValueError(f"The decay factor must be above 0 and at most 1. Got {factor!r}.")
        state, parameters = self._state, self._parameters()
        settings = check_settings(*parameters)
        with state.lock:
            if model := state.edited_model():
                state.commit(decayed(model, float(factor)).with_settings(settings), parameters)
        return self

    def predict(self, X: Any) -> Array:
        """The most probable class of each row; shape (n_samples,)."""
        result = self._state.predict(X, LABEL)
        return _predict.predict(self._state.scorer(), X, LABEL) if result is None else result

    def predict_proba(self, X: Any) -> Array:
        """Each class's posterior probability; shape (n_samples, n_classes)."""
        result = self._state.predict(X, PROBA)
        return _predict.predict(self._state.scorer(), X, PROBA) if result is None else result

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, also where that underflows."""
        result = self._state.predict(X, LOG_PROBA)
        return _predict.predict(self._state.scorer(), X, LOG_PROBA) if result is None else result

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(class) + log P(row | class); shape (n_samples, n_classes)."""
        result = self._state.predict(X, JOINT)
        return _predict.predict(self._state.scorer(), X, JOINT) if result is None else result

    def predict_one(self, x: Any) -> Any:
        """The most probable label for one row, or None before any data."""
        label = self._state.predict_one(x, LABEL)
        if label is None and self._state.has_data():
            return _predict.predict_one(self._state.scorer(), x, LABEL)
        return label

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        """One row's probabilities by label, or {} before any data."""
        result: dict[Any, float] | None = self._state.predict_one(x, PROBA)
        if result is None and self._state.has_data():
            result = _predict.predict_one(self._state.scorer(), x, PROBA)
        return result or {}

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The (weighted) share of the rows that `predict` gets right."""
        # A subclass's own `predict` has the last word.
        if type(self).predict is GaussianNB.predict:
            right, total = _predict.score(self._state.scorer(), X, y, sample_weight)
        else:
            right, total = _predict.score_labels(self.predict(X), y, sample_weight)
        require_weight(total)
        return right / total

    def explain(self, x: Any, label: Any = None, versus: Any = None) -> Explanation:
        """Why one row favours `label` (default: its prediction) over `versus` (the best other)."""
        from fastgnb import _explain

        return _explain.explain(self._state.scorer(), x, label, versus)

    @property
    def feature_importances_(self) -> Array:
        """How well each feature alone separates the classes; sums to 1, or is all zeros."""
        from fastgnb import _importance

        return _importance.feature_importances(self._state.unchecked_scorer().densities)

    def save(self, path: Path) -> None:
        """Write the model to a JSON file, atomically. `fastgnb.load` reads it."""
        from fastgnb import _file

        _file.save(self._state, check_settings(*self._parameters()), path)

    def to_sklearn(self) -> Any:
        """scikit-learn's GaussianNB with the same predictions."""
        state = self._state
        with state.lock:
            has_counts = state.peek("class_count_") is not None
            return _sklearn.to_sklearn(state.scorer(), state.settings, has_counts)

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """A model with the predictions of scikit-learn's fitted GaussianNB."""
        attributes = _sklearn.fitted_attributes(model, _attributes.NAMES)
        self = cls(priors=_sklearn.positional_priors(model), var_smoothing=model.var_smoothing)
        for name, value in attributes.items():
            setattr(self, name, value)
        self._state.scorer()  # refuses attributes that disagree
        return self

    def __getstate__(self) -> dict[str, Any]:
        from fastgnb import _record

        return self._own_attributes() | {"_state": _record.to_record(self._state)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        from fastgnb import _record

        self._take_attributes(saved | {"_state": _record.from_record(saved["_state"])})

    def __sklearn_is_fitted__(self) -> bool:
        return self._state.is_fitted()

    def __sklearn_tags__(self) -> Any:
        return _sklearn.tags(self.missing == "ignore")


def load(path: Path) -> GaussianNB:
    """Read a model that `GaussianNB.save` wrote. It runs no code from the file."""
    from fastgnb import _file

    state, settings = _file.load(path)
    model = GaussianNB(**settings.as_parameters())
    model._state = state
    return model
