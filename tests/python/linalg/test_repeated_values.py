"""Where the textbook rules divide by zero: the derivative is right, or there is an error."""

import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from matrices import exact_slope, orthogonal, with_eigenvalues, with_singular_values

la = pb.linalg
LinAlgError = np.linalg.LinAlgError
GAPS = (0, 1e-15, 1e-12, 1e-8, 1e-5, 1e-3, 1e-2, 0.3)


def slope(f, a, *directions):
    """The mixed derivative of `f` by forward mode."""
    if not directions:
        return f(a)
    return pb.jvp(lambda x: slope(f, x, *directions[1:]), [a], directions[:1])[1]


def reverse_slope(f, a, *directions):
    """The same for a scalar `f`, by reverse mode."""
    if not directions:
        return f(a)
    return pb.sum(pb.grad(lambda x: reverse_slope(f, x, *directions[1:]))(a) * directions[0])


def assert_slopes(f, exact, a, orders=(1, 2), tolerance=1e-10, symmetric=False):
    rng = np.random.default_rng(1)
    for order in orders:
        directions = [rng.standard_normal(a.shape) for _ in range(order)]
        directions = [d + d.T for d in directions] if symmetric else directions
        expected = exact_slope(exact, a, *directions)
        limit = tolerance * max(np.abs(expected).max(), 1)
        assert_allclose(slope(f, a, *directions), expected, rtol=0, atol=limit)
        weights = rng.uniform(-1, 1, expected.shape)
        summed = lambda x, weights=weights: pb.sum(f(x) * weights)
        pulled = reverse_slope(summed, a, *directions)
        assert_allclose(pulled, np.sum(expected * weights), rtol=0, atol=limit * expected.size)


def exact_function(f):
    def of_matrix(a):
        values, vectors = mpmath.eigsy(a)
        return vectors * mpmath.diag([f(w) for w in values]) * vectors.T

    return of_matrix


def exact_polar(a):
    u, _, vh = mpmath.svd_r(a)
    k = min(a.rows, a.cols)
    return u[:, :k] * vh[:k, :]


def exact_pinv(rank):
    def of_matrix(a):
        u, s, vh = mpmath.svd_r(a)
        return vh[:rank, :].T * mpmath.diag([1 / s[i] for i in range(rank)]) * u[:, :rank].T

    return of_matrix


def leibniz(a):
    """mpmath's own determinant rounds that of a nearly singular matrix to zero."""
    if a.rows == 1:
        return a[0, 0]
    rows = a.tolist()
    minor = lambda j: mpmath.matrix([row[:j] + row[j + 1 :] for row in rows[1:]])
    return sum((-1) ** j * a[0, j] * leibniz(minor(j)) for j in range(a.rows))


@pytest.mark.parametrize("rank", range(5))
def test_det_is_differentiated_as_a_polynomial_at_any_rank(rank):
    rng = np.random.default_rng(rank)
    a = (rng.integers(-3, 4, (4, rank)) @ rng.integers(-3, 4, (rank, 4))).astype(float)
    assert_slopes(la.det, leibniz, a, orders=(1, 2, 3, 4), tolerance=1e-11)


@pytest.mark.parametrize("n", [2, 5, 16, 17, 40])
def test_the_gradient_of_det_at_a_zero_pivot_is_the_cofactors(n):
    a = np.triu(np.random.default_rng(n).uniform(0.5, 1.5, (n, n)))[::-1]
    a[:, n // 2] = 0
    minor = lambda i: np.delete(np.delete(a, i, 0), n // 2, 1)
    expected = np.zeros((n, n))
    expected[:, n // 2] = [(-1) ** (i + n // 2) * np.linalg.det(minor(i)) for i in range(n)]
    assert_allclose(pb.grad(la.det)(a), expected, rtol=0, atol=1e-11 * np.abs(expected).max())


@pytest.mark.parametrize("gap", GAPS)
def test_funmh_at_repeated_and_nearly_repeated_eigenvalues(gap):
    a = with_eigenvalues(np.random.default_rng(0), [1, 1 + gap, 1 + 3 * gap, 2.5])
    for ours, exact in [
        (pb.log, mpmath.log),
        (lambda w: pb.sin(3 * w), lambda w: mpmath.sin(3 * w)),
    ]:
        f = lambda x, ours=ours: la.funmh(x, ours)
        assert_slopes(f, exact_function(exact), a, (1,), 1e-11, symmetric=True)
        assert_slopes(f, exact_function(exact), a, (2,), 1e-7, symmetric=True)


def test_funmh_at_third_order():
    f = lambda x: la.funmh(x, pb.exp)
    assert_slopes(f, mpmath.expm, np.diag([0.5, 0.5, 2]), orders=(3,), symmetric=True)


@pytest.mark.parametrize("scale", [0, 1e-17, 1e-10])
def test_funmh_of_a_function_that_cancels_inside(scale):
    f = lambda x: la.funmh(x, lambda w: pb.exp(w) - 1)
    exact = lambda x: mpmath.expm(x) - mpmath.eye(3)
    assert_slopes(f, exact, scale * np.diag([1.0, 2, -4]), orders=(1,), symmetric=True)


@pytest.mark.parametrize("gap", [1e-6, 1.0])
def test_funmh_of_a_jump_between_eigenvalues(gap):
    projector = lambda x: la.funmh(x, lambda w: pb.where(w > 0, 1.0, 0.0))
    tangent = slope(projector, np.diag([-gap, gap, gap]), np.ones((3, 3)))
    assert_allclose(2 * gap * tangent, [[0, 1, 1], [1, 0, 0], [1, 0, 0]], atol=1e-12)


def test_funmh_has_mixed_derivatives_in_what_its_function_captures():
    a, direction = np.diag([0.0, 0, 3]), np.ones((3, 3))
    f = lambda x, t: la.funmh(x, lambda w: t * pb.exp(w))
    expected = exact_slope(mpmath.expm, a, direction)
    assert_allclose(slope(lambda t: slope(lambda x: f(x, t), a, direction), 0.0, 1.0), expected)
    assert_allclose(slope(lambda x: slope(lambda t: f(x, t), 0.0, 1.0), a, direction), expected)


@pytest.mark.parametrize("gap", [0, 1e-12, 1e-6])
@pytest.mark.parametrize("shape", [(3, 3), (5, 3), (3, 4)])
def test_polar_and_pinv_at_repeated_singular_values(shape, gap):
    a = with_singular_values(np.random.default_rng(0), [2 + gap, 2, 1], shape)
    assert_slopes(lambda x: la.polar(x).u, exact_polar, a)
    assert_slopes(la.pinv, exact_pinv(3), a)


@pytest.mark.parametrize("dropped", [0, 0.4])
@pytest.mark.parametrize("shape", [(4, 4), (5, 4), (4, 6)])
def test_pinv_and_lstsq_keep_their_rank(shape, dropped):
    a = with_singular_values(np.random.default_rng(0), [1, 1, dropped, dropped], shape)
    assert_slopes(lambda x: la.pinv(x, rtol=0.5), exact_pinv(2), a)
    b = np.arange(1.0, shape[0] + 1)[:, None]
    exact = lambda x: exact_pinv(2)(x) * mpmath.matrix(b.tolist())
    assert_slopes(lambda x: la.lstsq(x, b, 0.5).x, exact, a)


@pytest.mark.parametrize(
    "a", [np.zeros((3, 3)), np.eye(3), np.eye(3, k=1), 1e3 * np.eye(3, k=1) - np.eye(3)]
)
def test_expm_at_repeated_and_defective_eigenvalues(a):
    assert_slopes(la.expm, mpmath.expm, a, tolerance=1e-12)


@pytest.mark.parametrize("gap", GAPS[:4])
def test_symmetric_functions_of_repeated_values_at_first_order(gap):
    rng = np.random.default_rng(0)
    a = with_eigenvalues(rng, [1, 1 + gap, 2])
    assert_allclose(pb.grad(lambda a: pb.sum(pb.log(la.eigvalsh(a))))(a), np.linalg.inv(a))
    assert_allclose(pb.grad(lambda a: pb.sum(la.eigh(a).eigenvalues ** 2))(a), 2 * a)
    b = with_singular_values(rng, [1 + gap, 1, 0, 0], (5, 4))
    assert_allclose(pb.grad(lambda b: pb.sum(la.svdvals(b) ** 2))(b), 2 * b, atol=1e-14)


@pytest.mark.parametrize("values", [la.eigvalsh, la.svdvals, lambda a: la.eigh(a)[0]])
def test_repeated_values_raise_at_second_order(values):
    a = with_eigenvalues(np.random.default_rng(0), [1, 1, 2])
    f = lambda x: pb.sum(values(x) ** 2)
    mixed = lambda f, a, d, e: slope(lambda x: reverse_slope(f, x, e), a, d)
    for mode in (slope, reverse_slope, mixed):
        twice = lambda x, mode=mode: mode(f, x, a, a)
        for run in (twice, pb.jit(twice)):
            with pytest.raises(LinAlgError, match="repeated.*funmh"):
                run(a)


READS = {
    "slice": lambda v: v[:, 2],
    "gather": lambda v: pb.take(v, [2], axis=1)[:, 0],
    "transposed": lambda v: v.T[-1],
    "reshaped": lambda v: pb.reshape(v, (-1,))[2::3],
    "scaled": lambda v: (2 * v)[:, 2] / 2,
    "projected": lambda v: (np.eye(3) @ v)[:, 2],
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_repeated_pair_that_is_never_read_does_no_harm(read):
    def exact(x):
        values, vectors = mpmath.eigsy(x)
        return vectors[:, 2] * vectors[:, 2].T * values[2]

    def f(x):
        values, vectors = la.eigh(x)
        return read(vectors)[:, None] * read(vectors) * values[2]

    for a in (with_eigenvalues(np.random.default_rng(0), [1, 1, 2]), np.diag([0.0, 0, 1])):
        assert_slopes(f, exact, a, symmetric=True)
        assert_slopes(pb.jit(f), exact, a, orders=(1,), symmetric=True)
        gradient = pb.grad(lambda x: pb.sum(f(x)))
        assert_allclose(pb.jit(gradient, shapes=[(3, 3)])(a), gradient(a), atol=1e-13)


@pytest.mark.parametrize("shape", [(4, 4), (5, 4), (4, 6)])
def test_the_leading_triplet_of_a_matrix_of_rank_one(shape):
    def exact(x):
        u, s, vh = mpmath.svd_r(x)
        return u[:, 0] * s[0] * vh[0, :]

    def f(x):
        u, s, vh = la.svd(x)
        return u[:, :1] * s[0] @ vh[:1]

    assert_slopes(f, exact, with_singular_values(np.random.default_rng(0), [2, 0, 0, 0], shape))


@pytest.mark.parametrize(("shape", "orders"), [((3, 4), (1, 2)), ((4, 4), (1, 2)), ((6, 4), (1,))])
def test_a_single_null_vector_has_a_derivative(shape, orders):
    def exact(x):
        null = mpmath.eigsy(x.T * x)[1][:, 0]
        return null * null.T

    def f(x):
        null = la.svd(x).Vh[-1]
        return null[:, None] * null

    a = with_singular_values(np.random.default_rng(0), [2, 2, 1], shape)
    assert_slopes(f, exact, a, orders)


def test_what_is_read_is_not_judged_by_the_cotangent():
    """Only a rotation within the pair cancels between the two reads. Their cotangents are zero."""
    rebuilt = lambda x: (lambda w, v: ((v * (w - 1)) @ v.T)[0, 1])(*la.eigh(x))
    for mode in (pb.grad(rebuilt), pb.jit(pb.grad(rebuilt)), lambda x: slope(rebuilt, x, x)):
        with pytest.raises(LinAlgError, match="eigenvalue 0 of the matrix is repeated.*funmh"):
            mode(np.eye(2))


def test_the_column_that_is_read_may_be_chosen_when_the_program_runs():
    gradient = pb.jit(
        pb.grad(lambda a, j: la.eigh(a).eigenvectors[0, j] * la.eigh(a).eigenvectors[2, j])
    )
    a = np.diag([1.0, 1, 3])
    assert_allclose(gradient(a, np.int64(2)), np.fliplr(np.diag([0.25, 0, 0.25])))
    with pytest.raises(LinAlgError, match="eigenvalue 1 of the matrix is repeated"):
        gradient(a, np.int64(1))


def test_vectors_returned_as_auxiliary_data_are_not_differentiated():
    f = lambda a: (lambda w, v: (pb.sum(w), v))(*la.eigh(a))
    assert_allclose(pb.grad(f, has_aux=True)(np.eye(3))[0], np.eye(3))


def test_each_member_is_judged_by_its_own_columns():
    a = np.stack([np.diag([1.0, 2, 3]), np.diag([1.0, 1, 3]), np.diag([1.0, 3, 3])])
    first = lambda a: la.eigh(a).eigenvectors[:, 0]
    assert np.isfinite(pb.grad(lambda a: pb.sum(pb.vmap(first)(a)[::2]))(a)).all()
    for mode in (
        pb.grad(lambda a: pb.sum(pb.vmap(first)(a))),
        pb.vmap(pb.grad(lambda a: first(a)[1])),
    ):
        with pytest.raises(LinAlgError, match="member 1 "):
            mode(a)


@pytest.mark.parametrize(
    ("f", "a", "advice"),
    [
        (lambda a: la.svd(a).U[:, 0], np.eye(3), "repeated.*polar"),
        (lambda a: la.svd(a, False).U[:, 1], np.eye(3, 2) * [1, 0], "or zero.*polar"),
        (lambda a: la.svd(a).U[:, 2], np.eye(4, 2) * [2, 1], "full_matrices=False"),
        (lambda a: la.qr(a).Q[:, 1], np.ones((3, 2)), "past the rank.*polar"),
        (lambda a: la.qr(a).R[1], np.ones((3, 2)), "past the rank"),
        (lambda a: la.qr(a, "complete").Q[:, 2], np.eye(4, 2), "past the rank"),
        (lambda a: la.polar(a).u, np.diag([1.0, 0]), "full rank"),
        (lambda a: la.lu(a)[1], np.diag([1.0, 0, 1]), "zero pivot"),
    ],
)
def test_a_factor_without_a_derivative_raises(f, a, advice):
    assert np.isfinite(pb.jit(f)(a)).all()
    gradient = pb.grad(lambda x: pb.sum(f(x)))
    for mode in (gradient, pb.jit(gradient, shapes=[(None, None)]), lambda x: slope(f, x, x)):
        with pytest.raises(LinAlgError, match=advice):
            mode(a)


def test_qr_finds_a_dependence_with_large_weights():
    first, nudge = np.random.default_rng(0).standard_normal((2, 5))
    a = np.column_stack([first, first + 1e-5 * nudge, nudge])
    assert np.isfinite(pb.grad(lambda a: pb.sum(la.qr(a).Q[:, :2]))(a)).all()
    with pytest.raises(LinAlgError, match="past the rank"):
        pb.grad(lambda a: pb.sum(la.qr(a).Q))(a)


def test_qr_has_derivatives_up_to_the_rank():
    def exact(x):
        q = x[:, 0] / mpmath.norm(x[:, 0])
        return q * (q.T * x)

    def f(x):
        q, r = la.qr(x)
        return q[:, :1] @ r[:1]

    assert_slopes(f, exact, orthogonal(np.random.default_rng(0), 4)[:, :1] * [1, 2, 3])


def test_norms_at_zero_and_at_ties():
    for order in (1, 2, 3, np.inf):
        norm = lambda x, order=order: la.vector_norm(x, ord=order)
        assert not np.any(pb.grad(norm)(np.zeros(3)))
        assert slope(norm, np.zeros(3), np.ones(3)) == 0
    for order in ("fro", "nuc", 2):
        assert not np.any(
            pb.grad(lambda a, order=order: la.matrix_norm(a, ord=order))(np.zeros((2, 3)))
        )
    gradient = pb.grad(lambda x: la.vector_norm(x, ord=np.inf))(np.array([2.0, -2, 1]))
    assert_allclose(gradient, [0.5, -0.5, 0])
    for largest in (lambda a: la.eigvalsh(a)[-1], lambda a: la.matrix_norm(a, ord=2)):
        assert_allclose(pb.grad(largest)(np.diag([2.0, 2, 1])), np.diag([0.5, 0.5, 0]))
        assert slope(largest, np.diag([2.0, 2, 1]), np.diag([1.0, 3, 9])) == 2


@pytest.mark.parametrize("values", [la.eigvalsh, la.svdvals])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize(("gap", "orders"), [(1e-13, 1), (1e-10, 2), (1e-5, 3), (1e-3, 4)])
def test_a_derivative_of_close_values_is_right_until_it_is_refused(values, unit, gap, orders):
    """Derivative k of log det(A + s D) is (-1)^(k - 1) (k - 1)! tr((A^-1 D)^k)."""
    rng = np.random.default_rng(1)
    a, d = with_eigenvalues(rng, [1, 1 + gap, 2, 2.5]), rng.normal(size=(4, 4))
    ratio = np.linalg.solve(a, d + d.T)
    f = lambda s: pb.sum(pb.log(values(unit * (a + s * (d + d.T)))))
    for k in range(1, orders + 1):
        f = pb.grad(f)
        exact = (-1) ** (k - 1) * math.factorial(k - 1) * np.linalg.matrix_power(ratio, k).trace()
        assert_allclose(f(0.0), exact, rtol=1e-4)
    with pytest.raises(la.LinAlgError, match="rounding swamps"):
        pb.grad(f)(0.0)


def test_a_second_derivative_of_close_vectors_is_refused():
    a = with_eigenvalues(np.random.default_rng(0), [1, 1 + 1e-9, 2])
    projected = lambda a: pb.sum(la.eigh(a).eigenvectors[0, :2] ** 2)
    rest = lambda a: 1 - la.eigh(a).eigenvectors[0, 2] ** 2
    assert_allclose(pb.grad(projected)(a), pb.grad(rest)(a), atol=1e-6)
    assert np.isfinite(pb.hessian(rest)(a)).all()
    with pytest.raises(la.LinAlgError, match="rounding swamps"):
        pb.hessian(projected)(a)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("gap", [1e-12, 1e-8, 1e-4])
@pytest.mark.parametrize("offset", [0, 1])
def test_funmh_near_zero_in_any_units(unit, gap, offset):
    f = lambda a: la.funmh(unit * a, lambda w: pb.exp(w / unit) - offset)[0, 1]
    assert_allclose(2 * pb.grad(f)(np.diag([0, gap, 1]))[0, 1], np.expm1(gap) / gap, rtol=1e-10)
