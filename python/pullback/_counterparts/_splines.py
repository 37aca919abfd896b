"""SciPy's `make_interp_spline`, and FITPACK's splines in one variable."""

import sys
from typing import Any

import numpy as np

import pullback as pb
from pullback import _core
from pullback._checks import raise_if
from pullback._core import Array
from pullback._counterparts._cubics import doubles, of_bspline
from pullback._counterparts._registry import (
    converts,
    floats,
    holds_traced,
    register_methods,
    require,
    require_plain,
    stand_in,
)
from pullback._errors import InvalidValueError, located
from pullback.interpolate import BSpline, CubicSpline, PPoly

_MODULE = "scipy.interpolate"
_EXTENSIONS = {"extrapolate": 0, "zeros": 1, "raise": 2, "const": 3}
_NAMED_ENDS = {"clamped": [(1, 0.0)], "natural": [(2, 0.0)], "not-a-knot": []}


def interpolate() -> Any:
    """`scipy.interpolate`, which the caller has imported, or we would not be called."""
    return sys.modules[_MODULE]


def _derivatives_at(point: float, condition: Any) -> list[tuple[float, int, Any]]:
    pairs = _NAMED_ENDS[condition] if isinstance(condition, str) else condition or []
    return [(point, order, value) for order, value in pairs]


@converts(_MODULE)
def make_interp_spline(
    x: Any,
    y: Any,
    k: int = 3,
    t: Any = None,
    bc_type: Any = None,
    axis: int = 0,
    check_finite: bool = True,
) -> BSpline | PPoly:
    """SciPy's function of this name. Traced points `x` need the default cubic."""
    require_plain(t=t)
    is_periodic = isinstance(bc_type, str) and bc_type == "periodic"
    if is_periodic or holds_traced(x):
        is_cubic = k == 3 and t is None and (is_periodic or (bc_type is None and pb.size(x) > 3))
        require(is_cubic, "with a traced `x` or a periodic `bc_type`, except for the default cubic")
        return CubicSpline(floats(x), y, axis, bc_type or "not-a-knot")
    model = interpolate().make_interp_spline(x, stand_in(y), k, t, stand_in(bc_type), axis)
    y = pb.moveaxis(doubles(pb.asarray(y)), axis, 0)
    if check_finite:
        raise_if(~pb.all(pb.isfinite(y)), ValueError("Array must not contain infs or nans."))
    if k > 1 or (k == 1 and t is not None):
        left, right = (bc_type, bc_type) if bc_type is None or isinstance(bc_type, str) else bc_type
        x = np.asarray(x, float)
        ends = _derivatives_at(x[0], left) + _derivatives_at(x[-1], right)
        places = np.r_[x, [point for point, _, _ in ends]]
        orders = [0] * len(x) + [order for _, order, _ in ends]
        y = pb.concat([y, *(pb.broadcast_to(value, (1, *y.shape[1:])) for *_, value in ends)])
        y = _core.collocate(model.t, k, places, orders, y)
    return BSpline(model.t, pb.moveaxis(y, 0, axis), k, model.extrapolate, axis)


@converts(_MODULE)
def _splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    if isinstance(tck, interpolate().BSpline):
        require(ext == 0 and tck.c.ndim == 1, "for a `BSpline` with `ext`, or of several values")
        return of_bspline(tck)(x, der, True)
    t, c, k = tck
    if pb.ndim(c[0]) > 0:  # A curve, with coefficients for each coordinate.
        return [_splev(x, (t, each, k), der, ext) for each in c]
    if not 0 <= der <= k or ext not in range(4):
        raise located(
            InvalidValueError, f"splev: `der` is {der} and `ext` is {ext}, at degree {k}."
        )
    require(ext != 3 or der == 0, "for a derivative with `ext=3`")
    x, spline = floats(x), BSpline(floats(t), c, k)
    first, last = spline.t[k], spline.t[-k - 1]
    if ext == 2:
        raise_if(pb.any((x < first) | (x > last)), ValueError("Found x value not in the domain"))
    values = spline(pb.clip(x, first, last) if ext == 3 else x, der)
    return pb.where((x < first) | (x > last), 0.0, values) if ext == 1 else values


@converts(_MODULE)
def _splint(a: Any, b: Any, tck: Any, full_output: int = 0) -> Array:
    require(not full_output, "with `full_output`")
    spline = of_bspline(tck) if isinstance(tck, interpolate().BSpline) else BSpline(*tck)
    return spline.integrate(a, b, False)


def _call_univariate(self: Any, x: Any, nu: int = 0, ext: Any = None) -> Array:
    return _splev(x, self._eval_args, nu, self.ext if ext is None else _EXTENSIONS.get(ext, ext))


register_methods(
    _MODULE,
    "UnivariateSpline",
    __call__=_call_univariate,
    integral=lambda self, a, b: _splint(a, b, self._eval_args),
)
