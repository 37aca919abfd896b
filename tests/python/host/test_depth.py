"""Very deep graphs, on a thread whose stack could not hold a recursion over them."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from host.process import alone


def on_a_small_stack(f):
    threading.stack_size(256 << 10)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(f).result()


def sines(depth):
    def f(x):
        for _ in range(depth):
            x = pb.sin(x)
        return x

    return f


def slope_of_sines(depth, x):
    slope = 1.0
    for _ in range(depth):
        x, slope = math.sin(x), slope * math.cos(x)
    return slope


MODES = {
    "grad": lambda f: pb.grad(f)(1.0),
    "jit of grad": lambda f: pb.jit(pb.grad(f))(1.0),
    "jvp": lambda f: pb.jvp(f, [1.0], [1.0])[1],
    "grad of jit": lambda f: pb.grad(pb.jit(f))(1.0),
    "vmap": lambda f: pb.vmap(pb.grad(f))(np.ones(2))[1],
}


# Staging costs some tens of times as much for each operation. A recursion would overflow this stack
# within a few thousand.
@pytest.mark.parametrize(
    ("mode", "depth"),
    [
        ("grad", 1_000_000),
        ("jit of grad", 30_000),
        ("jvp", 100_000),
        ("grad of jit", 10_000),
        ("vmap", 30_000),
    ],
)
@alone
def test_differentiated_and_freed_in_linear_time(mode, depth):
    def seconds_for_each_operation(count):
        start = time.process_time()
        slope = on_a_small_stack(lambda: MODES[mode](sines(count)))
        seconds = time.process_time() - start
        assert_allclose(slope, slope_of_sines(count, 1.0), rtol=1e-7)
        return seconds / count

    MODES[mode](sines(2))
    # Quadratic time would make the ratio 100. Caches and fresh pages make it 2 or 3.
    short = seconds_for_each_operation(depth // 100)
    assert seconds_for_each_operation(depth) < 30 * short


@alone
def test_freed_without_a_backward_pass():
    def failing(x):
        raise ZeroDivisionError(sines(100_000)(x))

    def abandon():
        assert pb.vjp(sines(100_000), 1.0)[0] > 0
        for transform in (pb.grad, pb.jit):
            with pytest.raises(ZeroDivisionError):
                transform(failing)(1.0)

    on_a_small_stack(abandon)
