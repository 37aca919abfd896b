"""Arrays of indices, and edits and cuts at given places."""

from typing import Any

from numpy.typing import DTypeLike

from pullback import _core
from pullback._conveniences import size
from pullback._core import (
    Array,
    diag_indices,
    ix_,
    ravel_multi_index,
    tri,
    tril_indices,
    triu_indices,
    unravel_index,
)
from pullback._errors import ShapeError, located
from pullback._options import flag
from pullback._typing import ArrayLike, ShapeLike

__all__ = [
    "delete",
    "diag_indices",
    "dsplit",
    "hsplit",
    "indices",
    "insert",
    "ix_",
    "ravel_multi_index",
    "tri",
    "tril_indices",
    "triu_indices",
    "unravel_index",
    "vsplit",
]


def indices(dimensions: ShapeLike, dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """The indices of a grid: `out[k, i0, i1, ...]` is `ik`.

    With `sparse` it is a tuple of arrays that broadcast to those. Raises ValueError for a negative
    size.
    """
    if not flag("indices", "sparse", sparse):
        return _core.astype(_core.indices(dimensions), dtype)
    vectors = map(_core.arange, _core.broadcast_shapes(dimensions))
    return tuple(_core.astype(part, dtype) for part in _core.ix_(*vectors))


def _listed(obj: Any, arr: ArrayLike, axis: int | None) -> Any:
    """The places that a slice stands for."""
    return _core.arange(size(arr, axis))[obj] if isinstance(obj, slice) else obj


def insert(
    arr: ArrayLike, obj: ArrayLike | slice, values: ArrayLike, axis: int | None = None
) -> Array:
    """The array with `values`, in its dtype, put in before the places `obj`.

    Args:
        arr: It is flattened if there is no `axis`.
        obj: An integer, a vector of them, a slice or a mask. It may be traced.
        values: One slice for each place. A single place takes any number, which for an integer
            `obj` run along their first axis.
        axis: The axis that grows.

    Raises:
        IndexError: A place is out of range.
        ShapeError: The values do not broadcast to the slices.
    """
    return _core.insert(arr, _listed(obj, arr, axis), values, axis)


def delete(arr: ArrayLike, obj: ArrayLike | slice, axis: int | None = None) -> Array:
    """The array without its slices at `obj` along `axis`, or without those flattened elements.

    `obj` is an integer, integers that may repeat, a slice or a mask. With several traced places,
    the size of the result depends on the data. Raises IndexError for a place out of range.
    """
    return _core.delete(arr, _listed(obj, arr, axis), axis)


def _with_axes(caller: str, ary: ArrayLike, least: int) -> Array:
    array = _core.asarray(ary)
    if array.ndim < least:
        message = f"{caller}: `ary` needs {least} or more axes, but has shape {array.shape}."
        raise located(ShapeError, message)
    return array


def hsplit(ary: ArrayLike, indices_or_sections: ShapeLike) -> list[Array]:
    """`split` along the second axis, or the only one. Raises ShapeError for a scalar."""
    array = _with_axes("hsplit", ary, 1)
    return _core.split(array, indices_or_sections, min(array.ndim - 1, 1))


def vsplit(ary: ArrayLike, indices_or_sections: ShapeLike) -> list[Array]:
    """`split` along the first axis. Raises ShapeError for fewer than two axes."""
    return _core.split(_with_axes("vsplit", ary, 2), indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: ShapeLike) -> list[Array]:
    """`split` along the third axis. Raises ShapeError for fewer than three axes."""
    return _core.split(_with_axes("dsplit", ary, 3), indices_or_sections, 2)
