"""Joining the models of several states, each under its own lock in turn."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastgnb._core.state import State
from fastgnb._model.model import Model, check_total_weight, combine
from fastgnb._model.schemas import are_alike
from fastgnb._model.settings import Settings
from fastgnb._state.updates import commit_reviewed
from fastgnb._types import Array


def merge(merged: State, states: Sequence[State], settings: Sequence[Settings]) -> None:
    """Put all that these states have learnt into a new one."""
    own = settings[0]
    for other in settings[1:]:
        _check_same_parameters(own, other)
    models: list[Model] = []
    warned = frozenset[object]()
    for state in states:
        with state:
            if (model := state.edited_model()) is not None:
                model.settings.check_same_kinds(own)
                _collect(models, model if model.settings is own else model._replace(settings=own))
                warned |= state.warned
    if len(models) > 1:
        if any(model.classes.labels != models[0].classes.labels for model in models):
            own.require_priors_by_label()
        models = [combine(models, _fixed_order(models[0]))]
    if models:
        commit_reviewed(merged, models[0], warned)


def _collect(copies: list[Model], model: Model) -> None:
    """Copy a model that may go on learning, or add it to the last copy if that is like it."""
    last = copies[-1] if copies else None
    if (
        last is None
        or last.classes.array.dtype != model.classes.array.dtype
        or last.classes.labels != model.classes.labels
        or not are_alike(last.schema, model.schema)
    ):
        copies.append(combine([model], _fixed_order(model)))
        return
    check_total_weight(last.class_weights.total() + model.class_weights.total())
    last.add(model, np.arange(len(model.classes)))
    copies[-1] = last.after(model, model.n_rows)


def _fixed_order(model: Model) -> Array | None:
    """Positional priors follow the classes' present order, which an edit may have changed."""
    return model.classes.array if model.settings.has_positional_priors else None


def _check_same_parameters(own: Settings, other: Settings) -> None:
    if own == other:
        return
    parameters = own.as_parameters()
    for name, value in other.as_parameters().items():
        if value != parameters[name]:
            raise ValueError(
                f"Cannot merge models with different parameters: {name} is "
                f"{parameters[name]!r:.200} in one and {value!r:.200} in another."
            )
