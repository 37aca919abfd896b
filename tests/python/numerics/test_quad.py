"""Integrals and their first two derivatives, against closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special

import pullback as pb
from pullback.integrate import SolveError, quad

INF, PI, ROOT_PI = math.inf, math.pi, math.sqrt(math.pi)


def area(*args, **options):
    return quad(*args, **options)[0]


# The integral as a function of p, the closed form, and p.
KNOWN = {
    "a limit": (lambda p: area(pb.cos, p, 0), lambda p: -pb.sin(p), 20.0),
    "no width": (lambda p: area(pb.exp, 1.0, p), lambda p: pb.exp(p) - math.e, 1.0),
    "the whole line": (
        lambda p: area(lambda x, k: pb.exp(-k * x * x), -INF, INF, args=p),
        lambda p: pb.sqrt(PI / p),
        2.0,
    ),
    "a slow tail": (lambda p: area(lambda x: x**-p, 1, INF), lambda p: 1 / (p - 1), 1.1),
    "a tail that overflows": (
        lambda p: area(lambda x: x**4 * pb.exp(x / p) / pb.expm1(x / p) ** 2, 0, INF),
        lambda p: 4 * PI**4 / 15 * p**5,
        0.5,
    ),
    "a singularity": (lambda p: area(lambda x: x**p, 0, 1), lambda p: 1 / (p + 1), -0.9),
    "two singularities": (
        lambda p: area(lambda x: x**-p * (1 - x) ** (p - 1), 0, 1),
        lambda p: PI / pb.sin(PI * p),
        0.4,
    ),
    "a singularity at a limit that moves": (
        lambda p: area(lambda x: 1 / pb.sqrt(pb.exp(p) - x), 0, pb.exp(p)),
        lambda p: 2 * pb.exp(p / 2),
        0.7,
    ),
    "a singularity inside that moves": (
        lambda p: area(lambda x: abs(x - p) ** -0.5, 0, 1),
        lambda p: 2 * (pb.sqrt(p) + pb.sqrt(1 - p)),
        0.3,
    ),
    "a singularity at a point": (
        lambda p: area(lambda x: pb.log((x - p) ** 2), 0, 1, points=[p, 7]),
        lambda p: 2 * (p * pb.log(p) + (1 - p) * pb.log(1 - p) - 1),
        0.3,
    ),
    "nearly a singularity": (
        lambda p: area(lambda x: 1 / pb.sqrt(x + p), 0, 1),
        lambda p: 2 * (pb.sqrt(1 + p) - pb.sqrt(p)),
        1e-10,
    ),
    "a jump outside the first node": (
        lambda p: area(lambda x: pb.where(x < p * p, pb.exp(x), 0), 0, 1),
        lambda p: pb.expm1(p * p),
        0.01,
    ),
    "many jumps": (lambda p: area(lambda x: pb.floor(p * x), 0, 10), lambda p: 100 - 55 / p, 1.05),
    "jumps that meet at a point": (
        lambda p: area(lambda x: (x < p) * x + (x < 0.5) * 3.0, 0, 1, points=[0.5]),
        lambda p: p * p / 2 + 1.5,
        0.5,
    ),
    "a kink between tails that underflow": (
        lambda p: area(lambda x: abs(pb.exp(-x * x) - pb.exp(-((x - p) ** 2))), -INF, INF),
        lambda p: 2 * ROOT_PI * pb.erf(p / 2),
        1.0,
    ),
    "a jump that rounds to a tie": (
        lambda p: area(lambda x: pb.where(x + 273.15 < p, x, 0), 0, 40),
        lambda p: (p - 273.15) ** 2 / 2,
        300.0,
    ),
    "a flat tie": (
        lambda p: area(lambda x: pb.where((x + 5 - p) ** 3 < 0, x, 0), 0, 2),
        lambda p: (p - 5) ** 2 / 2,
        5.3,
    ),
    "a jump and a kink that meet in a tie": (
        lambda p: area(lambda x: (x + 5 < p) * x + abs(x + 5 - 5.25), 0, 1),
        lambda p: (p - 5) ** 2 / 2 + 0.3125,
        5.25,
    ),
    "a condition that saturates": (
        lambda p: area(lambda x: pb.where(pb.tanh(x - p) < 1, pb.exp(-3 * x), 0), p, 50),
        lambda p: pb.exp(-3 * p) / 3,
        0.3,
    ),
    "a sharp edge where the range is halved": (
        lambda p: area(lambda x: x * pb.special.expit((p - x) / 1e-3), 0, 10),
        lambda p: p * p / 2 + (PI * 1e-3) ** 2 / 6,
        5.0,
    ),
    "a sharp edge at a point": (
        lambda p: area(lambda x: x * pb.special.expit((p - x) / 1e-4), 0, 10, points=[3]),
        lambda p: p * p / 2 + (PI * 1e-4) ** 2 / 6,
        3.0,
    ),
    "a short scale": (lambda p: area(lambda x: x * pb.exp(-x / p), 0, INF), lambda p: p * p, 1e-9),
    "a long range": (
        lambda p: area(lambda x: pb.exp(-p * x * x), -1e6, 1e6),
        lambda p: pb.sqrt(PI / p),
        1.0,
    ),
    "two variables": (
        lambda p: area(lambda x: area(lambda y: pb.exp(p * y), 0, x), 0, 1),
        lambda p: (pb.expm1(p) - p) / p**2,
        1.0,
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_value_slope_and_curvature(name):
    f, exact, p = KNOWN[name]
    assert_allclose(f(p), exact(p), rtol=2e-8)
    for derivative in (pb.jacfwd, pb.grad, pb.hessian):
        assert_allclose(derivative(f)(p), derivative(exact)(p), rtol=1e-7)


@pytest.mark.parametrize(
    "below",
    [
        lambda x, p: x + 5 < p + 5,
        lambda x, p: 1 - (x + 5 >= p + 5),
        lambda x, p: (1 - pb.sign(x + 5 - (p + 5))) / 2,
        lambda x, p: -pb.floor(x / 3 + (5 - p / 3)) + 5,
        lambda x, p: pb.cos(x) > pb.cos(p),
    ],
)
def test_jumps_at_many_places(below):
    places = np.random.default_rng(0).uniform(0.02, 1.9, 40)
    f = lambda p: area(lambda x: below(x, p) * pb.exp(x), 0, 2)
    for derivative in (pb.jacfwd, pb.hessian):
        assert_allclose(pb.vmap(derivative(f))(places), np.exp(places), rtol=1e-7)


def test_a_lone_value_or_a_cusp_where_the_range_is_halved():
    tight = {"epsabs": 1e-12, "epsrel": 1e-12}
    lone = area(lambda x: pb.where(x == 0, 0, pb.cos(9 * x)), -1, 1, **tight)
    assert_allclose(lone, 2 * math.sin(9) / 9, rtol=1e-11)
    assert_allclose(area(lambda x: (x * x) ** 0.1, -1, 1, **tight), 2 / 1.2, rtol=1e-11)


def test_a_jump_inside_two_integrals():
    f = lambda r: area(lambda x: area(lambda y: pb.where(x + y < r, 1.0, 0.0), 0, 2), 0, 2)
    assert_allclose(pb.value_and_grad(f)(1.0), [0.5, 1])


def test_a_condition_that_underflows():
    density = lambda x, p: pb.exp(-p * x * x)
    f = lambda p: area(lambda x: pb.where(density(x, p) > 0, density(x, p), 0), -INF, INF)
    assert_allclose(pb.grad(f)(1.0), -ROOT_PI / 2)
    with pytest.raises(SolveError, match="underflow"):
        pb.grad(lambda p: area(lambda x: pb.exp(-x) > 1e-260 * p, 0, 700))(1.0)


def test_an_empty_range_at_a_removable_point():
    slope = lambda f, a: pb.grad(lambda b: area(f, a, b))
    assert_allclose(slope(lambda x: pb.sin(1e12 * x) / x, 0)(0.0), 1e12)
    assert_allclose(slope(lambda x: pb.log(x) / (x - 1), 1)(1.0), 1)
    debye = pb.vmap(slope(lambda x: x**3 / pb.expm1(x), 0))
    assert_allclose(debye(np.array([0.0, 1])), [0, 1 / math.expm1(1)], atol=1e-30)
    for f in (pb.log, lambda x: 1e-20 / x, lambda x: (1 - pb.cos(x)) / x**2):
        with pytest.raises(SolveError, match="not finite at 0"):
            slope(f, 0)(0.0)


def test_a_difference_that_cancels_is_named():
    f = lambda p, **options: area(lambda x: (pb.cos(x) - pb.cos(p)) ** -0.5, 0, p, **options)
    with pytest.raises(SolveError, match="cancels"):
        pb.grad(f)(0.005)
    assert_allclose(pb.grad(lambda p: f(p, epsabs=1e-5))(0.01), PI / 800 / 2**0.5, atol=1e-5)


def test_the_period_of_a_pendulum():
    def period(p):
        return area(lambda x: p[1] / pb.sqrt(pb.cos(x) - pb.cos(p[0])), 0, p[0])

    exact = lambda angle: math.sqrt(2) * special.ellipk(math.sin(angle / 2) ** 2)
    slope = (exact(1 + 1e-5) - exact(1 - 1e-5)) / 2e-5
    assert_allclose(pb.jit(pb.grad(period))(np.array([1.0, 2])), [2 * slope, exact(1)], rtol=1e-7)


def test_a_derivative_has_its_own_control_of_error():
    f = lambda p: area(lambda x: 1 + p * pb.sin(200 * x), 0, 1)  # Constant at p = 0.
    assert_allclose(pb.grad(f)(0.0), (1 - math.cos(200)) / 200, rtol=1e-9)


def test_a_derivative_that_is_all_rounding():
    f = lambda p: area(lambda x: 1 / pb.sqrt(p * p - x * x), -p, p)
    assert_allclose(pb.value_and_grad(f)(1.1), [PI, 0], atol=1e-8)


def test_the_error_bounds_the_error_and_has_no_derivative():
    wave = lambda p: quad(lambda x: pb.cos(p * x) * pb.sqrt(x), 0, 1, epsabs=0, epsrel=1e-4)
    value, error = wave(40.0)
    exact = integrate.quad(np.sqrt, 0, 1, weight="cos", wvar=40, epsabs=1e-12)[0]
    assert abs(value - exact) <= error <= 1e-4 * abs(value)
    assert pb.grad(lambda p: wave(p)[1])(40.0) == 0


def test_a_complex_integrand():
    f = lambda p: area(lambda x: pb.exp(1j * p * x), 0, 1, complex_func=True)
    assert_allclose(f(2.0), (np.exp(2j) - 1) / 2j)
    assert_allclose(pb.grad(lambda p: abs(f(p)))(2.0), (math.cos(1) - math.sin(1)) / 2)


def test_a_table_of_open_size():
    f = lambda x, y: area(lambda t: pb.interp(t, x, y), 0.0, 1.0)
    slopes = pb.jit(pb.grad(f, (0, 1)), shapes=[("n",), ("n",)])
    x = np.r_[-1, np.sort(np.random.default_rng(0).random(80)), 2]
    y = np.sin(9 * x)

    def exact(x, y):
        places = pb.concat([0.0, x[1:-1], 1.0])
        return pb.trapezoid(
            pb.concat([pb.interp(0.0, x, y), y[1:-1], pb.interp(1.0, x, y)]), places
        )

    assert_allclose(slopes(x, y), pb.grad(exact, (0, 1))(x, y), atol=1e-10)


def test_in_a_right_hand_side():
    def end(k):
        slope = lambda t, y, _: -area(lambda x: k * y * pb.exp(-x), 0, INF)
        return pb.ode.solve(slope, 1.0, [0.0, 1.0], rtol=1e-8).y_end

    assert_allclose(pb.value_and_grad(end)(0.5), [math.exp(-0.5), -math.exp(-0.5)], rtol=1e-6)


def test_switches_inside_a_branch_and_a_loop():
    table = pb.interpolate.PchipInterpolator([0, 1, 2, 3], [0, 1, 2, 3])
    below = lambda p: area(lambda x: pb.max(pb.stack([table(x), p])), 0, 3 * p)  # 5 p^2
    branch = lambda p: pb.cond(p > 0, lambda: below(p), lambda: p)
    f = lambda p: pb.fori_loop(0, 2, lambda _, total: total + branch(p), 0.0)
    assert_allclose(pb.jit(pb.vmap(pb.hessian(f)))(np.array([0.7, -1])), [20, 0], atol=1e-9)


def test_a_member_that_does_not_take_the_branch_raises_nothing():
    f = lambda p: pb.cond(p > -1, lambda: area(lambda x: x**p, 0, 1), lambda: 0.0)
    assert_allclose(pb.vmap(f)(np.array([1.0, -2])), [0.5, 0])
    with pytest.raises(SolveError, match="member 1"):
        pb.vmap(lambda p: area(lambda x: x**p, 0, 1))(np.array([1.0, -2]))


@pytest.mark.parametrize(
    ("f", "b", "words"),
    [
        (lambda x: 1 / x, 1, "converge"),
        (lambda x: 1e-20 / x, 1, "converge"),
        (lambda x: x**-1.5, 1, "converge"),
        (lambda x: x**-0.5 + 1e-9 * x**-1.5, 1, "converge"),
        (lambda x: 1 / (x - 0.5), 1, "converge"),
        (pb.sin, INF, "converge"),
        (lambda x: pb.sqrt(x - 0.5), 1, "not finite"),
        (lambda x: pb.exp(-pb.floor(x)), INF, "kinks or jumps"),
    ],
)
def test_an_integral_that_fails(f, b, words):
    with pytest.raises(SolveError, match=words):
        quad(f, 0, b)


def test_a_derivative_that_fails():
    hidden = lambda p: area(lambda x: (x - p) / pb.sqrt((x - p) ** 2), 0, 1)
    assert_allclose(hidden(0.3), 0.4)
    with pytest.raises(SolveError, match="jumps near 0.3"):
        pb.grad(hidden)(0.3)
    with pytest.raises(SolveError, match="derivative"):
        pb.grad(lambda a: area(lambda x: x**-0.5, a, 1))(0.0)
    looped = lambda p: lambda x: pb.while_loop(lambda y: y < 9, lambda y: y + 1 + (y < p), x)
    with pytest.raises(ValueError, match="inside a loop"):
        pb.grad(lambda p: area(looped(p), 0, 0.9))(0.3)


@pytest.mark.parametrize(
    ("f", "options", "error", "words"),
    [
        (lambda x: 1j * x, {}, TypeError, "complex_func"),
        (lambda x: [x, x], {}, ValueError, "vmap"),
        (pb.sin, {"weight": "cos"}, ValueError, "weight"),
        (pb.sin, {"full_output": 1}, ValueError, "full_output"),
        (pb.sin, {"limit": 0}, ValueError, "limit"),
        (pb.sin, {"epsabs": 0, "epsrel": 0}, ValueError, "epsrel"),
        (lambda x: pb.sin(300 * x), {"limit": 3}, SolveError, "3 subintervals"),
    ],
)
def test_bad_arguments(f, options, error, words):
    with pytest.raises(error, match=words):
        quad(f, 0, 1, **options)
