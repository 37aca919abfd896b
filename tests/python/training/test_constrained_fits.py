"""`minimize` with constraints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, stats

import pullback as pb
from pullback.optim import FitWarning, minimize
from training.hock_schittkowski import OTHER_MINIMA, PROBLEMS, in_other_units

Z = stats.norm.ppf(0.975)


def distance_from(*point):
    return lambda x: pb.sum((x - np.array(point)) ** 2) / 2


def square(x):
    return x @ x


@pytest.mark.parametrize("number", PROBLEMS)
def test_hock_and_schittkowski_in_any_units(number):
    f, start, bounds, constraints, unit = in_other_units(
        PROBLEMS[number], np.random.default_rng(number)
    )
    fit = minimize(f, start, bounds=bounds, constraints=constraints)
    assert fit.ok
    minima = np.array([PROBLEMS[number][-1], *OTHER_MINIMA.get(number, [])])
    assert np.isclose(fit.value / unit, minima, rtol=1e-8, atol=1e-14).any()


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_programs(seed):
    """Linear or quadratic, built around a point at which more rows meet than it has elements."""
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 9)
    best, rows = rng.standard_normal(count), rng.standard_normal((3 * count, count))
    rows[1], rows[3] = 3 * rows[0], rows[0] + rows[2]
    slack = rng.exponential(size=len(rows)) * (
        np.arange(len(rows)) >= rng.integers(4, 2 * count + 1)
    )
    multipliers = rng.exponential(size=len(rows)) * (slack == 0) * (rng.random(len(rows)) < 0.7)
    root = rng.standard_normal((count, count)) * (seed % 2)
    lower = rows @ best - slack
    upper = np.where(np.arange(len(rows)) < rng.choice([0, 4]), lower, np.inf)
    fit = minimize(
        lambda x: (multipliers + (upper == lower)) @ rows @ (x - best) + square(root @ (x - best)),
        3 * rng.standard_normal(count),
        constraints=[(lambda x: rows @ x, lower, upper)],
    )
    assert fit.ok and abs(fit.value) < 1e-11
    assert np.all(rows @ fit.params >= lower - 1e-11)


def test_trees_arguments_and_the_active_rows():
    fit = minimize(
        lambda p, data: pb.sum((p["x"] - data) ** 2) + (p["y"] - 1) ** 2,
        {"x": np.zeros((2, 2)), "y": 0.0},
        args=(np.arange(4.0).reshape(2, 2),),
        constraints=[(lambda p, data: p["y"], -5, 5), (lambda p, data: p["x"], None, [None, 2])],
    )
    assert fit.message == "Converged. Active: constraints[1][1, 1]."
    assert_allclose(fit.params["x"], [[0, 1], [2, 2]], atol=1e-14)
    assert_allclose(fit.stderr["x"], np.sqrt([[0.5, 0.5], [0.5, 0]]))


@pytest.mark.parametrize("limits", [(1, 1), (None, 1)])
@pytest.mark.parametrize("copies", [1, 3])
def test_the_covariance_has_the_curvature_of_the_constraint(limits, copies):
    """On the unit sphere, |x - c|^2 / 2 curves by |c|."""
    centre = np.array([3.0, 4, 12])
    fit = minimize(distance_from(*centre), np.zeros(3), constraints=[(square, *limits)] * copies)
    tangents = linalg.null_space(centre[None])
    assert fit.ok and f"constraints[{copies - 1}]" in fit.message
    assert_allclose(fit.params, centre / 13, rtol=1e-12)
    assert_allclose(fit.covariance, tangents @ tangents.T / 13, rtol=1e-8)
    assert fit.derived(square)[1] < 1e-12


def test_profiles_on_a_circle():
    fit = minimize(distance_from(30, 0), np.ones(2), constraints=[(square, 1, 1)])
    cosine = 1 - Z**2 / 60
    assert_allclose(fit.profile(1), np.sqrt(1 - cosine**2) * np.array([-1, 1]), rtol=1e-6)
    assert_allclose(fit.profile(0), [cosine, 1], rtol=1e-6)


def test_a_profile_leaves_an_active_limit_and_ends_at_another():
    fit = minimize(distance_from(3), np.zeros(1), constraints=[(lambda x: x**3, None, 8)])
    assert_allclose(fit.profile(0), [3 - np.sqrt(1 + Z**2), 2], rtol=1e-7)
    fit = minimize(distance_from(1, 1), np.zeros(2), constraints=[(lambda x: x[0] ** 3, None, 8)])
    assert fit.message == "Converged."
    assert_allclose(fit.profile(0), [1 - Z, 2], rtol=1e-7)


@pytest.mark.parametrize("start", [[0, 0, 1], [0, 1, 0], [0, 0, 0]])
def test_maxima_and_saddles_on_the_surface_are_left(start):
    fit = minimize(lambda x: np.arange(1, 4) @ x**2, np.array(start), constraints=[(square, 1, 1)])
    assert fit.ok
    assert_allclose(np.abs(fit.params), [1, 0, 0], atol=1e-9)


def test_a_limit_with_no_multiplier_holds_nothing():
    fit = minimize(
        lambda x: x[0] ** 2 - x[1] ** 2,
        np.zeros(2),
        constraints=[(pb.sum, 0, 1), (lambda x: x[0], 0, 0)],
    )
    assert fit.ok
    assert_allclose(fit.params, [0, 1], atol=1e-12)


def test_a_level_face_is_undetermined():
    fit = minimize(
        pb.sum,
        np.array([3.0, 2]),
        bounds=(0, None),
        constraints=[(lambda x: 0.3 * pb.sum(x), 0.3, None)],
    )
    assert fit.ok and np.isinf(fit.stderr).all()
    assert_allclose(fit.derived(pb.sum), [1, 0], atol=1e-12)


def test_a_far_origin():
    origin = np.array([1e9, -1e7])
    fit = minimize(
        lambda x: pb.sum(x - origin),
        origin + 3,
        constraints=[(lambda x: square(x - origin), None, 2)],
    )
    assert fit.ok
    assert_allclose(fit.params - origin, -1, atol=1e-5)


@pytest.mark.parametrize(
    ("constraints", "names"),
    [
        (
            [(square, None, 1), (lambda x: x[1], -9, 9), (pb.sum, 3, None)],
            r"\[0\], constraints\[2\] ",
        ),
        ([(pb.sum, 1, 1), (pb.sum, 1.000001, 1.000001)], r"\[0\], constraints\[1\] "),
        ([(lambda x: x, [0, 6], None)], r"\[0\]\[1\] .* is 5, "),
        ([(square, None, -1e-9)], r"\[0\] "),
        ([(lambda x: 2.0, None, 1)], r"\[0\] "),
    ],
)
def test_infeasible_constraints_are_named(constraints, names):
    with pytest.warns(FitWarning, match=f"infeasible.*meets constraints{names}"):
        fit = minimize(distance_from(1, 2), np.ones(2), bounds=(-5, 5), constraints=constraints)
    assert not fit.ok and np.isinf(fit.stderr).all()


def test_a_kinked_constraint_is_not_ok():
    with pytest.warns(FitWarning, match="a constraint for each case"):
        minimize(distance_from(3, 0.5), np.ones(2), constraints=[(lambda x: pb.sum(abs(x)), 0, 1)])


def test_constraints_alone_are_met():
    fit = minimize(lambda x: 0.0, np.ones(2), constraints=[(square, 1, 1)])
    assert fit.ok
    assert_allclose(square(fit.params), 1)


def test_no_minimum_is_not_ok():
    for f in (lambda x: -x[0], lambda x: 1 + x[1]):
        with pytest.warns(FitWarning):
            assert not minimize(
                f, np.ones(2), bounds=(0, None), constraints=[(pb.prod, 1, None)]
            ).ok


@pytest.mark.parametrize("max_steps", [0, 2])
def test_the_steps_are_counted_reported_and_limited(max_steps):
    f, start, _, constraints, _ = PROBLEMS[27]
    seen = []
    with pytest.warns(FitWarning, match=f"after {max_steps} steps"):
        fit = minimize(
            f,
            np.array(start),
            constraints=constraints,
            max_steps=max_steps,
            progress=lambda step, value: seen.append(step),
        )
    assert fit.steps == max_steps and seen == list(range(1, max_steps + 1))


def test_failed_points_are_stepped_back_from():
    """The die with the greatest entropy for a mean of 5.5, with nothing to keep `log` safe."""
    faces = np.arange(1, 7)
    rate = optimize.brentq(lambda k: np.exp(k * faces) @ (faces - 5.5), 0, 5)
    best = np.exp(rate * faces) / np.exp(rate * faces).sum()
    mean = (lambda w: w @ faces, 5.5, 5.5)
    for options in (
        {"constraints": [mean, (pb.sum, 1, 1)]},
        {"constraints": [mean], "bounds": "simplex"},
    ):
        fit = minimize(lambda w: w @ pb.log(w), np.ones(6) / 6, **options)
        assert fit.ok
        assert_allclose(fit.params, best, rtol=1e-8)


def test_a_covariance_of_given_trace_becomes_singular():
    costs = np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 5]])
    fit = minimize(
        lambda c: pb.sum(costs * c), np.eye(3), bounds="covariance", constraints=[(pb.trace, 2, 2)]
    )
    assert fit.ok and fit.at_bound.all()
    assert_allclose(fit.params, np.outer([1, -1, 0], [1, -1, 0]), atol=1e-10)


def test_float32_complex_numbers_and_outside_code():
    fit = minimize(pb.sum, np.float32([1, 0]), constraints=[(square, None, 2)])
    assert fit.ok and fit.params.dtype == np.float32
    assert_allclose(fit.params, -1, rtol=1e-5)
    fit = minimize(lambda z: abs(z - 3 - 4j) ** 2, 1j, constraints=[(abs, 1, 1)])
    assert_allclose(fit.params, 0.6 + 0.8j)

    @pb.custom_vjp
    def outside(x):
        return pb.callback(square, 0.0, x)

    outside.defvjp(
        lambda x: (outside(x), x), lambda x, y: (pb.callback(lambda x, y: 2 * x * y, x, x, y),)
    )
    fit = minimize(pb.sum, np.array([1.0, 0]), constraints=[(outside, None, 2)])
    assert fit.ok
    assert_allclose(fit.params, -1)


def control(count):
    """Bryson and Denham's: turn a mass round with the least effort, within 1 / 9 of its start."""
    times = np.linspace(0, 1, count + 1)

    def path(forces):
        def advance(y, force):
            slope = lambda t, y, force: pb.stack([y[1], force])
            y = pb.ode.solve(slope, y, times[:2], force).y_end
            return y, y

        return pb.scan(advance, np.array([0.0, 1.0]), forces)[1]

    constraints = [
        (lambda u: path(u)[:, 0], None, 1 / 9),
        (lambda u: path(u)[-1], [0, -1], [0, -1]),
    ]
    return minimize(lambda u: pb.mean(u * u) / 2, np.zeros(count), constraints=constraints)


def test_optimal_control_with_a_limit_on_the_path():
    fit = control(60)
    assert fit.ok and "constraints[0][" in fit.message
    assert_allclose(fit.value, 4, rtol=1e-3)


@pytest.mark.parametrize(
    ("constraints", "error", "match"),
    [
        ((square, 0, 1), TypeError, "a list of"),
        ([{"type": "eq", "fun": square}], TypeError, "SciPy's 'eq'"),
        ([(square, 2, 1)], ValueError, r"constraints\[0\] is infeasible"),
        ([(square, np.nan, 1)], ValueError, "nan"),
        ([(square, "low", 1)], TypeError, "limit"),
        ([(lambda x: x, np.zeros(3), None)], pb.ShapeError, "its limit"),
        ([(lambda x: x > 0, 1, 1)], TypeError, "real floating"),
        ([(lambda x: 1j * x, 1, 1)], TypeError, "real floating"),
        ([(lambda x: None, 1, 1)], TypeError, "returned None"),
        ([(square, 0, 9), (lambda x: pb.log(-x[0]), 0, 1)], ValueError, r"\[1\] is not finite"),
    ],
)
def test_bad_constraints_are_refused(constraints, error, match):
    with pytest.raises(error, match=match):
        minimize(square, np.ones(2), constraints=constraints)


def test_a_far_start_does_not_loosen_the_constraints():
    limits = [(pb.sum, 5, 5), (pb.sum, 1.5, 1.5)]
    with pytest.warns(FitWarning, match="infeasible"):
        minimize(distance_from(2, 3.5), np.array([1e16, -1e16]), constraints=limits)


@pytest.mark.parametrize("seed", range(8))
def test_rounding_far_along_a_level_face_is_no_descent(seed):
    slopes, start = np.random.default_rng(seed).normal(size=(2, 3))
    fit = minimize(lambda x: -slopes @ x, start, constraints=[(lambda x: slopes @ x, None, 4.9)])
    assert fit.ok
    assert_allclose(fit.value, -4.9)


def test_a_slight_conflict_shows_in_the_digits():
    with pytest.warns(FitWarning, match="infeasible") as caught:
        minimize(square, np.zeros(2), constraints=[(pb.sum, 1 + 1e-9, None), (pb.sum, None, 1)])
    value, limits = str(caught[0].message).rpartition(" is ")[2].split(", but must be within ")
    assert value not in limits.strip("[].").split(", ")


def test_only_parameters_are_called_undetermined():
    cusp = [(lambda x: (1 - x[0]) ** 3 - x[1], 0, None)]
    f = lambda x: (x[0] - 2) ** 2 + x[1] ** 2
    fit = minimize(f, np.zeros(2), bounds=(0, None), constraints=cusp)
    assert "does not determine params[0]." in fit.message
