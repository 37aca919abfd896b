"""Sparse matrices, as dense ones."""

from types import SimpleNamespace

import numpy as np

solve = np.linalg.solve


def matrix(values, rows, columns, shape):
    dense = np.zeros(shape)
    np.add.at(dense, (rows, columns), values)
    return dense


def cholesky(a):
    return SimpleNamespace(
        solve=lambda b: np.linalg.solve(a, b),
        logdet=lambda: np.linalg.slogdet(a)[1],
        inverse_diagonal=lambda: np.diag(np.linalg.inv(a)),
    )
