"""NumPy's ways to make an array, most of which it does not dispatch."""

import functools
from typing import Any

import numpy as np

import pullback as pb
from pullback._convert import DTYPES
from pullback._core import Array
from pullback._counterparts._registry import (
    converts,
    register,
    require,
    require_plain,
)
from pullback._errors import InvalidValueError, located


def _require_layout(order: Any = None, device: Any = None, like: Any = None) -> None:
    """The order in memory is accepted, since `ravel` and `reshape` refuse to depend on it."""
    if order not in (None, *"ACFKacfk") or device not in (None, "cpu"):
        raise located(InvalidValueError, f"`order` is {order!r} and `device` is {device!r}.")
    require(like is None or isinstance(like, Array | np.ndarray), "with this `like`")


def _dtype(dtype: Any) -> Any:
    require(
        dtype is None or np.dtype(dtype).newbyteorder("=") in DTYPES,
        f"with the dtype {np.dtype(dtype)}",
    )
    return dtype


@converts("numpy")
def _array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    subok: bool = False,
    ndmin: int = 0,
    **layout: Any,
) -> Array:
    _require_layout(**layout)
    array = pb.asarray(object, dtype=_dtype(dtype))
    return array[(None,) * (ndmin - array.ndim)] if ndmin > array.ndim else array


@converts("numpy", "asarray", "asanyarray")
def _asarray(a: Any, dtype: Any = None, order: Any = None, **options: Any) -> Array:
    return _array(a, dtype, order=order, **options)


@converts("numpy", "ascontiguousarray", "asfortranarray")
def _ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> Array:
    return _array(a, dtype, ndmin=1, like=like)


@converts("numpy")
def _fromiter(iter: Any, dtype: Any, count: int = -1, *, like: Any = None) -> Array:
    items = _array(iter if isinstance(iter, Array) else list(iter), dtype, like=like)
    require(items.ndim == 1, "whose items are arrays")
    return items if count < 0 else items[np.arange(count)]


@converts("numpy")
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", **layout: Any) -> Array:
    _require_layout(order, **layout)
    return pb.full(shape, pb.asarray(fill_value, dtype=_dtype(dtype)))


def _filled(value: float, shape: Any, dtype: Any = None, order: str = "C", **layout: Any) -> Array:
    return _full(shape, value, dtype, order, **layout)


@converts("numpy")
def _arange(
    start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, **layout: Any
) -> Array:
    _require_layout(**layout)
    step = 1 if step is None else step
    return pb.arange(0 if start is None else start, stop, step, _dtype(dtype))


@converts("numpy")
def _linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    _require_layout(device=device)
    points = pb.moveaxis(pb.linspace(start, stop, num, endpoint, dtype=_dtype(dtype)), 0, axis)
    if not retstep:
        return points
    intervals = num - 1 if endpoint else num
    return points, pb.subtract(stop, start) / pb.where(intervals > 0, intervals, np.nan)


@converts("numpy")
def _eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: str = "C", **layout: Any
) -> Array:
    _require_layout(order, **layout)
    require_plain(k=k)
    return pb.eye(N, M, k, _dtype(dtype))


@converts("numpy")
def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, *, like: Any = None) -> Array:
    _require_layout(like=like)
    return pb.tri(N, M, k, _dtype(dtype))


def _cast(dtype: str, value: Any, /) -> Array:
    return pb.asarray(value, dtype=_dtype(dtype))


_SCALAR_TYPES = """
bool complex64 complex128 float16 float32 float64 int8 int16 int32 int64 longdouble uint8 uint32
uint64
"""
register("numpy", **{name: functools.partial(_cast, name) for name in _SCALAR_TYPES.split()})
register(
    "numpy",
    broadcast_shapes=pb.broadcast_shapes,
    diag_indices=pb.diag_indices,
    empty=functools.partial(_filled, 0.0),
    identity=lambda n, dtype=None, *, like=None: _eye(n, dtype=dtype, like=like),
    indices=pb.indices,
    ones=functools.partial(_filled, 1.0),
    tril_indices=pb.tril_indices,
    triu_indices=pb.triu_indices,
    zeros=functools.partial(_filled, 0.0),
)
