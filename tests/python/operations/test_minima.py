"""`argmin` and `laplace` in the one-call checker, against closed forms."""

import numpy as np

import pullback as pb
from checker import Arg, Case, Failure, check_each


def gamma_density(a, u):
    return pb.sum(pb.exp(u) - a * u)


def logarithm(a):
    return pb.optim.argmin(lambda x, a: gamma_density(a, x), pb.zeros_like(a), a)


def stirling(a):
    return pb.infer.laplace(gamma_density, pb.zeros_like(a))(a)


def positive(*shape):
    return Arg(*shape, low=0.5, high=3)


CASES = [
    Case(
        "minima of a batch",
        pb.vmap(logarithm),
        [positive("n")],
        np.log,
        lengths=(0, 1, 5),
        failures=[Failure((np.array([2.0, -3.0]),), pb.RootError, "without bound.*member 1")],
    ),
    Case(
        "Laplace's approximation at any size",
        stirling,
        [positive("n")],
        lambda a: np.sum(a - a * np.log(a) + np.log(a / (2 * np.pi)) / 2),
        lengths=(0, 2, 9),
        n=2,
    ),
    Case(
        "a minimum at traced indices",
        lambda a, i: pb.optim.argmin(
            lambda x, _: pb.sum(x * x) / 2 - a @ x[i], pb.zeros(33, a.dtype)
        ),
        [Arg("n"), Arg("n", low=0, high=33, dtype=np.int64)],
        lambda a, i: np.bincount(i, a, 33).astype(float),
        lengths=(0, 4),
    ),
]

test_operation = check_each(CASES)
