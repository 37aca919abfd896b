"""From a function of trees to an operation for each signature that it is called with."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from pullback import _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._flat import FlatFunction, Split
from pullback._typing import Tree
from pullback.interop._operation import ArrayType, Operation

# An operation holds machine code for itself and each of its derivatives.
_MAX_SIGNATURES = 256


class Bridge:
    """What all frameworks share: taking the arguments apart, and putting the result together."""

    def __init__(self, f: Callable[..., Tree], caller: str, sparse: bool) -> None:
        self.sparse = sparse
        self._f = f
        self._caller = caller
        self._traced: Callable[..., tuple[Operation, FlatFunction]]
        self._traced = functools.lru_cache(_MAX_SIGNATURES)(self._trace)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bridge, (self._f, self._caller, self.sparse)

    def call(
        self,
        arguments: tuple[tuple[Any, ...], dict[str, Any]],
        convert: Callable[[Any], tuple[Any, ArrayType]],
        apply: Callable[[Operation, list[Any]], Sequence[Any]],
    ) -> Tree:
        """`f` on positional and keyword arguments.

        `convert` makes a leaf the framework's tensor, and `apply` runs an operation on tensors.
        """
        leaves, structure = _tree.flatten(arguments)
        statics = tuple((i, type(x), x) for i, x in enumerate(leaves) if not _is_array(x))
        for i, _, leaf in statics:
            if not isinstance(leaf, Hashable):
                message = f"{self._caller}: argument {structure.paths()[i][1]!r} holds"
                raise located(InvalidTypeError, f"{message} {leaf!r:.60}, which is not an array.")
        converted = [convert(leaf) for leaf in leaves if _is_array(leaf)]
        operation, flat = self._traced(structure, statics, tuple(kind for _, kind in converted))
        return flat.rebuild(list(apply(operation, [tensor for tensor, _ in converted])))

    def _trace(
        self,
        structure: _tree.Structure,
        statics: tuple[tuple[int, type, Any], ...],
        types: tuple[ArrayType, ...],
    ) -> tuple[Operation, FlatFunction]:
        split = Split(structure, {i: leaf for i, _, leaf in statics})
        flat = FlatFunction(lambda call: self._f(*call[0], **call[1]), structure)

        def of_arrays(arrays: list[Array]) -> list[Any]:
            return flat(_tree.flatten(split.join(arrays))[0])

        return Operation(of_arrays, types), flat


def _is_array(leaf: object) -> bool:
    """Python's integers and bools stay what they are, for `range` and `if`."""
    if isinstance(leaf, np.str_ | type):
        return False
    return isinstance(leaf, float) or (hasattr(leaf, "shape") and hasattr(leaf, "dtype"))
