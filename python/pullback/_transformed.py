"""What a transformation returns: a function that pickles as the call that made it."""

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from pullback._flat import named_after


def recipe(transformed: Any, make: Callable[..., Any], settings: tuple[Any, ...]) -> Any:
    """For `__reduce__`. Under a decorator, the function's own name leads to the transformed one."""
    module = sys.modules.get(getattr(transformed, "__module__", ""))
    *owners, last = getattr(transformed, "__qualname__", "").split(".")
    found = getattr(
        functools.reduce(lambda x, name: getattr(x, name, None), owners, module), last, None
    )
    if found is not None and found is transformed:
        path, inner = transformed.__qualname__, transformed
        while (inner := getattr(inner, "__wrapped__", None)) is not None:
            path += ".__wrapped__"
            if (
                isinstance(inner, types.FunctionType)
                and inner.__qualname__ == transformed.__qualname__
            ):
                inner.__qualname__ = path
    return make, settings


class Transformed(functools.partial[Any]):
    """Calls a closure without a frame of its own."""

    _recipe: tuple[Callable[..., Any], tuple[Any, ...]]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        return recipe(self, *self._recipe)

    def __repr__(self) -> str:
        make, settings = self._recipe
        return f"{make.__name__}({settings[0]!r})"


def transformed(
    closure: Callable[..., Any], make: Callable[..., Any], *settings: Any, caller: str = ""
) -> Callable[..., Any]:
    """`closure`, which `make(*settings)` gave, named after the function `settings[0]`."""
    function = Transformed(closure)
    function._recipe = (make, settings)
    return named_after(settings[0], function, caller or make.__name__)
