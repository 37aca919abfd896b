"""Cholesky and LU factors, and what is built on them."""

import operator
from typing import Literal, NamedTuple, SupportsIndex

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._options import choose, flag
from pullback._typing import ArrayLike
from pullback.linalg._arguments import finite, pair

__all__ = [
    "cho_factor",
    "cho_solve",
    "cholesky",
    "cholesky_ex",
    "det",
    "expm",
    "inv",
    "lu",
    "lu_factor",
    "lu_solve",
    "matrix_power",
    "mvn_logpdf",
    "slogdet",
    "solve",
    "solve_triangular",
]

_TRANSPOSES = {0: 0, "N": 0, 1: 1, "T": 1, 2: 2, "C": 2}


class CholeskyResult(NamedTuple):
    """The factor, which is NaN from a failed pivot on, and whether each member succeeded."""

    factor: Array
    ok: Array


class SlogdetResult(NamedTuple):
    """The determinant is sign * exp(logabsdet)."""

    sign: Array
    logabsdet: Array


def cholesky(a: ArrayLike, upper: bool = False) -> Array:
    """The lower triangular L with L L^H = (a + a^H) / 2, or L^H if `upper`.

    The gradient is symmetric, or for complex numbers Hermitian.

    Raises:
        LinAlgError: A member is not finite, is clearly not Hermitian, or is not positive definite.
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
        TypeError: An argument is complex.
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
        trans: 1 or "T" solves a^T x = b, and 2 or "C" solves a^H x = b.
        unit_diagonal: Takes the diagonal to be ones.

    Raises:
        LinAlgError: The diagonal has a zero.
    """
    transposition = choose("solve_triangular", "trans", trans, _TRANSPOSES)
    return _core.linalg_solve_triangular(
        _core.conj(a) if transposition == 2 else a,
        b,
        flag("solve_triangular", "lower", lower),
        transposition > 0,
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
    factor, lower = pair("cho_solve", "c_and_lower", c_and_lower, "(cholesky(a), True)")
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

    The sign of a complex determinant is its phase, a complex number of modulus 1.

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
    is_one = column == _core.arange(rows.shape[-1])
    return _core.astype(is_one, _core.real(lower).dtype), lower, upper


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    """The pair `(lu, piv)` that `lu_solve` takes, as in SciPy.

    `lu` holds U, and below its diagonal L. Step i exchanged row i with row piv[i].

    Args:
        a: Of shape (..., m, n).
        overwrite_a: Has no effect, since an array never changes.
        check_finite: Whether NaN or an infinity raises ValueError. Otherwise it propagates.

    Raises:
        LinAlgError: The factors are differentiated where a pivot before the last row is zero.
    """
    packed, pivots = _core.linalg_lu_factor(*finite("lu_factor", check_finite, a=a))
    return packed, pivots


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: Literal[0, 1, 2, "N", "T", "C"] = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """The x with a x = b, given `lu_factor(a)`, ours or SciPy's.

    Args:
        lu_and_piv: The factors of square matrices.
        b: One vector, or matrices of shape (..., n, k).
        trans: 1 solves a^T x = b, and 2 solves a^H x = b.
        overwrite_b: Has no effect, since an array never changes.
        check_finite: Whether NaN or an infinity in `b` raises ValueError.

    Raises:
        LinAlgError: A pivot is zero, or all rounding error.
        ValueError: piv[i] is not a row from i on.
    """
    packed, pivots = pair("lu_solve", "lu_and_piv", lu_and_piv, "lu_factor(a)")
    (b,) = finite("lu_solve", check_finite, b=b)
    return _core.linalg_lu_solve(packed, pivots, b, choose("lu_solve", "trans", trans, _TRANSPOSES))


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
