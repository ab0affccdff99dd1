"""Saving and loading a record as JSON; docs/file-format.md describes the file."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from typing import Any, NoReturn

import numpy as np

from fastgnb._attributes import NAMES
from fastgnb._json_labels import (
    decode_classes,
    decode_values,
    encode_classes,
    encode_value,
)
from fastgnb._record import PLANES, check_version, from_record, to_record
from fastgnb._settings import Settings, check_settings
from fastgnb._state import State
from fastgnb._types import Path

MOST_SAVED_PARAMETERS = 2**24
MOST_FILE_BYTES = 2**32
_MOMENTS = ("count", "count_low", *PLANES)


def save(state: State, parameters: Settings, path: Path) -> None:
    with state.lock:
        # Refuses an unfitted model, and edits that a load would refuse.
        size = state.unchecked_scorer().densities.mean.size
        if size > MOST_SAVED_PARAMETERS:
            raise ValueError(
                f"A file holds at most {MOST_SAVED_PARAMETERS:,} classes times features, and this "
                f"model has {size:,}. Pickle it instead."
            )
        record = to_record(state)
        fitted = {name: _encode_attribute(name, state.peek(name)) for name in NAMES}
    if not np.isfinite(parameters.priors.values if parameters.priors else ()).all():
        raise ValueError("Cannot save priors that are not finite.")
    document = {
        "format": record["format"],
        "version": record["version"],
        "parameters": _encode_parameters(parameters.as_parameters()),
        "settings": _encode_parameters(record["settings"]),
        "fitted": fitted,
        "edited": sorted(record["edits"]),
        "learnt": record["learnt"] and _encode_learnt(record["learnt"]),
    }
    _write_atomically(path, json.dumps(document, allow_nan=False) + "\n")


def _write_atomically(path: Path, text: str) -> None:
    target = os.path.realpath(os.fsdecode(path))
    if os.path.exists(target) and not os.path.isfile(target):
        raise OSError(f"Cannot save to {target!r}: it is not a regular file.")
    draft = os.path.join(os.path.dirname(target), f".fastgnb-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "x", encoding="ascii") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.remove(draft)
        if isinstance(error, OSError) and error.filename == draft:
            error.filename = target
        raise


def load(path: Path) -> tuple[State, Settings]:
    with open(os.fspath(path), encoding="utf-8-sig") as file:
        try:
            if os.fstat(file.fileno()).st_size > MOST_FILE_BYTES:
                raise ValueError(f"it is larger than the limit of {MOST_FILE_BYTES:,} bytes")
            return _decode(json.load(file, parse_constant=_refuse, object_pairs_hook=_unique_keys))
        except json.JSONDecodeError as error:
            cause = f"it is truncated or not JSON ({error})"
        except UnicodeDecodeError as error:
            cause = f"it is not UTF-8 text ({error})"
        except RecursionError:
            cause = "it is nested too deeply"
        except KeyError as error:
            cause = f"the key {error} is missing"
        except (TypeError, AttributeError, ArithmeticError) as error:
            cause = f"a value has the wrong type or size ({error})"
        except ValueError as error:
            cause = str(error).rstrip(".")
    raise ValueError(f"Cannot load {os.fspath(path)!r}: {cause}.")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not standard JSON")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return mapping


def _decode(document: Any) -> tuple[State, Settings]:
    check_version(document)
    fitted = {name: _decode_attribute(name, document["fitted"][name]) for name in NAMES}
    edited = document["edited"]
    if not isinstance(edited, list) or not set(edited) <= set(NAMES):
        raise ValueError('"edited" must list names of fitted attributes')
    learnt = document["learnt"]
    state = from_record({
        "format": document["format"],
        "version": document["version"],
        "settings": _decode_parameters(document["settings"]),
        "learnt": None if learnt is None else _decode_learnt(learnt),
        "edits": {name: fitted[name] for name in edited},
    })  # fmt: skip
    if not state.is_fitted():
        raise ValueError("it holds no fitted model")
    state.unchecked_scorer()
    for name in NAMES:
        if _encode_attribute(name, state.peek(name)) != _encode_attribute(name, fitted[name]):
            raise ValueError(
                f'it is inconsistent: {name} does not follow from "learnt" and "settings", '
                'and is not listed in "edited"'
            )
    return state, check_settings(**_decode_parameters(document["parameters"]))


def _numbers(key: str, value: Any) -> Any:
    if value is None:
        return None
    items = np.array(value, object)
    if items.ndim > 2 or not set(map(type, items.flat)) <= {int, float}:
        raise ValueError(f'"{key}" must hold only numbers, in rows of one length')
    return items.astype(np.float64)[()]


def _encode_attribute(name: str, value: Any) -> Any:
    if value is None:
        return None
    if name == "classes_":
        return encode_classes(value)
    if name == "feature_names_in_":
        return [encode_value(each) for each in value]
    return int(value) if name == "n_features_in_" else np.asarray(value, np.float64).tolist()


def _decode_attribute(name: str, value: Any) -> Any:
    if value is None:
        return None
    if name == "classes_":
        return decode_classes(value)
    if name == "feature_names_in_":
        return np.array(decode_values(value), object)
    if name == "n_features_in_" and (type(value) not in (int, float) or value % 1):
        raise ValueError('"n_features_in_" must be a whole number')
    return int(value) if name == "n_features_in_" else _numbers(name, value)


def _encode_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    priors = parameters["priors"]
    if isinstance(priors, dict):
        priors = {"labels": [encode_value(label) for label in priors], "values": [*priors.values()]}
    return parameters | {"priors": priors}


def _decode_parameters(encoded: dict[str, Any]) -> dict[str, Any]:
    parameters = {name: encoded[name] for name in Settings._fields}
    priors = parameters["priors"]
    if isinstance(priors, dict):
        values = _numbers("priors", priors["values"]).tolist()
        if len(values) != len(priors["labels"]):
            raise ValueError('"priors" must have one value for each label')
        parameters["priors"] = dict(zip(decode_values(priors["labels"]), values, strict=True))
    else:
        parameters["priors"] = _numbers("priors", priors)
    return parameters


def _encode_learnt(learnt: dict[str, Any]) -> dict[str, Any]:
    names = learnt["feature_names"]
    return learnt | {
        "classes": encode_classes(learnt["classes"]),
        "feature_names": names and [encode_value(name) for name in names],
        **{key: learnt[key].tolist() for key in _MOMENTS if learnt[key] is not None},
    }


def _decode_learnt(encoded: dict[str, Any]) -> dict[str, Any]:
    for key in ("float32", "decayed"):
        if not isinstance(encoded[key], bool):
            raise ValueError(f'"{key}" must be true or false')
    names = encoded["feature_names"]
    return encoded | {
        "classes": decode_classes(encoded["classes"]),
        "feature_names": None if names is None else tuple(decode_values(names)),
        **{key: _numbers(key, encoded[key]) for key in _MOMENTS},
    }
