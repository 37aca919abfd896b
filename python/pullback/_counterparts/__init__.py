"""What a call of `math`, NumPy or SciPy becomes when an argument is traced.

A counterpart has the library's signature, defaults and meaning. An option whose meaning it cannot
keep raises TraceError, which names the function and the option.
"""

import types
from typing import Any

# Each of these fills the registry.
from pullback._counterparts import (  # noqa: F401
    _calculus,
    _cmath,
    _cubics,
    _grids,
    _interp1d,
    _linalg,
    _making,
    _math,
    _numpy,
    _polynomials,
    _rearranging,
    _roots,
    _signals,
    _sparse_functions,
    _special,
    _spectral,
    _splines,
    _stats,
)
from pullback._counterparts._dispatch import dispatched
from pullback._counterparts._index_tricks import subscript
from pullback._counterparts._registry import Function, find_function, find_method
from pullback._counterparts._sparse import operand, operate

__all__ = ["counterpart", "operand", "operate", "subscript"]

_BOUND = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)


def counterpart(function: Any) -> Function | None:
    """What to call in place of a library's function, class, instance or bound method.

    It is None for one that has no counterpart, or needs none.
    """
    name = getattr(function, "__name__", None)
    if not isinstance(name, str):
        return find_method(function, "__call__")
    found = find_function(function, name)
    if found is None and isinstance(function, _BOUND):
        found = find_method(function.__self__, name)
    return found or dispatched(function, name) or find_method(function, "__call__")
