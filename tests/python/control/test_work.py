"""A loop and its reverse pass do the work of their steps, once."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from control.programs import PYTHON
from programs_text import count, largest_array
from pullback import _core


def put(i, x):
    return x.at[i].set(pb.sin(x[i - 1]) + x[i])


def plain_sweep(flow, x):
    return flow.fori_loop(1, len(x), put, x)


def sweep_in_a_branch(flow, x):
    return flow.fori_loop(
        1, len(x), lambda i, x: flow.cond(x[i] > 0, lambda: put(i, x), lambda: x), x
    )


def where_positive(flow, i, x, step):
    return flow.cond(x[i] > 0, lambda: step(i, x), lambda: x)


def sweep_in_nested_branches(flow, x):
    def step(i, x):
        otherwise = lambda: where_positive(flow, i - 1, put(i, x), put)
        return flow.cond(x[i] > 0.5, lambda: put(i, x), otherwise)

    return flow.fori_loop(1, len(x), step, x)


def sweep_of_a_loop_in_a_branch(flow, x):
    block = lambda i, x: flow.fori_loop(i, i + 3, put, x)
    return flow.fori_loop(1, len(x) - 2, lambda i, x: where_positive(flow, i, x, block), x)


def sweep_in_blocks(flow, x):
    return flow.fori_loop(0, len(x) // 4, lambda i, x: flow.fori_loop(4 * i, 4 * i + 4, put, x), x)


def sweep_of_windows(flow, x):
    step = lambda i, x: x.at[i + 1 : i + 3].add(0.1 * pb.sin(x[i : i + 2]))
    return flow.fori_loop(0, len(x) - 2, step, x)


def sweep_that_reads_an_end(flow, x):
    return flow.fori_loop(1, len(x), lambda i, x: x.at[i].set(pb.sin(x[0] * x[i])), x)


def sweep_of_a_table(flow, x):
    def step(k, table):
        i, j = k // 4, k % 4
        updated = table.at[i, j].set(pb.sin(table[i - 1, j]))
        return updated.at[i, j].add(0.1 * table[i, j - 1] * table[i - 1, j - 1])

    return flow.fori_loop(0, len(x), step, x.reshape(-1, 4))


def sweep_that_reads_many_ends(flow, x):
    step = lambda i, x: x.at[i].set(pb.sin(x[i] + 0.1 * sum(x[k] for k in range(6))))
    return flow.fori_loop(0, len(x), step, x)


SWEEPS = [
    sweep_of_a_table,
    sweep_that_reads_many_ends,
    plain_sweep,
    sweep_in_a_branch,
    sweep_in_nested_branches,
    sweep_of_a_loop_in_a_branch,
    sweep_in_blocks,
    sweep_of_windows,
    sweep_that_reads_an_end,
]


@pytest.mark.parametrize("sweep", SWEEPS)
def test_a_sweep_has_the_derivatives_of_its_steps(sweep):
    def orders(flow):
        first = pb.grad(lambda x: pb.sum(sweep(flow, x) ** 2))
        return first, pb.grad(lambda x: pb.sum(pb.sin(first(x))))

    x = pb.asarray(np.cos(np.arange(72.0)))
    for derivative, reference in zip(orders(pb), orders(PYTHON), strict=True):
        assert_allclose(pb.jit(derivative)(x), reference(x), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("sweep", SWEEPS)
def test_the_reverse_of_a_sweep_stacks_and_adds_elements(sweep):
    program = pb.explain(pb.value_and_grad(lambda x: pb.sum(sweep(pb, x))), np.ones(400))
    assert largest_array(program) <= (1200 if sweep is sweep_of_a_loop_in_a_branch else 800)
    assert not re.search(r"^    .*nest: 400\b", program, re.MULTILINE)
    assert not re.search(
        r"float64\((400,|100, 4)\) = (add|scatter_add|unslice|add_pieces)[\[(]", program
    )


@pytest.mark.parametrize("sweep", [plain_sweep, sweep_in_a_branch, sweep_in_blocks])
@pytest.mark.parametrize("transform", [lambda f: f, pb.value_and_grad], ids=["value", "gradient"])
def test_a_sweep_does_not_copy_its_carry_at_each_step(sweep, transform):
    x = pb.asarray(np.ones(20_000))
    f = pb.jit(transform(lambda x: pb.sum(sweep(pb, x))))
    f(x)
    before = _core.bytes_allocated()
    f(x)
    assert _core.bytes_allocated() - before < 40 * 8 * len(x)


def sweep_of_its_own_length(flow, x):
    return flow.fori_loop(1, (len(x) * (0.7 + 0.2 * x[0])).astype(int), put, x)


def sweep_until_a_total(flow, x):
    step = lambda c: (c[0] + 1, c[1] + 2 + c[2][c[0]] ** 2, put(c[0], c[2]))
    return flow.while_loop(lambda c: c[1] < len(x), step, (1, 0.0, x))[2]


@pytest.mark.parametrize("sweep", [sweep_in_a_branch, sweep_of_its_own_length, sweep_until_a_total])
def test_members_that_part_ways_still_update_one_element(sweep):
    loss = lambda flow: lambda x: pb.sum(sweep(flow, x) ** 2)
    xs = np.cos(np.arange(1200.0)).reshape(3, 400)
    wanted = [pb.grad(loss(PYTHON))(pb.asarray(x)) for x in xs]
    for gradient in pb.vmap(pb.grad(loss(pb))), pb.grad(lambda xs: pb.vmap(loss(pb))(xs).sum()):
        for run in pb.jit(gradient), gradient:
            assert_allclose(run(xs), wanted, rtol=1e-9, atol=1e-9)
        program = pb.explain(gradient, xs)
        assert largest_array(program) <= 2 * xs.size
        assert not re.search(r"^    .*float64\((3, )?400,?\) = where", program, re.MULTILINE)


def recurrence(w, xs):
    return pb.sum(pb.scan(lambda h, x: (pb.tanh(w @ h + x), h[0]), np.zeros(3), xs)[1] ** 2)


def test_a_gradient_runs_the_forward_steps_once():
    args = np.full((3, 3), 0.2), np.ones((10, 3))
    program = pb.explain(pb.value_and_grad(recurrence), *args)
    assert (count("scan", program), count("tanh", program)) == (2, 1)
    for got, wanted in zip(
        *(run(pb.value_and_grad(recurrence))(*args) for run in (pb.jit, lambda f: f)), strict=True
    ):
        assert_allclose(got, wanted)


def test_loops_that_start_alike_and_then_differ_stay_apart():
    def f(x, xs):
        return [
            pb.scan(lambda c, u, op=op: (op(c, u), None), x, xs)[0] for op in (pb.add, pb.multiply)
        ]

    assert_allclose(pb.jit(f)(1.0, np.array([2.0, 3, 4])), [10, 24])


def test_carries_that_part_after_some_steps_are_not_merged():
    def f(x):
        shift = lambda k: pb.fori_loop(0, 5, lambda i, c: (c[1], c[2], c[2] + k), (x, x, x))[0]
        return shift(1.0), shift(2.0)

    assert_allclose(pb.jit(f)(0.0), [3, 6])


def test_what_nothing_reads_leaves_a_loop_and_a_branch():
    def f(x, xs):
        def step(carry, u):
            both = pb.cond(u > 0, lambda: (carry[0] + u, pb.exp(carry[1])), lambda: carry)
            return both, pb.sin(carry[1])

        return pb.scan(step, (x, pb.cos(x)), xs)[0][0]

    args = 1.0, np.array([2.0, -1, 3])
    assert pb.jit(f)(*args) == 6
    assert [count(name, pb.explain(f, *args)) for name in ("exp", "sin", "cos")] == [0, 0, 0]


def test_a_check_stays_in_a_loop_that_loses_its_result():
    f = pb.jit(lambda x, rows: pb.scan(lambda c, i: (c + 1, x[i]), 0.0, rows)[0])
    assert f(np.ones(3), np.array([0, 2])) == 2
    with pytest.raises(IndexError, match="index 3"):
        f(np.ones(3), np.array([0, 3]))


def test_a_part_of_a_stacked_array_is_not_stacked_too():
    def f(a):
        return pb.sum(pb.fori_loop(0, 7, lambda i, c: pb.sin(c) * pb.sum(pb.diagonal(c) ** 2), a))

    assert "float64(7, 3)" not in pb.explain(pb.grad(f), np.eye(3))


def test_the_shifted_stages_of_a_step_are_not_stacked():
    def total(y):
        slope = lambda y: y * pb.concatenate([pb.ones(1), y[:-1]])
        step = lambda _, y: y + slope(y + slope(y + slope(y) / 9) / 9) / 9
        return pb.sum(pb.fori_loop(0, 7, step, y))

    y = np.linspace(0, 0.3, 50)
    pb.check_grads(total, (y,))
    stacked = re.findall(r"float64\(7, \d+\)", pb.explain(pb.grad(total), y))
    assert stacked == ["float64(7, 50)"]


def test_an_array_is_read_before_it_is_updated():
    def f(x, i):
        y = pb.sin(x)
        return y.at[i].set(0.0), y[i + 1]

    program = pb.explain(f, np.ones(9), np.array(2))
    assert program.index("= gather") < program.index("= set_at")
