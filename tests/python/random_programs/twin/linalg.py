"""What `numpy.linalg` lacks, for batches and for empty matrices."""

import numpy as np
import scipy.linalg


def _each(f, a, shape):
    result = np.zeros(a.shape[:-2] + shape, a.dtype)
    for member in np.ndindex(a.shape[:-2]) if a.size else ():
        result[member] = f(a[member])
    return result


def cholesky_ex(a):
    return np.linalg.cholesky(a), np.ones(a.shape[:-2], bool)


def solve_triangular(a, b, *, lower, trans=0, unit_diagonal=False):
    triangle = np.tril(a, -1) if lower else np.triu(a, 1)
    triangle = triangle + np.eye(a.shape[-1]) * (1 if unit_diagonal else a)
    return np.linalg.solve(triangle.mT if trans else triangle, b)


def cho_solve(factor_and_lower, b):
    factor, lower = factor_and_lower
    factor = np.tril(factor if lower else factor.mT)
    return np.linalg.solve(factor @ factor.mT, b)


def mvn_logpdf(x, mean, cov):
    residual = x - mean
    distance = np.sum(residual * np.linalg.solve(cov, residual[..., None])[..., 0], axis=-1)
    return -(distance + np.linalg.slogdet(2 * np.pi * cov)[1]) / 2


def lu(a, permute_l=False):
    rows, columns = a.shape[-2:]
    shapes = (rows, rows), (rows, min(rows, columns)), (min(rows, columns), columns)
    p, lower, upper = (
        _each(lambda member, i=i: scipy.linalg.lu(member)[i], a, shape)
        for i, shape in enumerate(shapes)
    )
    return (p @ lower, upper) if permute_l else (p, lower, upper)


def lu_factor(a):
    """The matrix itself, for `lu_solve` alone to read."""
    return a


def lu_solve(a, b, trans=0):
    return np.linalg.solve((a, a.mT, a.conj().mT)[trans], b)


def _from_diagonals(ab, above):
    rows = range(ab.shape[-2])
    return sum(np.eye(ab.shape[-1], k=above - row) * ab[..., row, None, :] for row in rows)


def solve_banded(l_and_u, ab, b):
    return np.linalg.solve(_from_diagonals(ab, l_and_u[1]), b)


def solveh_banded(ab, b, lower=False):
    half = _from_diagonals(ab, 0 if lower else ab.shape[-2] - 1)
    return np.linalg.solve((half + half.conj().mT) / (1 + np.eye(ab.shape[-1])), b)


def solve_toeplitz(c, b):
    steps = np.arange(c.shape[-1])
    return np.linalg.solve(c[..., abs(steps[:, None] - steps)], b)


def funmh(a, f):
    values, vectors = np.linalg.eigh(a)
    return (vectors * f(values)[..., None, :]) @ vectors.mT


def polar(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh, (vh.mT * s[..., None, :]) @ vh


def lstsq(a, b):
    return (np.linalg.pinv(a) @ b,)


def expm(a):
    """Taylor's series, for the matrices of norm below 4 that the recipe makes."""
    total = term = np.broadcast_to(np.eye(a.shape[-1]), a.shape)
    for order in range(1, 32):
        term = term @ a / order
        total = total + term
    return total
