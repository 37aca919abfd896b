"""`optim.argmin` against closed forms: far starts, saddles, units, and no minimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb


def argmin(f, x0, **options):
    return pb.optim.argmin(lambda x, _: f(x), x0, **options)


def rosenbrock(x):
    return pb.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize(
    ("f", "starts", "size"),
    [
        (lambda x: pb.exp(x) - 2 * x, [-600, -30, 0, 8, 600], np.log(2)),
        (lambda x: pb.logaddexp(x - 3, 3 - x), [-1e9, -40, 3, 5000], 3),
        (lambda x: x - pb.log(x), [1e-100, 1.9, 2, 1e40], 1),
        (lambda x: pb.log1p((x - 5) ** 2), [-1e6, 4, 6, 100], 5),
        (lambda x: pb.exp(2 * x) - pb.exp(x), [-200, -3, 50, 300], np.log(2)),
        (lambda x: pb.cos(x), [0, 1e-9, -0.3], np.pi),
        (lambda x: x**6 - x**4, [0, 1e20], (2 / 3) ** 0.5),
        (lambda x: x * x - abs(x), [0, 7], 0.5),
        (lambda x: pb.sqrt(x * x) + (x - 2) ** 2, [0, -3], 1.5),
        (lambda x: (x - 1) ** 2, [1e100, 1], 1),
        (lambda x: pb.cosh(x), [0, 3, -500], 0),
        (lambda x: 1e18 + pb.cosh(x - 1), [0, 30], 1),
    ],
)
def test_far_starts_and_starts_on_a_maximum(f, starts, size):
    found = pb.vmap(lambda x0: argmin(f, x0))(np.array(starts, float))
    assert_allclose(abs(found), size, rtol=2e-15, atol=1e-50)


@pytest.mark.parametrize("n", [2, 60])
@pytest.mark.parametrize("first", [0.0, 3.0])
def test_it_leaves_a_saddle_that_symmetry_leads_to(n, first):
    f = lambda x: pb.sum(pb.diff(x[1:]) ** 2) + x[0] ** 2 * (1 + x[1] ** 2) + (x[-1] ** 2 - 1) ** 2
    x = argmin(f, np.r_[first, np.zeros(n - 1)])
    assert_allclose(abs(x), np.r_[0, np.ones(n - 1)], atol=1e-13)


def test_units_and_origins_do_not_matter():
    rng = np.random.default_rng(0)
    units, scales = 10 ** rng.uniform(-40, 40, (40, 3)), 10 ** rng.uniform(-60, 60, 40)
    origins = units * rng.normal(size=(40, 3)) * 10 ** rng.uniform(-3, 6, (40, 3))

    def solve(unit, origin, scale):
        return argmin(lambda x: scale * rosenbrock((x - origin) / unit), origin - 1.2 * unit)

    errors = np.abs(pb.vmap(solve)(units, origins, scales) - origins - units) / units
    assert np.all(errors.max(1) <= 1e-14 * (1 + np.abs(origins / units).max(1)))


def test_a_loss_in_pieces():
    huber = lambda r: pb.where(abs(r) < 1, r * r / 2, abs(r) - 0.5)
    middle = lambda x0: argmin(lambda x: pb.sum(huber(x - np.array([-9, 2, 2.5, 3.3, 40]))), x0)
    assert_allclose(pb.vmap(middle)(np.linspace(-60, 60, 200)), 2.6, rtol=1e-14)


def test_cancellation_in_f_is_no_kink():
    assert_allclose(argmin(lambda x: (x + 1e6 - 1e6 - 0.1) ** 2, 100.0), 0.1, rtol=1e-8)


@pytest.mark.parametrize(
    ("f", "x0", "cause"),
    [
        (lambda x: x, 0.0, "without bound"),
        (lambda x: x**3, 0.0, "without bound"),
        (lambda x: x[0] * x[1], [0.0, 0.0], "without bound"),
        (pb.exp, 0.0, "flat.*infinity"),
        (lambda x: 1 + pb.logaddexp(0, -x), 0.0, "flat"),
        (lambda x: (x - 1) ** 4, 0.0, "flat"),
        (lambda x: x[0] ** 2, [3.0, 0.0], "flat where unknown 1"),
        (lambda x: (x[0] + x[1] - 1) ** 2, [3.0, 0.0], "flat"),
        (lambda x: (x @ x - 1) ** 2, [3.0, 0.2], "flat"),
        (lambda x: pb.sum((pb.diff(x) - 0.1) ** 2), np.zeros(500), "flat"),
        (lambda x: x**4, 1.0, "flat"),
        (lambda x: x[0] + (x[1] - x[0]) ** 2, [0.0, 0.0], "without bound"),
        (lambda x: pb.maximum(x, 0) ** 2, 1.0, "flat"),
        (lambda x: pb.minimum(3 * x - 0.1, 0) ** 2, -7.0, "flat"),
        (lambda x: pb.where(x >= 0, pb.cosh(x), 1), 2.0, "flat"),
        (lambda x: pb.maximum(pb.exp(x) - 1, 0) ** 2, 2.0, "flat"),
        (lambda x: pb.max(pb.stack([x, 0 * x])) ** 2, 1.0, "flat"),
        (lambda x: pb.maximum(x[0] + x[1], 0) ** 2 + (x[0] - x[1]) ** 2, [3.0, 1.0], "flat"),
        (lambda x: pb.sum(pb.maximum(x, 0) ** 2) + pb.sum(pb.diff(x) ** 2), np.ones(50), "flat"),
        (abs, 1.3, "kink"),
        (lambda x: abs(x) + x * x, 0.0, "kink"),
        (lambda x: abs(x[0] - 0.3) + x[0] ** 2 + (x[1] - x[0]) ** 2, [2.0, 1.0], "kink"),
        (lambda x: pb.sqrt(x) + x, 1.0, "domain"),
        (lambda x: (x + 1) ** 2 + pb.where(x < 0, np.inf, 0), 1.0, "domain"),
        (pb.log, -1.0, "NaN or infinite at `x0`"),
    ],
)
def test_no_minimum_raises_with_the_cause(f, x0, cause):
    with pytest.raises(pb.RootError, match=cause):
        argmin(f, x0)


@pytest.mark.parametrize(
    "loss",
    [
        lambda r: pb.maximum(r, 0) ** 2 + 5 * pb.minimum(r, 0) ** 2,
        lambda r: r * abs(r) + 3 * r * r,
        lambda r: pb.where(r > 0, 1, 5) * r * r,
    ],
)
def test_a_minimum_where_two_curved_pieces_meet(loss):
    best = lambda a: pb.optim.argmin(lambda x, a: loss(x - a), 4.0, a**2)
    assert_allclose(pb.value_and_grad(best)(1.0), [1, 2])
    assert_allclose([pb.jit(pb.jacfwd(best))(1.0), pb.hessian(best)(1.0)], 2)


def test_a_long_chain_of_valleys_gets_the_trials_that_it_needs():
    assert_allclose(argmin(rosenbrock, np.zeros(4000)), 1)


def test_a_quadratic_that_is_too_stiff_is_refused_in_a_few_trials():
    y, trials = np.sin(np.linspace(0, 6, 20_000)), []

    def f(x):
        count = lambda first: trials.append(first) or first
        first = pb.callback(count, np.zeros(()), pb.stop_gradient(x[0]))
        return pb.sum((x - y) ** 2) + 1e12 * pb.sum(pb.diff(x, n=2) ** 2) + 0 * first

    with pytest.raises(pb.RootError, match="stiffer"):
        argmin(f, np.zeros(20_000))
    assert 0 < len(trials) < 200


def log_by_argmin(a, **options):
    return pb.optim.argmin(lambda x, a: pb.sum(pb.exp(x) - a * x), pb.zeros_like(a), a, **options)


@pytest.mark.parametrize("n", [1, 12])
def test_a_failed_member(n):
    a = np.array([2.0, -1, 4])[:, None] * np.ones(n)
    with pytest.raises(pb.RootError, match=r"without bound.*member 1"):
        pb.vmap(log_by_argmin)(a)
    quiet = pb.vmap(lambda a: log_by_argmin(a, on_failure="nan"))
    assert_allclose(quiet(a), np.log(np.where(a > 0, a, np.nan)))
    masked = lambda a: pb.sum(pb.where(a > 0, quiet(a), 0))
    assert_allclose(pb.jit(pb.grad(masked))(a), np.where(a > 0, 1 / a, 0))
    assert np.isnan(pb.grad(lambda a: pb.sum(quiet(a)))(a)[1]).all()


def test_a_member_does_not_depend_on_the_others():
    a = np.geomspace(1e-9, 1e9, 700)
    assert_array_equal(pb.vmap(log_by_argmin)(a)[::233], [log_by_argmin(x) for x in a[::233]])


def test_independent_unknowns_have_searches_of_their_own():
    rng = np.random.default_rng(0)
    a, starts = 10 ** rng.uniform(-30, 30, 3000), rng.uniform(-500, 500, 3000)
    assert_allclose(argmin(lambda x: pb.sum(pb.exp(x)) - a @ x, starts), np.log(a), atol=1e-13)


@pytest.mark.parametrize("n", [1, 30])
def test_the_fourth_derivative(n):
    def f(a):
        return argmin(lambda x: pb.sum(pb.exp(x) - a * x) + pb.sum(pb.diff(x) ** 2), np.zeros(n))[0]

    forward = lambda f: lambda a: pb.jvp(f, (a,), (1.0,))[1]
    assert_allclose(forward(pb.grad(pb.grad(forward(f))))(2.0), -6 / 16)


def test_a_large_problem_in_any_order():
    order = np.random.default_rng(0).permutation(20_000)

    def sag(load):
        energy = lambda u: pb.sum(pb.diff(u[order]) ** 2) + pb.sum(u**4 / 4 - load * u)
        return argmin(energy, np.linspace(-1, 1, 20_000))[7]

    assert_allclose(pb.value_and_grad(sag)(8.0), [2, 1 / 12], rtol=1e-13)


def test_it_steps_back_from_a_factorisation_that_fails():
    def f(x):
        factor = pb.linalg.cholesky(pb.asarray([[x, 1.0], [1.0, x]]))
        return 5 * x - 2 * pb.sum(pb.log(pb.diagonal(factor)))

    found = pb.vmap(lambda x0: argmin(f, x0))(np.array([1.01, 50]))
    assert_allclose(found, (1 + 26**0.5) / 5, rtol=1e-14)


def test_trees_float32_and_complex_numbers():
    f = lambda x, a: (x["a"] - a) ** 2 + pb.sum(abs(x["b"] - 1j * x["a"]) ** 2)
    x = pb.optim.argmin(f, {"a": 0, "b": np.ones(2, complex)}, 3.0)
    assert_allclose([x["a"], *x["b"]], [3, 3j, 3j], atol=1e-14)
    single = pb.optim.argmin(lambda x, a: pb.exp(x) - a * x, np.float32(8), 3.0)
    assert single.dtype == np.float32
    assert_allclose(single, np.log(3), rtol=3e-7)


def test_in_a_loop_a_branch_and_a_right_hand_side():
    guarded = lambda a: pb.cond(a > 0, log_by_argmin, lambda a: a, a)
    assert_allclose(pb.vmap(pb.grad(guarded))(np.array([4.0, -1])), [0.25, 1])
    twice = lambda a: pb.fori_loop(0, 2, lambda _, a: log_by_argmin(a), a)
    assert_allclose(pb.jit(pb.grad(twice))(5.0), 1 / (5 * np.log(5)))
    growth = lambda y0: pb.ode.solve(lambda t, y, _: y * log_by_argmin(y), y0, [0, 1.0]).y_end
    assert_allclose(pb.value_and_grad(growth)(2.0), [2**np.e, np.e * 2 ** (np.e - 1)], rtol=1e-4)


def test_minimize_steps_back_from_a_point_with_no_minimum():
    fit = pb.optim.minimize(lambda a: 100 * a - log_by_argmin(a), 1.0)
    assert fit.ok
    assert_allclose(fit.params, 0.01)


@pytest.mark.parametrize(
    ("f", "x0", "error"),
    [
        (lambda x: x * x, np.ones(2), pb.ShapeError),
        (lambda x: (x, x), 1.0, TypeError),
        (lambda x: 1j * x, 1.0, TypeError),
        (lambda x: 1.0, {}, ValueError),
    ],
)
def test_bad_arguments(f, x0, error):
    with pytest.raises(error, match="argmin"):
        argmin(f, x0)
