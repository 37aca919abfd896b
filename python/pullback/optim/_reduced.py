"""An objective on the surface of some constraints, in coordinates that have only bounds.

Each of those rows takes the place of one element, a *basic* one, for which Newton's method solves.
The row's value is then a coordinate, and its limits are bounds. So the search that judges any other
fit judges this one: its gradient holds the multipliers, and its Hessian is the Lagrangian's on the
tangent space. A point that breaks another row, or a basic element's bound, is one that fails.
"""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from pullback.optim._constraints import Constraints, Linear
from pullback.optim._objective import Failure, Objective, Point
from pullback.optim._program import Program
from pullback.optim._unknowns import Mask, Matrix, Space, Vector, length

_MOST_CORRECTIONS = 40
_LOST = "the constraints cannot be solved."
# A row is met to within so many roundings of its terms.
ROUNDINGS = 256


@dataclasses.dataclass(frozen=True, eq=False)
class Basis:
    """The rows that become coordinates, and as many elements whose places they take.

    Attributes:
        implied: The other rows that are at a limit, because they depend on these.
        scale: A length for each element.
    """

    rows: NDArray[np.intp]
    basic: NDArray[np.intp]
    implied: Mask
    scale: Vector


@dataclasses.dataclass(frozen=True, eq=False)
class Site(Point):
    """A point of the surface, with the objective and the constraints in their own elements."""

    inner: Point = dataclasses.field(kw_only=True)
    linear: Linear = dataclasses.field(kw_only=True)
    multipliers: Vector = dataclasses.field(kw_only=True)


class _Coordinates(Space):
    """A row's coordinate starts at the size of its terms, so that it rounds as the row does."""

    def __init__(self, constraints: Constraints, basis: Basis, at: Linear, targets: Vector) -> None:
        inner, rows, basic = constraints.unknowns, basis.rows, basis.basic
        self._constraints, self._basis, self._targets = constraints, basis, targets
        self.caller, self.epsilon = inner.caller, constraints.epsilon
        sizes, first = at.magnitudes()[rows], constraints.first_terms[rows]
        guess = np.where(first > 0, first, at.magnitudes(inner.sizes(at.x))[rows])
        self._sizes = np.where(sizes > 0, sizes, guess)
        self._first, lower, upper = at.x.copy(), inner.lower.copy(), inner.upper.copy()
        self._first[basic] = self._sizes
        self._limits = constraints.lower[rows], constraints.upper[rows]
        self._ends = [self._sizes + (limit - targets) for limit in self._limits]
        lower[basic], upper[basic] = self._ends
        self.free, self.is_row = lower < upper, np.isin(np.arange(len(lower)), basic)
        self.start, self.lower, self.upper = (v[self.free] for v in (self._first, lower, upper))
        self.is_narrow = (inner.is_narrow & ~self.is_row)[self.free]

    @property
    def origin(self) -> Vector:
        return np.where(self.is_row, self._first, self._constraints.unknowns.start)[self.free]

    def split(self, y: Vector) -> tuple[Vector, Vector]:
        """The elements, of which the basic ones mean nothing, and the values of the rows."""
        x = self._first.copy()
        x[self.free] = y
        own = x[self._basis.basic]
        at_ends = [own == end for end in self._ends]
        return x, np.select(at_ends, self._limits, self._targets + (own - self._sizes))

    def names(self, part: Mask) -> str:
        """A row goes by the element whose place it has taken, which moves with it."""
        chosen = np.zeros_like(self.free)
        chosen[self.free] = part
        return self._constraints.unknowns.names(chosen)


class Reduced(Objective):
    """The objective where the rows of `basis` have given values. They start at `targets`.

    Attributes:
        anchor: The point from which others are solved for.
        obstacle: Whether some point has failed because of the basis.
        blockers: The elements, and after them the rows, whose limits made one fail.
    """

    unknowns: _Coordinates

    def __init__(
        self, inner: Program, constraints: Constraints, basis: Basis, at: Linear, targets: Vector
    ) -> None:
        super().__init__(_Coordinates(constraints, basis, at, targets))
        self._inner, self._constraints, self._basis, self.anchor = inner, constraints, basis, at
        self.epsilon, self.unit, self.is_dense = inner.epsilon, inner.unit, inner.is_dense
        self.errors_need_hessian = inner.errors_need_hessian
        self.is_restricted = len(basis.rows) > 0
        self.obstacle, self.blockers = False, np.zeros(len(at.x) + len(at.values), bool)
        self._first: Site | None = None
        # A row that is near 0 may have terms that cancel, as large as they were at the start.
        self._wide = np.minimum(at.magnitudes(inner.unknowns.sizes(at.x)), constraints.first_terms)

    def start(self) -> Site:
        """Raises Failure if there is no such point."""
        if self._first is None:
            self._first = self.evaluate(self.unknowns.start)
            self.anchor = self._first.linear
            if not self._first.is_finite:
                raise Failure(_LOST)
        return self._first

    def evaluate(self, x: Vector) -> Site:
        rows, basic = self._basis.rows, self._basis.basic
        elements, targets = self.unknowns.split(x)
        try:
            linear = self._solved(elements, targets)
            self._require_feasible(linear)
        except Failure:
            self.obstacle = True
            raise
        inner, normals = self._inner.at(linear.x), linear.jacobian[rows]
        multipliers = self._solve(normals[:, basic], inner.gradient[basic], is_transposed=True)
        gradient = inner.gradient - multipliers @ normals
        # What cancellation leaves would pass for a slope along a level face.
        terms = np.abs(inner.gradient) + np.abs(multipliers) @ np.abs(normals)
        gradient[np.abs(gradient) <= 2 * self.unknowns.epsilon * terms] = 0.0
        gradient[basic] = multipliers
        value = inner.value + float(multipliers @ (targets - linear.values[rows]))
        slopes = gradient[self.unknowns.free]
        rounding = self.unknowns.epsilon * float(np.abs(multipliers) @ linear.magnitudes()[rows])
        return Site(
            x,
            value,
            slopes,
            x,
            rounding=rounding,
            inner=inner,
            linear=linear,
            multipliers=multipliers,
        )

    def products(self, point: Point, directions: Matrix) -> Matrix:
        assert isinstance(point, Site)
        basic, normals = self._basis.basic, point.linear.jacobian[self._basis.rows]
        steps, weights = self.tangents(point, directions), self._weights(point)
        own = self._inner.products(point.inner, steps)
        bend = self._constraints.products(point.linear.inside, steps, weights, self._inner.width)
        across = self._solve(normals[:, basic], (own - bend)[basic], is_transposed=True)
        products = own - bend - normals.T @ across
        terms = np.abs(own) + np.abs(bend) + np.abs(normals.T) @ np.abs(across)
        products[np.abs(products) <= 2 * self.unknowns.epsilon * terms] = 0.0
        products[basic] = across
        return np.asarray(products[self.unknowns.free])

    def faded(self, point: Point, is_dead: Mask) -> Mask:
        assert isinstance(point, Site)
        found = self._inner.faded(
            point.inner, self.elements_of(is_dead) & (point.inner.gradient == 0)
        )
        return self.coordinates_of(found, rows=False)

    def tangents(self, point: Point, directions: Matrix) -> Matrix:
        """How the elements move along each column of `directions`."""
        assert isinstance(point, Site)
        basic, normals = self._basis.basic, point.linear.jacobian[self._basis.rows]
        steps = np.zeros((len(self.unknowns.free), directions.shape[1]))
        steps[self.unknowns.free] = directions
        changes, steps[basic] = steps[basic], 0.0
        steps[basic] = self._solve(normals[:, basic], changes - normals @ steps)
        return steps

    def lagrangian_slopes(self, point: Point, x: Vector) -> Vector:
        """In the elements at `x`, with the multipliers of `point`."""
        assert isinstance(point, Site)
        return self._inner.at(x).gradient - self._weights(point) @ self._constraints.at(x).jacobian

    def coordinates_of(self, elements: Mask, rows: bool) -> Mask:
        """The coordinates that are among these elements, and if `rows`, those that are rows."""
        return np.where(self.unknowns.is_row, rows, elements)[self.unknowns.free]

    def elements_of(self, coordinates: Mask) -> Mask:
        """The elements that are among these coordinates."""
        elements = np.zeros_like(self.unknowns.free)
        elements[self.unknowns.free] = coordinates
        return elements & ~self.unknowns.is_row

    def active(self, site: Site) -> Mask:
        """The rows that are at a limit."""
        constraints, values = self._constraints, site.linear.values.copy()
        values[self._basis.rows] = self.unknowns.split(site.x)[1]
        gaps = np.minimum(values - constraints.lower, constraints.upper - values)
        return np.asarray(gaps <= self._allowed(site.linear))

    def _weights(self, site: Site) -> Vector:
        weights = np.zeros(len(site.linear.values))
        weights[self._basis.rows] = site.multipliers
        return weights

    def _solve(self, matrix: Matrix, right: Matrix, is_transposed: bool = False) -> Matrix:
        """With the basic columns of the Jacobian, which are balanced first."""
        columns = self._basis.scale[self._basis.basic]
        rows = 1 / np.abs(matrix * columns).max(axis=1, initial=0)
        matrix = rows[:, None] * matrix * columns
        if is_transposed:
            matrix, rows, columns = matrix.T, columns, rows
        try:
            return np.asarray((columns * np.linalg.solve(matrix, (rows * right.T).T).T).T)
        except np.linalg.LinAlgError:
            raise Failure(_LOST) from None

    def _solved(self, x: Vector, targets: Vector) -> Linear:
        """Newton's method, which keeps a Jacobian while that converges fast."""
        constraints, inner, known = self._constraints, self._inner.unknowns, self.anchor
        rows, basic, epsilon = self._basis.rows, self._basis.basic, self.unknowns.epsilon
        step_for = lambda misses: self._solve(known.jacobian[np.ix_(rows, basic)], misses)
        size_of = lambda step: length(step / self._basis.scale[basic])
        x[basic] = known.x[basic]
        step = step_for(targets - known.values[rows] - known.jacobian[rows] @ (x - known.x))
        last, strikes = np.inf, 0
        for _ in range(_MOST_CORRECTIONS):
            x = x.copy()
            x[basic] += step
            is_outside, x = (x < inner.lower) | (x > inner.upper), inner.feasible(x)
            values = constraints.values(x)
            misses = targets - values[rows]
            share = (ROUNDINGS if strikes else 2) * epsilon
            if self._is_within(share, misses, Linear(x, values, known.jacobian, x)):
                known = known if np.array_equal(x, known.x) else constraints.at(x, values)
                if self._is_within(share, misses, known):
                    return known
            step = step_for(misses)
            if not size_of(step) < last / 8:
                known, chord = constraints.at(x, values), step
                step = step_for(misses)
                if is_outside.any() and not self._is_within(ROUNDINGS * epsilon, misses, known):
                    self.blockers[: len(x)] |= is_outside
                    break
                # If the Jacobian has not changed, what is left is noise, such as that of a solve.
                is_noise = (
                    size_of(step - chord) <= size_of(step) / 100 and size_of(step) > 0.7 * last
                )
                most = np.maximum(epsilon**0.3 * known.magnitudes(), epsilon**0.5 * self._wide)[
                    rows
                ]
                if is_noise and np.all(np.abs(misses) <= most):
                    return known
                if (strikes := strikes + (not size_of(step) < last)) > 2:
                    break
            last = size_of(step)
        raise Failure(_LOST)

    def _is_within(self, share: float, misses: Vector, linear: Linear) -> bool:
        terms = np.maximum(linear.magnitudes(), self.anchor.magnitudes())[self._basis.rows]
        return bool(np.all(np.abs(misses) <= share * terms))

    def _allowed(self, linear: Linear) -> Vector:
        """What rounding can add to each row."""
        own = linear.magnitudes()
        roundings = np.where(self._basis.implied, ROUNDINGS * np.maximum(own, self._wide), 4 * own)
        return np.asarray(self.unknowns.epsilon * roundings)

    def _require_feasible(self, linear: Linear) -> None:
        is_broken = np.abs(self._constraints.excess(linear.values)) > self._allowed(linear)
        is_broken[self._basis.rows] = False
        if is_broken.any():
            self.blockers[len(linear.x) :] |= is_broken
            raise Failure(f"it would break {self._constraints.names(is_broken)}.")
