"""The attributes and methods of arrays and of traced scalars."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import Array
from pullback._traceable import array_items, calls, dispatch, iteration, library, values, views
from pullback._traceable.buffer import Buffer
from pullback._traceable.selection import Selection
from pullback._traceable.state import current, refusal

_VIEWS: dict[str, Callable[..., Any]] = {
    "T": np.transpose,
    "imag": np.imag,
    "mT": np.matrix_transpose,
    "real": np.real,
}


class Method:
    """`array.name`, where that is a method."""

    def __init__(self, array: Any, name: str) -> None:
        self.array, self.__name__ = array, name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return dispatch.from_outside("call", self, *args, **kwargs)


def attribute(array: Any, name: str) -> Any:
    """`array.name`."""
    if name in ("dtype", "ndim", "shape", "size"):
        return getattr(array, name)
    if name in _VIEWS:
        return calls.call(_VIEWS[name], array)
    if name == "flat" and type(array) is not np.ndarray:
        flat = calls.call(np.ravel, array)
        return flat if views.is_row_major(array) else tuple(iteration.items(flat))
    if callable(getattr(np.ndarray, name, None)) or name == "is_integer":
        return Method(array, name)
    if name in ("base", "ctypes", "data", "flags") and type(array) is Buffer:
        raise refusal(f"An array of a traceable function has no `{name}`.")
    numbers = values.numbers(array)
    if name == "at":  # For code that was written for pullback.
        return _core.asarray(numbers).at
    if not hasattr(numbers, name) and hasattr(values.stand_in(array), name):
        raise refusal(f"A traced value has no `{name}`.")
    return getattr(numbers, name)


def _as_function(name: str) -> Callable[..., Any]:
    def method(array: Any, *args: Any, **kwargs: Any) -> Any:
        if values.has_traced((array, args, kwargs)):
            array = _core.asarray(array)
            if not hasattr(array, name):
                raise refusal(f"A traced value has no method `{name}`.")
        return getattr(array, name)(*args, **kwargs)

    method.__name__, method.__module__ = name, "numpy.ndarray"
    return method


def _as_lists(array: Any) -> Any:
    if array.ndim == 0:
        number = values.numbers(array)
        return values.as_python(number) if type(number) is Array else number.item()
    parts = map(iteration.split, iteration.items(array))
    return current().own([iteration.only_if(is_there, _as_lists(row)) for is_there, row in parts])


def call_method(method: Method, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`array.name(*args, **kwargs)`."""
    array, name = method.array, method.__name__
    is_traced = type(array) is Selection or (
        type(array) in (Array, Buffer) and type(values.numbers(array)) is Array
    )
    match name:
        case "fill":
            return array_items.set_item(args[0], array, ...)
        case "sort":
            return array_items.set_item(calls.call(np.sort, array, *args, **kwargs), array, ...)
        case "put":
            return calls.call(np.put, array, *args, **kwargs)
        case "view" if not (args or kwargs):
            return array
        case "view" if type(array) is not np.ndarray:
            raise refusal("`view` with another dtype cannot be traced. Use `astype`.")
        case "astype" if kwargs.get("copy") is False and np.dtype(args[0]) == array.dtype:
            return array
        case "astype" if type(array) is Selection:
            return Selection(array.full.astype(*args, **kwargs), array.mask)
        case "tolist" if is_traced:
            return _as_lists(array)
        case "item" if is_traced:
            numbers = values.numbers(array)
            return _as_lists(
                numbers.ravel()[args[0]] if len(args) == 1 else numbers[args].reshape(())
            )
        case "is_integer" if is_traced:
            return values.as_python(array % 1 == 0)
    return library.call(_as_function(name), (array, *args), kwargs)
