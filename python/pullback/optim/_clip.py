"""Gradient clipping."""

from pullback import _core, _tree
from pullback._typing import ArrayLike, Tree


def clip_by_global_norm(grads: Tree, max_norm: ArrayLike) -> Tree:
    """Scales `grads` by one factor, so that their joint Euclidean norm is at most `max_norm`.

    Slices stay slices. One element that is not finite makes the factor NaN, which a step refuses.

    Args:
        grads: A tree of arrays.
        max_norm: A positive scalar.

    Raises:
        ValueError: `max_norm` is not a positive scalar.
    """
    leaves, structure = _tree.flatten(grads)
    return structure.unflatten(_core.clip_by_global_norm(leaves, max_norm))
