"""Interpolation on a rectangular grid."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, Self

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidValueError, ShapeError, TraceError, located
from pullback._options import choose, flag
from pullback._typing import ArrayLike
from pullback.interpolate._fields import fill, static

_CALLER = "RegularGridInterpolator"
_NAMES = ("linear", "nearest", "slinear", "cubic", "quintic", "pchip")  # In the engine's order.
_METHODS = {name: number for number, name in enumerate(_NAMES)}
SOLVED = ("cubic", "quintic")  # Those whose table is not the values.


def _coordinates(xi: Any, count: int) -> list[Any]:
    """From a tuple with an array for each dimension, or an array with the dimensions last."""
    if isinstance(xi, tuple) and len(xi) != 1:
        return list(xi)
    points = _core.asarray(xi[0] if isinstance(xi, tuple) else xi)
    if points.ndim == 1:
        points = points.reshape((-1, count))
    if points.ndim == 0 and count != 1:
        raise located(ShapeError, f"{_CALLER}: a scalar is no point in {count} dimensions.")
    return _core.unstack(points, -1) if points.ndim else [points]


@dataclasses.dataclass(frozen=True, eq=False, init=False)
class RegularGridInterpolator:
    """A function of several variables, from its values at the nodes of a rectangular grid.

    It is a tree whose leaves are `grid`, `table` and a `fill_value` other than NaN. A query reads
    only the nodes around it. With few queries, a gradient in the table is sparse by rows.

    Args:
        points: For each dimension a vector, which strictly increases or decreases.
        values: For each node a real or complex value, or an array of them.
        method: "linear", "nearest", "slinear", "cubic", "quintic" or "pchip".
        bounds_error: Whether a query outside the grid raises ValueError.
        fill_value: Otherwise the value there. None extrapolates.
        solver: Not supported. A spline's equations are solved directly.
        solver_args: Likewise.

    Attributes:
        grid: The points, increasing.
        table: The values, or for "cubic" and "quintic" the spline's coefficients.
    """

    grid: tuple[Array, ...]
    table: Array
    _fill: Array | None
    method: str = static("linear")
    bounds_error: bool = static(True)
    _extrapolates: bool = static(False)

    def __init__(
        self,
        points: Sequence[ArrayLike],
        values: ArrayLike,
        method: str = "linear",
        bounds_error: bool = True,
        fill_value: ArrayLike | None = math.nan,
        *,
        solver: None = None,
        solver_args: None = None,
    ) -> None:
        is_default = solver_args is None or (isinstance(solver_args, dict) and not solver_args)
        if solver is not None or not is_default:
            message = f"{_CALLER}: a spline's equations are solved directly, with no `solver`"
            raise located(InvalidValueError, f"{message} or `solver_args`.")
        number = choose(_CALLER, "method", method, _METHODS)
        *grid, table = _core.make_grid(points, values, 0 if method in SOLVED else number)
        if method in SOLVED:
            fill(self, _samples=table)
            table = _core.make_grid(grid, table, number)[-1]
        self._adopt(grid, table, method, bounds_error, fill_value)

    def _adopt(
        self, grid: Sequence[Array], table: Array, method: str, bounds_error: bool, value: Any
    ) -> Self:
        is_leaf = not (value is None or (isinstance(value, float) and math.isnan(value)))
        leaf = _core.asarray(value) * 1.0 if is_leaf else None
        if leaf is not None and leaf.dtype.kind == "c" and table.dtype.kind != "c":
            message = f"{_CALLER}: a complex `fill_value` needs complex values."
            raise located(InvalidValueError, message)
        fill(self, grid=tuple(grid), table=table, _fill=leaf, method=method)
        bounds_error = flag(_CALLER, "bounds_error", bounds_error)
        return fill(self, bounds_error=bounds_error, _extrapolates=value is None)

    @functools.cached_property
    def _samples(self) -> Array:
        """The constructor sets this, and a copy with other leaves does not inherit it."""
        message = (
            f"{_CALLER}: the leaf of a {self.method} one is `table`, the spline's coefficients."
        )
        raise located(TraceError, f"{message} To transform it in its values, build it inside.")

    @property
    def values(self) -> Array:
        """Those at the nodes of `grid`."""
        return self._samples if self.method in SOLVED else self.table

    @property
    def fill_value(self) -> Array | float | None:
        """The value outside the grid, or None if it extrapolates."""
        return None if self._extrapolates else math.nan if self._fill is None else self._fill

    def __call__(
        self, xi: Any, method: str | None = None, *, nu: Sequence[int] | None = None
    ) -> Array:
        """The values at `xi`: an array with the dimensions last, or a tuple of an array for each.

        With a spline's `method`, `nu` may give the order of a derivative in each dimension.
        """
        number = _METHODS[self.method]
        if method is not None and choose(_CALLER, "method", method, _METHODS) != number:
            settings = self.bounds_error, self.fill_value
            return RegularGridInterpolator(self.grid, self.values, method, *settings)(xi, nu=nu)
        outside = [] if self.fill_value is None else [self.fill_value]
        orders = [] if nu is None else _core.ravel(nu).tolist()
        points = _coordinates(xi, len(self.grid))
        return _core.evaluate_grid(
            self.grid, self.table, number, self.bounds_error, outside, points, orders
        )
