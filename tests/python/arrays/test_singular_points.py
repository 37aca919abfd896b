"""No NaN where a function is smooth, and no hidden NaN where it is not."""

import numpy as np
import pytest
import scipy.integrate
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

INF, NAN = np.inf, np.nan


@pytest.fixture(params=["plain", "jit"])
def run(request):
    return lambda f, *args: (pb.jit(f) if request.param == "jit" else f)(*map(pb.asarray, args))


def test_products_with_zeros(run):
    x = [2.0, 0, 5]
    assert_array_equal(run(pb.grad(lambda x: pb.sum(pb.cumprod(x))), x), [1, 12, 0])
    assert_array_equal(run(pb.hessian(pb.prod), x), [[0, 5, 0], [5, 0, 2], [0, 2, 0]])
    assert_array_equal(run(pb.hessian(pb.prod), [0.0, 0, 5]), [[0, 5, 0], [5, 0, 0], [0, 0, 0]])
    assert_array_equal(run(pb.prod, [0, INF]), NAN)


def test_a_later_nan_stays_out_of_an_earlier_gradient(run):
    x = [2.0, 3, NAN]
    assert_array_equal(run(pb.grad(lambda x: pb.cumprod(x)[1]), x), [3, 2, 0])
    assert_array_equal(run(pb.grad(lambda x: pb.convolve(x, x)[1]), x), [6, 4, 0])
    assert_array_equal(run(pb.grad(pb.nanmean), x), [0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("x", "value", "gradient"),
    [
        ([1e16, 1e16], 1e16, [0.5, 0.5]),
        ([-1e3, -1e3], np.log(2) - 1e3, [0.5, 0.5]),
        ([0, -50.0], np.exp(-50), [1, np.exp(-50)]),
        ([1, -INF], 1, [1, 0]),
        ([1, INF], INF, [0, 1]),
        ([-INF, -INF], -INF, [0.5, 0.5]),
        ([NAN, 1], NAN, [NAN, NAN]),
        ([1, NAN], NAN, [NAN, NAN]),
        ([], -INF, []),
    ],
)
def test_logsumexp_at_extremes(run, x, value, gradient):
    for actual, expected in zip(
        run(pb.value_and_grad(pb.logsumexp), x), (value, gradient), strict=True
    ):
        assert_allclose(actual, expected, rtol=1e-14)


def test_softmax_with_masked_scores(run):
    x = [800.0, -INF, 800]
    assert_array_equal(run(pb.softmax, x), [0.5, 0, 0.5])
    assert_array_equal(run(pb.grad(lambda x: pb.log_softmax(x)[0]), x), [0.5, 0, -0.5])
    assert_array_equal(run(pb.hessian(pb.logsumexp), x)[0], [0.25, 0, -0.25])
    assert_array_equal(run(pb.softmax, [-INF, -INF]), [NAN, NAN])
    assert run(pb.softmax, []).shape == (0,)


def test_interp_at_knots_and_beyond(run):
    f = pb.vmap(pb.value_and_grad(lambda x: pb.interp(x, [0, 1, 1, 3], [0, 2, 5, 4])))
    values, slopes = run(f, [-INF, 0, 1, 3, INF, NAN])
    assert_array_equal(values, [0, 0, 5, 4, 4, NAN])
    assert_array_equal(slopes, [0, 2, -0.5, 0, 0, NAN])
    assert_array_equal(run(pb.interp, [0, 0.5, 2], [0, 1], [1, INF]), [1, INF, INF])


def test_a_spline_reproduces_a_cubic_wherever_its_knots_are(run):
    f = lambda t, knots: pb.cubic_spline(t, knots, knots**3)
    knots = [0, 0.1, 1, 2.5, 4]
    for t in (-1.0, 1.0, 1.7):
        t_bar, knots_bar = run(pb.grad(f, (0, 1)), t, knots)
        assert_allclose([t_bar, run(pb.hessian(f), t, knots)], [3 * t**2, 6 * t])
        assert_allclose(knots_bar, 0, atol=1e-10)


def test_nan_sorts_last_and_wins(run):
    x = np.array([1, NAN, -INF, NAN, 1])
    assert_array_equal(run(pb.argsort, x), [2, 0, 4, 1, 3])
    assert_array_equal(run(lambda x: pb.argsort(x, descending=True), x), [1, 3, 0, 4, 2])
    assert_array_equal(run(lambda x: [pb.argmax(x), pb.argmin(x)], x), [1, 1])
    assert_array_equal(run(lambda x: [pb.median(x[:3]), pb.quantile(x, 0)], x), [NAN, NAN])
    assert_array_equal(run(pb.unique, x), [-INF, 1, NAN])
    assert_array_equal(run(pb.unique_values, x), [-INF, 1, NAN, NAN])
    for side in ("left", "right"):
        found = run(lambda x, side=side: pb.searchsorted(pb.sort(x), x, side), x)
        assert_array_equal(found, np.searchsorted(np.sort(x), x, side))


def test_spread_of_equal_and_of_distant_numbers(run):
    assert_array_equal(run(pb.grad(pb.std), [3.0, 3]), [0, 0])
    assert run(pb.var, [1e9, 1e9 + 1]) == 0.25
    assert_array_equal(run(lambda x: pb.var(x, ddof=1), [1.0]), NAN)


def test_a_polynomial_at_zero():
    f = pb.hessian(pb.polyval, 1)
    for mode in (f, pb.jit(f, shapes=[(None,), None])):
        assert mode(np.array([2.0, 3, 4, 5]), 0.0) == 6


def test_cumulative_trapezoid_is_scipys():
    y, x = np.arange(8.0).reshape(4, 2) ** 2, [0, 1, 3, 4]
    for initial in (None, 0):
        expected = scipy.integrate.cumulative_trapezoid(y, x, axis=0, initial=initial)
        assert_allclose(pb.cumulative_trapezoid(y, x, axis=0, initial=initial), expected)


def test_interp_beside_infinite_values(run):
    x, knots = np.arange(-0.5, 5.6, 0.5), np.arange(6.0)
    values = [-INF, 0, INF, INF, -INF, 1]
    assert_array_equal(run(pb.interp, x, knots, values), np.interp(x, knots, values))
