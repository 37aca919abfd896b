"""Higher derivatives compile their masks only if they touch a singular point."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback import _core

TIMES = np.array([0.5, 1.0, 2.0, 4.0, 8.0])


def misfit(x):
    rise, fall, volume, lag = x
    since = pb.maximum(TIMES - lag, 0)
    level = rise / (rise - fall) * (pb.exp(-fall * since) - pb.exp(-rise * since)) / volume
    spread = pb.sqrt(level + volume - 1)
    return pb.sum(((1 - level) / spread) ** 2 + pb.log(spread))


def curvature(x):
    return pb.sum(pb.sin(pb.jvp(pb.grad(misfit), (x,), (np.ones(4),))[1]))


third = pb.grad(curvature)
REGULAR = np.array([1.2, 0.1, 2.0, 0.7])
SINGULAR = {"kink": [1.2, 0.1, 2.0, 1.0], "root": [1.2, 0.1, 1.0, 0.7], "pole": [1, 1, 2, 0.7]}


@pytest.fixture(scope="module")
def compiled():
    return pb.jit(third)


def test_a_third_derivative_has_no_masks():
    assert "exposed" not in pb.explain(third, REGULAR)


@pytest.mark.parametrize("name", SINGULAR)
def test_singular_points_get_them_and_leave_no_trace(compiled, name):
    before, point = np.array(compiled(REGULAR)), np.array(SINGULAR[name], float)
    assert_allclose(before, third(REGULAR), rtol=1e-9)
    for _ in range(2):
        assert_allclose(compiled(point), third(point), rtol=1e-9)
    assert np.array(compiled(REGULAR)).tobytes() == before.tobytes()


def test_one_member_of_a_batch_is_enough():
    points = np.array([REGULAR, SINGULAR["root"]])
    assert "exposed" not in pb.explain(pb.vmap(third), points)
    assert_allclose(pb.jit(pb.vmap(third))(points), [third(x) for x in points], rtol=1e-9)


def test_a_kink_that_is_not_touched_is_compiled_once():
    f = lambda x: pb.sum(pb.sinh(pb.abs(x) * x[::-1]))
    second = pb.jit(lambda x: pb.jvp(pb.grad(f), (x,), (x,))[1])
    x, before = np.linspace(-1, 2, 6), _core.kernels_compiled()
    result = second(x)
    assert _core.kernels_compiled() - before == pb.explain(second, x).count("fused kernel")
    assert_allclose(result, pb.jvp(pb.grad(f), (x,), (x,))[1])
