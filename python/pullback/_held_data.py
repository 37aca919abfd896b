"""The data in a captured NumPy array, or in another library's object such as a data frame.

A library adds to its caches whenever it likes. So in its objects, only the references that lead to
a number, a string, an array or the user's code are watched, and a new key is no change.
"""

import argparse
import array
import collections
import contextvars
import enum
import functools
import gc
import threading
import types
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pullback._fingerprint import fingerprint
from pullback._ownership import is_standard

if TYPE_CHECKING:
    from pullback._captures import _Walk

_PLAIN = (bool, bytes, complex, float, int, str, type(None), np.generic)
_CODE = (type, types.BuiltinFunctionType, types.FunctionType, types.ModuleType)
_CONTAINERS = (dict, list, tuple)
# Of Python's own classes, these hold nothing but what the user put there.
_HOLDERS: tuple[type, ...] = (
    argparse.Namespace,
    collections.UserList,
    types.MappingProxyType,
    types.SimpleNamespace,
    type({}.items()),
    type({}.keys()),
    type({}.values()),
)
_BUFFERS = (array.array, bytearray, memoryview)
_MEMOIZED = type(functools.cache(abs))
_IN_MEMORY = ("__dlpack__", "__arrow_c_stream__")


def attributes_of(value: object) -> dict[str, Any]:
    """An object's `__dict__`, or an empty dict, without running its code."""
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def may_hold_data(kind: type) -> bool:
    """False for the likes of a logger, a lock, a file and an abstract base."""
    holders = (*_HOLDERS, *_BUFFERS, Mapping, contextvars.ContextVar, threading.local)
    return (
        not is_standard(kind)
        or "__call__" in vars(kind)
        or (kind is not dict and issubclass(kind, holders))
    )


def _is_frozen(values: NDArray[Any]) -> bool:
    """Whether neither it nor whatever owns its memory may be written."""
    owner: Any = values
    while isinstance(owner, np.ndarray):
        if owner.flags.writeable:
            return False
        owner = owner.base
    try:
        return owner is None or memoryview(owner).readonly
    except TypeError:
        return False


def _watch_array(walk: "_Walk", values: NDArray[Any]) -> None:
    walk.watch.add_layout(values)
    if _is_frozen(values):
        if isinstance(values.base, np.ndarray):
            walk.watch.add_layout(values.base)
    else:
        # Each element once, in the order of memory.
        view = np.ndarray.view(values, np.ndarray)
        view = view[(*(slice(None if stride else 1) for stride in view.strides), ...)]
        view = view.transpose(np.argsort([-abs(stride) for stride in view.strides]))
        if view.dtype.kind == "T":  # Its elements point to strings elsewhere.
            walk.watch.add_probe(view.tolist)
        else:
            is_raw = view.dtype.kind == "V" and not view.dtype.hasobject  # With its padding.
            walk.watch.add_elements(
                view, (view.view(f"V{view.itemsize}") if is_raw else view).copy()
            )
    if values.dtype == object:
        walk.use_all(np.ndarray.view(values, np.ndarray).flat)


class _Holds(enum.IntEnum):
    NOTHING = 0
    VALUES = 1
    ARRAYS = 2


def _watch_part(walk: "_Walk", part: Any, seen: dict[int, _Holds], depth: int) -> _Holds:
    kind = type(part)
    if issubclass(kind, _PLAIN):
        return _Holds.VALUES
    if issubclass(kind, np.ndarray) or walk.is_code(part):
        walk.use(part)
        return _Holds.ARRAYS if issubclass(kind, np.ndarray) else _Holds.VALUES
    if kind is _MEMOIZED:
        return _watch_part(walk, part.__wrapped__, seen, depth)
    if issubclass(kind, _CODE) or not (issubclass(kind, _CONTAINERS) or may_hold_data(kind)):
        return _Holds.NOTHING
    return _watch_object(walk, part, seen, depth + 1)


def _watch_object(walk: "_Walk", value: Any, seen: dict[int, _Holds], depth: int = 0) -> _Holds:
    """Watches the ways from `value` to data, and says what is at their ends."""
    if id(value) in seen:
        return seen[id(value)]
    if depth > 32:  # It goes on later, with an empty stack.
        walk.use(value)
        return _Holds.VALUES
    seen[id(value)] = _Holds.NOTHING
    holds, named = _Holds.NOTHING, value if type(value) is dict else attributes_of(value)
    for key, part in list(named.items()):
        is_name = type(key) is str and not key.startswith("__")
        if (is_name or not issubclass(type(part), _PLAIN)) and (
            found := _watch_part(walk, part, seen, depth)
        ):
            walk.entry(named, key)
            holds = max(holds, found)
    if type(value) is not dict:
        known = {id(named), *(id(part) for part in named.values())}
        others = [part for part in gc.get_referents(value) if id(part) not in known]
        if found := max(
            [_watch_part(walk, part, seen, depth) for part in others], default=_Holds.NOTHING
        ):
            walk.contents(value)
            holds = max(holds, found)
    if _hides_its_numbers(type(value), holds == _Holds.ARRAYS):
        walk.watch.add_probe(lambda: _numbers_of(value))
    seen[id(value)] = _Holds.ARRAYS if hasattr(type(value), "__array__") else holds
    return seen[id(value)]


def watch_data(walk: "_Walk", value: Any) -> None:
    """Watches the data of an object whose class, or one of whose bases, is a library's."""
    kind = type(value)
    if issubclass(kind, np.ndarray):
        _watch_array(walk, value)
        if kind is not np.ndarray:
            _watch_object(walk, value, {})
    elif issubclass(kind, _BUFFERS):
        walk.watch.add_probe(lambda: bytes(value))
    elif kind is contextvars.ContextVar:
        walk.watch.add_probe(lambda: fingerprint(value.get(None), []))
        walk.use(value.get(None))
    elif issubclass(kind, threading.local):
        walk.watch.add_probe(lambda: fingerprint(value.__dict__, []))
        walk.use_all(value.__dict__.values())
    elif kind is _MEMOIZED:  # It hands out its results again, and reorders them at every call.
        for part in gc.get_referents(value):
            walk.use_all(part.values() if type(part) is dict else [part])
    elif issubclass(kind, _HOLDERS) or (issubclass(kind, Mapping) and is_standard(kind)):
        walk.use_all([attributes_of(value)] if kind.__dictoffset__ else gc.get_referents(value))
    else:
        if issubclass(kind, Mapping):  # Here a new key is the user's doing.
            for part in attributes_of(value).values():
                if issubclass(type(part), dict):
                    walk.contents(part)
        _watch_object(walk, value, {})


def _hides_its_numbers(kind: type, holds_arrays: bool) -> bool:
    """As a variable of TensorFlow, a tensor of PyTorch and a frame of Polars do."""
    is_in_memory = hasattr(kind, "__setitem__") and any(hasattr(kind, name) for name in _IN_MEMORY)
    is_variable = hasattr(kind, "assign_add")
    is_foreign = hasattr(kind, "__array__") and not issubclass(kind, np.ndarray)
    return is_foreign and (is_variable or (is_in_memory and not holds_arrays))


def _numbers_of(value: Any) -> object:
    try:
        return fingerprint(np.asarray(value), [])
    except (RuntimeError, TypeError):  # Then the function cannot have read them either.
        return None
