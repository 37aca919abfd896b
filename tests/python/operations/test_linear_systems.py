"""Cholesky, LU and what is built on them, through the one-call checker."""

import numpy as np
import scipy.linalg

import pullback as pb
from checker import Arg, Case, Failure, check_each
from matrices import each_member, general_arg, symmetric_arg, transpose

la = pb.linalg
LinAlgError = np.linalg.LinAlgError
# Both sides of the largest size on lanes, and of the first cuts of the blocked algorithms.
SIZES = (0, 1, 2, 5, 16, 17, 33)
SINGULAR = np.array([[1.0, 2], [2, 4]])


def triangular_arg(*shape):
    """Full of other numbers on both sides, which a solve must not read."""
    make = lambda rng, shape: rng.uniform(-1, 1, shape) / (shape[-1] + 1) + 2 * np.eye(shape[-1])
    return Arg(*shape, make=make)


def triangular_case(lower, trans, unit):
    def reference(a, b):
        t = np.tril(a, -1) if lower else np.triu(a, 1)
        t = t + np.eye(len(a)) * (1 if unit else a)
        return np.linalg.solve(t.T if trans else t, b)

    return Case(
        f"solve_triangular-lower={lower}-trans={trans}-unit={unit}",
        lambda a, b: la.solve_triangular(a, b, lower=lower, trans=trans, unit_diagonal=unit),
        [triangular_arg("n", "n"), Arg("n", 2)],
        reference,
        lengths=SIZES,
        failures=()
        if unit
        else [Failure((np.diag([1.0, 0]), np.ones((2, 2))), LinAlgError, "singular: pivot 1")],
    )


def normal_density(x, mean, cov):
    residual = x - mean
    distance = np.sum(residual * np.linalg.solve(cov, residual[..., None])[..., 0], axis=-1)
    return -(distance + np.linalg.slogdet(2 * np.pi * cov)[1]) / 2


def lu_case(name, rows, columns):
    def reference(a):
        m, n = a.shape
        k = min(m, n)
        return scipy.linalg.lu(a) if k > 0 else (np.eye(m), np.zeros((m, 0)), np.zeros((0, n)))

    return Case(name, la.lu, [general_arg(rows, columns)], reference, lengths=SIZES)


CASES = [
    Case(
        "cholesky",
        la.cholesky,
        [symmetric_arg("n", "n")],
        np.linalg.cholesky,
        lengths=SIZES,
        order=3,
        failures=[
            Failure((np.diag([1.0, 1, -1]),), LinAlgError, "positive definite: pivot 2.*jitter"),
            Failure((np.array([[4.0, 0], [2, 3]]),), LinAlgError, "symmetric"),
            Failure((np.diag([1, np.nan]),), LinAlgError, r"finite.*\[1, 1\]"),
            Failure((np.ones((2, 3)),), pb.ShapeError, "square"),
        ],
    ),
    Case(
        "cholesky-upper-batch",
        lambda a: la.cholesky(a, upper=True),
        [symmetric_arg("n", 3, 3)],
        lambda a: transpose(np.linalg.cholesky(a)),
    ),
    Case(
        "cholesky_ex",
        la.cholesky_ex,
        [symmetric_arg("n", "n")],
        lambda a: (np.linalg.cholesky(a), np.True_),
        lengths=SIZES,
    ),
    triangular_case(True, 0, False),
    triangular_case(False, 0, True),
    triangular_case(True, 1, True),
    triangular_case(False, "T", False),
    Case(
        "cho_solve",
        lambda a, b: la.cho_solve((a, False), b),
        [triangular_arg("n", "n"), Arg("n")],
        lambda a, b: np.linalg.solve(np.triu(a).T @ np.triu(a), b),
        lengths=SIZES,
    ),
    Case(
        "mvn_logpdf",
        la.mvn_logpdf,
        [Arg("m", "n"), Arg("n"), symmetric_arg("n", "n")],
        normal_density,
        lengths=SIZES,
        failures=[Failure((np.ones(2), np.ones(3), np.eye(2)), pb.ShapeError, "`mean`")],
    ),
    Case(
        "solve",
        la.solve,
        [general_arg("n", "n"), Arg("n", "k")],
        np.linalg.solve,
        lengths=SIZES,
        failures=[
            Failure((SINGULAR, np.ones(2)), LinAlgError, "singular: pivot 1"),
            Failure((np.eye(2), np.ones(3)), pb.ShapeError, "a row for each"),
        ],
    ),
    Case("solve-batch", la.solve, [general_arg("n", 3, 3), Arg(3)], np.linalg.solve),
    Case("solve-broadcast", la.solve, [general_arg(2, 3, 3), Arg("n", 1, 3, 2)], np.linalg.solve),
    Case(
        "inv",
        la.inv,
        [general_arg("n", "n")],
        np.linalg.inv,
        lengths=SIZES,
        failures=[Failure((SINGULAR,), LinAlgError, "singular")],
    ),
    Case("det", la.det, [general_arg("n", "n")], np.linalg.det, lengths=SIZES, order=3),
    Case("det-batch", la.det, [general_arg("n", 4, 4)], np.linalg.det),
    Case("slogdet", la.slogdet, [general_arg("n", "n")], np.linalg.slogdet, lengths=SIZES),
    lu_case("lu-square", "n", "n"),
    lu_case("lu-tall", "m", "n"),
    lu_case("lu-wide", "n", "m"),
    Case(
        "matrix_power",
        lambda a: [la.matrix_power(a, n) for n in (-2, 0, 1, 5)],
        [general_arg(2, "n", "n")],
        lambda a: [np.linalg.matrix_power(a, n) for n in (-2, 0, 1, 5)],
        lengths=SIZES,
    ),
    Case(
        "expm",
        la.expm,
        [Arg(2, "n", "n")],
        lambda a: each_member(scipy.linalg.expm, a, a.shape[-2:]),
        lengths=SIZES,
        order=3,
    ),
]

test_operation = check_each(CASES)
