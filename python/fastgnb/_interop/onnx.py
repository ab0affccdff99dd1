"""skl2onnx's hooks: a model of numbers as an ONNX graph, with the outputs of its classifiers."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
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
from fastgnb._model.estimates import can_win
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
# From this one on, so does ReduceMin.
OPSET_OF_MIN_AXES = 18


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
    if levels := snapshot.schema.levels:
        raise ValueError(
            f"Only numeric features convert to ONNX, but {levels[0].name!r} is categorical."
        )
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


def _float_type(inputs: Sequence[Any]) -> Any:
    return DoubleTensorType if isinstance(inputs[0].type, DoubleTensorType) else FloatTensorType


def declare_outputs(model: Any, scope: Any, inputs: Sequence[Any]) -> list[Any]:
    """Variables of the names and types that scikit-learn's classifiers get."""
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
    n_features = _snapshot_of(operator.raw_operator).schema.n_features
    kinds = [variable.type for variable in operator.inputs]
    if (
        len(kinds) != 1
        or isinstance(kinds[0], StringTensorType)
        or list(kinds[0].shape[1:]) not in ([], [None], [n_features])
    ):
        raise ValueError(
            f"The ONNX input must be one matrix of numbers with {n_features} columns, not {kinds}. "
            "For a frame, pass X.to_numpy(), or start the pipeline with a ColumnTransformer."
        )


class Graph:
    """Adds nodes whose inputs are earlier nodes' names, or constants."""

    def __init__(self, scope: Any, container: Any) -> None:
        self.scope, self.container = scope, container

    def __call__(self, kind: str, *inputs: Any, out: Any = None, **attributes: Any) -> str:
        name: str = out.full_name if out else self.scope.get_unique_variable_name(kind)
        self.container.add_node(
            kind,
            [each if isinstance(each, str) else self.constant(each) for each in inputs],
            name,
            name=self.scope.get_unique_operator_name(kind),
            **attributes,
        )
        return name

    def constant(self, value: Any) -> str:
        return self("Constant", value=numpy_helper.from_array(np.asarray(value)))


def _log_scores(node: Graph, X: str, snapshot: Snapshot) -> str:
    """The log probabilities, but for a constant in each row. All is in double precision."""
    scorer, is_possible = snapshot.scorer, can_win(snapshot)
    # A feature with no variance is the same in all classes, and is left out.
    counts = is_possible[:, None] & (scorer.densities.variance > 0)
    variance = np.where(counts, scorer.densities.variance, 1)
    log_prior = np.full(len(is_possible), -np.inf)
    log_prior[is_possible] = np.log(scorer.priors.prior[is_possible])

    # Rows by classes by features. The reshaping also refuses rows of another length.
    X = node("Cast", X, to=TensorProto.DOUBLE)
    X = node("Reshape", X, np.array([0, 1, snapshot.schema.n_features], np.int64))
    deviations = node("Sub", X, np.where(counts, scorer.densities.mean, 0))
    scaled = node("Mul", deviations, counts / np.sqrt(2 * variance))
    costs = node("Add", node("Mul", scaled, scaled), np.log(variance) / 2)
    if scorer.skip_gaps:
        costs = node("Where", node("IsNaN", X), 0.0, costs)
    costs = node("Add", costs, np.where(is_possible, 0, np.inf)[:, None])
    # A large cost that all classes share would round away the differences in other features.
    costs = node("Sub", costs, _least(node, costs))
    joint = node("Sub", log_prior, node("ReduceSum", costs, np.array([2], np.int64), keepdims=0))
    if scorer.calibration is None:
        return joint

    arguments: Any = scorer.calibration.__reduce__()[1]  # its constructor's
    scale, power, bias = arguments
    costs = node("Neg", joint)
    deficits = node("Sub", costs, _least(node, costs))
    return node("Sub", bias, node("Mul", _log1p(node, node("Div", deficits, scale)), power))


def _least(node: Graph, costs: str) -> str:
    """The least cost of any class."""
    if node.container.target_opset < OPSET_OF_MIN_AXES:
        return node("ReduceMin", costs, axes=[1])
    return node("ReduceMin", costs, np.array([1], np.int64))


def _log1p(node: Graph, x: str) -> str:
    """log(1 + x), which ONNX lacks. Below 1e-8, x itself is the closer of the two."""
    return node("Where", node("Less", x, 1e-8), x, node("Log", node("Add", x, 1.0)))


def convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < LEAST_OPSET:
        raise ValueError(f"fastgnb's models need a target_opset of at least {LEAST_OPSET}.")
    model, node = operator.raw_operator, Graph(scope, container)
    snapshot, options = _snapshot_of(model), _options(model, scope)
    labels, (label, *outputs) = _labels(snapshot, options), operator.outputs
    scores = _log_scores(node, operator.inputs[0].full_name, snapshot)
    node("Gather", labels, node("ArgMax", scores, axis=1, keepdims=0), out=label)
    if options["output_class_labels"]:
        node("Identity", labels, out=outputs.pop())

    is_double = isinstance(outputs[0].type, DoubleTensorType)
    proba = node("Softmax", scores, axis=1)
    proba = node("Cast", proba, to=TensorProto.DOUBLE if is_double else TensorProto.FLOAT)
    if isinstance(outputs[0].type, SequenceType):
        key = "classlabels_strings" if labels.dtype == object else "classlabels_int64s"
        node("ZipMap", proba, out=outputs[0], op_domain="ai.onnx.ml", **{key: labels.tolist()})
    elif options["zipmap"] == "columns":
        for k, output in enumerate(outputs):
            node("Gather", proba, np.int64(k), out=output, axis=1)
    else:
        node("Identity", proba, out=outputs[0])
