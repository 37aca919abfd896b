"""From a function of trees to an operation for each signature that it is called with."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pullback import _captures, _tree
from pullback._convert import supported_array
from pullback._core import Array, Watch
from pullback._errors import InvalidTypeError, located
from pullback._fingerprint import fingerprints
from pullback._flat import FlatFunction, Split
from pullback._typing import Tree
from pullback.interop._operation import ArrayType, Operation
from pullback.interop._tensors import CapturedTensors, Tensors

# An operation holds machine code for itself and each of its derivatives.
_MAX_SIGNATURES = 256


class Side(NamedTuple):
    """A framework's part of a bridge.

    Attributes:
        convert: Makes a leaf the framework's tensor.
        apply: Runs an operation on tensors. It also gets those that `f` captures, and `sparse`.
    """

    convert: Callable[[Any], tuple[Any, ArrayType]]
    apply: Callable[[Operation, list[Any], list[Any], bool], Sequence[Any]]
    tensors: Tensors


class _Trace(NamedTuple):
    operation: Operation
    flat: FlatFunction
    captured: CapturedTensors
    watch: Watch


class Bridge:
    """What all frameworks share: taking the arguments apart, and putting the result together."""

    def __init__(self, f: Callable[..., Tree], caller: str, sparse: bool) -> None:
        self._sparse = sparse
        self._f = f
        self._caller = caller
        # For each signature, a list of its one trace or none.
        self._slot: Callable[..., list[_Trace]]
        self._slot = functools.lru_cache(_MAX_SIGNATURES)(lambda *_: [])

    def __reduce__(self) -> tuple[Any, ...]:
        return Bridge, (self._f, self._caller, self._sparse)

    def call(self, arguments: tuple[tuple[Any, ...], dict[str, Any]], side: Side) -> Tree:
        """`f` on positional and keyword arguments."""
        leaves, structure, settings = _tree.flatten_with_settings(arguments)
        statics = {i: leaf for i, leaf in enumerate(leaves) if not _is_array(leaf)}
        for i, leaf in statics.items():
            if not isinstance(leaf, Hashable):
                message = f"{self._caller}: argument {structure.paths()[i][1]!r} holds"
                raise located(InvalidTypeError, f"{message} {leaf!r:.60}, which is not an array.")
        converted = [side.convert(_plain(leaf)) for leaf in leaves if _is_array(leaf)]
        types = tuple(kind for _, kind in converted)
        objects: list[Any] = []  # Those that reach `f` as they are, and that no key describes.
        slot = self._slot(
            structure,
            types,
            fingerprints((*statics, *statics.values(), *_tree.inexact_keys(structure)), objects),
            *[each.key(objects) for each in settings],
        )
        if slot and slot[0].watch.holds() and slot[0].captured.are_current():
            trace = slot[0]
            trace.flat.check(leaves)
        else:
            trace = self._trace(Split(structure, statics), leaves, types, objects, side.tensors)
            slot[:] = [trace]
        inputs = [tensor for tensor, _ in converted]
        outputs = side.apply(trace.operation, inputs, trace.captured.constants, self._sparse)
        return trace.flat.rebuild(list(outputs))

    def _trace(
        self,
        split: Split,
        leaves: list[Any],
        types: tuple[ArrayType, ...],
        objects: list[Any],
        tensors: Tensors,
    ) -> _Trace:
        f, structure = self._f, split.structure
        flat = FlatFunction(lambda call: f(*call[0], **call[1]), structure, leaves, is_reused=True)

        def of_arrays(arrays: list[Array]) -> list[Any]:
            return flat(_tree.flatten(split.join(arrays))[0])

        captured = CapturedTensors(tensors, self._caller)
        with captured.watching():
            operation = Operation(of_arrays, types)
        watch = _captures.watch(f, *objects, *_tree.classes_of(structure))
        return _Trace(operation, flat, captured, watch)


def _plain(leaf: Any) -> Any:
    """A framework would drop the mask of a masked array, which this refuses."""
    is_subclass = isinstance(leaf, np.ndarray) and type(leaf) is not np.ndarray
    return supported_array(leaf) if is_subclass else leaf


def _is_array(leaf: object) -> bool:
    """Python's integers and bools stay what they are, for `range` and `if`."""
    if isinstance(leaf, np.str_ | type):
        return False
    return isinstance(leaf, float) or (hasattr(leaf, "shape") and hasattr(leaf, "dtype"))
