"""`np.r_[...]` and `np.c_[...]`."""

from typing import Any

import numpy as np

import pullback as pb
from pullback._counterparts._registry import named, require

_WEAK = (int, float, complex)


def _expanded(item: Any) -> Any:
    """A slice is a range, or with an imaginary step that many points, both ends included."""
    if not isinstance(item, slice):
        return item
    start = 0 if item.start is None else item.start
    if isinstance(item.step, complex):
        return pb.linspace(start, item.stop, int(abs(item.step)))
    return pb.arange(start, item.stop, 1 if item.step is None else item.step)


def _joined(is_columns: bool, items: tuple[Any, ...]) -> Any:
    require(not any(isinstance(item, str) for item in items), "with a string as a directive")
    parts = [_expanded(item) for item in items]
    dtype = pb.result_type(*(x if type(x) in _WEAK else pb.asarray(x) for x in parts))
    parts = [pb.atleast_1d(pb.asarray(part, dtype=dtype)) for part in parts]
    if is_columns:
        return pb.concat([part[:, None] if part.ndim == 1 else part for part in parts], -1)
    return pb.concat(parts)


def subscript(obj: Any, key: Any) -> Any:
    """`obj[key]`, where `obj` may be `np.r_` or `np.c_` and `key` holds traced values."""
    if obj is not np.r_ and obj is not np.c_:
        return obj[key]
    join = named("numpy.c_" if obj is np.c_ else "numpy.r_", _joined)
    return join(obj is np.c_, key if isinstance(key, tuple) else (key,))
