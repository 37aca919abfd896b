"""M y' = f, and DAEs of index 1."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import pullback as pb
from ode_models import METHODS, check_against, check_every_way, close, decay, differences, end
from pullback.ode import Event, SolveError, Status, solve

FULL = np.array([[2.0, 1, 0], [0, 0, 3], [1, -1, 1]])
STORAGES = {
    "dense": np.asarray,
    "lists": np.ndarray.tolist,
    "scipy": scipy.sparse.csr_array,
    "sparse": pb.sparse.asmatrix,
}


@pytest.mark.parametrize("method", ["auto", "dopri5", "rodas5p"])
@pytest.mark.parametrize("storage", STORAGES)
def test_a_regular_matrix(storage, method):
    y0, a = np.array([1.0, 2, 3]), np.linalg.inv(FULL)
    last = lambda k: end(decay, y0, 1.0, k, mass=STORAGES[storage](FULL), method=method)
    y = expm(-0.5 * a) @ y0
    close([last(0.5), pb.jacrev(last)(0.5)], [y, -a @ y])


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_derivatives_in_a_diagonal(method):
    solved = lambda m: pb.prod(end(decay, [1.0, 2], 1.0, 1.0, mass=m, method=method))
    check_against(solved, lambda m: 2 * pb.exp(-pb.sum(1 / m)), [2.0, -3])


@pytest.mark.parametrize("method", ["auto", "dopri5"])
def test_derivatives_in_every_entry_of_a_matrix_zeros_included(method):
    y0 = np.array([1.0, 2, 3])
    solved = lambda m: end(decay, y0, 1.0, 1.0, mass=m.reshape(3, 3), method=method)[0]
    exact = lambda m: (expm(-np.linalg.inv(m.reshape(3, 3))) @ y0)[0]
    for mode in (pb.grad, pb.jacfwd):
        close(mode(solved)(FULL.ravel()), differences(exact, FULL.ravel()), atol=1e-6)


@pytest.mark.parametrize("method", ["auto", "dopri5", "rodas5p"])
def test_a_state_that_rests_at_zero_under_a_full_matrix(method):
    mass = np.array([[1, 0.3], [0.2, 1]])
    f = lambda t, y, k: mass @ pb.stack([k, -y[1]])
    last = lambda k: end(f, [0.0, 0], 3.0, k, mass=mass, method=method, max_steps=200)
    close([last(2.0), pb.jacrev(last)(2.0)], [6, 0, 3, 0], atol=1e-12)


def test_an_algebraic_state_that_is_a_difference_of_equal_terms():
    f = lambda t, y, k: [-k * y[0], -k * y[1], y[2] - 0.3 * y[0] + 0.1 * y[1], y[2]]
    last = lambda k: end(f, [1.0, 3, 0, 0], 3.0, k, mass=[1, 1, 0, 1], max_steps=200)
    y = np.exp(-6) * np.array([1, 3, 0, 0])
    close([last(2.0), pb.jacrev(last)(2.0)], [y, -3 * y], atol=1e-12)


def test_a_zero_that_makes_a_constraint_has_no_finite_derivative():
    f = lambda t, y, _: [-y[0], y[0] - y[1]]
    last = lambda m: end(f, [1.0, 1], 1.0, mass=m)[1]
    for slopes in (pb.grad(last), pb.jit(pb.grad(last)), pb.jacfwd(last)):
        regular, singular = slopes(np.array([1.0, 0]))
        close(regular, 1 / np.e)
        assert not np.isfinite(singular)
    scaled = lambda c: last(c * np.array([1.0, 0]))
    close([pb.grad(scaled)(1.0), pb.hessian(scaled)(1.0)], [1 / np.e, -1 / np.e])


def test_the_mass_of_a_tree_is_on_its_elements_in_order():
    f = lambda t, y, _: {"a": -y["a"], "b": y["a"][0] * y["a"][1] - y["b"]}
    last = end(f, {"a": np.ones(2), "b": 0.0}, 1.0, mass=[1, 2, 0])
    close(last, {"a": np.exp([-1, -0.5]), "b": np.exp(-1.5)})


def test_members_whose_masses_are_singular_or_not():
    f = lambda t, y, _: [-y[0], y[0] - y[1]]
    last = lambda m: end(f, [1.0, 0], 1.0, mass=pb.stack([1.0, m]))[1]
    expected = [np.exp(-1), (np.exp(-1) - np.exp(-2)) / 0.5, np.exp(-1) / (1 - 1e-9)]
    close(pb.vmap(last)(np.array([0, 0.5, 1e-9])), expected)
    close([pb.jit(last)(m) for m in (0.0, 0.5, 1e-9)], expected)


RATES = np.array([0.04, 3e7, 1e4])


def robertson(t, y, k):
    slow, fast, back = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
    return [back - slow, slow - back - fast, fast]


def robertson_dae(t, y, k):
    return [*robertson(t, y, k)[:2], y[0] + y[1] + y[2] - 1]


def robertson_by_scipy(ts, k):
    options = {"t_eval": ts, "args": (k,), "rtol": 1e-11, "atol": 1e-18}
    return solve_ivp(robertson, (0, ts[-1]), [1.0, 0, 0], "LSODA", **options).y.T


@pytest.mark.parametrize("mass", [[1, 1, 0], np.diag([1.0, 1, 0])], ids=["vector", "matrix"])
@pytest.mark.parametrize("guess", [0.0, 0.3])
def test_robertson_as_a_dae(mass, guess):
    ts = np.r_[0, np.geomspace(1e-2, 1e7, 10)]
    solution = solve(robertson_dae, [1.0, 0, guess], ts, RATES, mass=mass)
    close(solution.ys, robertson_by_scipy(ts, RATES), atol=1e-14)
    assert solution.stats.steps < 1000


def test_the_sensitivities_of_robertson_as_a_dae():
    exact = lambda x: robertson_by_scipy([100], RATES * np.exp(x))[0]
    last = lambda x: end(robertson_dae, [1.0, 0, 0], 100.0, RATES * pb.exp(x), mass=[1, 1, 0])
    for mode in (pb.jacrev, pb.jacfwd):
        assert_allclose(mode(last)(np.zeros(3)), differences(exact, [0] * 3, 1e-3), rtol=2e-4)


def amplifier(t, u, drive, xp=pb):
    """Hairer and Wanner, Solving Ordinary Differential Equations II, section VI.1."""
    current = 1e-6 * xp.expm1((u[1] - u[2]) / 0.026)
    return [
        (u[0] - drive * xp.sin(200 * np.pi * t)) / 1000,
        (2 * u[1] - 6) / 9000 + 0.01 * current,
        u[2] / 9000 - current,
        (u[3] - 6) / 9000 + 0.99 * current,
        u[4] / 9000,
    ]


CAPACITORS = 1e-6 * scipy.sparse.block_diag([[[-1, 1], [1, -1]], [[-2]], [[-3, 3], [3, -3]]])


def amplifier_by_scipy(drive):
    """The two constraints are differentiated, which leaves a regular matrix."""

    def slope(t, u):
        jacobian = np.imag(amplifier(t, u[:, None] + 1e-30j * np.eye(5), drive, np)) * 1e30
        left, right = CAPACITORS.toarray(), np.array(amplifier(t, u, drive, np))
        left[0], right[0] = jacobian[0] + jacobian[1], drive * np.pi / 5 * np.cos(200 * np.pi * t)
        left[3], right[3] = jacobian[3] + jacobian[4], 0
        return np.linalg.solve(left, right)

    return solve_ivp(slope, (0, 0.022), [0.0, 3, 3, 6, 0], "DOP853", rtol=1e-10, atol=1e-12).y[
        :, -1
    ]


@pytest.mark.parametrize("mass", [CAPACITORS, CAPACITORS.toarray()], ids=["sparse", "dense"])
def test_the_transistor_amplifier(mass):
    last = lambda drive: end(amplifier, [0.0, 3, 3, 6, 0], 0.022, drive, mass=mass)
    close(last(0.4), amplifier_by_scipy(0.4), atol=1e-5)
    slopes = differences(lambda x: amplifier_by_scipy(x[0]), [0.4], 1e-4)
    close(pb.jacrev(last)(0.4), slopes, rtol=1e-3, atol=1e-4)


def squared(t, y, k):
    """The second state is the positive or the negative root of the first."""
    return [-k * y[0], y[1] ** 2 - y[0]]


@pytest.mark.parametrize("guess", [1e-3, 50.0, -0.5])
def test_the_start_is_made_consistent_on_the_branch_of_the_guess(guess):
    ys = solve(squared, [4.0, guess], [0, 1], 2.0, mass=[1, 0]).ys
    close(ys, [[4, 2 * np.sign(guess)], [4 * np.exp(-2), 2 * np.sign(guess) / np.e]])


@pytest.mark.parametrize(("size", "guess"), [(1e-14, 0.5), (1e-9, 1e9)])
def test_a_guess_that_is_far_too_large_leaves_no_rounding_error(size, guess):
    ys = solve(lambda t, y, _: [-y[1], y[1] - y[0]], [size, guess], [0, 1], mass=[1, 0]).ys
    close(ys[:, 1] / size, [1, 1 / np.e])


@pytest.mark.parametrize("t", [0.0, 1.0, -1.0])
def test_the_guess_has_no_derivative_and_the_rest_have_two(t):
    solved = lambda x: end(squared, x[:2], t, x[2], mass=[1, 0])[1]
    check_against(solved, lambda x: pb.sqrt(x[0] * pb.exp(-x[2] * t)), [4.0, 1, 2])


def test_derivatives_in_the_times_of_a_constraint_that_moves():
    f = lambda t, y, _: [y[1], pb.sinh(y[1]) - pb.sinh(pb.cos(t))]
    solved = lambda x: pb.sum(solve(f, [0.0, 0], x, mass=[1, 0]).y_end)
    check_against(solved, lambda x: pb.sin(x[1]) - pb.sin(x[0]) + pb.cos(x[1]), [0.4, 2.0])


def test_a_singular_matrix_keeps_its_product_with_the_start():
    """The charge y[0] - y[1] stays, and the two voltages move to meet the constraint."""
    mass = np.array([[1.0, -1], [-1, 1]])
    f = lambda t, y, k: [-y[0], -k * y[1]]
    solved = lambda x: solve(f, x[:2], [0, 1], x[2], mass=mass).ys[:, 0] @ np.array([1.0, 2])
    share = lambda x: x[2] / (1 + x[2])
    exact = lambda x: (x[0] - x[1]) * share(x) * (1 + 2 * pb.exp(-share(x)))
    check_against(solved, exact, [3.0, 1, 2])


def test_a_matrix_that_is_singular_only_to_rounding():
    column, row = np.array([0.1, 0.7]), np.array([0.3, 1.1])
    last = end(decay, [1.0, 2], 1.0, 1.0, mass=np.outer(column, row))
    close(last, column * 2.5 / 0.8 * np.exp(-1 / 0.8))


def test_a_system_with_no_differential_state():
    solved = lambda k: end(lambda t, y, k: y**3 - k * (1 + t), 1.0, 3.0, k, mass=[0])
    check_every_way(solved, 2.0, 2, 1 / 3)


@pytest.mark.parametrize("outputs", ["after", "before"])
@pytest.mark.parametrize("is_traced", [False, True])
def test_a_dose_is_followed_by_a_consistent_state(outputs, is_traced):
    def solved(x):
        dose = Event.at(x[0], lambda t, y, k, i: [y[0] + x[1], y[1]], outputs)
        mass = pb.stack([x[2], 0.0]) if is_traced else [1, 0]
        ts, k = pb.stack([0.0, x[0], 3.0]), 1.0 if is_traced else 1 / x[2]
        return pb.sum(solve(squared, [4.0, 2], ts, k, mass=mass, events=dose).ys[1:, 1])

    def exact(x):
        trough = 4 * pb.exp(-x[0] / x[2])
        first = trough + x[1] * (outputs == "after")
        return pb.sqrt(first) + pb.sqrt((trough + x[1]) * pb.exp((x[0] - 3) / x[2]))

    check_against(solved, exact, [1.0, 5, 2])


def test_an_action_on_an_algebraic_state_chooses_its_branch():
    flip = Event.at(0.5, lambda t, y, k, i: [y[0], -1.0])
    close(end(squared, [4.0, 2], 1.0, 2.0, mass=[1, 0], events=flip)[1], -2 / np.e)


@pytest.mark.parametrize("on", ["time", "state"])
def test_a_constraint_that_jumps(on):
    def f(t, y, x):
        is_late = t > x[0] if on == "time" else y[0] > x[0]
        return [y[1], y[1] - pb.where(is_late, x[1] * y[0], 1.0)]

    solved = lambda x: end(f, [0.0, 0], 2.0, x, mass=[1, 0])[1]
    check_against(solved, lambda x: x[0] * x[1] * pb.exp(x[1] * (2 - x[0])), [0.8, 0.5])


def test_a_kink_in_the_algebraic_state_itself():
    """A diode of two resistances carries the current y[0], which changes its sign."""
    f = lambda t, y, x: [-1.0, pb.where(y[1] > 0, y[1] / x[0], y[1] / x[1]) - y[0], y[1]]
    solved = lambda x: end(f, [x[2], -5.0, 0], 3.0, x, mass=[1, 0, 1])[2]
    exact = lambda x: (x[0] * x[2] ** 2 - x[1] * (3 - x[2]) ** 2) / 2
    check_against(solved, exact, [2.0, 30, 1.2])


def test_a_switch_that_a_jump_of_an_algebraic_state_crosses():
    f = lambda t, y, x: [pb.where(y[1] > 1, x[1], 0.0), y[1] - pb.where(t > x[0], 2.0, 0.0)]
    solved = lambda x: end(f, [0.0, 7], 3.0, x, mass=[1, 0])[0]
    check_against(solved, lambda x: x[1] * (3 - x[0]), [0.8, 0.5])


def test_switches_under_a_mass_that_is_traced():
    speeds, levels = np.array([4.0, 29]), np.array([0.95, 0.2])

    def time_lit(x):
        scale = 2 + pb.tanh(x)

        def f(t, y, _):
            is_lit = pb.sin(y[0]) > levels
            return scale * pb.stack([y[2], y[3], x * speeds - y[2], is_lit - y[3]])

        mass = scale * np.repeat([1, 1, 0, 0], 2)
        return pb.sum(end(f, np.zeros((4, 2)), 10.0, mass=mass)[1])

    def exact(x):
        edges, (turns, rest) = np.arcsin(levels), divmod(10 * x[0] * speeds, 2 * np.pi)
        widths = np.pi - 2 * edges
        return np.sum((turns * widths + np.clip(rest - edges, 0, widths)) / (x[0] * speeds))

    check_every_way(time_lit, 1.0, exact([1.0]), differences(exact, [1.0])[0])


def test_an_event_on_an_algebraic_state_stops_the_solve():
    def arrival(x):
        low = Event(lambda t, y, k: y[1] - x[2])
        return solve(squared, [x[0], 0.1], [0, np.inf], x[1], mass=[1, 0], events=low).t_end

    check_against(arrival, lambda x: pb.log(x[0] / x[2] ** 2) / x[1], [4.0, 2, 0.5])


def test_an_event_on_an_algebraic_state_refills_it():
    def solved(x):
        refill = Event(lambda t, y, k: y[1] - x[1], lambda t, y, k: [4.0, y[1]], -1)
        return end(squared, [4.0, 2], 5.0, x[0], mass=[1, 0], events=refill)[1]

    check_against(solved, lambda x: 2 * pb.exp(-2.5 * x[0]) * (2 / x[1]) ** 3, [2.0, 0.5])


def test_an_event_that_an_algebraic_state_jumps_across():
    def arrival(x):
        f = lambda t, y, x: [1.0, y[1] - pb.where(t > x[0], 2.0, 0.0)]
        high = Event(lambda t, y, x: y[1] - 1)
        return solve(f, [0.0, 0], [0, 3], x, mass=[1, 0], events=high).t_end

    check_against(arrival, lambda x: x[0], [1.2], second=False)


@pytest.mark.parametrize("order", [1, -1], ids=["reset first", "count first"])
def test_events_on_one_threshold_of_an_algebraic_state_each_fire_once(order):
    def spikes(level):
        reset = Event(lambda t, y, _: y[1] - level, lambda t, y, _: [0.0, y[1], y[2]], 1)
        is_high = lambda t, y, _: 1 - (level + 1) / (y[1] + 1)
        count = Event(is_high, lambda t, y, _: [y[0], y[1], y[2] + 1], 1)
        f = lambda t, y, _: [2.5 - y[1], y[1] - y[0], 0.0]
        return end(f, [0.0, 0, 0], 5.0, mass=[1, 0, 1], events=[reset, count][::order])[2]

    levels = np.linspace(0.5, 1.2, 141)
    close(pb.vmap(spikes)(levels), np.floor(-5 / np.log1p(-levels / 2.5)))


def test_an_action_that_a_switch_sets_off_sees_the_state_after_the_switch():
    def solved(x):
        f = lambda t, y, x: [0.0, y[1] - pb.where(t > x[0], x[1] * t**2, 0.0)]
        note = Event(lambda t, y, x: y[1] - 1, lambda t, y, x: [y[0] + y[1], y[1]])
        return end(f, [0.0, 0], 3.0, x, mass=[1, 0], events=note)[0]

    check_against(solved, lambda x: x[1] * x[0] ** 2, [1.2, 2.0])


def test_a_solve_that_a_switch_stops_ends_in_the_state_after_the_switch():
    def solved(x):
        f = lambda t, y, x: [1.0, y[1] - pb.where(y[0] > x[0], x[1] * t**2, 0.0)]
        high = Event(lambda t, y, x: y[1] - 1)
        return solve(f, [0.0, 0], [0, 3], x, mass=[1, 0], events=high).y_end[1]

    check_against(solved, lambda x: x[1] * x[0] ** 2, [1.2, 2.0])


@pytest.mark.parametrize("stops", [False, True])
def test_an_event_sees_a_consistent_state_after_another_on_its_threshold(stops):
    def solved(x):
        f = lambda t, y, x: [*squared(t, y, 2.0), 0.0]
        is_low = lambda t, y, x: y[1] - x[0]
        refill = Event(is_low, lambda t, y, x: [x[1] * t, y[1], y[2]], -1)
        note = Event(is_low, None if stops else lambda t, y, x: [y[0], y[1], y[1]], -1)
        return end(f, [4.0, 2, 0], 1.0, x, mass=[1, 0, 1], events=[refill, note])[2 - stops]

    check_against(solved, lambda x: pb.sqrt(x[1] * pb.log(2 / x[0])), [1.0, 9.0])


@pytest.mark.parametrize("order", [1, -1], ids=["bounce first", "count first"])
def test_an_event_is_not_lost_when_another_turns_the_state_back(order):
    def bounces(height):
        f = lambda t, y, _: [y[1], -2.0, 0.0, pb.sinh(y[3]) - y[0]]
        floor = lambda t, y, _: y[3]
        bounce = Event(floor, lambda t, y, _: [y[0], -y[1], y[2], y[3]], -1)
        count = Event(floor, lambda t, y, _: [y[0], y[1], y[2] + 1, y[3]], -1)
        events = [bounce, count][::order]
        return end(f, [height, 0, 0, 0], 10.0, mass=[1, 1, 1, 0], events=events)[2]

    heights = np.linspace(0.5, 3, 40)
    close(pb.vmap(bounces)(heights), np.floor(5 / np.sqrt(heights) + 0.5))


def test_switches_of_two_constraints_at_one_time_each_have_their_derivative():
    f = lambda t, y, x: [y[1] + 3 * y[2], y[1] - (t > x[0]), y[2] - (t > x[1])]
    solved = lambda x: end(f, [0.0, 0, 0], 3.0, x, mass=[1, 0, 0])[0]
    check_against(solved, lambda x: 12 - x[0] - 3 * x[1], [1.0, 1.0], second=False)


def test_a_small_late_jump_of_an_algebraic_state_fires_an_event():
    f = lambda t, y, _: [-y[0], y[1] - y[0] - pb.where(t > 12, 2e-5, 0.0)]
    high = Event(lambda t, y, _: y[1] - 2e-5, direction=1)
    close(solve(f, [1.0, 1], [0, 20], mass=[1, 0], events=high).t_end, 12)


def test_the_second_result_of_f_sees_consistent_states():
    f = lambda t, y, k: (squared(t, y, k), 3 * y[1])
    close(solve(f, [4.0, 1], [0, 1], 2.0, mass=[1, 0], has_aux=True).aux, [6, 6 / np.e])


@pytest.mark.parametrize("mass", [[1, 0], [[1, 0], [2, 0]]], ids=["vector", "matrix"])
def test_a_dae_in_float32(mass):
    def f(t, y, k):
        slope, constraint = squared(t, y, k)
        return [slope, constraint + (2 * slope if np.ndim(mass) == 2 else 0)]

    last = lambda k: end(f, np.float32([4, 1]), 1.0, k, mass=mass)[1]
    value, slope = pb.value_and_grad(last)(np.float32(2))
    assert value.dtype == slope.dtype == np.float32
    close([value, slope], [2 / np.e, -1 / np.e], rtol=2e-3)


def test_members_of_a_dae_have_the_bits_that_they_have_alone():
    def last(x):
        f = lambda t, y, x: [-y[1], y[1] ** 3 + y[1] - pb.where(t > x, 2 * y[0], y[0])]
        return end(f, [4.0, x], 3.0, x, mass=[1, 0])[1]

    xs, both = np.linspace(0.1, 4, 9), pb.value_and_grad(last)
    assert_array_equal(np.transpose(pb.vmap(both)(xs)), [both(x) for x in xs])


def test_finite_elements_with_constraints_at_the_ends():
    size, h = 2001, 1 / 2000
    inner = np.r_[0, np.ones(size - 2), 0]
    band = scipy.sparse.diags([1.0, 4, 1], [-1, 0, 1], (size, size))
    mass = scipy.sparse.diags(inner) @ band * h / 6
    f = lambda t, u, k: pb.concat([u[:1], k * (u[2:] - 2 * u[1:-1] + u[:-2]) / h, u[-1:]])
    shape = np.sin(np.pi * h * np.arange(size))
    rate = 12 * np.sin(np.pi * h / 2) ** 2 / (2 + np.cos(np.pi * h)) / h**2
    middle = lambda k: end(f, shape, 1.0, k, mass=mass, max_steps=200)[1000]
    close(pb.value_and_grad(middle)(0.1), np.exp(-0.1 * rate) * np.array([1, -rate]))


def pendulum(t, y, _):
    x, z, u, w, tension = y
    return [u, w, -tension * x, -tension * z - 1, x * x + z * z - 1]


@pytest.mark.parametrize(
    ("f", "y0", "mass", "unknown"),
    [
        (pendulum, [1.0, 0, 0, 0, 0], [1, 1, 1, 1, 0], 4),
        (lambda t, y, _: [y[1], y[0] - pb.sin(t)], [0.0, 1], [1, 0], 1),
        (lambda t, y, _: [y[1], y[0] - pb.sin(t)], [0.0, 1], [[1, 0], [0, 0]], 1),
        (lambda t, y, _: [y[1] + y[0], y[1] - pb.sin(t)], [1.0, 0], [[0, 1], [0, 0]], 0),
    ],
    ids=["pendulum", "vector", "matrix", "nilpotent"],
)
def test_an_index_above_one_is_refused_and_the_unknown_named(f, y0, mass, unknown):
    with pytest.raises(SolveError, match=f"state {unknown} .* index"):
        solve(f, y0, [0, 1], mass=mass)
    assert solve(f, y0, [0, 1], mass=mass, on_failure="status").status == Status.HIGH_INDEX


def test_a_singular_block_past_the_limit_is_refused_by_name():
    links = np.diff(np.eye(513), axis=0)
    with pytest.raises(SolveError, match="over 512 rows"):
        solve(lambda t, y, _: 1 - y, np.zeros(513), [0, 1], mass=links.T @ links)


def test_constraints_that_say_the_same_are_refused():
    f = lambda t, y, _: [-y[0], y[1] + y[2] - y[0], 2 * (y[1] + y[2] - y[0])]
    with pytest.raises(SolveError, match="state [12] .* index"):
        solve(f, [1.0, 0.5, 0.5], [0, 1], mass=[1, 0, 0])


def test_a_constraint_that_cannot_be_met_is_refused_and_the_unknown_named():
    f = lambda t, y, _: [-y[0], y[1] - y[0], y[2] ** 2 + y[0]]
    with pytest.raises(SolveError, match="inconsistent at t = 0: no value of state 2"):
        solve(f, [1.0, 0, 0.7], [0, 1], mass=[1, 0, 0])


def test_a_dose_after_which_a_constraint_cannot_be_met():
    drain = Event.at(0.5, lambda t, y, k, i: [-1.0, y[1]])
    with pytest.raises(SolveError, match="inconsistent at t = 0.5: no value of state 1"):
        solve(squared, [4.0, 2], [0, 1], 2.0, mass=[1, 0], events=drain)


def test_a_solve_ends_where_its_constraint_folds():
    with pytest.raises(SolveError, match="index"):
        solve(lambda t, y, _: [-1.0, y[1] ** 2 - y[0]], [1.0, 1], [0, 2], mass=[1, 0])


def test_an_inconsistent_member_leaves_the_others_alone():
    run = lambda a: solve(squared, [a, 0.7], [0, 1], 2.0, mass=[1, 0], on_failure="status")
    solutions = pb.vmap(run)(np.array([4.0, -1, 9]))
    assert_array_equal(solutions.status, [Status.OK, Status.INCONSISTENT, Status.OK])
    close(solutions.y_end[:, 1], np.array([2, np.nan, 3]) / np.e)


@pytest.mark.parametrize("mass", [[1, 0], [[1, 1], [1, 1]]], ids=["vector", "matrix"])
def test_an_explicit_method_refuses_a_dae(mass):
    with pytest.raises(ValueError, match="singular.*rodas5p"):
        solve(squared, [4.0, 2], [0, 1], 2.0, mass=mass, method="dopri5")


@pytest.mark.parametrize("mass", [2.0, [1, 1, 0], np.ones((2, 3)), np.ones((2, 2, 2))])
def test_a_mass_of_the_wrong_shape(mass):
    with pytest.raises(pb.ShapeError, match="`mass` must be a vector or a square matrix"):
        solve(squared, [4.0, 2], [0, 1], 2.0, mass=mass)


@pytest.mark.parametrize("entry", [np.nan, np.inf])
def test_a_mass_that_is_not_finite(entry):
    with pytest.raises(ValueError, match="`mass` must be finite"):
        solve(squared, [4.0, 2], [0, 1], 2.0, mass=[1, entry])
