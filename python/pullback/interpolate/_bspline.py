"""Splines as sums of B-splines."""

import dataclasses
from typing import Self

from pullback import _core
from pullback._core import Array
from pullback._options import to_integer
from pullback._typing import ArrayLike
from pullback.interpolate._fields import EXTRAPOLATIONS, Extrapolate, extrapolation, fill, static


@dataclasses.dataclass(frozen=True, eq=False, init=False)
class BSpline:
    """The sum of `c[j]` times B-spline j of degree `k` on the knots `t`.

    It is a tree whose leaves are `t` and `c`. A query reads `k + 1` coefficients, so a gradient in
    them is sparse. Raises ValueError if the knots decrease, or do not fit `c` and `k`.

    Attributes:
        t: At least `2 * k + 2` knots. The spline is defined from `t[k]` to `t[-k - 1]`.
        c: At least `len(t) - k - 1` real or complex coefficients, each of which may be an array:
            along `axis` as passed, and then first.
        k: The degree.
        extrapolate: True continues the outer pieces, False gives NaN, and "periodic" repeats.
        axis: Where the axes of a query go in the result.
    """

    t: Array
    c: Array
    k: int = static(3)
    extrapolate: Extrapolate = dataclasses.field(default=True, metadata={"static": True})
    axis: int = static(0)

    def __init__(
        self, t: ArrayLike, c: ArrayLike, k: int, extrapolate: Extrapolate = True, axis: int = 0
    ) -> None:
        degree, mode = to_integer("BSpline", "k", k), extrapolation(extrapolate, False)
        self._adopt(_core.make_bspline(t, c, degree, mode, axis))

    @classmethod
    def basis_element(cls, t: ArrayLike, extrapolate: Extrapolate = True) -> Self:
        """The one B-spline on the knots `t`, whose degree is two less than their number."""
        inner = _core.asarray(t)
        k = len(inner) - 2
        before, after = (_core.broadcast_to(x, max(k, 0)) for x in (inner[0] - 1, inner[-1] + 1))
        knots = _core.concat([before, inner, after]) * 1.0
        return cls(knots, _core.zeros_like(knots).at[k].set(1.0), k, extrapolate)

    @property
    def tck(self) -> tuple[Array, Array, int]:
        """The knots, the coefficients and the degree."""
        return self.t, self.c, self.k

    def _adopt(self, own: _core.BSpline) -> Self:
        mode = EXTRAPOLATIONS[own.extrapolate]
        return fill(self, t=own.t, c=own.c, k=own.k, extrapolate=mode, axis=own.axis)

    def _engine(self, extrapolate: Extrapolate | None = None) -> _core.BSpline:
        mode = extrapolation(extrapolate, self.extrapolate)
        return _core.BSpline(self.t, self.c, self.k, mode, self.axis)

    def __call__(self, x: ArrayLike, nu: int = 0, extrapolate: Extrapolate | None = None) -> Array:
        """The values at `x`, or the derivatives of order `nu`."""
        return self._engine(extrapolate).evaluate(x, nu)

    def derivative(self, nu: int = 1) -> Self:
        """The derivative of order `nu`. Raises ValueError if the spline has fewer."""
        return object.__new__(type(self))._adopt(self._engine().derivative(nu))

    def antiderivative(self, nu: int = 1) -> Self:
        """An integral, `nu` times over. It is not periodic."""
        return object.__new__(type(self))._adopt(self._engine().antiderivative(nu))

    def integrate(
        self, a: ArrayLike, b: ArrayLike, extrapolate: Extrapolate | None = None
    ) -> Array:
        """The integral from the number `a` to the number `b`. What is not extrapolated is 0."""
        return self._engine(extrapolate).integrate(a, b)
