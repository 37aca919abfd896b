"""Values and two derivatives against mpmath: in far tails, and at large and tiny shapes."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from stats import exact
from stats.samples import (
    CONTINUOUS,
    SAMPLES,
    each_family,
    first_moving,
    log_density,
    of_vector,
    slopes,
)

DENSITIES = [
    ("poisson", 1e12 + 1e6, 1e12), ("poisson", 1e12 + 1, 1e12), ("poisson", 0, 1e-20),
    ("poisson", 1e6, 1e-100), ("poisson", 63, 60.0), ("poisson", 64, 60.0), ("poisson", 64, 78.5),
    ("poisson", 3, 1e12), ("binom", 3e11 + 5e5, 1e12, 0.3), ("binom", 3, 1e12, 2e-12),
    ("binom", 0, 1e12, 1e-30), ("binom", 100, 1e12, 1.1e-10),
    ("binom", 1e12 - 100, 1e12, 1 - 1.1e-10), ("binom", 63, 127, 0.4), ("binom", 64, 128, 0.4),
    ("binom", 500, 1000, 1e-100), ("binom", 500, 1000, 1 - 1e-15), ("nbinom", 3, 1e12, 1 - 2e-12),
    ("nbinom", 1000, 1e12, 1 - 1.1e-9), ("nbinom", 1e12, 0.5, 1e-12),
    ("nbinom", 1e10, 1e10 + 1e5, 0.5), ("nbinom", 0, 1e-10, 0.5), ("nbinom", 5, 1e-10, 0.5),
    ("gamma", 1e10 + 1e5, 1e10), ("gamma", 1e-20, 1.0), ("gamma", 1e-100, 1e-20),
    ("gamma", 70.0, 65.0), ("gamma", 1e-100, 1e10), ("invgamma", 2.0**-33, 2.0**33 + 1e5),
    ("chi2", 1e12 - 1e6, 1e12), ("beta", 0.250001, 1e10, 3e10), ("beta", 3e-10, 2.5, 1e10),
    ("beta", 1e-100, 1e-10, 1e-12), ("beta", 1 - 2.0**-27, 1e10, 80.5), ("t", 1.7, 1e12),
    ("t", 1.7, 1e5), ("t", 1.7, 64.0), ("t", 1.7, 63.0), ("t", 1e4, 1e12), ("t", 1e100, 3.0),
    ("t", 1e-3, 0.01), ("cauchy", -1e100), ("halfcauchy", 1e30), ("truncnorm", 40.5, 40.0, 41.0),
    ("truncnorm", -40.01, -41.0, -40.0), ("truncnorm", 1e4 + 1e-4, 1e4, 2e4),
    ("truncnorm", 1 + 1e-10, 1.0, 1 + 3e-10), ("truncnorm", 1e-11, -1e-10, 3e-10),
    ("truncnorm", 40.0001, 40.0, 40.0009), ("truncnorm", 0.01, -0.019, 0.019),
    ("truncnorm", 0.01, -0.02, 0.021), ("logistic", -800.0), ("logistic", 800.0),
    ("lognorm", 1e100, 0.1), ("weibull_min", 1e-100, 7.0),
]  # fmt: skip
LOGITS = [
    ("bernoulli", 1, 40.0), ("bernoulli", 0, 800.0), ("bernoulli", 1, -800.0),
    ("binom", 7, 7, 40.0), ("binom", 3, 7, -800.0), ("binom", 5e11 + 1e6, 1e12, 1e-6),
    ("binom", 1e12 - 100, 1e12, 23.0), ("binom", 100, 1000, 800.0), ("binom", 100, 1000, -800.0),
    ("nbinom", 3, 1e12, 27.0), ("nbinom", 1000, 1e12, 20.7), ("nbinom", 1000, 80.5, 9.0),
]  # fmt: skip
TAILS = [
    ("norm", -40.0), ("norm", 30.0), ("halfnorm", 1e-30), ("halfnorm", 30.0),
    ("lognorm", 1e-9, 0.7), ("truncnorm", 40.5, 40.0, 41.0), ("truncnorm", 40 + 1e-9, 40.0, 41.0),
    ("truncnorm", -40.9999, -41.0, -40.0), ("truncnorm", 1 + 1e-10, 1.0, 1 + 3e-10),
    ("truncnorm", -20.0, -30.0, 3.0), ("cauchy", -1e100), ("cauchy", 1e10), ("halfcauchy", 1e-30),
    ("halfcauchy", 1e30), ("laplace", -600.0), ("logistic", 600.0), ("expon", 1e-30),
    ("expon", 600.0), ("weibull_min", 1e-100, 7.0), ("weibull_min", 9.0, 2.5), ("uniform", 1e-30),
    ("gamma", 800.0, 2.5), ("gamma", 1e-30, 2.5), ("invgamma", 1e-3, 2.5), ("chi2", 900.0, 3.1),
    ("beta", 0.01, 200.5, 3.2), ("beta", 1e-30, 0.5, 3.2), ("t", -1e30, 4.2), ("poisson", 300, 2.5),
    ("poisson", 3, 900.0), ("binom", 3, 1000, 0.6), ("binom", 3, 1000, 1e-30),
    ("nbinom", 900, 2.5, 0.6), ("bernoulli", 0, 1e-30),
]  # fmt: skip


def compare(name, ours, theirs, args, value_tolerance=1e-13):
    """Each slope is held to its own size, and each curvature to the largest in its row."""
    f, p = of_vector(ours, name, args)
    counts = [mp.mpf(x) for x in args[: first_moving(name)]]
    value, gradient, hessian = exact.derivatives(lambda p: theirs(*counts, *p), p)
    assert_allclose(f(p), value, rtol=value_tolerance)
    assert_allclose(slopes(f, p) * p, [gradient] * 2, rtol=1e-9, atol=1e-60)
    error = np.abs(np.asarray(pb.hessian(f)(p)) * p * p[:, None] - hessian)
    assert np.all(error <= 1e-8 * (np.abs(hessian).max(axis=1) + np.abs(gradient))[:, None] + 1e-40)


@pytest.mark.parametrize("case", DENSITIES, ids=str)
def test_densities(case):
    name, *args = case
    compare(name, log_density(pb.stats, name), exact.LOG_DENSITY[name], args)


@pytest.mark.parametrize("name", sorted({name for name, *_ in DENSITIES}))
def test_compiled_densities(name):
    """Here no branch is dropped, so one that is not taken could spoil the derivatives."""
    columns = list(np.array([args for own, *args in DENSITIES if own == name], float).T)
    f, first = log_density(pb.stats, name), first_moving(name)

    def both(*args):
        return f(*args), pb.grad(lambda p: pb.sum(f(*args[:first], *p)))(args[first:])

    values, gradients = pb.jit(both)(*columns)
    for i, args in enumerate(zip(*columns, strict=True)):
        value, gradient = both(*args)
        assert_allclose(values[i], value, rtol=1e-13)
        assert_allclose([g[i] for g in gradients], gradient, rtol=1e-9)


@pytest.mark.parametrize("case", LOGITS, ids=str)
def test_logits(case):
    name, *args = case
    ours = lambda *args: log_density(pb.stats, name)(*args[:-1], logits=args[-1])
    # The rounding of a probability moves the peak of 1e12 trials by 1e-10 of its width.
    compare(
        name, ours, exact.OF_LOGITS[name], args, value_tolerance=1e-11 if args[0] > 1e11 else 1e-13
    )


@pytest.mark.parametrize("method", ["logcdf", "logsf"])
@pytest.mark.parametrize("case", TAILS, ids=str)
def test_tails(case, method):
    name, *args = case
    ours = getattr(getattr(pb.stats, name), method)
    compare(name, ours, exact.log_tail(name, method), args, value_tolerance=1e-12)


def test_a_tail_of_logits_beyond_underflow():
    assert_allclose(pb.stats.binom.logsf(2, 7, logits=-800.0), np.log(35) - 2400, rtol=1e-14)
    assert_allclose(pb.stats.nbinom.logsf(2, 1, logits=800.0), -2400, rtol=1e-14)
    assert_allclose(pb.stats.poisson.logsf(2, log_mu=-800.0), -np.log(6) - 2400, rtol=1e-14)


@pytest.mark.parametrize(
    "args", [(0, -50.0), (3, -800.0), (100, -800.0), (100, 4.5), (1e6, 13.816)]
)
def test_the_logarithm_of_a_mean(args):
    ours = lambda k, log_mu: pb.stats.poisson.logpmf(k, log_mu=log_mu)
    compare("poisson", ours, lambda k, u: exact.LOG_DENSITY["poisson"](k, mp.exp(u)), args)


@pytest.mark.parametrize("method", ["logpdf", "logcdf", "logsf"])
@pytest.mark.parametrize("args", [(40.5, 40.0), (0.3, -1.0), (-9.0, -9.001)])
def test_a_normal_truncated_on_one_side(method, args):
    ours = getattr(pb.stats.truncnorm, method)
    theirs = (
        exact.LOG_DENSITY["truncnorm"]
        if method == "logpdf"
        else exact.log_tail("truncnorm", method)
    )
    compare(
        "truncnorm", lambda z, a: ours(z, a, np.inf), lambda z, a: theirs(z, a, mp.inf), args, 1e-12
    )
    compare(
        "truncnorm",
        lambda z, a: ours(-z, -np.inf, -a),
        lambda z, a: theirs(-z, -mp.inf, -a),
        args,
        1e-12,
    )


def test_a_square_that_would_overflow():
    assert_allclose(pb.stats.cauchy.logpdf(1e300), -np.log(np.pi) - 600 * np.log(10), rtol=1e-14)
    assert_allclose(slopes(lambda p: pb.stats.t.logpdf(p[0], 3), np.array([1e300])), -4e-300)


@each_family
@pytest.mark.parametrize("method", ["logpdf", "logcdf", "logsf"])
def test_ordinary_points_with_location_and_scale(name, method):
    is_density = method == "logpdf"
    ours = log_density(pb.stats, name) if is_density else getattr(getattr(pb.stats, name), method)
    standard = exact.LOG_DENSITY[name] if is_density else exact.log_tail(name, method)

    def placed(x, *args):
        *shapes, loc, scale = args
        return standard((x - loc) / scale, *shapes) - is_density * mp.log(scale)

    if name in CONTINUOUS:
        compare(name, ours, placed, (*SAMPLES[name], 0.2, 1.3))
    else:
        compare(name, ours, standard, SAMPLES[name])


@pytest.mark.parametrize(
    "case",
    [(name, *args) for name, args in SAMPLES.items()]
    + [("poisson", 90, 80.0), ("binom", 90, 200, 0.4), ("nbinom", 90, 70.5, 0.4), ("t", 0.01, 90.0)]
    + [("gamma", 80.0, 90.0), ("beta", 0.4, 80.0, 90.0), ("truncnorm", 3.001, 3.0, 3.002)],
    ids=str,
)
def test_the_fourth_derivative_of_a_density(case):
    name, *args = case
    first = first_moving(name)
    path = lambda t: [*args[:first], *(x * (1 + t / (i + 1)) for i, x in enumerate(args[first:]))]
    f = lambda t: log_density(pb.stats, name)(*path(t))
    forward = lambda g: lambda t: pb.jvp(g, (t,), (1.0,))[1]
    with mp.workdps(40):
        expected = float(mp.diff(lambda t: exact.LOG_DENSITY[name](*map(mp.mpf, path(t))), 0, 4))
    found = pb.grad(forward(pb.grad(forward(f))))(0.0)
    assert_allclose(found, expected, rtol=1e-8, atol=1e-12)
