"""The Hessian at a point: its products, the scale that balances it, and a basis that spans it."""

import contextlib

import numpy as np

from pullback._errors import TraceError
from pullback.optim._krylov import subspace
from pullback.optim._objective import Failure, Objective, Point, guarded
from pullback.optim._unknowns import Mask, Matrix, Vector, generic

# Each round of balancing halves the exponent of an imbalance.
_BALANCING_ROUNDS = 12
# Differences stand for second derivatives if the curvature along every direction is this accurate.
# A standard error then has half that error.
_LARGEST_ERROR = 5e-5


class Hessian:
    """That of the objective at `point`, formed if `is_dense` and otherwise known by its products.

    One that `only_scales` a search need not be accurate.

    Attributes:
        scale: With S = diag(scale), the largest element in each row of S H S is about 1, whatever
            the units of the parameters and of the objective.
        is_live: Which rows are not zero.
        is_exact: Whether it comes from second derivatives, and not from differences.
    """

    def __init__(
        self,
        objective: Objective,
        point: Point,
        guess: Vector | None,
        is_dense: bool,
        only_scales: bool = False,
    ) -> None:
        self._only_scales = only_scales
        self.objective, self.point, self.is_dense, self.is_exact = objective, point, is_dense, True
        self._unknowns = objective.unknowns
        sizes = self._unknowns.sizes(point.x)
        # In the absence of curvature, a move of an element's own size counts as the steepest does.
        by_size = sizes / np.sqrt(np.abs(point.gradient * sizes).max() or abs(point.value) or 1.0)
        self.scale = by_size
        for better in (guess, objective.scale_hint(point)):
            if better is not None:
                self.scale = np.where((better > 0) & (better < np.inf), better, self.scale)
        self.is_live = self._form() if is_dense else self._estimate_scale()
        self.scale = np.where(self.is_live, self.scale, by_size)

    def times(self, directions: Matrix, at: Point | None = None) -> Matrix:
        """Products by differentiation, here or `at` a point nearby.

        Along a direction of little curvature they are far more accurate than a product with the
        formed matrix, because the cancellation happens inside `f`, before anything is squared.
        """
        point = at or self.point
        if self.is_exact:
            with contextlib.suppress(TraceError, Failure):  # A callback has no second derivative.
                products = guarded(self.objective.products, point, directions)
                if np.isfinite(products).all():
                    return products
            self.is_exact = False
        return np.stack([self._differenced(point, column) for column in directions.T], axis=1)

    def roughly_times(self, direction: Vector) -> Vector:
        """A product at the least cost."""
        if self.is_dense:
            return self._balanced @ (direction / self.scale) / self.scale
        return self.times(direction[:, None])[:, 0]

    def basis(self, part: Mask) -> tuple[Matrix, Matrix, bool]:
        """Directions that move only `part`, orthonormal in units of `scale`, and their products.

        The last result is whether they are known to hold Newton's step.
        """
        scale = self.scale[:, None]
        if self.is_dense:
            return np.diag(self.scale)[:, part], (self._balanced / scale)[:, part], True
        within = scale * part[:, None]
        columns, products, is_definite = subspace(
            lambda vectors: within * self.times(scale * vectors),
            within[:, 0] * self.point.gradient,
            part * generic(len(part)),
            self._unknowns.epsilon,
        )
        return scale * columns, products / scale, is_definite

    def _differenced(self, point: Point, direction: Vector) -> Vector:
        """Each element moves to the side where it has more room."""
        room = self._unknowns.room
        ahead = direction * (room(point.x, direction) >= room(point.x, -direction))
        return self._one_sided(point, ahead) - self._one_sided(point, ahead - direction)

    def _one_sided(self, point: Point, direction: Vector) -> Vector:
        """Of second order, with a step at which two differences of first order agree."""
        unknowns, best, least_error = self._unknowns, np.zeros_like(direction), np.inf
        if not direction.any():
            return best
        first = unknowns.epsilon ** (1 / 3) / np.abs(direction / unknowns.sizes(point.x)).max()
        farthest = unknowns.room(point.x, direction).min() / 2
        for factor in (1, 1e2, 1e-2, 1e4, 1e-4, 1e8, 1e-8, 1e12, 1e-12, 1e16, 1e-16):
            step = min(first * factor, farthest)
            with contextlib.suppress(Failure):
                ends = (unknowns.feasible(point.x + k * step * direction) for k in (1, 2))
                near, far = (self.objective.at(x).gradient - point.gradient for x in ends)
                error = abs((far - 2 * near) @ direction) / np.abs(far * direction).sum()
                if error < least_error:
                    best, least_error = (2 * near - far / 2) / step, error
            if least_error < unknowns.epsilon**0.25:
                break
        return best

    def _from_differences(self) -> Matrix | None:
        """The products with diag(scale), unless their error would show along some direction.

        Errors are measured along axes of unit curvature: by the lack of symmetry, and by two more
        differences that move along all those axes.
        """
        point, count = self.point, len(self.scale)
        columns = np.stack([self._differenced(point, v) for v in np.diag(self.scale)], axis=1)
        matrix = columns / self.scale
        units = 1 / np.sqrt(np.abs(np.diag(matrix)))
        balanced = units[:, None] * matrix * units
        if not np.isfinite(balanced).all():
            return None
        if self._only_scales:
            return columns
        values, vectors = np.linalg.eigh(balanced / 2 + balanced.T / 2)
        if not np.abs(values).min() > self._unknowns.epsilon**0.5:
            return None
        axes = units[:, None] * vectors / np.sqrt(np.abs(values))
        errors = [axes.T @ (matrix - matrix.T) @ axes / 2]
        for probe in (axes @ generic(count, k) for k in range(2)):
            errors.append(axes.T @ (self._differenced(point, probe) - matrix @ probe))
        return columns if all(np.abs(e).max() < _LARGEST_ERROR for e in errors) else None

    def _form(self) -> Mask:
        """The diagonal balances a definite matrix. Ruiz's iteration sees to any other."""
        columns = (
            self._from_differences() if self.objective.prefers_differences(self.point) else None
        )
        columns = self.times(np.diag(self.scale)) if columns is None else columns
        matrix = self.scale[:, None] * columns
        matrix = np.nan_to_num(matrix / 2 + matrix.T / 2, posinf=0, neginf=0)
        rows, tiny = np.abs(np.diag(matrix)), np.finfo(float).tiny
        for _ in range(_BALANCING_ROUNDS):
            factors = 1 / np.sqrt(np.where(rows > tiny, rows, 1.0))
            self.scale, matrix = self.scale * factors, factors[:, None] * matrix * factors
            rows = np.abs(matrix).max(axis=1)
            if np.all((rows <= tiny) | (np.abs(np.log2(rows)) < 1)):
                break
        self._balanced = matrix * (rows > tiny)
        return np.asarray(rows > tiny)

    def _estimate_scale(self) -> Mask:
        """Ruiz's iteration, on the rows' lengths as products with generic vectors show them."""
        count = len(self.scale)
        for attempt in range(_BALANCING_ROUNDS):
            probes = np.stack([generic(count, 4 * attempt + k) for k in range(4)], axis=1)
            products = self.scale[:, None] * self.times(self.scale[:, None] * probes)
            rows = np.hypot.reduce(products, axis=1) / 2
            is_live = (rows > np.finfo(float).tiny) & (rows < np.inf)
            self.scale = self.scale / np.sqrt(np.where(is_live, rows, 1.0))
            if np.all(np.abs(np.log10(rows[is_live])) < 1.5):
                break
        return is_live
