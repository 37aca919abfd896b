"""What stands for a value that traced conditions leave open.

Converted code takes these apart. Any other code that looks at one gets a TraceError.
"""

import enum
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from pullback import _core
from pullback._core import Array
from pullback._traceable.state import MISSING, refusal

_USES = (
    "abs add array array_function array_ufunc bool call contains eq float floordiv format ge"
    " getattr getitem gt hash index int iter le len lt matmul mod mul ne neg pow radd rmatmul rmul"
    " rpow rsub rtruediv setitem str sub truediv"
)


class StandIn:
    """It refuses every operation."""

    def complaint(self) -> str:
        """Why."""
        raise NotImplementedError

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        """Raises the TraceError."""
        raise refusal(self.complaint())


for _name in _USES.split():
    setattr(StandIn, f"__{_name}__", StandIn.refuse)


class Choice(StandIn):
    """`first if test else second`, for values that no `where` can join.

    Attributes:
        count: That of the values that it may have.
        labels: Those of them that are labels, by their keys.
    """

    def __init__(self, test: Array, first: Any, second: Any) -> None:
        self.test, self.first, self.second = test, first, second
        self.count: int = sum(x.count if type(x) is Choice else 1 for x in (first, second))
        self.labels: dict[Hashable, Any] = labels_of(first) | labels_of(second)
        self.line = _core.caller_line()

    def complaint(self) -> str:
        kinds = " or ".join(map(_kind_of, (self.first, self.second)))
        return (
            f"This value is {kinds}, as the traced condition at {self.line} decides, and here it"
            " must be one thing. Give it numbers of one shape on both sides."
        )


def labels_of(value: Any) -> dict[Hashable, Any]:
    """The labels that it may be, such as None or a string, which merge only with themselves."""
    if type(value) is Choice:
        return value.labels
    if isinstance(value, str):
        return {value: value}
    is_label = value is None or value is MISSING or isinstance(value, enum.Enum) or callable(value)
    return {id(value): value} if is_label else {}


def _kind_of(value: Any) -> str:
    if isinstance(value, StandIn):
        return "one of several things"
    if hasattr(value, "shape") or isinstance(value, int | float | complex):
        shape = getattr(value, "shape", ())
        return f"an array of shape {shape}" if shape else "a number"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)}"
    return f"`{value!r:.40}`"


class Gap(StandIn):
    """An item that its list has only where `is_there` holds."""

    def __init__(self, is_there: Array, value: Any) -> None:
        self.is_there, self.value = is_there, value

    def complaint(self) -> str:
        return (
            "The length of this list depends on a traced condition. It can be appended to, looped"
            " over, indexed, summed or made an array, but not used like this."
        )


class Lost(StandIn):
    """A value that could not be followed. It is an error only to use it."""

    def __init__(self, why: str) -> None:
        self.why = why

    def complaint(self) -> str:
        return self.why


def lost_to_alias() -> Lost:
    """For an array or a list, when one that may or may not be the same has been changed."""
    return Lost(
        f"This may be the same object as the one changed at {_core.caller_line()}, as a traced"
        " condition or loop decides, or a view of it that cannot be followed. Copy it where the"
        " two names part, as with `.copy()`."
    )


class Text(StandIn):
    """`make(*parts)`, a string with traced values in it. It can be an exception's message."""

    def __init__(self, make: Callable[..., str], *parts: Any) -> None:
        self.make, self.parts = make, parts

    def complaint(self) -> str:
        return "A string with a traced value in it can only be printed, or raised as a message."

    def __str__(self) -> str:
        return "<text with traced values>"

    __repr__ = __str__
