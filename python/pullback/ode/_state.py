"""The state as a tree for the user's functions, and as a list of arrays for the engine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _core, _tree
from pullback._core import Array
from pullback._flat import is_numeric
from pullback._typing import Tree


def _is_scalar(item: object) -> bool:
    return is_numeric(item) and getattr(item, "ndim", 0) == 0


def _is_vector(structure: _tree.Structure, leaves: list[Any]) -> bool:
    plain = structure.type in (list, tuple) and structure.is_one_level()
    return plain and len(leaves) > 0 and all(map(_is_scalar, leaves))


def _with_vectors(tree: Tree) -> Tree:
    """`tree`, with an array for each list or tuple of scalars."""
    leaves, structure = _tree.flatten(tree)
    if _is_vector(structure, leaves):
        return _core.asarray(leaves)
    top = structure.one_level()
    if top is None:
        return tree
    return top.unflatten([_with_vectors(child) for child in top.flatten_up_to(tree)])


class State:
    """The structure of y0, and the arguments that go with it into every function."""

    def __init__(self, caller: str, y0: Tree, args: Tree) -> None:
        self.caller = caller
        self.leaves, self.structure = _tree.flatten(_with_vectors(y0))
        # A traced index, such as that of a dose, can then index an argument.
        leaves, structure = _tree.flatten(args)
        numbers = [isinstance(x, np.ndarray) and x.dtype.kind in "biufc" for x in leaves]
        if any(numbers):
            args = structure.unflatten(
                [
                    _core.asarray(x) if number else x
                    for x, number in zip(leaves, numbers, strict=True)
                ]
            )
        self._args = args

    def call(self, f: Callable[..., Tree], arrays: list[Array]) -> Tree:
        """`f(t, y, args, ...)`, from t, the arrays of y, and any further ones."""
        end = 1 + len(self.leaves)
        return f(arrays[0], self.structure.unflatten(arrays[1:end]), self._args, *arrays[end:])

    def flatten(self, tree: Tree, what: str) -> list[Any]:
        """The arrays of something that must be like y."""
        return _tree.flatten_like(self.structure, tree, f"{self.caller}: {what}")

    def tolerances(self, atol: Tree) -> list[Any]:
        """None, one for all of y, or one for each of its arrays."""
        if atol is None:
            return []
        return [atol] if is_numeric(atol) else self.flatten(atol, "`atol`, unless it is a number,")
