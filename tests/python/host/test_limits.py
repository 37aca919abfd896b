"""Each limit in docs/limits.md can be reached, and past it the error says what the limit is."""

import functools

import numpy as np
import pytest

import pullback as pb


def nested(depth, inside=1.0, wrap=lambda x: [x]):
    return functools.reduce(lambda x, _: wrap(x), range(depth), inside)


def test_rank():
    x = pb.asarray(nested(64))
    assert pb.jit(pb.grad(lambda x: pb.sum(x * x)))(x).shape == (1,) * 64
    for deeper in (lambda x: x[None], pb.jit(lambda x: x[None]), lambda x: pb.zeros((1,) * 65)):
        with pytest.raises(pb.ShapeError, match="may have 64 axes, but this has 65"):
            deeper(x)
    with pytest.raises(pb.ShapeError, match="nested more than 64 deep"):
        pb.asarray(nested(65))


def test_depth_of_a_tree():
    f = pb.jit(pb.grad(lambda tree: pb.tree.leaves(tree)[0] ** 2))
    assert pb.tree.leaves(f(nested(900, 3.0))) == [6]
    circular = []
    circular.append({"self": circular})
    for tree in (nested(1002), nested(100_000), circular):
        with pytest.raises(ValueError, match=r"more than 1000 deep, or contains itself.*limits.py"):
            f(tree)


def test_depth_of_transformations():
    branches = lambda depth: nested(depth, pb.sin, lambda f: lambda x: pb.cond(x > 0, f, pb.cos, x))
    assert np.isclose(pb.jit(branches(60))(1.0), np.sin(1))
    with pytest.raises(pb.TraceError, match="may nest 64 deep"):
        pb.jit(branches(64))(1.0)


def test_steps_of_a_solve():
    solve = functools.partial(pb.ode.solve, lambda t, y, _: 1.0, 0.0, max_step=1.0, first_step=1.0)
    assert solve([0, 99_999]).stats.steps >= 99_999
    with pytest.raises(pb.ode.SolveError, match="max_steps = 100000 .* Raise max_steps"):
        solve([0, 1e15])
    assert np.isclose(solve([0, 200_000], max_steps=np.inf).y_end, 200_000)


def test_switches_are_limited_by_the_steps_alone():
    solve = functools.partial(pb.ode.solve, lambda t, y, _: pb.floor(t) % 2, 0.0)
    assert np.isclose(solve([0, 50_000]).y_end, 25_000)
    with pytest.raises(
        pb.ode.SolveError, match="Most steps ended at a switch, last at test_limits"
    ):
        solve([0, 1e12])


def test_switches_without_progress():
    with pytest.raises(pb.ode.SolveError, match="fifty times near t = 1"):
        pb.ode.solve(lambda t, y, _: pb.where(y > 0, -1.0, 1.0), 1.0, [0, 2])


def test_steps_of_a_root():
    with pytest.raises(pb.RootError, match="in 100 steps.* raise `max_steps`"):
        pb.root(lambda x, _: x * x + 1, 0.7)


def test_threads():
    with pytest.raises(ValueError, match="from 1 to 4096"):
        pb.set_num_threads(4097)
