"""How loops run: as what code, in how much memory, and until when."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import pullback as pb
from control.programs import close
from pullback import _core


def test_both_passes_of_a_scalar_loop_are_native():
    def f(x, table):
        step = lambda s: (s[0] + 1, pb.cond(s[1] > 1, pb.sqrt, pb.exp, s[1]) * table[s[0]])
        return pb.while_loop(lambda s: s[0] < len(table), step, (0, x))[1]

    program = pb.explain(pb.grad(f, (0, 1)), 1.0, np.ones(5000))
    assert program.count("native loop") >= 2 and "each step" not in program
    assert "sqrt" in program and "test_running.py" in program


def test_lookups_in_a_native_loop():
    rng = np.random.default_rng(0)
    order, table = rng.permutation(900), rng.random((2, 900, 3))

    def f(order, table):
        return pb.scan(lambda i, _: (order[i], table[:, order[i] - 900]), 0, length=2500)[1]

    assert "native loop" in pb.explain(f, order, table)
    visited = [order[0]]
    while len(visited) < 2500:
        visited.append(order[visited[-1]])
    close(pb.jit(f)(order, table), table[:, visited].swapaxes(0, 1))


def test_rows_of_any_strides():
    xs = pb.asarray(np.arange(24.0).reshape(2, 3, 4))
    for view in (xs.T, xs[::-1, :, ::2], pb.broadcast_to(xs[0, 0], (5, 4))):
        _, ys = pb.scan(lambda c, x: (c + x, c + x), pb.zeros(view.shape[1:]), view, reverse=True)
        close(ys, np.cumsum(np.asarray(view)[::-1], axis=0)[::-1])


def test_new_numbers_and_lengths_compile_nothing():
    def run(rate, n):
        def f(x):
            xs = pb.scan(lambda c, u: (c * rate + u, c), x, np.ones(n))[1]
            step = lambda s: (s[0] + 1, s[1] * rate + xs[s[0]])
            return pb.while_loop(lambda s: s[0] < n, step, (0, x))[1]

        close(pb.grad(f)(1.0), rate**n + n * rate ** (n - 1))

    run(0.9, 300)
    before = _core.kernels_compiled()
    run(0.95, 411)
    assert _core.kernels_compiled() == before


def peak_megabytes(code):
    """How far `code` raises the peak memory of a new process, in which it has `run(1)` already."""
    peak = "resource.getrusage(resource.RUSAGE_SELF).ru_maxrss"
    script = f"import resource, numpy as np, pullback as pb\n{code}\n"
    script += f"run(1)\nbefore = {peak}\nrun(200)\nprint({peak} - before)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    return int(output) / (2**20 if sys.platform == "darwin" else 2**10)


def test_reverse_mode_keeps_the_parts_of_a_large_carry_that_it_needs():
    """The carry has 0.8 MB, so keeping it at each of 200 steps would take 160."""
    code = """
step = lambda i, x: x.at[i + 1].set(pb.sin(x[i]))
run = lambda n: pb.grad(lambda x: pb.fori_loop(0, n, step, x)[n])(np.ones(100_000))
"""
    assert peak_megabytes(code) < 30


def test_a_checkpoint_does_not_keep_its_intermediate_values():
    """Each call makes two arrays of 0.8 MB."""
    code = """
wave = pb.checkpoint(lambda x: pb.mean(pb.sin(x * grid)))
grid = pb.linspace(0, 1, 100_000)
def f(x, n):
    for _ in range(n):
        x = wave(x) + 1
    return x
run = lambda n: pb.grad(f)(1.0, n)
"""
    assert peak_megabytes(code) < 30


@pytest.mark.parametrize("init", [0.0, np.zeros(1000)], ids=["native", "plan"])
def test_a_signal_stops_an_endless_loop(init):
    endless = pb.jit(lambda x: pb.while_loop(lambda y: pb.all(y < 2), pb.sin, x))
    endless(init + 3)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            endless(init)
    finally:
        signal.signal(signal.SIGALRM, previous)
