"""Reading a snapshot through the estimates of each distribution."""

from __future__ import annotations

from fastgnb._core.snapshot import Snapshot
from fastgnb._model.gaussian.estimates import GaussianEstimates
from fastgnb._model.part import Advice, Estimates
from fastgnb._types import Array


def estimates_of(snapshot: Snapshot) -> list[Estimates]:
    if snapshot.schema.levels:
        from fastgnb._model.categorical.estimates import CategoricalEstimates

        return [GaussianEstimates(snapshot), CategoricalEstimates(snapshot)]
    return [GaussianEstimates(snapshot)]


def can_win(snapshot: Snapshot) -> Array:
    """Which classes have both weight and a prior."""
    priors = snapshot.scorer.priors
    return (priors.count > 0) & (priors.prior > 0)


def advice_on(snapshot: Snapshot, n_rows: int, is_final: bool) -> Advice:
    advice: Advice = {}
    for estimates in estimates_of(snapshot):
        advice.update(estimates.advice(n_rows, is_final))
    return advice


def check_variances(snapshot: Snapshot) -> None:
    if not snapshot.scorer.is_usable and (error := GaussianEstimates(snapshot).variance_error()):
        raise error


def usable(snapshot: Snapshot) -> Snapshot:
    """The snapshot, or else the reason why it cannot predict."""
    if snapshot.scorer.is_usable:
        return snapshot
    check_variances(snapshot)
    raise ValueError("No class has both weight and a positive prior, so nothing can be predicted.")
