"""Branches, loops and checkpoints through the one-call checker, against loops in NumPy."""

import numpy as np

import pullback as pb
from checker import Arg, Case, Failure, check_each

FEW = (0, 1, 5)


def branch(x, w):
    return pb.cond(w > 0, lambda v: v * v * w, lambda v: v + w, x)


def recurrence(xs, a):
    return pb.scan(lambda c, x: (c * a + x, c * x), a, xs, reverse=True)


def recurrence_in_numpy(xs, a):
    carry, ys = a, np.zeros_like(xs)
    for i in reversed(range(len(xs))):
        carry, ys[i] = carry * a + xs[i], carry * xs[i]
    return carry, ys


def growth(x):
    return pb.while_loop(lambda y: y < 10, lambda y: y * x, 1.0)


def growth_in_numpy(x):
    return x ** np.ceil(np.log(10) / np.log(x))


def rows_in_nested_loops(table, counts):
    """The number of rows that a step reads is known only to that step."""

    def step(total, count):
        return pb.fori_loop(0, count, lambda i, t: t + table[i] * table[i], total), None

    return pb.scan(step, 0.0, counts)[0]


def network(scan, w, xs):
    """The cotangent of `w` is a thin product at each step."""
    return scan(lambda h, x: (np.tanh(w @ h + x), h[0]), np.ones_like(w[0]), xs)[0]


def scan_in_numpy(body, carry, xs):
    for x in xs:
        carry = body(carry, x)[0]
    return carry, None


CASES = [
    Case(
        "recurrent network",
        lambda w, xs: network(pb.scan, w, xs),
        [Arg(20, 20, low=-0.2, high=0.2), Arg("n", 20)],
        lambda w, xs: network(scan_in_numpy, w, xs),
        lengths=FEW,
    ),
    Case(
        "cond",
        branch,
        [Arg("n"), Arg()],
        lambda x, w: x * x * w if w > 0 else x + w,
        lengths=FEW,
    ),
    Case("scan", recurrence, [Arg("n"), Arg()], recurrence_in_numpy, lengths=FEW),
    Case("while_loop", growth, [Arg(low=1.3, high=3)], growth_in_numpy),
    Case(
        "rows in nested loops",
        rows_in_nested_loops,
        [Arg(4), Arg("n", low=0, high=5, dtype=np.int64)],
        lambda table, counts: np.float64(sum(np.sum(table[:k] ** 2) for k in counts)),
        failures=[Failure((np.ones(4), np.array([2, 5])), IndexError, "index 4 is out of range")],
        lengths=FEW,
        float32=False,
    ),
    Case(
        "checkpoint",
        pb.checkpoint(lambda x, w: x * x * w),
        [Arg("n"), Arg()],
        lambda x, w: x * x * w,
        lengths=FEW,
    ),
    Case(
        "a root and a kink in a branch",
        lambda x, w: pb.cond(w > 0, lambda: pb.sqrt(x), lambda: x) * abs(w),
        [Arg("n", low=0.5, high=2), Arg()],
        lambda x, w: (np.sqrt(x) if w > 0 else x) * abs(w),
        lengths=FEW,
    ),
]

test_operation = check_each(CASES)
