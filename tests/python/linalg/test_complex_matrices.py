"""Complex matrices that are singular, ill conditioned, large or wrong."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose

import pullback as pb
from pullback import _core

la = pb.linalg
LinAlgError = np.linalg.LinAlgError


def normal(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def with_values(values, hermitian=False):
    u, v = (np.linalg.qr(normal(len(values), len(values), seed=seed))[0] for seed in (1, 2))
    return (u * values) @ (u if hermitian else v).conj().T


def minors(a):
    without = lambda i, j: np.delete(np.delete(a, i, 0), j, 1)
    places = range(len(a))
    return np.array(
        [[(-1) ** (i + j) * np.linalg.det(without(i, j)) for j in places] for i in places]
    )


@pytest.mark.parametrize("n", [6, 40])
def test_factors_are_exact_to_rounding_however_ill_conditioned(n):
    a = with_values(np.geomspace(1, 1e-14, n), hermitian=True)
    factor = np.asarray(la.cholesky(a))
    assert_allclose(factor @ factor.conj().T, a, rtol=0, atol=1e-15)
    q, r = map(np.asarray, la.qr(a[:, [0, *range(n - 2)]], mode="complete"))
    assert_allclose(q.conj().T @ q, np.eye(n), rtol=0, atol=1e-14)
    assert_allclose(q @ r, a[:, [0, *range(n - 2)]], rtol=0, atol=1e-15)


@pytest.mark.parametrize("n", [2, 5, 18])
def test_the_gradient_of_det_is_the_conjugate_cofactors_at_singular_matrices(n):
    chain = np.triu(normal(n, n), 1) / n + 1j * np.eye(n, k=1)  # Every pivot is zero.
    gradient = pb.grad(lambda a: la.det(a).real)
    for a in (chain, with_values(np.arange(n) / 3), np.zeros((n, n), complex)):
        expected = minors(a).conj()
        for mode in (gradient, pb.jit(gradient)):
            assert_allclose(mode(a), expected, rtol=0, atol=1e-12 * abs(expected).max())


def test_a_characteristic_polynomial_has_its_curvature_at_a_double_root():
    roots = np.array([1j, 1j, 2, -1 + 1j])
    a = with_values(roots, hermitian=True)
    polynomial = lambda t: la.det((t + 1j) * np.eye(4) - a).imag
    assert_allclose(pb.hessian(polynomial)(0.0), 2 * np.prod(1j - roots[2:]).imag, rtol=1e-12)


def test_a_determinant_leaves_the_range_only_if_its_value_does():
    a = np.diag([1e200j, 1e200, 1e-200 + 1e-200j, 1e-200])
    for det in (la.det, pb.jit(la.det)):
        assert_allclose(det(a), -1 + 1j)
    assert_allclose(pb.grad(lambda a: la.det(a).real)(a), np.diag((-1 + 1j) / np.diag(a)).conj())
    sign, logarithm = la.slogdet(np.stack([1e300j * np.eye(3), np.zeros((3, 3))]))
    assert_allclose(sign, [-1j, 0])
    assert_allclose(logarithm, [900 * np.log(10), -np.inf])


@pytest.mark.parametrize("n", [3, 20])
def test_a_member_that_fails_in_cholesky_ex_adds_nothing_to_a_gradient(n):
    good = with_values(1.0 + np.arange(n), hermitian=True)
    members = np.stack([good, good - 2 * np.eye(n), np.tril(good), good * np.nan])

    def total(scale):
        factor, ok = la.cholesky_ex(scale * members)
        return pb.sum(pb.where(ok, pb.sum(abs(factor) ** 2, axis=(1, 2)), 0))

    assert np.asarray(la.cholesky_ex(members).ok).tolist() == [True, False, False, False]
    assert_allclose(pb.grad(total)(1.0), np.trace(good).real)


def test_cho_solve_takes_either_triangle_and_scipys_factors():
    a, b = with_values([1.0, 2, 3], hermitian=True), normal(3)
    for factor in (la.cho_factor(a), la.cho_factor(a, True), scipy.linalg.cho_factor(a)):
        assert_allclose(la.cho_solve(factor, b), np.linalg.solve(a, b))


def test_powers_and_condition_numbers():
    a = normal(2, 3, 3)
    for n in (-2, 0, 3):
        assert_allclose(la.matrix_power(a, n), np.linalg.matrix_power(a, n))
    assert_allclose(la.cond(a, 1), np.linalg.cond(a, 1))


def test_the_euclidean_norm_is_smooth_where_an_element_is_zero():
    curvature = pb.hessian(lambda t: la.norm(pb.stack([3 + 4j, 1j * t])))(0.0)
    assert_allclose(curvature, 1 / 5)


@pytest.mark.parametrize("f", [la.inv, la.cholesky, la.det, la.slogdet, la.lu_factor, la.norm])
def test_a_small_matrix_and_its_gradient_become_straight_line_code(f):
    total = lambda a: pb.sum(abs(pb.tree.leaves(f(a))[0] + 1j))
    a = with_values([1.0, 2, 3], hermitian=True)
    (gradient,) = _core.run_unrolled(lambda xs: [pb.grad(total)(xs[0])], [a])
    assert_allclose(gradient, pb.grad(total)(a), atol=1e-13)


def test_a_two_port_is_solved_within_a_compiled_loop():
    a = np.array([[1, 1j], [1j, -1]])  # Singular.
    step = lambda shift, x: la.solve(a + shift * np.diag([0, 1]), x)
    chain = lambda shift: pb.fori_loop(0, 3, lambda _, x: step(shift, x), a[0] + 1)
    assert "call:" not in str(pb.explain(chain, 0.5))
    cube = np.linalg.matrix_power(a + np.diag([0, 0.5]), 3)
    assert_allclose(pb.jit(chain)(0.5), np.linalg.solve(cube, a[0] + 1))
    for mode in (step, pb.jit(step)):
        with pytest.raises(LinAlgError, match="rounding alone"):
            mode(1e-15, a[0])


def derivative(mode, f, a):
    total = lambda a: pb.sum(f(a).real)
    return pb.grad(total)(a) if mode == "reverse" else pb.jvp(total, [a], [np.ones_like(a)])[1]


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_qr_has_no_derivative_where_a_phase_is_arbitrary(mode):
    tall, deficient = normal(3, 2), with_values([1.0, 0])
    with pytest.raises(LinAlgError, match="arbitrary phases"):
        derivative(mode, lambda a: la.qr(a, mode="complete").Q, tall)
    with pytest.raises(LinAlgError, match="past the rank"):
        derivative(mode, lambda a: la.qr(a).Q, deficient)
    leading = derivative(mode, lambda a: la.qr(a, mode="complete").Q[:, :2], tall)
    assert_allclose(leading, derivative(mode, lambda a: la.qr(a).Q, tall))


SINGULAR = with_values([3.0, 2, 1, 0])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: la.inv(SINGULAR), LinAlgError, "inv: the matrix is singular"),
        (lambda: la.solve(np.eye(3) * 1j, np.ones(2)), pb.ShapeError, r"\(3, 3\) and \(2,\)"),
        (lambda: la.solve(np.eye(3), np.ones(2) * 1j), pb.ShapeError, r"\(3, 3\) and \(2,\)"),
        (lambda: la.cholesky(np.diag([1, 1 + 1j])), LinAlgError, r"Hermitian.*1\+1j at \[1, 1\]"),
        (lambda: la.cholesky([[1, 0], [1e-3j, 1]]), LinAlgError, "Hermitian"),
        (lambda: la.cholesky(np.diag([1j, np.nan])), LinAlgError, r"finite.*nan.* at \[1, 1\]"),
        (lambda: la.cho_solve(([[1j, 1], [0, 1e-9j]], False), [1, 1]), LinAlgError, "singular"),
        (lambda: la.mvn_logpdf([1j], 0, [[1]]), TypeError, "must be real"),
        (lambda: pb.sparse.cholesky(np.eye(2) + 0j), TypeError, "must be real"),
        (lambda: pb.sparse.solve(np.diag([1j, 1, 0]), np.ones(3)), LinAlgError, "unknown 2"),
        (lambda: pb.sparse.solve(SINGULAR, np.ones(4)), LinAlgError, "singular"),
    ],
)
def test_an_error_speaks_of_the_complex_matrix(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_damped_wave_on_a_grid():
    line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(30, 30))
    stiffness, load = scipy.sparse.kronsum(line, line), normal(900)
    a = (stiffness + (0.1j - 4) * scipy.sparse.eye_array(900)).tocsr()  # An imaginary diagonal.
    assert_allclose(a @ np.asarray(pb.sparse.solve(a, load)), load, atol=1e-11)
    assert_allclose(stiffness @ np.asarray(pb.sparse.cholesky(stiffness).solve(load)), load)
    assert (pb.sparse.asmatrix(a).to_scipy() != a).nnz == 0


@pytest.mark.parametrize("assume", ["sym", "her", "pos"])
def test_plain_python_reads_the_triangle_that_scipy_reads(assume):
    f = lambda a: scipy.linalg.solve(a, np.ones(3), assume_a=assume)
    a = normal(3, 3) * (1 - np.eye(3)) + 6 * np.eye(3)
    assert_allclose(pb.jit(pb.traceable(f))(a), f(a))
