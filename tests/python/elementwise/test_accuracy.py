"""Values and derivatives against mpmath, in the tails and at special values."""

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from elementwise.accuracy import FUNCTIONS, exact_log_ndtr

words = str.split
DTYPES = [np.float32, np.float64]


def derivative(f, order):
    for _ in range(order):
        f = pb.grad(f)
    return f


def both_ways(f, *arguments):
    """f of each element, by the plain loops and by a compiled kernel."""
    plain = np.array([np.asarray(f(*row)) for row in zip(*arguments, strict=True)])
    return plain, np.asarray(pb.jit(pb.vmap(f))(*map(np.asarray, arguments)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_ulp_error(function, dtype):
    assert max(function.worst_errors(dtype, 250)) <= function.bound


SCIPY = words("""
    expit log_expit logit erf erfc ndtr log_ndtr ndtri gammaln digamma softplus
""")
NUMPY = words("""
    exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh ceil trunc rint signbit isinf
""")
NUMPY_PAIRS = words("""
    pow hypot atan2 fmod copysign nextafter logaddexp logaddexp2 heaviside
""")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*SCIPY, *NUMPY, *NUMPY_PAIRS, "xlogy", "xlog1py"])
def test_special_values(name, dtype):
    info = np.finfo(dtype)
    sizes = np.array([0, info.smallest_normal, 0.5, 1, 2, 3, 1e30, info.max, np.inf], dtype)
    values = np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])
    if name == "gammaln":
        values = values[values != -np.inf]  # SciPy gives -inf there, and C +inf.
    unary = name in SCIPY or name in NUMPY
    arguments = [values] if unary else [a.ravel() for a in np.meshgrid(values, values)]
    from_numpy = name in NUMPY or name in NUMPY_PAIRS
    with np.errstate(all="ignore"):
        expected = getattr(np if from_numpy else scipy.special, name)(*arguments)
    for f in (getattr(pb, name), pb.jit(getattr(pb, name))):
        result = np.asarray(f(*arguments))
        assert_allclose(result, expected, rtol=0 if name == "nextafter" else 8 * info.eps)
        if from_numpy:
            zero = expected == 0
            assert_array_equal(np.signbit(result[zero]), np.signbit(expected[zero]))


TAILS = {
    "tanh": (mp.tanh, [-300, -25, 1e-9, 12, 25]),
    "expm1": (mp.expm1, [-600, -40, 1e-12]),
    "asin": (mp.asin, [-1 + 1e-12, 1e-10, 1 - 1e-9]),
    "atanh": (mp.atanh, [-1 + 1e-12, 1e-10, 1 - 1e-9]),
    "asinh": (mp.asinh, [-1e60, 1e-10, 1e20]),
    "acosh": (mp.acosh, [1 + 1e-12, 1e60]),
    "sigmoid": (mp.sigmoid, [-600, -40, 1e-9, 40, 600]),
    "log_sigmoid": (lambda x: -mp.log1p(mp.exp(-x)), [-600, -40, 0, 40, 600]),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), [-600, -40, 0, 40, 600]),
    "logit": (lambda p: mp.log(p / (1 - p)), [1e-30, 0.3, 1 - 1e-12]),
    "erf": (mp.erf, [-20, 1e-9, 7]),
    "ndtr": (mp.ncdf, [-30, 0.5, 30]),
    "log_ndtr": (exact_log_ndtr, [-1e9, -1e4, -40, -4.01, -3.99, 0, 5, 30]),
    "lgamma": (lambda x: mp.loggamma(x).real, [-20.3, -1.5, -0.4, -1e-9, 1e-20, 1, 8, 1e12]),
    "sinc": (mp.sincpi, [-7.3, 1e-9, 0.63, 0.64, 100.25]),
}


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("name", TAILS)
def test_derivatives_keep_their_digits_in_the_tails(name, order):
    exact, points = TAILS[name]
    points = [float(x) for x in points]
    with mp.workdps(150 if name == "lgamma" else 330):  # Its setup grows fast with the digits.
        expected = [
            float(mp.diff(exact, x, order, h=mp.mpf(10) ** -50 * max(abs(x), 1e-9))) for x in points
        ]
    for result in both_ways(derivative(getattr(pb, name), order), points):
        assert_allclose(result, expected, rtol=1e-12)


@pytest.mark.parametrize("order", [0, 1, 2, 3, 8, 30, 100])
def test_polygamma_of_any_order(order):
    x = np.array([-30.3, -2.75, -0.1, 0.3, 1, 9.5, 25, 110, 3000])
    with mp.workdps(40):
        expected = [float(mp.psi(order, mp.mpf(point))) for point in x]
    for result in both_ways(lambda x: pb.polygamma(order, x), x):
        assert_allclose(result, expected, rtol=1e-13)


@pytest.mark.parametrize("order", [-1, 101])
def test_polygamma_refuses_other_orders(order):
    with pytest.raises(ValueError, match=f"polygamma.*{order}"):
        pb.polygamma(order, 1.0)


def test_sinc_is_smooth_at_zero_to_high_order():
    slopes = [float(derivative(pb.sinc, order)(0.0)) for order in range(7)]
    assert_allclose(
        slopes, [1, 0, -(np.pi**2) / 3, 0, np.pi**4 / 5, 0, -(np.pi**6) / 7], rtol=1e-15
    )


OUTSIDE = {
    "log": -1,
    "log2": -1,
    "log10": -1,
    "log1p": -2,
    "sqrt": -1,
    "asin": 2,
    "acos": -2,
    "acosh": -3,
    "atanh": 2,
    "logit": 2,
    "ndtri": 2,
}


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("name", OUTSIDE)
def test_no_derivative_hides_a_nan(name, order):
    for result in both_ways(derivative(getattr(pb, name), order), [OUTSIDE[name] * 1.0, np.nan]):
        assert np.isnan(result).all()


@pytest.mark.parametrize(
    ("f", "x", "slope", "curvature"),
    [
        (pb.sqrt, -0.0, np.inf, -np.inf),
        (pb.log, -0.0, np.inf, -np.inf),
        (pb.tanh, np.inf, 0, 0),
        (pb.sigmoid, -np.inf, 0, 0),
        (pb.softplus, np.inf, 1, 0),
        (pb.softplus, 0.0, 0.5, 0.25),
        (pb.erf, np.inf, 0, 0),
        (pb.atan, 1e200, 0, 0),
        (pb.log_ndtr, np.inf, 0, 0),
        (pb.log_ndtr, -np.inf, np.inf, -1),
        (lambda x: pb.logaddexp(x, 2.0), 2.0, 0.5, 0.25),
        (lambda x: pb.logaddexp(x, -np.inf), 2.0, 1, 0),
        (lambda x: pb.logaddexp(x, -np.inf), -np.inf, 0.5, 0.25),
        (lambda x: pb.xlogy(0.0, x), 0.0, 0, 0),
        (lambda x: pb.xlogy(x, 2 + x), 0.0, np.log(2), 1),
        (lambda x: pb.hypot(x, 0.0), 0.0, 0, np.nan),
        (lambda x: pb.atan2(x, 1e200), 1e200, 5e-201, 0),
        (lambda x: pb.clip(x, 0.0, 1.0), 1.0, 0.5, 0),
        (lambda x: pb.fmax(x, np.nan), 1.0, 1, 0),
        (lambda x: pb.nan_to_num(pb.sqrt(x)), -1.0, 0, 0),
    ],
)
def test_derivatives_at_awkward_points(f, x, slope, curvature):
    for order, expected in [(1, slope), (2, curvature)]:
        assert_allclose(both_ways(derivative(f, order), [x]), expected, rtol=1e-15)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["sin", "tanh", "erf", "lgamma"])
def test_a_large_call_without_jit_runs_the_compiled_kernel(name, dtype):
    f = getattr(pb, name)
    x = np.random.default_rng(0).uniform(0, 5, (67, 101)).astype(dtype)
    assert_array_equal(np.asarray(f(pb.asarray(x).T)), np.asarray(pb.jit(f)(x)).T)


def test_large_calls_tell_their_kernels_apart():
    x = np.linspace(0.5, 3, 3001)
    for a, b in [(x, x), (x, 1.7), (1.7, x)]:
        assert_allclose(pb.pow(a, b), np.pow(a, b), rtol=1e-15)
    for order in (1, 2):
        assert_allclose(pb.polygamma(order, x), scipy.special.polygamma(order, x), rtol=1e-14)
