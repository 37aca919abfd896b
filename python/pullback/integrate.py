"""Integrals of functions and of samples, with the signatures of `scipy.integrate`."""

from collections.abc import Callable
from typing import Any

from pullback import _core
from pullback._core import Array, cumulative_trapezoid, trapezoid
from pullback._errors import InvalidValueError, SolveError, located
from pullback._flat import require_function
from pullback._options import flag, to_integer, to_number
from pullback._traceable import converting
from pullback._typing import ArrayLike

__all__ = ["SolveError", "cumulative_trapezoid", "quad", "simpson", "trapezoid"]


def quad(
    func: Callable[..., ArrayLike],
    a: ArrayLike,
    b: ArrayLike,
    args: Any = (),
    full_output: int = 0,
    epsabs: float = 1.49e-8,
    epsrel: float = 1.49e-8,
    limit: int = 50,
    points: ArrayLike | None = None,
    weight: str | None = None,
    wvar: Any = None,
    wopts: Any = None,
    maxp1: int = 50,
    limlst: int = 50,
    complex_func: bool = False,
) -> tuple[Array, Array]:
    """The integral of `func(x, *args)` from `a` to `b`, and an estimate of its error.

    The integral is differentiable to any order in the limits, in `args` and in whatever `func`
    captures. Each derivative is an adaptive integral with its own control of error. Kinks and jumps
    are located, and may move with the parameters.

    Args:
        func: From a scalar to a scalar. It is traced, as by `traceable` if it needs that.
        a: The first limit. It may be infinite, or an integrable singularity.
        b: The second, likewise.
        args: Further arguments of `func`. Anything but a tuple is one.
        full_output: Not supported.
        epsabs: The error is at most the larger of this and `epsrel` times the integral. A smaller
            integrand is still integrated to its own scale, where `limit` allows.
        epsrel: The relative tolerance.
        limit: The number of subintervals. Break points and derivatives are allowed more.
        points: Places of singularities and narrow peaks. They may be traced.
        weight: Not supported: multiply `func` by the weight.
        wvar: Unused, as it is without `weight` in SciPy.
        wopts: Unused.
        maxp1: Unused.
        limlst: Unused.
        complex_func: Whether `func` may be complex. The error then has a part for each of its own.

    Raises:
        SolveError: The integral does not converge, or that of a derivative which is taken.
    """
    require_function(func, "quad", "func")
    if flag("quad", "full_output", full_output):
        message = "quad: `full_output` is not supported. An integral that fails raises SolveError."
        raise located(InvalidValueError, message)
    if weight is not None:
        message = "quad: `weight` is not supported. Multiply the integrand by the weight."
        raise located(InvalidValueError, message)
    others = args if isinstance(args, tuple) else (args,)
    settings = (
        to_number("quad", "epsabs", epsabs),
        to_number("quad", "epsrel", epsrel),
        to_integer("quad", "limit", limit),
        () if points is None else points,
        flag("quad", "complex_func", complex_func),
    )
    value, error = converting(
        func, lambda f: _core.quad(lambda x: [_core.asarray(f(x[0], *others))], a, b, *settings)
    )
    return value, error


def simpson(
    y: ArrayLike, x: ArrayLike | None = None, *, dx: ArrayLike = 1.0, axis: int = -1
) -> Array:
    """The integral along `axis`, by a parabola over each pair of intervals.

    An interval that is left over takes the last three samples. `x` has their places: a vector, or
    an array like `y`. Without it they are `dx` apart.

    Raises:
        ShapeError: `x` does not fit `y`.
        ValueError: There are no samples.
    """
    places = _core.asarray(dx if x is None else x)
    if (places.ndim == 0) != (x is None):
        raise located(InvalidValueError, "simpson: `dx` must be a scalar, and `x` must not be.")
    return _core.simpson(y, dx if x is None else places, axis)
