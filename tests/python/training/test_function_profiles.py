"""Profiles of functions that meet a limit or a plateau."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pullback as pb
from pullback.optim import FitWarning, least_squares, minimize
from pullback.optim._problem import Problem

Z = stats.norm.ppf(0.975)
DOSES = np.repeat([0, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5], 3)


@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize("limits", [(5, 5), (-np.inf, 4.9), (4.9, 5.1)])
def test_a_quantity_stays_within_its_own_constraint(seed, limits):
    rng = np.random.default_rng(seed)
    design = np.c_[np.ones(30), rng.normal(size=(30, 2))]
    y, total = design @ [1, 2, 3] + rng.normal(size=30), lambda b: b[1] + b[2]
    f = lambda b: pb.sum((design @ b - y) ** 2) / 2
    fit = minimize(f, np.zeros(3), constraints=[(total, *limits)])
    free = total(np.linalg.lstsq(design, y)[0])
    variance = np.linalg.inv(design.T @ design)[1:, 1:].sum()
    half = np.sqrt(Z**2 * variance + (np.clip(free, *limits) - free) ** 2)
    assert_allclose(fit.profile(total), np.clip([free - half, free + half], *limits), rtol=1e-7)


def test_an_end_near_the_least_value_of_a_function_takes_few_steps(monkeypatch):
    counts = np.array([5.0, 3, 2])
    fit = minimize(lambda w: -counts @ pb.log(w[:3]), np.full(4, 0.25), bounds="simplex")
    outcomes, solve = [], Problem.solve
    monkeypatch.setattr(
        Problem, "solve", lambda *args: outcomes.append(solve(*args)) or outcomes[-1]
    )
    lower, upper = fit.profile(lambda w: w @ w)
    assert 0.25 < lower < 0.38 < upper < 1
    assert sum(outcome.steps for outcome in outcomes) < 250


def dose_response(noise):
    """The response falls only at the last dose."""
    seen = 5 + 95 / (1 + (DOSES / 2e-5) ** 1.2) + noise
    curve = lambda p: p["lo"] + (p["hi"] - p["lo"]) / (1 + (DOSES / p["ec"]) ** p["h"])
    start = {"lo": 0.0, "hi": 100.0, "ec": 1e-6, "h": 1.0}
    return least_squares(lambda p: curve(p) - seen, start, bounds={"ec": (0, None), "h": (0, None)})


def test_a_logarithm_is_level_to_infinity_where_its_argument_is():
    fit = dose_response(3 * np.random.default_rng(3).normal(size=25396)[-18:])
    assert_allclose(fit.profile(lambda p: -pb.log10(p["ec"])), [-np.inf, 6], rtol=1e-6)


def test_a_profile_comes_back_from_far_out_on_a_plateau():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        fit = dose_response(np.random.default_rng(0).normal(0, 3, 18))
        assert fit.params["ec"] > 1e3
        assert_allclose(fit.profile("ec"), [1e-6, np.inf], rtol=1e-6)
        fit = minimize(lambda log: (pb.exp(log) + 1) ** 2 / 2, 0.0)
        assert_allclose(fit.profile(pb.exp), [0, np.sqrt(1 + Z**2) - 1], atol=1e-7)
