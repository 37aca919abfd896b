"""The tables of counterparts, and how one refuses what it cannot keep.

Entries are filed under names, and a library's object is recognised by finding it under such a name
in a module that is already loaded. So nothing here imports SciPy, or hashes a callable.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

import pullback as pb
from pullback._core import Array
from pullback._errors import TraceError, located
from pullback._foreign import is_traced

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)

# By the library's name for a function or class: its module, and ours for it or for its methods.
_FUNCTIONS: dict[str, list[tuple[str, Function]]] = {}
_METHODS: dict[str, list[tuple[str, dict[str, Function]]]] = {}


class Refused(Exception):
    """A call whose meaning cannot be kept. The message goes after the function's name."""


def require(holds: object, what: str) -> None:
    """Refuses the call unless the condition holds. `what` is, say, "with `mode='clip'`"."""
    if not holds:
        raise Refused(what)


def require_unset(**options: Any) -> None:
    """Refuses the call unless each option is None, False or 0."""
    for name, value in options.items():
        is_unset = value is None or (isinstance(value, int | np.bool_) and not value)
        require(is_unset, f"with this `{name}`")


def holds_traced(x: Any) -> bool:
    """Whether it is traced, or is a list or tuple with something traced at any depth."""
    return any(map(holds_traced, x)) if isinstance(x, list | tuple) else is_traced(x)


def require_plain(**arguments: Any) -> None:
    """Refuses the call if one of these is traced."""
    for name, value in arguments.items():
        require(not holds_traced(value), f"with a traced `{name}`")


def floats(x: Any) -> Array:
    """As an array of float64, in which `math` and most of SciPy compute."""
    return pb.asarray(x, dtype=np.float64)


def inexact(x: Any) -> Array:
    """As an array of float64, or of complex128 if it is complex."""
    array = pb.asarray(x)
    return array.astype(np.complex128) if array.dtype.kind == "c" else floats(x)


def fixed_shape(x: Any) -> tuple[int, ...]:
    """Its shape. Refuses the call if a size is open."""
    shape = pb.shape(x)
    require(all(isinstance(size, int) for size in shape), "whose size is open")
    return shape


def stand_in(x: Any) -> Any:
    """`x` with zeros for what is traced, on which the library can check and settle a call."""
    if isinstance(x, list | tuple) and holds_traced(x):
        return type(x)(map(stand_in, x))
    return np.zeros(fixed_shape(x), x.dtype) if is_traced(x) else x


def named(name: str, ours: Function) -> Function:
    """`ours`, but a refusal becomes a TraceError that names the library's function."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return ours(*args, **kwargs)
        except Refused as refusal:
            message = f"`{name}` cannot take traced values {refusal}."
            raise located(TraceError, message) from None

    return call


def register(module: str, **functions: Function) -> None:
    """Files counterparts under the `__name__` of the functions or classes in `module`."""
    for name, ours in functions.items():
        _FUNCTIONS.setdefault(name, []).append((module, named(f"{module}.{name}", ours)))


def register_methods(module: str, owner: str, **methods: Function) -> None:
    """Files counterparts of a class's methods. Each takes the instance first."""
    ours = {name: named(f"{module}.{owner}.{name}", method) for name, method in methods.items()}
    _METHODS.setdefault(owner, []).append((module, ours))


def converts(module: str, *names: str) -> Callable[[_F], _F]:
    """Registers the decorated function for `names`, or else for its own, less the underscore."""

    def decorate(ours: _F) -> _F:
        register(module, **dict.fromkeys(names or [ours.__name__.lstrip("_")], ours))
        return ours

    return decorate


def _is_in(module: str, name: str, thing: object) -> bool:
    return module in sys.modules and vars(sys.modules[module]).get(name) is thing


def find_function(function: object, name: str) -> Function | None:
    """The counterpart of a function or a class, whose `__name__` is `name`."""
    for module, ours in _FUNCTIONS.get(name, ()):
        if _is_in(module, name, function):
            return ours
    return None


def _is_overridden(kind: type, base: type) -> bool:
    """Whether a class of the user's, between the two, replaces a method that `base` relies on."""
    return any(
        name != "__init__" and callable(member) and hasattr(base, name)
        for between in kind.__mro__[: kind.__mro__.index(base)]
        if not between.__module__.startswith(("numpy.", "scipy."))
        for name, member in vars(between).items()
    )


def find_method(instance: object, name: str) -> Function | None:
    """The counterpart of a method, bound to the instance."""
    for base in type(instance).__mro__:
        for module, methods in _METHODS.get(base.__name__, ()):
            if name in methods and _is_in(module, base.__name__, base):
                if _is_overridden(type(instance), base):
                    return None
                return functools.partial(methods[name], instance)
    return None
