"""Polynomials and Simpson's rule, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose

import pullback as pb

X = np.linspace(1, 3, 9) ** 2
Y = np.random.default_rng(0).normal(size=(9, 2))
Z = Y[:, 0] + 1j * Y[:, 1]


def same(found, expected):
    for a, b in zip(*map(pb.tree.leaves, (found, expected)), strict=True):
        a, b = np.asarray(a), np.asarray(b)
        assert (a.shape, a.dtype.kind) == (b.shape, b.dtype.kind)
        assert_allclose(a, b, rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize(
    "use",
    [
        lambda xp: [xp.vander([1, 2, 3]), xp.vander(Z, 4, True), xp.vander(X, 0)],
        lambda xp: xp.vander([np.nan, np.inf, 0], 2),
        lambda xp: [xp.polyder([3, 2, 1], m) for m in range(5)],
        lambda xp: [xp.polyint([3, 2, 1], m, [1, 2j, 3]) for m in range(2, 4)],
        lambda xp: [xp.polyint([1, 1], 0), xp.polyint(Z, 2, 3), xp.polyint([])],
        lambda xp: [xp.polyadd(2, Z), xp.polysub([1, 2], [1, 2, 3])],
        lambda xp: [xp.polymul([0, 0, 1, 2], Z), xp.polymul([0, 0], [1, 2]), xp.polymul(2, 3)],
        lambda xp: [xp.roots(p) + 0j for p in ([0, 1, -3, 2, 0, 0], [0, 0], [5], [], [1, 0, 1])],
        lambda xp: np.sort(np.asarray(xp.roots(Z))),
        lambda xp: [xp.poly(z) for z in ([1, 2], [1j, -1j], Z, [], Y[:2])],
        lambda xp: [xp.polyfit(X, y, 3) for y in (Y, Y[:, 0], Z)],
        lambda xp: xp.polyfit(Z, X, 2),
        lambda xp: [xp.polyfit(X, y, 2, full=True, w=1 / X) for y in (Y, Y[:, 0])],
        lambda xp: [xp.polyfit(X, y, 2, w=X, cov=c) for y in (Y, X**3) for c in (True, "unscaled")],
        lambda xp: [xp.polyfit(X[:n], Y[:n], 2, full=True) for n in (2, 3)],
        lambda xp: xp.polyfit(X, Y, 4, 1e-2, True),
        lambda xp: xp.polyfit(1e30 * X, Y, 3) * 1e30 ** np.arange(3.0, -1, -1)[:, None],
    ],
)
def test_against_numpy(use):
    same(use(pb), use(np))


def test_a_fit_that_is_not_determined():
    with pytest.warns(np.exceptions.RankWarning):
        pb.polyfit([1, 1, 1, 1], [1, 2, 3, 4], 1)
    with pytest.raises(np.linalg.LinAlgError, match="covariance"):
        pb.polyfit([1, 1, 1, 1], [1, 2, 3, 4], 1, cov=True)


def test_the_derivatives_of_roots():
    p = np.array([2.0, -5, 3, 0])
    z = np.roots(p)
    slopes = -np.vander(z, 4) / np.polyval(np.polyder(p), z)[:, None]
    assert_allclose(pb.jit(pb.roots)(p), z)
    assert_allclose(pb.jacrev(lambda p: pb.roots(p).real)(p), slopes.real, atol=1e-14)
    assert_allclose(pb.jacfwd(lambda p: pb.roots(p).imag)(p), slopes.imag, atol=1e-14)


@pytest.mark.parametrize(
    "p", [[1.0, -2, 1], [1.0, -3, 3, -1], [1.0, 0, 0], np.poly([0.3, 0.3, -2])]
)
def test_a_repeated_root_has_no_derivative(p):
    with pytest.raises(np.linalg.LinAlgError):
        pb.grad(lambda p: pb.max(pb.roots(p).real))(np.array(p))


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda: pb.polyfit(X, Y[1:], 1), TypeError, "lengths"),
        (lambda: pb.polyfit([], [], 1), TypeError, "point"),
        (lambda: pb.polyfit(X, Y, 1, w=X[1:]), TypeError, "`w`"),
        (lambda: pb.polyfit(X, Y, -1), ValueError, "degree"),
        (lambda: pb.polyfit(X, Y, 8, cov=True), ValueError, "exceed"),
        (lambda: pb.polyder(X, -1), ValueError, "negative"),
        (lambda: pb.polyint(X, 3, [1, 2]), ValueError, "`k`"),
        (lambda: pb.vander(Y), ValueError, "vector"),
        (lambda: pb.jit(pb.roots)(np.array([0.0, 1, 2])), ValueError, "leading"),
        (lambda: pb.integrate.simpson(Y, X), ValueError, "fit"),
        (lambda: pb.integrate.simpson([]), ValueError, "empty"),
    ],
)
def test_errors(use, error, words):
    with pytest.raises(error, match=words):
        use()


@pytest.mark.parametrize("n", [1, 2, 3, 4, 9])
def test_simpson(n):
    def use(xp):
        rule, repeats = xp.integrate.simpson, np.array([0, 1, 1, 1, 2, 3, 5, 5, 6])
        places = X[:n], repeats[:n], -X[:n, None] * [1, 2]
        return rule(Z[:n], dx=0.3), rule(np.arange(n)), [rule(Y[:n], x, axis=0) for x in places]

    same(use(pb), use(scipy))


def test_poly_at_an_open_size():
    compiled = pb.jit(pb.poly, shapes=[("n",)])
    for zeros in (np.array([2.0]), np.array([1.0, -2, 0.5]), np.array([1j, 2, 3 - 1j])):
        assert_allclose(compiled(zeros), np.poly(zeros))
