"""`sparse.cholesky` and its three methods, against closed forms and dense algebra."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import pullback as pb
from sparse_matrices.patterns import (
    arrowhead,
    assert_close,
    assert_same_derivatives,
    laplacian,
    laplacian_eigenvalues,
    scattered,
    shuffled,
    with_values,
)

sp, la = pb.sparse, pb.linalg


def gram(rng, n, density):
    half = scattered(rng, (n, n), density)
    return half @ half.T + scipy.sparse.eye_array(n)


MATRICES = {
    "one": lambda rng: laplacian(1),
    "diagonal": lambda rng: scipy.sparse.diags_array(rng.uniform(1, 2, 9)),
    "line": lambda rng: laplacian(60),
    "grid": lambda rng: laplacian(20, 23),
    "cube": lambda rng: laplacian(5, 6, 7),
    "arrowhead": lambda rng: arrowhead(200),
    "full": lambda rng: gram(rng, 140, 0.3),
    "blocks": lambda rng: scipy.sparse.block_diag([laplacian(4, 4), laplacian(1), arrowhead(7)]),
}
METHODS = {
    "solve": (
        lambda a: sp.cholesky(a).solve(np.cos(np.arange(a.shape[0]))),
        lambda a: la.solve(a, np.cos(np.arange(a.shape[0]))),
    ),
    "logdet": (lambda a: sp.cholesky(a).logdet(), lambda a: la.slogdet(a)[1]),
    "inverse_diagonal": (
        lambda a: sp.cholesky(a).inverse_diagonal(),
        lambda a: pb.diagonal(la.inv(a)),
    ),
}


def assert_factors(rng, a):
    factors, dense = sp.cholesky(a), a.toarray()
    x = rng.standard_normal((a.shape[0], 3))
    assert_close(factors.solve(a @ x), x)
    assert_close(factors.solve(a @ x[:, 0]), x[:, 0])
    assert_close(factors.logdet(), np.linalg.slogdet(dense)[1])
    assert_close(factors.inverse_diagonal(), np.diag(np.linalg.inv(dense)))


@pytest.mark.parametrize("name", MATRICES)
def test_values(name):
    rng = np.random.default_rng(0)
    a = MATRICES[name](rng)
    assert_factors(rng, a)
    assert_factors(rng, shuffled(rng, a, symmetric=True))


def test_random_patterns():
    rng = np.random.default_rng(1)
    for n in rng.integers(2, 120, 60):
        assert_factors(rng, gram(rng, n, rng.uniform(0.3, 4) / n))


@pytest.mark.parametrize("sides", [(70, 80), (13, 14, 15)], ids=str)
def test_large_grids_against_their_eigenvalues(sides):
    a = sp.asmatrix(shuffled(np.random.default_rng(2), laplacian(*sides), symmetric=True))
    eigenvalues = laplacian_eigenvalues(*sides)
    factors = lambda shift: sp.cholesky(a + shift * sp.eye(a.shape[0]))
    logdet = lambda shift: factors(shift).logdet()
    assert_close(logdet(0.0), np.sum(np.log(eigenvalues)))
    assert_close(pb.sum(factors(0.0).inverse_diagonal()), np.sum(1 / eigenvalues))
    assert_close(pb.grad(logdet)(0.0), np.sum(1 / eigenvalues))
    assert_close(pb.grad(pb.grad(logdet))(0.0), -np.sum(eigenvalues**-2))
    assert_close(pb.grad(pb.grad(pb.grad(logdet)))(0.0), 2 * np.sum(eigenvalues**-3))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["diagonal", "blocks", "cube", "full"])
def test_derivatives_against_dense_algebra(name, method):
    rng = np.random.default_rng(3)
    a = sp.asmatrix(shuffled(rng, MATRICES[name](rng), symmetric=True))
    symmetric = lambda v: with_values(a, v) + with_values(a, v).T
    ours, dense = METHODS[method]
    assert_same_derivatives(
        rng, lambda v: ours(symmetric(v)), lambda v: dense(symmetric(v).todense()), a.values
    )


@pytest.mark.parametrize("method", METHODS)
def test_whole_hessians_in_the_entries(method):
    a = sp.asmatrix(laplacian(2, 3))
    ours, dense = METHODS[method]
    mean = lambda v: (with_values(a, v) + with_values(a, v).T).todense() / 2
    expected = pb.hessian(lambda v: dense(mean(v)))(a.values)
    for outer in (pb.jacfwd, pb.jacrev):
        for inner in (pb.jacfwd, pb.jacrev):
            assert_close(outer(inner(lambda v: ours(with_values(a, v))))(a.values), expected)


def test_the_gradient_of_logdet_is_the_inverse_on_the_pattern():
    dense = laplacian(4, 5).toarray()
    gradient = pb.grad(lambda a: sp.cholesky(a).logdet())(sp.asmatrix(dense))
    assert_close(gradient.todense(), np.linalg.inv(dense) * (dense != 0))


def test_a_stored_zero_needs_no_partner():
    a = sp.matrix([2.0, 0, 4], [0, 0, 1], [0, 1, 1], (2, 2))
    assert_close(sp.cholesky(a).inverse_diagonal(), [0.5, 0.25])


@pytest.mark.parametrize("decades", [8, 100])
def test_the_units_of_the_unknowns_do_not_matter(decades):
    rng = np.random.default_rng(4)
    a = laplacian(8, 9)
    units, x = 10 ** rng.uniform(-decades, decades, 72), rng.standard_normal(72)
    factors = sp.cholesky(sp.diags(units) @ sp.asmatrix(a) @ sp.diags(units))
    assert_close(factors.solve(units * (a @ x)) * units, x)
    assert_close(factors.logdet(), np.log(laplacian_eigenvalues(8, 9) * units**2).sum())
    assert_close(factors.inverse_diagonal() * units**2, np.diag(np.linalg.inv(a.toarray())))


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_a_determinant_out_of_range(scale):
    logdet = sp.cholesky(scale * laplacian(50)).logdet()
    assert_allclose(logdet, np.log(51) + 50 * np.log(scale), rtol=1e-14)


def test_an_empty_matrix():
    factors = sp.cholesky(sp.eye(0))
    assert factors.logdet() == 0
    assert factors.inverse_diagonal().shape == factors.solve(np.zeros(0)).shape == (0,)


@pytest.mark.parametrize("method", METHODS)
def test_float32(method):
    ours, dense = METHODS[method]
    a = laplacian(5, 5)
    assert_close(ours(sp.asmatrix(a.astype(np.float32))), dense(a.toarray()), 1e-6)


def test_float32_stays():
    factors = sp.cholesky(laplacian(3).astype(np.float32))
    results = factors.logdet(), factors.inverse_diagonal(), factors.solve(np.ones(3, np.float32))
    assert [x.dtype for x in results] == [np.float32] * 3
