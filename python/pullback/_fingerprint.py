"""Keys for the values that reach a traced function as they are.

Python's `==` is too coarse for that, since `(4,) == (4.0,)` and `0.0 == -0.0`, and an object that
has been changed still equals itself.
"""

import collections
import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

from pullback._core import Array

# Of one of these types, equal values are the same.
EXACT = frozenset({bool, bytes, int, str, type(None)})
_SEQUENCES = (tuple, list, frozenset, set, collections.deque)


class _Unhashable:
    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Unhashable) and other.value is self.value


def fingerprint(value: Any, objects: list[Any], around: tuple[int, ...] = ()) -> Hashable:
    """A key that is equal for values of the same types and contents, and never changes.

    Args:
        value: Anything.
        objects: Gains whatever the key does not describe in full, which must be watched.
        around: The addresses of the containers that `value` is in.
    """
    kind: Any = type(value)
    if kind in EXACT:
        return kind, value
    if kind is float:
        return kind, value.hex()
    if (
        kind is np.ndarray
        or issubclass(kind, np.generic)
        or (kind is Array and not value._is_traced)
    ):
        numbers = np.asarray(value)
        if numbers.dtype.kind not in "OT":
            return kind, numbers.dtype, numbers.shape, numbers.tobytes()
        return kind, numbers.shape, fingerprint(numbers.tolist(), objects, around)
    parts = None if id(value) in around else _parts_of(value)
    if parts is None:
        objects.append(value)
        try:
            hash(value)
        except TypeError:
            return _Unhashable(value)
        return kind, repr(value) if kind is complex else value
    if kind not in _SEQUENCES and kind is not dict:
        objects.append(kind)  # For its methods.
    around = (*around, id(value))
    return kind, *[fingerprint(part, objects, around) for part in parts]


def fingerprints(values: tuple[Any, ...], objects: list[Any]) -> Hashable:
    """The `fingerprint` of several, which is quick for integers and strings."""
    kinds = tuple(map(type, values))
    return (kinds, values) if EXACT.issuperset(kinds) else fingerprint(values, objects)


def _parts_of(value: Any) -> Any:
    """Those of a value that compares by its parts, and otherwise None."""
    kind = type(value)
    if kind in _SEQUENCES:
        return value
    attributes = getattr(value, "__dict__", None) or None
    if issubclass(kind, dict):
        return [*value, *value.values(), attributes]
    if issubclass(kind, _SEQUENCES):
        return [*value, attributes]
    if dataclasses.is_dataclass(kind) and value.__dataclass_params__.eq:
        names = [field.name for field in dataclasses.fields(value)]
        others = [
            item
            for item in (attributes or {}).items()
            if item[0] not in names and not hasattr(getattr(kind, item[0], None), "__get__")
        ]
        return [*(getattr(value, name, None) for name in names), *others]
    return None
