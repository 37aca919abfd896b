"""Small whole powers are products, within a stated error and over the whole range."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

EXPONENTS = [n for n in range(-16, 17) if n != 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", EXPONENTS)
def test_the_error_is_a_rounding_for_each_factor(n, dtype):
    x = (np.random.default_rng(0).uniform(0.1, 3, 200) * np.resize([1, -1], 200)).astype(dtype)
    roundings = n - 1 if n > 0 else -2 * n - 1
    bound = Fraction(float(np.finfo(dtype).eps)) / 2 * roundings
    for base, power in zip(x.tolist(), (pb.asarray(x) ** n).tolist(), strict=True):
        assert abs(Fraction(power) / Fraction(base) ** n - 1) <= bound


@pytest.mark.parametrize("n", [-16, -7, -6, -2, 5, 16])
def test_the_ends_of_the_range(n):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 1e308, 1e-315 ** (1 / abs(n))])
    x = np.append(x, [10 ** (308 / abs(n)), 10 ** (-308 / abs(n)), 10 ** (312 / abs(n))])
    with np.errstate(all="ignore"):
        expected = x ** float(n)
    got = np.asarray(pb.asarray(x) ** float(n))
    assert_allclose(got, expected, rtol=1e-14, atol=2e-323)
    assert_array_equal(np.signbit(got[:4]), np.signbit(expected[:4]))
    assert_array_equal(pb.jit(lambda x: x**n)(x), got)


@pytest.mark.parametrize("n", [-16, -6, -3, 5, 16])
def test_three_derivatives(n):
    f, factor = (lambda x: x**n), 1
    for order in range(1, 4):
        f, factor = pb.grad(f), factor * (n - order + 1)
        assert_allclose(f(-1.3), factor * (-1.3) ** (n - order), rtol=1e-14)


def test_a_slope_that_is_out_of_range_alone():
    assert_allclose(pb.grad(lambda x: 1e-100 * x**-6)(1e-50), -6e250, rtol=1e-14)
    assert_allclose(pb.grad(lambda x: 1e100 * x**-6)(1e50), -6e-250, rtol=1e-14)


def test_a_power_and_its_slope_divide_once():
    program = pb.explain(pb.value_and_grad(lambda x: pb.sum(x**-6)), np.ones(9))
    assert (program.count("= divide"), program.count("= pow[-6]"), program.count("= pow")) == (
        1,
        1,
        1,
    )
