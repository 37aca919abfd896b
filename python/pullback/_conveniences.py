"""NumPy's conveniences: other names, and other ways to call the engine's functions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pullback import _core
from pullback._core import Array
from pullback._errors import IndexError, InvalidValueError, located
from pullback._options import to_integer
from pullback._typing import ArrayLike, AxesLike, SizeLike

__all__ = [
    "amax",
    "amin",
    "array",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block",
    "concatenate",
    "copy",
    "fliplr",
    "flipud",
    "gradient",
    "identity",
    "iscomplexobj",
    "isrealobj",
    "isscalar",
    "logspace",
    "ndim",
    "shape",
    "size",
    "unstack",
]

amax = _core.max
amin = _core.min
array = _core.asarray
concatenate = _core.concat


def copy(x: ArrayLike) -> Array:
    """`x` as an array. An array never changes, so it is its own copy."""
    return _core.asarray(x)


def shape(x: ArrayLike) -> tuple[Any, ...]:
    """The size of each axis."""
    return _core.asarray(x).shape


def ndim(x: ArrayLike) -> int:
    """The number of axes."""
    return _core.asarray(x).ndim


def size(x: ArrayLike, axis: int | None = None) -> Any:
    """The number of elements, or the size of `axis`. Raises IndexError if there is no such axis."""
    array = _core.asarray(x)
    if axis is None:
        return array.size
    if not -array.ndim <= to_integer("size", "axis", axis) < array.ndim:
        raise located(IndexError, f"size: `axis` is {axis}, but the shape is {array.shape}.")
    return array.shape[axis]


def isscalar(element: object) -> bool:
    """NumPy's answer, but an `Array` with no axes is a scalar: a traced number is one of those."""
    return element.ndim == 0 if isinstance(element, Array) else bool(np.isscalar(element))


def iscomplexobj(x: ArrayLike) -> bool:
    """Whether the dtype is complex, whatever the values."""
    dtype = getattr(x, "dtype", None)
    return (dtype if isinstance(dtype, np.dtype) else _core.asarray(x).dtype).kind == "c"


def isrealobj(x: ArrayLike) -> bool:
    """Whether the dtype is not complex, whatever the values."""
    return not iscomplexobj(x)


def identity(n: SizeLike, dtype: DTypeLike | None = None) -> Array:
    """The identity matrix with `n` rows.

    `dtype` is float64 by default. Raises ShapeError if `n` is negative.
    """
    return _core.eye(n, dtype=dtype)


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SizeLike = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
) -> Array:
    """`base` to the powers `linspace(start, stop, num, endpoint)`."""
    return _core.pow(base, _core.linspace(start, stop, num, endpoint))


def flipud(x: ArrayLike) -> Array:
    """`flip` along the first axis.

    Raises ShapeError if `x` is a scalar.
    """
    return _core.flip(x, 0)


def fliplr(x: ArrayLike) -> Array:
    """`flip` along the second axis.

    Raises ShapeError if `x` has fewer than two axes.
    """
    return _core.flip(x, 1)


def _one_or_all(function: Callable[[Any], Array], arguments: Sequence[Any]) -> Any:
    results = tuple(map(function, arguments))
    return results[0] if len(results) == 1 else results


def atleast_1d(*arrays: ArrayLike) -> Any:
    """The array, with an axis of size 1 if it is a scalar. Several give a tuple."""
    return _one_or_all(_core.atleast_1d, arrays)


def atleast_2d(*arrays: ArrayLike) -> Any:
    """The array, with axes of size 1 in front until it has two. Several give a tuple."""
    return _one_or_all(_core.atleast_2d, arrays)


def atleast_3d(*arrays: ArrayLike) -> Any:
    """`atleast_2d`, with a last axis of size 1 unless it has three. Several give a tuple."""
    return _one_or_all(_core.atleast_3d, arrays)


def _depth_and_rank(blocks: Any) -> tuple[int, int]:
    if not isinstance(blocks, list):
        return 0, ndim(blocks)
    found = [_depth_and_rank(part) for part in blocks]
    if len({depth for depth, _ in found}) != 1:
        raise located(InvalidValueError, "block: the lists must be filled, and nested evenly.")
    return found[0][0] + 1, max(rank for _, rank in found)


def _joined(blocks: Any, depth: int, rank: int) -> Array:
    if depth == 0:
        return _core.asarray(blocks)[(None,) * (rank - ndim(blocks))]
    return _core.concat([_joined(part, depth - 1, rank) for part in blocks], -depth)


def block(arrays: Any) -> Array:
    """An array from nested lists of blocks: the innermost lists join along the last axis.

    Raises ShapeError if the blocks do not fit, and ValueError for empty or unevenly nested lists.
    """
    depth, rank = _depth_and_rank(arrays)
    return _joined(arrays, depth, max(depth, rank))


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices along `axis`. Raises TraceError if `jit` has left its size open."""
    return tuple(_core.unstack(x, axis))


def gradient(
    y: ArrayLike, *places: ArrayLike, axis: AxesLike | None = None, edge_order: int = 1
) -> Any:
    """Finite differences of samples, as in NumPy. For the derivative of a function, see `grad`.

    Args:
        y: The samples.
        places: For each axis, the spacing or a vector of coordinates; or one spacing for all.
        axis: The axes to take differences along, by default all. Several give a tuple.
        edge_order: The order of accuracy at the two ends, 1 or 2. Inside it is 2.

    Raises:
        ValueError: An axis has too few samples, or the places do not fit the axes.
    """
    y = _core.asarray(y)
    axes: list[int] = list(range(y.ndim)) if axis is None else _core.ravel(axis).tolist()
    if len(places) <= 1 and all(ndim(x) == 0 for x in places):
        places = (places or (1.0,)) * len(axes)
    if len(places) != len(axes):
        message = f"gradient: {len(places)} spacings do not fit {len(axes)} axes."
        raise located(InvalidValueError, message)
    return _one_or_all(
        lambda k: _core.gradient(y, places[k], axes[k], edge_order), range(len(axes))
    )
