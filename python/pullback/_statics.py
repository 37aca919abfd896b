"""The arguments of a jitted function that are not traced."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._flat import name_of, positions
from pullback._options import is_integer
from pullback._typing import Tree


class Statics:
    """Which arguments `f` gets as they are, whether they are passed by position or by keyword."""

    def __init__(self, f: Callable[..., Tree], argnums: Any, argnames: Any) -> None:
        self._numbers = tuple(argnums if np.iterable(argnums) else [argnums])
        is_one = isinstance(argnames, str) or not np.iterable(argnames)
        self._names = [argnames] if is_one else list(argnames)
        self._places: dict[int, list[int]] = {}  # By the number of positional arguments.
        self._in_signature: set[int] = set()
        self.are_any = bool(self._numbers or self._names)
        if not all(isinstance(name, str) for name in self._names):
            message = f"jit: `static_argnames` must be names, but is {argnames!r:.60}."
            raise located(InvalidTypeError, message)
        if not all(map(is_integer, self._numbers)):
            message = f"jit: `static_argnums` must be integers, but is {argnums!r:.60}."
            raise located(InvalidValueError, message)
        if self.are_any:
            self._match(f)

    def places(self, count: int) -> list[int]:
        """Among `count` positional arguments."""
        if count not in self._places:
            known = self._in_signature
            others = tuple(i for i in self._numbers if not (type(i) is int and i in known))
            found = positions(others, count, "jit: `static_argnums`")
            self._places[count] = sorted({*found, *(i for i in known if i < count)})
        return self._places[count]

    def keywords(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        """Those of `kwargs` that are static, in an order that does not depend on the call's."""
        return {name: kwargs[name] for name in self._names if name in kwargs}

    def _match(self, f: Callable[..., Tree]) -> None:
        try:
            parameters = list(inspect.signature(f).parameters.values())
        except (TypeError, ValueError):  # A built-in may have no signature.
            return
        unknown = set(self._names) - {each.name for each in parameters}
        if unknown and all(each.kind != each.VAR_KEYWORD for each in parameters):
            message = f"jit: `static_argnames` has {min(unknown)!r}, but `{name_of(f)}` has no"
            raise located(InvalidValueError, f"{message} such parameter.")
        for i, each in enumerate(parameters):
            is_listed = i in self._numbers or each.name in self._names
            if is_listed and each.kind <= each.POSITIONAL_OR_KEYWORD:
                self._in_signature.add(i)
                if each.kind == each.POSITIONAL_OR_KEYWORD:
                    self._names.append(each.name)
