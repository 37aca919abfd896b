"""The same program with pullback's control flow and with Python's, and ways to transform it."""

from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose

import pullback as pb


def _while_loop(condition, body, carry):
    while condition(carry):
        carry = body(carry)
    return carry


def _fori_loop(lo, hi, body, carry):
    for i in range(int(lo), int(hi)):
        carry = body(i, carry)
    return carry


def _scan(body, carry, xs=None, length=None, reverse=False):
    count = len(pb.tree.leaves(xs)[0]) if length is None else length
    ys = [None] * count
    for i in reversed(range(count)) if reverse else range(count):
        carry, ys[i] = body(carry, pb.tree.map(lambda x, i=i: x[i], xs))
    return carry, pb.tree.map(lambda *rows: pb.stack(rows), *ys)


# Stands in for `pb` as a program's first argument. Eager derivatives follow it without any rule.
PYTHON = SimpleNamespace(
    cond=lambda p, if_true, if_false, *operands: (if_true if p else if_false)(*operands),
    while_loop=_while_loop,
    fori_loop=_fori_loop,
    scan=_scan,
    checkpoint=lambda f: f,
)


def close(actual, expected, rtol=1e-10):
    for got, wanted in zip(pb.tree.leaves(actual), pb.tree.leaves(expected), strict=True):
        assert_allclose(got, wanted, rtol=rtol, atol=rtol, equal_nan=False)


def slope(f):
    """The derivative of a function of a scalar, by forward mode."""
    return lambda x: pb.jvp(f, (x,), (pb.ones_like(x),))[1]


def looped(f):
    return lambda xs: np.array([f(x) for x in xs])


def total(f):
    return lambda xs: pb.sum(f(xs))
