"""Gradients against mpmath: their error grows no faster than the condition number."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb
from matrices import exact_slope, with_eigenvalues, with_singular_values

la = pb.linalg
EPSILON = np.finfo(float).eps
CONDITIONS = (1e0, 1e4, 1e8, 1e12)


def ones(n):
    return mpmath.ones(n, 1)


def exact_density(a):
    distance = (ones(a.rows).T * mpmath.lu_solve(a, ones(a.rows)))[0]
    return -(distance + mpmath.log(mpmath.det(2 * mpmath.pi * a))) / 2


def exact_gram_schmidt(a):
    return a * mpmath.inverse(mpmath.cholesky(a.T * a).T)


def signed_q(a):
    q, r = la.qr(a)
    return q * pb.sign(pb.diagonal(r))


def exact_root(a):
    values, vectors = mpmath.eigsy(a)
    return vectors * mpmath.diag([mpmath.sqrt(w) for w in values]) * vectors.T


# Each is (ours, the same in mpmath, the kind of matrix).
FUNCTIONS = {
    "cholesky": (la.cholesky, mpmath.cholesky, "symmetric"),
    "mvn_logpdf": (lambda a: la.mvn_logpdf(np.ones(len(a)), 0, a), exact_density, "symmetric"),
    "funmh": (lambda a: la.funmh(a, pb.sqrt), exact_root, "symmetric"),
    "solve": (
        lambda a: la.solve(a, np.ones((len(a), 1))),
        lambda a: mpmath.lu_solve(a, ones(a.rows)),
        "square",
    ),
    "inv": (la.inv, mpmath.inverse, "square"),
    "det": (la.det, mpmath.det, "square"),
    "slogdet": (lambda a: la.slogdet(a)[1], lambda a: mpmath.log(abs(mpmath.det(a))), "square"),
    "qr": (signed_q, exact_gram_schmidt, "tall"),
    "polar": (lambda a: la.polar(a).u, lambda a: a * mpmath.inverse(exact_root(a.T * a)), "tall"),
    "pinv": (la.pinv, lambda a: mpmath.inverse(a.T * a) * a.T, "tall"),
    "lstsq": (
        lambda a: la.lstsq(a, np.ones((len(a), 1))).x,
        lambda a: mpmath.lu_solve(a.T * a, a.T * ones(a.rows)),
        "tall",
    ),
    "nuclear": (
        lambda a: la.matrix_norm(a, ord="nuc"),
        lambda a: sum(mpmath.svd_r(a, compute_uv=False)),
        "tall",
    ),
}


def check_against_mpmath(name, n, condition):
    f, exact, kind = FUNCTIONS[name]
    rng = np.random.default_rng(n)
    values = np.geomspace(1, 1 / condition, n)
    if kind == "symmetric":
        a = with_eigenvalues(rng, values)
    else:
        a = with_singular_values(rng, values, (n + 2 * (kind == "tall"), n))
    direction = rng.standard_normal(a.shape)
    direction = direction + direction.T if kind == "symmetric" else direction
    expected = exact_slope(exact, a, direction)
    tolerance = 20 * n * condition * EPSILON

    error = np.linalg.norm(np.asarray(pb.jvp(f, [a], [direction])[1]) - expected)
    assert error <= tolerance * np.linalg.norm(expected)
    (gradient,) = pb.vjp(f, a)[1](expected)
    assert_allclose(np.vdot(np.asarray(gradient), direction), np.sum(expected**2), rtol=tolerance)


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_in_proportion_to_the_conditioning(name, condition):
    check_against_mpmath(name, 5, condition)


@pytest.mark.parametrize("name", ["cholesky", "solve", "det"])
def test_the_blocked_rules_are_as_accurate(name):
    check_against_mpmath(name, 20, 1e12)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales(scale):
    x = np.array([3.0, 0, 4])
    for order in (2, 3):
        norm = lambda x, order=order: la.vector_norm(x, ord=order)
        assert_allclose(norm(scale * x), scale * np.linalg.norm(x, order))
        assert_allclose(pb.grad(norm)(scale * x), (x / np.linalg.norm(x, order)) ** (order - 1))
    assert_allclose(la.det(np.diag([scale, scale, 1 / scale, 1 / scale])), 1)
    a = np.array([[4.0, 2], [2, 3]])
    assert_allclose(la.cholesky(scale * a), np.sqrt(scale) * np.linalg.cholesky(a))
    assert_allclose(la.solve(a * [[scale], [1]], [6 * scale, 5]), [1, 1])


@pytest.mark.parametrize(
    "a",
    [
        np.array([[1, 1e8], [0, -1]]),
        np.array([[-49.0, 24], [-64, 31]]),
        2e3 * np.array([[-1.0, 1], [1, -1]]),
        1e-20 * np.ones((2, 2)),
        30 * np.random.default_rng(0).standard_normal((6, 6)),
    ],
)
def test_expm_of_hard_matrices(a):
    expected = exact_slope(mpmath.expm, a)
    assert_allclose(la.expm(a), expected, rtol=0, atol=2e-12 * np.abs(expected).max())


def test_blocked_expm_and_its_derivative_match_scipy():
    a, direction = np.random.default_rng(0).standard_normal((2, 90, 90))
    for ours, theirs in zip(
        pb.jvp(la.expm, [a], [direction]), scipy.linalg.expm_frechet(a, direction), strict=True
    ):
        assert_allclose(ours, theirs, rtol=0, atol=1e-12 * np.abs(theirs).max())
