"""From Dask's collections to delayed partitions, whose tasks are unfused.

Unfused tasks show what each step takes, and a step that two collections share runs only once.
"""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import Any

import dask.array as da
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import GraphNode, Task, TaskRef

from fastgnb._interop.dask_graph import first_layers

# The function that runs any fused task.
_RUN_FUSED = getattr(Task.fuse(Task("a", int), Task("b", int, TaskRef("a"))), "func", None)


def plan(frame: Any) -> list[Any]:
    """The optimised partitions of a DataFrame or Series."""
    return as_delayed(frame.optimize(fuse=False))


def plan_like_array(frame: Any) -> list[Any]:
    """As `plan`, but with the keys that an array's tasks have. Fusing renames all later steps."""
    return as_delayed(frame.optimize())


def as_delayed(frame: Any) -> list[Any]:
    """Like to_delayed(), which in older versions of Dask repeats the graph for each partition."""
    graph, keys = _opened(frame.__dask_graph__()), frame.__dask_keys__()
    for key, task in graph.items():
        # from_delayed makes aliases that bear their target's key, which arrays fail to optimise.
        if isinstance(task, GraphNode) and task.key != key and task.dependencies == {task.key}:
            graph[key] = task.key
    name = f"partitions-{uuid.uuid4().hex}"
    layered = HighLevelGraph.from_collections(name, graph)
    return [Delayed(key, layered, layer=name) for key in keys]


def unfused(array: Any) -> Any:
    """The array, with the steps that `values` fused taken apart. Any other array is itself."""
    graph = array.__dask_graph__()
    opened = {
        name: _opened(layer)
        for name, layer in _frame_layers(graph).items()
        if any(map(_is_fused, layer.values()))
    }
    if not opened:
        return array
    graph = HighLevelGraph({**graph.layers, **opened}, graph.dependencies)
    return da.Array(graph, array.name, array.chunks, meta=array)


def reads_parquet(array: Any) -> bool:
    """Only a task's name tells, since an array has lost the plan of its DataFrame."""
    return any(
        isinstance(task, Task) and not task.dependencies and "parquet" in str(key)
        for layer in _frame_layers(array.__dask_graph__()).values()
        for key, task in layer.items()
    )


def _frame_layers(graph: Any) -> dict[str, Any]:
    """The first layers that may be a DataFrame's, whose tasks are ready-made."""
    return {name: layer for name, layer in first_layers(graph).items() if layer.is_materialized()}


def _is_fused(task: Any) -> bool:
    return isinstance(task, Task) and task.func is _RUN_FUSED and isinstance(task.args[0], dict)


def _opened(tasks: Mapping[Any, Any]) -> dict[Any, Any]:
    opened = dict(tasks)
    for key, task in tasks.items():
        if _is_fused(task):
            inner = task.args[0]
            (last,) = inner.keys() - set().union(*(step.dependencies for step in inner.values()))
            opened |= {key: last} | _opened(inner)
    return opened
