"""A backward rule that is given slices keeps them if it is linear, and is obeyed if it is not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

RNG = np.random.default_rng(0)
TABLE, MIXING = RNG.normal(size=(30, 3)), RNG.normal(size=(3, 3))
ROWS = np.array([7, 2, 7])
SEED = np.bincount(ROWS, minlength=30)[:, None] * np.ones(3)

each_mode = pytest.mark.parametrize(
    "mode", [lambda f: f, pb.jit, lambda f: pb.jit(f, shapes=[(None, 3)])]
)


def gradient(rule):
    """With a second argument and an integer result, neither of which has a cotangent."""
    custom = pb.custom_vjp(lambda x, scale: (x, 1))
    custom.defvjp(
        lambda x, scale: ((x, 1), (x, scale)),
        lambda kept, g: (rule(pb, kept[0], g[0]), pb.zeros_like(kept[1])),
    )
    return pb.grad(lambda table: pb.sum(custom(2 * table, 1.0)[0][ROWS]))


@each_mode
@pytest.mark.parametrize(
    "rule",
    [
        lambda xp, x, g: g * xp.cos(x),
        lambda xp, x, g: -g * 2 / (1 + x**2) + g,
        lambda xp, x, g: xp.where(x > 0, g, 0.0),
        lambda xp, x, g: g @ MIXING,
        lambda xp, x, g: x * (g - xp.sum(g * x, axis=1, keepdims=True)),
        lambda xp, x, g: g * 3,
    ],
)
def test_a_linear_rule_keeps_slices(mode, rule):
    with pb.sparse.strict():
        found = mode(gradient(rule))(TABLE)
    assert pb.sparse.slices(found).indices.tolist() == [2, 7]
    assert_allclose(found, 2 * rule(np, 2 * TABLE, SEED), atol=1e-14)


@each_mode
@pytest.mark.parametrize(
    "rule",
    [
        lambda xp, x, g: xp.clip(g, -1.5, 1.5) * x,
        lambda xp, x, g: g + x,
        lambda xp, x, g: xp.where(x > 0, g, 1.0),
        lambda xp, x, g: xp.max(g) * x,
        lambda xp, x, g: x / (1 + g),
        lambda xp, x, g: g * g,
        lambda xp, x, g: x,
    ],
)
def test_any_other_rule_runs_as_written(mode, rule):
    assert_allclose(mode(gradient(rule))(TABLE), 2 * rule(np, 2 * TABLE, SEED))


def test_a_rule_may_read_the_stored_slices():
    def rule(xp, x, g):
        assert pb.sparse.slices(g).indices.tolist() == [2, 7]
        return g

    assert_allclose(gradient(rule)(TABLE), 2 * SEED)


@each_mode
def test_second_order(mode):
    inner = gradient(lambda xp, x, g: g * xp.sin(x))
    with pb.sparse.strict():
        found = mode(pb.grad(lambda table: pb.sum(inner(table) ** 2)))(TABLE)
    assert_allclose(found, 8 * SEED**2 * np.sin(4 * TABLE))


@pytest.mark.parametrize("mode", [lambda f: f, pb.jit])
def test_a_backward_rule_may_return_slices(mode):
    lookup = pb.custom_vjp(lambda table, rows: table[rows])
    lookup.defvjp(
        lambda table, rows: (table[rows], rows),
        lambda rows, g: (pb.sparse.from_slices((0, rows, g), 50), None),
    )
    gradient = mode(pb.grad(lambda table, rows: pb.sum(lookup(table, rows) ** 2)))
    with pb.sparse.strict():
        axis, indices, values = pb.sparse.slices(gradient(np.ones((50, 2)), np.array([7, -1, 7])))
    assert (axis, indices.tolist(), values.tolist()) == (0, [7, 49], [[4, 4], [2, 2]])


@pytest.mark.parametrize(
    ("slices", "size", "error"),
    [
        ((0, [5], [1.0]), 5, IndexError),
        ((0, [1, 2], [1.0]), 5, pb.ShapeError),
        ((1, [1], [1.0]), 5, pb.ShapeError),
        ((0, [0.5], [1.0]), 5, IndexError),
        ((0, np.zeros(0, int), []), -1, pb.ShapeError),
        (None, 5, TypeError),
    ],
)
def test_slices_that_make_no_array_are_refused(slices, size, error):
    with pytest.raises(error, match=r"test_custom_slices\.py"):
        pb.sparse.from_slices(slices, size)
