"""Derivatives at the edges of the support, outside it, under masks and for invalid parameters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from pullback import stats
from stats.samples import (
    CONTINUOUS,
    DISCRETE,
    SAMPLES,
    each_family,
    first_moving,
    method_of,
    of_vector,
    slopes,
)

INF, NAN = np.inf, np.nan
each_logarithm = pytest.mark.parametrize("method", ["log_density", "logcdf", "logsf"])


@pytest.mark.parametrize(
    ("f", "at", "slope", "curvature"),
    [
        (lambda x: stats.gamma.logpdf(x, 1), 0.0, -1, 0),
        (lambda s: stats.gamma.logpdf(0, 1, scale=s), 2.0, -0.5, 0.25),
        (lambda s: stats.weibull_min.logpdf(0, 1, scale=s), 2.0, -0.5, 0.25),
        (lambda x: stats.weibull_min.logpdf(x, 1), 0.0, -1, 0),
        (lambda x: stats.beta.logpdf(x, 1, 3), 0.0, -2, -2),
        (lambda x: stats.beta.logpdf(x, 3, 1), 1.0, 2, -2),
        (lambda b: stats.beta.logpdf(0, 1, b), 2.0, 0.5, -0.25),
        (lambda mu: stats.poisson.logpmf(0, mu), 0.0, -1, 0),
        (lambda p: stats.bernoulli.logpmf(0, p), 0.0, -1, -1),
        (lambda p: stats.bernoulli.logpmf(1, p), 1.0, 1, -1),
        (lambda p: stats.binom.logpmf(0, 5, p), 0.0, -5, -5),
        (lambda p: stats.binom.logpmf(5, 5, p), 1.0, 5, -5),
        (lambda p: stats.binom.logpmf(0, 0, p), 0.0, 0, 0),
        (lambda p: stats.nbinom.logpmf(0, 2.5, p), 1.0, 2.5, -2.5),
        (lambda x: stats.t.logpdf(x, INF), 1.5, -1.5, -1),
        (lambda df: stats.t.logpdf(1.5, df), INF, 0, 0),
        (lambda x: stats.t.logpdf(x, 3), 0.0, 0, -4 / 3),
        (lambda x: stats.logistic.logpdf(x), 0.0, 0, -0.5),
        (lambda x: stats.cauchy.logcdf(x), 0.0, 2 / np.pi, -4 / np.pi**2),
        (lambda x: stats.truncnorm.logpdf(x, -INF, INF), 1.5, -1.5, -1),
        (lambda a: stats.truncnorm.logpdf(1, a, INF), 0.0, np.sqrt(2 / np.pi), 2 / np.pi),
        (lambda b: stats.truncnorm.logpdf(-1, -INF, b), 0.0, -np.sqrt(2 / np.pi), 2 / np.pi),
        (lambda s: stats.truncnorm.logpdf(0, 0 / s, INF / s, 0, s), 2.0, -0.5, 0.25),
        (lambda s: stats.norm.cdf(INF, 0, s) - stats.norm.cdf(-INF, 0, s), 2.0, 0, 0),
        (lambda s: stats.norm.pdf(INF, 0, s), 2.0, 0, 0),
        (lambda c: stats.weibull_min.logsf(0, c), 0.5, 0, 0),
        (lambda mu: stats.poisson.logcdf(0, mu), 0.0, -1, 0),
        (lambda p: stats.binom.logcdf(0, 5, p), 0.0, -5, -5),
    ],
)
def test_derivatives_at_an_edge(f, at, slope, curvature):
    forward = lambda g: lambda x: pb.jvp(g, (x,), (1.0,))[1]
    found = lambda x: [d(x) for g in (f, pb.grad(f)) for d in (pb.grad(g), forward(g))]
    for each in (found, pb.jit(found)):
        assert_allclose(each(at), [slope, slope, curvature, curvature], atol=1e-14)


@each_family
@each_logarithm
def test_a_masked_or_constant_term_adds_nothing(name, method):
    x, *shapes = SAMPLES[name]
    own = method_of(stats, name, method)
    args = (x, *shapes, *([0.0, 1.5] if name in CONTINUOUS else []))
    counts = shapes[: max(first_moving(name) - 1, 0)]
    p = np.array(args[1 + len(counts) :])
    points = np.array([x, NAN, -INF, INF, -1e300, 0, 1, x])
    factors = np.array([1, 1, 1, 1, 1, 1, 1, NAN])

    def masked(p):
        terms = own(points, *counts, *(each * factors for each in p))
        return pb.sum(pb.where(np.arange(8) == 0, terms, 0))

    alone = lambda p: own(x, *counts, *p)
    assert_allclose(slopes(masked, p), slopes(alone, p), rtol=1e-12, atol=1e-15)
    assert_allclose(pb.hessian(masked)(p), pb.hessian(alone)(p), rtol=1e-12, atol=1e-14)
    if method != "log_density":
        assert_array_equal(slopes(lambda p: pb.sum(own([-INF, INF], *counts, *p)), p), 0)


@each_family
@each_logarithm
@pytest.mark.parametrize("outside", [False, True])
def test_an_invalid_parameter_spoils_every_slope(name, method, outside):
    x, *shapes = SAMPLES[name]
    good = [-9 if outside else x, *shapes, *([0.0, 1.5] if name in CONTINUOUS else [])]
    for place in {*range(1, 1 + len(shapes)), len(good) - 1}:
        args = list(good)
        args[place] = 5.0 if (name, place) == ("truncnorm", 1) else -1.0
        f, p = of_vector(method_of(stats, name, method), name, args)
        assert np.isnan(f(p))
        assert np.isnan(slopes(f, p)).all(), place


@pytest.mark.parametrize("name", DISCRETE)
def test_a_count_has_no_derivative(name):
    k, *shapes = SAMPLES[name]
    f = getattr(stats, name).logpmf
    assert np.isnan(slopes(lambda k: f(k[0], *shapes), np.array([k], float))).all()
    gradient = pb.jit(pb.grad(lambda args: f(*args)))([float(x) for x in SAMPLES[name]])
    assert np.isnan(gradient[: first_moving(name)]).all()
    assert_allclose(gradient[-1], pb.grad(lambda p: f(k, *shapes[:-1], p))(shapes[-1]))
    assert_allclose(
        pb.jvp(f, (float(k), *map(float, shapes)), (0.0,) * len(shapes) + (1.0,))[1], gradient[-1]
    )
