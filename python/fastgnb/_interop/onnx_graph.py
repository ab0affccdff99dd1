"""A snapshot's arithmetic as ONNX nodes, in double precision.

A graph cannot raise an error for one row. So a cost that cannot be known is NaN, which spreads to
the row's scores.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper
from skl2onnx.common.data_types import Int64TensorType, StringTensorType, UInt64TensorType

from fastgnb._core.snapshot import Snapshot
from fastgnb._errors import warn
from fastgnb._input import GAP_TEXTS, Levels
from fastgnb._model.estimates import (
    CountedFeature,
    bin_cuts,
    can_win,
    feature_weights,
    level_tables,
)
from fastgnb._model.intervals import REFUSED, code_or_refused, level_intervals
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
# Text that may be a number in other than its plain form, as Decimal("2.50") becomes.
ODD_NUMBER = r"\+[\d.]+|-?(0\d|\.\d)[\d.]*|-?\d+\.(\d+0)?|[-+]?[\d.]+[eE][-+]?\d+"
BOOLEAN_TEXTS = [spell(text) for text in ("False", "True") for spell in (str, str.lower, str.upper)]
# An interval's level has whole bounds, where pandas may print floats.
WHOLE_BOUNDS = r"^([(\[]-?\d+)(, -?\d+)([)\]])$"


class InputColumn(NamedTuple):
    """Where a feature is: in one of the graph's inputs, of `width` columns."""

    input: Any
    width: int
    position: int

    @property
    def is_text(self) -> bool:
        return isinstance(self.input.type, StringTensorType)


class Intervals(NamedTuple):
    """The table's row for each of a feature's intervals (edges[i - 1], edges[i]], and for a gap."""

    column: InputColumn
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

    def clamp(self, x: str, low: Array, high: Array) -> str:
        """NaN and infinity stay as they are."""
        clamped = self("Where", self("Less", x, low), low, x)
        clamped = self("Where", self("Greater", x, high), high, clamped)
        return self("Where", self("Equal", self("Abs", x), np.inf), x, clamped)

    def matrix(self, columns: list[InputColumn], to: int | None = TensorProto.DOUBLE) -> str:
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


def log_scores(node: Graph, columns: list[InputColumn], snapshot: Snapshot) -> tuple[str, str]:
    """The log probabilities but for a constant in each row, and a column of the unscorable rows."""
    scorer, is_possible = snapshot.scorer, can_win(snapshot)
    base = np.full(len(is_possible), np.inf)
    base[is_possible] = -np.log(scorer.priors.prior[is_possible])
    terms = [_gaussian_costs(node, columns, snapshot), _level_costs(node, columns, snapshot)]
    if terms == [None, None]:  # only the priors are left, but each row still needs them
        costs = node("Expand", base, node("Shape", node.matrix(columns[:1], to=None)))
    else:
        costs = node.constant(base)
    for term in filter(None, terms):
        costs = node("Add", costs, term)
    least = node.least(costs)
    deficits = node("Sub", costs, least)

    # Far from all classes, rounding hides the differences between them. Farther out, all overflow.
    is_close = node("Less", node("Add", deficits, 1.0), node("Mul", least, LEAST_RELATIVE_DEFICIT))
    is_unscorable = node(
        "Or",
        node("Greater", node.count(is_close), 1.0),
        node("Greater", node.count(node("IsNaN", deficits)), 0.0),
    )
    if (calibration := scorer.calibration) is None:
        return node("Neg", deficits), is_unscorable
    if calibration.scale is not None:
        deficits = node(
            "Mul", node.log1p(node("Div", deficits, calibration.scale)), calibration.power
        )
    return node("Sub", calibration.bias, deficits), is_unscorable


def _gaussian_costs(node: Graph, columns: list[InputColumn], snapshot: Snapshot) -> str | None:
    scorer, is_possible = snapshot.scorer, can_win(snapshot)
    numeric = snapshot.schema.numeric
    binned = snapshot.settings.edges_for(snapshot.schema)
    # Text here is a feature that has had only gaps.
    read = [i for i, j in enumerate(numeric) if not (j in binned or columns[j].is_text)]
    if not read:
        return None
    mean, variance = scorer.densities.mean[:, read], scorer.densities.variance[:, read]
    # What all classes share is left out, as it could round the other features away.
    differs = (np.ptp(mean[is_possible], axis=0) > 0) | (np.ptp(variance[is_possible], axis=0) > 0)
    counts = is_possible[:, None] & differs
    variance = np.where(counts, variance, 1)
    weights = counts * feature_weights(snapshot)[numeric[read]]

    # Rows by classes by features. Infinity gives infinity or NaN in every class.
    X = node("Unsqueeze", node.matrix([columns[j] for j in numeric[read]]), [1])
    if scorer.bounds is not None:
        X = node.clamp(X, *scorer.bounds[:, read])
    scaled = node(
        "Mul", node("Sub", X, np.where(counts, mean, 0)), np.sqrt(weights / 2) / np.sqrt(variance)
    )
    costs = node("Add", node("Mul", scaled, scaled), weights * np.log(variance) / 2)
    if scorer.skip_gaps:
        costs = node("Where", node("IsNaN", X), 0.0, costs)
    return node.sum(costs, axis=2)


def _level_costs(node: Graph, columns: list[InputColumn], snapshot: Snapshot) -> str | None:
    """Each value becomes a row of one table of costs, and those rows are summed."""
    schema, n_classes = snapshot.schema, len(snapshot.classes)
    levels_of = dict(zip(schema.categorical.tolist(), schema.levels, strict=True))
    costs = [np.zeros((1, n_classes)), np.full((1, n_classes), np.nan)]
    found, searched, start, all_cuts = [], [], len(costs), bin_cuts(snapshot)
    for table in level_tables(snapshot):
        column, gap_row = columns[table.feature], start if snapshot.scorer.skip_gaps else UNSCORABLE
        if table.edges is None:
            lookup = _LevelLookup(column, levels_of[table.feature], table, start, gap_row)
            if column.is_text:
                found.append(lookup.of_texts(node))
            elif isinstance(column.input.type, Int64TensorType | UInt64TensorType):
                found.append(lookup.of_integers(node))
            else:
                searched.append(lookup.of_floats())
        elif not column.is_text:
            cuts = all_cuts[table.feature]
            bins = np.arange(len(cuts) + 1)
            if (bounds := snapshot.scorer.bounds) is not None:
                ends = bounds[:, schema.numeric.searchsorted(table.feature)]
                bins = bins.clip(*cuts.searchsorted(ends))
            searched.append(Intervals(column, cuts, start + 1 + bins, gap_row))
        costs.append(table.costs)
        start += len(table.costs)
    if searched:
        found.append(_search(node, searched))
    if not found:
        return None
    return node.sum(node("Gather", np.concatenate(costs), node("Concat", *found, axis=1)), axis=1)


class _LevelLookup(NamedTuple):
    """Finds the table's rows for a categorical column.

    The values that may stand for a level are listed here, and the model says which one they are.
    """

    column: InputColumn
    levels: Levels
    table: CountedFeature
    start: int  # the feature's first row in the table of all costs
    gap_row: int

    def of_texts(self, node: Graph) -> str:
        if node.container.target_opset < OPSET_OF_TEXT:
            raise ValueError(f"Text needs a target_opset of at least {OPSET_OF_TEXT}.")
        # Splitting no times strips the spaces. A word is added, lest a blank batch have no column.
        texts = node("Concat", node.matrix([self.column], None), np.array([["a"]], object), axis=0)
        texts = node("Flatten", node("StringSplit", texts, maxsplit=0, op_version=OPSET_OF_TEXT))
        texts = node("Slice", texts, [0], [-1])
        # Text that is no listed spelling, and yet may stand for a level.
        odd = f"{UNSTRIPPED}|{ODD_NUMBER}" if self._has_numbers() else UNSTRIPPED
        is_odd = node("RegexFullMatch", texts, pattern=odd, op_version=OPSET_OF_TEXT)
        rows = _find(node, texts, "keys_strings", self._rows_by_text())
        return node("Where", node("And", is_odd, node("Equal", rows, SKIPPED)), UNSCORABLE, rows)

    def _has_numbers(self) -> bool:
        return not all(isinstance(level, str) for level in self.levels.values)

    def _rows_by_text(self) -> dict[str, int]:
        """ONNX Runtime turns each object that it is fed into its `str`."""
        spelt = self._converted(_as_text) + self._converted(lambda level: str(float(level)))
        spelt += [text.removesuffix(".0") for text in spelt]
        spelt += [re.sub(WHOLE_BOUNDS, r"\1.0\2.0\3", text) for text in spelt]
        spelt += [unicodedata.normalize("NFD", text) for text in spelt]
        values: dict[str, Any] = {text: text for text in spelt + BOOLEAN_TEXTS}
        if self._has_numbers():
            values |= {str(flag): flag for flag in (False, True) if not self._has(str(flag))}
        if self._has("None"):
            warn(
                f"InputColumn {self.levels.name!r} has the level 'None', and ONNX Runtime reads "
                "Python's None as that text. Feed the graph NaN or empty text for a missing value."
            )
        rows = self._rows_by_value(list(values.values()))
        gaps = dict.fromkeys([*sorted(GAP_TEXTS), "None"], self.gap_row)
        return gaps | {text: rows[value] for text, value in values.items()}

    def _has(self, value: Any) -> bool:
        return 0 <= code_or_refused(self.levels, value) < len(self.table.costs) - 1

    def of_integers(self, node: Graph) -> str:
        kind = np.int64 if isinstance(self.column.input.type, Int64TensorType) else np.uint64
        integers = self._converted(lambda level: _as_integer(level, kind))
        rows = self._rows_by_value([0, 1, *integers])  # booleans may be text
        # The keys are signed, so the upper half of unsigned values wraps around.
        keys = np.array(list(rows), kind).view(np.int64).tolist()
        values = node.matrix([self.column], TensorProto.INT64)
        return _find(node, values, "keys_int64s", dict(zip(keys, rows.values(), strict=True)))

    def of_floats(self) -> Intervals:
        numbers = np.array([0, 1, *self._converted(float)], np.float64)  # booleans may be text
        edges, codes = level_intervals(self.levels, numbers[np.isfinite(numbers)])
        return Intervals(self.column, edges, self._rows(codes), self.gap_row)

    def _converted(self, convert: Callable[[Any], Any]) -> list[Any]:
        """Those levels that another type can hold."""
        values = []
        for level in self.levels.values:
            with suppress(ValueError, OverflowError):
                values.append(convert(level))
        return values

    def _rows_by_value(self, values: list[Any]) -> dict[Any, int]:
        codes = np.array([code_or_refused(self.levels, value) for value in values], np.int64)
        return dict(zip(values, self._rows(codes).tolist(), strict=True))

    def _rows(self, codes: Array) -> Array:
        n_levels = len(self.table.costs) - 1
        is_level = (codes >= 0) & (codes < n_levels)
        if n_levels and not is_level.any():
            raise ValueError(
                f"The ONNX input for {self.levels.name!r} is a {self.column.input.type}, which "
                f"cannot hold levels such as {self.levels.values[0]!r}. Convert the column with "
                "astype(object)."
            )
        others = np.where(codes == REFUSED, UNSCORABLE, SKIPPED)
        return np.where(is_level, self.start + 1 + codes.astype(np.int64), others)


def _as_text(level: Any) -> str:
    return str(level).encode().decode()  # refuses lone surrogates


def _as_integer(level: Any, kind: Any) -> int:
    integer = int(level.removesuffix(".0") if isinstance(level, str) else level)
    if not np.iinfo(kind).min <= integer <= np.iinfo(kind).max:
        raise OverflowError
    return integer


def _find(node: Graph, values: str, attribute: str, rows: dict[Any, int]) -> str:
    mapping = {attribute: list(rows), "values_int64s": list(rows.values())}
    options = {"default_int64": SKIPPED, "op_domain": "ai.onnx.ml", "op_version": 2}
    return node("LabelEncoder", values, **mapping, **options)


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
