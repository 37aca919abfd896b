"""`eig`, `eigh_tridiagonal` and `null_space`: their conventions, and repeated values."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb
from checker import _check_derivatives
from spectra import adjoint, near_diagonal, normal, similar, spiral

la = pb.linalg
JORDAN = scipy.linalg.block_diag([[1.0, 1], [0, 1]], 3.0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_the_order_and_the_normalisation_are_numpys(rng, dtype):
    a = normal(rng, (2, 6, 6), complex if np.dtype(dtype).kind == "c" else float).astype(dtype)
    for found in (la.eig(a), pb.jit(la.eig)(a), pb.vjp(la.eig, a)[0]):
        for ours, theirs in zip(found, np.linalg.eig(a), strict=True):
            assert ours.dtype == np.result_type(dtype, np.complex64)
            assert_allclose(ours, theirs, atol=300 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [float, complex])
def test_both_sides_keep_their_normalisation_to_third_order(rng, dtype):
    a = spiral(rng, (3, 3)) + 0.1 * normal(rng, (3, 3), dtype)
    for ours, theirs in zip(la.eig(a, left=True), scipy.linalg.eig(a, left=True), strict=True):
        assert_allclose(ours, theirs, atol=1e-13)
    _check_derivatives(lambda a: list(la.eig(a, left=True)), [a], rng, 1, 1e-6)
    _check_derivatives(lambda a: list(la.eig(a)), [a], rng, 3, 1e-6)


@pytest.mark.parametrize("scale", [1e-290, 1e-150, 1e150, 1e290])
@pytest.mark.parametrize("dtype", [float, complex])
def test_any_scale(rng, scale, dtype):
    a = spiral(rng, (3, 3)).astype(dtype)
    h = a + adjoint(a)
    sorted_values = lambda a: pb.sort(la.eigvals(a).real + la.eigvals(a).imag)
    for f, x in [(sorted_values, a), (la.eigvalsh, h), (la.svdvals, a)]:
        assert_allclose(f(scale * x) / scale, f(x), rtol=1e-12)
        slopes = [pb.jvp(f, [s * x], [h * h])[1] for s in (scale, 1)]
        assert_allclose(*slopes, rtol=1e-11)
    assert_allclose(la.sqrtm(scale * a) / scale**0.5, la.sqrtm(a), atol=1e-13)
    assert_allclose(la.solve_sylvester(scale * a, scale * a, scale * (a @ a)), a / 2, atol=1e-13)


def test_the_generalised_problem(rng):
    a, b = spiral(rng, (4, 4)), near_diagonal(rng, (4, 4), 2)
    w, left, right = map(np.asarray, la.eig(a, b, left=True))
    assert_allclose(a @ right, b @ right * w, atol=1e-13)
    assert_allclose(adjoint(left) @ a, w[:, None] * adjoint(left) @ b, atol=1e-13)
    assert_allclose(np.linalg.norm([left, right], axis=1), 1)
    assert_allclose(la.eigvals(a, b, homogeneous_eigvals=True), [w, np.ones(4)])


@pytest.mark.parametrize(
    "values", [(1, 1, 1, 1), (1, 2, 1, 1), (1, 2, 1 + 1e-13, 1 + 1e-9), (0, 0, 3, 0), (0, 0, 0, 0)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_symmetric_function_of_repeated_values(rng, values, dtype):
    total = lambda a: pb.sum(pb.exp(la.eigvals(a))).real
    for a in [np.diag(values), *(similar(rng, np.diag(values)) for _ in range(20))]:
        slope = pb.grad(total)(a.astype(dtype))
        assert_allclose(slope, scipy.linalg.expm(a).T, atol=2e4 * np.finfo(dtype).eps)


def test_repeated_values_share_their_derivative_and_have_no_other():
    largest = lambda a: pb.max(la.eigvals(a).real)
    assert_allclose(pb.grad(lambda a: la.eigvals(a)[0].real)(np.eye(2)), np.eye(2) / 2)
    with pytest.raises(la.LinAlgError, match="repeated"):
        pb.hessian(largest)(np.eye(2))
    with pytest.raises(la.LinAlgError, match="repeated"):
        pb.grad(lambda a: la.eig(a).eigenvectors[0, 0].real)(np.eye(2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [2, 3, 6])
def test_a_defective_value_has_no_derivative(rng, size, dtype):
    block = np.eye(size) + np.eye(size, k=1)
    for a in [block, *(similar(rng, block) for _ in range(20))]:
        for k in (0, -1):
            with pytest.raises(la.LinAlgError, match="defective"):
                pb.grad(lambda a, k=k: la.eigvals(a)[k].real)(a.astype(dtype))


@pytest.mark.parametrize("gap", [1e-1, 1e-3, 3e-4, 1e-5, 1e-6, 1e-8])
def test_near_a_defective_value_a_quarter_of_the_digits_are_right_or_it_raises(rng, gap):
    a, direction = similar(rng, JORDAN + np.diag([0, gap, 0])), normal(rng, (3, 3))
    slope = pb.grad(lambda a: pb.sum(pb.exp(la.eigvals(a))).real)
    curvature = lambda: pb.jvp(slope, [a], [direction])[1]
    if gap < 1e-4:
        with pytest.raises(la.LinAlgError, match="swamps|defective"):
            curvature()
    else:
        expected = scipy.linalg.expm_frechet(a, direction)[1].T
        assert np.linalg.norm(curvature() - expected) < 2**-13 * np.linalg.norm(expected)
    if gap > 1e-7:
        assert_allclose(slope(a), scipy.linalg.expm(a).T, atol=1e-4)


def test_a_simple_pair_beside_a_defective_one(rng):
    def simple(a):
        values, vectors = la.eig(a)
        k = pb.argmax(values.real)
        return [values[k], vectors[:, k] ** 2]

    for a in (JORDAN, similar(rng, JORDAN)):
        _check_derivatives(simple, [a], rng, 2, 1e-6)


def test_values_of_very_different_sizes_keep_their_own_derivatives():
    slopes = pb.jacrev(lambda d: la.eigvals(pb.diag(d)).real)(np.array([1e-9, 2e-9, 1e9]))
    assert_allclose(slopes, np.eye(3))


def test_a_member_that_is_not_taken_neither_raises_nor_spoils():
    def f(a, take):
        return pb.cond(take, lambda: pb.sum(la.eig(a)[1].real ** 2), lambda: pb.sum(a))

    members = np.stack([np.diag([1.0, 2, 3]), JORDAN, np.full((3, 3), np.nan)])
    slopes = pb.grad(lambda a: pb.sum(pb.vmap(f)(a, np.arange(3) == 0)))(members)
    assert_allclose(slopes, [np.zeros((3, 3)), np.ones((3, 3)), np.ones((3, 3))], atol=1e-14)


def test_the_lowest_states_of_a_long_chain():
    # A dense matrix would take 20 GB. The potential t x^2 has the levels (2k + 1) sqrt(t).
    x, step = np.linspace(-8, 8, 50_000, retstep=True)
    beside = np.full(len(x) - 1, -(step**-2))

    def levels_and_width(t):
        w, v = la.eigh_tridiagonal(2 * step**-2 + t * x**2, beside, False, "i", (0, 1))
        return pb.append(w, pb.sum((x * v[:, 0]) ** 2))

    values, slopes = pb.jvp(levels_and_width, [1.0], [1.0])
    assert_allclose([values, slopes], [[1, 3, 0.5], [0.5, 1.5, -0.25]], rtol=1e-5)


def test_a_window_of_values_is_open_below_and_closed_above():
    d, e = np.array([1.0, 2, 3]), np.zeros(2)
    assert_allclose(la.eigvalsh_tridiagonal(d, e, "v", (1, 3)), [2, 3])
    assert_allclose(la.eigvalsh_tridiagonal([d, d + 1], e, "v", (1.5, 3.5)), [[2, 3], [2, 3]])
    assert la.eigh_tridiagonal(d, e, select="v", select_range=(4, np.inf))[1].shape == (3, 0)


def test_a_repeated_value_outside_the_selection_is_seen():
    lowest = lambda d: la.eigh_tridiagonal(d, np.zeros(2), False, "i", (0, 0))[1][0, 0]
    with pytest.raises(la.LinAlgError, match="repeated"):
        pb.grad(lowest)(np.array([1.0, 1, 3]))


@pytest.mark.parametrize(
    ("arguments", "error", "match"),
    [
        (([1, 2], [1, 2]), pb.ShapeError, "one more element"),
        (([1, 2j], [1]), TypeError, "complex"),
        (([1, 2], [np.nan]), la.LinAlgError, "`e` must be finite"),
        (([1, np.nan], [1], False, "v", (5, 6)), la.LinAlgError, "`d` must be finite"),
        (([1, 2], [1], False, "i", (0, 2)), ValueError, "select_range"),
        (([1, 2], [1], False, "i", (-1, 0)), ValueError, "select_range"),
        (([1, 2], [1], False, "v", (1, np.nan)), ValueError, "select_range"),
        (([1, 2], [1], False, "v"), ValueError, "select_range"),
        (([[1, 2], [5, 6]], [0], False, "v", (0, 3)), ValueError, "equally many"),
    ],
)
def test_a_bad_tridiagonal_problem(arguments, error, match):
    with pytest.raises(error, match=match):
        la.eigh_tridiagonal(*arguments)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("rows", [3, 6])
def test_the_null_basis_is_a_smooth_function_of_the_space(rng, dtype, rows):
    left, right = normal(rng, (rows, 2), dtype), normal(rng, (2, 4), dtype)
    basis = np.asarray(la.null_space(left @ right))
    assert_allclose(basis, la.null_space(right), atol=1e-13)
    assert_allclose(right @ basis, 0, atol=1e-14)
    assert_allclose(adjoint(basis) @ basis, np.eye(2), atol=1e-14)
    _check_derivatives(lambda u, v: [la.null_space(u @ v, 1e-10)], [left, right], rng, 2, 1e-6)


def test_null_spaces_of_every_size():
    assert la.null_space(np.eye(3)).shape == (3, 0)
    assert pb.grad(lambda a: pb.sum(la.null_space(a)))(np.eye(3)).shape == (3, 3)
    assert_allclose(la.null_space(np.zeros((2, 3))), np.eye(3))
    assert_allclose(la.null_space(np.zeros((0, 2))), np.eye(2))
    assert_allclose(la.null_space([[[3, -4]], [[0, 1]]]), [[[0.8], [0.6]], [[1], [0]]])
    assert la.null_space(np.ones((1, 2), np.float32)).dtype == np.float32
    with pytest.raises(ValueError, match="one rank"):
        la.null_space([np.eye(2), np.ones((2, 2))])
