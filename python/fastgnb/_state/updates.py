"""The general path of the updates: putting the model of a batch or a row into a state.

Each is learnt beforehand, without the lock, so a `batch` here is the `Model` of those rows. An
update does all that can fail first, and ends in one `commit`. So an error changes nothing.
"""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastgnb._core.state import Learnt, ReviewSchedule
from fastgnb._core.statistics import HARMLESS_WEIGHT
from fastgnb._errors import warn
from fastgnb._input import MOST_CLASSES, Schema, locate
from fastgnb._model.model import (
    MOST_PARAMETERS,
    Model,
    check_total_weight,
    combine,
    require_weight,
    without_unseen_levels,
)
from fastgnb._model.review import Warnings, review
from fastgnb._model.schemas import are_alike
from fastgnb._model.settings import Settings, count_mismatch
from fastgnb._state.edits import as_model
from fastgnb._state.state import State
from fastgnb._types import Array

# Sorting in a class copies the model. So new classes wait until there is one for so many old
# ones, or until the model is read, and a stream of new classes takes linear time.
CLASSES_PER_WAITING = 32
# Labels of one of these types can always be sorted.
_ORDERED_TYPES = (int, float, str, bytes, datetime.date, np.datetime64)
_ONLY_FINAL_REVIEW = ReviewSchedule(math.inf)


def _starting_model(state: State) -> Model | None:
    """The model from which learning goes on, with the user's edits; or None to start afresh."""
    with state.lock:
        if not state.current.edits.exist():
            return state.model()
        if state.peek("classes_") is None:
            return None
        if state.peek("class_count_") is None:
            raise ValueError("To go on learning from assigned attributes, set class_count_.")
        return as_model(state.snapshot(), state.current.learnt)


def _waiting(state: State) -> list[Model]:
    return [] if state.current.learnt is None else state.current.learnt.waiting


def known_schema(state: State) -> Schema | None:
    """The features by which to read the next batch. Any new classes go on waiting.

    Edits may have changed the features, so this also raises if learning cannot go on from them.
    """
    with state.lock:
        learnt = state.current.learnt
        model = learnt.model if learnt and learnt.waiting else _starting_model(state)
        return model and model.schema


def fit(state: State, model: Model, warned: frozenset[object] = frozenset()) -> None:
    """Replace the model by one that has seen all its data, and so can be judged."""
    require_weight(model.statistics.total_weight())
    commit_reviewed(state, model, warned, is_final=True)


def refuse_spare_priors(model: Model) -> None:
    priors = model.settings.priors
    if priors is not None and len(priors.values) > len(model.classes):
        raise count_mismatch(priors, model.classes)


def commit_reviewed(
    state: State, model: Model, warned: frozenset[object], is_final: bool = False
) -> None:
    learnt = Learnt(model, model.builder())
    if warnings := review(model, learnt.snapshot(), is_final):
        warned = _warn_once(warnings, warned)
    state.current.commit(learnt, ReviewSchedule(model.statistics.n_rows, warned))


def _warn_once(warnings: Warnings, warned: frozenset[object]) -> frozenset[object]:
    for key, message in warnings.items():
        if key not in warned:
            warn(message)
    return warned.union(warnings)


def fit_batches(
    state: State, batches: Iterable[Sequence[Any]], learn: Callable[..., Model | None]
) -> None:
    """`learn(X, y, known=schema)` gives the model of a batch."""
    stream, known = State(state.estimator_name), None
    for rows in batches:
        if not isinstance(rows, (tuple, list)) or len(rows) not in (2, 3):
            raise ValueError("Each batch must be (X, y) or (X, y, sample_weight).")
        batch = learn(*rows, known=known)
        # Let go of this batch before the next one is read.
        del rows
        if batch is None:
            continue
        first = known_schema(stream)
        if first is None:
            stream.current.commit(Learnt(batch, batch.builder()), _ONLY_FINAL_REVIEW)
        else:
            absorb(stream, batch if first.names else _without_names(batch))
        if first and first.names:
            known = known_schema(stream)
        elif batch.schema.names:
            # All batches are held to the first names, also if the model has none.
            known = known or batch.schema
    if (model := stream.model()) is None:
        raise ValueError("The batches hold 0 sample(s) while a minimum of 1 is required.")
    fit(state, model, stream.current.reviews.warned)


def _without_names(batch: Model) -> Model:
    schema = batch.schema
    if schema.names is None:
        return batch
    if schema.has_text_names:
        name = batch.settings.estimator_name
        warn(f"X has feature names, but {name} was fitted without feature names")
    return batch._replace(schema=schema.without_names())


def check_classes(model: Model | None, classes: Array | None) -> None:
    """Hold the `classes` of `partial_fit` against the model's."""
    if model is None and classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    if model is None or classes is None:
        return
    if len(classes) != len(model.classes) or -1 in locate(classes, model.classes).tolist():
        raise ValueError(
            f"`classes={classes!r}` is not the same as on last call to partial_fit, "
            f"was: {model.classes.array!r}"
        )


def partial_fit(state: State, batch: Model, classes: Array | None) -> None:
    """Add a batch that may bring no classes but the given ones."""
    with state.lock:
        model = _starting_model(state)
        check_classes(model, classes)
        is_first = model is None
        if model is None:
            assert classes is not None
            model = batch.empty_like(classes)
            refuse_spare_priors(model)
        positions = locate(batch.classes.array, model.classes)
        if -1 in positions.tolist():
            raise ValueError(
                f"The target label(s) {batch.classes.array[positions < 0]} in y do not exist "
                f"in the initial classes {model.classes.array}"
            )
        _add(state, model, batch, positions, is_first)


def absorb(state: State, batch: Model) -> None:
    """Add a batch or a row that may bring new classes."""
    with state.lock:
        learnt = state.current.learnt
        if learnt and learnt.waiting and learnt.model.settings is batch.settings:
            model: Model | None = learnt.model  # the new classes can go on waiting
        else:
            model = _starting_model(state)
        if model is None:
            batch.settings.require_priors_by_label()
            commit_reviewed(state, batch, frozenset())
        else:
            _add(state, model, batch, locate(batch.classes.array, model.classes))


def apply_settings(state: State, settings: Settings) -> None:
    """Learn from no rows, since parameters take effect at an update."""
    with state.lock:
        if (model := _starting_model(state)) is not None:
            if model.settings.counts_rounding:
                settings = replace(settings, counts_rounding=True)
            absorb(state, model.empty_like(model.classes.array)._replace(settings=settings))


def _add(
    state: State, model: Model, batch: Model, positions: Array, must_review: bool = False
) -> None:
    """Add a batch whose classes have these positions in the model, or -1 if they are new."""
    model.settings.check_same_kinds(batch.settings)
    has_new_classes = -1 in positions.tolist()
    if has_new_classes:
        batch.settings.require_priors_by_label()
    reviews, waiting = state.current.reviews, _waiting(state)
    must_review |= reviews.is_due(model.statistics.n_rows + batch.statistics.n_rows)
    if not must_review and _fits_in_place(state, model, batch, has_new_classes):
        _add_in_place(state, model, batch, positions, has_new_classes)
        return
    # Without new classes, the old ones keep their order, which an edit may have changed.
    classes = None if has_new_classes or waiting else model.classes.array
    grown = combine([model, *waiting, batch], classes)
    # A grown model is reviewed at once, as a new level or label may be a misspelt old one.
    if must_review or reviews.reviewed_at < math.inf:
        commit_reviewed(state, grown, reviews.warned)
    else:
        state.current.commit(Learnt(grown, grown.builder()))


def _fits_in_place(state: State, model: Model, batch: Model, has_new_classes: bool) -> bool:
    if not are_alike(model.schema, batch.schema):
        return False
    if has_new_classes:
        return _can_wait(state, model, batch)
    # New levels could take the waiting classes past the limit on parameters.
    return not (model.schema.levels and _waiting(state))


def _add_in_place(state: State, model: Model, batch: Model, positions: Array, waits: bool) -> None:
    learnt, reviews = state.current.learnt, state.current.reviews
    if learnt and model is learnt.model and batch.settings is model.settings:
        updated = Learnt(model, learnt.builder, learnt.waiting)
    else:
        model = model._replace(settings=batch.settings)
        updated = Learnt(model, model.builder(), _waiting(state))
    if waits:
        batch.settings.check_against(batch.classes)
    elif (weight := batch.statistics.total_weight()) > HARMLESS_WEIGHT:
        check_total_weight(model.statistics.total_weight() + weight)
    if warnings := model.check_addition(batch):
        reviews = ReviewSchedule(reviews.reviewed_at, _warn_once(warnings, reviews.warned))
    # The batch's new levels join the model's schema here, so every check has to come before.
    add = model.addition(batch, positions)
    change = partial(updated.waiting.append, batch) if waits else add
    state.current.commit(updated, reviews, change=change)


def _can_wait(state: State, model: Model, batch: Model) -> bool:
    """Whether the batch's new class may wait: only if sorting it in later cannot fail."""
    n_waiting = len(_waiting(state))
    n_classes, label = len(model.classes) + n_waiting + 1, batch.classes.labels[0]
    if len(batch.classes) > 1 or n_waiting >= len(model.classes) // CLASSES_PER_WAITING:
        return False
    n_parameters = n_classes * (model.schema.n_features + model.n_levels + batch.n_levels)
    return (
        not state.current.edits.exist()
        and type(label) is type(model.classes.labels[0])
        and type(label) in _ORDERED_TYPES
        and batch.statistics.total_weight() <= HARMLESS_WEIGHT
        and n_classes <= MOST_CLASSES
        and n_parameters <= MOST_PARAMETERS
    )


def decay(state: State, factor: float, settings: Settings) -> None:
    with state.lock:
        if (model := _starting_model(state)) is not None:
            model.settings.check_same_kinds(settings)
            if model.statistics.needs_compaction:
                model = without_unseen_levels(model)
            model = model._replace(settings=settings)
            change = partial(model.statistics.decay, factor, settings.alpha)
            state.current.commit(Learnt(model, model.builder()), change=change)


def merge(merged: State, states: Sequence[State], settings: Sequence[Settings]) -> None:
    """Put all that these states have learnt into a new one."""
    own = settings[0]
    for other in settings[1:]:
        _check_same_parameters(own, other)
    models: list[Model] = []
    warned = frozenset[object]()
    for state in states:
        with state.lock:
            if (model := _starting_model(state)) is not None:
                model.settings.check_same_kinds(own)
                _collect(models, model if model.settings is own else model._replace(settings=own))
                warned |= state.current.reviews.warned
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
    check_total_weight(last.statistics.total_weight() + model.statistics.total_weight())
    last.add(model, np.arange(len(model.classes)))


def _fixed_order(model: Model) -> Array | None:
    """Positional priors follow the classes' present order, which an edit may have changed."""
    return model.classes.array if model.settings.has_positional_priors else None


def _check_same_parameters(own: Settings, other: Settings) -> None:
    if own != other and (changed := own.changed_in(other)):
        first, second = (each.as_parameters()[changed[0]] for each in (own, other))
        raise ValueError(
            f"Cannot merge models with different parameters: {changed[0]} is "
            f"{first!r:.200} in one and {second!r:.200} in another."
        )
