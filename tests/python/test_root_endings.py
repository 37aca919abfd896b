"""When a search ends: in any units, beside poles, in noise, and where `f` fails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

EPSILON = np.finfo(float).eps


def solve(f, x0, **options):
    return pb.root(lambda x, _: f(x), x0, **options)


def saturating(u):
    """Its root is 2. From 4, Newton goes to and fro between -8 and 12, where the slopes agree."""
    return 0.1 * (u - 2) + pb.tanh(5 * (u - 2))


def flow(f, y0, end=1.0, **options):
    return pb.ode.solve(lambda t, y, _: f(y), y0, [0.0, end], **options).y_end


@pytest.mark.parametrize("unit", [1e-100, 1e-15, 1e30, np.float32(1e-7), np.float32(1e12)])
@pytest.mark.parametrize("ends", [None, (-20, 50), (-np.inf, np.inf)])
def test_the_unit_of_an_unknown_does_not_matter(unit, ends):
    bracket = ends and (ends[0] * unit, ends[1] * unit)
    root = solve(lambda x: saturating(x / unit), 4 * unit, bracket=bracket)
    assert_allclose(root / unit, 2, rtol=4 * np.finfo(root.dtype).eps)


@pytest.mark.parametrize(("unit", "weight"), [(1e-12, 1e12), (1e12, 1e-12)])
def test_a_second_derivative_at_the_edge_of_float32(unit, weight):
    unit, weight = np.float32(unit), np.float32(weight)
    root = lambda a: solve(lambda x: weight * (pb.exp(x / unit) - a), unit)
    assert_allclose(pb.hessian(root)(np.float32(2)) / unit, -0.25, rtol=1e-5)


def test_a_small_unknown_beside_a_large_one():
    f = lambda x: [x[0] - 1e5, saturating(x[1] / 1e-9)]
    assert_allclose(solve(f, [1e5, 4e-9]), [1e5, 2e-9], rtol=1e-15)


@pytest.mark.parametrize("origin", [1e6, -1e9, 1e12])
@pytest.mark.parametrize("bracketed", [False, True])
def test_the_origin_does_not_matter(origin, bracketed):
    options = {"bracket": (origin - 9, origin + 20)} if bracketed else {}
    rounding = EPSILON * abs(origin)
    root = solve(lambda x: saturating(x - origin), origin + 4, **options)
    assert_allclose(root - origin, 2, atol=rounding)
    logarithm = lambda a: solve(lambda x: pb.exp(x - origin) - a, origin + 3, **options) - origin
    assert_allclose(pb.value_and_grad(logarithm)(2.0), [np.log(2), 0.5], rtol=0, atol=rounding)
    with pytest.raises(pb.RootError):
        solve(lambda x: x - origin + pb.where(x > origin, 9, -9), origin + 3, **options)


def test_a_pivot_is_not_chosen_for_the_unit_of_its_equation():
    """At a right angle the first slope is rounding error, but the largest of its column."""

    def polar(across):
        f = lambda x: [1e24 * (x[0] * pb.cos(x[1]) - across), x[0] * pb.sin(x[1]) - 2]
        return solve(f, [1.5, 1.0])

    assert_allclose(pb.jacfwd(polar)(0.0), [0, -0.5], atol=1e-15)
    assert_allclose(pb.jacrev(polar)(0.0), [0, -0.5], atol=1e-15)


@pytest.mark.parametrize("bracket", [None, (0, 99)])
@pytest.mark.parametrize("tolerance", [{"rtol": 0.01}, {"atol": 0.01}])
def test_a_given_tolerance_ends_the_search_sooner(tolerance, bracket):
    options = {"bracket": bracket, "max_steps": 6}
    assert_allclose(solve(lambda x: x * x - 2, 9.0, **options, **tolerance), 2**0.5, atol=0.01)
    with pytest.raises(pb.RootError, match="in 6 steps"):
        solve(lambda x: x * x - 2, 9.0, **options)


def test_a_pole_is_not_taken_for_a_root():
    pole = np.pi / 2
    assert_allclose(np.tan(float(solve(lambda x: pb.tan(x) - 1, pole))), 1)
    assert_allclose(solve(lambda x: pb.tan(x) - 1, pole, bracket=(-pole, pole)), np.pi / 4)
    boxed = solve(lambda x: [pb.tan(x[0]) - 30, x[1] - 1], [0.0, 0.0], bracket=(-pole, pole))
    assert_allclose(boxed, [np.arctan(30), 1])


@pytest.mark.parametrize("wrap", [lambda f: f, pb.checkpoint])
@pytest.mark.parametrize("unit", [1e-20, 1.0, 1e20])
def test_a_start_that_is_within_the_noise_of_a_root_at_zero(wrap, unit):
    assert abs(solve(wrap(lambda x: pb.exp(x / unit) - 1 - 1e-20), 0.0)) < 4 * EPSILON * unit


@pytest.mark.parametrize("bracket", [None, (-1, 2)])
def test_noise_in_outside_code_is_put_up_with(bracket):
    rng = np.random.default_rng(0)
    f = pb.custom_jvp(lambda x: pb.callback(lambda x: x**3 - 0.125 + 1e-9 * rng.normal(), x, x))
    f.defjvp(lambda x, x_dot: (f(x[0]), 3 * x[0] ** 2 * x_dot[0]))
    assert_allclose(solve(f, 1.0, bracket=bracket), 0.5, atol=1e-8)


def test_a_search_goes_on_while_it_gains_digits():
    """The worst that rounding could do to this float32 grid is far more than it does."""

    def bratu(u):
        padded = pb.pad(u, 1)
        return (padded[2:] - 2 * u + padded[:-2]) * 600**2 + pb.exp(u)

    assert_allclose(solve(bratu, np.zeros(599, np.float32))[299], 0.1405392, rtol=1e-5)


def exchange(k):
    return np.array([[-k, 1], [k, -1]])


EVOLUTIONS = {
    "solve": lambda v, k: flow(lambda y: exchange(k) @ y, v),
    "long loop": lambda v, k: pb.fori_loop(0, 2000, lambda _, y: y + exchange(k) @ y / 2000, v),
    "exponential": lambda v, k: pb.linalg.expm(exchange(k)) @ v,
    "implicit step": lambda v, k: pb.linalg.solve(np.eye(2) - exchange(k), v),
}


@pytest.mark.parametrize("wrap", [lambda f: f, pb.checkpoint])
@pytest.mark.parametrize("name", EVOLUTIONS)
def test_an_equation_that_is_all_noise_is_refused(name, wrap):
    for k in (0.7, 1.3, 1.9, 2.4, 3.1):

        def change(v, k=k):
            end = EVOLUTIONS[name](v, k)
            return pb.stack([end[0] - v[0], 1e15 * (end.sum() - v.sum())])

        with pytest.raises(pb.RootError, match="conserved"):
            solve(wrap(change), [1.0, 2.0])


def test_it_steps_back_from_a_solve_that_blows_up():
    """y' = y^2 takes x to x / (1 - x). The first step from 0 goes to the target itself."""
    start = lambda target: solve(lambda x: flow(lambda y: y * y, x) - target, 0.0)
    targets = np.array([0.5, 5, 50])
    found = pb.jit(pb.vmap(pb.value_and_grad(start)))(targets)
    assert_allclose(found, [targets / (1 + targets), (1 + targets) ** -2], rtol=1e-4)


def log_pivot(x):
    """log(x - 1) / 2, which raises for x <= 1."""
    return pb.log(pb.linalg.cholesky(pb.asarray([[x, 1.0], [1.0, 1.0]]))[1, 1] * pb.sqrt(x))


def test_it_steps_back_on_lanes_and_in_a_right_hand_side():
    levels = np.array([-3.0, 2.0, -1.0])
    root = lambda level: solve(lambda x: log_pivot(x) - level, 9.0)
    assert_allclose(pb.vmap(root)(levels), 1 + np.exp(2 * levels))
    assert_allclose(flow(lambda y: root(-3 + 0 * y), 0.0), 1 + np.exp(-6))


def test_it_steps_back_inside_a_bracket():
    hole = lambda x: pb.tanh(9 * (x - 0.5)) * pb.sin(x) / x  # NaN at the midpoint.
    assert_allclose(solve(hole, -2.0, bracket=(-2, 2)), 0.5)
    failing = lambda x: pb.tanh(9 * (x - 0.5)) * pb.exp(log_pivot(1 + x * x))
    assert_allclose(solve(failing, -2.0, bracket=(-2, 2)), 0.5)


def test_a_failure_at_the_start_or_on_every_way_is_raised():
    with pytest.raises(pb.linalg.LinAlgError, match="positive definite"):
        solve(log_pivot, 0.5)
    with pytest.raises(pb.RootError, match="did not converge"):
        solve(lambda x: x + 0 * log_pivot(x), 3.0)
