"""Setting a snapshot up for a predictor: other priors, and its levels in order."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.predictor import with_added_bias
from fastgnb._core.scorer import Priors, Scorer
from fastgnb._core.snapshot import Snapshot
from fastgnb._model.estimates import can_win, sorted_positions
from fastgnb._model.review import usable
from fastgnb._model.settings import check_settings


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
    table, categories = snapshot.scorer.level_costs, []
    for levels, costs in zip(
        snapshot.schema.levels,
        np.split(table.costs, table.starts[1:-1]) if table else (),
        strict=True,
    ):
        # A level costs nothing if it is unseen, or if it is the only one.
        seen = np.flatnonzero(costs.any(axis=1))
        seen = seen if len(seen) else np.arange(min(1, len(costs)))
        categories.append([levels.values[at] for at in sorted_positions(levels.values, seen)])
    return categories
