"""`minimize` spares a long gradient a further derivative, unless differences would not do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.optim._program import Scalar

rng = np.random.default_rng(0)
T = np.linspace(0, 1, 30)
Y = 2 + 3 * T + rng.normal(size=30)


@pytest.fixture
def products(monkeypatch):
    calls, original = [], Scalar.second_order
    monkeypatch.setattr(Scalar, "second_order", lambda *a: calls.append(1) or original(*a))
    return calls


def long_regression(design):
    def f(p):
        residuals = design @ p - Y
        for _ in range(600):
            residuals = -residuals
        return pb.sum(residuals**2) / 2

    return f


@pytest.mark.parametrize(
    ("origin", "unit", "is_exact"), [(0, 1, False), (0, 1e-9, False), (1e7, 1, True)]
)
def test_standard_errors_hold_either_way(products, origin, unit, is_exact):
    design = np.c_[np.ones(30), (T + origin) * unit]
    fit = pb.optim.minimize(long_regression(design), np.array([1, 1 / unit]))
    spread = np.sum((T - T.mean()) ** 2)
    expected = np.sqrt([1 / 30 + (origin + T.mean()) ** 2 / spread, 1 / spread / unit**2])
    assert fit.ok
    assert_allclose(fit.stderr, expected, rtol=5e-5)
    assert bool(products) == is_exact


@pytest.mark.filterwarnings("ignore::pullback.optim.FitWarning")
def test_a_flat_direction_is_judged_as_in_a_short_program():
    design = np.c_[np.ones(30), T, 1 + T]
    long = pb.optim.minimize(long_regression(design), np.ones(3))
    short = pb.optim.minimize(lambda p: pb.sum((design @ p - Y) ** 2) / 2, np.ones(3))
    assert (long.ok, long.message) == (short.ok, short.message)
    assert not np.isfinite(long.stderr).any()


def test_a_population_fit_takes_no_fourth_derivatives(products):
    times = np.array([0.5, 1, 2, 4, 8])
    typical = np.log([1.5, 0.2])

    def level(logs):
        rise, fall = pb.exp(logs[:, :1]), pb.exp(logs[:, 1:])
        return rise / (rise - fall) * (pb.exp(-fall * times) - pb.exp(-rise * times))

    y = level(typical + 0.3 * rng.normal(size=(16, 2))) + 0.03 * rng.normal(size=(16, 5))

    def joint(p, u):
        logpdf = pb.stats.norm.logpdf
        return -pb.sum(logpdf(y, level(p[:2] + u), pb.exp(p[2]))) - pb.sum(logpdf(u, 0, 0.3))

    marginal = pb.infer.laplace(joint, np.zeros((16, 2)))
    fit = pb.optim.minimize(marginal, np.r_[typical, -3])
    assert fit.ok
    assert_allclose(fit.covariance, np.linalg.inv(pb.hessian(marginal)(fit.params)), 1e-5, 1e-9)
    assert not products


def test_a_profile_through_a_loop_turns_to_second_derivatives(products):
    regression = long_regression(np.c_[np.ones(30), T])
    halved = lambda p: pb.scan(lambda p, _: (p / 2, None), p, np.zeros(3))[0]
    fit = pb.optim.minimize(lambda p: regression(halved(p)), np.ones(2))
    assert not products
    for k in range(2):
        expected = fit.params[k] + 1.959964 * fit.stderr[k] * np.array([-1, 1])
        assert_allclose(fit.profile(lambda p, k=k: p[k]), expected, rtol=1e-5)
    assert products
