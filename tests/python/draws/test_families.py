"""The draws with parameters, against SciPy's distributions. Each is fixed by its key."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import pullback as pb
import threefry_reference as reference
from pullback import random

KEY = random.key(2025)
COUNT = 100_000
LEVEL = 1e-3


def follows(draws, cdf):
    return stats.kstest(np.asarray(draws), cdf).pvalue > LEVEL


def counts_follow(draws, cdf):
    """A chi-square test on up to 60 classes, which reach four deviations from the mean."""
    draws = np.asarray(draws)
    edges = np.unique(np.floor(draws.mean() + draws.std() * np.linspace(-4, 4, 60)))
    edges = edges[(cdf(edges) > 5 / len(draws)) & (cdf(edges) < 1 - 5 / len(draws))]
    seen = np.bincount(np.searchsorted(edges, draws), minlength=len(edges) + 1)
    return stats.chisquare(seen, len(draws) * np.diff([0, *cdf(edges), 1])).pvalue > LEVEL


def test_exponential_draws():
    assert follows(random.exponential(KEY, COUNT), stats.expon.cdf)


@pytest.mark.parametrize("a", [0.03, 0.5, 0.999, 1, 1.7, 40, 1e4])
def test_gamma_draws(a):
    assert follows(random.gamma(KEY, a, COUNT), stats.gamma(a).cdf)


@pytest.mark.parametrize("a", [1e10, 1e18, 1e24])
def test_gamma_draws_of_a_huge_shape_are_normal(a):
    assert follows((random.gamma(KEY, a, COUNT) - a) / np.sqrt(a), special.ndtr)


@pytest.mark.parametrize("a", [1e-300, 1e-10, 1e-3, 3])
def test_logarithms_of_gamma_draws_do_not_underflow(a):
    def cdf(y):
        tiny = np.exp(a * y - special.gammaln(a + 1))
        return np.where(y < -40, tiny, special.gammainc(a, np.exp(y)))

    logs = np.asarray(random.loggamma(KEY, a, COUNT))
    assert np.isfinite(logs).all() and follows(logs, cdf)
    assert_allclose(random.gamma(KEY, a, COUNT), np.exp(logs), rtol=1e-14, atol=1e-322)


@pytest.mark.parametrize(("a", "b"), [(0.02, 3), (0.5, 0.5), (2, 5), (300, 1), (1e7, 3e7)])
def test_beta_draws(a, b):
    assert follows(random.beta(KEY, a, b, COUNT), stats.beta(a, b).cdf)


@pytest.mark.parametrize("df", [0.1, 1, 2, 7.5, 1e12])
def test_t_draws(df):
    assert follows(random.t(KEY, df, COUNT), stats.t(df).cdf)


def test_dirichlet_draws():
    alpha = np.array([[0.1, 2, 7], [3, 3, 0.5]])
    x = np.asarray(random.dirichlet(KEY, alpha, (20_000, 2)))
    assert_allclose(x.sum(-1), 1, rtol=1e-15)
    for (a, b, c), draws in zip(alpha, np.moveaxis(x, 0, -1), strict=True):
        assert follows(draws[0], stats.beta(a, b + c).cdf)
        assert follows(draws[2] / (1 - draws[0]), stats.beta(c, b).cdf)


@pytest.mark.parametrize("unit", [1e-5, 1e-300])
def test_tiny_shapes_pick_a_corner_in_proportion(unit):
    ones = int(pb.sum(random.beta(KEY, unit, 3 * unit, COUNT) > 0.5))
    assert stats.binomtest(ones, COUNT, 0.25).pvalue > LEVEL
    x = np.asarray(random.dirichlet(KEY, unit * np.array([1, 2, 5]), COUNT))
    assert_allclose(x.sum(-1), 1, rtol=1e-15)
    assert (
        stats.chisquare(np.bincount(x.argmax(-1)), COUNT * np.array([1, 2, 5]) / 8).pvalue > LEVEL
    )


@pytest.mark.parametrize("lam", [1e-3, 0.7, 9.999, 10, 14.05, 300.5, 1e5])
def test_poisson_draws(lam):
    assert counts_follow(random.poisson(KEY, lam, 4 * COUNT), stats.poisson(lam).cdf)


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (19, 0.5), (20, 0.5), (12, 0.9), (500, 0.97), (10**5, 0.2)]
)
def test_binomial_draws(n, p):
    assert counts_follow(random.binomial(KEY, n, p, 4 * COUNT), stats.binom(n, p).cdf)


@pytest.mark.parametrize("size", [1e11, 1e15, 9e15])
def test_huge_counts_have_their_limits_and_every_last_digit(size):
    poisson = np.asarray(random.poisson(KEY, size, COUNT))
    binomial = np.asarray(random.binomial(KEY, size, 0.75, COUNT))
    assert follows(poisson, stats.norm(size, np.sqrt(size)).cdf)
    assert follows(binomial, stats.norm(0.75 * size, np.sqrt(size * 3 / 16)).cdf)
    assert stats.chisquare(np.bincount(poisson % 8)).pvalue > LEVEL
    for mean in (3, 30):
        rare = random.binomial(KEY, size, mean / size, COUNT)
        assert counts_follow(rare, stats.poisson(mean).cdf)


def test_the_hats_cover_the_masses():
    """Too small a fault for a sample to show. The hat is lowest at the outer edge of each count."""
    means = np.r_[np.linspace(10, 30, 1000), np.geomspace(30, 1e8, 200)][:, None]
    hats = [reference.binomial_hat(np.ceil(means / p), p) for p in (0.5, 0.45, 0.2, 1e-3)]
    for mass, centre, a, b, height in [reference.poisson_hat(means), *hats]:
        k = np.floor(centre + b * np.linspace(-2, 2, 61))
        reach = np.maximum(abs(k - centre), abs(k + 1 - centre))
        middle = 2 * a + b / 2 + reach
        edge = 0.5 - (middle - np.sqrt(middle**2 - 2 * b * reach)) / (2 * b)
        assert 0.98 < np.max(mass(k) * (a / edge**2 + b) / height) < 1


def test_counts_that_are_certain():
    assert not np.any(random.poisson(KEY, [0, 1e-300], (3000, 2)))
    draws = random.binomial(KEY, [0, 50, 50, 9e15], [0.5, 0, 1, 1], (3000, 4))
    assert_array_equal(draws, np.broadcast_to([0, 0, 50, 9 * 10**15], (3000, 4)))


@pytest.mark.parametrize("method", ["cholesky", "eigh"])
def test_multivariate_normal_draws_in_any_units(method):
    units = np.array([1e-9, 1, 1e7])
    correlated = np.array([[2, 1, -0.5], [1, 3, 0.2], [-0.5, 0.2, 1]])
    covs = np.stack([correlated * np.outer(units, units), np.eye(3)])
    x = np.asarray(random.multivariate_normal(KEY, units, covs, (20_000, 2), method=method))
    for draws, cov in zip(np.moveaxis(x, 0, -1), covs, strict=True):
        white = np.linalg.solve(np.linalg.cholesky(cov), draws - units[:, None])
        assert follows(white.ravel(), special.ndtr)
        assert_allclose(np.cov(white), np.eye(3), atol=0.04)


def test_a_singular_covariance_keeps_the_draws_in_its_range():
    a = np.array([[1, 0], [0.3, 2], [1.3, 2], [0, 0]])
    x = np.asarray(random.multivariate_normal(KEY, np.ones(4), a @ a.T, COUNT, method="svd")) - 1
    assert_allclose(x[:, 0] + x[:, 1], x[:, 2], atol=1e-13, rtol=0)
    assert not x[:, 3].any()
    assert_allclose(np.cov(x.T), a @ a.T, atol=0.06)


def draws(key, x):
    n, a = x.shape[0], 0.01 + 30 * x * x
    return [
        random.exponential(key, n),
        random.gamma(key, a),
        random.loggamma(key, a, dtype=np.float32),
        random.beta(key, a, 0.7),
        random.t(key, a),
        random.dirichlet(key, a),
        random.poisson(key, a),
        random.binomial(key, 60, x),
        random.categorical(key, a, shape=n),
        random.choice(key, n, n, False, x),
        random.choice(key, 10**15, n, False),
    ]


def test_every_mode_gives_the_same_bits():
    def on_threads(count, x):
        previous = pb.num_threads()
        pb.set_num_threads(count)
        try:
            return draws(KEY, x)
        finally:
            pb.set_num_threads(previous)

    open_size = pb.jit(draws, shapes=[None, (None,)])
    keys = pb.stack([random.key(1), KEY])
    for n in (1, 1500, 50_001):
        x = random.uniform(random.key(n), n)
        results = [on_threads(3, x), open_size(KEY, x)]
        results.append([y[1] for y in pb.vmap(draws, in_axes=(0, None))(keys, x)])
        results += [pb.jit(draws)(KEY, x)] if n == 1500 else []
        for result in results:
            for got, wanted in zip(result, on_threads(1, x), strict=True):
                assert_array_equal(np.asarray(got), np.asarray(wanted), strict=True)


def test_an_element_depends_on_its_own_parameter_alone():
    a = np.geomspace(0.01, 1e4, 3000)
    for draw in (random.gamma, random.poisson):
        mixed = np.asarray(draw(KEY, a))
        for i in (0, 1600, 2999):
            assert mixed[i] == np.asarray(draw(KEY, a[i], i + 1))[i]


def test_draws_in_a_compiled_loop_and_as_indices():
    table = random.normal(KEY, (40_000, 32))

    def step(level, key):
        count = random.poisson(key, 0.5 * level + random.gamma(key, 3.0))
        return count * 1.0, count

    def simulate(key, table):
        path = pb.scan(step, 0.0, random.split(key, 50))[1]
        return path, 2 * table[random.poisson(key, 2e4, 5000)]

    for got, wanted in zip(pb.jit(simulate)(KEY, table), simulate(KEY, table), strict=True):
        assert_array_equal(got, wanted)


def test_shapes_and_dtypes():
    narrow = np.ones((2, 1), np.float32)
    assert random.beta(KEY, narrow, 2).dtype == random.dirichlet(KEY, narrow).dtype == np.float32
    assert random.gamma(KEY, 2).dtype == random.t(KEY, narrow, dtype=float).dtype == np.float64
    assert random.poisson(KEY, 2, dtype=np.int32).dtype == np.int32
    assert random.beta(KEY, narrow, np.ones(3)).shape == (2, 3)
    assert random.dirichlet(KEY, np.ones(3), (0, 2)).shape == (0, 2, 3)
    assert random.multivariate_normal(KEY, np.ones((4, 1, 2)), [np.eye(2)] * 3).shape == (4, 3, 2)


INDEFINITE = np.array([[1, 2e-9], [2e-9, 1e-18]])


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: random.gamma(KEY, 0), ValueError, "positive"),
        (lambda: random.gamma(KEY, 1j), TypeError, "random.gamma"),
        (lambda: random.gamma(KEY, np.ones(2), 3), pb.ShapeError, "random.gamma"),
        (lambda: random.gamma(KEY, 1, dtype=int), TypeError, "float32 or float64"),
        (lambda: random.beta(0, 1, 1), TypeError, "random.key"),
        (lambda: random.beta(KEY, 1, np.inf), ValueError, "`b`"),
        (lambda: random.dirichlet(KEY, 1.0), pb.ShapeError, "last axis"),
        (lambda: random.t(KEY, -1), ValueError, "`df`"),
        (lambda: random.poisson(KEY, -1), ValueError, "`lam`"),
        (lambda: random.poisson(KEY, 1e10, dtype=np.int32), ValueError, "int32"),
        (lambda: random.poisson(KEY, 1, dtype=bool), TypeError, "dtype"),
        (lambda: random.binomial(KEY, 2.5, 0.5), ValueError, "whole"),
        (lambda: random.multivariate_normal(KEY, [0], np.eye(2)), pb.ShapeError, "`mean`"),
        (lambda: random.multivariate_normal(KEY, [np.nan], [[1]]), ValueError, "finite"),
        (lambda: random.multivariate_normal(KEY, [0], [[1]], method="lu"), ValueError, "method"),
        (
            lambda: random.multivariate_normal(KEY, [0, 0], [[1, 0.5], [0, 1]]),
            pb.linalg.LinAlgError,
            "symmetric",
        ),
        (
            lambda: random.multivariate_normal(KEY, [0, 0], INDEFINITE, method="eigh"),
            pb.linalg.LinAlgError,
            "semidefinite",
        ),
    ],
)
def test_bad_arguments_are_refused(call, error, match):
    with pytest.raises(error, match=match) as raised:
        call()
    assert isinstance(raised.value, pb.Error) and "test_families.py:" in str(raised.value)
