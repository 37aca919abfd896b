"""A compiled function of a list of arrays, closed under differentiation and batching.

Each framework has one custom operation, which runs an `Operation`. Its derivative and batching
rules apply that same custom operation to a derived `Operation`, so every order works.
"""

import collections
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pullback import _core
from pullback._convert import widened
from pullback._core import Array
from pullback._flat import with_replaced
from pullback._vmap import vmap

Places = tuple[int, ...]
Back = Callable[[Sequence[Any]], list[Array]]
_Derived = TypeVar("_Derived")

# How many calls of one operation may await their backward pass inside a framework's graph.
_MAX_PENDING = 16


class ArrayType(NamedTuple):
    """None in `shape` is any size. `weak` marks a Python float, which adapts to float32."""

    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]
    weak: bool = False

    @classmethod
    def of(cls, shape: Sequence[int | None], dtype: Any, weak: bool = False) -> "ArrayType":
        """The type that an array of this shape and NumPy dtype has inside pullback."""
        return cls(tuple(shape), np.dtype(float) if weak else widened(np.dtype(dtype)), weak)

    @property
    def is_floating(self) -> bool:
        """Whether it can have a derivative."""
        return self.dtype.kind == "f"

    def example(self) -> Any:
        """Something to trace with."""
        shape = [1 if size is None else size for size in self.shape]
        return 0.0 if self.weak else _core.broadcast_to(np.zeros((), self.dtype), shape)


def _once(method: Callable[..., _Derived]) -> Callable[..., _Derived]:
    """Keeps a method's results for as long as the operation lives."""

    @functools.wraps(method)
    def cached(self: "Operation", *args: Any) -> _Derived:
        key = (method, args)
        if key not in self._derived:
            self._derived.setdefault(key, method(self, *args))
        return self._derived[key]

    return cached


class Operation:
    """`f`, traced once for inputs of `types`.

    Its methods take NumPy arrays, which they copy. `wanted` lists the inputs to differentiate.
    """

    def __init__(self, f: Callable[[list[Array]], Sequence[Any]], types: Sequence[ArrayType]):
        def typed(inputs: list[Array]) -> list[Array]:
            outputs = [_core.asarray(y) for y in f(inputs)]
            self.result_types = [
                ArrayType(tuple(n if isinstance(n, int) else None for n in y.shape), y.dtype)
                for y in outputs
            ]
            return outputs

        self.types = tuple(types)
        self._executable = self._trace(typed)
        self.floating_inputs = _floating(self.types)
        self.floating_outputs = _floating(self.result_types)
        self._derived: dict[Any, Any] = {}
        self._pending: collections.deque[tuple[Places, list[Array], Back]]
        self._pending = collections.deque(maxlen=_MAX_PENDING)
        self._lock = threading.Lock()

    def run(self, inputs: Sequence[Any]) -> list[Array]:
        """The outputs."""
        return self._executable(_imported(inputs, self.types))

    def run_for_gradient(self, inputs: Sequence[Any], wanted: Places) -> tuple[list[Array], Back]:
        """The outputs, and what `reverse(wanted)` makes of cotangents, from kept residuals."""
        return self._run_split(_imported(inputs, self.types), wanted)

    def run_and_keep(self, inputs: Sequence[Any], wanted: Places) -> list[Array]:
        """The outputs. The residuals wait here for `pull_back`, since no graph can carry them."""
        arrays = _imported(inputs, self.types)
        outputs, back = self._run_split(arrays, wanted)
        with self._lock:
            self._pending.append((wanted, arrays, back))
        return outputs

    def pull_back(self, operands: Sequence[Any], wanted: Places) -> list[Array]:
        """`reverse(wanted).run(operands)`, from residuals if those of equal inputs are waiting."""
        inputs, cotangents = operands[: len(self.types)], operands[len(self.types) :]
        back = self._take_pending(inputs, wanted) or self.run_for_gradient(inputs, wanted)[1]
        return back(cotangents)

    def sliced_by_rows(self, wanted: Places) -> list[bool]:
        """For each gradient, whether it is stored as slices along axis 0."""
        return [axis == 0 for axis in self._split(wanted)[1].sliced_axes]

    @_once
    def reverse(self, wanted: Places) -> "Operation":
        """From the inputs, and a cotangent for each floating output, to the wanted gradients."""

        def gradients(operands: list[Array]) -> list[Array]:
            inputs, given = operands[: len(self.types)], operands[len(self.types) :]
            cotangents = with_replaced(
                [None] * len(self.result_types), self.floating_outputs, given
            )
            return _core.Vjp(*self._partial(inputs, wanted)).back(cotangents)

        return Operation(gradients, [*self.types, *self._cotangent_types()])

    @_once
    def forward(self, wanted: Places) -> "Operation":
        """From the inputs, and a tangent for each wanted one, to those of the floating outputs."""

        def tangents(operands: list[Array]) -> list[Array]:
            inputs, given = operands[: len(self.types)], operands[len(self.types) :]
            slopes = _core.jvp(*self._partial(inputs, wanted), given)[1]
            return [slopes[k] for k in self.floating_outputs]

        directions = [self.types[i]._replace(weak=False) for i in wanted]
        return Operation(tangents, [*self.types, *directions])

    @_once
    def batched(self, mapped: Places, members: int) -> "Operation":
        """The same, with a leading axis of `members` on the `mapped` inputs and every output."""
        axes = [0 if i in mapped else None for i in range(len(self.types))]
        types = [
            kind if axis is None else ArrayType((members, *kind.shape), kind.dtype)
            for kind, axis in zip(self.types, axes, strict=True)
        ]
        return Operation(vmap(self._executable, (axes,)), types)

    def _trace(self, f: Callable[[list[Array]], Sequence[Array]]) -> _core.Executable:
        specs = _core.ShapeSpecs([kind.shape for kind in self.types])
        return _core.Executable(f, [kind.example() for kind in self.types], specs)

    def _partial(self, inputs: list[Array], wanted: Places) -> tuple[Any, list[Array]]:
        """The operation as a function of the wanted inputs alone, and those."""

        def of_wanted(primals: list[Array]) -> list[Array]:
            return self._executable(with_replaced(inputs, wanted, primals))

        return of_wanted, [inputs[i] for i in wanted]

    def _cotangent_types(self) -> list[ArrayType]:
        return [self.result_types[k] for k in self.floating_outputs]

    @_once
    def _split(self, wanted: Places) -> tuple[_core.Executable, _core.BackwardPass]:
        """The pass that gives the outputs and then the residuals, and the one that reads those."""
        backward = []

        def forward(inputs: list[Array]) -> list[Array]:
            outputs, residuals, backward_pass = _core.split_vjp(*self._partial(inputs, wanted))
            backward.append(backward_pass)
            return outputs + residuals

        return self._trace(forward), backward[0]

    def _run_split(self, inputs: list[Array], wanted: Places) -> tuple[list[Array], Back]:
        forward, backward = self._split(wanted)
        results = forward(inputs)
        outputs, residuals = results[: len(self.result_types)], results[len(self.result_types) :]
        types, shapes = self._cotangent_types(), [outputs[k].shape for k in self.floating_outputs]

        def back(cotangents: Sequence[Any]) -> list[Array]:
            # The backward pass trusts its inputs' shapes, and TensorFlow does not check them.
            given = zip(_imported(cotangents, types), shapes, strict=True)
            return backward(
                [_core.broadcast_to(y_bar, shape) for y_bar, shape in given] + residuals
            )

        return outputs, back

    def _take_pending(self, inputs: Sequence[Any], wanted: Places) -> Back | None:
        with self._lock:
            for place in reversed(range(len(self._pending))):
                kept_for, kept_inputs, back = self._pending[place]
                if kept_for == wanted and all(map(_same_bits, kept_inputs, inputs)):
                    del self._pending[place]
                    return back
        return None


def exported(arrays: list[Array]) -> list[NDArray[Any]]:
    """NumPy arrays that a framework may write. It empties `arrays`, whose memory they may take."""
    handed = [_core.hand_over(x) for x in arrays]
    arrays.clear()
    return handed


def exported_rows(gradient: Array) -> list[NDArray[Any]]:
    """The indices and the values of a gradient's rows: those that are stored, or else all."""
    stored = _core.stored_slices(gradient)
    if stored is None or stored[0] != 0:
        return [np.arange(gradient.shape[0]), np.array(gradient)]
    return [np.array(part) for part in stored[1:]]


def _floating(types: Sequence[ArrayType]) -> Places:
    return tuple(i for i, kind in enumerate(types) if kind.is_floating)


def _imported(values: Sequence[Any], types: Sequence[ArrayType]) -> list[Array]:
    pairs = zip(values, types, strict=True)
    return [_core.asarray(np.asarray(value, kind.dtype)) for value, kind in pairs]


def _same_bits(kept: Array, given: Any) -> bool:
    """Unlike `==`, this finds NaN equal to itself, and tells the two zeros apart."""
    bits = f"u{kept.dtype.itemsize}"
    return np.array_equal(np.asarray(kept).view(bits), np.asarray(given, kept.dtype).view(bits))
