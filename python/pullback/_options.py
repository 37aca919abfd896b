"""The checks of keywords: choices, flags and plain numbers."""

import numbers
from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located

_Setting = TypeVar("_Setting")


def choose(caller: str, name: str, given: object, settings: Mapping[Any, _Setting]) -> _Setting:
    """The setting that the keyword `name` selects."""
    if isinstance(given, Hashable) and given in settings:
        return settings[given]
    allowed = ", ".join(repr(key) for key in settings)
    message = f"{caller}: `{name}` is {given!r:.60}, but must be one of {allowed}."
    raise located(InvalidValueError, message)


def flag(caller: str, name: str, given: object) -> bool:
    """A bool. Anything else is refused, since a string such as "upper" would count as true."""
    return choose(caller, name, given, {False: False, True: True})


def to_number(caller: str, name: str, given: Any) -> float:
    """A real scalar as a Python float."""
    if isinstance(given, float | numbers.Real):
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
