"""Finding a point that meets the constraints, or the one that comes nearest."""

import contextlib

import numpy as np

from pullback.optim._active import unit_normals
from pullback.optim._constraints import Constraints, Linear
from pullback.optim._objective import Failure, Point
from pullback.optim._program import Program
from pullback.optim._search import Search
from pullback.optim._squares import SumOfSquares, cost
from pullback.optim._trust_region import descend_squares
from pullback.optim._unknowns import Matrix, Vector
from pullback.optim._verdict import converge

_MOST_STEPS = 200


class _Met(Exception):
    """Leaves the search, which has nothing to judge."""


class _Violation(SumOfSquares):
    """Of what each row is beyond its limits, where `f` works."""

    def __init__(self, inner: Program, constraints: Constraints, units: Vector) -> None:
        super().__init__(constraints.unknowns)
        self._inner, self._constraints, self._units = inner, constraints, units
        self.epsilon, self.is_dense = constraints.epsilon, inner.is_dense

    def residuals(self, x: Vector) -> Vector:
        return self._constraints.excess(self._constraints.values(x)) / self._units

    def evaluate(self, x: Vector) -> Point:
        self._inner.at(x)
        linear = self._constraints.at(x)
        residuals = self._constraints.excess(linear.values) / self._units
        counts = (residuals != 0) | self._constraints.is_equality
        jacobian = linear.jacobian * (counts / self._units)[:, None]
        return Point(x, cost(residuals), residuals @ jacobian, linear.inside, residuals, jacobian)

    def products(self, point: Point, directions: Matrix) -> Matrix:
        weights, width = point.residuals / self._units, self._inner.width
        bend = self._constraints.products(point.inside, directions, weights, width)
        return np.asarray(point.jacobian.T @ (point.jacobian @ directions) + bend)


def _tidied(objective: Program, constraints: Constraints, linear: Linear) -> Linear:
    """Without what is left of elements on their way to 0, which would pass for their sizes."""
    excess = np.abs(constraints.excess(linear.values))
    slopes = np.abs(linear.jacobian[excess > 0]) / excess[excess > 0, None]
    is_left = slopes.any(axis=0) & (slopes * np.abs(linear.x) < constraints.epsilon).all(axis=0)
    if is_left.any():
        x = constraints.unknowns.feasible(np.where(is_left, 0.0, linear.x))
        with contextlib.suppress(Failure):
            objective.at(x)
            tidied = constraints.at(x)
            if np.all(np.abs(constraints.excess(tidied.values)) <= 2 * excess):
                return tidied
    return linear


def least_violation(
    objective: Program, constraints: Constraints, start: Linear, scale: Vector
) -> Vector:
    """A local minimum of the squared distances from the limits, from `start`."""
    start = _tidied(objective, constraints, start)
    unknowns, excess = objective.unknowns, np.abs(constraints.excess(start.values))
    normals, lengths = unit_normals(start.jacobian, scale)
    reach = np.max(excess / lengths * normals.any(axis=1)) or 1.0
    units = np.where(normals.any(axis=1) | (excess == 0), lengths * reach, excess)
    unknowns = unknowns.starting_at(unknowns.whole(start.x), unknowns.held)
    if not (excess.any() and unknowns.has_chart_of(objective.unknowns)):
        return start.x

    def stop_when_met(_step: int, value: float) -> None:
        if value <= constraints.epsilon**2:
            raise _Met

    violation = _Violation(objective.over(unknowns), constraints.over(unknowns), units)
    search = Search(violation, _MOST_STEPS, stop_when_met)
    with contextlib.suppress(_Met):
        converge(search, descend_squares)
    return search.point.x


def infeasibility(constraints: Constraints, nearest: Linear) -> str:
    """The message for a search that came no nearer than this."""
    excess = np.abs(constraints.excess(nearest.values))
    shares = np.nan_to_num(excess / nearest.magnitudes())
    is_broken = (excess > 0) & (shares >= min(constraints.epsilon**0.5, shares.max()))
    if not is_broken.any():
        return "Stopped where the gradients of the constraints vanish or depend on each other."
    row = int(np.argmax(shares * is_broken))
    numbers = nearest.values[row], constraints.lower[row], constraints.upper[row]
    digits = next(
        (n for n in range(8, 17) if len({f"{x:.{n}g}" for x in numbers}) == len(set(numbers))), 17
    )
    value, lower, upper = (f"{x:.{digits}g}" for x in numbers)
    return (
        "The constraints are infeasible, or the start is too far from them: no point was found"
        f" that meets {constraints.names(is_broken)} together with the rest and the bounds. At"
        f" the nearest, {constraints.name(row)} is {value}, but must be within [{lower}, {upper}]."
    )
