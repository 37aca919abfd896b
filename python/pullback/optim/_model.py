"""The quadratic model of an objective, and Newton's step within the bounds."""

import contextlib

import numpy as np

from pullback.optim._hessian import Hessian
from pullback.optim._objective import Failure, Point
from pullback.optim._unknowns import Mask, Matrix, Vector, generic, length


class Model:
    """The Hessian of some elements, as axes B with B^T H B = diag(signs), and flat directions.

    A step of B u changes the value by about u.u / 2, so lengths along the axes have no units but
    the objective's, and depend on no linear change of the parameters.

    Attributes:
        part: The elements that it moves.
        axes, images: B and H B, from the least curved axis up.
        flat: As columns, the directions whose curvature cannot be told from zero.
        is_complete: Whether the axes are known to hold Newton's step.
    """

    def __init__(self, hessian: Hessian, part: Mask) -> None:
        self.hessian, self.part = hessian, part
        self._unknowns = hessian.objective.unknowns
        self.axes = self.images = self.flat = np.zeros((len(part), 0))
        self.signs, self.is_complete = np.zeros(0), True
        if part.any():
            basis, images, self.is_complete = hessian.basis(part)
            self._resolve(basis, images)

    def newton_step(self, point: Point, among: Mask | slice = slice(None)) -> tuple[Vector, float]:
        """Where the model is least along these axes, and what that gains.

        An element that meets a bound stays there while the others go on. Negative curvature counts
        as positive, so that the step descends.
        """
        unknowns, axes, x = self._unknowns, self.axes[:, among], point.x
        rest, gain = -(point.gradient @ axes), 0.0
        normals, held = np.zeros((0, len(rest))), np.zeros(len(x), bool)
        while len(normals) < len(rest) and rest.any():
            direction = np.where(held, 0.0, axes @ rest)
            room = unknowns.room(x, direction)
            first = int(np.argmin(room))
            share = float(np.clip(room[first], 0.0, 1.0))
            x, gain = x + share * direction, gain + (1 - share / 2) * share * float(rest @ rest)
            if not share < 1:
                break
            held[first] = True
            x[first] = (unknowns.upper if direction[first] > 0 else unknowns.lower)[first]
            normal, rest = axes[first], (1 - share) * rest
            for _ in range(2):
                normal = normal - normals @ normal @ normals
            if normal.any():
                normals = np.vstack([normals, normal / length(normal)])
            for _ in range(2):
                rest = rest - normals @ rest @ normals
        return unknowns.feasible(x), gain

    def lone_gain(self, point: Point) -> float:
        """The most that one element would gain by moving alone, within its bounds."""
        step = -point.gradient * self.hessian.scale * self.hessian.scale
        step = self._unknowns.feasible(point.x + step) - point.x
        return float(np.max((-point.gradient * step)[self.part], initial=0) / 2)

    def rounding(self, x: Vector) -> float:
        """The length along the axes of a rounding of `x`."""
        return self._unknowns.epsilon * length(x[self.part] / self.hessian.scale[self.part])

    def signal(self, x: Vector) -> float:
        """The rise in value that takes the best determined element as far as its own size."""
        spread = np.hypot.reduce(self.axes, axis=1, initial=0)
        return float(np.max(np.abs(x[spread > 0]) / spread[spread > 0], initial=0) ** 2 / 2)

    def _resolve(self, basis: Matrix, images: Matrix) -> None:
        """Takes the curved directions, and measures the rest again by themselves.

        One matrix resolves curvatures down to its rounding. A covariate with a far origin leaves
        less than that, but a product along the direction itself still has it.
        """
        epsilon = self._unknowns.epsilon
        largest, doubt = None, np.zeros((basis.shape[1],) * 2)
        while True:
            matrix = basis.T @ images
            values, vectors = np.linalg.eigh(np.nan_to_num(matrix / 2 + matrix.T / 2))
            order = np.argsort(np.abs(values))
            values, vectors = values[order], vectors[:, order]
            basis, images, sizes = basis @ vectors, images @ vectors, np.abs(values)
            largest = largest or sizes[-1]
            floor = max(epsilon**0.5 * sizes[-1], (16 * epsilon) ** 2 * largest)
            noise = 8 * np.abs(np.diag(vectors.T @ doubt @ vectors))
            curved = sizes > np.maximum(floor, noise)
            roots = np.sqrt(sizes[curved])
            self.axes = np.hstack([basis[:, curved] / roots, self.axes])
            self.images = np.hstack([images[:, curved] / roots, self.images])
            self.signs = np.append(np.sign(values[curved]), self.signs)
            self.flat = basis = basis[:, ~curved]
            if curved.all() or not curved.any():
                return
            basis, images, doubt = self._measure(basis)

    def _measure(self, basis: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """The basis made conjugate to the axes, its products, and the error of their matrix.

        A second measurement, a few roundings away, shows that error. It also shows up a curvature
        that comes only from being a rounding off the floor of a curved valley.
        """
        hessian, unknowns = self.hessian, self._unknowns
        images = hessian.times(basis)
        overlap = self.signs[:, None] * (self.axes.T @ images)
        basis, images = basis - self.axes @ overlap, images - self.images @ overlap
        doubt = np.zeros((basis.shape[1],) * 2)
        # Along the stiffest axes, where a valley's floor is left soonest.
        aside = self.axes @ (
            generic(len(self.signs))
            / np.linalg.norm(self.axes / hessian.scale[:, None], axis=0) ** 2
        )
        x = unknowns.feasible(hessian.point.x + 16 * self.rounding(hessian.point.x) * aside)
        with contextlib.suppress(Failure):
            again = hessian.times(0.7 * basis, hessian.objective.at(x)) / 0.7
            doubt = basis.T @ (again - images)
        return basis, images, doubt
