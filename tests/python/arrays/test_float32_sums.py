"""A long sum in a float32 gradient is as accurate as one in the value."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

N = 300_000
ONES, FIRSTS = np.ones(N, np.float32), np.zeros(N, int)
ROWS = np.ones((N, 2), np.float32)


def by_steps(step):
    return lambda w: pb.scan(lambda c, x: (c, step(w, x)), 0.0, ONES)[1]


# Each repeats w[0], so the slope of the mean is 1.
ROUTES = {
    "gather": lambda w: w[FIRSTS],
    "gather from a longer table": lambda w: pb.concat([w, ONES]).reshape(1, -1)[:, FIRSTS],
    "take_along_axis": lambda w: pb.take_along_axis(w[None], FIRSTS[None], 1),
    "matrix and vector": lambda w: ROWS @ w,
    "two matrices": lambda w: ROWS @ (w[:, None] * ONES[:3]),
    "batch of products": lambda w: ROWS.reshape(2, -1, 2) @ pb.stack([w, w])[..., None],
    "einsum": lambda w: pb.einsum("ij,j->i", ROWS, w),
    "broadcast": lambda w: (w + ROWS)[:, 0],
    "vmap": lambda w: pb.vmap(lambda x: x @ w)(ROWS),
    "repeat": lambda w: pb.repeat(w[:1], N),
    "cumsum": lambda w: pb.cumsum(pb.concat([w[:1], 0 * ONES])),
    "cumsum of rows": lambda w: pb.cumsum(pb.concat([w[None], 0 * ROWS]), axis=0)[:, 0],
    "cumprod": lambda w: pb.cumprod(pb.concat([w[:1], ONES])),
    "interp": lambda w: pb.interp(0 * ONES, np.float32([0, 1]), w),
    "scan": by_steps(lambda w, x: pb.sum(w * x * np.float32([1, 0]))),
    "scan that gathers": by_steps(lambda w, x: w[pb.astype(x, int) - 1]),
}


@pytest.mark.parametrize("run", [lambda f: f, pb.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("route", ROUTES)
def test_the_slope_of_a_mean(route, run):
    slope = run(pb.grad(lambda w: pb.mean(ROUTES[route](w))))(ONES[:2])
    assert slope.dtype == np.float32
    assert_allclose(np.asarray(slope)[0], 1, rtol=2e-5)


def test_a_value_that_is_used_many_times():
    slope = pb.grad(lambda w: pb.mean(pb.stack([w * 1 for _ in range(30_000)])))(ONES[0])
    assert_allclose(slope, 1, rtol=2e-6)


def test_an_input_that_many_solves_share():
    end = lambda y0, k: pb.ode.solve(lambda t, y, k: k, y0, [0.0, 1.0], k).y_end
    slope = pb.grad(lambda k: pb.mean(pb.vmap(end, (0, None))(ONES[:30_000], k)))(ONES[0])
    assert_allclose(slope, 1, rtol=2e-6)


def test_adding_at_one_place():
    assert_allclose(pb.zeros(2, np.float32).at[FIRSTS].add(ONES / N), [1, 0], rtol=1e-6)
