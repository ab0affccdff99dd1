"""A saved file: a model's contents, and its fitted attributes for other programs to read."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fastgnb._errors import warn
from fastgnb._model.settings import Settings, check_settings
from fastgnb._state.attributes import ATTRIBUTE_NAMES, EDITABLE, copy_for_user
from fastgnb._state.state import State
from fastgnb._storage import files, json_values
from fastgnb._storage.contents import ROUNDING, UNDERFLOW, contents_of, restore
from fastgnb._storage.migrations import VERSION, estimator_of, upgrade
from fastgnb._types import File

Estimator = TypeVar("Estimator")

# Loading takes some 400 bytes for each, so a larger model is better pickled.
MOST_SAVED_PARAMETERS = 2**24
# Below the stated range of values, only decay can take a variance.
FADED_VARIANCE = 1e-280
SMOOTHED = ("var_", "epsilon_")


def save(state: State, parameters: Settings, file: File) -> None:
    with state.lock:
        # Refuses an unfitted model, and edits that a load would refuse.
        snapshot = state.snapshot()
        schema = snapshot.schema
        n_edges = sum(map(len, (snapshot.settings.bins or {}).values()))
        size = len(snapshot.classes) * (schema.n_numeric + sum(map(len, schema.levels)) + n_edges)
        if size > MOST_SAVED_PARAMETERS:
            raise ValueError(
                f"A file holds at most {MOST_SAVED_PARAMETERS:,} classes times features and "
                f"levels, and this model has {size:,}. Pickle it instead."
            )
        contents = contents_of(state)
        fitted = {
            name: copy_for_user(state.peek(name), True)
            for name in ATTRIBUTE_NAMES[state.estimator_name]
        }
    if changed := parameters.changed_in(snapshot.settings):
        remedy = "fit" if {"categorical_features", "bins"} & set(changed) else "decay(1)"
        warn(
            f"The new {', '.join(changed)} will take effect only at the next update, so the saved "
            f"model predicts as before the change. To apply it, call {remedy} before you save."
        )
    document = {
        "format": contents["format"],
        "version": contents["version"],
        "parameters": parameters.as_given(),
        "settings": contents["settings"],
        "fitted": fitted,
        "edited": sorted(contents["edits"]),
        "learnt": contents["learnt"],
    }
    files.write_json(json_values.encode(document), file)


def load(
    file: File, new_estimator: Callable[[str, dict[str, Any]], tuple[Estimator, State]]
) -> Estimator:
    """`new_estimator(name, parameters)` gives an unfitted estimator, and its state."""
    files.check_file(file, "read")
    try:
        stored = files.read_json(file)
        name, is_current = estimator_of(stored), stored["version"] == VERSION
        document = upgrade(json_values.decode(stored))
        parameters = check_settings(name, document["parameters"]).as_given()
        estimator, state = new_estimator(name, parameters)
        _restore(state, document)
        _check_fitted(state, document, is_current)
        return estimator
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
    raise ValueError(f"Cannot load {files.name_of(file)}: {cause}.")


def _restore(state: State, document: dict[str, Any]) -> None:
    fitted, edited = document["fitted"], document["edited"]
    if not isinstance(edited, list) or not set(edited) <= set(EDITABLE):
        raise ValueError('"edited" must list names of fitted attributes')
    restore(state, document | {"edits": {name: fitted[name] for name in edited}})
    if not state.is_fitted():
        raise ValueError("it holds no fitted model")


def _check_fitted(state: State, document: dict[str, Any], is_current: bool) -> None:
    """Hold the file's attributes against the model's. Earlier versions had fewer."""
    fitted, learnt = document["fitted"], document["learnt"]
    names = [name for name in ATTRIBUTE_NAMES[state.estimator_name] if is_current or name in fitted]
    with state.lock:
        differing = [name for name in names if not _agree(state.peek(name), fitted[name])]
        # Decay can take a variance so low that a CPU which flushes tiny numbers to zero sees a
        # constant feature. Its epsilon then differs by far more than rounding from the file's,
        # which is the right one.
        has_faded = (
            learnt
            and learnt["decayed"]
            and any(map(_has_faded, (learnt["variance"], fitted["var_"], fitted["epsilon_"])))
        )
        if has_faded and _agree_but_for_epsilon(state, fitted):
            is_off = differing or not state.snapshot().scorer.is_usable
            for name in SMOOTHED if is_off and state.estimator_name == "GaussianNB" else ():
                state.assign(name, fitted[name], document["settings"])
            differing = [name for name in differing if name not in SMOOTHED]
        if differing:
            raise ValueError(
                f'it is inconsistent: {differing[0]} does not follow from "learnt" and '
                '"settings", and is not listed in "edited"'
            )
        state.snapshot()


def _has_faded(variances: Any) -> bool:
    # Compared by their bits, as a CPU that flushes to zero would take the smallest for 0.
    bits = np.asarray(variances, np.float64).view(np.int64)
    return bool(((bits > 0) & (bits < np.float64(FADED_VARIANCE).view(np.int64))).any())


def _agree_but_for_epsilon(state: State, fitted: dict[str, Any]) -> bool:
    own, saved = state.peek("var_"), fitted["var_"]
    if own.shape != saved.shape:
        return False
    excess = (own - state.peek("epsilon_")) - (saved - fitted["epsilon_"])
    is_left_out = (own == 0) & (saved < UNDERFLOW)
    return bool((is_left_out | (np.abs(excess) <= ROUNDING * (own + saved) + UNDERFLOW)).all())


def _agree(own: Any, saved: Any) -> bool:
    if isinstance(own, list):
        return len(own) == len(saved) and all(map(_agree, own, saved))
    own, saved = np.asarray(own), np.asarray(saved)
    if own.shape != saved.shape:
        return False
    if own.dtype.kind in "fiu" and saved.dtype.kind == "f":
        return bool(np.allclose(own, saved, ROUNDING, UNDERFLOW))
    return bool(own.tolist() == saved.tolist())
