"""`least_squares` and `curve_fit` under SciPy's losses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import pullback as pb
from pullback.optim import curve_fit, least_squares

X = np.linspace(0, 3, 60)
Y = 2 * np.exp(-X) + 0.05 * np.random.default_rng(0).standard_normal(60) + (np.arange(60) % 9 == 4)
DESIGN = np.c_[np.ones(60), np.exp(-X)]
LOSSES = ["soft_l1", "huber", "cauchy", "arctan"]
TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}


def decay(x, height, rate):
    return height * np.exp(-rate * x)


@pytest.mark.parametrize("unit", [1.0, 1e-60])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_minimum_and_the_cost_are_scipys(loss, unit):
    residuals = lambda p: decay(X, p[0], p[1]) - Y
    wanted = optimize.least_squares(residuals, [1.5, 1], "cs", loss=loss, f_scale=0.1, **TIGHT)
    fit = least_squares(lambda p: unit * residuals(p), [1.5, 1], loss=loss, f_scale=0.1 * unit)
    assert fit.ok
    assert_allclose(fit.params, wanted.x, rtol=1e-7)
    assert_allclose(fit.value, wanted.cost * unit**2, rtol=1e-12)


@pytest.mark.parametrize("loss", LOSSES)
def test_curve_fit_is_scipys(loss):
    options = {"p0": [1.5, 1], "method": "trf", "loss": loss, "f_scale": 0.1, "full_output": True}
    ours = curve_fit(decay, X, Y, **options)
    wanted = optimize.curve_fit(decay, X, Y, **options, **TIGHT)
    assert_allclose(ours[0], wanted[0], rtol=1e-6)
    assert_allclose(ours[1], wanted[1], rtol=1e-5)
    assert_allclose(ours[2]["fvec"], wanted[2]["fvec"], atol=1e-6)


def test_the_errors_are_those_of_statsmodels():
    api = pytest.importorskip("statsmodels.api")
    wanted = api.RLM(Y, DESIGN, M=api.robust.norms.HuberT(1.345)).fit(tol=1e-14, maxiter=500)
    fit = least_squares(
        lambda p: DESIGN @ p - Y, np.zeros(2), loss="huber", f_scale=1.345 * wanted.scale
    )
    assert_allclose(fit.params, wanted.params, rtol=1e-6)
    assert_allclose(fit.covariance, wanted.cov_params(), rtol=1e-6)
    assert_allclose(np.diff(fit.profile(1)), 4 * wanted.bse[1], rtol=0.1)


def test_known_errors_give_hubers_efficiency_at_the_normal():
    c, inside = 1.345, 2 * stats.norm.cdf(1.345) - 1
    squares = inside - 2 * c * stats.norm.pdf(c) + c * c * (1 - inside)
    fit = least_squares(
        lambda p: (DESIGN @ p - Y) / 0.05, np.zeros(2), loss="huber", f_scale=c, absolute_sigma=True
    )
    plain = 0.05**2 * np.linalg.inv(DESIGN.T @ DESIGN)
    assert_allclose(fit.covariance, plain * squares / inside**2, rtol=1e-10)


@pytest.mark.parametrize("absolute_sigma", [False, True])
def test_a_wide_loss_is_the_square_and_masked_residuals_do_not_count(absolute_sigma):
    plain = least_squares(
        lambda p: (DESIGN @ p - Y)[X < 2], np.zeros(2), absolute_sigma=absolute_sigma
    )
    masked = lambda p: pb.where(X < 2, DESIGN @ p - Y, 0.0)
    fit = least_squares(
        masked, np.zeros(2), loss="cauchy", f_scale=1e7, absolute_sigma=absolute_sigma
    )
    assert_allclose(fit.covariance, plain.covariance, rtol=1e-9)
    assert_allclose(fit.profile(0), plain.profile(0))


@pytest.mark.parametrize(
    "options",
    [{"loss": "l1"}, {"loss": abs}, {"f_scale": 0}, {"f_scale": np.nan}, {"absolute_sigma": "no"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        least_squares(lambda p: p - Y, 0.0, **options)


@pytest.mark.parametrize("loss", ["huber", "soft_l1"])
@pytest.mark.parametrize("deviation", [100, 1e5])
def test_a_narrow_loss_has_the_errors_of_a_median(loss, deviation):
    data = deviation * stats.norm.ppf((np.arange(401) + 0.5) / 401)
    fit = least_squares(lambda centre: centre - data, deviation, loss=loss)
    wanted = deviation * np.sqrt(np.pi / 2 / 401)
    assert fit.ok
    assert_allclose(fit.stderr, wanted, rtol=0.05)
    assert_allclose(fit.profile(()), [-1.96 * wanted, 1.96 * wanted], rtol=0.05)


@pytest.mark.parametrize("loss", ["cauchy", "arctan"])
def test_a_narrow_loss_whose_pull_fades_has_no_errors(loss):
    fit = least_squares(lambda p: 1000 * (DESIGN @ p - Y), np.array([0.0, 2]), loss=loss)
    assert "`f_scale` is too small" in fit.message
    assert np.isinf(fit.stderr).all() and fit.profile(0) == (-np.inf, np.inf)
