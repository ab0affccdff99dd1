"""Subclasses that override what scikit-learn's methods are built from."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.blocks import SparseBlock
from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block, bad_value_error
from fastgnb._model.learn import GAP_ADVICE
from fastgnb._model.predict import EVIDENCE, JOINT, LABEL, LOG_PROBA, PROBA, read_query
from fastgnb._types import Array

JOINT_HOOK, LOG_PROBA_HOOK = "_joint_log_likelihood", "predict_log_proba"
# scikit-learn learns and checks through these. fastgnb's kernels never could.
_UNSUPPORTED = ("_partial_fit", "_update_mean_variance", "_check_X")


def found_in(cls: type, base: type) -> frozenset[str]:
    """The hooks that a subclass of `base` overrides. Raises for one that cannot be honoured."""
    defined = defined_by_users(cls, base)
    if name := min(defined.intersection(_UNSUPPORTED), default=None):
        raise TypeError(
            f"{cls.__name__} overrides {name}, which fastgnb would never call: it checks and "
            "learns in compiled kernels. Override fit and partial_fit, or subclass "
            "scikit-learn's class."
        )
    return frozenset(defined & {JOINT_HOOK, LOG_PROBA_HOOK})


def defined_by_users(cls: type, base: type) -> set[str]:
    """The names that users' classes define on top of `base`."""
    users = [each for each in cls.__mro__[: cls.__mro__.index(base)] if not _is_ours(each)]
    return {name for each in users for name in vars(each)}


def _is_ours(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "fastgnb"


def checked_input(snapshot: Snapshot, X: Any) -> Any:
    """X as scikit-learn hands it to the joint: a checked matrix, if it is only numbers."""
    if snapshot.schema.levels:
        return X
    table, parts = read_query(snapshot, X), []
    for block in table.blocks():
        if isinstance(block.numbers, SparseBlock):
            return X
        parts.append(_checked_rows(snapshot, block))
    return np.concatenate(parts) if parts else np.empty((0, table.schema.n_features))


def _checked_rows(snapshot: Snapshot, block: Block) -> Array:
    assert not isinstance(block.numbers, SparseBlock)
    rows, skip_gaps = block.numbers.rows(0, len(block.numbers)), snapshot.scorer.skip_gaps
    if (np.isinf(rows) if skip_gaps else ~np.isfinite(rows)).any():
        raise bad_value_error(block, snapshot.schema, skip_gaps, GAP_ADVICE)
    return rows


def from_joint(snapshot: Snapshot, joint: Array, mode: int) -> Array:
    """A result, from the joint log probabilities that a subclass gave."""
    if mode == JOINT:
        return joint
    if mode != EVIDENCE and snapshot.settings.calibration is not None:
        raise TypeError(f"A calibration cannot be applied to a subclass's own {JOINT_HOOK}.")
    if mode != EVIDENCE and snapshot.scorer.bounds is not None:
        raise TypeError(f"bounds cannot be applied to a subclass's own {JOINT_HOOK}.")
    if mode == LABEL:
        return np.asarray(snapshot.classes.array[joint.argmax(axis=1)])
    largest = joint.max(axis=1, keepdims=True)
    rest = np.log(np.exp(joint - largest).sum(axis=1, keepdims=True))
    if mode == EVIDENCE:
        return np.asarray((largest + rest)[:, 0])
    log_proba: Array = joint - largest - rest
    assert mode in (PROBA, LOG_PROBA)
    return log_proba if mode == LOG_PROBA else np.exp(log_proba)
