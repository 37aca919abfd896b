"""Forward and reverse mode, on trees."""

from collections.abc import Callable, Sequence
from typing import Any

from pullback import _core, _tree
from pullback._errors import InvalidValueError, TraceError, located
from pullback._flat import (
    FlatFunction,
    is_numeric,
    name_of,
    positions,
    require_function,
    value_and_aux,
    with_replaced,
)
from pullback._options import flag
from pullback._transformed import transformed
from pullback._typing import Tree

__all__ = ["grad", "jvp", "stop_gradient", "value_and_grad", "vjp"]


def _split_result(f: Callable[..., Any], result: Any, has_aux: bool) -> tuple[Any, Tree]:
    value, aux = value_and_aux(result, has_aux, f, "grad")
    if not is_numeric(value):
        message = f"grad: `{name_of(f)}` must return a scalar, but returned {value!r:.60}."
        raise located(TraceError, f"{message} To return more, pass `has_aux=True`.")
    return float(value) if type(value) is int else value, aux


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Tree]]:
    """The function that gives `(f(*args), gradient)`. See `grad` for the arguments and errors.

    With `has_aux` it gives `((value, aux), gradient)`.
    """
    has_aux = flag("grad", "has_aux", has_aux)

    def both(*args: Any, **kwargs: Any) -> tuple[Any, Tree]:
        places = positions(argnums, len(args), "grad: `argnums`")
        leaves, structure = _tree.flatten(tuple(args[place] for place in places))

        def of_primals(primals: tuple[Any, ...]) -> tuple[Any, Tree]:
            return _split_result(f, f(*with_replaced(args, places, primals), **kwargs), has_aux)

        flat = FlatFunction(of_primals, structure, leaves)
        arrays = _core.outputs_and_gradients(flat, leaves)
        outputs = len(arrays) - len(leaves)
        result, gradients = flat.rebuild(arrays[:outputs]), structure.unflatten(arrays[outputs:])
        return (
            result if has_aux else result[0],
            gradients if isinstance(argnums, Sequence) else gradients[0],
        )

    return transformed(both, value_and_grad, f, argnums, has_aux, caller="grad")


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Tree]:
    """The function that gives the gradient of `f`, in the structure of the argument.

    Args:
        f: Returns a floating scalar.
        argnums: The position of the argument to differentiate, or several for a tuple of gradients.
        has_aux: `f` returns `(value, aux)`, and the result is `(gradient, aux)`.

    Raises:
        TraceError: An argument is not floating, or `f` converts a value and so would drop its
            gradient.
        ShapeError: The value is not a scalar.
    """
    both = value_and_grad(f, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Tree:
        result, gradients = both(*args, **kwargs)
        return (gradients, result[1]) if has_aux else gradients

    return transformed(gradient, grad, f, argnums, has_aux)


def jvp(
    f: Callable[..., Tree], primals: Sequence[Tree], tangents: Sequence[Tree]
) -> tuple[Tree, Tree]:
    """`f(*primals)`, and its derivative along `tangents`, by forward mode.

    Args:
        f: A function of trees.
        primals: A tuple or list of its arguments.
        tangents: The same structure and shapes. None for a leaf holds it constant.

    Raises:
        ValueError: The structures or shapes differ.
        TraceError: A primal with a tangent is not floating.
    """
    require_function(f, "jvp")
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        message = "jvp: `primals` and `tangents` must be tuples, with an entry for each argument."
        raise located(InvalidValueError, message)
    leaves, structure = _tree.flatten(tuple(primals))
    directions = _tree.flatten_like(structure, tuple(tangents), "jvp: `tangents`")
    flat = FlatFunction(lambda args: f(*args), structure, leaves)
    outputs, slopes = _core.jvp(flat, leaves, directions)
    return flat.rebuild(outputs), flat.rebuild(slopes)


def vjp(f: Callable[..., Tree], *primals: Tree) -> tuple[Tree, Callable[[Tree], tuple[Tree, ...]]]:
    """`y = f(*primals)`, and the function `back` of reverse mode.

    `back(y_bar)` gives a tuple with a cotangent for each primal. `y_bar` has the structure and
    shapes of `y`, with None for a leaf that is zero. It may be called many times.

    Raises:
        TraceError: A primal is not floating.
        ValueError: From `back`, if `y_bar` is not like `y`.
    """
    require_function(f, "vjp")
    leaves, structure = _tree.flatten(primals)
    flat = FlatFunction(lambda args: f(*args), structure, leaves)
    recorded = _core.Vjp(flat, leaves)

    def back(cotangents: Tree) -> tuple[Tree, ...]:
        given = _tree.flatten_like(flat.result_structure, cotangents, "vjp: the cotangent")
        return tuple(structure.unflatten(recorded.back(flat.numeric(given))))

    return flat.rebuild(recorded.outputs), back


def stop_gradient(x: Tree) -> Tree:
    """The array or tree `x`, as a constant to every derivative."""
    leaves, structure = _tree.flatten(x)
    return structure.unflatten([_core.stop_gradient(leaf) for leaf in leaves])
