"""Linear algebra inside branches, loops and right-hand sides."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb
from matrices import positive_definite, well_conditioned
from pullback import _core

la = pb.linalg
LinAlgError = np.linalg.LinAlgError

FUNCTIONS = {
    "cholesky": la.cholesky,
    "solve": lambda a: la.solve(a, np.ones(3)),
    "solve_triangular": lambda a: la.solve_triangular(a, np.ones(3), lower=True),
    "mvn_logpdf": lambda a: la.mvn_logpdf(np.ones(3), 0, a),
    "lu": lambda a: la.lu(a)[2],
    "det": la.det,
    "slogdet": lambda a: la.slogdet(a).logabsdet,
    "norm": la.norm,
    "eigh": lambda a: la.eigh(a).eigenvectors ** 2,
    "eigvalsh": la.eigvalsh,
    "funmh": lambda a: la.funmh(a, pb.log),
    "svd": lambda a: la.svd(a).U ** 2,
    "qr": lambda a: la.qr(a).Q,
    "polar": lambda a: la.polar(a).p,
    "pinv": la.pinv,
    "expm": la.expm,
}
UNROLLED = list(FUNCTIONS)[:8]


def scalar(name):
    return lambda a: pb.sum(pb.sin(FUNCTIONS[name](a)))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_member_in_the_other_branch_neither_raises_nor_adds_to_derivatives(name):
    good = positive_definite(np.random.default_rng(0), (3, 3))
    members = np.stack([np.zeros((3, 3)), good, np.full((3, 3), np.nan)])
    f = scalar(name)

    def total(scale):
        member = lambda a: pb.cond(a[0, 0] > 0, lambda: f(scale * a), lambda: 0.0 * scale)
        return pb.sum(pb.vmap(member)(members))

    alone = lambda scale: f(scale * good)
    for derivative in (pb.grad, pb.hessian):
        assert_allclose(pb.jit(derivative(total))(1.0), derivative(alone)(1.0), atol=1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_loop_has_the_derivatives_of_its_steps_written_out(name):
    a = positive_definite(np.random.default_rng(0), (3, 3))
    step = lambda _, x: 1 + 0.1 * pb.tanh(scalar(name)(a + x * np.diag([1.0, 2, 4])) + 5 * x)
    looped = lambda x: pb.fori_loop(0, 3, step, x)
    written = lambda x: step(2, step(1, step(0, x)))
    for derivative in (pb.grad, pb.hessian):
        assert_allclose(derivative(looped)(0.1), derivative(written)(0.1), rtol=1e-7)


def test_a_failure_late_in_a_compiled_loop_is_raised():
    def step(total, shift):
        return total + la.cholesky(np.ones((2, 2)) + shift * np.eye(2))[1, 1], None

    f = pb.jit(lambda shifts: pb.scan(step, 0.0, shifts)[0])
    assert np.isfinite(f(np.linspace(2, 1, 5000)))
    with pytest.raises(LinAlgError, match="positive definite: pivot 1"):
        f(np.linspace(2, -0.1, 5000))


@pytest.mark.parametrize("name", UNROLLED)
def test_small_solves_and_their_gradients_unroll(name):
    a = positive_definite(np.random.default_rng(0), (3, 3))
    gradient = pb.grad(scalar(name))
    (unrolled,) = _core.run_unrolled(lambda args: [gradient(args[0])], [a])
    assert_allclose(unrolled, gradient(a), atol=1e-13)


def test_an_ensemble_with_a_mass_matrix():
    masses = well_conditioned(np.random.default_rng(0), (5, 3, 3))
    start = np.array([1.0, 2, 3])

    def end(mass):
        rhs = lambda t, y, mass: la.solve(mass * (1 + t), -y)
        return pb.ode.solve(rhs, start, np.array([0.0, 1]), mass, rtol=1e-10, atol=1e-12).ys[-1, 0]

    for mass, gradient in zip(masses, pb.vmap(pb.grad(end))(masses), strict=True):
        inverse = np.linalg.inv(mass)  # y(1) = expm(-log(2) inverse) start.
        seed = np.outer([1, 0, 0], start)
        pulled = scipy.linalg.expm_frechet(-np.log(2) * inverse.T, seed, compute_expm=False)
        assert_allclose(gradient, np.log(2) * inverse.T @ pulled @ inverse.T, atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"lower": True}])
def test_cho_factor_feeds_cho_solve(options):
    a, b = np.array([[4.0, 2.0], [2.0, 10.0]]), np.array([8.0, 22.0])
    factor, lower = pb.linalg.cho_factor(a, **options)
    assert lower is bool(options)
    assert_allclose(factor if lower else factor.T, [[2, 0], [1, 3]])
    solve = lambda scale: pb.linalg.cho_solve(pb.linalg.cho_factor(scale * a, **options), b)
    assert_allclose(pb.jit(pb.jacrev(solve))(1.0), [-1, -2])
