"""Likelihoods whose maximum and curvature have closed forms."""

import numpy as np

import pullback as pb
from random_problems.fits.problem import Problem, hold_on_bound, origin_of


def normal_sample(rng):
    """The deviation has no bound, so that a search must step back from its logarithm."""
    origin, count = origin_of(rng), 16
    y = origin + np.round(rng.normal(0, 3, count) * 64) / 64
    mean, deviation = y.mean(), (y - origin).std()
    return Problem(
        f"normal sample about {origin:g}",
        lambda p: 0.5 * ((y - p[0]) / p[1]) ** 2 + pb.log(p[1]),
        np.array([mean + rng.normal(0, 10), deviation * 10 ** rng.uniform(-1, 1.5)]),
        is_squares=False,
        answer=np.array([mean, deviation]),
        errors=deviation / np.sqrt([count, 2 * count]),
    )


def two_groups(rng):
    """A Poisson or a logistic regression on two values of a covariate, which it fits exactly."""
    x = origin_of(rng) + np.array([0.0, rng.integers(5, 50)])
    counts, trials = rng.integers(3, 38, 2), 40
    if is_poisson := rng.random() < 0.5:
        links, variances, total = np.log(counts), 1 / counts, pb.exp
    else:
        links, variances = np.log(counts / (trials - counts)), 1 / counts + 1 / (trials - counts)
        total = lambda link: trials * pb.softplus(link)
    weights = np.array([[x[1], -x[0]], [-1, 1]]) / (x[1] - x[0])

    def terms(p):
        link = p[0] + p[1] * x
        return total(link) - counts * link

    return Problem(
        f"{'Poisson' if is_poisson else 'logistic'} regression from {x[0]:g}",
        terms,
        np.zeros(2),
        is_squares=False,
        answer=weights @ links,
        errors=np.sqrt(weights**2 @ variances),
    )


def mixture_weight(rng):
    """Heads have the chance b + (a - b) w. Through log(w), the slope on a bound is 0 times inf."""
    a, b, trials = rng.uniform(0.6, 0.9), rng.uniform(0.1, 0.3), 50
    planted = rng.choice([rng.uniform(0.02, 0.98), rng.uniform(0.02, 0.2), -0.1, 1.1])
    share = b + (a - b) * planted
    counts, first, second = trials * np.array([share, 1 - share]), [a, 1 - a], [b, 1 - b]
    weight = np.clip(planted, 0, 1)
    chances = weight * np.array(first) + (1 - weight) * np.array(second)
    return Problem(
        f"mixture weight of {planted:.3g}",
        lambda p: (
            -counts * pb.logaddexp(pb.log(p[0]) + np.log(first), pb.log1p(-p[0]) + np.log(second))
        ),
        rng.uniform(0.05, 0.95, 1),
        is_squares=False,
        answer=np.array([weight]),
        errors=np.array([np.sum(counts * ((a - b) / chances) ** 2) ** -0.5]),
        lower=0.0,
        upper=1.0,
    )


def waiting_times(rng):
    """An exponential rate. Below zero it is NaN or a huge penalty, unless a bound holds it."""
    count, total = rng.integers(5, 200), 10 ** rng.uniform(-1, 3)
    penalty, side = rng.choice([np.nan, np.inf, 1e10, 1e25, 1e300]), rng.choice([0, 0, 1, -1])
    rate = count / total * (1 - 0.3 * side)
    problem = Problem(
        f"exponential rate with a penalty of {penalty:g}",
        lambda p: pb.where(p[0] > 0, total * p[0] - count * pb.log(p[0]), penalty),
        np.array([rate * 10 ** rng.uniform(-3, 0.25 if side else 3)]),
        is_squares=False,
        answer=np.array([rate]),
        errors=np.array([rate / np.sqrt(count)]),
    )
    return hold_on_bound(problem, 0, side) if side else problem


def from_a_saddle(rng):
    """Two wells along a diagonal, from the pass between them, where the gradient is zero."""
    depth, stiffness = 10 ** rng.uniform(0, 2, 2)
    return Problem(
        "two wells from their saddle",
        lambda p: depth * ((p[0] + p[1]) ** 2 / 4 - 1) ** 2 + stiffness * (p[0] - p[1]) ** 2,
        np.zeros(2),
        is_squares=False,
        answer=np.ones(2),
        errors=np.full(2, np.sqrt(1 / (8 * depth) + 1 / (8 * stiffness))),
        is_mirrored=True,
    )


def past_an_inflection(rng):
    """x^3 + x^4 is stationary at 0, and least at -3/4, where its curvature is 9/4."""
    sign = rng.choice([-1, 1])
    return Problem(
        "a minimum past an inflection",
        lambda p: sign * p[0] ** 3 + p[0] ** 4 + (p[1] - p[0]) ** 2 / 2,
        np.full(2, sign * rng.choice([0.0, 0.5, 3.0])),
        is_squares=False,
        answer=np.full(2, -0.75 * sign),
        errors=np.sqrt([4 / 9, 4 / 9 + 1]),
    )
