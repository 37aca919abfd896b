"""From a function of trees to an operation for each signature that it is called with."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pullback import _captures, _core, _tree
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
        parts: The real and imaginary parts of a complex tensor, and None for any other leaf.
        joined: The complex tensor with these parts. Only real tensors cross, so the framework's own
            rules for these two give a complex gradient its convention.
    """

    convert: Callable[[Any], tuple[Any, ArrayType]]
    apply: Callable[[Operation, list[Any], list[Any], bool], Sequence[Any]]
    tensors: Tensors
    parts: Callable[[Any], tuple[Any, Any] | None]
    joined: Callable[[Any, Any], Any]


class _Trace(NamedTuple):
    operation: Operation
    flat: FlatFunction
    captured: CapturedTensors
    watch: Watch
    complex_results: list[bool]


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
        pieces = [_pieces(_plain(leaf), side) for leaf in leaves if _is_array(leaf)]
        converted = [side.convert(piece) for own in pieces for piece in own]
        types = tuple(kind for _, kind in converted)
        are_complex = tuple(len(own) == 2 for own in pieces)
        objects: list[Any] = []  # Those that reach `f` as they are, and that no key describes.
        slot = self._slot(
            structure,
            types,
            are_complex,
            fingerprints((*statics, *statics.values(), *_tree.inexact_keys(structure)), objects),
            *[each.key(objects) for each in settings],
        )
        if slot and slot[0].watch.holds() and slot[0].captured.are_current():
            trace = slot[0]
            trace.flat.check(leaves)
        else:
            split = Split(structure, statics)
            trace = self._trace(split, leaves, types, are_complex, objects, side.tensors)
            slot[:] = [trace]
        inputs = [tensor for tensor, _ in converted]
        outputs = side.apply(trace.operation, inputs, trace.captured.constants, self._sparse)
        return trace.flat.rebuild(_joined(outputs, trace.complex_results, side.joined))

    def _trace(
        self,
        split: Split,
        leaves: list[Any],
        types: tuple[ArrayType, ...],
        are_complex: Sequence[bool],
        objects: list[Any],
        tensors: Tensors,
    ) -> _Trace:
        f, structure = self._f, split.structure
        flat = FlatFunction(lambda call: f(*call[0], **call[1]), structure, leaves, is_reused=True)
        complex_results: list[bool] = []

        def of_arrays(parts: list[Array]) -> list[Any]:
            arrays = _joined(parts, are_complex, _of_parts)
            results = list(map(_core.asarray, flat(_tree.flatten(split.join(arrays))[0])))
            complex_results[:] = [y.dtype.kind == "c" for y in results]
            return [x for y in results for x in ((y.real, y.imag) if y.dtype.kind == "c" else (y,))]

        captured = CapturedTensors(tensors, self._caller)
        with captured.watching():
            operation = Operation(of_arrays, types)
        watch = _captures.watch(f, *objects, *_tree.classes_of(structure))
        return _Trace(operation, flat, captured, watch, complex_results)


def _pieces(leaf: Any, side: Side) -> tuple[Any, ...]:
    """The leaf, or its two parts if it is complex."""
    if isinstance(leaf, Array | np.ndarray | np.generic | complex):
        return (leaf.real, leaf.imag) if np.result_type(leaf).kind == "c" else (leaf,)
    return side.parts(leaf) or (leaf,)


def _joined(
    pieces: Sequence[Any], are_complex: Sequence[bool], join: Callable[[Any, Any], Any]
) -> list[Any]:
    rest = iter(pieces)
    return [join(next(rest), next(rest)) if is_pair else next(rest) for is_pair in are_complex]


def _of_parts(real: Array, imag: Array) -> Array:
    return _core.with_weak(_core.make_complex(real, imag), _core.is_weak(real))


def _plain(leaf: Any) -> Any:
    """A framework would drop the mask of a masked array, which this refuses."""
    is_subclass = isinstance(leaf, np.ndarray) and type(leaf) is not np.ndarray
    return supported_array(leaf) if is_subclass else leaf


def _is_array(leaf: object) -> bool:
    """Python's integers and bools stay what they are, for `range` and `if`."""
    if isinstance(leaf, np.str_ | type):
        return False
    return isinstance(leaf, float | complex) or (hasattr(leaf, "shape") and hasattr(leaf, "dtype"))
