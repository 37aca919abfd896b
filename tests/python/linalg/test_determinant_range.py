"""`det` and its gradient where partial products of the pivots leave the range of the dtype."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from matrices import well_conditioned
from pullback import _core

gradient = pb.grad(pb.linalg.det)
DTYPES = pytest.mark.parametrize(
    ("dtype", "large", "rtol"), [(np.float64, 600, 1e-11), (np.float32, 70, 1e-3)]
)


def unrolled(f):
    return lambda a: _core.run_unrolled(lambda args: [f(args[0])], [a])[0]


def scaled(a, powers, dtype):
    """`a` with its columns times 2 ** powers, and the determinant and the cofactors of that."""
    a = a.astype(dtype).astype(float)
    n, total = len(a), sum(powers)
    minor = lambda i, j: np.linalg.det(np.delete(np.delete(a, i, 0), j, 1))
    cofactors = [
        [mpmath.ldexp((-1) ** (i + j) * minor(i, j), total - powers[j]) for j in range(n)]
        for i in range(n)
    ]
    with np.errstate(over="ignore"):
        value = dtype(float(mpmath.ldexp(np.linalg.det(a), total)))
        return np.ldexp(a, powers).astype(dtype), value, np.array(cofactors, float).astype(dtype)


def assert_columns_close(actual, expected, rtol):
    sizes = np.abs(expected).max(axis=0)
    assert_allclose((actual - expected) / np.where(sizes > 0, sizes, 1), 0, atol=rtol)


@DTYPES
@pytest.mark.parametrize("n", [4, 5, 16, 17, 40])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("singular", [False, True])
def test_extreme_columns_that_cancel(dtype, large, rtol, n, sign, singular):
    a = well_conditioned(np.random.default_rng(n), (n, n))
    a[:, 1] *= not singular
    powers = [sign * large] * 2 + [0] * (n - 4) + [-sign * large] * 2
    a, value, cofactors = scaled(a, powers, dtype)
    for mode in [lambda f: f, pb.jit, unrolled][: 3 if n <= 5 else 2]:
        assert_allclose(mode(pb.linalg.det)(a), value, rtol=rtol)
        assert_columns_close(mode(gradient)(a), cofactors, rtol)


@DTYPES
@pytest.mark.parametrize("n", [4, 16, 17])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_gradient_in_range_of_a_determinant_that_is_not(dtype, large, rtol, n, sign):
    power = sign * (np.finfo(dtype).maxexp - 3) // (n - 1) + (sign < 0)
    a = np.eye(n) + well_conditioned(np.random.default_rng(n), (n, n)) / 100
    a, _, cofactors = scaled(a, [power] * n, dtype)
    assert_columns_close(gradient(a), cofactors, rtol)


def test_a_cofactor_that_overflows_leaves_the_others_alone():
    a = np.diag([2.0**600, 2.0**600, 2.0**-900, 1])
    expected = np.diag([2.0**-300, 2.0**-300, np.inf, 2.0**300])
    assert_array_equal(gradient(a), expected)
    assert_array_equal(unrolled(gradient)(a), expected)


@DTYPES
def test_an_extreme_member_does_not_change_its_neighbours(dtype, large, rtol):
    batch = well_conditioned(np.random.default_rng(0), (9, 4, 4)).astype(dtype)
    batch[5], _, cofactors = scaled(batch[5], [large, large, -large, -large], dtype)
    together = pb.vmap(gradient)(batch)
    assert_columns_close(together[5], cofactors, rtol)
    assert_array_equal(together, [gradient(a) for a in batch])


@pytest.mark.parametrize("n", [5, 40])
@pytest.mark.parametrize("digits", [0, 8, 20])
def test_higher_derivatives_with_rows_and_columns_in_other_units(n, digits):
    rng = np.random.default_rng(n)
    a, e = np.eye(n) + rng.normal(size=(n, n)) / n, rng.normal(size=(n, n))
    rows, columns = (rng.permutation(np.logspace(-digits, digits, n)) for _ in range(2))
    second = pb.hessian(lambda s: pb.linalg.det(rows[:, None] * (a + s * e) * columns))
    # det(a + s e) is det(a) times the product of 1 + s r, over the eigenvalues r of a^-1 e.
    powers = np.linalg.det(a) * np.poly(-np.linalg.solve(a, e)).real
    assert_allclose(second(0.0), 2 * powers[2], rtol=1e-9)
    assert_allclose(pb.grad(second)(0.0), 6 * powers[3], rtol=1e-7)
