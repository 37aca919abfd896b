"""A loop whose members never meet is divided among threads, and any other is left whole."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from control.programs import PYTHON

MEMBERS = 301
TABLE = np.linspace(0.5, 1.5, MEMBERS)


def recurrence(flow, k, x, xs):
    def step(carry, row):
        t, y = carry
        return (t + 0.1, pb.sin(k * y + row) * TABLE + t), (pb.exp(y), t)

    (t, y), (ys, ts) = flow.scan(step, (0.0, x), xs)
    return pb.sum(y) * t + pb.sum(ys * ts[:, None])


def layer(flow, k, x, xs):
    w = k * np.cos(np.arange(36.0)).reshape(6, 6)
    step = lambda h, row: (pb.tanh(h @ w + row[:, None]), None)
    return pb.sum(flow.scan(step, x[:, None] * np.arange(6), xs)[0] ** 2)


def members_last(flow, k, x, xs):
    step = lambda y, row: (pb.stack([pb.sin(y[1] + row), k * pb.cos(y[0])]), None)
    return pb.sum(flow.scan(step, pb.stack([x, x]), xs)[0] ** 2)


def look_ups(flow, k, x, xs):
    def step(y, row):
        return pb.sin(y + k * pb.asarray(TABLE)[(40 * pb.abs(row)).astype(int)]), None

    return pb.sum(flow.scan(step, x, xs)[0])


def by_mean(flow, k, x, xs):
    return pb.sum(flow.scan(lambda y, row: (pb.sin(k * y + row) + y.mean(), None), x, xs)[0])


def by_neighbours(flow, k, x, xs):
    return pb.sum(flow.scan(lambda y, row: (pb.sin(k * pb.roll(y, 1) + row), None), x, xs)[0])


def by_a_shared_carry(flow, k, x, xs):
    def step(carry, row):
        y = pb.sin(k * carry[0] + row + carry[1])
        return (y, y[7]), None

    return pb.sum(flow.scan(step, (x, 0.0), xs)[0][0])


APART = [recurrence, layer, members_last, look_ups]
ARGS = 0.7, np.cos(np.arange(MEMBERS)), np.sin(np.arange(30.0 * MEMBERS)).reshape(30, MEMBERS)


@pytest.mark.parametrize("model", [*APART, by_mean, by_neighbours, by_a_shared_carry])
def test_against_a_python_loop_at_any_thread_count(model):
    def gradient(flow):
        return pb.value_and_grad(lambda *args: model(flow, *args), argnums=(0, 1, 2))

    assert ("members: 301" in pb.explain(gradient(pb), *ARGS)) == (model in APART)
    wanted = pb.tree.leaves(gradient(PYTHON)(*ARGS))
    before, results = pb.num_threads(), []
    try:
        for threads in (1, 3):
            pb.set_num_threads(threads)
            results.append(pb.tree.leaves(pb.jit(gradient(pb))(*ARGS)))
    finally:
        pb.set_num_threads(before)
    eager = pb.tree.leaves(gradient(pb)(*ARGS))
    for alone, shared, plain, reference in zip(*results, eager, wanted, strict=True):
        assert_array_equal(alone, shared)
        assert_allclose([alone, plain], [reference, reference], rtol=1e-9, atol=1e-11)


def test_the_first_error_is_raised_whichever_part_meets_it():
    xs = ARGS[2].copy()
    xs[20, 3], xs[10, 290] = 10, 20
    with pytest.raises(IndexError, match="index 800"):
        pb.jit(lambda *args: look_ups(pb, *args))(*ARGS[:2], xs)
