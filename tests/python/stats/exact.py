"""The textbook formulas in mpmath, with so many digits that their cancellation does no harm."""

import mpmath as mp
import numpy as np
from mpmath import exp, log, loggamma, pi


def _log_beta(a, b):
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def _normal(z):
    return -z * z / 2 - log(2 * pi) / 2


def _mass(a, b):
    return mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a)


def _odds(k, j, p):
    return k * log(p) + j * mp.log1p(-p)


def _logit_odds(k, j, u):
    return -k * mp.log1p(exp(-u)) - j * mp.log1p(exp(u))


def _choices(k, n):
    return loggamma(n + 1) - loggamma(k + 1) - loggamma(n - k + 1)


LOG_DENSITY = {
    "norm": _normal,
    "halfnorm": lambda z: _normal(z) + log(2),
    "truncnorm": lambda z, a, b: _normal(z) - log(_mass(a, b)),
    "lognorm": lambda z, s: _normal(log(z) / s) - log(s * z),
    "t": lambda z, n: -(n + 1) / 2 * mp.log1p(z * z / n) - log(n) / 2 - _log_beta(n / 2, 0.5),
    "cauchy": lambda z: -log(pi * (1 + z * z)),
    "halfcauchy": lambda z: -log(pi / 2 * (1 + z * z)),
    "laplace": lambda z: -abs(z) - log(2),
    "logistic": lambda z: _logit_odds(1, 1, z),
    "expon": lambda z: -z,
    "weibull_min": lambda z, c: log(c) + (c - 1) * log(z) - z**c,
    "gamma": lambda z, a: (a - 1) * log(z) - z - loggamma(a),
    "invgamma": lambda z, a: -(a + 1) * log(z) - 1 / z - loggamma(a),
    "chi2": lambda z, n: (n / 2 - 1) * log(z / 2) - z / 2 - loggamma(n / 2) - log(2),
    "beta": lambda z, a, b: _odds(a - 1, b - 1, z) - _log_beta(a, b),
    "uniform": lambda z: 0,
    "poisson": lambda k, mu: k * log(mu) - mu - loggamma(k + 1),
    "bernoulli": lambda k, p: _odds(k, 1 - k, p),
    "binom": lambda k, n, p: _choices(k, n) + _odds(k, n - k, p),
    "nbinom": lambda k, n, p: _choices(k, n + k - 1) + _odds(n, k, p),
}
OF_LOGITS = {
    "bernoulli": lambda k, u: _logit_odds(k, 1 - k, u),
    "binom": lambda k, n, u: _choices(k, n) + _logit_odds(k, n - k, u),
    "nbinom": lambda k, n, u: _choices(k, n + k - 1) + _logit_odds(n, k, u),
}


def _gamma(a, z):
    return mp.gammainc(a, 0, z, regularized=True), mp.gammainc(a, z, mp.inf, regularized=True)


def _beta(a, b, z):
    return mp.betainc(a, b, 0, z, regularized=True), mp.betainc(b, a, 0, 1 - z, regularized=True)


def _student(z, n):
    small = mp.betainc(n / 2, 0.5, 0, n / (n + z * z), regularized=True) / 2
    return (small, 1 - small) if z < 0 else (1 - small, small)


def _symmetric(cdf):
    return lambda z: (cdf(z), cdf(-z))


# The probabilities below and above.
TAILS = {
    "norm": _symmetric(mp.ncdf),
    "halfnorm": lambda z: (mp.erf(z / mp.sqrt(2)), 2 * mp.ncdf(-z)),
    "truncnorm": lambda z, a, b: (_mass(a, z) / _mass(a, b), _mass(z, b) / _mass(a, b)),
    "lognorm": lambda z, s: (mp.ncdf(log(z) / s), mp.ncdf(-log(z) / s)),
    "t": _student,
    "cauchy": _symmetric(lambda z: mp.atan2(1, -z) / pi),
    "halfcauchy": lambda z: (2 * mp.atan(z) / pi, 2 * mp.atan(1 / z) / pi),
    "laplace": _symmetric(lambda z: exp(z) / 2 if z < 0 else 1 - exp(-z) / 2),
    "logistic": _symmetric(lambda z: 1 / (1 + exp(-z))),
    "expon": lambda z: (-mp.expm1(-z), exp(-z)),
    "weibull_min": lambda z, c: (-mp.expm1(-(z**c)), exp(-(z**c))),
    "gamma": lambda z, a: _gamma(a, z),
    "invgamma": lambda z, a: _gamma(a, 1 / z)[::-1],
    "chi2": lambda z, n: _gamma(n / 2, z / 2),
    "beta": lambda z, a, b: _beta(a, b, z),
    "uniform": lambda z: (z, 1 - z),
    "poisson": lambda k, mu: _gamma(k + 1, mu)[::-1],
    "bernoulli": lambda k, p: (1 - p, p),
    "binom": lambda k, n, p: _beta(k + 1, n - k, p)[::-1],
    "nbinom": lambda k, n, p: _beta(n, k + 1, p),
}


def log_tail(name, method):
    def f(*args):
        own, other = TAILS[name](*args)[:: 1 if method == "logcdf" else -1]
        return log(own) if own < other else mp.log1p(-other)

    return f


def derivatives(f, p):
    """The value, gradient and Hessian of f(p) in the logarithms of |p|'s scales: p_i d/dp_i."""
    with mp.workdps(120):
        step, units = mp.mpf(10) ** -35, np.eye(len(p), dtype=int)
        at = lambda moves: f(
            [mp.mpf(x) * (1 + step * int(k)) for x, k in zip(p, moves, strict=True)]
        )
        slope = lambda moves, u: (at(moves + u) - at(moves - u)) / (2 * step)
        gradient = [slope(0 * u, u) for u in units]
        hessian = [[(slope(v, u) - slope(-v, u)) / (2 * step) for u in units] for v in units]
        return float(at(0 * units[0])), np.array(gradient, float), np.array(hessian, float)
