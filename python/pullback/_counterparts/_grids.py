"""SciPy's interpolators on a rectangular grid."""

from collections.abc import Sequence
from typing import Any

import pullback as pb
from pullback import _core
from pullback._checks import raise_if
from pullback._core import Array
from pullback._counterparts._cubics import doubles
from pullback._counterparts._registry import (
    converts,
    floats,
    register_methods,
    require,
    require_unset,
)
from pullback.interpolate._grid import SOLVED, RegularGridInterpolator

_MODULE = "scipy.interpolate"


def _require_method(method: str) -> None:
    require(not method.endswith("legacy") and method != "splinef2d", f"with `method={method!r}`")


def _call_grid(self: Any, xi: Any, method: str | None = None, *, nu: Any = None) -> Array:
    method = method or self.method
    if method != self.method or method not in SOLVED:
        ours = _regular_grid(self.grid, self.values, method, self.bounds_error, self.fill_value)
        return ours(xi, nu=nu)
    # SciPy's own coefficients, which its iterative solver leaves inexact.
    fields = list(map(floats, self.grid)), pb.asarray(self._spline.c), method
    ours = object.__new__(RegularGridInterpolator)
    return ours._adopt(*fields, self.bounds_error, self.fill_value)(xi, nu=nu)


@converts(_MODULE, "RegularGridInterpolator")
def _regular_grid(
    points: Sequence[Any],
    values: Any,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = float("nan"),
    **solver: Any,
) -> RegularGridInterpolator:
    require_unset(**solver)
    _require_method(method)
    grid = list(map(doubles, points))
    return RegularGridInterpolator(grid, values, method, bounds_error, fill_value)


@converts(_MODULE)
def _interpn(points: Sequence[Any], values: Any, xi: Any, *args: Any, **kwargs: Any) -> Array:
    return _regular_grid(points, values, *args, **kwargs)(xi)


def _call_bivariate(
    self: Any, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True
) -> Array:
    """Beyond its rectangle, FITPACK takes the nearest point of the edge."""
    *knots, flat = self.tck[:3]
    require(dx < self.degrees[0] and dy < self.degrees[1], "with so high a derivative")
    xs = [floats(x), floats(y)]
    if grid:
        falls = pb.any(pb.diff(xs[0].ravel()) < 0) | pb.any(pb.diff(xs[1].ravel()) < 0)
        raise_if(falls, ValueError("x and y must be strictly increasing when `grid` is True"))
        xs = [xs[0].reshape((-1, 1)), xs[1].reshape((1, -1))]
    each = list(zip(knots, self.degrees, xs, strict=True))
    held = [pb.where(x < t[k], t[k], pb.where(x > t[-k - 1], t[-k - 1], x)) for t, k, x in each]
    table = floats(flat).reshape([len(t) - k - 1 for t, k, _ in each])
    return _core.evaluate_nd_bspline(knots, table, self.degrees, held, (dx, dy))


register_methods(_MODULE, "RegularGridInterpolator", __call__=_call_grid)
register_methods(
    _MODULE,
    "BivariateSpline",
    __call__=_call_bivariate,
    ev=lambda self, xi, yi, dx=0, dy=0: _call_bivariate(self, xi, yi, dx, dy, grid=False),
)
