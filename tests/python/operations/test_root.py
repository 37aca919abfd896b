"""`root` in the one-call checker, against closed forms."""

import numpy as np

import pullback as pb
from checker import Arg, Case, Failure, check_each


def square_root(a, **options):
    return pb.root(lambda x, a: x * x - a, 1.0, a, **options)


def polar(point):
    f = lambda x, _: [x[0] * pb.cos(x[1]) - point[0], x[0] * pb.sin(x[1]) - point[1]]
    return pb.root(f, pb.ones_like(point))


def cube_roots(a, b):
    return pb.root(lambda x, _: x**3 - a * b, pb.ones_like(a))


def positive(*shape):
    return Arg(*shape, low=0.5, high=3)


CASES = [
    Case(
        "scalar root",
        square_root,
        [positive()],
        np.sqrt,
        failures=[Failure((-3.0,), pb.RootError, "did not converge|singular")],
    ),
    Case(
        "bracketed roots on lanes",
        pb.vmap(lambda a: square_root(a, bracket=(0, a + 1))),
        [positive("n")],
        np.sqrt,
        failures=[Failure((np.array([2.0, -3.0]),), pb.RootError, "same sign.*member 1")],
    ),
    Case("vector root", polar, [positive(2)], lambda p: np.r_[np.hypot(*p), np.arctan2(*p[::-1])]),
    Case(
        "root of any size",
        cube_roots,
        [positive("n"), positive()],
        lambda a, b: np.cbrt(a * b),
        lengths=(0, 1, 2, 17),
        n=1,
        order=1,
    ),
]

test_operation = check_each(CASES)
