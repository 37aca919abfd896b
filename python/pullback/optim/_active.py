"""The scale of a constrained problem, and the choice of the rows and elements of a `Basis`."""

import numpy as np
from numpy.typing import NDArray

from pullback import _forks
from pullback.optim._constraints import Constraints, Linear
from pullback.optim._hessian import Hessian
from pullback.optim._objective import Objective, Point
from pullback.optim._program import Program
from pullback.optim._reduced import ROUNDINGS, Basis
from pullback.optim._unknowns import Mask, Matrix, Vector, length

# A limit is near within this share of the step that the gradient alone would ask for.
_NEAR = 1e-4


class _Weighted(Objective):
    """A weighted sum of the rows."""

    def __init__(self, constraints: Constraints, weights: Vector, width: int) -> None:
        super().__init__(constraints.unknowns)
        self._constraints, self._weights, self._width = constraints, weights, width

    def of(self, linear: Linear) -> Point:
        value, slopes = float(self._weights @ linear.values), self._weights @ linear.jacobian
        return Point(linear.x, value, slopes, linear.inside)

    def evaluate(self, x: Vector) -> Point:
        return self.of(self._constraints.at(x))

    def products(self, point: Point, directions: Matrix) -> Matrix:
        return self._constraints.products(point.inside, directions, self._weights, self._width)


def unit_normals(jacobian: Matrix, scale: Vector) -> tuple[Matrix, Vector]:
    """The rows in that scale with length 1, or 0, and what they were divided by."""
    rows = jacobian * scale
    lengths = np.hypot.reduce(rows, axis=1, initial=0)
    lengths = np.where(lengths > 0, lengths, 1.0)
    return rows / lengths[:, None], lengths


def independent(normals: Matrix, order: list[int], tolerance: float) -> list[int]:
    """Those of the unit rows in `order` that do not depend on earlier ones."""
    span, chosen = np.empty((min(len(order), normals.shape[1]), normals.shape[1])), list[int]()
    for row in order:
        rest, known = normals[row], span[: len(chosen)]
        for _ in range(2):
            rest = rest - known @ rest @ known
        if len(chosen) < len(span) and (size := np.linalg.norm(rest)) > tolerance:
            span[len(chosen)] = rest / size
            chosen.append(row)
    return chosen


class Scales:
    """Lengths over which the Lagrangian curves by about 1, as `Hessian.scale` has them.

    The Hessian of `f` is taken once, and that of the constraints wherever a scale is asked for.
    """

    def __init__(self, objective: Program, constraints: Constraints, point: Point) -> None:
        self._objective, self._constraints = objective, constraints
        hessian = Hessian(objective, point, None, objective.is_dense)
        self._own = np.where(hessian.is_live, hessian.scale, np.inf)

    def by_size(self, point: Point) -> Vector:
        """One that knows nothing of curvature."""
        sizes = self._objective.unknowns.sizes(point.x)
        return sizes / np.sqrt(np.abs(point.gradient * sizes).max() or abs(point.value) or 1.0)

    def at(self, point: Point, linear: Linear, rows: Mask) -> Vector:
        """With the multipliers that least squares gives these rows."""
        scale, weights = self._completed(self._own, point, linear), np.zeros(len(rows))
        normals, lengths = unit_normals(linear.jacobian[rows], scale)
        if not (rows.any() and np.isfinite(normals).all()):
            return scale
        weights[rows] = np.linalg.lstsq(normals.T, point.gradient * scale, rcond=1e-6)[0] / lengths
        weighted = _Weighted(self._constraints, weights, self._objective.width)
        hessian = Hessian(weighted, weighted.of(linear), scale, self._objective.is_dense)
        bent = np.where(hessian.is_live, hessian.scale, np.inf)
        return self._completed(np.minimum(self._own, bent), point, linear)

    def _completed(self, scale: Vector, point: Point, linear: Linear) -> Vector:
        """An element with no curvature gets the length at which it matters as much as the rest."""
        rows, guess = np.abs(np.vstack([point.gradient, linear.jacobian])), self.by_size(point)
        scale = np.where(scale > 0, scale, np.inf)
        while not (is_known := scale < np.inf).all():
            effects = (rows[:, is_known] * scale[is_known]).max(axis=1, initial=0)
            lengths = (effects[effects > 0, None] / rows[effects > 0]).min(axis=0, initial=np.inf)
            is_new = ~is_known & (lengths > 0) & (lengths < np.inf)
            if not is_new.any():
                # The rest share no row with those. One that is not zero has a size of its own.
                is_sized = ~is_known & (point.x != 0)
                is_new = is_sized if is_sized.any() else np.cumsum(~is_known) * ~is_known == 1
                lengths = np.nan_to_num(guess, nan=1.0, posinf=1.0)
            scale = np.where(is_new, lengths, scale)
        return scale


class Limits:
    """The bounds and then the rows, as limits on one list of quantities, seen from a point.

    Attributes:
        near: Which are at a limit, or close to it, or beyond.
    """

    def __init__(
        self, constraints: Constraints, point: Point, linear: Linear, scale: Vector
    ) -> None:
        unknowns, self._count = constraints.unknowns, len(point.x)
        self._constraints, self._scale, self._slopes = constraints, scale, point.gradient * scale
        normals, lengths = unit_normals(linear.jacobian, scale)
        self._normals = np.nan_to_num(normals)  # A row that overflows can be no coordinate.
        self._values = values = np.append(linear.x, linear.values)
        self._lower = np.append(unknowns.lower, constraints.lower)
        self._upper = np.append(unknowns.upper, constraints.upper)
        self._is_lower = values - self._lower <= self._upper - values
        gaps = np.minimum(values - self._lower, self._upper - values)
        rounding = (
            ROUNDINGS * constraints.epsilon * np.append(np.abs(linear.x), linear.magnitudes())
        )
        self._gaps = gaps / np.append(scale, lengths)
        self._reach = max(_NEAR, constraints.epsilon**0.4) * length(self._slopes)
        self._is_on = np.abs(gaps) <= rounding / ROUNDINGS
        self.near = (self._gaps <= self._reach) | (gaps <= rounding)

    def basis(self, wanted: Mask, is_urgent: bool) -> tuple[Basis, Mask]:
        """One for the near limits and those `wanted`, and the limits that hold the point back.

        Where more are near than are independent, those with a positive multiplier come first,
        unless the wanted ones are urgent.
        """
        count, is_equal = self._count, self._lower == self._upper
        places = np.flatnonzero(self.near | wanted | is_equal)
        normals = np.zeros((len(places), count))
        is_bound = places < count
        normals[is_bound, places[is_bound]] = 1.0
        normals[~is_bound] = self._normals[places[~is_bound] - count]
        holds = self._holding(normals, places)
        keys = self._gaps[places], ~holds, ~(wanted[places] & is_urgent), ~is_equal[places]
        order = np.lexsort(keys).tolist()
        chosen = places[independent(normals, order, self._constraints.epsilon**0.45)]
        rows, others = chosen[chosen >= count] - count, np.setdiff1d(np.arange(count), chosen)
        basic = others[:0]
        if len(rows):
            qr = _forks.imported("scipy.linalg").qr
            basic = others[qr(self._normals[np.ix_(rows, others)], mode="r", pivoting=True)[1]]
        implied, holding = self.near[count:].copy(), np.zeros_like(self.near)
        implied[rows], holding[np.intersect1d(places[holds], chosen)] = False, True
        return Basis(rows, basic[: len(rows)], implied, self._scale), holding

    def snapped(self, onto: Mask) -> tuple[Vector, Vector]:
        """The elements and the rows within their limits, and these at the nearer one."""
        nearer = np.where(self._is_lower, self._lower, self._upper)
        values = np.where(
            onto | self._is_on, nearer, np.clip(self._values, self._lower, self._upper)
        )
        return values[: self._count], values[self._count :]

    def _holding(self, normals: Matrix, places: NDArray[np.intp]) -> Mask:
        is_equal = (self._lower == self._upper)[places]
        is_sided, holds = self.near[places] & ~is_equal, np.zeros(len(places), bool)
        if not (is_sided.any() and self._slopes.any()):
            return holds
        inward = normals[is_sided] * np.where(self._is_lower[places[is_sided]], 1, -1)[:, None]
        columns = np.vstack([self._slopes / length(self._slopes), inward]).T
        if is_equal.any():
            equal = normals[is_equal].T
            columns = columns - equal @ np.linalg.lstsq(equal, columns, rcond=1e-8)[0]
        columns[:, np.linalg.norm(columns, axis=0) < 1e-8] = 0.0
        # Of multipliers that balance the gradient equally, those of the nearest limits are best.
        costs = np.clip(self._gaps[places[is_sided]] / self._reach, 0, 1)
        columns = np.vstack([columns, np.append(0, costs)])
        try:
            nnls = _forks.imported("scipy.optimize").nnls
            holds[is_sided] = nnls(columns[:, 1:], columns[:, 0], maxiter=30 * len(places))[0] > 0
        except (RuntimeError, ValueError):  # The order of their gaps will have to do.
            pass
        return holds
