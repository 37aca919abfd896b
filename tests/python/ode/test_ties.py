"""What f does at a single point: ties at a crossing, infinite slopes, and jumps with no switch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.ode import SolveError

PLACES = np.concatenate([[1.0, 0.75, 1.1], np.random.default_rng(0).uniform(0.6, 1.5, 13)])
CLOCKS = pytest.mark.parametrize("by_state", [False, True], ids=["time", "state"])


def integral(g, by_state, **options):
    """Of g(x, p) over x in [0, 2], where x is the time or a state."""
    slope = lambda t, y, p: [1.0, g(y[0] if by_state else t, p)]
    return lambda p: pb.ode.solve(slope, [0.0, 0.0], [0.0, 2.0], p, **options).y_end[1]


def slopes(f):
    return pb.vmap(pb.grad(f))(PLACES)


TIES = {
    "unwrap": (
        lambda x, p: pb.unwrap(pb.stack([0 * x, 3 * x * p]))[1],
        6 - 2 * np.pi**2 / 3 / PLACES**2,
    ),
    "heaviside": (lambda x, p: pb.where(x == p, 0.5, x > p), -1),
    "lasting tie": (lambda x, p: pb.where(x + 100 == p + 100, 7.0, x + 100 >= p + 100), -1),
    "remainder": (lambda x, p: pb.where((x - p) % 3 == 0, 9.0, (x - p) % 3), 1),
    "nanargmax": (lambda x, p: 1.0 * pb.nanargmax(pb.stack([x, p, np.nan])), 1),
    "nanargmin": (lambda x, p: 1.0 * pb.nanargmin(pb.stack([np.nan, x, p])), -1),
}


@CLOCKS
@pytest.mark.parametrize("name", TIES)
def test_an_equality_at_a_crossing_takes_nothing_from_its_jump(name, by_state):
    g, exact = TIES[name]
    assert_allclose(slopes(integral(g, by_state, rtol=1e-8)), exact, atol=1e-6)


def test_a_tie_leaves_the_second_derivative_alone():
    f = integral(lambda x, p: pb.where(x == p, 5.0, x * (x > p)), by_state=False)
    assert_allclose([pb.grad(f)(0.75), pb.grad(pb.grad(f))(0.75)], [-0.75, -1], rtol=1e-6)


TURNING_POINTS = {
    "both sides": (
        lambda x, p: pb.sqrt(abs(x - p)) * (1 + (x > p)),
        PLACES**0.5 - 2 * (2 - PLACES) ** 0.5,
    ),
    "before": (lambda x, p: pb.where(x < p, pb.sqrt(p - x), 0), PLACES**0.5),
    "after": (lambda x, p: pb.sqrt(pb.maximum(x - p, 0)), -((2 - PLACES) ** 0.5)),
}


@CLOCKS
@pytest.mark.parametrize("name", TURNING_POINTS)
def test_a_turning_point_has_a_derivative(name, by_state):
    g, exact = TURNING_POINTS[name]
    assert_allclose(slopes(integral(g, by_state, rtol=1e-8)), exact, atol=1e-5)


def test_a_wave_turns_into_a_decay():
    slope = lambda t, y, p: 1j * pb.sqrt(p - t + 0j) * y
    wave = np.exp(2j / 3 * PLACES**1.5 - 2 / 3 * (2 - PLACES) ** 1.5)
    exact = wave * (1j * PLACES**0.5 + (2 - PLACES) ** 0.5)
    end = lambda p: pb.ode.solve(slope, 1 + 0j, [0.0, 2.0], p, rtol=1e-8).y_end.real
    assert_allclose(slopes(end), exact.real, atol=1e-5)

    def scipys(p):
        options = {"t_eval": [2.0], "rtol": 1e-11, "atol": 1e-13, "method": "DOP853"}
        return pb.ode.solve_ivp(slope, (0, 2.0), [1 + 0j], args=(p,), **options).y[0, -1]

    assert_allclose(pb.jvp(scipys, (1.0,), (1.0,)), [wave[0], exact[0]], atol=1e-5)


@pytest.mark.parametrize(
    "g",
    [
        lambda x, p: pb.maximum(x - p, 0) ** 0.1,
        lambda x, p: pb.cbrt(x - p),
        lambda x, p: pb.sqrt(abs(2 * p - x)),
    ],
)
def test_a_derivative_that_lies_within_rounding_is_refused(g):
    with pytest.raises(SolveError, match=r"infinite slope.*test_ties\.py.*Round it off"):
        pb.grad(integral(g, by_state=False, rtol=1e-8))(1.0)


@CLOCKS
@pytest.mark.parametrize(
    "g",
    [
        lambda x, p: pb.angle(x - p + 0j),
        lambda x, p: pb.special.lambertw(-2 + 1j * (x - p)).imag,
    ],
)
def test_a_jump_that_is_no_switch_is_refused(g, by_state):
    with pytest.raises(SolveError, match="no switch"):
        pb.grad(integral(g, by_state))(0.87)


def by_rotations(matrix, y):
    q, r = pb.linalg.qr(matrix)
    return pb.linalg.solve(r, q.T @ y)


@pytest.mark.parametrize("solve", [pb.linalg.solve, by_rotations])
def test_rounding_at_the_nodes_of_a_wave_is_no_jump(solve):
    n = 16
    ring = np.roll(np.eye(n), 1, 0) + np.roll(np.eye(n), -1, 0)
    wave = np.sin(2 * np.pi * np.arange(n) / n)
    slope = lambda t, y, d: -d * solve((1 + t) * (3 * np.eye(n) - ring), y)
    crest = lambda d: pb.ode.solve(slope, wave, [0.0, 1.0], d, max_steps=1000).y_end[4]
    rate = np.log(2) / (3 - 2 * np.cos(2 * np.pi / n))
    assert_allclose(pb.grad(crest)(0.7), -rate * np.exp(-0.7 * rate), rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_a_backsolve_allows_for_rounding_in_any_units(unit):
    """The last state is zero but for rounding."""
    slope = lambda t, y, w: [w * y[1], -w * y[0], (0.1 * y[0] + 0.2 * y[0]) - 0.3 * y[0]]
    start = unit * np.array([1.0, 0.0, 0.0])
    end = lambda w: pb.ode.solve(slope, start, [0.0, 2.0], w, adjoint="backsolve").y_end[0] / unit
    assert_allclose(pb.grad(end)(0.7), -2 * np.sin(1.4), rtol=1e-5)
