"""What `solve_ivp` and `odeint` share: SciPy's arguments for the engine, and results for NumPy."""

import math
from typing import Any, TypeAlias

import numpy as np

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, ShapeError, located
from pullback._foreign import is_traced
from pullback.ode._arguments import METHODS

# A traced array, or else NumPy's.
Numbers: TypeAlias = Any

NO_LIMIT = 2**62
LEAST_RTOL = 100 * float(np.finfo(float).eps)


def refuse(caller: str, message: str) -> InvalidValueError:
    """The error for a bad argument."""
    return located(InvalidValueError, f"{caller}: {message}")


def numbers(caller: str, name: str, given: object, may_be_complex: bool = False) -> Numbers:
    """As float64 or complex128, which SciPy computes in whatever it is given."""
    has_traced = any(map(is_traced, _tree.flatten(given)[0]))
    try:
        array: Numbers = _core.asarray(given) if has_traced else np.asarray(given)
        if array.dtype.kind in "mM":
            raise TypeError("divide times by their unit")
        array = array.astype(complex if array.dtype.kind == "c" else float)
    except (TypeError, ValueError) as error:
        raise refuse(caller, f"`{name}` must be numbers, but is {given!r:.60}: {error}.") from None
    if array.dtype.kind == "c" and not may_be_complex:
        message = f"{caller}: `{name}` is complex. Only the state of `solve_ivp` or `solve` may be."
        raise located(InvalidTypeError, message)
    return array


def is_known(*values: Numbers) -> bool:
    """Whether none is traced, so that Python can check them. The engine checks the others."""
    return not any(map(is_traced, values))


def plain(value: Numbers) -> Any:
    """A result for the rest of a script: a Python scalar or a NumPy array, unless it is traced."""
    if is_traced(value):
        return value
    array = np.array(value)
    return array.item() if array.ndim == 0 else array


def tolerances(caller: str, rtol: object, atol: object, size: Any) -> dict[str, Any]:
    """The engine's settings for them. It has one `rtol`, so the least of a vector serves."""
    settings: dict[str, Any] = {"rtol": None, "atol": []}
    for name, given in (("rtol", rtol), ("atol", atol)):
        if given is None:
            continue
        value = numbers(caller, name, given)
        if value.ndim > 1 or (value.ndim == 1 and is_known(size) and value.shape != (size,)):
            raise refuse(
                caller, f"`{name}` has wrong shape. It is {value.shape} for {size} states."
            )
        if name == "atol" and is_known(value) and np.any(value < 0):
            raise refuse(caller, "`atol` must be positive.")
        settings[name] = [value] if name == "atol" else np.maximum(value.min(), LEAST_RTOL)
    return settings


def _flat(result: Any) -> Array:
    """Each entry of a list may have a shape of its own, as `[-k * y]` has."""
    if isinstance(result, list | tuple) and any(
        isinstance(entry, list | tuple) or getattr(entry, "ndim", 0) > 0 for entry in result
    ):
        parts = [_core.asarray(entry) for entry in result]
        if all(part.shape.count(1) == part.ndim for part in parts):
            return _core.concat([part.ravel() for part in parts])
    return _core.asarray(result)


def vector_of(caller: str, what: str, result: Any, size: Any) -> Array:
    """The `size` numbers that a function of the user's has returned, as a vector of doubles."""
    if result is None:
        raise located(InvalidTypeError, f"{caller}: {what} returned None. Is a `return` missing?")
    array = _flat(result)
    lengths = [length for length in array.shape if is_traced(length) or length != 1]
    if len(lengths) > 1 or (is_known(size, array.size) and array.size != size):
        wanted = "one number" if is_known(size) and size == 1 else f"{size} numbers, as `y0` has"
        message = f"{caller}: {what} must return {wanted}, but returned shape {array.shape}."
        raise located(ShapeError, message)
    return _core.astype(array.ravel(), np.promote_types(array.dtype, np.float64))


def require_callable(caller: str, what: str, given: object) -> None:
    """Raises unless it is."""
    if not callable(given):
        raise located(
            InvalidTypeError, f"{caller}: {what} must be a function, but is {given!r:.60}."
        )


def engine_settings(**given: Any) -> dict[str, Any]:
    """Those of `_core.ode_solve_ivp`, with defaults for all but the times and the tolerances."""
    defaults = {
        "is_odeint": False,
        "method": METHODS.index("auto"),
        "events": [],
        "stops_at": [],
        "stops": None,
        "first_step": None,
        "max_step": math.inf,
        "max_steps": NO_LIMIT,
        "raises": False,
        "dense": False,
    }
    return defaults | given
