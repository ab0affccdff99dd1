"""Setting a snapshot up for a predictor: other priors, and levels and labels as numbers."""

from __future__ import annotations

import os
import sys
from numbers import Real
from typing import Any

import numpy as np

from fastgnb._core.predictor import READINGS, Predictor, RowScorer, with_added_bias
from fastgnb._core.scorer import Priors, Scorer
from fastgnb._core.snapshot import Snapshot
from fastgnb._input import UNDECIDED, Classes
from fastgnb._model.categorical.estimates import CategoricalEstimates
from fastgnb._model.estimates import can_win, usable
from fastgnb._model.settings import check_settings
from fastgnb._types import Array

AS_NUMBER, AS_GAP, LEVEL_BY_VALUE, LEVEL_BY_POSITION = READINGS


def predictor(snapshot: Snapshot, priors: Any) -> Predictor:
    if priors is not None:
        snapshot = with_priors(snapshot, priors)
    categories = sorted_levels(snapshot)
    scorer = row_scorer(snapshot, categories)
    return Predictor(snapshot, categories, scorer, plain_labels(snapshot.classes))


def with_priors(snapshot: Snapshot, given: Any) -> Snapshot:
    """The snapshot under other priors, which are checked as the parameter is."""
    settings, old = snapshot.settings, snapshot.scorer
    checked = check_settings(settings.estimator, settings.as_parameters() | {"priors": given})
    new = checked.priors_for(snapshot.classes)
    assert new is not None
    priors, calibration = Priors(old.priors.count, new), old.calibration
    scorer = Scorer(priors, old.densities, old.level_costs, calibration, old.skip_gaps)
    result = usable(snapshot.with_scorer(scorer))
    if calibration is None:
        return result

    # The curve was fitted under the old priors, and would bend a change made before it.
    # So Bayes' rule comes after it: p(k) is multiplied by the new prior over the old.
    wins = can_win(result)
    if (is_new := wins & ~can_win(snapshot)).any():
        raise ValueError(
            f"The classes {snapshot.classes.array[is_new]} have a prior of 0 in this calibrated "
            "model, so they have no probabilities to shift. Give them 0, or calibrate again."
        )
    shifts = np.full(len(new), -np.inf)
    shifts[wins] = np.log(new[wins]) - np.log(old.priors.prior[wins])
    calibration = with_added_bias(calibration, shifts)
    scorer = Scorer(old.priors, old.densities, old.level_costs, calibration, old.skip_gaps)
    return snapshot.with_scorer(scorer)


def sorted_levels(snapshot: Snapshot) -> list[list[Any]]:
    """Each categorical feature's levels, as in `categories_`."""
    if not snapshot.schema.levels:
        return []
    estimates = CategoricalEstimates(snapshot)
    return [estimates.of_feature(i).levels for i in range(len(snapshot.schema.levels))]


def row_scorer(snapshot: Snapshot, categories: list[list[Any]]) -> RowScorer:
    schema, labels = snapshot.schema, snapshot.classes.labels
    readings: list[tuple[int, Any, Any]] | None = None
    if schema.kinds is not None and not schema.has_only_numbers:
        readings = [(AS_GAP if kind == UNDECIDED else AS_NUMBER, (), ()) for kind in schema.kinds]
        for j, levels, values in zip(schema.categorical, schema.levels, categories, strict=True):
            codes = levels.encode(values, False)
            # Were numbers passed by position, the levels 1, 2, 3 would silently be misread.
            if all(map(_fits_float64, values)):
                readings[j] = LEVEL_BY_VALUE, values, codes
            else:
                readings[j] = LEVEL_BY_POSITION, (), codes
    integers = [int(label) for label in labels] if all(map(_fits_int64, labels)) else None
    return RowScorer(snapshot.scorer, readings, integers, os.cpu_count() or 1)


def _fits_float64(value: Any) -> bool:
    is_number = isinstance(value, Real)
    return is_number and abs(value) <= sys.float_info.max and float(value) == value


def _fits_int64(value: Any) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, np.timedelta64)
    return is_number and -(2**63) <= value < 2**63 and value % 1 == 0


def plain_labels(classes: Classes) -> Array | None:
    """The labels in an array without objects, or None if that would change them."""
    array = classes.array
    if array.dtype.kind in "biuUSmM":
        return array.astype(array.dtype.newbyteorder("="))
    if all(isinstance(label, (str, bytes, int, float)) for label in classes.labels):
        array = np.array(classes.labels)
        if not array.dtype.hasobject and array.tolist() == classes.labels:
            return array
    return None
