"""Draws with parameters, against the same methods in their textbook forms."""

import numpy as np
from scipy import special

import pullback as pb
import threefry_reference as reference
from checker import Arg, Case, Failure, check_each
from pullback import random

KEY = Arg(make=lambda rng, shape: rng.integers(-(2**63), 2**63, shape))
ONE = np.int64(1)
LENGTHS = (0, 1, 3, 9, 17)


def covariances(rng, shape):
    a = rng.standard_normal(shape)
    return a @ np.swapaxes(a, -1, -2) + np.eye(shape[-1])


def pick(weights, u):
    return np.sum(np.cumsum(weights, -1) <= (u * weights.sum(-1))[..., None], -1)


CASES = [
    Case(
        "exponential",
        lambda key, x: x * random.exponential(key, x.shape, x.dtype),
        [KEY, Arg("n", 2)],
        lambda key, x: -x * np.log(reference.fractions(key, x.shape)),
        lengths=LENGTHS,
    ),
    # Its derivative holds the quantile fixed, and not the key: see test_reparameterisation.py.
    Case(
        "gamma",
        random.gamma,
        [KEY, Arg("n", low=0.2, high=3)],
        lambda key, a: reference.gamma(key, a, a.shape),
        failures=[Failure((ONE, [1.0, np.nan]), ValueError, "positive")],
        lengths=LENGTHS,
        order=0,
    ),
    Case(
        "poisson",
        random.poisson,
        [KEY, Arg("n", low=0, high=25)],
        lambda key, lam: reference.poisson(key, lam, lam.shape),
        failures=[Failure((ONE, [20.0, np.inf]), ValueError, "9e15")],
        lengths=LENGTHS,
    ),
    Case(
        "binomial",
        random.binomial,
        [KEY, Arg("n", low=0, high=90, dtype=np.int64), Arg("n", low=0)],
        lambda key, n, p: reference.binomial(key, n, p, p.shape),
        failures=[Failure((ONE, [50], [np.nan]), ValueError, r"\[0, 1\]")],
        lengths=LENGTHS,
    ),
    Case(
        "categorical",
        lambda key, x: random.categorical(key, x, 0, (2, x.shape[1])),
        [KEY, Arg("m", "n")],
        lambda key, x: pick(special.softmax(x.T, -1), reference.fractions(key, (2, x.shape[1]))),
        failures=[Failure((ONE, np.full((2, 1), -np.inf)), ValueError, "every class")],
        lengths=LENGTHS,
    ),
    Case(
        "choice",
        lambda key, x, p: [random.choice(key, x, 2, False), random.choice(key, x, 3, p=p)],
        [KEY, Arg("m", 2), Arg("m", low=0.1)],
        lambda key, x, p: [
            x[reference.distinct(key, len(x), 2)],
            x[pick(p, reference.fractions(key, 3))],
        ],
        failures=[
            Failure((ONE, np.ones((1, 2)), [1.0]), ValueError, "2 draws need"),
            Failure((ONE, np.ones((2, 2)), [0.0, 0.0]), ValueError, "not all zero"),
        ],
        lengths=(0, 9),
    ),
    Case(
        "multivariate_normal",
        lambda key, mean, a: random.multivariate_normal(key, mean, (a + a.T) / 2),
        [KEY, Arg("n", 2), Arg(2, 2, make=covariances)],
        lambda key, mean, a: mean + reference.normal(key, mean.shape) @ np.linalg.cholesky(a).T,
        failures=[Failure((ONE, np.ones((1, 2)), np.ones((2, 2))), pb.linalg.LinAlgError, "eigh")],
        lengths=(0, 9),
    ),
]
test_operation = check_each(CASES)
