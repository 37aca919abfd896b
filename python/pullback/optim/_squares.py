"""Half a sum of squares, as an objective."""

import abc
import dataclasses
from collections.abc import Callable

import numpy as np

from pullback import _core
from pullback._core import Array
from pullback._derivatives import grad
from pullback._errors import ShapeError, located
from pullback._jacobians import jacfwd, jacrev
from pullback._jit import unwatched
from pullback.optim._losses import Loss
from pullback.optim._objective import Compiled, Function, Objective, Point, along
from pullback.optim._program import Program
from pullback.optim._unknowns import Matrix, Unknowns, Vector

# Residuals within this many powers of two of 1 stay as they are. The driver takes sixth powers.
UNSCALED_RANGE = 100


def cost(residuals: Vector) -> float:
    """Half the sum of their squares."""
    return float(0.5 * np.dot(residuals, residuals))


class SumOfSquares(Objective):
    """An objective whose points have residuals and a Jacobian."""

    @abc.abstractmethod
    def residuals(self, x: Vector) -> Vector:
        """Those of the point at `x`, at less cost."""

    def scale_hint(self, point: Point) -> Vector:
        return 1 / np.hypot.reduce(point.jacobian, axis=0, initial=0)


class Squares(Program, SumOfSquares):
    """Of the residuals that `f` returns, under a loss, and in a unit that keeps it in range."""

    def __init__(self, f: Callable[[Array], Array], unknowns: Unknowns, loss: Loss) -> None:
        super().__init__(f, unknowns)
        traced, self.loss = unwatched(f), loss
        self._residuals = Compiled(f, traced, lambda f: f)
        whole = unknowns.whole(unknowns.start)
        (first,) = self._residuals(whole)
        self._count, self.evaluations = len(first), 1
        if self._count == 0:
            raise located(ShapeError, f"{unknowns.caller}: `f` returned no residuals.")
        self.note_dtype(first.dtype)
        modes = (jacfwd, jacrev) if self._count >= len(unknowns.free) else (jacrev,)
        self._jacobian = Compiled(f, traced, *modes)
        self._second_order = Compiled(f, traced, lambda f: _hessian_products(f, loss))
        self._last = whole, first.astype(float)
        self.unit = _unit_for(np.abs(loss.roots(self._last[1])).max())

    def plain_residuals(self, x: Vector) -> Vector:
        """As `f` gives them. The last are kept: the driver asks for them before the rest."""
        if not np.array_equal(whole := self.unknowns.whole(x), self._last[0]):
            (residuals,) = self._residuals(whole)
            self.evaluations += 1
            if len(residuals) != self._count:
                message = f"{self.unknowns.caller}: `f` returned {self._count} residuals and then"
                raise located(ShapeError, f"{message} {len(residuals)}. Mask them with `where`.")
            self._last = whole, residuals.astype(float)
        return self._last[1]

    def plain_jacobian(self, x: Vector) -> Matrix:
        """That of `plain_residuals`, divided by the unit."""
        (jacobian,) = self._jacobian(self.unknowns.whole(x))
        return np.asarray(jacobian[:, self.unknowns.free].astype(float) / self.unit)

    def residuals(self, x: Vector) -> Vector:
        return self.loss.roots(self.plain_residuals(x)) / self.unit

    def evaluate(self, x: Vector) -> Point:
        residuals, jacobian = self.residuals(x), self.plain_jacobian(x)
        if self.loss.is_robust:
            jacobian *= self.loss.slopes(self.plain_residuals(x))[:, None]
        return Point(x, cost(residuals), residuals @ jacobian, x, residuals, jacobian)

    def second_order(self, whole: Vector, directions: Matrix) -> Matrix:
        return self._second_order(whole, directions, np.array(self.unit))[0]

    def rescaled(self, point: Point) -> Point:
        # Beside an exact fit, the gradient and the cost of doubling an element must stay in range.
        slopes = np.abs(point.jacobian).max(axis=0)
        least = max(slopes.max() * 2.0**-900, np.max(slopes * 2.0**-300 * np.abs(point.x)))
        ratio = _unit_for(max(np.abs(point.residuals).max(), least)) if point.residuals.any() else 1
        if ratio == 1 or self.unit * ratio < np.finfo(float).tiny:
            return point
        self.unit *= ratio
        residuals, jacobian = point.residuals / ratio, point.jacobian / ratio
        return dataclasses.replace(
            point,
            value=cost(residuals),
            gradient=residuals @ jacobian,
            residuals=residuals,
            jacobian=jacobian,
        )


def _hessian_products(f: Function, loss: Loss) -> Function:
    def total(whole: Array, unit: Array) -> Array:
        residuals = loss(_core.astype(f(whole), np.float64)) / unit
        return residuals @ residuals / 2

    return along(grad(total))


def _unit_for(size: float) -> float:
    """A power of two to divide residuals of this size by, so that their cost stays in range."""
    exponent = int(np.frexp(size)[1]) - 1
    return 2.0**exponent if abs(exponent) > UNSCALED_RANGE else 1.0
