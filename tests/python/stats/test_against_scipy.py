"""Values against SciPy's: in the support, at its edges, outside, and for invalid parameters."""

import itertools

import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

import pullback as pb
from stats.samples import CONTINUOUS, SAMPLES, each_family, log_density, method_of

INF, NAN = np.inf, np.nan
POINTS = np.array([-INF, -3, -0.5, 0, 0.01, 0.4, 1, 2, 2.5, 7, 8, INF, NAN])
POSITIVE = [-1, 0, 0.3, 1, 2, 4.5, NAN]
CHANCES = [-0.1, 0, 0.3, 1, 1.1, NAN]
SHAPES = {
    "truncnorm": [[-INF, -3, 0, 1, NAN], [-0.5, 1, 7, INF]],
    "t": [[*POSITIVE, 100, INF]],
    "beta": [[*POSITIVE, 70], [*POSITIVE, 70]],
    "gamma": [[*POSITIVE, 70]],
    "bernoulli": [CHANCES],
    "binom": [[-1, 0, 1, 2.5, 7, 100, NAN], CHANCES],
    "nbinom": [[*POSITIVE, 100], CHANCES],
}
METHODS = ["log_density", "density", "logcdf", "cdf", "logsf", "sf"]


def grid(name):
    shapes = SHAPES.get(name, [POSITIVE] * (len(SAMPLES[name]) - 1))
    placing = [[0, -1], [1, 2, 0, -1, NAN]] if name in CONTINUOUS else [[0, 1]]
    return np.ix_(*(np.array(axis, float) for axis in [POINTS, *shapes, *placing]))


def expected_on(name, method, args):
    f = method_of(scipy.stats, name, method)
    with np.errstate(all="ignore"):
        values = f(*args)
        # At an infinite point SciPy has inf - inf, or overlooks an invalid parameter.
        valid = ~np.isnan(getattr(scipy.stats, name).sf(*args))
        if "density" not in method:
            return np.where(valid, values, NAN)
        logarithms = np.where(
            valid & np.isinf(args[0]), -INF, log_density(scipy.stats, name)(*args)
        )
        return logarithms if method == "log_density" else np.exp(logarithms)


@each_family
@pytest.mark.parametrize("method", METHODS)
def test_values(name, method):
    args = grid(name)
    expected = expected_on(name, method, args)
    found = np.asarray(method_of(pb.stats, name, method)(*args))
    # SciPy's logarithms underflow in some tails.
    underflows = (expected == -INF) & (found < -700)
    assert_allclose(np.where(underflows, -INF, found), expected, rtol=1e-11, atol=1e-13)


@each_family
def test_compiled_values_with_nothing_known(name):
    args, f = grid(name), log_density(pb.stats, name)
    assert_allclose(pb.jit(f)(*args), f(*args), rtol=1e-13, atol=1e-13)


@each_family
def test_scalars_take_no_wrong_shortcut(name):
    """Known arguments drop checks and branches that an array of mixed ones keeps."""
    args = [x.ravel() for x in np.broadcast_arrays(*grid(name))]
    chosen = np.random.default_rng(0).permutation(len(args[0]))[:300]
    for method in ("log_density", "logcdf", "logsf"):
        f = method_of(pb.stats, name, method)
        one_by_one = [f(*(float(x[i]) for x in args)) for i in chosen]
        assert_allclose(one_by_one, f(*(x[chosen] for x in args)), rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("name", ["bernoulli", "binom", "nbinom"])
@pytest.mark.parametrize("method", METHODS)
def test_logits_stand_for_probabilities(name, method):
    k = np.array([-1, 0, 0.5, 1, 3, 70, 100, 200, NAN])[:, None, None]
    n = () if name == "bernoulli" else (np.array([0, 1, 7, 200])[:, None],)
    logits = np.array([-INF, -3, -0.2, 0, 1, 3, INF, NAN])
    f = method_of(pb.stats, name, method)
    assert_allclose(f(k, *n, logits=logits), f(k, *n, scipy.special.expit(logits)), rtol=1e-11)


@pytest.mark.parametrize("method", METHODS)
def test_a_logarithm_stands_for_the_mean(method):
    k, log_mu = np.append(POINTS, 100)[:, None], np.array([-INF, -3, 0, 4, 800, INF, NAN])
    f = method_of(pb.stats, "poisson", method)
    assert_allclose(f(k, log_mu=log_mu), f(k, pb.exp(log_mu)), rtol=1e-12)


@each_family
def test_dtypes_and_shapes(name):
    _, *shapes = SAMPLES[name]
    for method, (dtype, result) in itertools.product(
        METHODS, [(np.float32, np.float32), (np.int32, np.float64), (bool, np.float64)]
    ):
        f, x = method_of(pb.stats, name, method), np.array([0, 1], dtype)
        found = f(x, *shapes, loc=np.zeros((3, 1), dtype))
        assert (found.dtype, found.shape) == (result, (3, 2))
        assert_allclose(found[0], f(np.array([0.0, 1]), *shapes), rtol=1e-6)
        assert f(x[:0], *shapes).shape == (0,)


def test_the_normal_quantile():
    q = np.array([-0.1, 0, 1e-300, 0.3, 1, NAN])
    assert_allclose(pb.stats.norm.ppf(q, 1, 2), scipy.stats.norm.ppf(q, 1, 2), rtol=1e-14)
