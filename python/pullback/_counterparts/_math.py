"""The module `math`. It computes in float64, and gives NaN or inf where Python raises for those."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

import pullback as pb
from pullback._checks import raise_if
from pullback._core import Array
from pullback._counterparts._registry import Function, Refused, converts, floats, register, require
from pullback._errors import InvalidTypeError, located

_SAME_NAME = (
    "acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh degrees erf erfc exp exp2 expm1"
    " fabs fmod isfinite isinf isnan lgamma log10 log1p log2 pow radians sin sinh sqrt tan tanh"
)
_FACTORIALS = [math.factorial(n) for n in range(21)]  # All that int64 holds.


def scalar(x: Any) -> Array:
    """The one number that a function of `math` or `cmath` takes."""
    array = pb.asarray(x)
    if array.ndim == 0:
        return array
    if not all(isinstance(size, int) and size == 1 for size in array.shape):
        message = f"The functions of `math` take one number, but the shape is {array.shape}."
        raise located(InvalidTypeError, f"{message} Use NumPy's.")
    return array.reshape(())


def _on_floats(function: Function) -> Function:
    return lambda *args: function(*(floats(scalar(x)) for x in args))


def _integer(x: Any) -> Array:
    if (array := scalar(x)).dtype.kind == "f":
        raise located(InvalidTypeError, "A float cannot be interpreted as an integer.")
    return array.astype(np.int64)


def _to_integer(rounding: Function, x: Any) -> Array:
    if (array := scalar(x)).dtype.kind != "f":
        return array.astype(np.int64)
    raise_if(pb.isnan(array), ValueError("cannot convert float NaN to integer"))
    is_huge = (array >= 2.0**63) | (array < -(2.0**63))
    raise_if(is_huge, OverflowError("cannot convert a float this large to a 64-bit integer"))
    return rounding(array).astype(np.int64)


def _numbers(values: Iterable[Any]) -> Array:
    """The items of an iterable, as a vector."""
    is_vector = isinstance(values, Array) and values.ndim == 1
    return pb.asarray(values if is_vector else [scalar(x) for x in values])


def _log(x: Array, base: Array | None = None) -> Array:
    return pb.log(x) if base is None else pb.log(x) / pb.log(base)


def _hypot(*coordinates: Array) -> Array:
    if len(coordinates) == 1:
        return pb.abs(coordinates[0])
    return functools.reduce(pb.hypot, coordinates)


def _remainder(x: Array, y: Array) -> Array:
    """x - n y for the n nearest to x / y. Taking out an even multiple first is exact."""
    rest = pb.fmod(x, 2 * y)
    return pb.where(pb.isinf(y), rest, rest - pb.rint(rest / y) * y)


def _modf(x: Array) -> tuple[Array, Array]:
    return pb.where(pb.isinf(x), pb.copysign(0.0, x), pb.fmod(x, 1.0)), pb.trunc(x)


def _scaled(x: Array, exponent: Array) -> Array:
    """x 2^exponent, in three factors, of which none overflows."""
    bounded = pb.clip(exponent, -2200, 2200)
    third = bounded // 3
    return (
        x * pb.exp2(floats(third)) * pb.exp2(floats(third)) * pb.exp2(floats(bounded - 2 * third))
    )


def _frexp(x: Array) -> tuple[Array, Array]:
    is_regular = pb.isfinite(x) & (x != 0)
    size = pb.abs(pb.where(is_regular, x, 0.5))
    guess = pb.floor(pb.log2(size)).astype(
        np.int64
    )  # The logarithm may round up to a whole number.
    exponent = guess + (_scaled(size, -guess) >= 1)
    return _scaled(x, -exponent), exponent


def _ulp(x: Array) -> Array:
    size = pb.abs(pb.stop_gradient(x))
    below_largest = pb.minimum(size, math.nextafter(np.finfo(float).max, 0))
    return pb.where(pb.isinf(x), size, pb.nextafter(below_largest, math.inf) - below_largest)


@converts("math")
def _nextafter(x: Any, y: Any, /, *, steps: int | None = None) -> Array:
    require(steps is None, "with `steps`")
    return _on_floats(pb.nextafter)(x, y)


@converts("math")
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Array:
    a, b, rel_tol, abs_tol = (floats(scalar(x)) for x in (a, b, rel_tol, abs_tol))
    raise_if((rel_tol < 0) | (abs_tol < 0), ValueError("tolerances must be non-negative"))
    allowed = pb.maximum(rel_tol * pb.maximum(pb.abs(a), pb.abs(b)), abs_tol)
    return (a == b) | (pb.isfinite(a) & pb.isfinite(b) & (pb.abs(a - b) <= allowed))


@converts("math")
def _fsum(values: Iterable[Any], /) -> Array:
    """As if summed in twice the precision: each partial sum's error is found by Knuth's TwoSum."""
    terms = floats(_numbers(values))
    plain = pb.stop_gradient(terms)
    partial = pb.cumulative_sum(plain, include_initial=True)
    before, after = partial[:-1], partial[1:]
    rounded = before + plain
    taken = rounded - before
    lost = pb.sum((before - (rounded - taken)) + (plain - taken) + (rounded - after))
    total = partial[-1] + lost + pb.sum(terms - plain)  # The last is 0, with the derivative.
    return pb.where(pb.isfinite(total), total, pb.sum(terms))


@converts("math")
def _prod(values: Iterable[Any], /, *, start: Any = 1) -> Any:
    if isinstance(values, Array):
        return start * pb.prod(values, 0)
    return functools.reduce(pb.multiply, values, start)


def _paired(p: Iterable[Any], q: Iterable[Any]) -> tuple[Array, Array]:
    left, right = _numbers(p), _numbers(q)
    differ = pb.not_equal(left.shape[0], right.shape[0])
    raise_if(differ, ValueError("both sequences must have the same length"))
    return left, right


@converts("math")
def _dist(p: Iterable[Any], q: Iterable[Any], /) -> Array:
    left, right = _paired(p, q)
    return pb.linalg.vector_norm(floats(left) - right)


@converts("math")
def _factorial(n: Any, /) -> Array:
    n = _integer(n)
    raise_if(n < 0, ValueError("factorial() not defined for negative values"))
    raise_if(n > 20, OverflowError("factorial() of over 20 does not fit in a 64-bit integer"))
    return pb.take(_FACTORIALS, pb.clip(n, 0, 20))


def _of_integers(*_args: Any) -> Array:
    raise Refused("since it computes on integers of any length")


register("math", **{name: _on_floats(getattr(pb, name)) for name in _SAME_NAME.split()})
register("math", **dict.fromkeys(["comb", "gcd", "isqrt", "lcm", "perm"], _of_integers))
register(
    "math",
    ceil=functools.partial(_to_integer, pb.ceil),
    floor=functools.partial(_to_integer, pb.floor),
    fma=_on_floats(lambda x, y, z: x * y + z),
    frexp=_on_floats(_frexp),
    gamma=_on_floats(pb.special.gamma),
    hypot=_on_floats(_hypot),
    ldexp=lambda x, i: _scaled(floats(scalar(x)), _integer(i)),
    log=_on_floats(_log),
    modf=_on_floats(_modf),
    remainder=_on_floats(_remainder),
    sumprod=lambda p, q: pb.dot(*_paired(p, q)),
    trunc=functools.partial(_to_integer, pb.trunc),
    ulp=_on_floats(_ulp),
)
