"""The cubic interpolators. Each chooses a slope at every knot."""

import dataclasses
from typing import Any, Literal

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._flat import is_pair
from pullback._options import choose
from pullback._typing import ArrayLike
from pullback.interpolate._fields import EXTRAPOLATIONS, Extrapolate, extrapolation, fill, static
from pullback.interpolate._ppoly import PPoly

# The engine's kind of condition, and its value.
_ENDS = {"not-a-knot": (0, 0.0), "clamped": (1, 0.0), "natural": (2, 0.0), "periodic": (3, 0.0)}


def _end(condition: Any) -> tuple[int, Any]:
    if not is_pair(condition):
        return choose("CubicSpline", "bc_type", condition, _ENDS)
    return choose("CubicSpline", "bc_type's order", condition[0], {1: 1, 2: 2}), condition[1]


class CubicSpline(PPoly):
    """The `PPoly` through the points whose second derivative is continuous.

    Args:
        x: Two or more knots, which increase.
        y: A real or complex value, or an array of them, for each knot along `axis`.
        axis: Of `y`.
        bc_type: "not-a-knot", "clamped", "natural" or "periodic"; or a condition for each end,
            which is one of the first three or `(order, value)` for a derivative of order 1 or 2.
        extrapolate: By default True, or "periodic" with that `bc_type`.

    Raises:
        ValueError: The knots do not increase, or the data are not finite.
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        axis: int = 0,
        bc_type: Any = "not-a-knot",
        extrapolate: Extrapolate | None = None,
    ) -> None:
        ends = (bc_type, bc_type) if isinstance(bc_type, str) else bc_type
        if not is_pair(ends):
            message = "CubicSpline: `bc_type` must be a name, or have a condition for each end."
            raise located(InvalidValueError, message)
        first, last = map(_end, ends)
        mode = extrapolation(extrapolate, "periodic" if first is _ENDS["periodic"] else True)
        self._adopt(_core.make_cubic_spline(x, y, *first, *last, mode, axis))


class CubicHermiteSpline(PPoly):
    """The cubic `PPoly` with the values `y` and the slopes `dydx`. See `CubicSpline`."""

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        dydx: ArrayLike,
        axis: int = 0,
        extrapolate: Extrapolate | None = None,
    ) -> None:
        self._adopt(_core.make_hermite(x, y, dydx, extrapolation(extrapolate), axis))


class Akima1DInterpolator(PPoly):
    """A cubic `PPoly` through real points, which an outlier disturbs only nearby.

    See `CubicSpline` for the arguments. By default it does not extrapolate.
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        axis: int = 0,
        *,
        method: Literal["akima", "makima"] = "akima",
        extrapolate: Extrapolate | None = None,
    ) -> None:
        modified = choose("Akima1DInterpolator", "method", method, {"akima": False, "makima": True})
        self._adopt(_core.make_akima(x, y, modified, extrapolation(extrapolate, False), axis))


@dataclasses.dataclass(frozen=True, eq=False, init=False)
class PchipInterpolator:
    """Cubics through real points that are monotone wherever the points are.

    It is a tree whose leaves are `x` and `y`. A query reads the four samples around it, so a
    gradient in `y` is sparse. Raises ValueError unless the knots increase and the data are finite.

    Attributes:
        x: Two or more knots.
        y: A value, or an array of them, for each knot: along `axis` as passed, and then first.
        axis: Where the axes of a query go in the result.
        extrapolate: True continues the outer pieces, False gives NaN, and "periodic" repeats.
    """

    x: Array
    y: Array
    axis: int = static(0)
    extrapolate: Extrapolate = dataclasses.field(default=True, metadata={"static": True})

    def __init__(
        self, x: ArrayLike, y: ArrayLike, axis: int = 0, extrapolate: Extrapolate | None = None
    ) -> None:
        knots, values = _core.make_pchip(x, y, axis)
        mode = EXTRAPOLATIONS[extrapolation(extrapolate)]
        fill(self, x=knots, y=values, axis=axis % values.ndim, extrapolate=mode)

    def _pieces(self) -> PPoly:
        own = _core.pchip_pieces(self.x, self.y, extrapolation(self.extrapolate), self.axis)
        return object.__new__(PPoly)._adopt(own)

    @property
    def c(self) -> Array:
        """The coefficients of the cubics, as `PPoly` has them."""
        return self._pieces().c

    def __call__(self, x: ArrayLike, nu: int = 0, extrapolate: Extrapolate | None = None) -> Array:
        """The values at `x`, or the derivatives of order `nu`."""
        mode = extrapolation(extrapolate, self.extrapolate)
        return _core.evaluate_pchip(self.x, self.y, mode, self.axis, x, nu)

    def derivative(self, nu: int = 1) -> PPoly:
        """The derivative of order `nu`."""
        return self._pieces().derivative(nu)

    def antiderivative(self, nu: int = 1) -> PPoly:
        """The integral from the first knot, `nu` times over."""
        return self._pieces().antiderivative(nu)

    def integrate(
        self, a: ArrayLike, b: ArrayLike, extrapolate: Extrapolate | None = None
    ) -> Array:
        """The integral from the number `a` to the number `b`."""
        return self._pieces().integrate(a, b, extrapolate)
