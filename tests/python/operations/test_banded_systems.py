"""Banded and Toeplitz systems, and matrices made from vectors, through the one-call checker."""

import numpy as np
import scipy.linalg

import pullback as pb
from checker import Arg, Case, Failure, against, check_each
from matrices import general_arg

la = pb.linalg
LinAlgError = np.linalg.LinAlgError
SIZES = (0, 1, 2, 9)


def bands(count, heavy, dtype):
    """Diagonals, of which the row `heavy` outweighs the others."""

    def make(rng, shape):
        ab = Arg(*shape, dtype=dtype).draw(rng, 0)
        ab[heavy] += 3 * count
        return ab

    return Arg(count, "n", make=make)


def decaying(dtype):
    def make(rng, shape):
        steps = np.arange(shape[0])
        return Arg(*shape, dtype=dtype).draw(rng, 0) / (1 + steps**2) + 4 * (steps == 0)

    return Arg("n", make=make)


def same(name, f, args, **options):
    """`f(linalg, *args)` with ours, against itself with SciPy's."""
    ours, theirs = (lambda *xs: f(la, *xs)), (lambda *xs: f(scipy.linalg, *xs))
    return Case(name, ours, args, theirs, **{"lengths": SIZES, "n": 4, **options})


def hermitian_solves(linalg, ab, b, lower):
    is_main = np.arange(3)[:, None] == (0 if lower else 2)
    ab = ab.real * is_main + ab * ~is_main
    factor = linalg.cholesky_banded(ab, lower=lower)
    solved = linalg.cho_solve_banded((factor, lower), b)
    return factor, solved, linalg.solveh_banded(ab, b, lower=lower)


def packed(linalg, a, b):
    factors = linalg.lu_factor(a)
    return factors, linalg.lu_solve(factors, b), linalg.lu_solve(factors, b, trans=1)


def solves(dtype, lower):
    kind = np.dtype(dtype).name
    return [
        same(
            f"solve_banded-{kind}",
            lambda linalg, ab, b: linalg.solve_banded((2, 1), ab, b),
            [bands(4, 1, dtype), Arg("n", 2, dtype=dtype)],
            failures=[Failure((np.zeros((4, 2)), np.ones(2)), LinAlgError, "singular: pivot 0")]
            * (dtype is float),
        ),
        same(
            f"cholesky_banded-{kind}",
            lambda linalg, ab, b: hermitian_solves(linalg, ab, b, lower),
            [bands(3, 0 if lower else 2, dtype), Arg("n", dtype=dtype)],
            order=3,
        ),
        same(
            f"solve_toeplitz-{kind}",
            lambda linalg, c, r, b: linalg.solve_toeplitz((c, r), b),
            [decaying(dtype), decaying(dtype), Arg("n", 2, dtype=dtype)],
            lengths=SIZES[1:],  # SciPy drops the columns of an empty `b`.
        ),
    ]


CASES = [
    *solves(float, lower=True),
    *solves(complex, lower=False),
    same("lu_solve", packed, [general_arg("n", "n"), Arg("n", 2)], lengths=(0, 1, 5, 17), n=3),
    same(
        "structured",
        lambda linalg, c, r: [
            linalg.toeplitz(c, r),
            linalg.circulant(r),
            linalg.block_diag(c, linalg.toeplitz(r), r[0]),
        ],
        [Arg("n"), Arg("k", dtype=complex)],
        lengths=(1, 4),
        order=1,
    ),
    against(
        np,
        "multi_dot",
        lambda xp, *factors: xp.linalg.multi_dot(factors),
        [Arg("n"), Arg("n", 3), Arg(3, "k"), Arg("k", 2)],
        lengths=(0, 3),
        order=1,
    ),
]

test_operation = check_each(CASES)
