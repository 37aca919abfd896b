"""SciPy's `interp1d`."""

import dataclasses
from typing import Any

import numpy as np

import pullback as pb
from pullback._checks import raise_if
from pullback._core import Array
from pullback._counterparts._registry import (
    converts,
    fixed_shape,
    floats,
    holds_traced,
    inexact,
    register_methods,
    require,
    stand_in,
)
from pullback._counterparts._splines import interpolate, make_interp_spline
from pullback.interpolate import BSpline, PPoly
from pullback.interpolate._fields import static

_DEGREES = {"zero": 0, "slinear": 1, "quadratic": 2, "cubic": 3}


def _for_entries(x: Array, rank: int) -> Array:
    """`x`, with axes of size 1 for those of a table's entry, which has `rank` of them."""
    return x[(..., *[None] * rank)] if rank else x


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """What `interp1d` returns.

    Attributes:
        x: The knots, in order.
        y: The values, along `axis`.
        pieces: The function, between the knots and as it would be extrapolated. None is `interp`.
        fill: The entries below and above the knots, or None to extrapolate.
        side: "right" if a break belongs to the piece after it.
        bounds_error: Whether a point beyond the knots raises ValueError.
        axis: Where the axes of the points go.
    """

    x: Array
    y: Array
    pieces: PPoly | BSpline | None
    fill: tuple[Array, Array] | None
    side: str = static("right")
    bounds_error: bool = static(False)
    axis: int = static(0)

    def __call__(self, x: Any) -> Array:
        x, rank = floats(x), self.y.ndim - 1
        if isinstance(self.pieces, PPoly):
            values = self.pieces._engine().at(x, self.side == "left")
        else:
            values = self.pieces(x) if self.pieces else pb.interp(x, self.x, self.y)
        if self.fill is not None:
            is_below, is_above = x < self.x[0], x > self.x[-1]
            if self.bounds_error:
                for is_out, word in ((is_below, "below"), (is_above, "above")):
                    message = f"A value in x_new is {word} the interpolation range."
                    raise_if(pb.any(is_out), ValueError(message))
            else:
                values = pb.where(_for_entries(is_below, rank), self.fill[0], values)
                values = pb.where(_for_entries(is_above, rank), self.fill[1], values)
        return pb.moveaxis(values, list(range(x.ndim)), list(range(self.axis, self.axis + x.ndim)))


def _lines(x: Array, y: Array, side: str) -> PPoly:
    """A knot that repeats makes a jump, and the piece between the two is all but never read."""
    widths, rises = _for_entries(pb.diff(x), y.ndim - 1), pb.diff(y, axis=0)
    is_jump = widths == 0
    slopes = pb.where(is_jump, 0.0, rises / pb.where(is_jump, 1.0, widths))
    starts = pb.where(is_jump, y[1:], y[:-1]) if side == "right" else y[:-1]
    return PPoly(pb.stack([slopes, starts]), x)


def _steps(x: Array, y: Array, changes: Array) -> PPoly:
    return PPoly(y[None], pb.concat([x[:1], changes, x[-1:]]))


def _piecewise(model: Any, x: Array, y: Array) -> tuple[PPoly | None, str]:
    """For the kinds that are no splines, with the side that each break belongs to."""
    kind = model._kind
    if kind == "previous" or (kind == "linear" and x.shape[0] == 1):
        return _steps(x, y, x[1:]), "right"
    if kind == "next":
        return _steps(x, y, x[:-1]), "left"
    if kind != "linear":
        return _steps(x, y, x[:-1] / 2 + x[1:] / 2), "left" if kind == "nearest" else "right"
    # SciPy calls `np.interp` where it can, which takes the other side of a jump.
    side = "right" if model._call.__name__ == "_call_linear_np" else "left"
    if side == "right" and not np.isfinite(model.y).all():  # And keeps a value beside a gap.
        return None, side
    return _lines(x, y, side), side


def _table(model: Any, x: Array, y: Array, fill_value: Any, spline: Any) -> Table:
    """`model` is SciPy's object, which has settled the options. `y` is along its first axis."""
    pieces, side = _piecewise(model, x, y) if spline is None else (spline, "right")
    fill: Any = fill_value if isinstance(fill_value, tuple) and len(fill_value) == 2 else None
    if not isinstance(fill_value, str):
        fill = tuple(
            pb.broadcast_to(each, (1, *y.shape[1:]))[0] for each in fill or [fill_value] * 2
        )
    elif model._kind in ("previous", "next"):
        fill = (floats(np.nan), y[-1]) if model._kind == "previous" else (y[0], floats(np.nan))
    values = pb.moveaxis(y, 0, model.axis)
    return Table(x, values, pieces, fill, side, bool(model.bounds_error), model.axis)


def _call(self: Any, x: Any) -> Array:
    require(self._call.__name__ != "_call_nan_spline", "for a spline through NaN")
    spline, y = None, pb.moveaxis(inexact(self.y), self.axis, 0)
    if self._kind == "spline":  # SciPy has flattened each entry.
        t, c, k = self._spline.tck
        spline = BSpline(t, c.reshape((-1, *y.shape[1:])), k)
    return _table(self, floats(self.x), y, self.fill_value, spline)(x)


register_methods("scipy.interpolate", "interp1d", __call__=_call)


@converts("scipy.interpolate")
def _interp1d(
    x: Any,
    y: Any,
    kind: str | int = "linear",
    axis: int = -1,
    copy: bool = True,
    bounds_error: bool | None = None,
    fill_value: Any = np.nan,
    assume_sorted: bool = False,
) -> Table:
    settings = kind, axis, True, bounds_error, stand_in(fill_value), assume_sorted
    knots = np.cumsum(np.ones(fixed_shape(x))).reshape(pb.shape(x)) if holds_traced(x) else x
    model = interpolate().interp1d(knots, stand_in(y), *settings)
    x, y = floats(x), pb.moveaxis(inexact(y), axis, 0)
    if not assume_sorted:
        order = pb.argsort(x)
        x, y = x[order], y[order]
    degree = _DEGREES.get(kind) if isinstance(kind, str) else kind
    spline: PPoly | BSpline | None = None
    if degree == 0:
        spline = _steps(x, y, x[1:])
    elif degree == 1:
        spline = _lines(x, y, "right")
    elif degree is not None:
        require(degree == 3 or not holds_traced(x), "for `x` with this `kind`")
        spline = make_interp_spline(x if holds_traced(x) else np.asarray(x), y, degree)
    return _table(model, x, y, fill_value, spline)
