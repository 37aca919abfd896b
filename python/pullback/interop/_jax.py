"""An operation as a JAX primitive.

`call` runs it. Its JVP is `push`, which is linear in the tangents, and the transpose of that is
`pull`. JAX cannot hold residuals whose size depends on the data, so the operation keeps them, and
the first operand of `push` and `pull` is an output of `call` that only orders them after it.
"""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from numpy.typing import NDArray

from pullback._core import Array
from pullback._errors import InvalidValueError, ShapeError, located
from pullback._flat import with_replaced
from pullback._typing import Tree
from pullback.interop._bridge import Bridge, Side
from pullback.interop._operation import ArrayType, Operation, Places, exported
from pullback.interop._tensors import Tensors


def _aval(kind: ArrayType, operands: Sequence[Any]) -> Any:
    """Under `shard_map`, a result varies over the devices as the operands do."""
    if None in kind.shape:
        message = "to_jax: JAX must know each result's shape, but one has a size that depends on"
        raise located(ShapeError, f"{message} the data: {kind.shape}. Use `pb.where` for a mask.")
    dtype = jax.dtypes.canonicalize_dtype(kind.dtype)
    if not (varying := _varying_axes(operands)):
        return jax.core.ShapedArray(kind.shape, dtype)
    return jax.core.ShapedArray(
        kind.shape,
        dtype,
        sharding=jax.NamedSharding(jax.sharding.get_abstract_mesh(), jax.P()),
        manual_axis_type=jax.sharding.ManualAxisType(varying=varying),
    )


def _varying_axes(avals: Iterable[Any]) -> frozenset[Hashable]:
    return frozenset().union(*(aval.manual_axis_type.varying for aval in avals))


def _varying_alike(inputs: Sequence[Any]) -> list[Any]:
    """The transpose of this sums, over the devices, the gradient of an input that they share."""
    avals = [jax.typeof(x) for x in inputs]
    varying = _varying_axes(avals)
    return [
        jax.lax.pcast(x, tuple(varying - aval.manual_axis_type.varying), to="varying")
        for x, aval in zip(inputs, avals, strict=True)
    ]


def _narrowed(x: NDArray[Any], dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    """Floats are rounded, as JAX rounds them. Integers must fit, where JAX would wrap them."""
    narrow = x.astype(dtype, copy=False)
    if x.dtype.kind in "iu" and narrow is not x and (lost := x[narrow != x]).size:
        message = f"to_jax: {what} holds {lost[0]}, which does not fit in {dtype}."
        raise located(InvalidValueError, f"{message} Turn on `jax_enable_x64`.")
    return narrow


def _primitive(
    name: str,
    run: Callable[[Operation, Places, Sequence[Any]], list[Array]],
    types: Callable[[Operation, Places], list[ArrayType]],
) -> Any:
    """A primitive with the parameters `operation` and `wanted`, which runs on the host."""

    def avals(*operands: Any, operation: Operation, wanted: Places) -> list[Any]:
        return [_aval(kind, operands) for kind in types(operation, wanted)]

    def on_host(operation: Operation, wanted: Places, like: list[Any], *operands: Any) -> list[Any]:
        outputs = zip(exported(run(operation, wanted, operands)), like, strict=True)
        return [_narrowed(y, aval.dtype, "a result") for y, aval in outputs]

    def at_once(*operands: Any, operation: Operation, wanted: Places) -> list[Any]:
        like = avals(operation=operation, wanted=wanted)
        return jax.device_put(on_host(operation, wanted, like, *operands), may_alias=True)

    def from_device(*operands: Any, operation: Operation, wanted: Places) -> list[Any]:
        like = avals(operation=operation, wanted=wanted)
        callback = functools.partial(on_host, operation, wanted, like)
        return jax.pure_callback(callback, like, *operands)

    def on_cpu(*operands: Any, operation: Operation, wanted: Places) -> list[Any]:
        like = avals(operation=operation, wanted=wanted)

        # `pure_callback` would wait for a copy by XLA's threads, of which this may be the only one.
        def fill(_: Any, results: list[Any], *buffers: Any) -> None:
            outputs = on_host(operation, wanted, like, *map(np.asarray, buffers))
            for result, y in zip(results, outputs, strict=True):
                np.asarray(result)[...] = y

        return buffer_callback(fill, like)(*operands)

    primitive = Primitive(f"pullback_{name}")
    primitive.multiple_results = True
    primitive.def_impl(at_once)
    primitive.def_abstract_eval(avals)
    mlir.register_lowering(primitive, mlir.lower_fun(from_device, multiple_results=True))
    mlir.register_lowering(primitive, mlir.lower_fun(on_cpu, multiple_results=True), "cpu")
    return primitive


_call = _primitive(
    "call",
    lambda op, wanted, inputs: op.run_and_keep(inputs, wanted) if wanted else op.run(inputs),
    lambda op, _: op.result_types,
)
_push = _primitive(
    "push",
    lambda op, wanted, operands: op.forward(wanted).run(operands[1:]),
    lambda op, _: [op.result_types[k] for k in op.floating_outputs],
)
_pull = _primitive(
    "pull",
    lambda op, wanted, operands: op.pull_back(operands[1:], wanted),
    lambda op, wanted: [op.types[i] for i in wanted],
)


def _apply(operation: Operation, inputs: Sequence[Any], *_: Any) -> list[Any]:
    return _call.bind(*_varying_alike(inputs), operation=operation, wanted=())


def _call_jvp(
    inputs: Sequence[Any], tangents: Sequence[Any], *, operation: Operation, wanted: Places = ()
) -> tuple[list[Any], list[Any]]:
    moving = tuple(i for i in operation.floating_inputs if type(tangents[i]) is not ad.Zero)
    outputs = _call.bind(*inputs, operation=operation, wanted=moving)
    slopes = [ad.Zero(jax.typeof(y).to_tangent_aval()) for y in outputs]
    if moving and operation.floating_outputs:
        operands = [outputs[0], *inputs, *(tangents[i] for i in moving)]
        pushed = _push.bind(*operands, operation=operation, wanted=moving)
        slopes = with_replaced(slopes, operation.floating_outputs, pushed)
    return outputs, slopes


def _derivative_jvp(
    derive: Callable[..., Operation], operands: Any, tangents: Any, **parameters: Any
) -> tuple[list[Any], list[Any]]:
    derived = derive(parameters["operation"], parameters["wanted"])
    return _call_jvp(operands[1:], tangents[1:], operation=derived)


def _transpose(
    transposed: Any, cotangents: Any, *operands: Any, operation: Operation, wanted: Places
) -> list[Any]:
    known, linear = operands[: 1 + len(operation.types)], operands[1 + len(operation.types) :]
    given = map(ad.instantiate_zeros, cotangents)
    results = transposed.bind(*known, *given, operation=operation, wanted=wanted)
    pairs = zip(linear, results, strict=True)
    return [None] * len(known) + [bar if ad.is_undefined_primal(x) else None for x, bar in pairs]


def _members_first(
    operands: Sequence[Any], axes: Sequence[int | None], also: Sequence[int] = ()
) -> tuple[list[Any], Places, int]:
    """The operands with the members first, which of them have members, and how many there are.

    Those that `also` lists are broadcast if the members share them.
    """
    pairs = list(zip(operands, axes, strict=True))
    members = next(x.shape[axis] for x, axis in pairs if axis is not None)
    moved = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs]
    for i in also:
        if axes[i] is None:
            moved[i] = jnp.broadcast_to(moved[i], (members, *jnp.shape(moved[i])))
    return moved, tuple(i for i, axis in enumerate(axes) if axis is not None or i in also), members


def _batch_call(
    inputs: Sequence[Any], axes: Sequence[int | None], *, operation: Operation, wanted: Places = ()
) -> tuple[list[Any], list[int]]:
    # Each member has its own gradient, even for an input that they share.
    moved, mapped, members = _members_first(inputs, axes, wanted)
    outputs = _call.bind(*moved, operation=operation.batched(mapped, members), wanted=wanted)
    return outputs, [0] * len(outputs)


def _batch_derivative(
    primitive: Any,
    derive: Callable[..., Operation],
    operands: Sequence[Any],
    axes: Sequence[int | None],
    *,
    operation: Operation,
    wanted: Places,
) -> tuple[list[Any], list[int]]:
    (after, *operands), axes, count = operands, axes[1:], len(operation.types)
    if all(axis is None for axis in axes[:count]):  # A Jacobian: the members share one solve.
        return _batch_call(operands, axes, operation=derive(operation, wanted))
    moved, mapped, members = _members_first(operands, axes, [*wanted, *range(count, len(axes))])
    batched = operation.batched(tuple(i for i in mapped if i < count), members)
    outputs = primitive.bind(after, *moved, operation=batched, wanted=wanted)
    return outputs, [0] * len(outputs)


ad.primitive_jvps[_call] = _call_jvp
batching.primitive_batchers[_call] = _batch_call
for _one, _other, _derive in [(_push, _pull, Operation.forward), (_pull, _push, Operation.reverse)]:
    ad.primitive_jvps[_one] = functools.partial(_derivative_jvp, _derive)
    ad.primitive_transposes[_one] = functools.partial(_transpose, _other)
    batching.primitive_batchers[_one] = functools.partial(_batch_derivative, _one, _derive)


def _convert(leaf: Any) -> tuple[Any, ArrayType]:
    if isinstance(leaf, Array | np.ndarray | np.generic):
        leaf = np.asarray(leaf)
        leaf = _narrowed(leaf, jax.dtypes.canonicalize_dtype(leaf.dtype), "an argument")
    x = jnp.asarray(leaf)
    is_floating = jnp.issubdtype(x.dtype, jnp.floating)
    if is_floating and x.dtype.itemsize < 4:
        x = x.astype(np.float32)
    return x, ArrayType.of(x.shape, x.dtype, weak=is_floating and x.ndim == 0 and x.weak_type)


_SIDE = Side(
    _convert,
    _apply,
    Tensors(jax.Array, lambda x: isinstance(x, jax.core.Tracer)),
    lambda x: (jnp.real(x), jnp.imag(x)) if jnp.iscomplexobj(x) else None,
    jax.lax.complex,
)


def connect(bridge: Bridge) -> Callable[..., Tree]:
    """The bridge's function, on JAX's arrays."""
    return lambda *args, **kwargs: bridge.call((args, kwargs), _SIDE)
