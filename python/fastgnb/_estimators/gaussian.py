"""Gaussian naive Bayes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, Self

from fastgnb._estimators.base import Fitted, NaiveBayes
from fastgnb._model.settings import Smoothing
from fastgnb._types import Array


class GaussianNB(NaiveBayes):
    """Gaussian naive Bayes, for features that are all numbers.

    Parameters
    ----------
    priors : sequence of length n_classes, dict or pandas Series, optional
        The classes' prior probabilities, in the order of `classes_` or by label.
        By default, each class's share of the weight.
    var_smoothing : float or None, default=1e-9
        The share of a feature variance that is added to every class's variance. None is 0.1
        with "pooled", and otherwise 1e-9.
    smoothing : {"capped", "shared", "per_feature", "pooled"}, default="capped"
        Which variance that is. "shared" takes the widest feature's, as scikit-learn does.
        "capped" does too, but takes at most 2.5e8 times the median one, so that an ID or a
        timestamp cannot erase the other features. "per_feature" takes each feature's own,
        and "pooled" its own within the classes, averaged by their weights.
    ddof : {0, 1}, default=0
        With 1, a class of weight W >= 2 divides its squared deviations by W - 1.
    missing : {"raise", "ignore"}, default="raise"
        Whether a NaN, null, masked value or absent key is an error or is skipped.
    calibration : dict, optional
        The "scale", "power" and "bias" that turn raw probabilities into calibrated ones,
        as `TunedNB` finds them.
    feature_weights : sequence of length n_features or dict, optional
        What each feature's log density is multiplied by, from 0 to 1e4. In a dict by name, an
        absent feature has 1.
    bounds : dict, optional
        From a numeric feature's name or position to (low, high), where None is an open end. The
        posteriors read a value outside as the nearer bound. Learning, the joint and
        `score_samples` read it as it is.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_count_ : ndarray of shape (n_classes,)
        Each class's total weight.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's prior probability.
    theta_ : ndarray of shape (n_classes, n_features)
        The means.
    var_ : ndarray of shape (n_classes, n_features)
        The variances, with `epsilon_` added. `sigma_` is another name for it.
    epsilon_ : float, or ndarray of shape (n_features,) with "per_feature" or "pooled"
        What smoothing adds to the variances.
    feature_weights_ : ndarray of shape (n_features,)
        Each feature's weight. It is read-only.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were named with strings.

    See Also
    --------
    MixedNB : For tables that also have text or categories.
    TunedNB : Chooses the smoothing and a calibration by cross-validation.

    Notes
    -----
    Assigning to an attribute, or writing into it, changes the model.

    Examples
    --------
    >>> from fastgnb import GaussianNB
    >>> model = GaussianNB().fit([[0], [2], [4], [6]], ["low", "low", "high", "high"])
    >>> model.predict([[5]]).tolist()
    ['high']
    """

    # Pickles name the class by its public path.
    __module__ = "fastgnb"

    _name, _is_editable = "GaussianNB", True
    sigma_ = Fitted[Array]("var_")

    # For subclasses whose constructors set only scikit-learn's parameters.
    smoothing: str = "capped"
    ddof = 0
    missing = "raise"
    calibration: Mapping[str, Any] | None = None
    feature_weights: Any = None
    bounds: Mapping[Any, Any] | None = None

    def __init__(
        self,
        priors: Any = None,
        *,
        var_smoothing: float | None = 1e-9,
        smoothing: Smoothing = "capped",
        ddof: int = 0,
        missing: Literal["raise", "ignore"] = "raise",
        calibration: Mapping[str, Any] | None = None,
        feature_weights: Any = None,
        bounds: Mapping[Any, Any] | None = None,
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.smoothing = smoothing
        self.ddof = ddof
        self.missing = missing
        self.calibration = calibration
        self.feature_weights = feature_weights
        self.bounds = bounds

    def to_sklearn(self) -> Any:
        """Convert to scikit-learn's class, which goes on learning by its own rules.

        Returns
        -------
        model : sklearn.naive_bayes.GaussianNB
            A fitted model with the same predictions.

        Raises
        ------
        ValueError
            If the predictions would differ: with a calibration, feature weights, bounds, a
            variance of 0, or a class that has a prior but no data.
        TypeError
            If a subclass overrides `predict_log_proba` or ``_joint_log_likelihood``.
        """
        from fastgnb._interop import sklearn_models

        self._refuse_overrides("to_sklearn", self._overrides)
        return sklearn_models.to_sklearn(self._state)

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """Convert from scikit-learn's class.

        Parameters
        ----------
        model : sklearn.naive_bayes.GaussianNB
            A fitted model.

        Returns
        -------
        converted : GaussianNB
            A model with the same predictions, and with scikit-learn's ``smoothing="shared"``.
        """
        from fastgnb._interop import sklearn_models

        parameters, attributes = sklearn_models.read_sklearn(model)
        self = cls(**parameters)
        self.smoothing = "shared"
        for name, value in attributes.items():
            setattr(self, name, value)
        self._snapshot()  # refuses attributes that disagree
        return self
