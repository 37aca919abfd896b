import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose

import pullback as pb
from pullback.optim import least_squares, minimize

X = np.linspace(0, 1, 20)
Y = 1 + 2 * X + 0.1 * np.random.default_rng(0).standard_normal(20)
DESIGN = np.stack([np.ones(20), X], axis=1)
LINE, (SQUARES,), *_ = np.linalg.lstsq(DESIGN, Y)
VARIANCE = SQUARES / 18
COVARIANCE = VARIANCE * np.linalg.inv(DESIGN.T @ DESIGN)


def by_likelihood(residuals, params, **options):
    """`minimize` of the Gaussian negative log-likelihood, with the variance of the line's fit."""
    loss = lambda *args: pb.sum(pb.tree.ravel(residuals(*args))[0] ** 2) / (2 * VARIANCE)
    return minimize(loss, params, **options)


pytestmark = pytest.mark.filterwarnings("ignore::pullback.optim.FitWarning")
both = pytest.mark.parametrize("fitter", [least_squares, by_likelihood])


def line(p):
    return p["level"] + p["slope"] * X - Y


def valley(p):
    return pb.stack([10 * (p[1] - p[0] ** 2), 1 - p[0]])


def flat(tree):
    return np.asarray(pb.tree.ravel(tree)[0])


@both
def test_a_line_has_the_closed_form_errors(fitter):
    fit = fitter(lambda p, x, y: p["z"] + p["a"][0] * x - y, {"z": 0, "a": (0.0,)}, args=(X, Y))
    assert fit.ok and list(fit.params) == list(fit.stderr) == ["z", "a"]
    assert_allclose(flat(fit.params), LINE, rtol=1e-9)
    assert_allclose(fit.value, SQUARES / 2 if fitter is least_squares else 9, rtol=1e-12)
    assert_allclose(fit.covariance, COVARIANCE, rtol=1e-9)
    assert_allclose(flat(fit.stderr), np.sqrt(np.diag(COVARIANCE)), rtol=1e-9)
    assert_allclose(pickle.loads(pickle.dumps(fit)).covariance, COVARIANCE, rtol=1e-9)


@both
@pytest.mark.parametrize("start", [0.0, 1.0, 1e-9, 1e-30])
@pytest.mark.parametrize("units", [(1e-9, 1e9), (1e12, 1e12), (1e-12, 1e-12)])
def test_the_parameters_units_do_not_matter(fitter, units, start):
    fit = fitter(lambda p: DESIGN @ (p / np.array(units)) - Y, start * np.array(units))
    assert fit.ok
    assert_allclose(fit.params, LINE * units, rtol=1e-8)
    assert_allclose(fit.stderr, np.sqrt(np.diag(COVARIANCE)) * units, rtol=1e-8)


@both
@pytest.mark.parametrize("size", [1e-20, 1.0, 1e20])
def test_the_objectives_units_do_not_matter(fitter, size):
    fit = fitter(lambda p: size * valley(p), np.array([-1.2, 1]))
    assert fit.ok
    assert_allclose(fit.params, 1, rtol=1e-9)


@pytest.mark.parametrize("size", [1e-300, 1e-170, 1e-60, 1e60, 1e170, 1e300])
def test_residuals_whose_squares_are_out_of_range(size):
    errors = np.sqrt(np.diag(COVARIANCE))
    residuals = lambda p, unit: size * (DESIGN @ (p / unit) - Y)
    for unit in (1, size):
        fit = least_squares(residuals, np.full(2, 0.5 * unit), args=(unit,))
        assert fit.ok
        assert_allclose(fit.value, float(SQUARES) / 2 * size * size, rtol=1e-9)
        assert_allclose(fit.params, LINE * unit, rtol=1e-9)
        assert_allclose(fit.stderr, errors * unit, rtol=1e-9)


@pytest.mark.parametrize("start", [0.0, 1.0])
@pytest.mark.parametrize("size", [1e-170, 1e-40])
def test_a_solution_far_smaller_than_the_start(start, size):
    fit = least_squares(lambda p: DESIGN @ p - size * Y, np.full(2, start))
    assert fit.ok
    assert_allclose(fit.params, size * LINE, rtol=1e-9)
    fit = least_squares(lambda p: p[0] * pb.exp(p[1] * X) - size * np.exp(2 * X), [start, 1.0])
    assert fit.ok
    assert_allclose(flat(fit.params), [size, 2], rtol=1e-9)


@pytest.mark.parametrize("size", [1e-200, 1.0, 1e200])
def test_a_solution_of_zero_without_residuals(size):
    fit = least_squares(lambda p: size * DESIGN @ p, np.array([1.0, 0.3]))
    assert fit.ok and np.abs(fit.params).max() < 1e-15


def test_residuals_that_fall_through_the_whole_range():
    fit = least_squares(lambda p: pb.exp(p) - np.array([1.0, 3]), 400.0)
    assert fit.ok
    assert_allclose(fit.params, np.log(2), rtol=1e-7)


def test_a_large_constant_does_not_end_the_search():
    fit = minimize(lambda p: 1e9 + pb.sum(valley(p) ** 2), np.array([-1.2, 1]))
    assert_allclose(fit.params, 1, rtol=1e-7)


def test_the_errors_of_a_normal_sample():
    loss = lambda p: pb.sum(0.5 * ((Y - p[0]) / p[1]) ** 2 + pb.log(p[1]))
    fit = minimize(loss, [0.0, 30.0])
    assert_allclose(flat(fit.params), [Y.mean(), Y.std()], rtol=1e-10)
    assert_allclose(flat(fit.stderr), Y.std() / np.sqrt([20, 40]), rtol=1e-10)


@both
def test_what_the_data_do_not_determine_has_infinite_errors(fitter):
    start = {"level": 0.5, "a": 1.0, "b": 3.0, "unused": 7.0}
    fit = fitter(lambda p: line(p | {"slope": p["a"] * p["b"]}), start)
    assert fit.ok and float(fit.params["unused"]) == pytest.approx(7)
    assert_allclose(fit.params["a"] * fit.params["b"], LINE[1], rtol=1e-8)
    assert_allclose(flat(fit.stderr), [np.sqrt(COVARIANCE[0, 0]), np.inf, np.inf, np.inf])


@pytest.mark.parametrize("count", [2, 3])
def test_too_few_residuals_determine_no_error(count):
    fit = least_squares(valley, np.zeros(count))
    assert fit.ok and fit.value < 1e-25 and np.isinf(flat(fit.stderr)).all()


@both
@pytest.mark.parametrize(
    "bounds",
    [
        (None, {"slope": 1.5}),
        (-10, {"slope": 1.5, "level": np.inf}),
        {"slope": (None, 1.5)},
        {"slope": (1.5, 1.5)},
    ],
)
def test_bounds(fitter, bounds):
    fit = fitter(line, {"level": 0.0, "slope": 1.5}, bounds=bounds)
    assert fit.ok
    assert_allclose(flat(fit.params), [np.mean(Y - 1.5 * X), 1.5], rtol=1e-7)
    assert (fit.stderr["slope"] == 0) == (bounds == {"slope": (1.5, 1.5)})


@both
@pytest.mark.parametrize("kind", [np.array, list])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_list_of_tuples_bounds_each_entry(fitter, kind, size):
    # Two of these would also pass for (lower, upper), with the start inside.
    pairs = [(0, 1), (2, 5), (None, 4)][:size]
    fit = fitter(lambda p: pb.asarray(p) - 9, kind([1.0, 2.0, 3.0][:size]), bounds=pairs)
    assert_allclose(flat(fit.params), [1, 5, 4][:size])


@both
def test_no_trial_leaves_the_bounds(fitter):
    def residuals(p):
        assert 0 <= p[0] <= 0.3 and 0 <= p[1] <= 0.7
        return p - 2

    fit = fitter(residuals, np.zeros(2), bounds=(0, [0.3, 0.7]))
    assert fit.ok
    assert_allclose(fit.params, [0.3, 0.7])


@both
def test_dataclasses_and_float32(fitter):
    @dataclasses.dataclass
    class Line:
        level: object
        slope: object

    start = Line(np.float32(0), np.zeros(1, np.float32))
    x, y = X.astype(np.float32), Y.astype(np.float32)
    fit = fitter(lambda p: p.level + p.slope * x - y, start, bounds=(Line(0, None), 5))
    assert fit.ok and fit.params.slope.dtype == np.float32 and fit.stderr.slope.shape == (1,)
    assert_allclose(flat(fit.params), LINE, rtol=1e-3)


def by_factorisation(x):
    return 2 * pb.log(pb.linalg.cholesky(pb.reshape(x, (1, 1)))[0, 0])


def by_raising(x):
    if x <= 0:
        raise np.linalg.LinAlgError("not positive")
    return pb.log(x)


def by_its_slope(x):
    """Below 0 the value is near the target, and the derivative is NaN."""
    return pb.where(x > 0, pb.log(x), -8.9) + nan_slope(x)


def nan_slope(x):
    zero = pb.minimum(x, 0) - pb.stop_gradient(pb.minimum(x, 0))
    return pb.sqrt(zero) - pb.sqrt(2 * zero)


@both
@pytest.mark.parametrize("log", [pb.log, by_factorisation, by_raising, by_its_slope])
def test_a_failed_trial_point_is_stepped_back_from(fitter, log):
    fit = fitter(lambda x: log(x) + 9, 0.7)
    assert fit.ok
    assert_allclose(fit.params, np.exp(-9), rtol=1e-9)


@both
def test_a_wall_of_failures_is_not_a_minimum(fitter):
    fit = fitter(lambda x: x + 0 * by_factorisation(x - 1), 3.0)
    assert not fit.ok and "cholesky" in fit.message
    assert_allclose(fit.params, 1, rtol=1e-6)


@both
def test_a_failure_at_the_start_raises(fitter):
    with pytest.raises(pb.linalg.LinAlgError):
        fitter(by_factorisation, -1.0)
    with pytest.raises(ValueError, match="value of `f` is not finite at the start"):
        fitter(pb.log, -1.0)
    with pytest.raises(ValueError, match="derivative of `f` is not finite"):
        fitter(lambda x: 1 + pb.sqrt(x), 0.0)


@both
def test_a_fault_in_the_function_is_not_taken_for_a_bad_point(fitter):
    with pytest.raises(KeyError):
        fitter(lambda x: x - 5 if x < 2 else {}["oops"], 0.0)
    with pytest.raises(pb.TraceError):
        fitter(lambda x: float(x) - 5, 0.0)


@both
def test_a_wrong_derivative_is_not_convergence(fitter):
    fit = fitter(lambda x: 2 * pb.stop_gradient(x) - x - 1, 3.0)
    assert not fit.ok and "not zero" in fit.message


@both
def test_a_traceable_function_is_not_called_at_each_step(fitter):
    calls = []
    fit = fitter(lambda p: calls.append(1) or valley(p), np.array([-1.2, 1]))
    assert len(calls) <= 2 < fit.steps


@both
def test_the_step_limit_and_the_progress(fitter, capsys):
    values = []
    start = np.array([-1.2, 1])
    fit = fitter(valley, start, max_steps=4, progress=lambda *report: values.append(report))
    assert not fit.ok and "max_steps" in fit.message
    assert [step for step, _ in values] == [1, 2, 3, 4] and values[-1][1] == fit.value
    assert_allclose(fitter(valley, start, max_steps=0).params, start)
    assert capsys.readouterr().err == ""
    fit = fitter(valley, fit.params, progress=True)
    assert fit.ok and f"{fit.steps} steps" in capsys.readouterr().err


@both
@pytest.mark.parametrize("residual", [lambda x: x, lambda x: x**2, lambda x: x**2 + 1])
@pytest.mark.parametrize("start", [0.0, 1.7])
def test_degenerate_minima_at_zero(fitter, residual, start):
    fit = fitter(residual, start)
    assert fit.ok and abs(float(fit.params)) < 1e-6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "f", [lambda p: p[0] ** 2 - p[1] ** 2, lambda p: p[0] + p[1] ** 2, lambda p: -p @ p]
)
def test_a_saddle_or_a_slope_is_not_a_minimum(f):
    with pytest.warns(pb.optim.FitWarning):
        assert not minimize(f, np.array([1.0, 0.0]), max_steps=100).ok


@pytest.mark.parametrize("start", [0.0, 0.3, 1.0, 7.0])
@pytest.mark.parametrize("size", [1, 3, 250])
@pytest.mark.parametrize("level", [0, 100])
def test_an_inflection_is_not_a_minimum(start, size, level):
    assert not minimize(lambda p: level + pb.sum(p**3), np.full(size, start), max_steps=200).ok
    fit = minimize(lambda p: level + pb.sum(p**3 + p**4), np.full(size, start))
    assert fit.ok
    assert_allclose(fit.params, -0.75, rtol=1e-5)


@both
@pytest.mark.parametrize("power", [3, 5])
def test_a_search_goes_on_past_an_inflection_among_curved_directions(fitter, power):
    fit = fitter(lambda p: pb.concat([p[0] ** power + 8, p[1:] - 1]), np.zeros(12))
    assert fit.ok
    assert_allclose(fit.params, [-(8 ** (1 / power))] + [1] * 11, rtol=1e-7)


def test_many_parameters_form_no_hessian_until_asked():
    calls, weights = [], np.linspace(1, 50, 300)
    fit = minimize(lambda x: calls.append(1) or pb.sum(weights * (x - 2) ** 2) / 2, np.zeros(300))
    assert fit.ok and len(calls) == 1
    assert_allclose(fit.params, 2, rtol=1e-8)
    assert_allclose(fit.stderr, weights**-0.5)


@both
@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"bounds": (1, 2)}, ValueError, r"params\['level'\] starts at 0"),
        ({"bounds": {"slope": (2, 1)}}, ValueError, r"params\['slope'\]"),
        ({"bounds": {"slop": (0, 1)}}, ValueError, "does not match"),
        ({"bounds": (0, 1, 2)}, ValueError, "pair"),
        ({"bounds": (0, 0)}, ValueError, "free to move"),
        ({"bounds": (np.nan, 1)}, ValueError, "nan"),
        ({"bounds": (np.zeros(3), 1)}, pb.ShapeError, "its bound"),
        ({"bounds": ("low", 1)}, TypeError, "low"),
        ({"args": X}, TypeError, "tuple"),
        ({"max_steps": -1}, ValueError, "max_steps"),
        ({"method": "BFGS"}, TypeError, "SciPy's `method`"),
        ({"jac": True}, TypeError, "leave it out"),
        ({"options": {"maxiter": 5}}, TypeError, "`max_steps`"),
        ({"step": 1}, TypeError, "'step'.*`args`, `bounds`"),
    ],
)
def test_bad_arguments_are_refused(fitter, options, error, match):
    with pytest.raises(error, match=match) as raised:
        fitter(line, {"level": 0.0, "slope": 0.0}, **options)
    assert isinstance(raised.value, pb.Error) and "test_fitting.py:" in str(raised.value)


def test_the_drivers_are_not_imported_with_the_package():
    code = "import sys, pullback; sys.exit('scipy' in sys.modules or 'tqdm' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=pb.__path__[0] + "/..")


@both
def test_outside_code_with_only_a_reverse_rule(fitter):
    @pb.custom_vjp
    def predict(p):
        return pb.callback(lambda p: DESIGN @ p, Y, p)

    backward = lambda _, y_bar: (pb.callback(lambda y_bar: y_bar @ DESIGN, LINE, y_bar),)
    predict.defvjp(lambda p: (predict(p), None), backward)
    fit = fitter(lambda p: predict(p) - Y, np.zeros(2))
    assert fit.ok
    assert_allclose(fit.params, LINE, rtol=1e-9)
    assert_allclose(fit.covariance, COVARIANCE, rtol=1e-7)


def test_a_fit_within_a_fit_leaves_the_blas_threads_as_they_were():
    def loss(x):
        assert minimize(lambda y: (y - 1) ** 2, 0.0).ok
        return (x - 2) ** 2 if x < 5 else x

    minimize(pb.square, 1.0)  # Loads the libraries.
    before = threadpoolctl.threadpool_info()
    assert minimize(loss, 0.0).ok
    assert threadpoolctl.threadpool_info() == before


@both
def test_a_solve_that_blows_up_is_stepped_back_from(fitter):
    """y = 1 / (1 - rate t) has a pole just beyond the last time."""
    exact, failures = 1 / (1 - 0.98 * X), []

    def residuals(rate):
        if rate > 1:  # Keeps it eager, so that the failures can be counted.
            failures.append(rate)
        return pb.ode.solve(lambda t, y, k: k * y * y, 1.0, X, rate, rtol=1e-10).ys - exact

    fit = fitter(residuals, 0.6)
    assert fit.ok and failures
    assert_allclose(fit.params, 0.98, rtol=1e-8)


@both
def test_a_fit_through_a_solve_at_its_default_tolerance(fitter):
    solved = lambda p: pb.ode.solve(lambda t, y, k: k * y, p[0], X, p[1]).ys - Y
    fit, expected = (fitter(f, np.ones(2)) for f in (solved, lambda p: p[0] * pb.exp(p[1] * X) - Y))
    assert fit.ok
    assert_allclose(fit.params, expected.params, rtol=1e-5)
    assert_allclose(fit.stderr, expected.stderr, rtol=1e-4)


@both
@pytest.mark.parametrize(("unit", "start"), [(1e-14, 0.0), (1e-14, 1.0), (1.0, 1e10)])
def test_a_minimum_near_a_bound_is_not_taken_for_the_bound(fitter, unit, start):
    fit = fitter(lambda p: DESIGN @ p / unit - Y, np.full(2, start), bounds=(0, None))
    assert fit.ok
    assert_allclose(fit.params, LINE * unit, rtol=1e-7)
