"""How a solve is stored and compiled changes no bit of its result."""

import numpy as np
import pytest

import pullback as pb
from pullback import _core


def oscillator(t, y, p):
    return [y[1], -p[0] * y[0] - pb.where(y[1] > p[1], 0.013, 0.021) * y[1]]


def forced(t, y, p):
    return [y[1], pb.sin(p[1] * t) - p[0] * y[0] * pb.floor(1 + t / 7)]


def drained(t, y, p):
    """The second tank stays empty, where its slope is infinite and its tangent is zero."""
    return [pb.cos(9 * t) - p[0] * y[0] + p[1] * pb.sqrt(y[1]), -y[1]]


def rectified(t, y, p):
    """Its square root is NaN past the switch, so that stages must decide their own modes."""
    return [y[1], -p[0] * y[0] - p[1] * pb.where(y[0] > 0, pb.sqrt(y[0]) ** 3, 0.0)]


@pytest.mark.parametrize("method", ["dopri5", "dop853", "rodas5p"])
def test_stages_states_and_checkpoints(method):
    """Each of many members has room for 512 states. Its neighbours need more, or fewer."""

    def f(t, y, p):
        return [y[1], -p[0] * y[0] - pb.where(y[1] > p[1], 0.01, 0.02) * y[1] ** 3]

    def loss(p, end):
        ts = end * np.linspace(0, 1, 9)
        return pb.sum(pb.ode.solve(f, [1.0, 0.0], ts, p, method=method).ys ** 2)

    gradients = pb.jit(pb.vmap(pb.grad(loss)))
    p = np.tile([1.5, 0.1], (16384, 1))
    ends = np.full(len(p), 1e-3)
    ends[:7] = [600, 1, 30, 90, 2, 400, 200]
    alone = [pb.grad(loss)(p[0], end) for end in ends[:7]]
    assert np.array_equal(gradients(p, ends)[:7], alone)


@pytest.mark.parametrize("members", [1, 5])
@pytest.mark.parametrize(
    ("f", "method", "dtype"),
    [
        (oscillator, "dopri5", np.float64),
        (oscillator, "dop853", np.float64),
        (forced, "tsit5", np.float64),
        (forced, "dopri5", np.float32),
        (drained, "dopri5", np.float64),
        (rectified, "dopri5", np.float64),
    ],
)
def test_a_solve_that_has_run_long_enough_to_fuse_its_stages(f, method, dtype, members):
    def loss(p):
        y0, ts = np.array([1, 0], dtype), np.linspace(0, 20, 9, dtype=dtype)
        return pb.sum(pb.ode.solve(f, y0, ts, p, method=method, rtol=1e-5).ys[:, 0] ** 2)

    run = pb.jit(pb.vmap(pb.value_and_grad(loss)))
    p = np.linspace([1, 0.1], [2, 0.2], members, dtype=dtype)
    value, gradient = run(p)
    assert np.all(np.isfinite(gradient))
    compiled = _core.kernels_compiled()
    for _ in range(300):
        again = run(p)
        assert np.array_equal(again[0], value) and np.array_equal(again[1], gradient)
    assert _core.kernels_compiled() > compiled


def assorted(t, y, p):
    """Many kinds of step, in pieces, and too many of them to compile at once."""
    x, count = y[0], pb.astype(3 * t, np.int32)
    total = 0.0
    for k in range(1, 9):
        rising = pb.exp(-k * x * x) / (p[0] + k) + pb.sqrt(k + x * x) ** 3 + pb.arctan2(x, k + p[1])
        falling = pb.sin(k * x) / (p[1] + k) + pb.log(k + x * x) + pb.sqrt(k + t) + (k + t) ** p[1]
        total = total + pb.where(x > 0.1 * k, rising, falling) + pb.astype(count % k, x.dtype)
    return [y[1], 0.01 * total - 9 * x - abs(y[1]) * y[1] * p[1]]


@pytest.mark.parametrize(("dtype", "members"), [(np.float64, 1), (np.float64, 5), (np.float32, 1)])
def test_a_long_function_that_has_run_long_enough_to_be_compiled(dtype, members):
    def loss(p):
        y0, ts = np.array([1, 0], dtype), np.linspace(0, 2, 5, dtype=dtype)
        scaled = lambda t, y, p: pb.stack(assorted(t, y, p)) * (1 + members * p[0] / 100)
        return pb.sum(pb.ode.solve(scaled, y0, ts, p, rtol=1e-4).ys ** 2)

    run = pb.jit(pb.vmap(pb.value_and_grad(loss)))
    p = np.linspace([1, 0.1], [2, 0.2], members, dtype=dtype)
    value, gradient = run(p)
    assert np.all(np.isfinite(gradient))
    compiled = _core.kernels_compiled()
    for _ in range(300 // members):
        again = run(p)
        assert np.array_equal(again[0], value) and np.array_equal(again[1], gradient)
    assert _core.kernels_compiled() > compiled


def test_a_neighbour_with_a_faint_input():
    """Its effects are measured twice. The other input's is too steep in y to be found again."""

    def loss(p):
        ripple = lambda t, y: 1e-3 * p[1] * pb.cos(40 * t) * pb.sin(1e10 * y[1])
        f = lambda t, y, _: [p[0] * pb.cos(6.5 * t) + ripple(t, y) - y[0], 0 * y[1]]
        return pb.ode.solve(f, [1.0, 1.0], [0, 5.0]).y_end[0]

    first = lambda other: np.asarray(pb.vmap(pb.grad(loss))(np.array([[1.0, 1], [other, 1]])))[0]
    np.testing.assert_array_equal(first(1e-14), first(1.0))
