"""SciPy's functions that make a sparse matrix of traced values, or solve with one.

The positions must be plain. A `format` is accepted, since it changes only the storage.
"""

import dataclasses
import functools
import sys
from typing import Any

import numpy as np

import pullback as pb
from pullback._core import Array
from pullback._counterparts._rearranging import Labels
from pullback._counterparts._registry import (
    converts,
    register,
    register_methods,
    require,
    require_plain,
    stand_in,
)
from pullback._counterparts._sparse import SciPyMatrix, adopt, is_spmatrix
from pullback.sparse._matrix import Matrix, is_sparse

_MODULE, _SOLVERS = "scipy.sparse", "scipy.sparse.linalg"


def _as(matrix: Matrix, dtype: Any, is_spmatrix: bool) -> SciPyMatrix:
    require(dtype is None or np.dtype(dtype).char in "fdFD", "with this `dtype`")
    values = pb.asarray(matrix.values, dtype=dtype)
    return adopt(dataclasses.replace(matrix, values=values), is_spmatrix)


def _from_labels(labels: Labels, labelled: Any, dtype: Any) -> SciPyMatrix:
    listed = labelled.tocoo()
    matrix = pb.sparse.matrix(labels.read(listed.data), listed.row, listed.col, listed.shape)
    return _as(matrix, dtype, is_spmatrix(labelled))


def _construct(
    name: str, arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False
) -> Any:
    """From a matrix, from values with their rows and columns, or from a format's own arrays."""
    theirs, is_older = getattr(sys.modules[_MODULE], name), name.endswith("matrix")
    if not isinstance(arg1, tuple):
        matrix = pb.sparse.asmatrix(arg1 if is_sparse(arg1) else pb.atleast_2d(arg1))
        require(shape is None or tuple(shape) == matrix.shape, "with another `shape`")
        require(is_older or is_sparse(arg1) or pb.ndim(arg1) == 2, "that are not a matrix")
        return _as(matrix, dtype, is_older)
    values, *positions = arg1
    require_plain(positions=positions, shape=shape)
    if len(positions) == 1 and not name.startswith("dia"):
        rows, columns = positions[0]  # Values at one position add, which labels cannot.
        shape = theirs((stand_in(values), (rows, columns)), shape=shape).shape
        return _as(pb.sparse.matrix(values, rows, columns, shape), dtype, is_older)
    labels = Labels()
    return _from_labels(labels, theirs((labels.of(values), *positions), shape=shape), dtype)


def _diagonals(name: str, diagonals: Any, *args: Any, dtype: Any = None, **options: Any) -> Any:
    labels = Labels()
    is_ragged = isinstance(diagonals, list | tuple) and any(map(pb.ndim, diagonals))
    labelled = list(map(labels.of, diagonals)) if is_ragged else labels.of(diagonals)
    if len(args) == 4:
        *leading, dtype = args
        args = tuple(leading)
    require_plain(option=args, **options)
    theirs = getattr(sys.modules[_MODULE], name)
    return _from_labels(labels, theirs(labelled, *args, dtype=np.int64, **options), dtype)


@converts(_MODULE)
def _spdiags(data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Any:
    require_plain(diags=diags, m=m, n=n)
    labels = Labels()
    return _from_labels(labels, sys.modules[_MODULE].spdiags(labels.of(data), diags, m, n), None)


@converts(_MODULE)
def _kron(A: Any, B: Any, format: str | None = None) -> SciPyMatrix:
    is_newer = any(is_sparse(x) and not is_spmatrix(x) for x in (A, B))
    return adopt(pb.sparse.kron(A, B), not is_newer)


for _name in (
    f"{kind}_{family}" for kind in ("coo", "csc", "csr", "dia") for family in ("array", "matrix")
):
    register(_MODULE, **{_name: functools.partial(_construct, _name)})
register(
    _MODULE, **{name: functools.partial(_diagonals, name) for name in ("diags", "diags_array")}
)


@converts(_SOLVERS)
def _spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Array:
    require(not is_sparse(b), "with a sparse `b`")
    b = pb.asarray(b)
    is_column = b.ndim == 2 and isinstance(b.shape[1], int) and b.shape[1] == 1
    return pb.sparse.solve(A, b[:, 0] if is_column else b)


def _solve_factored(factors: Any, rhs: Any, trans: str = "N") -> Array:
    """SuperLU's factors have P_r A P_c = L U. They may be incomplete, so A itself would not do."""
    require(trans == "N", "with this `trans`")
    rhs = pb.asarray(rhs)
    require(rhs.ndim and rhs.shape[0] == factors.shape[0], "whose length is not the matrix's")
    half = pb.sparse.solve(factors.L, rhs[np.argsort(factors.perm_r)])
    return pb.sparse.solve(factors.U, half)[factors.perm_c]


register_methods(_SOLVERS, "SuperLU", solve=_solve_factored)
