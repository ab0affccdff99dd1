"""Naive Bayes for tables of numbers, text and categories."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from fastgnb._estimators.base import Fitted, NaiveBayes
from fastgnb._model.settings import LevelSmoothing, Smoothing
from fastgnb._types import Array


class MixedNB(NaiveBayes):
    """Naive Bayes for a table as it is, with numbers, text, categories and gaps.

    Numeric columns are Gaussian, and their units do not matter. Text, boolean and categorical
    columns have P(level | class) = (n + a) / (N + a K), where n is the class's weight on the
    level, N its weight on all the feature's levels, K the number of levels seen, and a the
    class's made-up rows. A level that was never seen in training is skipped, like a gap.

    Parameters
    ----------
    priors : sequence of length n_classes, dict or pandas Series, optional
        The classes' prior probabilities, in the order of `classes_` or by label.
        By default, each class's share of the weight.
    categorical_features : list of str or int, optional
        The names or positions of further columns to take as categorical, such as integer codes.
    alpha : float, default=1.0
        How many made-up rows every level gets for each class. It is above 0.
    level_smoothing : {"proportional", "laplace"}, default="proportional"
        How those are shared among the classes: as the feature's real rows are, so that a level
        with few rows stays near the priors; or equally, as in textbooks.
    var_smoothing : float, optional
        The share of a feature variance that is added to every class's variance. By default, 0.1
        with "pooled", and otherwise 1e-9.
    smoothing : {"pooled", "per_feature", "capped", "shared"}, default="pooled"
        Which variance that is; see `GaussianNB`.
    ddof : {0, 1}, default=0
        With 1, a class of weight W >= 2 divides its squared deviations by W - 1.
    missing : {"ignore", "learn", "raise"}, default="ignore"
        Whether a gap, such as a NaN, null, empty text or absent key, is skipped or is an error.
        With "learn", it is a level of its own in categorical and binned features.
    calibration : dict, optional
        The "scale", "power" and "bias" that turn raw probabilities into calibrated ones,
        as `TunedNB` finds them.
    feature_weights : sequence of length n_features or dict, optional
        What each feature's log density is multiplied by, from 0 to 1e4. In a dict by name, an
        absent feature has 1.
    bins : dict, optional
        From a numeric column's name or position to its rising inner edges. Its values then count
        as the levels (-inf, e1], (e1, e2], ..., (en, inf), in place of a Gaussian.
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
    is_categorical_ : ndarray of bool, of shape (n_features,)
        Which features are categorical.
    theta_ : ndarray of shape (n_classes, n_numeric)
        The means of the other features.
    var_ : ndarray of shape (n_classes, n_numeric)
        Their variances, with `epsilon_` added.
    epsilon_ : ndarray of shape (n_numeric,), or float with "capped" or "shared"
        What smoothing adds to the variances.
    categories_ : list of ndarray of shape (n_levels,)
        The sorted levels of each categorical feature.
    category_count_ : list of ndarray of shape (n_classes, n_levels)
        Each class's weight on those levels.
    is_binned_ : ndarray of bool, of shape (n_features,)
        Which features are binned. They stay in `theta_` and `var_`.
    bin_edges_ : list of ndarray of shape (n_edges,)
        The edges of each binned feature.
    bin_count_ : list of ndarray of shape (n_classes, n_edges + 1)
        Each class's weight in those bins.
    gap_count_ : ndarray of shape (n_classes, n_features)
        Each class's weight of gaps.
    feature_weights_ : ndarray of shape (n_features,)
        Each feature's weight.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were named with strings.

    See Also
    --------
    GaussianNB : For features that are all numbers.
    TunedNB : Chooses the smoothing and a calibration by cross-validation.

    Notes
    -----
    The fitted attributes are read-only.

    Examples
    --------
    >>> from fastgnb import MixedNB
    >>> rows = [{"colour": "red", "size": 1.0}, {"colour": "red", "size": 3.0},
    ...         {"colour": "green", "size": 7.0}, {"colour": None, "size": 9.0}]
    >>> model = MixedNB().fit(rows, ["cherry", "cherry", "apple", "apple"])
    >>> model.predict_one({"colour": "red", "size": 5.0})
    'cherry'
    """

    # Pickles name the class by its public path.
    __module__ = "fastgnb"

    _name, _is_editable = "MixedNB", False
    is_categorical_ = Fitted[Array]("is_categorical_")
    categories_ = Fitted[list[Array]]("categories_")
    category_count_ = Fitted[list[Array]]("category_count_")
    is_binned_ = Fitted[Array]("is_binned_")
    bin_edges_ = Fitted[list[Array]]("bin_edges_")
    bin_count_ = Fitted[list[Array]]("bin_count_")
    gap_count_ = Fitted[Array]("gap_count_")

    # For subclasses whose constructors do not set these.
    level_smoothing: str = "proportional"
    bounds: Mapping[Any, Any] | None = None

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
        missing: Literal["ignore", "learn", "raise"] = "ignore",
        calibration: Mapping[str, Any] | None = None,
        feature_weights: Any = None,
        bins: Mapping[Any, Any] | None = None,
        bounds: Mapping[Any, Any] | None = None,
    ) -> None:
        self.priors = priors
        self.categorical_features = categorical_features
        self.alpha = alpha
        self.level_smoothing = level_smoothing
        self.var_smoothing = var_smoothing
        self.smoothing = smoothing
        self.ddof = ddof
        self.missing = missing
        self.calibration = calibration
        self.feature_weights = feature_weights
        self.bins = bins
        self.bounds = bounds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.sparse = self.categorical_features is None
        return tags
