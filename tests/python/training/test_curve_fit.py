"""`curve_fit`, against SciPy's."""

import types

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import pullback as pb
from pullback.optim import curve_fit

X = np.linspace(0, 4, 20)
Y = 2.5 * np.exp(-1.3 * X) + np.random.default_rng(0).normal(0, 0.03, 20)
CORRELATED = 0.01 * np.exp(-np.abs(X[:, None] - X))
PRECISE = {"ftol": 1e-14, "xtol": 1e-14}


def decay(x, height, rate):
    return height * np.exp(-rate * x)


def assert_agrees(*args, **options):
    ours, theirs = (fit(*args, **PRECISE, **options) for fit in (curve_fit, optimize.curve_fit))
    for found, wanted in zip(ours, theirs, strict=True):
        assert type(found) is np.ndarray
        assert_allclose(found, wanted, rtol=2e-5)


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("sigma", [None, 0.1, [0.1], 1 + X, CORRELATED])
def test_sigma(sigma, absolute):
    assert_agrees(decay, X, Y, sigma=sigma, absolute_sigma=absolute)


@pytest.mark.parametrize(
    "options",
    [
        {"p0": (2, 1), "method": "lm", "maxfev": 500},
        {"method": "dogbox", "jac": "3-point", "max_nfev": 500, "loss": "linear", "x_scale": "jac"},
        {"bounds": (0, 10)},
        {"bounds": ([0, -np.inf], [np.inf, 1.0])},
        {"bounds": optimize.Bounds([0, 1.4], [5, np.inf])},
    ],
)
def test_options(options):
    assert_agrees(decay, list(X), tuple(Y), **options)


def test_the_feasible_start_chooses_the_minimum():
    wave = lambda x, frequency: np.sin(frequency * x)
    for bounds, frequency in [((2, 12), 7.1), ((5.9, np.inf), 7.1), ((-np.inf, -6), -7.1)]:
        assert_allclose(curve_fit(wave, X, wave(X, frequency), bounds=bounds)[0], [frequency])


def test_signatures():
    class Model:
        def curve(self, x, height, rate=1.0, *, offset=0.0):
            return decay(x, height, rate) + offset

    assert_agrees(Model().curve, X, Y)
    assert_agrees(lambda x, *p: decay(x, *p), X, Y, [1, 1])
    assert_agrees(lambda x, rate: [decay(each, 2.5, rate) for each in x], X, Y, 2)
    assert_agrees(lambda x, level: level, X, Y)


def test_kinds_of_xdata():
    plane = lambda x, a, b: a * np.exp(-x[0]) + b * x[1]
    assert_agrees(plane, (X, X**2), Y)
    assert_agrees(lambda x, a, b: plane(x.T, a, b), np.stack([X, X**2], axis=1), Y)
    assert_agrees(lambda data, *p: decay(data.t, *p), types.SimpleNamespace(t=X), Y, (1, 1))
    table = pd.DataFrame({"t": X, "y": Y}, index=np.arange(20)[::-1])
    assert_agrees(decay, table.t, table.y)
    assert_agrees(lambda table, *p: decay(table["t"], *p), table, table["y"], (1, 1))


def test_a_point_that_no_parameter_moves_is_a_degree_of_freedom():
    assert_agrees(lambda x, slope: slope * x, [0, 1, 2, 3], [0, 1.1, 1.9, 3.2])


@pytest.mark.parametrize("sigma", [None, 1 + X, CORRELATED])
def test_nans_are_omitted(sigma):
    x, y = np.stack([X, X]), Y.copy()
    x[1, 3] = y[7] = np.nan
    assert_agrees(lambda x, *p: decay(x[0], *p), x, y, (1, 1), sigma, nan_policy="omit")


def test_full_output():
    found, _, info, message, flag = curve_fit(decay, X, Y, sigma=1 + X, full_output=True)
    assert_allclose(info["fvec"], (decay(X, *found) - Y) / (1 + X), atol=1e-14)
    assert 2 < info["nfev"] < 100
    assert (message, flag) == ("Converged.", 1)


@pytest.mark.parametrize(
    "solved",
    [
        lambda f, y0, x: pb.ode.solve_ivp(f, (0, x[-1]), [y0], t_eval=x).y[0],
        lambda f, y0, x: pb.ode.solve_ivp(f, (0, x[-1]), [y0], dense_output=True).sol(x)[0],
        lambda f, y0, x: [pb.ode.solve_ivp(f, (0, end), [y0]).y[0, -1] for end in x],
        lambda f, y0, x: pb.ode.odeint(f, y0, x, tfirst=True).ravel(),
    ],
)
def test_a_model_that_solves(solved):
    x, y = X[::5], Y[::5]
    ours = curve_fit(lambda x, height, rate: solved(lambda t, y: -rate * y, height, x), x, y)
    for found, wanted in zip(ours, optimize.curve_fit(decay, x, y, **PRECISE), strict=True):
        assert_allclose(found, wanted, rtol=1e-3)


def test_an_infinite_covariance_warns():
    with pytest.warns(optimize.OptimizeWarning, match="could not be estimated") as caught:
        _, covariance = curve_fit(lambda x, a, b, rate: decay(x, a * b, rate), X, Y)
    assert caught[0].filename == __file__
    assert_array_equal(np.isinf(np.diag(covariance)), [True, True, False])
    line = lambda x, a, b: a * x + b
    with pytest.warns(optimize.OptimizeWarning):
        assert np.isinf(curve_fit(line, [0, 1], [1, 3])[1]).all()
    assert_agrees(line, [0, 1], [1, 3], absolute_sigma=True)


def test_no_fit_is_a_runtime_error():
    with pytest.raises(RuntimeError, match=r"Optimal parameters not found.*maxfev.*test_curve_fit"):
        curve_fit(decay, X, Y, (50, 9), maxfev=1)
    with pytest.raises(RuntimeError, match=r"Optimal parameters not found.*plateau"):
        curve_fit(lambda x, rate: np.exp(-rate * x), [1, 2, 3], [-1, -1, -1])


def test_a_minimum_at_a_kink_is_returned():
    with pytest.warns(pb.optim.FitWarning, match="kinked"):
        found, _ = curve_fit(lambda x, a: abs(a - 2) + 0.5 * a + 0 * x, X, 0 * X, 5)
    assert_allclose(found, [2], rtol=1e-6)


WITH_NAN = np.where(X == 0, np.nan, Y)


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"f": lambda x, *p: x}, ValueError, "Unable to determine number of fit parameters"),
        ({"ydata": WITH_NAN}, ValueError, "must not contain infs or NaNs"),
        ({"ydata": WITH_NAN, "nan_policy": "raise"}, ValueError, "contains nan values"),
        ({"nan_policy": "propagate"}, ValueError, "not supported"),
        ({"nan_policy": "skip"}, ValueError, "nan_policy`? must be one of"),
        ({"ydata": []}, ValueError, "must not be empty"),
        ({"sigma": [1, 2]}, ValueError, "incorrect shape"),
        ({"sigma": -CORRELATED}, ValueError, "positive definite"),
        ({"bounds": (0, 9), "method": "lm"}, ValueError, "only works for unconstrained"),
        ({"bounds": (0, 9), "p0": (-1, 1)}, ValueError, "outside of provided bounds"),
        ({"bounds": (1, 1)}, ValueError, "strictly less"),
        ({"method": "newton"}, ValueError, "`method` must be"),
        ({"args": (1,)}, ValueError, "not a supported keyword"),
        ({"f": lambda x, *p: x, "p0": np.ones(21)}, TypeError, "must not exceed"),
    ],
)
def test_scipys_errors(changes, kind, words):
    call = {"f": decay, "xdata": X, "ydata": Y} | changes
    with pytest.raises(kind, match=words):
        optimize.curve_fit(**call)
    with pytest.raises(kind, match=f"{words}.*test_curve_fit.py"):
        curve_fit(**call)


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"callback": print}, TypeError, "`callback` is not supported"),
        ({"callback": print}, TypeError, "`callback` is not supported"),
        ({"maxiter": 5}, TypeError, "`maxiter` is not supported"),
        ({"bounds": ([0, 0, 0], 9)}, ValueError, "Inconsistent shapes"),
        ({"sigma": X}, ValueError, "must not be zero"),
        ({"xdata": X[:, None]}, pb.ShapeError, r"returned shape \(20, 1\)"),
        ({"xdata": X[1:]}, pb.ShapeError, "19"),
        ({"ydata": WITH_NAN, "check_finite": False}, ValueError, "not finite at the start"),
    ],
)
def test_our_errors(changes, kind, words):
    with pytest.raises(kind, match=f"{words}.*test_curve_fit.py"):
        curve_fit(**({"f": decay, "xdata": X, "ydata": Y} | changes))
