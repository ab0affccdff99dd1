"""An estimator's parameters, checked."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from fastgnb._core.scorer import Bins, Calibration
from fastgnb._input import (
    LEVEL,
    Classes,
    ReadOptions,
    Schema,
    as_classes,
    find_features,
    locate,
    unite,
)
from fastgnb._types import Array

Smoothing: TypeAlias = Literal["capped", "shared", "per_feature", "pooled"]
LevelSmoothing: TypeAlias = Literal["proportional", "laplace"]
SMOOTHINGS, LEVEL_SMOOTHINGS = get_args(Smoothing), get_args(LevelSmoothing)

_SHARED = (
    "priors",
    "var_smoothing",
    "smoothing",
    "ddof",
    "missing",
    "calibration",
    "feature_weights",
    "bounds",
)
PARAMETER_NAMES = {
    "GaussianNB": _SHARED,
    "MixedNB": (*_SHARED, "categorical_features", "alpha", "level_smoothing", "bins"),
}
DEFAULT_VAR_SMOOTHING, POOLED_VAR_SMOOTHING = 1e-9, 0.1
# How far the priors' sum may be from 1, as in scikit-learn.
PRIOR_SUM_TOLERANCE = 1.001e-5
# Within these, no cost can overflow.
ALPHA_RANGE = CURVE_RANGE = (1e-300, 1e290)
MOST_STORED_WEIGHT = 1e100
# A weight multiplies the rounding of its feature's logarithms, which must stay under 1e-9.
MOST_FEATURE_WEIGHT = 1e4
COUNT_MISMATCH = "Number of priors must match number of classes."

# Each batch needs its bins, and finding their cuts can take longer than learning it.
_cached_bins = lru_cache(4)(Bins)


class Keyed:
    """A number for each class or feature, given in a sequence, or by label or name."""

    def __init__(self, given: Any) -> None:
        self.keys = tuple(given.keys()) if hasattr(given, "keys") else None
        self.values = np.array(given if self.keys is None else [v for _, v in given.items()], float)
        if self.values.ndim != 1:
            raise TypeError("not a vector")
        self.total = sum(self.values.tolist())
        self._classes: Classes | None = None

    @property
    def classes(self) -> Classes:
        if self._classes is None:
            self._classes = Classes(as_classes(list(self.keys or ())))
        return self._classes

    def as_parameter(self) -> Any:
        values = self.values.tolist()
        return values if self.keys is None else dict(zip(self.keys, values, strict=True))


class CheckedCalibration(NamedTuple):
    """The `calibration` parameter; see docs/api.md."""

    scale: float | None  # None without a curve
    power: float | None
    bias: Keyed

    def as_parameter(self) -> dict[str, Any]:
        curve = {} if self.scale is None else {"scale": self.scale, "power": self.power}
        return curve | {"bias": self.bias.as_parameter()}


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings(ReadOptions):
    """Checked parameters, and which estimator they belong to."""

    priors: Keyed | None
    var_smoothing: float
    smoothing: str
    ddof: int
    missing: str
    calibration: CheckedCalibration | None
    feature_weights: Keyed | None
    bounds: dict[Any, tuple[float, float]] | None  # an open end is infinite
    alpha: float = 1.0
    level_smoothing: str = "laplace"
    bins: dict[Any, tuple[float, ...]] | None = None
    has_auto_var_smoothing: bool = False  # it was given as None, so `smoothing` chose it
    counts_rounding: bool = False  # as a real difference: the rule of files before format 4

    @property
    def skip_gaps(self) -> bool:
        return self.missing != "raise"

    @property
    def smooths_each_feature(self) -> bool:
        return self.smoothing in ("per_feature", "pooled")

    @property
    def has_positional_priors(self) -> bool:
        return self.priors is not None and self.priors.keys is None

    def as_parameters(self) -> dict[str, Any]:
        """The parameters in built-in types, as the constructor takes them."""
        plain = {name: _plain(getattr(self, name)) for name in PARAMETER_NAMES[self.estimator_name]}
        return plain | {"bounds": self.bounds and dict(self.bounds)}

    def as_given(self) -> dict[str, Any]:
        """`as_parameters`, but a `var_smoothing` of None and a mask stay as they were."""
        given = self.as_parameters() | (
            {"var_smoothing": None} if self.has_auto_var_smoothing else {}
        )
        if self.mask_length is not None:
            mask = np.isin(np.arange(self.mask_length), self.categorical_features or ())
            given["categorical_features"] = mask.tolist()
        return given

    def changed_in(self, other: Settings) -> list[str]:
        """The names of the parameters that have other values there."""
        own, theirs = self.as_parameters(), other.as_parameters()
        return [name for name in own if own[name] != theirs[name]]

    def priors_for(self, classes: Classes) -> Array | None:
        """The given priors, in the order of the classes."""
        priors = self.priors
        if priors is None:
            return None
        if priors.keys is None and len(priors.values) != len(classes):
            raise count_mismatch(priors, classes)
        if not abs(priors.total - 1) <= PRIOR_SUM_TOLERANCE:
            raise ValueError("The sum of the priors should be 1.")
        if priors.keys is None:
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
        if not bias.keys:
            return Calibration(scale, power, np.zeros(len(classes)))
        try:
            unite([classes.array[:1], bias.classes.array[:1]])
        except ValueError:
            raise ValueError(
                f"calibration has a bias for labels such as {bias.keys[0]!r}, but the classes "
                f"are such as {classes.labels[0]!r}. (An ensemble may have renumbered them.)"
            ) from None
        positions = locate(classes.array, bias.classes)
        return Calibration(scale, power, np.where(positions < 0, 0, bias.values[positions]))

    def feature_weights_for(self, schema: Schema) -> Array | None:
        """The given weights, in the order of the features."""
        given = self.feature_weights
        if given is None:
            return None
        if given.keys is not None:
            weights = np.ones(schema.n_features)
            for j, i in self._positions("feature_weights", given.keys, schema).items():
                weights[j] = given.values[i]
            return weights
        if len(given.values) != schema.n_features:
            raise ValueError(
                f"feature_weights has {len(given.values)} weights, but there are "
                f"{schema.n_features} features. To weigh only some, give a dict by name."
            )
        return given.values

    def edges_for(self, schema: Schema) -> dict[int, tuple[float, ...]]:
        """The edges of each binned feature, by position and in that order."""
        if not self.bins:
            return {}
        edges = list(self.bins.values())
        return {j: edges[i] for j, i in sorted(self._positions("bins", self.bins, schema).items())}

    def bins_for(self, schema: Schema) -> Bins | None:
        """The numeric features' bins. A text column is passed over, as it may hold only gaps."""
        kinds = schema.kinds
        edges = {j: each for j, each in self.edges_for(schema).items() if kinds[j] != LEVEL}
        features = tuple(schema.numeric.searchsorted(list(edges)).tolist())
        return _cached_bins(features, tuple(map(tuple, edges.values()))) if edges else None

    def bounds_for(self, schema: Schema) -> Array | None:
        """The lows and the highs of all features, as two rows; or None if none is finite."""
        if not self.bounds:
            return None
        bounds, given = np.tile([[-np.inf], [np.inf]], schema.n_features), [*self.bounds.values()]
        for j, i in self._positions("bounds", self.bounds, schema).items():
            bounds[:, j] = given[i]
        return bounds if np.isfinite(bounds).any() else None

    def check_numeric(self, schema: Schema) -> None:
        """Raise if a categorical feature has bins or bounds."""
        for name, done in [("bins", "binned"), ("bounds", "bounded")] if schema.levels else ():
            for j in self._positions(name, getattr(self, name) or (), schema):
                if schema.is_mixed and schema.kinds[j] == LEVEL:
                    raise ValueError(
                        f"{name} has column {schema.name_of(j)!r}, which is categorical. "
                        f"Only numbers can be {done}."
                    )

    def _positions(self, parameter: str, keys: Iterable[Any], schema: Schema) -> dict[int, int]:
        """For each feature that a key stands for, the index of that key."""
        indices: dict[int, int] = {}
        found = find_features(parameter, keys, schema.names, schema.n_features, self.open_features)
        for i, features in enumerate(found):
            for j in features:
                if indices.setdefault(j, i) != i:
                    raise ValueError(f"{parameter} has feature {schema.name_of(j)!r} twice.")
        return indices

    def check_against(self, classes: Classes) -> None:
        """Raise unless the priors and the calibration fit these classes."""
        self.priors_for(classes)
        self.calibration_for(classes)

    def check_feature_weights(self, stored: Callable[[], Settings | None]) -> None:
        """Raise for too large a feature weight, unless a stored model came with it."""
        weights = self.feature_weights
        if weights is None or (largest := weights.values.max(initial=0)) <= MOST_FEATURE_WEIGHT:
            return
        if (old := stored()) is None or "feature_weights" in self.changed_in(old):
            raise ValueError(
                f"The 'feature_weights' parameter of {self.estimator_name} has {largest:g}, past "
                f"the limit of {MOST_FEATURE_WEIGHT:,g}. Probabilities would lose their accuracy."
            )

    def check_same_kinds(self, new: Settings) -> None:
        for name in ("categorical_features", "bins"):
            if (getattr(self, name) or None) != (getattr(new, name) or None):
                raise ValueError(
                    f"{name} cannot change while a model learns, as it decides what is counted. "
                    "Call fit to start afresh."
                )

    def require_priors_by_label(self) -> None:
        if self.has_positional_priors:
            raise ValueError(
                "Positional priors cannot follow classes that are found on the way. "
                "Give priors by label, as a dict such as {'spam': 0.2, 'ham': 0.8}."
            )


def count_mismatch(priors: Keyed, classes: Classes) -> ValueError:
    if priors.keys is None:
        return ValueError(f"{COUNT_MISMATCH} They are {len(priors.values)} and {len(classes)}.")
    spare = priors.classes.array[locate(priors.classes.array, classes) < 0]
    return ValueError(f"{COUNT_MISMATCH} priors names {spare}, which the data does not have.")


def _plain(value: Any) -> Any:
    if isinstance(value, (Keyed, CheckedCalibration)):
        return value.as_parameter()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value


def check_settings(
    estimator: str, parameters: Mapping[str, Any], open_features: bool = False
) -> Settings:
    checked = {}
    for name in PARAMETER_NAMES[estimator]:
        check, expected = _CHECKS.get((estimator, name)) or _CHECKS[name]
        try:
            checked[name] = check(parameters[name])
        except (TypeError, ValueError, OverflowError):
            raise ValueError(
                f"The {name!r} parameter of {estimator} must be {expected}. "
                f"Got {parameters[name]!r:.500}."
            ) from None
    if (priors := checked["priors"]) is not None:
        if priors.keys is not None and len(set(priors.keys)) != len(priors.keys):
            raise ValueError("priors names a label more than once.")
        if (priors.values < 0).any():
            raise ValueError("Priors must be non-negative.")
    if checked.get("categorical_features") is not None and _is_mask(
        mask := parameters["categorical_features"]
    ):
        checked["mask_length"] = len(mask)
    if checked["var_smoothing"] is None:
        share = POOLED_VAR_SMOOTHING if checked["smoothing"] == "pooled" else DEFAULT_VAR_SMOOTHING
        checked |= {"var_smoothing": share, "has_auto_var_smoothing": True}
    return Settings(estimator_name=estimator, open_features=open_features, **checked)


def _number(value: Any, least: float, most: float) -> float:
    if not isinstance(value, (float, Real)) or not least <= float(value) <= most:
        raise ValueError
    return float(value)


def _option(value: Any, *options: Any) -> Any:
    if not isinstance(value, (str, int, Real)):
        raise TypeError
    return options[options.index(value)]


def _curve(value: Any) -> CheckedCalibration:
    if not isinstance(value, Mapping) or set(value) not in _CALIBRATION_KEYS:
        raise TypeError
    bias = Keyed(value.get("bias", {}))
    if bias.keys is None or not (np.abs(bias.values) <= CURVE_RANGE[1]).all():
        raise ValueError
    if "scale" not in value:
        return CheckedCalibration(None, None, bias)
    return CheckedCalibration(
        _number(value["scale"], *CURVE_RANGE), _number(value["power"], *CURVE_RANGE), bias
    )


def _feature_weights(value: Any) -> Keyed:
    numbers = np.asarray([v for _, v in value.items()] if hasattr(value, "keys") else value)
    if numbers.dtype.kind in "USc":
        raise TypeError
    weights = Keyed(value)
    if not ((weights.values >= 0) & (weights.values <= MOST_STORED_WEIGHT)).all():
        raise ValueError
    if weights.keys is not None:
        weights.keys = tuple(map(_plain_key, weights.keys))
    return weights


def _by_feature(check: Callable[[Any], Any], value: Any) -> dict[Any, Any] | None:
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise TypeError
    return {_plain_key(key): check(given) for key, given in value.items()}


def _vector(given: Any) -> Array:
    if np.ndim(given) != 1 or np.asarray(given).dtype.kind in "USmMc":
        raise TypeError
    return np.array(given, float)


def _edges(given: Any) -> tuple[float, ...]:
    edges = _vector(given)
    if not (np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()):
        raise ValueError
    return tuple(edges.tolist())


def _ends(given: Any) -> tuple[float, float]:
    if np.ndim(given) != 1:
        raise TypeError
    low, high = given
    ends = -math.inf if low is None else low, math.inf if high is None else high
    low, high = _vector(ends).tolist()
    if not (low <= high and low < math.inf and high > -math.inf):
        raise ValueError
    return low, high


def _plain_key(key: Any) -> Any:
    return key.item() if isinstance(key, np.integer | np.str_) else key


def _is_mask(value: Any) -> bool:
    return np.ndim(value) == 1 and np.asarray(value).dtype == bool


def _features(value: Any) -> tuple[Any, ...]:
    """Names and positions. A mask of booleans, as scikit-learn takes it, gives positions."""
    items: list[Any] = [value] if isinstance(value, (str, Integral)) else list(value)
    is_flag = [isinstance(item, (bool, np.bool_)) for item in items]
    if all(is_flag):
        return tuple(np.flatnonzero(items).tolist())
    if any(is_flag) or not all(isinstance(item, (str, Integral)) for item in items):
        raise TypeError
    return tuple(str(item) if isinstance(item, str) else int(item) for item in items)


_CALIBRATION_KEYS = ({"scale", "power", "bias"}, {"scale", "power"}, {"bias"})

# For each parameter: a function that gives its checked value or raises, and what it expects.
_CHECKS: dict[object, tuple[Any, str]] = {
    "priors": (
        lambda value: None if value is None else Keyed(value),
        "None, a sequence of numbers or a mapping by label",
    ),
    "var_smoothing": (
        lambda value: None if value is None else _number(value, 0, math.nextafter(math.inf, 0)),
        "a finite float of at least 0, or None",
    ),
    "smoothing": (
        lambda value: _option(value, *SMOOTHINGS),
        "'capped', 'shared', 'per_feature' or 'pooled'",
    ),
    "level_smoothing": (
        lambda value: _option(value, *LEVEL_SMOOTHINGS),
        "'proportional' or 'laplace'",
    ),
    "ddof": (lambda value: _option(value, 0, 1), "0 or 1"),
    "missing": (lambda value: _option(value, "raise", "ignore"), "'raise' or 'ignore'"),
    ("MixedNB", "missing"): (
        lambda value: _option(value, "ignore", "learn", "raise"),
        "'ignore', 'learn' or 'raise'",
    ),
    "feature_weights": (
        lambda value: None if value is None else _feature_weights(value),
        "None, or numbers from 0 to 1e4: one for each feature, or a dict by name",
    ),
    "bins": (
        partial(_by_feature, _edges),
        "None, or a dict from a column's name or position to a list of finite, rising edges. "
        "The outer bins have no end, so drop any -inf and inf",
    ),
    "bounds": (
        partial(_by_feature, _ends),
        "None, or a dict from a numeric column's name or position to two numbers (low, high), "
        "with low <= high and no NaN. An open end is None or infinite",
    ),
    "calibration": (
        lambda value: None if value is None else _curve(value),
        "None, or a dict of a positive 'scale' and 'power', a 'bias' by label, or all three",
    ),
    "categorical_features": (
        lambda value: None if value is None else _features(value),
        "None, or a list of names or positions",
    ),
    "alpha": (lambda value: _number(value, *ALPHA_RANGE), "a float above 0 (1e-300 to 1e290)"),
}
