"""The operations behind `pb.stats`, and its distributions of vectors."""

import numpy as np
import scipy.stats

import pullback as pb
from checker import Arg, Case, check_each

X, UNIT = Arg("n"), Arg("n", low=0.2, high=0.8)
LARGE = Arg("n", low=40, high=120)
COUNTS = Arg("n", low=0, high=120, dtype=np.int64)


def case(name, f, *args, **options):
    ours, theirs = (lambda *xs: f(pb.stats, *xs)), (lambda *xs: f(scipy.stats, *xs))
    return Case(name, ours, list(args), theirs, lengths=(0, 1, 9), **options)


def dirichlet(stats, x, alpha):
    return stats.dirichlet.logpdf(x / x.sum(axis=0), alpha).sum()


CASES = [
    case("norm", lambda s, *args: s.norm.logpdf(*args), X, X, Arg(low=0.5, high=2)),
    case("gamma", lambda s, *args: s.gamma.logpdf(*args), LARGE, LARGE),
    case("beta", lambda s, *args: s.beta.logpdf(*args), UNIT, LARGE, LARGE),
    case("poisson", lambda s, k, mu: s.poisson.logpmf(k, mu), COUNTS, LARGE, float32=False),
    case("dirichlet", dirichlet, Arg(3, 2, low=0.5, high=1), Arg(3, low=1, high=30)),
]

test_operation = check_each(CASES)
