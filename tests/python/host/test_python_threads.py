"""Several Python threads in the library at once."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_allclose

import pullback as pb
from host.process import PATIENCE, alone
from host.workloads import WORKLOADS, bits, numbers


@alone
def test_threads_trace_compile_and_call_at_once():
    sys.setswitchinterval(1e-4)
    pb.set_num_threads(3)
    twice = [compute for compute in WORKLOADS.values() for _ in range(2)]
    with ThreadPoolExecutor(5) as threads:
        results = list(threads.map(lambda compute: bits(compute()), twice))
    assert results[::2] == results[1::2] == [bits(compute()) for compute in WORKLOADS.values()]


@alone
def test_threads_share_one_function_while_the_pool_changes():
    sys.setswitchinterval(1e-5)

    @lambda f: pb.jit(f, shapes=[(), (None,)])
    def decayed(rate, y0):
        end = lambda y: pb.ode.solve(lambda t, y, _: -rate * y, y, [0.0, 1.0], rtol=1e-9).ys[-1]
        return pb.sum(pb.vmap(end)(y0))

    def work(i):
        pb.set_num_threads(1 + i % 3)
        size = 1 + i % 40
        assert_allclose(pb.grad(decayed)(1.0, np.ones(size)), -size / np.e, rtol=1e-7)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(160)))


def lets_others_run(call):
    """Python takes the GIL from nobody here, so the ticks go on only if `call` gives it up."""
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(1e-4):
            ticks.append(None)

    call()  # Compiling gives it up too.
    ticker = threading.Thread(target=tick)
    ticker.start()
    ticks.clear()
    deadline = time.monotonic() + PATIENCE / 10
    while not ticks and time.monotonic() < deadline:
        call()
    ran = bool(ticks)
    done.set()
    ticker.join()
    return ran


@alone
def test_native_code_releases_the_gil():
    pb.set_num_threads(1)
    x, a = pb.asarray(numbers(1_200_000)), pb.asarray(numbers(200, 200))
    row, sgd = x[:1000], pb.optim.SGD(x)
    solve = lambda rate: pb.ode.solve(lambda t, y, _: pb.cos(rate * t), 0.0, [0.0, 300.0]).ys[-1]
    compiled, back = pb.jit(pb.sin), pb.vjp(solve, 1.0)[1]
    calls = {
        "eager": lambda: pb.sin(x),
        "a large result of small operands": lambda: row[:, None] @ row[None],
        "jit": lambda: compiled(x),
        "loop": lambda: pb.fori_loop(0, 100_000, lambda i, y: pb.sin(y), 1.0),
        "solve": lambda: solve(1.0),
        "backward pass": lambda: back(1.0),
        "root": lambda: pb.root(lambda y, _: y**3 - 2, pb.ones(30)),
        "factorisation": lambda: pb.linalg.qr(a),
        "optimiser": lambda: sgd.step(x),
    }
    sys.setswitchinterval(10 * PATIENCE)
    for name, call in calls.items():
        assert lets_others_run(call), name


@alone
def test_exit_while_daemon_threads_compute():
    def work(compute, started):
        while True:
            compute()
            started.set()

    for kind in ("eager", "roots", "callbacks"):
        started = threading.Event()
        threading.Thread(target=work, args=[WORKLOADS[kind], started], daemon=True).start()
        started.wait()


@alone
def test_exit_while_a_daemon_thread_is_in_a_conversion():
    """The thread asks for the GIL during shutdown, under frames of C++ that cannot be unwound."""
    started = threading.Event()

    class Slow:
        def __index__(self):
            started.set()
            while True:
                time.sleep(1e-4)

    threading.Thread(
        target=lambda: pb.sum(pb.asarray(np.ones(3)), axis=Slow()), daemon=True
    ).start()
    assert started.wait(PATIENCE)
