"""An operation as a function with a `tf.custom_gradient`."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from pullback._core import Array
from pullback._errors import Error, ShapeError, located
from pullback._flat import with_replaced
from pullback._typing import Tree
from pullback.interop._bridge import Bridge
from pullback.interop._operation import ArrayType, Back, Operation, exported, exported_rows

_INDICES = ArrayType((None,), np.dtype(np.int64))


def _on_host(
    f: Callable[[Sequence[Any]], list[Any]], inputs: Sequence[Any], types: Sequence[ArrayType]
) -> list[Any]:
    """`f` of the inputs' numbers: at once, so that its errors keep their class, or as a node."""
    if not types:
        return []
    if tf.executing_eagerly():
        return [tf.convert_to_tensor(y) for y in f([np.asarray(memoryview(x)) for x in inputs])]
    dtypes = [tf.as_dtype(kind.dtype) for kind in types]
    outputs = tf.numpy_function(lambda *numbers: f(numbers), list(inputs), dtypes, name="pullback")
    outputs = tf.nest.flatten(outputs)
    for y, kind in zip(outputs, types, strict=True):
        y.set_shape(kind.shape)
    return outputs


class _Call:
    """One eager call, or one node of a graph. TensorFlow wants the gradient of every input."""

    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self._is_eager = tf.executing_eagerly()
        self._back: Back | None = None
        # A graph's gradient is built before it runs, so its nodes know whether to keep residuals.
        self.has_gradient = False

    def forward(self, inputs: Sequence[Any]) -> list[Any]:
        operation, wanted = self._operation, self._operation.floating_inputs
        if self.has_gradient:
            return exported(operation.run_and_keep(inputs, wanted))
        if self._is_eager:
            # If only the derivative fails, that is no error until a tape asks for it.
            with contextlib.suppress(Error):
                outputs, self._back = operation.run_for_gradient(inputs, wanted)
                return exported(outputs)
        return exported(operation.run(inputs))

    def backward(self, operands: Sequence[Any]) -> list[Array]:
        if self._back is not None:
            return self._back(operands[len(self._operation.types) :])
        return self._operation.pull_back(operands, self._operation.floating_inputs)


def _apply(operation: Operation, inputs: Sequence[Any], sparse: bool) -> list[Any]:
    if not (operation.floating_inputs and operation.floating_outputs):
        return _on_host(lambda x: exported(operation.run(x)), inputs, operation.result_types)
    call = _Call(operation)

    @tf.custom_gradient
    def function(*inputs: Any) -> tuple[list[Any], Callable[..., list[Any]]]:
        outputs = _on_host(call.forward, inputs, operation.result_types)

        def gradient(*output_bars: Any) -> list[Any]:
            call.has_gradient = True
            cotangents = [_dense(output_bars[k], outputs[k]) for k in operation.floating_outputs]
            return _gradients(operation, call.backward, [*inputs, *cotangents], sparse, outputs)

        return outputs, gradient

    return function(*inputs)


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

    def joined(parts: Sequence[Any]) -> list[Any]:
        rest, gradients = iter(parts), []
        for i, sliced in zip(wanted, by_rows, strict=True):
            part = next(rest)
            shape = tf.shape(operands[i], tf.int64) if sliced else None
            gradients.append(tf.IndexedSlices(next(rest), part, shape) if sliced else part)
        return gradients

    @tf.custom_gradient
    def function(*operands: Any) -> tuple[list[Any], Callable[..., list[Any]]]:
        # A node of another graph cannot be waited for, but it is an earlier one.
        own = [y for y in after if tf.is_symbolic_tensor(y) and y.graph is _current_graph()]
        with tf.control_dependencies(own):
            parts = _on_host(parts_on_host, operands, types)

        def second_gradient(*bars: Any) -> list[Any]:
            pairs = zip(bars, parts, strict=True)
            given = joined([_dense(bar, x) if x.dtype.is_floating else x for bar, x in pairs])
            reverse = operation.reverse(wanted)
            operands_of_reverse = [*operands, *map(tf.convert_to_tensor, given)]
            return _gradients(reverse, _Call(reverse).backward, operands_of_reverse, False)

        return parts, second_gradient

    return with_replaced([None] * len(operation.types), wanted, joined(function(*operands)))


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


def connect(bridge: Bridge) -> Callable[..., Tree]:
    """The bridge's function, on TensorFlow's tensors."""

    def apply(operation: Operation, inputs: list[Any]) -> list[Any]:
        return _apply(operation, inputs, bridge.sparse)

    # AutoGraph would rewrite the Python of `f`, which pullback traces.
    return tf.autograph.experimental.do_not_convert(
        lambda *args, **kwargs: bridge.call((args, kwargs), _convert, apply)
    )
