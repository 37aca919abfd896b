"""A Hermitian routine lets rounding through, and never drops a gain or a loss."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb
from counterparts.against_library import run
from spectra import adjoint, hermitian_part, unitary

la = pb.linalg
LEVELS = np.array([[1000, 1], [1, 1001.0]])


def bands(a):
    return pb.stack([pb.diagonal(a), pb.pad(pb.diagonal(a, -1), (0, 1))])


WHOLE = {
    "cholesky": la.cholesky,
    "cho_factor": lambda a: la.cho_factor(a)[0],
    "eigh": lambda a: la.eigh(a)[0],
    "eigvalsh": la.eigvalsh,
    "funmh": lambda a: la.funmh(a, pb.sqrt),
    "state cost": lambda a: la.solve_discrete_are(0.5 + 0 * a, pb.ones_like(a), a, pb.eye(len(a))),
    "control cost": lambda a: la.solve_continuous_are(*[pb.eye(len(a), dtype=a.dtype)] * 3, a),
}
TRIANGLE = {
    "cholesky_banded": lambda a: la.cholesky_banded(bands(a), lower=True),
    "solveh_banded": lambda a: la.solveh_banded(bands(a), a[0], lower=True),
    "numpy": pb.jit(lambda a: np.linalg.eigvalsh(a, "U")),
    "scipy": lambda a: run(lambda call, a: call(scipy.linalg.eigvalsh, a), a),
}


@pytest.mark.parametrize("name", WHOLE | TRIANGLE)
def test_a_loss_is_refused(name):
    f = (WHOLE | TRIANGLE)[name]
    for loss, dtype in [(1, "D"), (1e-8, "D"), (0.1, "F")]:
        with pytest.raises(la.LinAlgError, match="Hermitian"):
            f((LEVELS - 1j * loss * np.eye(2)).astype(dtype))


@pytest.mark.parametrize("name", WHOLE)
def test_a_symmetric_matrix_is_not_taken_for_a_hermitian_one(name):
    for f in (WHOLE[name], pb.jit(WHOLE[name])):
        with pytest.raises(la.LinAlgError, match=r"Hermitian.*\[0, 1\]"):
            f(np.array([[1000, 1j], [1j, 1000]]))


def test_a_large_cost_hides_no_loss_in_another_state():
    with pytest.raises(la.LinAlgError, match="Hermitian"):
        la.solve_continuous_are(-np.eye(2), np.eye(2), np.diag([1e20, 1 + 1j]), np.eye(2))


@pytest.mark.parametrize("name", ["cholesky", "eigvalsh", "control cost"])
@pytest.mark.parametrize("dtype", ["F", "D"])
def test_rounding_is_let_through(name, dtype):
    for n in (2, 40):
        u = unitary(np.random.default_rng(n), n).astype(dtype)
        a = (u * np.linspace(1, 9, n).astype(dtype)) @ adjoint(u)
        for matrix in (a, np.linalg.inv(a)):
            assert_allclose(WHOLE[name](matrix), WHOLE[name](hermitian_part(matrix)), atol=1e-5)


@pytest.mark.parametrize("name", ["cholesky", "eigvalsh", "funmh"])
def test_finite_differences_go_through_the_hermitian_part(name):
    pb.check_grads(lambda a: WHOLE[name](hermitian_part(a)), [np.array([[2, 1j], [-1j, 3]])])
