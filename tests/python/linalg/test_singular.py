"""A singular matrix is refused at any size, and one that is only badly scaled is solved."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb

la = pb.linalg
SIZES = (2, 5, 16, 17, 60)
DTYPES = (np.float64, np.float32)


def normal_equations(rng, n):
    x = rng.integers(-9, 10, (3 * n, n)).astype(float)
    x[:, -1] = x[:, :-1].sum(1)
    return x.T @ x


def laplacian(rng, n):
    weights = np.triu(rng.random((n, n)) * (np.eye(n, k=1) + (rng.random((n, n)) < 3 / n)), 1)
    return np.diag((weights + weights.T).sum(1)) - weights - weights.T


def product(rng, n):
    return rng.normal(size=(n, n - 1)) @ rng.normal(size=(n - 1, n))


def beside_a_regular_block(rng, n):
    return scipy.linalg.block_diag(np.eye(2) + 0.3, laplacian(rng, n))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("make", [normal_equations, laplacian, product, beside_a_regular_block])
def test_a_singular_matrix_is_refused_in_any_units(make, n, dtype):
    rng = np.random.default_rng(n)
    for _ in range(10):
        a = make(rng, n)
        rows, columns = 10 ** rng.uniform(-6, 6, (2, len(a)))
        b = np.ones(len(a), dtype)
        for scaled in (a, rows[:, None] * a * columns):
            with pytest.raises(la.LinAlgError, match="singular"):
                la.solve(scaled.astype(dtype), b)
        if make is not product:
            covariance = (rows[:, None] * a * rows).astype(dtype)
            with pytest.raises(la.LinAlgError, match=r"singular|positive definite"):
                la.mvn_logpdf(b, 0.0, covariance)
            with pytest.raises(la.LinAlgError, match=r"singular|positive definite"):
                la.cho_solve(la.cho_factor(covariance), b)


def with_plausible_pivots(n):
    """Singular, although rounding leaves its last pivot well above that of its own terms."""
    rng = np.random.default_rng(0)
    while True:
        a = product(rng, n)
        _, lower, upper = scipy.linalg.lu(a)
        if abs(upper[-1, -1]) > 20 * np.finfo(float).eps * (abs(lower) @ abs(upper))[-1, -1]:
            return a


@pytest.mark.parametrize("n", [4, 30])
def test_it_is_refused_in_a_batch_and_in_machine_code(n):
    a = with_plausible_pivots(n)
    batch = np.stack([np.eye(n), a, np.eye(n)])
    for f in (la.inv, lambda a: la.matrix_power(a, -2), lambda a: la.solve(a, np.ones(n))):
        for mode in (f, pb.jit(pb.vmap(f))):
            with pytest.raises(la.LinAlgError, match=r"member 1 .* singular"):
                mode(batch)
    with pytest.raises(la.LinAlgError, match="singular"):
        pb.fori_loop(0, 5000, lambda i, x: pb.tanh(la.solve(a + 0 * x[0], x)), np.ones(n))


def dense(rng, n):
    return rng.normal(size=(n, n)) / np.sqrt(n) + 3 * np.eye(n)


def tridiagonal(rng, n):
    return 4 * np.eye(n) - rng.uniform(0.3, 1.5, n) * np.eye(n, k=1) - np.eye(n, k=-1)


def with_noise_for_zeros(rng, n):
    return (tridiagonal(rng, n) + 1e-17 * rng.normal(size=(n, n)))[rng.permutation(n)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [*SIZES, 300])
@pytest.mark.parametrize("make", [dense, tridiagonal, with_noise_for_zeros])
def test_units_do_not_change_a_solution_or_its_gradient(make, n, dtype):
    rng = np.random.default_rng(n)
    tolerance = 100 * np.finfo(dtype).eps
    for spreads in [(12, 0), (0, 12), (12, 12)] * 3:
        a, x = make(rng, n), rng.uniform(1, 2, n)
        rows, columns = (10 ** rng.uniform(-spread, spread, n) for spread in spreads)
        scaled = (rows[:, None] * a * columns).astype(dtype)
        found, pull = pb.vjp(lambda b, m=scaled: la.solve(m, b), (rows * (a @ x)).astype(dtype))
        assert_allclose(found * columns, x, rtol=tolerance)
        assert_allclose(pull((columns * (a.T @ x)).astype(dtype))[0] * rows, x, rtol=tolerance)


def test_ill_conditioned_matrices_with_an_answer_are_solved():
    assert_allclose(la.solve([[1, 1e20], [1, 1]], [1e20, 2]), [1, 1])
    hilbert = scipy.linalg.hilbert(10)
    assert_allclose(la.inv(hilbert), scipy.linalg.invhilbert(10), rtol=1e-3)
    assert_allclose(la.cho_solve(la.cho_factor(hilbert), hilbert[0])[0], 1, rtol=1e-3)
    assert_allclose(la.inv(np.eye(70) - np.triu(np.ones((70, 70)), 1))[0, -1], 2.0**68)
    assert_allclose(la.inv(np.eye(9) + 1e20 * np.eye(9, k=1))[0, -1], 1e160)
