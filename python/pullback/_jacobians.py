"""Jacobians and Hessians, on trees."""

from collections.abc import Callable, Sequence
from typing import Any

from pullback import _core, _tree
from pullback._derivatives import grad, jvp
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._flat import (
    FlatFunction,
    is_numeric,
    name_of,
    positions,
    value_and_aux,
    with_replaced,
)
from pullback._options import flag
from pullback._transformed import transformed
from pullback._typing import Tree

__all__ = ["hessian", "hvp", "jacfwd", "jacrev"]


def _jacobian(
    caller: str, f: Callable[..., Tree], argnums: int | Sequence[int], has_aux: bool
) -> Callable[..., Tree]:
    has_aux = flag(caller, "has_aux", has_aux)

    def jacobian(*args: Any, **kwargs: Any) -> Tree:
        places = positions(argnums, len(args), f"{caller}: `argnums`")
        chosen = tuple(args[place] for place in places)
        several = isinstance(argnums, Sequence)
        leaves, structure = _tree.flatten(chosen if several else chosen[0])

        def of_primals(primals: Tree) -> tuple[Tree, Tree]:
            result = f(*with_replaced(args, places, primals if several else [primals]), **kwargs)
            value, aux = value_and_aux(result, has_aux, f, caller)
            if not all(map(is_numeric, _tree.flatten(value)[0])):
                message = f"{caller}: `{name_of(f)}` must return arrays, but returned"
                raise located(InvalidTypeError, f"{message} {value!r:.60}.")
            return value, aux

        flat = FlatFunction(of_primals, structure, leaves)
        outputs, blocks = _core.outputs_and_jacobian(
            flat, leaves, caller == "jacfwd", lambda: flat.result_structure.child(0).num_leaves
        )
        tree = flat.result_structure.child(0).compose(structure).unflatten(blocks)
        return (tree, flat.rebuild(outputs)[1]) if has_aux else tree

    return transformed(jacobian, jacfwd if caller == "jacfwd" else jacrev, f, argnums, has_aux)


def jacfwd(
    f: Callable[..., Tree], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Tree]:
    """The function that gives the Jacobian of `f` by forward mode, which suits few inputs.

    The Jacobian is a tree like the result, with a tree like the argument at each leaf. The block
    for a result y and an argument x has the shape `y.shape + x.shape`.

    Args:
        f: A function of trees. It runs once.
        argnums: The position of the argument to differentiate, or several for a tuple of blocks.
        has_aux: `f` returns `(value, aux)`, and the result is `(jacobian, aux)`.

    Raises:
        TraceError: An argument or a result is not floating.
    """
    return _jacobian("jacfwd", f, argnums, has_aux)


def jacrev(
    f: Callable[..., Tree], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Tree]:
    """The same as `jacfwd` by reverse mode, which suits few outputs.

    See `jacfwd` for the arguments and errors.
    """
    return _jacobian("jacrev", f, argnums, has_aux)


def hessian(
    f: Callable[..., Tree], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Tree]:
    """The function that gives the second derivatives of `f`: `jacfwd` of `jacrev`.

    See `jacfwd` for the arguments and errors.
    """
    return jacfwd(jacrev(f, argnums, has_aux), argnums, has_aux)


def hvp(f: Callable[..., Any], primals: Sequence[Tree], tangents: Sequence[Tree]) -> Tree:
    """The Hessian of `f` at `primals` times `tangents`, for the cost of a few gradients.

    Args:
        f: Returns a floating scalar.
        primals: A tuple or list of its arguments.
        tangents: The same structure and shapes. None for a leaf is zero.

    Returns:
        A tree like the primal if there is one, and a tuple of such trees if there are several.

    Raises:
        ValueError: The structures or shapes differ.
        TraceError: A primal is not floating.
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        message = "hvp: `primals` and `tangents` must be tuples, with an entry for each argument."
        raise located(InvalidValueError, message)
    argnums = 0 if len(primals) == 1 else range(len(primals))
    return jvp(grad(f, argnums), primals, tangents)[1]
