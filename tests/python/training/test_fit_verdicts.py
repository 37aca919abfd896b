"""A fit is `ok` only at a minimum, warns otherwise, and keeps its progress through bad points."""

import inspect

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose

import pullback as pb
from pullback.optim import FitWarning, least_squares, minimize

pytestmark = pytest.mark.filterwarnings("error")

T = np.linspace(0, 4, 30)
RNG = np.random.default_rng(0)
DESIGN, NOISE, CLASSES = RNG.normal(size=(30, 4)), RNG.normal(size=30), RNG.integers(0, 3, 30)
SAMPLE = np.append(NOISE, 5.0)


def by_minimize(residuals, start, **options):
    return minimize(lambda p: pb.sum(residuals(p) ** 2) / 2, start, **options)


both = pytest.mark.parametrize("fitter", [least_squares, by_minimize])


@both
def test_the_warning_has_the_message_and_the_callers_line(fitter):
    with pytest.warns(FitWarning, match="Not converged after 1 steps") as caught:
        fit = fitter(lambda x: pb.exp(x) - 9, 0.0, max_steps=1)
    lines = inspect.getsourcelines(inspect.getmodule(by_minimize))[0]
    assert not fit.ok and len(caught) == 1 and caught[0].filename == __file__
    assert ("fitter(" if fitter is least_squares else "minimize(") in lines[caught[0].lineno - 1]


def collapsing_mixture(p):
    spike = -0.5 * ((SAMPLE - p[0]) / p[1]) ** 2 - pb.log(p[1])
    return -pb.sum(pb.logaddexp(-0.5 * SAMPLE**2, spike - 2))


NO_MINIMUM = {
    "separated classes": (
        lambda p: pb.sum(pb.softplus(-np.sign(T - 2) * (p[0] + p[1] * T))),
        [0, 0],
    ),
    "a tail beside an offset": (lambda p: 100 + pb.exp(p[0]) + p[1] ** 2, [0, 1]),
    "a curved tail": (lambda p: p[0] ** 2 + (p[0] * p[1] - 1) ** 2, [1, 1]),
    "a deviation of one number": (lambda p: ((1 - p[0]) / p[1]) ** 2 + pb.log(p[1]), [0, 1]),
    "a collapsing mixture": (collapsing_mixture, [4.9, 0.3]),
    "a saturation for a line": (lambda p: pb.sum((p[0] * T / (p[1] + T) - T) ** 2) + 1, [3, 3]),
    "Peano's saddle": (lambda p: (p[1] - p[0] ** 2) * (p[1] - 2 * p[0] ** 2), [0, 0]),
    "a constant": (lambda p: 1 + 0 * p[0], [1]),
    "a tail among many": (lambda p: pb.sum((p[1:] - 1) ** 2) + pb.exp(p[0]), [0] * 500),
    "an inflection among many": (
        lambda p: pb.sum((p[2:] - 1) ** 2) + (p[0] - p[1]) ** 2 + (p[0] + p[1]) ** 3,
        [0] * 500,
    ),
}


@pytest.mark.parametrize("name", NO_MINIMUM)
def test_no_minimum_is_not_ok(name):
    f, start = NO_MINIMUM[name]
    with pytest.warns(FitWarning):
        assert not minimize(f, np.array(start, float), max_steps=400).ok


@both
def test_a_plateau_is_named(fitter):
    peak = lambda p: p["height"] * pb.exp(-((T + 500 - p["place"]) ** 2)) + p["level"] - np.sin(T)
    with pytest.warns(FitWarning, match=r"plateau, where params\['place'\]"):
        fitter(peak, {"height": 1.0, "place": 1.0, "level": 0.0})


@both
@pytest.mark.parametrize("start", [(1e-16, 1e-16), (1e-18, 1.0), (1.0, 1e5)])
def test_a_search_finds_its_way_off_a_plateau(fitter, start):
    decay = lambda p: p[0] * pb.exp(-p[1] * T) - 2 * np.exp(-1.3 * T)
    assert_allclose(fitter(decay, np.array(start), bounds=(0, None)).params, [2, 1.3])


@pytest.mark.parametrize("size", [10, 100, 101, 150])
def test_a_factorisation_leaves_its_saddle_at_any_size(size):
    u = np.linspace(-1, 1, size)
    target, start = np.outer(u, np.cos(u)), np.zeros((2, size))
    assert minimize(lambda p: pb.sum((pb.outer(p[0], p[1]) - target) ** 2), start).value < 1e-16


@pytest.mark.parametrize("size", [2, 200, 201, 1000])
def test_one_slight_saddle_among_steep_bowls(size):
    weights = np.arange(1, size)
    f = lambda p: 1e-6 * (p[0] ** 2 - 1) ** 2 + pb.sum(weights * (p[1:] - 1) ** 2)
    assert_allclose(np.abs(minimize(f, np.zeros(size)).params), 1, rtol=1e-8)


def test_one_coefficient_among_many_that_separates_its_cases():
    rng = np.random.default_rng(1)
    design, signs = rng.normal(size=(1200, 250)), rng.choice([-1.0, 1.0], 1200)
    design[:, 0] = (signs > 0) & (np.arange(1200) < 20)
    with pytest.warns(FitWarning, match=r"plateau, where params\[0\] "):
        minimize(lambda w: pb.sum(pb.softplus(-signs * (design @ w))), np.zeros(250))


@pytest.mark.parametrize(("size", "seed"), [(40, 2), (300, 2), (300, 4), (300, 5)])
def test_many_bounds_that_only_just_hold(size, seed):
    rng = np.random.default_rng(seed)
    design, best = rng.normal(size=(2 * size, size)) + 1, np.maximum(rng.normal(size=size), 0)
    fit = by_minimize(lambda p: design @ (p - best), np.zeros(size), bounds=(0, None))
    assert_allclose(fit.params, best, atol=1e-9)


def test_a_maximum_that_the_jacobian_does_not_show():
    """x^2 + 4 (1 - x^2)^2 is least where x^2 = 7/8."""
    assert_allclose(least_squares(lambda x: [x, 2 * (1 - x * x)], 0.0).params ** 2, 7 / 8)


def test_a_maximum_in_a_corner_of_the_bounds():
    assert_allclose(minimize(lambda p: -p @ p, np.zeros(3), bounds=(0, 1)).params, 1)


def multinomial(w):
    scores = DESIGN.astype(w.dtype) @ w
    return pb.sum(pb.logsumexp(scores, axis=1) - scores[np.arange(30), CLASSES])


def guarded_direction(w):
    return pb.sum((DESIGN @ w / (pb.linalg.norm(w) + 1e-12) - 2 * DESIGN[:, 0] - NOISE) ** 2)


def solve_with_a_gain(p):
    ys = pb.ode.solve(lambda t, y, k: -k * y * y, p[0], T, p[1]).ys
    return pb.sum((p[2] * ys - 2 / (1 + 2.6 * T) + 0.01 * NOISE) ** 2)


@pytest.mark.parametrize(
    ("f", "start"),
    [
        (multinomial, np.zeros((4, 3))),
        (multinomial, np.zeros((4, 3), np.float32)),
        (guarded_direction, np.ones(4)),
        (solve_with_a_gain, np.ones(3)),
        (lambda p: pb.sum((p[3] + p[CLASSES] - NOISE) ** 2), np.zeros(4)),
        (lambda p: (p @ p - 1) ** 2, np.ones(2)),
        (lambda p: 1 + pb.sum((p - 2) ** 4), np.zeros(3)),
    ],
)
def test_a_minimum_that_is_not_sharp_is_ok_and_says_so(f, start):
    fit = minimize(f, start)
    assert fit.ok and "does not determine params[0" in fit.message
    assert np.isinf(fit.stderr).all()


@pytest.mark.parametrize("start", [0.0, 0.05, 0.7, 1.0])
@pytest.mark.parametrize(("heads", "best"), [(5, 0.5), (2.6, 0.1), (1, 0.0), (9, 1.0)])
def test_a_mixture_weight_whose_slope_is_undefined_on_its_bounds(start, heads, best):
    """Heads have the chance 0.2 + 0.6 w, in ten tosses."""
    a, b, counts = np.log([0.8, 0.2]), np.log([0.2, 0.8]), np.array([heads, 10 - heads])
    f = lambda w: -counts @ pb.logaddexp(pb.log(w) + a, pb.log1p(-w) + b)
    assert_allclose(minimize(f, start, bounds=(0, 1)).params, best, rtol=1e-9)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_kink_on_a_bound_does_not_hold_the_search(side):
    bounds = (0, None) if side > 0 else (None, 0)
    assert_allclose(minimize(lambda x: x * x - 2 * abs(x), 0.0, bounds=bounds).params, side)


@pytest.mark.parametrize("penalty", [1e10, 1e25, 1e308, np.inf, np.nan])
def test_a_penalty_of_any_size_is_stepped_back_from(penalty):
    fit = minimize(lambda x: pb.where(x > 0, 40 * x - pb.log(x), penalty), 3.0)
    assert_allclose(fit.params, 1 / 40, rtol=1e-12)


@both
@pytest.mark.parametrize("error", [pb.IndexError, pb.NaNError, ZeroDivisionError, OverflowError])
def test_an_error_of_a_bad_point_is_stepped_back_from(fitter, error):
    raised = []

    def residual(x):
        if x > 1.001:
            raised.append(x)
            raise error("beyond the table")
        return x**9 - 1

    assert_allclose(fitter(residual, 0.7).params, 1, rtol=1e-12)
    assert raised


def test_a_breakdown_of_the_driver_loses_no_progress(monkeypatch):
    def broken(f, start, *_, **__):
        f(start)
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr("scipy.optimize.least_squares", broken)
    assert_allclose(least_squares(lambda x: x**3 - 8, 3.0).params, 2)


def test_a_value_error_of_the_users_is_not_the_drivers():
    with pytest.raises(ValueError, match="invalid literal"):
        least_squares(lambda x: x - 5 if x < 2 else int("x"), 1.0)


def test_few_evaluations_follow_convergence():
    values = []

    def f(p):
        value = pb.sum(pb.cosh(DESIGN @ p - NOISE))
        if value > 0:  # Keeps it eager.
            values.append(float(pb.stop_gradient(value)))
        return value

    fit = minimize(f, np.ones(4))
    first = np.argmax(np.array(values) < fit.value * (1 + 1e-13))
    assert len(values) - first <= 8


def test_the_objective_has_the_callers_blas_threads():
    seen = set()

    def f(x):
        if x > -9:  # Keeps it eager.
            libraries = threadpoolctl.threadpool_info()
            seen.update(each["num_threads"] for each in libraries if each["user_api"] == "blas")
        return pb.cosh(x - 1)

    minimize(pb.square, 1.0)  # Loads the libraries.
    with threadpoolctl.threadpool_limits(2, user_api="blas"):
        minimize(f, 0.0)
    assert seen == {2}


@pytest.mark.parametrize("start", 1 + np.arange(12) / 7)
def test_redundant_factors_are_named_wherever_the_search_ends(start):
    t = np.linspace(0, 4, 50)
    measured = 2.5 * np.exp(-1.3 * t) + np.random.default_rng(0).normal(0, 0.02, 50)
    residuals = lambda p: p["a"] * p["b"] * pb.exp(-p["rate"] * t) - measured
    fit = pb.optim.least_squares(residuals, {"a": start, "b": 2.0, "rate": 1.0})
    assert fit.ok
    assert fit.message.endswith("does not determine params['a'], params['b'].")
