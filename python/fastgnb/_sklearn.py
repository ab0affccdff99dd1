"""All that fastgnb knows about scikit-learn. Only hooks and conversions import it."""

from __future__ import annotations

import inspect
import sys
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fastgnb._warn import warn

if TYPE_CHECKING:
    from fastgnb._base import Classifier
    from fastgnb._core import Scorer
    from fastgnb._settings import Settings

AnyClassifier = TypeVar("AnyClassifier", bound="Classifier")

ROUTED_METHODS = ("fit", "partial_fit", "score")
# The instance attribute that holds the metadata requests, as plain dicts.
REQUESTS = "_metadata_requests"


class NotFittedError(ValueError, AttributeError):
    """Raised in place of scikit-learn's class of that name while it is not loaded."""


class DataConversionWarning(UserWarning):
    """Used in place of scikit-learn's class of that name while it is not loaded."""


def _theirs_if_loaded(own: type[Any]) -> Any:
    return getattr(sys.modules.get("sklearn.exceptions"), own.__name__, own)


def not_fitted_error() -> Exception:
    error: Exception = _theirs_if_loaded(NotFittedError)(
        "This GaussianNB instance is not fitted yet. Call 'fit' with appropriate arguments "
        "before using this estimator."
    )
    return error


def warn_of_column_vector() -> None:
    warn(
        "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead.",
        _theirs_if_loaded(DataConversionWarning),
    )


def tags(skip_gaps: bool) -> Any:
    from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

    return Tags(
        estimator_type="classifier",
        target_tags=TargetTags(required=True),
        classifier_tags=ClassifierTags(),
        input_tags=InputTags(sparse=not skip_gaps, allow_nan=skip_gaps),
    )


def html_repr(estimator: Classifier) -> str:
    """scikit-learn's diagram if the program uses scikit-learn, and otherwise plain text."""
    import html

    if sys.modules.get("sklearn") is not None:
        from sklearn import get_config
        from sklearn.utils import estimator_html_repr

        if get_config()["display"] == "diagram":
            return str(estimator_html_repr(estimator))
    return f"<pre>{html.escape(repr(estimator))}</pre>"


def cloned(estimator: AnyClassifier) -> AnyClassifier:
    from sklearn.base import clone

    params = estimator.get_params(deep=False)
    twin = type(estimator)(**{name: clone(value, safe=False) for name, value in params.items()})
    if hasattr(estimator, REQUESTS):
        setattr(twin, REQUESTS, getattr(estimator, REQUESTS))
    return twin


def _metadata_names(estimator: Classifier, method: str) -> list[str]:
    parameters = list(inspect.signature(getattr(estimator, method)).parameters.values())[2:]
    return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def metadata_request(estimator: Classifier, requests: dict[str, Any] | None = None) -> Any:
    from sklearn.utils.metadata_routing import MetadataRequest

    requests = getattr(estimator, REQUESTS, {}) if requests is None else requests
    request = MetadataRequest(owner=type(estimator).__name__)
    for method in ROUTED_METHODS:
        for name in _metadata_names(estimator, method):
            alias = requests.get(method, {}).get(name)
            getattr(request, method).add_request(param=name, alias=alias)
    return request


def set_request(estimator: AnyClassifier, method: str, aliases: dict[str, Any]) -> AnyClassifier:
    from sklearn import get_config
    from sklearn.utils.metadata_routing import UNCHANGED

    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError(
            "This method is only available when metadata routing is enabled. "
            "Call sklearn.set_config(enable_metadata_routing=True)."
        )
    if unexpected := aliases.keys() - _metadata_names(estimator, method):
        raise TypeError(f"Unexpected args: {sorted(unexpected)} in {method}.")
    old = getattr(estimator, REQUESTS, {})
    changes = {name: alias for name, alias in aliases.items() if alias is not UNCHANGED}
    requests = old | {method: old.get(method, {}) | changes}
    metadata_request(estimator, requests)  # refuses bad aliases
    setattr(estimator, REQUESTS, requests)
    return estimator


def _their_class() -> Any:
    try:
        from sklearn.naive_bayes import GaussianNB
    except ImportError as error:
        raise ImportError("This needs scikit-learn: install fastgnb's 'sklearn' extra.") from error
    return GaussianNB


def _refuse_classes_without_data(classes: Any, count: Any, prior: Any) -> None:
    ghosts = (np.asarray(count) == 0) & (np.asarray(prior) > 0)
    if ghosts.any():
        raise ValueError(
            f"Class {classes[ghosts].tolist()[0]!r} has a prior but no data. scikit-learn would "
            "predict it and fastgnb would not. Give it data first."
        )


def _refuse_zero_variance(classes: Any, variance: Any) -> None:
    if (variance <= 0).any():
        k, j = np.argwhere(variance <= 0)[0]
        raise ValueError(
            f"Class {classes.tolist()[k]!r} has zero variance in feature {j}, for which "
            "scikit-learn predicts NaN. Drop the feature, or use shared smoothing above 0."
        )


def fitted_attributes(model: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """Copies of the attributes of a scikit-learn model that fastgnb can stand in for."""
    if not isinstance(model, _their_class()):
        raise TypeError(f"Expected scikit-learn's GaussianNB, got {type(model).__name__}.")
    if not hasattr(model, "theta_"):
        raise not_fitted_error()
    values = {name: np.array(getattr(model, name)) for name in names if hasattr(model, name)}
    for name in ("theta_", "var_", "class_prior_", "class_count_", "epsilon_"):
        if name in values:
            values[name] = values[name].astype(np.float64)[()]
    values.pop("n_features_in_", None)
    classes = values["classes_"]
    _refuse_classes_without_data(classes, values.get("class_count_", 1), values["class_prior_"])
    _refuse_zero_variance(classes, values["var_"])
    return values


def positional_priors(model: Any) -> list[float] | None:
    """scikit-learn takes even a pandas Series of priors by position."""
    return None if model.priors is None else [float(prior) for prior in model.priors]


def to_sklearn(scorer: Scorer, settings: Settings, has_counts: bool) -> Any:
    densities, schema = scorer.densities, scorer.schema
    _refuse_classes_without_data(schema.classes, densities.count, densities.prior)
    _refuse_zero_variance(schema.classes, densities.variance)
    # scikit-learn finds a label's row by bisection.
    order = np.argsort(schema.classes, kind="stable")
    if (order != np.arange(len(order))).any():
        raise ValueError("classes_ is not sorted, so scikit-learn would learn the wrong classes.")
    priors = None if settings.priors is None else densities.prior / densities.prior.sum()
    # It adds one epsilon to all features. From per-feature ones, only the least drowns none.
    least, most = densities.epsilon.min(), densities.epsilon.max()
    var_smoothing = settings.var_smoothing * (float(least / most) if most > 0 else 1)
    model = _their_class()(priors=priors, var_smoothing=var_smoothing)
    model.classes_ = schema.classes.copy()
    model.theta_ = densities.mean.copy()
    model.var_ = densities.variance.copy()
    model.class_prior_ = densities.prior.copy()
    model.epsilon_ = least
    model.n_features_in_ = schema.n_features
    if has_counts:
        model.class_count_ = densities.count.copy()
    if schema.has_text_names:
        model.feature_names_in_ = np.array(schema.names, object)
    return model
