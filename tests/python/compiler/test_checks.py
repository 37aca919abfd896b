"""Machine code cannot raise, and multiplies plainly at first. Neither may show."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

LOOK_UPS = {
    "gather": lambda x, i: pb.sum(pb.sin(x[i])),
    "gradient": pb.grad(lambda x, i: pb.sum(pb.sin(x[i]))),
    "scatter": lambda x, i: pb.zeros_like(x).at[i].add(pb.sin(i * 1.0)[:, None]) * x,
    "loop": lambda x, i: pb.scan(lambda c, k: (c.at[k].add(c[0]), None), x, i)[0],
    "branch": lambda x, i: pb.scan(
        lambda c, k: (pb.cond(k != 0, lambda: c + x[k], lambda: c), None), x[0], i
    )[0],
}


@pytest.mark.parametrize("name", LOOK_UPS)
@pytest.mark.parametrize("place", [0, 4097, -1])
@pytest.mark.parametrize("index", [50, -51, 2**40, -(2**63)])
def test_an_index_out_of_range_raises_wherever_it_is(name, place, index):
    f, x, i = pb.jit(LOOK_UPS[name]), pb.full((50, 6), 1e-9), np.arange(9000) % 49 + 1
    good = np.asarray(f(x, i))
    bad = i.copy()
    bad[place] = index
    with pytest.raises(IndexError, match=f"{index}.*test_checks.py"):
        f(x, bad)
    assert_array_equal(x, 1e-9)
    assert_array_equal(f(x, i), good)


def test_a_branch_that_is_not_taken_checks_nothing():
    def total(x, i):
        step = lambda c, k: (pb.cond(k < len(x), lambda: c + x[k], lambda: c), None)
        return pb.scan(step, 0.0, i)[0]

    assert pb.jit(total)(np.arange(5.0), np.arange(3000) % 1000) == 30


def test_a_loop_raises_the_error_of_its_first_bad_step():
    i = np.zeros(5000, int)
    i[[3000, 4000]] = 77, 88
    with pytest.raises(IndexError, match="77"):
        pb.jit(LOOK_UPS["loop"])(np.zeros((50, 6)), i)


@pytest.mark.parametrize("rows", [3, 100, 20_000])
def test_a_masked_infinite_slope_adds_nothing_in_any_tile(rows):
    x = np.ones((rows, 5))
    x[-2, 3] = 0

    def loss(w):
        return pb.sum(pb.where(x > 0, pb.log(x * w), 0))

    assert_allclose(pb.jit(pb.grad(loss))(np.full(5, 2.0)), (x > 0).sum(0) / 2)


@pytest.mark.parametrize("reduce", [pb.max, pb.min, pb.sum])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_nan_survives_every_lane_and_part(reduce, axis):
    f = pb.jit(lambda x: reduce(2 * x, axis=axis))
    for row, column in [(0, 0), (17_001, 9), (29_999, 10)]:
        x = np.ones((30_000, 11))
        x[row, column] = np.nan
        assert_array_equal(np.isnan(f(x)), np.isnan(x).any(axis=axis))
