"""Between the values that converted code holds and those that a library takes and returns."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pullback import _convert, _core, _labels, _tree
from pullback._core import Array
from pullback._traceable.buffer import Buffer
from pullback._traceable.selection import Selection
from pullback._traceable.standins import Gap, StandIn
from pullback._traceable.state import Run, current
from pullback._traceable.storage import Storage
from pullback.sparse import Matrix

_NUMPYS = {np.dtype(code).type for code in "?fdFD" + np.typecodes["AllInteger"]}
PLAIN_NUMBERS = frozenset({bool, complex, float, int, *_NUMPYS})
ATOMS = PLAIN_NUMBERS | {str, type(None), range}
ARRAYS = (Array, Buffer, Selection, np.ndarray)


def names(text: str) -> frozenset[str]:
    """Those between its spaces."""
    return frozenset(text.split())


def is_number(value: Any) -> bool:
    """Whether it is a scalar, plain or traced."""
    if type(value) is np.ndarray:
        return value.ndim == 0 and value.dtype in _convert.DTYPES
    return type(value) in PLAIN_NUMBERS or (type(value) is Array and value.ndim == 0)


def is_array(value: Any) -> bool:
    """Whether it is an array of our dtypes. One of ours with no axes stands for a scalar."""
    if type(value) is np.ndarray:
        return value.dtype in _convert.DTYPES
    return type(value) is Buffer or (type(value) is Array and value.ndim > 0)


def is_weak(value: Any) -> bool:
    """Whether it is a Python number, or stands for one."""
    if type(value) is Array:
        return _core.is_weak(value)
    return type(value) in (bool, int, float, complex)


def as_python(value: Array) -> Array:
    """A traced scalar that promotes as a Python number does."""
    return _core.with_weak(value, True)


def remade(container: Any, items: list[Any]) -> Any:
    """A list, a tuple or a named tuple like `container`."""
    return type(container)(*items) if hasattr(container, "_fields") else type(container)(items)


def is_sequence(value: Any) -> bool:
    """Whether `remade` can copy it."""
    return type(value) in (list, tuple) or (isinstance(value, tuple) and hasattr(value, "_fields"))


def has_gaps(items: Any) -> bool:
    """Whether a list's length depends on traced conditions."""
    run = current()
    if id(items) in run.collectors:
        run.prefer_unrolled()
    return run.has_gaps and Gap in set(map(type, items))


def require_no_gaps(items: Any) -> None:
    """Raises if it does."""
    if has_gaps(items):
        next(item for item in items if type(item) is Gap).refuse()


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `function` applied inside its sequences and dicts, or itself if none changes."""
    if type(value) in ATOMS:
        return value
    if type(value) is slice:
        return slice(*mapped(function, (value.start, value.stop, value.step)))
    if not (is_sequence(value) or type(value) is dict):
        return function(value)
    old = value.values() if type(value) is dict else value
    if ATOMS.issuperset(map(type, old)):
        return value
    new = [mapped(function, item) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    return dict(zip(value, new, strict=True)) if type(value) is dict else remade(value, new)


def leaves(value: Any) -> Iterator[Any]:
    """What `mapped` visits."""
    found: list[Any] = []

    def note(leaf: Any) -> Any:
        found.append(leaf)
        return leaf

    mapped(note, value)
    return iter(found)


def _numbers_of_leaf(value: Any) -> Any:
    if type(value) in (np.ndarray, Array):
        outside = current().outside
        value = outside.shadow(value) if outside.has_shadows else value
        if outside.is_model and type(value) is np.ndarray:
            outside.note_plain_read(value)
    if isinstance(value, StandIn):
        value.refuse()
    return value.held() if type(value) in (Buffer, Selection) else value


def numbers(value: Any) -> Any:
    """`value` as a library takes it, with NumPy's arrays or ours in place of buffers."""
    return mapped(_numbers_of_leaf, value)


def has_traced(value: Any) -> bool:
    """Whether one of our arrays is among those numbers."""
    return any(isinstance(leaf, Array | Matrix) for leaf in leaves(value))


def operand(value: Any) -> Any:
    """`numbers`, with one array for a list that has traced items."""
    value = numbers(value)
    return _core.asarray(value) if type(value) in (list, tuple) and has_traced(value) else value


def fresh(value: Any) -> Any:
    """A result that nothing else holds, as converted code holds it."""
    if type(value) is Array:
        current().results += value._is_traced
        if not (value._is_traced or _labels.by_address):
            value = value.item() if _core.is_weak(value) else np.array(value)[()]
        elif id(value) in _labels.by_address:
            return value
    return Buffer(Storage(value)) if type(value) is not Buffer and is_array(value) else value


def is_fresh_array(value: Any, others: list[Any]) -> bool:
    """Whether a library's result is none of its arguments, nor a view of one."""
    shares = (type(x) is np.ndarray and np.may_share_memory(value, x) for x in others)
    return type(value) is Array or (value.flags.writeable and not any(shares))


def masked(run: Run, compute: Callable[[], Any]) -> Any:
    """`compute()`, which raises nothing and does no costly work where this code does not run."""
    active = run.active
    if isinstance(active, bool):
        return compute()
    results: list[Any] = []

    def arrays() -> list[Array]:
        results.append(compute())
        results.extend(_tree.flatten(results[0]))
        return [leaf for leaf in results[1] if type(leaf) is Array]

    outputs = iter(_core.call_when(active, arrays))
    result, found, structure = results
    if not any(type(leaf) is Array for leaf in found):
        return result
    return structure.unflatten([next(outputs) if type(leaf) is Array else leaf for leaf in found])


def stand_in(value: Any) -> Any:
    """A plain value of the type that `value` would have in Python."""
    if type(value) in (Buffer, Selection) or (type(value) is Array and value.ndim > 0):
        return np.empty(tuple(itertools.repeat(0, value.ndim)), value.dtype)
    if type(value) is Array:
        zero = value.dtype.type(0)
        return zero.item() if _core.is_weak(value) else zero
    return value
