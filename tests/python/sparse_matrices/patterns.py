"""SciPy matrices for the tests of `pb.sparse`, and the comparison that they share."""

import functools

import numpy as np
import scipy.sparse
from numpy.testing import assert_allclose

import pullback as pb


def assert_close(actual, expected, tolerance=1e-11):
    """Relative to the largest element expected. The shapes must be the same."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    scale = np.abs(expected).max(initial=0)
    assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def scattered(rng, shape, density=0.3):
    return scipy.sparse.csr_array(rng.uniform(0.5, 2, shape) * (rng.random(shape) < density))


def laplacian(*sides):
    """Of a grid that is held at its boundary: positive definite."""
    line = lambda n: scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
    return scipy.sparse.csr_array(functools.reduce(scipy.sparse.kronsum, map(line, sides)))


def laplacian_eigenvalues(*sides):
    line = lambda n: 4 * np.sin(np.pi * np.arange(1, n + 1) / (2 * n + 2)) ** 2
    return functools.reduce(np.add.outer, map(line, sides)).ravel()


def arrowhead(n):
    """Positive definite, with a full first row and column."""
    a = 2 * np.eye(n)
    a[0] = a[:, 0] = 1
    a[0, 0] = n
    return scipy.sparse.csr_array(a)


def perturbed(rng, a):
    """Unsymmetric, with the same pattern. A dominant diagonal stays so."""
    a = a.tocoo(copy=True)
    a.data *= np.where(a.row == a.col, 1, rng.uniform(-1, 1, a.nnz))
    return a.tocsr()


def shuffled(rng, a, symmetric=False):
    rows = rng.permutation(a.shape[0])
    return a.tocsr()[rows][:, rows if symmetric else rng.permutation(a.shape[1])]


def with_values(a, values):
    return pb.sparse.Matrix(values, a.pattern)


def assert_same_derivatives(rng, f, reference, x, tolerance=1e-9):
    """Of two functions between arrays: the value, both modes, and the four second orders."""
    v, w = rng.standard_normal((2, *x.shape))
    u = rng.standard_normal(np.shape(reference(x)))
    forward = lambda g, direction: lambda x: pb.jvp(g, (x,), (direction,))[1]
    reverse = lambda g, weights: pb.grad(lambda x: pb.sum(weights * g(x)))
    for transform in (
        lambda g: g,
        lambda g: forward(g, v),
        lambda g: reverse(g, u),
        lambda g: forward(forward(g, v), w),
        lambda g: reverse(forward(g, v), u),
        lambda g: forward(reverse(g, u), w),
        lambda g: reverse(reverse(g, u), w),
    ):
        assert_close(transform(f)(x), transform(reference)(x), tolerance)
