"""Distances against SciPy's, and where points are close or the same."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import distance as theirs

import pullback as pb
from pullback import _core
from pullback.spatial import distance as ours

rng = np.random.default_rng(0)
A, B, W = rng.normal(size=(5, 3)), rng.normal(size=(4, 3)), np.array([0.5, 2, 1])
VI = np.diag(W) + 0.2
WEIGHTED = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"]
METRICS = [
    *((name, options) for name in WEIGHTED for options in ({}, {"w": W})),
    *(("minkowski", {"p": p, "w": W}) for p in (0.5, 1, 2, 3, np.inf)),
    ("seuclidean", {}),
    ("seuclidean", {"V": W}),
    ("mahalanobis", {}),
    ("mahalanobis", {"VI": VI}),
    ("canberra", {"w": W}),
    ("braycurtis", {}),
    ("hamming", {"w": W}),
    (lambda u, v, k: k * ((u - v) ** 2).sum() + u[0] * v[0], {"k": 2}),
]


@pytest.mark.parametrize(("metric", "options"), METRICS)
def test_values_and_slopes(metric, options):
    def both(xp, a):
        return xp.cdist(a, B, metric, **options), xp.pdist(a, metric, **options)

    step = 1e-6 * rng.normal(size=A.shape)
    values, slopes = pb.jvp(lambda a: both(ours, a), (A,), (step,))
    references = (both(theirs, a) for a in (A, A + step, A - step))
    for value, slope, middle, above, below in zip(values, slopes, *references, strict=True):
        assert_allclose(value, middle, rtol=1e-12, atol=1e-15)
        assert_allclose(slope, (above - below) / 2, rtol=1e-5, atol=1e-14)


@pytest.mark.parametrize(("metric", "options"), METRICS)
def test_a_point_adds_nothing_with_itself(metric, options):
    if not callable(metric):
        twice = pb.grad(lambda a: 2 * ours.pdist(a, metric, **options).sum())(A)
        square = lambda a: ours.cdist(a, a, metric, **options).sum()
        scale = {"seuclidean": 9 / 8, "mahalanobis": 9 / 8}.get(metric, 1) if not options else 1
        assert_allclose(pb.grad(square)(A), twice * np.sqrt(scale), atol=1e-12)


@pytest.mark.parametrize(
    ("metric", "options", "form"),
    [("euclidean", {}, np.eye(3)), ("euclidean", {"w": W}, np.diag(W)), ("mahal", {"VI": VI}, VI)],
)
def test_where_two_points_coincide(metric, options, form):
    apart = lambda x: ours.cdist(x[None], A[:1], metric, **options)[0, 0]
    assert_allclose(pb.jit(pb.grad(apart))(A[0]), 0)
    squared = lambda x: (ours.cdist(x[None], A[:1], metric, **options) ** 2).sum()
    assert_allclose(pb.hessian(squared)(A[0]), 2 * form)


def test_a_kernel_matrix_has_a_hessian():
    def total(a, distances):
        r = distances(a)
        return pb.sum((1 + r) * pb.exp(-r))

    expected = 2 * pb.hessian(total)(A, ours.pdist)
    assert_allclose(pb.hessian(total)(A, lambda a: ours.cdist(a, a)), expected, atol=1e-12)


def test_distance_matrix():
    assert_allclose(pb.spatial.distance_matrix(A, B, 3), theirs.cdist(A, B, "minkowski", p=3))


def test_the_slopes_in_a_metrics_options():
    def total(xp, p, w, vi):
        powers = xp.cdist(A, A, "minkowski", p=p, w=w).sum() + xp.cdist(A, A, w=w).sum()
        return powers + xp.cdist(A, A, "mahalanobis", VI=vi).sum()

    pb.check_grads(lambda *options: total(ours, *options), (2.0, W, VI))


@pytest.mark.parametrize("p", [2.0, 3.0])
def test_the_slope_in_a_weight_of_zero(p):
    w, powers = np.array([1.0, 0, 2]), abs(A[0] - A[1]) ** p
    expected = powers / p * (w @ powers) ** (1 / p - 1)
    total = lambda w, p: ours.cdist(A[:1], A[1:2], "minkowski", p=p, w=w).sum()
    for derivative in (pb.grad(total), pb.jacfwd(total), pb.jit(pb.grad(total))):
        assert_allclose(derivative(w, p), expected)
    with_itself = lambda w, p: ours.cdist(A[:2], A[:2], "minkowski", p=p, w=w).sum()
    for derivative in (pb.grad(with_itself), pb.jacfwd(with_itself), pb.jit(pb.grad(with_itself))):
        assert_allclose(derivative(w, p), 2 * expected)


def test_close_points():
    assert ours.pdist([[1e8, 0], [1e8 + 2**-20, 0]])[0] == 2**-20
    assert_allclose(ours.pdist([[1, 0], [1, 1e-10]], "cosine"), 5e-21)
    assert_allclose(ours.pdist([[0, 0], [1e-200, 1e-200]], "minkowski", p=4), 2**0.25 * 1e-200)


@pytest.mark.parametrize(
    "distances",
    [
        lambda a: ours.cdist(a, a + 1),
        lambda a: ours.cdist(a, a + 1, "minkowski", p=3),
        lambda a: ours.cdist(a, a + 1, "mahalanobis", VI=np.eye(40)),
        ours.pdist,
    ],
)
def test_the_differences_are_not_stored(distances):
    a = rng.normal(size=(300, 40))  # One row of differences is too small to be counted.
    f = pb.jit(pb.value_and_grad(lambda a: pb.sum(pb.exp(-distances(a)))))
    before = _core.bytes_allocated()
    f(a)
    assert _core.bytes_allocated() - before < 300 * 300 * 40 * 8 / 4


def test_many_known_points_store_no_differences_either():
    a, before = rng.normal(size=(400, 40)), _core.bytes_allocated()
    assert_allclose(ours.cdist(a, a + 1), theirs.cdist(a, a + 1))
    assert _core.bytes_allocated() - before < 400 * 400 * 40 * 8 / 4


@pytest.mark.parametrize("n", [0, 1, 2, 5])
def test_squareform(n):
    condensed = theirs.pdist(A[:n])
    assert_allclose(ours.pdist(A[:n]), condensed)
    assert_allclose(ours.squareform(condensed), theirs.squareform(condensed))
    assert_allclose(ours.squareform(theirs.squareform(condensed), "tovector"), condensed)


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda: ours.cdist(A, B.T), ValueError, "columns"),
        (lambda: ours.pdist(W), ValueError, "2-dimensional"),
        (lambda: ours.pdist(A, "jaccard"), ValueError, "metric"),
        (lambda: ours.pdist(A, w=-W), ValueError, "negative"),
        (lambda: ours.pdist(A, w=W[1:]), ValueError, "shape"),
        (lambda: ours.pdist(A, p=3), TypeError, "`p`"),
        (lambda: ours.pdist(A, "minkowski", p=0), ValueError, "greater"),
        (lambda: ours.pdist(A[:3], "mahalanobis"), ValueError, "too small"),
        (lambda: ours.pdist(1j * A), TypeError, "real"),
        (lambda: ours.squareform(np.ones(4)), ValueError, "length"),
        (lambda: ours.squareform(VI), ValueError, "diagonal"),
    ],
)
def test_errors(use, error, words):
    with pytest.raises(error, match=words):
        use()
