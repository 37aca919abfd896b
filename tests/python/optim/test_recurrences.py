"""Each optimiser against its published recurrence, written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb


def sgd(x, g, m, v, t, lr, momentum=0.0, nesterov=False):
    m = momentum * m + g
    return x - lr * (g + momentum * m if nesterov else m), m, v


def adagrad(x, g, m, v, t, lr, eps=1e-10):
    v = v + g**2
    return x - lr * g / (np.sqrt(v) + eps), m, v


def rmsprop(x, g, m, v, t, lr, decay=0.9, eps=1e-8):
    v = decay * v + (1 - decay) * g**2
    return x - lr * g / (np.sqrt(v) + eps), m, v


def adamw(x, g, m, v, t, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    m, v = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g**2
    m_hat, v_hat = m / (1 - betas[0] ** t), v / (1 - betas[1] ** t)
    return x - lr * (m_hat / (np.sqrt(v_hat) + eps) + weight_decay * x), m, v


def adam(*state, **options):
    return adamw(*state, **options, weight_decay=0)


each_method = pytest.mark.parametrize(
    ("method", "recurrence", "options"),
    [
        (pb.optim.SGD, sgd, {}),
        (pb.optim.SGD, sgd, {"momentum": 0.8}),
        (pb.optim.SGD, sgd, {"momentum": 0.8, "nesterov": True}),
        (pb.optim.Adagrad, adagrad, {"eps": 0.1}),
        (pb.optim.RMSprop, rmsprop, {}),
        (pb.optim.RMSprop, rmsprop, {"decay": 0.5, "eps": 0.1}),
        (pb.optim.Adam, adam, {}),
        (pb.optim.Adam, adam, {"betas": (0.5, 0.9), "eps": 0.1}),
        (pb.optim.AdamW, adamw, {}),
        (pb.optim.AdamW, adamw, {"betas": (0.0, 0.9), "eps": 0.1, "weight_decay": 0.3}),
    ],
)


def sparse_gradient(x, rows, axis, weights):
    gradient = pb.grad(lambda x: pb.sum(pb.take(x, rows, axis=axis) * weights))(x)
    assert pb.sparse.slices(gradient) is not None
    return gradient


@each_method
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-14)])
def test_dense_steps_on_a_schedule(method, recurrence, options, dtype, tolerance):
    rng = np.random.default_rng(0)
    shapes = [(), (0, 3), (7,), (3, 11_003), (9, 2)]  # The large one spans several tasks.
    states = [(rng.normal(size=shape).astype(dtype), 0, 0) for shape in shapes]
    optimizer = method([x for x, _, _ in states], lr=lambda step: 0.1 / (1 + step), **options)
    for t in range(1, 6):
        grads = [rng.normal(size=shape).astype(dtype) for shape in shapes]
        optimizer.step(grads)
        states = [
            recurrence(np.float64(x), np.float64(g), m, v, t, 0.1 / t, **options)
            for (x, m, v), g in zip(states, grads, strict=True)
        ]
    for actual, (expected, _, _) in zip(optimizer.params, states, strict=True):
        assert actual.dtype == dtype
        assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@each_method
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis"), [((50,), 0), ((60, 701), 0), ((3, 90, 211), 1), ((900, 41), 1), ((4, 0), 0)]
)
def test_steps_on_slices(method, recurrence, options, lazy, shape, axis):
    rng = np.random.default_rng(1)
    state = (rng.normal(size=shape), np.zeros(shape), np.zeros(shape))
    optimizer = method(state[0], lr=0.1, lazy=lazy, **options)
    for t, count in enumerate([shape[axis], 1, 0, shape[axis] // 2], start=1):
        rows = rng.integers(0, shape[axis], count)
        weights = rng.normal(size=(*shape[:axis], count, *shape[axis + 1 :]))
        with pb.sparse.strict():
            optimizer.step(sparse_gradient(optimizer.params, rows, axis, weights))

        index, dense, touched = (slice(None),) * axis + (rows,), np.zeros(shape), np.zeros(shape)
        np.add.at(dense, index, weights)
        touched[index] = 1
        stepped = recurrence(state[0], dense, *state[1:], t, 0.1, **options)
        state = np.where(touched, stepped, state) if lazy else stepped
    assert_allclose(optimizer.params, state[0], rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize(("lazy", "expected"), [(False, -0.167006), (True, -0.1)])
def test_only_dense_adam_moves_a_row_on_its_momentum(lazy, expected):
    optimizer = pb.optim.Adam(np.zeros(1000), lr=0.1, lazy=lazy)
    for row in (0, 1):
        optimizer.step(sparse_gradient(optimizer.params, np.array([row]), 0, 1.0))
    assert_allclose(optimizer.params[0], expected, rtol=1e-5)


def test_adagrad_squares_the_sum_of_a_repeated_row():
    optimizer = pb.optim.Adagrad(np.zeros(1000), lr=1.0, eps=1e-12)
    optimizer.step(sparse_gradient(optimizer.params, np.array([1, 1]), 0, np.array([1.0, 2])))
    assert_allclose(optimizer.params[:2], [0, -1])


@pytest.mark.parametrize("method", [pb.optim.Adagrad, pb.optim.RMSprop, pb.optim.Adam])
def test_without_epsilon_a_zero_gradient_moves_nothing(method):
    optimizer = method(np.ones(2), eps=0)
    optimizer.step(np.array([0.0, 1.0]))
    assert optimizer.params[0] == 1 and optimizer.params[1] < 1


def test_an_idle_moment_reaches_zero_instead_of_staying_subnormal():
    optimizer = pb.optim.Adam(np.zeros(1, np.float32))
    for gradient in [1e-30] + [0] * 400:
        optimizer.step(np.float32([gradient]))
    assert optimizer.state_dict()["first_moment"] == 0


def test_strided_and_repeated_arrays_are_read_by_value():
    matrix = pb.reshape(pb.asarray(np.arange(6.0)), (2, 3))
    optimizer = pb.optim.SGD([pb.matrix_transpose(matrix), pb.zeros((3, 2)), matrix, matrix], lr=1)
    optimizer.step([pb.ones((3, 2)), pb.matrix_transpose(matrix), matrix, np.ones((2, 3), int)])
    x = np.arange(6.0).reshape(2, 3)
    for actual, expected in zip(optimizer.params, [x.T - 1, -x.T, 0 * x, x - 1], strict=True):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("method", ["SGD", "Adagrad", "RMSprop", "Adam", "AdamW"])
def test_every_method_takes_the_common_options(method):
    make = getattr(pb.optim, method)
    optimizer = make(0.0, lr=0.5, eps=1e-8, lazy=True)
    optimizer.step(1.0)
    assert_allclose(optimizer.params, -0.5 * np.sqrt(10 if method == "RMSprop" else 1), rtol=1e-6)
    with pytest.raises(ValueError, match="`eps` must be finite"):
        make(0.0, eps=-1)
