"""Derivatives of draws, against those of quantiles and of expectations."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import pullback as pb
from pullback import random

KEY = random.key(2027)
COUNT = 20_000


def slope_of(f):
    return lambda a: pb.jvp(f, (a,), (pb.ones_like(a),))[1]


def reverse_slope_of(f):
    return pb.grad(lambda a: pb.sum(f(a)))


def to_second_order(f, derive=slope_of):
    return lambda a: [f(a), derive(f)(a), derive(derive(f))(a)]


def slopes_of_log_quantile(a, y):
    """Twice differentiates P(a, e^y) = constant."""
    x, score = mpmath.exp(y), lambda u: u - mpmath.digamma(a)
    if a < 200:
        tail = lambda b: mpmath.gammainc(b, 0, x, regularized=True)
        _, *rates = mpmath.diffs(tail, a, 2, h=a * 1e-20)
        first, second = (rate / mpmath.exp(a * y - x - mpmath.loggamma(a)) for rate in rates)
    else:
        step = (1 if x > a else -1) / (abs(x - a) + mpmath.sqrt(a))
        nodes = [y + k * step for k in (0, 3, 10, 30, 100)]
        mean, variance = mpmath.digamma(a), mpmath.psi(1, a)
        density = lambda u: mpmath.exp(a * (u - y) - mpmath.exp(u) + x)
        first, second = (
            -mpmath.quad(lambda u, g=g: g(u - mean) * density(u), nodes, method="gauss-legendre")
            for g in (lambda s: s, lambda s: s * s - variance)
        )
    return -first, -(second - 2 * score(y) * first + (a - x) * first**2)


@pb.jit
def compiled_slopes(a):
    return [
        to_second_order(lambda a, draw=draw: draw(KEY, a, COUNT))(a)
        for draw in (random.loggamma, random.gamma)
    ]


@pytest.mark.parametrize("a", [1e-30, 1e-3, 0.05, 0.9, 1, 6, 120, 999, 1000, 1e5, 1e10])
def test_gamma_draws_move_as_their_quantiles_in_both_tails(a):
    logs, plain = np.asarray(compiled_slopes(float(a)))
    with mpmath.workdps(70 if a < 200 else 35):
        for i in np.argsort(logs[0])[[0, COUNT // 3, -300, -1]]:
            y = mpmath.log(plain[0, i]) if a > 1 else mpmath.mpf(logs[0, i])
            first, second = slopes_of_log_quantile(mpmath.mpf(a), y)
            expected = [first, second, mpmath.exp(y) * first, mpmath.exp(y) * (second + first**2)]
            errors = abs(np.r_[logs[1:, i], plain[1:, i]] - np.array(expected, float))
            allowed = abs(np.array(expected, float)) * [1e-11, 1e-9, 1e-11, 1e-8] + 1e-300
            assert (errors <= allowed).all(), (float(y), errors / allowed)


def test_every_mode_gives_the_same_derivatives():
    a = np.geomspace(1e-4, 1e8, 40)
    f = lambda a: random.gamma(KEY, a)
    expected = np.asarray(to_second_order(f)(a))
    reverse = to_second_order(f, reverse_slope_of)
    mapped = pb.vmap(reverse, out_axes=1)(np.stack([2 * a, a]))
    for result in (reverse(a), pb.jit(reverse, shapes=[(None,)])(a), np.asarray(mapped)[..., 1]):
        assert_allclose(np.asarray(result), expected, rtol=1e-7, atol=1e-300)
    narrow = slope_of(f)(a.astype(np.float32))
    assert narrow.dtype == np.float32
    assert_allclose(narrow, expected[1], rtol=1e-4, atol=1e-37)


@pytest.mark.parametrize(
    ("statistic", "a", "expected"),
    [
        (lambda a: random.gamma(KEY, a, COUNT) ** 2, 0.7, [0.7 * 1.7, 2.4, 2]),
        (lambda a: random.loggamma(KEY, a, COUNT), 1e-3, special.polygamma([0, 1, 2], 1e-3)),
        (lambda a: random.beta(KEY, a, 3, COUNT), 2.0, [2 / 5, 3 / 25, -6 / 125]),
        (lambda b: random.beta(KEY, 0.5, b, COUNT), 0.5, [1 / 2, -1 / 2, 1]),
        (
            lambda a: random.dirichlet(KEY, a * np.array([1, 0, 1]) + 1, COUNT)[:, 1],
            0.5,
            [1 / 4, -2 / 16, 8 / 64],
        ),
        (lambda df: random.t(KEY, df, COUNT) ** 2, 12.0, [1.2, -0.02, 0.004]),
    ],
)
def test_means_of_derivatives_are_derivatives_of_means(statistic, a, expected):
    samples = np.asarray(to_second_order(statistic)(pb.asarray(a)))
    errors = samples.std(1) / np.sqrt(COUNT)
    assert (abs(samples.mean(1) - expected) < 4 * errors).all()
    assert (errors < 0.1 * np.abs(expected)).all()


@pytest.mark.parametrize("a", [1e-3, 1e-8, 1e-100])
def test_draws_that_underflow_have_finite_derivatives(a):
    for draw in (
        lambda a: random.gamma(KEY, a),
        lambda a: random.beta(KEY, a, 2 * a),
        lambda a: random.dirichlet(KEY, a)[:, 0],
    ):
        for derive in (slope_of, reverse_slope_of):
            assert all(
                np.isfinite(y).all() for y in to_second_order(draw, derive)(np.full((50, 2), a))
            )


def test_a_discrete_draw_is_a_constant_so_a_score_function_estimate_is_right():
    def surrogate(lam):
        counts = random.poisson(KEY, lam, COUNT)
        return pb.mean(counts * (counts * pb.log(lam) - lam))

    counts = np.asarray(random.poisson(KEY, 4.0, COUNT))
    assert_allclose(pb.grad(surrogate)(4.0), np.mean(counts * (counts / 4 - 1)))
    assert_allclose(pb.grad(surrogate)(4.0), 1, atol=0.1)

    def picked(logits):
        return logits[random.categorical(KEY, logits)]

    logits = np.array([0.1, -np.inf, 0.5])
    assert_array_equal(pb.grad(picked)(logits), np.eye(3)[int(random.categorical(KEY, logits))])


def test_the_symmetric_root_has_derivatives_unless_it_is_singular():
    def draw(a):
        return random.multivariate_normal(KEY, pb.zeros(2), a @ a.mT, method="eigh")

    pb.check_grads(draw, (np.eye(2),), order=2)
    mixed = np.stack([np.eye(2), np.ones((2, 2))])
    for derive in (slope_of, reverse_slope_of):
        for mode in (derive(draw), pb.jit(derive(draw))):
            regular, singular = np.asarray(mode(mixed))
            assert np.isfinite(regular).all() and np.isnan(singular).all()
