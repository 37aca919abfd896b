"""Smooth pulses that a step could leap over, with nothing declared."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import ndtri

import pullback as pb
from ode_models import METHODS, check_every_way, end

bell = lambda x, width: pb.exp(-((x / width) ** 2))
rounded_abs = lambda x, square: pb.sqrt(x * x + square)
rounded_sign = lambda x: x / rounded_abs(x, 1e-8)

# Each shape in the time from its centre, and its area.
PULSES = {
    "rational": (lambda x: 1 / (1 + (x / 1e-4) ** 4), 1e-4 * np.pi / np.sqrt(2)),
    "cosh": (lambda x: 1 / pb.cosh(x / 1e-3) ** 2, 2e-3),
    "erf": (lambda x: pb.erf(x / 1e-3) - pb.erf((x - 0.01) / 1e-3), 0.02),
    "tanh": (lambda x: pb.tanh(x / 1e-3) - pb.tanh((x - 0.01) / 1e-3), 0.02),
    "ndtr": (lambda x: pb.ndtr(1e3 * x) * pb.ndtr(1e3 * (0.01 - x)), 0.01),
    "power of cos": (lambda x: pb.cos(x / 50) ** 2_000_000, 50 * np.sqrt(np.pi / 1e6)),
    "two humps": (lambda x: x * x * bell(x, 0.01), 1e-6 * np.sqrt(np.pi) / 2),
    "base 2": (lambda x: 2.0 ** -((x / 0.01) ** 2), 0.01 * np.sqrt(np.pi / np.log(2))),
    "base 10": (lambda x: 10.0 ** -((x / 0.01) ** 2), 0.01 * np.sqrt(np.pi / np.log(10))),
    "softplus": (
        lambda x: pb.softplus(100 * x) - 2 * pb.softplus(100 * x - 3) + pb.softplus(100 * x - 6),
        0.09,
    ),
    "rounded box": (lambda x: rounded_sign(x) - rounded_sign(x - 0.01), 0.02),
    "rounded hat": (
        lambda x: (
            rounded_abs(x, 1e-10) - 2 * rounded_abs(x - 0.01, 1e-10) + rounded_abs(x - 0.02, 1e-10)
        ),
        2e-4,
    ),
    "gamma": (
        lambda x: pb.exp(4e6 * (pb.log((x + 61.3) / 61.3) - x / 61.3)),
        61.3 * np.sqrt(np.pi / 2e6),
    ),
}


@pytest.mark.parametrize("width", [3.0, 0.1])
@pytest.mark.parametrize("method", METHODS)
def test_a_bell_after_a_rest(method, width):
    f = lambda t, y, height: height * bell(t - 60, width)
    ts = np.linspace(0, 100, 1001)
    gathered = lambda height: pb.ode.solve(f, 0.0, ts, height, method=method).y_end
    area = np.sqrt(np.pi) * width
    check_every_way(gathered, 1.0, area, area, 1e-3)


def test_the_end_of_a_drip_that_opens_and_closes_smoothly():
    opened = lambda since: pb.sigmoid(since / 0.05)
    f = lambda t, y, closing: opened(t - 30) - opened(t - closing)
    check_every_way(lambda closing: end(f, 0.0, 100.0, closing), 35.0, 5, 1, 1e-3)


@pytest.mark.parametrize("start", [0.0, 1.0])
@pytest.mark.parametrize("shape", PULSES)
def test_a_narrow_pulse_of_any_shape(shape, start):
    pulse, area = PULSES[shape]
    last = end(lambda t, y, _: pulse(t - 61.3), start, 100.0)
    assert_allclose(last - start, area, 1e-3, 1e-5 * start)


def test_a_narrow_triangle_in_a_wide_state():
    f = lambda t, y, _: (pb.ones(12), pb.maximum(0, 1 - abs(y[0] - 50) / 0.01))
    assert_allclose(end(f, (np.zeros(12), np.zeros(12)), 100.0)[1], 0.01, 1e-4)


def test_a_flash_that_heats_a_long_rod():
    def f(t, u, _):
        padded = pb.concat([0.0, u, 0.0])
        return 1e-3 * (padded[:-2] - 2 * u + padded[2:]) + bell(t - 60, 0.01)

    # The cold ends reach only a few cells in.
    assert_allclose(end(f, np.zeros(20_000), 100.0)[20:-20], 0.01 * np.sqrt(np.pi), 1e-4)


@pytest.mark.parametrize("method", ["dopri5", "dop853", "rodas5p"])
def test_a_root_that_answers_only_to_the_crests_of_a_wave(method):
    def gathered(level):
        def f(t, y, _):
            excess = pb.sin(t) - level
            return pb.root(lambda x, _: x - 1e5 * pb.maximum(excess + 0 * x, 0) ** 3, 0.0)

        return pb.ode.solve(f, 1.0, [0.0, 20 * np.pi], method=method).y_end

    half = np.arccos(0.98)
    area = lambda power: 1e6 * quad(lambda t: (np.cos(t) - 0.98) ** power, -half, half)[0]
    assert_allclose(gathered(0.98) - 1, area(3), rtol=1e-3)
    assert_allclose(pb.grad(gathered)(0.98), -3 * area(2), rtol=1e-3)


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
@pytest.mark.parametrize(
    ("slope", "reference"),
    [
        (lambda y: pb.ndtri(0.5 + y / 4), lambda y: ndtri(0.5 + y / 4)),
        (
            lambda y: pb.sqrt(1 + 1e-14 - 4 * (y + 0.5) * (0.5 - y)),
            lambda y: np.sqrt(1e-14 + 4 * y * y),
        ),
    ],
    ids=["in a branch not taken", "of terms that cancel"],
)
def test_a_root_whose_plain_bounds_reach_zero_costs_little(slope, reference, method):
    solution = pb.ode.solve(lambda t, y, _: [1.0, slope(y[0])], [-0.3, 0], [0, 1], method=method)
    assert_allclose(solution.y_end[1], quad(reference, -0.3, 0.7, points=[0])[0], rtol=1e-4)
    assert solution.stats.steps < 200


@pytest.mark.parametrize("method", ["dopri5", "dop853"])
def test_equal_states_under_a_logsumexp_cost_little(method):
    f = lambda t, y, _: pb.tanh(pb.logsumexp(y)) + 0 * y
    solution = pb.ode.solve(f, np.zeros(4), [0, 1], method=method, max_steps=100)
    assert_allclose(solution.y_end, np.arcsinh(np.e * np.sinh(np.log(4))) - np.log(4), rtol=1e-5)


def test_a_search_that_bounds_cannot_end_stops_at_max_steps():
    nothing = lambda y: pb.sin(y) ** 2 + pb.cos(y) ** 2 - 1
    f = lambda t, y, _: 1 + 1e-40 / (1e-14 + nothing(y) ** 2 + nothing(2 * y))
    with pytest.raises(pb.ode.SolveError, match="max_steps"):
        pb.ode.solve(f, 0.0, [0, 1.0], max_steps=2000)
