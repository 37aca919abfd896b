"""Gradients of members whose loops take different numbers of steps, or none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb


def repeated(count, step, start):
    return pb.while_loop(lambda s: s[0] < count, lambda s: (s[0] + 1, step(s[1])), (0.0, start))[1]


def power(x):
    """x to the power ceil(x)^2."""
    return repeated(x, lambda y: repeated(x, lambda z: z * x, y), 1.0)


@pytest.mark.parametrize("run", [lambda f: f, pb.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("members", [[1.5, 3], [-1.0, 2.5], [-1.0, -2], []])
def test_a_while_loop_in_a_while_loop(members, run):
    x = np.array(members)
    n = np.ceil(np.maximum(x, 0)) ** 2
    assert_allclose(run(pb.vmap(pb.grad(power)))(x), n * x ** (n - 1))
    assert_allclose(run(pb.vmap(pb.grad(pb.grad(power))))(x), n * (n - 1) * x ** (n - 2))


@pytest.mark.parametrize("members", [[1.5, 3], [-1.0], []])
def test_a_while_loop_in_a_scan_and_in_a_branch(members):
    x = np.array(members)
    n = np.ceil(np.maximum(x, 0))
    once = lambda x, y: repeated(x, lambda z: z * x, y)
    twice = lambda x: pb.scan(lambda y, _: (once(x, y), y), 1.0, np.ones(2))[0]
    guarded = lambda x: pb.cond(x < 9, lambda: once(x, 1.0), lambda: x)
    assert_allclose(pb.vmap(pb.grad(twice))(x), 2 * n * x ** (2 * n - 1))
    assert_allclose(pb.vmap(pb.grad(guarded))(x), n * x ** (n - 1))
