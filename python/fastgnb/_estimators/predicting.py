"""The methods that predict. Each tries a compiled shortcut, and then the general path."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._estimators import overrides
from fastgnb._estimators.base import ModelHolder
from fastgnb._estimators.overrides import JOINT_HOOK, LOG_PROBA_HOOK
from fastgnb._input import any_lazy, is_lazy, locate, take_targets
from fastgnb._interop import dask
from fastgnb._model import accuracy, predict
from fastgnb._model.model import require_weight
from fastgnb._model.predict import EVIDENCE, JOINT, LABEL, LOG_PROBA, PROBA
from fastgnb._types import Array


class Predicting(ModelHolder):
    def _predict_batch(self, X: Any, mode: int) -> Array:
        if mode == PROBA and LOG_PROBA_HOOK in self._overrides:
            return np.exp(self.predict_log_proba(X))
        snapshot = self._snapshot()
        if JOINT_HOOK not in self._overrides:
            return (dask.predict if is_lazy(X) else predict.predict)(snapshot, X, mode)
        joint = self._joint_log_likelihood(overrides.checked_input(snapshot, X))
        return overrides.from_joint(snapshot, joint, mode)

    def _joint_log_likelihood(self, X: Any) -> Array:
        """`predict_joint_log_proba`, as the hook that scikit-learn's subclasses override."""
        snapshot = self._snapshot()
        if isinstance(X, np.ndarray):
            # By now the names have been checked and dropped.
            snapshot = snapshot.replace(schema=snapshot.schema.without_names())
        return (dask.predict if is_lazy(X) else predict.predict)(snapshot, X, JOINT)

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
        result = self._state.predict(X, LABEL)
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
        result = self._state.predict(X, PROBA)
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
        result = self._state.predict(X, LOG_PROBA)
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
        result = self._state.predict(X, JOINT)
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
        result = self._state.predict(X, EVIDENCE)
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
        label = self._state.predict_one(x, LABEL)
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
        return self._state.predict_one(x, PROBA) or self._predict_one(x, PROBA) or {}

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
        if type(self).predict is Predicting.predict and JOINT_HOOK not in self._overrides:
            score = dask.score if any_lazy(X, y, sample_weight) else accuracy.score
            right, total = score(self._snapshot(), X, y, sample_weight)
        else:
            X, y, sample_weight = take_targets(X, y, sample_weight)
            right, total = accuracy.score_labels(self.predict(X), y, sample_weight)
        require_weight(total)
        return right / total
