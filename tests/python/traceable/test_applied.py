"""Plain Python, given to pullback's own functions that take a function."""

import math

import numpy as np
from numpy.testing import assert_allclose

import pullback as pb


def test_vectorize_follows_a_branch():
    f = pb.vectorize(lambda a, b: a - b if a > b else a * b)
    assert_allclose(f([1, 2, 3, 4], 2), [2, 4, 1, 2])
    assert_allclose(pb.grad(lambda b: f(np.arange(1.0, 5), b).sum())(2.5), 1)


def test_apply_along_axis_follows_a_built_in():
    assert_allclose(pb.apply_along_axis(sorted, 1, [[3, 1, 2], [0, 5, 4]]), [[1, 2, 3], [0, 4, 5]])


def test_quad_follows_a_branch_and_math():
    area = lambda p: pb.integrate.quad(lambda t: math.sin(t) if t <= p else 0, 0, 1)[0]
    assert_allclose(pb.value_and_grad(area)(0.5), [1 - math.cos(0.5), math.sin(0.5)])


def test_the_attempt_that_fails_prints_nothing(capsys):
    def shown(x):
        pb.debug.print("{}", x)
        return x if x > 0 else -x

    assert_allclose(pb.vectorize(shown)([-1, 2]), [1, 2])
    assert capsys.readouterr().out.split() == ["-1", "2"]
