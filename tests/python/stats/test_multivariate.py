"""The distributions of vectors and matrices."""

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import pullback as pb
from pullback import stats

INF, NAN = np.inf, np.nan
COV = np.array([[2.0, 0.3, 0.1], [0.3, 1.0, -0.2], [0.1, -0.2, 0.7]])
POINTS = np.random.default_rng(0).normal(size=(2, 4, 3))
SHARES = np.random.default_rng(0).dirichlet([1, 2, 3], 3).T


def same(found, expected):
    assert found.shape == np.shape(expected)
    assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    "args",
    [
        (POINTS, [1, 2, 3], COV),
        (POINTS[0, :1], None, COV),
        (POINTS[0, 0], [1, 2, 3], 2.5),
        (POINTS, [0, 0, 0], [1, 2, 3]),
        (POINTS[0, 0],),
        (POINTS[0, 0], 0.5, 2),
        (POINTS[..., :1], [0.5], [[2]]),
        (0.3,),
        (0.3, [1, 2, 3], COV),
    ],
)
def test_multivariate_normal(args):
    ours, theirs = stats.multivariate_normal, scipy.stats.multivariate_normal
    same(ours.logpdf(*args), theirs.logpdf(*args))
    same(ours(*args[1:]).pdf(args[0]), theirs.pdf(*args))


@pytest.mark.parametrize("cov", [-COV, np.ones((3, 3)), np.array([1.0, -1, 1]), np.array(0.0)])
def test_an_invalid_covariance(cov):
    f = lambda mean, cov: stats.multivariate_normal.logpdf([1, 2, 3], mean, cov)
    value, (of_mean, of_cov) = pb.value_and_grad(lambda p: f(*p))((np.zeros(3), cov))
    assert np.isnan(value)
    assert np.isnan(of_mean).any()
    assert np.isnan(of_cov).any()


@pytest.mark.parametrize("alpha", [[0.5, 1, 3], [0.5, 90, 30]])
@pytest.mark.parametrize("x", [SHARES, SHARES[:, 0], SHARES[:2], SHARES[:, :1]])
def test_dirichlet(x, alpha):
    same(stats.dirichlet.logpdf(x, alpha), scipy.stats.dirichlet.logpdf(x, alpha))
    same(stats.dirichlet(alpha).pdf(x), scipy.stats.dirichlet.pdf(x, alpha))


@pytest.mark.parametrize("size", [1, 100, 1e10])
def test_dirichlet_and_its_slopes_at_any_concentration(size):
    x, alpha = np.array([0.125, 0.375, 0.5]), size * np.array([1.00001, 3, 4.00002])
    with mp.workdps(50):
        a = [mp.mpf(each) for each in alpha]
        terms = [(k - 1) * mp.log(p) - mp.loggamma(k) for k, p in zip(a, x, strict=True)]
        expected = float(sum(terms) + mp.loggamma(sum(a)))
        of_alpha = [
            float(mp.log(p) - mp.psi(0, k) + mp.psi(0, sum(a))) for k, p in zip(a, x, strict=True)
        ]
    value, gradient = pb.value_and_grad(lambda p: stats.dirichlet.logpdf(*p))((x, alpha))
    assert_allclose(value, expected, rtol=1e-11)
    assert_allclose(gradient, [(alpha - 1) / x, of_alpha], rtol=1e-9)


@pytest.mark.parametrize("last", [2, 200])
def test_dirichlet_at_and_beyond_its_edges(last):
    x = np.array([[0, 0, 1], [-0.1, 0.1, 1], [0.2, 0.2, 0.2], [NAN, 0.5, 0.5]]).T
    same(stats.dirichlet.logpdf(x, [1, 1, last]), [np.log(last * (last + 1)), -INF, -INF, NAN])
    value, gradient = pb.value_and_grad(lambda a: stats.dirichlet.logpdf(x[:, 1], a))(
        np.array([-1.0, 1, last])
    )
    assert np.isnan([value, *gradient]).all()


def test_multinomial():
    x = np.array([[1, 2, 4], [0, 0, 7], [1, 1, 1], [-1, 4, 4], [100, 200, 400]])
    n, p = np.array([7, 7, 7, 7, 700]), np.array([[[0.25, 0.25, 0.5]], [[0, 0, 1]]])
    with np.errstate(invalid="ignore"):
        expected = scipy.stats.multinomial.logpmf(x, n, p)
    same(stats.multinomial.logpmf(x, n, p), expected)
    same(pb.grad(stats.multinomial.logpmf, argnums=2)(x[0], 7, p[0, 0]), x[0] / p[0, 0])
    same(stats.multinomial.logpmf([0, 0], 0, [0.5, 0.5]), 0.0)
    same(stats.multinomial.logpmf([0.5, 1.5], 2, [0.5, 0.5]), -INF)
    same(stats.multinomial.logpmf([1, 1], 2, [0.5, 0.6]), NAN)
    k = 2.5e11 + 1e6
    expected = stats.binom.logpmf(k, 1e12, 0.25)
    same(stats.multinomial(1e12, [0.25, 0.75]).logpmf([k, 1e12 - k]), expected)


def factor_of(partial):
    """From partial correlations below the diagonal."""
    partial = pb.tril(partial, -1)
    left = pb.cumprod(1 - partial**2, axis=-1) / (1 - partial**2)
    return (partial + np.eye(partial.shape[-1])) * pb.sqrt(left)


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("concentration", [0.5, 1, 2.5, 1e3])
def test_lkj_cholesky_has_independent_beta_partial_correlations(size, concentration):
    rows, columns = np.tril_indices(size, -1)
    partial = np.zeros((size, size))
    partial[rows, columns] = np.random.default_rng(size).uniform(-0.6, 0.6, len(rows))
    jacobian = np.asarray(pb.jacfwd(factor_of)(partial))[rows, columns][:, rows, columns]
    b = concentration + (size - 2 - columns) / 2
    expected = scipy.stats.beta.logpdf(partial[rows, columns], b, b, -1, 2).sum()
    found = stats.lkj_cholesky.logpdf(factor_of(partial), concentration)
    assert_allclose(found + np.linalg.slogdet(jacobian)[1], expected, rtol=1e-12)


def test_lkj_cholesky_outside_its_support_and_in_batches():
    good = np.array([[1, 0], [0.6, 0.8]])
    factors = np.array([good, good.T, good * [1, -1], 2 * good, good * [[1, NAN], [1, 1]]])
    found = stats.lkj_cholesky(np.array([[1], [0]])).logpdf(factors)
    same(found, [[np.log(0.5), -INF, -INF, -INF, NAN], [NAN] * 5])
    same(stats.lkj_cholesky.logpdf(np.eye(1), 2), 0.0)
    assert np.isnan(pb.grad(lambda eta: stats.lkj_cholesky.logpdf(good, eta))(-1.0))
    pb.check_grads(lambda z, eta: stats.lkj_cholesky.logpdf(factor_of(z), eta), (COV, 1.5), order=2)


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda: stats.dirichlet.logpdf(SHARES, [1, 2]), "first axis of `x`"),
        (lambda: stats.dirichlet.logpdf(SHARES, SHARES), "`alpha` must be a vector"),
        (lambda: stats.multinomial.logpmf([1, 2], 3, [1.0]), "last axes"),
        (lambda: stats.multivariate_normal.logpdf([1, 2], None, COV), "last axes"),
        (lambda: stats.multivariate_normal.logpdf([1, 2], [0, 0], [1, 2, 3]), "last axes"),
        (lambda: stats.multivariate_normal(cov=COV, allow_singular=True), "not supported"),
        (lambda: stats.lkj_cholesky.logpdf(np.ones((2, 3))), "must be square"),
    ],
)
def test_errors(call, match):
    with pytest.raises(ValueError, match=match):
        call()
