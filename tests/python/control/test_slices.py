"""A table that control flow only gathers from gets a gradient of the rows that were read."""

from functools import partial

import numpy as np
import pytest

import pullback as pb
from control.programs import PYTHON, close

TABLE = np.sin(np.arange(120.0)).reshape(40, 3)
ROWS = np.array([7, 30, 7, 12])


def in_scan(flow, table, rows):
    return flow.scan(lambda c, i: (pb.tanh(c + pb.sum(table[i] ** 2)), None), 0.0, rows)[0]


def by_column(flow, table, rows):
    return flow.scan(lambda c, i: (c + pb.sum(table.T[:, i] ** 3), None), 0.0, rows)[0]


def in_the_carry(flow, table, rows):
    def step(state):
        own, i, y = state
        return own, i + 1, y * pb.sum(own[rows[i]])

    return flow.while_loop(lambda state: state[1] < 4, step, (table, pb.asarray(0), 1.0))[2]


def in_branches(flow, table, rows):
    one = lambda t: pb.sum(t[rows[:1] - 6] ** 2)
    return flow.cond(rows[0] < 3, one, lambda t: pb.sum(t[rows] ** 3), table)


def in_one_branch_of_a_loop(flow, table, rows):
    def step(c, i):
        return flow.cond(i < 35, lambda: c * pb.sum(table[i]), lambda: c + 1), None

    return flow.scan(step, 1.0, pb.concat([rows, pb.asarray([36, 99])]))[0]


def after_a_branch(flow, table, rows):
    return pb.sum(flow.cond(rows[0] > 3, pb.sin, lambda t: 2 * t, table)[rows] ** 2)


def in_checkpoints(flow, table, rows):
    scaled = flow.checkpoint(lambda t: t * t)(table)
    step = flow.checkpoint(lambda c, i: (c * pb.sum(scaled[i]), None))
    return flow.scan(step, 1.0, rows)[0]


def in_nested_loops(flow, table, rows):
    def step(c, i):
        inner = lambda s: (s[0] + 1, s[1] + pb.sum(table[i] ** 3))
        return flow.while_loop(lambda s: s[0] < i % 4 + 1, inner, (0, pb.sin(c)))[1], None

    return flow.scan(step, 1.0, rows)[0]


def in_a_batch(flow, table, rows):
    def member(i):
        return flow.cond(i < 35, lambda: pb.sum(table[i] ** 3), lambda: 0.0)

    padded = pb.concat([pb.asarray([99]), rows])
    return pb.sum(pb.vmap(member)(padded) if flow is pb else pb.stack([*map(member, padded)]))


@pytest.mark.parametrize("mode", [lambda f: f, partial(pb.jit, shapes=[(None, 3), (None,)])])
@pytest.mark.parametrize(
    "program",
    [
        in_scan,
        by_column,
        in_the_carry,
        in_branches,
        in_one_branch_of_a_loop,
        after_a_branch,
        in_checkpoints,
        in_nested_loops,
        in_a_batch,
    ],
)
def test_both_orders_stay_slices(program, mode):
    def orders(flow):
        first = pb.grad(partial(program, flow))
        return first, pb.grad(lambda table, rows: pb.sum(first(table, rows)[rows] ** 2))

    for derivative, reference in zip(orders(pb), orders(PYTHON), strict=True):
        with pb.sparse.strict():
            gradient = mode(derivative)(TABLE, pb.asarray(ROWS))
        assert np.asarray(pb.sparse.slices(gradient).indices).tolist() == [7, 12, 30]
        close(gradient, reference(TABLE, pb.asarray(ROWS)))


def test_rows_that_were_not_read_are_not_stored():
    def f(table, n):
        return pb.fori_loop(0, n, lambda i, y: y + table[2 * i + 5], 0.0)

    def g(table, n):
        return pb.cond(n > 0, lambda: f(table, n), lambda: 0.0)

    huge = pb.zeros(10**12)  # One element, repeated: anything of this size would not fit.
    for program in (f, g):
        for n, expected in ((0, []), (2, [5, 7])):
            gradient = pb.jit(pb.grad(program))(huge, n)
            assert np.asarray(pb.sparse.slices(gradient).indices).tolist() == expected


def test_many_steps_with_their_own_number_of_rows():
    rows = np.random.default_rng(0).integers(0, 38, 1500)

    def f(table):
        step = lambda c, i: (pb.fori_loop(i, i + i % 3, lambda j, y: y + table[j, 1], c), None)
        return pb.scan(step, 0.0, rows)[0]

    expected = np.zeros((40, 3))
    for i in rows:
        expected[i : i + i % 3, 1] += 1
    close(pb.grad(f)(TABLE), expected)


def test_a_table_that_a_step_also_reads_whole_is_dense():
    def f(table):
        return pb.scan(lambda c, i: (c + pb.sum(table * c) + table[i, 0], None), 1.0, ROWS)[0]

    assert pb.sparse.slices(pb.grad(f)(TABLE)) is None
    with pb.sparse.strict(), pytest.raises(pb.sparse.DenseError, match=r"test_slices\.py"):
        pb.grad(f)(TABLE)
