"""Matrices that are not symmetric, or not real, and whose eigenvalues are known to lie apart."""

import numpy as np


def adjoint(a):
    return a.conj().mT


def hermitian_part(a):
    return (a + adjoint(a)) / 2


def normal(rng, shape, dtype=float):
    real = rng.standard_normal(shape)
    return real + 1j * rng.standard_normal(shape) if dtype is complex else real


def near_diagonal(rng, shape, shift, dtype=float):
    """Within 0.8 of `shift` times the identity, in norm."""
    a = normal(rng, shape, dtype)
    return shift * np.eye(shape[-1]) + (0.8 * a / np.linalg.norm(a, 2) if a.size else a)


def spiral(rng, shape):
    """Real, with eigenvalues near 1 + i, 1 - i, 3, 4 + i, 4 - i, 6 and so on."""
    n = shape[-1]
    index = np.arange(n)
    pairs = np.eye(n, k=1) * (index % 3 == 1)
    centres = np.diag(1.0 + index - (index % 3 == 1))
    return centres + 2 * pairs - pairs.T / 2 + 0.3 * near_diagonal(rng, shape, 0)


def unitary(rng, n):
    return np.linalg.qr(normal(rng, (n, n), complex))[0]


def hermitian(rng, shape, values=None):
    q = unitary(rng, shape[-1])
    a = (q * (np.linspace(-1, 3, shape[-1]) if values is None else values)) @ adjoint(q)
    return hermitian_part(a)


def with_spread_values(rng, shape, values=None):
    k = min(shape)
    u, v = unitary(rng, shape[0])[:, :k], unitary(rng, shape[1])[:k]
    return (u * (np.linspace(2, 0.7, k) if values is None else values)) @ v


def similar(rng, a):
    """`a` in other coordinates, so that rounding blurs its structure."""
    basis = near_diagonal(rng, a.shape, 1.5)
    return basis @ a @ np.linalg.inv(basis)


def anchored(vectors):
    """The factors that make the largest component of each column positive."""
    largest = vectors[np.argmax(abs(vectors), axis=0), np.arange(vectors.shape[1])]
    return largest.conj() / abs(largest)
