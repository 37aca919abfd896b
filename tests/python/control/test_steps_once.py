"""A gradient runs a loop's forward steps once, as a callback in the step can count."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from control.programs import PYTHON
from programs_text import count
from pullback import _core

RUNS = pytest.mark.parametrize("run", [pb.jit, lambda f: f], ids=["jit", "eager"])


def by_scan(flow, step, x, steps):
    return flow.scan(lambda c, _: (step(c), None), x, np.zeros(int(steps)))[0]


def by_fori(flow, step, x, steps):
    return flow.fori_loop(0, int(steps), lambda _, c: step(c), x)


def by_while(flow, step, x, steps):
    return flow.while_loop(lambda c: c[0] < steps, lambda c: (c[0] + 1, step(c[1])), (0, x))[1]


LOOPS = pytest.mark.parametrize("loop", [by_scan, by_fori, by_while])


def counted_sine():
    calls = []

    def host(x):
        calls.append(x)
        return np.sin(x)

    sine = pb.custom_jvp(lambda x: pb.callback(host, x, x))
    sine.defjvp(lambda primals, tangents: (sine(*primals), pb.cos(*primals) * tangents[0]))
    return sine, calls


def slope_of_sines(x, steps):
    slope = 1.0
    for _ in range(steps):
        x, slope = np.sin(x), slope * np.cos(x)
    return slope


@RUNS
@LOOPS
@pytest.mark.parametrize("steps", [0, 1, 63, 64, 65, 300])
def test_each_step_runs_once(run, loop, steps):
    sine, calls = counted_sine()
    gradient = run(pb.value_and_grad(lambda x: loop(pb, sine, x, steps)))
    for _ in range(2):
        calls.clear()
        assert_allclose(gradient(0.7)[1], slope_of_sines(0.7, steps), rtol=1e-12)
        assert len(calls) == steps


def test_a_compiled_while_loop_follows_its_count_from_call_to_call():
    f = pb.value_and_grad(lambda x, steps: pb.sum(by_while(pb, pb.sin, x, steps)))
    compiled, x = pb.jit(f, shapes=[("n",), ()]), np.array([0.3, 0.7, 1.1])
    for steps, size in [(5, 3), (1000, 2), (0, 3), (1250, 3), (1, 1), (5000, 3)]:
        assert_allclose(compiled(x[:size], steps)[1], slope_of_sines(x[:size], steps), rtol=1e-10)
    program = pb.explain(f, x, 5)
    assert [count(name, program) for name in ("while_loop", "scan", "sin")] == [1, 1, 1]


@RUNS
@LOOPS
def test_stacks_too_large_to_keep_early_are_made_later(run, loop):
    x = np.linspace(0.1, 1, 100_000)
    gradient = run(pb.grad(lambda x: pb.sum(loop(pb, pb.sin, x, 350))))
    assert_allclose(gradient(x)[::999], slope_of_sines(x[::999], 350), rtol=1e-10)


@LOOPS
def test_a_pass_from_only_some_results(loop):
    def f(flow, x):
        step = lambda c: (pb.sin(c[0]) * c[1], pb.sqrt(1 + c[1] * c[0]))
        return loop(flow, step, (x, 2 * x), 6)

    back, reference = (pb.vjp(lambda x, flow=flow: f(flow, x), 0.4)[1] for flow in (pb, PYTHON))
    for seeds in [(1.0, 0.0), (0.0, 1.0), (2.0, 3.0)]:
        assert_allclose(back(seeds), reference(seeds), rtol=1e-12)
    first = lambda flow: pb.grad(lambda x: f(flow, x)[0])(0.4)
    assert_allclose(first(pb), first(PYTHON), rtol=1e-12)


@LOOPS
def test_a_rule_that_is_never_needed_may_raise(loop):
    def refuse(_kept, _bar):
        raise NotImplementedError

    opaque = pb.custom_vjp(pb.sin)
    opaque.defvjp(lambda x: (pb.sin(x), x), refuse)
    f = lambda x: x * pb.stop_gradient(loop(pb, opaque, x, 2))
    assert_allclose(pb.grad(f)(0.5), np.sin(np.sin(0.5)))
    with pytest.raises(NotImplementedError):
        pb.grad(lambda x: loop(pb, opaque, x, 2))(0.5)


@LOOPS
def test_forward_mode_stacks_nothing(loop):
    x = pb.asarray(np.linspace(0.1, 1, 1000))
    before = _core.bytes_allocated()
    pb.jvp(lambda x: loop(pb, pb.sin, x, 2000), (x,), (x,))
    assert _core.bytes_allocated() - before < 100 * 8 * len(x)
