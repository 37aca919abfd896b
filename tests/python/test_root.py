"""Roots: hard searches, derivatives, and every way to fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import pullback as pb
from pullback import _core


def solve(f, x0, **options):
    return pb.root(lambda x, _: f(x), x0, **options)


def kepler(mean_anomaly, eccentricity, **options):
    return solve(lambda e: e - eccentricity * pb.sin(e) - mean_anomaly, np.pi, **options)


@pytest.mark.parametrize("bracketed", [False, True])
@pytest.mark.parametrize(
    ("f", "x0", "bracket", "expected"),
    [
        (lambda x: pb.atan(x - 1), 30.0, (-1e3, 50), 1),  # Undamped, it diverges.
        (lambda x: pb.log(x) + 5, 3.0, (0, 9), np.exp(-5)),  # A full step leaves the domain.
        (lambda x: pb.exp(x) - 2, -20.0, (-700, 700), np.log(2)),
        (lambda x: x * x - 1e-30, 1.0, (0, 1), 1e-15),  # For long it looks like a double root.
        (lambda x: 1e-200 * (x * x - 1e20), 1.0, (1e12, 0), 1e10),
        (lambda x: pb.log(x - 1) - 1, 1 + 1e-12, (1, 9), 1 + np.e),  # Short steps, far from it.
        (lambda x: pb.where(x > 1, 1e6, 1) * (x * x - 1), 3.0, (0, 7), 1),
        (lambda x: x * pb.exp(x) - 3, 0, (0, 3), special.lambertw(3).real),
        (lambda x: x - 2, 2.0, (2, 3), 2),
        (lambda x: 3 * x - 1, 5.0, (-np.inf, np.inf), 1 / 3),
        (lambda x: pb.sqrt(x) - 1e4, 1.0, (0, np.inf), 1e8),
    ],
)
def test_scalar_roots_to_rounding(f, x0, bracket, expected, bracketed):
    assert_allclose(solve(f, x0, bracket=bracket if bracketed else None), expected, rtol=2e-15)


@pytest.mark.parametrize("bracket", [None, (-1, 2)])
def test_noise_in_f_does_not_stop_the_search(bracket):
    assert abs(solve(lambda x: pb.exp(x) - 1 - 1e-20, 0.5, bracket=bracket)) < 1e-15
    noisy = lambda x: x**3 - 0.125 + 1e-7 * pb.stop_gradient(pb.sign(x - 0.5 + 1e-9))
    assert_allclose(solve(noisy, 1.0, bracket=bracket), 0.5, rtol=1e-6)
    with pytest.raises(pb.RootError):
        solve(noisy, 1.0, bracket=bracket, rtol=1e-10)


def test_a_bracket_rescues_what_newton_cannot_do():
    assert_allclose(solve(lambda x: x * x - 2, 0.0, bracket=(0, 5)), 2**0.5)
    assert_allclose(solve(lambda x: x**3 - 2 * x + 2, 0.0, bracket=(-3, 3)), -1.769292354238631)
    cusp = lambda x: pb.sign(x - 0.3) * pb.abs(x - 0.3) ** (1 / 3)
    assert_allclose(solve(cusp, 2.0, bracket=(-1, 3)), 0.3)
    assert_allclose(solve(lambda x: pb.tanh(1e4 * (x - 0.7)), 100.0, bracket=(0, 1)), 0.7)


def test_systems_from_their_usual_starts():
    """Rosenbrock's and Powell's badly scaled system (Moré, Garbow and Hillstrom, 1981)."""
    assert_allclose(solve(lambda x: (10 * (x[1] - x[0] ** 2), 1 - x[0]), [-1.2, 1.0]), 1)
    powell = lambda x: [1e4 * x[0] * x[1] - 1, np.exp(-x[0]) + np.exp(-x[1]) - 1.0001]
    assert_allclose(solve(powell, [0.0, 1.0]), optimize.fsolve(powell, [1e-5, 9], xtol=1e-14))


def test_units_do_not_make_a_jacobian_singular():
    rows, columns = np.array([1e15, 1e-15]), np.array([1e-12, 1e12])
    f = lambda x: rows * (np.array([[2.0, 1], [1, 3]]) @ (x / columns) ** 3 - np.array([10, 25]))
    assert_allclose(solve(f, 1.5 * columns), columns * [1, 2])


def test_a_box_keeps_the_search_in_the_domain():
    f = lambda x: [pb.sqrt(x[0]) * x[1] - 0.2, x[1] ** 2 - 4]
    assert_allclose(solve(f, [5.0, -3.0], bracket=([1e-9, 0.5], np.inf)), [0.01, 2])


def test_a_large_system_and_its_gradient():
    """Bratu's problem u'' + k exp(u) = 0, against its closed form at the midpoint."""
    n = 99

    def peak(k):
        def f(u):
            padded = pb.concat([0.0, u, 0.0])
            return (padded[2:] - 2 * u + padded[:-2]) * (n + 1) ** 2 + k * pb.exp(u)

        return solve(f, np.zeros(n))[n // 2]

    def exact(k):
        theta = optimize.brentq(lambda t: t - np.sqrt(2 * k) * np.cosh(t / 4), 0, 4)
        return 2 * np.log(np.cosh(theta / 4))

    slope = (exact(1.0001) - exact(0.9999)) / 0.0002
    assert_allclose(pb.value_and_grad(peak)(1.0), [exact(1), slope], rtol=1e-4)


def test_trees_of_unknowns_and_arguments():
    def f(x, p):
        return {"b": x["b"] ** 2 - p["c"], "a": x["a"] - x["b"] * p["w"]}

    find = lambda p: pb.root(f, {"a": np.zeros((2, 1)), "b": 1}, p, bracket=({"a": -9, "b": 0}, 9))
    p = {"c": 4.0, "w": np.array([[1.0], [-3.0]])}
    assert_allclose(find(p)["a"], [[2], [-6]])
    gradient = pb.grad(lambda p: pb.sum(find(p)["a"]))(p)
    assert_allclose(gradient["c"], -0.5)
    assert_allclose(gradient["w"], [[2], [2]])


def test_the_fourth_derivative_in_a_captured_value():
    f = lambda a: solve(lambda x: pb.exp(x) - a, a, bracket=(-a, a))
    for order, expected in enumerate([1 / 2, -1 / 4, 2 / 8, -6 / 16]):
        f = (pb.jacfwd if order % 2 else pb.grad)(f)
        assert_allclose(f(2.0), expected)


def test_the_start_has_no_derivative():
    assert pb.grad(lambda x0: solve(lambda x: x * x - 2, x0))(1.0) == 0


def test_roots_nest_and_run_in_loops():
    fourth_root = lambda a: solve(lambda x: x * x - solve(lambda y: y * y - a * x / x, 1.0), 1.0)
    assert_allclose(pb.value_and_grad(fourth_root)(16.0), [2, 1 / 32])

    def implicit_euler(k):
        return pb.fori_loop(0, 500, lambda _, y: solve(lambda z: z - y + k * z / 500, y), 1.0)

    assert "native loop" in pb.explain(implicit_euler, 2.0)
    assert_allclose(pb.value_and_grad(implicit_euler)(2.0), [1.004**-500, -(1.004**-501)])


def test_outside_code_with_a_reverse_rule():
    cube = pb.custom_vjp(lambda x: pb.callback(lambda x: x**3, x, x))
    cube.defvjp(
        lambda x: (cube(x), x), lambda x, g: (pb.callback(lambda x, g: 3 * x * x * g, x, x, g),)
    )
    f = lambda a: solve(lambda x: cube(x) - a, 1.0)
    assert_allclose(pb.vmap(pb.value_and_grad(f))(np.array([8.0, 27])), [[2, 3], [1 / 12, 1 / 27]])


@pytest.mark.parametrize("bracket", [None, (0, 7)])
def test_a_member_does_not_depend_on_its_neighbours(bracket):
    rng = np.random.default_rng(0)
    mean, eccentricity = rng.uniform(0.1, 6, 1030), rng.uniform(0, 0.99, 1030)
    orbits = pb.jit(pb.vmap(lambda *p: kepler(*p, bracket=bracket)), shapes=[("n",), ("n",)])
    anomaly = np.asarray(orbits(mean, eccentricity))
    assert_allclose(anomaly - eccentricity * np.sin(anomaly), mean, rtol=1e-14)
    assert_array_equal(orbits(mean[::-1], eccentricity[::-1]), anomaly[::-1])
    assert_array_equal(orbits(mean[5:6], eccentricity[5:6]), anomaly[5:6])


def test_other_numbers_compile_nothing():
    kepler(1.1, 0.3)
    before = _core.kernels_compiled()
    kepler(2.7, 0.6)
    assert _core.kernels_compiled() == before


def test_an_idle_member_raises_nothing_and_adds_nothing():
    f = lambda a, k: pb.cond(a > 0, lambda: solve(lambda x: x * x - k * a, 1.0), lambda: a)
    total = lambda k: pb.sum(pb.vmap(f, in_axes=(0, None))(np.array([4.0, -1.0]), k))
    assert_allclose(pb.value_and_grad(total)(1.0), [1, 1])


@pytest.mark.parametrize(
    ("f", "x0", "options", "complaint"),
    [
        (lambda x: pb.exp(x) + x * x, 1.0, {}, "did not converge"),
        (lambda x: x**3 - 1000, 1.0, {"max_steps": 3}, "in 3 steps"),
        (lambda x: x**3 - 2, 9.0, {"max_steps": 3, "bracket": (0, 99)}, "in 3 steps"),
        (lambda x: pb.log(x), -1.0, {}, "NaN or infinite at `x0`"),
        (lambda x: pb.log(x), 2.0, {"bracket": (-1, 3)}, "NaN in the bracket"),
        (lambda x: x * x - 2, 0.0, {}, "singular"),
        (lambda x: x * x, 1.0, {}, "singular"),
        (lambda x: x * x - 2 * x + 1, 3.3, {}, "singular"),
        (lambda x: (x - 0.7) ** 3, 3.0, {"bracket": (0, 5)}, "singular"),
        (lambda x: [x[0] + x[1] - 1, 0.1 * x[0] + 0.1 * x[1] - 0.1], [0.5, 0.5], {}, "conserved"),
        (lambda x: x * x + 1, 1.0, {"bracket": (-1, 2)}, "same sign"),
        (lambda x: 1 / (x - 0.3), 1.0, {"bracket": (-1, 2)}, "at 0.3 by a jump or a pole"),
        (lambda x: x + pb.where(x > 0.3, 1, -1), 1.0, {"bracket": (-1, 2)}, "jump"),
    ],
)
def test_a_failure_names_its_cause(f, x0, options, complaint):
    with pytest.raises(pb.RootError, match=rf"{complaint}.*test_root\.py"):
        solve(f, x0, **options)


def test_a_failure_names_the_member():
    with pytest.raises(pb.RootError, match="member 11"):
        pb.vmap(lambda a: solve(lambda x: pb.exp(x) - a, 0.0))(np.r_[np.ones(11), -1, 2])


def test_an_error_in_f_is_raised():
    table = np.arange(3.0)
    with pytest.raises(IndexError, match="7"):
        solve(lambda x: x - 1 + pb.take(table, pb.astype(x, pb.int64)), 7.0)


@pytest.mark.parametrize(
    ("f", "options", "error", "complaint"),
    [
        (lambda x: [x, x], {}, pb.ShapeError, "gives 2 for 1"),
        (lambda x: x == 1, {}, TypeError, "must return floats"),
        (lambda x: x if x > 0 else -x, {}, pb.TraceError, "pb.where"),
        (pb.sin, {"bracket": 1.0}, ValueError, "pair"),
        (pb.sin, {"bracket": (np.zeros(2), 1)}, pb.ShapeError, "bracket"),
        (pb.sin, {"rtol": -1}, ValueError, "rtol"),
        (pb.sin, {"max_steps": 0}, ValueError, "max_steps"),
    ],
)
def test_bad_arguments(f, options, error, complaint):
    with pytest.raises(error, match=complaint):
        solve(f, 1.0, **options)
