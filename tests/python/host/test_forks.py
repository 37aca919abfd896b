"""A forked child works, whatever its parent's threads were doing."""

import os
import signal
import sys
import threading
import time
import traceback
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from host.process import PATIENCE, alone
from host.workloads import WORKLOADS, bits
from pullback import _llvm


def holds_in_a_child(claim):
    warnings.filterwarnings("ignore", ".*multi-threaded.*", DeprecationWarning)
    if (child := os.fork()) == 0:
        signal.alarm(PATIENCE // 2)
        try:
            os._exit(0 if claim() else 1)
        finally:
            traceback.print_exc()
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@alone
def test_after_the_parent_has_used_the_pool():
    pb.set_num_threads(3)
    everything = lambda: [bits(compute()) for compute in WORKLOADS.values()]
    expected = everything()
    assert holds_in_a_child(lambda: everything() == expected)
    assert bits(WORKLOADS["eager"]()) == expected[0]


@alone
def test_while_other_threads_compute():
    pb.set_num_threads(2)
    # None of these calls BLAS, whose own locks are not ours to vouch for.
    work = [WORKLOADS[kind] for kind in ("eager", "ensemble", "callbacks", "loop")]
    expected = [bits(compute()) for compute in work]
    done = threading.Event()

    def keep_busy(compute):
        while not done.is_set():
            compute()

    for compute in work:
        threading.Thread(target=keep_busy, args=[compute]).start()
    try:
        for _ in range(3):
            assert holds_in_a_child(lambda: [bits(compute()) for compute in work] == expected)
    finally:
        done.set()


@alone
def test_while_another_thread_compiles_the_very_solve_that_the_child_needs():
    decayed = pb.jit(lambda y: pb.ode.solve(lambda t, y, _: -y, y, [0.0, 1.0]).ys[-1])
    compile_module, inside, forked = _llvm.compile_module, threading.Event(), threading.Event()

    def held_up(*arguments):
        _llvm.compile_module = compile_module
        inside.set()
        forked.wait()
        return compile_module(*arguments)

    _llvm.compile_module = held_up
    threading.Thread(target=decayed, args=[1.0]).start()
    inside.wait()
    try:
        assert holds_in_a_child(lambda: np.isclose(decayed(1.0), 1 / np.e))
    finally:
        forked.set()
    assert_allclose(decayed(1.0), 1 / np.e, rtol=1e-5)


@pytest.mark.parametrize("module", ["scipy.linalg", "scipy.optimize"])
@alone
def test_while_another_thread_is_the_first_to_need_scipy(module):
    first_use = {
        "scipy.linalg": lambda: pb.all(pb.linalg.svdvals(np.eye(20)) == 1),
        "scipy.optimize": lambda: pb.optim.minimize(pb.cosh, 1.0, progress=False).ok,
    }[module]
    thread = threading.Thread(target=first_use)
    thread.start()
    while module not in sys.modules and thread.is_alive():
        time.sleep(1e-3)
    assert holds_in_a_child(first_use)


@alone
def test_an_optimiser_that_another_thread_was_stepping_is_whole_or_says_that_it_is_not():
    sgd, done = pb.optim.SGD(np.zeros(2_000_000), lr=1.0), threading.Event()
    gradient = pb.asarray(-np.ones(2_000_000))

    def train():
        while not done.is_set():
            sgd.step(gradient)

    def is_whole_or_loud():
        try:
            return bool(pb.all(sgd.params == sgd.steps))
        except ValueError as error:
            return "forked" in str(error)

    threading.Thread(target=train).start()
    try:
        assert all(holds_in_a_child(is_whole_or_loud) for _ in range(10))
    finally:
        done.set()
