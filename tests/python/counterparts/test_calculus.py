import itertools
import math

import numpy as np
import pytest
from scipy import integrate, interpolate, ndimage, optimize
from scipy.spatial import distance

import pullback as pb
from counterparts.against_library import agrees, ours, run, same_values, theirs

Y = np.random.default_rng(4).normal(size=(7, 3))
X = np.array([0.0, 0.5, 1.25, 2.0, 3.5, 4.0, 5.0])


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_sums_of_samples(count):
    def use(call, y, x):
        rules = integrate.simpson, integrate.trapezoid, integrate.cumulative_trapezoid
        spaced = [call(rule, y.T, dx=x[1]) for rule in rules]
        return spaced, [call(rule, y, x, axis=0) for rule in rules], call(rules[2], x, initial=0)

    agrees(use, Y[:count], X[:count])


@pytest.mark.parametrize("mode", ["reflect", "constant", "nearest", "mirror", "wrap"])
def test_laplace(mode):
    agrees(lambda call, y: call(ndimage.laplace, y, mode=mode, cval=y[0, 0]), Y)


@pytest.mark.parametrize("limits", [(0.2, 3.0), (2.0, -1.0)])
def test_quad(limits):
    def use(call, k, ends):
        f = lambda t, k: call(math.exp, -k * t * t) * abs(t - k)
        points = None if call is ours else [k]
        smooth = call(integrate.fixed_quad, lambda t: np.sin(k * t), *ends)[0]
        return call(integrate.quad, f, *ends, args=k, points=points)[0], smooth

    agrees(use, 0.8, limits, tolerance=1e-9)


def test_quad_estimates_its_error():
    value, error = run(lambda call, b: call(integrate.quad, np.cos, 0, b), 20.0)
    assert abs(value - math.sin(20)) <= error < 1e-7


def test_distances():
    def use(call, y):
        condensed = call(distance.pdist, y, "minkowski", p=3)
        return call(distance.cdist, y, Y[:2] + 1, distance.cosine), call(
            distance.squareform, condensed
        )

    agrees(use, Y, batches=False)


def system(x, k):
    return [x[0] ** 2 + x[1] - k, x[0] - x[1] ** 3]


@pytest.mark.parametrize(
    "use",
    [
        lambda call, k: call(optimize.fsolve, system, [1, 1], k, xtol=1e-13),
        lambda call, k: call(optimize.fsolve, lambda x: x[0] ** 3 - k, 1.0, xtol=1e-13),
        lambda call, k: call(optimize.root, system, [1, 1], (k,), tol=1e-13).x,
        lambda call, k: call(optimize.brentq, lambda x: np.sin(k * x), 2.4, 1.5, xtol=1e-15),
        lambda call, k: call(optimize.bisect, lambda x, k: x * x - k, 0, k, (k,), 1e-15),
        lambda call, k: call(optimize.newton, lambda x, k: x * x - k, -1, args=(k,), tol=1e-14),
        lambda call, k: call(
            optimize.newton, lambda x: x * x - k, np.array([-1.0, 2]), lambda x: 2 * x
        ),
        lambda call, k: call(optimize.root_scalar, lambda x: x**3 - k, bracket=[0, 5]).root,
        lambda call, k: call(optimize.root_scalar, lambda x: x**3 - k, x0=1.0, xtol=1e-14).root,
    ],
)
def test_roots(use):
    agrees(use, 2.9)


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda call, k: call(optimize.brentq, np.exp, 0, k), ValueError, "different signs"),
        (lambda call, k: call(optimize.fsolve, lambda x: x * x + 1, k), pb.RootError, "root"),
        (
            lambda call, k: call(optimize.fsolve, np.sin, k, full_output=1),
            pb.TraceError,
            "full_output",
        ),
        (lambda call, k: call(integrate.quad, np.exp, k, np.inf), pb.ode.SolveError, "converge"),
        (lambda call, k: call(integrate.quad, np.exp, 0, k, weight="cos"), pb.TraceError, "weight"),
    ],
)
def test_errors(use, error, words):
    with pytest.raises(error, match=words):
        run(use, 2.0)


TABLES = {
    "linear": interpolate.interp1d,
    "previous": lambda x, y: interpolate.interp1d(x, y, "previous"),
    "cubic": lambda x, y: interpolate.interp1d(x, y, "cubic"),
    "pchip": lambda x, y: interpolate.PchipInterpolator(x, y, extrapolate=False),
    "bspline": interpolate.make_interp_spline,
    "grid": lambda x, y: interpolate.RegularGridInterpolator([x], y),
}


def solved(call, f, ends=X):
    """From 0.1, across the intervals between `ends`. SciPy takes each by itself."""
    if call is ours:
        return pb.ode.solve(lambda t, y, _: f(t, y), 0.1, ends[[0, -1]], rtol=1e-11).y_end
    y = [0.1]
    for a, b in itertools.pairwise(ends):
        inside = lambda t, y, a=a, b=b: f(np.clip(t, a, np.nextafter(b, a)), y[0])
        y = integrate.solve_ivp(inside, (a, b), y, "DOP853", rtol=1e-13, atol=1e-14).y[:, -1]
    return y[0]


def agrees_in_a_solve(use, p):
    value, slope = pb.jit(pb.value_and_grad(lambda p: use(ours, p)))(p)
    step = 1e-4 * np.linspace(1, 2, np.size(p)).reshape(np.shape(p))
    assert np.isclose(value, use(theirs, p), rtol=1e-8)
    difference = (use(theirs, p + step) - use(theirs, p - step)) / 2
    assert np.isclose(np.sum(slope * step), difference, rtol=1e-5, atol=0)


@pytest.mark.parametrize("name", TABLES)
def test_a_solve_that_ends_on_the_last_knot(name):
    table = TABLES[name](X, Y[:, 0])
    agrees_in_a_solve(lambda call, k: solved(call, lambda t, y: call(table, [t])[0] - k * y), 0.7)


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_the_state(name):
    knots = np.r_[-1e3, X, 1e3] if name == "previous" else X  # SciPy's stages stray at a jump.
    table = TABLES[name](knots, 2 + np.sin(knots))
    use = lambda call, k: solved(call, lambda t, y: k * call(table, [y])[0], np.array([0, 2.0]))
    agrees_in_a_solve(use, 0.7)


@pytest.mark.parametrize(
    "kind", [interpolate.interp1d, interpolate.CubicSpline, interpolate.PchipInterpolator]
)
def test_a_table_that_the_slope_builds_from_parameters(kind):
    agrees_in_a_solve(lambda call, p: solved(call, lambda t, y: call(kind, X, p)(t) - y), Y[:, 0])


def test_a_solve_past_the_last_knot_fails():
    table = interpolate.interp1d(X, Y[:, 0])
    with pytest.raises((ValueError, pb.ode.SolveError), match="above the interpolation range"):
        solved(ours, lambda t, y: ours(table, t), np.array([0, 5.5]))


def test_a_long_table_costs_a_step_for_each_row():
    times = np.linspace(0, 50, 5000)
    table = interpolate.interp1d(times, np.sin(times))
    solution = pb.ode.solve(lambda t, y, _: ours(table, t), 0.0, [0.0, 50.0])
    assert np.isclose(solution.y_end, np.trapezoid(np.sin(times), times), rtol=1e-9)
    assert solution.stats.steps < 5100


def test_complex_roots():
    same_values(lambda call, k: call(optimize.newton, lambda z: z * z + k, 1j, tol=1e-13), 2.0)
    same_values(lambda call, k: call(optimize.newton, lambda z: z * z - k, 1.0, tol=1e-13), 2j)
