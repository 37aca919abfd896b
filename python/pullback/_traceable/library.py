"""Calls from converted code into a library: `math`, NumPy, SciPy, pullback or any other."""

import types
from collections.abc import Callable
from typing import Any

import numpy as np

import pullback as pb
from pullback import _core, _counterparts
from pullback._core import Array
from pullback._errors import Error, TraceError
from pullback._traceable import (
    calls,
    collecting,
    effects,
    entry,
    iteration,
    math_calls,
    numpy_calls,
    tables,
    values,
    views,
)
from pullback._traceable.branches import is_handled
from pullback._traceable.buffer import Buffer
from pullback._traceable.selection import Selection
from pullback._traceable.state import Run, current, refusal
from pullback._traceable.storage import Storage

Function = Callable[..., Any]
_OURS: dict[str, Function] = {
    "curve_fit": pb.optim.curve_fit,
    "odeint": pb.ode.odeint,
    "solve_ivp": pb.ode.solve_ivp,
}
# For a scalar, these give an array with no axes, which can be written into.
_MAKERS = values.names("array asanyarray asarray copy full full_like where")


def as_selection(value: Any) -> Any:
    """A list whose length is traced, as the array that NumPy would make of it."""
    if type(value) not in (list, tuple) or not values.has_gaps(value):
        return value
    masks, rows = zip(*map(iteration.split, value), strict=True)
    return Selection(_core.asarray(values.numbers(list(rows))), _core.asarray(list(masks)))


def _received(run: Run, result: Any, given: Any) -> Any:
    """What a numerical library has returned, which is new unless it is a part of what it took."""
    others = list(values.leaves(given))

    def leaf(x: Any) -> Any:
        is_new = type(x) in (Array, np.ndarray) and values.is_fresh_array(x, others)
        return values.fresh(x) if is_new else x

    result = values.mapped(leaf, result)
    is_object = type(result) not in values.ATOMS and type(result) not in values.ARRAYS
    return run.own(result) if is_object and not any(result is x for x in others) else result


def _traced(run: Run, function: Any, module: str, name: str, args: Any, kwargs: Any) -> Any:
    if module in ("cmath", "math"):
        return math_calls.call(function, args, kwargs)
    if module.startswith("pandas") and not name.startswith("__"):
        if name == "get":  # It would take a traced label for one that it lacks.
            return tables.get(function.__self__, args[0], lambda: (*args, kwargs.get("default"))[1])
        raise refusal(f"pandas' `{name}` cannot take a traced value. Work on NumPy arrays there.")
    if module.startswith("scipy") and name in _OURS:
        function = _OURS[name]
    elif module != "numpy.ndarray":
        function = _counterparts.counterpart(function) or function
    try:
        result = values.masked(run, lambda: function(*args, **kwargs))
    except Exception as error:
        if isinstance(error, Error) or not is_handled(run, error):
            raise
        # On plain numbers it might not have failed, so the user's handler must not see this.
        raise refusal(f"`{name}` cannot take a traced value here: {error}.") from error
    if module == "numpy" and name in _MAKERS and type(result) is Array and result._is_traced:
        return Buffer(Storage(_core.with_weak(result, False)))
    return _received(run, result, (args, kwargs))


def _plain(run: Run, function: Function, module: str, args: Any, kwargs: Any) -> Any:
    """It gets a copy of each buffer. What it changes there is written back."""
    copies: dict[int, tuple[Buffer, Any]] = {}

    def lent(x: Any) -> Any:
        if type(x) is entry.Traceable:
            return entry.Traceable(x.__wrapped__, must_be_plain=True)
        if type(x) is Buffer:
            return copies.setdefault(id(x), (x, x.held().copy()))[1]
        return values.numbers(x)

    def returned(x: Any) -> Any:
        for buffer, copy in copies.values() if type(x) is np.ndarray else ():
            if x is copy:
                return buffer
            if np.may_share_memory(x, copy):
                return views.maybe_shared(x, buffer)
        return x

    args, kwargs = values.mapped(lent, (args, kwargs))
    result = function(*args, **kwargs)
    for buffer, copy in copies.values():
        if copy.tobytes() != np.asarray(buffer.held()).tobytes():
            buffer.store(run, ..., copy.copy())
    result = values.mapped(returned, result) if copies else result
    is_numerical = module.partition(".")[0] in effects.NUMERICAL
    return _received(run, result, (args, kwargs)) if is_numerical else result


def _with_callbacks(run: Run, args: Any, kwargs: Any) -> tuple[Any, Any, bool]:
    """The arguments, with the user's functions converted, and whether there are any."""

    def leaf(x: Any) -> Any:
        is_users = calls.is_users_function(run, x, may_be_object=bool(args) and x is args[0])
        return entry.Traceable(x) if is_users else x

    args, kwargs = values.mapped(leaf, (args, kwargs))
    return args, kwargs, entry.Traceable in map(type, values.leaves((args, kwargs)))


def call(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`function(*args, **kwargs)`, or its counterpart if it needs one."""
    run, module = current(), effects.module_of(function)
    if module in ("cmath", "math"):
        if not kwargs and values.PLAIN_NUMBERS.issuperset(map(type, args)):
            return function(*args)
        args = tuple(
            list(iteration.items(x)) if type(x) is types.GeneratorType else x for x in args
        )
    name = str(getattr(function, "__name__", type(function).__name__))
    args, package = tuple(map(as_selection, args)), module.partition(".")[0]
    if package == "numpy":
        args = tuple(map(collecting.as_array, args))
    is_numpys = package == "numpy" or type(function) is np.ufunc
    if (
        is_numpys
        and (result := numpy_calls.special(function, name, args, kwargs)) is not NotImplemented
    ):
        return result
    effects.require_none(run, function, module, name, kwargs)
    result = _on_numbers(run, function, module, name, args, kwargs)
    is_row_major = module == "numpy.ndarray" and name in ("copy", "flatten") and len(args) == 1
    if type(result) is Buffer and kwargs.get("order", "C") != "C":
        result.storage.is_row_major &= result.ndim < 2
    return result if is_row_major else views.ordered_like(result, args)


def _is_foreign_solver(function: Function, module: str, name: str) -> bool:
    """Whether it iterates in SciPy alone, where a derivative would be that of its last steps."""
    is_solver = module.startswith(("scipy.integrate", "scipy.optimize"))
    return is_solver and name not in _OURS and _counterparts.counterpart(function) is None


def _on_numbers(
    run: Run, function: Function, module: str, name: str, args: Any, kwargs: Any
) -> Any:
    args, kwargs, has_callbacks = _with_callbacks(run, args, kwargs)
    given = values.numbers((args, kwargs))
    if not (module.startswith("pullback") or values.has_traced(given)):
        try:
            return _plain(run, function, module, args, kwargs)
        except TraceError:  # One of the user's functions depends on a traced value.
            if not has_callbacks or _is_foreign_solver(function, module, name):
                raise
    return _traced(run, function, module, name, *given)
