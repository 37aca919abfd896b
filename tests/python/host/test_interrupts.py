"""Ctrl-C stops native code, and the library works afterwards.

The clock is the process's CPU time, on which a busy machine has no effect.
"""

import contextlib
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

import pullback as pb
from host.process import alone
from host.workloads import WORKLOADS, bits

THREADS = 3


@contextlib.contextmanager
def interrupted_after(seconds):
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def turn(rate, end, **options):
    spin = lambda t, y, _: rate * pb.concat([y[1], -y[0]])
    return pb.ode.solve(spin, [1.0, 0.0], [0.0, end], max_steps=2**60, **options).ys[-1, 0]


def slope(f, end):
    return pb.ode.solve(lambda t, y, _: f(t, y), 0.0, [0.0, end], max_steps=2**60).ys


def count(x, n):
    return pb.while_loop(lambda y: pb.sum(y) < n, lambda y: y + 1, x)


def hopeless_root(c, n):
    return pb.root(lambda x, _: x * x + pb.where(n > 1, 1, -2) + c * c, 1.0, max_steps=2**60)


def valleys(scale, x):  # The search takes a few trials for each unknown.
    return scale * pb.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


ensemble = pb.vmap(turn, in_axes=(0, None))

# Each does work in proportion to n.
LONG = {
    "solve": lambda n: turn(1.0, n),
    "stiff solve": lambda n: turn(1.0, n, method="rodas5p"),
    "gradient of a solve": lambda n: pb.grad(turn)(1.0, n),
    "switches in time": lambda n: slope(lambda t, y: pb.sign(pb.sin(t)), n),
    "ensemble": lambda n: ensemble(np.ones(64), n),
    "ensemble with one slow member": lambda n: ensemble(np.eye(64)[-1], n),
    "native loop": lambda n: count(0.0, n),
    "loop of plans": lambda n: count(np.zeros(1000), n),
    "gradient of a loop": lambda n: pb.grad(count)(0.0, n),
    "loop in a right-hand side": lambda n: slope(lambda t, y: count(t, n), 1.0),
    "more steps than int64 counts": lambda n: pb.fori_loop(
        -n * 9000, n * 9000, lambda i, x: x + 1, 0
    ),
    "root": lambda n: hopeless_root(0.0, n),
    "root in a right-hand side": lambda n: slope(lambda t, y: hopeless_root(y, n), 0.1),
    "sum": lambda n: pb.sum(pb.broadcast_to(pb.arange(999.0), (n // 10**6, 999))),
    "sum of columns": lambda n: pb.sum(pb.broadcast_to(pb.arange(999.0), (n // 10**6, 999)), 0),
}


@alone
def test_a_long_call_stops_within_a_second_and_works_afterwards():
    pb.set_num_threads(THREADS)
    for name, compute in LONG.items():
        print(name, flush=True)
        before, start = bits(compute(1)), time.process_time()
        with pytest.raises(KeyboardInterrupt), interrupted_after(0.05):
            compute(10**15)
        assert time.process_time() - start < 1.0 * THREADS
        assert bits(compute(1)) == before


@alone
def test_the_backward_pass_of_a_solve_runs_handlers_as_it_goes():
    # Signals that wait for the end of a call merge, and their handler runs once.
    calls = []

    def handler(*_):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt

    signal.signal(signal.SIGPROF, handler)
    pb.grad(turn)(1.0, 1.0)
    end = 1e4
    while len(calls) < 3 and end < 1e7:
        back, end = pb.vjp(lambda rate, end=end: turn(rate, end), 1.0)[1], 3 * end
        calls.clear()
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
            back(1.0)
            signal.setitimer(signal.ITIMER_PROF, 0)
            calls.clear()
        signal.setitimer(signal.ITIMER_PROF, 0)
    assert len(calls) >= 3
    assert np.isclose(pb.grad(turn)(1.0, 1.0), -np.sin(1.0))


@alone
def test_a_long_search_for_a_minimum_stops():
    pb.set_num_threads(THREADS)
    marginal = lambda start: pb.infer.laplace(valleys, start)(1.0)
    argmin = lambda start: pb.optim.argmin(lambda x, _: valleys(1.0, x), start)
    for search, members in [(marginal, ()), (pb.vmap(argmin), (4,))]:
        compiled, near = pb.jit(search), np.ones((*members, 30_000))
        before, start = bits(compiled(near)), time.process_time()
        with pytest.raises(KeyboardInterrupt), interrupted_after(0.1):
            compiled(0 * near)
        assert time.process_time() - start < 1.0 * THREADS
        assert bits(compiled(near)) == before


@alone
def test_a_real_sigint_from_another_thread():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    LONG["ensemble"](1)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        LONG["ensemble"](10**15)


@alone
def test_an_interrupt_at_any_moment_leaves_nothing_behind():
    sys.unraisablehook = lambda _: None  # Python drops an interrupt that lands in a finaliser.
    pb.set_num_threads(THREADS)
    for compute in WORKLOADS.values():
        before = bits(compute())
        for moment in (0.001, 0.005, 0.013):
            with contextlib.suppress(KeyboardInterrupt), interrupted_after(moment):
                compute()
        assert bits(compute()) == before
