"""method="auto": explicit steps where they will do, and stiff ones where they pay."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import pullback as pb
from ode_models import check_against, check_every_way, close, differences, end
from pullback import _core
from pullback.ode import Event, solve

RATES = np.array([0.04, 3e7, 1e4])


def robertson(t, y, k):
    slow, fast, back = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
    return [back - slow, slow - back - fast, fast]


def van_der_pol(t, y, mu):
    return [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]


def lorenz(t, y, p):
    return [10 * (y[1] - y[0]), y[0] * (28 * p - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


def chain(t, y, p):
    return [-p[0] * y[0], p[0] * y[0] - p[1] * y[1], p[1] * y[1]]


def pooled(p, t):
    """The last state of `chain`, from [1, 0, 0]."""
    return 1 - (p[1] * pb.exp(-p[0] * t) - p[0] * pb.exp(-p[1] * t)) / (p[1] - p[0])


def reference(f, y0, ts, args):
    options = {"t_eval": ts, "args": (args,), "rtol": 1e-11, "atol": 1e-18}
    return solve_ivp(f, (ts[0], ts[-1]), y0, "LSODA", **options).y.T


def assert_same_bits(actual, expected):
    for a, b in zip(pb.tree.leaves(actual), pb.tree.leaves(expected), strict=True):
        assert_array_equal(a, b)


NOT_STIFF = {
    "lorenz": (lorenz, [1.0, 1, 1], 10),
    "van der pol": (van_der_pol, [2.0, 0], 300),
    "switched": (lambda t, y, p: [y[1], -p * pb.sign(y[0])], [1.0, 0], 40),
    "backward": (lambda t, y, p: [y[1], -p * pb.sin(y[0])], [3.0, 0], -50),
}


@pytest.mark.parametrize("name", NOT_STIFF)
def test_a_problem_that_is_not_stiff_has_the_steps_and_bits_of_dopri5(name):
    f, y0, last = NOT_STIFF[name]

    def run(method):
        def loss(p):
            solution = solve(f, y0, np.linspace(0, last, 7), p, method=method)
            return pb.sum(solution.ys), (solution.ys, solution.stats)

        return loss(1.0), pb.grad(loss, has_aux=True)(1.0)

    assert_same_bits(run("auto"), run("dopri5"))


def test_the_stiff_method_is_compiled_only_once_it_is_needed():
    f = lambda t, y, k: [pb.cos(t) - y[0] * 0.8125, k * (pb.arctan(y[0]) - y[1])]
    run = pb.jit(lambda k: end(f, [1.0, 0.0], 3.0, k))
    run(2.0)
    compiled = _core.kernels_compiled()
    run(3.0)
    assert _core.kernels_compiled() == compiled
    y = run(1e9)
    assert _core.kernels_compiled() > compiled
    close(y[1], np.arctan(float(y[0])))


def test_robertson_is_solved_by_default():
    ts = np.r_[0, np.geomspace(1e-2, 1e7, 10)]
    solution = solve(robertson, [1.0, 0, 0], ts, RATES)
    assert_allclose(solution.ys, reference(robertson, [1.0, 0, 0], ts, RATES), rtol=1e-4)
    stiff = solve(robertson, [1.0, 0, 0], ts, RATES, method="rodas5p")
    assert solution.stats.steps < 2 * stiff.stats.steps


@pytest.mark.parametrize("adjoint", ["discrete", "forward"])
def test_the_sensitivities_of_robertson(adjoint):
    expected = differences(
        lambda x: reference(robertson, [1.0, 0, 0], [0, 100], RATES * np.exp(x))[-1], [0] * 3, 1e-3
    )
    last = lambda x: end(robertson, [1.0, 0, 0], 100.0, RATES * pb.exp(x), adjoint=adjoint)
    assert_allclose(pb.jacrev(last)(np.zeros(3)), expected, rtol=2e-4)
    assert_allclose(pb.jacfwd(last)(np.zeros(3)), expected, rtol=2e-4)


def test_van_der_pol_changes_back_and_forth():
    ts = np.array([0, 500, 1200, 2000, 3000.0])
    solution = solve(van_der_pol, [2.0, 0], ts, 1000.0)
    assert_allclose(solution.ys, reference(van_der_pol, [2.0, 0], ts, 1000.0), rtol=3e-4)
    assert solution.stats.steps < 2000
    # An explicit attempt evaluates f six times, and a stiff one eight.
    attempts = solution.stats.steps + solution.stats.rejected
    assert 6.2 < solution.stats.evaluations / attempts < 7.8


def test_the_derivative_of_van_der_pol_across_its_jumps():
    exact = lambda mu: reference(van_der_pol, [2.0, 0], [0, 2000], mu[0])[-1, 0]
    solved = lambda mu: end(van_der_pol, [2.0, 0], 2000.0, mu)[0]
    check_every_way(solved, 1000.0, slope=differences(exact, [1000.0], 0.1)[0], rtol=1e-3)


def test_explicit_steps_resume_once_the_stiffness_has_gone():
    def f(t, y, _):
        return [pb.where(t < 1, 1e8, 0.0) * (y[1] - y[0]), y[2], -y[1]]

    solution = solve(f, [0.0, 0, 1], [0, 300])
    close(solution.y_end, [np.sin(1), np.sin(300), np.cos(300)], atol=1e-3)
    attempts = solution.stats.steps + solution.stats.rejected
    assert solution.stats.evaluations / attempts < 6.5


@pytest.mark.parametrize("members", [3, 8, 13])
def test_the_members_of_a_mixed_ensemble_have_the_bits_that_they_have_alone(members):
    def loss(mu):
        solution = solve(van_der_pol, [2.0, 0], np.linspace(0, 200, 5), mu)
        return pb.sum(solution.ys[:, 0]), solution.stats

    mus = np.random.default_rng(members).permutation(np.geomspace(0.1, 1e4, members))
    for function in (loss, pb.value_and_grad(loss, has_aux=True)):
        run = pb.jit(function)
        alone = pb.tree.map(lambda *x: np.stack(x), *[run(mu) for mu in mus])
        assert_same_bits(pb.vmap(function)(mus), alone)


@pytest.mark.parametrize("fast", [5.0, 300.0, 1e4, 1e9])
def test_both_modes_and_second_order_at_any_stiffness(fast):
    rates = lambda x: x[:2] * np.array([1, fast])
    solved = lambda x: end(chain, [1.0, 0, 0], x[2] if fast < 1e3 else 2.0, rates(x))[2]
    exact = lambda x: pooled(rates(x), x[2] if fast < 1e3 else 2.0)
    check_against(solved, exact, [0.7, 1.1, 2.0])


def test_a_gradient_through_more_changes_of_method_than_it_keeps_states_for():
    def last(a, span):
        def f(t, y, a):
            rate = pb.where(pb.sin(t) > 0, 1e6, 1.0)
            return [a * pb.cos(9 * t) * 9 + rate * (a * pb.sin(9 * t) - y[0]), y[0] ** 2]

        return end(f, [0.0, 0], span, a)[1]

    spans = np.full(16384, 1e-3)
    spans[:3] = [60, 5, 31]
    slopes = pb.vmap(pb.grad(last), in_axes=(None, 0))(1.5, spans)
    close(slopes[:3], 1.5 * (spans[:3] - np.sin(18 * spans[:3]) / 18))


def test_a_state_event_on_a_fast_state():
    def arrival(p):
        f = lambda t, y, p: [p[0] * y[0], 1e7 * (y[0] - y[1])]
        return solve(f, [1.0, 1], [0, np.inf], p, events=Event(lambda t, y, p: y[1] - p[1])).t_end

    check_against(arrival, lambda p: pb.log(p[1] * (1 + p[0] / 1e7)) / p[0], [0.6, 3], second=False)


def test_doses_into_a_stiff_chain():
    def solved(x):
        dose = Event.at(pb.stack([x[1], 2 * x[1]]), lambda t, y, p, i: y + x[2] * np.eye(3)[0])
        return end(chain, [0.0, 0, 0], 4.0, [x[0], 1e6], events=dose)[2]

    exact = lambda x: x[2] * (pooled([x[0], 1e6], 4 - x[1]) + pooled([x[0], 1e6], 4 - 2 * x[1]))
    check_against(solved, exact, [0.7, 1.2, 3.0], second=False)


def test_a_stiff_problem_backward_in_time():
    solved = lambda x: end(chain, [1.0, 0, 0], -2.0, -x * np.array([1, 1e8]))[2]
    check_against(solved, lambda x: pooled(x * np.array([1, 1e8]), 2.0), [0.7, 1.1])


def test_a_stiff_problem_in_float32():
    last = lambda k: end(chain, np.float32([1, 0, 0]), 2.0, [k, 1e6])[2]
    value, slope = pb.value_and_grad(last)(np.float32(0.7))
    assert value.dtype == np.float32
    close([value, slope], [1 - np.exp(-1.4), 2 * np.exp(-1.4)], rtol=2e-3)


# A rate of 100 over this span holds explicit steps back, but leaves them within `max_steps`.
SPAN = 100.0


def beside_a_fast_state(slope, start, **options):
    f = lambda t, y, k: [100 * (k - y[0]), slope(t, y[1], k)]
    return lambda k: end(f, [0.0, start], SPAN, k, **options)


@pytest.mark.parametrize(
    "slope",
    [
        lambda t, y, k: -k * pb.sqrt(y),
        lambda t, y, k: -k * y**0.3,
        lambda t, y, k: -k * pb.sqrt(y * y),
        lambda t, y, k: -k * pb.cbrt(y),
        lambda t, y, k: -k * pb.sqrt(pb.maximum(y, 0.0)),
    ],
    ids=["root", "power", "norm", "cube root", "clamped root"],
)
def test_a_state_at_rest_where_its_slope_has_no_derivative(slope):
    solved = beside_a_fast_state(slope, 0.0)
    close(solved(2.0), [2, 0])
    close(pb.grad(lambda k: solved(k)[0])(2.0), 1)


def test_a_tank_that_runs_dry():
    solved = beside_a_fast_state(lambda t, y, k: -k * pb.sqrt(pb.maximum(y, 0.0)) / 50, 1.0)
    close(solved(2.0), [2, 0], atol=1e-6)


def test_a_tank_that_starts_to_fill_late():
    slope = lambda t, y, k: pb.where(t > 50, k, 0.0) - pb.sqrt(pb.maximum(y, 0.0))
    close(beside_a_fast_state(slope, 0.0)(0.5), [0.5, 0.25])


def test_a_callback_without_a_derivative():
    sine = lambda y: pb.callback(np.sin, y, y)
    close(beside_a_fast_state(lambda t, y, k: sine(k - y), 0.0)(2.0), [2, 2])


def test_a_stiffness_that_stop_gradient_hides_from_the_jacobian():
    f = lambda t, y, k: 100 * (k * pb.sin(t) - pb.stop_gradient(y))
    solution = solve(f, 0.0, [0, SPAN], 2.0)
    close(solution.y_end, 200 * (100 * np.sin(SPAN) - np.cos(SPAN)) / 10_001)
    assert solution.stats.steps < 2 * solve(f, 0.0, [0, SPAN], 2.0, method="dopri5").stats.steps


def test_a_rule_for_reverse_mode_alone():
    @pb.custom_vjp
    def cube(y):
        return y**3

    cube.defvjp(lambda y: (y**3, y), lambda y, bar: (3 * y * y * bar,))
    solved = beside_a_fast_state(lambda t, y, k: k - cube(y), 0.0)
    close(pb.value_and_grad(lambda k: solved(k)[1])(8.0), [2, 1 / 12])


def test_a_jacobian_too_full_for_the_stiff_method():
    y0 = np.linspace(0, 2, 30_000)
    close(end(lambda t, y, _: 100 * (pb.mean(y) - y), y0, 15.0), np.ones_like(y0))


def test_a_state_whose_size_is_open():
    run = pb.jit(lambda y0: end(lambda t, y, _: 1e7 * (pb.cos(t) - y), y0, 2.0), shapes=[(None,)])
    for size in (1, 5):
        close(run(np.zeros(size)), np.full(size, np.cos(2)))
