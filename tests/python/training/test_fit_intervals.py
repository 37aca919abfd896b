"""What a fit says of its uncertainty: bounds, derived quantities, profiles, and after a pickle."""

import copy
import dataclasses
import pickle
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import pullback as pb
from pullback.optim import Fit, FitWarning, least_squares, minimize

X = np.linspace(0, 1, 12)
Y = 1 + 2 * X + 0.1 * np.random.default_rng(0).standard_normal(12)
DESIGN = np.c_[np.ones(12), X]
LINE, (SQUARES,), *_ = np.linalg.lstsq(DESIGN, Y)
VARIANCE = SQUARES / 10
COVARIANCE = VARIANCE * np.linalg.inv(DESIGN.T @ DESIGN)
STDERR, T, Z = np.sqrt(np.diag(COVARIANCE)), stats.t.ppf(0.975, 10), stats.norm.ppf(0.975)
BOTH_WAYS = np.array([-1, 1])


def by_likelihood(residuals, params, **options):
    return minimize(lambda p: pb.sum(residuals(p) ** 2) / (2 * VARIANCE), params, **options)


both = pytest.mark.parametrize(("fitter", "quantile"), [(least_squares, T), (by_likelihood, Z)])


def line(p):
    return p[0] + p[1] * X - Y


def redundant(p):
    return line([p["level"], p["a"] * p["b"]])


def crossings(rise, estimate, low, high):
    return [optimize.brentq(lambda x: rise(x) - Z**2 / 2, estimate, end) for end in (low, high)]


@pytest.mark.parametrize("fitter", [least_squares, by_likelihood])
def test_parameters_on_a_bound_are_flagged_and_named(fitter):
    fit = fitter(
        lambda p: line([p["level"] + p["fixed"], p["slopes"][0]]) + p["slopes"][1] * X**2,
        {"level": 0.0, "fixed": 0.0, "slopes": np.zeros(2)},
        bounds={"fixed": (0, 0), "slopes": (0, [1, 50]), "level": (-9, 9)},
    )
    assert fit.at_bound["level"] is fit.at_bound["fixed"] is False
    assert_array_equal(fit.at_bound["slopes"], [True, False])
    assert fit.ok and fit.message == "Converged. On a bound: params['slopes'][0]."


@both
def test_a_prediction_band(fitter, quantile):
    times = np.linspace(-3, 9, 100_000)
    predict = lambda p: {"band": p[0] + p[1] * times, "root": -p[0] / p[1], "constant": 2.0}
    value, error = fitter(line, np.zeros(2)).derived(predict)
    rows, slopes = np.c_[times**0, times], np.array([-1, LINE[0] / LINE[1]]) / LINE[1]
    assert_allclose(value["band"], rows @ LINE, atol=1e-9)
    assert_allclose(error["band"], np.sqrt(np.sum(rows @ COVARIANCE * rows, axis=1)), rtol=1e-8)
    assert_allclose(error["root"], np.sqrt(slopes @ COVARIANCE @ slopes), rtol=1e-8)
    assert error["constant"] == 0


@both
@pytest.mark.parametrize("unit", [1.0, 1e-9])
def test_a_product_is_determined_though_its_factors_are_not(fitter, quantile, unit):
    fit = fitter(redundant, {"level": 0.0, "a": unit, "b": 3 / unit})
    _, errors = fit.derived(lambda p: [p["a"] * p["b"], p["level"], p["a"] / p["b"], p["a"]])
    assert_allclose(errors, [STDERR[1], STDERR[0], np.inf, np.inf], rtol=1e-6)
    assert fit.profile("a") == (-np.inf, np.inf)
    assert_allclose(fit.profile("level"), LINE[0] + quantile * STDERR[0] * BOTH_WAYS, rtol=1e-7)
    product = fit.profile(lambda p: p["a"] * p["b"])
    assert_allclose(product, LINE[1] + quantile * STDERR[1] * BOTH_WAYS, rtol=1e-7)


@both
def test_a_far_origin_costs_a_prediction_no_digits(fitter, quantile):
    fit = fitter(lambda p: p[0] + p[1] * (1e8 + X) - Y, np.zeros(2))
    assert_allclose(fit.derived(lambda p: p[0] + p[1] * 1e8)[1], STDERR[0], rtol=1e-5)
    assert_allclose(fit.profile(1), LINE[1] + quantile * STDERR[1] * BOTH_WAYS, rtol=1e-5)


def test_few_quantities_of_many_parameters():
    weights = np.linspace(1, 2, 300)
    fit = minimize(lambda x: pb.sum(weights * (x - 1) ** 2) / 2, np.zeros(300))
    assert_allclose(fit.derived(pb.sum), [300, np.sqrt(np.sum(1 / weights))])
    assert_allclose(fit.profile(-1), 1 + Z * BOTH_WAYS / np.sqrt(2))


@pytest.mark.parametrize("unit", [1.0, 1e-120])
@pytest.mark.parametrize("level", [0.5, 0.999])
def test_the_profile_of_a_line_is_the_t_interval(unit, level):
    fit = least_squares(lambda p: unit * line(p), np.zeros(2))
    for i in range(2):
        assert_allclose(fit.profile(i, level), stats.t.interval(level, 10, LINE[i], STDERR[i]))


def test_known_errors_have_a_normal_interval():
    fit = least_squares(lambda p: line(p) / 0.3, np.zeros(2), absolute_sigma=True)
    errors = STDERR * 0.3 / np.sqrt(VARIANCE)
    assert_allclose(fit.stderr, errors)
    assert_allclose(fit.profile(1), LINE[1] + Z * errors[1] * BOTH_WAYS)
    exact = least_squares(lambda p: (p - 2) / 0.3, 0.0, absolute_sigma=True)
    assert_allclose([exact.stderr, *exact.profile(())], [0.3, 2 - 0.3 * Z, 2 + 0.3 * Z])


@pytest.mark.parametrize("bounds", [None, {"sigma": (0, None)}])
def test_a_skewed_profile_traces_f_no_more(bounds):
    data, calls = Y[:3], []

    def f(p):
        calls.append(p)
        return 3 * pb.log(p["sigma"]) + pb.sum((data - p["mean"]) ** 2) / (2 * p["sigma"] ** 2)

    fit = minimize(f, {"mean": 0.0, "sigma": 1.0}, bounds=bounds)
    traces, mean, sigma = len(calls), data.mean(), data.std()
    rise = lambda s: 3 * np.log(s / sigma) + 1.5 * (sigma / s) ** 2 - 1.5
    assert_allclose(fit.profile("sigma"), crossings(rise, sigma, 1e-3, 1e3), rtol=1e-7)
    half = sigma * np.sqrt(np.expm1(Z**2 / 3))
    assert_allclose(fit.profile("mean"), mean + half * BOTH_WAYS, rtol=1e-7)
    assert len(calls) == traces


@both
def test_an_end_at_a_bound(fitter, quantile):
    fit = fitter(line, np.zeros(2), bounds=(None, [np.inf, LINE[1] + 0.01]))
    assert_allclose(fit.profile(1), [LINE[1] - quantile * STDERR[1], LINE[1] + 0.01])
    fit = fitter(
        lambda p: line([p[0], pb.sqrt(p[1] - 3) + LINE[1] - 0.01]),
        [1.0, 4.0],
        bounds=[(None, None), (3, None)],
    )
    assert_allclose(fit.profile(1), [3, 3 + (0.01 + quantile * STDERR[1]) ** 2])


@pytest.mark.parametrize("is_log", [False, True])
def test_an_end_that_the_data_do_not_give(is_log):
    """A saturation curve that is all but a line: any larger constant fits too."""
    measured = 8 * X / (4 + X) + 0.1 * np.cos(40 * X)
    natural = pb.exp if is_log else lambda p: p
    curve = lambda p: (p[0] * X / (p[1] + X) - measured) / 0.2
    fit = least_squares(lambda p: curve(natural(p)), np.ones(2), absolute_sigma=True)

    def rise(k):
        return np.linalg.lstsq((X / (k + X))[:, None], measured)[1][0] / 0.08 - fit.value

    lower = optimize.brentq(lambda k: rise(k) - Z**2 / 2, 0.01, float(natural(fit.params)[1]))
    assert rise(1e12) < Z**2 / 2
    assert_allclose(fit.profile(1), [np.log(lower) if is_log else lower, np.inf], rtol=1e-6)


def test_an_exact_fit_and_one_with_no_freedom():
    assert_allclose(least_squares(lambda p: p[0] + p[1] * X - 3 * X, [1, 1]).profile(1), 3)
    assert least_squares(lambda p: p - 3, 1.0, bounds=(0, None)).profile(()) == (0, np.inf)


def test_a_lower_minimum_is_an_error():
    fit = minimize(lambda x: (x * x - 1) ** 2 + x / 2, 1.0)
    with pytest.raises(RuntimeError, match="lower minimum") as raised:
        fit.profile(())
    assert minimize(lambda x: (x * x - 1) ** 2 + x / 2, raised.value.params).value < fit.value


def test_fits_that_fail_hide_an_end():
    fit = minimize(lambda p: pb.sum(p * p) / 2 + 0 * pb.log(1 - p[0]), np.full(2, 0.5))
    with pytest.warns(FitWarning, match=r"upper end for params\[0\] is NaN.*beyond 1,"):
        assert_allclose(fit.profile(0), [-Z, np.nan])


def test_data_that_have_changed_are_noticed():
    data = [1.0]
    fit = minimize(lambda x: (x - data[0]) ** 2 if x < 9 else x, 0.0)
    data[0] = 2.0
    with pytest.raises(RuntimeError, match="changed"):
        fit.profile(())


@dataclasses.dataclass
class Record:
    table: object
    pair: object


class Pair(NamedTuple):
    z: object
    rest: object


def test_paths():
    best = Record(np.arange(6.0).reshape(2, 3), Pair(6 + 7j, {(1, 2): [8.0, 9.0]}))
    misses = lambda p: pb.tree.map(lambda a, b: a - b, p, best)
    fit = least_squares(misses, pb.tree.map(lambda x: 0 * x, best), absolute_sigma=True)
    for path, value in [
        (("table", 1, -2), 4),
        (("pair", "z", "imag"), 7),
        (["pair", 1, (1, 2), -1], 9),
    ]:
        assert_allclose(fit.profile(path), value + Z * BOTH_WAYS)
    for path in ["table", "tabel", ("table", 2, 0), ("table", 0.5, 0), ("pair", "z"), X, None]:
        with pytest.raises(ValueError, match="must lead to one number"):
            fit.profile(path)
    for level in [95, 0, np.nan]:
        with pytest.raises(ValueError, match="`level`"):
            fit.profile(("table", 0, 0), level)
    with pytest.raises(TypeError, match="one real number"):
        fit.profile(lambda p: p.table)
    with pytest.raises(TypeError, match="must return arrays"):
        fit.derived(lambda p: None)
    assert fit.derived(lambda p: 2 * p.pair.z) == (12 + 14j, 2 + 2j)


def test_float32():
    x, y = np.float32(X), np.float32(Y)
    fit = least_squares(lambda p: p[0] + p[1] * x - y, np.zeros(2, np.float32))
    error = fit.derived(lambda p: p[1] * 2)[1]
    assert error.dtype == np.float32
    assert_allclose(error, 2 * STDERR[1], rtol=1e-4)
    assert_allclose(fit.profile(1), LINE[1] + T * STDERR[1] * BOTH_WAYS, rtol=1e-4)


def test_a_pickled_fit_opens_in_another_process():
    start = {"level": 0.0, "a": 1.0, "b": 3.0}
    fit = least_squares(lambda p: redundant(p), start)
    program = (
        "import pickle, sys; fit = pickle.load(sys.stdin.buffer); assert not fit.at_bound['a'];"
        "print(float(fit.derived(lambda p: p['a'] * p['b'])[1]), float(fit.stderr['a']))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(fit))
    assert_allclose(np.array(printed.split(), float), [STDERR[1], np.inf])
    with pytest.raises(RuntimeError, match="pickled fit does not keep `f`"):
        pickle.loads(pickle.dumps(fit)).profile("level")
    assert copy.deepcopy(fit).profile("level") == copy.copy(fit).profile("level")


def stored(state):
    """What pickle makes of a fit that was stored with this state."""
    fit = Fit.__new__(Fit)
    fit.__setstate__(state)
    return fit


def test_a_fit_in_the_first_format_opens():
    covariance = np.zeros((4, 4))
    covariance[:2, :2], covariance[2, :3], covariance[:3, 2] = COVARIANCE, np.inf, np.inf
    errors = pb.asarray([*STDERR, np.inf, 0]), pb.asarray(covariance)
    fields = {"params": pb.ones(4), "value": 0.1, "ok": True, "message": "Converged.", "steps": 3}
    old = stored(fields | {"_errors": errors})
    for fit in (old, pickle.loads(pickle.dumps(old))):
        assert fit.at_bound is None and "steps=3" in repr(fit)
        assert_array_equal(fit.stderr, errors[0])
        assert_array_equal(fit.covariance, covariance)
        found = fit.derived(lambda p: [p[0] + p[1] + p[3], p[0] + p[2]])[1]
        assert_allclose(found, [np.sqrt(COVARIANCE.sum()), np.inf])
    with pytest.raises(ValueError, match="upgrade"):
        stored(old.__getstate__() | {"_format": 3})
