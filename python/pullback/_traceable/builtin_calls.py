"""Python's built-in functions, and the methods of its containers, on traced values."""

import bisect
import builtins
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import Array
from pullback._traceable import (
    attributes,
    calls,
    containers,
    iteration,
    operators,
    prelude,
    raising,
    values,
)
from pullback._traceable.branches import raise_where
from pullback._traceable.buffer import Buffer
from pullback._traceable.iteration import Counted
from pullback._traceable.math_calls import whole
from pullback._traceable.selection import Selection
from pullback._traceable.state import MISSING, current, refusal

Function = Callable[..., Any]
_ARRAYS = (Array, Buffer, Selection)


def _converted(function: Function) -> Function:
    return lambda *args, **kwargs: calls.own(function)(*args, **kwargs)


def _scalar(x: Any) -> Any:
    """The one element of an array."""
    x = values.numbers(x)
    if type(x) is Array and x.ndim > 0:
        if not all(type(size) is int and size == 1 for size in x.shape):
            raise TypeError("only length-1 arrays can be converted to Python scalars")
        return x.reshape(())
    return x


def _float(x: Any = 0.0) -> Any:
    if method := calls.users_method(x, "__float__"):
        return calls.call(method, x)
    x = _scalar(x)
    return values.as_python(x.astype(np.float64)) if type(x) is Array else float(x)


def _complex(real: Any = 0, *imag: Any) -> Any:
    parts = [_scalar(x) for x in (real, *imag)]
    if not values.has_traced(parts):
        return complex(*parts)
    a, *b = (_core.asarray(x) * np.float64(1) for x in parts)
    if b and "c" not in (a.dtype.kind, b[0].dtype.kind):
        return values.as_python(_core.make_complex(a, b[0]))
    return values.as_python(a + 1j * b[0] if b else a.astype(np.complex128))


def _int(x: Any = 0, *base: Any) -> Any:
    x = _scalar(x)
    return whole(x) if type(x) is Array else int(x, *base)


def _round(x: Any, ndigits: int | None = None) -> Any:
    if type(x := values.numbers(x)) is not Array:
        return round(x, ndigits)
    return (
        whole(_core.rint(x))
        if ndigits is None
        else _core.with_weak(round(x, ndigits), values.is_weak(x))
    )


def _bool(x: Any = False) -> Any:
    test = operators.truth(x)
    return test if isinstance(test, bool) else values.as_python(test)


def _len(x: Any) -> Any:
    if type(x) in _ARRAYS:
        return len(values.stand_in(x)) if x.ndim == 0 else x.shape[0]
    if type(x) is Counted:
        return x.length
    containers.note_read(x)
    if isinstance(x, dict):
        containers.require_known_keys(x)
    return (
        calls.own(prelude.length)(x) if type(x) in (list, tuple) and values.has_gaps(x) else len(x)
    )


def _range(*bounds: Any) -> Any:
    bounds = raising.known(bounds)
    plain = range(*(values.stand_in(x) + 1 if type(x) is Array else x for x in bounds))
    if not values.has_traced(bounds):
        return plain
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    raise_where(operators.truth(step == 0), ValueError("range() arg 3 must not be zero"))
    length = values.as_python(_core.maximum(-((start - stop) // step), 0))
    return Counted(length, lambda i: _int(start + i * step))


def _reversed(sequence: Any) -> Any:
    if (rest := iteration.counted(sequence)) is not None:
        return Counted(rest.length, lambda i: rest.item(rest.length - 1 - i))
    found = list(iteration.items(sequence)) if type(sequence) in _ARRAYS else sequence
    return current().own(reversed(found))


def _extreme(name: str, *args: Any, **options: Any) -> Any:
    if len(args) == 1 and not options and type(args[0]) in _ARRAYS and args[0].ndim == 1:
        return calls.call(getattr(np, name), args[0])
    items = list(iteration.items(args[0])) if len(args) == 1 else list(args)
    if options.get("key") is None and values.ATOMS.issuperset(map(type, items)):
        return getattr(builtins, name)(items, **options)
    if options or not items or not all(map(values.is_number, items)):
        return calls.own(prelude.extreme)(name, items, **options)
    return functools.reduce(functools.partial(_extreme_of_two, name), items)


def _extreme_of_two(name: str, a: Any, b: Any) -> Any:
    """Python keeps the first unless the second beats it, which a NaN never does."""
    if Array not in (type(a), type(b)):
        return getattr(builtins, name)(a, b)
    result = getattr(_core, f"{name}imum")(a, b)
    if type(b) is not Array:
        result = a if math.isnan(b) else result
    elif b.dtype.kind == "f":
        result = _core.where(_core.isnan(b), a, result)
    return values.fresh(_core.with_weak(result, values.is_weak(a) and values.is_weak(b)))


def _sum(items: Any, start: Any = 0) -> Any:
    if type(items) in _ARRAYS and items.ndim > 0:
        return operators.binary(operator.add, start, calls.call(np.sum, items, axis=0))
    found = list(iteration.items(items))
    is_plain = values.PLAIN_NUMBERS.issuperset(map(type, (start, *found)))
    return sum(found, start) if is_plain else calls.own(prelude.sum_of)(found, start)


def _logical(name: str, items: Any) -> Any:
    if type(items) in _ARRAYS and items.ndim == 1:
        return _bool(calls.call(getattr(np, name), items))
    return calls.own(getattr(prelude, f"{name}_of"))(items)


def _sorted(items: Any, key: Any = None, reverse: bool = False) -> Any:
    found = list(iteration.unpacked(items))
    ranks = found if key is None else [calls.call(key, item) for item in found]
    if not raising.has_open(ranks):
        order = sorted(range(len(found)), key=ranks.__getitem__, reverse=reverse)
        return current().own([found[i] for i in order])
    if key is None and all(map(values.is_number, found)):
        return current().own(list(_core.sort(_core.asarray(found)))[:: -1 if reverse else 1])
    return calls.own(prelude.ordered)(found, key, reverse)


def _isinstance(x: Any, kinds: Any) -> bool:
    return isinstance(values.stand_in(x), kinds) or (type(x) is Array and isinstance(x, kinds))


def _getattr(owner: Any, name: str, *default: Any) -> Any:
    if default:
        return calls.own(prelude.attribute_or)(owner, name, *default)
    return attributes.attribute(owner, name)


def _hasattr(owner: Any, name: str) -> Any:
    if type(owner) in _ARRAYS:
        return hasattr(values.stand_in(owner), name)
    absent = object()
    return operators.binary(operators.is_other, _getattr(owner, name, absent), absent)


def _next(iterator: Any, *default: Any) -> Any:
    if not isinstance(iterator, Iterator):
        next(iterator)  # For Python's own TypeError.
    return calls.own(prelude.first)(iterator, *default)


def _dict(*source: Any, **named: Any) -> Any:
    if source and not hasattr(source[0], "keys"):
        pairs = map(iteration.unpacked, iteration.unpacked(source[0]))
        source = ([(containers.plain_key(key), value) for key, value in pairs],)
    return current().own(dict(*source, **named))


def _print(*parts: Any, **options: Any) -> None:
    if current().is_conditional:
        message = "`print` under a traced condition or in a traced loop would always run."
        raise refusal(f"{message} Use `pb.debug.print`, which waits until the program runs.")
    print(*raising.known(parts), **options)


def _set(items: Any = ()) -> set[Any]:
    return current().own(set(containers.plain_key(list(iteration.items(items)))))


def _pow(base: Any, exponent: Any, modulus: Any = None) -> Any:
    return (
        operators.binary(operator.pow, base, exponent)
        if modulus is None
        else pow(base, exponent, modulus)
    )


def _bisect(side: str, items: Any, x: Any, *bounds: Any, **options: Any) -> Any:
    if bounds or options or not raising.has_open((items, x)):
        return getattr(bisect, f"bisect_{side}")(items, x, *bounds, **options)
    return _int(calls.call(np.searchsorted, items, x, side=side))


def _as_text(make: Function) -> Function:
    return lambda *parts: raising.text(make, *parts)


FUNCTIONS: dict[Any, Function] = {
    abs: lambda x: operators.unary(operator.abs, x),
    all: functools.partial(_logical, "all"),
    any: functools.partial(_logical, "any"),
    bisect.bisect_left: functools.partial(_bisect, "left"),
    bisect.bisect_right: functools.partial(_bisect, "right"),
    bool: _bool,
    callable: lambda x: callable(values.stand_in(x)),
    complex: _complex,
    delattr: lambda owner, name: attributes.set_attribute(MISSING, owner, name),
    dict: _dict,
    divmod: lambda a, b: tuple(
        operators.binary(op, a, b) for op in (operator.floordiv, operator.mod)
    ),
    enumerate: lambda *args, **kwargs: iteration.enumerated(*args, **kwargs),
    filter: _converted(prelude.those),
    float: _float,
    format: _as_text(format),
    getattr: _getattr,
    hasattr: _hasattr,
    id: id,
    int: _int,
    isinstance: _isinstance,
    iter: lambda x: x if isinstance(x, Iterator) else current().own(iteration.items(x)),
    len: _len,
    list: lambda x=(): current().own(list(iteration.items(x))),
    map: _converted(prelude.each),
    max: functools.partial(_extreme, "max"),
    min: functools.partial(_extreme, "min"),
    next: _next,
    object.__setattr__: lambda owner, name, value: attributes.set_attribute(
        value, owner, name, True
    ),
    pow: _pow,
    print: _print,
    range: _range,
    repr: _as_text(repr),
    reversed: _reversed,
    round: _round,
    set: _set,
    setattr: lambda owner, name, value: attributes.set_attribute(value, owner, name),
    slice: slice,
    sorted: _sorted,
    str: _as_text(str),
    sum: _sum,
    super: super,
    tuple: lambda x=(): tuple(iteration.items(x)),
    type: lambda *args: type(values.stand_in(args[0]), *args[1:]),
    zip: lambda *args, **kwargs: iteration.zipped(*args, **kwargs),
}
