"""Teaching Numba the predictor. This module loads when Numba first meets one.

Compiled code holds the parts in `Predictor._numba_parts`. It reads every address from them,
and so can be cached.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_constant
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    make_attribute_wrapper,
    models,
    overload_method,
    register_model,
    unbox,
)
from numba.typed import List

from fastgnb._core.dispatch import version
from fastgnb._core.predictor import MESSAGES, RowError, kind_of_dtype
from fastgnb._types import Array

# Numba holds a label in registers, and takes long to compile for a huge one.
MOST_LABEL_BYTES = 1024
# Numba counts references to an array, so `label_bytes` keeps the predictor alive.
FIELDS = {
    "label_bytes": types.Array(types.uint8, 1, "C"),
    "score_row": types.intp,
    "model": types.intp,
    "n_features": types.intp,
    "n_classes": types.intp,
    "call": types.intp,
    "note_failure": types.intp,
    "dropped_message": types.intp,
}
PARTS = types.Tuple((FIELDS["label_bytes"], types.intp))
TEXTS = types.ListType(types.unicode_type)
NOT_AN_ARGUMENT = (
    "Pass the predictor to the jitted function as an argument, alone or in a tuple. Numba would "
    "never see a global replaced, and in prange it would drop the errors of one that is kept "
    "in a list, a dict or a jitclass."
)


class PredictorType(types.Type):
    """`label` is the type of a label, or None if Numba has none for it."""

    def __init__(self, label: Any) -> None:
        self.label, self.has_texts = label, label == types.unicode_type
        # With the version in the name, an upgrade does not run code cached for the old one.
        super().__init__(f"fastgnb.Predictor({label}, {version})")


def texts_and_type(plain_labels: Array | None, labels: list[Any]) -> tuple[Any, PredictorType]:
    """A predictor's labels if they are text, and its type, in which their length has no part."""
    if all(isinstance(label, str) for label in labels):
        texts = List.empty_list(types.unicode_type)
        for label in labels:
            texts.append(str.__str__(label))  # an enum's value
        return texts, PredictorType(types.unicode_type)
    if plain_labels is None or plain_labels.itemsize > MOST_LABEL_BYTES:
        return None, PredictorType(None)
    return None, PredictorType(numba.from_dtype(plain_labels.dtype))


@register_model(PredictorType)
class PredictorModel(models.StructModel):
    def __init__(self, manager: Any, kind: PredictorType) -> None:
        texts = {"texts": TEXTS} if kind.has_texts else {}
        super().__init__(manager, kind, list((FIELDS | texts).items()))

    def as_data(self, builder: Any, value: Any) -> None:
        """How a container would store it, beyond the call that answers for its errors."""
        raise TypingError(NOT_AN_ARGUMENT)


make_attribute_wrapper(PredictorType, "texts", "_texts")
make_attribute_wrapper(PredictorType, "n_features", "n_features_in_")
make_attribute_wrapper(PredictorType, "n_classes", "n_classes")


@unbox(PredictorType)
def unbox_predictor(kind: PredictorType, predictor: Any, c: Any) -> Any:
    native = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    with _attribute(c, predictor, "_numba_parts") as parts:
        label_bytes, address = cgutils.unpack_tuple(c.builder, c.unbox(PARTS, parts).value)
        others = ir.ArrayType(address.type, len(FIELDS) - 1).as_pointer()
        values = cgutils.unpack_tuple(
            c.builder, c.builder.load(c.builder.inttoptr(address, others))
        )
        for name, value in zip(FIELDS, [label_bytes, *values], strict=True):
            setattr(native, name, value)
        if kind.has_texts:
            with _attribute(c, predictor, "_numba_texts") as texts:
                native.texts = c.unbox(TEXTS, texts).value
    return NativeValue(native._getvalue(), c.pyapi.c_api_error(), _raise_on_return(c, native))


@contextmanager
def _attribute(c: Any, owner: Any, name: str) -> Iterator[Any]:
    """Generate code that has an object's attribute, and is skipped if getting it raises."""
    value = c.pyapi.object_getattr_string(owner, name)
    with c.builder.if_then(cgutils.is_not_null(c.builder, value), likely=True):
        yield value
        c.pyapi.decref(value)


def _raise_on_return(c: Any, native: Any) -> Callable[[], None]:
    """Have the call raise an error that `prange` dropped. Gives the cleanup that fetches it.

    Raising in the cleanup would leak the result and the later arguments. Numba has no hook after
    it, so the check goes into each return that is still to be generated. That replaces a method
    of the builder of Numba's call wrapper, which is no public interface.
    """
    if c.builder.function.function_type.return_type != c.pyapi.pyobj:
        raise TypingError(NOT_AN_ARGUMENT)  # no call wrapper: an objmode block hands it back
    builder, pyapi, plain_return = c.builder, c.pyapi, c.builder.ret
    slot = cgutils.alloca_once(builder, pyapi.pyobj)  # starts as null

    def fetch_message() -> None:
        builder.store(_call(builder, native.dropped_message, pyapi.pyobj, [native.call]), slot)

    def checked_return(result: Any) -> Any:
        message = builder.load(slot)
        has_failed = cgutils.is_not_null(builder, message)
        with builder.if_then(has_failed, likely=False):
            pyapi.decref(result)
            pyapi.err_set_object("PyExc_ValueError", message)
            pyapi.decref(message)
        return plain_return(builder.select(has_failed, pyapi.get_null_object(), result))

    builder.ret = checked_return
    return fetch_message


def _call(builder: Any, address: Any, result: Any, arguments: list[Any]) -> Any:
    function = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, function.as_pointer()), arguments)


@box(PredictorType)
def box_predictor(kind: PredictorType, value: Any, c: Any) -> Any:
    native = cgutils.create_struct_proxy(kind)(c.context, c.builder, value)
    label_bytes = c.box(FIELDS["label_bytes"], native.label_bytes)
    call = c.pyapi.object_getattr_string(label_bytes, "base")
    predictor = c.pyapi.object_getattr_string(call, "predictor")
    c.pyapi.decref(call)
    c.pyapi.decref(label_bytes)
    if kind.has_texts:
        c.pyapi.decref(c.box(TEXTS, native.texts))  # boxing gives up the reference
    return predictor


@lower_constant(PredictorType)
def refuse_constant(*_: Any) -> None:
    raise TypingError(NOT_AN_ARGUMENT)


@intrinsic
def _score_row(_: Any, predictor: Any, x: Any, out: Any) -> Any:
    """Call `score_row` of the core. `out` is None for the winner's index."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        intp = context.get_value_type(types.intp)

        def vector(kind: Any, value: Any) -> list[Any]:
            array = context.make_array(kind)(context, builder, value)
            data = builder.bitcast(array.data, cgutils.voidptr_t)
            return [data, array.nitems, builder.extract_value(array.strides, 0), array.itemsize]

        def fail_if(condition: Any, message: str) -> None:
            with builder.if_then(condition, likely=False):
                _call(builder, native.note_failure, ir.VoidType(), [native.call])
                context.call_conv.return_user_exc(builder, RowError, (message,))

        native = cgutils.create_struct_proxy(predictor)(context, builder, values[0])
        data, n, stride, _ = vector(x, values[1])
        arguments = [builder.inttoptr(native.model, cgutils.voidptr_t), data, n, stride]
        arguments.append(intp(kind_of_dtype(str(x.dtype))))
        if out == types.none:
            arguments += [cgutils.voidptr_t(None), intp(0), intp(0)]
        else:
            data, n, stride, item_size = vector(out, values[2])
            if out.layout == "A":
                is_strided = builder.icmp_signed("!=", stride, item_size)
                is_long = builder.icmp_signed(">", n, intp(1))
                fail_if(builder.and_(is_strided, is_long), "out must be contiguous.")
            arguments += [data, n, item_size]
        result = _call(builder, native.score_row, intp, arguments)
        with builder.if_then(builder.icmp_signed("<", result, intp(0)), likely=False):
            for status, message in enumerate(MESSAGES):
                fail_if(builder.icmp_signed("==", result, intp(-status)), message)
        return result

    return types.intp(predictor, x, out), generate


@intrinsic
def _label_at(_: Any, predictor: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        native = cgutils.create_struct_proxy(predictor)(context, builder, values[0])
        array = context.make_array(FIELDS["label_bytes"])(context, builder, native.label_bytes)
        labels = builder.bitcast(array.data, context.get_data_type(predictor.label).as_pointer())
        return context.unpack_value(builder, predictor.label, builder.gep(labels, [values[1]]))

    return predictor.label(predictor, types.intp), generate


def _check_row(x: Any) -> None:
    is_vector = isinstance(x, types.Array) and x.ndim == 1
    if not is_vector or not isinstance(x.dtype, (types.Integer, types.Float, types.Boolean)):
        raise TypingError(f"A row must be an array of real numbers with one dimension, not {x}.")


# Inlined, the calls count no references, which would double their time and make threads contend.
# Numba wants each implementation's parameters annotated exactly as its overload's.
@overload_method(PredictorType, "predict_index", inline="always")
def predict_index(predictor: Any, x: Any) -> Callable[..., Any]:
    _check_row(x)

    def implementation(predictor: Any, x: Any) -> Any:
        return _score_row(predictor, x, None)

    return implementation


@overload_method(PredictorType, "predict", inline="always")
def predict(predictor: Any, x: Any) -> Callable[..., Any]:
    _check_row(x)
    if predictor.label is None:
        raise TypingError("Numba has no type for this model's labels: use predict_index.")

    def implementation(predictor: Any, x: Any) -> Any:
        return _label_at(predictor, _score_row(predictor, x, None))

    def for_texts(predictor: Any, x: Any) -> Any:
        return predictor._texts[_score_row(predictor, x, None)]

    return for_texts if predictor.has_texts else implementation


@overload_method(PredictorType, "predict_proba", inline="always")
def predict_proba(predictor: Any, x: Any, out: Any) -> Callable[..., Any]:
    _check_row(x)
    is_vector = isinstance(out, types.Array) and out.ndim == 1 and out.mutable
    if not is_vector or out.dtype not in (types.float64, types.float32):
        raise TypingError(
            f"out must be a writable array of float64 or float32 with one dimension, not {out}."
        )

    def implementation(predictor: Any, x: Any, out: Any) -> Any:
        _score_row(predictor, x, out)
        return out

    return implementation


# A compilation that is under way sees the methods above only once another one has started.
numba.njit("void()")(lambda: None)
