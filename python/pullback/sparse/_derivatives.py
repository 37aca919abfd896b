"""Sparse Jacobians and Hessians, on trees."""

from collections.abc import Callable, Sequence
from typing import Any

from pullback import _core, _tree
from pullback._flat import FlatFunction, one_number, positions, with_replaced
from pullback._transformed import transformed
from pullback._typing import Tree
from pullback.sparse._matrix import Matrix, from_engine


def _jacobian(
    caller: str, engine: Callable[..., Any], f: Callable[..., Tree], argnums: int | Sequence[int]
) -> Callable[..., Matrix]:
    def evaluate(*args: Any, **kwargs: Any) -> Matrix:
        places = positions(argnums, len(args), f"{caller}: `argnums`")
        leaves, structure = _tree.flatten(tuple(args[place] for place in places))
        of_primals = lambda primals: f(*with_replaced(args, places, primals), **kwargs)
        flat = FlatFunction(of_primals, structure, leaves)
        return from_engine(engine(flat, leaves))

    return evaluate


def jacobian(f: Callable[..., Tree], argnums: int | Sequence[int] = 0) -> Callable[..., Matrix]:
    """The function that gives the Jacobian of `f` as a `Matrix`.

    The pattern is read from the program, so it holds at every point, and an entry may be zero at
    this one. The values cost a pass of `f` for each group of columns that share no row.

    Another argument that is not traced is a constant of the program, and its zeros are left out.
    For one pattern at all its values, pass it through `jit`.

    Args:
        f: A function of trees. It is traced, so it cannot branch in Python on that argument.
        argnums: The position of the argument to differentiate, or several. The columns are their
            elements and the rows those of the result, each in the order of `tree.ravel`.

    Raises:
        TraceError: An argument or a result is not floating, or has an open size.
        ValueError: The pattern has more than 2^27 entries.
    """
    caller = "sparse.jacobian"
    evaluate = _jacobian(caller, _core.sparse_jacobian, f, argnums)
    return transformed(evaluate, jacobian, f, argnums, caller=caller)


def hessian(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Matrix]:
    """The function that gives the Hessian of the scalar `f` as a `Matrix`, with both triangles.

    See `jacobian` for the arguments and errors.
    """
    caller = "sparse.hessian"
    scalar = lambda *args, **kwargs: one_number(f(*args, **kwargs), caller)
    evaluate = _jacobian(caller, _core.sparse_hessian, scalar, argnums)
    return transformed(evaluate, hessian, f, argnums, caller=caller)
