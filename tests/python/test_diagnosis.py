"""`check_grads`, `debug_nans` and `explain`."""

import inspect
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb


def with_slope(f, slope):
    custom = pb.custom_jvp(f)
    custom.defjvp(lambda xs, dots: (custom(*xs), slope(*xs) * dots[0]))
    return custom


@pytest.mark.parametrize(
    ("f", "args"),
    [
        (
            lambda p, n, _: [p["w"] @ pb.sin(p["x"]) ** n, n],
            ({"w": np.eye(2), "x": np.ones(2)}, 3, ""),
        ),
        (pb.log, (np.array([1e-9, 1.0, 1e9]),)),
        (pb.sin, (1e6,)),
        (lambda x: 1e8 + x**3, (0.0,)),
        (lambda x: pb.abs(x) * x, (np.array([1e-6, -2.0]),)),
        (lambda x: pb.sum(pb.tanh(x)), (np.linspace(-1, 2, 5000),)),
        (pb.exp, (np.linspace(-3, 3, 9, dtype=np.float32),)),
        (pb.linalg.cholesky, (np.array([[4.0, 1.0], [1.0, 3.0]]),)),
        (lambda x: x[[1, 1]] ** 2, (np.ones(3),)),
        (lambda k: pb.ode.solve(lambda t, y, k: -k * y * y, 1.0, [0, 2], k).ys, (0.7,)),
        (lambda x, y: x * y, (np.zeros(0), 1.0)),
    ],
)
def test_right_derivatives_pass(f, args):
    pb.check_grads(f, args)


def test_the_worst_argument_and_element_are_named():
    errors = np.zeros((30, 40))
    errors[17, 23], errors[2, 5] = 0.5, 0.001
    wrong = with_slope(pb.square, lambda x: 2 * x + errors)
    loss = lambda scale, params: scale * pb.sum(wrong(params["w"])) + params["b"]
    expected = (
        r"order 1 in params\['w'\]\[17, 23\] is 2.5 by reverse mode, but 2 by.*test_diagnosis"
    )
    with pytest.raises(pb.GradientError, match=expected) as raised:
        pb.check_grads(loss, (1.0, {"b": 0.0, "w": np.ones((30, 40))}))
    assert isinstance(raised.value, AssertionError)


@pytest.mark.parametrize(
    ("slope", "x"),
    [
        (lambda x: 1.001 * pb.cos(x), 0.3),
        (lambda x: 1.1 * pb.cos(x), np.float32(0.3)),
        (lambda x: 1.01 * pb.cos(x), 1e6),
        (lambda x: x * np.nan, 0.3),
    ],
)
def test_small_errors_and_nans_are_caught(slope, x):
    with pytest.raises(pb.GradientError, match="order 1"):
        pb.check_grads(with_slope(pb.sin, slope), (x,))


@pytest.mark.parametrize("size", [1, 7, 1000, 50_000])
@pytest.mark.parametrize("finish", [pb.positive, pb.sum])
@pytest.mark.parametrize(("dtype", "factor"), [(np.float32, 1.01), (np.float64, 1.0005)])
def test_a_rule_that_is_slightly_wrong_throughout_is_caught(size, finish, dtype, factor):
    x = np.random.default_rng(size).uniform(-1, 1, size).astype(dtype)
    pb.check_grads(lambda x: finish(with_slope(pb.sin, pb.cos)(x)), (x,))
    wrong = with_slope(pb.sin, lambda x: factor * pb.cos(x))
    with pytest.raises(pb.GradientError, match=r"order 1 in .*x\[\d+\]"):
        pb.check_grads(lambda x: finish(wrong(x)), (x,))


def test_each_order_is_checked():
    f = with_slope(pb.sin, with_slope(pb.cos, lambda x: -pb.stop_gradient(pb.sin(x))))
    pb.check_grads(f, (0.3,))
    with pytest.raises(pb.GradientError, match="order 3"):
        pb.check_grads(f, (0.3,), order=3)


def test_a_rule_without_a_transpose_is_checked_in_reverse_mode():
    f = pb.custom_vjp(lambda x: np.sin(np.asarray(x)))
    f.defvjp(lambda x: (f(x), x), lambda x, g: (np.cos(np.asarray(x)) * np.asarray(g),))
    pb.check_grads(f, (np.ones(2),), order=1)
    f.defvjp(lambda x: (f(x), x), lambda x, g: (pb.callback(np.multiply, x, x, g),))
    with pytest.raises(pb.GradientError):
        pb.check_grads(f, (np.ones(2),), order=1)


def test_a_check_of_nothing_is_refused():
    for f, args, order in [(pb.sin, (1,), 1), (lambda x: x > 0, (1.0,), 1), (pb.sin, (1.0,), 0)]:
        with pytest.raises(ValueError, match="check_grads"):
            pb.check_grads(f, args, order)


def line_in(f, offset):
    return rf"at test_diagnosis\.py:{inspect.getsourcelines(f)[1] + offset}\."


def spoiled(x):
    harmless = pb.where(x > 0, pb.sqrt(x), 0.0)
    culprit = pb.log(x + 1)
    return pb.sum(pb.tanh(pb.exp(-culprit) ** 1.7 * harmless) * pb.ones(3, x.dtype) @ pb.eye(3))


WRAPPERS = {
    "jit": pb.jit,
    "grad": pb.grad,
    "jit of grad": lambda f: pb.jit(pb.value_and_grad(f)),
    "jacfwd": pb.jacfwd,
    "vmap": lambda f: lambda x: pb.vmap(f)(pb.stack([-x, x])),
    "cond": lambda f: pb.jit(lambda x: pb.cond(x < 0, f, lambda x: pb.astype(x, float), x)),
    "scan": lambda f: lambda x: pb.scan(lambda c, x: (c + f(x), None), 0.0, x * np.ones(2000))[0],
    "while": lambda f: pb.jit(lambda x: pb.while_loop(lambda c: c < 1, lambda c: f(x + c), 0.0)),
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


@each_wrapper
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_nan_that_reaches_the_result_is_reported(wrap, dtype):
    f, x = wrap(spoiled), pb.asarray(dtype(-2))
    f(x)  # A trace that is cached already must do.
    expected = rf"`log` made a NaN from a negative number, {line_in(spoiled, 2)}"
    with pb.debug_nans(), pytest.raises(pb.NaNError, match=expected) as raised:
        f(x)
    assert isinstance(raised.value, FloatingPointError)
    f(x)


@pytest.mark.parametrize("name", sorted(WRAPPERS.keys() - {"while"}))
def test_a_discarded_nan_is_not(name):
    f = WRAPPERS[name](spoiled)
    expected = f(pb.asarray(-0.5))
    with pb.debug_nans():
        assert_allclose(f(pb.asarray(-0.5)), expected)


def steep(x):
    y = pb.sqrt(x)
    return y - 2 * pb.sqrt(x / 4)


@pytest.mark.parametrize(
    "slope",
    [
        pb.grad(steep),
        pb.jit(pb.grad(steep)),
        lambda x: pb.vmap(pb.grad(steep))(np.array([1, x])),
        pb.grad(lambda x: pb.fori_loop(0, 2000, lambda _, c: steep(c) + c, x)),
    ],
)
def test_a_nan_in_the_backward_pass(slope):
    slope(0.0)
    expected = r"`add` made a NaN from -?inf and -?inf, in the backward pass of `sqrt`, "
    with pb.debug_nans(), pytest.raises(pb.NaNError, match=expected + line_in(steep, 1)):
        slope(0.0)


def test_outside_transformations_each_operation_is_checked():
    with pb.debug_nans():
        with pytest.raises(pb.NaNError, match=r"`divide` made a NaN from 0 and 0, at test_diag"):
            pb.arange(2.0) / pb.zeros(2)
        with pytest.raises(pb.NaNError, match="`sum` was given a NaN"):
            pb.sum(np.array([1, np.nan]))
        with pytest.raises(pb.NaNError, match="`matmul` made a NaN"):
            pb.asarray([[np.inf, 1]] * 2) @ pb.eye(2)
        assert_allclose(pb.root(lambda x, _: pb.log(x) + 5, 3.0, bracket=(0, 9)), np.exp(-5))
    assert np.isnan(pb.log(-1.0))


def test_a_nan_among_slices():
    f = pb.grad(lambda table: pb.sum(steep(table[[2]])))
    with pb.debug_nans(), pb.sparse.strict(), pytest.raises(pb.NaNError, match="backward"):
        f(np.zeros((9, 2)))


def test_explain_shows_kernels_layouts_rules_and_lines():
    f = pb.grad(lambda table, rows: pb.sum(pb.exp(pb.sin(table[rows]))))
    program = pb.explain(f, np.ones((9, 2)), np.arange(2))
    assert re.search(r"fused kernel:\n(  .*\n)*  .*cos.*test_diagnosis\.py:\d+", program)
    assert "in the backward pass of `sin`" in program
    assert "sparse" in program


def test_explain_lists_the_switches_of_a_solve():
    def valve(t, y, k):
        drive = pb.where(t > k, 1.0, 0.0)
        return drive - pb.maximum(y, 0.5)

    solve = lambda f: pb.vmap(lambda k: pb.ode.solve(f, np.ones(3), [0, 1], k).ys)
    first = inspect.getsourcelines(valve)[1]
    program = pb.explain(solve(valve), np.ones(2))
    assert f"switch in time, 1 guard  test_diagnosis.py:{first + 1}" in program
    assert f"switch in the state, 3 guards  test_diagnosis.py:{first + 2}" in program
    assert "no switches" in pb.explain(solve(lambda t, y, k: -k * y), np.ones(2))
