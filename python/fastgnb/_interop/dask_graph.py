"""Finds, from the shape of a Dask graph, the steps that leave the order of rows open.

A step is the tasks whose keys are ``(name, number, ...)`` with one name, such as the partitions of
a collection. Names are only compared with each other, never read.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias

from dask.highlevelgraph import HighLevelGraph

Key: TypeAlias = Any


def first_layers(graph: Any) -> dict[str, Any]:
    """The layers that depend on no other. A DataFrame's tasks arrive as one of them.

    The layers above it are operations on arrays, which define the position of every row.
    """
    return {name: layer for name, layer in graph.layers.items() if not graph.dependencies[name]}


class Graph:
    """The tasks of a Dask DataFrame, each with the tasks whose results it takes."""

    def __init__(self, inputs: dict[Key, set[Key]]) -> None:
        self.inputs = {key: {k for k in taken if k in inputs} for key, taken in inputs.items()}
        self.steps = _by_step(inputs)
        self.outputs = inputs.keys() - set().union(*self.inputs.values())
        # What all of a step's partitions take: a small table, a statistic or a constant.
        self._shared = {
            step: set.intersection(*(self.inputs[key] for key in keys))
            for step, keys in self.steps.items()
            if len(keys) > 1
        }

    @classmethod
    def behind(cls, part: Any) -> Graph:
        """The graph of the DataFrames that an array or a delayed partition comes from."""
        layers = first_layers(part.__dask_graph__())
        return cls(HighLevelGraph(layers, {name: set() for name in layers}).get_all_dependencies())

    def leading_to(self, keys: Iterable[Key]) -> Graph:
        return Graph({key: self.inputs[key] for key in _reach(keys, self.inputs.__getitem__)})

    def overlaps(self, other: Graph) -> bool:
        return not self.inputs.keys().isdisjoint(other.inputs)

    def shuffles(self) -> set[Key]:
        """The shuffles that have yet to run. Two graphs share a run if they share its entry."""
        found, seen = set(), set()
        for key, taken in self.inputs.items():
            step = _step_of(key)
            for pieces in _gathered(taken):
                if step is None:
                    # A barrier, which waits while rows travel by disk or between workers.
                    found.add(key)
                    continue
                # A shuffle by tasks: several partitions each gather pieces of the same others.
                for origins in _gathered(set().union(*(self.inputs[piece] for piece in pieces))):
                    if (step, origins) in seen:
                        found.add(step)
                    seen.add((step, origins))
        return found

    def source_cuts(self) -> set[int]:
        """The numbers of partitions of the sources that have several."""
        sources = (self.steps[step] for step in self._shared)
        return {len(keys) for keys in sources if not self._own_inputs(keys[0])}

    def aggregates_rows(self) -> bool:
        """Whether the rows are gathered into one partition on their way, as by groupby."""
        path = _reach(self.outputs, lambda key: self._own_inputs(key) or self.inputs[key])
        # The inner tasks of a tree of reductions have longer keys than its one result.
        return any(
            sum(len(key) == 2 for key in self.steps[step]) == 1
            for step in {_step_of(key) for key in path if _gathered(self.inputs[key])} - {None}
        )

    def joins_rows(self) -> bool:
        """Whether the rows pass through a step whose partitions all take one small table."""
        return any(shared and self._carries_rows(step) for step, shared in self._shared.items())

    def _carries_rows(self, step: Hashable) -> bool:
        """Not so if the rows also go around the step, as when it only computes a filter."""
        keys = set(self.steps[step])
        before = _reach(self._own_inputs(self.steps[step][0]), self._own_inputs)
        around = _reach(self.outputs, lambda key: () if key in keys else self._own_inputs(key))
        return bool(before) and around.isdisjoint(before)

    def _own_inputs(self, key: Key) -> set[Key]:
        return self.inputs[key] - self._shared.get(_step_of(key), set())


def _reach(keys: Iterable[Key], follow: Callable[[Key], Iterable[Key]]) -> set[Key]:
    found, pending = set(), list(keys)
    while pending:
        if (key := pending.pop()) not in found:
            found.add(key)
            pending.extend(follow(key))
    return found


def _gathered(keys: Iterable[Key]) -> list[frozenset[Key]]:
    """The groups of these tasks that are several partitions of one step."""
    return [frozenset(group) for group in _by_step(keys).values() if len(group) > 1]


def _by_step(keys: Iterable[Key]) -> dict[Hashable, list[Key]]:
    steps = defaultdict(list)
    for key in keys:
        if (step := _step_of(key)) is not None:
            steps[step].append(key)
    return dict(steps)


def _step_of(key: Key) -> Hashable:
    return key[0] if isinstance(key, tuple) and len(key) > 1 else None
