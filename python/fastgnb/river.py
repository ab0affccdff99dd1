"""The estimators as river classifiers, whose rows may bring new features and lack old ones."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np

try:
    import narwhals  # river requires it, and gives its own results through it
    from river import base
except ImportError as error:
    raise ImportError("This needs river: install fastgnb's 'river' extra.") from error

from fastgnb._estimators import gaussian, mixed
from fastgnb._estimators.base import NaiveBayes
from fastgnb._estimators.load import load_as
from fastgnb._estimators.protocol import Classifier
from fastgnb._model.predict import LABEL, PROBA
from fastgnb._model.settings import LevelSmoothing, Smoothing
from fastgnb._state import updates
from fastgnb._types import File

__all__ = ["GaussianNB", "MixedNB", "load"]

# A model needs a feature. If its first row is empty, it gets this one, which holds only gaps.
_EMPTY_FIRST_ROW = {"(none)": None}


class _RiverProtocol(base.Classifier, Classifier):
    """Puts river's protocol before the plain classes' one, which is scikit-learn's."""


class RiverNB(NaiveBayes, _RiverProtocol):
    """river's conventions. For speed, it calls the shortcuts itself."""

    _has_open_features = True
    _multiclass = True
    missing = "ignore"

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:  # type: ignore[override]
        """Learn from one row. A new label adds a class, and a new name a feature.

        Parameters
        ----------
        x : dict or record
            The row. An absent name, None or NaN is skipped.
        y : object
            Its label.
        w : float, default=1.0
            Its weight.
        """
        if not self._state.shortcuts.learn_one(self, x, y, w):
            is_empty = isinstance(x, Mapping) and not x and not self._state.is_fitted()
            super().learn_one(_EMPTY_FIRST_ROW if is_empty else x, y, w)

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """Give the most probable label for one row.

        Parameters
        ----------
        x : dict or record
            The row. Gaps, and features that were never learnt, are skipped.
        **kwargs : dict
            Ignored, as in river's classifiers.

        Returns
        -------
        label : object
            One of `classes_`, or None before any data.
        """
        label = self._state.shortcuts.predict_one(x, LABEL)
        return self._predict_one(x, LABEL) if label is None else label

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Give each class's probability for one row.

        Parameters
        ----------
        x : dict or record
            The row. Gaps, and features that were never learnt, are skipped.
        **kwargs : dict
            Ignored, as in river's classifiers.

        Returns
        -------
        probabilities : dict
            By label. It is empty before any data.
        """
        return self._state.shortcuts.predict_one(x, PROBA) or self._predict_one(x, PROBA) or {}

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learn from a batch, as `learn_one` would from each of its rows.

        Parameters
        ----------
        X : frame of shape (n_samples, n_columns)
            The rows. Columns go by name, and may be new or absent.
        y : array-like of shape (n_samples,)
            Their labels.
        w : array-like of shape (n_samples,), optional
            Their weights.
        """
        updates.absorb(self._state, self._batch_model(X, y, w, known=None))

    def predict_many(self, X: Any) -> Any:
        """Give the most probable label for each row of a batch.

        Parameters
        ----------
        X : pandas, polars or pyarrow frame of shape (n_samples, n_columns)
            The rows. Columns go by name, and may be unknown or absent.

        Returns
        -------
        labels : column of shape (n_samples,)
            In the library of `X`, and with its index. They are None before any data.
        """
        frame = narwhals.from_native(X, eager_only=True)
        labels = self._predict_batch(X, LABEL) if self._state.is_fitted() else [None] * len(frame)
        if frame.implementation.is_pandas():
            return narwhals.get_native_namespace(frame).Series(labels, X.index)
        return narwhals.new_series("", labels, backend=frame.implementation).to_native()

    def predict_proba_many(self, X: Any) -> Any:
        """Give each class's probability for each row of a batch.

        Parameters
        ----------
        X : pandas, polars or pyarrow frame of shape (n_samples, n_columns)
            The rows. Columns go by name, and may be unknown or absent.

        Returns
        -------
        probabilities : frame of shape (n_samples, n_classes)
            In the library of `X`, and with its index. A column's name is its label, which is
            text outside pandas.
        """
        frame = narwhals.from_native(X, eager_only=True)
        labels, proba = [], np.empty((len(frame), 0))
        if self._state.is_fitted():
            labels, proba = self._snapshot().classes.labels, self._predict_batch(X, PROBA)
        if frame.implementation.is_pandas():
            return narwhals.get_native_namespace(frame).DataFrame(proba, X.index, labels)
        columns = dict(zip(map(str, labels), proba.T, strict=True))
        return narwhals.from_dict(columns, backend=frame.implementation).to_native()

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Give a model with the same parameters.

        Parameters
        ----------
        new_params : dict, optional
            Parameters to change.
        include_attributes : bool, default=False
            Whether it also gets a copy of what this one has learnt.

        Returns
        -------
        clone : object
            A model that shares nothing with this one.
        """
        clone: Self = super().clone(new_params)
        if include_attributes:
            clone._take_attributes(vars(copy.deepcopy(self)) | clone._state.parameters_of(clone))
            clone._follow_parameters()
        return clone

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(self._state.parameters_of(self)) - {"categorical_features", "bins", "missing"}

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change parameters at once, for all rows seen. If one is refused, none changes.

        Parameters
        ----------
        new_attrs : dict
            The values by name. All but `categorical_features`, `bins` and `missing` can change.
        """
        with self._state.lock:
            before = {name: getattr(self, name) for name in self._mutable_attributes}
            try:
                super().mutate(new_attrs)
                self._follow_parameters()
            except BaseException:
                self._take_attributes(before)
                raise

    def _follow_parameters(self) -> None:
        updates.apply_settings(self._state, self._state.settings_of(self))


class GaussianNB(RiverNB, gaussian.GaussianNB):
    """Gaussian naive Bayes for a stream of rows whose features are all numbers.

    It has the other methods and the attributes of `fastgnb.GaussianNB`, such as `decay`,
    `merge`, `explain` and `save`, and always skips gaps.

    Parameters
    ----------
    priors : dict, optional
        The classes' prior probabilities by label. By default, each class's share of the weight.
    var_smoothing, smoothing, ddof, calibration, feature_weights, bounds
        As in `fastgnb.GaussianNB`.

    Examples
    --------
    >>> from fastgnb.river import GaussianNB
    >>> model = GaussianNB()
    >>> model.learn_one({"size": 1}, "small")
    >>> model.learn_one({"size": 9, "age": 3}, "large")
    >>> model.predict_one({"size": 2, "height": 5})
    'small'
    """

    def __init__(
        self,
        priors: Any = None,
        *,
        var_smoothing: float | None = 1e-9,
        smoothing: Smoothing = "capped",
        ddof: int = 0,
        calibration: Mapping[str, Any] | None = None,
        feature_weights: Any = None,
        bounds: Mapping[Any, Any] | None = None,
    ) -> None:
        super().__init__(
            priors,
            var_smoothing=var_smoothing,
            smoothing=smoothing,
            ddof=ddof,
            missing="ignore",
            calibration=calibration,
            feature_weights=feature_weights,
            bounds=bounds,
        )


class MixedNB(RiverNB, mixed.MixedNB):
    """Naive Bayes for a stream of rows with numbers, text and booleans.

    It has the other methods and the attributes of `fastgnb.MixedNB`, such as `decay`,
    `merge`, `explain` and `save`. An absent name is a gap.

    Parameters
    ----------
    priors : dict, optional
        The classes' prior probabilities by label. By default, each class's share of the weight.
    categorical_features : list of str, optional
        The names of further features to take as categorical, such as integer codes.
    missing : {"ignore", "learn"}, default="ignore"
        Whether a gap is skipped, or is a level of its own in a categorical or binned feature.
    alpha, level_smoothing, var_smoothing, smoothing, ddof, calibration, feature_weights
        As in `fastgnb.MixedNB`.
    bins, bounds : dict, optional
        Likewise, by name.

    Examples
    --------
    >>> from fastgnb.river import MixedNB
    >>> model = MixedNB()
    >>> model.learn_one({"colour": "red"}, "cherry")
    >>> model.learn_one({"colour": "green", "size": 7.0}, "apple")
    >>> model.predict_one({"colour": "red"})
    'cherry'
    """

    def __init__(
        self,
        priors: Any = None,
        *,
        categorical_features: Any = None,
        alpha: float = 1.0,
        level_smoothing: LevelSmoothing = "proportional",
        var_smoothing: float | None = None,
        smoothing: Smoothing = "pooled",
        ddof: int = 0,
        missing: Literal["ignore", "learn"] = "ignore",
        calibration: Mapping[str, Any] | None = None,
        feature_weights: Any = None,
        bins: Mapping[Any, Any] | None = None,
        bounds: Mapping[Any, Any] | None = None,
    ) -> None:
        super().__init__(
            priors,
            categorical_features=categorical_features,
            alpha=alpha,
            level_smoothing=level_smoothing,
            var_smoothing=var_smoothing,
            smoothing=smoothing,
            ddof=ddof,
            missing=missing,
            calibration=calibration,
            feature_weights=feature_weights,
            bins=bins,
            bounds=bounds,
        )


def load(path: File) -> GaussianNB | MixedNB:
    """Read a model that `save` wrote, as `fastgnb.load` does, into a class of this module.

    Parameters
    ----------
    path : str, path-like or binary file object
        The file, saved from any of fastgnb's classes.

    Returns
    -------
    model : GaussianNB or MixedNB
        It goes on from the saved one, and skips any gaps that that refused.
    """

    def gaussian_nb(missing: str, **parameters: Any) -> GaussianNB:
        return GaussianNB(**parameters)

    def mixed_nb(missing: str, **parameters: Any) -> MixedNB:
        return MixedNB(missing="learn" if missing == "learn" else "ignore", **parameters)

    model = load_as(path, gaussian_nb, mixed_nb)
    model._follow_parameters()
    return model
