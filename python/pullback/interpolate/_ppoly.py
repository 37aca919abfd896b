"""Piecewise polynomials."""

import dataclasses
from typing import Self

from pullback import _core
from pullback._core import Array
from pullback._typing import ArrayLike
from pullback.interpolate._fields import EXTRAPOLATIONS, Extrapolate, extrapolation, fill, static


@dataclasses.dataclass(frozen=True, eq=False, init=False)
class PPoly:
    """Between `x[i]` and `x[i + 1]`, the polynomial `c[:, i]` in the distance from `x[i]`.

    It is a tree whose leaves are `c` and `x`. A break belongs to the piece after it.

    Attributes:
        c: Coefficients by power, from the highest down, and by piece. Each may be an array.
        x: The breaks, in order. They may decrease, unless `jit` or `vmap` traces them.
        extrapolate: True continues the outer pieces, False gives NaN, and "periodic" repeats.
        axis: Where the axes of a query go in the result. The `c` that is passed has its powers and
            pieces from there on.
    """

    c: Array
    x: Array
    extrapolate: Extrapolate = dataclasses.field(default=True, metadata={"static": True})
    axis: int = static(0)
    _descends: bool = static(False)

    def __init__(
        self, c: ArrayLike, x: ArrayLike, extrapolate: Extrapolate | None = None, axis: int = 0
    ) -> None:
        self._adopt(_core.make_ppoly(c, x, extrapolation(extrapolate), axis))

    def _adopt(self, own: _core.PPoly) -> Self:
        mode = EXTRAPOLATIONS[own.extrapolate]
        return fill(self, c=own.c, x=own.x, extrapolate=mode, axis=own.axis, _descends=own.descends)

    def _engine(self, extrapolate: Extrapolate | None = None) -> _core.PPoly:
        mode = extrapolation(extrapolate, self.extrapolate)
        return _core.PPoly(self.c, self.x, mode, self.axis, self._descends)

    def __call__(self, x: ArrayLike, nu: int = 0, extrapolate: Extrapolate | None = None) -> Array:
        """The values at `x`, or the derivatives of order `nu`."""
        return self._engine(extrapolate).evaluate(x, nu)

    def derivative(self, nu: int = 1) -> Self:
        """The derivative of order `nu`."""
        return object.__new__(type(self))._adopt(self._engine().derivative(nu))

    def antiderivative(self, nu: int = 1) -> Self:
        """The integral from the first break, `nu` times over. It is not periodic."""
        return object.__new__(type(self))._adopt(self._engine().antiderivative(nu))

    def integrate(
        self, a: ArrayLike, b: ArrayLike, extrapolate: Extrapolate | None = None
    ) -> Array:
        """The integral from the number `a` to the number `b`."""
        return self._engine(extrapolate).integrate(a, b)
