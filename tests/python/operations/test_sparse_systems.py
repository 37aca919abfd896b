"""Sparse products and factorisations, and the solvers built on them, in the one-call checker."""

import numpy as np

import pullback as pb
from checker import Arg, Case, Failure, check_each

sp = pb.sparse
LinAlgError = np.linalg.LinAlgError
LENGTHS = (0, 1, 2, 5, 17)


def ring(diagonal, beside):
    """Unsymmetric: row i has `beside[i]` in the next column, round the end."""
    i = np.arange(len(diagonal))
    return sp.diags(diagonal) + sp.matrix(beside, i, np.roll(i, -1), (len(i), len(i)))


def dense_ring(diagonal, beside):
    return np.diag(diagonal) + np.roll(np.diag(beside), 1, axis=1)


def factors(diagonal, beside):
    half = ring(diagonal, beside)
    return sp.cholesky(half + half.T)


def dense_symmetric(diagonal, beside):
    half = dense_ring(diagonal, beside)
    return half + half.T


def ring_case(name, f, reference, *others, **options):
    args = [Arg("n", low=2, high=3), Arg("n"), *others]
    return Case(name, f, args, reference, lengths=LENGTHS, open_sizes=False, **options)


def chained_cubics(x, a):
    return x**3 + 3 * x - pb.roll(x, 1) - a


def cubic_root(wanted):
    """The equations are made so that `wanted` squared is their root."""
    return pb.root(chained_cubics, pb.ones_like(wanted), chained_cubics(wanted**2, 0))


def constrained_decay(weight, start):
    """(w u + v)' = -(w u + v), and twice that equation plus u - v: so u = v, and both decay."""
    mass = pb.stack([pb.stack([weight, 1.0]), pb.stack([2 * weight, 2.0])])

    def f(t, y, _):
        total = weight * y[0] + y[1]
        return pb.stack([-total, y[0] - y[1] - 2 * total])

    y0 = pb.stack([start, 0.0])
    return pb.ode.solve(f, y0, [0.0, 1.0], mass=mass, rtol=1e-10, atol=1e-10).ys[-1]


ONES = np.ones(4)
CASES = [
    ring_case(
        "sparse products",
        lambda d, e, x: (x.T @ ring(d, e), (ring(d, e) @ ring(e, d)) @ x),
        lambda d, e, x: (x.T @ dense_ring(d, e), dense_ring(d, e) @ dense_ring(e, d) @ x),
        Arg("n", 2),
    ),
    ring_case(
        "sparse.solve",
        lambda d, e, b: sp.solve(ring(d, e), b),
        lambda d, e, b: np.linalg.solve(dense_ring(d, e), b),
        Arg("n", 2),
        failures=[
            Failure((ONES, -ONES, np.ones((4, 2))), LinAlgError, "singular"),
            Failure((ONES, np.nan * ONES, np.ones((4, 2))), LinAlgError, "NaN"),
            Failure((2 * ONES, ONES, np.ones((3, 2))), pb.ShapeError, "4 rows"),
        ],
    ),
    ring_case(
        "sparse.cholesky-solve",
        lambda d, e, b: factors(d, e).solve(b),
        lambda d, e, b: np.linalg.solve(dense_symmetric(d, e), b),
        Arg("n"),
    ),
    ring_case(
        "sparse.cholesky-logdet",
        lambda d, e: factors(d, e).logdet(),
        lambda d, e: np.linalg.slogdet(dense_symmetric(d, e))[1],
        order=3,
        n=5,
        failures=[Failure((ONES, 2 * ONES), LinAlgError, "not positive definite")],
    ),
    ring_case(
        "sparse.cholesky-inverse_diagonal",
        lambda d, e: factors(d, e).inverse_diagonal(),
        lambda d, e: np.diag(np.linalg.inv(dense_symmetric(d, e))),
        n=5,
    ),
    ring_case(
        "sparse.jacobian",
        lambda d, x: sp.jacobian(lambda x: d * pb.sin(x) + pb.roll(x, -1) ** 2)(x).todense(),
        lambda d, x: dense_ring(d * np.cos(x), 2 * np.roll(x, -1)),
        n=5,
    ),
    Case(
        "sparse root",
        cubic_root,
        [Arg(60, low=0.5, high=1.5)],
        np.square,
        open_sizes=False,
        failures=[Failure((np.full(60, np.nan),), pb.RootError, "NaN")],
    ),
    Case(
        "mass with dependent rows",
        constrained_decay,
        [Arg(low=0.5, high=2), Arg()],
        lambda weight, start: np.full(2, weight * start / (weight + 1) / np.e),
        order=1,
        tolerance=1e-8,
        float32=False,
    ),
]

test_operation = check_each(CASES)
