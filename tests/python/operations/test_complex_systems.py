"""Solves, factors and norms of complex matrices, through the one-call checker."""

import numpy as np
import scipy.linalg

import pullback as pb
from checker import Arg, Case, Failure, against, check_each
from spectra import hermitian_part

la = pb.linalg
LinAlgError = np.linalg.LinAlgError
# Both sides of the largest size on lanes: 8 for the real blocks, and 16 for the complex kernels.
SIZES = (0, 1, 2, 9, 17)
SINGULAR = np.array([[1 + 1j, 2j], [2, 2 + 2j]])
PLACES = [0, 0, 1, 1, 1, 2, 2], [0, 1, 0, 1, 2, 1, 2]


def numbers(*shape):
    return Arg(*shape, dtype=np.complex128)


def near_diagonal(rng, shape):
    noise = rng.uniform(-1, 1, shape) + 1j * rng.uniform(-1, 1, shape)
    phases = np.exp(1j * (1 + np.arange(shape[-1])))
    return noise / np.sqrt(4 + 4 * max(shape[-2:])) + 1.5 * phases * np.eye(*shape[-2:])


def general(*shape):
    """Well conditioned, with rows that LU must exchange."""
    return Arg(*shape, make=lambda rng, shape: np.roll(near_diagonal(rng, shape), 1, -2))


def hermitian(*shape):
    def make(rng, shape):
        a = near_diagonal(rng, shape)
        return a @ a.conj().swapaxes(-1, -2)

    return Arg(*shape, make=make)


def triangles(linalg, a, b):
    options = [(True, "N", False), (False, "C", False), (True, "T", True)]
    return [
        linalg.solve_triangular(a, b, lower=lower, trans=trans, unit_diagonal=unit)
        for lower, trans, unit in options
    ]


def lu_reference(a):
    return scipy.linalg.lu(a) if a.size else (np.eye(len(a)), a[:, :0], a[:0])


def packed(linalg, a, b):
    factors = linalg.lu_factor(a)
    return factors, [linalg.lu_solve(factors, b, trans) for trans in (0, 1, 2)]


def norms(xp, x):
    orders = (2, 1, 3, np.inf)
    of_vectors = [xp.linalg.vector_norm(x, axis=0, ord=p, keepdims=p == 2) for p in orders]
    return of_vectors, xp.linalg.norm(x), xp.linalg.matrix_norm(x, ord=1)


def sparse_system(values, b):
    a = pb.sparse.matrix(values, *PLACES, (3, 3)) + 4j * pb.sparse.diags(np.ones(3, "f"))
    return pb.sparse.solve(a, b), a.conj().T @ b, (a @ a).todense()


def dense_system(values, b):
    a = 4j * np.eye(3)
    a[PLACES] += values
    return np.linalg.solve(a, b), a.conj().T @ b, a @ a


CASES = [
    Case(
        "solve",
        la.solve,
        [general("n", "n"), numbers("n", 2)],
        np.linalg.solve,
        lengths=SIZES,
        n=2,
        failures=[Failure((SINGULAR, np.ones(2)), LinAlgError, "singular: pivot 1")],
    ),
    against(
        np,
        "solve-mixed",
        lambda xp, a, b: [
            xp.linalg.solve(a.real + 4 * np.eye(2, dtype="f"), b),
            xp.linalg.inv(a) @ b.real,
        ],
        [general("n", 2, 2), numbers(2)],
        lengths=(0, 3),
        order=1,
    ),
    Case(
        "cholesky",
        lambda a: la.cholesky(hermitian_part(a), upper=True),
        [hermitian("n", "n")],
        lambda a: np.linalg.cholesky(a).conj().T,
        lengths=SIZES,
        failures=[Failure((np.diag([1 + 0j, 1, -1]),), LinAlgError, "positive definite: pivot 2")],
    ),
    Case(
        "solve_triangular",
        lambda a, b: triangles(la, a, b),
        [Arg("n", "n", make=near_diagonal), numbers("n")],
        lambda a, b: triangles(scipy.linalg, a, b),
        lengths=SIZES,
        n=2,
    ),
    Case("det", la.det, [general("n", "n")], np.linalg.det, lengths=SIZES, order=3),
    Case("slogdet", la.slogdet, [general("n", "n")], np.linalg.slogdet, lengths=SIZES),
    Case("lu", la.lu, [general("m", "n")], lu_reference, lengths=SIZES, n=2),
    Case(
        "lu_solve",
        lambda a, b: packed(la, a, b),
        [general("n", "n"), Arg("n")],
        lambda a, b: packed(scipy.linalg, a, b),
        lengths=SIZES,
        n=2,
        order=1,
    ),
    Case(
        "qr",
        la.qr,
        [general("m", "n")],
        np.linalg.qr,
        lengths=SIZES,
        n=2,
        failures=[Failure((np.diag([1, complex(1, np.inf)]),), LinAlgError, r"inf at \[1, 1\]")],
    ),
    Case(
        "expm",
        la.expm,
        [numbers("n", "n")],
        lambda a: scipy.linalg.expm(a) if a.size else a,
        lengths=SIZES,
    ),
    against(np, "norms", norms, [numbers(3, "k")], lengths=(0, 4)),
    Case("sparse", sparse_system, [numbers(7), numbers(3, "n")], dense_system, lengths=(0, 2)),
]

test_operation = check_each(CASES)
