"""The elementary functions over the plane, against mpmath, and on their cuts, against NumPy."""

import itertools

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

WITH_CUTS = ["sqrt", "log", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
GROWING = ["exp", "expm1", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
EXACT = {name: getattr(mpmath, name) for name in [*WITH_CUTS, *GROWING, "log1p"]}
EXACT["reciprocal"] = lambda z: 1 / z
EPSILON = np.finfo(float).eps


def plane(sizes):
    parts = [sign * size for size in sizes for sign in (1, -1)]
    return np.array([complex(x, y) for x, y in itertools.product(parts, parts)])


def exactly(f, points, digits=400):
    with mpmath.workdps(digits):
        return np.array([complex(f(mpmath.mpc(z))) for z in points])


def slope(f):
    return lambda z: pb.jvp(f, (z,), (pb.ones_like(z),))[1]


def relative_error(actual, expected):
    return np.max(np.abs(np.asarray(actual) - expected) / np.abs(expected))


@pytest.mark.parametrize("name", EXACT)
def test_values_to_a_few_roundings(name):
    far = (300,) if name in GROWING else (1e8, 1e160)
    points = plane((1e-160, 1e-9, 0.3, 1 - 1e-9, 1 + 1e-7, np.pi / 2, 20, *far))
    expected, f = exactly(EXACT[name], points), getattr(pb, name)
    assert relative_error(f(points), expected) < 6 * EPSILON
    assert relative_error(pb.jit(f)(points), expected) < 8 * EPSILON


@pytest.mark.parametrize("name", EXACT)
def test_derivatives_on_the_axes_and_the_diagonals(name):
    """The formulas change there, and an `abs` in one would lose a derivative."""
    on_cut = {"acosh": lambda z: z.imag == 0 and z.real < 1}.get(name, lambda z: False)
    points = np.array([0.6, 0.6j, -0.6j, 0.4 + 0.4j, -0.4 + 0.4j, 1j + 1e-3, 2 - 2j, 0.8 + 0.6j])
    points = np.array([z for z in points if not on_cut(z)])
    f = getattr(pb, name)
    first, second = (
        exactly(lambda z, n=n: mpmath.diff(EXACT[name], z, n), points, 30) for n in (1, 2)
    )
    assert_allclose(slope(f)(points), first, rtol=1e-12)
    assert_allclose(slope(slope(f))(points), second, rtol=1e-11)
    # The gradient of Re f is the conjugate of its slope.
    assert_allclose(pb.grad(lambda z: f(z).real.sum())(points), first.conj(), rtol=1e-12)


@pytest.mark.parametrize("name", ["exp", "expm1", "log1p", "sin", "tan", "asin", "atan", "sinc"])
def test_derivatives_at_the_origin(name):
    exact, f = EXACT.get(name, mpmath.sincpi), getattr(pb, name)
    assert complex(slope(f)(0j)) == pytest.approx(complex(mpmath.diff(exact, 0)), abs=1e-15)
    assert complex(slope(slope(f))(0j)) == pytest.approx(
        complex(mpmath.diff(exact, 0, 2)), abs=1e-14
    )


@pytest.mark.parametrize("name", [*WITH_CUTS, "angle"])
def test_the_sign_of_a_zero_chooses_the_side_of_a_cut(name):
    points = plane((0.0, 0.5, 2.0))
    points = points[points != 0]
    for f in (getattr(pb, name), pb.jit(getattr(pb, name))):
        assert_allclose(f(points), getattr(np, name)(points), rtol=1e-14, atol=1e-16)


REAL_RESULTS = (
    "1 - z; -1.0 * z; z * -1; -z + 0; -1 / z; z / -2; z.conj() / 2; z**-1; np.reciprocal(z);"
    " z**2 - 9; z**3; z**-2 - 9; 1j * (1j * z); np.cos(z) ** 2 - 2; np.sin(z) - 2; np.sinh(z);"
    " -np.cosh(z); np.exp(z) - 9; np.tan(z); np.tanh(z); np.cos(1j * z) - 9"
)


@pytest.mark.parametrize("formula", REAL_RESULTS.split("; "))
def test_a_real_result_leaves_a_root_on_numpys_side(formula):
    """As in the wave number of an evanescent wave, where the other side is a growing one."""
    z = plane((0.0, 0.5, 2.0))
    z = z[(z.imag == 0) & (z != 0)]
    root = eval(f"lambda z: np.sqrt({formula})", {"np": np})
    for mode in (lambda z: root(pb.asarray(z)), pb.jit(root)):
        assert_allclose(mode(z), root(z), rtol=1e-14)


def test_a_quotient_does_not_overflow_before_it_must():
    a = np.array([1e300 + 1e300j, 1e-300j, 3 + 4j, 1, 1])
    b = np.array([2e300 - 1e299j, 1e-300 + 1e-301j, 3 + 4j, np.inf, 1e200j])
    for f in (pb.divide, pb.jit(pb.divide)):
        assert_allclose(f(a, b), a / b, rtol=4 * EPSILON)
        assert bool(pb.isinf(f(1.0, 0j)))


def test_limits():
    points = np.array([0, complex(np.inf, 0), complex(-np.inf, 0), complex(1, np.inf), 1000])
    with np.errstate(all="ignore"):
        for name in ("sqrt", "log"):
            assert_allclose(getattr(pb, name)(points), getattr(np, name)(points))
        for name in ("exp", "tanh", "cosh"):
            real = points[points.imag == 0]
            assert_allclose(getattr(pb, name)(real), getattr(np, name)(real))


def test_a_polynomial_written_with_powers_is_smooth_at_zero():
    def orders(powers):
        f = lambda z: pb.sum(np.array([2, 3j, 5, 7]) * z**powers)
        return pb.stack([g(0j) for g in (f, slope(f), slope(slope(f)))])

    assert_array_equal(orders(np.arange(4)), [2, 3j, 10])
    assert_array_equal(pb.jit(orders)(np.arange(4)), [2, 3j, 10])


def test_whole_powers_are_products():
    powers = np.array([[0], [3], [-2], [10]])
    assert_array_equal(pb.asarray([1j, 1 + 1j]) ** powers, np.array([1j, 1 + 1j]) ** powers)


def test_a_root_has_no_finite_slope_at_zero():
    for f in (pb.sqrt, lambda z: z**0.3):
        assert not np.isfinite(slope(f)(0j))


def test_a_squared_length_keeps_its_curvature_at_zero():
    for square in (
        lambda z: abs(z) ** 2,
        lambda z: pb.square(pb.abs(z)),
        lambda z: (3 * abs(z) / 3) ** 2,
        lambda z: pb.sum(abs(pb.stack([z, z, z]))[1:][[0]] ** 2),
        lambda z: pb.var(z * np.array([1, -1])),
    ):
        f = lambda x, square=square: square(x[0] + 1j * x[1])
        for mode in (pb.hessian(f), pb.jit(pb.hessian(f))):
            assert_allclose(mode(np.zeros(2)), 2 * np.eye(2))


def test_a_product_is_exact_at_zeros():
    z = np.array([2j, 0, 3 + 1j])
    assert_array_equal(pb.grad(lambda z: pb.prod(z).real)(z), np.conj([0, 2j * (3 + 1j), 0]))
