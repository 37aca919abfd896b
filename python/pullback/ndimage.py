"""Smoothing and interpolation of images of any rank, with the signatures of `scipy.ndimage`.

`mode` says what lies beyond the edges: "reflect", "constant", "nearest", "mirror", "wrap",
"grid-constant", "grid-mirror" or "grid-wrap". Arrays never change, so `output` may only be a dtype.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import pullback as pb
from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._options import flag, to_integer, to_number
from pullback._typing import ArrayLike, AxesLike, SizeLike

__all__ = ["gaussian_filter", "gaussian_filter1d", "map_coordinates", "spline_filter"]


def _with_dtype(name: str, input: ArrayLike, output: DTypeLike | None) -> tuple[Array, Any]:
    """The image, in a dtype that holds the result too, and the result's."""
    x = pb.asarray(input)
    if isinstance(output, np.ndarray | Array):
        message = f"{name}: `output` may be a dtype, but no array is written to. Use the result."
        raise located(InvalidTypeError, message)
    try:
        dtype = x.dtype if output is None else np.dtype(output)
    except (TypeError, ValueError):
        message = f"{name}: `output` must be a dtype, but is {output!r:.60}."
        raise located(InvalidTypeError, message) from None
    if dtype != x.dtype and dtype.kind not in "fc":
        raise located(InvalidTypeError, f"{name}: `output` must be floating, but is {dtype}.")
    if x.dtype.kind == "c":
        dtype = np.result_type(dtype, np.complex64)
    return pb.astype(x, np.result_type(x.dtype, dtype), copy=False), dtype


def _order(name: str, given: Any) -> int:
    if abs(order := to_integer(name, "order", given)) >= 2**31:
        raise located(InvalidValueError, f"{name}: `order` is {order}, which is out of range.")
    return order


def gaussian_filter1d(
    input: ArrayLike,
    sigma: ArrayLike,
    axis: int = -1,
    order: int = 0,
    output: DTypeLike | None = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    truncate: float = 4.0,
    *,
    radius: SizeLike | None = None,
) -> Array:
    """`gaussian_filter` along one axis. Raises ValueError unless `sigma` is positive."""
    x, dtype = _with_dtype("gaussian_filter1d", input, output)
    truncate = to_number("gaussian_filter1d", "truncate", truncate)
    settings = (_order("gaussian_filter1d", order), mode, cval, truncate, radius)
    return pb.astype(_core.ndimage_gaussian_filter1d(x, sigma, axis, settings), dtype, copy=False)


def gaussian_filter(
    input: ArrayLike,
    sigma: ArrayLike,
    order: int | Sequence[int] = 0,
    output: DTypeLike | None = None,
    mode: str | Sequence[str] = "reflect",
    cval: ArrayLike = 0.0,
    truncate: float = 4.0,
    *,
    radius: SizeLike | Sequence[SizeLike | None] | None = None,
    axes: AxesLike | None = None,
) -> Array:
    """The convolution with a Gaussian, or with its derivative of `order`, along `axes` or all.

    It is differentiable in `input`, `sigma` and `cval`. `sigma`, `order`, `mode` and `radius` are
    one for all those axes or one for each. An axis whose sigma is not positive is left as it is.

    The kernel reaches `radius` samples to each side, by default int(truncate * sigma + 0.5). So the
    result jumps a little where that does. Give `radius` to fit sigma, or to `vmap` over it.

    Raises:
        TypeError: The image is of integers, and `output` is no floating dtype.
        ValueError: A sigma is not finite, a radius is negative, or an order is not from 0 to 1000.
    """
    x, dtype = _with_dtype("gaussian_filter", input, output)
    count = x.ndim if axes is None else pb.size(axes)
    truncate = to_number("gaussian_filter", "truncate", truncate)

    def for_each_axis(name: str, given: Any) -> list[Any]:
        is_many = isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0
        if is_many and len(given) != count:
            message = f"gaussian_filter: `{name}` has {len(given)} entries, for {count} axes."
            raise located(InvalidValueError, message)
        return list(given) if is_many else [given] * count

    columns = map(for_each_axis, ("order", "mode", "radius"), (order, mode, radius))
    settings = [
        (_order("gaussian_filter", k), how, cval, truncate, reach)
        for k, how, reach in zip(*columns, strict=True)
    ]
    return pb.astype(_core.ndimage_gaussian_filter(x, sigma, settings, axes), dtype, copy=False)


def spline_filter(
    input: ArrayLike, order: int = 3, output: DTypeLike = np.float64, mode: str = "mirror"
) -> Array:
    """The interpolating spline's coefficients, for `map_coordinates(prefilter=False)`."""
    x, dtype = _with_dtype("spline_filter", input, output)
    if dtype.kind not in "fc":
        raise located(
            InvalidTypeError, f"spline_filter: `output` must be floating, but is {dtype}."
        )
    return pb.astype(_core.ndimage_spline_filter(x, order, mode), dtype, copy=False)


def map_coordinates(
    input: ArrayLike,
    coordinates: ArrayLike,
    output: DTypeLike | None = None,
    order: int = 3,
    mode: str = "constant",
    cval: ArrayLike = 0.0,
    prefilter: bool = True,
) -> Array:
    """The spline through the samples, at the points whose index along axis i is coordinates[i].

    `order` is from 0 to 5. It is differentiable in `input`, `coordinates` and `cval`. The result
    has the dtype `output`, or else the image's. A point that is not finite gives `cval` in the mode
    "constant", and otherwise NaN.

    Raises:
        TypeError: The image is of integers, `order` is not 0, and `output` is no floating dtype.
        ValueError: The image is empty, or `coordinates` has not one row for each of its axes.
    """
    x, dtype = _with_dtype("map_coordinates", input, output)
    prefilter = flag("map_coordinates", "prefilter", prefilter)
    values = _core.ndimage_map_coordinates(x, coordinates, order, mode, cval, prefilter)
    return pb.astype(values, dtype, copy=False)
