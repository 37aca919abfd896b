"""Calling outside code from a traced program."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _core, _tree
from pullback._core import Array
from pullback._flat import Split, name_of, require_function
from pullback._typing import Tree

__all__ = ["callback"]


def _template(leaf: Any) -> Any:
    described = hasattr(leaf, "shape") and hasattr(leaf, "dtype")
    if not described or isinstance(leaf, Array | np.generic):
        return leaf
    return _core.zeros(leaf.shape, dtype=leaf.dtype)


def callback(f: Callable[..., Tree], result_like: Tree, *args: Tree) -> Tree:
    """`f(*args)` on NumPy arrays, for code that pullback cannot trace.

    It runs when the numbers are known: under `jit`, each time the program runs, and under `vmap`,
    once for each member. It has no derivative, so call it inside `custom_vjp` or `custom_jvp`.

    Args:
        f: A pure function: a call whose result nothing reads may be dropped. Whatever it raises
            reaches the caller as it is.
        result_like: A tree with the structure, shapes and dtypes of the result.
        args: Trees. `f` gets its own NumPy copy of each array, and other leaves as they are.

    Raises:
        TraceError: It is differentiated.
        ValueError: `f` returns another structure or shape.
    """
    require_function(f, "callback")
    templates, structure = _tree.flatten(result_like)
    split, arrays = Split.of(args, lambda leaf: isinstance(leaf, Array | np.ndarray))
    what = f"callback: the result of `{name_of(f)}`"

    def flat(values: list[Array]) -> list[Any]:
        return _tree.flatten_like(structure, f(*split.join(map(np.array, values))), what)

    return structure.unflatten(_core.callback(flat, list(map(_template, templates)), arrays))
