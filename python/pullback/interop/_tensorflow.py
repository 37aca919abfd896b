"""An operation as a node that TensorFlow's tapes and graphs can differentiate."""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record

from pullback._core import Array
from pullback._errors import Error, ShapeError, located
from pullback._flat import with_replaced
from pullback._typing import Tree
from pullback.interop._bridge import Bridge, Side
from pullback.interop._operation import ArrayType, Back, Operation, exported, exported_rows
from pullback.interop._tensors import Report, Tensors

# From a node's inputs, its outputs and their cotangents, to a gradient or None for each input.
Rule = Callable[[Sequence[Any], Sequence[Any], Sequence[Any]], list[Any]]

_INDICES = ArrayType((None,), np.dtype(np.int64))


def _node(
    f: Callable[[Sequence[Any]], list[Any]],
    inputs: Sequence[Any],
    types: Sequence[ArrayType],
    rule: Rule,
) -> list[Any]:
    """`f` of the inputs' numbers: at once, so that its errors keep their class, or in a graph."""
    if not types:
        return []
    with record.stop_recording():
        if tf.executing_eagerly():
            numbers = [np.asarray(memoryview(x)) for x in inputs]
            outputs = [tf.convert_to_tensor(y) for y in f(numbers)]
        else:
            outputs = _graph_node(f, inputs, types, rule)
    record.record_operation("pullback", outputs, inputs, lambda *bars: rule(inputs, outputs, bars))
    return outputs


def _graph_node(
    f: Callable[[Sequence[Any]], list[Any]],
    inputs: Sequence[Any],
    types: Sequence[ArrayType],
    rule: Rule,
) -> list[Any]:
    """The rule goes by name on the node itself, and reads that node's tensors.

    TensorFlow copies nodes into other graphs, for `vectorized_map` and for higher derivatives.
    `tf.custom_gradient` loses its rule in the first case, and its tensors in the second.
    """
    name = f"Pullback{uuid.uuid4().hex}"
    tf.RegisterGradient(name)(lambda op, *bars: rule(list(op.inputs), op.outputs, bars))
    dtypes = [tf.as_dtype(kind.dtype) for kind in types]
    with _current_graph().gradient_override_map({"PyFunc": name}):
        outputs = tf.numpy_function(lambda *x: f(x), list(inputs), dtypes, name="pullback")
    outputs = tf.nest.flatten(outputs)
    for y, kind in zip(outputs, types, strict=True):
        y.set_shape(kind.shape)
    return outputs


class _Call:
    """One eager call, or one node of a graph. TensorFlow wants the gradient of every input."""

    def __init__(self, operation: Operation, is_on_tape: bool = False) -> None:
        self._operation = operation
        self._is_on_tape = is_on_tape
        self._back: Back | None = None
        # A graph's gradient is built before it runs, so its nodes know whether to keep residuals.
        self.has_gradient = False

    def forward(self, inputs: Sequence[Any]) -> list[Any]:
        operation, wanted = self._operation, self._operation.floating_inputs
        if self.has_gradient:
            return exported(operation.run_and_keep(inputs, wanted))
        if self._is_on_tape:
            # If only the derivative fails, that is no error until the tape asks for it.
            with contextlib.suppress(Error):
                outputs, self._back = operation.run_for_gradient(inputs, wanted)
                return exported(outputs)
        return exported(operation.run(inputs))

    def backward(self, operands: Sequence[Any]) -> list[Array]:
        if self._back is not None:
            return self._back(operands[len(self._operation.types) :])
        return self._operation.pull_back(operands, self._operation.floating_inputs)


def _apply(
    operation: Operation, inputs: Sequence[Any], captured: Sequence[Any], sparse: bool
) -> list[Any]:
    count, has_slope = len(inputs), bool(operation.floating_inputs and operation.floating_outputs)
    is_eager = tf.executing_eagerly()
    call = _Call(operation, has_slope and is_eager and record.should_record_backprop(inputs))
    # A graph cannot know whether a tape outside it will watch what `f` captures. If one does, the
    # gradient is NaN rather than short of a term.
    inexact = [x for x in captured if x.dtype.is_floating or x.dtype.is_complex]
    unseen = [] if is_eager else list(map(tf.convert_to_tensor, inexact))

    def rule(given: Sequence[Any], outputs: Sequence[Any], bars: Sequence[Any]) -> list[Any]:
        unknown = [tf.fill(x.shape, tf.constant(np.nan, x.dtype)) for x in unseen]
        if not has_slope:
            return [None] * count + unknown
        call.has_gradient = True
        cotangents = [_dense(bars[k], outputs[k]) for k in operation.floating_outputs]
        operands = [*given[:count], *cotangents]
        return _gradients(operation, call.backward, operands, sparse, outputs) + unknown

    operands = [*inputs, *unseen]
    return _node(lambda x: call.forward(x[:count]), operands, operation.result_types, rule)


def _gradients(
    operation: Operation,
    backward: Callable[[Sequence[Any]], list[Array]],
    operands: list[Any],
    sparse: bool,
    after: Sequence[Any] = (),
) -> list[Any]:
    """A gradient or None for each input, from `backward` of the inputs and then the cotangents."""
    wanted = operation.floating_inputs
    by_rows = [sparse and sliced for sliced in operation.sliced_by_rows(wanted)]
    types = []  # A gradient crosses as one tensor, or as indices and values.
    for i, sliced in zip(wanted, by_rows, strict=True):
        kind = operation.types[i]
        types += [_INDICES, ArrayType((None, *kind.shape[1:]), kind.dtype)] if sliced else [kind]

    def parts_on_host(numbers: Sequence[Any]) -> list[Any]:
        pairs = zip(backward(numbers), by_rows, strict=True)
        return [x for g, sliced in pairs for x in (exported_rows(g) if sliced else exported([g]))]

    def joined(operands: Sequence[Any], parts: Sequence[Any]) -> list[Any]:
        rest, gradients = iter(parts), []
        for i, sliced in zip(wanted, by_rows, strict=True):
            part = next(rest)
            shape = tf.shape(operands[i], tf.int64) if sliced else None
            gradients.append(tf.IndexedSlices(next(rest), part, shape) if sliced else part)
        return gradients

    def rule(operands: Sequence[Any], parts: Sequence[Any], bars: Sequence[Any]) -> list[Any]:
        pairs = zip(bars, parts, strict=True)
        given = joined(operands, [_dense(bar, x) if x.dtype.is_floating else x for bar, x in pairs])
        reverse = operation.reverse(wanted)
        operands_of_reverse = [*operands, *map(tf.convert_to_tensor, given)]
        return _gradients(reverse, _Call(reverse).backward, operands_of_reverse, False)

    # A node of another graph cannot be waited for, but it is an earlier one.
    own = [y for y in after if tf.is_symbolic_tensor(y) and y.graph is _current_graph()]
    with tf.control_dependencies(own):
        parts = _node(parts_on_host, operands, types, rule)
    return with_replaced([None] * len(operation.types), wanted, joined(operands, parts))


def _current_graph() -> Any:
    return tf.compat.v1.get_default_graph()


def _dense(cotangent: Any, value: Any) -> Any:
    return tf.zeros_like(value) if cotangent is None else tf.convert_to_tensor(cotangent)


def _convert(leaf: Any) -> tuple[Any, ArrayType]:
    x = tf.convert_to_tensor(np.asarray(leaf) if isinstance(leaf, float | Array) else leaf)
    if x.shape.rank is None:
        message = "to_tensorflow: a tensor has an unknown number of axes. Use `tf.ensure_shape`."
        raise located(ShapeError, message)
    if x.dtype.is_floating and x.dtype.size < 4:
        x = tf.cast(x, tf.float32)
    return x, ArrayType.of(x.shape, x.dtype.as_numpy_dtype, weak=type(leaf) is float)


class _HasTangent(Exception):
    pass


def _has_derivative(x: Any) -> bool:
    if tf.is_symbolic_tensor(x) or record.should_record_backprop([x]):
        return True

    def rule(_: Any) -> None:
        raise _HasTangent

    try:  # A `ForwardAccumulator` calls the rule at once, if it has a tangent for `x`.
        record.record_operation("pullback", [tf.constant(0.0)], [x], rule)
    except _HasTangent:
        return True
    return False


@contextlib.contextmanager
def _reporting(report: Report) -> Iterator[None]:
    with record.VariableWatcher() as watcher:
        try:
            yield
        finally:
            for variable in watcher.watched_variables():
                report(variable)


def _parts(x: Any) -> tuple[Any, Any] | None:
    is_complex = not isinstance(x, float) and tf.as_dtype(x.dtype).is_complex
    return (tf.math.real(x), tf.math.imag(x)) if is_complex else None


_SIDE = Side(
    _convert, _apply, Tensors(tf.Tensor, _has_derivative, reporting=_reporting), _parts, tf.complex
)


def connect(bridge: Bridge) -> Callable[..., Tree]:
    """The bridge's function, on TensorFlow's tensors."""
    # AutoGraph would rewrite the Python of `f`, which pullback traces.
    return tf.autograph.experimental.do_not_convert(
        lambda *args, **kwargs: bridge.call((args, kwargs), _SIDE)
    )
