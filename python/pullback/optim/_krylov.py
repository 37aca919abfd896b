"""A few directions that hold what matters of a symmetric matrix that is known by its products."""

from collections.abc import Callable

import numpy as np

from pullback.optim._unknowns import Matrix, Vector

# A basis has at most so many vectors, and beyond the least, so many elements (32 MB).
_LEAST_VECTORS, _MOST_VECTORS, _MOST_ELEMENTS = 12, 120, 4_000_000
_MOST_ITERATIONS = 20_000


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
    """Lanczos's recurrence, which stores no basis. A small shift lets it end if singular.

    A column that meets negative curvature yields that direction in place of a solution.
    """
    solutions, residuals, directions = np.zeros_like(targets), np.copy(targets), targets
    squares = _dots(targets, targets)
    goals, is_open = epsilon**1.2 * squares, np.ones(len(squares), bool)
    for _ in range(min(10 * len(targets), _MOST_ITERATIONS)):
        products = times(directions) + epsilon ** (2 / 3) * directions
        curvatures = _dots(directions, products)
        if (is_concave := is_open & ~(curvatures > 0)).any():
            return np.hstack([directions[:, is_concave], solutions]), False
        steps = np.where(is_open, squares / curvatures, 0.0)
        solutions += steps * directions
        residuals -= steps * products
        before, squares = squares, _dots(residuals, residuals)
        if not (is_open := squares > goals).any():
            return solutions, True
        directions = np.where(is_open, residuals + squares / before * directions, 0.0)
    return solutions, False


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
