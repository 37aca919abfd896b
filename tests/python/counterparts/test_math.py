import math

import numpy as np
import pytest
from scipy import signal, special, stats

import pullback as pb
from counterparts.against_library import agrees, ours, run, same_values
from pullback._counterparts import counterpart

UNARY = (
    "acos asin asinh atan atanh cbrt cos cosh degrees erf erfc exp exp2 expm1 fabs frexp gamma"
    " hypot lgamma log log10 log1p log2 modf radians sin sinh sqrt tan tanh"
)
POINTS = np.array([-7.3, -2.5, -0.6, 1e-9, 0.4, 0.999, 1.7, 5.0])


def test_every_function_of_math_has_a_counterpart():
    functions = [f for name, f in vars(math).items() if callable(f) and name[0] != "_"]
    assert [f for f in functions if counterpart(f) is None] == []


@pytest.mark.parametrize("name", UNARY.split())
def test_of_one_number(name):
    agrees(lambda call, x: call(getattr(math, name), x), 0.7)


@pytest.mark.parametrize("name", ["atan2", "copysign", "fmod", "hypot", "log", "pow", "remainder"])
def test_of_two_numbers(name):
    agrees(lambda call, x, y: call(getattr(math, name), x, y), 5.3, 1.9)


@pytest.mark.parametrize(
    "use",
    [
        lambda call, x: call(math.acosh, x[0]),
        lambda call, x: call(math.dist, x, [1, x[0], 2]),
        lambda call, x: call(math.fsum, x),
        lambda call, x: call(math.fsum, [x[0], 2, x[2]]),
        lambda call, x: call(math.gamma, x[1]),
        lambda call, x: call(math.hypot, *x),
        lambda call, x: call(math.ldexp, x[0], -7),
        lambda call, x: call(math.prod, x, start=2),
        lambda call, x: call(math.prod, [x[0], 3, x[1]]),
    ],
)
def test_of_several(use):
    agrees(use, [1.5, -2.3, 0.4])


@pytest.mark.parametrize("x", [-2.5, -0.0, 3.0, 3.5, 8 - 2**-50, 5e-324, 1e15 + 0.5])
def test_exact_functions(x):
    def use(call, x):
        alone = (math.floor, math.ceil, math.trunc, math.frexp, math.modf, math.ulp, math.isfinite)
        paired = [(math.remainder, 1), (math.remainder, math.inf), (math.nextafter, 9)]
        return [call(f, x) for f in alone] + [call(f, x, y) for f, y in paired]

    same_values(use, x, tolerance=0)


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1 + 1e-10), (1, 1.1), (np.inf, np.inf), (np.inf, 1), (0, 1e-12)]
)
def test_tests(a, b):
    def use(call, a, b):
        close = [
            call(math.isclose, a, b, **more) for more in ({}, {"abs_tol": 1e-9}, {"rel_tol": 0.095})
        ]
        return close, call(math.isinf, a), call(math.isnan, a)

    same_values(use, float(a), float(b))


@pytest.mark.parametrize("terms", [[1e100, 1.0, -1e100], [0.1] * 10, [np.inf, 1.0]])
def test_fsum_keeps_what_a_plain_sum_loses(terms):
    same_values(lambda call, x: call(math.fsum, x), terms, tolerance=0)


def test_factorial():
    same_values(lambda call, n: call(math.factorial, n), 20, tolerance=0)


@pytest.mark.parametrize(
    ("function", "x", "error"),
    [
        (math.floor, np.nan, ValueError),
        (math.ceil, np.inf, OverflowError),
        (math.factorial, 21, OverflowError),
        (math.factorial, -1, ValueError),
        (math.factorial, 2.0, TypeError),
        (math.exp, [1.0, 2.0], TypeError),
        (math.isqrt, 4, pb.TraceError),
    ],
)
def test_errors(function, x, error):
    with pytest.raises(error):
        run(lambda call, x: call(function, x), x)


def test_outside_the_domain_is_nan():
    assert np.isnan(run(lambda call, x: [call(math.sqrt, x), call(math.gamma, x)], -1.0)).all()


@pytest.mark.parametrize(
    "name",
    ["cbrt", "entr", "exp10", "exp2", "expm1", "exprel", "gamma", "gammasgn", "log1p", "expit"],
)
def test_special_ufuncs(name):
    points = np.delete(POINTS, 3) if name in ("cbrt", "entr", "gamma", "gammasgn") else POINTS
    agrees(lambda call, x: call(getattr(special, name), x), points)


def test_exprel_has_its_derivatives_at_zero():
    f = lambda x: ours(special.exprel, x)
    assert np.allclose([pb.grad(f)(0.0), pb.grad(pb.grad(f))(0.0)], [1 / 2, 1 / 3], rtol=1e-15)


@pytest.mark.parametrize(
    "use",
    [
        lambda call, x: call(special.logsumexp, x),
        lambda call, x: call(special.logsumexp, [x[0, 0], 800.0]),
        lambda call, x: call(special.logsumexp, x, 1, keepdims=True),
        lambda call, x: call(special.logsumexp, x, axis=0, b=x**2),
        lambda call, x: call(
            special.logsumexp, x + [0, 0, 0, 900], 1, [1, -9, 2, 0], return_sign=True
        ),
        lambda call, x: call(special.softmax, x),
        lambda call, x: call(special.log_softmax, x, axis=1),
        lambda call, x: call(special.softplus, x),
        lambda call, x: call(special.polygamma, 2, 1 + x**2),
        lambda call, x: call(special.huber, 1.2, x),
        lambda call, x: call(signal.square, 3 * x + 0.1, 0.3) * x,
        lambda call, x: call(signal.sawtooth, 3 * x + 0.1),
        lambda call, x: call(signal.sawtooth, 3 * x + 0.1, x[1, 0]),
        lambda call, x: call(signal.sawtooth, x + 0.1, [0, 0, 1.5, -1]),
        lambda call, x: call(stats.norm.ppf, x[1, 0], scale=x[1]),
        lambda call, x: call(stats.norm(1, scale=2).cdf, x),
        lambda call, x: call(stats.norm, x[0, 1], x[1, 1]).logpdf(x),
    ],
)
def test_formulas(use):
    agrees(use, POINTS.reshape(2, 4))


@pytest.mark.parametrize("name", ["pdf", "logpdf", "cdf", "logcdf", "sf", "logsf"])
def test_the_normal_distribution(name):
    agrees(lambda call, x, s: call(getattr(stats.norm, name), x, 0.3, s), POINTS, POINTS + 3)


def test_another_distribution_is_refused():
    with pytest.raises(pb.TraceError, match="rayleigh"):
        run(lambda call, x: call(stats.rayleigh(2).pdf, x), 1.0)
