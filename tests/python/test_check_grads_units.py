"""What `check_grads` says depends on no unit and no origin."""

import numpy as np
import pytest

import pullback as pb

UNITS = [1e-12, 1.0, 1e12]


def scaled_slope(f, factor):
    """`f`, with a derivative that is `factor` times the true one."""
    custom = pb.custom_jvp(f)
    custom.defjvp(lambda xs, dots: (custom(*xs), factor * pb.jvp(f, xs, dots)[1]))
    return custom


def assert_told_apart(build, args, factor=1.01):
    pb.check_grads(build(1.0), args)
    with pytest.raises(pb.GradientError, match="order 1"):
        pb.check_grads(build(factor), args)


@pytest.mark.parametrize("size", UNITS)
@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("x", [0.0, 1e-17, 0.5])
@pytest.mark.parametrize("f", [pb.sin, pb.exp, lambda x: pb.exp(-((x - 1) ** 2))])
def test_units_of_the_argument_and_the_result(f, x, unit, size):
    assert_told_apart(lambda k: lambda x: size * scaled_slope(f, k)(x / unit), (x * unit,))


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_units_in_float32(unit):
    build = lambda k: lambda x: 1e-9 * scaled_slope(pb.sin, k)(x / unit)
    assert_told_apart(build, (np.float32(0.5 * unit),), factor=1.1)


@pytest.mark.parametrize("factor", [0.0, -1.0])
@pytest.mark.parametrize("unit", UNITS)
def test_a_missing_or_reversed_slope(unit, factor):
    build = lambda k: lambda x: 1e-12 * scaled_slope(pb.sin, k)(x / unit)
    assert_told_apart(build, (0.5 * unit,), factor)


@pytest.mark.parametrize(("join", "large"), [(list, 1e12), (pb.stack, 1e-3)])
def test_a_small_result_beside_a_large_one(join, large):
    build = lambda k: lambda x: join([large * pb.exp(x), 1e-12 * scaled_slope(pb.sin, k)(x)])
    assert_told_apart(build, (0.5,))


@pytest.mark.parametrize("count", [3, 200])
@pytest.mark.parametrize("finish", [pb.positive, pb.sum])
def test_one_element_among_others_in_other_units(count, finish):
    units, is_wrong = np.resize(UNITS, count), np.arange(count) == 0

    def build(k):
        return lambda x: finish(scaled_slope(pb.sin, np.where(is_wrong, k, 1))(x / units))

    assert_told_apart(build, (0.5 * units,), factor=-1.0)


@pytest.mark.parametrize(("origin", "offset"), [(1.7e9, 0), (0, 1e9)])
def test_origins(origin, offset):
    build = lambda k: lambda x: offset + scaled_slope(pb.tanh, k)(x - origin)
    assert_told_apart(build, (origin + 0.5,))


def test_the_second_order_of_a_small_quantity():
    f = pb.custom_jvp(lambda x: 1e-12 * pb.sin(x))
    f.defjvp(lambda xs, dots: (f(*xs), 1e-12 * scaled_slope(pb.cos, -1.0)(*xs) * dots[0]))
    with pytest.raises(pb.GradientError, match="order 2"):
        pb.check_grads(f, (0.5,))


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: pb.cos(x) - 1, np.array([0, 1e-9, 1e-7, 1e-5, 1e-3])),
        (lambda x: pb.sum(pb.cos(x) - 1), np.array([1e-9])),
        (lambda x: 1 - pb.tanh(x), 19.5),
        (lambda x: 1 - pb.tanh(x), 30.0),
        (lambda x: pb.log(1 + pb.exp(x)), -40.0),
        (lambda x: x / x, 0.7),
        (lambda x: pb.sin(x) ** 2 + pb.cos(x) ** 2 - 1, 0.7),
        (lambda x: pb.sum(pb.softmax(x)), np.array([0.3, -1.0, 2.0])),
        (lambda x: pb.sum(x - pb.mean(x)), np.array([0.3, -1.0, 2.0])),
        (lambda x: x - pb.clip(x, -1, 1), 0.3),
        (lambda x: pb.maximum(x, 0), -0.3),
        (lambda x: pb.log_softmax(x), np.array([50.0, -1.0, 2.0])),
        (lambda x: pb.outer(x, x) - pb.outer(x, x).T, np.array([0.3, -1.0, 2.0])),
        (pb.floor, 0.3),
        (pb.cos, 0.0),
        (lambda x: x**3, 0.0),
    ],
)
def test_a_slope_that_is_zero_or_lost_in_rounding_is_no_error(f, x, unit):
    pb.check_grads(lambda x: f(x / unit), (x * unit,))


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    "f", [pb.round, lambda x: pb.maximum(x, 0), lambda x: pb.maximum(x, 0) ** 2]
)
def test_a_slope_where_the_function_is_flat(f, unit):
    leaky = pb.custom_jvp(f)
    leaky.defjvp(lambda xs, dots: (leaky(*xs), dots[0]))
    with pytest.raises(pb.GradientError):
        pb.check_grads(lambda x: unit * leaky(x / unit), (-0.3 * unit,))


def test_a_given_atol_is_absolute():
    pb.check_grads(lambda x: 1e-12 * scaled_slope(pb.sin, -1.0)(x), (0.5,), atol=1e-8)


@pytest.mark.parametrize("n", [2, 5, 9])
@pytest.mark.parametrize("f", [pb.linalg.eigvalsh, lambda a: pb.linalg.cholesky(a)])
def test_nudges_of_a_diagonal_matrix_are_not_half_a_matrix(f, n):
    assert_told_apart(lambda factor: scaled_slope(f, factor), (np.diag(np.arange(1.0, n + 1)),))


def test_a_matrix_that_is_refused_as_given_still_raises():
    with pytest.raises(pb.linalg.LinAlgError, match="positive definite"):
        pb.check_grads(pb.linalg.cholesky, (-np.eye(2),))
