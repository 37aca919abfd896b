"""NumPy's functions and ufuncs, called on our arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

import pullback
from pullback import _tree
from pullback._core import Array
from pullback._errors import TraceError, located

# NumPy's names for what we call otherwise.
_RENAMED = {"absolute": "abs", "concatenate": "concat", "invert": "bitwise_invert", "power": "pow"}


def _ours(module: str, name: str) -> Callable[..., Any] | None:
    namespace = getattr(pullback, "linalg", None) if module.startswith("numpy.linalg") else pullback
    return getattr(namespace, _RENAMED.get(name, name), None)


def _in_numpy(function: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    leaves, structure = _tree.flatten((args, kwargs))
    if any(isinstance(leaf, Array) and leaf._is_traced for leaf in leaves):
        message = f"pullback has no `{name}` with these arguments, so it cannot trace it."
        raise located(TraceError, f"{message} Write it in pullback's functions.")
    plain = [np.asarray(leaf) if isinstance(leaf, Array) else leaf for leaf in leaves]
    args, kwargs = structure.unflatten(plain)
    return function(*args, **kwargs)


def dispatch_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
    """`Array.__array_ufunc__`."""
    ours = _ours("numpy", ufunc.__name__) if method == "__call__" and not kwargs else None
    if ours is not None:
        return ours(*inputs)
    return _in_numpy(getattr(ufunc, method), f"np.{ufunc.__name__}", inputs, kwargs)


def dispatch_function(function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
    """`Array.__array_function__`."""
    ours = _ours(function.__module__, function.__name__)
    if ours is not None:
        return ours(*args, **kwargs)
    return _in_numpy(function, f"np.{function.__name__}", args, kwargs)
