"""The NumPy functions that differ from ours in more than the names of their parameters."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

import pullback as pb
from pullback._core import Array
from pullback._errors import LinAlgError, TraceError


class Unsupported(Exception):
    """The call asks for something that we lack, which the message names."""


def _pad(x: Any, widths: Any, mode: Any = "constant", **options: Any) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise Unsupported(" with this `mode`")
    return pb.pad(x, widths, mode, **options)


def _pinv(a: Any, **cutoff: Any) -> Any:
    return pb.linalg.pinv(a, **(cutoff or {"rtol": 1e-15}))  # NumPy's default.


def _axes_in_memory(x: Array, order: str) -> list[int]:
    """From the slowest to the fastest. A traced array has no order in memory."""
    if x._is_traced:
        raise Unsupported(f' with `order="{order}"`')
    strides = x._strides
    return sorted(range(x.ndim), key=lambda axis: -abs(strides[axis]))


def _is_column_major(x: Array) -> bool:
    """And not row-major too, which is when `order="A"` means "F"."""
    long_axes = [axis for axis in _axes_in_memory(x, "A")[::-1] if x.shape[axis] > 1]
    packed = np.cumprod([1, *x.shape])
    return len(long_axes) > 1 and all(x._strides[axis] == packed[axis] for axis in long_axes)


def _ravel(a: Any, order: Any = "C") -> Any:
    x = pb.asarray(a)
    if order == "K" and x.ndim > 1:
        return pb.ravel(pb.transpose(x, _axes_in_memory(x, order)))
    return pb.ravel(x) if order in ("C", "K") else _reshape(x, -1, order)


def _reshape(a: Any, shape: Any, order: Any = "C", **options: Any) -> Any:
    if order == "C" or (order == "A" and (pb.ndim(a) < 2 or not _is_column_major(pb.asarray(a)))):
        return pb.reshape(a, shape, **options)
    if order != "A":
        raise Unsupported(" with this `order`")
    return pb.reshape(pb.transpose(a), np.atleast_1d(shape)[::-1]).T


def _lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a = pb.asarray(a)
    if isinstance(rcond, int | float) and rcond < 0:  # LAPACK's way to ask for the precision.
        rcond = float(np.finfo(np.result_type(a.dtype, np.float32)).eps) / 2
    fit = pb.linalg.lstsq(a, b, rcond)
    if a.ndim > 2:
        return fit
    # NumPy gives none unless there are more rows than columns, and those are independent.
    residuals, (rows, columns) = pb.atleast_1d(fit.residuals), a.shape
    with contextlib.suppress(TraceError):  # Under `jit`, the rank cannot decide a shape.
        if rows <= columns or fit.rank < columns:
            residuals = residuals[:0]
    return fit._replace(residuals=residuals)


def _cond(x: Any, **order: Any) -> Any:
    try:
        return pb.linalg.cond(x, **order)
    except LinAlgError:
        if pb.asarray(x)._is_traced:
            raise
        raise Unsupported from None  # NumPy gives inf for a singular matrix.


def _from_triangle(a: Any, UPLO: Any = "L") -> Any:
    """NumPy's default stands for the whole matrix, which is then checked for symmetry."""
    if UPLO in ("L", "l"):
        return a
    if UPLO not in ("U", "u") or not pb.asarray(a)._is_traced:
        raise Unsupported(" with this `UPLO`")
    return pb.triu(a) + pb.conj(pb.triu(a, 1)).mT


def _matrix_rank(a: Any, **cutoff: Any) -> Any:
    if pb.ndim(a) < 2:
        return pb.astype(pb.any(pb.not_equal(a, 0)), np.int64)
    return pb.linalg.matrix_rank(a, **cutoff)


def _like(x: Any) -> Any:
    """A NumPy array of the same shape, which takes no memory."""
    return np.broadcast_to(False, pb.shape(x))


ADAPTED: dict[str, Callable[..., Any]] = {
    "cond": _cond,
    "diag_indices_from": lambda arr: np.diag_indices_from(_like(arr)),
    "eigh": lambda a, **side: pb.linalg.eigh(_from_triangle(a, **side)),
    "eigvalsh": lambda a, **side: pb.linalg.eigvalsh(_from_triangle(a, **side)),
    "lstsq": _lstsq,
    "matrix_rank": _matrix_rank,
    "pad": _pad,
    "pinv": _pinv,
    "ravel": _ravel,
    "reshape": _reshape,
    "tril_indices_from": lambda arr, k=0: np.tril_indices_from(_like(arr), k),
    "triu_indices_from": lambda arr, k=0: np.triu_indices_from(_like(arr), k),
}
