"""Nests whose inner loop varies in length, and reaches into a large carry."""

import re

import numpy as np
import pytest

import pullback as pb
from control.programs import PYTHON, close, slope
from programs_text import largest_array

ROWS, LENGTH = 12, 1000
COUNTS = np.array([0, 2, 1, 0, 0, 3, 1, 4, 0, 2, 1, 0])
STARTS = pb.asarray(np.concatenate([[0], np.cumsum(COUNTS)]))
COLUMNS = pb.asarray(np.arange(COUNTS.sum()) * 5 % 7)


def row_sum(flow, x, w, i):
    term = lambda k, total: total + w[k] * pb.sin(x[COLUMNS[k]])
    return flow.fori_loop(STARTS[i], STARTS[i + 1], term, 0.0)


def by_rows(flow, x, w, rows=ROWS):
    return flow.fori_loop(0, rows, lambda i, x: x.at[i].add(-row_sum(flow, x, w, i)), x)


def by_columns(flow, x, w):
    def column(i, x):
        x = x.at[i].divide(2 + w[i] ** 2)
        pivot = x[i]
        eliminate = lambda k, x: x.at[COLUMNS[k] + i].add(-w[k] * pivot * x[k])
        return flow.fori_loop(STARTS[i], STARTS[i + 1], eliminate, x)

    return flow.fori_loop(0, ROWS, column, x)


def until_a_bound(flow, x, w):
    def row(i, x):
        step = lambda c: (c[0] + 1, c[1] + 0.3 + (w[i] * x[c[0]]) ** 2)
        steps, total = flow.while_loop(lambda c: c[1] < 0.11 * i, step, (0, 0.0))
        return x.at[i].multiply(pb.cos(total) + steps)

    return flow.fori_loop(0, ROWS, row, x)


def backwards_with_rows(flow, x, w):
    def row(carry, given):
        (x, total), (i, weight) = carry, given
        value = weight * row_sum(flow, x, w, i)
        x = flow.cond(value > 0, lambda: x.at[i].set(value), lambda: x)
        return (x, total + value * weight), pb.stack([value, total])

    (x, total), ys = flow.scan(row, (x, 0.0), (pb.arange(ROWS), w[:ROWS]), reverse=True)
    return pb.concatenate([x * total, ys.reshape(-1) * np.arange(2 * ROWS)])


def between_branches(flow, x, w):
    def row(i, x):
        x = flow.cond(x[i] > 0, lambda: x.at[i].multiply(w[i]), lambda: x)
        total = row_sum(flow, x, w, i)
        return flow.cond(total > 0, lambda: x.at[i].set(total * x[i]), lambda: x)

    return flow.fori_loop(0, ROWS, row, x)


def down_a_column(flow, x, w):
    def row(i, table):
        term = lambda k, total: total + w[k] * table[i + k, 1] ** 2
        return table.at[i, 1].set(pb.sin(flow.fori_loop(0, i % 4, term, 0.0)))

    return flow.fori_loop(0, ROWS, row, x.reshape(-1, 2))


def of_a_traced_length(flow, x, w):
    return by_rows(flow, x, w, (8 * w[0]).astype(int))


def of_no_rows(flow, x, w):
    return by_rows(flow, x, w, (0.1 * w[0]).astype(int)) * w[1]


NESTS = [
    by_rows,
    by_columns,
    until_a_bound,
    backwards_with_rows,
    between_branches,
    down_a_column,
    of_a_traced_length,
    of_no_rows,
]
X, W = pb.asarray(np.cos(np.arange(LENGTH))), pb.asarray(np.cos(np.arange(COUNTS.sum()) / 3))


def loss(flow, nest):
    return lambda x, w: pb.sum(pb.sin(nest(flow, x, w)))


@pytest.mark.parametrize("nest", NESTS)
def test_it_has_the_derivatives_of_its_steps(nest):
    def ways(f):
        along = lambda s: f(s * X, s * W)
        return [
            lambda: pb.value_and_grad(f, (0, 1))(X, W),
            lambda: slope(along)(0.9),
            lambda: slope(pb.grad(along))(0.9),
            lambda: pb.grad(pb.grad(along))(0.9),
        ]

    for way, reference in zip(ways(loss(pb, nest)), ways(loss(PYTHON, nest)), strict=True):
        close(way(), reference())
    wanted = pb.grad(loss(PYTHON, nest), (0, 1))(X, W)
    gradient = pb.grad(loss(pb, nest), (0, 1))
    close(pb.jit(gradient)(X, W), wanted)
    close(pb.jit(gradient, shapes=[("n",), ("m",)])(X, W), wanted)


@pytest.mark.parametrize("nest", NESTS)
def test_members_of_a_batch_have_their_own(nest):
    ws = pb.stack([W, 0.7 * W, 1.2 * W])
    wanted = np.stack([pb.grad(loss(PYTHON, nest), 1)(X, w) for w in ws])
    close(pb.jit(pb.vmap(pb.grad(loss(pb, nest), 1), (None, 0)))(X, ws), wanted)
    close(pb.grad(lambda ws: pb.sum(pb.vmap(loss(pb, nest), (None, 0))(X, ws)))(ws), wanted)


@pytest.mark.parametrize("nest", NESTS)
def test_its_reverse_pass_is_native_and_keeps_no_carry(nest):
    program = pb.explain(pb.grad(loss(pb, nest), (0, 1)), X, W)
    assert largest_array(program) < 2 * LENGTH
    assert not re.search(rf"float64\(.[^(]*, {LENGTH}\)", program)
    assert "each step:" not in program


@pytest.mark.parametrize("where", ["before", "inside", "after"])
def test_a_check_that_nothing_reads_still_fails(where):
    def nest(x, far):
        def look(place, x, i):
            return x[far * (i == 5)] if place == where else None

        def row(i, x):
            look("before", x, i)
            total = pb.fori_loop(0, i, lambda k, s: (look("inside", x, i), s + x[k])[1], 0.0)
            look("after", x, i)
            return x.at[i].set(total)

        return pb.sum(pb.fori_loop(0, ROWS, row, x))

    pb.jit(pb.grad(nest))(X, np.array(LENGTH - 1))
    with pytest.raises(IndexError, match=r"test_ragged_nests\.py"):
        pb.jit(pb.grad(nest))(X, np.array(LENGTH))


def test_a_branch_that_reads_an_end_of_a_captured_array_costs_one_element():
    def total(flow, b):
        step = lambda i, s: pb.sin(s) + flow.cond(i % 3 == 0, lambda: b[0], lambda: b[i] * b[-1])
        return flow.fori_loop(0, ROWS, step, 0.0)

    gradient = pb.grad(lambda b: total(pb, b))
    close(pb.jit(gradient)(X), pb.grad(lambda b: total(PYTHON, b))(X))
    assert not re.search(
        rf"^    .*nest: {LENGTH - 1}|^    .*nest: {LENGTH}", pb.explain(gradient, X), re.MULTILINE
    )
