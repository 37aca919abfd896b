"""The general eigenproblem, matrix functions and equations, and complex spectral functions."""

import numpy as np
import scipy.linalg

import pullback as pb
from checker import Arg, Case, Failure, check_each
from matrices import symmetric_arg
from spectra import (
    adjoint,
    anchored,
    hermitian,
    hermitian_part,
    near_diagonal,
    spiral,
    with_spread_values,
)

la = pb.linalg
LinAlgError = np.linalg.LinAlgError
SIZES = (0, 1, 2, 27)
ONE, JORDAN, TURN = np.eye(2), np.eye(2, k=1), np.array([[0.0, 1], [-1, 0]])
NOT_FINITE = Failure((np.array([[1, np.inf], [0, 1]]),), LinAlgError, r"finite.*\[0, 1\]")


def shifted(shift, *shape, dtype=float):
    """Eigenvalues within 0.8 of `shift`."""
    return Arg(*shape, make=lambda rng, size: near_diagonal(rng, size, shift, dtype))


def unless_empty(f, like=0):
    return lambda *args: f(*args) if args[like].size else args[like]


def eigenpairs(namespace):
    """In an order, and with signs, that do not depend on LAPACK's."""

    def f(a):
        values, vectors = namespace.linalg.eig(a)
        order = namespace.argsort(values.real + 0.1 * values.imag)
        return values[order] + 0j, vectors[:, order] ** 2 + 0j

    return f


def tridiagonal(namespace):
    def f(d, e):
        values, vectors = namespace.eigh_tridiagonal(d, e)
        lowest = namespace.eigvalsh_tridiagonal(d, e, select="i", select_range=(0, 1))
        return values, vectors**2, lowest

    return f


def in_window(namespace):
    return lambda d, e: namespace.eigvalsh_tridiagonal(d, e, "v", (0.5, 2.5))


def projector(namespace):
    return lambda a: (lambda basis: basis @ basis.mT)(namespace.null_space(a))


def complex_eigh(a):
    values, vectors = np.linalg.eigh(a)
    return values, vectors * anchored(vectors)


def complex_svd(a):
    u, s, vh = np.linalg.svd(a)
    phases, u_phases = anchored(adjoint(vh)), anchored(u)
    u_phases[: len(s)] = phases[: len(s)]
    return u * u_phases, s, adjoint(adjoint(vh) * phases)


def riccati_case(name, shift, failure):
    ours, theirs = getattr(la, name), getattr(scipy.linalg, name)
    weights = [symmetric_arg("n", "n"), symmetric_arg(2, 2)]
    return Case(
        name,
        lambda a, b, q, r: ours(a, b, q, r, s=b / 8),
        [shifted(shift, "n", "n"), Arg("n", 2), *weights],
        unless_empty(lambda a, b, q, r: theirs(a, b, q, r, s=b / 8)),
        lengths=(0, 1, 5),
        tolerance=1e-10,
        failures=[Failure(failure, LinAlgError, "no stabilising solution")],
    )


STEPS = Arg("k", make=lambda rng, shape: np.arange(*shape) + rng.uniform(-0.1, 0.1, shape))
COUPLINGS = Arg("n", low=0.1, high=0.2)

CASES = [
    Case(
        "eig",
        eigenpairs(pb),
        [Arg("n", "n", make=spiral)],
        eigenpairs(np),
        lengths=(0, 1, 2, 9),
        tolerance=1e-11,
        failures=[NOT_FINITE],
    ),
    Case(
        "solve_sylvester",
        la.solve_sylvester,
        [shifted(1, "n", "n"), shifted(1, "k", "k"), Arg("n", "k")],
        unless_empty(scipy.linalg.solve_sylvester, 2),
        lengths=SIZES,
        failures=[Failure((TURN, TURN, ONE), LinAlgError, "singular.*add to zero")],
    ),
    Case(
        "solve_discrete_lyapunov",
        la.solve_discrete_lyapunov,
        [shifted(0, "n", "n", dtype=complex), Arg("n", "n")],
        unless_empty(scipy.linalg.solve_discrete_lyapunov),
        lengths=SIZES,
        failures=[Failure((TURN, ONE), LinAlgError, "unit circle")],
    ),
    riccati_case("solve_continuous_are", -0.3, (ONE, JORDAN, ONE, ONE)),
    riccati_case("solve_discrete_are", 0.5, (2 * ONE, JORDAN, ONE, ONE)),
    Case(
        "sqrtm",
        la.sqrtm,
        [shifted(1, "n", "n")],
        unless_empty(scipy.linalg.sqrtm),
        lengths=SIZES,
        failures=[Failure((JORDAN,), LinAlgError, "defective")],
    ),
    Case(
        "logm",
        la.logm,
        [shifted(2, "n", "n")],
        unless_empty(scipy.linalg.logm),
        lengths=SIZES,
        failures=[Failure((-ONE,), LinAlgError, "negative.*complex")],
    ),
    Case(
        "eigh_tridiagonal",
        tridiagonal(la),
        [STEPS, COUPLINGS],
        tridiagonal(scipy.linalg),
        lengths=(1, 2, 9),
        n=4,
    ),
    Case(
        "eigh_tridiagonal-window",
        in_window(la),
        [STEPS, COUPLINGS],
        in_window(scipy.linalg),
        lengths=(1, 5),
        order=1,
        batches=False,
        float32=False,
    ),
    Case(
        "null_space",
        projector(la),
        [Arg("n", "m")],
        projector(scipy.linalg),
        lengths=(1, 5),
        n=2,
        batches=False,
        float32=False,
    ),
    Case(
        "eigh-complex",
        lambda a: la.eigh(hermitian_part(a)),
        [Arg("n", "n", make=hermitian)],
        complex_eigh,
        lengths=(1, 2, 9),
        tolerance=1e-11,
        failures=[Failure((ONE + complex(np.nan, 1),), LinAlgError, "finite")],
    ),
    Case(
        "svd-complex",
        la.svd,
        [Arg("k", "n", make=with_spread_values)],
        complex_svd,
        lengths=(1, 2, 9),
        tolerance=1e-11,
        float32=False,
    ),
]

test_operation = check_each(CASES)
