"""Fits that run along a curved valley, or start where a parameter has lost its effect."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import pullback as pb
from pullback.optim import FitWarning, least_squares, minimize

pytestmark = pytest.mark.filterwarnings("error")

T = np.linspace(0, 10, 30)
RISE = 3 * (1 - np.exp(-T / 2))


def by_minimize(residuals, start, **options):
    return minimize(lambda p: pb.sum(residuals(p) ** 2) / 2, start, **options)


both = pytest.mark.parametrize("fitter", [least_squares, by_minimize])


@both
@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("start", [(0, 0), (-1, -0.1)])
def test_a_saturation_that_starts_bent_the_wrong_way(fitter, start, unit):
    """The way to the answer leads through a straight line, at an infinite height."""
    rise = lambda p: p[0] * (1 - pb.exp(-p[1] * T)) - unit * RISE
    assert_allclose(fitter(rise, np.multiply(start, [unit, 1])).params, [3 * unit, 0.5])


@both
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_decay_to_a_level_that_starts_as_a_growth(fitter, dtype):
    decay = lambda p: p[0] * pb.exp(-p[1] * T.astype(dtype)) + p[2] - RISE.astype(dtype)
    assert_allclose(fitter(decay, np.array([1, -0.1, 1], dtype)).params, [-3, 0.5, 3], rtol=1e-4)


def test_a_ridge_that_a_bound_keeps_from_the_answer_is_not_ok():
    rise = lambda p: p[0] * (1 - pb.exp(-p[1] * T)) - RISE
    with pytest.warns(FitWarning, match="plateau"):
        least_squares(rise, np.array([-1, -0.1]), bounds=(None, 0))


@both
def test_a_logistic_curve_does_not_stay_a_step(fitter):
    years = np.arange(1950.0, 2020)
    curve = lambda p: p[0] / (1 + pb.exp(-p[1] * (years - p[2])))
    data = 1 / (1 + np.exp(-0.1 * (years - 1985)))
    assert_allclose(fitter(lambda p: curve(p) - data, np.ones(3)).params, [1, 0.1, 1985])


@both
@pytest.mark.parametrize(
    "height",
    [
        lambda a, b: a * b,
        lambda a, b: a * pb.exp(b),
        lambda a, b: a * a - b * b,
        lambda a, b: a - (b - 10) ** 2,
        lambda a, b: pb.hypot(a - 10, b - 10),
    ],
)
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_curved_redundancy_is_no_ridge(fitter, height, noise):
    data = RISE + noise * np.sin(7 * T)
    fit = fitter(lambda p: height(p[0], p[1]) * RISE / 3 - data, np.array([11.0, 9.5]))
    assert fit.ok
    assert_allclose(height(*fit.params), 3 * (RISE @ data) / (RISE @ RISE))


@both
def test_a_peak_is_found_from_the_far_end_of_its_tail(fitter):
    x = np.linspace(15, 25, 41)
    data = 2 * np.exp(-0.5 * (x - 20.4) ** 2)
    fit = fitter(lambda p: p[0] * pb.exp(-0.5 * ((x - p[1]) / p[2]) ** 2) - data, np.ones(3))
    assert_allclose(np.abs(fit.params), [2, 20.4, 1])  # The width has either sign.


@both
@pytest.mark.parametrize("place", [-1100.0, -3e7])
def test_a_peak_that_has_underflowed_is_a_plateau(fitter, place):
    peak = lambda p: p[0] * pb.exp(-0.5 * (T + 500 - p[1]) ** 2) + p[2] - RISE
    with pytest.warns(FitWarning, match=r"plateau, where params\[1\]"):
        fitter(peak, np.array([1, place, 0]))


@both
@pytest.mark.parametrize("data", [np.full(30, 2.0), RISE])
@pytest.mark.parametrize(
    "nothing",
    [
        lambda p: 0.0,
        lambda p: np.zeros((30, 2)) @ p,
        lambda p: pb.tanh(np.zeros(30) * p[1]),
        lambda p: pb.where(T < 0, p[1], 0.0),
        lambda p: p[1] - p[1],
    ],
)
def test_a_parameter_that_has_no_effect_anywhere_is_no_plateau(fitter, nothing, data):
    fit = fitter(lambda p: p[0] + nothing(p) - data, np.ones(2))
    assert fit.ok and fit.stderr[1] == np.inf
    assert_allclose(fit.params[0], data.mean())


def test_a_crease_that_still_falls_is_not_ok():
    """The least value is 0, at (2, 1). From the origin it rises along each axis."""
    with pytest.warns(FitWarning, match="kinked"):
        minimize(lambda p: 10 * abs(p[0] - 2 * p[1]) + abs(p[0] + p[1] - 3), np.zeros(2))


def test_a_narrow_valley_in_float32_has_a_minimum_and_no_ridge():
    x = np.linspace(50, 125, 16, dtype=np.float32)
    data = np.float32(0.0056) * np.exp(6181 / (x + 345))
    fit = least_squares(
        lambda p: p[0] * pb.exp(p[1] / (x + p[2])) - data, np.float32([0.02, 4e3, 250])
    )
    assert fit.ok
    assert_allclose(fit.params, [0.0056, 6181, 345], rtol=5e-3)


def least_cost(residuals, start):
    """By MINPACK, in float64."""
    return optimize.least_squares(residuals, start, method="lm", ftol=1e-15, xtol=1e-15).cost


def test_the_bottom_of_a_valley_that_rises_both_ways_is_found_in_float32():
    x = np.linspace(7.4, 12.9, 150, dtype=np.float32)
    noise = np.random.default_rng(0).normal(0, 2e-3, len(x))
    # The last bit of NumPy's float32 power depends on the CPU.
    powers = np.float32(np.float64(46.7 + x) ** np.float32(-1 / 0.93))
    data = np.float32(-2500 * powers + noise)
    residuals = lambda p: p[0] * (p[1] + x) ** (-1 / p[2]) - data
    fit = minimize(lambda p: pb.sum(residuals(p) ** 2) / 2, np.float32([-1000, 40, 0.85]))
    assert fit.ok
    assert fit.value < 1.01 * least_cost(residuals, [-2500, 46.7, 0.93])


def test_curvatures_that_float32_cannot_resolve_prove_no_minimum():
    t = np.linspace(0, 1.15, 24, dtype=np.float32)
    decays = lambda p: sum(p[i] * np.exp(-p[i + 1] * t) for i in (0, 2, 4))
    data = decays(np.float32([0.0951, 1, 0.8607, 3, 1.5576, 5]))
    start = np.float32([0.25, 1.49, 1.72, 4.02, 0.55, 5.84])
    with pytest.warns(FitWarning, match="rounding hides the curvature"):
        minimize(lambda p: pb.sum((decays(p) - data) ** 2), start)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("start", [[3, -1, 0, 1], [3.04, -0.99, 0, 1.01], [2, 1, -1, 3]])
def test_a_singular_minimum_at_zero_is_no_plateau(start, dtype):
    """Powell's singular function (Moré, Garbow and Hillstrom, 1981)."""

    def residuals(p):
        lines = [p[0] + 10 * p[1], 5**0.5 * (p[2] - p[3])]
        return [*lines, (p[1] - 2 * p[2]) ** 2, 10**0.5 * (p[0] - p[3]) ** 2]

    fit = least_squares(residuals, dtype(start))
    assert fit.ok
    assert_allclose(fit.params, 0, atol=1e-5)
