"""An estimator's parameters, checked."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.scorer import Calibration
from fastgnb._input import Classes, ReadOptions, as_classes, locate, unite
from fastgnb._types import Array

_SHARED = ("priors", "var_smoothing", "smoothing", "ddof", "missing", "calibration")
PARAMETER_NAMES = {"GaussianNB": _SHARED, "MixedNB": (*_SHARED, "categorical_features", "alpha")}
DEFAULT_VAR_SMOOTHING = 1e-9
# How far the priors' sum may be from 1, as in scikit-learn.
PRIOR_SUM_TOLERANCE = 1.001e-5
# Within these, no cost can overflow.
ALPHA_RANGE = CURVE_RANGE = (1e-300, 1e290)
COUNT_MISMATCH = "Number of priors must match number of classes."


class PerClass:
    """A number for each class, given in a sequence or by label."""

    def __init__(self, given: Any) -> None:
        self.labels = tuple(given.keys()) if hasattr(given, "keys") else None
        self.values = np.array(
            given if self.labels is None else [v for _, v in given.items()], float
        )
        if self.values.ndim != 1:
            raise TypeError("not a vector")
        self.total = sum(self.values.tolist())

    @cached_property
    def classes(self) -> Classes:
        return Classes(as_classes(list(self.labels or ())))

    def as_parameter(self) -> Any:
        values = self.values.tolist()
        return values if self.labels is None else dict(zip(self.labels, values, strict=True))


class Curve(NamedTuple):
    """The `calibration` parameter; see docs/api.md."""

    scale: float
    power: float
    bias: PerClass

    def as_parameter(self) -> dict[str, Any]:
        return {"scale": self.scale, "power": self.power, "bias": self.bias.as_parameter()}


class Settings(NamedTuple):
    """Checked parameters, and which estimator they belong to."""

    estimator: str
    open_features: bool  # whether a row may bring new features, as in river
    priors: PerClass | None
    var_smoothing: float
    smoothing: str
    ddof: int
    missing: str
    calibration: Curve | None
    categorical_features: tuple[Any, ...] | None = None
    alpha: float = 1.0

    @property
    def is_mixed(self) -> bool:
        return self.estimator == "MixedNB"

    @property
    def skip_gaps(self) -> bool:
        return self.missing == "ignore"

    @property
    def has_positional_priors(self) -> bool:
        return self.priors is not None and self.priors.labels is None

    def rules(self, *, learning: bool) -> ReadOptions:
        """How input is to be read."""
        return ReadOptions(
            self.estimator, learning, self.is_mixed, self.categorical_features, self.open_features
        )

    def as_parameters(self) -> dict[str, Any]:
        """The parameters in built-in types, as the constructor takes them."""
        return {name: _plain(getattr(self, name)) for name in PARAMETER_NAMES[self.estimator]}

    def priors_for(self, classes: Classes) -> Array | None:
        """The given priors, in the order of the classes."""
        priors = self.priors
        if priors is None:
            return None
        if priors.labels is None and len(priors.values) != len(classes):
            raise count_mismatch(priors, classes)
        if not abs(priors.total - 1) <= PRIOR_SUM_TOLERANCE:
            raise ValueError("The sum of the priors should be 1.")
        if priors.labels is None:
            return priors.values
        positions = locate(classes.array, priors.classes)
        if positions.min() < 0:
            raise ValueError(
                f"{COUNT_MISMATCH} priors goes by label and has none for "
                f"{classes.array[positions < 0]}. (Inside an ensemble that renumbers the labels, "
                "give the priors as a list.)"
            )
        return np.asarray(priors.values[positions])

    def calibration_for(self, classes: Classes) -> Calibration | None:
        """The calibration of these classes. One that it does not name has no bias."""
        if self.calibration is None:
            return None
        scale, power, bias = self.calibration
        if not bias.labels:
            return Calibration(scale, power, np.zeros(len(classes)))
        try:
            unite([classes.array[:1], bias.classes.array[:1]])
        except ValueError:
            raise ValueError(
                f"calibration has a bias for labels such as {bias.labels[0]!r}, but the classes "
                f"are such as {classes.labels[0]!r}. (An ensemble may have renumbered them.)"
            ) from None
        positions = locate(classes.array, bias.classes)
        return Calibration(scale, power, np.where(positions < 0, 0, bias.values[positions]))

    def check_against(self, classes: Classes) -> None:
        """Raise unless the priors and the calibration fit these classes."""
        self.priors_for(classes)
        self.calibration_for(classes)

    def check_same_kinds(self, new: Settings) -> None:
        if self.categorical_features != new.categorical_features:
            raise ValueError(
                "categorical_features cannot change while a model learns, as numbers and levels "
                "are kept in different ways. Call fit to start afresh."
            )

    def require_priors_by_label(self) -> None:
        if self.has_positional_priors:
            raise ValueError(
                "Positional priors cannot follow classes that are found on the way. "
                "Give priors by label, as a dict such as {'spam': 0.2, 'ham': 0.8}."
            )


def count_mismatch(priors: PerClass, classes: Classes) -> ValueError:
    if priors.labels is None:
        return ValueError(f"{COUNT_MISMATCH} They are {len(priors.values)} and {len(classes)}.")
    spare = priors.classes.array[locate(priors.classes.array, classes) < 0]
    return ValueError(f"{COUNT_MISMATCH} priors names {spare}, which the data does not have.")


def _plain(value: Any) -> Any:
    if isinstance(value, (PerClass, Curve)):
        return value.as_parameter()
    return list(value) if isinstance(value, tuple) else value


def check_settings(
    estimator: str, parameters: Mapping[str, Any], open_features: bool = False
) -> Settings:
    checked = {}
    for name in PARAMETER_NAMES[estimator]:
        check, expected = _CHECKS[name]
        try:
            checked[name] = check(parameters[name])
        except (TypeError, ValueError, OverflowError):
            raise ValueError(
                f"The {name!r} parameter of {estimator} must be {expected}. "
                f"Got {parameters[name]!r}."
            ) from None
    if (priors := checked["priors"]) is not None:
        if priors.labels is not None and len(set(priors.labels)) != len(priors.labels):
            raise ValueError("priors names a label more than once.")
        if (priors.values < 0).any():
            raise ValueError("Priors must be non-negative.")
    return Settings(estimator, open_features, **checked)


def _number(value: Any, least: float, most: float) -> float:
    if not isinstance(value, (float, Real)) or not least <= float(value) <= most:
        raise ValueError
    return float(value)


def _option(value: Any, *options: Any) -> Any:
    if not isinstance(value, (str, int, Real)):
        raise TypeError
    return options[options.index(value)]


def _curve(value: Any) -> Curve:
    if not isinstance(value, Mapping) or value.keys() | {"bias"} != set(Curve._fields):
        raise TypeError
    bias = PerClass(value.get("bias", {}))
    if bias.labels is None or not (np.abs(bias.values) <= CURVE_RANGE[1]).all():
        raise ValueError
    return Curve(_number(value["scale"], *CURVE_RANGE), _number(value["power"], *CURVE_RANGE), bias)


def _features(value: Any) -> tuple[Any, ...]:
    """Names and positions. A mask of booleans, as scikit-learn takes it, gives positions."""
    items: list[Any] = [value] if isinstance(value, (str, Integral)) else list(value)
    is_flag = [isinstance(item, (bool, np.bool_)) for item in items]
    if all(is_flag):
        return tuple(np.flatnonzero(items).tolist())
    if any(is_flag) or not all(isinstance(item, (str, Integral)) for item in items):
        raise TypeError
    return tuple(str(item) if isinstance(item, str) else int(item) for item in items)


# For each parameter: a function that gives its checked value or raises, and what it expects.
_CHECKS: dict[str, tuple[Any, str]] = {
    "priors": (
        lambda value: None if value is None else PerClass(value),
        "None, a sequence of numbers or a mapping by label",
    ),
    "var_smoothing": (
        lambda value: _number(value, 0, math.nextafter(math.inf, 0)),
        "a finite float of at least 0",
    ),
    "smoothing": (
        lambda value: _option(value, "capped", "shared", "per_feature"),
        "'capped', 'shared' or 'per_feature'",
    ),
    "ddof": (lambda value: _option(value, 0, 1), "0 or 1"),
    "missing": (lambda value: _option(value, "raise", "ignore"), "'raise' or 'ignore'"),
    "calibration": (
        lambda value: None if value is None else _curve(value),
        "None, or a dict of a positive 'scale' and 'power' and a 'bias' by label",
    ),
    "categorical_features": (
        lambda value: None if value is None else _features(value),
        "None, or a list of names or positions",
    ),
    "alpha": (lambda value: _number(value, *ALPHA_RANGE), "a float above 0 (1e-300 to 1e290)"),
}
