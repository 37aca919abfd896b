"""Values and rules on both sides of every block edge and lane count, and in every layout."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from matrices import positive_definite, transpose, well_conditioned

la = pb.linalg
EDGES = (15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 200)
TOLERANCES = {np.float64: 1e-11, np.float32: 3e-4}


def close(actual, expected, dtype=np.float64):
    assert actual.dtype == dtype
    assert_allclose(actual, expected, rtol=0, atol=TOLERANCES[dtype] * np.abs(expected).max())


def half_lower(x):
    return np.tril(x) - np.eye(x.shape[-1]) * x / 2


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("n", EDGES)
def test_blocked_cholesky_rules_agree_with_the_matrix_formulas(n, dtype):
    rng = np.random.default_rng(n)
    a, seed = positive_definite(rng, (n, n)), rng.standard_normal((n, n))
    factor = np.linalg.cholesky(a)
    inverse = np.linalg.inv(factor)
    narrow = a.astype(dtype), seed.astype(dtype)

    value, tangent = pb.jvp(la.cholesky, narrow[:1], narrow[1:])
    close(value, factor, dtype)
    close(tangent, factor @ half_lower(inverse @ (seed + seed.T) @ inverse.T) / 2, dtype)
    assert not np.triu(value, 1).any()
    assert not np.triu(tangent, 1).any()

    (gradient,) = pb.vjp(la.cholesky, narrow[0])[1](narrow[1])
    expected = inverse.T @ half_lower(factor.T @ seed) @ inverse
    close(gradient, (expected + expected.T) / 2, dtype)
    assert_array_equal(gradient, gradient.T)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("n", EDGES)
def test_blocked_solves_and_determinants(n, dtype):
    rng = np.random.default_rng(n)
    a = well_conditioned(rng, (n, n)) / 1.3
    inverse, narrow = np.linalg.inv(a), a.astype(dtype)
    for columns in (1, 17, 130):
        b = rng.standard_normal((n, columns))
        close(la.solve(narrow, b.astype(dtype)), inverse @ b, dtype)
    close(pb.grad(la.det)(narrow), np.linalg.det(a) * inverse.T, dtype)
    close(pb.grad(lambda a: la.slogdet(a).logabsdet)(narrow), inverse.T, dtype)


@pytest.mark.parametrize("shape", [(70, 70), (150, 66), (66, 150), (3, 40), (40, 3)])
def test_blocked_lu_matches_scipy(shape):
    a = np.random.default_rng(0).standard_normal(shape)
    for options in ({}, {"permute_l": True}, {"p_indices": True}):
        for ours, theirs in zip(la.lu(a, **options), scipy.linalg.lu(a, **options), strict=True):
            assert_allclose(ours, theirs, atol=1e-11)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("n", [1, 2, 3, 8, 16])
def test_a_member_does_not_depend_on_its_lane_or_its_neighbours(n, dtype):
    rng = np.random.default_rng(n)
    spd = positive_definite(rng, (19, n, n)).astype(dtype)
    general = well_conditioned(rng, (19, n, n)).astype(dtype)
    functions = [
        lambda s, g: la.cholesky(s),
        lambda s, g: pb.vjp(la.cholesky, s)[1](g)[0],
        lambda s, g: la.solve(g, s),
        lambda s, g: la.solve_triangular(s, g, lower=False),
        lambda s, g: la.det(g),
    ]
    references = [np.linalg.cholesky(spd), None, np.linalg.solve(general, spd)]
    references += [np.linalg.solve(np.triu(spd), general), np.linalg.det(general)]
    for f, reference in zip(functions, references, strict=True):
        whole = np.asarray(f(spd, general))
        if reference is not None:
            close(whole, reference, dtype)
        for count in (1, 2, 3, 4, 5, 7, 8, 9, 16, 17):
            assert_array_equal(f(spd[-count:], general[-count:]), whole[-count:])


def test_narrow_registers_give_the_same_bits():
    program = """
import numpy as np, pullback as pb
g = np.random.default_rng(0).standard_normal((11, 5, 5))
f = lambda g: pb.sum(pb.linalg.solve(g, pb.linalg.cholesky(g @ g.mT))[:, 0, 0] * pb.linalg.det(g))
print(np.asarray(pb.grad(f)(g)).tobytes().hex())
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    narrow, wide = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=environment | {"PULLBACK_LANES": lanes}
        )
        for lanes in ("2", "4")
    )
    assert narrow == wide


@pytest.mark.parametrize("n", [4, 40])
def test_any_layout_gives_the_same_numbers(n):
    rng = np.random.default_rng(n)
    a, b = positive_definite(rng, (2, 3, n, n)), rng.standard_normal((2, 3, n, n))
    layouts = [
        lambda x: pb.asarray(transpose(x)).mT,
        lambda x: pb.asarray(x[..., ::-1, ::-1])[..., ::-1, ::-1],
        lambda x: pb.asarray(np.repeat(x, 2, -1))[..., ::2],
        lambda x: pb.swapaxes(np.swapaxes(x, 0, 1), 0, 1),
        lambda x: pb.moveaxis(np.moveaxis(x, 0, -1), -1, 0),
    ]
    functions = [
        lambda a, b: pb.vjp(la.cholesky, a)[1](b)[0],
        lambda a, b: pb.jvp(la.cholesky, [a], [b])[1],
        lambda a, b: la.solve_triangular(a, b, lower=True),
        lambda a, b: la.solve(a, b),
        lambda a, b: pb.jvp(la.expm, [a], [b])[1],
        lambda a, b: la.eigvalsh(a) + la.svdvals(b) + la.qr(b, mode="r")[..., 0, :],
    ]
    for f in functions:
        for layout in layouts:
            close(f(layout(a), layout(b)), np.asarray(f(a, b)))


def test_results_do_not_depend_on_the_number_of_threads():
    rng = np.random.default_rng(0)
    a, b = positive_definite(rng, (300, 300)), rng.standard_normal((300, 300))
    f = pb.grad(lambda a: pb.sum(la.solve(la.cholesky(a) @ b, b) ** 2))
    before = pb.num_threads()
    results = []
    try:
        for count in (1, 2, 3):
            pb.set_num_threads(count)
            results.append(np.asarray(f(a)))
    finally:
        pb.set_num_threads(before)
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


def test_one_trace_serves_every_size():
    traces = []

    def log_determinant(shift, x):
        traces.append(x.shape)
        factor = la.cholesky(shift * pb.eye(x.shape[0]) + x[:, None] * x)
        return 2 * pb.sum(pb.log(pb.diagonal(factor)))

    gradient = pb.jit(pb.grad(log_determinant), shapes=[(), (None,)])
    for n in (4, 0, 1, 70, 260):  # The determinant is shift^(n - 1) (shift + n).
        assert_allclose(gradient(3.0, np.ones(n)), (n - 1) / 3 + 1 / (3 + n), atol=1e-12)
    assert len(traces) == 1


@pytest.mark.parametrize(
    "f",
    [
        lambda a: la.svd(a, full_matrices=False).U[:, 0] ** 2,
        lambda a: la.svd(a).Vh[1] ** 2,
        lambda a: la.qr(a).Q[:, 1],
        lambda a: la.lu(a)[2],
        lambda a: la.polar(a).u,
        la.pinv,
    ],
)
def test_tall_or_wide_is_decided_when_the_program_runs(f):
    gradient = pb.grad(lambda a: pb.sum(pb.sin(f(a))))
    compiled = pb.jit(gradient, shapes=[(None, None)])
    for shape in [(5, 2), (2, 5), (3, 3)]:
        a = well_conditioned(np.random.default_rng(1), shape)
        close(compiled(a), np.asarray(gradient(a)))


def test_empty_matrices_and_batches():
    assert la.det(np.zeros((0, 0))) == 1
    assert [float(x) for x in la.slogdet(np.zeros((0, 0)))] == [1, 0]
    assert_array_equal(la.lstsq(np.zeros((0, 3)), np.zeros(0)).x, np.zeros(3))
    for order in ("fro", "nuc", 1, 2, np.inf):
        assert la.matrix_norm(np.zeros((0, 3)), ord=order) == 0
    for f in (la.cholesky, la.inv, la.det, la.expm, la.eigvalsh, la.svdvals, la.pinv):
        for shape in [(0, 3, 3), (2, 0, 0), (0, 20, 20)]:
            assert pb.grad(lambda a, f=f: pb.sum(f(a)))(np.zeros(shape)).shape == shape


def test_a_gather_from_a_batch_keeps_the_gradient_in_slices():
    a = positive_definite(np.random.default_rng(0), (50, 3, 3))
    for f in (la.cholesky, la.inv, la.det, la.expm):
        gradient = pb.grad(lambda a, f=f: pb.sum(f(a)[np.array([7, 2])] ** 2))
        for mode in (gradient, pb.jit(gradient)):
            assert_array_equal(pb.sparse.slices(mode(a)).indices, [2, 7])


@pytest.mark.parametrize("derivative", [pb.grad, pb.jacfwd])
def test_a_loop_body_keeps_its_open_count_of_singular_values(derivative):
    def f(a, weights):
        step = lambda _, total: total + pb.sum(la.svdvals(a) * weights)
        return pb.fori_loop(0, 2, step, 0.0)

    compiled = pb.jit(derivative(f), shapes=[("m", 3), ("k",)])
    for rows in (2, 5):
        a = well_conditioned(np.random.default_rng(1), (rows, 3))
        u, s, vt = np.linalg.svd(a, full_matrices=False)
        close(compiled(a, s), 2 * (u * s) @ vt)
