"""A branch that is not taken, a loop that takes no step and an idle member do no harm."""

import numpy as np
import pytest

import pullback as pb
from control.programs import close, total

MODES = [lambda f: f, pb.jit]
TABLE = np.array([2.0, 3.0, 5.0])


@pytest.mark.parametrize("mode", MODES)
def test_a_branch_not_taken_raises_nothing(mode):
    def f(table, i):
        return pb.cond(i < 3, lambda: table[i], lambda: -1.0)

    close([mode(f)(pb.asarray(TABLE), pb.asarray(i)) for i in (1, 7)], [3, -1])
    close(
        mode(pb.vmap(f, in_axes=(None, 0)))(pb.asarray(TABLE), np.array([7, 2, 9])),
        np.array([-1, 5, -1]),
    )
    with pytest.raises(IndexError, match=r"index -4 .*test_idle.py"):
        mode(pb.vmap(f, in_axes=(None, 0)))(pb.asarray(TABLE), np.array([7, -4]))


@pytest.mark.parametrize("mode", MODES)
def test_code_that_never_runs_may_fail_on_constants(mode):
    factor = lambda: pb.sum(pb.linalg.cholesky(-np.eye(2)))
    endless = lambda: pb.while_loop(lambda y: y > 0, lambda y: y + 1, 1.0)
    for never in (factor, endless):
        close(mode(lambda x, f=never: pb.cond(x > 0, f, lambda: x))(-2.0), -2)
    close(mode(lambda n: pb.fori_loop(0, n, lambda i, y: y + factor(), 4.0))(0), 4)
    with pytest.raises(pb.linalg.LinAlgError):
        mode(lambda n: pb.fori_loop(0, n, lambda i, y: y + factor(), 4.0))(1)


def test_a_branch_holds_all_of_its_work():
    def f(p, a):
        looping = lambda: pb.fori_loop(0, 3, lambda i, y: y * pb.sum(pb.exp(a)), 1.0)
        return pb.cond(p, looping, lambda: pb.sum(a @ a))

    outside = [line for line in pb.explain(f, True, np.eye(9)).splitlines() if line[0] == "%"]
    assert len(outside) == 1 and "cond(" in outside[0]


def test_a_rule_that_makes_nan_of_zero_does_not_reach_an_idle_member():
    @pb.custom_vjp
    def root(x, scale):
        return scale * pb.sqrt(x)

    root.defvjp(
        lambda x, scale: (root(x, scale), (x, scale)),
        lambda kept, g: (g * kept[1] / (2 * pb.sqrt(kept[0])), g * pb.sqrt(kept[0])),
    )

    def branch(x, scale):
        return pb.cond(x > 0, lambda: root(x, scale), lambda: x)

    def loop(x, scale):
        return pb.while_loop(lambda y: y > 0, lambda y: root(y, scale) - 5, x)

    for f in (branch, loop):
        batched = lambda xs, scale, f=f: pb.sum(pb.vmap(f, in_axes=(0, None))(xs, scale))
        close(
            pb.grad(batched, (0, 1))(np.array([-1.0, 4, 16]), 1.0), (np.array([1, 1 / 4, 1 / 8]), 6)
        )


def test_a_finished_member_does_not_read_past_its_end():
    def f(table, start):
        step = lambda state: (state[0] + 1, state[1] * table[state[0]])
        return pb.while_loop(lambda state: state[0] < 3, step, (start, 1.0))[1]

    batched = lambda table: pb.vmap(f, in_axes=(None, 0))(table, np.array([3, 0, 2, 8]))
    close(batched(pb.asarray(TABLE)), np.array([1, 30, 5, 1]))
    close(pb.grad(total(batched))(TABLE), np.array([15, 10, 7]))


def test_an_error_names_the_member_that_failed():
    def f(x):
        return pb.cond(x < 5, lambda: pb.linalg.cholesky(x * pb.eye(2))[0, 0], lambda: x)

    def g(x):
        return pb.while_loop(
            lambda y: y < 5, lambda y: pb.linalg.cholesky(y * pb.eye(2))[0, 0] + 9, x
        )

    for program in (f, g):
        with pytest.raises(pb.linalg.LinAlgError, match=r"member \(?2"):
            pb.vmap(program)(np.array([7.0, 8, -1]))


def test_an_idle_member_skips_solves_and_callbacks():
    def blow_up(rate):
        solve = lambda: pb.ode.solve(lambda t, y, _: rate * y * y, 1.0, [0.0, 1.0]).ys[-1]
        return pb.cond(rate > 0, solve, lambda: 0.0)

    close(pb.grad(total(pb.vmap(blow_up)))(np.array([-1.0, 0.5])), np.array([0, 4]), rtol=1e-4)
    with pytest.raises(pb.ode.SolveError, match="member 2"):
        pb.vmap(blow_up)(np.array([-1.0, 0.1, 5]))

    seen = []

    def square_root(x):
        seen.append(float(x))
        return np.sqrt(x)

    def f(x):
        inner = lambda: pb.asarray(TABLE)[pb.astype(pb.callback(square_root, x, x), pb.int64) - 4]
        return pb.cond(x > 0, lambda: pb.cond(x < 30, inner, lambda: x), lambda: x)

    close(pb.vmap(f)(np.array([-1.0, 16, 99, 25, -2])), np.array([-1, 2, 99, 3, -2]))
    assert seen == [16, 25]


def test_a_check_in_a_native_loop_raises_at_its_step():
    def f(table, n):
        return pb.fori_loop(0, n, lambda i, y: y + table[i], 0.0)

    assert "native loop" in pb.explain(f, TABLE, 3)
    close(pb.jit(f)(TABLE, 3), 10)
    with pytest.raises(IndexError, match=r"index 3 is out of range.*test_idle.py"):
        pb.jit(f)(TABLE, 9)


def test_a_check_runs_even_if_nothing_is_returned():
    def f(table, i):
        return pb.cond(i > 0, lambda: (table[i], None)[1], lambda: None)

    def g(table, i):
        return pb.scan(lambda carry, _: ((table[i], None)[1], None), None, length=2)

    for program in (f, g):
        pb.jit(program)(TABLE, 2)
        with pytest.raises(IndexError):
            pb.jit(program)(TABLE, 3)
