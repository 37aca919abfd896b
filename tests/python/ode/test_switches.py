"""Piecewise right-hand sides, with nothing declared."""

import numpy as np
import pytest

import pullback as pb
from ode_models import METHODS, check_against, close, end

# Each is 1 within w of c, and 0 elsewhere.
PULSES = {
    "comparisons": lambda t, c, w: (t >= c - w) & (t < c + w),
    "nested": lambda t, c, w: pb.where(t < c - w, 0.0, pb.where(t <= c + w, 1.0, 0.0)),
    "abs": lambda t, c, w: pb.abs(t - c) < w,
    "square": lambda t, c, w: (t - c) ** 2 < w**2,
    "product": lambda t, c, w: (t - c + w) * (t - c - w) < 0,
    "gaussian": lambda t, c, w: pb.exp(-(((t - c) / w) ** 2)) > np.exp(-1),
    "cosine": lambda t, c, w: pb.cos((t - c) / 40) > pb.cos(w / 40),
    "sigmoid": lambda t, c, w: pb.sigmoid(w - pb.sqrt((t - c) ** 2)) > 0.5,
    "signs": lambda t, c, w: (pb.sign(t - c + w) - pb.sign(t - c - w)) / 2,
    "heaviside": lambda t, c, w: pb.heaviside(w - pb.abs(t - c), 0.5),
    "floor": lambda t, c, w: pb.floor(pb.clip((t - c + w) / (2 * w), -0.5, 1.5)) == 0,
    "integer": lambda t, c, w: pb.minimum(pb.abs(t - c) / w, 1.5).astype(pb.int64) == 0,
    "round": lambda t, c, w: pb.round(pb.clip((t - c) / (2 * w), -1.2, 1.2)) == 0,
    "remainder": lambda t, c, w: (t - c + w) % 200 < 2 * w,
    "vector": lambda t, c, w: pb.sum(pb.where(t > pb.stack([c - w, c + w]), np.array([1, -1]), 0)),
    "max": lambda t, c, w: pb.max(pb.stack([t - c, c - t])) < w,
}


@pytest.mark.parametrize("spelling", PULSES)
def test_a_narrow_pulse_is_found_however_it_is_spelled(spelling):
    f = lambda t, y, p: p[0] * PULSES[spelling](t, p[1], p[2]) - y / 50
    exact = lambda p: 100 * p[0] * pb.exp((p[1] - 100) / 50) * pb.sinh(p[2] / 50)
    p = np.array([300.0, 61.3, 0.004])
    close(pb.value_and_grad(lambda p: end(f, 0.0, 100.0, p))(p), pb.value_and_grad(exact)(p))


def test_a_pulse_in_time_is_found_in_a_vector_that_also_holds_the_state():
    f = lambda t, y, _: pb.where(pb.stack([(t - 70) ** 2, y]) < 1e-6, 500.0, 0.0)[0]
    close(end(f, 1.0, 100.0), 2.0)


def test_a_pulse_in_time_is_found_beside_a_state_too_large_to_unroll():
    f = lambda t, y, a: pb.where((t - 70) ** 2 < 1e-6, a, 0.0) * pb.where(y > -1, 1.0, 0.0)
    close(pb.value_and_grad(lambda a: pb.mean(end(f, np.zeros(5000), 100.0, a)))(500.0), [1, 2e-3])


def test_a_triangle_made_of_kinks_is_not_stepped_over():
    f = lambda t, y, w: pb.maximum(0.0, 1 - pb.abs(t - 50) / w) * pb.ones(20)
    close(pb.value_and_grad(lambda w: end(f, np.zeros(20), 100.0, w)[3])(0.01), [0.01, 1])


@pytest.mark.parametrize("method", METHODS)
def test_a_switching_time(method):
    f = lambda t, y, p: pb.where(t < p[0], p[1], 0.0) - p[2] * y
    exact = lambda p: p[1] / p[2] * (pb.exp(p[2] * (p[0] - 1)) - pb.exp(-p[2]))
    check_against(lambda p: end(f, 0.0, 1.0, p, method=method), exact, [0.25, 2, 1.5])


@pytest.mark.parametrize("method", METHODS)
def test_a_threshold_on_the_state(method):
    f = lambda t, y, p: pb.where(y < p[0], p[1] * y, -0.25 * y + p[2])
    crossing = lambda p: pb.log(p[0] / p[3]) / p[1]
    exact = lambda p: 4 * p[2] + (p[0] - 4 * p[2]) * pb.exp(-0.25 * (2 - crossing(p)))
    check_against(lambda p: end(f, p[3], 2.0, p, method=method), exact, [1.5, 1.2, 0.7, 0.5])


def test_backward_in_time():
    f = lambda t, y, p: pb.where(t < p[0], 2.0, 1.0) * pb.where(y < p[1], 3.0, 1.0)
    exact = lambda p: p[1] - 6 * (p[0] - (p[2] - p[1] - (2 - p[0])) / 2)
    check_against(lambda p: end(f, p[2], 0.0, p, start=2.0), exact, [1.5, 1.0, 2.5])


def test_the_period_and_duty_of_a_square_wave():
    f = lambda t, y, p: pb.where(t % p[0] < p[1] * p[0], t, 0.0)
    exact = lambda p: sum(((k + p[1]) ** 2 - k**2) * p[0] ** 2 / 2 for k in range(4))
    check_against(lambda p: end(f, 0.0, 3.5, p), exact, [1.0, 0.25])


@pytest.mark.parametrize(
    ("stairs", "area"),
    [
        (pb.floor, lambda x: -2 * (x - 1) - 1 + (x - 1)),
        (pb.ceil, lambda x: -(x - 1) + 1 + 2 * (x - 1)),
        (lambda u: pb.trunc(u + 0.25), lambda x: -(x - 1.25) + (x - 0.75)),
        (lambda u: pb.rint(u) ** 2, lambda x: 2 * (x - 0.5)),
        (lambda u: u // 1, lambda x: -2 * (x - 1) - 1 + (x - 1)),
        (lambda u: pb.abs(pb.fmod(u, 1.0)), lambda x: 1 + (x - 1) ** 2),
        (lambda u: pb.signbit(u - 0.1) * 1.0, lambda x: x + 0.1),
        (lambda u: pb.copysign(2.0, u - 0.1), lambda x: -0.4 + 0 * x),
        (lambda u: pb.min(pb.stack([u, 0.5, -u])), lambda x: -x * x),
        (lambda u: pb.atan2(u - 0.1, -1.0) + pb.atan(u - 0.1), lambda x: -0.2 * np.pi + 0 * x),
    ],
)
def test_every_piecewise_operation_on_the_state(stairs, area):
    """The clock y[0] runs from -x to x, and y[1] is the area under the operation."""
    solved = lambda x: end(lambda t, y, x: [2 * x, 2 * x * stairs(y[0])], [-x, 0.0], 1.0, x)[1]
    close(pb.value_and_grad(solved)(1.4), pb.value_and_grad(area)(1.4), atol=1e-6)


def test_a_kink_adds_to_the_second_derivative_even_in_a_large_array():
    f = lambda t, y, p: [pb.ones(12), pb.maximum(y[0] - p[0], 0.0) * p[1]]
    solved = lambda p: pb.mean(end(f, [np.zeros(12), np.zeros(12)], 1.0, p)[1])
    check_against(solved, lambda p: p[1] * (1 - p[0]) ** 2 / 2, [0.3, 2.0], rtol=3e-4)


def test_a_third_derivative_of_a_crossing():
    f = lambda t, y, c: pb.where(y < c, y, 2 * y * y)
    exact = lambda c: 1 / (1 / c - 2 * (0.3 - pb.log(c)))
    third = lambda g: pb.grad(pb.grad(pb.grad(g)))(1.2)
    close(third(lambda c: end(f, 1.0, 0.3, c, rtol=1e-8)), third(exact))


def test_one_surface_written_twice_is_crossed_once():
    f = lambda t, y, p: [pb.where(y[0] < p[0], p[1], 0.0), pb.where(y[0] >= p[0], 1.0, 0.0)]
    solved = lambda p: pb.sum(end(f, [0.0, 0.0], 2.0, p))
    check_against(solved, lambda p: p[0] + 2 - p[0] / p[1], [1.0, 2.0])


def test_a_state_does_not_stick_between_two_strict_comparisons():
    f = lambda t, y, c: pb.where(y < c[0], 1.0, 0.0) + pb.where(y > c[0], 2.0, 0.0)
    check_against(lambda c: end(f, 0.0, 2.0, c), lambda c: 4 - c[0], [0.5])


def test_different_switches_at_one_instant_each_get_their_derivative():
    f = lambda t, y, p: pb.where(t < p[0], 1.0, 0.0) + pb.where(t >= p[1], 1.0, 0.0)
    close(pb.grad(lambda p: end(f, 0.0, 2.0, p))(np.ones(2)), [1, -1])
    g = lambda t, y, c: pb.where(y < c, 1.0, np.array([3.0, 5.0]))
    close(pb.grad(lambda c: pb.sum(end(g, np.zeros(2), 2.0, c)))(np.ones(2)), [-2, -4])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "outflow",
    [lambda y: pb.sqrt(pb.maximum(y, 0.0)), lambda y: pb.where(y > 0, pb.sqrt(y), 0.0)],
    ids=["maximum", "where"],
)
def test_a_tank_drains_and_stays_empty(outflow, method):
    f = lambda t, y, k: -k * outflow(y)
    levels = lambda k: pb.ode.solve(f, 1.0, [0, 1, 5], k, method=method).ys
    close(pb.jvp(levels, (1.0,), (1.0,)), [1, 0.25, 0, 0, -0.5, 0], atol=1e-4)
    close(pb.grad(lambda k: pb.sum(levels(k)))(1.0), -0.5, atol=1e-4)


def test_a_jump_whose_old_piece_is_nan_past_the_guard():
    f = lambda t, y, k: [pb.where(y[0] > 0, -k - 0 * pb.sqrt(y[0]), 0.0), 1.0 * (y[0] > 0)]
    close(pb.value_and_grad(lambda k: end(f, [1.0, 0.0], 3.0, k)[1])(2.0), [0.5, -0.25])


def test_a_piece_in_time_that_is_nan_past_its_end():
    f = lambda t, y, a: pb.where(t < a, pb.sqrt(a - t) ** 3 + 1, 0.0)
    close(pb.value_and_grad(lambda a: end(f, 0.0, 2.0, a))(1.0), [1.4, 2])


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
def test_a_valve_between_equal_pressures_is_solved(method):
    def f(t, y, r):
        drop = y[0] - 3 * y[1]
        flow = pb.where(drop > 0, drop / r, drop / 50)
        return [pb.cos(t) - flow, (pb.cos(t) + flow) / 3]

    for y0 in ([0.3, 0.1], [2.3, 0.1]):
        total = lambda r, y0=y0: end(f, y0, 40.0, r, method=method)[0]
        close(pb.value_and_grad(total)(0.5), [(y0[0] + 0.3) / 2 + np.sin(40), 0], atol=1e-4)


def test_a_state_at_rest_on_kinks_that_cancel():
    f = lambda t, y, _: pb.maximum(-y, 0.0) - pb.maximum(y, 0.0) + pb.abs(y) - pb.abs(-y)
    close(pb.grad(lambda y0: end(f, y0, 1.0))(0.0), np.exp(-1))


@pytest.mark.parametrize("level", [0.0, 0.25])
def test_an_empty_tank_fills_again(level):
    f = lambda t, y, start: pb.where((y > 0) | (t > start), t - start, 0.0)
    close(pb.value_and_grad(lambda start: end(f, level, 3.0, start))(2.0), [0.5, -1])


def test_a_guard_that_turns_many_times_within_one_exact_step():
    f = lambda t, y, a: [1.0, pb.where(pb.sin(y[0]) > a, 1.0, 0.0)]
    exact = lambda a: 16 * (np.pi - 2 * pb.asin(a))
    solved = lambda a: end(f, [0.0, 0.0], 100.0, a)[1]
    close(pb.value_and_grad(solved)(0.99), pb.value_and_grad(exact)(0.99))


@pytest.mark.parametrize("differentiated", [False, True])
def test_sliding_is_refused_at_once_with_its_line(differentiated):
    solved = lambda a: end(lambda t, y, a: 0.3 - a * pb.sign(y), 1.0, 5.0, a)
    with pytest.raises(pb.ode.SolveError, match=r"switch at .*test_switches.py:\d+.*slides"):
        (pb.grad(solved) if differentiated else solved)(1.0)
    status = pb.ode.solve(lambda t, y, _: -pb.sign(y), 1.0, [0, 5], on_failure="status")
    assert status.status == pb.ode.Status.CHATTERING
    assert status.stats.steps < 100


@pytest.mark.parametrize(
    "unit",
    [
        lambda x: pb.maximum(x, 0.0),
        lambda x: x * (x > 0),
        lambda x: pb.where(x >= 0, x, 0.1 * x),
        lambda x: pb.where(x < 0, pb.exp(x) - 1, x),
    ],
)
def test_a_relu_layer_makes_no_switches(unit):
    weights = np.random.default_rng(0).standard_normal((2, 32, 2)) / 3
    f = lambda t, y, w: unit(w[0] @ y + 0.1) @ w[1]
    assert pb.ode.solve(f, [1.0, -1.0], [0, 2], weights).stats.switches == 0


@pytest.mark.parametrize(
    ("jump", "area"),
    [
        (lambda x: pb.where(x > 0, x + 1, 0.0), lambda c: (1 - c) ** 2 / 2 + 1 - c),
        (lambda x: pb.where(x > 0, 1.0 * (x > -2), 0.0), lambda c: 1 - c),
        (lambda x: 1.0 * (pb.maximum(x, 0.0) > 0), lambda c: 1 - c),
        (lambda x: 1.0 * pb.argmax(pb.stack([-x, x]), axis=0), lambda c: 1 - c),
        (lambda x: 1.0 * pb.argsort(pb.stack([x, -x]), axis=0)[0], lambda c: 1 - c),
    ],
)
def test_a_jump_in_a_large_array_is_a_switch_for_each_element(jump, area):
    f = lambda t, y, c: [pb.ones(12), jump(y[0] - c)]
    solved = lambda c: pb.sum(end(f, [np.zeros(12), np.zeros(12)], 1.0, c)[1])
    c = np.linspace(0.1, 0.9, 12)
    close(pb.value_and_grad(solved)(c), pb.value_and_grad(lambda c: pb.sum(area(c)))(c))


@pytest.mark.parametrize("knots", [5, 2000])
def test_a_sampled_input_in_its_values_and_its_knots(knots):
    f = lambda t, y, p: pb.interp(t, *p)
    rng = np.random.default_rng(0)
    p = (np.cumsum(rng.uniform(0.5, 1, knots)), rng.standard_normal(knots))
    last = p[0][-1] + 1

    def area(p):
        inside = pb.sum((p[0][1:] - p[0][:-1]) * (p[1][1:] + p[1][:-1]) / 2)
        return p[0][0] * p[1][0] + inside + (last - p[0][-1]) * p[1][-1]

    close(pb.value_and_grad(lambda p: end(f, 0.0, last, p))(p), pb.value_and_grad(area)(p), 1e-9)


def test_tables_of_the_state_in_an_ensemble():
    steps = lambda t, y, edges: pb.take(np.array([1.0, 2, 4]), pb.searchsorted(edges, y))
    exact = lambda edges: edges[1] + 4 * (3 - (edges[0] + edges[1]) / 2)
    edges = np.array([[1.0, 2], [0.5, 3], [0.2, 0.3]])
    both = lambda g: pb.vmap(pb.value_and_grad(g))(edges)
    close(both(lambda edges: end(steps, 0.0, 3.0, edges)), both(exact))


def test_a_spline_input():
    knots = np.linspace(0, 2, 9)
    f = lambda t, y, a: pb.cubic_spline(t, knots, a * knots**3)
    check_against(lambda a: end(f, 0.0, 2.0, a[0] ** 2), lambda a: 4 * a[0] ** 2, [1.5])


def test_a_branch_is_a_switch():
    f = lambda t, y, c: pb.cond(t < c, lambda: pb.where(y < 0.25, 1.0, 2.0), lambda: 0 * y)
    check_against(lambda c: end(f, 0.0, 2.0, c[0]), lambda c: 2 * c[0] - 0.25, [0.7])


@pytest.mark.parametrize(
    "first",
    [
        lambda t, a: pb.argmax(pb.stack([t, a])),
        lambda t, a: pb.argmin(pb.stack([a, t, 9.0])),
        lambda t, a: 1 - pb.argmax(pb.stack([a, t]) * np.ones((9, 1)), axis=1)[4],
        lambda t, a: pb.argsort(pb.stack([t, a]), descending=True)[0],
        lambda t, a: (lambda x: x != pb.max(x))(pb.stack([t, a]))[0],
    ],
)
def test_which_is_largest_is_a_switch(first):
    check_against(
        lambda a: end(lambda t, y, a: t * first(t, a[0]), 0, 1, a), lambda a: a[0] ** 2 / 2, [0.3]
    )


def test_a_jump_inside_a_function_with_a_custom_rule():
    ramp = pb.custom_jvp(lambda x: pb.where(x > 0, 1 + x, 0.0))
    ramp.defjvp(lambda x, x_dot: (ramp(*x), (x[0] > 0) * x_dot[0]))
    solved = lambda a: end(lambda t, y, a: ramp(a[0] - t), 0.0, 1.0, a)
    check_against(solved, lambda a: a[0] + a[0] ** 2 / 2, [0.3], second=False)


def test_a_jump_inside_a_loop_is_solved_but_its_derivative_is_refused():
    saw = lambda t, y, a: pb.while_loop(lambda s: s > a, lambda s: s - a, t)
    close(end(saw, 0.0, 1.0, 0.4), 0.18, rtol=1e-3)
    with pytest.raises(ValueError, match=r"test_switches.py:\d+ is inside a loop.*switches=False"):
        pb.grad(lambda a: end(saw, 0.0, 1.0, a))(0.4)
    steps = lambda t, y, a: pb.scan(lambda s, x: (s + (t < a * x), None), 0.0, np.ones(2000))[0]
    with pytest.raises(ValueError, match="inside a loop"):
        pb.grad(lambda a: end(steps, 0.0, 1.0, a))(0.4)
    smooth = lambda t, y, a: pb.scan(lambda s, x: (s + t * a * (x > 0), None), 0.0, np.ones(2000))[
        0
    ]
    close(pb.grad(lambda a: end(smooth, 0.0, 1.0, a))(0.4), 1000)


def test_switches_can_be_turned_off():
    f = lambda t, y, a: pb.where(t < a, 1.0, 0.0) - y
    blind = lambda a: pb.ode.solve(f, 0.0, [0, 1], a, switches=False)
    assert blind(0.5).stats.switches == 0
    assert pb.ode.solve(f, 0.0, [0, 1], 0.5).stats.switches == 1
    assert pb.grad(lambda a: blind(a).y_end)(0.5) == 0


def test_a_stop_finds_a_narrow_smooth_pulse():
    f = lambda t, y, a: a * pb.exp(-(((t - 50) / 0.01) ** 2))
    area = 0.01 * np.sqrt(np.pi)
    close(pb.value_and_grad(lambda a: end(f, 0.0, 100.0, a, stops=[50]))(3.0), [3 * area, area])


@pytest.mark.parametrize("rows", [4, 3000])
def test_a_table_that_is_indexed_by_time(rows):
    f = lambda t, y, p: p["table"][pb.floor(t / p["period"]).astype(pb.int64)]
    p = {"table": np.cos(np.arange(rows)), "period": 1 / (rows - 0.5)}
    value, gradient = pb.value_and_grad(lambda p: end(f, 0.0, 1.0, p))(p)
    weights = np.append(np.ones(rows - 1), 0.5) * p["period"]
    close(value, weights @ p["table"])
    close(gradient, [weights, p["table"][:-1].sum() - (rows - 1) * p["table"][-1]])
