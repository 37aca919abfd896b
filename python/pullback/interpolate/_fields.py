"""The fields of an interpolator, which is a frozen dataclass with SciPy's constructor."""

import dataclasses
from typing import Any, Literal, TypeVar

from pullback._options import choose

Extrapolate = bool | Literal["periodic"]
# In the engine's order.
EXTRAPOLATIONS: tuple[Extrapolate, ...] = (False, True, "periodic")
_NUMBERS = {mode: number for number, mode in enumerate(EXTRAPOLATIONS)}
_Node = TypeVar("_Node")


def static(default: Any) -> Any:
    """A field of a dataclass that is no leaf of the tree."""
    return dataclasses.field(default=default, metadata={"static": True})


def fill(node: _Node, /, **fields: Any) -> _Node:
    """Sets the fields of an instance that is being made."""
    vars(node).update(fields)
    return node


def extrapolation(given: Extrapolate | None, default: Extrapolate = True) -> int:
    """The engine's number for SciPy's `extrapolate`."""
    return choose("interpolate", "extrapolate", default if given is None else given, _NUMBERS)
