"""What `pb.sparse` refuses. A message names the cause, the place and the user's line."""

import numpy as np
import pytest
import scipy.sparse

import pullback as pb
from sparse_matrices.patterns import assert_close, laplacian, shuffled

sp = pb.sparse
LinAlgError = np.linalg.LinAlgError
A = sp.asmatrix(np.array([[1.0, 0, 2], [0, 3, 0]]))
each_mode = pytest.mark.parametrize("mode", [lambda f: f, pb.jit], ids=["plain", "jit"])


def solve(a):
    return sp.solve(a, np.ones(a.shape[0], a.dtype))


def logdet(a):
    return sp.cholesky(a).logdet()


def assert_refused(mode, f, a, message):
    line = f.__code__.co_firstlineno + 1
    with pytest.raises(LinAlgError, match=rf"{message}.*test_errors.py:{line}\b"):
        mode(f)(sp.asmatrix(a))


def changed(a, row, column, value):
    a = a.tocoo(copy=True)
    a.data[(a.row == row) & (a.col == column)] = value
    return a


def floating(*sides):
    """A grid that nothing holds, so a constant may be added to a solution."""
    a = laplacian(*sides)
    return a - scipy.sparse.diags_array(a.sum(axis=1))


MISTAKES = [
    (lambda: sp.matrix(1.0, [0, 2], [0, 0], (2, 3)), IndexError, r"rows\[1\] is 2.*2 rows"),
    (lambda: sp.matrix(1.0, [0], [-1], (2, 3)), IndexError, r"columns\[0\] is -1"),
    (lambda: sp.matrix(1.0, [0.5], [0], (2, 3)), TypeError, "`rows` must be integers"),
    (lambda: sp.matrix(1.0, [0], [True], (2, 3)), TypeError, "`columns` must be integers"),
    (lambda: sp.matrix(1.0, [[0]], [[0]], (2, 3)), pb.ShapeError, "vector"),
    (lambda: sp.matrix(1.0, [0, 1], [0], (2, 3)), pb.ShapeError, "a row and a column for each"),
    (lambda: sp.matrix([1.0], [0, 1], [0, 1], (2, 3)), pb.ShapeError, "for each value"),
    (lambda: sp.matrix(1.0, [0], [0], 3), TypeError, "pair of integers"),
    (lambda: sp.matrix(1.0, [0], [0], (2, 2.5)), TypeError, "`shape`"),
    (lambda: sp.matrix(1.0, [0], [0], (2, 2, 2)), pb.ShapeError, "two sizes"),
    (lambda: sp.matrix([], [], [], (-1, 2)), pb.ShapeError, "two sizes"),
    (lambda: pb.jit(lambda i: sp.matrix(1.0, i, i, (2, 2)))(pb.arange(2)), pb.TraceError, "traced"),
    (lambda: pb.jit(lambda x: sp.diags(x), shapes=[(None,)])(pb.ones(2)), pb.TraceError, "open"),
    (lambda: pb.jit(lambda a: a.to_scipy())(A), pb.TraceError, "is tracing"),
    (lambda: sp.asmatrix(np.ones(3)), pb.ShapeError, r"matrix.*\(3,\)"),
    (lambda: sp.diags(np.eye(2)), pb.ShapeError, r"vector.*\(2, 2\)"),
    (lambda: sp.eye(-1), pb.ShapeError, "sparse.eye"),
    (lambda: sp.kron(sp.eye(50_000), sp.eye(50_000)), pb.ShapeError, "sparse.kron"),
    (lambda: A @ np.ones(2), pb.ShapeError, r"\(2, 3\) and \(2,\)"),
    (lambda: np.ones(3) @ A, pb.ShapeError, r"\(3,\) and \(2, 3\)"),
    (lambda: A @ np.ones(1), pb.ShapeError, "do not fit"),
    (lambda: A @ A, pb.ShapeError, "do not fit"),
    (lambda: A @ 2.0, pb.ShapeError, r"use \*"),
    (lambda: A + A.T, pb.ShapeError, r"\(2, 3\) and \(3, 2\)"),
    (lambda: A + 1, TypeError, "sparse.eye"),
    (lambda: np.ones((2, 3)) - A, TypeError, "todense"),
    (lambda: A * np.ones(3), pb.ShapeError, "scalar.*sparse.diags"),
    (lambda: A * A, TypeError, "@"),
    (lambda: pb.sin(A), TypeError, "todense"),
    (lambda: pb.jit(lambda a: a @ np.ones(3))(laplacian(3)), TypeError, "sparse.asmatrix"),
    (lambda: pb.jit(lambda x: laplacian(3) @ x)(np.ones(3)), pb.TraceError, "sparse.asmatrix"),
    (lambda: np.asarray(A), TypeError, "todense"),
    (lambda: sp.Matrix(pb.ones(2), A.pattern).todense(), pb.ShapeError, "3 entries"),
    (lambda: sp.solve(A, np.ones(2)), pb.ShapeError, r"square.*\(2, 3\)"),
    (lambda: sp.cholesky(A), pb.ShapeError, r"square.*\(2, 3\)"),
    (lambda: sp.solve(sp.eye(2), 1.0), pb.ShapeError, "vector or a matrix"),
    (lambda: sp.solve(sp.eye(2), np.ones((2, 2, 2))), pb.ShapeError, "vector or a matrix"),
    (lambda: sp.cholesky(sp.eye(2)).solve(np.ones(3)), pb.ShapeError, r"2 rows.*\(3,\)"),
    (lambda: sp.jacobian(pb.sin)(np.arange(3)), pb.TraceError, "floats"),
    (lambda: sp.jacobian(lambda x: x > 0)(np.ones(3)), pb.TraceError, "results must be floats"),
    (lambda: sp.jacobian(lambda x: x[x > 0])(np.ones(3)), pb.TraceError, "open"),
    (lambda: sp.jacobian(pb.sin, 1)(np.ones(3)), ValueError, "argnums"),
    (lambda: sp.hessian(pb.sin)(np.ones(3)), pb.Error, "scalar"),
]


@pytest.mark.parametrize(("mistake", "error", "message"), MISTAKES)
def test_a_mistake(mistake, error, message):
    with pytest.raises(error, match=message) as raised:
        mistake()
    assert isinstance(raised.value, pb.Error)
    assert f"test_errors.py:{mistake.__code__.co_firstlineno}" in str(raised.value)


@each_mode
@pytest.mark.parametrize("f", [solve, logdet])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_entry_that_is_not_finite(mode, f, value):
    assert_refused(mode, f, changed(laplacian(9), 6, 6, value), "NaN or an infinity in column 6")


@each_mode
def test_a_pattern_that_is_singular(mode):
    a = np.array([[1.0, 0, 1], [1, 0, 2], [3, 0, 1]])
    assert_refused(mode, solve, a, "whatever its values.*unknown 1")


@each_mode
def test_a_column_of_stored_zeros(mode):
    a = laplacian(9).tocoo()
    a.data[a.col == 5] = 0
    assert_refused(mode, solve, a, "singular.*unknown 5")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sides", [(2,), (300,), (5, 6), (40, 41), (8, 9, 10)], ids=str)
@pytest.mark.parametrize("f", [solve, logdet])
def test_a_missing_boundary_condition(f, sides, dtype):
    a = (0.1 * floating(*sides)).astype(dtype)
    assert_refused(pb.jit, f, a, r"(singular to working precision|not positive definite).*unknown")


@pytest.mark.parametrize("scale", [1, 0.1], ids=["exactly", "to rounding"])
@pytest.mark.parametrize("f", [solve, logdet])
def test_the_unknown_that_is_named_is_one_that_is_open(f, scale):
    rng = np.random.default_rng(0)
    whole = scipy.sparse.block_diag([laplacian(30), scale * floating(4)], format="csr")
    for _ in range(10):
        order = rng.permutation(34)
        open_ones = "|".join(map(str, np.flatnonzero(order >= 30)))
        assert_refused(lambda f: f, f, whole[order][:, order], rf"unknown ({open_ones})\b")


def test_an_equation_that_is_a_sum_of_others():
    rng = np.random.default_rng(1)
    for _ in range(20):
        a = shuffled(rng, laplacian(6, 6)).toarray() * rng.uniform(0.5, 2, (36, 36))
        a[7] = 0.3 * a[20] - 1.7 * a[3]
        assert_refused(lambda f: f, solve, a, "singular")


def test_two_equal_rows():
    n = 200
    for rng in map(np.random.default_rng, range(60)):
        a = rng.integers(-9, 10, (n, n)) * (rng.random((n, n)) < 4 / n)
        a += np.diag(rng.integers(1, 9, n))
        a[0] = a[1]
        assert_refused(lambda f: f, solve, a, "singular")


@each_mode
@pytest.mark.parametrize("value", [-1.0, 0.0])
def test_not_positive_definite(mode, value):
    a = changed(laplacian(5, 5), 13, 13, value)
    assert_refused(mode, logdet, a, "not positive definite.*unknown 13")


@each_mode
def test_a_diagonal_entry_that_is_missing(mode):
    assert_refused(mode, logdet, np.diag([1.0, 1, 0, 1]), "not positive definite.*unknown 2")


@each_mode
def test_not_symmetric(mode):
    a = laplacian(9)
    assert_refused(mode, logdet, changed(a, 4, 5, -0.9), r"not symmetric.*\(4, 5\) and \(5, 4\)")
    assert_refused(mode, logdet, scipy.sparse.tril(a), "not symmetric.*both triangles")


@each_mode
@pytest.mark.parametrize("f", [solve, logdet])
def test_the_member_that_fails_is_named(mode, f):
    with pytest.raises(LinAlgError, match="member 2"):
        mode(pb.vmap(lambda s: f(s * sp.eye(3))))(np.array([1.0, 2, 0, 3]))


@each_mode
@pytest.mark.parametrize(("f", "slope"), [(solve, -0.75), (logdet, 1.5)])
def test_a_branch_that_is_not_taken_raises_nothing(mode, f, slope):
    guarded = lambda s: pb.cond(s > 0, lambda: pb.sum(f(s * sp.eye(3))), lambda: s)
    total = lambda s: pb.sum(pb.vmap(guarded)(s))
    assert_close(mode(pb.grad(total))(np.array([2.0, 0])), [slope, 1])


def test_the_product_of_two_matrices_is_pointed_to():
    with pytest.raises(TypeError, match="use `@`"):
        pb.sparse.eye(2) * pb.sparse.eye(2)
