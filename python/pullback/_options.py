"""The checks of keywords: choices, flags and plain numbers."""

import numbers
from collections.abc import Mapping
from typing import Any, TypeGuard, TypeVar

import numpy as np

from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located

_Setting = TypeVar("_Setting")


def is_real(given: object) -> TypeGuard[float]:
    """Whether it is a plain real number. NumPy's durations claim to be, but have a unit."""
    return isinstance(given, float | numbers.Real) and not isinstance(given, np.timedelta64)


def is_integer(given: object) -> TypeGuard[int]:
    """Whether it is one of Python's or NumPy's integers, and no duration."""
    return isinstance(given, int | np.integer) and not isinstance(given, np.timedelta64)


def choose(caller: str, name: str, given: object, settings: Mapping[Any, _Setting]) -> _Setting:
    """The setting that the keyword `name` selects."""
    try:
        return settings[given]
    except (KeyError, TypeError):  # The second is for what cannot be hashed.
        pass
    allowed = ", ".join(repr(key) for key in settings)
    message = f"{caller}: `{name}` is {given!r:.60}, but must be one of {allowed}."
    raise located(InvalidValueError, message)


def flag(caller: str, name: str, given: object) -> bool:
    """A bool. Anything else is refused, since a string such as "upper" would count as true."""
    return choose(caller, name, given, {False: False, True: True})


def to_number(caller: str, name: str, given: Any) -> float:
    """A real scalar as a Python float."""
    if is_real(given):
        return float(given)
    return float(_scalar(caller, name, given, "biuf", "a number"))


def to_integer(caller: str, name: str, given: Any) -> int:
    """An integer scalar as a Python integer."""
    return (
        given if isinstance(given, int) else int(_scalar(caller, name, given, "iu", "an integer"))
    )


def _scalar(caller: str, name: str, given: Any, kinds: str, need: str) -> Any:
    if hasattr(given, "__array__"):
        array = given if isinstance(given, Array) else np.asarray(given)
        if array.ndim == 0 and array.dtype.kind in kinds:
            return array
    raise located(InvalidTypeError, f"{caller}: `{name}` must be {need}, but is {given!r:.60}.")
