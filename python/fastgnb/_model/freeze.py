"""Setting a snapshot up for a predictor: other priors, and its levels in order."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.scorer import Calibration, Priors, Scorer
from fastgnb._core.snapshot import Snapshot
from fastgnb._model.estimates import can_win, level_tables
from fastgnb._model.review import usable
from fastgnb._model.settings import check_settings


def with_priors(snapshot: Snapshot, given: Any) -> Snapshot:
    """The snapshot under other priors, which are checked as the parameter is."""
    settings, old = snapshot.settings, snapshot.scorer
    checked = check_settings(settings.estimator, settings.as_parameters() | {"priors": given})
    new = checked.priors_for(snapshot.classes)
    assert new is not None
    calibration = old.calibration

    def under(priors: Priors, calibration: Calibration | None) -> Snapshot:
        return snapshot.with_scorer(
            Scorer(
                priors,
                old.densities,
                old.level_costs,
                calibration,
                old.skip_gaps,
                old.gaussian_weights,
            )
        )

    result = usable(under(Priors(old.priors.count, new), calibration))
    if calibration is None or calibration.scale is None:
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
    return under(
        old.priors, Calibration(calibration.scale, calibration.power, calibration.bias + shifts)
    )


def sorted_levels(snapshot: Snapshot) -> list[list[Any]]:
    """Each categorical feature's levels, as in `categories_`."""
    return [
        [table.levels[code] for code in table.seen_codes().tolist()]
        for table in level_tables(snapshot)
        if table.levels is not None
    ]
