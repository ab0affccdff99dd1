"""The one base class of the naive Bayes estimators.

A method for small calls first tries a compiled shortcut, and then the general path. Modules that
most programs never need load on first use.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, overload

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._estimators import overrides
from fastgnb._estimators.overrides import JOINT_HOOK, LOG_PROBA_HOOK
from fastgnb._estimators.protocol import Classifier, RequestSetter
from fastgnb._input import Schema, any_lazy, is_lazy, locate, read_labels, take_targets
from fastgnb._interop import dask
from fastgnb._model import predict
from fastgnb._model.learn import learn_batch, learn_one_row, no_rows_error
from fastgnb._model.model import Model, require_weight
from fastgnb._model.predict import EVIDENCE, JOINT, LABEL, LOG_PROBA, PROBA
from fastgnb._model.review import usable
from fastgnb._model.settings import PARAMETER_NAMES, Settings
from fastgnb._state import updates
from fastgnb._state.attributes import EDITABLE
from fastgnb._state.state import State
from fastgnb._types import Array, File

if TYPE_CHECKING:
    from fastgnb._estimators.predictor import Predictor
    from fastgnb._inspect.explanation import Explanation

Value = TypeVar("Value")

STALE_ADVICE = (
    "The model still follows the value that `missing` had at its last update. "
    "Call decay(1) or any other update, and the new value takes effect."
)


class Fitted(Generic[Value]):
    """A fitted attribute. If editable, assigning to it or writing into it changes the model."""

    def __init__(self, name: str) -> None:
        self.name, self.can_edit = name, name in EDITABLE

    @overload
    def __get__(self, estimator: None, owner: type) -> Self: ...
    @overload
    def __get__(self, estimator: NaiveBayes, owner: type) -> Value: ...
    def __get__(self, estimator: NaiveBayes | None, owner: type) -> Any:
        if estimator is None:
            return self
        value = estimator._state.get(self.name, estimator._is_editable and self.can_edit)
        if value is None:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        return value

    def __set__(self, estimator: NaiveBayes, value: Any) -> None:
        if not estimator._is_editable:
            raise AttributeError(f"The fitted attributes of {estimator._name} are read-only.")
        if not self.can_edit:
            raise AttributeError(f"{self.name} is read-only.")
        state = estimator._state
        state.assign(self.name, value, state.parameters_of(estimator))

    def __delete__(self, estimator: NaiveBayes) -> None:
        self.__get__(estimator, type(estimator))
        self.__set__(estimator, None)


class NaiveBayes(Classifier):
    """All that `GaussianNB` and `MixedNB` share."""

    _name: ClassVar[str]  # in messages and in stored models
    _is_editable: ClassVar[bool]
    _has_open_features: ClassVar[bool] = False  # rows may bring new features, as in river
    _overrides: ClassVar[frozenset[str]] = frozenset()
    _state: State
    missing: str

    classes_ = Fitted[Array]("classes_")
    class_count_ = Fitted[Array]("class_count_")
    class_prior_ = Fitted[Array]("class_prior_")
    theta_ = Fitted[Array]("theta_")
    var_ = Fitted[Array]("var_")
    epsilon_ = Fitted[Any]("epsilon_")
    n_features_in_ = Fitted[int]("n_features_in_")
    feature_names_in_ = Fitted[Array]("feature_names_in_")
    feature_weights_ = Fitted[Array]("feature_weights_")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._overrides = overrides.found_in(cls, NaiveBayes)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in __init__, which subclasses and unpickling may skip.
        self = super().__new__(cls)
        self._state = State(cls._name, cls._has_open_features, bool(cls._overrides))
        return self

    # Learning

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn afresh.

        Parameters
        ----------
        X : array-like, frame, records, sparse or Dask data of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,), or str
            The labels, or the name of the column of `X` that holds them.
        sample_weight : array-like of shape (n_samples,), or str, optional
            Frequencies, or the name of their column. Weight 3 is the row three times.

        Returns
        -------
        self : object
            The fitted model.
        """
        model = self._batch_model(X, y, sample_weight, None)
        updates.refuse_spare_priors(model)
        updates.fit(self._state, model)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. Any split into batches gives the model of one `fit`.

        Parameters
        ----------
        X : array-like, frame, records, sparse or Dask data of shape (n_samples, n_features)
            The batch's rows.
        y : array-like of shape (n_samples,), or str
            The labels, or the name of the column of `X` that holds them.
        classes : array-like of shape (n_classes,), optional
            All the labels that will ever come. The first call needs them.
        sample_weight : array-like of shape (n_samples,), or str, optional
            Frequencies, or the name of their column.

        Returns
        -------
        self : object
            The updated model.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().partial_fit([[0], [2]], ["a", "a"], classes=["a", "b"])
        >>> model.partial_fit([[4], [6]], ["b", "b"]).theta_.tolist()
        [[1.0], [5.0]]
        """
        state = self._state
        if state.shortcuts.partial_fit(self, X, y, classes, sample_weight):
            return self
        if classes is not None:
            is_listed = hasattr(classes, "__array__") or not isinstance(classes, Iterable)
            classes = read_labels(classes if is_listed else list(classes)).classes
        known = updates.known_schema(state)
        if known is None:
            updates.check_classes(None, classes)  # fail before X is read, which may take long
        batch = self._batch_model(X, y, sample_weight, known)
        require_weight(batch.statistics.total_weight())
        updates.partial_fit(state, batch, classes)
        return self

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> Self:
        """Learn from one row. A new label adds a class.

        Parameters
        ----------
        x : sequence of length n_features, mapping or record
            The row. The first one that has names fixes the features and their order.
        y : object
            Its label.
        w : float, default=1.0
            Its weight.

        Returns
        -------
        self : object
            The updated model.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().learn_one({"size": 1}, "small").learn_one({"size": 9}, "large")
        >>> model.predict_one({"size": 2})
        'small'
        """
        state = self._state
        if not state.shortcuts.learn_one(self, x, y, w):
            settings, known = state.settings_of(self), updates.known_schema(state)
            updates.absorb(state, learn_one_row(x, y, w, known=known, settings=settings))
        return self

    def fit_batches(self, batches: Iterable[Sequence[Any]]) -> Self:
        """Learn afresh from batches, holding one at a time. The classes are found on the way.

        Parameters
        ----------
        batches : iterable of (X, y) or (X, y, sample_weight)
            Each as `fit` takes it. Empty batches are skipped.

        Returns
        -------
        self : object
            The fitted model.
        """
        settings = self._state.settings_of(self)
        settings.require_priors_by_label()
        updates.fit_batches(self._state, batches, partial(_learn, settings=settings))
        return self

    def merge(self, *others: NaiveBayes) -> Self:
        """Join models that were trained apart. None of them changes.

        Parameters
        ----------
        *others : estimators of the same kind
            With the same parameters and features. Named features may be in another order,
            and the classes and levels may differ.

        Returns
        -------
        merged : object
            A new model of all their rows.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> monday = GaussianNB().fit([[0], [2]], ["a", "a"])
        >>> tuesday = GaussianNB().fit([[4], [6]], ["b", "b"])
        >>> monday.merge(tuesday).theta_.tolist()
        [[1.0], [5.0]]
        """
        kind = self._state.estimator_name
        for other in others:
            if not isinstance(other, NaiveBayes) or other._state.estimator_name != kind:
                raise TypeError(f"Can only merge fastgnb's {kind}, not {type(other)}.")
        merged = type(self).__new__(type(self))
        attributes = self._own_attributes()
        for name in attributes.keys() & PARAMETER_NAMES[kind]:
            if not isinstance(attributes[name], (str, int, float, type(None))):
                from copy import deepcopy

                attributes[name] = deepcopy(attributes[name])
        merged._take_attributes(attributes)
        models: list[NaiveBayes] = [self, *others]
        settings = [each._state.settings_of(each) for each in models]
        updates.merge(merged._state, [each._state for each in models], settings)
        return merged

    def decay(self, factor: float) -> Self:
        """Scale the weight of everything seen so far, so that newer rows count for more.

        Levels that have faded away are forgotten.

        Parameters
        ----------
        factor : float
            Above 0 and at most 1. If this is called before each update, the model remembers
            about the last ``1 / (1 - factor)`` of them.

        Returns
        -------
        self : object
            The updated model.
        """
        if not self._state.shortcuts.decay(self, factor):
            if not isinstance(factor, Real) or not 0 < float(factor) <= 1:
                raise ValueError(f"The decay factor must be above 0 and at most 1. Got {factor!r}.")
            updates.decay(self._state, float(factor), self._state.settings_of(self))
        return self

    def _batch_model(self, X: Any, y: Any, sample_weight: Any, known: Schema | None) -> Model:
        settings = self._state.settings_of(self)
        batch = _learn(X, y, sample_weight, known=known, settings=settings)
        if batch is None:
            raise no_rows_error(X)
        return batch

    # Predicting

    def predict(self, X: Any) -> Array:
        """Give the most probable class of each row.

        Parameters
        ----------
        X : array-like, frame, records, sparse or Dask data of shape (n_samples, n_features)
            The rows. For Dask data, the result is a lazy array or column.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Elements of `classes_`. Ties go to the first class.
        """
        result = self._state.shortcuts.predict(X, LABEL)
        return self._predict_batch(X, LABEL) if result is None else result

    def predict_proba(self, X: Any) -> Array:
        """Give each class's probability for each row, calibrated if the model is.

        Parameters
        ----------
        X : array-like, frame, records, sparse or Dask data of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            With a column for each of `classes_`. Each row sums to 1.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> model.predict_proba([[3], [5]]).round(4).tolist()
        [[0.5, 0.5], [0.0003, 0.9997]]
        """
        result = self._state.shortcuts.predict(X, PROBA)
        return self._predict_batch(X, PROBA) if result is None else result

    def predict_log_proba(self, X: Any) -> Array:
        """Give the logarithm of `predict_proba`, also where that underflows.

        Parameters
        ----------
        X : array-like, frame, records, sparse or Dask data of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            With a column for each of `classes_`.
        """
        result = self._state.shortcuts.predict(X, LOG_PROBA)
        return self._predict_batch(X, LOG_PROBA) if result is None else result

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Give log P(class) + log P(row | class). It is never calibrated.

        Parameters
        ----------
        X : array-like, frame, records, sparse or Dask data of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        joint : ndarray of shape (n_samples, n_classes)
            With a column for each of `classes_`.
        """
        result = self._state.shortcuts.predict(X, JOINT)
        return self._predict_batch(X, JOINT) if result is None else result

    def score_samples(self, X: Any) -> Array:
        """Give log P(row), which is low for rows unlike any class. It is never calibrated.

        Parameters
        ----------
        X : array-like, frame, records, sparse or Dask data of shape (n_samples, n_features)
            The rows. Gaps and unseen levels are skipped, as in all predictions.

        Returns
        -------
        log_densities : ndarray of shape (n_samples,)
            The log-sum-exp of `predict_joint_log_proba` over the classes.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> model.score_samples([[1], [25]]).round(1).tolist()
        [-1.6, -201.6]
        """
        result = self._state.shortcuts.predict(X, EVIDENCE)
        return self._predict_batch(X, EVIDENCE) if result is None else result

    def predict_one(self, x: Any) -> Any:
        """Give the most probable label for one row.

        Parameters
        ----------
        x : sequence of length n_features, mapping or record
            The row. One that has names is read by them.

        Returns
        -------
        label : object
            One of `classes_`, or None before any data.
        """
        label = self._state.shortcuts.predict_one(x, LABEL)
        return self._predict_one(x, LABEL) if label is None else label

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        """Give each class's probability for one row.

        Parameters
        ----------
        x : sequence of length n_features, mapping or record
            The row. One that has names is read by them.

        Returns
        -------
        probabilities : dict
            By label. It is empty before any data.
        """
        return self._state.shortcuts.predict_one(x, PROBA) or self._predict_one(x, PROBA) or {}

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy of `predict`.

        Parameters
        ----------
        X : array-like, frame, records, sparse or Dask data of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,), or str
            Their true labels, or the name of the column of `X` that holds them.
        sample_weight : array-like of shape (n_samples,), or str, optional
            Frequencies, or the name of their column.

        Returns
        -------
        accuracy : float
            The weighted share of the rows that are predicted right.
        """
        if type(self).predict is NaiveBayes.predict and JOINT_HOOK not in self._overrides:
            score = dask.score if any_lazy(X, y, sample_weight) else predict.score
            right, total = score(self._snapshot(), X, y, sample_weight)
        else:
            X, y, sample_weight = take_targets(X, y, sample_weight)
            right, total = predict.score_labels(self.predict(X), y, sample_weight)
        require_weight(total)
        return right / total

    def _predict_batch(self, X: Any, mode: int) -> Array:
        if mode == PROBA and LOG_PROBA_HOOK in self._overrides:
            return np.exp(self.predict_log_proba(X))
        snapshot = self._snapshot()
        if JOINT_HOOK not in self._overrides:
            return _predict(snapshot, X, mode)
        joint = self._joint_log_likelihood(overrides.checked_input(snapshot, X))
        return overrides.from_joint(snapshot, joint, mode)

    def _joint_log_likelihood(self, X: Any) -> Array:
        """`predict_joint_log_proba`, as the hook that scikit-learn's subclasses override."""
        snapshot = self._snapshot()
        if isinstance(X, np.ndarray):
            # `overrides.checked_input` has checked any names, and left a bare matrix.
            snapshot = snapshot.replace(schema=snapshot.schema.without_names())
        return _predict(snapshot, X, JOINT)

    def _predict_one(self, x: Any, mode: int) -> Any:
        if not self._state.is_fitted() or not self._state.snapshot().scorer.priors.count.any():
            return None
        snapshot = self._snapshot()
        if not self._overrides:
            return predict.predict_one(snapshot, x, mode)
        classes, results = (
            snapshot.classes,
            self._predict_batch(predict.as_batch(snapshot, x), mode),
        )
        if mode == LABEL:
            return classes.labels[locate(results, classes)[0]]
        return predict.by_label(classes, results[0])

    def _snapshot(self) -> Snapshot:
        """What to predict with, or else the reason why there is nothing."""
        snapshot = usable(self._state.snapshot())
        if not snapshot.scorer.skip_gaps and self.missing != "raise":
            return snapshot.replace(gap_advice=STALE_ADVICE)
        return snapshot

    # Looking inside

    def explain(
        self, x: Any, label: Any = None, versus: Any = None, *, feature_names: Any = None
    ) -> Explanation:
        """Split the log-odds between two classes into a share for each feature.

        Parameters
        ----------
        x : sequence of length n_features, mapping or record
            The row.
        label : object, optional
            The class to explain. By default, the most probable one other than `versus`.
        versus : object, optional
            The class to compare it with. By default, the most probable other one.
        feature_names : sequence of length n_features, optional
            Names to show, as from a vectorizer's `get_feature_names_out`.

        Returns
        -------
        explanation : Explanation
            It prints as a table, largest effect first.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().fit([[0, 1], [2, 3], [4, 1], [6, 5]], ["a", "a", "b", "b"])
        >>> why = model.explain([3.5, 1])
        >>> why.label, why.contributions.round(2).tolist()
        ('b', [2.0, -0.69])
        """
        from fastgnb._inspect.explanation import explain

        return explain(self._plain_snapshot("explain"), x, label, versus, feature_names)

    def contributions(self, X: Any, label: Any = None, versus: Any = None) -> Array:
        """Give each feature's share of the log-odds, as `explain` does, for many rows.

        Parameters
        ----------
        X : array-like, frame, records or sparse data of shape (n_samples, n_features)
            The rows.
        label : object, optional
            The class to explain. By default, each row's most probable one other than `versus`.
            Name it, and a positive number favours that class in every row.
        versus : object, optional
            The class to compare it with. By default, each row's most probable other one.

        Returns
        -------
        contributions : ndarray of shape (n_samples, n_features)
            Row i is ``explain(X[i], label, versus).contributions``. The columns are in the
            model's order of features. The array is dense, also for sparse X.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().fit([[0, 1], [2, 3], [4, 1], [6, 5]], ["a", "a", "b", "b"])
        >>> model.contributions([[3.5, 1], [1, 5]], "b").round(2).tolist()
        [[2.0, -0.69], [-8.0, 3.31]]
        """
        from fastgnb._inspect.terms import contributions

        return contributions(self._plain_snapshot("contributions"), X, label, versus)

    def effects(self, label: Any = None, versus: Any = None, *, feature_names: Any = None) -> Any:
        """Give the whole model as a table: what each value of each feature does to the log-odds.

        Parameters
        ----------
        label : object, optional
            The class that a positive effect favours. Of two classes, it is by default the second.
            With more, it must be given.
        versus : object, optional
            The class to compare it with. By default, all the others together. Effects against
            one class are `explain`'s contributions, and add up over the features. Against
            several, each holds for its feature alone.
        feature_names : sequence of length n_features, optional
            Names to show, as from a vectorizer's `get_feature_names_out`.

        Returns
        -------
        effects : pandas.DataFrame
            A line for each level, bin and learnt gap, and a few across each Gaussian's range:

            - feature, value: a level, a bin's interval, None for a gap, or a number.
            - rows, share: the weight of the training rows there, in all classes, and the share
              of it that has the label.
            - effect: on the log-odds before any calibration, with the feature's weight applied.
            - estimated: true for a Gaussian, whose rows and share are not counts. They are what
              the classes' means and variances suggest for the values between low and high.
            - kind: "level", "bin", "gap" or "gaussian".
            - low, high, weight, label, versus.

            ``attrs["prior"]`` is the priors' log-odds, to which the effects add.

        Examples
        --------
        >>> from fastgnb import MixedNB
        >>> model = MixedNB().fit([["r"], ["r"], ["r"], ["g"], ["g"], ["g"]], [1, 1, 0, 0, 0, 1])
        >>> model.effects().iloc[:, :5].round(2)  # doctest: +SKIP
          feature value  rows  share  effect
        0      x0     g   3.0   0.33   -0.41
        1      x0     r   3.0   0.67    0.41
        """
        from fastgnb._inspect.effects import effects_frame

        self._plain_snapshot("effects")
        return effects_frame(self._state, label, versus, feature_names)

    def predictor(self, priors: Any = None) -> Predictor:
        """Freeze the model, to predict single rows from Python, Numba, Cython or C.

        Parameters
        ----------
        priors : array-like of shape (n_classes,) or mapping by label, optional
            Priors to use in place of `class_prior_`. Calibrated probabilities are multiplied
            by each class's new prior over its old one, and normalised.

        Returns
        -------
        predictor : Predictor
            Later updates and edits of the model do not touch it.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> model.predictor().predict([2.9]), model.predictor({"a": 0.1, "b": 0.9}).predict([2.9])
        ('a', 'b')
        """
        from fastgnb._estimators.predictor import Predictor

        self._refuse_overrides("predictor", self._overrides)
        return Predictor(self._snapshot(), priors)

    @property
    def feature_importances_(self) -> Array:
        """How well each feature alone separates the classes, times its weight.

        An ndarray of shape (n_features,) that sums to 1, or is all zeros if none does.
        """
        from fastgnb._inspect.census import take_census
        from fastgnb._inspect.importance import feature_importances

        return feature_importances(take_census(self._state))

    def _refuse_overrides(self, method: str, hooks: frozenset[str]) -> None:
        if hooks:
            raise TypeError(f"{method} cannot follow {type(self).__name__}'s own {min(hooks)}.")

    def _plain_snapshot(self, method: str) -> Snapshot:
        """The snapshot, for a method that could not follow a subclass's own joint."""
        self._refuse_overrides(method, self._overrides & {JOINT_HOOK})
        return self._snapshot()

    # Storing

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
        from fastgnb._storage import contents

        return self._own_attributes() | {"_state": contents.contents_of(self._state)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        from fastgnb._storage import contents, migrations

        attributes = migrations.upgrade_pickle(saved, type(self))
        contents.restore(self._state, attributes.pop("_state"))
        self._take_attributes(attributes)

    def _own_attributes(self) -> dict[str, Any]:
        """The instance's attributes but its state, with those in a subclass's slots."""
        state: Any = object.__getstate__(self)
        attributes = vars(self) | (state[1] if isinstance(state, tuple) else {})
        del attributes["_state"]
        return attributes

    def _take_attributes(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    # scikit-learn's hooks

    set_partial_fit_request = RequestSetter("partial_fit")

    def __sklearn_is_fitted__(self) -> bool:
        return self._state.is_fitted()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "raise"
        return tags


def _learn(
    X: Any, y: Any, sample_weight: Any = None, *, known: Schema | None, settings: Settings
) -> Model | None:
    learn = dask.learn if any_lazy(X, y, sample_weight) else learn_batch
    return learn(X, y, sample_weight, known=known, settings=settings)


def _predict(snapshot: Snapshot, X: Any, mode: int) -> Array:
    return (dask.predict if is_lazy(X) else predict.predict)(snapshot, X, mode)
