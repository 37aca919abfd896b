"""`scipy.linalg`'s solves, and the factors that they use.

The `overwrite_` options only permit SciPy to spoil an argument, so they are accepted. Where SciPy
reads one triangle of a matrix, so do these, and the other triangle's gradient is zero.
"""

from typing import Any

import numpy as np

import pullback as pb
from pullback._checks import raise_if
from pullback._core import Array
from pullback._counterparts._registry import converts, register, require

_MODULE = "scipy.linalg"
_GENERAL = (None, "gen", "general", "banded")
_SYMMETRIC = ("sym", "symmetric")
_HERMITIAN = ("her", "hermitian")
_DEFINITE = ("pos", "positive definite")
# The diagonals that are read, from the lowest to the highest. None is no limit.
_BANDS = {
    "diagonal": (0, 0),
    "tridiagonal": (-1, 1),
    "lower triangular": (None, 0),
    "upper triangular": (0, None),
}


def checked(x: Any, check_finite: bool) -> Array:
    """As an array, with SciPy's check."""
    array = pb.asarray(x)
    if check_finite:
        raise_if(~pb.all(pb.isfinite(array)), ValueError("array must not contain infs or NaNs"))
    return array


def _require_real_diagonal(a: Array) -> None:
    """To the rounding that `eigh` allows. SciPy would drop a loss unseen."""
    rounding = (64 if a.dtype == np.complex64 else 1024) * np.finfo(a.dtype).eps
    largest = pb.linalg.vector_norm(a, axis=(-2, -1), ord=np.inf)[..., None]
    error = pb.linalg.LinAlgError("The matrix must be Hermitian, but its diagonal is not real.")
    raise_if(pb.any(abs(pb.linalg.diagonal(a).imag) > rounding * largest), error)


def mirrored(a: Array, lower: bool, conjugate: bool = True) -> Array:
    """The Hermitian matrix, or else the symmetric one, that has this triangle of `a`."""
    a = pb.atleast_2d(a)
    if conjugate and a.dtype.kind == "c":
        _require_real_diagonal(a)
    beside = pb.tril(a, -1) if lower else pb.triu(a, 1)
    diagonal = pb.tril(pb.triu(pb.real(a) if conjugate else a))
    return beside + diagonal + (pb.conj(beside) if conjugate else beside).mT


def _as_assumed(a: Array, assume_a: str | None, lower: bool) -> Array:
    if assume_a in _SYMMETRIC + _HERMITIAN + _DEFINITE:
        return mirrored(a, lower, assume_a not in _SYMMETRIC)
    require(assume_a in _GENERAL or assume_a in _BANDS, f"with `assume_a={assume_a!r}`")
    lowest, highest = _BANDS.get(assume_a or "", (None, None))
    a = pb.atleast_2d(a) if lowest is None else pb.triu(a, lowest)
    return a if highest is None else pb.tril(a, highest)


@converts(_MODULE)
def _solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    a, b = _as_assumed(checked(a, check_finite), assume_a, lower), checked(b, check_finite)
    a = a.mT if transposed else a
    if assume_a in _DEFINITE:
        return pb.linalg.cho_solve(pb.linalg.cho_factor(a), pb.atleast_1d(b))
    return pb.linalg.solve(a, pb.atleast_1d(b))


@converts(_MODULE)
def _inv(
    a: Any,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Array:
    a = _as_assumed(checked(a, check_finite), assume_a, lower)
    if assume_a in _DEFINITE:
        return pb.linalg.cho_solve(pb.linalg.cho_factor(a), pb.eye(a.shape[-1], dtype=a.dtype))
    return pb.linalg.inv(a)


@converts(_MODULE)
def _det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return pb.linalg.det(checked(a, check_finite))


@converts(_MODULE)
def _solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    a, b = checked(a, check_finite), checked(b, check_finite)
    return pb.linalg.solve_triangular(
        a, b, lower=bool(lower), trans=trans, unit_diagonal=bool(unit_diagonal)
    )


@converts(_MODULE)
def _cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    return pb.linalg.cholesky(mirrored(checked(a, check_finite), lower), upper=not lower)


@converts(_MODULE)
def _cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    return _cholesky(a, lower, check_finite=check_finite), lower


@converts(_MODULE)
def _cho_solve(
    c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    c, lower = c_and_lower
    return pb.linalg.cho_solve((checked(c, check_finite), bool(lower)), checked(b, check_finite))


@converts(_MODULE)
def _lu(
    a: Any,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[Array, ...]:
    return pb.linalg.lu(checked(a, check_finite), bool(permute_l), p_indices=bool(p_indices))


# These have the library's own signatures.
_SAME = """block_diag cho_solve_banded cholesky_banded circulant lu_factor lu_solve solve_banded
    solve_toeplitz solveh_banded toeplitz"""
register(_MODULE, **{name: getattr(pb.linalg, name) for name in _SAME.split()})
