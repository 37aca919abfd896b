"""Errors name the member and the pivot, and a masked failure stays out of the gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from matrices import positive_definite

la = pb.linalg
LinAlgError = np.linalg.LinAlgError
SIZES = (3, 16, 17, 70)


def identities(*batch, n):
    return np.broadcast_to(np.eye(n), (*batch, n, n)).copy()


@pytest.mark.parametrize("n", SIZES)
def test_the_first_failed_member_and_its_pivot_are_named(n):
    a = identities(2, 5, n=n)
    a[1, 3, n - 2, n - 2] = a[1, 4, 0, 0] = 0
    triangular = lambda a: la.solve_triangular(a, np.ones(n), lower=True)
    for f in (la.cholesky, la.inv, lambda a: la.solve(a, np.ones(n)), triangular):
        for mode in (f, pb.jit(pb.vmap(f))):
            with pytest.raises(
                LinAlgError, match=rf"member \(1, 3\).*pivot {n - 2} .*test_failures"
            ):
                mode(a)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_input_that_is_not_finite_raises_or_propagates(n, bad):
    for place in [(0, 0), (n - 1, n - 1), (n - 1, 0), (0, n - 1)]:
        a = positive_definite(np.random.default_rng(0), (n, n))
        a[place] = bad
        for f in (la.cholesky, la.eigh, la.eigvalsh, la.svd, la.svdvals, la.qr, la.pinv, la.polar):
            with pytest.raises(LinAlgError, match=rf"finite.*\[{place[0]}, {place[1]}\]"):
                f(a)
        assert np.isnan(la.expm(a)).all()
        assert not np.isfinite(la.det(a))
        assert not np.isfinite(pb.jvp(pb.grad(la.det), [a], [a])[1]).any()
        if np.isnan(bad):
            assert np.isnan(la.solve(a, np.ones(n))).any()


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("f", [la.cholesky, la.eigvalsh])
def test_one_triangle_is_refused_and_a_nudge_is_symmetrised(f, n):
    a = np.eye(n) + 0.3
    for triangle in (np.tril(a), np.triu(a), 1e-12 * np.tril(a)):
        with pytest.raises(LinAlgError, match="symmetric"):
            f(triangle)
    a[0, n - 1] += 1e-3
    assert_allclose(f(a), f((a + a.T) / 2), atol=1e-14)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(("diagonal", "dtype"), [(1e3, float), (1e12, float), (1e4, np.float32)])
def test_one_triangle_is_refused_however_large_the_diagonal(diagonal, dtype, n):
    a = (diagonal * np.eye(n) + np.eye(n, k=-1) + np.eye(n, k=1)).astype(dtype)
    density = lambda a: la.mvn_logpdf(np.ones(n, dtype), 0.0, a)
    for f in (la.cholesky, la.eigh, la.eigvalsh, density, lambda a: la.funmh(a, pb.sqrt)):
        for half in (np.tril(a), np.triu(a), np.tril(a) + np.eye(n, k=n - 1, dtype=dtype)):
            with pytest.raises(LinAlgError, match=r"member 1 .* both triangles"):
                f(np.stack([a, half]))
    assert_array_equal(pb.jit(la.cholesky_ex)(np.stack([a, np.tril(a)])).ok, [True, False])


@pytest.mark.parametrize("f", [la.cholesky, la.eigvalsh])
def test_one_element_beside_a_diagonal_may_be_a_finite_difference(f):
    nudged = np.diag([1.0, 2.0]) + 1e-5 * np.eye(2, k=-1)
    assert_allclose(f(nudged), f((nudged + nudged.T) / 2))
    with pytest.raises(LinAlgError, match="both triangles"):
        f(np.array([[938.0, 0], [3, 939]]))


@pytest.mark.parametrize("n", SIZES)
def test_the_normal_density_at_infinity_is_zero(n):
    x = np.zeros((4, n))
    x[0, 0], x[1, :2], x[2, 0], x[3, :2] = np.inf, (np.inf, -np.inf), 1e308, (np.inf, np.nan)
    for covariance in (1e-6 * np.eye(n), np.eye(n) + 0.5):
        assert_array_equal(la.mvn_logpdf(x, 0.0, covariance), [-np.inf] * 3 + [np.nan])


def test_the_normal_density_at_its_mean_makes_no_nan():
    with pb.debug_nans():
        assert_allclose(la.mvn_logpdf(np.zeros(2), 0.0, np.eye(2)), -np.log(2 * np.pi))


def test_one_triangle_of_a_badly_scaled_covariance_is_refused():
    with pytest.raises(LinAlgError, match="symmetric"):
        la.cholesky(np.array([[1e8, 0], [5e3, 1]]))


def test_one_stiff_row_hides_no_asymmetry_from_eigh():
    stiffness = np.array([[2e6, -1, 0], [-1, 2, -1], [0, -1, 1]])
    with pytest.raises(LinAlgError, match=r"symmetric, but has -1 at \[1, 2\] and -2"):
        la.eigvalsh(np.diag([1, 1, 2]) @ stiffness)
    assert_allclose(la.eigvalsh(stiffness), np.linalg.eigvalsh(stiffness))
    nudged = np.diag([1.0, 0, 0])
    nudged[1, 2] = 1e-6
    assert_allclose(la.eigvalsh(nudged), [-5e-7, 5e-7, 1])


def test_a_pivot_that_is_all_rounding_counts_as_zero():
    with pytest.raises(LinAlgError, match="singular"):
        la.solve(np.arange(1.0, 10).reshape(3, 3), np.ones(3))
    assert_allclose(la.inv(np.diag([1, 1e-30])), np.diag([1, 1e30]))


@pytest.mark.parametrize("n", SIZES)
def test_a_failed_member_that_is_masked_adds_nothing_to_the_gradient(n):
    a = positive_definite(np.random.default_rng(0), (3, n, n))
    a[1] *= -1

    def loss(shift, a):
        factor, ok = la.cholesky_ex(a + shift * np.eye(n))
        z = la.solve_triangular(factor, np.ones(n), lower=True)
        return pb.sum(pb.where(ok, pb.sum(z * z, axis=-1), 0))

    assert_array_equal(la.cholesky_ex(a).ok, [True, False, True])
    expected = -np.sum(np.linalg.solve(a[::2], np.ones(n)) ** 2)
    for gradient in (pb.grad(loss), pb.jit(pb.grad(loss))):
        assert_allclose(gradient(0.0, a), expected)
    assert_allclose(pb.jvp(lambda shift: loss(shift, a), [0.0], [1.0])[1], expected)


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: la.det(np.ones(3)), pb.ShapeError, "det: `a` must be a matrix"),
        (lambda: la.eigh(np.ones((2, 3))), pb.ShapeError, r"square.*\(2, 3\)"),
        (lambda: la.solve(np.eye(2), 1.0), pb.ShapeError, "a row for each"),
        (lambda: la.solve(identities(2, n=2), np.ones((3, 2, 1))), pb.ShapeError, "solve"),
        (lambda: la.lstsq(np.ones((3, 2)), np.ones(2)), pb.ShapeError, "lstsq"),
        (lambda: la.solve_triangular(np.eye(2), np.ones(2)), TypeError, "lower"),
        (lambda: la.solve_triangular(np.eye(2), np.ones(2), lower="U"), ValueError, "`lower`"),
        (
            lambda: la.solve_triangular(np.eye(2), np.ones(2), lower=True, trans=3),
            ValueError,
            "`trans`",
        ),
        (lambda: la.cho_solve(np.eye(2), np.ones(2)), TypeError, "pair"),
        (lambda: la.qr(np.eye(2), mode="raw"), ValueError, "`mode`"),
        (lambda: la.outer(np.eye(2), np.ones(2)), pb.ShapeError, "vectors"),
        (lambda: la.polar(np.eye(2), side="top"), ValueError, "`side`"),
        (lambda: la.matrix_power(np.eye(2), 0.5), TypeError, "funmh"),
        (lambda: la.funmh(np.eye(2), lambda w: w * np.ones(2)), pb.ShapeError, "scalar"),
        (lambda: la.funmh(np.eye(2), 2), TypeError, "function"),
        (lambda: la.matrix_norm(np.eye(2), ord=3), ValueError, "`ord`"),
        (lambda: la.vector_norm(np.ones(2), ord="fro"), ValueError, "`ord`"),
        (lambda: la.norm(np.ones((2, 2, 2)), ord=1), ValueError, "3 axes"),
        (lambda: la.pinv(np.eye(2), 0.1, rtol=0.1), ValueError, "only one"),
        (lambda: la.pinv(np.eye(2), rtol=np.nan), ValueError, "tolerance"),
    ],
)
def test_bad_arguments(call, error, match):
    with pytest.raises(error, match=match):
        call()


def test_dtypes():
    whole = np.array([[2, 1], [1, 3]])
    assert la.cholesky(whole).dtype == la.det(whole).dtype == la.norm(whole).dtype == np.float64
    assert la.matrix_power(whole, 3).dtype == whole.dtype
    assert la.solve(whole.astype(np.float32), np.ones(2)).dtype == np.float64
    assert la.mvn_logpdf(np.ones(2, np.float32), 0.0, whole.astype(np.float32)).dtype == np.float32
