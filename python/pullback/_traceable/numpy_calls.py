"""NumPy's functions that the numbers of their arguments alone would not serve.

Each rule returns NotImplemented for a call that is none of its business.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pullback import _applying, _core
from pullback._core import Array
from pullback._traceable import (
    array_items,
    calls,
    entry,
    library,
    prelude,
    raising,
    selection,
    values,
    views,
)
from pullback._traceable.buffer import Buffer
from pullback._traceable.selection import Selection
from pullback._traceable.state import current, refusal
from pullback._traceable.variables import read

_CONVERSIONS = values.names("asanyarray asarray ascontiguousarray")
_WRITERS = values.names("copyto fill_diagonal put putmask")
_UPDATES = {
    "add": "add",
    "maximum": "max",
    "minimum": "min",
    "multiply": "multiply",
    "subtract": "subtract",
}
_OURS = (Array, Buffer, Selection)


class _Call(NamedTuple):
    function: Any
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def is_ufunc(self) -> bool:
        return type(self.function) is np.ufunc

    @property
    def has_one_argument(self) -> bool:
        return len(self.args) == 1 and not self.kwargs


def _into(call: _Call) -> Any:
    """`out=`, and `where=` with it."""
    args, options = call.args, dict(call.kwargs)
    out = options.pop("out", None)
    if call.is_ufunc and len(args) > call.function.nin:
        args, out = args[:-1], args[-1]
    if out is None:
        return NotImplemented
    out = out[0] if type(out) is tuple and len(out) == 1 else out
    where = options.pop("where", True) if call.is_ufunc else True
    with np.errstate(all=None if where is True else "ignore"):
        result = library.call(call.function, args, options)
    calls.own(prelude.copyto)(out, result, where)
    return read(out)


def _write(call: _Call) -> Any:
    if call.name in _WRITERS:
        return calls.own(getattr(prelude, call.name))(*call.args, **call.kwargs)
    if call.name != "at":
        return NotImplemented
    start, *rest = values.numbers(call.args)
    if not values.has_traced((start, rest)):
        call.function(new := start.copy(), *rest)
    elif method := _UPDATES.get(call.function.__self__.__name__):
        update = getattr(_core.asarray(start).at[rest[0]], method)
        new = values.masked(current(), lambda: update(values.operand(rest[1])))
    else:
        raise refusal(f"`np.{call.function.__self__.__name__}.at` cannot take a traced value.")
    return array_items.set_item(new, call.args[0], ...)


def _find(call: _Call) -> Any:
    if call.name not in ("flatnonzero", "nonzero", "where") or not call.has_one_argument:
        return NotImplemented
    mask = raising.known(values.operand(call.args[0]))
    if type(mask) is not Array:
        return values.mapped(values.fresh, call.function(mask))
    return (
        selection.nonzero(mask.ravel())[0]
        if call.name == "flatnonzero"
        else selection.nonzero(mask)
    )


def _describe(call: _Call) -> Any:
    """Those that look only at the type and the shape."""
    first, *rest = call.args
    if type(first) not in _OURS:
        return NotImplemented
    if call.name in ("isscalar", "iterable"):
        return call.function(values.stand_in(first))
    if call.name in ("ndim", "shape", "size") and call.has_one_argument:
        return getattr(first, call.name)
    if call.name.endswith("_like") and all(type(size) is int for size in first.shape):
        like = np.zeros_like if call.name == "empty_like" else call.function
        result = library.call(like, (np.empty(first.shape, first.dtype), *rest), call.kwargs)
        return views.ordered_like(result, first)
    return NotImplemented


def _of_selection(call: _Call) -> Any:
    if Selection not in map(type, call.args):
        return NotImplemented
    (first, *rest), name = call.args, {"amax": "max", "amin": "min"}.get(call.name, call.name)
    if name in selection.REDUCTIONS and len(rest) < 2 and set(call.kwargs) <= {"axis"}:
        axis = rest[0] if rest else call.kwargs.get("axis")
        if axis is None or axis % first.ndim == 0:
            return selection.REDUCTIONS[name](first, axis)
    is_elementwise = call.is_ufunc and call.function.nout == 1 and not call.function.signature
    if (is_elementwise or name in ("clip", "where")) and not call.kwargs:
        return selection.elementwise(call.function, call.args)
    return (
        first
        if name in (*_CONVERSIONS, "array", "copy") and call.has_one_argument
        else NotImplemented
    )


def _share(call: _Call) -> Any:
    """Those that may return their argument, or a view of it."""
    first, *rest = call.args
    if call.name == "einsum" and len(rest) == 1 and type(rest[0]) is Buffer and not call.kwargs:
        return views.viewed(lambda x: np.einsum(first, x), rest[0], (), {})
    if not values.is_array(first) or type(first) is np.ndarray:
        return NotImplemented
    if call.name == "nditer":
        raise refusal("`np.nditer` cannot be traced. Loop over the indices.")
    if call.function is first.dtype.type:
        return first
    if call.name in views.NAMES and not (call.name.startswith("atleast") and rest):
        return views.viewed(call.function, first, rest, call.kwargs)
    if call.name not in (*_CONVERSIONS, "array") or call.kwargs.get("copy", call.name == "array"):
        return NotImplemented
    dtype = rest[0] if rest else call.kwargs.get("dtype")
    if (dtype is not None and np.dtype(dtype) != first.dtype) or call.kwargs.get("ndmin"):
        return NotImplemented
    return (
        first if call.name != "ascontiguousarray" or views.is_row_major(first) else NotImplemented
    )


_RULES: list[Callable[[_Call], Any]] = [_into, _write, _find, _describe, _of_selection, _share]


def special(function: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`function(*args, **kwargs)`, if a rule here has it."""
    if name == "empty":  # What it leaves unset would be merged like any other number.
        return library.call(np.zeros, args, kwargs)
    call = _Call(function, name, args, kwargs)
    results = (rule(call) for rule in (_RULES if args else ()))
    return next((result for result in results if result is not NotImplemented), NotImplemented)


def vectorized(function: np.vectorize, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call of what `np.vectorize` gave. The function is traced once for all the elements."""
    given: dict[Any, Any] = dict(enumerate(args)) | kwargs
    whole = set(function.excluded)
    given = {
        key: (values.numbers if key in whole else values.operand)(x) for key, x in given.items()
    }
    if function.signature is None:  # A scalar stays what it is, which may be a string.
        whole |= {key for key, x in given.items() if key not in whole and np.ndim(x) == 0}
    operands, named = [given[i] for i in range(len(args))], {key: given[key] for key in kwargs}
    are_objects = any(np.dtype(each) == object for each in function.otypes or ())
    otypes = None if are_objects else function.otypes
    if whole.issuperset(given) and not otypes:
        return calls.call(function.pyfunc, *operands, **named)
    ours = _applying.vectorize(
        entry.Traceable(function.pyfunc), otypes, excluded=whole, signature=function.signature
    )
    return values.mapped(values.fresh, values.masked(current(), lambda: ours(*operands, **named)))
