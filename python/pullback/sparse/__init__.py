"""Sparse matrices, and gradients that are stored as slices."""

from pullback._errors import DenseError
from pullback.sparse._derivatives import hessian, jacobian
from pullback.sparse._matrix import Matrix, asmatrix, diags, eye, kron, matrix
from pullback.sparse._slices import Slices, from_slices, slices, strict
from pullback.sparse._solves import Cholesky, cholesky, solve

__all__ = [
    "Cholesky",
    "DenseError",
    "Matrix",
    "Slices",
    "asmatrix",
    "cholesky",
    "diags",
    "eye",
    "from_slices",
    "hessian",
    "jacobian",
    "kron",
    "matrix",
    "slices",
    "solve",
    "strict",
]
