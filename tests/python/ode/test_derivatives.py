"""Derivatives of smooth problems: in every input, mode and order, and from rest."""

import numpy as np
import pytest

import pullback as pb
from ode_models import METHODS, check_against, close, decay, end

ADJOINTS = ["discrete", "forward", "backsolve"]


def logistic(p, method="dopri5", adjoint="discrete"):
    """p holds y0, t0, two output times and a rate, which f captures."""
    f = lambda t, y, _: p[4] * t * y * (1 - y)
    ys = pb.ode.solve(f, p[0], p[2:4], t0=p[1], method=method, adjoint=adjoint).ys
    return ys[0] * ys[1]


def exact_logistic(p):
    ys = 1 / (1 + (1 / p[0] - 1) * pb.exp(-p[4] * (p[2:4] ** 2 - p[1] ** 2) / 2))
    return ys[0] * ys[1]


POINT = np.array([0.2, 0.5, 1.1, 2.0, 0.9])


@pytest.mark.parametrize("method", METHODS)
def test_every_input_at_both_orders(method):
    check_against(lambda p: logistic(p, method), exact_logistic, POINT, rtol=3e-4, atol=1e-6)


@pytest.mark.parametrize("adjoint", ADJOINTS[1:])
def test_the_other_adjoints(adjoint):
    solved = lambda p: logistic(p, adjoint=adjoint)
    check_against(solved, exact_logistic, POINT, rtol=3e-4, atol=1e-6)
    points = POINT * np.linspace(1, 1.1, 3)[:, None]
    total = lambda f: pb.grad(lambda points: pb.sum(pb.vmap(f)(points)))(points)
    close(total(solved), total(exact_logistic), rtol=3e-4)


@pytest.mark.parametrize("adjoint", ADJOINTS)
def test_each_adjoint_passes_switches_and_events(adjoint):
    f = lambda t, y, p: pb.where((t < p[0]) | (y > p[1]), -y, 0.5 - y)
    dose = lambda p: pb.ode.Event.at(p[2:3], lambda t, y, p, i: y + p[3])
    solved = lambda p: end(f, 0.0, 4.0, p, events=[dose(p)], adjoint=adjoint)

    def exact(p):
        dosed = 0.5 * (1 - pb.exp(p[0] - p[2])) + p[3]
        return 0.5 + (p[1] - 0.5) * pb.exp(p[2] + pb.log(dosed / p[1]) - 4)

    check_against(solved, exact, [0.5, 0.9, 1.5, 2.0], second=False)


@pytest.mark.parametrize("outer", [pb.jacfwd, pb.jacrev])
@pytest.mark.parametrize("inner", [pb.jacfwd, pb.jacrev])
def test_every_nesting_of_the_modes(inner, outer):
    close(pb.jit(outer(inner(logistic)))(POINT), pb.hessian(exact_logistic)(POINT), 1e-3, 1e-5)


def test_a_gradient_penalty_and_a_hessian_product():
    slope = lambda k: pb.grad(lambda y0: end(decay, y0, 1.0, k))(1.0)
    close(pb.grad(lambda k: (slope(k) - 1) ** 2)(1.0), 2 * (1 - 1 / np.e) / np.e)
    close(pb.grad(lambda k: (pb.jit(slope)(k) - 1) ** 2)(1.0), 2 * (1 - 1 / np.e) / np.e)
    close(pb.hvp(lambda k: end(decay, 1.0, 1.0, k), (1.0,), (2.0,)), 2 / np.e)


@pytest.mark.parametrize("method", METHODS)
def test_the_two_modes_differentiate_the_same_steps(method):
    f = lambda t, y, p: [y[1], pb.where(y[0] > 0, -p[0], -p[1]) * y[0] + pb.sign(pb.sin(p[0] * t))]
    ys = lambda p: pb.ode.solve(f, p[2:], np.linspace(0, 6, 7), p, method=method, rtol=1e-3).ys
    p = np.array([1.3, 2.1, 1.0, 0.5])
    close(pb.jacfwd(ys)(p), pb.jacrev(ys)(p), rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [1.0, 0.0, 1e-12, 1e9])
def test_a_start_at_equilibrium(level, method):
    relax = lambda c: end(lambda t, y, c: -5 * (y - c), level, 2.0, c, method=method)
    close(pb.grad(relax)(level), 1 - np.exp(-10))


def test_other_starts_at_rest():
    close(pb.grad(lambda y0: end(decay, y0, 3.0, 1.0))(0.0), np.exp(-3))
    swing = lambda a: end(lambda t, y, a: [y[1], a * pb.cos(3 * t) - y[0]], [0, 0], 10.0, a)[0]
    close(pb.grad(swing)(0.0), (np.cos(10) - np.cos(30)) / 8, atol=1e-5)
    late = lambda a: end(lambda t, y, a: pb.where(t > 50, a, 0.0) - 4 * y, 0.0, 51.0, a)
    close(pb.grad(late)(0.0), (1 - np.exp(-4)) / 4)
    slow = lambda a: end(lambda t, y, a: a * t**7, 0.0, 1.0, a)
    close(pb.grad(slow)(0.0), 1 / 8)


def test_a_parameter_near_zero_at_rest_beside_a_state_that_moves():
    f = lambda t, y, p: [p[0], -5 * (y[1] - 1 - p[1])]
    total = lambda p: pb.sum(end(f, [0.0, 1.0], 2.0, p))
    close(pb.grad(total)(np.array([1.0, 1e-10])), [2, 1 - np.exp(-10)])


def test_a_second_derivative_where_the_first_is_at_rest_too():
    relax = lambda c: end(lambda t, y, c: -5 * (y - c * c), 0.0, 2.0, c)
    close(pb.hessian(relax)(0.0), 2 * (1 - np.exp(-10)))


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
def test_any_unit_of_time(method, unit):
    f = lambda t, y, s: pb.where(t < 0.5 * s, -y / s, -2 * y / s)
    solved = lambda s: end(f, 1.0, unit, s, method=method)
    close(unit * pb.grad(solved)(unit), 2 * np.exp(-1.5))


def test_a_rejected_step_outside_the_domain_leaves_no_trace():
    drain = lambda k: end(lambda t, y, k: -k * pb.sqrt(y), 1.0, 1.9, k, first_step=1.9)
    close(pb.grad(drain)(1.0), -0.095)


def test_a_derivative_that_does_not_exist_does_not_stop_the_solve():
    value, gradient = pb.value_and_grad(lambda p: end(lambda t, y, p: pb.sqrt(p * t), 1.0, 1, p))(
        0.0
    )
    assert value == 1
    assert not np.isfinite(gradient)


@pytest.mark.parametrize("stiffness", [1e3, 1e7])
def test_a_stiff_problem_between_its_steps_and_in_its_times(stiffness):
    f = lambda t, y, a: -stiffness * (y - a * pb.sin(t))
    ts = np.linspace(0.5, 10, 20)
    solved = lambda a, ts: pb.ode.solve(f, 0.0, ts, a, t0=0, method="rodas5p").ys
    exact = lambda a, ts: a * (pb.sin(ts) - pb.cos(ts) / stiffness) / (1 + stiffness**-2)
    close(solved(2.0, ts), exact(2.0, ts), atol=1e-5)
    gradient = lambda g: pb.grad(lambda a, ts: pb.sum(g(a, ts)), (0, 1))(2.0, ts)
    close(gradient(solved), gradient(exact), atol=2e-4)


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
def test_a_backsolve_that_drifts_is_refused(method):
    f = lambda t, y, k: k * (pb.sin(t) - y)
    with pytest.raises(pb.ode.SolveError, match=r"backsolve has drifted.*discrete"):
        pb.grad(lambda k: end(f, 1.0, 5.0, k, adjoint="backsolve", method=method))(30.0)


def test_a_path_that_was_lost_in_a_copy_is_solved_for_again():
    step = lambda y, k: (end(decay, y, 1.0, k), None)
    total = lambda ks: pb.scan(step, 1.0, ks)[0]
    close(pb.jit(pb.grad(total))(np.array([0.5, 0.25])), [-np.exp(-0.75)] * 2)
