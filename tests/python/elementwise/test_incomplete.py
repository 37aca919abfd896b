"""The incomplete gamma and beta functions, Student's tails, their inverses, and K in its order."""

import functools
import itertools
import math

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from elementwise.tails_accuracy import FAMILIES, by_order, log_betainc, mixture, partial, shapes
from pullback import _core, special

INF, NAN = np.inf, np.nan


def derivative(f, *axes):
    return functools.reduce(partial, axes, f)


def exact_gamma(a, x):
    return mp.gammainc(a, 0, x, regularized=True)


def exact_beta(a, b, x):
    return x**a * mp.hyp2f1(a, 1 - b, a + 1, x) / a / mp.beta(a, b)


def exact_student(df, t):
    return 0.5 + t * mp.hyp2f1(0.5, (df + 1) / 2, 1.5, -t * t / df) / (
        mp.sqrt(df) * mp.beta(df / 2, 0.5)
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_errors_to_second_order(family):
    _, errors = FAMILIES[family].errors(30)
    for name in FAMILIES[family].functions:
        worst = [by_order(errors, name, order).max() for order in range(3)]
        assert np.less(worst, [5e-13, 5e-13, 1e-10]).all(), name


@pytest.mark.parametrize(
    ("family", "f"),
    [("gamma", _core.log_gammaincc), ("beta", log_betainc), ("bessel", special.kve)],
)
def test_lanes_that_take_different_ways(family, f):
    points = FAMILIES[family].points(np.random.default_rng(1), 203)
    both = lambda *x: [f(*x), partial(f, 0)(*x)]
    compiled = pb.jit(both)
    results = np.array(compiled(*points))
    assert_allclose(results, both(*points), rtol=2e-12, atol=1e-300)
    assert_array_equal(np.array(compiled(*(x[::-1].copy() for x in points)))[:, ::-1], results)


@pytest.mark.parametrize(
    ("f", "exact", "point", "orders"),
    [
        (special.gammainc, exact_gamma, (2.5, 1.5), (1, 3)),
        (special.gammainc, exact_gamma, (0.4, 0.7), (4, 0)),
        (special.gammainc, exact_gamma, (3.0, 1e-30), (0, 9)),
        (_core.log_gammaincc, lambda a, x: mp.log(1 - exact_gamma(a, x)), (2.5, 30.0), (2, 3)),
        (_core.log_gammaincc, lambda a, x: mp.log(1 - exact_gamma(a, x)), (1e-12, 0.5), (1, 2)),
        (special.betainc, exact_beta, (2.5, 0.7, 0.6), (2, 2, 1)),
        (log_betainc, lambda *x: mp.log(exact_beta(*x)), (200.0, 3.0, 0.01), (1, 1, 2)),
        (special.stdtr, exact_student, (4.2, 0.0), (1, 3)),
        (special.stdtr, exact_student, (1001.0, -3.1), (3, 0)),
        (special.stdtr, exact_student, (999.0, -3.1), (3, 0)),
        (special.kv, mp.besselk, (1.3, 0.8), (3, 2)),
        (special.kve, lambda v, x: mp.besselk(v, x) * mp.exp(x), (0.3, 90.0), (1, 2)),
    ],
)
def test_higher_derivatives(f, exact, point, orders):
    with mp.workdps(45 * sum(orders) if min(map(abs, point)) < 1e-6 else 90):
        step = min(abs(x) for x in point if x) * mp.mpf(1e-8)
        stencils = [
            [
                (x + (k - mp.mpf(n) / 2) * step, (-1) ** (n - k) * math.comb(n, k))
                for k in range(n + 1)
            ]
            for x, n in zip(point, orders, strict=True)
        ]
        terms = (zip(*nodes, strict=True) for nodes in itertools.product(*stencils))
        expected = float(sum(math.prod(w) * exact(*x) for x, w in terms) / step ** sum(orders))
    axes = [axis for axis, order in enumerate(orders) for _ in range(order)]
    for order in (axes, axes[::-1]):
        assert_allclose(derivative(f, *order)(*point), expected, rtol=1e-9)


def test_derivatives_end_with_an_error():
    with pytest.raises(ValueError, match="betainc has derivatives up to order"):
        derivative(special.betainc, 0, 0, 1, 1, 2, 2)(2.0, 3.0, 0.5)


def test_logarithms_where_the_value_underflows_or_rounds_to_one():
    with mp.workdps(40):
        upper = lambda a, x: mp.gammainc(a, x, regularized=True)
        assert_allclose(_core.log_gammaincc(2.5, 800.0), float(mp.log(upper(2.5, 800))), 1e-15)
        assert_allclose(_core.log_gammainc(2.5, 700.0), float(-upper(2.5, 700)), 2e-13)
    assert_allclose(_core.log_stdtr(1.0, -1e200), -np.log(np.pi * 1e200), 1e-15)


def test_a_complement_that_is_traced_too():
    """I_x(a, 1) = x^a, where x is sigmoid(u), and may round to 1."""
    f = lambda u: _core.log_betainc(2.5, 1.0, pb.sigmoid(u), pb.sigmoid(-u))
    u = np.array([-300.0, -1, 0, 1, 300])
    assert_allclose(f(u), 2.5 * scipy.special.log_expit(u), rtol=1e-13)
    assert_allclose(pb.vmap(pb.grad(f))(u), 2.5 * scipy.special.expit(-u), rtol=1e-13)


SHAPES = [-1, 0, 0.5, 1, 2, 3000, INF, NAN]
UNIT = [-1, -0.0, 0, 0.3, 1, 2, NAN]


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("gammainc", [SHAPES, SHAPES]),
        ("gammaincc", [SHAPES, SHAPES]),
        ("betainc", [SHAPES, SHAPES, UNIT]),
        ("betaincc", [SHAPES, SHAPES, UNIT]),
        ("stdtr", [SHAPES, [-INF, -1, 0, 1, INF, NAN]]),
        ("gammaincinv", [[-1, 0.5, 2, NAN], UNIT]),
        ("gammainccinv", [[-1, 0.5, 2, NAN], UNIT]),
        ("betaincinv", [[-1, 0.5, 2, NAN], [0.5, 2], UNIT]),
    ],
)
def test_ends_and_invalid_arguments(name, grid):
    points = np.array(list(itertools.product(*grid))).T
    f, expected = getattr(special, name), getattr(scipy.special, name)(*points)
    expected[np.isnan(points).any(0) | (points[0] < 0)] = NAN
    assert_allclose(f(*points), expected, rtol=1e-12, atol=1e-300)
    for axis in range(len(grid)):
        assert np.isnan(np.asarray(partial(f, axis)(*points))[np.isnan(expected)]).all()


def test_derivatives_at_the_ends():
    a, zero = np.array([0.5, 1, 2, 3.5]), np.zeros(4)
    assert_allclose(partial(special.gammainc, 1)(a, zero), [INF, 1, 0, 0], rtol=1e-14)
    assert_allclose(derivative(special.gammainc, 1, 1)(a, zero)[1:], [-1, 1, 0], rtol=1e-14)
    assert_allclose(partial(special.betainc, 2)(a, 1.0, zero + 1), a, rtol=1e-14)
    assert_allclose(derivative(special.betainc, 2, 2)(a, 1.0, zero + 1), a * (a - 1), atol=1e-14)
    for end in (zero, zero + INF):
        for f in (special.gammainc, _core.log_gammainc, _core.log_gammaincc):
            assert_array_equal([partial(f, 0)(a, end), derivative(f, 0, 0)(a, end)], 0)
    for end in (zero, zero + 1):
        assert_array_equal(partial(log_betainc, 0)(a, 2.0, end), 0)
        assert_array_equal(partial(special.betaincinv, 0)(a, 2.0, end), 0)


@pytest.mark.parametrize("name", ["gammainc", "gammaincc", "betainc", "betaincc"])
def test_inverses_are_within_rounding_of_their_roots(name):
    rng, count = np.random.default_rng(0), 1000
    small = lambda decades: 10 ** rng.uniform(-decades, 0, count)
    y = mixture(rng, count, rng.uniform(size=count), small(300), small(20), 1 - small(16))
    is_beta = name.startswith("beta")
    given = [shapes(rng, count) for _ in range(1 + is_beta)]
    x = np.asarray(getattr(special, f"{name}inv")(*given, y))
    sides = [np.clip(x + k * (2e-15 * x + 1e-322), 0, 1 if is_beta else INF) for k in (-1, 1)]
    low, high = np.sort([getattr(special, name)(*given, side) for side in sides], axis=0)
    slack = 1e-12 * np.minimum(y, 1 - y) + 2e-16 * y
    assert ((low - slack <= y) & (y <= high + slack)).all()


@pytest.mark.parametrize(("name", "given"), [("gammaincc", [2.5]), ("betainc", [2.5, 0.7])])
def test_an_inverse_undoes_its_function_to_second_order(name, given):
    f, inverse = getattr(special, name), getattr(special, f"{name}inv")
    round_trip = lambda p: f(*p[:-1], inverse(*p))
    point = np.array([*given, 0.3])
    assert_allclose(pb.grad(round_trip)(point), np.eye(len(point))[-1], atol=1e-14)
    assert_allclose(pb.hessian(round_trip)(point), 0, atol=1e-13)


def test_derivatives_of_inverses_in_a_far_tail():
    """I_x(a, 1) = x^a, and the upper tail of the shape 1 is exp(-x)."""
    for axes in [(0,), (1,), (0, 0), (0, 1)]:
        ours = derivative(lambda a, y: special.betaincinv(a, 1.0, y), *axes)(30.0, 1e-200)
        assert_allclose(ours, derivative(lambda a, y: y ** (1 / a), *axes)(30.0, 1e-200), 1e-11)
    assert_allclose(partial(special.gammainccinv, 1)(1.0, 1e-300), -1e300, rtol=1e-12)


def test_a_matern_kernel_with_its_diagonal_masked():
    x = np.array([0.0, 0.3, 0.35, 1.1, 4.0])
    distance = abs(x[:, None] - x)

    def total(xp, functions, p):
        r = xp.sqrt(2 * p[0]) * distance / p[1]
        apart = 2 ** (1 - p[0]) / functions.gamma(p[0]) * r ** p[0] * functions.kv(p[0], r)
        return xp.sum(xp.where(distance == 0, 1.0, apart))

    def exact(nu, length):
        rs = [mp.sqrt(2 * nu) * d / length for d in distance[np.triu_indices(5, 1)]]
        return sum(2 ** (2 - nu) / mp.gamma(nu) * r**nu * mp.besselk(nu, r) for r in rs)

    f, p = functools.partial(total, pb, special), np.array([1.3, 0.8])
    slope = lambda *orders: float(mp.diff(exact, tuple(p), orders))
    gradient, mixed = [slope(1, 0), slope(0, 1)], slope(1, 1)
    for g in (pb.grad(f), pb.jacfwd(f), pb.jit(pb.grad(f))):
        assert_allclose(g(p), gradient, rtol=1e-12)
    assert_allclose(pb.hessian(f)(p), [[slope(2, 0), mixed], [mixed, slope(0, 2)]], rtol=1e-11)


@pytest.mark.parametrize("method", ["tsit5", "rodas5p"])
def test_in_a_right_hand_side(method):
    def end(a):
        slope = lambda t, y, a: special.gammainc(a, t) + 0 * y
        solution = pb.ode.solve(slope, 0.0, [0.0, 3.0], a, method=method, rtol=1e-9, atol=1e-12)
        return solution.ys[-1]

    exact = lambda a: 3 * exact_gamma(a, 3) - a * exact_gamma(a + 1, 3)
    expected = [float(exact(2.5)), float(mp.diff(exact, 2.5))]
    assert_allclose(pb.value_and_grad(end)(2.5), expected, rtol=1e-6)


def test_scipys_own_functions_take_traced_values():
    def total(functions, a):
        tails = functions.gammaincc(a, 2.0) + functions.betainc(a, 2.0, 0.3) + functions.stdtr(a, 1)
        return tails + functions.gammaincinv(a, 0.3) + functions.kv(a, 1.0)

    expected = pb.grad(lambda a: total(special, a))(1.5)
    theirs = lambda a: total(scipy.special, a)
    assert pb.grad(theirs)(1.5) == pb.grad(pb.traceable(theirs))(1.5) == expected
