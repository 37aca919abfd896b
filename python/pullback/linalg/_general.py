"""General and tridiagonal eigenproblems, null spaces, and the square root and logarithm.

SciPy's choices of workspace, driver and checking are accepted and unused: no argument is ever
overwritten, and one that is not finite always raises LinAlgError.
"""

from typing import Any, NamedTuple

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._options import choose, flag, to_integer
from pullback._typing import ArrayLike

__all__ = [
    "eig",
    "eigh_tridiagonal",
    "eigvals",
    "eigvalsh_tridiagonal",
    "logm",
    "null_space",
    "sqrtm",
]

_SELECTIONS = {
    spelling: name
    for number, name in enumerate(("all", "value", "index"))
    for spelling in (name[0], name, number)
}
_TRIDIAGONAL_DRIVERS = dict.fromkeys(("auto", "stebz", "stemr", "sterf", "stev", "stevd"))


class EigResult(NamedTuple):
    """The eigenvalues, and the eigenvectors as columns. Both are complex."""

    eigenvalues: Array
    eigenvectors: Array


def eig(
    a: ArrayLike,
    b: ArrayLike | None = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    """The eigenvalues and eigenvectors of any square matrix, which are always complex.

    The values are in LAPACK's order. Each vector has norm 1 and its largest component is real, and
    derivatives keep it so. At a repeated value they are right for any symmetric function of them.

    Args:
        a: Of shape (..., n, n).
        b: A nonsingular matrix, for the problem a v = w b v.
        left: Whether to return the left vectors, y with y^H a = w y^H, after the values.
        right: Whether to return the right vectors, last.
        overwrite_a: Unused.
        overwrite_b: Unused.
        check_finite: Unused.
        homogeneous_eigvals: Whether the values come above a row of ones, as (..., 2, n).

    Raises:
        LinAlgError: `a` is not finite; or a defective eigenvalue, or the vector of a repeated one,
            is read and differentiated; or a repeated eigenvalue is, twice.
    """
    values, *vectors = _core.linalg_eig(
        a, b, flag("eig", "left", left), flag("eig", "right", right)
    )
    if flag("eig", "homogeneous_eigvals", homogeneous_eigvals):
        values = _core.stack([values, _core.ones_like(values)], axis=-2)
    if len(vectors) == 1:
        return EigResult(values, vectors[0])
    return (values, *vectors) if vectors else values


def eigvals(
    a: ArrayLike,
    b: ArrayLike | None = None,
    overwrite_a: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Array:
    """The eigenvalues of `eig` alone, which are always complex.

    Raises:
        LinAlgError: `a` is not finite; or a defective eigenvalue is read and differentiated; or a
            repeated one is, twice.
    """
    values: Array = eig(a, b, right=False, homogeneous_eigvals=homogeneous_eigvals)
    return values


def eigh_tridiagonal(
    d: ArrayLike,
    e: ArrayLike,
    eigvals_only: bool = False,
    select: str | int = "a",
    select_range: Any = None,
    check_finite: bool = True,
    tol: float = 0.0,
    lapack_driver: str = "auto",
) -> Any:
    """The ascending eigenvalues and the eigenvectors of a real symmetric tridiagonal matrix.

    The matrix is never formed, so a few eigenpairs and their derivatives cost O(n).

    Args:
        d: The diagonal, of shape (..., n).
        e: The elements beside it, of shape (..., n - 1).
        eigvals_only: Whether to return the values alone.
        select: "a" for all, "i" for those with indices from min to max, both included, or "v" for
            those in (min, max]. The number of those depends on the data, so `vmap` refuses it.
        select_range: `(min, max)`.
        check_finite: Unused.
        tol: Unused: the values are found to rounding.
        lapack_driver: Unused.

    Raises:
        LinAlgError: As `eigh`.
    """
    caller = "eigh_tridiagonal"
    choose(caller, "lapack_driver", lapack_driver, _TRIDIAGONAL_DRIVERS)
    spelling = select.lower() if isinstance(select, str) else select
    kind = choose(caller, "select", spelling, _SELECTIONS)
    bounds = []
    if kind != "all":
        if not hasattr(select_range, "__len__") or len(select_range) != 2:
            message = f"{caller}: `select_range` must be (min, max), but is {select_range!r:.60}."
            raise located(InvalidValueError, message)
        bounds = list(select_range)
    if kind == "index":
        bounds = [to_integer(caller, "select_range", bound) for bound in bounds]
    values_only = flag(caller, "eigvals_only", eigvals_only)
    found = _core.linalg_eigh_tridiagonal(d, e, values_only, bounds, kind == "index")
    return found[0] if values_only else tuple(found)


def eigvalsh_tridiagonal(
    d: ArrayLike,
    e: ArrayLike,
    select: str | int = "a",
    select_range: Any = None,
    check_finite: bool = True,
    tol: float = 0.0,
    lapack_driver: str = "auto",
) -> Array:
    """The eigenvalues of `eigh_tridiagonal` alone."""
    values: Array = eigh_tridiagonal(d, e, True, select, select_range, lapack_driver=lapack_driver)
    return values


def null_space(
    A: ArrayLike,
    rcond: ArrayLike | None = None,
    *,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Array:
    """Orthonormal columns that span the null space. Their derivatives keep the rank.

    The basis depends on the space alone: it is the one nearest to some of the coordinate axes, so a
    single vector's largest component is positive. The number of columns depends on the data, so
    the members of a batch must share it, and `vmap` refuses it.

    Args:
        A: Of shape (..., m, n).
        rcond: The `rtol` of `pinv`.
        overwrite_a: Unused.
        check_finite: Unused.
        lapack_driver: Unused.

    Raises:
        LinAlgError: `A` is not finite.
    """
    choose("null_space", "lapack_driver", lapack_driver, dict.fromkeys(("gesdd", "gesvd")))
    return _core.linalg_null_space(A, rcond)


def sqrtm(A: ArrayLike) -> Array:
    """The principal square root, real if `A` is. Its derivatives hold at defective eigenvalues.

    Raises:
        LinAlgError: `A` is not finite; or is real with a negative eigenvalue; or has a defective
            eigenvalue of zero; or is singular and differentiated.
    """
    return _core.linalg_sqrtm(A)


def logm(A: ArrayLike) -> Array:
    """The principal logarithm, real if `A` is. Its derivatives hold at defective eigenvalues.

    Raises:
        LinAlgError: `A` is not finite, is singular, or is real with a negative eigenvalue.
    """
    return _core.linalg_logm(A)
