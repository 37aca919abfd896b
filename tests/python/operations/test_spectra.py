"""The orthogonal factorisations and the norms, through the one-call checker."""

import numpy as np
import scipy.linalg

import pullback as pb
from checker import Arg, Case, Failure, check_each
from matrices import general_arg, symmetric_arg, transpose

la = pb.linalg
LinAlgError = np.linalg.LinAlgError
SIZES = (0, 1, 2, 5, 17)
SHAPES = {"square": ("n", "n"), "tall": ("m", "n"), "wide": ("n", "m")}
NOT_FINITE = Failure((np.array([[1, np.inf], [np.inf, 1]]),), LinAlgError, "finite")
ONE_TRIANGLE = Failure((np.array([[4.0, 0], [2, 3]]),), LinAlgError, "symmetric")


def outer_squares(vectors):
    """Each column times its sum, which does not depend on the column's sign."""
    return vectors * np.sum(vectors, axis=-2, keepdims=True)


def eigenpairs(namespace):
    def f(a):
        values, vectors = namespace.eigh(a)
        return values, outer_squares(vectors)

    return f


def triplets(namespace, full_matrices):
    def f(a):
        u, s, vh = namespace.svd(a, full_matrices=full_matrices)
        return outer_squares(u), s, outer_squares(vh.mT)

    return f


def polar_factors(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh, (vh.T * s) @ vh


def least_squares(a, b):
    x = np.linalg.pinv(a) @ b
    return x, np.sum((b - a @ x) ** 2, axis=0), np.int64(min(a.shape)), np.linalg.svdvals(a)


def function_of(a, t):
    values, vectors = np.linalg.eigh(a)
    return (vectors * np.sin(t * values)[..., None, :]) @ transpose(vectors)


def for_each_shape(name, f, reference, *others, **options):
    return [
        Case(
            f"{name}-{kind}",
            f,
            [general_arg(*shape), *(Arg(shape[0], *rest) for rest in others)],
            reference,
            lengths=SIZES,
            tolerance=1e-11,
            **options,
        )
        for kind, shape in SHAPES.items()
    ]


def norm_case(name, orders, shape, **keywords):
    def norms(namespace):
        return lambda x: [getattr(namespace, name)(x, ord=order, **keywords) for order in orders]

    return Case(name, norms(la), [Arg(*shape)], norms(np.linalg), lengths=(1, 2, 8, 9, 17))


CASES = [
    Case(
        "eigh",
        eigenpairs(la),
        [symmetric_arg("n", "n")],
        eigenpairs(np.linalg),
        lengths=SIZES,
        order=3,
        tolerance=1e-11,
        failures=[NOT_FINITE, ONE_TRIANGLE],
    ),
    Case(
        "eigvalsh",
        la.eigvalsh,
        [symmetric_arg(2, "n", "n")],
        np.linalg.eigvalsh,
        lengths=SIZES,
        failures=[NOT_FINITE, ONE_TRIANGLE],
    ),
    Case(
        "funmh",
        lambda a, t: la.funmh(a, lambda w: pb.sin(t * w)),
        [symmetric_arg(2, "n", "n"), Arg()],
        function_of,
        lengths=SIZES,
        failures=[Failure((ONE_TRIANGLE.args[0], 1.0), LinAlgError, "funmh.*symmetric")],
    ),
    *for_each_shape("svd", triplets(la, False), triplets(np.linalg, False), failures=[NOT_FINITE]),
    Case(
        "svd-full",
        triplets(la, True),
        [general_arg("n", "k")],
        triplets(np.linalg, True),
        lengths=SIZES,
    ),
    Case("svdvals", la.svdvals, [general_arg(2, "m", "n")], np.linalg.svdvals, lengths=SIZES),
    *for_each_shape("qr", la.qr, np.linalg.qr, failures=[NOT_FINITE]),
    Case(
        "qr-complete",
        lambda a: la.qr(a, mode="complete"),
        [general_arg("k", "n")],
        lambda a: np.linalg.qr(a, mode="complete"),
        lengths=SIZES,
    ),
    *for_each_shape("polar", la.polar, polar_factors),
    Case(
        "polar-left",
        lambda a: la.polar(a, side="left"),
        [general_arg(4, 2)],
        lambda a: scipy.linalg.polar(a, side="left"),
    ),
    *for_each_shape("pinv", la.pinv, np.linalg.pinv),
    *for_each_shape("lstsq", la.lstsq, least_squares, (2,)),
    Case(
        "pinv-truncated",
        lambda a: la.pinv(a, rtol=0.5),
        [general_arg(5, 3)],
        lambda a: np.linalg.pinv(a, rtol=0.5),
        order=3,
    ),
    Case(
        "matrix_rank",
        lambda a: la.matrix_rank(a, 1.1),
        [general_arg(2, "m", "n")],
        lambda a: np.sum(np.linalg.svdvals(a) > 1.1, axis=-1),
        lengths=SIZES,
    ),
    norm_case("vector_norm", (0, 1, 2, 3, np.inf, -np.inf), (2, "n", 3), axis=1),
    norm_case("matrix_norm", ("fro", "nuc", 1, -1, 2, -2, np.inf), (2, "n", "m"), keepdims=True),
    norm_case("norm", (None, 1, np.inf), ("n", 2, "m"), axis=(2, 0), keepdims=True),
    Case(
        "cond",
        lambda a: [la.cond(a, p) for p in (None, -2, "fro")],
        [general_arg(3, 3)],
        lambda a: [np.linalg.cond(a, p) for p in (None, -2, "fro")],
    ),
]

test_operation = check_each(CASES)
