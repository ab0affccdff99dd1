"""Naive Bayes whose parameters are chosen by cross-validation."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NoReturn, Self, TypeAlias, cast, overload

import numpy as np

from fastgnb._errors import not_fitted_error
from fastgnb._estimators import overrides
from fastgnb._estimators.base import NaiveBayes
from fastgnb._estimators.gaussian import GaussianNB
from fastgnb._estimators.mixed import MixedNB
from fastgnb._estimators.protocol import Classifier
from fastgnb._input import is_lazy
from fastgnb._state import updates
from fastgnb._tuning.data import Data
from fastgnb._tuning.splits import check_cv
from fastgnb._tuning.tune import CHOSEN, tune
from fastgnb._types import Array, File

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from fastgnb._estimators.predictor import Predictor
    from fastgnb._inspect.explanation import Explanation

    Wrapped = TypeVar("Wrapped", bound="Tunable", covariant=True, default="Tunable")
else:
    from typing import TypeVar

    Wrapped = TypeVar("Wrapped", covariant=True)  # a default needs Python 3.13

Tunable: TypeAlias = GaussianNB | MixedNB
Method = TypeVar("Method", bound=Callable[..., Any])


def _delegated(method: Method) -> Method:
    """Give a method that `best_estimator_` answers the docstring that it has there."""
    method.__doc__ = getattr(NaiveBayes, method.__name__).__doc__
    return method


class _Absent:
    """A method that is missing, and says why. One that only raised would mislead `hasattr`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, estimator: object, owner: type) -> NoReturn:
        raise AttributeError(
            f"TunedNB has no {self.name}, as it needs all rows at once. To go on learning after "
            f"fit, call best_estimator_.{self.name}."
        )


class TunedNB(Classifier, Generic[Wrapped]):
    """Naive Bayes with probabilities that can be trusted, and the speed of the plain model.

    From out-of-fold predictions, it chooses a weight for each feature, the smoothing and a
    calibration, and bounds each Gaussian by its training range. Around `MixedNB`, it also bins the
    numbers that no bell curve fits, and learns from gaps. It keeps only what holds on rows that
    had no say in those choices, so on noise it gives the priors.

    Parameters
    ----------
    estimator : GaussianNB or MixedNB, optional
        By default, ``GaussianNB()``. It is left as it is. Any parameter that is not at its
        default is kept, except `calibration`. A dict of `feature_weights` fixes only those that
        it names. With priors, the probabilities are for a population that has those priors.
    cv : int, splitter or iterable of (train, test), default=5
        A number of stratified, shuffled folds, one of scikit-learn's splitters, or row numbers.
    random_state : int, Generator, RandomState or None, default=0
        The source of the folds and of the sample.
    verbose : bool, default=False
        Whether to print a line for each candidate to standard error.

    Attributes
    ----------
    best_estimator_ : GaussianNB or MixedNB
        A plain model of all rows, which can also merge and go on learning. It makes
        the predictions and explanations, and is what `save` writes.
    best_params_ : dict
        Its parameters that were chosen or kept. With them, its class learns the same model.
    best_score_ : float
        Its negated log-loss, as it can be expected on new rows.
    prior_score_ : float
        The same for the priors alone.
    best_index_ : int
        Its position in `cv_results_`.
    cv_results_ : dict
        Columns with an item for each candidate: "params", "param_smoothing",
        "param_var_smoothing", "mean_test_score" (as `best_score_`) and "rank_test_score".
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were named with strings.

    Notes
    -----
    With over 500 features, or over about 4,000 features times classes on a large X, it chooses
    only the smoothing, the bounds and the calibration. It takes up to 10,000 classes.

    Examples
    --------
    >>> from fastgnb import TunedNB
    >>> X, y = [[x] for x in range(20)], ["low"] * 10 + ["high"] * 10
    >>> tuned = TunedNB().fit(X, y)
    >>> tuned.predict([[3], [16]]).tolist()
    ['low', 'high']
    >>> sorted(tuned.best_params_)
    ['bounds', 'calibration', 'feature_weights', 'smoothing', 'var_smoothing']
    """

    # Pickles name the class by its public path.
    __module__ = "fastgnb"

    _default_estimator: ClassVar[type[Tunable]] = GaussianNB
    best_estimator_: Wrapped

    @overload
    def __init__(
        self: TunedNB[GaussianNB],
        estimator: None = None,
        *,
        cv: Any = 5,
        random_state: Any = 0,
        verbose: int = False,
    ) -> None: ...
    @overload
    def __init__(
        self, estimator: Wrapped, *, cv: Any = 5, random_state: Any = 0, verbose: int = False
    ) -> None: ...
    def __init__(
        self, estimator: Any = None, *, cv: Any = 5, random_state: Any = 0, verbose: int = False
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the parameters, and learn all rows with them.

        Parameters
        ----------
        X : array-like, frame, records or sparse data of shape (n_samples, n_features)
            The training rows, as the estimator takes them. They are read once, and held.
        y : array-like of shape (n_samples,), or str
            The labels, or the name of the column of `X` that holds them.
        sample_weight : array-like of shape (n_samples,), or str, optional
            The rows' weights, or the name of their column. Each row stays whole in the folds,
            unless the rows are a table of counts.
        groups : array-like of shape (n_samples,), or str, optional
            Each row's group, or the name of their column. A splitter gets them. A number of
            folds keeps each group in one fold.

        Returns
        -------
        self : object
            The fitted model.
        """
        best = _unfitted_copy(self._inner())
        check_cv(self.cv)
        rng = _generator(self.random_state)
        if any(map(is_lazy, (X, y, sample_weight, groups))):
            raise TypeError(
                "TunedNB cannot fit Dask collections. Tune on a sample that fits in memory, and "
                f"then fit {best._name}(**tuned.best_params_) on the whole."
            )
        state, best.calibration = best._state, None
        settings, kept = state.settings_of(best), _given_parameters(best)
        if settings.feature_weights is not None and settings.feature_weights.keys:
            del kept["feature_weights"]  # a dict fixes only the weights that it names
        free = frozenset(CHOSEN[best._name]) - kept.keys()

        self._report("learning the folds")
        data = Data(X, y, sample_weight, groups, settings)
        updates.refuse_spare_priors(data.whole)
        found, log_losses, index, prior_log_loss = tune(data, self.cv, free, rng, self._report)
        unchosen = {name: getattr(best, name) for name in CHOSEN[best._name]}
        candidates = [unchosen | params | kept for params in found]
        best._take_attributes(copy.deepcopy(candidates[index]))
        updates.fit(state, data.model_with(state.settings_of(best)))

        self.cv_results_, self.best_index_ = _as_results(candidates, log_losses, index), index
        self.best_params_, self.best_score_ = candidates[index], -float(log_losses[index])
        self.prior_score_ = -prior_log_loss
        self.best_estimator_ = cast("Wrapped", best)
        return self

    def _inner(self) -> Any:
        return self._default_estimator() if self.estimator is None else self.estimator

    def _report(self, message: str) -> None:
        if self.verbose:
            print(f"[TunedNB] {message}", file=sys.stderr, flush=True)

    def _best(self) -> Tunable:
        try:
            return self.best_estimator_
        except AttributeError:
            raise not_fitted_error(type(self).__name__) from None

    @_delegated
    def predict(self, X: Any) -> Array:
        return self._best().predict(X)

    @_delegated
    def predict_proba(self, X: Any) -> Array:
        return self._best().predict_proba(X)

    @_delegated
    def predict_log_proba(self, X: Any) -> Array:
        return self._best().predict_log_proba(X)

    @_delegated
    def predict_joint_log_proba(self, X: Any) -> Array:
        return self._best().predict_joint_log_proba(X)

    @_delegated
    def score_samples(self, X: Any) -> Array:
        return self._best().score_samples(X)

    def predict_one(self, x: Any) -> Any:
        """Predict one row's label.

        Parameters
        ----------
        x : sequence of length n_features, mapping or record
            The row.

        Returns
        -------
        label : object
            The most probable class.
        """
        return self._best().predict_one(x)

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        """Give one row's probabilities.

        Parameters
        ----------
        x : sequence of length n_features, mapping or record
            The row.

        Returns
        -------
        probabilities : dict
            Each class's probability, by label.
        """
        return self._best().predict_proba_one(x)

    @_delegated
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self._best().score(X, y, sample_weight)

    @_delegated
    def explain(
        self, x: Any, label: Any = None, versus: Any = None, *, feature_names: Any = None
    ) -> Explanation:
        return self._best().explain(x, label, versus, feature_names=feature_names)

    @_delegated
    def contributions(self, X: Any, label: Any = None, versus: Any = None) -> Array:
        return self._best().contributions(X, label, versus)

    @_delegated
    def effects(self, label: Any = None, versus: Any = None, *, feature_names: Any = None) -> Any:
        return self._best().effects(label, versus, feature_names=feature_names)

    @_delegated
    def predictor(self, priors: Any = None) -> Predictor:
        return self._best().predictor(priors)

    @_delegated
    def save(self, path: File) -> None:
        self._best().save(path)

    partial_fit, learn_one = _Absent("partial_fit"), _Absent("learn_one")

    @property
    def classes_(self) -> Array:
        """The sorted labels."""
        return self._best().classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The features' names, if they were named with strings."""
        return self._best().feature_names_in_

    @property
    def feature_importances_(self) -> Array:
        """How well each feature separates the classes, times its weight."""
        return self._best().feature_importances_

    def get_metadata_routing(self) -> Any:
        """Give the metadata that each method asks of scikit-learn's routers.

        Returns
        -------
        request : sklearn.utils.metadata_routing.MetadataRequest
            As set by `set_fit_request` and its like. By default, `fit` asks for `groups` if the
            splitter does.
        """
        from sklearn.utils.metadata_routing import get_routing_for_object

        request = super().get_metadata_routing()
        if request.fit.requests.get("groups") is None:
            is_wanted = bool(get_routing_for_object(self.cv).consumes("split", ["groups"]))
            request.fit.add_request(param="groups", alias=is_wanted)
        return request

    def _repr_html_(self) -> str:
        """What was chosen, once there is a choice."""
        if not self.__sklearn_is_fitted__():
            return Classifier._repr_html_(self)
        from fastgnb._inspect.tuned_view import tuned_html

        prior_score = getattr(self, "prior_score_", None)  # earlier releases' pickles have none
        return tuned_html(self._best()._state, self.best_score_, prior_score)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """Notebooks ask for this first, and scikit-learn's base class would give its diagram."""
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), self._inner()
        if _is_tunable(inner):
            tags.input_tags = inner.__sklearn_tags__().input_tags
        return tags


def _is_tunable(estimator: object) -> bool:
    return isinstance(estimator, Tunable) and not estimator._has_open_features


def _unfitted_copy(estimator: Any) -> Tunable:
    if not _is_tunable(estimator):
        raise TypeError(
            "The 'estimator' parameter of TunedNB must be an instance of fastgnb's GaussianNB or "
            f"MixedNB. Got {estimator!r:.200}, of {type(estimator)}."
        )
    kind: type[Tunable] = type(estimator)
    defined = overrides.defined_by_users(kind, NaiveBayes)
    if name := min(defined & {"fit", overrides.JOINT_HOOK}, default=None):
        raise TypeError(
            f"TunedNB cannot follow {kind.__name__}'s own {name}: it learns and scores all folds "
            "in compiled kernels. Put any step that prepares X before TunedNB, in a Pipeline."
        )
    twin = kind.__new__(kind)
    twin._take_attributes(
        estimator._own_attributes() | copy.deepcopy(estimator.get_params(deep=False))
    )
    return twin


def _given_parameters(estimator: Tunable) -> dict[str, Any]:
    """The parameters that are not at their defaults."""
    defaults = (MixedNB if isinstance(estimator, MixedNB) else GaussianNB)().get_params()
    values = {name: getattr(estimator, name) for name in defaults}
    return {
        name: value
        for name, value in values.items()
        if value is not None and (defaults[name] is None or value != defaults[name])
    }


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    is_seed = isinstance(random_state, Integral) and int(random_state) >= 0
    if not (is_seed or random_state is None or isinstance(random_state, np.random.Generator)):
        raise ValueError(
            "The 'random_state' parameter of TunedNB must be an integer of at least 0, "
            f"a Generator, a RandomState or None. Got {random_state!r}."
        )
    return np.random.default_rng(random_state)


def _as_results(candidates: list[dict[str, Any]], losses: Array, best: int) -> dict[str, Any]:
    """The candidates under the names that scikit-learn's searches use."""
    # The best comes first also among its ties. NaN sorts last.
    order = np.lexsort((losses, np.arange(len(losses)) != best))
    return {
        "params": candidates,
        "param_smoothing": np.array([params["smoothing"] for params in candidates]),
        "param_var_smoothing": np.array([params["var_smoothing"] for params in candidates]),
        "mean_test_score": -losses,
        "rank_test_score": order.argsort() + 1,
    }
