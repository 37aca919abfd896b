"""Trees: nested dicts, lists, tuples, named tuples and dataclasses, with arrays as leaves."""

import builtins
from collections.abc import Callable
from typing import Any

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import ShapeError, located
from pullback._flat import require_function
from pullback._typing import ArrayLike, Tree

__all__ = ["leaves", "map", "ravel"]


def leaves(tree: Tree) -> list[Any]:
    """The leaves of `tree`, in order. Dicts keep their own order, and None has no leaves."""
    return _tree.flatten(tree)[0]


def map(f: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """A tree like `tree` whose leaves are `f` of its leaf and the same leaf of each of `others`.

    Raises:
        ValueError: One of `others` has another structure.
    """
    require_function(f, "tree.map")
    first, structure = _tree.flatten(tree)
    rest = [_tree.flatten_like(structure, other, "tree.map: each tree") for other in others]
    return structure.unflatten(list(builtins.map(f, first, *rest)))


def ravel(tree: Tree) -> tuple[Array, Callable[[ArrayLike], Tree]]:
    """All the elements of `tree` as one vector, and the function that takes such a vector back.

    Both are differentiable. The way back restores each leaf's shape and dtype, and raises
    ShapeError for a vector of another length.
    """
    parts, structure = _tree.flatten(tree)
    arrays = [_core.asarray(part) for part in parts]
    layout = [(x.size, x.shape, x.dtype) for x in arrays]
    whole = _core.concat(arrays, axis=None) if arrays else _core.zeros(0)
    shape = whole.shape

    def unravel(vector: ArrayLike) -> Tree:
        flat = _core.asarray(vector)
        if flat.ndim != 1:
            message = f"tree.ravel: expected a vector of shape {shape}, but got {flat.shape}."
            raise located(ShapeError, message)
        flat = _core.reshape(flat, shape)
        pieces, start = [], 0
        for size, own_shape, dtype in layout:
            pieces.append(_core.astype(_core.reshape(flat[start : start + size], own_shape), dtype))
            start = start + size
        return structure.unflatten(pieces)

    return whole, unravel
