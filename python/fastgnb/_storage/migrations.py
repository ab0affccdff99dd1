"""Bringing what an earlier release stored up to the present format."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._model.settings import PARAMETER_NAMES
from fastgnb._state.attributes import gaps_between

VERSION = 4
# By format, the estimator and its first version.
FORMATS = {"fastgnb.GaussianNB": ("GaussianNB", 1), "fastgnb.MixedNB": ("MixedNB", 2)}
# By parameter, the version that added it, and the value that gives what came before.
ADDED = {
    "calibration": (2, None),
    "feature_weights": (3, None),
    "bins": (3, None),
    "bounds": (4, None),
    "level_smoothing": (4, "laplace"),
}


def estimator_of(stored: Any) -> str:
    """The estimator that was stored, if its version can be read."""
    if not isinstance(stored, dict) or str(stored.get("format")) not in FORMATS:
        formats = " or ".join(f'"{name}"' for name in FORMATS)
        raise ValueError(f'it is not a fastgnb model: "format" must be {formats}')
    estimator, first = FORMATS[stored["format"]]
    version: Any = stored.get("version")
    if type(version) in (int, float) and version > VERSION:
        raise ValueError(
            f"it has format version {version}, newer than the {VERSION} that this fastgnb reads. "
            "Upgrade fastgnb"
        )
    if type(version) not in (int, float) or version not in range(first, VERSION + 1):
        raise ValueError(f'"version" must be a whole number from {first} up')
    return estimator


def upgrade(stored: Any) -> dict[str, Any]:
    """A pickle's contents, or a file's decoded document, in the present version."""
    estimator = estimator_of(stored)
    added = _added_parameters(estimator, stored["version"])
    upgraded = dict(stored) | {"version": VERSION}
    for key in upgraded.keys() & {"parameters", "settings"}:
        upgraded[key] = stored[key] and stored[key] | added
    if (learnt := stored["learnt"]) is None:
        return upgraded
    if stored["version"] < 2:
        learnt = learnt | {"rows": 0}  # it only paces the warnings
    if stored["version"] < 3:
        learnt = learnt | {"round": None}
    if stored["version"] < 3 and estimator == "MixedNB":
        categorical = [_with_gaps(each, learnt["count"]) for each in learnt["categorical"]]
        learnt = learnt | {"categorical": categorical, "binned": []}
    return upgraded | {"learnt": learnt}


def _added_parameters(estimator: str, version: int) -> dict[str, Any]:
    added = ((name, *ADDED[name]) for name in PARAMETER_NAMES[estimator] if name in ADDED)
    return {name: value for name, since, value in added if version < since}


def _with_gaps(feature: dict[str, Any], class_weights: Any) -> dict[str, Any]:
    """Gaps were not counted, but they are the rest of each class's weight."""
    present = np.sum(feature["count"], axis=-1)
    gaps = gaps_between(np.asarray(class_weights), present)
    return feature | {"gaps": gaps, "gaps_low": np.zeros_like(gaps)}


def upgrade_pickle(saved: dict[str, Any], cls: type) -> dict[str, Any]:
    """A pickled estimator's attributes, with its model's contents under "_state"."""
    stored = saved["_state"]
    upgraded = saved | {"_state": upgrade(stored)}
    # A subclass that never set a parameter, not even in its class, had the default of the time.
    if stored["version"] == 1 and getattr(cls, "smoothing", None) == "capped":
        upgraded.setdefault("smoothing", "shared")
    for name, value in _added_parameters(estimator_of(stored), stored["version"]).items():
        if getattr(cls, name, None) in (None, "proportional"):
            upgraded.setdefault(name, value)
    return upgraded
