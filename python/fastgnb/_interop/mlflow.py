"""Showing a fit to MLflow's autolog, which patches only the classes inside scikit-learn."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sized
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sklearn.naive_bayes import GaussianNB

from fastgnb._input import exports_arrow, is_instance, is_lazy, read_labels, take_targets

# The estimator whose fit is to be logged. Any fits that it makes itself are not.
_logging: ContextVar[object] = ContextVar("logging", default=None)


def _can_reread(data: object) -> bool:
    if isinstance(data, Iterator) or is_instance(data, "duckdb", "DuckDBPyRelation"):
        return False
    return not (is_lazy(data) or (exports_arrow(data) and not isinstance(data, Sized)))


class Autologged:
    """After its own fit, it passes through scikit-learn's patched one, which then learns nothing.

    So the model and the errors are the same with and without MLflow.
    """

    # The parameters are checked by fastgnb.
    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    if not TYPE_CHECKING:

        def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
            """Learn afresh, and show the fit to MLflow if it is logging.

            Parameters
            ----------
            X : array-like, frame, records or sparse data of shape (n_samples, n_features)
                The training rows, as the plain class takes them.
            y : array-like of shape (n_samples,), or str
                The labels, or the name of the column of `X` that holds them.
            sample_weight : array-like of shape (n_samples,), or str, optional
                Frequencies, or the name of their column.

            Returns
            -------
            self : object
                The fitted model.
            """
            return self._fit_and_log(X, y, sample_weight)

        def _fit_and_log(self, X, y, sample_weight, **others):
            # autolog loads this module.
            if "mlflow.sklearn" not in sys.modules or _logging.get() is not None:
                return super().fit(X, y, sample_weight, **others)
            token = _logging.set(self)
            try:
                super().fit(X, y, sample_weight, **others)
                # MLflow would gather a Dask collection in memory, and a stream is used up.
                if all(map(_can_reread, (X, y, sample_weight))):
                    X, y, sample_weight = take_targets(X, y, sample_weight)
                    labels = read_labels(y)
                    y = labels.classes[labels.positions[labels.codes]]
                    GaussianNB.fit(self, X, y, sample_weight)
            finally:
                _logging.reset(token)
            return self

        def _partial_fit(self, X, y, classes=None, _refit=False, sample_weight=None):
            """The private method that scikit-learn's fit learns through."""
            if _logging.get() is self:
                return self
            if _refit:
                return self.fit(X, y, sample_weight)
            return self.partial_fit(X, y, classes, sample_weight)

        def __delattr__(self, name: str) -> None:
            # scikit-learn's fit deletes the feature names, expecting to learn them again.
            if _logging.get() is not self:
                super().__delattr__(name)
