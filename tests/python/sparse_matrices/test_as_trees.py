"""Sparse matrices and their factors as arguments, results and carries of transformations."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb
from sparse_matrices.patterns import assert_close, laplacian, with_values

sp = pb.sparse
UPPER = np.array([[2.0, 1, 0], [0, 3, 1], [0, 0, 4]])
GRID = laplacian(3, 2).toarray()
X = np.array([1.0, -2, 5])


def test_the_one_leaf_is_the_values():
    a = sp.asmatrix(UPPER)
    (leaf,) = pb.tree.leaves(a)
    assert_array_equal(leaf, [2, 1, 3, 1, 4])
    assert_array_equal(pb.tree.map(pb.square, a).todense(), UPPER**2)


def test_jit_traces_once_for_each_pattern():
    traces = []

    @pb.jit
    def f(a):
        traces.append(a.shape)
        return a @ X, sp.solve(a, X), a.T @ a

    for dense in (UPPER, UPPER.T, 2 * UPPER, UPPER[::-1], 3 * UPPER.T):
        product, solution, square = f(sp.asmatrix(dense))
        assert_close(product, dense @ X)
        assert_close(solution, np.linalg.solve(dense, X))
        assert_close(square.todense(), dense.T @ dense)
    assert len(traces) == 3


def test_patterns_that_differ_only_in_shape():
    f = pb.jit(lambda a: a.todense())
    for shape in [(2, 2), (2, 3), (3, 2)]:
        assert_close(f(sp.matrix(1.0, [0, 1], [0, 1], shape)), np.eye(*shape), 0)


def test_solves_of_equal_values_in_different_patterns_are_not_merged():
    a, b = sp.asmatrix(UPPER), sp.asmatrix(UPPER.T)
    f = pb.jit(lambda v: [sp.solve(with_values(own, v), X) for own in (a, b)])
    values = np.arange(1.0, 6)
    first, second = f(values)
    assert_close(first, np.linalg.solve([[1, 2, 0], [0, 3, 4], [0, 0, 5]], X))
    assert_close(second, np.linalg.solve([[1, 0, 0], [2, 3, 0], [0, 4, 5]], X))


def test_a_traced_dense_matrix_keeps_its_zeros():
    a = pb.jit(sp.asmatrix)(UPPER)
    assert a.nnz == 9
    assert_array_equal(a.todense(), UPPER)
    assert_close(pb.grad(lambda d: pb.sum(sp.asmatrix(d) @ X))(UPPER), np.tile(X, (3, 1)))


def test_a_gradient_has_the_pattern():
    a = sp.asmatrix(UPPER)
    gradient = pb.grad(lambda a: X @ a @ X**2)(a)
    assert gradient.pattern == a.pattern
    assert_close(gradient.todense(), np.outer(X, X**2) * (UPPER != 0))


def test_repeated_positions_share_their_gradient():
    f = lambda v: pb.sum(sp.matrix(v, [1, 0, 1], [2, 0, 2], (2, 3)) @ X)
    assert_array_equal(pb.grad(f)(np.ones(3)), [5, 1, 5])


def test_vmap_returns_and_takes_a_batch():
    shifts = np.array([0.0, 1, 2, 3])
    batch = pb.vmap(lambda s: sp.asmatrix(UPPER) + s * sp.eye(3))(shifts)
    assert batch.values.shape == (4, 5)
    expected = np.linalg.solve(UPPER + shifts[:, None, None] * np.eye(3), X)
    assert_close(pb.vmap(lambda a: sp.solve(a, X))(batch), expected)
    with pytest.raises(pb.ShapeError, match="inside `vmap`"):
        batch @ X


@pytest.mark.parametrize("sides_outside", [False, True])
@pytest.mark.parametrize("count", [0, 1, 3])
def test_nested_vmaps_over_matrices_and_sides(sides_outside, count):
    scales, sides = np.arange(1.0, count + 1), np.arange(12.0).reshape(2, 6)
    f = lambda s, b: sp.cholesky(s * sp.asmatrix(GRID)).solve(b)
    expected = np.linalg.solve(GRID, sides.T).T / scales[:, None, None]
    if sides_outside:
        both = pb.vmap(pb.vmap(f, (0, None)), (None, 0), out_axes=1)
    else:
        both = pb.vmap(pb.vmap(f, (None, 0)), (0, None))
    assert_close(both(scales, sides), expected)
    slopes = pb.grad(lambda s: pb.sum(both(s, sides)))(scales)
    assert_close(slopes, -expected.sum((1, 2)) / scales)


def test_an_open_number_of_columns():
    a = sp.asmatrix(UPPER)
    f = pb.jit(lambda b: (a @ b, sp.solve(a, b)), shapes=[(None, None)])
    for count in (0, 1, 5):
        b = np.arange(3.0 * count).reshape(3, count)
        assert_close(f(b)[0], UPPER @ b)
        assert_close(f(b)[1], np.linalg.solve(UPPER, b))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(clone):
    for a in (sp.asmatrix(UPPER[:2].astype(np.float32)), sp.matrix([], [], [], (2, 0))):
        again = clone(a)
        assert (again.pattern, again.dtype) == (a.pattern, a.dtype)
        assert_array_equal(again.values, a.values)
    factors = clone(sp.cholesky(GRID))
    assert_close(factors.inverse_diagonal(), np.diag(np.linalg.inv(GRID)))


def test_a_matrix_as_the_carry_of_a_scan():
    def f(shifts):
        step = lambda a, s: (2 * a + s * sp.eye(3), a.diagonal())
        return pb.scan(step, sp.asmatrix(UPPER), shifts)[0]

    assert_close(f(X).todense(), 8 * UPPER + X @ [4, 2, 1] * np.eye(3))
    assert_close(pb.grad(lambda s: pb.sum(f(s).values))(X), [12, 6, 3])


def test_a_carry_may_not_change_its_pattern():
    with pytest.raises(ValueError, match="structure"):
        pb.fori_loop(0, 2, lambda _, a: a.T, sp.asmatrix(UPPER))


def test_factors_cross_the_boundary_of_jit():
    factors = pb.jit(sp.cholesky)(sp.asmatrix(GRID))
    assert_close(pb.jit(lambda own: own.logdet())(factors), np.linalg.slogdet(GRID)[1])


def test_factors_that_are_stacked_chosen_or_changed_follow_their_values():
    a, b = sp.asmatrix(GRID), np.arange(6.0)
    scales, expected = np.array([1.0, 2, 4]), np.linalg.solve(GRID, b)
    stacked = pb.scan(lambda _, s: (None, sp.cholesky(s * a)), None, scales)[1]
    mapped = pb.vmap(lambda s: sp.cholesky(s * a))(scales)
    for batch in (stacked, mapped):
        assert_close(pb.vmap(lambda own: own.solve(b))(batch), expected / scales[:, None])
        assert_close(pb.tree.map(lambda x: x[2], batch).solve(b), expected / 4)
    choose = pb.jit(lambda p: pb.cond(p, lambda: sp.cholesky(a), lambda: sp.cholesky(2 * a)))
    assert_close(choose(False).solve(b), expected / 2)


@pytest.mark.parametrize("mode", [lambda f: f, pb.jit], ids=["plain", "jit"])
def test_factors_made_outside_and_inside_a_loop(mode):
    a, b = sp.asmatrix(GRID), np.arange(6.0)

    def outside(s):
        factors = sp.cholesky(s * a)
        return pb.sum(pb.fori_loop(0, 3, lambda _, x: factors.solve(x), b))

    inside = lambda s: pb.sum(pb.fori_loop(0, 3, lambda i, x: sp.solve(s * (i + 1) * a, x), b))
    total = np.sum(np.linalg.matrix_power(GRID, -3) @ b)
    assert_close(mode(pb.grad(outside))(2.0), -3 * total / 16)
    assert_close(mode(pb.grad(inside))(2.0), -3 * total / 16 / 6)
