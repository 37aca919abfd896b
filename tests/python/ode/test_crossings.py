"""No crossing is stepped over, and no jump is taken for a kink."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from ode_models import check_every_way, decay, end
from pullback.ode import Event, SolveError, Status

BOTH_KINDS = ["dopri5", "rodas5p"]


def indicator(condition):
    return pb.where(condition, 1.0, 0.0)


def check_slope_is_refused(solved, field, x, message, status):
    """In both modes, with and without `jit`, and as a status."""
    output = lambda x: getattr(solved(x), field)
    for slope in pb.grad(output), pb.jacfwd(output):
        for run in slope, pb.jit(slope):
            with pytest.raises(SolveError, match=message + ".*test_crossings.py"):
                run(x)

    def output_and_status(x):
        solution = solved(x, on_failure="status")
        return getattr(solution, field), solution.status

    slope, reported = pb.grad(output_and_status, has_aux=True)(x)
    assert reported == status
    assert np.isnan(slope)
    assert np.isnan(pb.jacfwd(lambda x: output_and_status(x)[0])(x))


def test_a_shaft_at_constant_speed_counts_all_its_turns():
    def shaft(t, y, _):
        return {"angle": y["speed"], "speed": 0.1 - 0.01 * y["speed"], "turns": 0.0}

    count = lambda t, y, _: y | {"turns": y["turns"] + 1}
    mark = Event(lambda t, y, _: pb.sin(y["angle"]), count, direction=1)
    last = end(shaft, {"angle": 0.1, "speed": 10.0, "turns": 0.0}, 300.0, events=mark)
    assert last["turns"] == 3000.1 // (2 * np.pi)


def test_a_fast_clock_against_a_slowly_falling_threshold():
    def f(t, y, _):
        threshold, _ = y
        return [-threshold / 1000, indicator(pb.sin(2 * np.pi * t) > threshold)]

    at_peaks = np.exp(-np.arange(0.25, 1000) / 1000) / 2
    assert_allclose(end(f, [0.5, 0.0], 1000.0)[1], np.sum(np.arccos(at_peaks)) / np.pi, 1e-3)


def test_a_commutator_is_on_for_half_of_a_thousand_turns():
    f = lambda t, y, speed: [speed, indicator(pb.sin(y[0]) > 0)]
    check_every_way(lambda speed: end(f, [0.5, 0.0], 1000.0, speed)[1], 2 * np.pi, 500)


def test_brief_contacts_of_thousands_of_shafts():
    f = lambda t, y, _: (pb.ones(5000), indicator(pb.sin(y[0]) > 0.99))
    _, closed = end(f, (np.zeros(5000), np.zeros(5000)), 20.0)
    assert_allclose(closed, 3 * 2 * np.arccos(0.99), 1e-4)


def test_a_long_straight_path_meets_a_small_circle():
    def arrival(radius):
        inside = Event(lambda t, y, _: pb.linalg.norm(y) - radius)
        return pb.ode.solve(lambda t, y, _: [1, 0], [-700, 0.6], [0, 2000], events=inside).t_end

    half_chord = np.sqrt(1 - 0.6**2)
    check_every_way(arrival, 1.0, 700 - half_chord, -1 / half_chord)


@pytest.mark.parametrize("method", BOTH_KINDS)
def test_a_margin_that_is_zero_throughout_never_crosses(method):
    def f(t, y, _):
        return [pb.cos(t), pb.cos(t), indicator(pb.sin(y[0]) * y[1] > pb.sin(y[1]) * y[0])]

    level = 1 + np.sin(50)
    assert_allclose(end(f, [1.0, 1.0, 0.0], 50.0, method=method), [level, level, 0], 1e-4)


def test_a_capped_outflow_whose_power_is_nan_below_zero():
    f = lambda t, y, k: -pb.minimum(1.0, k * y**1.5)

    def exact(k):
        uncapped_level = k ** (-2 / 3)  # From here on, y^(-1/2) grows at the rate k / 2.
        return (uncapped_level**-0.5 + k / 2 * (3 - (1 - uncapped_level))) ** -2

    check_every_way(lambda k: end(f, 1.0, 3.0, k), 100.0, *pb.value_and_grad(exact)(100.0), 1e-3)


@pytest.mark.parametrize("method", BOTH_KINDS)
def test_a_cutoff_voltage_that_is_nan_once_the_cell_is_empty(method):
    def lifetime(current):
        cutoff = Event(lambda t, charge, _: 3.7 + 0.1 * pb.log(charge / (1 - charge)) - 3.5)
        drain = lambda t, charge, _: -current
        return pb.ode.solve(drain, 0.9, [0, 2], events=cutoff, method=method).t_end

    usable = 0.9 - np.exp(-2) / (1 + np.exp(-2))
    check_every_way(lifetime, 1.0, usable, -usable)


@pytest.mark.parametrize("left", [lambda t, y: y[0], lambda t, y: 1 - t], ids=["state", "time"])
def test_a_comparison_with_a_root_that_turns_nan(left):
    f = lambda t, y, _: [-1.0, indicator(pb.sqrt(left(t, y)) > 0.3)]
    assert_allclose(end(f, [1.0, 0.0], 5.0)[1], 1 - 0.3**2, 1e-4)


def test_an_event_with_a_nan_threshold_is_refused():
    with pytest.raises(SolveError, match=r"event at .*test_crossings.py.*condition is NaN"):
        end(decay, 1.0, 3.0, 1.0, events=Event(lambda t, y, _: y - np.nan))


@pytest.mark.parametrize("fuel_row", [0, 1])
def test_burners_that_go_out_whatever_the_order_of_their_states(fuel_row):
    def rows(fuel, kelvin, heat):
        pair = [kelvin, fuel] if fuel_row else [fuel, kelvin]
        return pb.stack([row * pb.ones(10) for row in [*pair, heat]])

    def f(t, y, reserve):
        power = 1000 * pb.exp(-5000 / y[1 - fuel_row])
        return rows(-1.0, 0.0, pb.where(y[fuel_row] > reserve, power, 0.0))

    heat = lambda reserve: end(f, rows(1.0, 1000.0, 0.0), 1.0, reserve)[2].mean()
    power = 1000 * np.exp(-5)
    check_every_way(heat, 0.3, 0.7 * power, -power)


OPEN_PAST_A_LEVEL = {
    "narrow in another state": lambda gap, mv: pb.where(gap > 0, pb.exp(-((mv + 65) ** 2) / 25), 0),
    "in tiny units": lambda gap, mv: pb.where(gap > 0, 1.6e-19 * mv, 0) / (-65 * 1.6e-19),
    "as a quotient": lambda gap, mv: (1 + gap / abs(gap)) / 2,
}


@pytest.mark.parametrize("cells", [8, 9])
@pytest.mark.parametrize("spelling", OPEN_PAST_A_LEVEL)
def test_a_jump_is_a_jump_at_any_width(spelling, cells):
    ones = np.ones(cells)
    f = lambda t, y, level: (ones, 0 * ones, OPEN_PAST_A_LEVEL[spelling](y[0] - level, y[1]))
    time_open = lambda level: end(f, (0 * ones, -65 * ones, 0 * ones), 1.0, level)[2].mean()
    check_every_way(time_open, 0.3, 0.7, -1, 1e-3)


@pytest.mark.parametrize("tanks", [8, 9])
def test_growth_until_a_clamped_level_is_no_longer_positive(tanks):
    def f(t, y, _):
        level, crop = y
        flow = indicator(pb.maximum(level, 0) > 0)
        return -flow, flow * crop

    crop = lambda level: end(f, (level * np.ones(tanks), np.ones(tanks)), 5.0)[1][0]
    assert_allclose(pb.value_and_grad(crop)(1.0), np.e, 1e-3)


def test_a_countdown_that_is_tested_for_equality_with_zero():
    f = lambda t, y, wait: pb.where(pb.maximum(wait - t, 0) == 0, 0.0, 1.0)
    check_every_way(lambda wait: end(f, 0.0, 5.0, wait), 1.0, 1, 1)


@pytest.mark.parametrize("atol", [1e6, np.inf])
def test_a_jump_in_a_state_that_step_control_ignores(atol):
    f = lambda t, y, level: [-y[0], indicator(y[0] > level)]
    time_above = lambda level: end(f, [1.0, 0.0], 3.0, level, atol=np.array([1e-9, atol]))[1]
    check_every_way(time_above, 0.5, np.log(2), -2, 1e-3)


def test_a_unit_vector_that_turns_round_has_a_value_and_its_slope_is_refused():
    def f(t, y, centre):
        offset = pb.stack([y[0] - centre, 0.0])
        return [1.0, offset[0] / pb.linalg.norm(offset)]

    travelled = lambda centre: end(f, [0.0, 0.0], 5.0, centre)[1]
    assert_allclose(travelled(1.1), 5 - 2 * 1.1, 1e-4)
    with pytest.raises(SolveError, match=r"t = 1\.[01]"):
        pb.grad(travelled)(1.1)


# Each with the slope of its integral over [0, 1], as x = t - c, at c = 0.4.
WITHOUT_CURVATURE = {
    "a root of a square": (lambda x: pb.sqrt(x**2), -0.2),
    "a length": (lambda x: pb.hypot(x, 0.0), -0.2),
    "a root that starts": (lambda x: pb.sqrt(pb.maximum(x, 0)), -(0.6**0.5)),
    "a root that ends": (lambda x: pb.where(x < 0, pb.sqrt(-x), 0), 0.4**0.5),
    "a power below 1": (lambda x: pb.maximum(x, 0) ** 0.8, -(0.6**0.8)),
}


@pytest.mark.parametrize("method", BOTH_KINDS)
@pytest.mark.parametrize("by_state", [False, True])
@pytest.mark.parametrize("name", WITHOUT_CURVATURE)
def test_a_hidden_kink_or_an_infinite_slope_refuses_a_second_derivative(name, by_state, method):
    shape, slope = WITHOUT_CURVATURE[name]
    f = lambda t, y, c: [1.0, shape((y[0] if by_state else t) - c)]
    area = lambda c: end(f, [0.0, 0.0], 1.0, c, method=method)[1]
    assert_allclose(pb.grad(area)(0.4), slope, 2e-3)
    for curvature in pb.hessian(area), pb.grad(pb.grad(area)):
        with pytest.raises(SolveError, match=r"t = 0\.[34].*(order 2.*crossings.py|singular)"):
            curvature(0.4)


@pytest.mark.parametrize(
    "size",
    [
        lambda x: pb.exp(pb.log(x * x) / 2),
        lambda x: pb.acos(pb.cos(x)),
        lambda x: pb.acosh(pb.cosh(x)),
    ],
)
def test_any_infinite_slope_may_hide_a_kink(size):
    area = lambda p: end(lambda t, y, p: [-p, size(y[0])], [1.0, 0.0], 2.0, p, rtol=1e-4)[1]
    with pytest.raises(SolveError, match=r"t = 0\.[89].*order 2"):
        pb.hessian(area)(1.1)


def test_the_rounding_of_a_float32_state_is_no_kink():
    def level(p):
        f = lambda t, y, p: p[1] - p[0] * pb.maximum(y - 1, 0) ** 2.5
        return end(f, np.array(0.3, p.dtype), 2.0, p)

    p = np.array([0.8, 1.3])
    assert_allclose(pb.hessian(level)(p.astype(np.float32)), pb.hessian(level)(p), 2e-3)


@pytest.mark.parametrize("method", BOTH_KINDS)
def test_a_fall_from_rest_against_drag_has_a_second_derivative(method):
    # It starts on the switch of `abs`. The speed is sqrt(g) tanh(sqrt(g) t).
    speed = lambda g: end(lambda t, v, g: g - v * abs(v), 0.0, 1.0, g, method=method)
    rise = lambda g: end(lambda t, v, g: -g - v * abs(v), 0.0, 1.0, g, method=method)
    curvature = (1 - 2 * np.tanh(1)) / np.cosh(1) ** 2 / 4 - np.tanh(1) / 4
    assert_allclose([pb.hessian(speed)(1.0), -pb.hessian(rise)(1.0)], curvature, 1e-4)


@pytest.mark.parametrize("rtol", [1e-6, 1e-9])
def test_a_hidden_kink_is_seen_if_a_sample_falls_on_it(rtol):
    f = lambda t, y, c: pb.hypot(t - c, 0.0)
    solve = lambda c: pb.ode.solve(f, 0.0, [0, 1], c, rtol=rtol, on_failure="status").y_end
    assert np.isnan(pb.vmap(pb.hessian(solve))(np.linspace(0.1, 0.9, 500))).all()


@pytest.mark.parametrize(
    ("shape", "curvature"),
    [
        (lambda x: pb.maximum(x, 0) ** 1.5, 1.5 * 0.6**0.5),
        (lambda x: x * pb.sqrt(x**2), 2 * 0.6 - 2 * 0.4),
        (lambda x: pb.sqrt(x**2 + 1e-4), 0.6 / np.hypot(0.6, 0.01) + 0.4 / np.hypot(0.4, 0.01)),
        (lambda x: pb.sqrt(pb.maximum(x, 0) + 1e-6), 0.5 / (0.6 + 1e-6) ** 0.5),
    ],
)
def test_a_root_whose_slope_is_continuous_or_bounded_has_a_second_derivative(shape, curvature):
    area = lambda c: end(lambda t, y, c: shape(t - c), 0.0, 1.0, c, rtol=1e-9)
    assert_allclose(pb.hessian(area)(0.4), curvature, 1e-4)


def test_a_jump_inside_a_root_has_a_value_and_its_slope_is_refused():
    def solved(onset, **options):
        # The lowest root is t - onset, and 1 more than that from the onset on.
        f = lambda t, y, _: pb.root(lambda x, _: x - indicator(x > 0) - (t - onset), -5.0)
        return pb.ode.solve(f, 0.0, [0, 2], **options)

    area = lambda onset: solved(onset).y_end
    check_every_way(area, 0.7, 4 - 3 * 0.7, rtol=1e-3)
    check_slope_is_refused(solved, "y_end", 0.7, "jump in f near t = 0.[67]", Status.HIDDEN_JUMP)


@pytest.mark.parametrize("method", [*BOTH_KINDS, "tsit5", "dop853"])
@pytest.mark.parametrize(("jump", "status"), [(0.0, Status.OK), (0.01, Status.HIDDEN_JUMP)])
def test_a_small_jump_in_a_root_is_seen_beside_a_larger_smooth_change(jump, status, method):
    def area(place):
        def f(t, y, _):
            lift = pb.root(lambda x, u: x - pb.where(x * 1e-30 + u > 0, jump, 0), 0.0, y[0] - place)
            return [1.0, lift + pb.sin(3 * t)]

        solution = pb.ode.solve(f, [-1.0, 0.0], [0, 2], method=method, on_failure="status")
        return solution.y_end[1], solution.status

    _, statuses = pb.vmap(pb.grad(area, has_aux=True))(np.linspace(-0.9, 0.9, 40))
    assert np.all(np.asarray(statuses) == status)


@pytest.mark.parametrize("method", BOTH_KINDS)
def test_a_tank_that_only_touches_empty_has_a_time_and_its_slope_is_refused(method):
    def solved(k, **options):
        outflow = lambda t, depth, _: -k * pb.sqrt(pb.maximum(depth, 0))
        empty = Event(lambda t, depth, _: depth)
        return pb.ode.solve(outflow, 4.0, [0, 9], events=empty, method=method, **options)

    time = lambda k: solved(k).t_end
    check_every_way(time, 1.0, 4, rtol=1e-2)
    check_slope_is_refused(solved, "t_end", 1.0, "grazes the event at", Status.GRAZING)


@pytest.mark.parametrize("method", BOTH_KINDS)
def test_a_tank_that_is_nearly_empty_is_not_grazing(method):
    def time(k):
        outflow = lambda t, depth, _: -k * pb.sqrt(pb.maximum(depth, 0))
        low = Event(lambda t, depth, _: depth - 0.01)
        return pb.ode.solve(outflow, 4.0, [0, 9], events=low, method=method).t_end

    check_every_way(time, 1.0, 3.8, -3.8)


@pytest.mark.parametrize("order", [1, -1])
def test_a_reset_and_a_counter_on_one_threshold_both_fire(order):
    def neuron(threshold):
        spike = lambda t, y, _: y[0] - threshold
        reset = Event(spike, lambda t, y, _: y * np.array([0, 1]), direction=1)
        count = Event(spike, lambda t, y, _: y + np.array([0, 1]), direction=1)
        return end(lambda t, y, _: [2 - y[0], 0], [0.0, 0.0], 5.0, events=[reset, count][::order])

    # A spike comes every log(2 / (2 - threshold)).
    check_every_way(lambda threshold: neuron(threshold)[1], 1.0, 5 // np.log(2))
    voltage = lambda threshold: 2 - 2 * np.exp(-5) * (2 / (2 - threshold)) ** 7
    check_every_way(lambda threshold: neuron(threshold)[0], 1.0, *pb.value_and_grad(voltage)(1.0))


@pytest.mark.parametrize("order", [1, -1])
def test_a_stop_and_a_reset_on_one_threshold_both_fire(order):
    full = lambda t, y, _: y - 1
    events = [Event(full, lambda t, y, _: 0.25), Event(full)][::order]
    solution = pb.ode.solve(lambda t, y, _: 2 - y, 0.0, [0, 5], events=events)
    assert_allclose(solution.t_end, np.log(2), 1e-4)
    assert solution.event == (1 if order == 1 else 0)


def test_a_dose_before_the_first_output_needs_t0():
    doses = Event.at([0.0, 12.0], lambda t, y, k, i: y + 100)
    ts = np.array([2.0, 8.0, 14.0])
    amounts = lambda **start: pb.ode.solve(decay, 0.0, ts, 0.1, events=doses, **start).ys
    with pytest.raises(pb.Error, match="due at t = 0, but with no `t0`"):
        amounts()
    second = 100 * np.exp(-0.1 * (ts - 12)) * (ts > 12)
    assert_allclose(amounts(t0=0.0), 100 * np.exp(-0.1 * ts) + second, 1e-4)
    assert_allclose(amounts(t0=2.0), second, 1e-4)


@pytest.mark.parametrize("method", BOTH_KINDS)
def test_an_endless_span_with_an_event_that_stops_it(method):
    half = Event(lambda t, y, k: y - 0.5)
    half_life = lambda k: pb.ode.solve(decay, 1.0, [0, np.inf], k, events=half, method=method).t_end
    check_every_way(half_life, 1.0, np.log(2), -np.log(2))


def test_an_endless_span_in_which_nothing_happens_for_long():
    full = Event(lambda t, y, _: y - 2)
    solution = pb.ode.solve(lambda t, y, _: indicator(t > 1e7), 0.0, [0, np.inf], events=full)
    assert_allclose(solution.t_end - 1e7, 2, 1e-4)


@pytest.mark.parametrize("method", BOTH_KINDS)
def test_an_endless_span_whose_event_never_comes_is_refused(method):
    with pytest.raises(SolveError, match="met no event that stops it"):
        end(decay, 1.0, np.inf, 1.0, events=Event(lambda t, y, k: y - 2), method=method)


def test_an_endless_span_with_nothing_to_stop_it_is_refused():
    refill = Event(lambda t, y, k: y - 0.5, lambda t, y, k: 1.0)
    with pytest.raises(pb.Error, match="finite unless an event stops the solve"):
        end(decay, 1.0, np.inf, 1.0, events=refill)


def test_a_relay_that_starts_to_swing_after_a_long_rest():
    trip = Event(lambda t, y, _: y[0] * y[1] - 0.05, lambda t, y, _: [y[0], -y[1]], direction=1)
    f = lambda t, y, _: [y[1] * (t > 1e6), 0.0]
    # It swings between 0.05 and -0.05, so 10 is a whole number of periods.
    position, speed = end(f, [0.0, 1.0], 1e6 + 10.02, events=trip)
    assert_allclose([position, speed], [0.02, 1], 1e-4)
