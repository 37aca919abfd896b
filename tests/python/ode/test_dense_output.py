"""Calling a solution that was solved with dense=True."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb
from ode_models import METHODS, check_against, close, decay
from pullback.ode import Event, solve

TIMES = np.array([3.3, 0.0, 5.0, 0.01, 3.3, 1.7])


def wave(w, span=(0, 5), **options):
    f = lambda t, y, w: [w * y[1], -w * y[0]]
    return solve(f, [0.0, 1], span, w, dense=True, **options)


def circle(angles):
    return np.stack([np.sin(angles), np.cos(angles)], -1)


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize("direction", [1, -1])
def test_times_in_any_order(method, direction):
    solution = wave(2.0, (0, 5 * direction), method=method)
    close(solution(direction * TIMES), circle(2 * direction * TIMES), atol=3e-5)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 3), (2, 0)])
def test_the_axes_of_the_times_come_first_in_every_array(shape):
    f = lambda t, y, _: {"a": -y["a"], "b": -2 * y["b"]}
    times = np.linspace(0.9, 0.1, int(np.prod(shape))).reshape(shape)
    y = solve(f, {"a": 1.0, "b": np.ones((4, 2))}, [0, 1], dense=True)(times)
    assert (y["a"].shape, y["b"].shape) == (shape, (*shape, 4, 2))
    close([y["a"], y["b"][..., 3, 1]], [np.exp(-times), np.exp(-2 * times)])


def test_it_changes_no_output_and_agrees_with_them():
    ts = np.linspace(0, 3, 7)
    plain, dense = (solve(decay, 1.0, ts, 1.3, dense=is_dense) for is_dense in (False, True))
    assert_array_equal(dense.ys, plain.ys)
    close(dense(ts), plain.ys, rtol=1e-6)


@pytest.mark.parametrize("method", ["auto", "dop853", "rodas5p"])
def test_derivatives_in_the_times_and_the_parameters(method):
    solved = lambda x: pb.prod(wave(x[0], method=method)(x[1:])[:, 0])
    check_against(solved, lambda x: pb.prod(pb.sin(x[0] * x[1:])), [1.2, 3.3, 0.4], atol=1e-5)


@pytest.mark.parametrize("t", [0.0, 1.7, 5.0])
def test_derivatives_in_the_time_of_a_solution_made_earlier(t):
    solution = wave(2.0)
    check_against(lambda x: solution(x[0])[0], lambda x: pb.sin(2 * x[0]), [t], atol=2e-5)


def test_derivatives_in_the_start_and_none_in_the_end():
    solved = lambda x: solve(decay, x[0], x[1:3], x[3], dense=True)(1.5)
    check_against(solved, lambda x: x[0] * pb.exp(-x[3] * (1.5 - x[1])), [2.0, 0.3, 4, 0.7])


def test_the_span_begins_at_t0():
    close(solve(decay, 1.0, [2, 3], 1.0, t0=0.0, dense=True)([0.5, 2.5]), np.exp([-0.5, -2.5]))


def test_a_solution_goes_into_jit_and_comes_out_of_it():
    made, call = pb.jit(wave), pb.jit(lambda solution, t: solution(t))
    for w in (1.0, 2.0):
        close(made(w)(TIMES), circle(w * TIMES), atol=3e-5)
        close(call(made(w), TIMES[:4]), circle(w * TIMES[:4]), atol=3e-5)
        close(call(wave(w), TIMES), circle(w * TIMES), atol=3e-5)


def test_a_gradient_through_a_solution_that_jit_returned():
    made = pb.jit(wave)
    check_against(lambda x: made(x[0])(x[1])[0], lambda x: pb.sin(x[0] * x[1]), [1.2, 3.3])


def test_vmap_over_the_times_the_members_or_both():
    ws, solution = np.linspace(0.5, 2, 6), wave(2.0)
    close(pb.vmap(solution)(TIMES), circle(2 * TIMES), atol=3e-5)
    close(pb.vmap(lambda w, t: wave(w)(t))(ws, TIMES), circle(ws * TIMES), atol=3e-5)
    ensemble = pb.vmap(wave)(ws)
    close(ensemble(TIMES[:4]), circle(np.outer(ws, TIMES[:4])), atol=3e-5)
    close(pb.vmap(lambda one, t: one(t))(ensemble, TIMES), circle(ws * TIMES), atol=3e-5)
    close(pb.tree.map(lambda x: x[2], ensemble)(TIMES), circle(ws[2] * TIMES), atol=3e-5)


def test_a_gradient_through_an_ensemble_of_solutions():
    ws = np.array([[0.5, 1], [1.5, 2]])
    total = lambda ws: pb.sum(pb.vmap(pb.vmap(wave))(ws)(3.0)[..., 0])
    close(pb.grad(total)(ws), 3 * np.cos(3 * ws), atol=3e-5)


def test_a_solution_drives_another_solve():
    def solved(x):
        source = solve(decay, 1.0, [0, 3], x[0], dense=True)
        return solve(lambda t, y, _: source(t), 0.0, [0, 2]).y_end

    check_against(solved, lambda x: -pb.expm1(-2 * x[0]) / x[0], [0.7], second=False)


def test_a_solution_drives_another_solve_to_the_end_of_its_span():
    source = solve(decay, 1.0, [0, 3], 1.0, dense=True)
    close(solve(lambda t, y, _: source(t), 0.0, [0, 3]).y_end, 1 - np.exp(-3))


def test_a_root_of_a_solution():
    def half_life(x):
        solution = solve(decay, 1.0, [0, 3], x[0], dense=True)
        return pb.root(lambda t, _: solution(t) - 0.5, 1.0, bracket=(0.0, 3.0))

    check_against(half_life, lambda x: np.log(2) / x[0], [0.9], second=False)


def dosed(x, outputs="after"):
    dose = Event.at(x[1], lambda t, y, k, i: y + x[2], outputs)
    return solve(decay, 1.0, [0, 3], x[0], events=dose, dense=True)


def test_either_side_of_a_dose():
    def exact(x):
        return pb.sum(pb.exp(-x[0] * x[3:])) + x[2] * pb.exp(-x[0] * (x[3] - x[1]))

    check_against(lambda x: pb.sum(dosed(x)(x[3:])), exact, [0.7, 1, 2, 1 + 1e-9, 1 - 1e-9])


@pytest.mark.parametrize(("outputs", "added"), [("after", 2), ("before", 0)])
def test_at_the_time_of_a_dose(outputs, added):
    solved = lambda x: dosed([x[0], 1.0, 2.0], outputs)(1.0)
    close(solved([0.7]), np.exp(-0.7) + added)
    check_against(solved, lambda x: pb.exp(-x[0]) + added, [0.7])


def test_across_a_bounce():
    def solved(x):
        bounce = Event(lambda t, y, g: y[0], lambda t, y, g: [y[0], -x[1] * y[1]], -1)
        f = lambda t, y, g: [y[1], -g]
        return solve(f, [1.0, 0], [0, 2], x[0], events=bounce, dense=True)(x[2])[0]

    def exact(x):
        since = x[2] - pb.sqrt(2 / x[0])
        return since * (x[1] * pb.sqrt(2 * x[0]) - x[0] * since / 2)

    check_against(solved, exact, [2.0, 0.8, 1.3])


def test_across_a_switch():
    f = lambda t, y, x: pb.where(y < x[0], 1.0, x[1] * y)
    solved = lambda x: pb.sum(solve(f, 0.0, [0, 3], x, dense=True)([2.0, 0.5]))
    check_against(solved, lambda x: 0.5 + x[0] * pb.exp(x[1] * (2 - x[0])), [0.8, 0.5])


@pytest.mark.parametrize("last", [5.0, np.inf])
def test_after_an_event_that_stops_the_solve_the_last_state_repeats(last):
    def solved(x):
        low = Event(lambda t, y, k: y - x[1])
        return solve(decay, 1.0, [0, last], x[0], events=low, dense=True)([0.5, 4.0])

    close(solved([0.7, 0.4]), [np.exp(-0.35), 0.4])
    check_against(lambda x: pb.sum(solved(x)), lambda x: pb.exp(-x[0] / 2) + x[1], [0.7, 0.4])


def test_a_solve_that_turns_stiff():
    f = lambda t, y, _: pb.cos(t) + 10**t * (pb.sin(t) - y)
    times = np.linspace(0, 9, 200)
    close(solve(f, 0.0, [0, 9], dense=True)(times), np.sin(times), atol=2e-5)


@pytest.mark.parametrize("is_traced", [False, True])
def test_the_algebraic_state_of_a_dae(is_traced):
    def solved(x):
        f = lambda t, y, k: [-k * y[0], y[1] ** 2 - y[0]]
        mass, k = (pb.stack([1 / x[0], 0.0]), 1.0) if is_traced else ([1, 0], x[0])
        return pb.sum(solve(f, [4.0, 1], [0, 3], k, mass=mass, dense=True)([0.0, x[1]])[:, 1])

    check_against(solved, lambda x: 2 + 2 * pb.exp(-x[0] * x[1] / 2), [0.7, 1.3])


def test_float32():
    y = solve(decay, np.float32(1), [0, 5], 0.5, dense=True)(TIMES)
    assert y.dtype == np.float32
    close(y, np.exp(-TIMES / 2), rtol=1e-3)


def test_a_time_in_float32_stands_for_the_end_that_rounds_to_it():
    solution = solve(decay, np.float32(1), [-0.1, 0.1], 0.5, dense=True)
    close(solution(np.float32([-0.1, 0.1])), np.exp([0, -0.1]), rtol=1e-3)
    close(pb.grad(solution)(np.float32(0.1)), -0.5 * np.exp(-0.1), rtol=1e-3)
    with pytest.raises(ValueError, match=r"t = 0.1, which is 1\S*e-09 outside"):
        solution(0.1 + 1e-9)


def test_a_span_of_no_length():
    close(solve(decay, 2.0, [1, 1], 0.5, dense=True)(1.0), 2)


def test_a_failed_solve_is_known_as_far_as_it_came():
    solution = solve(lambda t, y, _: y * y, 1.0, [0, 2], dense=True, on_failure="status")
    close(solution([0.5, 1.5]), [2, np.nan])


@pytest.mark.parametrize("t", [-0.25, 5.5, np.inf, np.nan])
@pytest.mark.parametrize("wrap", [lambda f: f, pb.jit], ids=["plain", "jit"])
def test_a_time_outside_the_span_is_refused(t, wrap):
    with pytest.raises(ValueError, match=f"from t = 0 to 5, but was asked for t = {t}"):
        wrap(lambda times: wave(2.0)(times))(np.array([1.0, t]))


def test_a_solution_that_is_not_dense_says_how_to_make_one():
    with pytest.raises(TypeError, match="dense=True"):
        solve(decay, 1.0, [0, 1], 1.0)(0.5)


def test_a_dense_solution_is_not_pickled():
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(wave(2.0))
