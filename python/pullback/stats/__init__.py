"""Probability distributions, with SciPy's names and arguments.

    pb.sum(stats.norm.logpdf(y, mean, sd))        stats.gamma(2.5, scale=3).logsf(x)

They are differentiable in the point and in every continuous parameter. Outside the support a log
density is -inf, and an invalid parameter gives NaN.
"""

from pullback.stats._multivariate import Dirichlet, LkjCholesky, Multinomial, MultivariateNormal
from pullback.stats._univariate import Continuous, Discrete, Normal

__all__ = [
    "bernoulli",
    "beta",
    "binom",
    "cauchy",
    "chi2",
    "dirichlet",
    "expon",
    "gamma",
    "halfcauchy",
    "halfnorm",
    "invgamma",
    "laplace",
    "lkj_cholesky",
    "logistic",
    "lognorm",
    "multinomial",
    "multivariate_normal",
    "nbinom",
    "norm",
    "poisson",
    "t",
    "truncnorm",
    "uniform",
    "weibull_min",
]

norm = Normal("norm")
beta = Continuous("beta", ("a", "b"))
cauchy = Continuous("cauchy")
chi2 = Continuous("chi2", ("df",))
expon = Continuous("expon")
gamma = Continuous("gamma", ("a",))
halfcauchy = Continuous("halfcauchy")
halfnorm = Continuous("halfnorm")
invgamma = Continuous("invgamma", ("a",))
laplace = Continuous("laplace")
logistic = Continuous("logistic")
lognorm = Continuous("lognorm", ("s",))
t = Continuous("t", ("df",))
truncnorm = Continuous("truncnorm", ("a", "b"))
uniform = Continuous("uniform")
weibull_min = Continuous("weibull_min", ("c",))

bernoulli = Discrete("bernoulli", ("p",))
binom = Discrete("binom", ("n", "p"))
nbinom = Discrete("nbinom", ("n", "p"))
poisson = Discrete("poisson", ("mu",))

dirichlet = Dirichlet()
lkj_cholesky = LkjCholesky()
multinomial = Multinomial()
multivariate_normal = MultivariateNormal()
