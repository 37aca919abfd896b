"""Plans that take the rows of a batch through a network, a tile at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb


def layers(rows, width=48, dtype=np.float64):
    rng = np.random.default_rng(0)
    shapes = [(width, width), (width,), (width, width), (width, 5)]
    weights = [(rng.standard_normal(shape) / np.sqrt(width)).astype(dtype) for shape in shapes]
    return weights, rng.standard_normal((rows, width)).astype(dtype)


def network(w, x, xp=pb):
    return xp.tanh(xp.tanh(x @ w[0] + w[1]) @ w[2]) @ w[3]


def squares(w, x):
    return pb.sum(network(w, x) ** 2)


def gradient_of_squares(w, x):
    first = np.tanh(x @ w[0] + w[1])
    second = np.tanh(first @ w[2])
    output_bar = 2 * second @ w[3]
    second_bar = output_bar @ w[3].T * (1 - second**2)
    first_bar = second_bar @ w[2].T * (1 - first**2)
    w_bar = [x.T @ first_bar, first_bar.sum(0), first.T @ second_bar, second.T @ output_bar]
    return [*w_bar, first_bar @ w[0].T]


def flat_gradient(loss):
    def gradient(w, x):
        w_bar, x_bar = pb.grad(loss, argnums=(0, 1))(w, x)
        return [*w_bar, x_bar]

    return gradient


def in_tiles(f, *args):
    assert "in tiles of" in str(pb.explain(f, *args))
    return pb.jit(f)(*args)


@pytest.fixture
def restores_threads():
    count = pb.num_threads()
    yield
    pb.set_num_threads(count)


@pytest.mark.parametrize(("rows", "width"), [(131, 48), (96, 96), (517, 40)])
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-11), (np.float32, 2e-3)])
def test_the_gradient_is_that_of_the_chain_rule(rows, width, dtype, atol):
    w, x = layers(rows, width, dtype)
    expected = gradient_of_squares([each.astype(float) for each in w], x.astype(float))
    for got, wanted in zip(in_tiles(flat_gradient(squares), w, x), expected, strict=True):
        assert_allclose(got, wanted, rtol=0, atol=atol)


@pytest.mark.usefixtures("restores_threads")
def test_the_bits_do_not_depend_on_the_threads():
    w, x = layers(517)
    results = []
    for count in (1, 2, 3, 5):
        pb.set_num_threads(count)
        results.append(in_tiles(flat_gradient(squares), w, x))
    for result in results[1:]:
        for got, wanted in zip(result, results[0], strict=True):
            assert_array_equal(got, wanted)


LOSSES = {
    "rows that meet": lambda h, w: (h - pb.mean(h, axis=0)) @ w,
    "rows in order": lambda h, w: pb.cumsum(h @ w, axis=0) / 100,
    "rows against rows": lambda h, w: (h @ w) @ h[:40].T / 10,
    "a softmax of each row": lambda h, w: pb.exp(h @ w) / pb.sum(pb.exp(h), -1, keepdims=True),
    "columns cut and joined": lambda h, w: pb.concatenate([h[:, 9:], h[:, :9] ** 2], -1) @ w,
    "rows as columns": lambda h, w: pb.tanh(w @ h.T),
    "further axes": lambda h, w: pb.max(pb.reshape(h @ w, (-1, 6, 8)), axis=1),
    "rows that are picked": lambda h, w: (h @ w)[np.arange(200) % 7] @ w,
}


@pytest.mark.parametrize("name", LOSSES)
def test_other_steps_agree_with_plain_evaluation(name):
    def loss(w, x):
        frozen = x  # Enough work to pay for tiles, however early the rows meet.
        for _ in range(8):
            frozen = pb.stop_gradient(pb.tanh(frozen @ w[2]))
        hidden = pb.tanh((x + frozen) @ w[0] + w[1])
        return pb.sum(pb.sin(LOSSES[name](hidden, w[2])))

    w, x = layers(301)
    gradient = flat_gradient(loss)
    for got, wanted in zip(in_tiles(gradient, w, x), gradient(w, x), strict=True):
        assert_allclose(got, wanted, rtol=1e-10, atol=1e-10)


def test_the_batch_may_lie_in_columns_or_come_from_vmap():
    w, x = layers(301)
    one = lambda w, column: w[3].T @ pb.tanh(w[2].T @ pb.tanh(w[0].T @ column))
    expected = np.tanh(np.tanh(x @ w[0]) @ w[2]) @ w[3]
    assert_allclose(in_tiles(one, w, x.T), expected.T, atol=1e-12)
    assert_allclose(in_tiles(pb.vmap(one, in_axes=(None, 0)), w, x), expected, atol=1e-12)


def test_an_input_may_be_slices():
    w, x = layers(301)
    sparse = pb.jit(pb.grad(lambda x: pb.sum(x[np.array([3, 200])] ** 2)))(x)
    assert_allclose(in_tiles(network, w, sparse), network(w, np.asarray(sparse), np), atol=1e-12)


def test_the_first_error_is_that_of_plain_evaluation():
    def f(w, x, i):
        y = pb.cumsum(network(w, x), axis=0)
        return y[i] + pb.linalg.cholesky(-w[0] @ w[0].T)[0, 0]

    with pytest.raises(IndexError):
        in_tiles(f, *layers(301), pb.asarray(301))


def test_a_nan_is_traced_to_its_operation():
    with pb.debug_nans(), pytest.raises(FloatingPointError, match="sqrt"):
        in_tiles(lambda w, x: pb.sqrt(network(w, x)), *layers(301))


def test_a_solve_with_a_network_for_its_slope():
    # y' = y A B has the solution y0 expm(A B t).
    (a, _, b, _), y0 = layers(160)

    def solved(a, b):
        slope = lambda _t, y, w: y @ w[0] @ w[1]
        return pb.ode.solve(slope, y0, [0.0, 0.5], (a, b), rtol=1e-9, atol=1e-11).ys[-1]

    def gradient(f):
        return pb.grad(lambda w: pb.mean(f(*w) ** 2))((a, b))

    exact = gradient(lambda a, b: y0 @ pb.linalg.expm(0.5 * a @ b))
    for got, wanted in zip(gradient(solved), exact, strict=True):
        assert_allclose(got, wanted, rtol=0, atol=1e-9)
