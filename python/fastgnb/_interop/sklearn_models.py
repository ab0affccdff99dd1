"""Converting to and from scikit-learn's GaussianNB, by way of the fitted attributes."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._errors import not_fitted_error
from fastgnb._model.estimates import feature_weights
from fastgnb._model.review import usable
from fastgnb._state.attributes import EDITABLE
from fastgnb._state.state import State

_NUMBERS = ("theta_", "var_", "class_prior_", "class_count_", "epsilon_")


def _their_class() -> Any:
    try:
        from sklearn.naive_bayes import GaussianNB
    except ImportError as error:
        raise ImportError("This needs scikit-learn: install fastgnb's 'sklearn' extra.") from error
    return GaussianNB


def _portable(attributes: dict[str, Any]) -> dict[str, Any]:
    """Copies of the attributes that are set, if both libraries predict alike with them."""
    values = {
        name: np.array(value, np.float64 if name in _NUMBERS else None)[()]
        for name, value in attributes.items()
        if value is not None
    }
    labels = values["classes_"].tolist()
    lacks_data = (np.asarray(values.get("class_count_", 1)) == 0) & (values["class_prior_"] > 0)
    if lacks_data.any():
        raise ValueError(
            f"Class {labels[lacks_data.argmax()]!r} has a prior but no data. scikit-learn would "
            "predict it and fastgnb would not. Give it data first."
        )
    if (values["var_"] <= 0).any():
        k, j = np.argwhere(values["var_"] <= 0)[0]
        raise ValueError(
            f"Class {labels[k]!r} has zero variance in feature {j}, for which "
            "scikit-learn predicts NaN. Drop the feature, or use shared smoothing above 0."
        )
    return values


def read_sklearn(model: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The parameters and the fitted attributes under which fastgnb predicts as `model` does."""
    if not isinstance(model, _their_class()):
        raise TypeError(f"Expected scikit-learn's GaussianNB, got {type(model).__name__}.")
    if not hasattr(model, "theta_"):
        raise not_fitted_error("GaussianNB")
    for name in ("a calibration", "feature_weights", "bounds"):
        if getattr(model, name.removeprefix("a "), None) is not None:
            raise ValueError(f"The model has {name}, which this conversion cannot carry.")
    parameters = {
        # scikit-learn takes even a pandas Series of priors by position.
        "priors": None if model.priors is None else [float(prior) for prior in model.priors],
        "var_smoothing": model.var_smoothing,
    }
    names = [name for name in EDITABLE if name != "n_features_in_"]
    return parameters, _portable({name: getattr(model, name, None) for name in names})


def to_sklearn(state: State) -> Any:
    with state.lock:
        snapshot = usable(state.snapshot())
        attributes = _portable({name: state.peek(name) for name in EDITABLE})
    settings = snapshot.settings
    if settings.calibration is not None:
        raise ValueError(
            "The model has a calibration, which scikit-learn's GaussianNB cannot carry. To convert "
            "the raw model, call set_params(calibration=None) and decay(1.0) first."
        )
    if (feature_weights(snapshot) != 1).any():
        raise ValueError("The model has feature_weights, which scikit-learn's class cannot carry.")
    if snapshot.scorer.bounds is not None:
        raise ValueError("The model has bounds, which scikit-learn's class cannot carry.")
    # scikit-learn finds a label's row by bisection.
    order = np.argsort(attributes["classes_"], kind="stable")
    if (order != np.arange(len(order))).any():
        raise ValueError("classes_ is not sorted, so scikit-learn would learn the wrong classes.")

    # It adds one epsilon to all features, in proportion to the widest. Only the least of our
    # epsilons is safe for every feature, so its var_smoothing is scaled to give that one.
    epsilons = np.ravel(attributes.get("epsilon_", 0.0))
    epsilon = float(epsilons.min())
    widest = snapshot.scorer.densities.overall_variance.max(initial=0)  # 0 after an edit
    uncapped = max(epsilons.max(), settings.var_smoothing * widest)
    prior = attributes["class_prior_"]
    model = _their_class()(
        priors=None if settings.priors is None else prior / prior.sum(),
        var_smoothing=settings.var_smoothing * float(epsilon / uncapped if uncapped > 0 else 1),
    )
    vars(model).update(attributes, epsilon_=epsilon, n_features_in_=attributes["theta_"].shape[1])
    return model
