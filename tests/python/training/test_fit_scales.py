"""A fit's values and standard errors depend on no unit, offset or origin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.optim import least_squares, minimize

pytestmark = pytest.mark.filterwarnings("error")

STEPS = np.arange(25.0)
Y = 0.5 * STEPS + np.cos(5 * STEPS)
CENTRED = STEPS - STEPS.mean()
SLOPE, ERROR = CENTRED @ Y / (CENTRED @ CENTRED), (CENTRED @ CENTRED) ** -0.5


def valley(p):
    return 100 * (p[1] - p[0] ** 2) ** 2 + (1 - p[0]) ** 2


@pytest.mark.parametrize("copies", [1, 150])
@pytest.mark.parametrize(
    ("origin", "dtype", "rtol"),
    [(0, float, 1e-9), (2459000.5, float, 1e-8), (1.7e9, float, 1e-6), (1990, np.float32, 2e-3)],
)
def test_a_slope_against_dates(origin, dtype, rtol, copies):
    x, y = (origin + STEPS).astype(dtype), Y.astype(dtype)
    f = lambda p: pb.sum((p[:, :1] + p[:, 1:] * x - y) ** 2) / 2
    fit = minimize(f, np.ones((copies, 2), dtype))
    assert_allclose(fit.params[:, 1], SLOPE, rtol=rtol)
    assert_allclose(fit.stderr[:, 1], ERROR, rtol=rtol)


def test_a_cubic_in_the_year():
    powers, centred = (np.vander(x, 4) for x in (2000 + STEPS, CENTRED))
    fit = minimize(lambda p: pb.sum((powers @ p - Y) ** 2) / 2, np.zeros(4))
    assert_allclose(fit.params[0], np.linalg.lstsq(centred, Y)[0][0], rtol=1e-5)
    assert_allclose(fit.stderr[0], np.linalg.inv(centred.T @ centred)[0, 0] ** 0.5, rtol=1e-5)


@pytest.mark.parametrize("offset", [-1e12, 1e16, 1e20])
def test_an_offset_that_hides_every_change_in_value(offset):
    fit = minimize(lambda p: offset + valley(p), np.array([-1.2, 1]))
    assert_allclose(fit.params, 1, rtol=1e-9)
    assert_allclose(fit.covariance, [[0.5, 1], [1, 2.005]], rtol=1e-8)


def test_an_offset_that_is_taken_off_again():
    fit = minimize(lambda p: (1e9 + valley(p)) - 1e9, np.array([-1.2, 1]))
    assert_allclose(fit.params, 1, rtol=1e-9)


def test_the_path_is_the_same_in_any_units():
    """Powers of two change no digit. With many minima, another path would end in another."""
    f = lambda p: pb.sum(pb.sin(3 * p) + 0.01 * p**2) + pb.cos(p[0] * p[1])
    start, units = np.array([2.1, -4.6]), 2.0 ** np.array([-40, 30])
    plain, scaled = minimize(f, start), minimize(lambda p: 2.0**-50 * f(p / units), start * units)
    assert plain.steps == scaled.steps
    assert_allclose(scaled.params / units, plain.params, rtol=1e-14)


def test_a_variance_on_its_bound_leaves_the_error_of_the_other():
    """With no variance between groups, the one within is the mean square, of 40 numbers."""
    y = np.random.default_rng(1).normal(size=(10, 4))
    y -= 0.95 * y.mean(axis=1, keepdims=True)
    f = lambda p: -pb.sum(pb.linalg.mvn_logpdf(y, 0.0, p[0] + p[1] * np.eye(4)))
    fit, variance = minimize(f, np.ones(2), bounds=(0, None)), np.mean(y**2)
    assert_allclose(fit.params, [0, variance])
    assert_allclose(fit.stderr, [np.inf, variance * np.sqrt(2 / 40)])


@pytest.mark.parametrize("mask", [lambda seen, r: pb.where(seen, r, 0.0), np.multiply])
def test_masked_residuals_are_no_observations(mask):
    seen, design = STEPS % 3 == 0, np.vander(STEPS, 2)
    fit = least_squares(lambda p: mask(seen, design @ p - Y), np.ones(2))
    _, (squares,), *_ = np.linalg.lstsq(design[seen], Y[seen])
    assert_allclose(fit.covariance, squares / 7 * np.linalg.inv(design[seen].T @ design[seen]))


def test_residuals_that_vanish_beside_a_parameter_that_does_not():
    """The helical valley (Moré, Garbow and Hillstrom, 1981)."""

    def residuals(p):
        turns = pb.atan(p[1] / p[0]) / (2 * np.pi) + pb.where(p[0] < 0, 0.5, 0.0)
        return [10 * (p[2] - 10 * turns), 10 * (pb.hypot(p[0], p[1]) - 1), p[2]]

    fit = least_squares(residuals, np.array([-1.0, 0, 0]))
    assert fit.message == "Converged."
    assert_allclose(fit.params, [1, 0, 0], atol=1e-14)
