"""Gradients that stay slices, against the dense ones that one-hot products give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback import _core

ROWS, WIDTH = 40, 3
MODES = {
    "eager": lambda f, shapes: f,
    "jit": lambda f, shapes: pb.jit(f),
    "open sizes": lambda f, shapes: pb.jit(f, shapes=shapes),
}
in_each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def stored(x):
    axis, indices, _ = pb.sparse.slices(x)
    return axis, indices.tolist()


def row_gradient(rows, weights, length=1000):
    loss = lambda w: pb.sum(w[np.array(rows)] * np.array(weights)[:, None])
    return pb.grad(loss)(pb.zeros((length, 2)))


def gather(x, rows):
    return x[rows]


def one_hot_product(x, rows):
    return pb.astype(rows[:, None] % x.shape[0] == pb.arange(x.shape[0]), x.dtype) @ x


def links(rng):
    """Steps from (rows, WIDTH) to (other rows, WIDTH) that work row by row."""
    a, b = rng.uniform(-1, 1, (2, WIDTH, WIDTH))
    picks = rng.integers(-8, 8, 25)
    return [
        lambda x, take: pb.tanh(x) * a[0],
        lambda x, take: x @ a,
        lambda x, take: (a @ x.T).T,
        lambda x, take: x - pb.mean(x, axis=1, keepdims=True) * pb.max(x, axis=1)[:, None],
        lambda x, take: pb.where(x > 0, pb.sqrt(1 + x), x * x),
        lambda x, take: pb.concat([x[:, :1], pb.sin(x[:, 1:])], axis=1),
        lambda x, take: pb.concat([x, pb.cos(x), np.ones((2, WIDTH))]),
        lambda x, take: pb.concat([x[:0], x[::-1], x[2::3]]),
        lambda x, take: take(x, picks),
        lambda x, take: take(x.T, np.array([2, 0, 0])).T,
        lambda x, take: pb.sum(
            (x[:, :, None] * b).reshape(-1, WIDTH * WIDTH).reshape(-1, WIDTH, WIDTH), 1
        ),
        lambda x, take: pb.vmap(lambda row: b @ row * row[0])(x),
        lambda x, take: pb.einsum("ij,kj->ik", x, a) + pb.einsum("kj,ij->ik", b, x),
        lambda x, take: x + x * x,
    ]


@in_each_mode
@pytest.mark.parametrize("seed", range(25))
def test_random_chains(mode, seed):
    rng = np.random.default_rng(seed)
    steps = rng.choice(links(rng), 4)
    table, direction = rng.uniform(-0.5, 0.5, (2, ROWS, WIDTH))
    rows = rng.integers(-8, 8, 5)
    transposed = seed % 2 == 1

    def derivatives(take):
        def loss(w, rows):
            x = w.T if transposed else w
            for step in steps:
                x = step(x, take)
            return pb.sum(pb.sin(take(x, rows)))

        def first_and_second(w, v, rows):
            gradient = lambda w: pb.grad(loss)(w, rows)
            penalty = lambda w: pb.sum(gradient(w) ** 2)
            return *pb.jvp(gradient, (w,), (v,)), pb.grad(penalty)(w)

        return first_and_second

    args = (table.T, direction.T, rows) if transposed else (table, direction, rows)
    shape = (WIDTH, "n") if transposed else ("n", WIDTH)
    with pb.sparse.strict():
        results = mode(derivatives(gather), [shape, shape, (None,)])(*args)
    for result, expected in zip(results, derivatives(one_hot_product)(*args), strict=True):
        assert pb.sparse.slices(expected) is None
        assert stored(result)[0] == transposed
        assert_allclose(np.asarray(result), np.asarray(expected), atol=1e-12)


@pytest.mark.parametrize("run", [lambda f: f, pb.jit])
def test_the_length_of_a_sparse_gradient_has_sparse_derivatives(run):
    gradient = pb.grad(lambda w: pb.sum(pb.sqrt(w[np.array([1, 3])])))
    length = lambda w: pb.sqrt(pb.sum((2 * gradient(w)) ** 2))  # The root of 1 / w1 + 1 / w3.
    w = np.array([0.0, 2, 0, 2, 0])
    with pb.sparse.strict():
        slopes = run(pb.grad(length))(w)
        along = run(lambda w: pb.jvp(length, (w,), (np.ones(5),))[1])(w)
    assert stored(slopes) == (0, [1, 3])
    assert_allclose([np.asarray(slopes)[1], along], [-1 / 8, -1 / 4])


@in_each_mode
def test_each_part_of_a_join_stores_its_own_rows_alone(mode):
    loss = lambda tables, rows: pb.sum(pb.concat(tables)[rows[::-1]][np.arange(4)])
    gradient = mode(pb.grad(loss), [[(None,)] * 3, None])
    slopes = gradient([np.ones(30), np.ones(0), np.ones(50)], np.array([0, 33, 7, -1, 33]))
    assert [stored(g) for g in slopes] == [(0, [7]), (0, []), (0, [3, 49])]
    assert pb.sparse.slices(slopes[2]).values.tolist() == [2, 1]


def test_repeated_and_negative_indices_are_merged():
    g = row_gradient([2000, -1, 4999, 4, 2000], [1.0, 2, 3, 5, 7], length=5000)
    assert stored(g) == (0, [4, 2000, 4999])
    assert pb.sparse.slices(g).values[:, 0].tolist() == [5, 8, 5]


def test_which_indices_make_slices():
    gradient = lambda read: pb.sparse.slices(pb.grad(lambda w: pb.sum(read(w)))(np.ones((4, 2))))
    assert gradient(lambda w: w[1]) is None
    assert gradient(lambda w: w[1:3]) is None
    assert gradient(lambda w: w[pb.asarray(1)]).indices.tolist() == [1]
    assert gradient(lambda w: w[[]]).indices.tolist() == []


def test_a_batch_of_look_ups_is_sparse_and_a_batch_of_gradients_is_dense():
    loss = lambda w, row: w[row] ** 2
    total = pb.grad(lambda w: pb.sum(pb.vmap(loss, (None, 0))(w, np.array([3, 1, 3]))))
    assert stored(total(np.ones(9))) == (0, [1, 3])
    each = pb.vmap(pb.grad(loss), (None, 0))(np.ones(3), np.array([2, 0]))
    assert pb.sparse.slices(each) is None
    assert each.tolist() == [[0, 0, 2], [2, 0, 0]]


@in_each_mode
def test_arithmetic_and_norms_keep_slices(mode):
    def f(xp, g, h):
        kept = [g + h, 0 + 2 * g - h / 3, -g * np.array([1.0, 5]), g * h, abs(g).T, xp.sum(g, 1)]
        norms = [xp.linalg.norm(g - h), xp.linalg.vector_norm(g), xp.max(abs(h)), xp.max(-abs(g))]
        return kept + [g.astype(np.float32), g.reshape(-1)], norms + [xp.mean(g, 0), g[[1, 2, 5]]]

    g, h = row_gradient([1, 5, 1], [1.0, 2, 3]), row_gradient([9, 5], [-4.0, 6])
    with pb.sparse.strict():
        kept, dense = mode(lambda g, h: f(pb, g, h), [(None, 2), (None, 2)])(g, h)
    assert stored(kept[0]) == (0, [1, 5, 9])
    assert all(pb.sparse.slices(x) is not None for x in kept)
    expected = f(np, np.asarray(g), np.asarray(h))
    for got, wanted in zip(kept + dense, expected[0] + expected[1], strict=True):
        assert_allclose(np.asarray(got), wanted)


@in_each_mode
def test_arithmetic_that_does_not_keep_zeros_is_dense_and_right(mode):
    g = row_gradient([1], [2.0], length=3)
    for f in (lambda g: g + 1, lambda g: g * np.inf, lambda g: g * np.array([[np.nan], [1], [1]])):
        with np.errstate(invalid="ignore"):
            assert_allclose(np.asarray(mode(f, [(None, 2)])(g)), f(np.asarray(g)))
        with pytest.raises(pb.sparse.DenseError, match="test_sparse.py"), pb.sparse.strict():
            mode(f, [(None, 2)])(g)


@in_each_mode
def test_clipping_keeps_slices(mode):
    clip = mode(lambda g: pb.optim.clip_by_global_norm(g, 1.0), [(None, 2)])
    with pb.sparse.strict():
        clipped = clip(row_gradient([7, 7], [3.0, 4]))
    assert_allclose(pb.sparse.slices(clipped).values, [[0.5**0.5] * 2])


def with_weight_decay(w):
    picked = pb.sum(w[np.array([1])])
    return picked + pb.sum(w**2)


@in_each_mode
def test_strict_and_explain_name_the_operation_and_line(mode):
    line = f"test_sparse.py:{with_weight_decay.__code__.co_firstlineno + 2}"
    gradient = mode(pb.grad(with_weight_decay), [(None,)])
    assert gradient(np.ones(3)).tolist() == [2, 3, 2]  # Quietly, and traced outside `strict`.
    with pytest.raises(pb.sparse.DenseError, match=f"square.*{line}"), pb.sparse.strict():
        gradient(np.ones(3))
    (step,) = [row for row in pb.explain(gradient, np.ones(3)).split("\n") if "dense" in row]
    assert "dense for square" in step
    assert step.endswith(f"{line}, in the backward pass of `square`")


@pytest.mark.parametrize("shapes", [None, [(None, 8), (None, 8), (None,)]])
def test_a_compiled_step_allocates_nothing_the_size_of_the_table(shapes):
    def loss(w, v, rows):
        hidden = pb.tanh(pb.concat([w, 2 * v]) @ np.eye(8))
        return pb.mean(pb.where(hidden > 0, hidden, 0.0).T[:, rows] ** 2)

    w = pb.asarray(np.full((200_000, 8), 0.5))
    optimizer = pb.optim.Adam([w, w], lazy=True)
    step = pb.jit(pb.value_and_grad(loss, (0, 1)), shapes=shapes)
    for _ in range(2):  # The first step makes the optimiser's own copies.
        _core.take_largest_allocation()
        _, slopes = step(*optimizer.params, np.array([5, 300_000, 5]))
        optimizer.step(list(slopes))
    assert _core.take_largest_allocation() == 0
    assert [stored(g) for g in slopes] == [(0, [5]), (0, [100_000])]


@in_each_mode
@pytest.mark.parametrize("shape", [(-1,), (0, 5), (0, 2, 3)])
def test_a_gather_beside_an_empty_array_that_was_reshaped(mode, shape):
    def f(empty, x):
        made = empty.reshape(shape)
        rows = pb.concat([x.reshape(-1, *made.shape[1:]), made])
        return pb.sum(rows[np.array([0, 2])])

    gradient = mode(pb.grad(f, (0, 1)), [(0, 4), (30,)])
    of_empty, of_x = gradient(np.zeros((0, 4)), np.ones(30))
    assert of_empty.shape == (0, 4)
    assert_allclose(of_x, np.isin(np.arange(30) // abs(np.prod(shape[1:])), [0, 2]))
