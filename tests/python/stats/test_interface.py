"""Arguments, frozen distributions, SciPy's own calls, and what the engine sees of a density."""

import pickle

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import pullback as pb
from counterparts.against_library import run, same_values
from pullback import _core, stats
from stats.samples import DISCRETE, SAMPLES, each_family, log_density

X = np.array([0.2, 0.3, 0.5])


@each_family
def test_keywords_and_the_frozen_form(name):
    x, *shapes = SAMPLES[name]
    ours, theirs = getattr(stats, name), getattr(scipy.stats, name)
    keywords = dict(zip((theirs.shapes or "").replace(",", "").split(), shapes, strict=True))
    keywords |= {"loc": -1} if name in DISCRETE else {"scale": 2, "loc": -1}
    x -= name in DISCRETE
    method = log_density(stats, name).__name__
    expected = getattr(theirs, method)(x, **keywords)
    assert np.isfinite(expected)
    point = {"k" if name in DISCRETE else "x": x}
    assert_allclose(ours.sf(**point, **keywords), theirs.sf(**point, **keywords))
    assert_allclose(getattr(ours, method)(x, **keywords), expected)
    assert_allclose(getattr(pickle.loads(pickle.dumps(ours(**keywords))), method)(x), expected)


def test_a_frozen_distribution_is_a_tree():
    prior = stats.norm(1.0, 2.0)
    gradient = pb.jit(pb.grad(lambda prior: prior.logpdf(3.0)))(prior)
    assert_allclose(pb.tree.leaves(gradient), [0.5, 0])
    shares = pb.jit(lambda prior: prior.logpdf(X))(stats.dirichlet(np.ones(3)))
    assert_allclose(shares, np.log(2))


def test_jit_sees_a_captured_distribution_change():
    priors = {"x": stats.norm(0, 1)}
    f = pb.jit(lambda x: priors["x"].logpdf(x))
    before = f(1.0)
    priors["x"] = stats.norm(1, 1)
    assert_allclose(f(1.0) - before, 0.5)


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (
            lambda: stats.gamma.logpdf(1),
            TypeError,
            r"gamma\(a, loc=0, scale=1\) needs a value for `a`",
        ),
        (lambda: stats.norm.logpdf(1, sd=2), TypeError, "has no parameter `sd`"),
        (lambda: stats.norm.logpdf(1, 0, loc=2), TypeError, "two values for `loc`"),
        (lambda: stats.poisson.logpmf(1, 2, 0, 1), TypeError, "got 3 parameters"),
        (lambda: stats.poisson.logpmf(1, logits=2), TypeError, "no parameter `logits`"),
        (lambda: stats.binom.logpmf(1, 2, 0.5, logits=0), TypeError, "not both"),
        (lambda: stats.norm(0, 1).logpdf(1, 2), TypeError, "is frozen"),
        (lambda: stats.norm.logpdf(1j), TypeError, "stats.norm takes real"),
        (lambda: stats.dirichlet.logpdf(X, 1j * X), TypeError, "stats.dirichlet takes real"),
        (lambda: stats.norm.logpdf("1"), TypeError, "str"),
        (lambda: stats.norm.logpdf(None), TypeError, "None"),
        (lambda: stats.lkj_cholesky.logpdf(None), TypeError, "None"),
        (lambda: stats.norm.logpdf(X, X[:2]), ValueError, r"stats.norm.*\(3,\).*\(2,\)"),
    ],
)
def test_misuse(call, error, match):
    with pytest.raises(error, match=match) as raised:
        call()
    assert "stats_" not in str(raised.value)


def test_scipy_calls_of_one_variable_have_counterparts():
    def use(call, shift):
        results = []
        for name, (x, *shapes) in SAMPLES.items():
            family, method = getattr(scipy.stats, name), log_density(stats, name).__name__
            results += [
                call(getattr(family, method), x + shift, *shapes),
                call(getattr(family(*shapes), method), x + shift),
                getattr(call(family, *shapes, loc=shift), method)(x),
            ]
        return results

    same_values(use, 0.0)


@pytest.mark.parametrize(
    ("name", "method", "x", "parameters"),
    [
        ("dirichlet", "logpdf", X, ([1, 2, 3],)),
        ("multinomial", "pmf", [1, 2, 3], (6, X)),
        ("multivariate_normal", "logpdf", X, (None, np.eye(3) + 1)),
    ],
)
def test_scipy_calls_of_vectors_have_counterparts(name, method, x, parameters):
    family = getattr(scipy.stats, name)
    use = lambda call, x: [
        call(getattr(family, method), x, *parameters),
        call(getattr(family(*parameters), method), x),
        getattr(call(family, *parameters), method)(x),
    ]
    same_values(use, x)


def test_a_method_that_we_lack_is_refused():
    with pytest.raises(pb.TraceError, match="gamma"):
        run(lambda call, q: call(scipy.stats.gamma(2).ppf, q), 0.5)


def test_scipy_under_traceable():
    prior = scipy.stats.gamma(3, scale=2)

    @pb.traceable
    def density(rate):
        return prior.logpdf(rate) + scipy.stats.poisson.logpmf([1, 4], mu=rate).sum()

    assert_allclose(pb.jit(pb.grad(density))(2.0), 7 / 2 - 2.5)


COUNTS = np.arange(30) % 2
TERMS = {
    "norm": lambda u: stats.norm.logpdf(COUNTS, u, 2),
    "norm's scale": lambda u: stats.norm.logpdf(COUNTS, 0.5, pb.exp(u)),
    "poisson": lambda u: stats.poisson.logpmf(100 * COUNTS, pb.exp(u)),
    "log_mu": lambda u: stats.poisson.logpmf(COUNTS, log_mu=u),
    "bernoulli": lambda u: stats.bernoulli.logpmf(COUNTS, pb.sigmoid(u)),
    "binom": lambda u: stats.binom.logpmf(100 * COUNTS, 200, pb.sigmoid(u)),
    "logits": lambda u: stats.binom.logpmf(100 * COUNTS, 200, logits=u),
}


@pytest.mark.parametrize("name", TERMS)
def test_a_hessian_stays_sparse(name):
    f, u = lambda u: pb.sum(TERMS[name](u)), np.linspace(-1, 1, 30)
    hessian = pb.sparse.hessian(f)(u)
    assert hessian.values.shape == (30,)
    assert_allclose(hessian.values, np.diag(pb.hessian(f)(u)))


def operations(f, *args):
    return set(_core.operations_of(pb.jit(f)._traced(args, {})[0]))


def test_what_is_known_leaves_no_trace():
    assert operations(lambda m: stats.norm.logpdf(X, m, 2), 0.0) <= {
        "subtract",
        "divide",
        "square",
        "multiply",
    }
    assert not operations(lambda u: stats.binom.logpmf(COUNTS, 5, logits=u), 0.0) & {
        "lgamma",
        "floor",
        "beta_kernel",
    }
    assert not operations(lambda s: stats.expon.logpdf(X, scale=s), 1.0) & {"where", "less"}


def test_open_sizes():
    f = lambda x, k: [
        stats.gamma.logpdf(x, 2.5, scale=x + 1),
        stats.uniform.logcdf(x),
        stats.binom.logpmf(k, 3, x),
        stats.dirichlet.logpdf(x, k + 1),
        stats.multinomial.logpmf(k, 3, x),
        stats.multivariate_normal.logpdf(x, k, pb.diag(x)),
        stats.lkj_cholesky.logpdf(pb.diag(0 * x + 1), 2),
    ]
    args = X, np.array([1, 0, 2])
    for found, expected in zip(pb.jit(f, shapes=[("n",), ("n",)])(*args), f(*args), strict=True):
        assert_allclose(found, expected)
