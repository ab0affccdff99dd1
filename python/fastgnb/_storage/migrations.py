"""Bringing what an earlier release stored up to the present format."""

from __future__ import annotations

from typing import Any

VERSION = 2
# By format, the estimator and its first version.
FORMATS = {"fastgnb.GaussianNB": ("GaussianNB", 1), "fastgnb.MixedNB": ("MixedNB", 2)}


def estimator_of(record: Any) -> str:
    """The estimator whose record or document this is, if its version can be read."""
    if not isinstance(record, dict) or str(record.get("format")) not in FORMATS:
        formats = " or ".join(f'"{name}"' for name in FORMATS)
        raise ValueError(f'it is not a fastgnb model: "format" must be {formats}')
    estimator, first = FORMATS[record["format"]]
    version: Any = record.get("version")
    if type(version) in (int, float) and version > VERSION:
        raise ValueError(
            f"it has format version {version}, newer than the {VERSION} that this fastgnb reads. "
            "Upgrade fastgnb"
        )
    if type(version) not in (int, float) or version not in range(first, VERSION + 1):
        raise ValueError(f'"version" must be a whole number from {first} up')
    return estimator


def upgrade(record: Any) -> dict[str, Any]:
    """A record, or a file's document, in the present version."""
    estimator_of(record)
    upgraded = dict(record)
    if record["version"] == 1:
        # Version 2 added the calibration, and the number of rows, which only paces warnings.
        for key in upgraded.keys() & {"parameters", "settings"}:
            upgraded[key] = record[key] | {"calibration": None}
        upgraded["learnt"] = record["learnt"] and record["learnt"] | {"rows": 0}
    return upgraded | {"version": VERSION}


def upgrade_pickle(saved: dict[str, Any], cls: type) -> dict[str, Any]:
    """A pickled estimator's attributes, with its record under "_state"."""
    record = saved["_state"]
    upgraded = saved | {"_state": upgrade(record)}
    if record["version"] == 1:
        # A subclass that never set `smoothing`, not even in its class, had the default of the time.
        if getattr(cls, "smoothing", None) == "capped":
            upgraded.setdefault("smoothing", "shared")
        if getattr(cls, "calibration", None) is None:
            upgraded.setdefault("calibration", None)
    return upgraded
