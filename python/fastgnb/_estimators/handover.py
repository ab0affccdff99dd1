"""The one place that hands work over to Dask. Data in memory goes straight to the model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Schema, any_lazy, is_lazy, read_table
from fastgnb._model import accuracy
from fastgnb._model import predict as predicting
from fastgnb._model.learn import learn_batch
from fastgnb._model.model import Model, combine
from fastgnb._model.schemas import joined
from fastgnb._model.settings import Settings
from fastgnb._types import Array


def learn(
    X: Any, y: Any, sample_weight: Any = None, *, known: Schema | None, settings: Settings
) -> Model | None:
    """The model of these rows alone, or None if there are none."""
    if not any_lazy(X, y, sample_weight):
        return learn_batch(X, y, sample_weight, known=known, settings=settings)
    from fastgnb._interop import dask

    read_table(dask.outline(X, y, sample_weight), known, settings.rules(learning=True))
    # The workers need the features, but not the levels.
    learn_partition = partial(
        learn_batch, known=known and joined([known], settings), settings=settings
    )
    model: Model | None = dask.fold(learn_partition, _combine, X, y, sample_weight)
    return model and model._replace(settings=settings)


def _combine(partitions: Sequence[Model | None]) -> Model | None:
    models = [model for model in partitions if model is not None]
    return combine(models) if models else None


def predict(snapshot: Snapshot, X: Any, mode: int) -> Array:
    if not is_lazy(X):
        return predicting.predict(snapshot, X, mode)
    from fastgnb._interop import dask

    empty = predicting.empty_result(snapshot, dask.outline(X), mode)
    lazy: Any = dask.map_rows(partial(predicting.predict, snapshot, mode=mode), X, empty)
    return lazy  # type: ignore[no-any-return]


def score(snapshot: Snapshot, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    """The weight of the rows that are predicted right, and of all rows."""
    if not any_lazy(X, y, sample_weight):
        return accuracy.score(snapshot, X, y, sample_weight)
    from fastgnb._interop import dask

    predicting.read_query(snapshot, dask.outline(X, y, sample_weight))
    score_partition = partial(accuracy.score_partition, snapshot)
    sums: tuple[float, float] = dask.fold(score_partition, _add_up, X, y, sample_weight)
    return sums


def _add_up(scores: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return sum(right for right, _ in scores), sum(total for _, total in scores)
