"""The orthogonal factorisations, and what is built on them.

For a complex matrix, read Hermitian for symmetric and the conjugate transpose for ^T.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, overload

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._options import choose, flag
from pullback._typing import ArrayLike

__all__ = [
    "eigh",
    "eigvalsh",
    "funmh",
    "lstsq",
    "matrix_rank",
    "pinv",
    "polar",
    "qr",
    "svd",
    "svdvals",
]

_IS_COMPLETE = {"reduced": False, "economic": False, "r": False, "complete": True, "full": True}


class QRResult(NamedTuple):
    """a = Q @ R."""

    Q: Array
    R: Array


class EighResult(NamedTuple):
    """The eigenvalues in ascending order, and the eigenvectors as columns."""

    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple):
    """a = U @ diag(S) @ Vh, with S in descending order."""

    U: Array
    S: Array
    Vh: Array


class PolarResult(NamedTuple):
    """The factor with orthonormal rows or columns, and the positive semidefinite one."""

    u: Array
    p: Array


class LstsqResult(NamedTuple):
    """The solution, the squared norms of the residual's columns, the rank, the singular values."""

    x: Array
    residuals: Array
    rank: Array
    s: Array


@overload
def qr(
    a: ArrayLike, mode: Literal["reduced", "economic", "complete", "full"] = ...
) -> QRResult: ...
@overload
def qr(a: ArrayLike, mode: Literal["r"]) -> Array: ...
def qr(a: ArrayLike, mode: str = "reduced") -> QRResult | Array:
    """The orthonormal Q and upper triangular R with a = Q @ R, with LAPACK's signs.

    Args:
        a: Of shape (..., m, n).
        mode: "reduced" (or "economic") gives Q min(m, n) columns, and "complete" (or "full") m.
            "r" returns the reduced R alone.

    Raises:
        LinAlgError: `a` is not finite, or a column of Q or row of R past the rank is read and
            differentiated.
    """
    result = QRResult(*_core.linalg_qr(a, choose("qr", "mode", mode, _IS_COMPLETE)))
    return result.R if mode == "r" else result


def eigh(a: ArrayLike) -> EighResult:
    """The eigenvalues and eigenvectors of (a + a^T) / 2.

    A complex `a` must be Hermitian. Each vector's largest component is then real and positive.

    Raises:
        LinAlgError: `a` is not finite or is clearly asymmetric; or the eigenvector of a repeated
            eigenvalue is read and differentiated; or that eigenvalue is, twice.
    """
    return EighResult(*_core.linalg_eigh(a))


def eigvalsh(a: ArrayLike) -> Array:
    """The eigenvalues of (a + a^T) / 2, in ascending order.

    Raises:
        LinAlgError: `a` is not finite or is clearly asymmetric, or a repeated eigenvalue is read
            and differentiated twice.
    """
    return _core.linalg_eigvalsh(a)


def funmh(a: ArrayLike, f: Callable[[Array], ArrayLike]) -> Array:
    """V f(w) V^T, for the symmetric a = V w V^T. Its derivatives hold at repeated eigenvalues.

    Args:
        a: Of shape (..., n, n).
        f: A function of one scalar, such as `pb.log`. It is traced once, may return a complex
            number, and may capture values that are being differentiated.

    Raises:
        LinAlgError: `a` is not finite or is clearly asymmetric.
    """
    if not callable(f):
        raise located(InvalidTypeError, f"funmh: `f` must be a function, but is {f!r:.60}.")
    return _core.linalg_funmh(a, lambda arguments: [f(arguments[0])])


@overload
def svd(a: ArrayLike, full_matrices: bool = ..., compute_uv: Literal[True] = ...) -> SVDResult: ...
@overload
def svd(a: ArrayLike, full_matrices: bool = ..., *, compute_uv: Literal[False]) -> Array: ...
def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Array:
    """The singular value decomposition.

    If `a` is complex, the largest component of each row of Vh is real and positive.

    Args:
        a: Of shape (..., m, n).
        full_matrices: Whether U and Vh are square, or have min(m, n) vectors each.
        compute_uv: False returns `svdvals(a)`.

    Raises:
        LinAlgError: `a` is not finite; or a vector of a repeated singular value is read and
            differentiated; or a repeated or zero value is, twice.
    """
    if not flag("svd", "compute_uv", compute_uv):
        return svdvals(a)
    return SVDResult(*_core.linalg_svd(a, flag("svd", "full_matrices", full_matrices)))


def svdvals(a: ArrayLike) -> Array:
    """The singular values of `a`, in descending order.

    Raises:
        LinAlgError: `a` is not finite, or a repeated or zero value is read and differentiated
            twice.
    """
    return _core.linalg_svdvals(a)


def polar(a: ArrayLike, side: Literal["right", "left"] = "right") -> PolarResult:
    """`(u, p)` with a = u @ p, or a = p @ u if `side` is "left".

    Its derivatives hold at repeated singular values.

    Raises:
        LinAlgError: `a` is not finite, or is differentiated and does not have full rank.
    """
    is_left = choose("polar", "side", side, {"right": False, "left": True})
    return PolarResult(*_core.linalg_polar(a, is_left))


def _either(caller: str, **aliases: ArrayLike | None) -> ArrayLike | None:
    given = [value for value in aliases.values() if value is not None]
    if len(given) > 1:
        raise located(InvalidValueError, f"{caller}: give only one of {', '.join(aliases)}.")
    return given[0] if given else None


def pinv(
    a: ArrayLike,
    rcond: ArrayLike | None = None,
    *,
    rtol: ArrayLike | None = None,
    atol: ArrayLike = 0,
) -> Array:
    """The pseudoinverse. Its derivatives keep the rank, and hold at repeated singular values.

    Args:
        a: Of shape (..., m, n).
        rcond: NumPy's name for `rtol`.
        rtol: Singular values up to atol + rtol times the largest count as zero. The default is
            max(m, n) times the dtype's epsilon.
        atol: See `rtol`.

    Raises:
        LinAlgError: `a` is not finite.
    """
    return _core.linalg_pinv(a, _either("pinv", rcond=rcond, rtol=rtol), atol)


def matrix_rank(
    a: ArrayLike, tol: ArrayLike | None = None, *, rtol: ArrayLike | None = None
) -> Array:
    """How many singular values of `a` exceed `tol`, or else `rtol` times the largest.

    The default of `rtol` is that of `pinv`.

    Raises:
        LinAlgError: `a` is not finite.
    """
    _either("matrix_rank", tol=tol, rtol=rtol)
    return _core.linalg_matrix_rank(a, *((rtol, 0) if tol is None else (0, tol)))


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: ArrayLike | None = None, *, cond: ArrayLike | None = None
) -> LstsqResult:
    """The x of least norm that minimises |a x - b|, as `(x, residuals, rank, s)`.

    Args:
        a: Of shape (..., m, n), and of any rank.
        b: One vector, or matrices of shape (..., m, k).
        rcond: The `rtol` of `pinv`.
        cond: SciPy's name for `rcond`.

    Raises:
        LinAlgError: `a` is not finite.
    """
    return LstsqResult(*_core.linalg_lstsq(a, b, _either("lstsq", rcond=rcond, cond=cond)))
