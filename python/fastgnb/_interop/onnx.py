"""skl2onnx's hooks: a model as an ONNX graph, with the inputs and outputs of its classifiers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import (
    DictionaryType,
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    SequenceType,
    StringTensorType,
)
from sklearn.utils.validation import check_is_fitted

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import NUMBER, Schema
from fastgnb._interop.onnx_graph import Graph, InputColumn, log_scores
from fastgnb._types import Array

# The options of scikit-learn's GaussianNB, each with its default first.
OPTIONS: dict[str, list[Any]] = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "nocl": [False, True],
}
PREDICTING_METHODS = ("predict", "predict_proba", "predict_log_proba", "_joint_log_likelihood")
# From this opset on, ReduceSum takes its axes as an input.
LEAST_OPSET = 13
# The integer label of a row that cannot be scored. As an index, -1 would pick a class.
NO_INTEGER = -(2**63)


def register(cls: type) -> None:
    """Tell skl2onnx of the class, without which it refuses any option."""
    alias = f"{cls.__module__}.{cls.__qualname__}"

    def parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
        operator = scope.declare_local_operator(alias, model)
        operator.inputs = inputs
        operator.outputs.extend(declare_outputs(model, scope, inputs))
        return operator.outputs

    update_registered_converter(cls, alias, check_input, convert, parser=parse, options=OPTIONS)


def _snapshot_of(model: Any) -> Snapshot:
    """What the model predicts with, if a graph can do the same."""
    check_is_fitted(model)
    inner = getattr(model, "best_estimator_", model)
    for cls, name in product((type(model), type(inner)), PREDICTING_METHODS):
        if hasattr(cls, name) and getattr(cls, name).__module__.partition(".")[0] != "fastgnb":
            # Not a TypeError, which skl2onnx takes for a parser's wrong signature.
            raise ValueError(f"An ONNX graph cannot follow {cls.__name__}'s own {name}.")
    snapshot: Snapshot = inner._snapshot()
    return snapshot


def _options(model: Any, scope: Any) -> dict[str, Any]:
    options: dict[str, Any] = scope.get_options(model, {n: v[0] for n, v in OPTIONS.items()})
    if options["zipmap"] and options["output_class_labels"]:
        raise ValueError("The option output_class_labels needs zipmap=False.")
    return options


def _labels(snapshot: Snapshot, options: dict[str, Any]) -> Array:
    """The labels as ONNX can hold them: text, or 64-bit integers."""
    labels = snapshot.classes.labels
    if options["nocl"]:
        return np.arange(len(labels), dtype=np.int64)
    if len(set(labels)) < len(labels):
        raise ValueError("classes_ holds a label twice, so it cannot be converted to ONNX.")
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    for label in labels:
        if not (isinstance(label, (int, float)) and label % 1 == 0 and -(2**63) <= label < 2**63):
            raise ValueError(
                f"ONNX takes text or 64-bit integers as labels, not {label!r}. "
                "With options={'nocl': True}, the graph gives positions in classes_."
            )
    return np.array(labels, np.int64)


def _with_no_label(labels: Array) -> Array:
    """The labels, and then one that is no class's."""
    no_label: Any = "" if labels.dtype == object else NO_INTEGER
    while no_label in labels:
        no_label += "?" if labels.dtype == object else 1
    return np.array([*labels, no_label], labels.dtype)


def _float_type(inputs: Sequence[Any]) -> Any:
    has_double = any(isinstance(each.type, DoubleTensorType) for each in inputs)
    return DoubleTensorType if has_double else FloatTensorType


def _check_names(inputs: Sequence[Any]) -> None:
    """skl2onnx respells names and numbers those that collide, so one can take another's name."""
    met: dict[str, Any] = {}
    for each in inputs:
        name = re.sub(r"[^\w+]|^(?=[0-9])", "_", each.raw_name)
        if (other := met.setdefault(name, each)) is not each:
            raise ValueError(
                f"The columns {other.raw_name!r} and {each.raw_name!r} would both be named "
                f"{name!r} in ONNX. Rename one, or leave it out if the model does not use it."
            )


def declare_outputs(model: Any, scope: Any, inputs: Sequence[Any]) -> list[Any]:
    """Variables of the names and types that scikit-learn's classifiers get."""
    _check_names(scope.input_variables)
    options = _options(model, scope)
    labels = _labels(_snapshot_of(model), options)
    is_text, Float = labels.dtype == object, _float_type(inputs)
    Label = StringTensorType if is_text else Int64TensorType
    outputs = {"output_label" if options["zipmap"] else "label": Label([None])}
    if options["zipmap"] == "columns":
        outputs |= {f"{'s' if is_text else 'i'}{label}": Float([None]) for label in labels}
    elif options["zipmap"]:
        # ZipMap takes only single precision.
        outputs["output_probability"] = SequenceType(
            DictionaryType(Label([None]), FloatTensorType())
        )
    else:
        outputs["probabilities"] = Float([None, len(labels)])
    if options["output_class_labels"]:
        outputs["class_labels"] = Label([len(labels)])
    return [scope.declare_local_variable(name, kind) for name, kind in outputs.items()]


def check_input(operator: Any) -> None:
    """The shape calculator. The outputs were declared with their shapes."""
    _columns(operator.inputs, _snapshot_of(operator.raw_operator).schema)


def _columns(inputs: Sequence[Any], schema: Schema) -> list[InputColumn]:
    """Where each feature is: in one matrix, or in an input of its own."""
    n_features, widths = schema.n_features, [list(each.type.shape[1:]) for each in inputs]
    if len(inputs) == 1 and widths[0] in ([], [None], [n_features]):
        columns = [InputColumn(inputs[0], n_features, j) for j in range(n_features)]
    else:
        if schema.has_text_names:
            by_name = {each.raw_name: each for each in inputs}
            ordered = [by_name[name] for name in schema.names or () if name in by_name]
        else:
            ordered = list(inputs)
        if len(ordered) != n_features or any(width not in ([], [1]) for width in widths):
            each = f"each of {list(schema.names or ())}" if schema.has_text_names else "each"
            raise ValueError(
                f"The ONNX input must be one matrix with {n_features} columns, or a column for "
                f"{each}, not { {variable.raw_name: variable.type for variable in inputs} }."
            )
        columns = [InputColumn(variable, 1, 0) for variable in ordered]
    for j, kind in enumerate(schema.kinds):
        if kind == NUMBER and columns[j].is_text:
            raise ValueError(
                f"Feature {schema.name_of(j)!r} is numeric, but its ONNX input is text, as for any "
                "column of objects. Convert the column with astype(float)."
            )
    return columns


def convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < LEAST_OPSET:
        raise ValueError(f"fastgnb's models need a target_opset of at least {LEAST_OPSET}.")
    model, node = operator.raw_operator, Graph(scope, container)
    snapshot, options = _snapshot_of(model), _options(model, scope)
    labels, (label, *outputs) = _labels(snapshot, options), operator.outputs
    scores, is_unscorable = log_scores(node, _columns(operator.inputs, snapshot.schema), snapshot)
    winner = node("Where", is_unscorable, len(labels), node("ArgMax", scores, axis=1))
    node("Gather", _with_no_label(labels), node("Reshape", winner, [-1]), out=label)
    if options["output_class_labels"]:
        node("Identity", labels, out=outputs.pop())

    is_double = isinstance(outputs[0].type, DoubleTensorType)
    proba = node("Where", is_unscorable, np.nan, node("Softmax", scores, axis=1))
    proba = node("Cast", proba, to=TensorProto.DOUBLE if is_double else TensorProto.FLOAT)
    if isinstance(outputs[0].type, SequenceType):
        key = "classlabels_strings" if labels.dtype == object else "classlabels_int64s"
        node("ZipMap", proba, out=outputs[0], op_domain="ai.onnx.ml", **{key: labels.tolist()})
    elif options["zipmap"] == "columns":
        for k, output in enumerate(outputs):
            node("Gather", proba, k, out=output, axis=1)
    else:
        node("Identity", proba, out=outputs[0])
