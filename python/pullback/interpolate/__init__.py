"""Interpolators, with the signatures of `scipy.interpolate`.

Each is a tree of its arrays, so transformations take and return it. Its results are differentiable
in the data, the knots and the query.
"""

from pullback.interpolate._bspline import BSpline
from pullback.interpolate._cubics import (
    Akima1DInterpolator,
    CubicHermiteSpline,
    CubicSpline,
    PchipInterpolator,
)
from pullback.interpolate._grid import RegularGridInterpolator
from pullback.interpolate._ppoly import PPoly

__all__ = [
    "Akima1DInterpolator",
    "BSpline",
    "CubicHermiteSpline",
    "CubicSpline",
    "PPoly",
    "PchipInterpolator",
    "RegularGridInterpolator",
]
