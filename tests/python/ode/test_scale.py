"""No result depends on the units of a state or on the origin of time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import pullback as pb
from ode_models import check_every_way, decay, end
from pullback.ode import Event

both_kinds = pytest.mark.parametrize("method", ["dopri5", "rodas5p"])


def diffusion(t, u, k):
    padded = pb.concat([0.0, u, 0.0])
    return k * (padded[:-2] - 2 * u + padded[2:])


@both_kinds
@pytest.mark.parametrize("start", [1e12, 1e-9, 1e-12, 1e-100, np.float32(1e-6)])
def test_a_decay_in_any_units(start, method):
    rtol = 1e-2 if isinstance(start, np.float32) else 1e-4
    assert_allclose(end(lambda t, y, _: -y, start, 5.0, method=method), start * np.exp(-5), rtol)


@both_kinds
def test_a_swing_of_a_picometre(method):
    last = end(lambda t, y, _: [y[1], -y[0]], [1e-12, 0.0], 20.0, method=method)
    assert_allclose(1e12 * last, [np.cos(20), -np.sin(20)], 1e-3)


@both_kinds
def test_logistic_growth_from_almost_nothing(method):
    last = end(lambda t, y, _: y * (1 - y), 1e-12, 28.0, method=method)
    assert_allclose(last, special.expit(28 + special.logit(1e-12)), 1e-3)


def test_a_second_outbreak_from_a_tiny_remnant():
    births = 1 / 25550

    def slopes(healthy, ill, contact):
        """That of the healthy, and that of the logarithm of the ill."""
        return births * (1 - healthy) - contact * healthy * ill, contact * healthy - 0.1 - births

    def f(t, y, contact):
        change, growth = slopes(y[0], y[1], contact)
        return [change, growth * y[1]]

    def reference(contact):
        in_logs = lambda t, y: slopes(y[0], np.exp(y[1]), contact)
        options = {"rtol": 1e-11, "atol": 1e-13, "max_step": 50}
        start = [0.99, np.log(0.01)]
        return integrate.solve_ivp(in_logs, (0, 15000), start, "DOP853", **options).y[0, -1]

    slope = (reference(0.5 + 1e-5) - reference(0.5 - 1e-5)) / 2e-5
    healthy = lambda contact: end(f, [0.99, 0.01], 15000.0, contact)[0]
    check_every_way(healthy, 0.5, reference(0.5), slope, 1e-2)


@both_kinds
def test_an_atol_that_is_given_is_absolute(method):
    solved = lambda start, atol: pb.ode.solve(decay, start, [0, 5], 1.0, atol=atol, method=method)
    # A state far below it is not resolved, and one above it is.
    assert 3 * solved(1e-12, 1e-6).stats.steps < solved(1.0, 1e-6).stats.steps
    assert_allclose(solved(1e-12, 1e-21).y_end, 1e-12 * np.exp(-5), 1e-4)
    # It has the units of the state.
    unit = 2.0**-40
    assert solved(unit, unit * 1e-4).y_end == unit * solved(1.0, 1e-4).y_end


@both_kinds
def test_a_decay_that_goes_on_for_ever_is_cheap(method):
    solution = pb.ode.solve(decay, 1.0, [0, 200], 1.0, method=method)
    assert abs(solution.y_end) < 1e-9
    assert solution.stats.steps < 500


@both_kinds
def test_a_state_that_leaves_zero_as_a_high_power(method):
    solution = pb.ode.solve(lambda t, y, _: t**7, 0.0, [0, 1], method=method)
    assert_allclose(solution.y_end, 1 / 8, 1e-5)
    assert solution.stats.steps < 500


@both_kinds
def test_a_chain_of_compartments_that_start_empty(method):
    f = lambda t, y, _: pb.concat([0.0, y[:-1]]) - y
    solution = pb.ode.solve(f, np.eye(30)[0], [0, 5], method=method)
    assert_allclose(solution.y_end, stats.poisson.pmf(np.arange(30), 5), 1e-4, 1e-9)
    assert solution.stats.steps < 500


@both_kinds
def test_a_spike_that_spreads_over_an_empty_lattice(method):
    def centre(k):
        solution = pb.ode.solve(diffusion, np.eye(1001)[500], [0, 50], k, method=method)
        return solution.y_end[500], solution

    # On an endless lattice, cell j holds exp(-2 k t) I_j(2 k t).
    exact = special.ive(np.arange(-500, 501), 100)
    assert_allclose(centre(1.0)[1].y_end, exact, 1e-4, 1e-8)
    slope, solution = pb.grad(centre, has_aux=True)(1.0)
    assert_allclose(slope, 100 * (exact[501] - exact[500]), 1e-4)
    assert solution.stats.steps < 1000


@both_kinds
@pytest.mark.parametrize(
    "nothing",
    [lambda t, x: (x + 0.1) - x - 0.1, lambda t, x: pb.sin(t) ** 2 + pb.cos(t) ** 2 - 1],
    ids=["state", "time"],
)
def test_a_state_that_gathers_only_rounding_errors(nothing, method):
    f = lambda t, y, _: [y[1], -y[0], nothing(t, y[0])]
    solution = pb.ode.solve(f, [1.0, 0.0, 0.0], [0, 20], method=method)
    assert_allclose(solution.y_end, [np.cos(20), -np.sin(20), 0], 1e-4, 1e-13)
    assert solution.stats.steps < 1000


@both_kinds
def test_troughs_between_daily_doses(method):
    times = np.arange(0.0, 240, 24)
    doses = Event.at(times, lambda t, y, _, i: y + np.array([100, 0]))
    f = lambda t, y, _: [-3 * y[0], 3 * y[0] - 0.8 * y[1]]
    ages = 240 - times
    bateman = 100 * 3 / (3 - 0.8) * np.sum(np.exp(-0.8 * ages) - np.exp(-3 * ages))
    assert_allclose(end(f, [0.0, 0.0], 240.0, events=doses, method=method)[1], bateman, 1e-3)


@both_kinds
def test_a_push_after_the_motion_has_died_away(method):
    f = lambda t, y, _: [y[1], pb.where(t > 100, 1.0, 0.0) - y[0] - y[1]]
    ys = pb.ode.solve(f, [1.0, 0.0], [0, 102, 200], method=method).ys
    phase = np.sqrt(3)
    rising = 1 - (np.cos(phase) + np.sin(phase) / np.sqrt(3)) / np.e
    assert_allclose(ys[1:, 0], [rising, 1], 1e-4)


@pytest.mark.parametrize(("rate", "rest", "rtol"), [(1e9, 1e6, 1e-6), (1e12, 3600.0, 1e-3)])
def test_a_late_dose_reacts_in_full_faster_than_the_clock_can_tell(rate, rest, rtol):
    dose = Event.at([rest], lambda t, y, k, i: y + np.array([1, 0]))
    f = lambda t, y, k: k * y[0] * np.array([-1, 1])
    last = end(f, [0.0, 0.0], 2 * rest, rate, events=dose, method="rodas5p", rtol=rtol)
    assert_allclose(last[1], 1, 20 * rtol)


@pytest.mark.parametrize("start", [0.0, 1.7e9])
def test_a_microsecond_lag_at_any_date(start):
    f = lambda t, y, target: 1e6 * (target - y)
    settled = lambda target: end(f, 0.0, start + 100, target, start, method="rodas5p")
    check_every_way(settled, 2.0, 2, 1)


def test_a_float32_state_keeps_the_digits_of_float64_dates():
    dates = 1.7e9 + np.array([0.0, 10, 20, 60])
    triangle = lambda t, y, _: pb.interp(t, dates, np.array([0.0, 1, 0, 0]))
    area = pb.ode.solve(triangle, np.float32(0), dates[[0, -1]]).y_end
    assert area.dtype == np.float32
    assert_allclose(area, 10, 1e-3)
