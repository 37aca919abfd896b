"""SciPy's SLSQP, which takes a constrained search from anywhere to near its end."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _forks
from pullback.optim._active import independent, unit_normals
from pullback.optim._constraints import Constraints, Linear
from pullback.optim._objective import Failure, Point
from pullback.optim._program import Program
from pullback.optim._search import Stop
from pullback.optim._unknowns import Matrix, Vector, length

# What the driver sees at a point that fails. Its line search then goes a tenth as far.
_WALL = 1e30


class Sqp:
    """One run in z = (x - origin) / scale, where the Hessian and each row's gradient are about 1.

    Attributes:
        point, linear: The last iterate.
    """

    def __init__(
        self,
        objective: Program,
        constraints: Constraints,
        start: tuple[Point, Linear],
        scale: Vector,
    ) -> None:
        self._objective, self._constraints = objective, constraints
        self.point, self.linear = self._origin, linear = start
        normals, lengths = unit_normals(linear.jacobian, scale)
        shortfalls = constraints.excess(linear.values) / lengths * normals.any(axis=1)
        self._reach = max(length(self.point.gradient * scale), np.abs(shortfalls).max())
        self._scale, self._row_units = scale * self._reach, lengths * self._reach
        # A row with no slope here has only its distance from a limit to give it a unit.
        gaps = np.minimum(
            *np.abs([linear.values - constraints.lower, constraints.upper - linear.values])
        )
        is_level = ~normals.any(axis=1) & (gaps > 0) & (gaps < np.inf)
        self._row_units[is_level] = gaps[is_level]
        # The driver cannot take equalities that repeat others.
        is_equal = constraints.is_equality
        self._equal = np.array(independent(normals, np.flatnonzero(is_equal).tolist(), 1e-8), int)
        self._above = np.flatnonzero(~is_equal & (constraints.lower > -np.inf))
        self._below = np.flatnonzero(~is_equal & (constraints.upper < np.inf))
        self._last: tuple[Vector, Point | None, Vector] = (0 * scale, self.point, linear.values)

    def run(self, after_step: Callable[[Point], bool]) -> None:
        """Until it has converged or is stuck, or `after_step` returns false."""
        driver, unknowns = _forks.imported("scipy.optimize"), self._objective.unknowns
        if not (
            np.isfinite(self._scale).all() and self._scale.all() and np.square(self._reach) < np.inf
        ):
            return
        self._after_step, origin = after_step, self._origin.x
        lower, upper = self._constraints.lower, self._constraints.upper
        sides = [("eq", self._equal, lower, 1), ("ineq", self._above, lower, 1)]
        sides.append(("ineq", self._below, upper, -1))
        self._box = (unknowns.lower - origin) / self._scale, (unknowns.upper - origin) / self._scale
        with contextlib.suppress(Stop), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Values in x were outside bounds")
            driver.minimize(
                self._value,
                np.zeros_like(origin),
                jac=self._gradient,
                method="SLSQP",
                bounds=driver.Bounds(*self._box),
                constraints=[self._side(*side) for side in sides if len(side[1])],
                # A new scale pays when the steps have cost a few times as much as a Hessian.
                options={"ftol": self._constraints.epsilon**0.7, "maxiter": 60 + 2 * len(origin)},
            )

    def _side(self, kind: str, rows: Any, limits: Vector, sign: int) -> dict[str, Any]:
        units = sign * self._row_units[rows]

        def slopes(z: Vector) -> Matrix:
            return np.asarray(self._accept(z).jacobian[rows] * self._scale / units[:, None])

        values = lambda z: (self._trial(z)[1][rows] - limits[rows]) / units
        return {"type": kind, "fun": values, "jac": slopes}

    def _trial(self, z: Vector) -> tuple[Point | None, Vector]:
        if not np.array_equal(z, self._last[0]):
            unknowns, (low, high) = self._objective.unknowns, self._box
            x = np.select(
                [z <= low, z >= high],
                [unknowns.lower, unknowns.upper],
                self._origin.x + z * self._scale,
            )
            x = unknowns.feasible(x)
            try:
                self._last = z.copy(), self._objective.at(x), self._constraints.values(x)
            except Failure:
                self._last = z.copy(), None, self.linear.values
        return self._last[1:]

    def _value(self, z: Vector) -> float:
        point = self._trial(z)[0]
        return _WALL if point is None else (point.value - self._origin.value) / self._reach**2

    def _gradient(self, z: Vector) -> Vector:
        self._accept(z)
        return self.point.gradient * self._scale / self._reach**2

    def _accept(self, z: Vector) -> Linear:
        """The driver asks for derivatives only at its iterates."""
        point, values = self._trial(z)
        if point is None:
            raise Stop
        if point is not self.point:
            if np.array_equal(point.x, self.point.x):
                raise Stop
            try:
                self.point, self.linear = point, self._constraints.at(point.x, values)
            except Failure:
                raise Stop from None
            if not self._after_step(point):
                raise Stop
        return self.linear
