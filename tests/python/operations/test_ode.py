"""The solve and its derivatives, through the one-call checker."""

import numpy as np

import pullback as pb
from checker import Arg, Case, check_each


def solved(y0, rate):
    f = lambda t, y, rate: rate * y * t
    rtol = 1e-6 if y0.dtype == np.float32 else 1e-12
    return pb.ode.solve(f, y0, [0, 0.4, 1], rate, rtol=rtol, atol=rtol, method="dop853").ys


def exact(y0, rate):
    return y0 * np.exp(rate * np.array([[0], [0.08], [0.5]]))


CASES = [Case("ode.solve", solved, [Arg("n"), Arg()], exact, lengths=(0, 1, 3), tolerance=1e-9)]
test_operation = check_each(CASES)
