"""Checking the estimator's parameters."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core import Schema
from fastgnb._labels import as_classes, locate
from fastgnb._types import Array

COUNT_MISMATCH = "Number of priors must match number of classes."


class Priors(NamedTuple):
    values: tuple[float, ...]
    labels: tuple[Any, ...] | None  # None when they go by position

    def as_parameter(self) -> list[float] | dict[Any, float]:
        if self.labels is None:
            return list(self.values)
        return dict(zip(self.labels, self.values, strict=True))


class Settings(NamedTuple):
    """Checked parameters, in the constructor's order."""

    priors: Priors | None
    var_smoothing: float
    smoothing: str
    ddof: int
    missing: str

    @property
    def skip_gaps(self) -> bool:
        return self.missing == "ignore"

    @property
    def has_positional_priors(self) -> bool:
        return self.priors is not None and self.priors.labels is None

    def as_parameters(self) -> dict[str, Any]:
        return self._asdict() | {"priors": self.priors and self.priors.as_parameter()}


DEFAULTS = Settings(None, 1e-9, "shared", 0, "raise")


def check_settings(
    priors: Any, var_smoothing: Any, smoothing: Any, ddof: Any, missing: Any
) -> Settings:
    if not isinstance(var_smoothing, (float, Real)) or not 0 <= float(var_smoothing) < math.inf:
        raise _invalid("var_smoothing", "a finite float of at least 0", var_smoothing)
    if not isinstance(smoothing, str) or smoothing not in ("shared", "per_feature"):
        raise _invalid("smoothing", "'shared' or 'per_feature'", smoothing)
    if not isinstance(ddof, (int, Real)) or ddof not in (0, 1):
        raise _invalid("ddof", "0 or 1", ddof)
    if not isinstance(missing, str) or missing not in ("raise", "ignore"):
        raise _invalid("missing", "'raise' or 'ignore'", missing)
    checked = None if priors is None else _check_priors(priors)
    return Settings(checked, float(var_smoothing), str(smoothing), int(ddof == 1), str(missing))


def _invalid(name: str, expected: str, value: object) -> ValueError:
    return ValueError(f"The {name!r} parameter of GaussianNB must be {expected}. Got {value!r}.")


def _check_priors(priors: Any) -> Priors:
    labels = tuple(priors.keys()) if hasattr(priors, "keys") else None
    try:
        values = np.asarray(priors if labels is None else [p for _, p in priors.items()], float)
    except (TypeError, ValueError, OverflowError):
        values = np.empty(())
    if values.ndim != 1:
        raise _invalid("priors", "None, a sequence of numbers or a mapping by label", priors)
    if labels is not None and len(set(labels)) != len(labels):
        raise ValueError("priors names a label more than once.")
    checked = Priors(tuple(values.tolist()), labels)
    if any(prior < 0 for prior in checked.values):
        raise ValueError("Priors must be non-negative.")
    return checked


def priors_for(priors: Priors | None, schema: Schema) -> Array | None:
    """The given priors in the order of the classes."""
    if priors is None:
        return None
    values = np.array(priors.values)
    if priors.labels is None and len(values) != len(schema.labels):
        raise ValueError(COUNT_MISMATCH)
    # scikit-learn's tolerance.
    if not abs(sum(priors.values) - 1) <= 1.001e-5:
        raise ValueError("The sum of the priors should be 1.")
    if priors.labels is None:
        return values
    positions = locate(schema.classes, Schema(as_classes(list(priors.labels)), 0, None))
    if positions.min() < 0:
        raise ValueError(
            f"{COUNT_MISMATCH} priors goes by label and has none for "
            f"{schema.classes[positions < 0]}. (Inside an ensemble that renumbers the labels, "
            "give the priors as a list.)"
        )
    return values[positions]


def require_priors_by_label(settings: Settings) -> None:
    if settings.has_positional_priors:
        raise ValueError(
            "Positional priors cannot follow classes that are found on the way. "
            "Give priors by label, as a dict such as {'spam': 0.2, 'ham': 0.8}."
        )
