"""Systems whose matrix is given by its diagonals, with SciPy's arguments.

`b` is one vector, or matrices of shape (..., n, k), and leading axes broadcast. An array never
changes, so the `overwrite_` options have no effect.
"""

from pullback import _core
from pullback._core import Array
from pullback._options import flag, to_integer
from pullback._typing import ArrayLike
from pullback.linalg._arguments import finite, pair

__all__ = [
    "cho_solve_banded",
    "cholesky_banded",
    "solve_banded",
    "solve_toeplitz",
    "solveh_banded",
]


def solve_banded(
    l_and_u: tuple[int, int],
    ab: ArrayLike,
    b: ArrayLike,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """The x with a x = b for a banded `a`, in time and memory linear in n.

    Args:
        l_and_u: The numbers of diagonals below and above the main one.
        ab: Of shape (..., l + u + 1, n), with a[i, j] at ab[u + i - j, j].
        b: One vector, or matrices of shape (..., n, k).
        overwrite_ab: Has no effect.
        overwrite_b: Has no effect.
        check_finite: Whether NaN or an infinity raises ValueError. Otherwise it propagates.

    Raises:
        LinAlgError: `a` is singular, or rounding its elements could make it so.
    """
    widths = pair("solve_banded", "l_and_u", l_and_u, "(1, 1)")
    below, above = (min(to_integer("solve_banded", "l_and_u", w), 2**62) for w in widths)
    return _core.linalg_solve_banded(
        below, above, *finite("solve_banded", check_finite, ab=ab, b=b)
    )


def solveh_banded(
    ab: ArrayLike,
    b: ArrayLike,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Array:
    """The x with a x = b for a banded, Hermitian and positive definite `a`.

    `ab` and `lower` are as for `cholesky_banded`, and the rest as for `solve_banded`.

    Raises:
        LinAlgError: `a` is not positive definite, or is singular to rounding.
    """
    ab, b = finite("solveh_banded", check_finite, ab=ab, b=b)
    return _core.linalg_solveh_banded(ab, b, flag("solveh_banded", "lower", lower))


def cholesky_banded(
    ab: ArrayLike, overwrite_ab: bool = False, lower: bool = False, check_finite: bool = True
) -> Array:
    """The factor U with U^H U = a, or L with L L^H = a if `lower`, stored as `ab` is.

    Args:
        ab: One triangle of a Hermitian matrix, of shape (..., u + 1, n), with a[i, j] at
            ab[u + i - j, j]. The imaginary part of the diagonal is not read.
        overwrite_ab: Has no effect.
        lower: Whether it is the lower triangle, with a[i, j] at ab[i - j, j].
        check_finite: Whether NaN or an infinity raises ValueError, even in an unused corner.

    Raises:
        LinAlgError: `a` is not positive definite.
    """
    (ab,) = finite("cholesky_banded", check_finite, ab=ab)
    return _core.linalg_cholesky_banded(ab, flag("cholesky_banded", "lower", lower))


def cho_solve_banded(
    cb_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """The x with a x = b, given `(cholesky_banded(ab, lower=lower), lower)`.

    Raises:
        LinAlgError: `a` is singular to rounding.
    """
    cb, lower = pair("cho_solve_banded", "cb_and_lower", cb_and_lower, "(cb, False)")
    cb, b = finite("cho_solve_banded", check_finite, cb=cb, b=b)
    return _core.linalg_cho_solve_banded(cb, flag("cho_solve_banded", "lower", lower), b)


def solve_toeplitz(
    c_or_cr: ArrayLike | tuple[ArrayLike, ArrayLike], b: ArrayLike, check_finite: bool = True
) -> Array:
    """The x with toeplitz(c, r) x = b, by Levinson's recursion: O(n^2) time and O(n) memory.

    Args:
        c_or_cr: The tuple `(c, r)` of the first column and the first row, or `c` alone for the
            Hermitian matrix. r[..., 0] is not read.
        b: One vector, or matrices of shape (..., n, k).
        check_finite: Whether NaN or an infinity raises ValueError. Otherwise it propagates.

    Raises:
        LinAlgError: The matrix or a leading block of it is singular, or too nearly so.
    """
    if isinstance(c_or_cr, tuple):
        c, r = pair("solve_toeplitz", "c_or_cr", c_or_cr, "(c, r), unless it is an array")
    else:
        c, r = c_or_cr, _core.conj(c_or_cr)
    return _core.linalg_solve_toeplitz(*finite("solve_toeplitz", check_finite, c=c, r=r, b=b))
