"""A local minimum inside a program, on trees."""

from collections.abc import Callable
from typing import Any, Literal

from pullback import _core, _tree
from pullback._core import Array
from pullback._flat import one_number, require_function
from pullback._options import choose
from pullback._root import as_vector
from pullback._typing import Tree


def argmin(
    f: Callable[[Tree, Tree], Any],
    x0: Tree,
    args: Tree = None,
    *,
    on_failure: Literal["raise", "nan"] = "raise",
) -> Tree:
    """The `x` at a local minimum of `f(x, args)`, by Newton's method with a line search.

    It is right to rounding in any units, and is differentiated implicitly, to any order, in `args`
    and in whatever `f` captures. The Hessian's sparsity is found and used. Unlike `minimize`, it
    works under `jit`, `vmap` and derivatives.

    Args:
        f: Returns a scalar, and must be twice differentiable at the minimum. It is traced, so it
            cannot branch in Python on `x`.
        x0: Where to start: an array or a tree. A list or tuple of scalars is a vector.
        args: Passed to `f`.
        on_failure: With "nan", a search that fails gives NaN. Masked by `where`, that adds nothing
            to a gradient.

    Raises:
        RootError: `f` is not finite at `x0`, falls without bound or to the edge of its domain, is
            flat in some direction, or is least at a kink.
    """
    require_function(f, "argmin")
    leaves, structure = _tree.flatten(as_vector(x0))
    raises = choose("argmin", "on_failure", on_failure, {"raise": True, "nan": False})

    def flat(x: list[Array]) -> list[Any]:
        return [one_number(f(structure.unflatten(x), args), "argmin")]

    return structure.unflatten(_core.argmin(flat, leaves, raises))
