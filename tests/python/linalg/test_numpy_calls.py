"""NumPy's own `linalg` functions, called on traced arrays with NumPy's keywords."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from matrices import positive_definite

CALLS = {
    "cholesky": lambda a: np.linalg.cholesky(a, upper=True),
    "cond": lambda a: np.linalg.cond(a, 1),
    "cross": lambda a: np.linalg.cross(a, a[0], axis=-2),
    "diagonal": lambda a: np.linalg.diagonal(a, offset=1),
    "eigh": lambda a: np.linalg.eigh(a).eigenvalues,
    "eigh-upper": lambda a: np.linalg.eigh(np.triu(a), UPLO="U").eigenvectors ** 2,
    "eigvalsh-upper": lambda a: np.linalg.eigvalsh(a + 1j * np.triu(a, 1), "U"),
    "lstsq": lambda a: np.linalg.lstsq(a[0, :, :2], a[1], rcond=None),
    "matmul": lambda a: np.linalg.matmul(a, np.linalg.matrix_transpose(a)),
    "matrix_rank": lambda a: np.linalg.matrix_rank(a, rtol=np.array([0.1, 0.5])),
    "norm": lambda a: [np.linalg.norm(a), np.linalg.norm(a[0], "nuc"), np.linalg.norm(a, -1, 2)],
    "outer": lambda a: np.linalg.outer(a[0, 0], a[1, 1]),
    "pinv": lambda a: np.linalg.pinv(a, rcond=0.5),
    "qr": lambda a: np.linalg.qr(a, mode="r"),
    "slogdet": lambda a: np.linalg.slogdet(-a),
    "svd": lambda a: np.linalg.svd(a, compute_uv=False),
    "tensordot": lambda a: np.linalg.tensordot(a, a[0], axes=2),
    "trace": lambda a: np.linalg.trace(a, offset=-1),
    "vecdot": lambda a: np.linalg.vecdot(a, a),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_numpy_dispatches_to_the_same_function(call):
    a = positive_definite(np.random.default_rng(0), (2, 3, 3))
    for ours, theirs in zip(pb.tree.leaves(pb.jit(call)(a)), pb.tree.leaves(call(a)), strict=True):
        assert ours.shape == np.shape(theirs)
        assert_allclose(ours, theirs, atol=1e-13)
