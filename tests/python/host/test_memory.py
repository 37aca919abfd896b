"""Memory stays flat over a long run."""

import gc

import numpy as np
import pytest

import pullback as pb
from host.process import alone, resident_bytes
from pullback import _core, _llvm

X = np.linspace(0, 1, 8)


def growth(step, count):
    """Of resident memory over `count` steps, after a tenth as many to fill the caches."""
    sizes = []
    for steps in (range(-count // 10, 0), range(count)):
        for i in steps:
            step(i)
        gc.collect()
        sizes.append(resident_bytes())
    return sizes[1] - sizes[0]


@pytest.mark.parametrize("compiled", [False, True])
@alone
def test_over_100_000_training_steps(compiled):
    adam = pb.optim.Adam({"table": np.ones(50), "scale": 1.0}, lazy=True)
    gradient = pb.grad(lambda p, rows: p["scale"] * pb.sum(p["table"][rows] ** 2))
    gradient = pb.jit(gradient) if compiled else gradient
    batches = [pb.arange(1 + i) for i in range(7)]
    # The smallest block that malloc gives, lost at each step, would make 3.2 MB.
    assert growth(lambda i: adam.step(gradient(adam.params, batches[i % 7])), 100_000) < 2e6
    assert adam.steps == 110_000


def closure(i):
    data = pb.asarray(X + 0.3 + i)  # Small integers would be written into the code.
    return lambda x: pb.sum(pb.sin(x * data) * (0.3 + i))


def failing(i):
    with pytest.raises(pb.ShapeError):
        pb.jit(pb.grad(closure(i)))(X[1:])


def with_callback(i):
    f, g = pb.custom_vjp(closure(i)), closure(i)
    f.defvjp(lambda x: (f(x), x), lambda x, y_bar: (y_bar * pb.callback(g, x, x),))
    pb.jit(pb.grad(f))(1.0)


solved = lambda f: lambda y: pb.ode.solve(lambda t, y, _: f(y) * 1e-9, y, [0.0, 1e-3]).ys[-1]
looped = lambda f: lambda y: pb.fori_loop(0, 2, lambda _, x: f(x), y)
rooted = lambda f: lambda c: pb.root(lambda x, _: x + 1e-12 * f(x) - c, 0.0)

# The dearer kinds have fewer turns.
CLOSURES = {
    "jit": (lambda i: pb.jit(pb.grad(closure(i)))(X), 10_000),
    "error": (failing, 3000),
    "custom rule": (with_callback, 2000),
    "loop": (lambda i: pb.grad(looped(closure(i)))(1.0), 1000),
    "solve": (lambda i: pb.grad(solved(closure(i)))(1.0), 1000),
    "root": (lambda i: pb.grad(rooted(closure(i)))(1.0), 500),
}


@pytest.mark.parametrize("kind", CLOSURES)
@alone
def test_over_fresh_closures(kind):
    step, count = CLOSURES[kind]
    assert growth(step, count) < 2e6
    compiled = _core.kernels_compiled()
    step(12345)
    assert _core.kernels_compiled() == compiled


@alone
def test_machine_code_is_freed_when_programs_keep_changing():
    def program(i, x):
        for bit in range(10):
            x = pb.abs(x) if i >> bit & 1 else pb.floor(x)
            x = x - 0.5
        return x

    for i in range(900):
        assert pb.jit(program, static_argnums=0)(i, 1.25) == program(i, 1.25)
    assert len(_llvm._owners) <= 820 < _core.kernels_compiled()
