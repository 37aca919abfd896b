"""Cholesky and LU factors, and what is built on them."""

import operator
from typing import Literal, NamedTuple, SupportsIndex

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._options import choose, flag
from pullback._typing import ArrayLike

__all__ = [
    "cho_factor",
    "cho_solve",
    "cholesky",
    "cholesky_ex",
    "det",
    "expm",
    "inv",
    "lu",
    "matrix_power",
    "mvn_logpdf",
    "slogdet",
    "solve",
    "solve_triangular",
]

_TRANSPOSES = {0: False, "N": False, 1: True, "T": True, 2: True, "C": True}


class CholeskyResult(NamedTuple):
    """The factor, which is NaN from a failed pivot on, and whether each member succeeded."""

    factor: Array
    ok: Array


class SlogdetResult(NamedTuple):
    """The determinant is sign * exp(logabsdet)."""

    sign: Array
    logabsdet: Array


def cholesky(a: ArrayLike, upper: bool = False) -> Array:
    """The lower triangular L with L L^T = (a + a^T) / 2, or its transpose if `upper`.

    The gradient is symmetric.

    Raises:
        LinAlgError: A member is not finite, is clearly asymmetric, or is not positive definite.
    """
    return _core.linalg_cholesky(a, flag("cholesky", "upper", upper))


def cholesky_ex(a: ArrayLike, upper: bool = False) -> CholeskyResult:
    """`cholesky`, but it returns `(factor, ok)` where that raises LinAlgError.

    A failed member that is masked with `where(ok, ...)` adds nothing to any gradient.
    """
    return CholeskyResult(*_core.linalg_cholesky_ex(a, flag("cholesky_ex", "upper", upper)))


def mvn_logpdf(
    x: ArrayLike, mean: ArrayLike, cov: ArrayLike, *, on_failure: Literal["raise", "nan"] = "raise"
) -> Array:
    """The log density of the multivariate normal distribution. Leading axes broadcast.

    Args:
        x: Points, of shape (..., n).
        mean: Of shape (..., n), or a scalar.
        cov: Of shape (..., n, n). It is factored once, however many points share it.
        on_failure: With "nan", a covariance that fails gives NaN. Masked by `where`, that adds
            nothing to a gradient.

    Raises:
        LinAlgError: `cholesky` refuses `cov`, or it is singular to rounding.
    """
    raises = choose("mvn_logpdf", "on_failure", on_failure, {"raise": True, "nan": False})
    return _core.linalg_mvn_logpdf(x, mean, cov, raises)


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    *,
    lower: bool,
    trans: Literal[0, 1, 2, "N", "T", "C"] = 0,
    unit_diagonal: bool = False,
) -> Array:
    """The x with a x = b, for a triangular `a`.

    Args:
        a: Of shape (..., n, n). The other triangle is not read, and its gradient is zero.
        b: One vector, or matrices of shape (..., n, k).
        lower: Whether the lower triangle holds the matrix.
        trans: 1 or "T" solves a^T x = b.
        unit_diagonal: Takes the diagonal to be ones.

    Raises:
        LinAlgError: The diagonal has a zero.
    """
    return _core.linalg_solve_triangular(
        a,
        b,
        flag("solve_triangular", "lower", lower),
        choose("solve_triangular", "trans", trans, _TRANSPOSES),
        flag("solve_triangular", "unit_diagonal", unit_diagonal),
    )


def cho_factor(a: ArrayLike, lower: bool = False) -> tuple[Array, bool]:
    """The pair `(c, lower)` that `cho_solve` takes. The other triangle of c is zero.

    Raises:
        LinAlgError: `cholesky` refuses `a`.
    """
    lower = flag("cho_factor", "lower", lower)
    return _core.linalg_cholesky(a, not lower), lower


def cho_solve(c_and_lower: tuple[ArrayLike, bool], b: ArrayLike) -> Array:
    """The x with a x = b, given `cho_factor(a)` or `(cholesky(a), True)`.

    `b` is one vector, or matrices of shape (..., n, k).

    Raises:
        LinAlgError: `a` is singular to rounding.
    """
    if not isinstance(c_and_lower, tuple | list) or len(c_and_lower) != 2:
        message = "cho_solve: `c_and_lower` must be a pair, as in (cholesky(a), True)."
        raise located(InvalidTypeError, message)
    factor, lower = c_and_lower
    return _core.linalg_cho_solve(factor, flag("cho_solve", "lower", lower), b)


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """The x with a x = b, by LU with partial pivoting. Derivatives reuse the factors.

    `b` is one vector, or matrices of shape (..., n, k). Pass a batch of vectors as `b[..., None]`.

    Raises:
        LinAlgError: `a` is singular, or rounding its elements could make it so.
    """
    return _core.linalg_solve(a, b)


def inv(a: ArrayLike) -> Array:
    """The inverse of `a`.

    Raises:
        LinAlgError: `a` is singular, or rounding its elements could make it so.
    """
    return _core.linalg_inv(a)


def det(a: ArrayLike) -> Array:
    """The determinant of `a`. It has derivatives of every order, at singular matrices too.

    Raises:
        ShapeError: `a` is not of shape (..., n, n).
    """
    return _core.linalg_det(a)


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The sign and the logarithm of the magnitude of `det(a)`: 0 and -inf if `a` is singular.

    Raises:
        ShapeError: `a` is not of shape (..., n, n).
    """
    return SlogdetResult(*_core.linalg_slogdet(a))


def lu(a: ArrayLike, permute_l: bool = False, *, p_indices: bool = False) -> tuple[Array, ...]:
    """The factors `(p, l, u)` with a = p @ l @ u, as in SciPy.

    Args:
        a: Of shape (..., m, n). With k = min(m, n), l is (..., m, k) and u is (..., k, n).
        permute_l: Returns `(p @ l, u)`.
        p_indices: Returns p as the indices with a = l[p] @ u.

    Raises:
        LinAlgError: The factors are differentiated where a pivot before the last row is zero.
    """
    rows, lower, upper = _core.linalg_lu(a)
    column = _core.expand_dims(rows, -1)
    if flag("lu", "permute_l", permute_l):
        return _core.take_along_axis(lower, column, -2), upper
    if flag("lu", "p_indices", p_indices):
        return rows, lower, upper
    return _core.astype(column == _core.arange(rows.shape[-1]), lower.dtype), lower, upper


def matrix_power(a: ArrayLike, n: SupportsIndex) -> Array:
    """`a` multiplied by itself `n` times, by repeated squaring. `n` is an integer of any sign.

    Raises:
        LinAlgError: `n` is negative and `a` is singular.
    """
    is_integer = isinstance(n, SupportsIndex) and getattr(n, "ndim", 0) == 0
    if not is_integer or abs(operator.index(n)) >= 2**63:
        message = f"matrix_power: `n` must be a 64-bit integer, but is {n!r:.60}."
        raise located(InvalidTypeError, f"{message} For other powers, use `funmh`.")
    return _core.linalg_matrix_power(a, operator.index(n))


def expm(a: ArrayLike) -> Array:
    """The matrix exponential of `a`, with derivatives of every order. NaN if `a` is not finite.

    Raises:
        ShapeError: `a` is not of shape (..., n, n).
    """
    return _core.linalg_expm(a)
