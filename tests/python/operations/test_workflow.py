"""Printing, `switch` and an optimiser's step, in the one-call checker."""

import numpy as np

import pullback as pb
from checker import Arg, Case, check_each


def printing(x):
    pb.debug.print("{}", x)
    return x * x


def switched(x):
    return pb.switch(pb.sum(x > 0) % 3, [pb.sin, pb.exp, pb.square], x)


def two_steps(x, g):
    return pb.optim.RMSprop(x, lr=0.1, decay=0.5, eps=1.0).updated(g).updated(g).params


def two_steps_in_numpy(x, g):
    return x - sum(0.1 * g / (np.sqrt(share * g * g) + 1) for share in (0.5, 0.75))


CASES = [
    Case("print", printing, [Arg("n")], np.square, lengths=(0, 3)),
    Case(
        "switch",
        switched,
        [Arg("n")],
        lambda x: [np.sin, np.exp, np.square][np.sum(x > 0) % 3](x),
        lengths=(0, 1, 5),
    ),
    Case("updated", two_steps, [Arg("n"), Arg("n")], two_steps_in_numpy, lengths=(0, 5)),
]

test_operation = check_each(CASES)
