"""Banded and Toeplitz systems that need pivots, are singular, are long or are wrong."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

la = pb.linalg
LinAlgError = np.linalg.LinAlgError


def draw(dtype, *shape):
    rng = np.random.default_rng(shape)
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype is complex else 0)


def dense(ab, above):
    n = ab.shape[1]
    return sum(np.eye(n, k=above - row) * diagonal for row, diagonal in enumerate(ab))


def rod(conductances):
    """Insulated at both ends, and so singular."""
    left, right = np.r_[0, conductances], np.r_[conductances, 0]
    return np.stack([-left, left + right, -right])


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("widths", [(0, 0), (0, 2), (2, 0), (1, 1), (3, 2), (9, 11)])
def test_a_matrix_that_needs_pivots_has_the_solution_and_gradient_of_the_dense_one(widths, dtype):
    ab, b = draw(dtype, sum(widths) + 1, 8), draw(dtype, 8)
    banded = pb.value_and_grad(lambda ab: pb.sum(la.solve_banded(widths, ab, b).real))(ab)
    whole = pb.value_and_grad(lambda ab: pb.sum(la.solve(dense(ab, widths[1]), b).real))(ab)
    for ours, expected in zip(banded, whole, strict=True):
        assert_allclose(ours, expected, rtol=1e-9)


def test_batches_broadcast():
    ab, b = draw(float, 2, 1, 2, 5) + np.c_[[0, 6]], draw(complex, 3, 5, 2)
    calls = [
        lambda linalg: linalg.solve_banded((0, 1), ab, b),
        lambda linalg: linalg.solveh_banded(ab, b),
        lambda linalg: linalg.solve_toeplitz((ab[..., 1, :], b[..., 0]), b),
        lambda linalg: linalg.lu_solve(linalg.lu_factor(linalg.toeplitz(ab[..., 1, :])), b),
        lambda linalg: linalg.block_diag(ab, b),
        lambda linalg: linalg.circulant(ab),
    ]
    for call in calls:
        assert_allclose(call(la), call(scipy.linalg), rtol=1e-9)


def test_a_long_rod_and_its_gradient():
    # -u'' = 1 with ends at zero, whose differences are exact. Dense, it would take 80 GB.
    n = 100_000
    steps = np.arange(1, n + 1)
    exact, ab = steps * (n + 1 - steps) / 2, np.tile([[-1.0], [2], [-1]], n)
    for solve in (
        lambda ab, b: la.solve_banded((1, 1), ab, b),
        lambda ab, b: la.solveh_banded(ab[:2], b),
    ):
        total, slope = pb.value_and_grad(lambda k, f=solve: pb.sum(f(k * ab, np.ones(n))))(1.0)
        assert_allclose([total, -slope], exact.sum(), rtol=1e-6)


def test_the_units_of_an_equation_cost_no_accuracy():
    ab = np.array([[0, 1e20], [1, 1], [1, 0]])
    assert_allclose(la.solve_banded((1, 1), ab, [1e20, 2]), [1, 1], rtol=1e-15)


@pytest.mark.parametrize("n", [2, 30, 3000])
@pytest.mark.parametrize("phase", [1, np.exp(1j)])
def test_a_matrix_that_is_singular_to_rounding_is_refused(n, phase):
    for seed in range(5):
        ab = rod(np.random.default_rng(seed).uniform(0.1, 1, n - 1))
        ab = ab * np.c_[[phase, 1, np.conj(phase)]]
        with pytest.raises(LinAlgError, match="singular"):
            la.solve_banded((1, 1), ab, np.ones(n))
        with pytest.raises(LinAlgError, match=r"singular|positive definite"):
            la.solveh_banded(ab[:2], np.ones(n))


def test_unused_corners_are_not_read():
    ab = np.array([[np.nan, 1, 1], [4, 4, 4]])
    total = lambda ab: pb.sum(la.solveh_banded(ab, np.ones(3), check_finite=False))
    assert_array_equal(pb.grad(total)(ab), pb.grad(total)(np.nan_to_num(ab)))
    assert np.isnan(la.solve_banded((1, 0), ab, np.ones(3), check_finite=False)).all()


def test_a_member_in_the_other_branch_neither_raises_nor_adds_to_a_gradient():
    good = np.array([[0, 1, 1], [4.0, 4, 4]])
    members, b = np.stack([0 * good, good, np.nan * good]), np.ones(3)

    def f(ab):
        solved = la.solveh_banded(ab, b) + la.solve_banded((0, 1), ab, b)
        return pb.sum(solved + la.solve_toeplitz(ab[1] * np.array([1, 0.2, 0.1]), b))

    member = lambda ab, k: pb.cond(ab[1, 0] > 0, lambda: f(k * ab), lambda: 0 * k)
    total = lambda k: pb.sum(pb.vmap(member, in_axes=(0, None))(members, k))
    assert_allclose(pb.grad(total)(1.0), -f(good))


def test_levinsons_recursion_is_refined_past_a_small_leading_block():
    c, r, b = np.r_[1e-9, draw(float, 19)], draw(float, 20), draw(float, 20, 1)
    expected = np.linalg.solve(scipy.linalg.toeplitz(c, r), b)
    assert_allclose(la.solve_toeplitz((c, r), b), expected, rtol=1e-10)


def test_a_long_autoregression():
    # The covariance of x[k + 1] = rho x[k] + noise has a tridiagonal inverse.
    n, rho = 2000, 0.99 * np.exp(0.3j)
    x = la.solve_toeplitz(rho ** np.arange(n), np.eye(n, 1)[:, 0])
    assert_allclose(x, np.r_[1, -rho, np.zeros(n - 2)] / (1 - abs(rho) ** 2), atol=1e-9)
    assert la.solve_toeplitz([], np.zeros((0, 2))).shape == (0, 2)


def test_structured_matrices_keep_integers_and_take_scipys_odd_arguments():
    calls = [
        lambda linalg: linalg.block_diag(),
        lambda linalg: linalg.block_diag(1, [2, 3], np.zeros((0, 2), int), [[4], [5]]),
        lambda linalg: linalg.block_diag([True], [[False, True]]),
        lambda linalg: linalg.toeplitz([1, 2, 3], [9, 4]),
        lambda linalg: linalg.toeplitz(5),
        lambda linalg: linalg.toeplitz([1j, 2j]),
        lambda linalg: linalg.circulant([1, 2, 3]),
        lambda linalg: linalg.circulant([]),
    ]
    for call in calls:
        assert_array_equal(np.asarray(call(la)), call(scipy.linalg), strict=True)


def test_multi_dot_takes_the_cheapest_order():
    # Any other would form a matrix of 10^12 elements.
    tall = np.ones((10**6, 1))
    product = la.multi_dot([tall, tall.T, tall, tall.T, tall[:, 0]])
    assert_array_equal(product, np.full(10**6, 1e12))


ONES, LU = np.ones(3), (np.eye(3), [0, 1, 2])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: la.solve_banded((1, 1), np.ones((2, 3)), ONES), pb.ShapeError, r"1 \+ 1 \+ 1"),
        (lambda: la.solve_banded((0, 0), [ONES], [1, 2]), pb.ShapeError, "matrix's 3"),
        (lambda: la.solve_banded((-1, 1), [ONES], ONES), ValueError, "from 0"),
        (lambda: la.solve_banded(1, [ONES], ONES), TypeError, "pair"),
        (lambda: la.solve_banded((0, 0), [ONES], ONES * np.inf), ValueError, "`b`.*infs or NaNs"),
        (lambda: la.cholesky_banded([[1, 1, -1]]), LinAlgError, "definite: pivot 2"),
        (lambda: la.cholesky_banded(np.ones((0, 3))), pb.ShapeError, "main diagonal"),
        (lambda: la.cho_solve_banded(([[1, 0, 1]], True), ONES), LinAlgError, "pivot 1"),
        (lambda: la.solve_toeplitz([0, 1, 2], ONES), LinAlgError, "leading blocks"),
        (lambda: la.solve_toeplitz(np.cos(np.arange(3)), ONES), LinAlgError, "singular"),
        (lambda: la.solve_toeplitz((ONES, [1, 2]), ONES), pb.ShapeError, "one length"),
        (lambda: la.lu_solve((np.eye(3), [1, 2, 3]), ONES), ValueError, "counted from 0"),
        (lambda: la.lu_solve((np.eye(3), ONES), ONES), TypeError, "integers"),
        (lambda: la.lu_solve(la.lu_factor(np.ones((3, 3))), ONES), LinAlgError, "pivot 1"),
        (lambda: la.lu_solve(LU, ONES, trans=3), ValueError, "trans"),
        (lambda: la.multi_dot([ONES]), ValueError, "at least two"),
        (lambda: la.multi_dot([ONES, ONES, ONES]), pb.ShapeError, "array 1"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_solve_that_fails_within_a_derivative_raises():
    # Zeros solve this, but any other right-hand side meets a singular leading block.
    f = lambda b: pb.sum(la.solve_toeplitz([0.0, 1], b))
    assert f(np.zeros(2)) == 0
    for derivative in (pb.grad(f), pb.jacfwd(f), pb.jit(pb.grad(f))):
        with pytest.raises(la.LinAlgError, match=r"solve_toeplitz.*derivative"):
            derivative(np.zeros(2))
