"""The derivative in each input meets the tolerance: weak ones, at rest, and through guards."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import pullback as pb
from ode_models import check_every_way, differences, end

both_kinds = pytest.mark.parametrize("method", ["dopri5", "rodas5p"])


def by_scipy(f, y0, t1, args, start=0):
    solution = integrate.solve_ivp(
        f, (start, t1), y0, "DOP853", args=[args], rtol=1e-11, atol=1e-13
    )
    assert solution.success
    return solution.y[:, -1]


CANCELLING = {
    "ratio": (lambda y, a: a * y / (a + 0 * y), 1.7),
    "zero": (lambda y, a: ((y + a * y * y) * 3.3 - 3.3 * y * a * y) / 3.3, 0.0),
}


@both_kinds
@pytest.mark.parametrize("atol", [None, 1e-11])
@pytest.mark.parametrize("name", CANCELLING)
def test_an_input_that_cancels_costs_no_steps(name, atol, method):
    same, idle = CANCELLING[name]

    def decay(p):
        f = lambda t, y, _: -p[1] * same(y, p[0])
        solution = pb.ode.solve(f, 1.0, [0, 3], method=method, rtol=1e-10, atol=atol)
        return solution.y_end, solution.stats.steps

    p = np.array([idle, 1.0])
    slopes, steps = pb.grad(decay, has_aux=True)(p)
    assert_allclose(slopes, [0, -3 * np.exp(-3)], atol=1e-9)
    assert steps < 1.5 * decay(p)[1]


@pytest.mark.parametrize(("start", "amplitude"), [(1e3, 1e-3), (1e5, 0.0)])
def test_a_faint_ripple_on_a_large_decay(start, amplitude):
    f = lambda t, y, p: p[1] * pb.cos(6.5 * t) - p[0] * y
    response = ((np.exp(65j) - np.exp(-1)) / (0.1 + 6.5j)).real
    slopes = [-10 * start / np.e, response]  # The ripple adds under 1e-7 of the first.
    check_every_way(lambda p: end(f, start, 10.0, p), [0.1, amplitude], slope=slopes, rtol=1e-2)


@pytest.mark.parametrize(
    ("dtype", "level", "leak"),
    [(np.float32, 300, 1e-3), (np.float32, 101325, 1e-3), (np.float64, 1, 1e-30)],
)
def test_an_inflow_too_small_to_move_a_state_at_rest(dtype, level, leak):
    f = lambda t, y, leak: leak - 5 * (y - dtype(level))
    assert_allclose(pb.grad(lambda leak: end(f, dtype(level), 30.0, leak))(dtype(leak)), 0.2, 2e-2)


@pytest.mark.parametrize(
    ("power", "method"), [(1.32, "dopri5"), (1.9, "dopri5"), (1.32, "rodas5p")]
)
def test_the_period_of_a_beat_whose_onset_has_unbounded_curvature(power, method):
    def stiffness(age):
        onset = (age / 0.25) ** power
        return 0.06 + 2 * onset / (1 + onset) / (1 + (age / 0.4) ** 22)

    def f(t, pressure, period):
        return pressure * pb.grad(stiffness)(t % period) / stiffness(t % period)

    def exact(period):
        # Pressure follows stiffness, through five whole beats and a part of the sixth.
        return 6 * stiffness(period) ** 5 * stiffness(4.2 - 5 * period) / 0.06**6

    slope = pb.grad(lambda period: end(f, 6.0, 4.2, period, method=method))(0.8)
    assert_allclose(slope, pb.grad(exact)(0.8), 1e-3)


def test_a_neuron_whose_rates_guard_their_removable_singularities():
    def hodgkin_huxley(xp):
        ramp = lambda x: xp.where(abs(x) < 1e-9, 1 + x / 2, x / (1 - xp.exp(-x)))
        gate = lambda x, opening, closing: opening * (1 - x) - closing * x

        def f(t, y, current):
            v, m, h, n = y
            sodium, potassium = 120 * m**3 * h * (50 - v), 36 * n**4 * (-77 - v)
            return [
                current[0] + sodium + potassium + 0.3 * (-54.4 - v),
                gate(m, ramp((v + 40) / 10), 4 * xp.exp((-65 - v) / 18)),
                gate(h, 0.07 * xp.exp((-65 - v) / 20), 1 / (1 + xp.exp((-35 - v) / 10))),
                gate(n, ramp((v + 55) / 10) / 10, xp.exp((-65 - v) / 80) / 8),
            ]

        return f

    y0, current = [-65, 0.05, 0.6, 0.32], np.array([10.0])
    expected = differences(lambda i: by_scipy(hodgkin_huxley(np), y0, 40, i)[0], current, 1e-4)
    assert_allclose(
        pb.grad(lambda i: end(hodgkin_huxley(pb), y0, 40.0, i)[0])(current), expected, 1e-4
    )


def bound(p, t1, **options):
    """How much is bound, where p has the rates of binding and release, and the total."""
    f = lambda t, y, k: [k[1] * y[1] - k[0] * y[0], k[0] * y[0] - k[1] * y[1]]
    return end(f, [p[2], 0.0], t1, 1e9 * p, method="rodas5p", **options)[1]


EXCHANGE = np.array([1.0, 3.0, 2.0])
BOUND_SLOPES = [3 / 8, -1 / 8, 1 / 4]  # Of p[2] p[0] / (p[0] + p[1]).


@pytest.mark.parametrize("t1", [1e-6, 1.0])
def test_a_fast_exchange_at_equilibrium(t1):
    check_every_way(lambda p: bound(p, t1), EXCHANGE, 0.5, BOUND_SLOPES, 1e-3)


@pytest.mark.parametrize("adjoint", ["discrete", "forward"])
def test_a_gradient_that_rounding_takes_from_a_long_exchange_is_refused(adjoint):
    ages_later = lambda p, **options: bound(p, 1e7, adjoint=adjoint, **options)
    check_every_way(ages_later, EXCHANGE, 0.5, rtol=1e-3)
    for gradient in pb.grad(ages_later), pb.jit(pb.grad(ages_later)):
        with pytest.raises(pb.ode.SolveError, match="lost to rounding.*pb.jacfwd"):
            gradient(EXCHANGE)
    assert np.isnan(pb.grad(lambda p: ages_later(p, on_failure="status"))(EXCHANGE)).all()


def test_forward_mode_keeps_the_gradient_of_that_exchange():
    slopes = pb.jacfwd(lambda p: bound(p, 1e7))
    assert_allclose(slopes(EXCHANGE), BOUND_SLOPES, 1e-3)
    assert_allclose(pb.jit(slopes)(EXCHANGE), BOUND_SLOPES, 1e-3)


def test_robertsons_reactions_keep_their_gradient_to_the_end():
    def f(t, y, k):
        slow, back, fast = k[0] * y[0], k[2] * y[1] * y[2], k[1] * y[1] ** 2
        return [back - slow, slow - back - fast, fast]

    # Late on, y[1] = k[0] y[0] / k[2] and y[0]' = -k[1] y[1]^2, so y[0] = (k[2] / k[0])^2 / k[1] t.
    rates = np.array([0.04, 3e7, 1e4])
    left = lambda scales: end(f, [1.0, 0.0, 0.0], 1e11, scales * rates, method="rodas5p")[0]
    late = (1e4 / 0.04) ** 2 / (3e7 * 1e11)
    check_every_way(left, np.ones(3), late, late * np.array([-2, -1, 2]), 1e-3)


@both_kinds
@pytest.mark.parametrize(
    "power",
    [lambda x, n: pb.where(x > 0, x**n, 0.0), lambda x, n: pb.maximum(x, 0) ** n],
    ids=["where", "maximum"],
)
def test_the_exponent_of_a_base_that_runs_out(power, method):
    f = lambda t, y, n: [-1.0, power(y[0], n)]
    check_every_way(lambda n: end(f, [1.0, 0.0], 2.0, n, method=method)[1], 2.0, 1 / 3, -1 / 9)


@both_kinds
@pytest.mark.parametrize("n", [0.7, 2.0])
def test_the_exponent_of_a_base_that_decays_to_nothing(n, method):
    f = lambda t, y, n: [-y[0], y[0] ** n]
    area = lambda n: end(f, [1.0, 0.0], 200.0, n, method=method)[1]
    assert_allclose(pb.value_and_grad(area)(n), [1 / n, -1 / n**2], 1e-4)


@both_kinds
@pytest.mark.parametrize("n", [0.8, 1.0])
def test_a_hill_coefficient_from_no_concentration(n, method):
    f = lambda t, y, n: [1.0, y[0] ** n / (1 + y[0] ** n)]
    expected, _ = integrate.quad(lambda x: np.log(x) / (x**n + 2 + x**-n), 0, 2)
    slope = pb.grad(lambda n: end(f, [0.0, 0.0], 2.0, n, method=method)[1])(n)
    assert_allclose(slope, expected, 1e-4)


@both_kinds
def test_the_shape_of_a_weibull_survival_curve(method):
    f = lambda t, alive, shape: -shape * t ** (shape - 1) * alive
    survivors = lambda shape: end(f, 1.0, 2.0, shape, method=method)
    check_every_way(survivors, 2.0, *pb.value_and_grad(lambda shape: pb.exp(-(2.0**shape)))(2.0))


def singular_at_zero(xp):
    """Models in which some part of f has an infinite slope where the state starts or ends up."""
    late = lambda t: xp.where(t > 0.5, 1.0, 0.0)
    return {
        "hill": lambda t, y, p: [p[0] - 0.1 * y[0], y[0] ** p[1] / (p[2] ** p[1] + y[0] ** p[1])],
        "inverted hill": lambda t, y, p: [
            p[0] * late(t) - p[2] * y[0],
            1 / (1 + (p[2] / y[0]) ** p[1]),
        ],
        "late power": lambda t, y, p: [p[0] * late(t) - p[2] * y[0] ** 2, (y[0] / p[2]) ** p[1]],
        "weir": lambda t, y, p: [p[0] - p[1] * y[0] * xp.sqrt(y[0]), p[2] * y[0]],
        "drag": lambda t, y, p: xp.stack([p[2], p[0]]) - p[1] * y * xp.sqrt(y[0] ** 2 + y[1] ** 2),
        "tank": lambda t, y, p: [-3 * p[0] * xp.sqrt(xp.maximum(y[0], 0)), p[1] * p[2] * y[0]],
        "root of a cube": lambda t, y, p: [p[0], p[1] * xp.sqrt(p[2] * y[0] * y[0] * y[0])],
        "network": lambda t, y, p: p[0] - p[2] * (p[1] * np.eye(2) @ y) ** 1.5,
    }


@both_kinds
@pytest.mark.parametrize("name", singular_at_zero(np))
def test_an_infinite_slope_in_f_at_zero(name, method):
    y0, p = [float(name == "tank"), 0.0], np.array([1.0, 0.8, 1.2])
    # Two of them rest until the switch, which SciPy cannot step over.
    start = np.nextafter(0.5, 1) if name in ("inverted hill", "late power") else 0
    reference = lambda p: by_scipy(singular_at_zero(np)[name], y0, 1, p, start).sum()
    with np.errstate(all="ignore"):
        expected = differences(reference, p, 1e-3)
    total = lambda p: end(singular_at_zero(pb)[name], y0, 1.0, p, method=method).sum()
    assert_allclose(pb.grad(total)(p), expected, 1e-3)
    assert_allclose(pb.jacfwd(total)(p), expected, 1e-3)


@pytest.mark.parametrize("method", ["dopri5", "tsit5", "rodas5p"])
def test_the_area_under_a_decay_that_is_clamped_at_zero(method):
    f = lambda t, y, _: [-y[0], pb.maximum(y[0], 0)]
    assert_allclose(end(f, [1.0, 0.0], 200.0, method=method)[1], 1, 1e-5)


def test_a_clamp_on_a_decay_takes_few_steps():
    f = lambda t, y, k: [-k * y[0], pb.maximum(y[0], 0) ** 2]
    solution = pb.ode.solve(f, [1.0, 0.0], [0, 200], 1.1, method="dop853")
    assert_allclose(solution.y_end[1], 1 / (2 * 1.1), 1e-5)
    assert solution.stats.steps < 1000


def test_shooting_recovers_from_a_start_that_blows_up():
    # From x the end is x / (1 - x), and Newton's first try from 0 is 5.
    overshoot = lambda x, target: end(lambda t, y, _: y * y, x, 1.0) - 5
    assert_allclose(pb.root(overshoot, 0.0), 5 / 6, 1e-5)
