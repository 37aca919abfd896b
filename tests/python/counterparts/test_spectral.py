import numpy as np
import pytest
from scipy import linalg

import pullback as pb
from counterparts.against_library import agrees, run, same_values
from spectra import hermitian, near_diagonal, normal, spiral

RNG = np.random.default_rng(5)
A, B = near_diagonal(RNG, (3, 3), 1), normal(RNG, (3, 2))


def test_equations_and_functions():
    def use(call, a, b):
        q, r = b @ b.T + np.eye(3), np.eye(2)
        return [
            call(linalg.solve_sylvester, a, r, b),
            call(linalg.solve_continuous_lyapunov, a, q),
            call(linalg.solve_discrete_lyapunov, a / 2, q, method="bilinear"),
            call(linalg.solve_continuous_are, a, b, q, r),
            call(linalg.solve_discrete_are, a, b, q, r, balanced=False),
            call(linalg.sqrtm, a),
            call(linalg.logm, a),
        ]

    agrees(use, A, B, batches=False, tolerance=1e-9)


def test_eigenproblems():
    def use(call, a):
        values, vectors = call(linalg.eig, a)
        levels, states = call(linalg.eigh_tridiagonal, a[0], a[1, 1:])
        basis = call(linalg.null_space, a[:1])
        return values, vectors, call(linalg.eigvals, a), levels, states**2, basis @ basis.T

    same_values(use, spiral(RNG, (3, 3)))


def test_the_hermitian_problem_with_two_matrices():
    def use(call, a, b):
        values, vectors = call(linalg.eigh, a, b)
        return values, vectors * vectors[0].conj()

    same_values(use, hermitian(RNG, (3, 3)), hermitian(RNG, (3, 3), [1, 2, 3]))


def test_a_generalised_problem_is_refused():
    with pytest.raises(pb.TraceError, match="this `b`"):
        run(lambda call, a: call(linalg.eigvals, a, a), A)
