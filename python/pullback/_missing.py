"""Reductions that skip NaN, as those of pandas and xarray do, and NumPy's `nanmax` and its kin."""

from typing import Any

import numpy as np

from pullback import _core
from pullback._core import Array

_NEUTRAL = {"cumprod": 1, "cumsum": 0, "max": -np.inf, "min": np.inf, "prod": 1, "sum": 0}
NAMES = (*_NEUTRAL, "mean", "std", "var")


def skipping_nan(name: str, values: Any, axis: Any = None, **options: Any) -> Array:
    """The function `name`, which is one of `NAMES`, of the elements that are not NaN."""
    x, function = _core.asarray(values), getattr(_core, name)
    if x.dtype.kind != "f":
        return function(x, axis=axis, **options)
    is_gap, keepdims = _core.isnan(x), options.get("keepdims", False)
    if name in _NEUTRAL:
        result = function(_core.where(is_gap, _NEUTRAL[name], x), axis=axis, **options)
        if name not in ("max", "min"):
            return result
        return _core.where(_core.all(is_gap, axis, keepdims=keepdims), np.nan, result)
    if name == "mean":
        return _core.nanmean(x, axis, **options)
    squares = _core.where(is_gap, 0, x - _core.nanmean(x, axis, keepdims=True)) ** 2
    freedom = _core.sum(~is_gap, axis, keepdims=keepdims).astype(x.dtype) - options.get("ddof", 0)
    variance = _core.sum(squares, axis, keepdims=keepdims) / _core.where(
        freedom > 0, freedom, np.nan
    )
    return variance if name == "var" else variance**0.5
