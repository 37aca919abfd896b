"""A few directions that hold what matters of a symmetric matrix that is known by its products."""

from collections.abc import Callable

import numpy as np

from pullback.optim._one_thread import one_blas_thread
from pullback.optim._unknowns import Matrix, Vector, generic

# A basis has at most so many vectors, and beyond the least, so many elements (32 MB).
_LEAST_VECTORS, _MOST_VECTORS, _MOST_ELEMENTS = 12, 120, 4_000_000
_MOST_ITERATIONS = 20_000
# A solve keeps as many elements, or this many residuals: two solves then take what L-BFGS does.
_LEAST_RESIDUALS = 30


def subspace(
    times: Callable[[Matrix], Matrix], gradient: Vector, probe: Vector, epsilon: float
) -> tuple[Matrix, Matrix, bool]:
    """Orthonormal columns that span Newton's step and the direction of least curvature.

    Solving for the generic `probe` cannot succeed while a direction of negative curvature is
    unseen, and it magnifies any that has none. The matrix is balanced, so its elements are about 1.

    Returns:
        The columns, their products, and whether the matrix was shown to be positive definite.
    """
    targets = np.array([v / np.abs(v).max() for v in (gradient, probe) if v.any()]).T
    solutions, is_solved = _conjugate_gradients(times, targets, epsilon)
    is_definite = is_solved and bool(np.abs(solutions).max() < epsilon**-0.5)
    seeds = np.hstack([solutions, targets])
    # Along a flat direction, a walk needs the curved ones as well, to keep to its valley.
    affordable = int(np.clip(_MOST_ELEMENTS // len(probe), _LEAST_VECTORS, _MOST_VECTORS))
    return *_lanczos(times, seeds, seeds.shape[1] if is_definite else affordable), is_definite


def _conjugate_gradients(
    times: Callable[[Matrix], Matrix], targets: Matrix, epsilon: float
) -> tuple[Matrix, bool]:
    """Lanczos's recurrence, for each column. A small shift lets it end if singular.

    A column that meets negative curvature yields that direction in place of a solution.
    """
    solutions, residuals, directions = np.zeros_like(targets), np.copy(targets), np.copy(targets)
    squares = _dots(targets, targets)
    goals, is_open = epsilon**1.2 * squares, np.ones(len(squares), bool)
    histories = [_History(target, epsilon) for target in targets.T]
    for _ in range(min(10 * len(targets), _MOST_ITERATIONS)):
        products = times(directions) + epsilon ** (2 / 3) * directions
        curvatures = _dots(directions, products)
        if (is_concave := is_open & ~(curvatures > 0)).any():
            return np.hstack([directions[:, is_concave], solutions]), False
        steps = np.where(is_open, squares / curvatures, 0.0)
        solutions += steps * directions
        residuals -= steps * products
        for column in np.flatnonzero(is_open):
            state = (each[:, column] for each in (solutions, residuals, directions))
            histories[column].after_step(steps[column], *state)
        before, squares = squares, _dots(residuals, residuals)
        if not (is_open := squares > goals).any():
            return solutions, True
        directions = np.where(is_open, residuals + squares / before * directions, 0.0)
        for column in np.flatnonzero(is_open):
            histories[column].before_step(directions[:, column])
    return solutions, False


class _History:
    """The first steps of a solve, as many as there is room for, to keep the rest conjugate to them.

    Rounding brings back each large eigenvalue as soon as it has been found, to be found again. The
    first steps span those eigenvectors, so a solve that outlasts the room still gains by them.

    Only the residuals r are stored. Step j, of length a_j, has the direction d_j = |r_j|^2 times
    the sum of r_i / |r_i|^2 over i <= j, and the product A d_j = (r_j - r_(j+1)) / a_j.
    """

    def __init__(self, first: Vector, epsilon: float) -> None:
        count = len(first)
        room = min(count + 1, max(_MOST_ELEMENTS // count, _LEAST_RESIDUALS))
        self._rows, self._size = np.empty((room, count)), 1
        self._squares, self._steps = np.empty((2, room))
        self._rows[0], self._squares[0] = first, first @ first
        self._last: tuple[Vector, Vector] | None = None  # d and A d / (d A d), once it is full.
        # One product with a generic sum of the residuals shows an overlap with any of them.
        self._weights, self._sum = generic(room), np.zeros(count)
        # At this overlap examples/aquifer.py takes as few steps as with a correction after each.
        self._most_overlap = epsilon**0.6

    def before_step(self, direction: Vector) -> None:
        """Drift enters by the last step kept. Stopping it there spares most corrections."""
        if self._last is not None:
            last, product = self._last
            direction -= np.einsum("i,i", product, direction) * last

    def after_step(
        self, step: float, solution: Vector, residual: Vector, direction: Vector
    ) -> None:
        """Corrects the vectors in place if they have drifted. Keeps the step if there is room."""
        size, square = self._size, np.einsum("i,i", residual, residual)
        if abs(np.einsum("i,i", self._sum, residual)) > self._most_overlap * np.sqrt(square):
            with one_blas_thread():
                self._correct(solution, residual, direction)
            square = np.einsum("i,i", residual, residual)
        if size < len(self._rows):
            last = size - 1
            self._sum += self._weights[last] / np.sqrt(self._squares[last]) * self._rows[last]
            self._rows[size], self._squares[size], self._steps[last] = residual, square, step
            self._size += 1
            if self._size == len(self._rows):
                self._last = direction.copy(), (self._rows[last] - residual) / self._squares[last]

    def _correct(self, solution: Vector, residual: Vector, direction: Vector) -> None:
        """Solves again along each kept direction, and makes `direction` conjugate to them all."""
        rows, squares = self._rows[: self._size], self._squares[: self._size]
        shares = np.append(np.cumsum((rows @ residual / squares)[:-1]), 0.0)
        moves = np.append(self._steps[: self._size - 1], 0.0) * shares * squares
        solution += (np.cumsum(moves[::-1])[::-1] / squares) @ rows
        residual -= np.diff(shares, prepend=0.0) @ rows
        overlaps = rows @ direction
        direction -= ((overlaps - overlaps[-1]) / squares) @ rows


def _dots(a: Matrix, b: Matrix) -> Vector:
    return np.einsum("ij,ij->j", a, b)


def _lanczos(times: Callable[[Matrix], Matrix], seeds: Matrix, most: int) -> tuple[Matrix, Matrix]:
    """Block Lanczos with full reorthogonalisation, until the space closes or has `most` vectors."""
    rows, products = np.empty((2, most, len(seeds)))
    size, block = 0, seeds.T
    while size < most:
        before = size
        for vector in block[: most - size]:
            new = vector - rows[:size] @ vector @ rows[:size]
            new -= rows[:size] @ new @ rows[:size]
            if (norm := np.linalg.norm(new)) > 1e-14 * np.linalg.norm(vector):
                rows[size], size = new / norm, size + 1
        if size == before:
            break
        block = products[before:size] = times(rows[before:size].T).T
    return rows[:size].T, products[:size].T
