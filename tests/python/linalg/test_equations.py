"""The matrix equations, `sqrtm` and `logm`: complex input, defective values, and refusals."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb
from checker import _check_derivatives
from matrices import exact_slope
from spectra import adjoint, hermitian, hermitian_part, near_diagonal, normal, similar

la = pb.linalg
TURN, SHIFT = np.array([[0.0, 1], [-1, 0]]), np.eye(3, k=1)
FUNCTIONS = {
    "sqrtm": la.sqrtm,
    "logm": la.logm,
    "continuous": lambda a: la.solve_continuous_lyapunov(a, pb.ones_like(a)),
    "discrete": lambda a: la.solve_discrete_lyapunov(a, pb.ones_like(a)),
}
RICCATI = ["solve_continuous_are", "solve_discrete_are"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_derivatives_at_repeated_and_defective_values(rng, name):
    block = np.eye(3) / 2 + SHIFT / 4
    for a in (np.eye(3) / 2, block, similar(rng, block), similar(rng, block + 0.2j * np.eye(3))):
        _check_derivatives(lambda a: [FUNCTIONS[name](a)], [a], rng, 2, 1e-6)


@pytest.mark.parametrize("name", ["sqrtm", "logm"])
def test_slopes_against_many_digits(rng, name):
    a, direction = similar(rng, np.diag([1e-3, 1, 40]) + SHIFT), normal(rng, (3, 3))
    expected = exact_slope(getattr(mpmath, name), a, direction)
    slope = pb.jvp(getattr(la, name), [a], [direction])[1]
    assert_allclose(slope, expected, atol=1e-10 * abs(expected).max())


@pytest.mark.parametrize("dtype", [float, complex])
def test_large_equations_and_broadcasting(rng, dtype):
    a, b = near_diagonal(rng, (60, 60), 0, dtype), near_diagonal(rng, (33, 33), 2)
    q, c = normal(rng, (2, 60, 60)), normal(rng, (2, 60, 33), dtype)
    x = np.asarray(la.solve_sylvester(a, [b, 2 * b], c[:, None]))
    assert_allclose(a @ x + x @ [b, 2 * b], np.stack([c, c], 1), atol=1e-12)
    x = np.asarray(la.solve_discrete_lyapunov(a, q))
    assert_allclose(x - a @ x @ adjoint(a), q, atol=1e-12)
    a = a - np.eye(60)
    x = np.asarray(la.solve_continuous_lyapunov(a, q))
    assert_allclose(a @ x + x @ adjoint(a), q, atol=1e-12)
    assert_allclose(la.logm(scipy.linalg.expm(2 * a)), 2 * a, atol=1e-12)
    assert_allclose(la.sqrtm(a @ a), -a, atol=1e-12)


def test_the_units_of_the_states_do_not_count():
    # An oscillator driven by white noise has the variances 1 / (4 z w^3) and 1 / (4 z w).
    w, z = 1e9, 1e-3
    x = la.solve_continuous_lyapunov([[0, 1], [-w * w, -2 * z * w]], [[0, 0], [0, -1]])
    assert_allclose(np.diag(x), [1 / (4 * z * w**3), 1 / (4 * z * w)], rtol=1e-11)
    rates = np.array([1e-12, 1e12])
    assert_allclose(la.solve_continuous_lyapunov(np.diag(rates), np.eye(2)), np.diag(0.5 / rates))
    assert_allclose(la.logm(np.diag(rates)), np.diag(np.log(rates)))
    assert_allclose(la.sqrtm(np.diag(rates)), np.diag(np.sqrt(rates)))


@pytest.mark.parametrize(
    ("name", "a", "match"),
    [
        ("continuous", TURN, "imaginary axis"),
        ("continuous", np.diag([1.0, -1, 2]), "singular"),
        ("continuous", SHIFT, "singular"),
        ("discrete", np.eye(3) + SHIFT, "unit circle"),
        ("discrete", np.diag([2, 0.5]), "singular"),
        ("sqrtm", np.diag([1.0, -1]), "negative"),
        ("sqrtm", -np.eye(2), "negative"),
        ("sqrtm", np.eye(2, k=1), "defective|negative"),
        ("sqrtm", SHIFT + 0j, "defective"),
        ("logm", np.diag([1.0, 0]), "singular"),
        ("logm", SHIFT + 0j, "singular"),
        ("logm", np.eye(2, k=1) - np.eye(2), "defective|negative"),
    ],
)
@pytest.mark.parametrize("bits", [32, 64])
def test_no_answer_is_refused_in_any_coordinates(rng, name, a, match, bits):
    dtype = f"complex{2 * bits}" if np.iscomplexobj(a) else f"float{bits}"
    for matrix in [a, *(similar(rng, a) for _ in range(30))]:
        with pytest.raises(la.LinAlgError, match=match):
            FUNCTIONS[name](matrix.astype(dtype))


def test_a_negative_eigenvalue_of_a_complex_matrix_counts_as_above_the_axis(rng):
    a = hermitian(rng, (3, 3), [-4, -4, 1])
    values, vectors = np.linalg.eigh(a)
    for ours, theirs in ((la.sqrtm, np.sqrt), (la.logm, np.log)):
        assert_allclose(ours(a), vectors * theirs(values + 0j) @ adjoint(vectors), atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_singular_covariance_has_a_root_but_that_no_derivative(rng, dtype):
    for n, rank in [(3, 0), (3, 1), (5, 3), (40, 7)] * 5:
        factor = normal(rng, (n, rank)).astype(dtype)
        a = factor @ factor.T
        root = np.asarray(la.sqrtm(a))
        assert_allclose(root @ root, a, atol=30 * n * np.finfo(dtype).eps * abs(a).max())
        with pytest.raises(la.LinAlgError, match="no derivative"):
            pb.grad(lambda a: pb.trace(la.sqrtm(a)))(a)


def test_the_root_of_a_projector_is_itself(rng):
    a = np.array([[0.0, 1, 2], [0, 1, 2], [0, 0, 0]])
    assert_allclose(la.sqrtm(a), a, atol=1e-14)


@pytest.mark.parametrize("name", RICCATI)
@pytest.mark.parametrize("dtype", [float, complex])
def test_riccati_with_every_argument(rng, name, dtype):
    a, e = near_diagonal(rng, (3, 3), 0.7, dtype), near_diagonal(rng, (3, 3), 1.2)
    b, s = normal(rng, (3, 2), dtype), normal(rng, (3, 2), dtype) / 9
    q, r = hermitian(rng, (3, 3), [1, 2, 3]), hermitian(rng, (2, 2), [1, 2])
    arguments = [a, b, q, r, e, s] if dtype is complex else [a, b, q.real, r.real, e, s]
    assert_allclose(getattr(la, name)(*arguments), getattr(scipy.linalg, name)(*arguments), 1e-9)
    f = lambda a, b, q, r, *rest: [getattr(la, name)(a, b, *map(hermitian_part, (q, r)), *rest)]
    _check_derivatives(f, arguments, rng, 2, 1e-5)


@pytest.mark.parametrize("r", [1e-16, 1e-6, 1, 1e6, 1e16])
def test_the_double_integrator_at_any_price_of_control(r):
    x = la.solve_continuous_are(np.eye(2, k=1), [[0], [1]], np.diag([1, 0]), r)
    expected = [[2**0.5 * r**0.25, r**0.5], [r**0.5, 2**0.5 * r**0.75]]
    assert_allclose(x, expected, rtol=1e-12)


def test_riccati_at_its_edges():
    assert_allclose(la.solve_continuous_are(1, 1, 1, 1), [[1 + 2**0.5]])
    assert_allclose(la.solve_continuous_are(1, 1, 0, 1), [[2]])
    assert_allclose(
        la.solve_continuous_are(TURN - np.eye(2), [[1], [2]], 0 * TURN, 1), 0, atol=1e-15
    )
    assert_allclose(la.solve_continuous_are(-1, np.zeros((1, 0)), 1, np.zeros((0, 0))), [[0.5]])
    # With free control, a chain of delays costs each state once for each step that it has left.
    x = la.solve_discrete_are(np.eye(30, k=1), np.eye(30)[:, -1:], np.eye(30), 0)
    assert_allclose(x, np.diag(np.arange(1, 31)), atol=1e-11)


@pytest.mark.parametrize("name", RICCATI)
def test_no_stabilising_solution_in_any_coordinates(rng, name):
    unstable, stable = (1, -1) if name == RICCATI[0] else (2, 0.5)
    out_of_reach = np.diag([unstable, stable, stable / 2]), np.array([[0], [1], [1]]), np.eye(3)
    unseen = scipy.linalg.block_diag(TURN, stable), np.ones((3, 1)), np.diag([0, 0, 1])
    for a, b, q in (out_of_reach, unseen):
        for u in [np.eye(3), *np.linalg.qr(normal(rng, (40, 3, 3)))[0]]:
            with pytest.raises(la.LinAlgError, match="no stabilising"):
                getattr(la, name)(u @ a @ u.T, u @ b, u @ q @ u.T, 1)


@pytest.mark.parametrize(
    ("changes", "error", "match"),
    [
        ({"r": np.ones((2, 2))}, la.LinAlgError, "cost of the control"),
        ({"q": np.tri(2)}, la.LinAlgError, "`q` must be symmetric"),
        ({"s": np.full((2, 2), np.nan)}, la.LinAlgError, "`s` must be finite"),
        ({"b": np.ones((3, 2))}, pb.ShapeError, "`b` must hold"),
        ({"e": np.ones((2, 2))}, la.LinAlgError, "singular"),
    ],
)
def test_a_bad_regulator(changes, error, match):
    with pytest.raises(error, match=match):
        la.solve_continuous_are(**dict.fromkeys("abqr", np.eye(2)) | changes)


@pytest.mark.parametrize("name", [*FUNCTIONS, "riccati"])
def test_a_member_that_is_not_taken_neither_raises_nor_spoils(name):
    one = np.eye(2)
    f = FUNCTIONS.get(name, lambda a: la.solve_discrete_are(a, one, one, one))
    each = lambda a, take: pb.cond(take, lambda: pb.sum(f(a)), lambda: pb.sum(a))
    members = np.stack([one / 2, np.full((2, 2), np.nan), np.diag([0.0, -1])])
    slopes = pb.grad(lambda a: pb.sum(pb.vmap(each)(a, np.arange(3) == 0)))(members)
    assert_allclose(slopes[0], pb.grad(lambda a: pb.sum(f(a)))(one / 2))
    assert_allclose(slopes[1:], 1)
