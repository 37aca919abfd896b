"""`sparse.solve`, on matrices that reach each way of factoring."""

import contextlib

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from sparse_matrices.patterns import (
    arrowhead,
    assert_close,
    assert_same_derivatives,
    laplacian,
    perturbed,
    scattered,
    shuffled,
    with_values,
)

sp = pb.sparse


def saddle(rng, side):
    """A grid with constraints, so a block of the diagonal is empty."""
    count = side**2 // 3
    ties = scipy.sparse.eye_array(count, side**2) + 0.2 * scattered(
        rng, (count, side**2), 1 / count
    )
    return scipy.sparse.block_array([[laplacian(side, side), ties.T], [ties, None]])


def with_diagonal(a, value):
    """The entries stay in the pattern, so only their values show that they are no pivots."""
    a = a.tocoo(copy=True)
    a.data[a.row == a.col] = value
    return a


def skew(*sides):
    upper = scipy.sparse.triu(laplacian(*sides), 1)
    return upper - upper.T + scipy.sparse.eye_array(upper.shape[0])


# Little fill is factored entry by entry, and much in dense fronts.
MATRICES = {
    "one": lambda rng: laplacian(1),
    "line": lambda rng: perturbed(rng, laplacian(500)),
    "small grid": lambda rng: perturbed(rng, laplacian(6, 7)),
    "large grid": lambda rng: perturbed(rng, laplacian(45, 50)),
    "cube": lambda rng: perturbed(rng, laplacian(9, 10, 11)),
    "full": lambda rng: scipy.sparse.csr_array(np.linalg.qr(rng.standard_normal((70, 70)))[0]),
    "arrowhead": lambda rng: perturbed(rng, arrowhead(300)),
    "triangle": lambda rng: scipy.sparse.triu(laplacian(20, 20)),
    "permutation": lambda rng: shuffled(rng, scipy.sparse.eye_array(50)),
    "blocks": lambda rng: scipy.sparse.block_diag([laplacian(7, 7, 7), laplacian(1), skew(9)]),
    "small saddle": lambda rng: saddle(rng, 4),
    "large saddle": lambda rng: saddle(rng, 20),
    "zero pivots": lambda rng: with_diagonal(skew(40), 0.0),
    "tiny pivots": lambda rng: with_diagonal(skew(40), 1e-14),
    "small pivots": lambda rng: with_diagonal(skew(40), 1e-4),
    "zero pivots in fronts": lambda rng: with_diagonal(skew(6, 8, 10), 0.0),
    "indefinite": lambda rng: with_diagonal(laplacian(7, 8, 9), 1.3),
}


@pytest.mark.parametrize("is_shuffled", [False, True], ids=["ordered", "shuffled"])
@pytest.mark.parametrize("name", MATRICES)
def test_a_solution_and_that_of_the_transpose(name, is_shuffled):
    rng = np.random.default_rng(0)
    a = MATRICES[name](rng)
    a = shuffled(rng, a) if is_shuffled else a
    x, y = rng.standard_normal((2, a.shape[0], 3))
    solution, back = pb.vjp(lambda b: sp.solve(a, b), a @ x)
    assert_close(solution, x)
    assert_close(back(a.T @ y)[0], y)
    assert_close(sp.solve(a, a @ x[:, 0]), x[:, 0])


@pytest.mark.parametrize("decades", [(8, 0), (0, 8), (8, 8), (100, 0), (0, 100), (60, 60)], ids=str)
@pytest.mark.parametrize("name", ["small grid", "cube", "large saddle", "zero pivots", "full"])
def test_the_units_of_equations_and_unknowns_do_not_matter(name, decades):
    rng = np.random.default_rng(1)
    a = shuffled(rng, MATRICES[name](rng))
    rows, columns = (10 ** rng.uniform(-span, span, a.shape[0]) for span in decades)
    x = rng.standard_normal(a.shape[0])
    scaled = sp.diags(rows) @ sp.asmatrix(a) @ sp.diags(columns)
    assert_close(sp.solve(scaled, rows * (a @ x)) * columns, x, 1e-10)


@pytest.mark.parametrize("name", ["large grid", "large saddle", "zero pivots in fronts"])
def test_negligible_entries_do_not_mislead_the_pivots(name):
    rng = np.random.default_rng(3)
    a = MATRICES[name](rng)
    a = shuffled(rng, a + 1e-200 * scattered(rng, a.shape, 0.3 / a.shape[0]))
    rows = 10 ** rng.uniform(-15, 15, a.shape[0])
    x = rng.standard_normal(a.shape[0])
    assert_close(sp.solve(sp.diags(rows) @ sp.asmatrix(a), rows * (a @ x)), x, 1e-10)


@pytest.mark.parametrize("name", MATRICES)
def test_a_solution_that_is_mostly_zeros_is_accepted(name):
    rng = np.random.default_rng(4)
    a = shuffled(rng, MATRICES[name](rng))
    x = np.eye(a.shape[0], 4) / 3
    assert_close(sp.solve(a, a @ x), x)


def test_a_solution_that_decays_to_underflow_is_accepted():
    a = shuffled(np.random.default_rng(5), with_diagonal(laplacian(2000), 50.0))
    b = np.eye(2000, 1)
    assert_close(a @ np.asarray(sp.solve(a, b)), b)


@pytest.mark.parametrize("seed", range(3))
def test_extreme_units_with_negligible_entries_are_solved_or_refused(seed):
    rng = np.random.default_rng(seed)
    a = MATRICES["cube"](rng)
    a = shuffled(rng, a + 1e-200 * scattered(rng, a.shape, 1 / a.shape[0]))
    rows = 10 ** rng.uniform(-100, 100, a.shape[0])
    x = rng.standard_normal(a.shape[0])
    with contextlib.suppress(np.linalg.LinAlgError):
        assert_close(sp.solve(sp.diags(rows) @ sp.asmatrix(a), rows * (a @ x)), x, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_random_patterns(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        n = rng.integers(2, 90)
        a = scattered(rng, (n, n), rng.uniform(0.5, 6) / n) + shuffled(rng, laplacian(n))
        a.data = rng.standard_normal(a.nnz) * 10 ** rng.uniform(-2, 2, a.nnz)
        x = rng.standard_normal(n)
        found = np.asarray(sp.solve(a, a @ x))
        assert np.all(np.abs(a @ (found - x)) <= 1e-13 * (abs(a) @ (np.abs(x) + np.abs(found))))


@pytest.mark.parametrize("name", ["small grid", "small saddle", "zero pivots", "full"])
def test_derivatives_against_the_dense_solve(name):
    rng = np.random.default_rng(2)
    a = sp.asmatrix(shuffled(rng, MATRICES[name](rng)))
    sides = lambda v: pb.sin(v[0] * np.arange(2.0 * a.shape[0])).reshape(-1, 2) + 1
    ours = lambda v: sp.solve(with_values(a, v), sides(v))
    dense = lambda v: pb.linalg.solve(with_values(a, v).todense(), sides(v))
    assert_same_derivatives(rng, ours, dense, a.values)


def test_members_of_a_batch_that_need_different_pivots():
    diagonals = np.array([3.0, 0, 1e-13, -2])
    a, b = sp.asmatrix(with_diagonal(skew(10), 0.0)), np.arange(10.0)
    found = pb.jit(pb.vmap(lambda d: sp.solve(a + d * sp.eye(10), b)))(diagonals)
    expected = [np.linalg.solve(with_diagonal(skew(10), d).toarray(), b) for d in diagonals]
    assert_close(found, expected)


def test_an_ill_conditioned_line_is_not_called_singular():
    n = 20_000
    i = np.arange(1.0, n + 1)
    assert_allclose(sp.solve(laplacian(n), np.ones(n)), i * (n + 1 - i) / 2, rtol=1e-7)


def test_empty_and_zero_sides():
    assert sp.solve(sp.eye(0), np.zeros(0)).shape == (0,)
    assert sp.solve(sp.eye(3), np.zeros((3, 0))).shape == (3, 0)
    assert_array_equal(sp.solve(laplacian(3), np.zeros(3)), np.zeros(3))


def test_a_nan_stays_in_its_column():
    found = np.asarray(sp.solve(laplacian(3), np.array([[1, np.nan], [0, 0], [1, 0]])))
    assert_close(found[:, 0], np.ones(3))
    assert np.isnan(found[:, 1]).all()


@pytest.mark.parametrize("of_a", [np.float32, np.float64])
@pytest.mark.parametrize("of_b", [np.float32, np.float64])
def test_dtypes(of_a, of_b):
    a = laplacian(3, 3)
    found = sp.solve(a.astype(of_a), (a @ np.arange(9.0)).astype(of_b))
    assert found.dtype == np.result_type(of_a, of_b)
    assert_close(found, np.arange(9.0), 8 * np.finfo(found.dtype).eps)


def test_integer_lists():
    assert_close(sp.solve([[2, 0], [1, 4]], [1, 1]), [0.5, 0.125])
