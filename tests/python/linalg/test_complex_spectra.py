"""The spectral functions of complex matrices."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import pullback as pb
from checker import _check_derivatives
from spectra import adjoint, hermitian, hermitian_part, normal, with_spread_values

la = pb.linalg
SHAPES = [(3, 3), (4, 3), (3, 4)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def agrees(ours, theirs, rng, *arguments):
    leaves = lambda *xs: pb.tree.leaves(ours(*xs))
    expected = pb.tree.leaves(theirs(*arguments))
    narrow = [x.astype(np.complex64 if np.iscomplexobj(x) else np.float32) for x in arguments]
    for found, single, wanted in zip(leaves(*arguments), leaves(*narrow), expected, strict=True):
        assert (found.dtype, 2 * single.dtype.itemsize) == (wanted.dtype, wanted.dtype.itemsize)
        assert_allclose(found, wanted, atol=1e-12)
        assert_allclose(single, wanted, atol=1e-4)
    _check_derivatives(leaves, list(arguments), rng, 2, 1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("values", [None, (2, 2, 0.5)])
def test_what_needs_no_vectors(rng, shape, values):
    a = with_spread_values(rng, shape, values)
    agrees(la.pinv, np.linalg.pinv, rng, a)
    agrees(lambda a: la.pinv(a, rtol=0.45), lambda a: np.linalg.pinv(a, rtol=0.45), rng, a)
    for side in ("left", "right"):
        agrees(lambda a, s=side: la.polar(a, s), lambda a, s=side: scipy.linalg.polar(a, s), rng, a)
    assert la.matrix_rank(a) == 3
    assert la.matrix_rank(a, rtol=0.45) == 2


@pytest.mark.parametrize("shape", SHAPES)
def test_singular_triplets(rng, shape):
    a = with_spread_values(rng, shape)
    agrees(la.svdvals, np.linalg.svdvals, rng, a)
    agrees(
        lambda a: [la.cond(a), la.norm(a, "nuc")],
        lambda a: [np.linalg.cond(a), np.linalg.norm(a, "nuc")],
        rng,
        a,
    )
    u, s, vh = map(np.asarray, la.svd(a, full_matrices=False))
    assert_allclose(u * s @ vh, a, atol=1e-14)
    _check_derivatives(lambda a: list(la.svd(a)), [a], rng, 2, 1e-6)


@pytest.mark.parametrize("dtypes", [(complex, complex), (float, complex), (complex, float)])
def test_least_squares(rng, dtypes):
    def fit(namespace):
        return lambda a, b: (lambda x: (x[0], x[1].sum(), x[3]))(namespace.lstsq(a, b))

    agrees(fit(la), fit(np.linalg), rng, normal(rng, (5, 3), dtypes[0]), normal(rng, 5, dtypes[1]))


def test_functions_of_a_hermitian_matrix(rng):
    a, t = hermitian(rng, (3, 3), [1, 1, 2]), np.array(0.7)
    evolved = lambda a, t: la.funmh(hermitian_part(a), lambda w: pb.exp(-1j * t * w))
    for matrix in (a, a.real):
        agrees(evolved, lambda a, t: scipy.linalg.expm(-1j * t * a), rng, matrix, t)
    agrees(lambda a: la.funmh(hermitian_part(a), pb.sqrt), scipy.linalg.sqrtm, rng, a)
    agrees(
        lambda a: la.eigvalsh(hermitian_part(a)), np.linalg.eigvalsh, rng, hermitian(rng, (3, 3))
    )


def test_components_that_tie_keep_one_anchor():
    # The vectors of [0 exp(-it); exp(it) 0] are (1, -exp(it)) and (1, exp(it)), over sqrt(2).
    vectors = lambda t: la.eigh(pb.exp(1j * t * np.array([[0, -1], [1, 0]])) - np.eye(2))[1]
    for t in np.linspace(0, 6, 13):
        value, slope = pb.jvp(vectors, [t], [1.0])
        second = np.exp(1j * t) * np.array([-1, 1])
        assert_allclose(value * 2**0.5, [[1, 1], second], atol=1e-14)
        assert_allclose(slope * 2**0.5, [[0, 0], 1j * second], atol=1e-14)


def test_what_has_no_derivative(rng):
    repeated, singular = hermitian(rng, (3, 3), [1, 1, 2]), hermitian(rng, (3, 3), [0, 1, 2])
    _check_derivatives(lambda a: [la.eigh(hermitian_part(a))[1][:, 2]], [repeated], rng, 2, 1e-6)
    _check_derivatives(lambda a: [la.svd(a).Vh[2]], [singular], rng, 1, 1e-6)
    for f, a in [
        (lambda a: la.eigh(a)[1][0, 0].imag, repeated),
        (lambda a: la.svd(a).U[0, 2].real, singular),
        (lambda a: la.polar(a).u[0, 0].imag, singular),
    ]:
        with pytest.raises(la.LinAlgError, match="no derivative"):
            pb.grad(f)(a)


def test_empty_and_bad_matrices():
    u, s, vh = la.svd(np.zeros((2, 0), complex))
    assert (s.shape, vh.shape) == ((0,), (0, 0))
    assert_allclose(adjoint(np.asarray(u)) @ u, np.eye(2))
    assert pb.grad(lambda a: pb.sum(la.eigh(a)[1].real))(np.zeros((0, 0), complex)).shape == (0, 0)
    for a in (np.diag([1, 1j]), np.array([[1, 0], [0.01j, 1]])):
        with pytest.raises(la.LinAlgError, match="Hermitian"):
            la.eigvalsh(a)
    with pytest.raises(la.LinAlgError, match="finite.*member 1"):
        la.svdvals([[[1j]], [[complex(0, np.inf)]]])
