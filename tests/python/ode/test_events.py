"""Events that stop the solve, change its state, or come at given times."""

import numpy as np
import pytest

import pullback as pb
from ode_models import METHODS, check_against, close, decay, end
from pullback.ode import Event

fall = lambda t, y, p: [y[1], -p[1]]
height = lambda t, y, p: y[0]


@pytest.mark.parametrize("method", METHODS)
def test_the_time_and_state_of_a_stop(method):
    def landing(p):
        solution = pb.ode.solve(fall, [p[0], 0.0], [0, 9], p, events=[Event(height)], method=method)
        return solution.t_end + 0.3 * solution.y_end[1]

    exact = lambda p: pb.sqrt(2 * p[0] / p[1]) - 0.3 * pb.sqrt(2 * p[0] * p[1])
    check_against(landing, exact, [5.0, 9.0])


def test_outputs_after_a_stop_repeat_the_last_state():
    events = [Event(lambda t, y, k: y - 7), Event(lambda t, y, k: y - 0.5)]
    f = lambda t, y, k: (-k * y, t)
    solution = pb.ode.solve(f, 1.0, [0, 0.5, 1, 2], 1.0, events=events, has_aux=True)
    close(solution.ys, [1, np.exp(-0.5), 0.5, 0.5])
    close(solution.aux, [0, 0.5, np.log(2), np.log(2)])
    assert (solution.event, solution.ok) == (1, True)
    assert pb.ode.solve(decay, 1.0, [0, 0.5], 1.0, events=events).event == -1


@pytest.mark.parametrize(("direction", "time"), [(0, 1), (-1, 1), (1, 2)])
def test_direction_and_a_condition_that_starts_at_zero(direction, time):
    event = Event(lambda t, y, _: y[0], direction=direction)
    solution = pb.ode.solve(lambda t, y, _: [y[1], -y[0]], [0, 1], [0, 9], events=event)
    close(solution.t_end, time * np.pi)


def test_a_condition_that_starts_at_rest_on_zero():
    f = lambda t, y, _: t * (1 - t)
    close(pb.ode.solve(f, 0.0, [0, 9], events=[Event(lambda t, y, _: y)]).t_end, 1.5)


@pytest.mark.parametrize("direction", [0, -1])
@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
def test_a_bouncing_ball(method, direction):
    bounce = Event(height, lambda t, y, p: [y[0], -p[2] * y[1]], direction)

    def exact(p):
        first = pb.sqrt(2 * p[0] / p[1])
        flight = 4.0 - first * (1 + 2 * p[2] + 2 * p[2] ** 2)
        return p[2] ** 3 * p[1] * first * flight - p[1] * flight**2 / 2

    solved = lambda p: end(fall, [p[0], 0.0], 4.0, p, events=[bounce], method=method)[0]
    check_against(solved, exact, [5.0, 10.0, 0.8])


@pytest.mark.parametrize("floor", [0.0, 1.0])
@pytest.mark.parametrize("restitution", [0.1, 0.8])
def test_bounces_that_pile_up_are_refused(restitution, floor):
    bounce = Event(lambda t, y, p: y[0] - floor, lambda t, y, p: [y[0], -restitution * y[1]], -1)
    with pytest.raises(pb.ode.SolveError, match=r"event at .*test_events.py.*ever faster"):
        end(fall, [5.0, 0.0], 20.0, (0, 10.0), events=[bounce])


def test_an_action_that_leaves_the_condition_alone_fires_once_for_each_crossing():
    count = Event(lambda t, y, _: y[0] - 0.3, lambda t, y, _: y + np.array([0, 0, 1]))
    f = lambda t, y, _: [y[1], -y[0], 0.0]
    close(end(f, [1.0, 0.0, 0.0], 10 * np.pi, events=[count])[2], 10)


def test_thousands_of_reflections_do_not_drift():
    wall = lambda side: Event(lambda t, y, a: side * y[0] - a, lambda t, y, a: [y[0], -side], 1)
    solved = lambda a: end(lambda t, y, a: [y[1], 0], [0, 1], 100.3, a, events=[wall(1), wall(-1)])[
        0
    ]
    close(pb.value_and_grad(solved)(0.01), [0, 10_030], atol=1e-7)


def test_integrate_and_fire():
    spike = Event(lambda t, y, p: y - p[1], lambda t, y, p: 0 * y)
    period = lambda p: -pb.log(1 - p[1] / p[0])
    exact = lambda p: p[0] * (1 - pb.exp(4 * period(p) - 3))
    solved = lambda p: end(lambda t, y, p: p[0] - y, 0.0, 3.0, p, events=[spike])
    check_against(solved, exact, [2.0, 1.0])


def test_two_events_at_one_instant_both_fire():
    reset = lambda i: Event(lambda t, y, c: y[i] - c[i], lambda t, y, c: y * (np.arange(2) != i))
    solved = lambda c: end(lambda t, y, c: [1, 1], [0.0, 0.0], 1.5, c, events=[reset(0), reset(1)])
    close(pb.value_and_grad(lambda c: solved(c) @ np.array([1.0, 2]))(np.ones(2)), [1.5, -1, -2])


def test_a_condition_in_time_alone_is_not_missed():
    brief = Event(lambda t, y, c: (t - c) ** 2 - 1e-6)
    solved = lambda c: pb.ode.solve(decay, 0.0, [0, 100], c, events=[brief]).t_end
    close(pb.value_and_grad(solved)(60.0), [59.999, 1], rtol=1e-9)


def test_a_condition_that_jumps_across_zero():
    wrap = Event(lambda t, y, period: t % period - 0.5, direction=-1)
    solved = lambda period: pb.ode.solve(decay, 1.0, [0, 9], period, events=[wrap]).t_end
    close(pb.value_and_grad(solved)(2.0), [2, 1])


def test_an_action_moves_the_state_across_a_switch():
    kick = Event.at([1.0], lambda t, y, p, i: y + p[0])
    f = lambda t, y, p: pb.where(y > 1, -p[1], -0.1)
    exact = lambda p: 1 - 0.1 * (3 - (p[0] - 1.1) / p[1])
    check_against(lambda p: end(f, 0.0, 4.0, p, events=[kick]), exact, [2.0, 0.9])


@pytest.mark.parametrize("method", METHODS)
def test_the_times_and_amounts_of_doses(method):
    def level(p):
        doses = Event.at(p[:2], lambda t, y, k, i: y + p[2:4][i] * t)
        return end(decay, 0.0, 3.0, p[4], events=[doses], method=method)

    exact = lambda p: pb.sum(p[2:4] * p[:2] * pb.exp(p[4] * (p[:2] - 3)))
    check_against(level, exact, [2.0, 1.0, 5.0, 7.0, 0.8])


def test_scheduled_ends_ties_and_padding():
    digits = Event.at([2, 0, 1, np.inf, 1, -1], lambda t, y, _, i: 10 * y + i + 1)
    still = lambda t, y, _: 0 * y
    close(pb.ode.solve(still, 0.0, [0, 1, 2], t0=0, events=[digits]).ys, [2, 235, 2351], rtol=0)
    close(pb.ode.solve(still, 0.0, [2, 1, 0], events=[digits]).ys, [1, 135, 1352], rtol=0)


def test_padding_gets_a_gradient_of_zero_in_an_ensemble():
    def level(times):
        doses = Event.at(times, lambda t, y, amounts, i: y + amounts[i])
        return end(lambda t, y, _: -y, 0.0, 3.0, np.array([1.0, 2.0]), events=[doses])

    times = np.array([[1.0, 2.0], [0.5, np.inf], [np.inf, np.inf]])
    expected = np.where(np.isfinite(times), [1, 2] * np.exp(np.minimum(times, 3) - 3), 0)
    close(pb.vmap(pb.grad(level))(times), expected)


def test_bad_events():
    with pytest.raises(pb.ShapeError, match="condition must be a scalar"):
        end(decay, [1.0, 2.0], 1.0, 1.0, events=[Event(lambda t, y, k: y)])
    with pytest.raises(TypeError, match="crosses zero, but is a bool"):
        end(decay, 1.0, 1.0, 1.0, events=[Event(lambda t, y, k: y < 0.5)])
    with pytest.raises(pb.ShapeError, match="action returns must have the shape"):
        end(decay, 1.0, 1.0, 1.0, events=[Event.at([0.5], lambda t, y, k, i: [y, y])])
    with pytest.raises(ValueError, match="is NaN"):
        end(decay, 1.0, 1.0, 1.0, events=[Event.at([np.nan], lambda t, y, k, i: y)])
    with pytest.raises(ValueError, match="direction"):
        Event(height, direction=2)
    with pytest.raises(TypeError, match="instances of ode.Event"):
        end(decay, 1.0, 1.0, 1.0, events=[height])
    short = Event.at([0.5, 0.7], lambda t, y, amounts, i: y + amounts[i])
    with pytest.raises(pb.Error, match="index 1 is out of range"):
        end(lambda t, y, _: -y, 1.0, 1.0, np.ones(1), events=[short])
    with pytest.raises(pb.Error, match="index 1 is out of range"):
        end(lambda t, y, _: -y, 1.0, 0.7, np.ones(1), events=[short])
