"""Values and gradients of the matrix equations do not depend on units."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb
from spectra import hermitian_part, normal

la = pb.linalg
N = 5
COUPLINGS = {
    "dense": lambda g: g,
    "slight": lambda g: 1e-4 * g,
    "none": lambda g: 0 * g,
    "one way": np.triu,
    "nearly one way": lambda g: np.triu(g) + 1e-30 * np.eye(N, k=1 - N),
    "blocks": lambda g: g * (np.arange(N)[:, None] // 2 <= np.arange(N) // 2),
}


def plants(rng, coupling):
    """Matrices with eigenvalues between about 1 and 2, with their states in any order."""
    for _ in range(4):
        order = rng.permutation(N)
        a = COUPLINGS[coupling](normal(rng, (N, N)) / 4) + np.diag(np.linspace(1, 2, N))
        yield a[order][:, order]


def with_gradients(f, arguments):
    y, back = pb.vjp(f, *arguments)
    return map(np.asarray, (y, *back(np.cos(np.arange(y.size)).reshape(y.shape))))


def assert_same(f, *arguments):
    """`f(units, ...)` converts to those that `units(span, count)` draws, and converts back."""
    rng = np.random.default_rng(1)
    plain = lambda *xs: f(lambda span, count=(): np.ones(count), *xs)
    other = lambda *xs: f(lambda span, count=(): 10 ** rng.uniform(-span, span, count), *xs)
    for _ in range(2):
        for x, y in zip(*(with_gradients(g, arguments) for g in (plain, other)), strict=True):
            assert_allclose(y, x, rtol=0, atol=1e-9 * abs(x).max())


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize("is_discrete", [False, True])
def test_riccati(coupling, is_discrete):
    def f(units, a, b, q, r):
        d, u, cost, rate = units(12, N), units(12, 2), units(40), 1 if is_discrete else units(20)
        q, r = (cost * hermitian_part(x) / np.outer(e, e) for x, e in ((q, d), (r, u)))
        solve = la.solve_discrete_are if is_discrete else la.solve_continuous_are
        x = solve(rate * a * d[:, None] / d, rate * b * d[:, None] / u, rate * q, rate * r)
        return x * np.outer(d, d) / cost

    rng = np.random.default_rng(0)
    for a in plants(rng, coupling):
        a = 0.6 * a if is_discrete else a - 1.6 * np.eye(N)
        assert_same(f, a, normal(rng, (N, 2)), np.eye(N) + 0.3, np.eye(2) + 0.3)


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_linear_equations_and_the_root(coupling):
    def f(units, a, q):
        d, e, rate = units(12, N), units(12, N), units(20)
        left, right, both = a * d[:, None] / d, a.T * e[:, None] / e, np.outer(d, d)
        results = [
            la.solve_continuous_lyapunov(rate * left, rate * q * both) / both,
            la.solve_discrete_lyapunov(left / 3, q * both) / both,
            la.solve_sylvester(left, right, q * d[:, None] / e) / d[:, None] * e,
            la.sqrtm(rate * left) / d[:, None] * d / np.sqrt(rate),
        ]
        return pb.stack(results)

    rng = np.random.default_rng(0)
    for a in plants(rng, coupling):
        assert_same(f, a, normal(rng, (N, N)))


@pytest.mark.parametrize("scale", [1e-200, 1e-26, 1e-20, 1e-18, 1e30, 1e200])
def test_a_kalman_filter_at_any_level_of_noise(scale):
    dt = 1e-3
    a, b = np.array([[1, 0], [dt, 1]]), np.array([[1.0], [0]])
    q = np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
    expected = scipy.linalg.solve_discrete_are(a, b, q, 1)
    assert_allclose(la.solve_discrete_are(a, b, scale * q, scale) / scale, expected, rtol=1e-9)


def test_a_stable_plant_that_costs_nothing_is_left_alone():
    rod = np.eye(8, k=1) + np.eye(8, k=-1) - 2 * np.eye(8)
    a = scipy.linalg.expm(1e-3 * rod)
    assert_allclose(la.solve_discrete_are(a, 1e-3 * a[:, :1], 0 * a, 1e-20), 0, atol=1e-40)
