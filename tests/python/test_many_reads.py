"""The gradient of many reads of one array costs the reads and the array."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from programs_text import count, largest_array
from pullback import _core

MODES = {
    "eager": lambda f, shapes: f,
    "jit": lambda f, shapes: pb.jit(f),
    "open sizes": lambda f, shapes: pb.jit(f, shapes=shapes),
}
in_each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


@pytest.mark.parametrize("pick", [lambda a, i: a[3, i], lambda a, i: a[3][i], lambda a, i: a[i, 3]])
def test_picks_from_one_line_are_not_padded_one_by_one(pick):
    table, indices = np.ones((200, 200)), np.arange(5000) % 200
    gradient = pb.grad(lambda a, i: pb.sum(pick(a, i) ** 2))
    assert_allclose(pick(np.asarray(gradient(table, indices)), np.arange(200)), 50)
    assert largest_array(pb.explain(gradient, table, indices)) == table.size


def test_repeated_rows_are_added_before_they_go_upstream():
    z, group = np.ones((50, 20)), np.arange(5000) % 50
    gradient = pb.grad(lambda w, z, group: pb.sum(pb.sum(pb.tanh(z @ w), 1)[group] ** 2))
    assert largest_array(pb.explain(gradient, np.ones((20, 64)), z, group)) == group.size


def test_an_open_number_of_rows_is_added_up_too():
    loss = lambda w, z, group: pb.sum(pb.sum(pb.tanh(z @ w), 1)[group] ** 2)
    gradient = pb.jit(pb.grad(loss), shapes=[None, (50, 20), (None,)])
    args = np.zeros((20, 64)), np.ones((50, 20)), np.arange(100_000) % 50
    _core.take_largest_allocation()
    gradient(*args)
    assert _core.take_largest_allocation() <= 2 * args[2].nbytes


@in_each_mode
@pytest.mark.parametrize("reads", [2, 5, 6, 7, 300])
def test_the_stored_rows_do_not_depend_on_how_often_they_are_read(mode, reads):
    table = np.arange(1.0, 13).reshape(6, 2)
    table[[0, 3]] = np.nan, np.inf
    rows = np.resize([4, 1], reads)

    def loss(table, mixing, rows):
        return pb.sum(pb.logsumexp(pb.sqrt(table) @ mixing, axis=1)[rows])

    with pb.sparse.strict():
        slopes = mode(pb.grad(loss, (0, 1)), [(None, 2), None, (None,)])(table, np.eye(2), rows)
    roots = np.sqrt(table[[1, 4]])
    shares = np.exp(roots) / np.exp(roots).sum(1, keepdims=True) * np.bincount(rows)[[1, 4], None]
    _, indices, values = pb.sparse.slices(slopes[0])
    assert indices.tolist() == [1, 4]
    assert_allclose(values, shares / (2 * roots))
    assert_allclose(slopes[1], roots.T @ shares)


@in_each_mode
@pytest.mark.parametrize("reads", [3, 300])
def test_only_a_row_that_is_read_meets_its_infinite_slope(mode, reads):
    loss = lambda x, rows: pb.sum(pb.sqrt(x)[rows] ** 2)
    gradient = mode(pb.grad(loss), [(None,), (None,)])
    slopes = gradient(np.array([0.0, 0, 4, 0]), np.resize([1, 2, 2], reads))
    assert_allclose(np.asarray(slopes), [0, np.nan, 2 * reads / 3, 0])


def test_large_terms_are_not_joined():
    gradient = pb.grad(lambda x, i, j: pb.sum((x[i] - x[j]) ** 2))
    pairs = np.arange(1000) % 10
    assert count("concat", pb.explain(gradient, np.ones((10, 3)), pairs, pairs)) == 0


@in_each_mode
def test_elements_read_one_by_one_are_added_into_one_array(mode):
    x = np.linspace(1, 2, 40)
    gradient = pb.grad(lambda x: sum(x[i + 1] * x[i] for i in range(39)))
    assert_allclose(mode(gradient, [(None,)])(x), np.r_[x[1:], 0] + np.r_[0, x[:-1]])
    program = pb.explain(gradient, x)
    assert (count("unslice", program), program.count("float64(40,)")) == (0, 2)


@in_each_mode
def test_only_an_element_that_is_read_meets_its_infinite_slope(mode):
    def loss(x):
        roots = pb.sqrt(x)
        return sum(roots[i] ** 2 for i in range(1, 7))

    slopes = mode(pb.grad(loss), [(None,)])(np.array([0.0, 0, 1, 4, 1, 4, 1, 0]))
    assert_allclose(slopes, [0, np.nan, 1, 1, 1, 1, 1, 0])


def test_many_float32_ranges_do_not_lose_digits():
    gradient = pb.grad(lambda x: sum(x[0] * np.float32(0.1) for _ in range(5000)))
    assert_allclose(
        gradient(np.ones(1000, np.float32))[0], 5000 * float(np.float32(0.1)), rtol=2e-7
    )


@pytest.mark.parametrize("read", [lambda x, i: x[i], lambda x, i: x[5]])
def test_a_few_elements_are_added_in_place(read):
    gradient = pb.grad(lambda x, i: pb.sum(pb.sin(x)) + read(x, i) ** 2)
    x = np.linspace(0, 1, 100)
    assert_allclose(pb.jit(gradient)(x, np.array(5)), np.cos(x) + 2 * x * (np.arange(100) == 5))
    program = pb.explain(gradient, x, np.array(5))
    assert [count(name, program) for name in ("add_at", "scatter_add", "unslice")] == [1, 0, 0]


def test_work_on_a_broadcast_is_done_before_it():
    f = lambda x, p: x * pb.exp(-1 / pb.broadcast_to(p, x.shape))
    x, p = np.ones((100, 3)), np.array([1.0, 2, 3])
    assert_allclose(pb.jit(f)(x, p), x * np.exp(-1 / p))
    assert "float64(3,) = exp" in pb.explain(f, x, p)


def test_segment_sum_checks_its_ids_in_one_pass():
    program = pb.explain(lambda x, ids: pb.segment_sum(x, ids, 3), np.ones(5), np.arange(5) % 3)
    assert program.count(" = ") == 2
