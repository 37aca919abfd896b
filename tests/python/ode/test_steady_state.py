"""The state, or the cycle, that a solution approaches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.linalg import expm, null_space
from scipy.optimize import brentq

import pullback as pb
from ode_models import check_against, check_every_way, close, decay, differences
from pullback.ode import Event, SolveError, steady_state

TURN = 2 * np.pi


def exchange(t, y, k):
    flow = k[0] * y[0] - k[1] * y[1]
    return [-flow, flow]


def bistable(t, y, a):
    return y * (a - y * y)


def test_an_isolated_state_forgets_its_start():
    solved = lambda x: steady_state(lambda t, y, x: x[1] - x[2] * y**2, x[0], x)
    check_against(solved, lambda x: pb.sqrt(x[1] / x[2]), [0.3, 2, 5])


def test_a_start_at_the_steady_state_still_has_its_derivatives():
    solved = lambda x: steady_state(lambda t, y, x: x[1] - x[2] * y**2, x[0], x)
    check_against(solved, lambda x: pb.sqrt(x[1] / x[2]), [2.0, 4, 1])


@pytest.mark.parametrize("rate", [1e-12, 1.0, 1e12])
def test_a_conserved_total_is_that_of_the_start(rate):
    solved = lambda x: steady_state(exchange, x[:2], rate * x[2:])[1]
    check_against(solved, lambda x: (x[0] + x[1]) * x[2] / (x[2] + x[3]), [1.0, 0.5, 2, 3])


def test_a_total_whose_weights_depend_on_a_parameter():
    def solved(x):
        f = lambda t, y, x: [(y[1] - y[0]) / x[0], (y[0] - y[1]) / x[1]]
        return steady_state(f, [x[2], 1.0], x)[0]

    check_against(solved, lambda x: (x[0] * x[2] + x[1]) / (x[0] + x[1]), [2.0, 5, 3])


def test_two_totals_in_a_binding_reaction():
    def solved(x):
        f = lambda t, y, k: (y[0] * y[1] - k * y[2]) * np.array([-1, -1, 1])
        return steady_state(f, [x[0], x[1], 0.0], x[2])[2]

    exact = lambda x: (pb.sum(x) - pb.sqrt(pb.sum(x) ** 2 - 4 * x[0] * x[1])) / 2
    check_against(solved, exact, [1.0, 2, 0.3])


def test_a_conserved_quantity_that_is_not_linear():
    f = lambda t, y, _: [-y[0] * y[1], y[0] ** 2]
    check_against(lambda y0: steady_state(f, y0)[1], pb.linalg.norm, [3.0, -1])


@pytest.mark.parametrize("start", [-5.0, -1e-9, 1e-9, 0.1, 1e4])
def test_the_start_chooses_the_basin(start):
    solved = lambda a: steady_state(bistable, start, a)
    check_every_way(solved, 4.0, 2 * np.sign(start), np.sign(start) / 4)


def test_a_start_just_beside_an_unstable_state_leaves_it():
    solved = lambda a: steady_state(lambda t, y, a: bistable(t, y - 1, a), 1 + 1e-8, a)
    check_every_way(solved, 4.0, 3, 0.25)


def toggle(t, y, a):
    return a / (1 + y[::-1] ** 2) - y


@pytest.mark.parametrize("lead", [-1e-11, 1e-11])
def test_a_near_tie_is_decided_on_the_way(lead):
    high = 2 + np.sign(lead) * np.sqrt(3)
    check_every_way(
        lambda a: steady_state(toggle, [1 + lead, 1], a)[0], 4.0, high, high / (2 * high - 4)
    )


@pytest.mark.parametrize("rtol", [1e-3, 1e-6])
@pytest.mark.parametrize("start", [0.0, 1, 7.3])
def test_an_exact_tie_that_comes_to_rest_is_refused(start, rtol):
    with pytest.raises(SolveError, match="comes to an unstable one"):
        steady_state(toggle, [start, start], 4.0, rtol=rtol)


@pytest.mark.parametrize("growth", [1.0, 0.02])
def test_a_start_just_beside_an_unstable_focus_approaches_no_steady_state(growth):
    def f(t, y, _):
        u, v = y - 1
        return [v, (growth - u * u) * v - u]

    with pytest.raises(SolveError, match="no steady state"):
        steady_state(f, [1 + 1e-10, 1], max_steps=5000)


@pytest.mark.parametrize("rate", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("size", [2, 300])
def test_one_unstable_mode_among_many_stable_ones(size, rate):
    rates = np.geomspace(1e-2, 1e2, size - 1)
    f = lambda t, y, _: pb.concat([rate * bistable(t, y[:1] - 1, 4.0), rates * (y[:-1] - y[1:])])
    close(steady_state(f, np.r_[1 - 1e-12, np.ones(size - 1)]), np.full(size, -1.0))


def test_members_beside_an_unstable_state_and_far_from_it():
    solved = lambda y0: steady_state(lambda t, y, _: bistable(t, y - 1, 4.0), y0)
    close(pb.vmap(solved)(1 + np.array([1e-9, -1e-12, 0, 5, -1])), [3, -1, 1, 3, -1])


def test_a_dae_leaves_an_unstable_state():
    f = lambda t, y, _: [bistable(t, y[1], 4.0), y[0] - 1 - y[1]]
    close(steady_state(f, [1 + 1e-9, 0], mass=[1, 0]), [3, 2])


def test_a_population_that_is_absent_does_not_invade():
    f = lambda t, y, a: [a - y[0] - y[0] * y[1], (y[0] - 1) * y[1]]
    check_every_way(lambda a: steady_state(f, [0.5, 0], a)[0], 3.0, 3, 1)


def test_a_season_of_growth_is_no_instability():
    f = lambda t, y, _: (3 * pb.sin(t) - 1) * (y - 1)
    reset = lambda t0: Event.at(t0 + 0.5, lambda t, y, _, i: 1 + 0 * y)
    solved = lambda t0: steady_state(f, 2.0, t0=t0, events=reset(t0))
    close(pb.vmap(solved)(np.arange(8.0)), np.ones(8))


def test_an_unstable_state_that_is_never_left_has_no_derivative_in_the_start():
    assert steady_state(bistable, 0.0, 4.0) == 0
    with pytest.raises(SolveError, match="no derivative|not finite"):
        pb.grad(lambda y0: steady_state(bistable, y0, 4.0))(0.0)


@pytest.mark.parametrize("power", [1, 2, 3])
def test_a_slow_approach_to_zero(power):
    solved = lambda k: steady_state(lambda t, y, k: -k * y**power, 1.0, k)
    close(pb.value_and_grad(solved)(2.0), [0, 0], atol=1e-6)


@pytest.mark.parametrize("power", [3, 5])
@pytest.mark.parametrize("level", [2.0, 37.3])
def test_a_slow_approach_to_a_state_that_is_not_zero(level, power):
    solved = lambda x: steady_state(lambda t, y, x: x[1] * (x[0] - y) ** power, x[2], x)
    value, slopes = pb.value_and_grad(solved)(np.array([level, 0.7, 1]))
    close([value, *slopes], [level, 1, 0, 0], atol=1e-6)


@pytest.mark.parametrize("slow", [1e-6, 1e-11])
def test_a_plateau_is_not_the_end(slow):
    f = lambda t, y, a: [y[1] - y[0], slow * (a - y[1])]
    check_every_way(lambda a: steady_state(f, [0.0, 1], a)[0], 3.0, 3, 1)


def test_the_ghost_of_a_steady_state_is_passed():
    close(steady_state(lambda t, y, _: ((y - 1) ** 2 + 1e-8) * (3 - y), 0.0), 3)


@pytest.mark.parametrize("infected", [1e-2, 1e-12])
def test_the_final_size_of_an_epidemic(infected):
    sir = lambda t, y, x: [-x[0] * y[0] * y[1], (x[0] * y[0] - x[1]) * y[1], x[1] * y[1]]
    solved = lambda x: steady_state(sir, [x[2], infected, 0.0], x)[0]

    def exact(x):
        balance = lambda s: np.log(s / x[2]) - x[0] / x[1] * (s - x[2] - infected)
        return brentq(balance, 1e-6, x[1] / x[0], xtol=1e-15)

    x = np.array([0.5, 0.2, 0.99])
    check_every_way(solved, x, exact(x), differences(exact, x))


def test_a_damped_oscillation():
    f = lambda t, y, x: [y[1], x[0] - x[1] * y[0] - 0.1 * y[1]]
    check_against(lambda x: steady_state(f, [0.0, 0], x)[0], lambda x: x[0] / x[1], [2.0, 3])


def test_an_input_that_starts_late():
    f = lambda t, y, x: pb.where(t > 1e4, x[0], 1.0) - y
    check_against(lambda x: steady_state(f, 1.0, x), lambda x: x[0], [3.0])


def test_a_smooth_pulse_that_comes_late():
    f = lambda t, y, k: [-y[0], k * pb.exp(-((t - 1e3) ** 2))]
    check_every_way(lambda k: steady_state(f, [1.0, 0], k)[1], 1.0, np.pi**0.5, np.pi**0.5)


@pytest.mark.parametrize("when", [77.7, 3e4, 1e7])
def test_a_late_pulse_that_only_a_derivative_feels(when):
    f = lambda t, y, k: [-y[0], k / pb.cosh(t - when) ** 2]
    close(pb.value_and_grad(lambda k: steady_state(f, [1.0, 0], k)[1])(0.0), [0, 2])


def test_a_late_window_that_the_state_places():
    f = lambda t, y, a: [a - y[0], pb.where(abs(t - 1e4 * y[0]) < y[0], 1.0, 0.0)]
    check_every_way(lambda a: steady_state(f, [0.5, 0], a)[1], 3.0, 6, 2)


def test_a_late_event_that_the_state_places():
    dose = Event(lambda t, y, a: t - 1e4 * y[0], lambda t, y, a: [y[0], y[1] + y[0]])
    f = lambda t, y, a: [a - y[0], 0.0]
    check_every_way(lambda a: steady_state(f, [0.5, 0], a, events=dose)[1], 3.0, 3, 1)


def test_a_rate_that_pulses_for_ever_has_nothing_left_to_move():
    f = lambda t, y, _: pb.exp(3 * pb.sin(t)) * y[0] * np.array([-1, 1])
    close(steady_state(f, [1.0, 2]), [0, 3], atol=1e-9)


def test_a_rest_that_no_bounds_can_prove_is_refused():
    f = lambda t, y, a: pb.exp(3 * pb.sin(t)) * a - pb.exp(3 * pb.sin(t)) * y
    with pytest.raises(SolveError, match="no bounds.*`period`"):
        steady_state(f, 2.0, 2.0)


def test_an_input_that_dies_away_from_t0():
    solved = lambda x: steady_state(lambda t, y, k: pb.exp(-k * t), 1.0, x[0], t0=x[1])
    check_against(solved, lambda x: 1 + pb.exp(-x[0] * x[1]) / x[0], [0.5, 1.0])


def test_a_late_dose_adds_to_the_total():
    def solved(x):
        dose = Event.at(1e5, lambda t, y, k, i: [y[0] + x[2], y[1]])
        return steady_state(exchange, [1.0, 0], x, events=dose)[1]

    check_against(solved, lambda x: (1 + x[2]) * x[0] / (x[0] + x[1]), [2.0, 3, 4])


def test_a_state_that_stops_at_a_switch():
    solved = lambda x: steady_state(lambda t, y, x: pb.where(y < x[0], x[1], 0.0), 0.0, x)
    check_against(solved, lambda x: x[0], [2.0, 3])


def test_a_state_event_moves_it_to_another_basin():
    kick = Event(lambda t, y, a: y - 1, lambda t, y, a: -y)
    check_every_way(lambda a: steady_state(bistable, 0.1, a, events=kick), 4.0, -2, -0.25)


def test_a_dae_in_a_tree():
    f = lambda t, y, x: {"level": x[0] - y["out"], "out": y["out"] ** 2 - x[1] * y["level"]}
    solved = lambda x: steady_state(f, {"level": 1.0, "out": 1.0}, x, mass=[1, 0])["level"]
    check_against(solved, lambda x: x[0] ** 2 / x[1], [2.0, 3])


def test_a_mass_weighs_the_total():
    solved = lambda m: steady_state(exchange, [3.0, 1], np.ones(2), mass=m)[0]
    check_against(solved, lambda m: (3 * m[0] + m[1]) / pb.sum(m), [2.0, 5])


def test_a_large_network_that_conserves_its_total():
    rng, size = np.random.default_rng(0), 400
    sources = np.tile(np.arange(size), 2)
    targets = (sources + np.r_[np.ones(size, int), rng.integers(-9, 0, size)]) % size
    rates, y0 = 10 ** rng.uniform(-1, 2, 2 * size), rng.uniform(0, 1, size)
    incidence = np.eye(size)[:, targets] - np.eye(size)[:, sources]
    shares = null_space(incidence * rates @ np.eye(size)[sources])[:, 0]
    shares /= shares.sum()
    f = lambda t, y, _: pb.sparse.asmatrix(incidence) @ (rates * y[sources])
    close(steady_state(f, y0), shares * y0.sum())
    close(pb.grad(lambda y0: steady_state(f, y0)[7])(y0), np.full(size, shares[7]))


def test_a_heated_plate():
    side = 30
    wave = np.sin(np.pi * np.arange(1, side + 1) / (side + 1))

    def f(t, u, k):
        p = pb.pad(u, 1)
        spread = p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u
        return k * spread + np.outer(wave, wave)

    height = wave[9] ** 2 / (8 * np.sin(np.pi / (2 * side + 2)) ** 2)
    solved = lambda k: steady_state(f, np.zeros((side, side)), k)[9, 9]
    close(pb.value_and_grad(solved)(2.0), [height / 2, -height / 4])


def forced(t, y, x):
    return x[1] * pb.cos(TURN * t / x[2]) + 1 - x[0] * y


def forced_cycle(x, t=0.0):
    k, w = x[0], TURN / x[2]
    return 1 / k + x[1] * (k * pb.cos(w * t) + w * pb.sin(w * t)) / (k * k + w * w)


@pytest.mark.parametrize("rate", [0.01, 1.0, 1e5])
def test_periodic_forcing_with_derivatives_in_its_period_and_phase(rate):
    scaled = lambda x: x * np.array([rate, 1, 1, 1])
    solved = lambda x: steady_state(forced, 0.0, scaled(x), period=x[2], t0=x[3]) * rate
    exact = lambda x: forced_cycle(scaled(x), x[3]) * rate
    check_against(solved, exact, [1.0, 2, 3, 0.4], second=rate == 1, atol=1e-5)


def trough(x, phase=0.0):
    """Of doses x[1], every x[2], that decay at the rate x[0]."""
    return x[1] * pb.exp(x[0] * phase) / pb.expm1(x[0] * x[2])


def test_repeated_doses_give_the_trough():
    def solved(x):
        dose = Event.at(0.0, lambda t, y, k, i: y + x[1])
        return steady_state(decay, 0.0, x[0], period=x[2], events=dose)

    check_against(solved, trough, [0.1, 100, 12])


def test_doses_within_the_period():
    def solved(x):
        doses = Event.at(pb.stack([x[3], x[2] / 2]), lambda t, y, k, i: y + x[1])
        return steady_state(decay, 0.0, x[0], period=x[2], events=doses)

    exact = lambda x: trough(x, x[3]) + trough(x, x[2] / 2)
    check_against(solved, exact, [0.1, 100, 12, 2], second=False)


def test_a_repeated_infusion():
    def solved(x):
        f = lambda t, y, x: pb.where(t % x[2] < x[1], 1.0, 0.0) - x[0] * y
        return steady_state(f, 0.0, x, period=x[2])

    exact = lambda x: pb.expm1(x[0] * x[1]) / x[0] / pb.expm1(x[0] * x[2])
    check_against(solved, exact, [0.1, 2, 12], second=False)


def test_doses_with_a_saturable_elimination():
    def solved(x):
        dose = Event.at(0.0, lambda t, y, x, i: y + x[2])
        return steady_state(lambda t, y, x: -x[0] * y / (x[1] + y), 0.0, x, period=12, events=dose)

    exact = lambda x: x[2] / pb.expm1((12 * x[0] - x[2]) / x[1])
    check_against(solved, exact, [1.0, 5, 11], second=False, rtol=3e-4)


def test_a_cycle_keeps_the_total_of_the_start():
    def solved(x):
        f = lambda t, y, x: (x[2] * y[0] - y[1] + pb.cos(t)) * pb.stack([-1.0, x[3]])
        return steady_state(f, x[:2], x, period=TURN)[0]

    def exact(x):
        k = x[2] + x[3]
        return (x[3] * x[0] + x[1]) / k - k / (k * k + 1)

    check_against(solved, exact, [3.0, 2, 0.05, 0.1], atol=1e-5)


@pytest.mark.parametrize("start", [-0.3, 0.3])
def test_the_start_chooses_between_cycles(start):
    f = lambda t, y, a: 0.02 * y * (a - y * y) + y * np.cos(t) / 10
    last = solve_ivp(f, (0, 100 * TURN), [start], "DOP853", args=(4.0,), rtol=1e-10).y[0, -1]
    traced = lambda t, y, a: 0.02 * y * (a - y * y) + y * pb.cos(t) / 10
    close(steady_state(traced, start, 4.0, period=TURN), last)


def test_a_lightly_damped_resonance():
    f = lambda t, y, x: [y[1], pb.cos(t) - x[0] * y[1] - x[1] * y[0]]
    solved = lambda x: steady_state(f, [0.0, 0], x, period=TURN, rtol=1e-8)[0]
    exact = lambda x: (x[1] - 1) / ((x[1] - 1) ** 2 + x[0] ** 2)
    check_against(solved, exact, [0.01, 1.02], second=False)


def test_a_cycle_of_a_dae():
    f = lambda t, y, x: [y[1], forced(t, y[0], x) - y[1]]
    solved = lambda x: steady_state(f, [0.0, 0], x, period=x[2], mass=[1, 0])[1]
    check_against(solved, lambda x: forced(0.0, forced_cycle(x), x), [1.0, 2, 3], second=False)


def test_a_cycle_of_many_states():
    size = 60
    a = 5 * (np.eye(size, k=1) + np.eye(size, k=-1) - 2 * np.eye(size)) - np.eye(size)
    first = np.eye(size)[0]
    exact = lambda x: np.linalg.solve(expm(-x[0] * a / 10) - np.eye(size), first)[3]
    dose = Event.at(0.0, lambda t, y, k, i: y + first)
    f = lambda t, y, k: k * (a @ y)
    solved = lambda k: steady_state(f, np.zeros(size), k, period=0.1, events=dose)[3]
    close(pb.value_and_grad(solved)(1.0), [exact([1.0]), differences(exact, [1.0])])


def test_a_cycle_of_too_many_states_for_newton():
    rates = np.linspace(0.5, 2, 2500)
    solved = lambda a: steady_state(forced, np.zeros(2500), [rates, a, 3.0], period=3.0)
    close(solved(2.0), forced_cycle([rates, 2.0, 3.0]))
    slopes = rates / (rates**2 + (TURN / 3) ** 2)
    close(pb.grad(lambda a: pb.sum(solved(a)))(2.0), slopes.sum())


def test_members_with_their_own_rates_and_periods():
    xs = np.stack([np.geomspace(0.01, 1e3, 9), np.ones(9), np.linspace(1, 5, 9)], 1)
    solved = lambda x: steady_state(forced, 0.0, x, period=x[2], rtol=1e-9)
    values, slopes = pb.vmap(pb.value_and_grad(solved))(xs)
    close(values, pb.vmap(forced_cycle)(xs))
    close(slopes, pb.vmap(pb.grad(forced_cycle))(xs), atol=1e-5)


@pytest.mark.parametrize("period", [None, 3.0])
def test_a_member_that_fails_is_nan_and_adds_nothing_to_a_gradient(period):
    rates = np.array([2.0, -1, 0.5, 0])

    def levels(a):
        f = lambda t, y, k: a - k * y
        return pb.vmap(lambda k: steady_state(f, 0.0, k, period=period, on_failure="nan"))(rates)

    close(levels(3.0), [1.5, np.nan, 6, np.nan])
    masked = lambda a: (lambda y: pb.sum(pb.where(pb.isnan(y), 0.0, y)))(levels(a))
    close([pb.grad(masked)(3.0), pb.jacfwd(masked)(3.0)], [2.5, 2.5])


@pytest.mark.parametrize("period", [None, np.float32(3)])
def test_float32(period):
    solved = lambda k: steady_state(exchange, np.float32([1, 2]), [k, 3], period=period)[1]
    value, slope = pb.value_and_grad(solved)(np.float32(2))
    assert value.dtype == slope.dtype == np.float32
    assert_allclose([value, slope], [1.2, 0.36], rtol=2e-3)


RESTLESS = {
    "growth": (lambda t, y, _: y, 1.0),
    "drift": (lambda t, y, _: 1e-9 + 0 * y, 1.0),
    "ever slower drift": (lambda t, y, _: pb.exp(-y), 1.0),
    "drift beside a rest": (lambda t, y, _: [1 - y[0], y[0]], [0.0, 0]),
    "blow-up": (lambda t, y, _: y * y, 1.0),
    "oscillator": (lambda t, y, _: [y[1], -y[0]], [1.0, 0]),
    "limit cycle": (lambda t, y, _: [y[1], (1 - y[0] ** 2) * y[1] - y[0]], [2.0, 0]),
    "small push off a spiral": (lambda t, y, _: [y[1], (1 - y[0] ** 2) * y[1] - y[0]], [1e-9, 0]),
    "forcing": (lambda t, y, _: pb.sin(t) - y, 0.0),
}


def test_a_blow_up_and_a_drift_are_told_apart():
    with pytest.raises(SolveError, match="state 0 grows without bound.* t = 1.5708"):
        steady_state(lambda t, y, _: 1 + y * y, 0.0)
    with pytest.raises(SolveError, match="state 1 .* drifts"):
        steady_state(lambda t, y, _: [1 - y[0], 1e-9], [0.0, 1.0])


@pytest.mark.parametrize("name", RESTLESS)
def test_no_steady_state_is_approached(name):
    with pytest.raises(SolveError, match="ode.steady_state: .*(no steady state|blows up)"):
        steady_state(*RESTLESS[name])


@pytest.mark.parametrize("name", RESTLESS)
def test_no_cycle_of_this_period_is_approached(name):
    with pytest.raises(SolveError, match="ode.steady_state"):
        steady_state(*RESTLESS[name], period=1.3)


@pytest.mark.parametrize(
    "f",
    [lambda t, y, _: [y[1], pb.cos(t) - 2 * y[0]], lambda t, y, _: [y[1], pb.cos(t) - y[0]]],
    ids=["off resonance", "at resonance"],
)
@pytest.mark.parametrize("start", [0.0, 1.0], ids=["beside the cycle", "on it"])
def test_an_undamped_oscillator_approaches_no_cycle(f, start):
    with pytest.raises(SolveError, match="cycle"):
        steady_state(f, [start, 0.0], period=TURN)


@pytest.mark.parametrize(
    "slope", [lambda y: 1e-7 * (3 - y), lambda y: 1e-7 + 0 * y], ids=["relaxation", "drift"]
)
def test_a_slow_state_is_not_taken_for_a_conserved_total(slope):
    f = lambda t, y, _: [1 + pb.cos(TURN * t) - y[0], slope(y[1])]
    with pytest.raises(SolveError, match="state 1 is still changing"):
        steady_state(f, [0.0, 1], period=1.0)


def test_a_slow_leak_from_a_total_that_a_fast_exchange_shares():
    f = lambda t, y, _: (y[0] - y[1] + pb.cos(TURN * t)) * np.array([-1, 1]) - 1e-8 * y
    with pytest.raises(SolveError, match="still changing"):
        steady_state(f, [2.0, 1], period=1.0)


def test_a_slow_state_that_starts_on_its_cycle_is_not_conserved():
    f = lambda t, y, a: [1 + pb.cos(TURN * t) - y[0], 1e-7 * (a - y[1])]
    with pytest.raises(SolveError, match="state 1 is still changing"):
        pb.grad(lambda a: steady_state(f, [0.0, 3], a, period=1.0)[1])(3.0)


def test_the_errors_of_the_solve_are_not_taken_for_a_drift():
    f = lambda t, y, _: (2 + pb.cos(TURN * t)) * pb.stack([-y[0] * y[1], y[0] ** 2])
    solved = lambda y0: steady_state(f, y0, period=1.0)[1]
    check_against(solved, pb.linalg.norm, [3.0, -1], second=False)
    swing = lambda t, y, a: [1 - 5 * y[0], a * pb.cos(TURN * t + 1) * y[1]]
    close(steady_state(swing, [0.0, 2], 0.3, period=1.0), [0.2, 2])


def test_a_cycle_that_repels_is_not_returned():
    with pytest.raises(SolveError, match="ode.steady_state"):
        steady_state(forced, 0.0, [-0.1, 1.0, 3.0], period=3.0)


def test_the_error_names_the_state_that_still_changes():
    f = lambda t, y, _: [-y[0], 1 - y[1], pb.sin(t) - y[2]]
    with pytest.raises(SolveError, match="state 2 is still changing.*`period`"):
        steady_state(f, [1.0, 0, 0], max_steps=2000)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"period": 0.0}, "positive and finite"),
        ({"period": -1.0}, "positive and finite"),
        ({"period": np.inf}, "positive and finite"),
        ({"period": [1.0, 2]}, "must be a scalar"),
        ({"events": Event(lambda t, y, k: y)}, "must have an action"),
        ({"period": 1.0, "events": Event.at(1.5, lambda t, y, k, i: y)}, "outside the period"),
        ({"on_failure": "status"}, "on_failure"),
    ],
)
def test_options_that_make_no_sense(options, words):
    with pytest.raises(ValueError, match=words):
        steady_state(decay, 1.0, 1.0, **options)
