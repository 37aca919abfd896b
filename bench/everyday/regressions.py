"""Regressions and mixtures: likelihoods that sum over many independent rows."""

from typing import Any

import numpy as np
from numpy.random import Generator

from everyday.libraries import Library
from everyday.workload import Builder, Workload


def glmm(lib: Library, rng: Generator) -> Workload:
    """A negative binomial regression of 100,000 rows, with 2,000 random intercepts."""
    xp = lib.xp
    rows, columns, groups = 100_000, 8, 2000

    def loss(params: Any, x: Any, group: Any, y: Any) -> Any:
        slopes, effects, log_spread, log_shape = params
        log_mean = x @ slopes + xp.exp(log_spread) * effects[group]
        shape = xp.exp(log_shape)
        log_total = xp.logaddexp(log_mean, log_shape)
        log_likelihoods = (
            lib.lgamma(y + shape)
            - lib.lgamma(shape)
            + y * (log_mean - log_total)
            + shape * (log_shape - log_total)
        )
        joint = -xp.sum(log_likelihoods) + 0.5 * effects @ effects
        return joint + 2 * xp.sum(xp.log1p(slopes**2 / 3))  # Student's t, 3 degrees of freedom.

    slopes, effects = 0.1 * rng.normal(size=columns), rng.normal(size=groups)
    params = [slopes, effects, np.array(-1.0), np.array(1.0)]
    x, group = rng.normal(size=(rows, columns)), rng.integers(0, groups, rows)
    return Workload(lib.grad(loss), params, x, group, rng.poisson(3, rows).astype(float))


def logistic_regression(lib: Library, rng: Generator) -> Workload:
    """Two classes, from 50,000 rows of 50 columns."""
    rows, columns = 50_000, 50

    def loss(slopes: Any, x: Any, y: Any) -> Any:
        logits = x @ slopes
        return lib.xp.sum(lib.softplus(logits) - y * logits)

    x = rng.normal(size=(rows, columns))
    slopes = 0.1 * rng.normal(size=columns)
    return Workload(lib.grad(loss), slopes, x, (x[:, 0] > 0).astype(float))


def multinomial_logit(lib: Library, rng: Generator) -> Workload:
    """Three classes, from 100,000 rows of 10 columns."""
    xp = lib.xp
    rows, columns, classes = 100_000, 10, 3

    def loss(params: Any, x: Any, chosen: Any) -> Any:
        slopes, intercepts = params
        log_shares = lib.nn.log_softmax(x @ slopes + intercepts)
        return -xp.sum(xp.take_along_axis(log_shares, chosen[:, None], axis=1))

    params = [rng.normal(size=(columns, classes)), np.zeros(classes)]
    x, chosen = rng.normal(size=(rows, columns)), rng.integers(0, classes, rows)
    return Workload(lib.grad(loss), params, x, chosen)


def group_level_net(lib: Library, rng: Generator) -> Workload:
    """A small network gives the effects of 50 groups, which 100,000 rows look up."""
    xp = lib.xp
    rows, groups, features, width = 100_000, 50, 20, 64

    def loss(params: Any, traits: Any, group: Any, y: Any) -> Any:
        hidden, output = params
        effects = xp.tanh(traits @ hidden) @ output
        return xp.sum((effects[group] - y) ** 2)

    params = [0.2 * rng.normal(size=(features, width)), rng.normal(size=width)]
    traits, group = rng.normal(size=(groups, features)), rng.integers(0, groups, rows)
    return Workload(lib.grad(loss), params, traits, group, rng.normal(size=rows))


def gaussian_mixture(lib: Library, rng: Generator) -> Workload:
    """ADBench's mixture without its prior: 5,000 points, 10 full covariances in 10 dimensions."""
    xp = lib.xp
    points, components, dimensions = 5000, 10, 10

    def loss(params: Any, x: Any) -> Any:
        logits, means, roots = params  # The roots' lower triangles factor the precisions.
        whitened = xp.einsum("kij,nkj->nki", xp.tril(roots), x[:, None, :] - means)
        log_dets = xp.sum(xp.log(xp.diagonal(roots, axis1=1, axis2=2)), axis=1)
        scores = lib.nn.log_softmax(logits) + log_dets - 0.5 * xp.sum(whitened * whitened, axis=-1)
        return -xp.sum(lib.logsumexp(scores, axis=1))

    roots = np.eye(dimensions) + 0.05 * rng.normal(size=(components, dimensions, dimensions))
    params = [np.zeros(components), rng.normal(size=(components, dimensions)), roots]
    return Workload(lib.grad(loss), params, rng.normal(size=(points, dimensions)))


WORKLOADS: dict[str, Builder] = {
    "glmm": glmm,
    "logistic_regression": logistic_regression,
    "multinomial_logit": multinomial_logit,
    "group_level_net": group_level_net,
    "gaussian_mixture": gaussian_mixture,
}
