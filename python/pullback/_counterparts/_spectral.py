"""`scipy.linalg`'s eigenproblems, orthogonal factorisations, norms, matrix functions and equations.

A choice of LAPACK's driver or workspace is accepted, since it changes only rounding, and the signs
of vectors that are defined up to sign. Phases, and the basis of a null space, are ours likewise.
"""

from typing import Any

import pullback as pb
from pullback._core import Array
from pullback._counterparts._linalg import checked, mirrored
from pullback._counterparts._registry import converts, fixed_shape, register, require, require_unset

_MODULE = "scipy.linalg"


@converts(_MODULE)
def _eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Any:
    """With b = L L^H, a v = w b v is the plain problem of L^-1 a L^-H, for the vector L^H v."""
    require_unset(subset_by_value=subset_by_value)
    require(type == 1, "with this `type`")
    a, kept = mirrored(checked(a, check_finite), lower), slice(None)
    if subset_by_index is not None:
        first, last = subset_by_index
        require(0 <= first <= last < fixed_shape(a)[-1], "with `subset_by_index` out of range")
        kept = slice(first, last + 1)
    if b is not None:
        factor = pb.linalg.cholesky(mirrored(checked(b, check_finite), lower))
        half = pb.linalg.solve_triangular(factor, a, lower=True)
        a = pb.linalg.solve_triangular(factor, half.mT.conj(), lower=True)
        a = (a + a.mT.conj()) / 2
    if eigvals_only:
        return pb.linalg.eigvalsh(a)[..., kept]
    values, vectors = pb.linalg.eigh(a)
    if b is not None:
        vectors = pb.linalg.solve_triangular(factor, vectors, lower=True, trans="C")
    return values[..., kept], vectors[..., kept]


@converts(_MODULE)
def _eig(a: Any, b: Any = None, *others: Any, **options: Any) -> Any:
    """With a `b`, SciPy's values come in another order."""
    require_unset(b=b)
    found = pb.linalg.eig(a, None, *others, **options)
    return tuple(found) if isinstance(found, tuple) else found


@converts(_MODULE)
def _eigvals(a: Any, b: Any = None, *others: Any, **options: Any) -> Array:
    require_unset(b=b)
    return pb.linalg.eigvals(a, None, *others, **options)


@converts(_MODULE)
def _sqrtm(A: Any, disp: bool = True, blocksize: int | None = None) -> Array:
    require(disp, "with `disp=False`")
    return pb.linalg.sqrtm(A)


@converts(_MODULE)
def _logm(A: Any, disp: bool = True) -> Array:
    require(disp, "with `disp=False`")
    return pb.linalg.logm(A)


@converts(_MODULE)
def _svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    a = checked(a, check_finite)
    return tuple(pb.linalg.svd(a, bool(full_matrices))) if compute_uv else pb.linalg.svdvals(a)


@converts(_MODULE)
def _svdvals(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return pb.linalg.svdvals(checked(a, check_finite))


@converts(_MODULE)
def _qr(
    a: Any,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Array, ...]:
    require_unset(pivoting=pivoting)
    require(mode in ("full", "economic", "r"), f"with `mode={mode!r}`")
    q, r = pb.linalg.qr(checked(a, check_finite), "economic" if mode == "economic" else "full")
    return (r,) if mode == "r" else (q, r)


@converts(_MODULE)
def _norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Array:
    return pb.linalg.norm(checked(a, check_finite), ord, axis, bool(keepdims))


@converts(_MODULE)
def _lstsq(
    a: Any,
    b: Any,
    cond: Any = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Array, ...]:
    """SciPy has no residues where the rank is short, but a shape cannot follow it: they are NaN."""
    require(lapack_driver != "gelsy", "with `lapack_driver='gelsy'`")
    a, b = checked(a, check_finite), checked(b, check_finite)
    require(a.ndim == 2, "in batches")
    epsilon = pb.finfo(pb.result_type(a, b, 1.0)).eps
    x, residues, rank, s = pb.linalg.lstsq(a, b, epsilon if cond is None else cond)
    rows, columns = fixed_shape(a)
    if rows <= columns:
        return x, pb.zeros(0, s.dtype), rank, s
    return x, pb.where(rank == columns, residues, float("nan")), rank, s


@converts(_MODULE)
def _pinv(
    a: Any,
    *,
    atol: Any = None,
    rtol: Any = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Array:
    require_unset(return_rank=return_rank)
    return pb.linalg.pinv(checked(a, check_finite), rtol=rtol, atol=0 if atol is None else atol)


# These have the library's own signatures.
_SAME = """eigh_tridiagonal eigvalsh_tridiagonal null_space solve_continuous_are solve_discrete_are
    solve_continuous_lyapunov solve_discrete_lyapunov solve_sylvester"""
register(_MODULE, **{name: getattr(pb.linalg, name) for name in _SAME.split()})
register(
    _MODULE,
    eigvalsh=lambda a, b=None, **options: _eigh(a, b, eigvals_only=True, **options),
    expm=lambda A: pb.linalg.expm(pb.atleast_2d(A) if pb.ndim(A) == 0 else A),
    polar=lambda a, side="right": tuple(pb.linalg.polar(a, side)),
)
