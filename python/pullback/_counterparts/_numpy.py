"""NumPy's functions that we lack, and that are a few lines over those we have."""

from typing import Any

import numpy as np

import pullback as pb
from pullback._core import Array
from pullback._counterparts._registry import (
    Function,
    converts,
    fixed_shape,
    register,
    require,
)


@converts("numpy")
def _apply_along_axis(func1d: Function, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Array:
    """One call for each line, unlike ours: plain Python may count its calls, or keep a total."""
    lines = pb.moveaxis(arr, axis, -1)
    outer = fixed_shape(pb.sum(lines, -1))
    results = [pb.asarray(func1d(lines[place], *args, **kwargs)) for place in np.ndindex(outer)]
    stacked = pb.stack(results).astype(results[0].dtype)
    numbers = np.expand_dims(np.arange(len(results)).reshape(outer), axis)
    return pb.apply_along_axis(lambda number: stacked[number[0]], axis, numbers)


@converts("numpy")
def _vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:
    x = pb.asarray(x)
    require(x.ndim == 1, "that are not a vector")
    count = fixed_shape(x)[0] if N is None else N
    powers = pb.stack([x**n for n in range(count)], -1)
    return powers if increasing else powers[:, ::-1]


def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    return pb.trapezoid(y, x, dx, axis)


register("scipy.integrate", trapezoid=_trapezoid)
# NumPy dispatches `piecewise`, but cannot see a traced value that only a piece holds.
register("numpy", piecewise=pb.piecewise, trapz=_trapezoid)
