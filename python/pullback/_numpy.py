"""NumPy's functions and ufuncs, called on our arrays.

What we lack runs in NumPy if no argument is traced, and otherwise raises by name.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import pullback as pb
from pullback import _foreign, _in_place, _labels, _outside, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, TraceError, located
from pullback._foreign import is_traced
from pullback._numpy_adapters import Unsupported
from pullback._numpy_calls import known_calls, require_neutral


@functools.cache
def _calls() -> dict[Any, Callable[..., Any]]:
    return {**known_calls(), np.i0: pb.special.i0}


# Libraries call these to get a NumPy array, which they then change or hand to compiled code.
_CONVERTERS = (np.atleast_1d, np.atleast_2d, np.atleast_3d, np.copy)

_METHODS = {
    ("add", "accumulate"): "cumsum",
    ("add", "reduce"): "sum",
    ("logaddexp", "reduce"): "logsumexp",
    ("logical_and", "reduce"): "all",
    ("logical_or", "reduce"): "any",
    ("maximum", "reduce"): "max",
    ("minimum", "reduce"): "min",
    ("multiply", "accumulate"): "cumprod",
    ("multiply", "reduce"): "prod",
}

_COMPOSITE_UFUNCS: dict[str, Callable[..., Any]] = {
    "divmod": lambda a, b: (pb.floor_divide(a, b), pb.remainder(a, b)),
    "matvec": lambda a, v: pb.einsum("...ij,...j->...i", a, v),
    "vecmat": lambda v, a: pb.einsum("...i,...ij->...j", v, a),
}


def _in_numpy(function: Any, name: str, failure: Exception, args: Any, kwargs: Any) -> Any:
    leaves, structure = _tree.flatten((args, kwargs))
    if any(map(is_traced, leaves)):
        if not isinstance(failure, Unsupported):
            raise failure
        message = f"pullback has no `{name}`{failure}, and NumPy's cannot take a traced value."
        message = _outside.complaint() or f"{message} Write it in pullback's functions."
        raise located(TraceError, message) from None
    plain = [np.asarray(leaf) if isinstance(leaf, Array) else leaf for leaf in leaves]
    args, kwargs = structure.unflatten(plain)
    return function(*args, **kwargs)


def dispatch_function(function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """`Array.__array_function__`."""
    for kind in types:
        if kind is not Array and _foreign.takes_over(kind, "__array_function__"):
            return NotImplemented
    if function in _CONVERTERS and args and not any(map(is_traced, args)):
        return function(*(np.array(x) if isinstance(x, Array) else x for x in args), **kwargs)
    try:
        call = _calls().get(function)
        if call is None:
            raise Unsupported
        if _labels.by_address:
            return _labels.numpy_call(function.__name__, call, args, kwargs)
        return call(*args, **kwargs)
    except (Unsupported, InvalidTypeError) as error:  # The latter for complex numbers, say.
        name = f"{function.__module__}.{function.__name__}".replace("numpy", "np", 1)
        return _in_numpy(function, name, error, args, kwargs)


def dispatch_method(name: str, *args: Any, **kwargs: Any) -> Any:
    """A method of `Array` that is the NumPy function of its name."""
    if id(args[0]) in _labels.by_address:
        if name == "dot" and len(args) == 2:
            return args[0] @ args[1]
        kwargs = _labels.method_defaults(name, args, kwargs)
    return dispatch_function(getattr(np, name), (), args, kwargs)


@functools.lru_cache(512)
def _library_of(ufunc: np.ufunc) -> str | None:
    """Anyone can make a ufunc, so its name alone does not say what it computes."""
    special = sys.modules.get("scipy.special")
    for prefix, module in (
        ("np", np),
        ("scipy.special", special),
        ("np", sys.modules["numpy._core.umath"]),
        ("scipy.special", sys.modules.get("scipy.special._ufuncs")),
    ):
        if getattr(module, ufunc.__name__, None) is ufunc:
            return prefix
    return None


def _function_of(ufunc: np.ufunc) -> Any:
    """Ours of the ufunc's name, or None. `scipy.special.lambertw` calls the ufunc `_lambertw`."""
    name = ufunc.__name__
    if _library_of(ufunc) == "scipy.special" and name.lstrip("_") in pb.special.__all__:
        return getattr(pb.special, name.lstrip("_"))
    return _COMPOSITE_UFUNCS.get(name) or getattr(pb, name, None)


def _outer(function: Callable[..., Any], a: Any, b: Any) -> Any:
    return function(pb.asarray(a)[(..., *[None] * pb.ndim(b))], b)


def _apply_ufunc(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    name = ufunc.__name__
    keywords = {}
    if method in ("__call__", "outer"):
        function = _function_of(ufunc)
        accepted: tuple[str, ...] = ("axis",) if name == "vecdot" else ()
    else:
        function = getattr(pb, _METHODS.get((name, method), ""), None)
        accepted = (
            ("axis", "keepdims", "dtype") if name in ("add", "multiply") else ("axis", "keepdims")
        )
        keywords["axis"] = 0 if pb.ndim(inputs[0]) > 0 else None
    if function is None or _library_of(ufunc) is None:
        raise Unsupported
    for keyword, value in options.items():
        if keyword in accepted:
            keywords[keyword] = value
        else:
            require_neutral(keyword, value)
    return _outer(function, *inputs) if method == "outer" else function(*inputs, **keywords)


def dispatch_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
    """`Array.__array_ufunc__`."""
    targets = inputs[:1] if method == "at" else kwargs.get("out", ())
    if targets and any(isinstance(target, Array) for target in targets):
        message = "An array never changes. Use the result, or write `x = x.at[i].add(v)`."
        raise located(InvalidTypeError, message)
    is_plain = _foreign.COMMON.issuperset(map(type, inputs + targets)) and not _labels.by_address
    if not is_plain and any(
        _foreign.takes_over(type(x), "__array_ufunc__") for x in (*inputs, *targets)
    ):
        return NotImplemented
    try:
        if targets and _in_place.must_rebind(targets, inputs, any(map(is_traced, inputs))):
            return _in_place.rebound(ufunc, targets, _apply_ufunc(ufunc, method, inputs, {}))
        if not is_plain and method == "__call__" and any(map(_foreign.means_more, inputs)):
            return _foreign.apply(functools.partial(ufunc, **kwargs), inputs, ufunc is np.matmul)
        return _apply_ufunc(ufunc, method, inputs, kwargs)
    except (Unsupported, InvalidTypeError) as error:
        parts = (_library_of(ufunc), ufunc.__name__, None if method == "__call__" else method)
        return _in_numpy(
            getattr(ufunc, method), ".".join(filter(None, parts)), error, inputs, kwargs
        )
