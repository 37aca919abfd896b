"""The data in a captured NumPy array, or in another library's object such as a data frame.

A library changes its caches whenever it likes. So of its objects only their own plain attributes
are watched, and the references that lead to an array or to the user's code.
"""

import argparse
import array
import collections
import contextvars
import gc
import types
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pullback._fingerprint import fingerprint
from pullback._ownership import is_standard

if TYPE_CHECKING:
    from pullback._captures import _Walk

_PLAIN = (bool, bytes, complex, float, int, str, np.generic)
_CONTAINERS = (dict, list, tuple)
# Of Python's own classes, these hold nothing but what the user put there.
_HOLDERS: tuple[type, ...] = (
    argparse.Namespace,
    collections.ChainMap,
    collections.UserDict,
    collections.UserList,
    types.MappingProxyType,
    types.SimpleNamespace,
    type({}.items()),
    type({}.keys()),
    type({}.values()),
)
_BUFFERS = (array.array, bytearray, memoryview)
_IN_MEMORY = ("__dlpack__", "__arrow_c_stream__")


def attributes_of(value: object) -> dict[str, Any]:
    """An object's `__dict__`, or an empty dict, without running its code."""
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def may_hold_data(kind: type) -> bool:
    """False for the likes of a logger, a lock, a file and an abstract base."""
    holders = (*_HOLDERS, *_BUFFERS, contextvars.ContextVar)
    return not is_standard(kind) or kind in holders or "__call__" in vars(kind)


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


def _watch_references(walk: "_Walk", value: Any, seen: dict[int, bool], depth: int = 0) -> bool:
    """Watches the ways from `value` to arrays and the user's code, and says if there are any."""
    if id(value) in seen or depth > 32:  # Each level is a frame here. pandas needs five.
        return seen.get(id(value), False)
    seen[id(value)] = False

    def leads_on(part: Any) -> bool:
        kind = type(part)
        if issubclass(kind, np.ndarray) or walk.is_code(part):
            walk.use(part)
            return True
        if issubclass(kind, (*_PLAIN, type)) or not (kind in _CONTAINERS or may_hold_data(kind)):
            return False
        if issubclass(kind, types.FunctionType | types.BuiltinFunctionType):
            return False
        return _watch_references(walk, part, seen, depth + 1) or hasattr(kind, "__array__")

    named = value if type(value) is dict else attributes_of(value)
    for key, part in list(named.items()):
        if leads_on(part):
            walk.entry(named, key)
            seen[id(value)] = True
        elif depth == 0 and issubclass(type(part), _PLAIN) and not str(key).startswith("__"):
            walk.entry(named, key)
    if type(value) is not dict:
        known = {id(named), *map(id, named.values())}
        if sum(leads_on(part) for part in gc.get_referents(value) if id(part) not in known):
            walk.contents(value)
            seen[id(value)] = True
    return seen[id(value)]


def watch_data(walk: "_Walk", value: Any) -> None:
    """Watches the data of an object whose class, or one of whose bases, is a library's."""
    kind = type(value)
    if issubclass(kind, np.ndarray):
        _watch_array(walk, value)
        if kind is not np.ndarray:
            _watch_references(walk, value, {})
    elif issubclass(kind, _BUFFERS):
        walk.watch.add_probe(lambda: bytes(value))
    elif kind is contextvars.ContextVar:
        walk.watch.add_probe(lambda: fingerprint(value.get(None), []))
        walk.use(value.get(None))
    elif kind in _HOLDERS:
        walk.use_all([attributes_of(value)] if kind.__dictoffset__ else gc.get_referents(value))
    elif _hides_its_numbers(kind, _watch_references(walk, value, {})):
        walk.watch.add_probe(lambda: _numbers_of(value))


def _hides_its_numbers(kind: type, holds_arrays: bool) -> bool:
    """As a variable of TensorFlow, a tensor of PyTorch and a frame of Polars do."""
    is_in_memory = hasattr(kind, "__setitem__") and any(hasattr(kind, name) for name in _IN_MEMORY)
    is_variable = hasattr(kind, "assign_add")
    return hasattr(kind, "__array__") and (is_variable or (is_in_memory and not holds_arrays))


def _numbers_of(value: Any) -> object:
    try:
        return fingerprint(np.asarray(value), [])
    except (RuntimeError, TypeError):  # Then the function cannot have read them either.
        return None
