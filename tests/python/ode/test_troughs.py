"""A state that has sunk far below its peak grows back, however long the steps could be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.ode import solve

both_kinds = pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
DEPTHS = np.geomspace(10, 400, 60)  # As natural logarithms.


def check_returns(rate, end, method, expected=1.0):
    def last(depth):
        f = lambda t, y, _: rate(t, depth) * y
        return solve(f, 1.0, pb.stack([0 * depth, end(depth)]), method=method).y_end

    assert_allclose(pb.vmap(last)(DEPTHS), expected, rtol=1e-3)


@both_kinds
def test_growth_at_the_very_end(method):
    check_returns(lambda t, depth: 2 * depth * (t - 1), lambda depth: 2 + 0 * depth, method)


@both_kinds
def test_a_season_of_growth(method):
    rate = lambda t, depth: -depth * pb.sin(t) / 2
    check_returns(rate, lambda depth: 2 * np.pi + 0 * depth, method)


@both_kinds
@pytest.mark.parametrize("width", [1e-3, 0.2])
def test_a_pulse_of_growth(width, method):
    rate = lambda t, depth: depth * pb.exp(-(((t - depth) / width) ** 2)) / width / np.pi**0.5 - 1
    check_returns(rate, lambda depth: depth + 2, method, np.exp(-2))


def test_a_decay_at_a_rate_that_keeps_changing_stays_cheap():
    f = lambda t, y, _: -(2 + pb.sin(t)) * y
    solution = solve(f, 1.0, [0, 1e9], method="rodas5p")
    assert solution.stats.steps < 2000
    assert abs(solution.y_end) < 1e-12
