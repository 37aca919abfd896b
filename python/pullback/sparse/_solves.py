"""Linear systems with a sparse matrix."""

import dataclasses
from typing import Any

from pullback import _core
from pullback._core import Array
from pullback._typing import ArrayLike
from pullback.sparse._matrix import Matrix, from_engine, to_engine


def solve(a: Any, b: ArrayLike) -> Array:
    """The x with a x = b, by sparse LU. Its derivatives reuse the factors.

    Args:
        a: A square matrix, real or complex, which goes through `asmatrix`.
        b: A vector, or a matrix with one in each column.

    Raises:
        LinAlgError: `a` is not finite, or is singular to working precision.
        ShapeError: `a` is not square, or `b` does not fit it.
    """
    return to_engine(a).solve(b)


@dataclasses.dataclass(frozen=True, eq=False)
class Cholesky:
    """The factors of a sparse positive definite matrix, from `cholesky`. It is a tree.

    Each method, and each of its derivatives, costs at most a few factorisations.

    Attributes:
        matrix: The symmetric matrix that was factored.
    """

    matrix: Matrix
    _token: Array = dataclasses.field(repr=False)

    def _engine(self) -> _core.SparseCholesky:
        return _core.SparseCholesky(to_engine(self.matrix), self._token)

    def solve(self, b: ArrayLike) -> Array:
        """The x with a x = b, for a vector `b` or a matrix with one in each column."""
        return self._engine().solve(b)

    def logdet(self) -> Array:
        """The logarithm of the determinant."""
        return self._engine().logdet()

    def inverse_diagonal(self) -> Array:
        """The diagonal of the inverse: the variances, if the matrix is a precision."""
        return self._engine().inverse_diagonal()


def cholesky(a: Any) -> Cholesky:
    """Factors a symmetric positive definite matrix, in an order that makes little fill.

    Args:
        a: The whole matrix, with both triangles. It goes through `asmatrix`.

    Raises:
        LinAlgError: `a` is not finite, not symmetric, not positive definite, or singular to
            working precision.
        ShapeError: `a` is not square.
        TypeError: `a` is complex.
    """
    factors = _core.sparse_cholesky(to_engine(a))
    return Cholesky(from_engine(factors.matrix()), factors.token())
