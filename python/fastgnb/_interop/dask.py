"""Learning, predicting and scoring on each partition of Dask data. Only the results travel.

Dask plans each collection anew, and promises no order after a shuffle. So labels must travel with
their rows: as columns of one frame, or at known positions beside an array. All else is refused.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import (
    Levels,
    Schema,
    is_instance,
    is_lazy,
    read_labels,
    read_table,
    read_weights,
    take_targets,
)
from fastgnb._model import predict as predicting
from fastgnb._model.learn import check_lengths, learn_batch
from fastgnb._model.model import Model, combine
from fastgnb._model.settings import Settings
from fastgnb._types import Array

# Results combined by one task: few enough to hold at once, and enough to keep the tree shallow.
FAN_IN = 16
_NAME_THEM = 'Keep them in one Dask DataFrame, and name the column, as in fit(frame, "label").'


def learn(
    X: Any, y: Any, sample_weight: Any = None, *, known: Schema | None, settings: Settings
) -> Model | None:
    """The model of these rows alone, or None if there are none."""
    read_table(_without_rows(X, y, sample_weight), known, settings, learning=True)
    learn_rows = partial(learn_batch, known=known and _without_levels(known), settings=settings)
    model: Model | None = _reduce(learn_rows, _combine_models, X, y, sample_weight)
    return model and model._replace(settings=settings)


def score(snapshot: Snapshot, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    """The weight of the rows that are predicted right, and of all rows."""
    predicting.read_query(snapshot, _without_rows(X, y, sample_weight))
    score_rows = partial(predicting.score_partition, snapshot)
    right, total = _reduce(score_rows, partial(np.sum, axis=0), X, y, sample_weight)
    return float(right), float(total)


def predict(snapshot: Snapshot, X: Any, mode: int) -> Any:
    """A lazy array for an array. For a frame, lazy columns that can be assigned to it."""
    outline = _without_rows(X)
    empty = predicting.empty_result(snapshot, outline, mode)
    predict_rows = partial(_predict_rows, snapshot, mode, empty)
    if _is_array(X):
        # Blocks keep their two axes, as Dask would make a sparse one dense to drop an axis.
        width = empty.shape[1] if empty.ndim == 2 else 1
        result = X.rechunk({1: -1}).map_blocks(
            _predict_block, _once(predict_rows), chunks=(X.chunks[0], width), meta=_as_matrix(empty)
        )
        return result if empty.ndim == 2 else result[:, 0]
    dtype = _type_in_pandas(snapshot.classes.array) if mode == predicting.LABEL else empty.dtype
    predict_frame = partial(_beside_index, predict_rows, snapshot.classes.labels, dtype)
    return _map_partitions(predict_frame, X, meta=predict_frame(outline))


def _without_levels(schema: Schema) -> Schema:
    """The workers need the features, but not the levels."""
    levels = tuple(Levels(each.name, (), each.is_declared) for each in schema.levels)
    return schema.with_levels(levels)


def _combine_models(partitions: Sequence[Model | None]) -> Model | None:
    models = [model for model in partitions if model is not None]
    return combine(models) if models else None


def _predict_rows(snapshot: Snapshot, mode: int, empty: Array, X: Any) -> Array:
    if X.shape[0] == 0:
        return empty
    return predicting.predict(snapshot, X, mode).astype(empty.dtype, copy=False)


def _type_in_pandas(classes: Array) -> Any:
    """Left to pandas, it would depend on whether a partition has rows. Dask lacks intervals."""
    from pandas import IntervalDtype, Series

    dtype = Series(classes).dtype
    return object if isinstance(dtype, IntervalDtype) else dtype


def _beside_index(
    predict_rows: Callable[[Any], Array], labels: list[Any], dtype: Any, X: Any
) -> Any:
    from pandas import DataFrame, Series

    result = predict_rows(X)
    if result.ndim == 1:
        return Series(result, X.index, dtype)
    return DataFrame(result, X.index, labels)


def _is_array(data: Any) -> bool:
    return is_instance(data, "dask.array", "Array")


def _without_rows(X: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """X's features and their types, with which to find mistakes before anything is computed."""
    if not is_lazy(X):
        raise _unpaired("X is in memory, and they are not")
    if _is_array(X):
        if np.isnan(X.shape[1:]).any():
            raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes().")
        outline = np.empty((0, *X.shape[1:]) if X.ndim else (), X.dtype)
    else:
        from dask.dataframe.utils import make_meta

        outline = make_meta(X)
    return take_targets(outline, y, sample_weight)[0]


def _unpaired(reason: str, remedy: str = _NAME_THEM) -> ValueError:
    return ValueError(f"The rows might not get their own labels or weights: {reason}. {remedy}")


def _reduce(
    function: Callable[..., Any], merge: Callable[..., Any], X: Any, y: Any, sample_weight: Any
) -> Any:
    """Run function(X, y, sample_weight) on each partition, and merge the results in order."""
    import dask

    targets = {"y": y, "sample_weight": sample_weight}
    vectors = {name: value for name, value in targets.items() if not _is_constant(value)}
    # A lazy scalar, such as a mean, is the same for every partition.
    (constants,) = dask.compute({name: targets[name] for name in targets.keys() - vectors.keys()})
    if _is_array(X):
        vectors = {name: _beside_array(X, name, value) for name, value in vectors.items()}
    step = partial(_with_targets, function, constants, list(vectors))
    results = (_pair_blocks if _is_array(X) else _pair_columns)(step, X, list(vectors.values()))
    while len(results) > 1:
        groups = [results[i : i + FAN_IN] for i in range(0, len(results), FAN_IN)]
        results = [dask.delayed(merge, pure=False)(group) for group in groups]
    return results[0].compute()


def _is_constant(value: Any) -> bool:
    """Whether it is None, a column's name or one number."""
    return value is None or np.isscalar(value) or getattr(value, "ndim", None) == 0


def _with_targets(
    function: Callable[..., Any], constants: dict[str, Any], names: list[str], X: Any, *vectors: Any
) -> Any:
    return function(*take_targets(X, **constants, **dict(zip(names, vectors, strict=True))))


def _beside_array(X: Any, name: str, vector: Any) -> Any:
    """The labels or weights as a Dask array, if they can be paired with X's rows by position."""
    from dask.array import from_array

    if is_lazy(vector) and not _is_array(vector):
        raise _unpaired("X is a Dask array, and they are a DataFrame's column")
    if _unsized_sources(X) != (_unsized_sources(vector) if is_lazy(vector) else set()):
        raise _unpaired("an array runs its DataFrame anew, maybe in another order")
    if np.isnan([X.shape[0], vector.shape[0] if is_lazy(vector) else 0]).any():
        raise _unpaired("the chunks have unknown sizes", "Call compute_chunk_sizes() on each.")
    if name != "y" and not is_lazy(vector):
        vector = read_weights(vector, X.shape[0])
    elif not is_lazy(vector):
        labels = read_labels(vector)
        vector = labels.classes[labels.positions][labels.codes]
    check_lengths(X.shape[0], vector.shape[0])
    return vector if is_lazy(vector) else from_array(vector, X.chunks[:1], name=False)


def _pair_blocks(step: Callable[..., Any], X: Any, vectors: list[Any]) -> list[Any]:
    """The delayed step(rows, *values) for each block of an array's rows."""
    import dask

    # Unoptimised, a step that the arrays share runs once, and so may be random.
    blocks = [
        each.rechunk((X.chunks[0], *[-1] * (each.ndim - 1))).to_delayed(optimize_graph=False).flat
        for each in [X, *vectors]
    ]
    shared = _once(step)
    return [
        dask.delayed(_on_blocks)(number, shared, *parts)
        for number, parts in enumerate(zip(*blocks, strict=True))
    ]


def _unsized_sources(array: Any) -> set[str]:
    """The array's sources that came without a number of rows, as a DataFrame's values do."""
    graph = array.__dask_graph__()
    return {
        name
        for name, layer in graph.layers.items()
        if not graph.dependencies[name]
        and np.isnan((layer.collection_annotations or {}).get("shape", ())).any()
    }


def _pair_columns(step: Callable[..., Any], X: Any, vectors: list[Any]) -> list[Any]:
    """The delayed step(rows, *values) for each partition of a frame, all from one plan."""
    if not all(_is_column_of(X, vector) for vector in vectors):
        raise _unpaired("they are not columns of the Dask DataFrame that X is from")
    return list(_map_partitions(step, X, *vectors, meta=(None, object)).to_delayed())


def _is_column_of(X: Any, vector: Any) -> bool:
    """Dask lets a frame be shuffled only by its own columns. Nothing is run to find that out."""
    if not is_lazy(vector) or _is_array(vector):
        return False
    try:
        X.shuffle(vector)
    except TypeError:
        return False
    return True


def _map_partitions(step: Callable[..., Any], X: Any, *vectors: Any, meta: Any) -> Any:
    checked = _FrameStep(step, X.columns)
    return X.map_partitions(checked, *vectors, meta=meta, enforce_metadata=False)


class _FrameStep:
    """Checks a partition of a frame and its vectors, and passes them on to `step`."""

    def __init__(self, step: Callable[..., Any], columns: Any) -> None:
        self.step, self.columns, self.token = step, columns, uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self.token  # hashing a model would take long

    def __call__(self, X: Any, *vectors: Any, partition_info: Any) -> Any:
        with _in_partition(partition_info["number"]):
            # A vector may itself be the index.
            if not all(X.index.equals(getattr(vector, "index", vector)) for vector in vectors):
                raise _unpaired("their index is not that of X")
            return self.step(_as_declared(X, self.columns), *vectors)


def _once(step: Callable[..., Any]) -> Any:
    """One entry in the graph for all partitions, under a key that takes no hashing."""
    import dask

    return dask.delayed(step, traverse=False, pure=False)


def _predict_block(X: Any, step: Callable[..., Any], block_id: tuple[int, ...] = ()) -> Array:
    """Dask passes `block_id`, by its name."""
    return _as_matrix(_on_blocks(block_id[0], step, X))


def _on_blocks(number: int, step: Callable[..., Any], *blocks: Any) -> Any:
    with _in_partition(number):
        return step(*blocks)


def _as_matrix(result: Array) -> Array:
    return result if result.ndim == 2 else result[:, None]


@contextmanager
def _in_partition(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        lines = [f"In partition {number}: {error}", *getattr(error, "__notes__", ())]
        raise ValueError("\n".join(lines)) from None


def _as_declared(part: Any, columns: Any) -> Any:
    """A partition with its frame's columns. Files may hold them in any order."""
    if part.columns.equals(columns):
        return part
    if len(part) == 0:
        return part.reindex(columns=columns)
    if not (
        part.columns.is_unique
        and len(part.columns) == len(columns)
        and set(part.columns) == set(columns)
    ):
        raise ValueError(
            f"The columns are {part.columns.tolist()}, but the Dask DataFrame declares "
            f"{columns.tolist()}. Select the columns that all partitions have."
        )
    return part[columns]
