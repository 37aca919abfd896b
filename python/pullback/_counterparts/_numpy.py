"""NumPy's functions for which its own dispatch does not serve plain Python."""

from typing import Any

import numpy as np

import pullback as pb
from pullback._core import Array
from pullback._counterparts._registry import (
    Function,
    converts,
    fixed_shape,
    register,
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


def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    return pb.trapezoid(y, x, dx, axis)


register("scipy.integrate", trapezoid=_trapezoid)
# NumPy dispatches `piecewise`, but cannot see a traced value that only a piece holds.
register("numpy", piecewise=pb.piecewise, trapz=_trapezoid)
