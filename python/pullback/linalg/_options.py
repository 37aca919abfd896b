"""The check of a keyword that chooses among a few settings."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

from pullback._errors import InvalidValueError, located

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
