"""Simulation-based calibration of `infer.sample` (Talts and others, 2018).

Parameters are drawn from the prior and data from them, by NumPy and SciPy. The rank of each true
value among the posterior's draws is then uniform. So is that of the log density, which shows faults
that leave each margin right. For a long run:

    PYTHONPATH=tests/python python -m calibration 2000
"""

import sys
import warnings

import numpy as np
import scipy.special
import scipy.stats

import pullback as pb

stats = pb.stats
KEPT, THINNING, BINS = 49, 10, 10


def groups(rng):
    """Normal groups, with their effects as multiples of their scale."""
    truth = {"mean": rng.normal(0, 5), "scale": abs(rng.normal(0, 3)), "z": rng.normal(size=8)}
    errors = np.linspace(2, 6, 8)
    y = rng.normal(truth["mean"] + truth["scale"] * truth["z"], errors)

    def log_density(p):
        prior = stats.norm.logpdf(p["mean"], 0, 5) + stats.norm.logpdf(p["scale"], 0, 3)
        fitted = p["mean"] + p["scale"] * p["z"]
        return prior + pb.sum(stats.norm.logpdf(p["z"]) + stats.norm.logpdf(y, fitted, errors))

    return truth, log_density, {"mean": 0.0, "scale": 1.0, "z": np.zeros(8)}, {"scale": (0, None)}


def ordinal(rng):
    """Ordered cut points, and slopes on covariates that are nearly the same."""
    truth = {"cuts": np.sort(rng.normal(0, 2, 3)), "slopes": rng.normal(size=3)}
    x = rng.normal(size=(60, 1)) + 0.1 * rng.normal(size=(60, 3))
    level = np.searchsorted(truth["cuts"], x @ truth["slopes"] + rng.logistic(size=60))

    def log_density(p):
        below = pb.sigmoid(p["cuts"] - (x @ p["slopes"])[:, None])
        shares = pb.diff(pb.concat([np.zeros((60, 1)), below, np.ones((60, 1))], axis=1), axis=1)
        prior = pb.sum(stats.norm.logpdf(p["cuts"], 0, 2) + stats.norm.logpdf(p["slopes"]))
        return prior + pb.sum(pb.log(shares[np.arange(60), level]))

    start = {"cuts": np.array([-1.0, 0, 1]), "slopes": np.zeros(3)}
    return truth, log_density, start, {"cuts": "ordered"}


def counts(rng):
    """A total and its shares, which a detector of uncertain efficiency counts."""
    alpha = np.array([0.7, 2.0, 4.0, 1.0])
    truth = {"shares": rng.dirichlet(alpha), "total": rng.gamma(3, 10), "seen": rng.beta(6, 3)}
    k = rng.poisson(truth["total"] * truth["seen"] * truth["shares"])

    def log_density(p):
        prior = stats.gamma.logpdf(p["total"], 3, scale=10) + stats.beta.logpdf(p["seen"], 6, 3)
        prior += stats.dirichlet.logpdf(p["shares"], alpha)
        return prior + pb.sum(stats.poisson.logpmf(k, p["total"] * p["seen"] * p["shares"]))

    start = {"shares": np.full(4, 0.25), "total": 30.0, "seen": 0.5}
    return truth, log_density, start, {"shares": "simplex", "total": (0, None), "seen": (0, 1)}


def covariance(rng):
    """A matrix with a Wishart prior of 6 degrees of freedom."""
    truth = scipy.stats.wishart.rvs(6, np.eye(3), random_state=rng)
    y = rng.multivariate_normal(np.zeros(3), truth, 8)

    def log_density(matrix):
        prior = pb.linalg.slogdet(matrix)[1] - pb.trace(matrix) / 2
        return prior + pb.sum(stats.multivariate_normal.logpdf(y, np.zeros(3), matrix))

    return truth, log_density, np.eye(3), "covariance"


def growth(rng):
    """A logistic equation, whose data come from its closed form."""
    medians, ts = np.array([0.1, 1.0, 5.0, 0.15]), np.linspace(0, 8, 9)
    start, rate, limit, noise = truth = rng.lognormal(np.log(medians), 0.4)
    y = rng.lognormal(
        np.log(limit * scipy.special.expit(rate * ts - np.log(limit / start - 1))), noise
    )

    def log_density(p):
        size = pb.ode.solve(lambda t, y, _: p[1] * y * (1 - y / p[2]), p[0], ts).ys
        prior = pb.sum(stats.lognorm.logpdf(p, 0.4, scale=medians))
        return prior + pb.sum(stats.lognorm.logpdf(y, p[3], scale=size))

    return truth, log_density, medians, (0, None)


MODELS = [groups, ordinal, counts, covariance, growth]


def ranks(model, seed):
    """Of each true element and of their log density, and whether the chain diverged."""
    truth, log_density, start, bounds = model(np.random.default_rng([seed, MODELS.index(model)]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.infer.SampleWarning)
        samples = pb.infer.sample(
            log_density, start, bounds=bounds, chains=1, tune=300, draws=KEPT * THINNING, seed=seed
        )
    quantities = lambda p: pb.concat([pb.tree.ravel(p)[0], log_density(p)])
    draws = pb.tree.map(lambda x: x[0, THINNING - 1 :: THINNING], samples.draws)
    below = np.asarray(pb.vmap(quantities)(draws) < quantities(pb.tree.map(pb.asarray, truth)))
    return below.sum(axis=0), samples.divergences > 0


def p_values(model, runs):
    """Of a chi-squared test for each quantity, and the share of runs that diverged."""
    found, diverged = zip(*(ranks(model, seed) for seed in range(runs)), strict=True)
    bins = np.array(found).T * BINS // (KEPT + 1)
    tests = [scipy.stats.chisquare(np.bincount(each, minlength=BINS)).pvalue for each in bins]
    return np.array(tests), np.mean(diverged)


if __name__ == "__main__":
    for each in MODELS:
        tests, share = p_values(each, int(sys.argv[1]))
        print(f"{each.__name__:10} least p {tests.min():.4f} of {len(tests)}, {share:.1%} diverged")
