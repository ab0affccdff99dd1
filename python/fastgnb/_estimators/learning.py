"""The methods that learn. Those for small calls try a compiled shortcut first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Real
from typing import Any, Self

from fastgnb._estimators.base import ModelHolder
from fastgnb._input import Schema, any_lazy, read_labels
from fastgnb._interop import dask
from fastgnb._model.learn import learn_batch, learn_row, no_rows_error
from fastgnb._model.model import Model, require_weight
from fastgnb._model.settings import PARAMETER_NAMES, Settings
from fastgnb._state import merging, updates


def _learn(
    X: Any, y: Any, sample_weight: Any = None, *, known: Schema | None, settings: Settings
) -> Model | None:
    learn = dask.learn if any_lazy(X, y, sample_weight) else learn_batch
    return learn(X, y, sample_weight, known=known, settings=settings)


class Learning(ModelHolder):
    def _batch_model(self, X: Any, y: Any, sample_weight: Any, known: Schema | None) -> Model:
        settings = self._state.settings_of(self)
        batch = _learn(X, y, sample_weight, known=known, settings=settings)
        if batch is None:
            raise no_rows_error(X)
        return batch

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
        if state.partial_fit(self, X, y, classes, sample_weight):
            return self
        if classes is not None:
            is_listed = hasattr(classes, "__array__") or not isinstance(classes, Iterable)
            classes = read_labels(classes if is_listed else list(classes)).classes
        known = updates.known_schema(state)
        if known is None:
            updates.check_classes(None, classes)  # before a long read
        batch = self._batch_model(X, y, sample_weight, known)
        require_weight(batch.class_weights.total())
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
        if not self._state.learn_one(self, x, y, w):
            state = self._state
            settings, known = state.settings_of(self), updates.known_schema(state)
            updates.absorb(state, learn_row(x, y, w, known=known, settings=settings))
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

    def merge(self, *others: Learning) -> Self:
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
        kind = self._state.estimator
        for other in others:
            if not isinstance(other, Learning) or other._state.estimator != kind:
                raise TypeError(f"Can only merge fastgnb's {kind}, not {type(other)}.")
        merged = type(self).__new__(type(self))
        attributes = self._own_attributes()
        for name in attributes.keys() & PARAMETER_NAMES[kind]:
            if not isinstance(attributes[name], (str, int, float, type(None))):
                from copy import deepcopy

                attributes[name] = deepcopy(attributes[name])
        merged._take_attributes(attributes)
        models: list[Learning] = [self, *others]
        settings = [each._state.settings_of(each) for each in models]
        merging.merge(merged._state, [each._state for each in models], settings)
        return merged

    def decay(self, factor: float) -> Self:
        """Scale the weight of everything seen so far, so that newer rows count for more.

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
        if not self._state.decay(self, factor):
            if not isinstance(factor, Real) or not 0 < float(factor) <= 1:
                raise ValueError(f"The decay factor must be above 0 and at most 1. Got {factor!r}.")
            updates.decay(self._state, float(factor), self._state.settings_of(self))
        return self
