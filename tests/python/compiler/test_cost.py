"""What compiled programs keep in memory, and what they compile, by counts."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from programs_text import count, largest_array
from pullback import _core

rng = np.random.default_rng(0)


def allocated(f, *args):
    """The result of a compiled call, and its bytes in blocks of 128 KiB or more."""
    f, args = pb.jit(f), [pb.asarray(x) for x in args]
    f(*args)
    before = _core.bytes_allocated()
    result = f(*args)
    return result, _core.bytes_allocated() - before


def test_the_pairs_of_a_kernel_matrix_are_never_stored():
    x = rng.normal(size=(1500, 3))
    kernel = lambda a, b: pb.exp(-pb.sum((a - b) ** 2))
    total = lambda x: pb.sum(pb.vmap(lambda a: pb.vmap(lambda b: kernel(a, b))(x))(x))
    gradient, size = allocated(pb.grad(total), x)
    apart = x[:, None] - x
    assert_allclose(gradient, -4 * (np.exp(-(apart**2).sum(-1, keepdims=True)) * apart).sum(1))
    assert size < 1500 * 1500 * 8 / 20


def test_rows_that_are_looked_up_and_added_back_are_never_stored():
    table, (i, j) = rng.normal(size=(100, 16)), rng.integers(0, 100, (2, 50_000))
    loss = lambda table: pb.sum(pb.sin(pb.sum(table[i] * table[j], axis=1)))
    gradient, size = allocated(pb.grad(loss), table)
    slopes, expected = np.cos((table[i] * table[j]).sum(1, keepdims=True)), np.zeros_like(table)
    np.add.at(expected, i, slopes * table[j])
    np.add.at(expected, j, slopes * table[i])
    assert_allclose(gradient, expected, atol=1e-9)
    assert size < 50_000 * 16 * 8 / 2


def test_the_layers_of_a_network_pass_through_a_tile():
    w, x = rng.normal(size=(32, 32)) / 6, rng.normal(size=(40_000, 32))
    gradient, size = allocated(pb.grad(lambda w, x: pb.sum(pb.tanh(x @ w))), w, x)
    assert_allclose(gradient, x.T @ (1 - np.tanh(x @ w) ** 2), atol=1e-8)
    assert size < x.nbytes / 10


@pytest.mark.parametrize("states", [2, 8, 30])
def test_a_loop_of_matrix_steps_is_native_at_any_size(states):
    def final(a):
        step = lambda p, _: (a @ p @ a.T + np.eye(states), None)
        return pb.sum(pb.log(pb.diagonal(pb.linalg.cholesky(pb.scan(step, a @ a.T, length=50)[0]))))

    a, gradient = 0.5 * np.eye(states), pb.grad(final)
    program = pb.explain(gradient, a)
    assert program.count("native loop") == count("scan", program) == 2
    # p tends to 1 / (1 - a^2), and half of its logarithm has the slope a / (1 - a^2).
    assert_allclose(pb.jit(gradient)(a), np.eye(states) * 2 / 3, atol=1e-12)


@pytest.mark.parametrize("side", [300, 512])
def test_a_grid_is_walked_along_its_lines(side):
    def step(u):
        u = u.at[:, 1:].add(u[:, :-1] / 2)
        return pb.roll(u.at[1:-1:2].set(u[2::2] ** 2), 1, axis=0)

    u = rng.normal(size=(side, side))
    expected = u.copy()
    expected[:, 1:] += u[:, :-1] / 2
    expected[1:-1:2] = expected[2::2] ** 2
    assert_allclose(pb.jit(step)(u), np.roll(expected, 1, axis=0))
    for f in (step, pb.grad(lambda u: pb.sum(pb.sin(step(u))))):
        nests = [line for line in pb.explain(f, u).splitlines() if "nest:" in line]
        assert nests
        assert all(re.search(r"in lanes of \d+, \d+ steps?$", nest) for nest in nests), nests


def test_the_gradient_of_a_stencil_stores_no_padded_copies():
    def energy(u):
        return pb.sum((u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) ** 2)

    u = rng.normal(size=(400, 400))
    gradient, size = allocated(pb.grad(energy), u)
    p = np.pad(2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]), 2)
    assert_allclose(gradient, p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2], atol=1e-12)
    assert size < 2.5 * u.nbytes


@pytest.mark.parametrize("fold", ["max", "min", "set"])
@pytest.mark.parametrize("picks", [[0], [0, 2, 0]])
def test_a_step_that_updates_a_few_elements_keeps_no_whole_array(fold, picks):
    def total(u):
        put = lambda i, u: getattr(u.at[i + np.array(picks)], fold)(
            pb.sin(u[i - 1] + np.arange(len(picks)))
        )
        return pb.sum(pb.fori_loop(1, len(u) - 2, put, u) ** 2)

    pb.check_grads(total, (rng.normal(size=30),), order=2)
    u = rng.normal(size=2000)
    assert largest_array(pb.explain(pb.grad(total), u)) <= 10 * len(u)


def test_the_gradient_of_nested_loops_runs_the_inner_one_once():
    def table(a):
        cell = lambda i, j, d: d.at[i, j].set(a[i] * a[j] + pb.minimum(d[i - 1, j], d[i, j - 1]))
        row = lambda i, d: pb.fori_loop(1, len(a), lambda j, d: cell(i, j, d), d)
        return pb.fori_loop(1, len(a), row, pb.zeros((len(a), len(a))))[-1, -1]

    pb.check_grads(table, (rng.normal(size=6),), order=1)
    assert count("scan", pb.explain(pb.grad(table), np.ones(1200))) == 4


def process(x):
    return pb.linalg.cholesky(pb.exp(-((x[:, :1] - x[:, 0]) ** 2)) + pb.eye(len(x)))


@pytest.mark.parametrize(
    "f",
    [
        process,
        lambda x: pb.logsumexp(pb.tanh(x @ np.ones((8, 32))), axis=1),
        lambda x: pb.diff(x, axis=0) ** 2 + pb.std(x),
        lambda x: x[np.arange(len(x)) % 7] * x,
        lambda x: pb.scan(lambda c, row: (pb.tanh(c + row), None), x[0], x)[0],
    ],
    ids=["process", "network", "differences", "look-up", "loop"],
)
def test_few_long_sizes_compile_anything(f):
    gradient, compiling = pb.jit(pb.grad(lambda x: pb.sum(f(x)))), []
    for rows in range(17, 400, 3):
        before = _core.kernels_compiled()
        gradient(rng.normal(size=(rows, 8)))
        compiling += [rows] * (_core.kernels_compiled() > before)
    assert len(compiling) <= 8, compiling


def test_a_deep_graph_that_repeats_itself_compiles_a_few_kernels():
    def compiled_for(depth):
        def chain(x):
            for _ in range(depth):
                x = pb.sin(x)
            return x

        before, expected = _core.kernels_compiled(), 0.5
        for _ in range(depth):
            expected = np.sin(expected)
        assert_allclose(pb.jit(chain)(0.5), expected, rtol=1e-11)
        return _core.kernels_compiled() - before

    compiled_for(10_000)
    assert compiled_for(100_000) < 10
