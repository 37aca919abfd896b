"""Programs of one scalar, in every nesting of transformations, against Python's control flow."""

from functools import partial

import numpy as np
import pytest

import pullback as pb
from control.programs import PYTHON, close, looped, slope, total

XS = np.array([1.3, 0.4, 2.6, -0.7])
TABLE = np.linspace(0.5, 1.5, 7)


def branch_in_branch(flow, x):
    def positive(y):
        return flow.cond(y > 1, lambda: pb.log(y - 1) * x, lambda: pb.sqrt(1 - y))

    return flow.cond(x > 0, positive, lambda y: pb.linalg.cholesky(-y * pb.eye(2))[1, 1], x)


def branch_in_loop(flow, x):
    def step(state):
        y, i = state
        return flow.cond(i % 2 == 0, lambda: y + pb.asarray(TABLE)[i] * x, lambda: y * x), i + 1

    return flow.while_loop(lambda state: state[1] < 2 * x, step, (1.0, 0))[0]


def loop_in_branch(flow, x):
    """The loop would not end for the members that do not take it."""
    return flow.cond(
        x > 1, lambda: flow.while_loop(lambda y: y < 5, lambda y: y * x, x), lambda: x**3
    )


def loop_in_loop(flow, x):
    def step(carry, limit):
        inner = flow.while_loop(lambda y: y < limit, lambda y: y + x * x + 0.5, carry)
        return pb.sin(inner), inner * carry

    last, ys = flow.scan(step, x, pb.asarray([2.0, -5.0, 3.0]), reverse=True)
    return last + pb.sum(ys * np.array([1.0, 2, 3]))


def bounds_from_data(flow, x):
    hi = pb.astype(pb.floor(2 * pb.stop_gradient(x)), pb.int64)
    return flow.fori_loop(1, hi + 1, lambda i, y: pb.sqrt(y + (hi - i)) * x, x * x)


def wide_carry(flow, x):
    """Too large for one native step."""
    mix = np.cos(np.arange(400.0)).reshape(20, 20)

    def step(state):
        return pb.tanh(x * mix @ state[0]), state[1] + 1

    return pb.sum(flow.while_loop(lambda s: s[1] < x, step, (x * np.ones(20) / 9, 0.0))[0] ** 2)


def checkpoints(flow, x):
    inner = flow.checkpoint(lambda y: flow.cond(y > 0.5, lambda: y * x, lambda: pb.exp(y)))
    step = flow.checkpoint(lambda y, _: (pb.sin(inner(y)), y))
    return flow.checkpoint(lambda: pb.sum(flow.scan(step, x, length=3)[1]))()


def shifting_carry(flow, x):
    """The derivative reaches each place of the carry a step later than the one before."""
    step = lambda i, c: {"a": c["b"] * c["a"], "b": c["c"] + 1, "c": x, "kept": c["kept"]}
    last = flow.fori_loop(0, 4, step, {"a": 1.5, "b": 2.0, "c": 3.0, "kept": x})
    return last["a"] * last["kept"]


PROGRAMS = [
    branch_in_branch,
    branch_in_loop,
    loop_in_branch,
    loop_in_loop,
    bounds_from_data,
    wide_carry,
    checkpoints,
    shifting_carry,
]


@pytest.fixture(params=PROGRAMS)
def pair(request):
    return partial(request.param, pb), lambda x: request.param(PYTHON, pb.asarray(x))


def test_values(pair):
    f, reference = pair
    expected = looped(reference)(XS)
    close(looped(f)(XS), expected)
    close(looped(pb.jit(f))(XS), expected)
    close(pb.vmap(f)(XS), expected)
    close(pb.vmap(pb.vmap(f))(XS.reshape(2, 2)), expected.reshape(2, 2))


def test_first_order(pair):
    f, reference = pair
    expected = looped(pb.grad(reference))(XS)
    for derivative in (pb.grad(f), slope(f), pb.jit(pb.grad(f)), pb.grad(pb.jit(f))):
        close(looped(derivative)(XS), expected)
    close(pb.vmap(slope(f))(XS), expected)
    for batched in (pb.vmap(pb.grad(f)), pb.grad(total(pb.vmap(f)))):
        any_size = pb.jit(batched, shapes=[(None,)])
        for count in (4, 1, 0):
            close(any_size(XS[:count]), expected[:count])


def test_second_order(pair):
    f, reference = pair
    expected = looped(pb.grad(pb.grad(reference)))(XS)
    for derivative in (pb.grad(pb.grad(f)), slope(pb.grad(f)), pb.grad(slope(f))):
        close(looped(pb.jit(derivative))(XS), expected)
    close(pb.vmap(pb.grad(pb.grad(f)))(XS), expected)
    close(pb.grad(total(pb.vmap(pb.grad(f))))(XS), expected)


def test_a_branch_in_a_right_hand_side_is_a_switch():
    def final(stop):
        rhs = lambda t, y, _: pb.cond(t < stop, lambda: 1.0, lambda: -y)
        return pb.ode.solve(rhs, 0.0, [0.0, 2.0]).ys[-1]  # stop * exp(stop - 2)

    close(pb.grad(final)(0.7), 1.7 * np.exp(-1.3), rtol=1e-5)


def test_a_scan_and_a_branch_in_custom_rules_are_transposed():
    @pb.custom_jvp
    def running(x):
        return pb.cumsum(x * x)

    @running.defjvp
    def _(primals, tangents):
        add = lambda c, row: (c + pb.cond(row[0] > 0, lambda: 2 * row[0] * row[1], float),) * 2
        return running(*primals), pb.scan(add, 0.0, (*primals, *tangents))[1]

    close(pb.grad(total(running))(np.array([1.0, 0, 3])), np.array([6, 0, 6]))


def test_a_high_order_through_a_loop_of_unknown_length():
    f = lambda x: pb.while_loop(lambda y: y < 10, lambda y: y * x, 1.0)  # x^6 near 1.5
    factor = 1
    for power in (6, 5, 4, 3):
        f, factor = pb.grad(f), factor * power
        close(pb.jit(f)(1.5), factor * 1.5 ** (power - 1))
