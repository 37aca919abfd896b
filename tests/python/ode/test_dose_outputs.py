"""Outputs at the time of a scheduled event, before its action or after."""

import numpy as np
import pytest

import pullback as pb
from ode_models import METHODS, check_against, close, decay
from pullback.ode import Event, solve

HALVING = np.log(2)  # In a unit of time.


def dose(times, outputs, amount=1.0):
    return Event.at(times, lambda t, y, k, i: y + amount, outputs)


def levels(ts, events, k=HALVING, **options):
    return solve(decay, 8.0, ts, k, events=events, **options).ys


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_troughs_and_peaks(method):
    ts = [0, 1, 2, 3]
    close(levels(ts, dose([1.0, 2], "before"), method=method), [8, 4, 2.5, 1.75])
    close(levels(ts, dose([1.0, 2], "after"), method=method), [8, 5, 3.5, 1.75])


def test_doses_at_both_ends_of_the_span():
    solution = solve(decay, 8.0, [0, 1], HALVING, events=dose([0.0, 1], "before"))
    close(solution.ys, [8, 4.5])


def test_a_span_of_no_length():
    close(levels([1, 1], dose(1.0, [True, False])), [8, 9])


def test_backward_in_time_before_is_in_the_order_of_integration():
    close(levels([2, 1, 0], dose(1.0, "before")), [8, 16, 34])


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ([False, True, False, False], [8, 4, 5, 3.5]),
        ([False, False, True, True], [8, 5, 4, 2.5]),
        ([True, True, True, True], [8, 4, 4, 2.5]),
        ([False, False, False, False], [8, 5, 5, 3.5]),
    ],
)
def test_marks_choose_for_each_output(marks, expected):
    run = lambda marks: levels([0, 1, 1, 2], dose([1.0, 2], marks))
    close(run(marks), expected)
    close(pb.jit(run)(np.array(marks)), expected)


def test_each_member_has_its_own_marks_and_times():
    marks = np.array([[False, True, False], [False, False, True], [True, True, True]])
    times = np.array([[1, 2], [2, 1], [2, np.inf]])
    run = pb.vmap(lambda times, marks: levels([0, 1, 2], dose(times, marks)))
    close(run(times, marks), [[8, 4, 3.5], [8, 5, 2.5], [8, 4, 2]])


def test_a_trough_comes_before_all_the_tied_doses_of_its_event():
    close(levels([0, 1, 2], dose([1.0, 1, 1], "before")), [8, 4, 3.5])


def test_an_output_lies_between_two_events_at_one_time():
    close(levels([0, 1, 2], [dose(1.0, "after"), dose(1.0, "before", 10.0)]), [8, 5, 7.5])


def test_each_event_has_its_own_marks():
    events = [dose(1.0, [False, True, False, False]), dose(1.0, [False, True, True, False], 10.0)]
    close(levels([0, 1, 1, 1], events), [8, 4, 5, 15])


def test_marks_do_not_reach_the_doses_of_another_event():
    close(levels([0, 1, 2], [dose(2.0, "before"), dose(1.0, "after")]), [8, 5, 2.5])


def test_the_second_result_of_f_is_that_of_the_trough():
    f = lambda t, y, k: (-k * y, pb.where(y > 4.5, y, -y))
    events = dose(1.0, [False, True, False])
    close(solve(f, 8.0, [0, 1, 1], HALVING, events=events, has_aux=True).aux, [8, -4, 5])


@pytest.mark.parametrize("method", ["auto", "rodas5p"])
@pytest.mark.parametrize("adjoint", ["discrete", "forward", "backsolve"])
def test_derivatives_of_a_trough_and_a_peak_that_move_with_their_doses(method, adjoint):
    def solved(x):
        k, interval, amount = x
        events = dose(interval * np.array([1, 2]), [False, True, True, False], amount)
        ts = interval * np.array([0, 1, 2, 2])
        return levels(ts, events, k, method=method, adjoint=adjoint) @ np.arange(4.0)

    def exact(x):
        kept = pb.exp(-x[0] * x[1])
        second = (8 * kept + x[2]) * kept
        return 8 * kept + 2 * second + 3 * (second + x[2])

    check_against(solved, exact, [0.7, 1.2, 3.0], second=adjoint != "backsolve")


def test_a_trough_at_the_start_has_no_derivative_in_the_dose():
    solved = lambda x: pb.sum(levels([0, 1], dose([0.0, 1], "before", x[1]), x[0]))
    check_against(solved, lambda x: 8 + (8 + x[1]) * pb.exp(-x[0]), [0.7, 3.0])


@pytest.mark.parametrize(
    ("outputs", "error", "words"),
    [
        ("trough", ValueError, "'after'.*'before'"),
        ([0, 1, 0], TypeError, "bools like `ts`"),
        ([True, False], pb.ShapeError, "a bool for each of the 3 times"),
        ([[True, False, True]], pb.ShapeError, "a bool for each of the 3 times"),
    ],
)
def test_outputs_that_make_no_sense(outputs, error, words):
    with pytest.raises(error, match=words):
        levels([0, 1, 2], dose(1.0, outputs))
