"""An operation as a `torch.autograd.Function`."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx.experimental import proxy_tensor

from pullback import _tree
from pullback._errors import InvalidValueError, located
from pullback._flat import with_replaced
from pullback._typing import Tree
from pullback.interop._bridge import Bridge, Side
from pullback.interop._operation import ArrayType, Back, Operation, Places, exported, exported_rows
from pullback.interop._tensors import Report, Tensors


@dataclasses.dataclass
class _Call:
    """One application of an operation.

    `shortcut` gives the same outputs from the last inputs alone, which are cotangents.
    """

    operation: Operation
    sparse: bool = False
    shortcut: tuple[Back, int] | None = None
    wanted: Places = ()
    back: Back | None = None


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if (mode := proxy_tensor.get_proxy_mode()) is not None:
            return _recorded(mode.tracer, call.operation, inputs)
        if call.shortcut is not None:
            back, first_cotangent = call.shortcut
            outputs = back(_numbers(inputs[first_cotangent:]))
        elif call.wanted:
            outputs, call.back = call.operation.run_for_gradient(_numbers(inputs), call.wanted)
        else:
            outputs = call.operation.run(_numbers(inputs))
        return tuple(map(torch.from_numpy, exported(outputs)))

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], outputs: Any) -> None:
        call, *inputs = arguments
        ctx.operation, ctx.kept_for = call.operation, call.wanted
        # Few of PyTorch's own rules accept a sparse gradient, so only a leaf gets one.
        ctx.accepts_sparse = [call.sparse and x.is_leaf for x in inputs]
        # The residuals ride on a saved tensor, so that they are freed when saved tensors are.
        carrier = torch.empty(0)
        carrier.pullback_back = call.back
        ctx.save_for_backward(carrier, *inputs)
        ctx.save_for_forward(*inputs)
        ctx.mark_non_differentiable(*(y for y in outputs if not y.is_floating_point()))

    @staticmethod
    def backward(ctx: Any, *output_bars: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        operation, (carrier, *inputs) = ctx.operation, ctx.saved_tensors
        wanted = tuple(i for i, needed in enumerate(ctx.needs_input_grad[1:]) if needed)
        cotangents = [output_bars[k] for k in operation.floating_outputs]
        back = getattr(carrier, "pullback_back", None) if wanted == ctx.kept_for else None
        if _may_be_transformed():
            shortcut = back and (back, len(inputs))
            call = _Call(operation.reverse(wanted), shortcut=shortcut)
            gradients = _Function.apply(call, *inputs, *cotangents)
        else:
            back = back or operation.run_for_gradient(_numbers(inputs), wanted)[1]
            sliced = zip(wanted, operation.sliced_by_rows(wanted), strict=True)
            gradients = [
                _sparse(g)
                if by_rows and ctx.accepts_sparse[i]
                else torch.from_numpy(*exported([g]))
                for g, (i, by_rows) in zip(back(_numbers(cotangents)), sliced, strict=True)
            ]
        return None, *with_replaced([None] * len(inputs), wanted, gradients)

    @staticmethod
    def jvp(ctx: Any, _: None, *input_dots: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        operation, inputs = ctx.operation, ctx.saved_tensors
        wanted = tuple(i for i in operation.floating_inputs if input_dots[i] is not None)
        slopes = _apply(operation.forward(wanted), [*inputs, *(input_dots[i] for i in wanted)])
        nothing = [None] * len(operation.result_types)
        return tuple(with_replaced(nothing, operation.floating_outputs, slopes))

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], call: _Call, *inputs: torch.Tensor) -> Any:
        pairs = list(zip(inputs, axes[1:], strict=True))
        mapped = tuple(i for i, (_, axis) in enumerate(pairs) if axis is not None)
        moved = [x if axis is None else x.movedim(axis, 0) for x, axis in pairs]
        outputs = _apply(call.operation.batched(mapped, info.batch_size), moved)
        return outputs, (0,) * len(outputs)


def _recorded(tracer: Any, operation: Operation, inputs: Sequence[torch.Tensor]) -> Any:
    """The outputs, as a node of the graph that `make_fx` or `linearize` is recording.

    It would take what NumPy gives for a constant. The node is no custom operator, since PyTorch
    gives those a tangent of zero.
    """

    def pullback(*inputs: torch.Tensor) -> Any:
        return _apply(operation, list(inputs))

    with proxy_tensor.disable_proxy_modes_tracing():
        outputs = tuple(map(torch.from_numpy, exported(operation.run(_numbers(inputs)))))
    node = tracer.create_proxy("call_function", pullback, (*map(tracer.unwrap_proxy, inputs),), {})
    return proxy_tensor.track_tensor_tree(outputs, node, constant=None, tracer=tracer)


def _may_be_transformed() -> bool:
    """Whether PyTorch may differentiate, batch or record the backward pass that is running."""
    return (
        torch.is_grad_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or proxy_tensor.get_proxy_mode() is not None
    )


def _numbers(tensors: Sequence[torch.Tensor]) -> list[Any]:
    return [x.to_dense().numpy(force=True) for x in tensors]


def _sparse(gradient: Any) -> torch.Tensor:
    indices, values = map(torch.from_numpy, exported_rows(gradient))
    return torch.sparse_coo_tensor(
        indices[None], values, gradient.shape, check_invariants=False, is_coalesced=True
    )


def _apply(operation: Operation, inputs: list[torch.Tensor], sparse: bool = False) -> Any:
    wanted = tuple(i for i, x in enumerate(inputs) if x.requires_grad and torch.is_grad_enabled())
    return _Function.apply(_Call(operation, sparse, wanted=wanted), *inputs)


def _convert(leaf: Any) -> tuple[torch.Tensor, ArrayType]:
    x = leaf if isinstance(leaf, torch.Tensor) else torch.from_numpy(np.array(leaf))
    if x.device.type != "cpu":
        message = f"to_torch: pullback runs on the CPU, but a tensor is on {x.device}."
        raise located(InvalidValueError, f"{message} Pass `x.cpu()`.")
    if x.is_floating_point() and x.element_size() < 4:
        x = x.float()
    dtype = str(x.dtype).removeprefix("torch.")
    return x, ArrayType.of(x.shape, dtype, weak=type(leaf) is float)


def _has_derivative(x: torch.Tensor) -> bool:
    return x.requires_grad or torch.autograd.forward_ad.unpack_dual(x).tangent is not None


def _version(x: torch.Tensor) -> object:
    """`x.data = y` gives `x` other memory, and leaves its count of writes as it was."""
    memory = x.data_ptr() if torch._C._has_storage(x) else None
    return None if x.is_inference() else x._version, memory, x.requires_grad


class _Reads(torch.overrides.TorchFunctionMode):
    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report

    def __torch_function__(self, f: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        for leaf in _tree.flatten([args, kwargs])[0]:
            self._report(leaf)
        return f(*args, **(kwargs or {}))


@contextlib.contextmanager
def _reporting(report: Report) -> Iterator[None]:
    """A trace made under `no_grad` serves later calls too, so it must see what needs a gradient."""
    with torch.inference_mode(False), torch.enable_grad(), _Reads(report):
        yield


_SIDE = Side(
    _convert,
    lambda operation, inputs, _, sparse: _apply(operation, inputs, sparse),
    Tensors(torch.Tensor, _has_derivative, _version, _reporting),
    lambda x: (x.real, x.imag) if isinstance(x, torch.Tensor) and x.is_complex() else None,
    torch.complex,
)


@torch.compiler.disable  # Dynamo would trace the Python of the bridge and of `f`.
def _call(bridge: Bridge, arguments: Any) -> Tree:
    return bridge.call(arguments, _SIDE)


def connect(bridge: Bridge) -> Callable[..., Tree]:
    """The bridge's function, on PyTorch's tensors."""
    return lambda *args, **kwargs: _call(bridge, (args, kwargs))
