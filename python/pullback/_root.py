"""Roots of equations, on trees."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._flat import is_numeric, require_function
from pullback._options import choose, to_integer, to_number
from pullback._typing import Tree

__all__ = ["root"]


def as_vector(x: Tree) -> Tree:
    """A plain list or tuple of scalars as one array, and anything else as it is."""
    is_scalar = lambda entry: is_numeric(entry) and np.ndim(entry) == 0
    return _core.asarray(x) if type(x) in (list, tuple) and all(map(is_scalar, x)) else x


def _ends(bracket: Any, structure: _tree.Structure) -> list[list[Any]]:
    if bracket is None:
        return [[], []]
    if not isinstance(bracket, tuple | list | np.ndarray | Array) or len(bracket) != 2:
        message = f"root: `bracket` must be a pair (lower, upper), but is {bracket!r:.60}."
        raise located(InvalidValueError, message)
    return [
        [end] if structure.is_leaf() else _tree.spread(end, structure, "root: an end of `bracket`")
        for end in bracket
    ]


def root(
    f: Callable[[Tree, Tree], Tree],
    x0: Tree,
    args: Tree = None,
    *,
    bracket: tuple[Tree, Tree] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    max_steps: int = 100,
    on_failure: Literal["raise", "nan"] = "raise",
) -> Tree:
    """The `x` near `x0` at which `f(x, args)` is zero, by damped Newton.

    It is differentiated implicitly, to any order, in `args` and in whatever `f` captures. A
    large Jacobian's sparsity is found and used.

    Args:
        f: Returns an array or tree of as many numbers as `x` has. It is traced, so it cannot branch
            in Python on `x`.
        x0: Where to start: an array or a tree. A list or tuple of scalars is a vector.
        args: Passed to `f`.
        bracket: `(lower, upper)`, each a scalar or like `x0`. For one unknown, `f` must change sign
            in it, and bisection guards the search. For several, it is a box to stay in.
        rtol: The search may end with a step of at most `atol + rtol * abs(x)`, which is then taken.
        atol: If neither is given, the root is right to rounding, in any units.
        max_steps: How often `f` and its Jacobian may be evaluated.
        on_failure: With "nan", a search that fails gives NaN. Masked by `where`, that adds nothing
            to a gradient.

    Raises:
        RootError: No root is found, or the Jacobian is singular to the accuracy of `f`. In the
            right-hand side of an ODE, either rejects the step instead.
        ShapeError: The numbers of equations and unknowns differ.
    """
    require_function(f, "root")
    leaves, structure = _tree.flatten(as_vector(x0))
    lower, upper = _ends(bracket, structure)

    def flat(x: list[Array]) -> list[Any]:
        return _tree.flatten(f(structure.unflatten(x), args))[0]

    rtol = None if rtol is None else to_number("root", "rtol", rtol)
    atol = None if atol is None else to_number("root", "atol", atol)
    max_steps = to_integer("root", "max_steps", max_steps)
    raises = choose("root", "on_failure", on_failure, {"raise": True, "nan": False})
    arrays = _core.root(flat, leaves, lower, upper, rtol, atol, max_steps, raises)
    return structure.unflatten(arrays)
