"""Bringing what an earlier release stored up to the present format."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._input import has_numbered_columns, keys_for
from fastgnb._model.estimates import gaps_between
from fastgnb._model.settings import PARAMETER_NAMES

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
    upgraded: dict[str, Any] = dict(stored) | {"version": VERSION}
    for key in upgraded.keys() & {"parameters", "settings"}:
        upgraded[key] = stored[key] and stored[key] | added
    if (learnt := stored["learnt"]) is None:
        return upgraded
    if stored["version"] < 4:
        learnt = learnt | {"exact": True}
        rekeyed = _rekeyed(upgraded["settings"], learnt["feature_names"])
        for key in upgraded.keys() & {"parameters", "settings"}:
            upgraded[key] = upgraded[key] | rekeyed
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


def _rekeyed(settings: dict[str, Any], names: Any) -> dict[str, Any]:
    """The parameters that need new keys, as an integer in range was a position beside any names."""
    rekeyed: dict[str, Any] = {}
    if not has_numbered_columns(names):
        return rekeyed
    for name in ("categorical_features", "feature_weights", "bins"):
        given, n = settings.get(name), len(names)
        if not given or (name == "feature_weights" and not isinstance(given, dict)):
            continue
        places = {key: key % n for key in given if type(key) is int and -n <= key < n}
        if places:
            places |= {key: j for j, key in enumerate(names) if key in given and key not in places}
            new = dict(zip(places, keys_for(list(places.values()), names, n), strict=True))
            keys = [new.get(key, key) for key in given]
            is_dict = isinstance(given, dict)
            rekeyed[name] = dict(zip(keys, given.values(), strict=True)) if is_dict else keys
    return rekeyed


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
        if value is not None or getattr(cls, name, None) is None:
            upgraded.setdefault(name, value)
    if stored["version"] < 4 and stored["learnt"] is not None:
        upgraded |= _rekeyed(stored["settings"], stored["learnt"]["feature_names"])
    return upgraded
