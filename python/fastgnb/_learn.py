"""The updates: from a batch, a row, a stream of batches or other models."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastgnb._core import Schema
from fastgnb._diagnose import variance_error, warn_of_drowned_features
from fastgnb._features import Features, check_not_empty, is_lazy, read_features
from fastgnb._labels import encode_labels, locate
from fastgnb._model import Model, check_total_weight, combine, learn_batch, require_weight
from fastgnb._names import check_features, names_error
from fastgnb._rows import read_row
from fastgnb._settings import COUNT_MISMATCH, Settings, check_settings, require_priors_by_label
from fastgnb._state import Parameters, State
from fastgnb._types import Array


def fit(X: Any, y: Any, sample_weight: Any, parameters: Parameters) -> State:
    settings = check_settings(*parameters)
    model = _learn_any(X, read_features(X), y, sample_weight, settings)
    _refuse_spare_priors(model)
    return _finished(model, parameters)


def _learn_any(X: Any, features: Features, y: Any, sample_weight: Any, settings: Settings) -> Model:
    if is_lazy(X):
        from fastgnb import _dask

        return _dask.learn(X, y, sample_weight, settings)
    return learn_batch(features, y, sample_weight, settings)


def fit_batches(batches: Iterable[Sequence[Any]], parameters: Parameters) -> State:
    settings = check_settings(*parameters)
    require_priors_by_label(settings)
    state, known = State(), None
    for batch in batches:
        if not isinstance(batch, (tuple, list)) or len(batch) not in (2, 3):
            raise ValueError("Each batch must be (X, y) or (X, y, sample_weight).")
        part = learn_part(*batch, settings=settings, known=known)
        # Let go of this batch before the next one is read.
        del batch
        if part is not None:
            _absorb(state, state.model, part, parameters)
            known = known if known and known.names else part.schema
    if state.model is None:
        raise ValueError("The batches hold 0 sample(s) while a minimum of 1 is required.")
    return _finished(state.model, parameters)


def learn_part(
    X: Any, y: Any, sample_weight: Any = None, *, settings: Settings, known: Schema | None = None
) -> Model | None:
    """The model of one part of a data set, or None if the part is empty."""
    if getattr(X, "shape", None) == (0,) or (isinstance(X, (list, tuple)) and not X):
        X = np.empty((0, 1))
    features = read_features(X)
    if features.n_rows == 0 and len(y) == 0:
        return None
    if known is not None:
        check_features(known, features.n_features, features.names)
    return _learn_any(X, features, y, sample_weight, settings)


def _finished(model: Model, parameters: Parameters) -> State:
    """The state of a model that has seen all its data, and so can be judged."""
    require_weight(model.moments.total_weight())
    state = State()
    state.commit(model.with_settings(model.settings), parameters)
    scorer = state.unchecked_scorer()
    if not scorer.is_usable and (error := variance_error(scorer, model.settings)):
        raise error
    warn_of_drowned_features(scorer, model.settings)
    return state


def _refuse_spare_priors(model: Model) -> None:
    priors = model.settings.priors
    if priors is not None and len(priors.values) > len(model.schema.labels):
        raise ValueError(COUNT_MISMATCH)


def partial_fit(
    state: State, X: Any, y: Any, classes: Any, sample_weight: Any, parameters: Parameters
) -> None:
    settings = check_settings(*parameters)
    if classes is not None:
        is_listed = hasattr(classes, "__array__") or not isinstance(classes, Iterable)
        classes = encode_labels(classes if is_listed else list(classes)).classes
    features = read_features(X)
    check_not_empty(features)

    def check(model: Model | None) -> None:
        _check_classes(classes, model)
        if model is not None:
            check_features(model.schema, features.n_features, features.names)

    # The batch is read without the lock, so that other threads can go on.
    before = state.edited_model()
    check(before)
    part = _learn_any(X, features, y, sample_weight, settings)
    if sample_weight is not None:
        require_weight(part.moments.total_weight())
    with state.lock:
        model = state.edited_model()
        if (model and model.schema) is not (before and before.schema):
            check(model)
        schema = model.schema if model else Schema(classes, features.n_features, features.names)
        positions = locate(part.schema.classes, schema)
        if -1 in positions.tolist():
            raise ValueError(
                f"The target label(s) {part.schema.classes[positions < 0]} in y do not exist "
                f"in the initial classes {schema.classes}"
            )
        if model is not None:
            _add_in_place(state, model, part, positions, parameters)
        else:
            model = combine([part], classes)
            _refuse_spare_priors(model)
            state.commit(model.with_settings(settings), parameters)


def _check_classes(classes: Array | None, model: Model | None) -> None:
    if model is None:
        if classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
    elif classes is not None:
        known = model.schema
        if len(classes) != len(known.labels) or -1 in locate(classes, known).tolist():
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, "
                f"was: {known.classes!r}"
            )


def learn_one(state: State, x: Any, y: Any, w: Any, parameters: Parameters) -> None:
    settings = check_settings(*parameters)
    if isinstance(y, (list, tuple)) or np.ndim(y) > 0 or np.ndim(w) > 0:
        raise ValueError("learn_one takes one label and one weight.")
    with state.lock:
        model = state.edited_model()
        features = read_row(x, model and model.schema, may_name=True)
        part = learn_batch(features, y[None] if isinstance(y, np.ndarray) else [y], [w], settings)
        if model is not None and model.schema.names != features.names:
            named = Schema(model.schema.classes, features.n_features, features.names)
            model = model._replace(schema=named)
        _absorb(state, model, part, parameters)


def _absorb(state: State, model: Model | None, part: Model, parameters: Parameters) -> None:
    """Add a part that may bring new classes."""
    if model is not None:
        positions = locate(part.schema.classes, model.schema)
        if -1 not in positions.tolist():
            _add_in_place(state, model, part, positions, parameters)
            return
    require_priors_by_label(part.settings)
    grown = part if model is None else combine([model, part])
    state.commit(grown.with_settings(part.settings), parameters)


def _add_in_place(
    state: State, model: Model, part: Model, positions: Array, parameters: Parameters
) -> None:
    check_total_weight(model.moments.total_weight() + part.moments.total_weight())
    if model.is_float32 and not part.is_float32:
        model = model._replace(is_float32=False)
    if model.settings != part.settings or model.priors is None:
        model = model.with_settings(part.settings)
    state.commit(model, parameters, part.moments, positions)


def merge(states: Sequence[State], parameters: Sequence[Parameters]) -> State:
    settings = check_settings(*parameters[0])
    own = settings.as_parameters()
    for other in parameters[1:]:
        for name, value in check_settings(*other).as_parameters().items():
            if value != own[name]:
                raise ValueError(
                    f"Cannot merge models with different parameters: {name} is {own[name]!r} "
                    f"in one and {value!r} in another."
                )
    models = [model for state in states if (model := state.model_copy())]
    merged = State()
    if models:
        for model in models[1:]:
            _check_mergeable(models[0].schema, model.schema, settings)
        # Positional priors follow the classes' present order, which an edit may have changed.
        classes = models[0].schema.classes if settings.has_positional_priors else None
        merged.commit(combine(models, classes).with_settings(settings), parameters[0])
    return merged


def _check_mergeable(first: Schema, other: Schema, settings: Settings) -> None:
    if first.names != other.names:
        raise names_error(first.names or (), other.names or ())
    if first.labels != other.labels:
        require_priors_by_label(settings)
