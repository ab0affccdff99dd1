"""A snapshot's arithmetic as ONNX nodes, in double precision.

A graph cannot raise an error for one row. So a cost that cannot be known is NaN, which spreads to
the row's scores.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper
from skl2onnx.common.data_types import Int64TensorType, StringTensorType

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import GAP_TEXTS, Levels
from fastgnb._model.estimates import can_win, level_tables
from fastgnb._types import Array

# From this opset on, ReduceMin takes its axes as an input.
OPSET_OF_MIN_AXES = 18
OPSET_OF_TEXT = 20
# The first two rows of the table of costs: zeros, and NaNs.
SKIPPED, UNSCORABLE = 0, 1
# Rounding must move the gap between two classes by less than 1e-4 of it, or of 1 if that is more.
# A sum is off by about 1e-15 of itself.
LEAST_RELATIVE_DEFICIT = 1e-11
# What the model would strip from text and the graph cannot, such as a tab.
_SPACE = r"[\s\x0b\x1c-\x1f\x85\pZ]"
UNSTRIPPED = rf"(?s){_SPACE}.*|.*{_SPACE}"


class Column(NamedTuple):
    """Where a feature is: in one of the graph's inputs, of `width` columns."""

    input: Any
    width: int
    position: int

    @property
    def is_text(self) -> bool:
        return isinstance(self.input.type, StringTensorType)


class Intervals(NamedTuple):
    """The table's row for each of a feature's intervals (edges[i - 1], edges[i]], and for a gap."""

    column: Column
    edges: Array
    rows: Array
    gap_row: int


class Graph:
    """Adds nodes whose inputs are earlier nodes' names, or constants."""

    def __init__(self, scope: Any, container: Any) -> None:
        self.scope, self.container = scope, container

    def __call__(self, kind: str, *inputs: Any, out: Any = None, **attributes: Any) -> str:
        """The name of the node's first output."""
        name: str = out.full_name if out else self.scope.get_unique_variable_name(kind)
        unused = [self.scope.get_unique_variable_name("counts")] if kind == "StringSplit" else []
        self.container.add_node(
            kind,
            [each if isinstance(each, str) else self.constant(each) for each in inputs],
            [name, *unused],
            name=self.scope.get_unique_operator_name(kind),
            **attributes,
        )
        return name

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        return self("Constant", value=numpy_helper.from_array(array))

    def sum(self, x: str, axis: int) -> str:
        return self("ReduceSum", x, [axis], keepdims=0)

    def count(self, flags: str) -> str:
        """How many of each row's flags are set, as a column."""
        return self("ReduceSum", self("Cast", flags, to=TensorProto.DOUBLE), [1])

    def least(self, costs: str) -> str:
        """The least cost of any class."""
        if self.container.target_opset < OPSET_OF_MIN_AXES:
            return self("ReduceMin", costs, axes=[1])
        return self("ReduceMin", costs, [1])

    def log1p(self, x: str) -> str:
        """log(1 + x), which ONNX lacks. Below 1e-8, x itself is the closer of the two."""
        return self("Where", self("Less", x, 1e-8), x, self("Log", self("Add", x, 1.0)))

    def matrix(self, columns: list[Column], to: int | None = TensorProto.DOUBLE) -> str:
        """These columns side by side."""
        parts, starts, n_columns = [], {}, 0
        for column in columns:
            if (name := column.input.full_name) not in starts:
                starts[name], n_columns = n_columns, n_columns + column.width
                # The reshaping also refuses rows of another length.
                part = self("Reshape", name, [0, column.width])
                parts.append(self("Cast", part, to=to) if to else part)
        joined = parts[0] if len(parts) == 1 else self("Concat", *parts, axis=1)
        wanted = [starts[column.input.full_name] + column.position for column in columns]
        if wanted == list(range(n_columns)):
            return joined
        return self("Gather", joined, wanted, axis=1)


def log_scores(node: Graph, columns: list[Column], snapshot: Snapshot) -> tuple[str, str]:
    """The log probabilities but for a constant in each row, and a column of the unscorable rows."""
    scorer, is_possible = snapshot.scorer, can_win(snapshot)
    base = np.full(len(is_possible), np.inf)
    base[is_possible] = -np.log(scorer.priors.prior[is_possible])
    costs = node.constant(base)
    for term in (_gaussian_costs(node, columns, snapshot), _level_costs(node, columns, snapshot)):
        costs = costs if term is None else node("Add", costs, term)
    least = node.least(costs)
    deficits = node("Sub", costs, least)

    # Far from all classes, rounding hides the differences between them. Farther out, all overflow.
    is_close = node("Less", node("Add", deficits, 1.0), node("Mul", least, LEAST_RELATIVE_DEFICIT))
    is_unscorable = node(
        "Or",
        node("Greater", node.count(is_close), 1.0),
        node("Greater", node.count(node("IsNaN", deficits)), 0.0),
    )
    if scorer.calibration is None:
        return node("Neg", deficits), is_unscorable
    arguments: Any = scorer.calibration.__reduce__()[1]  # its constructor's
    scale, power, bias = arguments
    curve = node("Mul", node.log1p(node("Div", deficits, scale)), power)
    return node("Sub", bias, curve), is_unscorable


def _gaussian_costs(node: Graph, columns: list[Column], snapshot: Snapshot) -> str | None:
    scorer, is_possible = snapshot.scorer, can_win(snapshot)
    numeric = [columns[j] for j in snapshot.schema.numeric]
    # Text here is a feature that has had only gaps.
    read = [i for i, column in enumerate(numeric) if not column.is_text]
    if not read:
        return None
    mean, variance = scorer.densities.mean[:, read], scorer.densities.variance[:, read]
    # What all classes share is left out, as it could round the other features away.
    differs = (np.ptp(mean[is_possible], axis=0) > 0) | (np.ptp(variance[is_possible], axis=0) > 0)
    counts = is_possible[:, None] & differs
    variance = np.where(counts, variance, 1)

    # Rows by classes by features. Infinity gives infinity or NaN in every class.
    X = node("Unsqueeze", node.matrix([numeric[i] for i in read]), [1])
    scaled = node("Mul", node("Sub", X, np.where(counts, mean, 0)), counts / np.sqrt(2 * variance))
    costs = node("Add", node("Mul", scaled, scaled), np.log(variance) / 2)
    if scorer.skip_gaps:
        costs = node("Where", node("IsNaN", X), 0.0, costs)
    return node.sum(costs, axis=2)


def _level_costs(node: Graph, columns: list[Column], snapshot: Snapshot) -> str | None:
    """Each value becomes a row of one table of costs, and those rows are summed."""
    schema, scorer, n_classes = snapshot.schema, snapshot.scorer, len(snapshot.classes)
    if scorer.level_costs is None:
        return None
    table = [np.zeros((1, n_classes)), np.full((1, n_classes), np.nan)]
    found, searched, start = [], [], len(table)
    by_feature = [table.costs[1:] for table in level_tables(snapshot)]
    for j, levels, costs in zip(schema.categorical, schema.levels, by_feature, strict=True):
        column, gap_row = columns[j], SKIPPED if scorer.skip_gaps else UNSCORABLE
        rows = {key: start + code for key, code in _codes(levels, len(costs), column).items()}
        if column.is_text:
            found.append(_find_text(node, column, rows, gap_row))
        elif isinstance(column.input.type, Int64TensorType) and rows:
            found.append(_find(node, node.matrix([column], None), keys_int64s=rows))
        else:
            searched.append(_as_intervals(column, rows, gap_row))
        table.append(costs)
        start += len(costs)
    if searched:
        found.append(_search(node, searched))
    return node.sum(node("Gather", np.concatenate(table), node("Concat", *found, axis=1)), axis=1)


def _codes(levels: Levels, n_levels: int, column: Column) -> dict[Any, int]:
    """The values that the column may hold for these levels, each with the model's code for it."""
    is_integer = isinstance(column.input.type, Int64TensorType)
    spell = _as_texts if column.is_text else _as_integers if is_integer else _as_floats
    codes: dict[Any, int] = {}
    for level in levels.values[:n_levels]:
        try:
            codes |= {
                key: code for key in spell(level) if (code := levels.find(key)) in range(n_levels)
            }
        except (ValueError, OverflowError):
            continue  # this type cannot hold it
    if n_levels and not codes:
        raise ValueError(
            f"The ONNX input for {levels.name!r} is a {column.input.type}, which cannot hold "
            f"levels such as {levels.values[0]!r}."
        )
    return codes


def _as_texts(level: Any) -> Iterator[str]:
    text = str(level).encode().decode()  # refuses lone surrogates
    yield from (text, unicodedata.normalize("NFD", text))


def _as_integers(level: Any) -> Iterator[int]:
    yield int(np.int64(int(level)))


def _as_floats(level: Any) -> Iterator[float]:
    yield float(level)


def _find(node: Graph, values: str, **rows: dict[Any, int]) -> str:
    ((attribute, by_key),) = rows.items()
    mapping = {attribute: list(by_key), "values_int64s": list(by_key.values())}
    options = {"default_int64": SKIPPED, "op_domain": "ai.onnx.ml", "op_version": 2}
    return node("LabelEncoder", values, **mapping, **options)


def _find_text(node: Graph, column: Column, rows: dict[Any, int], gap_row: int) -> str:
    if node.container.target_opset < OPSET_OF_TEXT:
        raise ValueError(f"Text needs a target_opset of at least {OPSET_OF_TEXT}.")
    # Splitting no times strips the spaces. A word is added, lest a blank batch have no column.
    texts = node("Concat", node.matrix([column], None), np.array([["a"]], object), axis=0)
    texts = node("Flatten", node("StringSplit", texts, maxsplit=0, op_version=OPSET_OF_TEXT))
    texts = node("Slice", texts, [0], [-1])
    # ONNX Runtime turns Python's None into "None".
    gaps = dict.fromkeys([*sorted(GAP_TEXTS), "None"], gap_row)
    is_unstripped = node("RegexFullMatch", texts, pattern=UNSTRIPPED, op_version=OPSET_OF_TEXT)
    found = _find(node, texts, keys_strings=gaps | rows)
    return node("Where", is_unstripped, UNSCORABLE, found)


def _as_intervals(column: Column, rows: dict[Any, int], gap_row: int) -> Intervals:
    """Each level is an interval of one number, and those between are unseen."""
    values = np.array(sorted(rows), np.float64)
    edges = np.column_stack([np.nextafter(values, -np.inf), values]).ravel()
    interval_rows = np.full(len(edges) + 1, SKIPPED)
    interval_rows[1::2] = [rows[value] for value in values.tolist()]
    return Intervals(column, edges, interval_rows, gap_row)


def _search(node: Graph, features: list[Intervals]) -> str:
    """The table's rows for these features, by a bisection of all their edges at once."""
    X = node.matrix([feature.column for feature in features])
    edges = node.constant(np.concatenate([[*feature.edges, np.inf] for feature in features]))
    sizes = np.array([len(feature.rows) for feature in features])
    last = np.cumsum(sizes) - 1
    passed = node.constant(last - sizes)  # the last edge that is known to lie below the value
    for power in reversed(range(int(sizes.max()).bit_length())):
        probe = node("Min", node("Add", passed, 2**power), last)
        passed = node("Where", node("Less", node("Gather", edges, probe), X), probe, passed)
    all_rows = np.concatenate([feature.rows for feature in features])
    rows = node("Gather", all_rows, node("Add", passed, 1))
    rows = node("Where", node("IsNaN", X), [each.gap_row for each in features], rows)
    return node("Where", node("Equal", node("Abs", X), np.inf), UNSCORABLE, rows)
