"""Shaped bounds: a simplex, an ordered vector, a covariance or a correlation's factor."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import pullback as pb
from pullback.optim import least_squares, minimize

Z = stats.norm.ppf(0.975)


def by_squares(residuals, params, **options):
    return least_squares(residuals, params, absolute_sigma=True, **options)


def by_likelihood(residuals, params, **options):
    return minimize(lambda p: pb.sum(pb.tree.ravel(residuals(p))[0] ** 2) / 2, params, **options)


both = pytest.mark.parametrize("fitter", [by_squares, by_likelihood])


def test_the_weights_of_a_multinomial():
    counts = np.array([[30.0, 1, 80], [1, 5000, 2]])
    start = np.array([[1 / 3] * 3, [0.998, 0.001, 0.001]])
    fit = minimize(lambda w: -pb.sum(counts * pb.log(w)), start, bounds="simplex")
    totals = counts.sum(axis=1, keepdims=True)
    best = counts / totals
    assert fit.message == "Converged." and not fit.at_bound.any()
    assert_allclose(fit.params, best, rtol=1e-10)
    assert_allclose(fit.stderr, np.sqrt(best * (1 - best) / totals), rtol=1e-7)
    assert_allclose(fit.covariance[:3, :3], (np.diag(best[0]) - np.outer(best[0], best[0])) / 111)
    for i in (1, 2):
        fall = lambda w, k: stats.binom.logpmf(k, 111, [k / 111, w]) @ [1, -1] - Z**2 / 2
        ends = [optimize.brentq(fall, best[0, i], end, (counts[0, i],)) for end in (1e-9, 0.999)]
        assert_allclose(fit.profile((0, i)), ends, rtol=1e-6)


@both
@pytest.mark.parametrize("start", [[0.25] * 4, [0, 0, 1, 0]])
def test_weights_reach_zero_and_are_always_valid(fitter, start):
    def residuals(w):
        assert pb.min(w) >= 0 and abs(pb.sum(w) - 1) < 1e-15
        return (w - np.array([0.9, 0.5, -0.1, 0.1])) / 0.1

    fit = fitter(residuals, np.array(start), bounds="simplex")
    assert fit.ok and "On a bound: params[2], params[3]." in fit.message
    assert_allclose(fit.params, [0.7, 0.3, 0, 0])
    assert_array_equal(fit.at_bound, [False, False, True, True])
    assert_allclose(fit.stderr, [0.1 / np.sqrt(2)] * 2 + [0, 0])
    # Holding the last at w costs 10 w + 75 w^2.
    assert_allclose(fit.profile(3), [0, np.roots([75, 10, -(Z**2) / 2]).max()], rtol=1e-6)


@both
@pytest.mark.parametrize("count", [8, 250])
def test_ordered_values_tie_as_in_isotonic_regression(fitter, count):
    data = np.linspace(0, count / 4, count) + np.random.default_rng(1).standard_normal(count)
    fit = fitter(lambda x: x - data, np.zeros(count), bounds="ordered")
    wanted = optimize.isotonic_regression(data)
    sizes = np.repeat(np.diff(wanted.blocks), np.diff(wanted.blocks))
    assert fit.ok and np.all(np.diff(fit.params) >= 0)
    assert_allclose(fit.params, wanted.x, atol=1e-8)
    assert_array_equal(fit.at_bound, sizes > 1)
    assert_allclose(fit.stderr, 1 / np.sqrt(sizes), rtol=1e-6)


@pytest.mark.parametrize("units", [[1, 1, 1], [1e-5, 1, 1e6]])
def test_the_covariance_of_a_sample(units):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((40, 3)) @ rng.standard_normal((3, 3)) * units

    def f(p):
        misses = data - p["mean"]
        squares = pb.sum(misses.T * pb.linalg.solve(p["cov"], misses.T))
        return (40 * pb.linalg.slogdet(p["cov"])[1] + squares) / 2

    start = {"mean": np.zeros(3), "cov": np.diag(np.square(units))}
    fit, best = minimize(f, start, bounds={"cov": "covariance"}), np.cov(data.T, bias=True)
    assert fit.message == "Converged."
    assert_array_equal(fit.params["cov"], fit.params["cov"].T)
    assert_allclose(fit.params["cov"], best, rtol=1e-9)
    variances = (best**2 + np.outer(np.diag(best), np.diag(best))) / 40
    assert_allclose(fit.stderr["cov"], np.sqrt(variances), rtol=1e-7)
    rise = lambda ratio: 20 * (np.log(ratio) + 1 / ratio - 1) - Z**2 / 2
    ends = [best[2, 2] * optimize.brentq(rise, 1, end) for end in (0.1, 10)]
    assert_allclose(fit.profile(("cov", 2, 2)), ends, rtol=1e-6)


@both
@pytest.mark.parametrize("start", [np.eye(3), np.zeros((3, 3))])
@pytest.mark.parametrize("values", [[2, 1, -1], [-1, 3, -2], [-1, -1, -1], [2, 1, 1e-9]])
@pytest.mark.parametrize("is_turned", [False, True])
def test_the_nearest_covariance_may_be_singular(fitter, start, values, is_turned):
    turn = stats.ortho_group.rvs(3, random_state=0) if is_turned else np.eye(3)
    fit = fitter(lambda c: c - turn * values @ turn.T, start, bounds="covariance")
    assert fit.ok and "determine" not in fit.message
    assert_allclose(fit.params, turn * np.maximum(values, 0) @ turn.T, atol=1e-11)
    assert fit.at_bound.all() == fit.at_bound.any() == (min(values) < 0)
    assert np.isfinite(fit.stderr).all()


def test_a_covariance_that_rounding_makes_singular_is_a_warning():
    rng = np.random.default_rng(0)
    data = 1e-8 * rng.standard_normal((50, 4)) @ rng.standard_normal((4, 4))

    def f(covariance):
        factor = pb.linalg.cholesky(covariance)
        whitened = pb.linalg.solve_triangular(factor, data.T, lower=True)
        return 50 * pb.sum(pb.log(pb.diagonal(factor))) + pb.sum(whitened**2) / 2

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = minimize(f, np.eye(4), bounds="covariance")
    assert fit.ok == (not caught) == np.allclose(fit.params, data.T @ data / 50, atol=0)


def test_the_profile_of_a_variance_of_zero():
    fit = by_likelihood(lambda c: c + 1, np.eye(1), bounds="covariance")
    assert fit.params == 0 and fit.at_bound
    assert_allclose(fit.profile((0, 0)), [0, np.sqrt(1 + Z**2) - 1], rtol=1e-6)


@both
@pytest.mark.parametrize("target", [-0.6, 0.99999, -1.5])
def test_a_correlation(fitter, target):
    residuals = lambda p: [((p[0] @ p[0].T)[1, 0] - target) / 0.1, p[1] + 1]
    fit = fitter(residuals, [np.eye(2), 1.0], bounds=["correlation_cholesky", (0, None)])
    best = max(target, -1)
    assert fit.ok and fit.at_bound[1] and fit.at_bound[0][1, 1] == (target < -1)
    assert_allclose(fit.params[0], [[1, 0], [best, np.sqrt(1 - best**2)]], atol=1e-7)
    if target > -1:
        assert_allclose(fit.stderr[0][1, 0], 0.1, rtol=1e-6)
        ends = np.minimum([target - 0.1 * Z, target + 0.1 * Z], 1)
        assert_allclose(fit.profile((0, 1, 0)), ends, rtol=1e-6)


def test_float32_and_an_undetermined_split():
    residuals = lambda w: (w[0] - np.float32([0.2, 0.3])) * 10
    fit = by_squares(residuals, np.float32([0.5, 0.25, 0.25]), bounds="simplex")
    assert fit.ok and fit.params.dtype == np.float32
    assert_allclose(fit.stderr, [0.1 / np.sqrt(2), np.inf, np.inf], rtol=1e-4)
    assert_allclose(fit.derived(lambda w: w[1] + w[2]), [0.75, 0.1 / np.sqrt(2)], rtol=1e-4)


@pytest.mark.parametrize(
    ("start", "shape", "error", "match"),
    [
        ([0.5, 0.5], "simplx", ValueError, "one of 'simplex'"),
        ([[0.5, 0.5], [0.5, 0.6]], "simplex", ValueError, r"params\['w'\]\[1\] starts at"),
        ([1.5, -0.5], "simplex", ValueError, "not negative"),
        ([0.0, np.inf], "ordered", ValueError, "finite"),
        ([2.0, 1.0], "ordered", ValueError, "never falls"),
        (1.0, "ordered", pb.ShapeError, "last axis"),
        ([1j, 2j], "ordered", TypeError, "complex"),
        ([[1.0, 0.0]], "covariance", pb.ShapeError, "two last axes"),
        ([[1e-20, 0.0], [1e-11, 1.0]], "covariance", ValueError, "symmetric"),
        ([[1e-20, 1e-9], [1e-9, 1.0]], "covariance", ValueError, "negative eigenvalue"),
        ([[0.6, 0.8], [0.0, 1.0]], "correlation_cholesky", ValueError, "lower triangle"),
    ],
)
def test_a_start_without_its_shape_is_refused(start, shape, error, match):
    with pytest.raises(error, match=match):
        minimize(lambda p: pb.sum(p["w"]), {"w": np.array(start)}, bounds={"w": shape})


@pytest.mark.parametrize("seed", range(3))
def test_least_squares_reaches_a_singular_correlation(seed):
    target = np.random.default_rng(seed).uniform(-1, 1, (3 + seed, 3 + seed))
    residuals = lambda factor: factor @ factor.T - target - target.T
    fits = [
        fitter(residuals, np.eye(3 + seed), bounds="correlation_cholesky")
        for fitter in (by_squares, by_likelihood)
    ]
    assert fits[0].ok and fits[0].steps < 500
    assert_allclose(fits[0].value, fits[1].value, rtol=1e-10)


@pytest.mark.parametrize("mean", [1.01, 5.95, 5.99])
def test_a_loaded_die(mean):
    faces = np.arange(1.0, 7)
    weights = lambda tilt: np.exp(tilt * faces) / np.exp(tilt * faces).sum()
    limits = [(lambda w: w @ faces, mean, mean)]
    fit = minimize(lambda w: w @ pb.log(w), np.ones(6) / 6, bounds="simplex", constraints=limits)
    assert fit.ok
    tilt = optimize.brentq(lambda tilt: weights(tilt) @ faces - mean, -6, 6)
    assert_allclose(fit.params, weights(tilt), rtol=1e-6)


@pytest.mark.parametrize("bounds", [("simplex", (0, 1)), ["simplex", None], {"w": (0, 1)}])
def test_one_array_takes_a_pair_or_a_name(bounds):
    with pytest.raises(ValueError, match="for one array, which takes either a pair"):
        minimize(pb.sum, np.full(2, 0.5), bounds=bounds)
